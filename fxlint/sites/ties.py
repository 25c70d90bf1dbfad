"""Tie together the tests that choose a site's function and its backend.

In `for fn, export in CASES: compile(fn, backend=mine if export else "eager")` the test is a new
unknown, as `CASES` is read only when the site asks for `fn`. Only then can the two be paired.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from operator import or_
from typing import TYPE_CHECKING

from fxlint.consumers import torch_calls
from fxlint.consumers.outside import Outside, Question
from fxlint.evaluator.calls import Call
from fxlint.evaluator.conditions import Condition
from fxlint.evaluator.values import NONE, Value

if TYPE_CHECKING:
    from fxlint.sites.host import SiteFinder

_ENVIRONMENT = ("os.getenv", "os.environ.get")


def tie(host: SiteFinder, cases: Iterable[Condition]) -> None:
    """Answer the questions that bear on some cases, where that takes no further call."""
    support = host.ev.conditions.support
    unknowns = reduce(or_, map(support, cases), support(host.ev.pc))
    unknowns = reduce(or_, (support(each.when) for each in host.ev.failures), unknowns)
    for guess, question in list(host.questions.items()):
        if support(guess) & unknowns and _is_at_hand(question.about):
            del host.questions[guess]
            host.work_out(partial(_answer, host, guess, question), question.about)


def query(host: SiteFinder, name: str, call: Call) -> Value | None:
    """The one answer to a question about the machine; None for any other call.

    The environment may be changed, so its answers are shared only within one function.
    """
    ev = host.ev
    is_device = name.startswith("torch.") and name.endswith(".is_available")
    if not (is_device or name in _ENVIRONMENT) or call.more_args or call.keywords:
        return None
    key = (name, None if is_device else ev.frame, *(each.key(ev) for each in call.args))
    return host.answers.setdefault(key, torch_calls.unknown(ev, name, call))


def _is_at_hand(value: Value) -> bool:
    """Whether it, or what it is a part of, has been worked out as it was when it was tested."""
    if not isinstance(value, Outside) or value.effects:
        return False
    return value.value is not None or bool(value.parent and _is_at_hand(value.parent[0]))


def _answer(host: SiteFinder, guess: Condition, question: Question) -> Value:
    ev, (about, operation, args) = host.ev, question
    if about.forced(ev) is about:
        return NONE
    given = (each.forced(ev) if isinstance(each, Value) else each for each in args)
    truth: Condition = getattr(about, operation)(ev, *given)
    # A flag that is always off is there to be changed, from outside the file.
    if ev.can(truth) and not ev.must(truth):
        without = ev.conditions.without
        wrong = ev.conditions.either(without(guess, truth), without(truth, guess))
        host.impossible.append(ev.conditions.both(ev.pc, wrong))
    return NONE
