"""Lists, tuples and dicts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.project import attributes, inputs, positions
from fxlint.project.capture import INPUTS, Count, Field, Graph, Item, Output, Outputs
from fxlint.project.values import (
    NONE,
    Arguments,
    Class,
    Const,
    Either,
    Function,
    Instance,
    Many,
    Opaque,
    Seq,
    Table,
    Value,
    constant,
    contents,
    element,
    is_open,
    join,
    options,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

MAX_ITEMS = 32


def bounded(items: list[Value | Many]) -> list[Value | Many]:
    return items if len(items) <= MAX_ITEMS else [Many(join(map(element, items)))]


def items(flow: Flow, value: Value) -> list[Value | Many]:
    """What iterating over a value gives."""
    match value:
        case Seq():
            return list(value.items)
        case Table():
            return _column(value, 0)
        case Instance():
            attributes.initialise(flow, value)
            if value.fields:
                return [value.attributes.get(name, NONE) for name in value.fields]
        case Outputs():
            return [Many(Output(value.capture, None))]
        case Either():
            rows = [items(flow, each) for each in value.options if each != NONE]
            if len(rows) == 1:
                return rows[0]
            merged = Seq([])
            for item in (item for row in rows for item in row):
                _add(merged, item if isinstance(item, Many) else Many(item))
            return bounded(merged.items)
        case Opaque(layers=Seq() as layers):
            return list(layers.items)
        case Opaque():
            forced = flow.force(value) if flow.curious or value.computed else value
            if forced is not value:
                return items(flow, forced)
            each = flow.derive(value, "[*]", lambda known: join(map(element, items(flow, known))))
            return [Many(each, source=value)]
    inputs.use(value)
    return [Many(Opaque(open=is_open(value)))]


def pairs(table: Table) -> list[Value | Many]:
    return [*(Seq([Const(key), value]) for key, value in table.entries.items()), *table.rest.items]


def _column(table: Table, index: int) -> list[Value | Many]:
    def take(pair: Value) -> Value:
        return join(element(p.items[index]) for p in options(pair) if isinstance(p, Seq))

    return [
        replace(pair, value=take(pair.value)) if isinstance(pair, Many) else take(pair)
        for pair in pairs(table)
    ]


def values(rest: Seq) -> Value:
    """Any of the values in a table's pairs."""
    return join(map(element, _column(Table(rest=rest), 1)))


def extend(flow: Flow, sequence: Seq, new: Sequence[Value | Many]) -> None:
    graphs = [each for each in contents(map(element, new)) if isinstance(each, Graph)]
    for graph in graphs:
        graph.capture.kept = True
    # A backend's append happens once for each compilation, whatever encloses the compiled call.
    certain = flow.depth <= sequence.depth or (graphs and flow.dynamo.compiling)
    for item in new:
        _add(sequence, item if certain or isinstance(item, Many) else flow.repeated(item))
    sequence.items = bounded(sequence.items)


def _add(sequence: Seq, item: Value | Many) -> None:
    last = sequence.items[-1] if sequence.items else None
    if isinstance(item, Many) and isinstance(last, Many) and item.over and item.over is last.over:
        sequence.items[-1] = Many(
            join([last.value, item.value]), item.over, last.kinds | item.kinds
        )
    else:
        sequence.items.append(item)


def subscript(flow: Flow, value: Value, key: Value | int, node: tree.Node) -> Value:
    index = Const(key) if isinstance(key, int) else key
    if isinstance(index, Either):  # a search, which starts from None or -1
        found = [each for each in index.options if not isinstance(each, Const)]
        index = found[0] if len(found) == 1 and isinstance(found[0], Item) else index
    running = flow.dynamo.running
    if running and index == Const(0) and value in running.counted:
        return Output(running, node)  # of an engine that stands in for the graph
    match value:
        case Either():
            return join(
                subscript(flow, each, index, node) for each in value.options if each != NONE
            )
        case Seq():
            return _element(value, Opaque() if _walks(flow, value, index, node) else index, node)
        case Instance(cls=Class() as cls) if attributes.member(flow, cls, "__getitem__"):
            return flow.call(flow.attribute(value, "__getitem__", node), Arguments(node, [index]))
        case Instance() | Opaque(layers=Seq()):
            return _element(Seq(items(flow, value)), index, node)
        case Table():
            for known in _column(value, 0)[len(value.entries) :]:
                if isinstance(name := element(known), Field):
                    inputs.test_name(name, [index], node)
            return _entry(flow, value, index) or Opaque(node)
        case Outputs():
            return Output(value.capture, node) if isinstance(index, Const) else Opaque(node)
        case Item() | Field():
            return inputs.subscript(flow, value, index, node)
        case Opaque():
            step = f"[{index.value!r}]" if isinstance(index, Const) else f"[{id(index)}]"
            return flow.derive(value, step, lambda known: subscript(flow, known, index, node))
    return Opaque(node)


