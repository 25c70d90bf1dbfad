"""Lists, tuples, sets and dicts, whose items may each be there only under a condition."""

from __future__ import annotations

from collections.abc import Hashable

from fxlint.dynamo import attributes, calls, facts, iteration, objects, odds
from fxlint.dynamo.conditions import ALWAYS, NEVER, Condition
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    ABSENT,
    NONE,
    Call,
    Choice,
    Const,
    Ext,
    Instance,
    Map,
    Opaque,
    Options,
    Seq,
    Tensor,
    Value,
    sequence,
)
from fxlint.syntax import tree

SLICE = ("start", "stop", "step")  # a slice is held as a tuple with these fields
MAX_FOLLOWED = 5  # of a dict's entries, when the key is not known
_MAX_VARIANTS = 8
_MAX_PICKED = 24
_MAX_LENGTH = 512


def variants(t: Trace, seq: Seq) -> list[tuple[Condition, list[Value]]]:
    """The contents that a sequence can have on this path; roughly, if there are many."""
    conditions = t.conditions
    found: list[tuple[Condition, list[Value]]] = [(t.pc, [])]
    for present, value in seq.items:
        following = []
        for where, values in found:
            if (missing := conditions.without(where, present)) != NEVER:
                following.append((missing, list(values)))
            if (there := conditions.both(where, present)) != NEVER:
                values.append(value)
                following.append((there, values))
        found = following
        if len(found) > _MAX_VARIANTS:
            return [(t.pc, [v for c, v in seq.items if conditions.both(c, t.pc) != NEVER])]
    return found or [(t.pc, [])]


def exactly(t: Trace, seq: Seq) -> list[Value] | None:
    found = variants(t, seq)
    return found[0][1] if len(found) == 1 and not seq.open else None


def has_items(t: Trace, holder: Seq | Map, node: tree.Node) -> Condition:
    if isinstance(holder, Seq):
        places = [present for present, _ in holder.items]
    else:
        places = [where_present(t, value) for value in holder.items.values()]
    result = facts.ask(t, holder, "truth", node) if holder.open and not places else NEVER
    for present in places:
        result = t.conditions.either(result, present)
    return result


def length(t: Trace, holder: Seq | Map) -> Value:
    if holder.open:
        return Opaque("number")
    seq = holder if isinstance(holder, Seq) else _entries(t, holder, "keys")
    return t.join([(where, Const(len(values))) for where, values in variants(t, seq)])


def item(t: Trace, holder: Seq | Map, index: Value, node: tree.Node) -> Value:
    if isinstance(holder, Map):
        return _lookup(t, holder, index, None, node)
    if isinstance(index, Seq):
        return _sliced(t, holder, index)
    if not (isinstance(index, Const) and isinstance(index.value, int)):
        return pick(t, [value for _, value in holder.items], node)
    position: int = index.value
    results: Options = []
    for where, values in variants(t, holder):
        if -len(values) <= position < len(values):
            results.append((where, values[position]))
        elif holder.open:
            results.append((where, values[-1] if values else Opaque(given=True)))
    if not results and t.catching:
        t.fail()
    return t.narrow(t.join(results))


def pick(t: Trace, values: list[Value], node: tree.Node) -> Value:
    """Any one of some values."""
    values = list({id(value): value for value in values}.values())
    if len(values) > _MAX_PICKED:
        t.guess(values, "which item is taken is not known", node)
        return Opaque(given=True)
    options: Options = []
    rest = ALWAYS
    for number, value in enumerate(values, 1):
        text = f"{node.text} is item {number}"
        here = t.conditions.new(0.5, text, f"not ({text})") if number < len(values) else ALWAYS
        options.append((t.conditions.both(rest, here), value))
        rest = t.conditions.without(rest, here)
    return t.narrow(t.join(options)) if options else Opaque(given=True)


def _sliced(t: Trace, seq: Seq, index: Seq) -> Value:
    bounds = [value for _, value in index.items]
    numbers = [b.value for b in bounds if isinstance(b, Const) and isinstance(b.value, int | None)]
    if len(numbers) != len(SLICE) or numbers[2] == 0 or seq.open:
        return Seq(seq.kind, list(seq.items), open=True)
    parts = variants(t, seq)
    return t.join([(where, sequence(seq.kind, values[slice(*numbers)])) for where, values in parts])


def key_of(t: Trace, value: Value) -> Hashable:
    if isinstance(value, Seq) and (values := exactly(t, value)) is not None:
        return tuple(key_of(t, each) for each in values)
    return value.value if isinstance(value, Const) else value


def _key_value(key: Hashable) -> Value:
    if isinstance(key, tuple):
        return sequence("tuple", [_key_value(each) for each in key])
    return key if isinstance(key, Value) else Const(key)


