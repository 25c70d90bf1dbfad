"""Conditions under which things happen, as binary decision diagrams.

Both sides of an undecided branch are followed, each under its condition. Equal conditions
are the same number, so the branches merge again for free, however many there are in a row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

from fxlint.evaluator.limits import CONDITION_WORK, OverBudget

Condition = int
NEVER: Condition = 0
ALWAYS: Condition = 1

# Rough chances of an unknown. They only rank outcomes.
LIKELY, EVEN, UNLIKELY = 0.85, 0.45, 0.15
_ABOVE = 1 << 24  # added to the level of a pervasive unknown
_SPREAD = 1_000_000_007  # more than there can be conditions


@dataclass(slots=True)
class Unknown:
    """One yes-or-no fact that the source does not settle."""

    odds: float  # a rough chance that it holds; it only ranks the outcomes
    holds: str  # as source text
    fails: str


class Conditions:
    def __init__(self, settles: Callable[[float], bool] = lambda _: False) -> None:
        self.settles = settles
        self.unknowns: dict[int, Unknown] = {}  # by level
        # A later unknown sits above the earlier ones, so that adding it to a condition is cheap.
        # For each condition: its top unknown, and the conditions where that fails and holds.
        # These are plain numbers, and so are the keys, as the collector would walk tuples.
        self._top, self._low, self._high = [-1, -1], [NEVER, ALWAYS], [NEVER, ALWAYS]
        self._unique: dict[int, Condition] = {}  # by those three, where the second is even
        self._both: dict[int, Condition] = {}  # by the two conditions
        self._meet: dict[int, bool] = {}
        self._chance: dict[Condition, float] = {NEVER: 0.0, ALWAYS: 1.0}
        self._support: dict[Condition, int] = {NEVER: 0, ALWAYS: 0}
        self._described: dict[tuple[Condition, Condition], tuple[str, ...]] = {}
        self.limit = CONDITION_WORK

    def new(self, odds: float, holds: str, fails: str, pervasive: bool = False) -> Condition:
        """One that is `pervasive` bears on much of the code, and stays above all that are not.

        Otherwise each diagram would have to remember, all the way down, what it decides.
        """
        if self.settles(odds):
            return ALWAYS if odds >= 0.5 else NEVER
        level = len(self.unknowns) + _ABOVE * pervasive
        self.unknowns[level] = Unknown(odds, holds, fails)
        return self._node(level, NEVER, ALWAYS)

    def release(self) -> None:
        """End their use. The tables are large, and a run is full of cycles that would keep them."""
        vars(self).clear()

    def combined(self) -> int:
        """How many pairs of conditions have been combined, on whatever budget."""
        return len(self._both) + len(self._meet)

    def spare(self) -> int:
        """How many more pairs of conditions may be combined."""
        return self.limit - len(self._both)

    def extend_budget(self, work: int = CONDITION_WORK) -> None:
        self.limit = len(self._both) + work

    def _node(self, unknown: int, low: Condition, high: Condition) -> Condition:
        """A condition is made together with its opposite, which differs in the last bit."""
        if flipped := low & 1:
            low, high = low ^ 1, high ^ 1
        new = len(self._top)
        found = self._unique.setdefault((unknown * _SPREAD + low) * _SPREAD + high, new)
        if found == new:
            self._top += unknown, unknown
            self._low += low, low + 1
            self._high += high, high ^ 1
        return found + flipped

    def negate(self, a: Condition) -> Condition:
        return a ^ 1

    def both(self, a: Condition, b: Condition) -> Condition:
        if a > b:
            a, b = b, a
        if a <= ALWAYS:
            return b if a else NEVER
        if a ^ b <= 1:
            return a if a == b else NEVER
        found = self._both.get(key := b * b + a)
        if found is None:
            if len(self._both) > self.limit:
                raise OverBudget("there are too many branches to follow")
            top, other, lows, highs = self._top[a], self._top[b], self._low, self._high
            if top == other:
                a0, a1, b0, b1 = lows[a], highs[a], lows[b], highs[b]
                low, high = a0 and b0 and self.both(a0, b0), a1 and b1 and self.both(a1, b1)
            else:
                if other > top:
                    top, a, b = other, b, a
                a0, a1 = lows[a], highs[a]
                low = self.both(a0, b) if a0 > ALWAYS else a0 and b
                high = self.both(a1, b) if a1 > ALWAYS else a1 and b
            found = self._both[key] = low if low == high else self._node(top, low, high)
        return found

    def meet(self, a: Condition, b: Condition) -> bool:
        """Whether `both` would not be NEVER. This builds nothing, and stops at the first case."""
        if a > b:
            a, b = b, a
        if a <= ALWAYS:
            return a == ALWAYS
        if a ^ b <= 1:
            return a == b
        found = self._meet.get(key := b * b + a)
        if found is None:
            self.limit -= 1
            if len(self._both) > self.limit:
                raise OverBudget("there are too many branches to follow")
            top, other, lows, highs = self._top[a], self._top[b], self._low, self._high
            a0, a1 = (lows[a], highs[a]) if top >= other else (a, a)
            b0, b1 = (lows[b], highs[b]) if other >= top else (b, b)
            found = self._meet[key] = self.meet(a0, b0) or self.meet(a1, b1)
        return found

    def implies(self, a: Condition, b: Condition) -> bool:
        return not self.meet(a, b ^ 1)

    def either(self, a: Condition, b: Condition) -> Condition:
        return self.both(a ^ 1, b ^ 1) ^ 1 if a and b else a or b

    def without(self, a: Condition, b: Condition) -> Condition:
        return self.both(a, b ^ 1) if b else a

    def any_of(self, conditions: Iterable[Condition]) -> Condition:
        return reduce(self.either, conditions, NEVER)

    def chance(self, a: Condition) -> float:
        found = self._chance.get(a)
        if found is None:
            unknown, low, high = self._top[a], self._low[a], self._high[a]
            odds = self.unknowns[unknown].odds
            found = self._chance[a] = odds * self.chance(high) + (1 - odds) * self.chance(low)
        return found

    def support(self, a: Condition) -> int:
        """The unknowns that a condition depends on, as one bit each."""
        found = self._support.get(a)
        if found is None:
            unknown, low, high = self._top[a], self._low[a], self._high[a]
            found = self._support[a] = (
                1 << unknown % _ABOVE | self.support(low) | self.support(high)
            )
        return found

    def likeliest(self, a: Condition) -> dict[int, bool]:
        """Values for some unknowns that make a condition hold, whatever the others are."""
        chosen = {}
        while a > ALWAYS:
            unknown, low, high = self._top[a], self._low[a], self._high[a]
            odds = self.unknowns[unknown].odds
            taken = high != NEVER and odds * self.chance(high) >= (1 - odds) * self.chance(low)
            chosen[unknown] = taken
            a = high if taken else low
        return chosen

    def holds(self, a: Condition, chosen: dict[int, bool]) -> bool:
        """Whether a condition holds when each unknown that is not chosen has its likelier value."""
        while a > ALWAYS:
            unknown, low, high = self._top[a], self._low[a], self._high[a]
            taken = chosen[unknown] if unknown in chosen else self.unknowns[unknown].odds >= 0.5
            a = high if taken else low
        return a == ALWAYS

    def describe(self, a: Condition, given: Condition) -> tuple[str, ...]:
        """A few facts, as source text, that are enough for `a` wherever `given` holds."""
        if (a, given) not in self._described:
            self._described[a, given] = self._describe(a, given)
        return self._described[a, given]

    def _describe(self, a: Condition, given: Condition) -> tuple[str, ...]:
        otherwise = self.without(given, a)
        chosen = self.likeliest(a) if otherwise else {}
        # Try to do without the facts that surprise least, and of those the latest.
        for unknown in sorted(chosen, key=lambda u: (-self._odds(u, chosen[u]), -(u % _ABOVE))):
            rest = {u: value for u, value in chosen.items() if u != unknown}
            if not self._possible(otherwise, rest):
                chosen = rest
        facts = ((self.unknowns[u], chosen[u]) for u in sorted(chosen, key=lambda u: u % _ABOVE))
        return tuple(dict.fromkeys(fact.holds if value else fact.fails for fact, value in facts))

    def _odds(self, unknown: int, value: bool) -> float:
        odds = self.unknowns[unknown].odds
        return odds if value else 1 - odds

    def _possible(self, a: Condition, chosen: dict[int, bool]) -> bool:
        top, lows, highs, pending, seen = self._top, self._low, self._high, [a], {NEVER}
        while pending:
            a = pending.pop()
            while a not in seen:
                if a == ALWAYS:
                    return True
                seen.add(a)
                unknown, a, high = top[a], lows[a], highs[a]
                if unknown not in chosen:
                    pending.append(high)
                elif chosen[unknown]:
                    a = high
        return False
