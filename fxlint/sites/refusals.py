"""Cases that the code itself refuses, by `raise`, `assert` or an exit, and that reach no site.

The evaluator carries such paths along, which keeps its conditions small. So after
`else: raise ValueError(mode)` a variable may still seem to hold its old value.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from fxlint.evaluator import limits
from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition
from fxlint.evaluator.errors import Error
from fxlint.evaluator.paths import Raised
from fxlint.evaluator.values import Ext, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine

T = TypeVar("T")
_EXITS = frozenset({"sys.exit", "os._exit", "os.abort", "builtins.exit", "builtins.quit"})
_EXITS |= {"pytest.skip", "pytest.xfail", "pytest.fail"}


def note_exit(ev: Machine, callee: Value, node: tree.Node) -> None:
    """Take note of a call, if it never returns."""
    name = callee.name if isinstance(callee, Ext) else getattr(callee, "imported", "")
    if name in _EXITS and not (ev.catching or ev.past):
        ev.failures.append(Raised(ev.pc, Error("SystemExit"), node))


def surviving(ev: Machine, cases: Sequence[tuple[Condition, T]]) -> list[tuple[Condition, T]]:
    """Those that are not refused. If all are, the code was probably misread, and all are kept."""
    kept = [each for each in cases if len(cases) > 1 and not _is_refused(ev, each[0])]
    return kept or list(cases)


def decided(ev: Machine, test: Condition) -> Condition:
    """A test, or its only outcome that is not refused."""
    (_, outcome), *others = surviving(ev, [(test, ALWAYS), (ev.conditions.negate(test), NEVER)])
    return test if others else outcome


def _is_refused(ev: Machine, case: Condition) -> bool:
    conditions = ev.conditions
    # Any other error rests on our own reading, such as that an attribute is still None.
    written = (
        e.when
        for e in ev.failures
        if isinstance(e.node, (tree.Raise, tree.Assert))
        or getattr(e.error, "name", "") == "SystemExit"
    )

    def is_covered() -> bool:
        own = conditions.support(case) & ~conditions.support(ev.pc)
        related = [each for each in written if conditions.support(each) & own]
        return bool(related) and not ev.can(conditions.without(case, conditions.any_of(related)))

    try:
        return bool(ev.failures) and ev.bounded(1, limits.QUESTION_WORK, is_covered)
    except limits.OverBudget:
        return False
