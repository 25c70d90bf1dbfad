"""The functions of Python that make, walk or reduce a collection."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from fxlint.dynamo import (
    builtin_functions,
    calls,
    containers,
    facts,
    iteration,
    operators,
)
from fxlint.dynamo.conditions import ALWAYS, NEVER
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.scopes import Frame
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    NONE,
    Call,
    Const,
    Item,
    Map,
    Opaque,
    Seq,
    Stream,
    Value,
    sequence,
)

_MAX_RANGE = 32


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
        builtin_functions.to_number("int", t, Call(call.node, [bound]))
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


HANDLERS: dict[str, Callable[[Trace, Call], Value]] = {
    "builtins.list": partial(_collection, "list"),
    "builtins.tuple": partial(_collection, "tuple"),
    "builtins.set": partial(_collection, "set"),
    "builtins.any": partial(_any_or_all, True),
    "builtins.all": partial(_any_or_all, False),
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
    "functools.reduce": _functools_reduce,
    "itertools.chain": _chain,
}
