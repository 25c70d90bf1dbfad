"""Dicts, whose entries may each be there only under a condition."""

from __future__ import annotations

import builtins
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from fxlint.evaluator import builtin_types, limits
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.choices import Choice, Flag, options_of
from fxlint.evaluator.conditions import ALWAYS, NEVER, UNLIKELY, Condition
from fxlint.evaluator.sequences import Seq, is_vague, sequence
from fxlint.evaluator.streams import Stream
from fxlint.evaluator.values import (
    ABSENT,
    NONE,
    TRUE,
    Const,
    Ext,
    Guarded,
    Item,
    NotConcrete,
    Opaque,
    Value,
)

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.tree import Node


@dataclass(eq=False, slots=True)
class Map(Value):
    items: dict[Hashable, Value]  # keyed by a constant's own value, or else by the Value
    open: bool = False  # it may have further keys
    ordered: bool = True  # false if the order of its keys depends on a condition
    factory: Value | None = None  # of a `defaultdict`
    # For each entry that stands for any number: the origin of the round that made it.
    origins: dict[Hashable, Hashable] = field(default_factory=dict)
    facts: dict[Hashable, Any] = field(default_factory=dict)
    real: builtins.type = dict  # or `OrderedDict`, or `defaultdict`
    rank = 6
    has_identity = True

    @property
    def type_name(self) -> str:
        return "dict"

    @property
    def real_type(self) -> builtins.type:
        return self.real

    def inside(self) -> Sequence[Guarded]:
        return [(ALWAYS, value) for value in self.items.values()]

    def concrete(self, ev: Machine) -> Any:
        entries = self.entries(ev, "items").concrete(ev)
        if any(isinstance(key, Value) for key, _ in entries):
            raise NotConcrete
        return dict(entries)

    def attribute(self, ev: Machine, name: str, node: Node) -> Value:
        if not hasattr(self.real, name):
            ev.error("AttributeError", node)
        return Native(lambda call: self.method(ev, name, call))

    def find(self, ev: Machine, name: str, node: Node) -> Value:
        return self.attribute(ev, name, node) if hasattr(self.real, name) else ABSENT

    def has_attribute(self, ev: Machine, name: str, node: Node) -> Condition:
        return int(hasattr(self.real, name))

    def type(self, ev: Machine) -> Value:
        return Ext(builtin_types.name_of(self.real))

    def truth(self, ev: Machine, node: Node) -> Condition:
        places = [ev.where_present(value) for value in self.items.values()]
        return (
            ev.ask(self, "truth", node)
            if self.open and not places
            else ev.conditions.any_of(places)
        )

    def length(self, ev: Machine, node: Node) -> Value:
        return replace(self, ordered=True).entries(ev, "keys").length(ev, node)

    def iterate(self, ev: Machine, node: Node) -> Stream:
        return self.stream(ev, "keys", node)

    def stream(self, ev: Machine, part: str, node: Node) -> Stream:
        before = dict(self.items)

        def outdated(position: int) -> bool:
            if self.items == before:
                return False
            there = [key for key, value in before.items() if ev.can(ev.where_present(value))]
            now = [key for key, value in self.items.items() if ev.can(ev.where_present(value))]
            later = there[position:] if part != "keys" else ()
            return there != now or any(self.items[key] is not before[key] for key in later)

        result = self.entries(ev, part).iterate(ev, node)
        before.update(self.items)  # with the entries that were only now worked out
        result.outdated = outdated
        return result

    def equals(self, ev: Machine, other: Value, node: Node) -> Condition:
        if not isinstance(other, Map):
            return other.equals(ev, self, node)
        folded = ev.fold_operator("==", [self, other], node)
        return folded.truth(ev, node) if folded else ev.unknown(node, UNLIKELY)

    def contains(self, ev: Machine, value: Value, node: Node) -> Condition:
        if type(value) is Flag:
            return ev.where(value.options(ev), lambda option: self.contains(ev, option, node))
        key = value.key(ev)
        if not is_vague(key) and (key in self.items or not self.open):
            entry = self.items.get(key, ABSENT)
            ev.host.inspects("in dict", [entry], node)
            if not self.open or ev.must(ev.where_present(entry)):
                return ev.where_present(entry)
        return Value.contains(self, ev, value, node)

    def item(self, ev: Machine, index: Value, node: Node) -> Value:
        return ev.each(_keys(ev, index), lambda key: self._lookup(ev, key, None, node))

    def set_item(self, ev: Machine, index: Value, value: Value, node: Node) -> None:
        if value is ABSENT:
            self.method(ev, "__delitem__", Call(node, [index]))
        else:
            self.method(ev, "__setitem__", Call(node, [index, value]))

    def operate(self, ev: Machine, op: str, left: Value, right: Value, node: Node) -> Value:
        if op != "|":
            return Opaque()
        merged = as_map(ev, left, node)
        merged.merge_in(ev, as_map(ev, right, node), node)
        return merged

    def operate_in_place(self, ev: Machine, op: str, other: Value, node: Node) -> Value:
        self.method(ev, "update", Call(node, [other]))
        return self

    def put(self, ev: Machine, key: Value, value: Value, everywhere: Condition = ALWAYS) -> None:
        for option in ev.visit(options_of(_keys(ev, key))):
            name = option.key(ev)
            old = self.items.get(name, ABSENT)
            if name in self.items and value is not ABSENT and not ev.must(ev.where_present(old)):
                if old is ABSENT:
                    del self.items[name]  # so that it goes to the end
                elif name != next(reversed(self.items)):
                    self.ordered = False
            origin = ev.rounds[-1] if ev.rounds else None
            if origin is not None and isinstance(name, Value):
                self.origins[name] = origin
            self.open |= is_vague(name)
            self.items[name] = ev.update(old, value, everywhere)

    def merge_in(self, ev: Machine, other: Map, node: Node) -> None:
        for key, value in list(other.items.items()):
            for option in ev.visit([(ev.where_present(value), value)]):
                self.put(ev, _key_value(key), ev.narrow(option))
        self.origins |= other.origins
        self.open |= other.open
        self.ordered &= other.ordered

    def held(self, ev: Machine) -> dict[Hashable, Value]:
        return ev.held(self.items)

    def entries(self, ev: Machine, part: str) -> Seq:
        """Its "keys", "values" or "items"."""
        items = []
        for key, value in list(self.items.items()):
            present = ev.where_present(value)
            for entry in ev.visit([(present, value)]):
                pair = [_key_value(key), ev.narrow(entry if part == "keys" else _read(ev, entry))]
                shown = sequence("tuple", pair) if part == "items" else pair[part == "values"]
                items.append(Item(present, shown, self.origins.get(key)))
        return Seq("list", items, self.open or not self.ordered or bool(self.origins))

    def _lookup(self, ev: Machine, key: Value, default: Value | None, node: Node) -> Value:
        name = hashable(ev, key, node).key(ev)
        vague = [v for k, v in self.items.items() if is_vague(k)] if self.open else []
        if vague and not (name in self.items and len(self.items) == 1):
            ev.host.doubt("which key is meant is not known", node)
        compared = self._compared(ev, name, node) if isinstance(name, Opaque) else None
        if name not in self.items and compared is None:
            if is_vague(name) or (vague and default is None):
                return self._any_entry(ev, name, default, bool(vague), node)
            if self.open:
                entry = self._unknown_entry(name, default if isinstance(default, Const) else None)
                return entry if default else ev.may_raise(entry, node)
        value = ev.narrow(compared or _read(ev, self.items.get(name, ABSENT)))
        if default is None and self.factory is None:
            value = ev.present(value, node, "KeyError", ABSENT)

        def missing() -> Value:
            if default is not None or self.factory is None:
                return default or ev.error("KeyError", node)
            self.put(ev, key, made := ev.call(self.factory, Call(node, [])))
            ev.changes.append(self)
            return made

        return ev.each(ev.narrow(value), lambda entry: missing() if entry is ABSENT else entry)

    def _compared(self, ev: Machine, key: Opaque, node: Node) -> Value | None:
        """Each entry where an unknown key equals its name, and ABSENT where it equals none."""
        if self.open or not 0 < len(self.items) <= limits.PICKED:
            return None
        if not (ev.host.compares_keys(key) and all(isinstance(name, str) for name in self.items)):
            return None
        entries = self.held(ev).items()
        cases = [(key.equals(ev, Const(name), node), _read(ev, value)) for name, value in entries]
        other = ev.conditions.negate(ev.conditions.any_of(where for where, _ in cases))
        return ev.join([*cases, (other, ABSENT)])

    def _any_entry(
        self, ev: Machine, name: Hashable, default: Value | None, has_vague: bool, node: Node
    ) -> Value:
        if ev.catching or self.factory:
            ev.host.doubt("which key is meant is not known", node)
        there = self.held(ev)
        tested = name.facts.get("equals", {}) if isinstance(name, Opaque) else {}
        if known := [key for key in there if key in tested and ev.must(tested[key])]:
            return _read(ev, there[known[0]])
        there = {k: v for k, v in there.items() if k not in tested or ev.can(tested[k])}
        if len(there) > limits.TABLE_ENTRIES and not ev.host.tries_each(list(there.values())):
            return self._unknown_entry(name, None)
        options = ((key, v) for key, each in there.items() for _, v in options_of(each))
        found = [(key, _read(ev, v)) for key, v in options if v is not ABSENT]
        extra = [Opaque(given=True)] if self.open and not has_vague else []
        values = [*(value for _, value in found), *extra, *filter(None, [default])]
        return ev.pick(values, node, [key for key, _ in found])

    def _unknown_entry(self, key: Hashable, usual: Const | None) -> Value:
        found: Value = self.facts.setdefault(("item", key), Opaque(usual=usual, given=True))
        return found

    def method(self, ev: Machine, name: str, call: Call) -> Value:
        ev.host.calls_method(self, name, call)
        key, node = call.get(0), call.node
        if name in ("keys", "values", "items"):
            real = type(getattr({}, name)())
            return View("list", [], real=real, of=self, part=name).current(ev)
        if name in ("popitem", "move_to_end") and (found := self._at_end(ev, name, call)):
            return found
        if name == "copy":
            return replace(as_map(ev, self, node), real=self.real, factory=self.factory)
        if name == "__getitem__":
            return self.item(ev, key, node)
        if name == "update":
            others = [as_map(ev, other, node) for other in call.args]
            for other in [*others, Map({**call.keywords}, call.more_keywords)]:  # type: ignore[dict-item]
                ev.changed(self, list(other.items.values()), node)
                self.merge_in(ev, other, node)
            return NONE
        if name == "clear":
            ev.changed(self, [], node)
            self.items = {k: ev.update(value, ABSENT) for k, value in self.items.items()}
            return NONE
        if name == "__setitem__":
            self._change(ev, key, call.get(1), node)
            return NONE
        if name not in ("get", "pop", "setdefault", "__delitem__"):
            self.open = True
            return ev.host.unfollowed([self, *call.values], f"`{name}` is not followed", node)
        if name != "setdefault" and (entry := self.items.get(key.key(ev))):
            ev.host.inspects("dict.get", [entry], node)
        must_exist = name == "__delitem__" or (name == "pop" and len(call.args) == 1)
        default = None if must_exist else call.get(1, "default")
        value = ev.each(_keys(ev, key), lambda option: self._lookup(ev, option, default, node))
        if name != "get":
            self._change(ev, key, value if name == "setdefault" else ABSENT, node)
        return value

    def _at_end(self, ev: Machine, name: str, call: Call) -> Value | None:
        """`popitem` or `move_to_end`, where the keys are known."""
        keys, node = self.entries(ev, "keys").exactly(ev), call.node
        last = call.get(int(name == "move_to_end"), "last", TRUE).truth(ev, node)
        if not keys or last not in (ALWAYS, NEVER) or (name == "move_to_end" and not last):
            return None
        key = call.get(0) if name == "move_to_end" else keys[-last]
        value = self.method(ev, "pop", Call(node, [key]))
        if name == "popitem":
            return sequence("tuple", [key, value])
        return self.method(ev, "__setitem__", Call(node, [key, value]))

    def _change(self, ev: Machine, key: Value, value: Value, node: Node) -> None:
        ev.changed(self, [value, key], node)
        if self.items and any(is_vague(each.key(ev)) for _, each in options_of(_keys(ev, key))):
            ev.host.doubt("which key is meant is not known", node)
        self.put(ev, hashable(ev, key, node), value)


