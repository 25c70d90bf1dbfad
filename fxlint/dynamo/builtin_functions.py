"""Python's built-in functions, and the few of its library that carry tensors about."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from fxlint.dynamo import (
    attributes,
    calls,
    containers,
    facts,
    iteration,
    objects,
    odds,
    operators,
    tables,
)
from fxlint.dynamo.conditions import ALWAYS, NEVER
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.scopes import Frame
from fxlint.dynamo.trace import Trace, tensors_in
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
    Item,
    Map,
    Native,
    Opaque,
    Partial,
    Seq,
    Stream,
    Super,
    Tensor,
    Value,
    sequence,
)

_MAX_RANGE = 32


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


def _number(name: str, t: Trace, call: Call) -> Value:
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


def _collection(kind: Literal["list", "tuple", "set"], t: Trace, call: Call) -> Value:
    first = call.get(0, default=sequence(kind, []))
    if isinstance(first, Opaque):
        return first
    return iteration.collect(t, first, kind, call.node)


def _dict(t: Trace, call: Call) -> Value:
    for value in call.keywords.values():
        t.realize(value, Cause.ARGUMENT, call.node, Behaviour.DICT_CALL_REALIZES)
    with t.on(Behaviour.DICT_COPY_PROBES.mask):
        t.probe(call.args, Cause.ARGUMENT, call.node)
    result = _ordered_dict(t, call)
    if call.args and not isinstance(call.args[0], Map):  # pairs are unpacked into variables
        with t.on(Behaviour.DICT_COPY_PROBES.mask & Behaviour.STORE_REALIZES.mask):
            t.realize_all([result], Cause.ALIAS, call.node)
    return result


def _ordered_dict(t: Trace, call: Call) -> Value:
    t.probe(call.keywords.values(), Cause.ARGUMENT, call.node)
    result = containers.as_map(t, call.args[0], call.node) if call.args else Map({})
    result.items.update(call.keywords.items())
    result.open |= call.more_keywords
    return result


def _range(t: Trace, call: Call) -> Value:
    for bound in call.args:
        _number("int", t, Call(call.node, [bound]))
    bounds = [t.narrow(bound) for bound in call.args]
    numbers = [b.value for b in bounds if isinstance(b, Const) and isinstance(b.value, int)]
    if 0 < len(numbers) == len(bounds) <= 3 and numbers[2:] != [0]:
        steps = range(*numbers)
        items: list[Value] = [Const(number) for number in steps[: _MAX_RANGE + 1]]
        if len(items) <= _MAX_RANGE:
            return sequence("list", items)
        return Seq("list", [(ALWAYS, v) for v in (*items[:2], Opaque("number"))], open=True)
    start = bounds[0] if len(bounds) > 1 else Const(0)
    usual = start if isinstance(start, Const) else None
    # One example stands for every round of a constructor's loop, so its index is not the first.
    first = Opaque("number", usual) if t.quiet or t.repeating else start
    made = iteration.examples(t, lambda n: Opaque("number") if n else first, call.node)
    return Seq("list", [(each.when, each.value) for each in made.items], open=True)


def _zip(t: Trace, call: Call) -> Value:
    sources = [iteration.stream(t, arg, call.node) for arg in call.args]
    columns = [[i for i in s.items if t.conditions.both(i.when, t.pc) or i.work] for s in sources]
    closed = [len(column) for column, s in zip(columns, sources, strict=True) if not s.open]
    if not columns or not all(columns):
        return Stream([], open=call.more_args)
    result = Stream([], open=not closed)
    for position in range(min(closed) if closed else max(map(len, columns))):
        row = [column[min(position, len(column) - 1)] for column in columns]
        when = ALWAYS
        for each, source in zip(row, sources, strict=True):
            when = t.conditions.both(when, ALWAYS if source.open and closed else each.when)
        work = tuple(event for each in row for event in each.work)
        result.items.append(Item(when, sequence("tuple", [each.value for each in row]), work))
    return result


def _produce(
    t: Trace, source: Value, call: Call, run: Callable[[Value], None], eager: Behaviour
) -> Value:
    items = iteration.stream(t, source, call.node)

    def loop() -> Value:
        iteration.consume(t, items, run, call.node)
        return NONE

    return iteration.generate(t, Frame(t.frame.module), loop, eager.mask)


def _enumerate(t: Trace, call: Call) -> Value:
    count, outer = call.get(1, "start", Const(0)), t.pc
    source = iteration.stream(t, call.get(0), call.node)
    if source.open and len(source.items) < 2:  # its one example stands for every round
        count = Opaque("number", count if isinstance(count, Const) else None)

    def run(value: Value) -> None:
        nonlocal count
        t.realize(value, Cause.ALIAS, call.node, Behaviour.ENUMERATE_STORES)
        iteration.emit(t, sequence("tuple", [t.narrow(count), value]))
        following = (
            Opaque("number")
            if source.open
            else operators.binary(t, "+", count, Const(1), call.node)
        )
        count = t.update(count, following, outer)

    return _produce(t, source, call, run, Behaviour.EAGER_GENERATORS)


def _map(t: Trace, call: Call) -> Value:
    def run(row: Value) -> None:
        args = iteration.spread(t, row, call.node)[0]
        iteration.emit(t, calls.call(t, call.get(0), Call(call.node, args)))

    return _produce(t, _zip(t, call.with_args(call.args[1:])), call, run, Behaviour.EAGER_MAP)


def _filter(t: Trace, call: Call) -> Value:
    def run(value: Value) -> None:
        test = call.get(0)
        kept = value if isinstance(test, Const) else calls.call(t, test, Call(call.node, [value]))
        for each in t.visit([(facts.truth(t, kept, call.node), value)]):
            iteration.emit(t, t.narrow(each))

    return _produce(t, call.get(1), call, run, Behaviour.EAGER_GENERATORS)


def _reversed(t: Trace, call: Call) -> Value:
    if facts.type_name(call.get(0)) == "tuple":
        with t.on(Behaviour.REVERSED_PROBES.mask):
            t.probe(call.args, Cause.ARGUMENT, call.node)
    seq = iteration.collect(t, call.get(0), "list", call.node)
    return Seq("list", seq.items[::-1], seq.open)


def _sorted(t: Trace, call: Call) -> Value:
    seq = iteration.collect(t, call.get(0), "list", call.node)
    keys: list[Any] = [containers.key_of(t, value) for _, value in seq.items]
    if not call.keywords and all(isinstance(key, str) for key in keys):
        return Seq("list", [seq.items[keys.index(key)] for key in sorted(keys)], seq.open)
    if any(map(t.is_open, tensors_in([seq]))):
        t.may_break("the order that `sorted` gives is not known", call.node)
    return Seq("list", seq.items, open=True)


def _iter(t: Trace, call: Call) -> Value:
    source = iteration.stream(t, call.get(0), call.node)
    return Stream(list(source.items), source.open)


def _next(t: Trace, call: Call) -> Value:
    source = iteration.stream(t, call.get(0), call.node)
    rest, found = t.pc, []
    for each in list(source.items):
        if rest != NEVER:
            t.play(each.work, t.releases)
            found.append((t.conditions.both(rest, each.when), each.value))
            rest = t.conditions.without(rest, each.when)
            if not source.open:
                source.items.remove(each)
    return t.join([*found, (rest, call.get(1, default=Opaque(given=True)))])


def _chain(t: Trace, call: Call) -> Value:
    sources = [iteration.stream(t, arg, call.node) for arg in call.args]
    return Stream([i for s in sources for i in s.items], any(s.open for s in sources))


def _reduce(
    t: Trace, call: Call, start: Value | None, step: Callable[[Value, Value], Value]
) -> Value:
    total, outer = start, t.pc

    def run(value: Value) -> None:
        nonlocal total
        total = value if total is None else t.update(total, step(total, value), outer)

    iteration.consume(t, iteration.stream(t, call.get(0), call.node), run, call.node)
    return total or Opaque()


def _sum(t: Trace, call: Call) -> Value:
    start = call.get(1, "start", Const(0))
    with t.on(Behaviour.SUMS_PROBE.mask):
        t.probe(call.args, Cause.ARGUMENT, call.node)
    t.realize(start, Cause.ARGUMENT, call.node)
    return _reduce(t, call, start, lambda a, b: operators.binary(t, "+", a, b, call.node))


def _functools_reduce(t: Trace, call: Call) -> Value:
    def step(total: Value, value: Value) -> Value:
        with t.on(Behaviour.SUMS_PROBE.mask):
            for each in (total, value):
                t.realize(each, Cause.ALIAS, call.node, Behaviour.STORE_REALIZES)
        return calls.call(t, call.get(0), Call(call.node, [total, value]))

    return _reduce(t, call.with_args(call.args[1:]), next(iter(call.args[2:]), None), step)


def _any_or_all(stops_on: bool, t: Trace, call: Call) -> Value:
    conditions, stopped = t.conditions, NEVER
    source = iteration.stream(t, call.get(0), call.node)

    def run(value: Value) -> None:
        nonlocal stopped
        holds = facts.truth(t, value, call.node)
        stops = holds if stops_on else conditions.negate(holds)
        stopped = conditions.either(stopped, conditions.both(t.pc, stops))
        t.pc = conditions.without(t.pc, stops)

    iteration.consume(t, source, run, call.node)
    t.pc = conditions.either(t.pc, stopped)
    return t.flag(stopped if stops_on else conditions.negate(stopped))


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
        f"builtins.{name}": partial(_number, name)
        for name in ("int", "float", "bool", "str", "round", "repr", "id")
    },
    "builtins.list": partial(_collection, "list"),
    "builtins.tuple": partial(_collection, "tuple"),
    "builtins.set": partial(_collection, "set"),
    "builtins.any": partial(_any_or_all, True),
    "builtins.all": partial(_any_or_all, False),
    "builtins.min": partial(_extreme, min),
    "builtins.max": partial(_extreme, max),
    "builtins.abs": lambda t, call: operators.unary(t, "abs", call.get(0), call.node),
    "builtins.pow": _pow,
    "builtins.slice": lambda t, call: Seq(
        "tuple",
        [
            (ALWAYS, v)
            for v in ([NONE, *call.args, NONE] if len(call.args) == 1 else [*call.args, NONE])[:3]
        ],
        fields=containers.SLICE,
    ),
    "builtins.isinstance": _isinstance,
    "builtins.len": _len,
    "builtins.type": _type,
    "builtins.callable": _callable,
    "builtins.hasattr": _hasattr,
    "builtins.getattr": _getattr,
    "builtins.setattr": _setattr,
    "builtins.super": _super,
    "builtins.dict": _dict,
    "builtins.range": _range,
    "builtins.zip": _zip,
    "builtins.enumerate": _enumerate,
    "builtins.map": _map,
    "builtins.filter": _filter,
    "builtins.reversed": _reversed,
    "builtins.sorted": _sorted,
    "builtins.iter": _iter,
    "builtins.next": _next,
    "builtins.sum": _sum,
    "collections.OrderedDict": _ordered_dict,
    "collections.namedtuple": _named_tuple,
    "copy.copy": _copy,
    "functools.partial": _partial,
    "functools.reduce": _functools_reduce,
    "functools.wraps": lambda *_: Native(lambda call: call.get(0)),
    "itertools.chain": _chain,
    "typing.cast": _cast,
}
