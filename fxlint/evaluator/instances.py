"""The instances of classes whose source is read, and their special methods."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from fxlint.evaluator import limits, records
from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import Choice, options_of
from fxlint.evaluator.conditions import ALWAYS, NEVER, UNLIKELY, Condition
from fxlint.evaluator.errors import catch, derives, rethrow
from fxlint.evaluator.folding import OPERATOR_NAMES, UNARY_NAMES
from fxlint.evaluator.functions import Descriptor, Func
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import once
from fxlint.evaluator.streams import Stream
from fxlint.evaluator.values import ABSENT, NONE, Const, Ext, Opaque, Source, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.classes import Class
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.outline import Piece


SKETCHED_BASES = {
    **dict.fromkeys(("builtins.dict", "collections.OrderedDict", "typing.OrderedDict"), "Dict"),
    **{
        f"{package}.{name}": name
        for package in ("collections.abc", "typing")
        for name in ("Mapping", "MutableMapping")
    },
}
_REFLECTED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


@dataclass(eq=False, slots=True)
class Instance(Value):
    cls: Class
    born: Condition = ALWAYS
    attrs: dict[str, Value] = field(default_factory=dict)
    made: Call | None = None  # the constructor's arguments
    pending: bool = False  # its constructor has not been run yet
    complete: bool = True  # every attribute that it has is in `attrs`
    source: Source | None = None  # if it was made before the code that we follow
    unknowns: dict[str, Opaque] = field(default_factory=dict)  # attributes asked for and not found
    facts: dict[Hashable, Any] = field(default_factory=dict)
    rank = 8
    has_identity = True

    @property
    def type_name(self) -> str:
        return "object"

    @property
    def is_exact_key(self) -> bool:  # type: ignore[override]
        bases = (base for base in self.cls.order if not isinstance(base, Ext))
        return not any(base.record or base.members.get("__eq__") for base in bases)

    def key(self, ev: Machine) -> Hashable:
        self.cls.member(ev, "__eq__")  # so that `is_exact_key` can tell
        return self

    def reaches(self) -> Iterable[Value]:
        return self.attrs.values()

    def bind(self, ev: Machine, receiver: Value, cls: Class, node: tree.Node) -> Value:
        return (
            self.special(ev, "__get__", [NONE if receiver is cls else receiver, cls], node) or self
        )

    def initialise(self, ev: Machine) -> Value:
        call, self.pending = self.made, False
        assert call
        if self.cls.has_base("builtins.dict"):
            self.attrs["_held"] = Map({})
        if records.fill_dataclass(ev, self, call):
            return NONE
        if init := self.cls.member(ev, "__init__"):
            ev.call(init, call.with_args([self, *call.args]))
        elif any(isinstance(b, Ext) and derives(b.name, _EXCEPTION) for b in self.cls.order):
            self.attrs["args"] = ev.sequence("tuple", call.args)
        elif call.values and not ev.past:
            ev.host.unfollowed(call.values, f"`{self.cls.name}` cannot be followed", call.node)
        return NONE

    def build(self, ev: Machine) -> None:
        """Run the constructor, if that was put off."""
        if not self.pending:
            return
        self.pending, built = False, None
        # Each has a stack of its own. As in `too_deep`, a new path shows an undecided test.
        paths = {each.born for each in ev.building if each.cls is self.cls}
        ev.building.append(self)
        try:
            if len(paths) <= limits.UNDECIDED_RECURSION:
                run = partial(self.initialise, ev)
                built = ev.earlier(limits.CONSTRUCTOR_STEPS, ev.frame, run, self.born)
        finally:
            ev.building.pop()
            self.complete &= built is not None

    def build_for(self, ev: Machine, name: str) -> None:
        """Run the constructor, unless it can have no bearing on this attribute."""
        if self.pending and name in ev.host.unshadowed:
            homes = (getattr(base, "defined", None) for base in self.cls.order)
            if not any(ev.search(_may_assign, (home.piece, name)) for home in homes if home):
                return
        self.build(ev)

    def unknown_attribute(self, name: str, usual: Const | None = None) -> Opaque:
        if name not in self.unknowns:
            self.unknowns[name] = Opaque(usual=usual, given=True)
        return self.unknowns[name]

    def attribute(self, ev: Machine, name: str, node: tree.Node) -> Value:
        value = ev.present(self.find(ev, name, node), node, "AttributeError", ABSENT)
        if value is not ABSENT:
            return value
        ev.error("AttributeError", node)
        return ev.host.unknown_member(self, name)

    def find(self, ev: Machine, name: str, node: tree.Node) -> Value:
        self.build_for(ev, name)
        hook = self.cls.member(ev, "__getattribute__")
        if hook and ev.host.follows_getattr(self, hook):
            return self._attempt(ev, partial(ev.call, hook, Call(node, [self, Const(name)])), node)
        return self.find_plainly(ev, name, node)

    def _attempt(self, ev: Machine, ask: Callable[[], Value], node: tree.Node) -> Value:
        """What a property or `__getattr__` gives; ABSENT where it says that there is none."""
        found: list[Value] = []
        raised = catch(ev, lambda: found.append(ask()))
        options, done = [(ev.pc, found[0])], ev.pc
        for each in raised:
            ev.pc = each.when
            missing = ev.is_instance(each.error, Ext("builtins.AttributeError"), node)
            rethrow(ev, [each], ev.conditions.negate(missing))
            options.append((where := ev.conditions.both(each.when, missing), ABSENT))
            done = ev.conditions.either(done, where)
        ev.pc = done
        return ev.join(options)

    def find_plainly(self, ev: Machine, name: str, node: tree.Node) -> Value:
        if name not in self.attrs:
            return self._inherited(ev, name, node)
        if (own := self.attrs[name]).is_deferred or type(own) is Choice:
            self.attrs[name] = own.forced(ev)
        ev.host.reading(self, name, node)
        if (own := self.attrs[name]) is not ABSENT and type(own) is not Choice:
            return own
        own = ev.narrow(own)
        return ev.each(own, lambda v: self._inherited(ev, name, node) if v is ABSENT else v)

    def _inherited(self, ev: Machine, name: str, node: tree.Node) -> Value:
        if found := self.cls.member(ev, name):
            read = partial(ev.host.inherited, self, name, ev.narrow(found), node)
            return self._attempt(ev, read, node) if _may_refuse(found) else read()
        if name == "__class__":
            return self.cls
        if provided := ev.host.missing(self, name, node):
            return provided
        if name == "__dict__":  # the same table, so that a change to it is one to the object
            if "_held" in self.attrs or any(each.startswith("__") for each in self.attrs):
                ev.host.doubt("`__dict__` is not followed", node)
            return Attributes(self.attrs, open=not self.complete, of=self)  # type: ignore[arg-type]
        fallback = self.cls.member(ev, "__getattr__")
        if fallback and ev.host.follows_getattr(self, fallback):
            ask = partial(ev.call, fallback, Call(node, [self, Const(name)]))
            return self._attempt(ev, ask, node)
        is_mangled = name.startswith("__") and not name.endswith("__")
        known = (self.complete or name in self.attrs) and name not in _OF_EVERY_OBJECT
        known = known and not is_mangled
        return ABSENT if known and not fallback else ev.host.unknown_member(self, name)

    def has_attribute(self, ev: Machine, name: str, node: tree.Node) -> Condition:
        value = self.find(ev, name, node)
        if value is self.unknowns.get(name):
            return ev.ask(value, "exists", node)
        return ev.where_present(value)

    def set_attribute(self, ev: Machine, name: str, value: Value, node: tree.Node) -> None:
        self.build(ev)
        hook, given = ("__delattr__", []) if value is ABSENT else ("__setattr__", [value])
        if self.cls.member(ev, hook):
            if self.cls.bases_known(ev):
                self.special(ev, hook, [Const(name), *given], node)
                return
            ev.host.doubt(f"`{hook}` is not followed", node)
        if ev.catching and self.cls.record and self.cls.record.frozen and name in self.attrs:
            ev.error("AttributeError", node)
        self.store(ev, name, value, node)

    def store(self, ev: Machine, name: str, value: Value, node: tree.Node) -> None:
        """What `object.__setattr__` does."""
        hook, given = ("__delete__", []) if value is ABSENT else ("__set__", [value])
        member = self.cls.member(ev, name) if self._may_have_setter(name) else None
        if isinstance(member, Instance) and member.special(ev, hook, [self, *given], node):
            return
        if isinstance(member, Descriptor) and member.kind == "property":
            if function := member.deleter if value is ABSENT else member.setter:
                ev.call(function, Call(node, [self, *given]))
            else:
                ev.error("AttributeError", node)
                ev.host.doubt(f"`{name}` is a property", node)
            return
        is_new = ev.catching and name not in self.attrs
        if is_new and (value is ABSENT or self.cls.member(ev, "__slots__")):
            ev.may_raise(value, node)
        ev.changed(self, [value], node)
        self.attrs[name] = ev.update(self.attrs.get(name, ABSENT), value, self.born)

    def _may_have_setter(self, name: str) -> bool:
        return name not in self.attrs or self.attrs[name] is ABSENT

    def special(self, ev: Machine, name: str, args: list[Value], node: tree.Node) -> Value | None:
        """The result of a special method such as `__len__`, if the class has it."""
        method = self.cls.member(ev, name)
        return method and ev.call(method.bind(ev, self, self.cls, node), Call(node, args))

    def call(self, ev: Machine, call: Call) -> Value:
        if "__call__" in self.attrs or self.cls.member(ev, "__call__"):
            return ev.call(self.attribute(ev, "__call__", call.node), call)
        return ev.host.call_unknown(self, call)

    def item(self, ev: Machine, index: Value, node: tree.Node) -> Value:
        if self.cls.bases_known(ev) and self.cls.member(ev, "__getitem__"):
            return ev.each(index, lambda key: self.special(ev, "__getitem__", [key], node) or NONE)
        return ev.host.unfollowed([self, index], "this subscript is not followed", node)

    def set_item(self, ev: Machine, index: Value, value: Value, node: tree.Node) -> None:
        name, args = ("__delitem__", []) if value is ABSENT else ("__setitem__", [value])
        if not self.special(ev, name, [index, *args], node):
            Value.set_item(self, ev, index, value, node)

    def iterate(self, ev: Machine, node: tree.Node) -> Stream:
        iterator = self.special(ev, "__iter__", [], node)
        if iterator and not isinstance(iterator, Instance):
            return ev.present(iterator, node, "TypeError").iterate(ev, node)
        return Value.iterate(self, ev, node)

    def length(self, ev: Machine, node: tree.Node) -> Value:
        return self.special(ev, "__len__", [], node) or ev.may_raise(Opaque("number"), node)

    def contains(self, ev: Machine, value: Value, node: tree.Node) -> Condition:
        found = self.special(ev, "__contains__", [value], node)
        return found.truth(ev, node) if found else Value.contains(self, ev, value, node)

    def truth(self, ev: Machine, node: tree.Node) -> Condition:
        found = self.special(ev, "__bool__", [], node) or self.special(ev, "__len__", [], node)
        if found is None and self.cls.has_base("builtins.list"):
            return ev.unknown(node)
        return found.truth(ev, node) if found else ALWAYS

    def equals(self, ev: Machine, other: Value, node: tree.Node) -> Condition:
        if found := self.special(ev, "__eq__", [other], node):
            return ev.unknown(node) if isinstance(found, Ext) else found.truth(ev, node)
        if isinstance(other, Opaque):
            return other.equals(ev, self, node)
        if isinstance(other, Instance) and other.cls is self.cls and self.cls.record:
            return records.equal(ev, self, other, node)
        others_known = not isinstance(other, Instance) or not other.cls.member(ev, "__eq__")
        return NEVER if self.cls.bases_known(ev) and others_known else ev.unknown(node, UNLIKELY)

    def is_instance(self, ev: Machine, kind: Value, node: tree.Node) -> Condition:
        bases = self.cls.order
        if kind in bases or any(isinstance(b, Ext) and derives(b.name, kind) for b in bases):
            return ALWAYS
        if self.cls.has_base(*SKETCHED_BASES) and getattr(kind, "name", "").endswith("Mapping"):
            return ALWAYS
        abstract = isinstance(kind, Ext) and not ev.host.is_concrete_class(kind.name)
        names = (b.name for b in bases if isinstance(b, Ext) and b.name not in SKETCHED_BASES)
        foreign = [name for name in names if not ev.host.is_empty_base(name)]
        if abstract or not all(name.startswith("builtins.") for name in foreign):
            return ev.ask(self, kind, node, UNLIKELY)
        return NEVER

    def type(self, ev: Machine) -> Value:
        return self.cls

    def convert(self, ev: Machine, function: str, node: tree.Node) -> Value:
        return self.special(ev, f"__{function}__", [], node) or Opaque("number")

    def operate(self, ev: Machine, op: str, left: Value, right: Value, node: tree.Node) -> Value:
        turns = [(left, right, ""), (right, left, "r")]
        is_subclass = (
            isinstance(right, Instance) and self is left and self.cls in right.cls.order[1:]
        )
        for receiver, other, prefix in turns[::-1] if is_subclass else turns:
            name = f"__{prefix}{OPERATOR_NAMES[op]}__"
            found = isinstance(receiver, Instance) and receiver.special(ev, name, [other], node)
            if found and found != Ext("builtins.NotImplemented"):
                return found
        return ev.host.unfollowed([left, right], "this operator is not followed", node)

    def operate_in_place(self, ev: Machine, op: str, other: Value, node: tree.Node) -> Value:
        found = self.special(ev, f"__i{OPERATOR_NAMES[op]}__", [other], node)
        return found or ev.binary(op, self, other, node)

    def negate(self, ev: Machine, op: str, node: tree.Node) -> Value:
        return self.special(ev, f"__{UNARY_NAMES[op]}__", [], node) or Opaque()

    def compare(
        self, ev: Machine, op: str, left: Value, right: Value, node: tree.Node
    ) -> Value | None:
        for receiver, other, way in ((left, right, op), (right, left, _REFLECTED[op])):
            name = f"__{OPERATOR_NAMES[way]}__"
            found = isinstance(receiver, Instance) and receiver.special(ev, name, [other], node)
            if found:
                return Opaque("number") if isinstance(found, Ext) else found
        return None

    def manage(self, ev: Machine, body: Callable[[Value], None], node: tree.Node) -> None:
        entered = self.special(ev, "__enter__", [], node) or Opaque()
        if not self.cls.member(ev, "__exit__"):
            body(entered)
            return
        raised = catch(ev, lambda: body(entered))
        if ev.pc != NEVER:
            self.special(ev, "__exit__", [NONE, NONE, NONE], node)
        done = ev.pc
        for each in raised:
            ev.pc = each.when
            args = [each.error.type(ev), each.error, Opaque("object")]
            swallowed = (self.special(ev, "__exit__", args, node) or NONE).truth(ev, node)
            rethrow(ev, [each], ev.conditions.without(ev.pc, swallowed))
            done = ev.conditions.either(done, ev.conditions.both(ev.pc, swallowed))
        ev.pc = done


@dataclass(eq=False, slots=True)
class Attributes(Map):
    """An object's `__dict__`."""

    of: Instance = field(kw_only=True)

    def put(self, ev: Machine, key: Value, value: Value, everywhere: Condition = ALWAYS) -> None:
        for name in ev.visit(options_of(key)):
            if isinstance(name.key(ev), str):
                Map.put(self, ev, name, value, everywhere)
            else:  # it may now have any attribute
                self.open, self.of.complete = True, False


def _may_refuse(member: Value) -> bool:
    """Whether it is a property that says in so many words that the attribute is not there."""
    function = member.function if isinstance(member, Descriptor) else None
    return isinstance(function, Func) and once(_names_attribute_error, function.node)


def _names_attribute_error(function: tree.Function) -> bool:
    return any(getattr(each, "id", "") == "AttributeError" for each in tree.walk(function))


_OF_EVERY_OBJECT = frozenset({*dir(object), "__module__", "__weakref__", "__annotations__"})


_EXCEPTION = Ext("builtins.BaseException")


def _may_assign(where: tuple[Piece, str]) -> bool:
    cls, name = where
    return bool(re.search(rf"\.\s*{name}\s*(?::[^=\n]*)?=(?!=)", cls.code))
