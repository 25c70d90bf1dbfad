"""How much each piece of work may cost, and where it is said that one was given up."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

from fxlint.consumers import limits
from fxlint.consumers.graphs import Graph
from fxlint.consumers.outside import Outside
from fxlint.consumers.search import reachable
from fxlint.consumers.usage import UNPARSED, Origin, Unfollowed, Usage
from fxlint.evaluator.host import Host
from fxlint.evaluator.limits import OverBudget
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import Item, Value
from fxlint.syntax import tree
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.syntax.outline import Piece

_NO_CEILING = 1 << 60


class Budgets(Host):
    usage: Usage | None = None  # of the backend that is running
    statement: tree.Node  # the one that is running
    spent = 0  # steps, towards TOTAL_STEPS
    chain: tuple[tree.Node, ...] = ()  # the put-off calls of which each led to the next, and here
    _ceiling = _NO_CEILING  # past so many steps, only the calls that are needed are followed
    _is_idle = False  # the last round of a loop showed nothing new

    def __init__(self) -> None:
        self.loops: list[Hashable] = []
        self.callers: list[tree.Node] = []  # the calls that lead here, but for those in stand-ins
        self.gave_up: list[Unfollowed] = []  # outside any backend
        self._running: list[tuple[object, ...]] = []
        self._news: set[Hashable] = set()

    def takes_over(self, node: tree.Stmt) -> bool:
        if not is_stand_in(node):
            self.statement = node
        if self.usage is None and len(self._running) <= 1:
            self.spent = 0
        return False

    def work_out(self, work: Callable[[], Value], put_off: Outside) -> Value:
        ev = self.ev
        saved = ev.pc, ev.catching, ev.rounds, ev.past, self.statement
        ev.pc, ev.catching, ev.rounds = put_off.when, 0, []
        ev.past += put_off.is_global
        ceiling = self._ceiling
        self._ceiling = min(ceiling if self.usage else _NO_CEILING, self.spent + limits.SIDE_STEPS)
        chain, self.chain = self.chain, put_off.chain or self.chain
        try:
            return self.unit(lambda: work().forced(ev), put_off.node or self.statement)
        finally:
            ev.pc, ev.catching, ev.rounds, ev.past, self.statement = saved
            self._ceiling, self.chain = ceiling, chain

    def unit(self, run: Callable[[], Value], node: tree.Node, given: Sequence[Value] = ()) -> Value:
        """Do a piece of work on a budget of its own. If it is given up, its result is unknown."""
        ev, loops, callers = self.ev, len(self.loops), len(self.callers)

        def counted() -> Value:
            start = ev.steps
            try:
                return run()
            except (RecursionError, Unreadable) as error:
                is_deep = isinstance(error, RecursionError)
                raise OverBudget("it nests too deeply" if is_deep else f"it {UNPARSED}") from None
            finally:
                work = limits.UNIT_CONDITIONS - ev.conditions.spare()
                self.spent += ev.steps - start + work // limits.CONDITIONS_PER_STEP

        try:
            return ev.bounded(limits.UNIT_STEPS, limits.UNIT_CONDITIONS, counted)
        except OverBudget as error:
            del self.loops[loops:], self.callers[callers:]
            self.give_up(given, node, f"this was not followed to its end: {error}")
            return Outside()

    def give_up(self, given: Sequence[Value], node: tree.Node, cause: str) -> None:
        node = self.blame(node)
        usages = [each.usage for each in reachable(given) if isinstance(each, Graph)]
        for usage in [*usages, *filter(None, [self.usage])]:
            usage.give_up(node, cause)
        if self.usage is None:
            self.gave_up.append(Unfollowed(node, cause))

    def unreadable(self, piece: Piece, error: Unreadable) -> None:
        where = f"`{piece.name}`" if piece.name else "a definition"
        self.give_up((), self.statement, f"{where}, which this needs, {UNPARSED}")

    def blame(self, node: tree.Node) -> tree.Node:
        """The user's own line for something that happens in a stand-in."""
        return self.callers[-1] if is_stand_in(node) and self.callers else node

    def note_news(self, what: Hashable) -> None:
        self._news.add(what)

    @property
    def round(self) -> Origin | None:
        """The representative that the innermost loop over a graph's inputs or nodes is at."""
        return next((e for e in reversed(self.ev.rounds) if isinstance(e, Origin)), None)

    def loop_round(self, node: tree.For | tree.While, run: Callable[[], Value]) -> None:
        news, loops = len(self._news), self.loops
        loops.append(node)
        run()
        loops.pop()
        self._is_idle = len(self._news) == news

    def generate(self, kind: str, run: Callable[[], list[Item]]) -> list[Item]:
        loops, self._is_idle = self.loops, True
        loops.append(object())
        items = run()
        loops.pop()
        return items
