"""Calls to what we know by name rather than by source: torch, einops and Python's library."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from fxlint.dynamo import breaks, calls, effects, environment, modules, operations, tables
from fxlint.dynamo.break_table import Kind, Returns, is_recorded, lookup_attribute
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import EVERY_RELEASE, RELEASES, Behaviour
from fxlint.dynamo.settings import MARKERS
from fxlint.dynamo.tensor import Tensor, tensors_in, trace_of, undecided, witness
from fxlint.dynamo.trace import Trace
from fxlint.evaluator import library, stand_ins
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.classes import Class
from fxlint.evaluator.enums import Member
from fxlint.evaluator.functions import Func
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import NONE, Const, Ext, Opaque, Value
from fxlint.settings.releases import version_number
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine

_CHECKPOINT_OPTIONS = ("use_reentrant", "preserve_rng_state", "context_fn", "determinism_check")
_CLASS_NAME = re.compile(r"\.[A-Z]\w*[a-z]\w*\Z")
_LIKE_MATH = ("prod", "sqrt", "ceil", "floor", "log", "log2")
# What these do to a tensor is recorded as the evaluator takes them apart.
_TRACED_BUILTINS = frozenset(
    f"builtins.{name}"
    for name in ("int", "float", "bool", "range", "slice", "any", "all", "pow", "hasattr")
)
# The evaluator follows these, but in which order Dynamo then meets tensors is not recorded.
_UNRECORDED = library.SKETCHED | {"builtins.dict.fromkeys", "itertools.chain.from_iterable"}
_UNRECORDED |= {"dataclasses.replace"}


def external(t: Trace, name: str) -> Value | None:
    if name in tables.CONSTANTS:
        return Const(tables.CONSTANTS[name])
    if name == "sys.version_info":
        return t.ev.literal((*version_number(t.python)[:2], 0))
    if name == "torch.__version__":
        return environment.TORCH
    package, _, last = name.rpartition(".")
    if package.startswith("torch.nn.utils") and last in ("weight_norm", "spectral_norm"):
        return stand_ins.find(t.ev, "nn", "parametrized_" * package.endswith("izations") + last)
    is_layer = package == "torch.nn" or package.startswith("torch.nn.modules")
    if is_layer and last != "Parameter" and last[0].isupper():
        return stand_ins.find(t.ev, "nn", name) or stand_ins.find(
            t.ev, "nn", last.removeprefix("Lazy")
        )
    return None


def call(t: Trace, name: str, given: Call) -> Value:
    package, _, rest = name.partition(".")
    if package in ("torch", "functorch"):
        return _torch(t, name, given)
    if name in ("builtins.min", "builtins.max") and len(given.args) == 1:
        given = given.with_args([t.ev.collect(given.args[0], "list", given.node)])
    answer = None
    is_spelt = name in ("builtins.str", "builtins.repr") and _is_definition(given.get(0))
    is_traced = is_spelt or name in _TRACED_BUILTINS
    if not (is_traced or is_stand_in(given.node) or "key" in given.keywords):
        if package == "builtins" or (library.knows(name) and name not in _UNRECORDED):
            answer = breaks.check(t, name, given, firm=True)
        else:
            answer = breaks.check_function(t, name, given)
    if name == "logging.getLogger":
        return LOGGER
    if package == "numpy" and rest in _LIKE_MATH and t.ev.past and not given.keywords:
        if rest == "prod" and isinstance(given.get(0), Const):
            return given.get(0)
        return library.call(t.ev, f"math.{rest}", given) or Opaque("number", given=True)
    if result := environment.call(t, name, given) or _python(t, name, given):
        return result
    if package == "einops":
        witness(given.get(0), "tensor")
        result = operations.in_order(t, given)
        if rest.startswith("layers"):
            return Native(lambda inner: operations.in_order(t, inner))
        result.sure = rest in ("rearrange", "reduce", "repeat", "einsum")
        return result if rest != "parse_shape" else Opaque("object")
    if answer or (t.ev.past and package in (*tables.HARMLESS_PACKAGES, "numpy")):
        return _pure(t, name, given, answer)
    return t.call_unknown(given, may_break=True)


def _is_definition(value: Value) -> bool:
    """Dynamo holds a class, a function or an enum's member as a constant, and spells it as one."""
    if isinstance(value, Ext):
        return value.name.startswith("builtins.") or bool(_CLASS_NAME.search(value.name))
    return isinstance(value, (Class, Member)) or (isinstance(value, Func) and not value.closure)