def where_present(t: Trace, value: Value) -> Condition:
    if isinstance(value, Choice):
        return t.conditions.negate(next((c for c, v in value.options if v is ABSENT), NEVER))
    return NEVER if value is ABSENT else ALWAYS


def put(t: Trace, mapping: Map, key: Value, value: Value, everywhere: Condition = ALWAYS) -> None:
    for option in t.visit(key.options if isinstance(key, Choice) else [(ALWAYS, key)]):
        name = key_of(t, option)
        mapping.open |= isinstance(option, (Opaque, Tensor))
        mapping.items[name] = t.update(mapping.items.get(name, ABSENT), value, everywhere)


def merge(t: Trace, mapping: Map, other: Map) -> None:
    for key, value in list(other.items.items()):
        for option in t.visit([(where_present(t, value), value)]):
            put(t, mapping, _key_value(key), t.narrow(option))
    mapping.open |= other.open


def as_map(t: Trace, value: Value, node: tree.Node) -> Map:
    """What `**value` or `dict(value)` gives."""
    value = t.present(value)
    if isinstance(value, Map):
        return Map({k: t.narrow(v) for k, v in value.items.items()}, value.open)
    result = Map({})
    if isinstance(value, Choice):
        for option in t.visit(value.options):
            merge(t, result, as_map(t, option, node))
    elif isinstance(value, (Opaque, Tensor, Instance, Const, Ext)):
        facts.witness(value, "other")
        result.open = True
    else:
        pairs, everywhere = iteration.stream(t, value, node), t.pc

        def add(pair: Value) -> None:
            key, entry = iteration.unpack(t, pair, 2, None, node)
            put(t, result, key, entry, everywhere)

        iteration.consume(t, pairs, add, node)
        result.open |= pairs.open
    return result


def _lookup(t: Trace, mapping: Map, key: Value, default: Value | None, node: tree.Node) -> Value:
    name = key_of(t, key)
    if name not in mapping.items:
        unknown_keys = [v for k, v in mapping.items.items() if isinstance(k, (Opaque, Tensor))]
        if isinstance(key, (Opaque, Tensor)) or (unknown_keys and default is None):
            values = [t.narrow(v) for v in mapping.items.values() if v is not ABSENT]
            if len(values) > MAX_FOLLOWED and not any(tensors_in(values)):
                return _unknown_item(mapping, name, None)
            extra = [Opaque(given=True)] if mapping.open and not unknown_keys else []
            return pick(t, [*values, *extra, *filter(None, [default])], node)
        if mapping.open:
            usual = default if isinstance(default, Const) else None
            return _unknown_item(mapping, name, usual)
    value = t.narrow(objects.work_out(t, mapping.items.get(name, ABSENT)))
    if default is None:
        value = t.present(value, ABSENT)
        if value is ABSENT and t.catching:
            t.unsupported("a caught KeyError", node)
            t.fail()
    return t.each(t.narrow(value), lambda v: (default or Opaque(given=True)) if v is ABSENT else v)


def _unknown_item(mapping: Map, key: Hashable, usual: Const | None) -> Value:
    found: Value = mapping.facts.setdefault(("item", key), Opaque(usual=usual, given=True))
    return found


def contains(t: Trace, holder: Value, value: Value, node: tree.Node) -> Condition:
    conditions = t.conditions
    if isinstance(holder, Choice):
        return facts.over(t, holder, lambda option: contains(t, option, value, node))
    if isinstance(value, Choice):
        return facts.over(t, value, lambda option: contains(t, holder, option, node))
    if isinstance(holder, Instance) and objects.member(t, holder.cls, "__contains__"):
        method_ = attributes.load(t, holder, "__contains__", node)
        return facts.truth(t, calls.call(t, method_, Call(node, [value])), node)
    if isinstance(holder, Map) and not isinstance(value, (Opaque, Tensor)):
        entry = holder.items.get(key_of(t, value))
        if entry is not None:
            t.realize(entry, Cause.TEST, node, Behaviour.DICT_GET_REALIZES)
            return where_present(t, entry)
        if not holder.open:
            return NEVER
    if isinstance(holder, Seq) and not holder.open and len(holder.items) <= _MAX_PICKED:
        t.realize_all([value, holder], Cause.TEST, node)
        result = NEVER
        for present, each in holder.items:
            same = facts.equal(t, value, each, node)
            result = conditions.either(result, conditions.both(present, same))
        return result
    if isinstance(holder, Const) and isinstance(value, Const) and isinstance(holder.value, str):
        return ALWAYS if str(value.value) in holder.value else NEVER
    facts.witness(value, "other")
    if facts.undecided(holder):
        facts.witness(holder, "other")
    elif isinstance(holder, Tensor) and holder.sure:
        t.break_before_statement("`in` on a tensor breaks the graph", node)
    chance = odds.LIKELY if isinstance(value, Opaque) else 0.3
    return facts.ask(t, holder, ("in", key_of(t, value)), node, chance)


