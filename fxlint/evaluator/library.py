"""Python's built-in functions and standard library, as far as values flow through them."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fxlint.evaluator import enums, iterables, records, reflection, stand_ins
from fxlint.evaluator.calls import Call, Native, Partial
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.classes import Class, Super
from fxlint.evaluator.conditions import ALWAYS, NEVER
from fxlint.evaluator.errors import Error, built_in, catch, derives, rethrow
from fxlint.evaluator.folding import COMPARISONS, OPERATOR_NAMES, fold_call
from fxlint.evaluator.functions import Descriptor, Func, Managed
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.iterables import Handler
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.records import Field
from fxlint.evaluator.sequences import Seq, make_slice, sequence
from fxlint.evaluator.values import ABSENT, FALSE, NONE, TRUE, Const, Ext, Item, Opaque, Value

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.tree import Node

EMPTY_BASES = frozenset(
    {"builtins.object", "abc.ABC", "enum.Enum", "typing.Generic", "typing.Protocol"}
    | {"typing.NamedTuple", "contextlib.ContextDecorator", "contextlib.AbstractContextManager"}
)
_DESCRIPTORS = {
    "builtins.staticmethod": "staticmethod",
    "builtins.classmethod": "classmethod",
    "builtins.property": "property",
    "functools.cached_property": "cached_property",
}
# The decorators that change what a function does. Any other of a library's leaves it as it is.
DECORATORS = frozenset(
    {*_DESCRIPTORS, "contextlib.contextmanager", "functools.wraps", "functools.singledispatch"}
    | {"functools.cache", "functools.lru_cache"}
)
# A call of one of these runs its stand-in.
SKETCHED = frozenset(
    {"collections.Counter", "collections.deque", "dataclasses.asdict", "dataclasses.astuple"}
    | {"itertools.accumulate", "itertools.pairwise", "itertools.takewhile", "itertools.zip_longest"}
)
# These change a list or a dict that they are given, at once or later.
_CHANGING = (
    "bisect.insort", "collections.ChainMap", "heapq.heap", "random.shuffle", "operator.setitem",
    "operator.delitem",
)  # fmt: skip
_CONSTANTS: dict[str, object] = {
    "typing.TYPE_CHECKING": False,
    "math.pi": math.pi,
    "math.e": math.e,
    "math.inf": math.inf,
}
_PURE: dict[str, Callable[..., object]] = {
    **{
        f"builtins.{name}": getattr(builtins, name)
        for name in ("divmod", "ord", "chr", "bin", "hex", "oct")
    },
    **{
        f"math.{name}": getattr(math, name)
        for name in ("floor", "ceil", "sqrt", "gcd", "prod", "log", "log2", "isnan", "isinf")
    },
}
_SYMBOLS = {name: symbol for symbol, name in OPERATOR_NAMES.items()}


def external(ev: Machine, name: str) -> Value:
    if name in _CONSTANTS:
        return Const(_CONSTANTS[name])
    return (name not in SKETCHED and stand_ins.find(ev, stand_ins.STANDARD, name)) or Ext(name)


def knows(name: str) -> bool:
    return name in _HANDLERS or name in _PURE or name.startswith("operator.")


def call(ev: Machine, name: str, given: Call) -> Value | None:
    """None for a function that we know nothing of."""
    if handler := _HANDLERS.get(name):
        return handler(ev, given)
    if name in reflection.HANDLERS:
        return reflection.HANDLERS[name](ev, given)
    if name in SKETCHED:
        return ev.call(stand_ins.find(ev, stand_ins.STANDARD, name) or Opaque(), given)
    if name.startswith(_CHANGING):
        for value in given.values:
            for _, option in options_of(value):
                loosened(option)
        return ev.host.unfollowed(given.values, f"`{name}` is not followed", given.node)
    if name in _PURE:
        return fold_call(ev, _PURE[name], given)
    if name in _DESCRIPTORS:
        kind: Any = _DESCRIPTORS[name]
        return Descriptor(kind, given.get(0, "fget"), given.args[1] if given.args[1:] else None)
    if derives(name, Ext("builtins.BaseException")):
        return Error(name.rpartition(".")[2], given.args)
    package, _, last = name.partition(".")
    if package == "operator" and last[0] == "i" and last[1:] in _SYMBOLS:
        operands = _SYMBOLS[last[1:]], given.get(1), given.node
        return ev.each(given.get(0), lambda value: value.operate_in_place(ev, *operands))
    if package == "operator" and (op := _SYMBOLS.get(last.strip("_"))):
        apply = ev.compare if op in COMPARISONS else ev.binary
        return apply(op, given.get(0), given.get(1), given.node)
    return None


def loosened(value: Value) -> Value:
    """A value that code which we have not followed may have changed."""
    if isinstance(value, (Seq, Map)):
        value.open = True
    return Opaque(usual=value, given=True) if isinstance(value, Const) else value


def _on_first(run: Callable[[Machine, Value, Call], Value]) -> Handler:
    """A function that is followed for each thing that its first argument may be."""
    return lambda ev, call: ev.each(ev.narrow(call.get(0)), lambda value: run(ev, value, call))


def _named(run: Callable[[Machine, Value, str, Call], Value]) -> Handler:
    """A function of an object and of an attribute's name."""

    def with_name(ev: Machine, holder: Value, call: Call, name: Value) -> Value:
        if isinstance(name, Const):
            return run(ev, holder, str(name.value), call)
        return ev.host.unknown_name(holder, call)

    return _on_first(lambda ev, v, call: ev.each(call.get(1), partial(with_name, ev, v, call)))


