"""The builtins that make, combine and measure containers."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.names.modules import External
from fxlint.project import conditions, containers, inputs, positions
from fxlint.project.capture import INPUTS, SIZES, Count, Graph, Item, Test
from fxlint.project.handlers import handles
from fxlint.project.values import (
    NONE,
    Arguments,
    Const,
    Many,
    Opaque,
    Partial,
    Seq,
    Table,
    Value,
    constant,
    contents,
    element,
    join,
)

if TYPE_CHECKING:
    from fxlint.project.flow import Flow


@handles("list", "tuple", "iter", "set", "frozenset", "collections.deque", "*.ModuleList")
def _sequence(flow: Flow, arguments: Arguments) -> Value:
    first = arguments.get(0, "modules")
    return Seq(containers.items(flow, first) if first else [], flow.depth)


@handles("*.tree_leaves")
def _leaves(flow: Flow, arguments: Arguments) -> Value | None:
    first = arguments.get(0)
    flat = isinstance(first, Seq) and all(
        isinstance(element(item), (Item, Opaque)) for item in first.items
    )
    return _sequence(flow, arguments) if flat else None


@handles("*.tree_flatten")
def _flatten(flow: Flow, arguments: Arguments) -> Value | None:
    leaves = _leaves(flow, arguments)
    return Seq([leaves, Opaque()]) if leaves else None


@handles("queue.Queue", "queue.SimpleQueue")
def _queue(flow: Flow, arguments: Arguments) -> Value:
    return Seq([], flow.depth)


@handles("sorted")
def _sorted(flow: Flow, arguments: Arguments) -> Value:
    source = arguments.get(0) or NONE
    if key := arguments.get(None, "key"):
        _map(flow, Arguments(arguments.node, [key, source]))
    return Seq([Many(element(item)) for item in containers.items(flow, source)])


@handles("min")
def _min(flow: Flow, arguments: Arguments, end: int = 0) -> Value | None:
    source = arguments.get(0)
    if not isinstance(source, Seq) or not (many := source.uniform) or not many.over:
        return None
    if "key" not in arguments.keywords and getattr(many.value, "role", None) == "index":
        return containers.subscript(flow, source, end, arguments.node)
    _sorted(flow, arguments)
    return Opaque(arguments.node)


@handles("max")
def _max(flow: Flow, arguments: Arguments) -> Value | None:
    return _min(flow, arguments, -1)


@handles("itertools.islice")
def _islice(flow: Flow, arguments: Arguments) -> Value:
    source, *ends = arguments.values() or [NONE]
    ends = [NONE, *ends] if len(ends) == 1 else ends
    whole = Seq(containers.items(flow, source))
    return containers.cut(flow, whole, [*ends, NONE, NONE, NONE][:3], arguments.node)


@handles("operator.itemgetter")
def _itemgetter(flow: Flow, arguments: Arguments) -> Value:
    return Partial(External("<items>"), Arguments(arguments.node, [Seq(arguments.positional)]))


@handles("<items>")
def _items(flow: Flow, arguments: Arguments) -> Value:
    keys, source = Seq(containers.items(flow, arguments.values()[0])), arguments.get(1) or NONE
    if keys.exact is None:
        return Opaque(arguments.node)
    found = [containers.subscript(flow, source, key, arguments.node) for key in keys.exact]
    return found[0] if len(found) == 1 else Seq([*found])


@handles("reversed")
def _reversed(flow: Flow, arguments: Arguments) -> Value:
    exact = Seq(containers.items(flow, arguments.get(0) or NONE)).exact
    return _sorted(flow, arguments) if exact is None else Seq([*reversed(exact)], flow.depth)


@handles("dict", "collections.OrderedDict", "*.ModuleDict")
def _dict(flow: Flow, arguments: Arguments) -> Value:
    first = arguments.get(0)
    if isinstance(first, Seq) and first.uniform and first.uniform.origin:
        return first
    table = Table(rest=Seq([], flow.depth))
    containers.table_method(flow, table, "update", arguments)
    return table


@handles("collections.defaultdict")
def _defaultdict(flow: Flow, arguments: Arguments) -> Value:
    factory = arguments.get(0) or NONE
    return Table(default=lambda: flow.call(factory, Arguments(arguments.node)))


@handles("len")
def _len(flow: Flow, arguments: Arguments) -> Value | None:
    value = arguments.get(0)
    if isinstance(value, Item):
        inputs.as_tensor(flow, value, arguments.node)
    held = value.uniform.value if isinstance(value, Seq) and value.uniform else value
    if value and flow.dynamo.running and isinstance(held, Opaque):
        flow.dynamo.running.counted.append(value)
    if isinstance(value, Table):
        value = Seq(containers.pairs(value))
    # How many graphs a backend has stored depends on graph breaks.
    if not isinstance(value, Seq) or any(isinstance(each, Graph) for each in contents([value])):
        return None
    return positions.length(value, arguments.node)


@handles("sum")
def _sum(flow: Flow, arguments: Arguments) -> Value | None:
    many = Seq(containers.items(flow, arguments.get(0) or NONE)).uniform
    if many and isinstance(many.value, Test):
        many = replace(many, kinds=many.kinds & many.value.yes)
    elif not many or many.value != Const(1):
        return None
    return positions.length(Seq([many]), arguments.node)


@handles("all", "any")
def _quantifier(flow: Flow, arguments: Arguments) -> Value:
    for item in containers.items(flow, arguments.get(0) or NONE):
        test = conditions.as_test(element(item))
        if isinstance(test, Test) and ("size" in test.yes) != ("size" in test.no):
            test.capture.screened |= SIZES in (test.yes & INPUTS, test.no & INPUTS)
    return Opaque(arguments.node)


@handles("range")
def _range(flow: Flow, arguments: Arguments) -> Value | None:
    given = arguments.values()
    if len(given) == 1 and isinstance(count := given[0], Count) and count.capture:
        return positions.all_inputs(Item(count.capture, "index", count.kinds))
    if len(given) == 2 and isinstance(count := given[1], Count) and count.capture:
        indices = positions.all_inputs(Item(count.capture, "index", count.kinds))
        return containers.cut(flow, indices, [given[0], NONE, NONE], arguments.node)
    numbers = [number for number in map(constant, given) if isinstance(number, int)]
    if not 0 < len(numbers) == len(given) < 4 or numbers[2:] == [0]:
        return None
    leading: list[Value | Many] = [Const(number) for number in range(*numbers)[:5]]
    return Seq(leading if len(leading) < 5 else [*leading[:2], Many(Opaque())])


@handles("enumerate")
def _enumerate(flow: Flow, arguments: Arguments) -> Value:
    items = containers.items(flow, arguments.get(0) or NONE)
    exact, pairs = Seq(items).exact is not None and not arguments.get(1, "start"), Seq([])
    for number, item in enumerate(items):
        if isinstance(item, Many):
            counter = Item(item.over, "index", item.kinds) if item.over else Opaque()
            pairs.items.append(replace(item, value=Seq([counter, item.value]), source=None))
        else:
            pairs.items.append(Seq([Const(number) if exact else Opaque(), item]))
    return pairs


@handles("zip")
def _zip(flow: Flow, arguments: Arguments) -> Value:
    rows = [Seq(containers.items(flow, element(each))) for each in arguments.positional]
    if all(row.exact is not None for row in rows):
        return Seq([Seq(list(each)) for each in zip(*(row.items for row in rows), strict=False)])
    value = Seq([join(map(element, row.items)) for row in rows])
    paired = [row.uniform for row in rows if row.uniform and row.uniform.over]
    if not paired:
        return Seq([Many(value)])
    others = [row for row in rows if not (row.uniform and row.uniform.over)]
    for row in others:
        positions.pair(paired[0], row, arguments.node)
    kinds = frozenset.intersection(*(many.kinds for many in paired))
    # The other sequence may say which inputs are tensors.
    return Seq([Many(value, paired[0].over, kinds - SIZES if others else kinds)])


@handles("map", "*.tree_map")
def _map(flow: Flow, arguments: Arguments) -> Value:
    function, result = arguments.get(0) or NONE, Seq([], flow.depth)

    def turn(row: Value) -> None:
        given = Arguments(arguments.node, containers.items(flow, row))
        containers.extend(flow, result, [flow.narrowed(flow.call(function, given))])

    rows = _zip(flow, Arguments(arguments.node, arguments.positional[1:]))
    flow.each(containers.items(flow, rows), turn)
    return result


@handles("filter")
def _filter(flow: Flow, arguments: Arguments) -> Value:
    predicate, result = arguments.get(0) or NONE, Seq([], flow.depth)

    def turn(value: Value) -> None:
        passes = flow.call(predicate, Arguments(arguments.node, [value]))
        conditions.decide(flow, passes, lambda: keep(value), lambda: None)

    def keep(value: Value) -> None:
        if isinstance(value, Seq) and value.exact:  # a pair from `zip` or `enumerate`
            value = Seq([flow.narrowed(each) for each in value.exact])
        containers.extend(flow, result, [flow.narrowed(value)])

    flow.each(containers.items(flow, arguments.get(1) or NONE), turn)
    return result


@handles("itertools.chain")
def _chain(flow: Flow, arguments: Arguments) -> Value:
    return Seq([item for each in arguments.values() for item in containers.items(flow, each)])


@handles("itertools.product")
def _product(flow: Flow, arguments: Arguments) -> Value:
    rows = [containers.items(flow, element(each)) for each in arguments.positional]
    return Seq([Many(Seq([join(map(element, row)) for row in rows]))])


@handles("next")
def _next(flow: Flow, arguments: Arguments) -> Value:
    source = Seq(containers.items(flow, arguments.get(0) or NONE))
    # In a loop, `next` walks an iterator along.
    key = Opaque() if flow.loops else Const(0)
    return containers.subscript(flow, source, key, arguments.node)
