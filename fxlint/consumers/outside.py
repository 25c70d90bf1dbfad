"""Values that have nothing to do with a graph: data, models, and work that is put off.

Most of a project cannot touch a graph, so its calls and globals are not worked out until a compile
site or a backend needs the result.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import Flag, options_of
from fxlint.evaluator.conditions import ALWAYS, Condition
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.streams import Stream
from fxlint.evaluator.values import Const, Opaque, Value

if TYPE_CHECKING:
    from fxlint.consumers.host import Follower
    from fxlint.consumers.usage import Usage
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.tree import Node

LIKE = "~"  # as a step from a parent: a tensor of the same shape
_TESTS = ("truth", "is_none", "has_attribute", "contains", "equals", "is_instance")


class Question(NamedTuple):
    """A test of a value that had not been worked out."""

    about: Outside
    operation: str
    args: tuple[Any, ...]


def follower(ev: Machine) -> Follower:
    return cast("Follower", ev.host)


def _once_known(operation: str, otherwise: Callable[..., Any] | None = None) -> Any:
    """An operation that goes to the real value, once that has been worked out."""

    def method(self: Outside, ev: Machine, *args: Any) -> Any:
        # The row that chose a kept graph's function may also say whether that graph is called.
        if operation in _TESTS and self.work and follower(ev).has_kept_graph and _is_in_row(self):
            self.forced(ev)
        if self.value is None:
            guess = (otherwise or getattr(Opaque, operation))(self, ev, *args)
            if operation in _TESTS and self.work and (host := follower(ev)).usage is None:
                host.questions.setdefault(guess, Question(self, operation, args))
            return guess
        known = ev.narrow(self.value)
        if operation == "equals":  # which first asks whether the two are one object
            return ev.equal(known, *args)
        if hasattr(ev, operation):
            return getattr(ev, operation)(known, *args)
        if operation in _TESTS:
            return ev.where(known, lambda option: getattr(option, operation)(ev, *args))
        return ev.each(known, lambda option: getattr(option, operation)(ev, *args))

    return method


@dataclass(eq=False)
class Outside(Opaque):
    given: bool = True
    node: Node | None = None  # where it is made
    open: bool = False  # it comes from callers that this run does not see
    parent: tuple[Value, str] | None = None  # what it is a part of, and the step from there

    tensor: bool = False
    maker: str = ""  # the dotted name of the library's function that made it
    made: Call | None = None  # and that function's arguments
    imported: str = ""  # the dotted name that it is imported by
    graph: Usage | None = None  # a graph that it was made from

    work: Callable[[], Value] | None = None  # what was put off
    when: Condition = ALWAYS
    chain: tuple[Node, ...] = ()  # the put-off calls that led to it
    value: Value | None = None  # and its result
    is_global: bool = False
    is_circular: bool = False  # the work needed its own result
    # What was done to it in the meantime, and on which paths, to be done to the result.
    effects: list[tuple[Condition, Callable[[Value], object]]] = field(default_factory=list)
    stores: dict[str, Value] = field(default_factory=dict)

    is_put_off = True

    def forced(self, ev: Machine) -> Value:
        if work := self.work:
            self.work = None
            found = follower(ev).work_out(work, self)
            self.is_circular = any(each is self for _, each in options_of(found))
            if type(found) is not Opaque and found is not self:
                self.value = found = self._without_itself(ev, found)
                for _, each in options_of(found):
                    marks(each).extend(marks(self))
                    if isinstance(each, Outside) and not self.is_global:
                        each.name = each.name or self.name
                follower(ev).work_out(lambda: self._catch_up(ev, found), self)
        return self if self.value is None else ev.narrow(self.value.forced(ev))

    def _without_itself(self, ev: Machine, found: Value) -> Value:
        """After `self.a = b or self.a`, one of the things that an attribute may be is itself."""
        options = options_of(found)
        if not any(each is self for _, each in options):
            return found
        unknown = replace(self, facts={}, effects=[], stores={})
        return ev.join([(where, unknown if each is self else each) for where, each in options])

    def put_off(self, ev: Machine, effect: Callable[[Value], object]) -> None:
        self.effects.append((ev.pc, effect))

    def _catch_up(self, ev: Machine, found: Value) -> Value:
        for where, effect in self.effects:
            for whole in ev.visit([(where, found)]):
                effect(ev.narrow(whole))
        return found

    def derive(self, ev: Machine, step: str, node: Node, work: Callable[[Value], Value]) -> Value:
        """The part at a step, whose own work waits for this value's."""
        if step not in self.facts:
            part = self.facts[step] = self.new_part(step)
            part.node, part.when = node, self.when  # other paths share the part
            if self.work:
                part.chain = follower(ev).chain

                def later() -> Value:
                    whole = self.forced(ev)
                    return part if whole is self else work(whole)

                part.work = later
        return ev.narrow(self.facts[step])

    def new_part(self, step: str) -> Outside:
        imported = f"{self.imported}{step}" if self.imported and step[0] == "." else ""
        return Outside(open=self.open, parent=(self, step), imported=imported, graph=self.graph)

    def _attribute(self, ev: Machine, name: str, node: Node) -> Value:
        if self.work and follower(ev).is_lead(name) and (whole := self.forced(ev)) is not self:
            return ev.attribute(whole, name, node)
        own = follower(ev).outside_attribute(self, name, node)
        return own or self.derive(ev, f".{name}", node, lambda v: ev.attribute(v, name, node))

    def _is_changed_at_once(self, ev: Machine, values: list[Value]) -> bool:
        """Other code reaches a global by a name of its own, and would miss a change put off."""
        host, whole = follower(ev), whole_of(self)
        is_shared = isinstance(whole, Outside) and whole.is_global
        return (is_shared and host.usage is None and len(ev.active) <= 1) or host.matter(values)

    def _set_attribute(self, ev: Machine, name: str, value: Value, node: Node) -> None:
        if self._is_changed_at_once(ev, [value]) and (whole := self.forced(ev)) is not self:
            ev.set_attribute(whole, name, value, node)
            return
        if ev.conditions.without(self.when, ev.pc):  # other paths keep the old value
            self.derive(ev, f".{name}", node, lambda whole: ev.attribute(whole, name, node))
        self.stores[name] = value
        self.put_off(ev, lambda whole: ev.set_attribute(whole, name, value, node))
        Opaque.set_attribute(self, ev, name, value, node)

    def _item(self, ev: Machine, index: Value, node: Node) -> Value:
        step = self.step_to(ev, index)
        return self.derive(ev, step, node, lambda whole: ev.item(whole, index, node))

    def _set_item(self, ev: Machine, index: Value, value: Value, node: Node) -> None:
        if self._is_changed_at_once(ev, [index, value]) and (whole := self.forced(ev)) is not self:
            ev.set_item(whole, index, value, node)
            return
        ev.changed(self, [value, index], node)
        self.put_off(ev, lambda whole: ev.set_item(whole, index, value, node))

    def iterate(self, ev: Machine, node: Node) -> Stream:
        known = self.forced(ev) if self.value or (follower(ev).usage and self.is_global) else self
        if known is not self:
            return ev.present(known, node, "TypeError").iterate(ev, node)

        def any_item(whole: Value) -> Value:
            return ev.pick(ev.collect(whole, "list", node).values, node)

        step = self.numbered("?", object())  # another loop may be at another item
        return ev.examples(lambda _: self.derive(ev, step, node, any_item), node)

    def element(self, ev: Machine, number: int, node: Node) -> Value:
        def at(whole: Value) -> Value:
            return ev.item(ev.collect(whole, "list", node), Const(number), node)

        if self.value:
            return at(ev.narrow(self.value))
        return self.derive(ev, f"[{number}]", node, at)

    def manage(self, ev: Machine, body: Callable[[Value], None], node: Node) -> None:
        host = follower(ev)
        # A manager around a site may set its options.
        has_site = host.usage is None and host.is_marked(host.statement)
        wanted = self.value or getattr(node, "target", None) or has_site
        options = options_of(self.forced(ev) if wanted else self)
        if len(options) > 1 or options[0][1] is self:
            body(self)
        else:
            options[0][1].manage(ev, body, node)

    def key(self, ev: Machine) -> Hashable:
        return self if self.value is None else self.value.key(ev)

    def concrete(self, ev: Machine) -> Any:
        return Opaque.concrete(self, ev) if self.value is None else self.value.concrete(ev)

    attribute = _once_known("attribute", _attribute)
    set_attribute = _once_known("set_attribute", _set_attribute)
    item = _once_known("item", _item)
    set_item = _once_known("set_item", _set_item)
    find = _once_known("find")
    length = _once_known("length")
    truth = _once_known("truth")
    is_none = _once_known("is_none")
    equals = _once_known("equals")
    contains = _once_known("contains")
    is_instance = _once_known("is_instance")
    has_attribute = _once_known("has_attribute")