def _python(t: Trace, name: str, given: Call) -> Value | None:
    """A function that the evaluator knows."""
    is_extreme = name in ("builtins.min", "builtins.max")
    if is_extreme and any(each.is_certain for each in tensors_in(given.args)):
        return operations.in_order(t, given.with_args(given.args, {}))
    if name in _UNRECORDED and [*tensors_in(t.leaves(given.values, objects=True))]:
        return None
    if name == "builtins.bool" and breaks.letter(given.get(0)) in "TFIB" and t.settings.captures:
        answer = breaks.check(t, name, given)
        t.use(given.values, given.node)
        return answer and breaks.result(answer)
    effects.before_builtin(t, name, given)
    if result := library.call(t.ev, name, given):
        effects.after_builtin(t, name, given, result)
    return result


def _pure(t: Trace, name: str, given: Call, answer: breaks.Answer | None) -> Value:
    """A function of plain Python values."""
    is_math = name.startswith(("math.", "numpy.", "random."))
    if answer and any(releases == EVERY_RELEASE for *_, releases in answer.breaks):
        return Opaque("number" if is_math else "object")
    for tensor in list(tensors_in(given.values)):
        if undecided(tensor):
            witness(tensor, "other")
        elif name.startswith("numpy."):  # Dynamo traces it as torch's own
            operations.in_order(t, given)
            return Tensor(sure=False)
        elif not is_math:
            return t.call_unknown(given, may_break=False)
    if any(value.has_identity for value in given.values) and not is_math:
        t.doubt(f"`{name}` is not followed", given.node)
    return Opaque("number" if is_math else "object", given=True)


def _is_query(last: str) -> bool:
    return last in tables.QUERY_FUNCTIONS or last.startswith(tables.QUERY_PREFIXES)


@cache
def _is_operation(name: str) -> bool:
    """Whether one of torch's functions does no more than add to the graph."""
    if name.startswith(tables.IN_ORDER) or name in tables.TRANSFORMS:
        return False
    if name in tables.METADATA_FUNCTIONS or name in ("torch.tensor", "torch.as_tensor"):
        return True
    is_listed = tables.is_operator(name) and not _is_query(name.rpartition(".")[2])
    return is_listed or name.startswith(tables.OPERATOR_NAMESPACES)


