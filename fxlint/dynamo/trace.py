"""The state of one trace: its budgets, and what it has looked up so far."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from fxlint.dynamo.conditions import ALWAYS, Condition, Conditions, OverBudget
from fxlint.dynamo.inputs import Inputs
from fxlint.dynamo.odds import LIKELY, UNLIKELY
from fxlint.dynamo.prediction import Effort, Note
from fxlint.dynamo.profiles import EVERY_RELEASE
from fxlint.dynamo.values import (
    Slot,
    Value,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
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


class Trace(Inputs):
    def __init__(
        self, resolver: Resolver, python: str, entry: tree.Function, effort: Effort
    ) -> None:
        super().__init__(Conditions(self._settles), python, entry)
        self.resolver = resolver
        self.dynamic = False
        self.passed: dict[Slot, Condition] = {}  # the tensor parameters, and where each is given
        self.sized: set[Slot] = set()
        self.entered = False  # the entry function has been reached, through its decorators
        self.active: list[tuple[tree.Function, Condition]] = []
        self.repeating = 0  # inside loops of unknown length
        self.memo: dict[Hashable, Value] = {}  # globals, classes and other values with an identity
        self.outside: set[Value] = set()  # lists and dicts that were made before the trace

        self.effort, self.steps = effort, 0
        self.limit, work = _BUDGETS[effort]
        self.conditions.extend_budget(work)
        self.exhaustive = True
        self.hurried = False  # each new unknown is taken to have its likelier value
        self.gave_up: Note | None = None  # why this trace, or the one before it, was cut short

        # What the trace depended on: pieces parsed, and searches of the text with their answers.
        self.read: set[Piece] = set()
        self.searches: dict[tuple[Callable[[Any], object], object], object] = {}

    def step(self) -> None:
        self.steps += 1
        if self.steps > self.limit:
            raise OverBudget("there is too much code to follow")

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

    def search(self, search: Callable[[In], Out], where: In) -> Out:
        if (search, where) not in self.searches:
            self.searches[search, where] = search(where)
        return cast(Out, self.searches[search, where])

    def reset(self) -> None:
        """Come back to the entry function after the trace was cut short."""
        self.pc, self.releases, self.anchor, self.callers = ALWAYS, EVERY_RELEASE, None, []
        self.quiet = self.buffering = self.steps = 0

    def _settles(self, chance: float) -> bool:
        """Whether to take a new unknown for decided, instead of following both of its cases."""
        if self.hurried:
            return True
        lopsided = not UNLIKELY < chance < LIKELY
        if self.effort is Effort.FULL or not lopsided or self.frame is self.entry_frame:
            return False
        self.exhaustive = False
        return True