def _walks(flow: Flow, sequence: Seq, index: Value, node: tree.Node) -> bool:
    """A loop is run once, so a counter in it, or `pop(0)`, only seems to stay at one input."""
    literal = isinstance(node, tree.Subscript) and node.index.text.lstrip("-").isdigit()
    of_inputs = sequence.uniform and sequence.uniform.over
    return bool(flow.loops and of_inputs and isinstance(index, Const) and not literal)


def _element(sequence: Seq, index: Value, node: tree.Node) -> Value:
    position, uniform = constant(index), sequence.uniform
    if uniform and uniform.over and (isinstance(position, int) or isinstance(index, Count)):
        return positions.index(uniform, index, node)
    if isinstance(index, Item):
        if not (uniform and uniform.over) and not index.pick:
            positions.pair(Many(index, index.capture, INPUTS), sequence, node)
        found = [_at(each, index) for item in sequence.items for each in options(element(item))]
        return join(found)
    if uniform and uniform.over:
        return inputs.anonymous(uniform.value)
    if isinstance(position, int):
        if uniform and isinstance(uniform.value, Output):
            return replace(uniform.value, node=node)
        if uniform and uniform.source:
            return uniform.source.part(f"[{position}]")
        side = sequence.items[: position + 1] if position >= 0 else sequence.items[position:]
        if side and not any(isinstance(item, Many) for item in side):
            if len(side) == (position + 1 if position >= 0 else -position):
                found_at = element(sequence.items[position])
                return _which(found_at, "last") if position < 0 else found_at
            return _which(element(sequence.items[-1]), "later", Opaque(node))
    return _any_of([element(item) for item in sequence.items]) or Opaque(node)


def _at(value: Value, index: Item) -> Value:
    """The element that belongs to the same input as an index does."""
    if not isinstance(value, Item):
        inputs.use(index)
        return value
    return replace(value, kinds=value.kinds & index.kinds, pick=index.pick, position=index.position)


def _which(value: Value, which: str, otherwise: Value | None = None) -> Value:
    if isinstance(value, Graph):
        return replace(value, which="last" if which == "last" else "later")
    if isinstance(value, Seq) and any(isinstance(item, Graph) for item in value.items):
        return Seq(
            [_which(item, which) if isinstance(item, Graph) else item for item in value.items]
        )
    return otherwise or value


def _entry(flow: Flow, table: Table, key: Value) -> Value | None:
    if isinstance(key, Const) and key.value in table.entries:
        return table.entries[key.value]
    if isinstance(key, Field) and any(isinstance(v, Function) for v in contents([table])):
        return Opaque()  # each of these handlers serves only some inputs
    rest = [pair.items for pair in map(element, table.rest.items) if isinstance(pair, Seq)]
    if same := [element(value) for known, value in rest if known == key]:
        return same[-1]
    if table.default:
        store(flow, table, key, made := table.default())
        return made
    candidates = [values(table.rest)] if table.rest.items else []
    if not isinstance(key, Const):
        candidates += table.entries.values()
    return _any_of(candidates)


def _any_of(candidates: list[Value]) -> Value | None:
    """What an unknown key selects. To try each of several graphs would blame the wrong ones."""
    graphs = {each.capture for each in contents(candidates) if isinstance(each, Graph)}
    return inputs.anonymous(join(candidates)) if candidates and len(graphs) < 2 else None


def cut(flow: Flow, value: Value, ends: list[Value], node: tree.Node) -> Value:
    if isinstance(value, Either):
        return join(cut(flow, each, ends, node) for each in value.options)
    if isinstance(value, Outputs):
        return value
    if isinstance(value, (Item, Field)):
        return inputs.subscript(flow, value, Opaque(), node)
    if not isinstance(value, Seq):
        return Opaque(node, is_open(value), tensor=isinstance(value, Opaque) and value.tensor)
    if ends == [NONE] * 3 or (value.uniform and value.uniform.origin == "signature"):
        return Seq(list(value.items), flow.depth)
    if value.uniform and value.uniform.over:
        return positions.cut(value.uniform, ends, node)
    numbers = [constant(end) for end in ends if isinstance(end, Const)]
    known = [number for number in numbers if number is None or type(number) is int]
    if value.exact is not None and len(known) == 3 and known[2] != 0:
        return Seq(value.items[slice(*known)], flow.depth)
    return Seq([Many(join(map(element, value.items)))])


