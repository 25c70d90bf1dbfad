"""Cases that the code itself refuses, by `raise`, `assert` or an exit, and that reach no site.

The evaluator carries such paths along, which keeps its conditions small. So after
`assert not (export and fused)` both may still seem to hold.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, TypeVar

from fxlint.evaluator import limits
from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition
from fxlint.evaluator.errors import Error
from fxlint.evaluator.paths import Raised
from fxlint.evaluator.values import Ext, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder

T = TypeVar("T")
_EXIT, _LAPSED = Error("SystemExit"), Error("")
_EXITS = frozenset({"sys.exit", "os._exit", "os.abort", "builtins.exit", "builtins.quit"})
_EXITS |= {"pytest.skip", "pytest.xfail", "pytest.fail", ".skipTest"}
_EXITS |= {"argparse.ArgumentParser.error", "argparse.ArgumentParser.exit"}


def note_exit(ev: Machine, callee: Value, node: tree.Node) -> None:
    """Take note of a call, if it never returns."""
    name = callee.name if isinstance(callee, Ext) else getattr(callee, "imported", "")
    holder, step = getattr(callee, "parent", None) or (None, "")
    name = name or getattr(holder, "maker", "") + step
    if name in _EXITS and not (ev.catching or ev.past):
        ev.failures.append(Raised(ev.pc, _EXIT, node))


@contextmanager
def lapsing(ev: Machine) -> Iterator[None]:
    """Around a function or a `with`, whose refusals count only until it ends.

    A manager may swallow one. A function may run in a thread, be overridden, or have been put off
    inside a `try`.
    """
    failures, first = ev.failures, len(ev.failures)
    try:
        yield
    finally:
        failures[first:] = [each._replace(error=_LAPSED) for each in failures[first:]]


def surviving(host: SiteFinder, cases: Sequence[tuple[Condition, T]]) -> list[tuple[Condition, T]]:
    """Those that are not refused. If all are, the code was probably misread, and all are kept."""
    may_be_refused = cases[1:] and (host.ev.failures or host.impossible)
    kept = [each for each in cases if may_be_refused and not _is_refused(host, each[0])]
    return kept or list(cases)


def decided(host: SiteFinder, test: Condition) -> Condition:
    """A test, or its only outcome that is not refused."""
    outcomes = [(test, ALWAYS), (host.ev.conditions.negate(test), NEVER)]
    (_, outcome), *others = surviving(host, outcomes)
    return test if others else outcome


def _is_refused(host: SiteFinder, case: Condition) -> bool:
    ev = host.ev

    def is_covered() -> bool:
        refused = ev.conditions.any_of(_related(host, case))
        return refused != NEVER and not ev.can(ev.conditions.without(case, refused))

    try:
        return ev.bounded(1, limits.QUESTION_WORK, is_covered)
    except limits.OverBudget:
        return False


def _related(host: SiteFinder, case: Condition) -> list[Condition]:
    """The refusals that share an unknown with a case, or with another of these."""
    ev, support = host.ev, host.ev.conditions.support
    unknowns, before = support(case) | support(ev.pc), 0
    written = [each.when for each in ev.failures if _is_written(each)] + host.impossible
    found: list[Condition] = []
    while unknowns != before:
        found = [each for each in written if support(each) & unknowns]
        before, unknowns = unknowns, reduce(or_, map(support, found), unknowns)
    return found


def _is_written(failure: Raised) -> bool:
    """Any other error rests on our own reading, such as that an attribute is still None."""
    is_statement = isinstance(failure.node, (tree.Raise, tree.Assert))
    return failure.error is _EXIT or (is_statement and failure.error is not _LAPSED)
