"""What real torch did, as plain lines. One that starts with spaces continues the last."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from fxlint.findings import Confirmation, Finding, FixCheck
from fxlint.output.terminal import series

_ARGUMENTS = {
    "examples": "arguments from the examples",
    "run": "arguments seen under --run",
    "call-site": "arguments from the module's own call",
    "guess": "guessed arguments",
}
_REPLAYS = {
    "raises": "raises {}",
    "wrong-result": "silently gives a wrong result: {}",
    "same-result": "gives the same result on these arguments",
}


def finding_lines(finding: Finding) -> list[str]:
    """Releases that did just the same share their lines."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for each in finding.confirm:
        alike.setdefault((each.verdict, _headline(each), *_details(each)), []).append(each.torch)
    lines = []
    for (verdict, headline, *details), releases in alike.items():
        lines += [f"{verdict} on torch {series(releases)}: {headline}", *details]
    return lines


def explain_lines(confirmations: Iterable[Confirmation]) -> list[str]:
    """There is no finding here to confirm or refute, only what was seen."""
    lines = []
    for each in confirmations:
        if each.inputs is None:
            lines.append(f"real torch {each.torch} gave no answer: {each.reason}")
        else:
            order = "out of declared order" if each.verdict == "confirmed" else "in declared order"
            lines.append(f"real torch {each.torch}: {_headline(each)}, {order}")
            lines += _details(each, reason=False)
    return lines


def short(finding: Finding) -> str:
    """Such as "confirmed on torch 2.4, refuted on torch 2.13", with any reason that is needed."""
    return ", ".join(
        f"{each.verdict} on torch {each.torch}"
        + (f": {each.reason}" if each.contradicts or each.verdict == "inconclusive" else "")
        for each in finding.confirm
    )


def summary(findings: Iterable[Finding]) -> str:
    """Such as "torch 2.4: 2 confirmed, 1 inconclusive"; empty if nothing was compiled."""
    counts: dict[str, Counter[str]] = {}
    for finding in findings:
        for each in finding.confirm:
            counts.setdefault(each.torch, Counter())[each.verdict] += 1
    return "; ".join(
        f"torch {release}: "
        + ", ".join(f"{count[v]} {v}" for v in ("confirmed", "refuted", "inconclusive") if count[v])
        for release, count in counts.items()
    )


def _listed(names: Sequence[str]) -> str:
    """A long run of weights is folded, so that the parameters can be found among them."""
    shown = []
    for weights, group in groupby(names, lambda name: name.startswith("self.")):
        run = list(group)
        shown += [run[0], f"{len(run) - 1} more weights"] if weights and len(run) > 3 else run
    return f"({', '.join(shown)})"


def _headline(each: Confirmation) -> str:
    if each.inputs is None:
        return each.reason or ""
    graph = "the graph" if each.graphs == 1 else f"the first of {each.graphs} graphs"
    return f"declared {_listed(each.declared)}, and {graph} takes {_listed(each.inputs)}"


def _details(each: Confirmation, reason: bool = True) -> Iterator[str]:
    if each.inputs is None or each.arguments_from is None:
        return
    if each.reason and reason:
        yield f"  {each.reason}"
    fake = ", traced as fake CUDA tensors" if each.fake_tensors else ""
    yield f"  {_ARGUMENTS[each.arguments_from]}{fake}: {each.arguments}"
    if each.replay:
        outcome = _REPLAYS[each.replay].format(each.replay_detail)
        yield f"  called in declared order, the graph {outcome}"
    if each.second_size:
        yield f"  at a second size: {each.second_size}"
    yield from (f"  {_fix(check)}" for check in each.fixes)


def _fix(check: FixCheck) -> str:
    title = check.title[:1].lower() + check.title[1:]
    if check.inputs is None:
        return f"the fix could not be tried ({title}): {check.reason}"
    takes = f"the graph takes {_listed(check.inputs)}"
    if check.held:
        return f"the fix held ({title}): {takes}, with the same result"
    return f"the fix did not hold ({title}): {takes}, and {check.reason}"


def fixed_lines(findings: Iterable[Finding]) -> Iterator[str]:
    """For findings that `--fix` took out of the report, each with the one fix that was made."""
    for finding in findings:
        name = finding.subject.name if finding.subject else finding.code
        for each in finding.confirm:
            checks = [check for check in each.fixes if check.title == finding.fixes[0].title]
            said = _fix(checks[0]) if checks else f"{each.verdict}, so the fix was not tried"
            yield f"  `{name}` on torch {each.torch}: {said}"