def _getattr(ev: Machine, holder: Value, name: str, call: Call) -> Value:
    if len(call.args) < 3:
        return ev.attribute(holder, name, call.node)
    found, default = holder.find(ev, name, call.node), call.args[2]
    if isinstance(found, Opaque) and not found.usual and isinstance(default, Const):
        found.usual = default
    return ev.each(found, lambda value: default if value is ABSENT else value)


def _setattr(ev: Machine, holder: Value, name: str, call: Call) -> Value:
    ev.set_attribute(holder, name, call.get(2, default=ABSENT), call.node)
    return NONE


def _store(ev: Machine, holder: Value, name: str, call: Call) -> Value:
    if not isinstance(holder, Instance):
        return _setattr(ev, holder, name, call)
    holder.build(ev)
    holder.store(ev, name, call.get(2, default=ABSENT), call.node)
    return NONE


def _callable(ev: Machine, value: Value, call: Call) -> Value:
    if isinstance(value, Opaque):
        return ev.flag(ev.ask(value, "callable", call.node))
    if isinstance(value, Instance) and value.cls.bases_known(ev):
        return TRUE if value.cls.member(ev, "__call__") else FALSE
    return TRUE if value.type_name in ("function", "type", "object") else FALSE


def _issubclass(ev: Machine, cls: Value, call: Call) -> Value:
    if isinstance(cls, Class):
        return ev.flag(ev.is_instance(Instance(cls), call.get(1), call.node))
    if isinstance(cls, Ext) and built_in(cls.name) and isinstance(base := call.get(1), Ext):
        return Const(derives(cls.name, base)) if built_in(base.name) else Opaque("number")
    return Opaque("number")


def _super(ev: Machine, call: Call) -> Value:
    if len(call.args) == 2 and isinstance(after := call.args[0].forced(ev), Class):
        return Super(after, call.args[1])
    frame = ev.frame
    while frame.parent and (frame.is_comprehension or not frame.function):
        frame = frame.parent
    function = frame.function
    if function and function.owner and function.node.params:
        return Super(function.owner, ev.narrow(frame.variables[function.node.params[0].name]))
    return Opaque(given=True)


def _convert(name: str, ev: Machine, call: Call) -> Value:
    def run(value: Value) -> Value:
        if name == "bool":
            return ev.flag(value.truth(ev, call.node))
        given = call.with_args([value, *call.args[1:]])
        folded = name != "id" and fold_call(ev, getattr(builtins, name), given)
        if not folded and name in ("int", "float") and isinstance(value, Opaque):
            ev.may_raise(value, call.node)
        return folded or value.convert(ev, name, call.node)

    return ev.each(call.get(0), run) if call.args else Const(getattr(builtins, name, int)())


