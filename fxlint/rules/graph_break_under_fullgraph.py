"""A function that is compiled with `fullgraph=True` meets a graph break.

With `fullgraph=True`, Dynamo raises at the first thing that it cannot capture, where it would
otherwise split the graph. That happens at the first call that gets there, which may be a rare one,
or the first on another release. fxlint follows the function through its helpers and submodules, and
points at the line with the calls that lead there. What breaks was recorded from real torch.

The finding is an error if every call that fxlint can see must break on a target release. It is a
note if the break depends on a condition or rests on a guess, or if the project allows every known
release and only older ones break. `--confirm` compiles the function and shows torch's own error.

## Wrong

```python
import torch


@torch.compile(fullgraph=True, backend="eager")
def rescale(x: torch.Tensor):
    if x.abs().max() > 1:
        return x / x.abs().max()
    return x


rescale(torch.randn(3))
```

## Right

```python
import torch


@torch.compile(fullgraph=True, backend="eager")
def rescale(x: torch.Tensor):
    largest = x.abs().max()
    return torch.where(largest > 1, x / largest, x)


rescale(torch.randn(3))
```

Only the first break on each path is reported, as torch does; if that one is in doubt, the first
certain one is reported too. Shapes and values are not modelled, so no finding does not prove that
there is no break. Where a tensor goes to code that cannot be followed, there is an FXL902 note, and
`--show-sites` says what else had to be guessed. It also shows the first break where this rule is
silent: where `fullgraph` is chosen at run time, or a test compiles the function and expects torch's
error.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fxlint.dynamo.break_table import Kind
from fxlint.dynamo.prediction import Break, Obstacle, Prediction
from fxlint.dynamo.profiles import RELEASES
from fxlint.findings import Finding, Order, Related
from fxlint.rules import not_fully_checked
from fxlint.rules.base import Context
from fxlint.rules.compiled import Compiled, conditions, on_releases
from fxlint.rules.reordering import predict_in_full, predict_likeliest
from fxlint.syntax import tree

CODE = "FXL005"
_MAX_FINDINGS = 3
_MAX_CONDITIONS = 3
_REMEDIES = {
    Kind.SCALAR: "keep the value a tensor, or pass it in as a number",
    Kind.SHAPE: "keep the shape fixed, by masking with `torch.where` or padding",
    Kind.BRANCH: "choose with `torch.where` or `torch.cond`, or decide outside the function",
    Kind.LOGGING: "move it out of the function, or put it under "
    "`if not torch.compiler.is_compiling():`",
    Kind.RANDOM: "seed outside the function, and draw with torch's own functions",
    Kind.AUTOGRAD: "compile only the forward pass, or differentiate with `torch.func`",
    Kind.CONSTRUCTION: "make it once, in `__init__`",
    Kind.QUERY: "ask outside the function, and pass the answer in",
    Kind.EXPLICIT: "take the call out of the function, or drop `fullgraph=True`",
}
_UNSETTLED = "the source alone does not settle it; `--confirm` can"
_OTHERWISE = "move it out of the function, or wrap it in a `torch.library.custom_op`"


def check(context: Context, compiled: Compiled) -> Iterator[Finding]:
    if context.options.min_risk != "low":  # one path that gets through rules out an error
        likeliest = predict_likeliest(context, compiled).values()
        if not any(each.cut_short or each.obstacles for each in likeliest):
            yield from _not_checked(compiled, likeliest)
            return
    predictions = predict_in_full(context, compiled)
    places: dict[tree.Node, dict[str, Obstacle]] = {}
    for release, prediction in predictions.items():
        for obstacle in prediction.obstacles:
            if obstacle.certain or len(obstacle.when) <= _MAX_CONDITIONS:
                places.setdefault(obstacle.cause.node, {}).setdefault(release, obstacle)
    declared = next(iter(predictions.values())).declared
    findings = [_finding(context, compiled, declared, each) for each in places.values()]
    yield from sorted(findings, key=lambda finding: finding.risk != "high")[:_MAX_FINDINGS]
    if all(each.risk == "low" for each in findings):
        yield from _not_checked(compiled, predictions.values())


def _not_checked(compiled: Compiled, predictions: Iterable[Prediction]) -> Iterator[Finding]:
    """The note names no function if it can name the line, as many may share one helper."""
    if unread := next((each.unread for each in predictions if each.unread), None):
        own, span = compiled.finding(CODE, "", ()), unread.node.span
        if span.path == own.path and not compiled.foreign:
            message = f"this was not checked for graph breaks: {unread.message}"
            symbol = unread.node.piece.qualified_name or None
            yield not_fully_checked.finding(span, message, symbol=symbol)
        else:
            message = f"{compiled.title} was not fully checked for graph breaks: {unread}"
            related = (Related(span, "not followed", underline=False), *own.related)
            yield not_fully_checked.finding(own.span, message, symbol=own.symbol, related=related)


def _finding(
    context: Context, compiled: Compiled, declared: tuple[str, ...], found: dict[str, Obstacle]
) -> Finding:
    releases = context.options.releases
    certain = [release for release, obstacle in found.items() if obstacle.certain]
    shown = found[(certain or list(found))[-1]]
    cause = shown.cause
    is_past = releases == RELEASES and releases[-1] not in certain
    verb = "breaks" if cause.sure else "may break"
    message = f"{cause.what} {verb} the graph of {compiled.title} under `fullgraph=True`"
    finding = compiled.finding(CODE, message + conditions(shown.when, declared), declared)
    notes = []
    if len(found) < len(releases):
        notes.append(on_releases(list(found), "raises here"))
    if shown.doubt:
        notes.append(f"not sure: {_UNSETTLED if shown.doubt is cause else shown.doubt}")
    when: dict[tuple[str, ...], list[str]] = {}
    for release, obstacle in found.items():
        when.setdefault(obstacle.when, []).append(release)
    reason = str(shown.doubt) if shown.doubt else None
    return replace(
        _placed(finding, compiled, cause),
        risk="high" if certain and not is_past else "low",
        notes=tuple(notes),
        help=_REMEDIES.get(cause.kind, _OTHERWISE),
        orders=tuple(Order(tuple(on), (), each, reason, True) for each, on in when.items()),
        exposed_by=(),
    )


def _placed(finding: Finding, compiled: Compiled, cause: Break) -> Finding:
    """On the last line of the chain of calls that is in the file at hand."""
    chain = [*cause.callers, cause.node]
    own = [node for node in chain if node.span.path == finding.path and not compiled.foreign]
    primary = own[-1] if own else None
    related = [
        Related(node.span, "the break" if node is cause.node else "reached by this call", False)
        for node in chain
        if node is not primary
    ]
    related += [
        Related(site.span, "compiled with `fullgraph=True`", underline=False)
        for site in compiled.sites[:1]
        if not compiled.foreign
    ]
    if primary is None:
        return replace(finding, label=None, related=tuple(related))
    return replace(
        finding,
        span=primary.span,
        symbol=primary.piece.qualified_name or finding.symbol,
        label="Dynamo raises here" if primary is cause.node else "this call leads to the break",
        related=tuple(related),
    )
