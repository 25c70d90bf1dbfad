"""Lists, tuples and sets, whose items may each be there only under a condition."""

from __future__ import annotations

import builtins
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal

from fxlint.evaluator import builtin_types, limits
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.choices import Choice, Flag
from fxlint.evaluator.conditions import ALWAYS, LIKELY, NEVER, Condition
from fxlint.evaluator.streams import Stream
from fxlint.evaluator.values import (
    ABSENT,
    NONE,
    Const,
    Ext,
    Item,
    NotConcrete,
    Opaque,
    Options,
    Value,
)

if TYPE_CHECKING:
    from fxlint.evaluator.classes import Class
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.tree import Node

Kind = Literal["list", "tuple", "set"]
SLICE = ("start", "stop", "step")  # a slice is held as a tuple with these fields


@dataclass(eq=False, slots=True)
class Seq(Value):
    kind: Kind
    items: list[Item]
    open: bool = False  # its length is unknown, and `items` are examples
    fields: tuple[str, ...] = ()  # of a named tuple
    cls: Class | None = None  # and its class
    starred: bool = False  # made by `a, *rest = ...`
    depth: int = 0  # how many loops of unknown length were running when it was made
    facts: dict[Hashable, Any] = field(default_factory=dict)
    real: builtins.type | None = None  # where it stands for a `range`, a `frozenset` or the like
    rank = 7

    @property
    def has_identity(self) -> bool:  # type: ignore[override]
        return self.kind != "tuple"

    @property
    def type_name(self) -> str:
        return "slice" if self.fields == SLICE else self.kind

    @property
    def real_type(self) -> builtins.type:
        return self.real or builtin_types.PLAIN[self.type_name]

    @property
    def values(self) -> list[Value]:
        return [item.value for item in self.items]

    @property
    def has_origins(self) -> bool:
        return self.open and any(item.origin is not None for item in self.items)

    def inside(self) -> Sequence[Item]:
        return self.items

    def variants(self, ev: Machine) -> list[tuple[Condition, list[Value]]]:
        """The contents that it can have on this path; roughly, if there are many."""
        conditions, plain = ev.conditions, [i.value for i in self.items if i.when == ALWAYS]
        if len(plain) == len(self.items) and ev.pc:
            return [(ev.pc, plain)]
        found: list[tuple[Condition, list[Value]]] = [(ev.pc, [])]
        for present, value, *_ in self.items:
            following = []
            for where, values in found:
                if (missing := conditions.without(where, present)) != NEVER:
                    following.append((missing, list(values)))
                if (there := conditions.both(where, present)) != NEVER:
                    values.append(value)
                    following.append((there, values))
            found = following
            if len(found) > limits.VARIANTS:
                self.open = True
                return [(ev.pc, [item.value for item in self.items if ev.can(item.when)])]
        return found or [(ev.pc, [])]

    def exactly(self, ev: Machine) -> list[Value] | None:
        found = self.variants(ev)
        return found[0][1] if len(found) == 1 and not self.open else None

    def key(self, ev: Machine) -> Hashable:
        values = self.exactly(ev)
        return self if values is None else tuple(each.key(ev) for each in values)

    def concrete(self, ev: Machine) -> Any:
        if self.real not in (None, frozenset):
            raise NotConcrete
        if (values := self.exactly(ev)) is None or self.cls or len(values) < len(self.fields):
            unsure = (i.when for i in self.items if ev.can(i.when) and not ev.must(i.when))
            raise NotConcrete(NEVER if self.open else next(unsure, NEVER))
        ev.step()  # a list may hold itself
        given = [each.concrete(ev) for each in values]
        if self.fields:
            return slice(*given) if self.fields == SLICE else _Named(given)
        return self.real_type(given)

    def attribute(self, ev: Machine, name: str, node: Node) -> Value:
        if name in self.fields:
            return ev.narrow(self.items[self.fields.index(name)].value)
        if name == "_fields":
            return ev.literal(self.fields)
        if self.cls and (member := self.cls.member(ev, name)):
            return member.bind(ev, self, self.cls, node)
        if self.kind != "tuple" and not hasattr(self.real_type, name):
            ev.error("AttributeError", node)
        return Native(lambda call: self.method(ev, name, call))

    def find(self, ev: Machine, name: str, node: Node) -> Value:
        return self.attribute(ev, name, node) if self.has_attribute(ev, name, node) else ABSENT

    def has_attribute(self, ev: Machine, name: str, node: Node) -> Condition:
        named = name in self.fields or (bool(self.fields) and name in ("_fields", "_asdict"))
        named = named or bool(self.cls and self.cls.member(ev, name))
        return int(named or hasattr(self.real_type, name))

    def truth(self, ev: Machine, node: Node) -> Condition:
        ev.host.inspects("truth", [self], node)
        if self.open and not self.items:
            return ev.ask(self, "truth", node)
        return ev.conditions.any_of(item.when for item in self.items)

    def length(self, ev: Machine, node: Node) -> Value:
        if self.has_origins and (own := ev.host.length_of(self, node)):
            return own
        found = self.variants(ev)
        if self.open:
            return Opaque("number")
        return ev.join([(where, Const(len(values))) for where, values in found])

    def type(self, ev: Machine) -> Value:
        if self.fields not in ((), SLICE):
            return self.cls or Opaque("object", given=True)
        return Ext(builtin_types.name_of(self.real_type))

    def is_instance(self, ev: Machine, kind: Value, node: Node) -> Condition:
        if kind.type_name == "type" and self.fields:
            return ALWAYS if kind is self.cls else NEVER if self.cls else ev.unknown(node, LIKELY)
        return Value.is_instance(self, ev, kind, node)

    def iterate(self, ev: Machine, node: Node) -> Stream:
        if self.open and not self.items:
            return ev.examples(lambda _: Opaque(given=True), node, surely=False)
        if self.is_unordered(ev):
            ev.host.doubt("the order of a set is not known", node)
        outdated = partial(self._differs, ev, list(self.items)) if self.has_identity else None
        return Stream(list(self.items), self.open, False, outdated, len(ev.changes))

    def is_unordered(self, ev: Machine) -> bool:
        return self.kind == "set" and sum(ev.can(item.when) for item in self.items) > 1

    def _differs(self, ev: Machine, before: list[Item], position: int) -> bool:
        """Whether its length has changed, or one of the items from a position on."""
        if self.items == before or (self.open and len(self.items) == len(before)):
            return False
        for where, values in self.variants(ev):
            there = [ev.conditions.meet(where, item.when) for item in before]
            old, done = [*compress(before, there)], sum(there[:position])
            if len(old) != len(values) or [item.value for item in old[done:]] != values[done:]:
                return True
        return False

    def current(self, ev: Machine) -> Seq:
        """Itself, with `items` up to date."""
        return self

    def contains(self, ev: Machine, value: Value, node: Node) -> Condition:
        if self.open and not self.has_origins:
            return Value.contains(self, ev, value, node)
        if len(self.items) > limits.PICKED and not isinstance(value, Const):
            return Value.contains(self, ev, value, node)
        ev.host.inspects("==", [value, self], node)
        both = ev.conditions.both
        tests = (both(ev.pc, ev.equal(value, each, node)) for each in ev.visit(self.items))
        return ev.conditions.any_of(list(tests))

    def equals(self, ev: Machine, other: Value, node: Node) -> Condition:
        if not isinstance(other, Seq):
            return NEVER if other.type_name == "dict" else other.equals(ev, self, node)
        if self.kind == "set" or other.kind == "set":
            folded = ev.fold_operator("==", [self, other], node)
            return folded.truth(ev, node) if folded else ev.unknown(node)
        mine, theirs = self.exactly(ev), other.exactly(ev)
        if mine is None or theirs is None:
            return ev.unknown(node)
        ev.step()
        result = ALWAYS if len(mine) == len(theirs) and self.real_type is other.real_type else NEVER
        for one, another in zip(mine, theirs, strict=False):
            result = result and ev.conditions.both(result, ev.equal(one, another, node))
        return result

    def item(self, ev: Machine, index: Value, node: Node) -> Value:
        if type(index) is Flag:
            index = index.options(ev)
        if type(index) is Choice:
            return ev.each(index, lambda option: self.item(ev, option, node))
        ev.host.inspects("index", [index], node)
        if own := ev.host.item_of(self, index, node):
            return own
        if isinstance(index, Seq):
            return self._sliced(ev, index, node)
        if not (isinstance(index, Const) and isinstance(index.value, int)):
            return ev.may_raise(ev.pick(self.values, node), node)
        position: int = index.value
        results: Options = []
        for where, values in self.variants(ev):
            inside = -len(values) <= position < len(values)
            if self.open:
                example = values[position if inside else -1] if values else Opaque(given=True)
                results.append((where, ev.may_raise(_example(ev, example, node), node)))
            else:
                results.append((where, values[position] if inside else ABSENT))
        found = ev.present(ev.narrow(ev.join(results)), node, "IndexError", ABSENT)
        return ev.error("IndexError", node) if found is ABSENT else ev.narrow(found)

    def _sliced(self, ev: Machine, index: Seq, node: Node) -> Value:
        bounds = [ev.narrow(each) for each in index.values]
        for position, bound in enumerate(bounds):
            if type(bound) is Choice:

                def with_bound(option: Value, at: int = position) -> Value:
                    return self._sliced(
                        ev, make_slice([*bounds[:at], option, *bounds[at + 1 :]]), node
                    )

                return ev.each(bound, with_bound)
        numbers = [b.value for b in bounds if type(b) is Const and isinstance(b.value, int | None)]
        parts = self.variants(ev)
        if len(numbers) != len(SLICE) or numbers[2] == 0 or self.open:
            if numbers != [None] * 3:
                ev.host.doubt("which items there are is not known", node)
            return Seq(self.kind, list(self.items), open=True)
        cut = slice(*numbers)
        return ev.join(
            [(where, replace(sequence(self.kind, v[cut]), real=self.real)) for where, v in parts]
        )

    def set_item(self, ev: Machine, index: Value, value: Value, node: Node) -> None:
        if self.kind != "list" and ev.catching:
            ev.error("TypeError", node)
        elif value is ABSENT:
            self.method(ev, "__delitem__", Call(node, [index]))
        else:
            self.method(ev, "__setitem__", Call(node, [index, value]))

    def operate(self, ev: Machine, op: str, left: Value, right: Value, node: Node) -> Value:
        other = right if self is left else left
        if isinstance(other, Choice):
            return other.operate(ev, op, left, right, node)
        ev.host.inspects("beside a sequence", [other], node)
        if op == "+":
            if other.real_type not in (None, self.real_type):
                ev.error("TypeError", node)
            first, second = (ev.collect(value, self.kind, node) for value in (left, right))
            return Seq(self.kind, first.items + second.items, first.open or second.open)
        if op == "|" and self.kind == "tuple":  # a union of classes
            return sequence("tuple", [left, right])
        if op != "*":
            folded = ev.fold_operator(op, [left, right], node)
            if op == "%" and left.type_name == "str":
                return folded or Opaque("number")
            message = "this operation on a collection is not followed"
            return folded or ev.host.unfollowed([left, right], message, node)
        ev.host.inspects("repeat", [self], node)
        times = other.value if isinstance(other, Const) else None
        if isinstance(times, int) and times * len(self.items) <= limits.RANGE_LENGTH:
            return Seq(self.kind, self.items * times, self.open)
        if not all(type(each) is Const for each in self.values):
            ev.host.doubt("which items there are is not known", node)
        return Seq(self.kind, list(self.items), open=True)

    def operate_in_place(self, ev: Machine, op: str, other: Value, node: Node) -> Value:
        if (self.kind, op) in (("list", "+"), ("set", "|")):
            self.method(ev, "extend", Call(node, [other]))
            return self
        if self.kind != "tuple":
            ev.host.doubt(f"`{op}=` on a collection is not followed", node)
        return ev.binary(op, self, other, node)

    def likeness(self, ev: Machine) -> Hashable:
        return ("tuple", self.fields, self.cls) if self.kind == "tuple" else self

    def merge(self, ev: Machine, group: Options) -> Value:
        """Keep the tuples' common places as places, and what follows as conditional items."""
        both, without = ev.conditions.both, ev.conditions.without
        tuples = [(where, value) for where, value in group if isinstance(value, Seq)]
        items: list[Item] = []
        for column in zip(*(seq.items for _, seq in tuples), strict=False):
            cells = [(where, cell) for (where, _), cell in zip(tuples, column, strict=True)]
            if all(cell is column[0] for cell in column):
                items.append(column[0])
            elif all(without(where, c.when) == NEVER and c.origin is None for where, c in cells):
                items.append(Item(ALWAYS, ev.join([(where, cell.value) for where, cell in cells])))
            else:
                break
        common = len(items)
        for where, seq in tuples:
            items += [item._replace(when=both(where, item.when)) for item in seq.items[common:]]
        is_open = any(seq.open for _, seq in tuples)
        if len(items) > max(limits.MERGED_ITEMS, common):
            distinct = {id(item.value): item._replace(when=ALWAYS) for item in items}
            items, is_open = list(distinct.values()), True
        return Seq("tuple", items, is_open, self.fields, self.cls)

    def method(self, ev: Machine, name: str, call: Call) -> Value:
        return ev.sequence_method(self, name, call)

    def extend(self, ev: Machine, items: list[Item], is_open: bool, node: Node) -> Value:
        ev.changed(self, [item.value for item in items], node)
        repeated = len(ev.rounds) > self.depth
        origin = ev.rounds[-1] if repeated else None
        for item in items:
            when = ev.conditions.both(ev.pc, item.when)
            if self.kind == "set" and not self.open:
                when = ev.conditions.without(when, self._holds(ev, item.value, node))
            self.items.append(Item(when, item.value, item.origin or origin))
        self.open |= is_open or repeated or len(self.items) > limits.SEQUENCE_LENGTH
        del self.items[limits.SEQUENCE_LENGTH :]
        return NONE

    def _holds(self, ev: Machine, value: Value, node: Node) -> Condition:
        """Where a set has a value already. What cannot be compared makes its length unknown."""
        key = value.key(ev)
        keys = [(item.when, item.value.key(ev)) for item in self.items]
        if keys and any(is_vague(each) for each in (key, *(other for _, other in keys))):
            self.open = True
        return ev.conditions.any_of(when for when, other in keys if other == key)


class _Named(tuple[Any, ...]):
    """A named tuple's items. Its text would show names that are not kept here."""

    def __repr__(self) -> str:
        raise NotConcrete


def _example(ev: Machine, value: Value, node: Node) -> Value:
    """An item of a sequence of unknown length stands for others, which may be other constants."""
    if isinstance(value, Const):
        return Opaque("object", usual=value)
    if value.inside() or isinstance(value, Flag) or value.type_name in ("list", "dict"):
        ev.host.doubt("which item is taken is not known", node)
    return value


def is_vague(key: Hashable) -> bool:
    """Whether a key might be equal to others that look different."""
    if isinstance(key, tuple):
        return any(map(is_vague, key))
    return isinstance(key, Value) and not key.is_exact_key


def sequence(kind: Kind, values: Sequence[Value]) -> Seq:
    return Seq(kind, [Item(ALWAYS, value) for value in values])


def make_slice(bounds: Sequence[Value]) -> Seq:
    return Seq("tuple", [Item(ALWAYS, bound) for bound in bounds], fields=SLICE)