def _slice(ev: Machine, call: Call) -> Value:
    bounds = [NONE, *call.args] if len(call.args) == 1 else call.args
    ev.host.inspects("slice", bounds, call.node)
    return make_slice([*bounds, NONE, NONE, NONE][:3])


def _copy(
    deep: bool, ev: Machine, value: Value, call: Call, made: dict[int, Value] | None = None
) -> Value:
    """What a deep copy meets twice, it copies once: `made` has the copies so far."""
    copies = {} if made is None else made

    def inner(each: Value) -> Value:
        ev.step()
        return ev.each(each, lambda v: _copy(True, ev, v, call, copies)) if deep else each

    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, Seq):
        seq = copies[id(value)] = replace(value)
        seq.items = [item._replace(value=inner(item.value)) for item in value.items]
    elif isinstance(value, Map):
        table = copies[id(value)] = replace(value)
        table.items = {key: inner(each) for key, each in value.items.items()}
    elif isinstance(value, Instance):
        if value.cls.member(ev, hook := "__deepcopy__" if deep else "__copy__"):
            ev.host.doubt(f"`{hook}` is not followed", call.node)
        state = value.made, value.pending, value.complete
        instance = copies[id(value)] = Instance(value.cls, value.born, {}, *state)
        instance.attrs = {name: inner(each) for name, each in value.attrs.items()}
    else:
        return ev.host.copy_of(value, call.node)
    return copies[id(value)]


def _named_tuple(ev: Machine, call: Call) -> Value:
    names = call.get(1, "field_names").key(ev)
    fields = tuple(names.replace(",", " ").split()) if isinstance(names, str) else names
    defaults = ev.collect(call.keywords.get("defaults", sequence("tuple", [])), "list", call.node)
    if not isinstance(fields, tuple) or defaults.open or "rename" in call.keywords:
        return Opaque(given=True)
    usual = dict(zip(fields[::-1], defaults.values[::-1], strict=False))

    def make(given: Call) -> Value:
        ev.host.inspects("construct", given.values, given.node)
        unseen = given.more_args or given.more_keywords
        rest = [Opaque(given=True) if unseen else usual.get(name) for name in fields]
        items = [Item(ALWAYS, given.get(at, name, rest[at])) for at, name in enumerate(fields)]
        return Seq("tuple", items, fields=fields)

    return Native(make)


def _on_record(run: Callable[[Machine, Instance, Call], Value]) -> Handler:
    def checked(ev: Machine, value: Value, call: Call) -> Value:
        if isinstance(value, Class) and run is _fields:
            value = Instance(value)
        if isinstance(value, Instance) and records.fields(ev, value.cls):
            return run(ev, value, call)
        return ev.host.unfollowed(call.values, "the dataclass is not known", call.node)

    return _on_first(checked)


def _fields(ev: Machine, instance: Instance, call: Call) -> Value:
    stored = (name for name, each in records.fields(ev, instance.cls).items() if each.is_stored)
    described = [Opaque("object", facts={".name": Const(name), "none": NEVER}) for name in stored]
    return sequence("tuple", described)


def _is_dataclass(ev: Machine, value: Value, call: Call) -> Value:
    cls = value.cls if isinstance(value, Instance) else value
    if isinstance(cls, Class):
        bases = (base for base in cls.order if isinstance(base, Class))
        return Const(any(base.record and not base.record.is_tuple for base in bases))
    return Opaque("number") if isinstance(value, (Opaque, Ext)) else FALSE


def _cached(ev: Machine, call: Call) -> Value:
    function = call.get(0)
    if isinstance(function, Const) or (isinstance(function, Opaque) and function.kind != "any"):
        return Native(partial(_cached, ev))  # `lru_cache(maxsize)`
    if isinstance(function, Func):
        function.results = {}
    return function


def _dispatching(ev: Machine, call: Call) -> Value:
    def run(given: Call) -> Value:
        ev.host.doubt("which registered function runs is not known", given.node)
        return ev.call(call.get(0), given)

    return Native(run, binds=True)