def store(flow: Flow, holder: Value, key: Value, value: Value) -> None:
    for each in options(flow.force(holder) if flow.curious else holder):
        if isinstance(each, Table) and isinstance(key, Const):
            flow.put(each.entries, key.value, value)
        elif isinstance(each, Table):
            # Only a key that names the input gives one entry for each.
            named = isinstance(key, Item) or (isinstance(key, Field) and key.name != "shared")
            pair, each_time = Seq([key, value]), named or not flow.loops or flow.loops[-1].origin
            extend(flow, each.rest, [pair if each_time else Many(pair)])
        elif isinstance(each, Seq):
            position = constant(key)
            if isinstance(position, int) and -len(each.exact or ()) <= position < len(
                each.exact or ()
            ):
                each.items[position] = value
            elif each.uniform:
                old, covered = each.uniform.value, flow.repeated(value)
                if isinstance(old, Item) and isinstance(key, Item) and covered.over:
                    old = replace(old, kinds=old.kinds - covered.kinds)
                each.items[0] = replace(each.uniform, value=join([old, value]))
            else:
                each.items = [Many(join([*map(element, each.items), value]))]
        elif isinstance(each, Item):
            each.capture.refreshed = True


def splice(flow: Flow, holder: Value, whole: bool, new: list[Value | Many]) -> None:
    """Assign to, or delete, all of a list or some part of it."""
    for each in options(flow.force(holder) if flow.curious else holder):
        if isinstance(each, Item):
            each.capture.refreshed = True
        elif isinstance(each, Seq):
            left = None if whole else _any_of([element(item) for item in each.items])
            each.items = new if whole else [Many(join([left or Opaque(), *map(element, new)]))]


def update(flow: Flow, table: Table, source: Value) -> None:
    if isinstance(source, Opaque):
        table.rest.items.append(Many(Seq([Opaque(), source])))
        return

    def add(pair: Value) -> None:
        for each in options(pair):
            if isinstance(each, Seq) and each.exact and len(each.exact) == 2:
                store(flow, table, *each.exact)
            else:
                store(flow, table, Opaque(), Opaque())

    flow.each(pairs(source) if isinstance(source, Table) else items(flow, source), add)


def sequence_method(flow: Flow, sequence: Seq, name: str, arguments: Arguments) -> Value:
    first, node = arguments.get(0), arguments.node
    match name:
        case "append" | "add" | "put" if first:
            inputs.use(first)
            extend(flow, sequence, [first])
        case "extend" | "update" if first:
            extend(flow, sequence, items(flow, first))
        case "insert" | "appendleft":
            new, position = arguments.values()[-1], constant(first) if name == "insert" else 0
            if isinstance(position, int) and sequence.exact is not None:
                sequence.items.insert(position, new)
            else:
                store(flow, sequence, Opaque(), new)
        case "pop" | "popleft" | "get":
            index = first or Const(-1 if name == "pop" else 0)
            result, position = subscript(flow, sequence, index, node), constant(index)
            if sequence.exact and position in (0, -1):
                del sequence.items[0 if position == 0 else -1]
            return result
        case "clear" if sequence.exact is not None:
            sequence.items = []
        case "reverse" if sequence.exact is not None:
            sequence.items.reverse()
        case "sort" | "reverse" | "remove":
            sequence.items = [Many(element(item)) for item in sequence.items]
        case "index" if sequence.uniform and first == Const(True):
            return positions.first_true(sequence.uniform, node)
        case "copy":
            return Seq(list(sequence.items), flow.depth)
        case "keys" | "values" | "to" | "eval" | "cuda":
            return sequence
        case "items" if many := sequence.uniform:
            return Seq([replace(many, value=Seq([many.value, Opaque()]))])
    return Opaque(node)


def table_method(flow: Flow, table: Table, name: str, arguments: Arguments) -> Value:
    key, default = arguments.get(0), arguments.get(1, "default") or NONE
    match name:
        case "items":
            return Seq(pairs(table))
        case "keys" | "values":
            return Seq(_column(table, int(name == "values")))
        case "get" | "pop" | "setdefault" if key:
            found = _entry(flow, table, key)
            if isinstance(key, Const) and key.value in table.entries:
                return table.entries.pop(key.value) if name == "pop" else table.entries[key.value]
            if name == "setdefault":
                if isinstance(default, Graph):
                    default.capture.kept = True
                store(flow, table, key, default)
            return join([found, default]) if found else default
        case "update":
            for source in [*map(element, arguments.positional), keyword_table(arguments.keywords)]:
                update(flow, table, source)
            for each in contents([table]):
                if isinstance(each, Graph):
                    each.capture.kept = True
        case "copy":
            return Table(dict(table.entries), Seq(list(table.rest.items), flow.depth))
        case "clear":
            table.entries, table.rest.items = {}, []
    return Opaque(arguments.node)


def keyword_table(keywords: dict[str, Value]) -> Table:
    table = Table({name: value for name, value in keywords.items() if name != "**"})
    if "**" in keywords:
        table.rest.items.append(Many(Seq([Opaque(), keywords["**"]])))
    return table