def _torch(t: Trace, name: str, given: Call) -> Value:
    if _is_operation(name):
        return operations.function(t, name, given)
    last = name.rpartition(".")[2]
    if name in tables.CONSTANT_FUNCTIONS:
        t.realize_all(given.values, Cause.TEST, given.node)
        is_about_dynamo = tables.CONSTANT_FUNCTIONS[name] is True
        return Const(tables.CONSTANT_FUNCTIONS[name] and not (t.building and is_about_dynamo))
    if name in tables.PARAMETER_CLASSES:
        return _parameter(t, name, given)
    if name == "torch.is_tensor":
        return call(
            t, "builtins.isinstance", given.with_args([given.get(0, "obj"), Ext("torch.Tensor")])
        )
    is_query = _is_query(last)
    answer = breaks.check_function(t, name, given)
    t.is_single_precision &= last not in tables.HALF_PRECISION
    if name in tables.COMPILERS:
        return given.args[0] if given.args else Native(lambda inner: inner.get(0))
    if last in MARKERS and given.args:
        return calls.decorate_external(t, name, given.args[0], given.node) or given.args[0]
    if name in tables.CHECKPOINTS:
        keywords = {k: v for k, v in given.keywords.items() if k not in _CHECKPOINT_OPTIONS}
        return operations.through(t, given.get(0), given.with_args(given.args[1:], keywords))
    if name in tables.TRANSFORMS:
        return Native(lambda inner: _transformed(t, given.get(0), inner))
    if name in ("torch.jit.annotate", "torch.Size"):
        return given.get(name != "torch.Size")
    if name == "torch.is_grad_enabled" and t.settings.values.get("grad_enabled"):
        return Const(t.settings.get("grad_enabled"))
    if last == "kl_divergence":  # the table has it only after a first call, which fills a cache
        t.graph_break("a first call of `kl_divergence`", given.node, Kind.UNSUPPORTED, sure=False)
    if name.startswith("torch.optim.") and last[0].isupper():
        return Recorded("torch.optim.Optimizer")
    if name.startswith("torch.distributions.") and last[0].isupper():
        operations.in_order(t, given)
        return Recorded(f"torch.distributions.{last}")
    if name.startswith(tables.IN_ORDER):
        result = operations.in_order(t, given)
        result.sure = False
        return result if not t.ev.past else Opaque(given=True)
    if name.startswith("torch.nn.") and last[:1].isupper():
        return Opaque(given=True, facts={"none": 0})
    gives_tensor = answer.returns is Returns.TENSOR if answer else not is_query
    if gives_tensor and name.count(".") == 1:
        return operations.function(t, name, given)
    is_traced = last.startswith("_check") or name in tables.TRACED
    if not answer and not is_traced and not (t.ev.past and (is_query or not given.values)):
        return t.call_unknown(given, may_break=True)
    if answer and not is_query and not answer.breaks and any(tensors_in(given.values)):
        return t.call_unknown(given, may_break=False)
    t.has_checks |= last.startswith("_check")
    t.realize_all(given.values, Cause.READ, given.node)
    if last == "_assert" and isinstance(given.get(0), Tensor):
        t.use(given.values, given.node)
    found = Opaque("number" if last.endswith("info") else "object", given=True, facts={"none": 0})
    return found if given.values else t.ev.memo.setdefault((name, "()"), found)


def _parameter(t: Trace, name: str, given: Call) -> Value:
    if is_stand_in(given.node):  # the table has the layer that makes it, or else one like it
        made = next((n for n in reversed(t.callers) if not is_stand_in(n)), None)
        names = tree.dotted(made.func) if isinstance(made, tree.Call) else None
        layer = f"torch.nn.{names[-1] if names else ''}"
        layer = layer if is_recorded(layer) else "torch.nn.Linear"
        breaks.check(t, layer, Call(made or given.node, [NONE, NONE]), "making a layer")
    elif name != "torch.nn.Buffer" and not getattr(given.get(0, "data"), "slot", None):
        releases = ~Behaviour.PARAMETERS_TRACED.mask
        t.graph_break("making a parameter", given.node, Kind.CONSTRUCTION, releases)
    else:
        breaks.check_function(t, name, given)
        t.use(given.values, given.node)
    return modules.registered(Tensor(), name == "torch.nn.Buffer")


@dataclass(frozen=True, slots=True)
class Recorded(Value):
    """An object of a library's class whose methods are in the table of breaks."""

    cls: str

    def attribute(self, ev: Machine, name: str, node: tree.Node) -> Value:
        t, method = trace_of(ev), f"{self.cls}.{name}"
        if self is LOGGER and not is_recorded(method) and name.startswith(("warn", "info")):
            method = f"{self.cls}.warning"  # libraries add their own to the class

        def run(given: Call) -> Value:
            answer = breaks.check_function(t, method, given.with_args([self, *given.args]))
            if answer and answer.returns is Returns.TENSOR:
                return operations.in_order(t, given)
            return Opaque("object")

        is_method = is_recorded(method) and not lookup_attribute(method, RELEASES[-1])
        return Native(run) if is_method else Opaque("object" if self is LOGGER else "any")


LOGGER = Recorded("logging.Logger")


def _transformed(t: Trace, function: Value, given: Call) -> Value:
    operations.in_order(t, given)
    return t.ev.call(function, given)
