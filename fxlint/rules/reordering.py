"""The check behind FXL001, FXL002 and FXL003. A function gets at most one of them."""

from __future__ import annotations

from collections.abc import Mapping

from fxlint.dynamo.prediction import Cause, Effort, Input, Outcome, Prediction
from fxlint.dynamo.profiles import describe_releases
from fxlint.findings import Finding, Fix, Related
from fxlint.rules.base import Context
from fxlint.rules.compiled import Compiled, conditions, listing, series

# A note that needs more than this to come true would only be noise.
_MAX_NOTE_CONDITIONS = 3


def check(context: Context, compiled: Compiled) -> Finding | None:
    if compiled.risk == "low":
        glance = _predict(context, compiled, Effort.GLANCE).values()
        if not any(_shown(compiled, prediction) for prediction in glance):
            return None
    predictions = _predict(
        context, compiled, Effort.USUAL if compiled.risk == "low" else Effort.FULL
    )
    shown = {key: _shown(compiled, each) for key, each in distinct.items()}
    return {release: shown[id(each)] for release, each in predictions.items()}


def _shown(compiled: Compiled, prediction: Prediction) -> Outcome | None:
    """The mismatch to report for one release: the surest, then the one that needs least."""
    found = [outcome for outcome in prediction.outcomes if outcome.reordered]
    if compiled.risk == "low":
        found = [o for o in found if _is_proven(o) and len(o.when) <= _MAX_NOTE_CONDITIONS]
        if not compiled.sites and not prediction.evident:
            return None
    return min(found, key=lambda outcome: not _is_proven(outcome), default=None)


def _notes(
    predictions: Mapping[str, Prediction], shown: Mapping[str, Outcome | None], common: list[str]
) -> tuple[str, ...]:
    first = next(iter(predictions.values()))
    groups: dict[str, list[str]] = {}
    for release, outcome in shown.items():
        text = "keeps the declared order"
        if outcome:
            rest = conditions((when for when in outcome.when if when not in common), first.declared)
            text = f"passes {listing(outcome.order)}{rest}"
        groups.setdefault(text, []).append(release)
    notes = [f"torch {describe_releases(releases)} {text}" for text, releases in groups.items()]
    mismatches = [outcome for outcome in shown.values() if outcome]
    if reason := next((outcome.reason for outcome in mismatches if outcome.reason), None):
        notes.append(f"not sure: {reason}")
    moved = {name for o in mismatches for mover, other in _moves(o) for name in (mover.name, other)}
    if moved.intersection(first.assumed) and not first.evident:
        assumed = series([f"`{name}`" for name in first.assumed if name in moved])
        notes.append(f"nothing shows the type of {assumed}, so fxlint assumes a tensor")
    return tuple(notes)


def _places(compiled: Compiled, mover: Input, overtaken: str) -> list[Related]:
    name, before = f"`{mover.name}`", f"before `{overtaken}`"
    if mover.cause is Cause.REVERSED:
        message = f"torch meets these arguments right to left: {name} {before}"
    else:
        message = f"{name} is {mover.cause.value} here, {before} is needed"
    function = compiled.target.function
    node = mover.node
    if node is mover.outer or (node.piece is function.piece and node.start >= function.start):
        return [Related(node.span, message)]
    return [
        Related(mover.outer.span, f"this call needs {name} {before}"),
        Related(node.span, f"{name} is {mover.cause.value}", underline=False),
    ]


def _help(compiled: Compiled, pin: Fix | None) -> str:
    if compiled.order_relied_on:
        return "code already relies on this order; bind the graph's inputs with `describe_inputs`"
    if not compiled.exposed:
        how = "--fix" if compiled.listed else "--fix --fail-on low"
        remedy = f"pin the order with {how}" if pin else "wrap the backend in `declared_order`"
        return remedy if compiled.listed else f"if code binds these inputs by position, {remedy}"
    wrap = f"wrap the backend, `declared_order({compiled.exposed[0].backend})`"
    return f"{wrap}, or pin the order with --fix" if pin else wrap
