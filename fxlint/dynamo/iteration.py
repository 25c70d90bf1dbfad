"""Iterate over values: loops, unpacking, comprehensions and generators.

A generator's work is traced once, when it is made, and kept with each item. Older releases do that
work at once; newer ones, when the item is taken.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from fxlint.dynamo import attributes, calls, containers, expressions, facts, objects, statements
from fxlint.dynamo.conditions import ALWAYS, NEVER
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import EVERY_RELEASE, Behaviour, inlines_comprehensions
from fxlint.dynamo.scopes import Frame, scope_of
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    NONE,
    Call,
    Choice,
    Const,
    Instance,
    Item,
    Map,
    Opaque,
    Options,
    Seq,
    Stream,
    Tensor,
    Value,
    sequence,
)
from fxlint.syntax import tree


def stream(t: Trace, value: Value, node: tree.Node) -> Stream:
    value = t.present(value)
    if isinstance(value, Stream):
        return value
    if isinstance(value, Map):
        value = containers.method(t, value, "keys", Call(node, []))
    if isinstance(value, Seq):
        if value.open and not value.items:
            return examples(t, lambda _: Opaque(given=True), node, surely=False)
        return Stream([Item(*each) for each in value.items], value.open)
    if isinstance(value, Choice):
        result = Stream([])
        for option in t.visit(value.options):
            part = stream(t, option, node)
            result.items += [i._replace(when=t.conditions.both(t.pc, i.when)) for i in part.items]
            result.open |= part.open
        return result
    if isinstance(value, Instance) and objects.member(t, value.cls, "__iter__"):
        iterator = calls.call(t, attributes.load(t, value, "__iter__", node), Call(node, []))
        if not isinstance(iterator, Instance):
            return stream(t, iterator, node)
    if isinstance(value, Const) and isinstance(value.value, str):
        return Stream([Item(ALWAYS, Const(letter)) for letter in value.value[:32]])
    return examples(t, lambda number: _element(t, value, number, node), node)


def _element(t: Trace, value: Value, number: int, node: tree.Node) -> Value:
    if isinstance(value, Tensor):
        facts.witness(value, "items")
        row = t.view([value], node)
        row.sure = value.sure
        return row
    if isinstance(value, Opaque):
        return attributes.part(t, value, Const(number))
    return t.guess([value], "what is iterated over is not known", node)


def examples(
    t: Trace, make: Callable[[int], Value], node: tree.Node, surely: bool = True
) -> Stream:
    """Items of something whose length is unknown: a first, and perhaps one for all the rest."""
    text = " ".join(node.text.split())
    first = ALWAYS if surely else t.conditions.new(0.5, f"len({text}) > 0", f"len({text}) == 0")
    items = [Item(first, make(0))]
    if not t.quiet and not t.repeating:
        more = t.conditions.new(0.9, f"len({text}) > 1", f"len({text}) <= 1")
        items.append(Item(t.conditions.both(first, more), make(1)))
    return Stream(items, open=True)


def consume(t: Trace, source: Stream, run: Callable[[Value], None], node: tree.Node) -> None:
    """Trace `run` on each item, where that item is present."""
    conditions = t.conditions
    if source.open:
        t.doubt("the number of items is not known", node)
    t.repeating += source.open
    for when, value, work in tuple(source.items):
        t.step()
        t.play(work, EVERY_RELEASE)
        skipped, t.pc = conditions.without(t.pc, when), conditions.both(t.pc, when)
        if t.pc != NEVER:
            run(t.narrow(value))
        t.pc = conditions.either(t.pc, skipped)
    t.repeating -= source.open


def collect(t: Trace, value: Value, kind: Literal["list", "tuple", "set"], node: tree.Node) -> Seq:
    if isinstance(value, Seq):
        return Seq(kind, list(value.items), value.open)
    source = stream(t, value, node)
    for each in source.items:
        t.play(each.work, EVERY_RELEASE)
    return Seq(kind, [(i.when, i.value) for i in source.items if i.when != NEVER], source.open)


def spread(t: Trace, value: Value, node: tree.Node) -> tuple[list[Value], bool]:
    """The arguments that `*value` passes, and whether there may be others."""
    if isinstance(value, Opaque):
        return [], True
    if facts.undecided(value):
        facts.witness(value, "other")
    seq = collect(t, value, "list", node)
    found = containers.variants(t, seq)
    longest = max(len(values) for _, values in found)
    columns: list[Options] = [[] for _ in range(longest)]
    for where, values in found:
        for column, each in zip(columns, values, strict=False):
            column.append((where, each))
    return [t.join(column) for column in columns], seq.open


def unpack(t: Trace, value: Value, count: int, star: int | None, node: tree.Node) -> list[Value]:
    """The values for `count` targets, of which the one at `star` takes what is left over."""
    value = t.present(value)
    if isinstance(value, Choice):
        rows = [(t.pc, unpack(t, option, count, star, node)) for option in t.visit(value.options)]
    elif isinstance(value, (Tensor, Opaque)):
        parts = [_element(t, value, number, node) for number in range(count)]
        if star is not None:
            parts[star] = Seq("list", [(ALWAYS, parts[star])], open=True)
        return parts
    else:
        seq, rows = collect(t, value, "list", node), []
        for where, values in containers.variants(t, seq):
            if seq.open:
                values = (values + (values[-1:] or [Opaque(given=True)]) * count)[:count]
            if star is not None and len(values) >= count - 1:
                end = len(values) - (count - star - 1)
                rest = sequence("list", values[star:end])
                rest.starred = True
                rest.open, values = seq.open, [*values[:star], rest, *values[end:]]
            if len(values) == count:
                rows.append((where, values))
        if not rows:
            return [t.guess([seq], "the number of items does not fit", node)] * count
    if len(rows) == 1:
        return rows[0][1]
    return [t.join([(where, values[i]) for where, values in rows]) for i in range(count)]


def emit(t: Trace, value: Value) -> None:
    """Yield a value, with the work that was done since the one before."""
    frame = t.frame
    work, t.events = tuple(t.events), []
    frame.yields.append(Item(t.pc, value, work))
    frame.yields_more |= t.repeating > frame.repeating


def generate(t: Trace, frame: Frame, run: Callable[[], Value], eager: int) -> Stream:
    """The stream of what `run` emits in `frame`. On the `eager` releases it all runs at once."""
    outer, pc, frame.repeating = t.frame, t.pc, t.repeating
    t.frame = frame
    _, rest = t.captured(run)
    t.frame, t.pc = outer, t.conditions.without(pc, t.raised)
    items = []
    for each in (*frame.yields, Item(NEVER, NONE, tuple(rest))):
        t.play(each.work, eager)
        late = tuple(event.only_on(~eager & t.releases) for event in each.work)
        if each.when != NEVER or late:
            items.append(Item(ALWAYS if each.when == pc else each.when, each.value, late))
    return Stream(items, frame.yields_more)


def comprehension(t: Trace, node: tree.Comprehension) -> Value:
    inlined = inlines_comprehensions(t.python)
    first = expressions.evaluate(t, node.clauses[0].iter)
    outer = t.frame
    frame = Frame(outer.module, outer, outer.function, scope_of(node, inlined).cells, t.pc)
    frame.is_comprehension, frame.before = True, outer.before
    source = stream(t, first, node.clauses[0].iter)

    def loop(index: int) -> Value:
        clause = node.clauses[index]

        def run(value: Value) -> None:
            statements.assign(t, clause.target, value, clause.target)
            keep(index, 0)

        over = stream(t, expressions.evaluate(t, clause.iter), clause.iter) if index else source
        consume(t, over, run, clause.iter)
        return NONE

    def keep(index: int, tested: int) -> Value:
        conditions = node.clauses[index].conditions
        if tested < len(conditions):
            holds = expressions.test(t, conditions[tested])
            return t.branch(holds, lambda: keep(index, tested + 1), lambda: NONE)
        if index + 1 < len(node.clauses):
            return loop(index + 1)
        element = expressions.evaluate(t, node.element)
        if node.value:
            element = sequence("tuple", [element, expressions.evaluate(t, node.value)])
        emit(t, element)
        return NONE

    if node.kind == "generator":
        return generate(t, frame, lambda: loop(0), Behaviour.EAGER_GENERATORS.mask)
    # Inlined, it is a loop of the function's own; otherwise it is a call.
    with t.operation(), t.cannot_resume(~Behaviour.COMPREHENSIONS_RESUME.mask if inlined else 0):
        if not inlined:
            with t.on(Behaviour.CALL_REALIZES_CAPTURES.mask):
                t.probe(outer.captures(node), Cause.CAPTURE, node)
        made = generate(t, frame, lambda: loop(0), EVERY_RELEASE)
    if node.kind == "dict":
        return containers.as_map(t, made, node)
    return collect(t, made, node.kind, node)