@dataclass(eq=False, slots=True)
class View(Seq):
    """A dict's `keys()`, `values()` or `items()`, which shows later changes too."""

    of: Map = field(kw_only=True)
    part: str = "keys"
    seen: int = -1  # how many changes the run had made when `items` was filled

    def current(self, ev: Machine) -> Seq:
        if self.seen < 0 or any(each is self.of for each in ev.changes[self.seen :]):
            entries = self.of.entries(ev, self.part)
            self.items, self.open = entries.items, entries.open
            self.seen = len(ev.changes) if self.seen < 0 else self.seen
        return self

    def variants(self, ev: Machine) -> list[tuple[Condition, list[Value]]]:
        return Seq.variants(self.current(ev), ev)

    def truth(self, ev: Machine, node: Node) -> Condition:
        return Seq.truth(self.current(ev), ev, node)

    def contains(self, ev: Machine, value: Value, node: Node) -> Condition:
        return Seq.contains(self.current(ev), ev, value, node)

    def iterate(self, ev: Machine, node: Node) -> Stream:
        return self.of.stream(ev, self.part, node)

    def equals(self, ev: Machine, other: Value, node: Node) -> Condition:
        if self.part == "values" or not isinstance(other, Seq):
            return Seq.equals(self, ev, other, node)
        if other.kind != "set" and not isinstance(other, View):
            return NEVER
        return ev.equal(ev.collect(self, "set", node), ev.collect(other, "set", node), node)

    def operate(self, ev: Machine, op: str, left: Value, right: Value, node: Node) -> Value:
        if op not in ("&", "|", "-", "^"):
            return Seq.operate(self, ev, op, left, right, node)
        return ev.binary(op, ev.collect(left, "set", node), ev.collect(right, "set", node), node)

    def reaches(self) -> Iterable[Value]:
        return [self.of]


