"""The state of one trace: where we are, under which condition, and what has been recorded."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from fxlint.dynamo.conditions import ALWAYS, NEVER, Condition, Conditions, OverBudget
from fxlint.dynamo.events import Event, Kind
from fxlint.dynamo.odds import LIKELY, UNLIKELY
from fxlint.dynamo.paths import Paths, View
from fxlint.dynamo.prediction import Cause, Effort, Note
from fxlint.dynamo.profiles import EVERY_RELEASE, UNSUPPORTED, Behaviour, lays_out_loops_in_order
from fxlint.dynamo.stand_ins import is_stand_in
from fxlint.dynamo.values import (
    NONE,
    Choice,
    Const,
    Ext,
    Flag,
    Func,
    Instance,
    Map,
    Opaque,
    Options,
    Seq,
    Slot,
    Tensor,
    Value,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.dynamo.scopes import Frame
    from fxlint.names.resolve import Resolver
    from fxlint.syntax.outline import Piece

# Statements and calls traced, and pairs of conditions combined.
_BUDGETS = {
    Effort.GLANCE: (4_000, 10_000),
    Effort.USUAL: (8_000, 20_000),
    Effort.FULL: (30_000, 100_000),
}

In = TypeVar("In")
Out = TypeVar("Out")


class Trace(Paths):
    frame: Frame

    def __init__(
        self, resolver: Resolver, python: str, entry: tree.Function, effort: Effort
    ) -> None:
        super().__init__(Conditions(self._settles))
        self.effort = effort
        self.limit, work = _BUDGETS[effort]
        self.conditions.extend_budget(work)
        self.exhaustive = True
        self.hurried = False  # each new unknown is taken to have its likelier value
        self.resolver = resolver
        self.python = python
        self.entry = entry
        self.dynamic = False
        self.events: list[Event] = []
        self.releases = EVERY_RELEASE  # those on which what we now trace happens
        self.quiet = 0  # above 0 while we run code that Dynamo does not see, such as `__init__`
        self.buffering = 0
        self.repeating = 0  # inside loops of unknown length
        self.outside: set[Value] = set()  # lists and dicts that were made before the trace
        self.entered = False
        self.gave_up: Note | None = None  # why this trace, or the one before it, was cut short
        self.steps = 0
        self.failures: list[Condition] = []
        self.raised = NEVER  # inside a `try`, where it has raised
        self.catching = 0
        self.broken = NEVER  # where the graph has ended on every release
        self.passed: dict[Slot, Condition] = {}
        self.sized: set[Slot] = set()
        self.memo: dict[Hashable, Value] = {}  # globals, classes and other values with an identity
        # What the trace depended on: pieces parsed, and searches of the text with their answers.
        self.read: set[Piece] = set()
        self.searches: dict[tuple[Callable[[Any], object], object], object] = {}
        self.active: list[tuple[tree.Function, Condition]] = []
        # The calls that lead here from the entry function, and where its graph would be cut.
        self.callers: list[tree.Node] = []
        self.anchor: int | None = None
        self.entry_frame: Frame | None = None
        self.statement: tree.Node = entry
        self.statement_events = 0  # how many came before that statement
        self.unresumable = 0  # the releases on which a break here has Dynamo give up the function
        self.loop: tree.For | tree.While | None = None  # the entry function's innermost
        self.side_effects = NEVER

    def _settles(self, chance: float) -> bool:
        """Whether to take a new unknown for decided, instead of following both of its cases."""
        if self.hurried:
            return True
        lopsided = not UNLIKELY < chance < LIKELY
        if self.effort is Effort.FULL or not lopsided or self.frame is self.entry_frame:
            return False
        self.exhaustive = False
        return True

    def reset(self) -> None:
        """Come back to the entry function after the trace was cut short."""
        self.pc, self.releases, self.anchor, self.callers = ALWAYS, EVERY_RELEASE, None, []
        self.quiet = self.buffering = self.steps = 0

    @contextmanager
    def operation(self) -> Iterator[None]:
        """One call: a graph break anywhere inside it ends the graph before it."""
        outermost = self.anchor is None and not self.quiet and not self.buffering
        if outermost:
            self.anchor = len(self.events)
        try:
            yield
        finally:
            if outermost:
                self.anchor = None

    def step(self) -> None:
        self.steps += 1
        if self.steps > self.limit:
            raise OverBudget("there is too much code to follow")

    def search(self, search: Callable[[In], Out], where: In) -> Out:
        if (search, where) not in self.searches:
            self.searches[search, where] = search(where)
        return cast(Out, self.searches[search, where])

    @contextmanager
    def on(self, releases: int) -> Iterator[None]:
        before = self.releases
        self.releases &= releases
        try:
            yield
        finally:
            self.releases = before

    def aside(self, steps: int, run: Callable[[], Value], when: Condition = ALWAYS) -> Value | None:
        """Run code that Dynamo does not see, on a budget of its own; None if that runs out."""
        saved = (self.pc, self.frame, self.limit, self.raised, self.catching, self.active)
        repeating, self.repeating = self.repeating, 0
        spare = self.conditions.spare()
        allowed = min(2 * steps, spare // 2)
        self.conditions.extend_budget(allowed)
        start = self.steps
        self.pc, self.catching, self.active = when, 0, []
        self.limit = min(self.limit + steps // 4, start + steps)
        self.quiet += 1
        try:
            return run()
        except OverBudget:
            return None
        finally:
            self.conditions.extend_budget(spare - (allowed - self.conditions.spare()))
            self.quiet, self.repeating = self.quiet - 1, repeating
            self.pc, self.frame, self.limit, self.raised, self.catching, self.active = saved

    def captured(self, run: Callable[[], Value]) -> tuple[Value, list[Event]]:
        """Trace something now, and hand back its events to be recorded later."""
        events, self.events = self.events, []
        anchor, self.anchor = self.anchor, None
        self.buffering += 1
        try:
            return run(), self.events
        finally:
            self.events, self.anchor = events, anchor
            self.buffering -= 1

    def play(self, events: Iterable[Event], releases: int) -> None:
        for event in events:
            when = self.conditions.both(event.when, self.pc)
            self._add(replace(event, when=when, releases=event.releases & releases & self.releases))

    def _record(
        self,
        kind: Kind,
        node: tree.Node,
        slot: Slot | None = None,
        cause: Cause = Cause.READ,
        message: str = "",
        releases: int = EVERY_RELEASE,
    ) -> None:
        if self.quiet:
            return
        if is_stand_in(node):
            node = next((n for n in reversed(self.callers) if not is_stand_in(n)), self.entry.name)
        outer = self.callers[0] if self.callers else node
        releases &= self.releases
        if slot:
            releases &= _where_an_input(slot)
        self._add(Event(kind, self.pc, releases, node, outer, slot, cause, message))

    def _add(self, event: Event) -> None:
        if not event.releases or event.when == NEVER:
            return
        if event.kind is Kind.BREAK and not self.buffering:
            self._cut(event)
            return
        self.events.append(event)
        if event.slot and event.releases == _where_an_input(event.slot) and not self.buffering:
            if event.kind is Kind.REALIZE:
                event.slot.realized = self.conditions.either(event.slot.realized, event.when)
            elif event.kind is Kind.USE:
                event.slot.used = self.conditions.either(event.slot.used, event.when)

    def _cut(self, event: Event) -> None:
        """Dynamo ends the graph before the entry function's own call, or gives up on its frame."""
        if self.entry_frame is None:  # in a decorator: Dynamo goes on to the function itself
            return
        if event.releases == EVERY_RELEASE:
            self.broken = self.conditions.either(self.broken, event.when)
        at = len(self.events) if self.anchor is None else self.anchor
        inserted = [*self._kept_views(event, at), event]
        if given_up := event.releases & (self.unresumable | self._stuck_in_loop()):
            message = f"{event.message} where Dynamo cannot resume, so no graph is captured"
            inserted.insert(0, replace(event, message=message, releases=given_up, total=True))
        self.events[at:at] = inserted
        if self.anchor is not None:
            self.anchor += len(inserted)

    def _stuck_in_loop(self) -> int:
        """Dynamo looks ahead for the loop's jump back, and stops looking at a `return`."""
        if self.loop is None:
            return 0
        jumps = (
            node
            for node in tree.walk(*self.loop.body, scopes=False)
            if node.start >= self.statement.start
            and (isinstance(node, tree.Return) or getattr(node, "kind", "") == "continue")
        )
        if isinstance(next(jumps, None), tree.Return) and lays_out_loops_in_order(self.python):
            return ~Behaviour.LOOPS_RESUME_TO_RETURN.mask
        return EVERY_RELEASE

    def _kept_views(self, cut: Event, at: int) -> list[Event]:
        """Uses of the subscripts that the code after a graph break still needs."""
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
        _, events = self.captured(lambda: self.use(kept, cut.node))
        return [each.only_on(cut.releases) for each in events]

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
            operands = self.views[value].operands
            if self.pc == ALWAYS and self.releases == EVERY_RELEASE and not self.buffering:
                del self.views[value]
            self.use(operands, node)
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
        if not self.quiet and any(map(self.is_open, tensors_in(operands))):
            self.views[result] = View(operands, self.statement, len(self.events))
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

    def hand_back(self, values: list[Value], node: tree.Node) -> None:
        """Where all that a graph ends with are tensors, even an untouched input is its output."""
        outer, conditions = self.pc, self.conditions
        where = conditions.without(outer, self.side_effects)
        for value in values:
            options = value.options if isinstance(value, Choice) else [(ALWAYS, value)]
            for condition, option in options:
                if not isinstance(option, Tensor):
                    where = conditions.without(where, condition)
        self.pc = where
        self.use(values, node)
        self.pc = outer

    def is_open(self, value: Value) -> bool:
        if isinstance(value, Tensor) and value.slot:
            return self.conditions.without(self.pc, value.slot.used) != NEVER
        return value in self.views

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

    def may_break(self, message: str, node: tree.Node) -> None:
        self._record(Kind.MAY_BREAK, node, message=message)

    def graph_break(self, message: str, node: tree.Node, on: int = EVERY_RELEASE) -> None:
        self._record(Kind.BREAK, node, message=message, releases=on)

    def unsupported(self, construct: str, node: tree.Node) -> None:
        """Record a construct that breaks the graph on the releases, if any, that lack it."""
        if construct in UNSUPPORTED:
            name = construct if " " in construct else f"`{construct.removeprefix('builtins.')}`"
            self.graph_break(f"{name} breaks the graph", node, UNSUPPORTED[construct])

    @contextmanager
    def cannot_resume(self, releases: int = EVERY_RELEASE) -> Iterator[None]:
        """Code after which Dynamo cannot resume, if it stands in the entry function itself."""
        before = self.unresumable
        if self.frame is self.entry_frame:
            self.unresumable |= releases
        try:
            yield
        finally:
            self.unresumable = before

    def break_before_statement(self, message: str, node: tree.Node) -> None:
        """Record something that Dynamo cannot resume after, so that it backs up."""
        anchor = self.anchor
        self.anchor = self.statement_events if anchor is None else anchor
        self.graph_break(message, node)
        self.anchor = anchor if anchor is None else self.anchor

    def fail(self) -> None:
        """This path raises."""
        if self.catching:
            self.raised = self.conditions.either(self.raised, self.pc)
        elif self.pc != NEVER:
            self.failures.append(self.pc)
        self.pc = NEVER

    def rejoin(self, where: Condition) -> None:
        """Go on wherever the code was entered and not left, even on the paths that raised.

        Those are ruled out at the end. Carrying every check along would swell each condition.
        """
        if self.pc != NEVER and not self.catching:
            self.pc = where

    def present(self, value: Value, missing: Const = NONE) -> Value:
        """A value that is about to be operated on: the paths on which it is missing raise."""
        value = self.narrow(value)
        if not isinstance(value, Choice):
            return value
        kept: Options = []
        for condition, option in value.options:
            if isinstance(option, Const) and option.value is missing.value:
                self.require(self.conditions.negate(condition))
            else:
                kept.append((condition, option))
        return value if len(kept) == len(value.options) else self.join(kept)

    def require(self, condition: Condition) -> None:
        """The paths on which a condition fails raise; unless that is all of them."""
        outer, holds = self.pc, self.conditions.both(self.pc, condition)
        if holds != NEVER and (self.catching or not self.quiet):
            self.pc = self.conditions.without(outer, condition)
            self.fail()
            self.pc = holds if self.catching else outer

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


def _where_an_input(slot: Slot) -> int:
    only = Behaviour.WEIGHTS_ARE_INPUTS if slot.kind == "weight" else slot.only
    return only.mask if only else EVERY_RELEASE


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
