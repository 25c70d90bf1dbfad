"""Classes. A module's class is read member by member, as each is needed."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from fxlint.evaluator import enums, limits, records, stand_ins
from fxlint.evaluator.calls import Call, Native, Partial
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.conditions import Condition
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import SKETCHED_BASES, Instance
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.streams import Stream
from fxlint.evaluator.values import ABSENT, NONE, Const, Ext, Opaque, Value
from fxlint.names.mro import linearise
from fxlint.names.resolve import Defined, live
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece, flatten

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.names.modules import Module


@dataclass(eq=False, slots=True)
class Class(Value):
    node: tree.Class
    module: Module
    defined: Defined | None  # None for a class that a function defines
    members: dict[str, Value | None] = field(default_factory=dict)  # those looked up so far
    order: list[Class | Ext] = field(default_factory=list)  # itself, then its bases
    record: records.Record | None = None  # if it is a dataclass or a named tuple
    names: dict[str, list[Piece]] = field(init=False)  # what the body of a module's class binds
    has_identity = is_exact_key = True

    def __post_init__(self) -> None:
        self.names = self.defined.piece.bindings if self.defined else {}

    @property
    def name(self) -> str:
        return self.node.name.id

    @property
    def type_name(self) -> str:
        return "type"

    def has_base(self, *names: str) -> bool:
        return any(isinstance(base, Ext) and base.name in names for base in self.order)

    def bases_known(self, ev: Machine) -> bool:
        names = (base.name for base in self.order if isinstance(base, Ext))
        return all(name in SKETCHED_BASES or ev.host.is_empty_base(name) for name in names)

    def has_metaclass(self) -> bool:
        """Other than the one of abstract classes, which changes nothing that we follow."""
        classes = (base for base in self.order if isinstance(base, Class))
        named = (k.value for cls in classes for k in cls.node.keywords if k.name == "metaclass")
        return any((tree.dotted(each) or [""])[-1] != "ABCMeta" for each in named)

    def member(self, ev: Machine, name: str, after: Class | None = None) -> Value | None:
        """What it or one of its bases binds a name to, unbound."""
        start = self.order.index(after) + 1 if after and after in self.order else 0
        for base in self.order[start:]:
            if type(base) is Class:
                known = base.members
                if name not in known and name in base.names:
                    base.own_member(ev, name)
                if found := known.get(name):
                    return found
        return None

    def own_member(self, ev: Machine, name: str) -> Value | None:
        if name not in self.members:
            self.members[name] = found = self.binding(ev, name)
            if found:
                self.adopt(ev, name, found)
        return self.members[name]

    def adopt(self, ev: Machine, name: str, value: Value) -> None:
        """What Python does with each thing that the class's body binds."""
        if self.has_base(*enums.BASES):
            self.members[name] = enums.member(ev, self, name, value)
        elif isinstance(value, Instance) and value.cls.member(ev, "__set_name__"):
            tell = partial(ev.call_method, value, "__set_name__", [self, Const(name)], self.node)
            if self.defined:
                ev.earlier(limits.DECORATOR_STEPS, ev.frame, tell)
            else:
                tell()

    def own_names(self) -> list[str]:
        """What its body assigns, in order."""
        if self.defined is None:
            return [name for name, value in self.members.items() if value]
        pieces = (each for each in flatten(self.defined.piece.members) if each.kind == "statement")
        return list(dict.fromkeys(name for piece in pieces for name in piece.binds))

    def binding(self, ev: Machine, name: str, before: int | None = None) -> Value | None:
        """What the body of a module's class binds a name to; or had, before some offset."""
        binders = [p for p in self.names.get(name, ()) if not before or p.end < before]
        # A bare annotation binds nothing, and is no binder.
        return ev.from_symbol(Defined(self.module, live(binders)[0], name)) if binders else None

    def attribute(self, ev: Machine, name: str, node: tree.Node) -> Value:
        found = self.find(ev, name, node)
        return ev.error("AttributeError", node) if found is ABSENT else found

    def find(self, ev: Machine, name: str, node: tree.Node) -> Value:
        if found := self.member(ev, name):
            return ev.narrow(found).bind(ev, self, self, node)
        if name == "__name__":
            return Const(self.name)
        if name in ("__init__", "__post_init__"):
            return Native(lambda _: NONE)
        known = self.bases_known(ev) and not name.startswith("_") and name != "mro"
        known = known and not self.has_metaclass() and not self.member(ev, "__init_subclass__")
        return ev.host.missing(self, name, node) or (ABSENT if known else Opaque(given=True))

    def has_attribute(self, ev: Machine, name: str, node: tree.Node) -> Condition:
        found = self.find(ev, name, node)
        is_vague = isinstance(found, Opaque) and not self.member(ev, name)
        return ev.unknown(node) if is_vague else ev.where_present(found)

    def is_instance(self, ev: Machine, kind: Value, node: tree.Node) -> Condition:
        if kind in (Ext("enum.EnumMeta"), Ext("enum.EnumType")):
            return int(self.has_base(*enums.BASES))
        return Value.is_instance(self, ev, kind, node)

    def convert(self, ev: Machine, function: str, node: tree.Node) -> Value:
        if function in ("str", "repr") and self.defined and not self.has_metaclass():
            return Const(f"<class '{self.module.name}.{self.defined.piece.qualified_name}'>")
        return Opaque("number")

    def set_attribute(self, ev: Machine, name: str, value: Value, node: tree.Node) -> None:
        ev.changed(self, [value], node)
        self.members[name] = ev.update(self.member(ev, name), value)

    def item(self, ev: Machine, index: Value, node: tree.Node) -> Value:
        if self.has_base(*enums.BASES):
            return ev.each(index, lambda name: enums.by_name(ev, self, name, node))
        return self

    def iterate(self, ev: Machine, node: tree.Node) -> Stream:
        if self.has_base(*enums.BASES):
            return ev.sequence("tuple", enums.members(ev, self)).iterate(ev, node)
        return Value.iterate(self, ev, node)

    def operate(self, ev: Machine, op: str, left: Value, right: Value, node: tree.Node) -> Value:
        return ev.sequence("tuple", [left, right])  # a union, as far as `isinstance` goes

    def call(self, ev: Machine, call: Call) -> Value:
        ev.host.inspects("construct", call.values, call.node)
        if self.has_base(*enums.BASES):
            return ev.each(call.get(0), lambda value: enums.by_value(ev, self, value, call.node))
        if self.record and self.record.is_tuple:
            return records.named_tuple(ev, self, call)
        if self.member(ev, "__new__"):
            ev.host.doubt("`__new__` is not followed", call.node)
        if self.has_base("abc.ABC"):
            ev.may_raise(self, call.node)
        if self.has_metaclass():
            ev.host.doubt("a metaclass is not followed", call.node)
        instance = Instance(self, ev.pc, made=call, pending=True, complete=self.bases_known(ev))
        if ev.host.builds_at_once(instance):
            instance.initialise(ev)
        return instance