def _read(ev: Machine, value: Value) -> Value:
    """An entry of a registry is worked out when it is read."""
    return value.forced(ev) if any(each.is_deferred for _, each in options_of(value)) else value


def hashable(ev: Machine, key: Value, node: Node) -> Value:
    if key.real_type in (list, set, dict):
        ev.error("TypeError", node)
    return key


def _keys(ev: Machine, key: Value) -> Value:
    return ev.narrow(key.options(ev) if type(key) is Flag else key)


def _key_value(key: Hashable) -> Value:
    if isinstance(key, tuple):
        return sequence("tuple", [_key_value(each) for each in key])
    return key if isinstance(key, Value) else Const(key)


def as_map(ev: Machine, value: Value, node: Node) -> Map:
    """What `**value` or `dict(value)` gives."""
    value = ev.present(value.forced(ev), node, "TypeError")
    if isinstance(value, View) and value.part == "items":
        value = value.of
    if isinstance(value, Map):
        # Of a dict that may have any key, it is worth knowing which it lacks.
        items = {k: ev.narrow(v) for k, v in value.items.items()} if value.open else value.held(ev)
        return Map(items, value.open, value.ordered, origins=dict(value.origins))
    result = Map({})
    if isinstance(value, Choice):
        for option in ev.visit(value.options):
            result.merge_in(ev, as_map(ev, option, node), node)
    elif value.type_name == "object" and ev.must(value.has_attribute(ev, "keys", node)):
        keys, everywhere = ev.call_method(value, "keys", [], node).iterate(ev, node), ev.pc
        ev.consume(keys, lambda k: result.put(ev, k, ev.item(value, k, node), everywhere), node)
        result.open |= keys.open
    elif isinstance(value, (Seq, Stream)):
        pairs, everywhere = value.iterate(ev, node), ev.pc

        def add(pair: Value) -> None:
            key, entry = ev.unpack(pair, node, ["key", "value"])
            result.put(ev, key, entry, everywhere)

        ev.consume(pairs, add, node)
        result.open |= pairs.open and not result.origins
    else:
        ev.host.inspects("mapping", [value], node)
        result.open = True
    return result