def _entries(t: Trace, mapping: Map, part: str) -> Seq:
    items: Options = []
    for key, value in mapping.items.items():
        present = where_present(t, value)
        for entry in t.visit([(present, value)]):
            pair = [
                _key_value(key),
                t.narrow(entry if part == "keys" else objects.work_out(t, entry)),
            ]
            items.append(
                (present, sequence("tuple", pair) if part == "items" else pair[part == "values"])
            )
    return Seq("list", items, mapping.open)


def method(t: Trace, holder: Seq | Map, name: str, call: Call) -> Value:
    if name in ("append", "add", "extend", "insert", "update", "__setitem__", "setdefault"):
        for value in call.values if holder in t.outside else ():
            t.escape(value, call.node)
    if isinstance(holder, Seq) and holder.starred and name not in ("index", "count"):
        t.unsupported("changing a starred list", call.node)
    construct = f"{facts.type_name(holder)}.{name}"
    t.unsupported(f"{construct} with keywords" if call.keywords else construct, call.node)
    if isinstance(holder, Map):
        found = _map_method(t, holder, name, call)
    else:
        found = _seq_method(t, holder, name, call)
    return found or t.guess([holder, *call.values], f"`{name}` is not followed", call.node)


def _map_method(t: Trace, mapping: Map, name: str, call: Call) -> Value | None:
    key, node = call.get(0), call.node
    if name in ("keys", "values", "items"):
        return _entries(t, mapping, name)
    if name == "copy":
        return as_map(t, mapping, node)
    if name == "update":
        for other in call.args:
            merge(t, mapping, as_map(t, other, node))
        merge(t, mapping, Map({**call.keywords}, call.more_keywords))  # type: ignore[dict-item]
        return NONE
    if name == "__setitem__":
        put(t, mapping, key, call.get(1))
        return NONE
    if name not in ("get", "pop", "setdefault", "__delitem__"):
        return None
    if name != "setdefault" and (entry := mapping.items.get(key_of(t, key))):
        t.realize(entry, Cause.READ, node, Behaviour.DICT_GET_REALIZES)
    value = t.each(key, lambda option: _lookup(t, mapping, option, call.get(1), node))
    if name != "get":
        put(t, mapping, key, value if name == "setdefault" else ABSENT)
    return value


def _seq_method(t: Trace, seq: Seq, name: str, call: Call) -> Value | None:
    conditions, first, node = t.conditions, call.get(0), call.node
    if name in ("append", "add", "extend"):
        more = iteration.collect(t, first, "list", node) if name == "extend" else None
        added = more.items if more else [(ALWAYS, first)]
        seq.items += [(conditions.both(t.pc, present), value) for present, value in added]
        seq.open |= bool(more and more.open) or t.repeating > 0 or len(seq.items) > _MAX_LENGTH
        del seq.items[_MAX_LENGTH:]
        return NONE
    if name == "copy":
        return Seq(seq.kind, list(seq.items), seq.open)
    if name in ("index", "count", "numel"):
        return Opaque("number")
    if name == "_asdict":
        return Map({field: value for field, (_, value) in zip(seq.fields, seq.items, strict=False)})
    if name == "_replace":
        pairs = zip(seq.fields, seq.items, strict=False)
        items = [(ALWAYS, call.keywords.get(field, value)) for field, (_, value) in pairs]
        return Seq("tuple", items, fields=seq.fields)
    if name not in ("pop", "insert", "reverse", "clear", "__setitem__", "__delitem__"):
        return None
    index = first.value if isinstance(first, Const) else ...
    if not isinstance(index, int | None):
        taken = pick(t, [value for _, value in seq.items], node) if name == "pop" else NONE
        seq.items += [(t.pc, value) for value in call.args[1:]]
        seq.open = True
        return taken
    return _rearrange(t, seq, name, -1 if index is None else index, call.get(1))


def _rearrange(t: Trace, seq: Seq, name: str, index: int, value: Value) -> Value:
    conditions = t.conditions
    taken: Options = []
    items = [(conditions.without(present, t.pc), each) for present, each in seq.items]
    for where, values in variants(t, seq):
        inside = -len(values) <= index < len(values)
        if name == "insert":
            values.insert(index, value)
        elif name in ("reverse", "clear"):
            values = values[::-1] if name == "reverse" else []
        elif inside and name == "__setitem__":
            values[index] = value
        elif inside:
            taken.append((where, values[index] if seq.open else values.pop(index)))
        items += [(where, each) for each in values]
    seq.items = [each for each in items if each[0] != NEVER]
    return t.narrow(t.join(taken)) if name == "pop" else NONE
