"""Record events in order, and graph breaks at the place to which Dynamo backs up."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from fxlint.dynamo.break_table import Kind as BreakKind
from fxlint.dynamo.events import Event, Kind
from fxlint.dynamo.in_order import InOrder, OrderWatch
from fxlint.dynamo.prediction import Break, Cause
from fxlint.dynamo.profiles import EVERY_RELEASE, UNSUPPORTED, Behaviour, lays_out_loops_in_order
from fxlint.dynamo.settings import Settings
from fxlint.dynamo.tensor import Slot
from fxlint.evaluator.conditions import NEVER
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.evaluator.scopes import Frame

T = TypeVar("T")
_NOTHING = nullcontext()


class _On:
    """Written out, as each operation needs several, and `contextmanager` is slow."""

    __slots__ = ("before", "recorder", "releases")

    def __init__(self, recorder: Recorder, releases: int) -> None:
        self.recorder, self.releases = recorder, releases

    def __enter__(self) -> None:
        self.before = self.recorder.releases
        self.recorder.releases &= self.releases

    def __exit__(self, *_: object) -> None:
        self.recorder.releases = self.before


class Recorder(ABC):
    def __init__(self, ev: Machine, python: str, entry: tree.Function) -> None:
        self.ev = ev
        self.python = python
        self.entry = entry
        self.settings = Settings()
        self.events: list[Event] = []
        self.releases = EVERY_RELEASE  # those on which what we now trace happens
        # The releases that are asked about, less those on which the code takes another path.
        self.valid_on = EVERY_RELEASE
        self.buffering = 0
        self.broken = NEVER  # where the graph has ended on each of them
        self.callers: list[tree.Node] = []  # the calls that lead here from the entry function
        # Where the entry function stands, which decides where a break would cut its graph.
        self.entry_frame: Frame | None = None
        self.statement: tree.Node = entry
        self.statement_events = 0  # how many came before that statement
        self.anchor: int | None = None  # how many came before its present call
        self.backing_up: list[Event] = []  # what ending the graph before its `try` would add
        self.loop: tree.For | tree.While | None = None
        self.watch: OrderWatch | None = None  # where only a proven reorder is of interest
        self.unresumable = 0  # the releases on which a break here has Dynamo give up the function

    def on(self, releases: int) -> _On:
        """What is traced inside the `with` happens only on these releases."""
        return _On(self, releases)

    def operation(self) -> AbstractContextManager[None]:
        """One call: a graph break anywhere inside it ends the graph before it."""
        if self.anchor is not None or self.ev.past or self.buffering:
            return _NOTHING
        return self._outermost_operation()

    @contextmanager
    def _outermost_operation(self) -> Iterator[None]:
        self.anchor = len(self.events)
        try:
            yield
        finally:
            self.anchor = None

    @contextmanager
    def cannot_resume(self, releases: int = EVERY_RELEASE) -> Iterator[None]:
        """Code after which Dynamo cannot resume, if it stands in the entry function itself."""
        before = self.unresumable
        if self.ev.frame is self.entry_frame:
            self.unresumable |= releases
        try:
            yield
        finally:
            self.unresumable = before

    def captured(self, run: Callable[[], T]) -> tuple[T, list[Event]]:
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
            if event.releases & releases & self.releases:
                when = self.ev.conditions.both(event.when, self.ev.pc)
                event = event if when == event.when else replace(event, when=when)
                self._add(event.only_on(releases & self.releases))

    def may_break(self, message: str, node: tree.Node) -> None:
        self._record(Kind.MAY_BREAK, node, message=message)

    def unsure_of_all(self, message: str, node: tree.Node) -> None:
        self.may_break(message, node)
        self.events[-1].is_general = True

    def graph_break(
        self,
        what: str,
        node: tree.Node,
        kind: BreakKind,
        on: int = EVERY_RELEASE,
        sure: bool = True,
    ) -> None:
        if not self.ev.past:
            what, node = "this layer" if is_stand_in(node) else what, self._visible(node)
            callers = tuple(n for n in self.callers if not is_stand_in(n) and n is not node)
            message = f"{what} {'breaks' if sure else 'probably breaks'} the graph"
            cut = Break(message, node, what, kind, callers, sure)
            outer, on = self.callers[0] if self.callers else node, on & self.releases
            self._add(Event(Kind.BREAK, self.ev.pc, on, node, outer, message=message, cut=cut))

    def unsupported(self, construct: str, node: tree.Node) -> None:
        """Record a construct that breaks the graph on the releases, if any, that lack it."""
        if construct in UNSUPPORTED:
            what = construct if " " in construct else f"`{construct.removeprefix('builtins.')}`"
            self.graph_break(what, node, BreakKind.UNSUPPORTED, UNSUPPORTED[construct])

    @contextmanager
    def backing_up_to_statement(self) -> Iterator[None]:
        """For a break that Dynamo cannot resume after."""
        anchor = self.anchor
        self.anchor = self.statement_events if anchor is None else anchor
        yield
        self.anchor = anchor if anchor is None else self.anchor

    def _visible(self, node: tree.Node) -> tree.Node:
        """What happens in a stand-in happens at the call of it."""
        if not is_stand_in(node):
            return node
        return next((n for n in reversed(self.callers) if not is_stand_in(n)), self.entry.name)

    def _where_an_input(self, slot: Slot) -> int:
        return slot.releases & self.settings.inputs_on(slot.kind)

    def _record(
        self,
        kind: Kind,
        node: tree.Node,
        slot: Slot | None = None,
        cause: Cause = Cause.READ,
        message: str = "",
        releases: int = EVERY_RELEASE,
    ) -> None:
        if self.ev.past:
            return
        node = self._visible(node)
        outer = self.callers[0] if self.callers else node
        releases &= self.releases
        if slot:
            releases &= self._where_an_input(slot)
        self._add(Event(kind, self.ev.pc, releases, node, outer, slot, cause, message))

    def _add(self, event: Event) -> None:
        if not event.releases or event.when == NEVER:
            return
        if event.kind is Kind.BREAK and not self.buffering:
            self._cut(event)
            return
        self.events.append(event)
        self._notice(event)
        if event.slot and not self.buffering and event.releases == self._where_an_input(event.slot):
            if event.kind is Kind.REALIZE:
                event.slot.realized = self.ev.conditions.either(event.slot.realized, event.when)
            elif event.kind is Kind.USE:
                event.slot.used = self.ev.conditions.either(event.slot.used, event.when)

    def _cut(self, event: Event) -> None:
        """Dynamo ends the graph before the entry function's own call, or gives up on its frame."""
        if self.entry_frame is None and not self.settings.get("fullgraph"):
            return  # in a decorator: Dynamo goes on to the function itself
        if not self.valid_on & ~event.releases and self._is_last(event):
            self.broken = self.ev.conditions.either(self.broken, event.when)
        at = len(self.events) if self.anchor is None else self.anchor
        outputs = [
            replace(each, when=self.ev.conditions.both(each.when, event.when)).only_on(
                event.releases
            )
            for each in self.backing_up
        ]
        inserted = [*self._kept_views(event, at), *outputs, event]
        if given_up := event.releases & (self.unresumable | self._stuck_in_loop()):
            assert event.cut
            message = f"{event.message} where Dynamo cannot resume, so the function gets no graph"
            cut = replace(event.cut, message=message)
            inserted.insert(0, replace(event, cut=cut, releases=given_up, total=True))
        self.events[at:at] = inserted
        if self.anchor is not None:
            self.anchor += len(inserted)
        if self.watch and outputs:  # they go in among the events that it has seen
            self.watch.overtaken = True
        self._notice(event)

    def _is_last(self, event: Event) -> bool:
        """Under `fullgraph=True`, a doubtful break must not hide a certain one after it."""
        if not self.settings.get("fullgraph"):
            return True
        doubts = (each for each in self.events if each.kind in (Kind.DOUBT, Kind.MAY_BREAK))
        return bool(event.cut and event.cut.sure) and not any(doubts)

    def _notice(self, event: Event) -> None:
        if self.watch and not self.buffering and self.watch.notice(event):
            self.stop_if_in_order()

    def stop_if_in_order(self) -> None:
        frame = self.entry_frame
        if self.watch and frame and not self.backing_up and not self.watch.overtaken:
            # After a `return`, a decorator may still place the parameters.
            is_last = not self.ev.active or self.ev.active[0][0] is self.entry
            returned = (where for where, _ in frame.returns if is_last)
            if self.watch.is_settled(self.ev.conditions.any_of(returned)):
                raise InOrder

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

    @abstractmethod
    def _kept_views(self, cut: Event, at: int) -> list[Event]:
        """Uses of the subscripts that the code after a graph break still needs."""
