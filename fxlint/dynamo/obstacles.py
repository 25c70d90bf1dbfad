"""Every break that a call can meet first, and whether a call can avoid it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from fxlint.dynamo.events import Event, Kind
from fxlint.dynamo.prediction import Break, Note, Obstacle
from fxlint.evaluator.conditions import NEVER, Condition, Conditions
from fxlint.evaluator.limits import OverBudget
from fxlint.syntax import tree

_MOST = 8
_GUARDS = (tree.If, tree.IfExp, tree.While, tree.For, tree.Try, tree.Match, tree.Comprehension)


def obstacles(
    events: Sequence[Event], conditions: Conditions, valid: Condition
) -> tuple[Obstacle, ...]:
    """`events` are those of one release, and `valid` is where the function does not raise."""
    found: list[tuple[Break, Condition, tuple[str, ...], Note | None]] = []
    doubts: list[Event] = []
    unbroken = avoidable = valid
    suspected = NEVER
    conditions.extend_budget()
    with suppress(OverBudget):
        for event in events:
            if event.kind in (Kind.DOUBT, Kind.MAY_BREAK):
                doubts.append(event)
            if event.kind is not Kind.BREAK or not event.cut or event.total:
                continue
            where = conditions.both(unbroken, event.when)
            if where == NEVER or len(found) == _MOST:
                continue
            doubt = _doubt(event, [each for each in doubts if conditions.meet(each.when, where)])
            if doubt and conditions.implies(where, suspected):
                continue  # it is neither certain nor the first
            suspected = conditions.either(suspected, where)
            found.append((event.cut, where, conditions.describe(event.when, valid), doubt))
            if doubt is None:
                avoidable = unbroken = conditions.without(unbroken, where)
    # Where both sides of a branch break, the call must fail, and the likelier side is to blame.
    firm = [each for each in found if each[3] is None] if avoidable == NEVER else []
    blamed = max(firm, key=lambda each: (not each[2], conditions.chance(each[1])), default=None)
    return tuple(Obstacle(each[0], each[2], each[3], each is blamed) for each in found)


def _doubt(event: Event, before: list[Event]) -> Note | None:
    """A doubt about some value matters only if a value decides whether the break is reached."""
    assert event.cut
    if not event.cut.sure:
        return event.cut
    chain = (*event.cut.callers, event.cut.node)
    near = (each for each in before if each.node in chain or each.is_general)
    if first := next(near, None):
        return first.note
    return before[0].note if before and any(map(_is_guarded, chain)) else None


def _is_guarded(node: tree.Node) -> bool:
    """Whether a statement around a node decides if it runs."""
    for each in tree.walk(*node.piece.statements):
        if isinstance(each, _GUARDS) and each.start <= node.start and node.end <= each.end:
            test = getattr(each, "test", None)
            if not (test and test.start <= node.start and node.end <= test.end):
                return True
    return False
