"""Tie together the tests that choose a site's function and its backend.

In `for fn, export in CASES: compile(fn, backend=mine if export else "eager")` the test is a new
unknown, as `CASES` is read only when the site asks for `fn`. Only then can the two be paired.
"""

from __future__ import annotations

from collections import ChainMap
from functools import partial, reduce
from operator import or_
from typing import TYPE_CHECKING

from fxlint.consumers.outside import Outside, Question
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import Condition
from fxlint.evaluator.functions import Func
from fxlint.evaluator.scopes import target_names
from fxlint.evaluator.values import NONE, Value
from fxlint.sites import plumbing
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder


def tie(host: SiteFinder, models: list[Condition], backends: list[Condition]) -> None:
    """Answer the questions that bear on a site's cases, where that takes no further call."""
    if not host.questions or not host.carrying.isdisjoint(host.loops):
        return
    support = host.ev.conditions.support
    unknowns = reduce(or_, map(support, [host.ev.pc, *models, *backends, *host.refused]))
    has_choice = len(models) > 1 or len(backends) > 1
    for guess, question in list(host.questions.items()):
        may_matter = has_choice or isinstance(question.about.value, (Func, Class))
        whole = _worked_out(question.about) if may_matter and support(guess) & unknowns else None
        if whole and not plumbing.changed_unknowns(whole):
            host.questions.pop(guess, None)
            host.work_out(partial(_answer, host, guess, question, whole), question.about)


def carries_over(ev: Machine, loop: tree.For) -> bool:
    """Whether a round may leave a choice for the next. One round stands for all of a table's."""
    before = ChainMap(ev.frame.variables, ev.globals.get(ev.frame.module, {}))
    stores = (e for e in tree.walk_statements(*loop.body) if isinstance(e, tree.Assign))
    return any(
        isinstance(target, tree.Attribute) or any(name in before for name in target_names(target))
        for each in stores
        for target in each.targets
    )


def _worked_out(value: Value) -> Outside | None:
    """The value, or what it is a part of, if that has been worked out: the largest such."""
    if not isinstance(value, Outside):
        return None
    whole = _worked_out(value.parent[0]) if value.parent else None
    return whole or (value if value.value else None)


def _answer(host: SiteFinder, guess: Condition, question: Question, whole: Outside) -> Value:
    ev, (about, operation, args) = host.ev, question
    if (known := about.forced(ev)) is about:
        return NONE
    given = (each.forced(ev) if isinstance(each, Value) else each for each in args)
    truth: Condition = getattr(about, operation)(ev, *given)
    # A flag that is always off is there to be changed, from outside the file.
    if isinstance(known, (Func, Class)) or (ev.can(truth) and not ev.must(truth)):
        without = ev.conditions.without
        wrong = ev.conditions.either(without(guess, truth), without(truth, guess))
        host.impossible.append(ev.conditions.both(ev.pc, wrong))
        plumbing.note_switches(host, whole)
    return NONE
