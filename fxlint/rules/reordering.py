"""The check behind FXL001, FXL002 and FXL003. A function gets at most one of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from fxlint.dynamo.kinds import looks_like_counting
from fxlint.dynamo.prediction import Cause, Effort, Input, Outcome, Prediction
from fxlint.evaluator.scopes import once
from fxlint.findings import Finding, Fix, Related
from fxlint.rules.base import Context
from fxlint.rules.compiled import Compiled, conditions, listing, on_releases, orders, series
from fxlint.rules.export import export_advice
from fxlint.rules.pin import pin_fix
from fxlint.rules.wrap import wrap_advice, wrap_fix

# A note that needs more than this to come true would only be noise.
_MAX_NOTE_CONDITIONS = 3


def check(context: Context, compiled: Compiled) -> Finding | None:
    if not _has_order(compiled):
        return None
    is_shown = compiled.target.circumstances and compiled.target.circumstances.receiver
    effort = Effort.USUAL if compiled.risk == "low" and not is_shown else Effort.FULL
    predictions = _predict(context, compiled, effort)
    shown = _shown_by_release(compiled, predictions)
    mismatches = [outcome for outcome in shown.values() if outcome]
    if not mismatches:
        return None
    any_release = next(iter(predictions.values()))
    tensors = {*any_release.declared, *(name for o in mismatches for name in o.tensors)}
    declared = tuple(p.name for p in compiled.target.parameters if p.name in tensors)
    alias = next((m for o in mismatches for m in _moves(o) if m[0].cause is Cause.ALIAS), None)
    mover, overtaken = alias or _moves(mismatches[-1])[0]
    sure = any(outcome.surely_reordered for outcome in mismatches)
    common = [when for when in mismatches[0].needs if all(when in o.needs for o in mismatches)]
    # A condition goes in the message only if the fault needs it, and not just this one order.
    outcomes = [o for r, each in predictions.items() if shown.get(r) for o in each.outcomes]
    faulty = [outcome for outcome in outcomes if outcome.reordered]
    always = len(faulty) == len(outcomes)
    common = [when for when in common if not always and not _is_contradicted(when, common, faulty)]
    graph = f"the graph of {compiled.title}"
    if alias:
        code, verb = "FXL002", "moves" if sure else "may move"
        message = f"an assignment {verb} `{mover.name}` ahead of `{overtaken}` in {graph}"
    elif len({outcome and outcome.order for outcome in shown.values()}) > 1:
        code, verb = "FXL003", "takes" if sure else "may take"
        message = f"{graph} {verb} its inputs in an order that changes with torch"
    else:
        code, verb = "FXL001", "takes" if sure else "may take"
        message = f"{graph} {verb} its inputs out of declared order"
    finding = compiled.finding(code, message + conditions(common, declared), declared)
    can_pin = not (compiled.order_relied_on or compiled.foreign)
    pin = pin_fix(compiled.target, predictions.values()) if can_pin else None
    wrap = wrap_fix(compiled.exposed[0]) if compiled.exposed else None
    advice = export_advice(compiled.target, declared)
    return replace(
        finding,
        # Nothing shows that a caller passes the tensor which the fault needs.
        risk="low" if all(_needs_a_guess(o, any_release) for o in mismatches) else finding.risk,
        notes=_notes(predictions, shown, common),
        help=_help(compiled, pin),
        related=(*_places(compiled, mover, overtaken), *finding.related),
        orders=orders(predictions, lambda outcome: outcome.reordered),
        fixes=tuple(filter(None, (pin, wrap, advice))),
    )


def unsure(context: Context, compiled: Compiled) -> Finding | None:
    """A note for an exposed function that seems in order, though that rests on a guess."""
    if compiled.risk == "low" or context.options.min_risk != "low" or not _has_order(compiled):
        return None
    predictions = predict_in_full(context, compiled)
    outcomes = [outcome for each in predictions.values() for outcome in each.outcomes]
    guessed = next((o for o in outcomes if o.guess and o.proven < len(o.tensors) - 1), None)
    if guessed is None or guessed.guess is None:
        return None
    message = f"cannot tell whether the graph of {compiled.title} takes its inputs in order"
    finding = compiled.finding("FXL001", message, next(iter(predictions.values())).declared)
    return replace(
        finding,
        risk="low",
        exposed_by=(),
        notes=(f"not sure: {guessed.reason}",),
        help="run with --confirm to see what torch does",
        related=(
            Related(guessed.guess.node.span, guessed.guess.message, not compiled.foreign),
            *finding.related,
        ),
        orders=orders(predictions, lambda outcome: outcome.reordered),
    )


def _has_order(compiled: Compiled) -> bool:
    return sum("*" not in each.kind for each in compiled.target.parameters) > 1


def predict_in_full(context: Context, compiled: Compiled) -> dict[str, Prediction]:
    return _predict(context, compiled, Effort.FULL)


def predict_likeliest(context: Context, compiled: Compiled) -> dict[str, Prediction]:
    return _predict(context, compiled, Effort.LIKELIEST)


def _predict(context: Context, compiled: Compiled, effort: Effort) -> dict[str, Prediction]:
    return context.predictor.predict(
        compiled.target,
        context.options.releases,
        dynamic=compiled.dynamic,
        effort=effort,
        by_order=True,
    )


def _moves(outcome: Outcome) -> list[tuple[Input, str]]:
    """Each input that is ahead of a parameter declared before it, with that parameter."""
    rank = outcome.tensors.index
    placed = [each for each in outcome.placed if each.name in outcome.tensors]
    moves = []
    for position, each in enumerate(placed):
        if later := [o.name for o in placed[position:] if rank(o.name) < rank(each.name)]:
            moves.append((each, min(later, key=rank)))
    return moves


def _is_contradicted(condition: str, others: list[str], outcomes: list[Outcome]) -> bool:
    """Whether leaving out an optional tensor is a condition that passing it would meet as well."""
    passed = condition.replace(" is None", " is not None")
    rest = {*others, passed} - {condition}
    return passed != condition and any(passed in o.when and rest >= set(o.when) for o in outcomes)


def _shown_by_release(
    compiled: Compiled, predictions: Mapping[str, Prediction]
) -> dict[str, Outcome | None]:
    """A release is left out if a budget ran out before its order could be told."""
    distinct = {id(each): each for each in predictions.values()}  # most releases share one
    shown = {key: _shown(compiled, each) for key, each in distinct.items()}
    return {r: shown[id(p)] for r, p in predictions.items() if shown[id(p)] or not p.cut_short}


def _shown(compiled: Compiled, prediction: Prediction) -> Outcome | None:
    """The mismatch to report for one release: the surest, then the one that needs least."""
    found = [outcome for outcome in prediction.outcomes if outcome.reordered]
    if compiled.risk == "low":
        found = [o for o in found if o.surely_reordered and len(o.needs) <= _MAX_NOTE_CONDITIONS]
        is_formula = found and not once(looks_like_counting, compiled.target.function)
        if not (compiled.sites or prediction.evident or is_formula):
            return None
    return min(
        found, key=lambda o: (_needs_a_guess(o, prediction), not o.surely_reordered), default=None
    )


def _needs_a_guess(outcome: Outcome, prediction: Prediction) -> bool:
    """Whether it is in order but for parameters that may as well be no tensors."""
    order = tuple(name for name in outcome.order if name in prediction.declared)
    return order == tuple(name for name in prediction.declared if name in order)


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
    notes = [on_releases(releases, text) for text, releases in groups.items()]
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
    if compiled.foreign:
        return [Related(node.span, message.replace(" here,", ","), underline=False)]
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
    wrap = wrap_advice(compiled.exposed[0])
    return f"{wrap}, or pin the order with --fix" if pin else wrap