def marks(value: Value) -> list[str]:
    """What was done to a model or a tensor that changes its graph, such as `eval`."""
    found: list[str] = getattr(value, "facts", {}).setdefault("marks", [])
    return found


def is_open(*values: Value) -> bool:
    """Whether callers that this run does not see decide what one of the values is."""
    for value in values:
        if isinstance(value, Outside) and value.open:
            return True
        if isinstance(value, Instance) and value.facts.get("open"):
            return True
        inside = (each[1] for each in value.inside())
        if any(isinstance(each, Outside) and each.open for each in inside):
            return True
    return False


def whole_of(value: Value) -> Value:
    """What a value of which nothing is known yet is a part of; or else the value."""
    if isinstance(value, Outside) and value.parent and not (value.value or value.stores):
        return value.parent[0] if isinstance(value.parent[0], Outside) else value
    return value


def _is_in_row(part: Outside) -> bool:
    """Whether it is a constant in a tuple that has been worked out, which no code can change."""
    whole, step = part.parent or (None, "")
    rows = options_of(whole.value) if isinstance(whole, Outside) and whole.value else []
    items = [
        item
        for _, row in rows
        for number, (_, item, *_) in enumerate(row.inside() if row.type_name == "tuple" else ())
        if step == f"[{number}]"
    ]
    cases = (each for item in items for _, each in options_of(item))
    return 0 < len(items) == len(rows) and all(isinstance(each, (Const, Flag)) for each in cases)


def constant(ev: Machine, value: Value | None) -> object:
    """A value as a Python constant; None if it is not one."""
    found = value and ev.narrow(value.forced(ev))
    return found.value if isinstance(found, Const) else None
