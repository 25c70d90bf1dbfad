"""The functions of Python that inspect, convert or wrap a value."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from fxlint.dynamo import (
    attributes,
    containers,
    facts,
    iteration,
    objects,
    odds,
    operators,
    subscripts,
    tables,
)
from fxlint.dynamo.conditions import ALWAYS
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.scopes import Frame
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    ABSENT,
    FALSE,
    NONE,
    TRUE,
    Call,
    Class,
    Const,
    Ext,
    Func,
    Instance,
    Map,
    Native,
    Opaque,
    Partial,
    Seq,
    Super,
    Tensor,
    Value,
)


def _on_first(run: Callable[[Trace, Value, Call], Value]) -> Callable[[Trace, Call], Value]:
    """A builtin that places its first argument, and is traced for each thing that it may be."""

    def handler(t: Trace, call: Call) -> Value:
        t.realize(call.get(0), Cause.TEST, call.node)
        return t.each(t.narrow(call.get(0)), lambda value: run(t, value, call))

    return handler


@_on_first
def _isinstance(t: Trace, value: Value, call: Call) -> Value:
    return t.flag(facts.is_instance(t, value, call.get(1), call.node))


def is_tensor(t: Trace, call: Call) -> Value:
    return _isinstance(t, call.with_args([call.get(0, "obj"), Ext("torch.Tensor")]))


@_on_first
def _len(t: Trace, value: Value, call: Call) -> Value:
    if isinstance(value, (Seq, Map)):
        return containers.length(t, value)
    if isinstance(value, Instance) and objects.member(t, value.cls, "__len__"):
        return attributes.call_method(t, value, "__len__", Call(call.node, []))
    if isinstance(value, Const) and isinstance(value.value, str):
        return Const(len(value.value))
    facts.witness(value, "items")
    if isinstance(value, (Opaque, Tensor)):
        role = "size" if isinstance(value, Tensor) else "rank" if value.kind == "shape" else ""
        known: Value = value.facts.setdefault("len", Opaque("number", role=role))
        return known
    return Opaque("number")


@_on_first
def _type(_: Trace, value: Value, __: Call) -> Value:
    if isinstance(value, Instance):
        return value.cls
    if isinstance(value, Tensor) and value.sure:
        return Ext("torch.Tensor")
    if isinstance(value, (Const, Seq, Map)):
        return Ext(f"builtins.{facts.type_name(value)}")
    return Opaque("object", given=True)


@_on_first
def _callable(t: Trace, value: Value, call: Call) -> Value:
    if isinstance(value, Opaque):
        return t.flag(facts.ask(t, value, "callable", call.node))
    return TRUE if isinstance(value, (Func, Partial, Native, Class, Instance, Ext)) else FALSE


def _attribute(t: Trace, holder: Value, name: str, call: Call) -> Value:
    """An attribute, or ABSENT where it is missing."""
    if isinstance(holder, Instance):
        return objects.find_attribute(t, holder, name, call.node)
    if isinstance(holder, Tensor) and holder.sure and not tables.is_tensor_member(name):
        return ABSENT
    if isinstance(holder, (Const, Seq, Map)) and name not in getattr(holder, "fields", ()):
        example: object = {"dict": {}, "list": [], "tuple": ()}.get(facts.type_name(holder))
        return Opaque() if hasattr(getattr(holder, "value", example), name) else ABSENT
    if isinstance(holder, Tensor):
        return attributes.load(t, holder, name, call.node) if holder.sure else Opaque()
    return attributes.load(t, holder, name, call.node)


@_on_first
def _hasattr(t: Trace, holder: Value, call: Call) -> Value:
    name = call.get(1)
    if not isinstance(name, Const):
        return t.flag(facts.unknown(t, call.node))
    if isinstance(holder, Tensor) and holder.sure:
        t.unsupported("hasattr of a tensor", call.node)
        return Const(tables.is_tensor_member(name.value))
    if isinstance(holder, Ext):
        return t.flag(facts.unknown(t, call.node, odds.LIKELY))
    if isinstance(holder, Opaque):
        return t.flag(facts.ask(t, holder, ("has", name.value), call.node))
    found = _attribute(t, holder, str(name.value), call)
    if isinstance(holder, Instance) and found is holder.unknowns.get(name.value):
        return t.flag(facts.ask(t, found, "exists", call.node))
    return t.flag(containers.where_present(t, found))


@_on_first
def _getattr(t: Trace, holder: Value, call: Call) -> Value:
    def named(name: Value) -> Value:
        if not isinstance(name, Const):
            return (
                t.guess([holder], "the attribute's name is not known", call.node)
                if isinstance(holder, Tensor)
                else Opaque(given=True)
            )
        if len(call.args) < 3:
            return attributes.load(t, holder, str(name.value), call.node)
        found, default = _attribute(t, holder, str(name.value), call), call.args[2]
        if isinstance(found, Opaque) and not found.usual and isinstance(default, Const):
            found.usual = default
        return t.each(found, lambda value: default if value is ABSENT else value)

    return t.each(call.get(1), named)


def _setattr(t: Trace, call: Call) -> Value:
    holder, name = call.get(0), call.get(1)
    if isinstance(name, Const):
        attributes.store(t, holder, str(name.value), call.get(2), call.node)
    elif isinstance(holder, Instance):
        holder.complete = False
    return NONE


def _super(t: Trace, call: Call) -> Value:
    frame: Frame | None = t.frame
    while frame and (frame.is_comprehension or not frame.function):
        frame = frame.parent
    if len(call.args) == 2 and isinstance(call.args[0], Class):
        return Super(call.args[0], call.args[1])
    if frame and frame.function and frame.function.owner and frame.function.node.params:
        return Super(frame.function.owner, frame.variables[frame.function.node.params[0].name])
    return Opaque(given=True)


def to_number(name: str, t: Trace, call: Call) -> Value:
    def convert(value: Value) -> Value:
        if name == "bool":
            return t.flag(facts.truth(t, value, call.node))
        if isinstance(value, Const) and name in ("int", "float", "str"):
            try:
                return Const({"int": int, "float": float, "str": str}[name](value.value))
            except (TypeError, ValueError, OverflowError):
                return Opaque("number")
        if facts.undecided(value):
            facts.witness(value, "other")
        elif isinstance(value, Tensor) and name in ("int", "float"):
            report = t.graph_break if value.sure else t.may_break
            report(f"`{name}()` of a tensor breaks the graph", call.node)
        return Opaque("number", getattr(value, "usual", None))

    t.realize(call.get(0), Cause.READ, call.node)
    return t.each(call.get(0), convert)


def _extreme(choose: Callable[..., Any], t: Trace, call: Call) -> Value:
    several = len(call.args) > 1
    values = call.args if several else iteration.spread(t, call.get(0), call.node)[0]
    numbers = [v.value for v in values if isinstance(v, Const) and isinstance(v.value, int | float)]
    if numbers and len(numbers) == len(values) and not call.keywords:
        return Const(choose(numbers))
    for value in values:
        if facts.undecided(value):
            facts.witness(value, "other")
    if any(each.sure and not facts.undecided(each) for each in tensors_in(values)):
        t.realize_all(values, Cause.ARGUMENT, call.node)
        return t.use(values, call.node)
    return Opaque("number")


def _pow(t: Trace, call: Call) -> Value:
    if any(tensor.sure and not facts.undecided(tensor) for tensor in tensors_in(call.args)):
        t.unsupported("pow of a tensor", call.node)
    return operators.binary(t, "**", call.get(0), call.get(1), call.node)


def _slice(t: Trace, call: Call) -> Value:
    bounds = [NONE, *call.args] if len(call.args) == 1 else call.args
    return subscripts.make_slice(t, [*bounds, NONE, NONE, NONE][:3], call.node)


def _partial(t: Trace, call: Call) -> Value:
    t.probe(call.values[1:], Cause.ARGUMENT, call.node)
    return Partial(call.get(0), call.args[1:], dict(call.keywords))


def _cast(t: Trace, call: Call) -> Value:
    t.realize(call.get(1), Cause.ARGUMENT, call.node)
    return call.get(1)


def _copy(t: Trace, call: Call) -> Value:
    value = call.get(0)
    return containers.method(t, value, "copy", call) if isinstance(value, (Seq, Map)) else value


def _named_tuple(t: Trace, call: Call) -> Value:
    names = containers.key_of(t, call.get(1))
    fields = tuple(names.replace(",", " ").split()) if isinstance(names, str) else names
    if not isinstance(fields, tuple):
        return Opaque(given=True)

    def make(given: Call) -> Value:
        t.probe(given.values, Cause.ARGUMENT, given.node)
        items = [(ALWAYS, given.get(position, name)) for position, name in enumerate(fields)]
        return Seq("tuple", items, fields=fields)

    return Native(make)


HANDLERS: dict[str, Callable[[Trace, Call], Value]] = {
    **{
        f"builtins.{name}": partial(to_number, name)
        for name in ("int", "float", "bool", "str", "round", "repr", "id")
    },
    "builtins.min": partial(_extreme, min),
    "builtins.max": partial(_extreme, max),
    "builtins.abs": lambda t, call: operators.unary(t, "abs", call.get(0), call.node),
    "builtins.pow": _pow,
    "builtins.slice": _slice,
    "builtins.isinstance": _isinstance,
    "builtins.len": _len,
    "builtins.type": _type,
    "builtins.callable": _callable,
    "builtins.hasattr": _hasattr,
    "builtins.getattr": _getattr,
    "builtins.setattr": _setattr,
    "builtins.super": _super,
    "collections.namedtuple": _named_tuple,
    "copy.copy": _copy,
    "functools.partial": _partial,
    "functools.wraps": lambda *_: Native(lambda call: call.get(0)),
    "typing.cast": _cast,
}