def _context_manager(ev: Machine, call: Call) -> Value:
    function = call.get(0)
    if not isinstance(function, Func):
        return function
    return Native(lambda given: Managed(function, given), binds=True)


def _wraps(ev: Machine, call: Call) -> Value:
    def run(given: Call) -> Value:
        if isinstance(wrapper := given.get(0), Func):
            wrapper.attrs["__name__"] = call.get(0).attribute(ev, "__name__", call.node)
            wrapper.attrs["__wrapped__"] = call.get(0)
        return wrapper

    return Native(run)


@dataclass(eq=False, slots=True)
class Suppress(Value):
    """`contextlib.suppress(...)`."""

    kinds: Value

    def manage(self, ev: Machine, body: Callable[[Value], None], node: Node) -> None:
        for each in catch(ev, lambda: body(NONE)):
            done, ev.pc = ev.pc, each.when
            fits = ev.is_instance(each.error, self.kinds, node)
            rethrow(ev, [each], ev.conditions.negate(fits))
            ev.pc = ev.conditions.either(done, ev.conditions.both(each.when, fits))


def _pow(ev: Machine, call: Call) -> Value:
    return (
        Opaque("number") if call.args[2:] else ev.binary("**", call.get(0), call.get(1), call.node)
    )


def _isinstance(ev: Machine, call: Call) -> Value:
    value, kind, node = call.get(0), call.get(1), call.node
    return ev.answer(call.args, lambda: ev.flag(ev.is_instance(value, kind, node)), node)


def _unary(op: str) -> Handler:
    return _on_first(lambda ev, value, call: value.negate(ev, op, call.node))


_HANDLERS: dict[str, Handler] = {
    **iterables.HANDLERS,
    **{
        f"builtins.{name}": partial(_convert, name)
        for name in ("int", "float", "bool", "str", "round", "repr", "id")
    },
    "builtins.abs": _unary("abs"),
    "builtins.pow": _pow,
    "builtins.slice": _slice,
    "builtins.isinstance": _isinstance,
    "builtins.issubclass": _on_first(_issubclass),
    "builtins.len": _on_first(lambda ev, value, call: value.length(ev, call.node)),
    "builtins.type": _on_first(lambda ev, value, _: value.type(ev)),
    "builtins.callable": _on_first(_callable),
    "builtins.hasattr": _named(lambda ev, v, name, c: ev.flag(v.has_attribute(ev, name, c.node))),
    "builtins.getattr": _named(_getattr),
    "builtins.setattr": _named(_setattr),
    "builtins.delattr": _named(_setattr),
    "builtins.object.__setattr__": _named(_store),
    "builtins.object.__delattr__": _named(_store),
    "builtins.super": _super,
    "collections.namedtuple": _named_tuple,
    "contextlib.contextmanager": _context_manager,
    "contextlib.suppress": lambda _, call: Suppress(sequence("tuple", call.args)),
    "copy.copy": _on_first(partial(_copy, False)),
    "copy.deepcopy": _on_first(partial(_copy, True)),
    "dataclasses.field": lambda _, call: Field(call.keywords),
    "dataclasses.fields": _on_record(_fields),
    "dataclasses.is_dataclass": _on_first(_is_dataclass),
    "dataclasses.replace": _on_record(records.replaced),
    "enum.auto": lambda _, call: enums.AUTO,
    "functools.cache": _cached,
    "functools.lru_cache": _cached,
    "functools.singledispatch": _dispatching,
    "functools.partial": lambda _, c: Partial(c.get(0), c.args[1:], dict(c.keywords), node=c.node),
    "functools.update_wrapper": lambda _, call: call.get(0),
    "functools.wraps": _wraps,
    "operator.not_": lambda ev, c: ev.flag(ev.conditions.negate(c.get(0).truth(ev, c.node))),
    "operator.neg": _unary("-"),
    "operator.getitem": lambda ev, call: ev.item(call.get(0), call.get(1), call.node),
    "typing.cast": lambda _, call: call.get(1),
}
