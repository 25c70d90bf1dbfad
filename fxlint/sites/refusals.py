"""Pairs of function and backend that the code refuses, by `raise`, `assert` or an exit.

The evaluator carries such paths along, which keeps its conditions small. So after
`assert not (export and fused)` both may still seem to hold.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from fxlint.consumers.outside import Outside
from fxlint.evaluator import limits
from fxlint.evaluator.calls import Call
from fxlint.evaluator.conditions import Condition
from fxlint.evaluator.values import Ext, Options, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.compiled import Backend
    from fxlint.sites.host import SiteFinder

_Pair = tuple[int, int]  # the positions of a function and of a backend
_EXITS = frozenset({"sys.exit", "os._exit", "os.abort", "builtins.exit", "builtins.quit"})
_EXITS |= {"pytest.skip", "pytest.xfail", "pytest.fail", ".skipTest"}
_EXITS |= {"argparse.ArgumentParser.error", "argparse.ArgumentParser.exit"}


def note_error(host: SiteFinder, node: tree.Node) -> None:
    """Any but a written one rests on our own reading, such as that an attribute is still None."""
    if isinstance(node, (tree.Raise, tree.Assert)):
        _refuse(host)


def note_call(host: SiteFinder, callee: Value, call: Call, is_for_effect: bool) -> None:
    """One that never returns is a refusal. One that may change unknown options ends them all."""
    name = callee.name if isinstance(callee, Ext) else getattr(callee, "imported", "")
    holder, step = getattr(callee, "parent", None) or (None, "")
    may_change = host.refused and is_for_effect and not name.startswith("torch.")
    if (name or getattr(holder, "maker", "") + step) in _EXITS:
        _refuse(host)
    elif may_change and any(map(_may_be_options, [holder, *call.values])):
        host.refused.clear()


def _refuse(host: SiteFinder) -> None:
    if not (host.usage or host.ev.catching or host.ev.past):
        host.refused.add(host.ev.pc)


def _may_be_options(value: Value | None) -> bool:
    return isinstance(value, Outside) and not (value.is_global or value.imported or value.tensor)


@contextmanager
def lapsing(host: SiteFinder) -> Iterator[None]:
    """Around a function, a `with` or a `try`, whose refusals count only until it ends.

    A manager may swallow one, and a site in `finally` is reached all the same. A function may run
    in a thread, be overridden, or have been put off inside a `try`.
    """
    before = set(host.refused)
    try:
        yield
    finally:
        host.refused &= before


def pairs(
    host: SiteFinder, models: Options, backends: Sequence[tuple[Condition, Backend]]
) -> set[_Pair]:
    """Those that a site may get.

    A refusal may rest on a list that a put-off call fills, or on a default that a subclass
    overrides. So it rules out a combination, but never the site, a function or a backend as such.
    """
    ev, impossible = host.ev, host.impossible
    cases = {
        (first, second): (ev.pc, with_model, with_backend)
        for first, (with_model, _) in enumerate(models)
        for second, (with_backend, _) in enumerate(backends)
        if ev.can(ev.conditions.both(with_model, with_backend))
    }
    refused = sorted(host.refused) + impossible
    if not refused:
        return set(cases)

    def is_left(parts: tuple[Condition, ...]) -> bool:
        whole = reduce(ev.conditions.both, parts)
        if not _covers(ev, refused, whole):
            return True
        return not _covers(ev, impossible, whole) and any(_covers(ev, refused, p) for p in parts)

    return {pair for pair, parts in cases.items() if is_left(parts)}


def _covers(ev: Machine, excluded: list[Condition], case: Condition) -> bool:
    def work() -> bool:
        return ev.conditions.implies(case, ev.conditions.any_of(_related(ev, case, excluded)))

    try:
        return ev.bounded(1, limits.QUESTION_WORK, work)
    except limits.OverBudget:
        return False


def _related(ev: Machine, case: Condition, others: list[Condition]) -> list[Condition]:
    """Those that share an unknown with a case, or with another of these."""
    support = ev.conditions.support
    unknowns, before = support(case), 0
    found: list[Condition] = []
    while unknowns != before:
        found = [each for each in others if support(each) & unknowns]
        before, unknowns = unknowns, reduce(or_, map(support, found), unknowns)
    return found