def inherit(ev: Machine, cls: Class, frame: Frame) -> None:
    """Work out a class's bases, and whether Python writes its constructor."""

    def work_out(node: tree.Expr) -> Value:
        head = node.value if isinstance(node, tree.Subscript) else node
        found = ev.earlier(limits.EXPRESSION_STEPS, frame, partial(ev.evaluate, head), ev.pc)
        return options_of(found.forced(ev))[0][1] if found else Opaque()

    cls.order = [cls]
    bases = [work_out(node) for node in cls.node.bases]
    cls.order = linearise(cls, [_order(ev, base) for base in bases])
    cls.record = records.recognise(ev, cls, frame)


def _order(ev: Machine, base: Value) -> list[Class | Ext]:
    if not isinstance(base, Ext):
        return base.order if isinstance(base, Class) else [Ext("")]
    sketch = stand_ins.find(ev, "bases", SKETCHED_BASES.get(base.name, ""))
    if not isinstance(sketch, Class):
        return [base]
    return [
        *sketch.order,
        *dict.fromkeys([base, *[Ext("builtins.dict")] * (sketch.name == "Dict")]),
    ]


def local_class(ev: Machine, node: tree.Class) -> Class:
    """Run the statement that defines a class inside a function."""
    around = ev.frame
    cls = Class(node, around.module, None)
    inherit(ev, cls, around)
    ev.frame = body = Frame(around.module, around, entered=ev.pc, cls=cls)
    ev.execute(node.body)
    ev.frame = around
    cls.members.update(body.variables)
    for name, value in body.variables.items():
        cls.adopt(ev, name, value)
    if hook := cls.member(ev, "__init_subclass__", after=cls):
        given = (each for each in node.keywords if each.name != "metaclass")
        keywords = {each.name: ev.evaluate(each.value) for each in given if each.name}
        ev.call(hook, Call(node, [cls], keywords))
    return cls


@dataclass(frozen=True, slots=True)
class Super(Value):
    after: Class
    receiver: Value

    def attribute(self, ev: Machine, name: str, node: tree.Node) -> Value:
        receiver = self.receiver
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        if not isinstance(cls, Class):
            return Opaque(given=True)
        if found := cls.member(ev, name, self.after):
            is_hook = name == "__init_subclass__" and isinstance(found, Func)
            return Partial(found, [cls]) if is_hook else found.bind(ev, receiver, cls, node)
        if name in ("__init__", "__post_init__", "__init_subclass__"):
            return Native(lambda call: self._initialise(ev, name, call))
        if name in ("__setattr__", "__delattr__"):
            return Partial(Ext(f"builtins.object.{name}"), [receiver])
        if name in ("__getattribute__", "__getattr__") and isinstance(receiver, Instance):
            return Native(partial(self._look_up, ev, receiver, name == "__getattribute__"))
        return ev.host.missing(receiver, name, node) or Opaque(given=True)

    def _look_up(self, ev: Machine, instance: Instance, plainly: bool, call: Call) -> Value:
        name = call.get(0).key(ev)
        if not isinstance(name, str):
            return ev.host.unknown_name(instance, call)
        # Without `__getattr__`, which is what may be asking.
        is_there = name in instance.attrs or instance.cls.member(ev, name)
        asks = plainly and (is_there or not instance.cls.member(ev, "__getattr__"))
        found = instance.find_plainly(ev, name, call.node) if asks else ABSENT
        found = ev.present(found, call.node, "AttributeError", ABSENT)
        return ev.error("AttributeError", call.node) if found is ABSENT else found

    def _initialise(self, ev: Machine, name: str, call: Call) -> Value:
        if isinstance(self.receiver, Instance) and name == "__init__":
            records.fill_dataclass(ev, self.receiver, call, self.after)
        return NONE
