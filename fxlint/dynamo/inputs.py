"""What tracing does to inputs: place them, use them, or lose sight of them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.dynamo.conditions import ALWAYS, NEVER
from fxlint.dynamo.events import Event, Kind
from fxlint.dynamo.paths import View
from fxlint.dynamo.prediction import Cause, Effort
from fxlint.dynamo.profiles import EVERY_RELEASE, Behaviour
from fxlint.dynamo.recorder import Recorder
from fxlint.dynamo.values import (
    Choice,
    Const,
    Ext,
    Flag,
    Func,
    Instance,
    Map,
    Opaque,
    Seq,
    Tensor,
    Value,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    pass


class Inputs(Recorder):
    effort: Effort
    side_effects = NEVER  # where the function has changed something that outlives it

    @abstractmethod
    def step(self) -> None:
        """Count a step against the budget."""

    def realize(
        self, value: Value, cause: Cause, node: tree.Node, on: Behaviour | None = None
    ) -> None:
        """Give a bare value its place among the inputs, if it is one."""
        if isinstance(value, (Tensor, Opaque)):
            slot = value.slot
            if slot and not self.quiet and self.conditions.without(self.pc, slot.realized):
                self._record(Kind.REALIZE, node, slot, cause, "", on.mask if on else EVERY_RELEASE)
        elif isinstance(value, Choice):
            for option in self.visit(value.options):
                self.realize(option, cause, node, on)

    def realize_all(self, values: Iterable[Value], cause: Cause, node: tree.Node) -> None:
        for leaf in self.leaves(values):
            self.realize(leaf, cause, node)

    def probe(self, values: Iterable[Value], cause: Cause, node: tree.Node) -> None:
        """Ask whether values are constants, as Dynamo often does: it stops at the first tensor."""
        outer, stopped = self.pc, NEVER
        for leaf in self.leaves(values):
            if isinstance(leaf, (Tensor, Instance)):
                here = self.pc
                self.pc = self.conditions.without(here, stopped)
                self.realize(leaf, cause, node)
                self.pc, stopped = here, self.conditions.either(stopped, here)
        self.pc = outer

    def use(self, values: Iterable[Value], node: tree.Node, cause: Cause = Cause.OPERAND) -> Tensor:
        """Record an operation on values, and give its result."""
        if not self.quiet:
            for leaf in self.leaves(values):
                self._use(leaf, node, cause)
        return Tensor()

    def _use(self, value: Value, node: tree.Node, cause: Cause) -> None:
        if isinstance(value, Tensor) and value in self.views:
            if self.is_open(value):
                self.use(self.views[value].operands, node)
        elif isinstance(value, (Tensor, Opaque)) and value.slot:
            self.realize(value, cause, node)
            if self.conditions.without(self.pc, value.slot.used):
                self._record(Kind.USE, node, value.slot)
        elif isinstance(value, Opaque) and value.given and value.kind == "any":
            self.doubt("a value that may be a tensor is used", node)

    def view(self, operands: list[Value], node: tree.Node) -> Tensor:
        """The result of a subscript, whose operands count as used only once it is."""
        self.realize_all(operands, Cause.OPERAND, node)
        result = Tensor()
        inputs = [
            each
            for tensor in tensors_in(operands)
            for each in (self.views[tensor].inputs if tensor in self.views else [tensor])
            if self.is_open(each)
        ]
        if inputs and not self.quiet:
            self.views[result] = View(
                operands, [*dict.fromkeys(inputs)], self.statement, len(self.events)
            )
        return result

    def keep(self, value: Value, node: tree.Node) -> None:
        """Make a value an output of the graph. An input that is only passed on is not used."""
        if self.views:
            for leaf in self.leaves([value], objects=True):
                if leaf in self.views:
                    self.use([leaf], node)

    def escape(self, value: Value, node: tree.Node) -> None:
        """Store a value in something that outlives the function."""
        if not self.quiet:
            self.side_effects = self.conditions.either(self.side_effects, self.pc)
            self.keep(value, node)

    def hand_back(self, values: list[Value], node: tree.Node) -> Value:
        """Where all that a graph ends with are tensors, even an untouched input is its output."""
        outer, conditions = self.pc, self.conditions
        where = conditions.without(outer, self.side_effects)
        for value in values:
            options = value.options if isinstance(value, Choice) else [(ALWAYS, value)]
            for condition, option in options:
                if not isinstance(option, Tensor):
                    where = conditions.without(where, condition)
        self.pc = where
        outputs = self.use(values, node)
        self.pc = outer
        return outputs

    def is_open(self, value: Value) -> bool:
        if isinstance(value, Tensor) and value.slot:
            return self.conditions.without(self.pc, value.slot.used) != NEVER
        return value in self.views and any(map(self.is_open, self.views[value].inputs))

    def guess(
        self, values: Iterable[Value], message: str, node: tree.Node, used: bool = True
    ) -> Tensor:
        """Take it that code we cannot follow uses these values, in order."""
        if self.quiet:
            return Tensor(sure=False)
        values = list(values)
        self.doubt(message, node)
        for leaf in self.leaves(values, objects=True):
            self._guess(leaf, message, node)
        for leaf in self.leaves(values if used else (), objects=True):
            self._use(leaf, node, Cause.GUESS)
        return Tensor(sure=False)

    def _guess(self, value: Value, message: str, node: tree.Node) -> None:
        if isinstance(value, Tensor) and value in self.views:
            for leaf in self.leaves(self.views[value].operands):
                self._guess(leaf, message, node)
        elif isinstance(value, Tensor) and value.slot and self.is_open(value):
            self._record(Kind.GUESS, node, value.slot, message=message)

    def doubt(self, message: str, node: tree.Node) -> None:
        if self.effort is not Effort.GLANCE:
            self._record(Kind.DOUBT, node, message=message)

    def leaves(
        self, values: Iterable[Value], objects: bool = False, depth: int = 0
    ) -> Iterator[Value]:
        """Each value inside containers and choices, with `pc` narrowed to where it is present.

        With `objects`, also what is inside objects and functions made during the trace.
        """
        for value in values:
            if isinstance(value, (Tensor, Const, Opaque, Flag, Ext)):
                yield value
            elif depth > 8:
                continue
            elif isinstance(value, (Choice, Seq)):
                self.step()
                options = value.options if isinstance(value, Choice) else value.items
                for option in self.visit(options):
                    yield from self.leaves([option], objects, depth + 1)
            elif isinstance(value, Map):
                yield from self.leaves(list(value.items.values()), objects, depth + 1)
            elif objects and isinstance(value, Instance) and value.source is None:
                yield from self.leaves(list(value.attrs.values()), objects, depth + 3)
            elif objects and isinstance(value, Func) and value.closure:
                yield from self.leaves(value.closure.captures(value.node), objects, depth + 3)
            else:
                yield value

    def _kept_views(self, cut: Event, at: int) -> list[Event]:
        if not self.views or self.entry_frame is None:
            return []
        views = {view: made for view, made in self.views.items() if made.events <= at}
        later = self.entry_frame.changed(
            self.entry_frame.named_from(self.statement.piece, self.statement.start)
        )
        live = {
            *tensors_in(later),
            *(v for v, made in views.items() if made.statement is self.statement),
        }
        kept = [view for view in views if view in live]
        # What the call that breaks did with them is lost, so their uses are recorded afresh.
        slots = [each.slot for view in kept for each in views[view].inputs if each.slot]
        return [replace(cut, kind=Kind.USE, slot=slot) for slot in slots]


def tensors_in(values: Iterable[Value], depth: int = 0) -> Iterator[Tensor]:
    """Each tensor that values may hold, under any condition."""
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif depth < 6 and isinstance(value, (Choice, Seq)):
            options = value.options if isinstance(value, Choice) else value.items
            yield from tensors_in((option for _, option in options), depth + 1)
        elif depth < 6 and isinstance(value, Map):
            yield from tensors_in(value.items.values(), depth + 1)
