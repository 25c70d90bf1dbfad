"""Tell, part of the way through a trace, that it can no longer prove a reorder.

A note needs an input that takes its place ahead of one declared before it, with nothing guessed
until then. Most `forward(self, x, mask=None)` methods rule that out in their first line.
"""

from __future__ import annotations

from fxlint.dynamo.events import Event, Kind
from fxlint.dynamo.profiles import EVERY_RELEASE
from fxlint.dynamo.tensor import Slot
from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition, Conditions


class InOrder(Exception):
    """Ends a trace whose remainder could not give a note."""


class OrderWatch:
    def __init__(self, conditions: Conditions, passed: dict[Slot, Condition]) -> None:
        self.conditions = conditions
        self.passed = passed  # the tensor parameters as declared, and where each is given
        self.placed: dict[Slot, dict[int, Condition]] = {}  # where, on each set of releases
        self.over = NEVER  # where nothing more is proven: after a guess, or the graph's end
        self.overtaken = False

    def notice(self, event: Event) -> bool:
        """Take in an event. False if it has no bearing on the order."""
        conditions, slot = self.conditions, event.slot
        if self.overtaken or (slot is not None and slot not in self.passed):
            return False
        if slot is not None and event.kind is Kind.REALIZE:
            new = conditions.without(event.when, self.over)
            new = conditions.both(new, self._unplaced(slot, event.releases))
            for earlier in list(self.passed)[: list(self.passed).index(slot)]:
                self.overtaken |= conditions.meet(new, self._unplaced(earlier, event.releases))
            places = self.placed.setdefault(slot, {})
            places[event.releases] = conditions.either(
                places.get(event.releases, NEVER), event.when
            )
            return True
        if event.kind in (Kind.USE, Kind.DOUBT) or event.releases != EVERY_RELEASE:
            return False
        # A guess about what may yet turn out to be no tensor would not be made a second time.
        if all(map(_is_tensor, [*self.placed, *filter(None, [slot])])):
            self.over = conditions.either(self.over, event.when)
        return True

    def is_settled(self, returned: Condition) -> bool:
        """Whether on each path that goes on, at most one parameter is still without a place."""
        conditions = self.conditions
        # Were one of them None or a number, the others might be met on another path.
        if len(self.passed) > 2 and not all(map(_is_tensor, self.placed)):
            return False
        none, one = conditions.without(conditions.without(ALWAYS, self.over), returned), NEVER
        for slot in self.passed:
            unplaced = self._unplaced(slot, EVERY_RELEASE)
            if self.overtaken or conditions.meet(one, unplaced):
                return False
            one = conditions.either(one, conditions.both(none, unplaced))
        return True

    def _unplaced(self, slot: Slot, releases: int) -> Condition:
        """Where it is given, and on one of these releases may have no place yet."""
        places = self.placed.get(slot, {}).items()
        placed = self.conditions.any_of(where for on, where in places if not releases & ~on)
        return self.conditions.without(self.passed[slot], placed)


def _is_tensor(slot: Slot) -> bool:
    """Whether it is known to be one, or has been used as one and tested for nothing else."""
    seen = slot.evidence
    if seen is None:
        return True
    return seen == {"member"} or ("tensor" in seen and seen.isdisjoint({"other", "optional"}))
