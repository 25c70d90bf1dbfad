"""Calls to what we know by name rather than by source: torch, einops and Python's library."""

from __future__ import annotations

from fxlint.dynamo import (
    builtin_functions,
    builtin_iterables,
    calls,
    facts,
    objects,
    operators,
    tables,
    tensors,
)
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.stand_ins import is_stand_in
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import Call, Const, Instance, Native, Opaque, Tensor, Value

_CHECKPOINT_OPTIONS = ("use_reentrant", "preserve_rng_state", "context_fn", "determinism_check")


def call(t: Trace, name: str, given: Call) -> Value:
    package, _, rest = name.partition(".")
    if package != "random":
        t.unsupported(name, given.node)
    if handler := builtin_functions.HANDLERS.get(name) or builtin_iterables.HANDLERS.get(name):
        return handler(t, given)
    if name in tables.CONSTANT_FUNCTIONS:
        t.realize_all(given.values, Cause.TEST, given.node)
        return Const(tables.CONSTANT_FUNCTIONS[name])
    if name in tables.PARAMETER_CLASSES:
        t.graph_break("making a parameter breaks the graph", given.node)
        return objects.registered(Tensor())
    if name in tables.BREAKING_FUNCTIONS or package in tables.BREAKING_PACKAGES:
        return _breaking(t, name, given)
    if package in ("torch", "functorch"):
        return _torch(t, name, given)
    if name.startswith(tables.IN_ORDER) and package != "numpy":
        facts.witness(given.get(0), "tensor")
        result = tensors.in_order(t, given)
        if rest.startswith("layers"):
            return Native(lambda inner: tensors.in_order(t, inner))
        result.sure = rest in ("rearrange", "reduce", "repeat", "einsum")
        return result if rest != "parse_shape" else Opaque("object")
    if package == "operator" and (op := tables.OPERATOR_SYMBOLS.get(rest.strip("_"))):
        apply = operators.compare if op in operators.COMPARISONS else operators.binary
        return apply(t, op, given.get(0), given.get(1), given.node)
    if package == "random":
        t.unsupported("random.random", given.node)
        return Opaque("number")
    if package in tables.HARMLESS_PACKAGES or package == "numpy":
        return _pure(t, name, given)
    return calls.unknown(t, given, may_break=True)


def _breaking(t: Trace, name: str, given: Call) -> Value:
    what = "this layer" if is_stand_in(given.node) else f"`{name.removeprefix('builtins.')}`"
    t.graph_break(f"{what} breaks the graph", given.node)
    if name == "copy.deepcopy":
        original = given.get(0)
        if isinstance(original, Instance) and original.pending:
            return Instance(original.cls, original.born, pending=original.pending)
        return Tensor() if isinstance(original, Tensor) else original
    return Opaque("object")


def _pure(t: Trace, name: str, given: Call) -> Value:
    """A function of plain Python values."""
    is_math = name.startswith(("math.", "numpy."))
    for tensor in list(tensors_in(given.values)):
        if facts.undecided(tensor):
            facts.witness(tensor, "other")
        elif name.startswith("math.") and tensor.sure:
            t.graph_break(f"`{name}` of a tensor breaks the graph", given.node)
        elif name.startswith("numpy."):  # Dynamo traces it as torch's own
            tensors.in_order(t, given)
            return Tensor(sure=False)
        elif not is_math:
            return calls.unknown(t, given, may_break=False)
    return Opaque("number" if is_math else "object", given=True)


def _torch(t: Trace, name: str, given: Call) -> Value:
    last = name.rpartition(".")[2]
    if name in tables.COMPILERS:
        return given.args[0] if given.args else Native(lambda inner: inner.get(0))
    if name == "torch.is_tensor":
        return builtin_functions.is_tensor(t, given)
    if name in tables.CHECKPOINTS:
        keywords = {k: v for k, v in given.keywords.items() if k not in _CHECKPOINT_OPTIONS}
        return tensors.through(t, given.get(0), given.with_args(given.args[1:], keywords))
    if name in tables.TRANSFORMS:
        return Native(lambda inner: _transformed(t, given.get(0), inner))
    if name == "torch.jit.annotate":
        return given.get(1)
    if name.startswith(tables.IN_ORDER):
        result = tensors.in_order(t, given)
        result.sure = False
        return result if not t.quiet else Opaque(given=True)
    top_level = name.count(".") == 1
    is_query = last in tables.QUERY_FUNCTIONS or last.startswith(tables.QUERY_PREFIXES)
    if name in tables.METADATA_FUNCTIONS or name.startswith(tables.OPERATOR_NAMESPACES):
        return tensors.function(t, name, given)
    if top_level and not is_query:
        return tensors.function(t, name, given)
    if name == "torch.Size":
        return given.get(0)
    if name.startswith("torch.nn.") and last[:1].isupper():
        return Opaque(given=True, facts={"none": 0})
    if is_query or not any(tensors_in(given.values)):
        t.realize_all(given.values, Cause.READ, given.node)
        if last == "_assert" and isinstance(given.get(0), Tensor):
            t.use(given.values, given.node)
        if given.values:
            return Opaque("object", given=True, facts={"none": 0})
        return t.memo.setdefault((name, "()"), Opaque("object", given=True, facts={"none": 0}))
    return calls.unknown(t, given, may_break=True)


def _transformed(t: Trace, function: Value, given: Call) -> Value:
    tensors.in_order(t, given)
    return calls.call(t, function, given)
