"""Turn one recording into the outcomes of each release."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from fxlint.dynamo import odds
from fxlint.dynamo.break_table import Kind as BreakKind
from fxlint.dynamo.events import Event, Kind, Recording
from fxlint.dynamo.obstacles import obstacles
from fxlint.dynamo.prediction import Effort, Input, Note, Outcome, Prediction
from fxlint.dynamo.profiles import mask_of
from fxlint.dynamo.tensor import Slot
from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition
from fxlint.evaluator.limits import OverBudget

MAX_STATES = 96
MAX_VARIANTS = 4
_USUAL_OPTIONAL = 2
_WORK = {Effort.USUAL: 10_000, Effort.FULL: 100_000, Effort.LIKELIEST: 10_000}
# All releases together need about so many replays. A few get as much work, or they would see less.
_SHARES = 6
_CERTAIN = (Kind.REALIZE, Kind.USE, Kind.DOUBT)
_REALIZE, _USE = Kind.REALIZE, Kind.USE  # an enum's members are slow to look up
_CUTS = (Kind.BREAK, Kind.MAY_BREAK)
_CONSTRAINT_WORK = 4_000


class State(NamedTuple):
    """What is known of the tensor parameters, part of the way through the events."""

    realized: tuple[Slot, ...] = ()
    used: frozenset[Slot] = frozenset()
    guessed: bool = False
    may_be_cut: bool = False
    ended: float = 0  # after a graph break, how likely a caller is to meet one of its kind

    def after(self, event: Event) -> State:
        kind, slot = event.kind, event.slot
        if self.ended or slot in self.used:
            return self
        if slot is None:
            if kind is Kind.BREAK:
                chance = odds.NO_GRAPH if event.total or not self.used else odds.BREAKS
                assert event.cut
                chance *= odds.LOGS if event.cut.kind is BreakKind.LOGGING else 1
                before = State() if event.total else self
                guessed = before.guessed or not event.cut.sure
                return before._replace(ended=chance, may_be_cut=False, guessed=guessed)
            if event.is_general:
                return self if self.guessed else self._replace(guessed=True)
            return self if self.guessed or self.may_be_cut else self._replace(may_be_cut=True)
        if kind is _REALIZE:
            return self if slot in self.realized else State((*self.realized, slot), *self[1:])
        if kind is _USE:
            return State(self.realized, self.used | {slot}, self.guessed or self.may_be_cut)
        return (
            self if self.guessed and not self.may_be_cut else State(self.realized, self.used, True)
        )


# Where each state is reached; and where, from which event on, states were too many to keep.
_States = tuple[dict[State, Condition], tuple[Condition, Event] | None]


@dataclass
class _Shared:
    """What the replays of one recording work out once, as releases differ in few events."""

    tested: set[Condition]  # those of all the events
    states: dict[tuple[int, ...], _States] = field(default_factory=dict)  # by their events
    # For the likeliest case of a condition, those of `tested` that hold in it.
    cases: dict[Condition, set[Condition]] = field(default_factory=dict)
    inputs: dict[int, Input] = field(default_factory=dict)  # by the event that places each


@dataclass
class _Group:
    """The states that end in one order of the parameters."""

    where: Condition = NEVER
    guessed: Condition = NEVER
    weight: float = 0


def replay(
    recording: Recording, releases: Sequence[str], brief: bool, effort: Effort
) -> dict[str, Prediction]:
    """With `brief`, outcomes that differ in more than the parameters' order are not told apart."""
    masks = sorted({event.releases for event in recording.events})
    valid = _valid(recording, brief)
    usual = valid if effort is not Effort.USUAL else _few_optional(recording, valid)
    bits = {release: mask_of([release]) for release in releases}
    keys = {release: tuple(bool(mask & bit) for mask in masks) for release, bit in bits.items()}
    shared = _Shared({event.when for event in recording.events})
    examples = {key: release for release, key in keys.items()}  # one of those that are alike
    replays = {key: _Replay(recording, bits[each], usual, shared) for key, each in examples.items()}
    outcomes = {key: one.outcomes(brief, _WORK[effort]) for key, one in replays.items()}
    # Each replay builds on the work of those before it, so the first are the ones that run out.
    are_few = len(releases) < _SHARES
    if are_few or not all(one.ran_out for one in replays.values()):
        work = _WORK[effort] * (_SHARES if are_few else len(replays))
        outcomes |= {key: one.outcomes(brief, work) for key, one in replays.items() if one.ran_out}
    alike = {
        key: Prediction(
            outcomes[key],
            tuple(s.name for s in recording.passed if s.name not in recording.either),
            recording.assumed,
            recording.doubtful,
            recording.exhaustive and usual == valid,
            recording.evident,
            recording.cut_short or one.ran_out,
            obstacles(one.events, one.conditions, valid) if recording.fullgraph else (),
            recording.unread,
        )
        for key, one in replays.items()
    }
    return {release: alike[key] for release, key in keys.items()}


def _valid(recording: Recording, brief: bool) -> Condition:
    """Where the function does not raise, as far as that bears on what happens to its inputs."""
    conditions, relevant, valid = recording.conditions, 0, ALWAYS
    for event in recording.events:
        if event.slot in recording.passed or event.kind is Kind.BREAK or (event.slot and not brief):
            relevant |= conditions.support(event.when)
    for where in recording.passed.values():
        relevant |= conditions.support(where)
    conditions.extend_budget(_CONSTRAINT_WORK)
    with suppress(OverBudget):  # without the rest there may be an outcome too many, never too few
        for where in recording.failures:
            if conditions.support(where) & relevant:
                valid = conditions.without(valid, where) or valid
    return valid


def _few_optional(recording: Recording, valid: Condition) -> Condition:
    conditions = recording.conditions
    conditions.extend_budget()
    within = [ALWAYS] * (_USUAL_OPTIONAL + 1)  # within[n]: at most n are given so far
    for slot, given in recording.passed.items():
        # A note implies that other defaults are left alone, never that a required tensor is None.
        if given != ALWAYS and slot.name in recording.optional:
            within = [
                conditions.either(conditions.without(now, given), fewer)
                for now, fewer in zip(within, [NEVER, *within], strict=False)
            ]
    return conditions.both(valid, within[-1]) or valid


class _Replay:
    def __init__(
        self,
        recording: Recording,
        release: int,
        valid: Condition,
        shared: _Shared,
    ) -> None:
        self.shared = shared
        self.recording = recording
        self.conditions = recording.conditions
        self.valid = valid
        self.ran_out = False
        self.events = [event for event in recording.events if event.releases & release]
        # Of the doubts under one condition, only the first can be the first doubt.
        doubts = {e.when: e for e in reversed(self.events) if e.kind is Kind.DOUBT}
        self.steps = [e for e in self.events if e.kind is not Kind.DOUBT or doubts[e.when] is e]

    def outcomes(self, brief: bool, work: int) -> tuple[Outcome, ...]:
        try:
            self.conditions.extend_budget(work)
            self.ran_out = False
            return self._outcomes(brief)
        except OverBudget as error:
            self.ran_out = True
            note = Note(str(error), self.events[-1].node)
            outcome = self._follow(self._without_logging(), exact=False)[0]
            return (replace(outcome, guess=note, doubt=note, proven=self._unconditional(outcome)),)

    def _without_logging(self) -> Condition:
        """A library logs when it is misused, which a caller is not likely to do."""
        usual = self.valid
        self.conditions.extend_budget()
        with suppress(OverBudget):
            for event in self.events:
                if event.cut and event.cut.kind is BreakKind.LOGGING:
                    usual = self.conditions.without(usual, event.when) or usual
        return usual

    def _unconditional(self, outcome: Outcome) -> int:
        """How many of an outcome's inputs are placed before anything depends on a condition."""
        sure = takewhile(lambda e: e.when == ALWAYS and e.kind in _CERTAIN, self.events)
        names = {event.slot.name for event in sure if event.slot}
        return len(list(takewhile(names.__contains__, outcome.inputs[: outcome.proven])))

    def _outcomes(self, brief: bool) -> tuple[Outcome, ...]:
        conditions = self.conditions
        states, dropped = self._states()
        groups: dict[tuple[Slot, ...], _Group] = {}
        for state, where in states.items():
            order = tuple(slot for slot in state.realized if slot in state.used)
            group = groups.setdefault(order, _Group())
            group.where = conditions.either(group.where, where)
            group.weight += self._weight(state, where)
            if state.guessed:
                group.guessed = conditions.either(group.guessed, where)
        outcomes = []
        # Equally likely orders go by their names, not by rounding, so that releases agree.
        ranks = {o: (-float(f"{g.weight:.9g}"), [s.name for s in o]) for o, g in groups.items()}
        ranked = [groups[order] for order in sorted(groups, key=ranks.__getitem__)]
        for group in ranked:
            if group.guessed != NEVER:
                outcomes.append(self._unsure(group.where, group.guessed))
            else:
                outcomes += self._variants(group.where, brief or len(groups) > MAX_VARIANTS * 2)
        if brief:
            outcomes = self._with_incidental(outcomes, [group.where for group in ranked])
        if dropped is not None:
            where, event = dropped
            note = Note("there are too many cases to list", event.node)
            outcomes.append(replace(self._unsure(where, where), guess=note, doubt=note, proven=0))
        return tuple(outcomes)

    def _with_incidental(self, outcomes: list[Outcome], cases: list[Condition]) -> list[Outcome]:
        conditions, found = self.conditions, list(outcomes)
        wrong = [at for at, each in enumerate(outcomes) if each.surely_reordered]
        with suppress(OverBudget):
            others = conditions.without(self.valid, conditions.any_of(cases[at] for at in wrong))
            for at in wrong if len(wrong) > 1 else ():
                needed = conditions.describe(cases[at], conditions.either(others, cases[at]))
                if set(needed) < set(when := outcomes[at].when):
                    incidental = tuple(each for each in when if each not in needed)
                    found[at] = replace(outcomes[at], incidental=incidental)
        return found

    def _weight(self, state: State, where: Condition) -> float:
        weight = self.conditions.chance(where) * (state.ended or 1)
        for slot, given in self.recording.passed.items():
            if given == ALWAYS and slot not in state.used and not state.ended:
                optional = slot.name in self.recording.optional
                weight *= odds.UNUSED_OPTIONAL if optional else odds.UNUSED_REQUIRED
        return weight

    def _states(self) -> _States:
        """Each way in which the parameters can end up, and the condition for it."""
        passed = self.recording.passed
        events = [e for e in self.events if e.slot in passed or e.kind in _CUTS]
        # After the last use, only a break that loses the whole graph still matters.
        last = max((i for i, e in enumerate(events) if e.slot or e.is_general), default=-1)
        if not any(event.total for event in events[last + 1 :]):
            del events[last + 1 :]
        key = tuple(map(id, events))
        if key not in self.shared.states:
            self.shared.states[key] = self._run(events)
        return self.shared.states[key]

    def _run(self, events: list[Event]) -> _States:
        conditions, states = self.conditions, {State(): self.valid}
        dropped: tuple[Condition, Event] | None = None
        for event in events:
            following: dict[State, Condition] = {}
            for state, where in states.items():
                changed = state.after(event)
                if changed is not state and (hit := conditions.both(where, event.when)):
                    following[changed] = conditions.either(following.get(changed, NEVER), hit)
                    where = conditions.without(where, event.when)
                if where:
                    following[state] = conditions.either(following.get(state, NEVER), where)
            states = following
            if len(states) > MAX_STATES:
                ranked = sorted(states, key=lambda state: -conditions.chance(following[state]))
                unlisted = dropped[0] if dropped else NEVER
                for state in ranked[MAX_STATES * 2 // 3 :]:
                    unlisted = conditions.either(unlisted, states.pop(state))
                dropped = unlisted, dropped[1] if dropped else event
        return states, dropped

    def _unsure(self, whole: Condition, guessed: Condition) -> Outcome:
        likeliest, _ = self._follow(whole, exact=False)
        unsure = likeliest if guessed == whole else self._follow(guessed, exact=False)[0]
        proven = likeliest.proven
        if likeliest.guess is None:
            proven = len(_common_prefix(likeliest.inputs, unsure.inputs[: unsure.proven]))
        guess = likeliest.guess or unsure.guess
        when = self.conditions.describe(whole, self.valid)
        return replace(
            likeliest, when=when, proven=proven, guess=guess, doubt=likeliest.doubt or guess
        )

    def _variants(self, whole: Condition, brief: bool) -> list[Outcome]:
        """The outcomes that share one order of the parameters, but differ in their other inputs."""
        conditions, valid = self.conditions, self.valid
        found: dict[object, tuple[Outcome, Condition]] = {}
        rest = whole
        for _ in range(1 if brief else MAX_VARIANTS * 3):
            outcome, where = self._follow(rest, exact=not brief)
            key = outcome.inputs, outcome.graph_break is None
            first, before = found.get(key, (outcome, NEVER))
            first = replace(first, doubt=first.doubt or outcome.doubt)
            found[key] = first, conditions.either(before, where)
            rest = conditions.without(rest, where)
            if rest == NEVER or len(found) > MAX_VARIANTS:
                break
        if rest == NEVER and len(found) <= MAX_VARIANTS and not brief:
            ranked = sorted(found.values(), key=lambda each: -conditions.chance(each[1]))
            return [replace(o, when=conditions.describe(where, valid)) for o, where in ranked]
        outcome = next(iter(found.values()))[0]
        varies = next(
            (
                Note("the other inputs depend on a condition", event.node)
                for event in self.events
                if event.slot not in self.recording.passed
                and not conditions.implies(whole, event.when)
            ),
            None,
        )
        when = conditions.describe(whole, valid)
        return [replace(outcome, when=when, doubt=outcome.doubt or varies)]

    def _follow(self, within: Condition, exact: bool) -> tuple[Outcome, Condition]:
        """The likeliest case of a condition; with `exact`, also where else things go the same."""
        conditions, passed = self.conditions, self.recording.passed
        if within not in self.shared.cases:
            chosen = conditions.likeliest(within)
            cases = (*self.shared.tested, *passed.values())
            self.shared.cases[within] = {each for each in cases if conditions.holds(each, chosen)}
        holding = self.shared.cases[within]
        realized: dict[Slot, Event] = {}
        used: set[Slot] = set()
        guess: Note | None = None
        doubt: Note | None = None
        cut = graph_break = suspect = None
        proven = 0
        for event in self.steps if exact else [e for e in self.steps if e.when in holding]:
            kind, slot, happens = event.kind, event.slot, event.when in holding
            if slot in used or (kind is _REALIZE and slot in realized):
                continue
            if exact and kind in (Kind.REALIZE, Kind.USE, Kind.BREAK):
                narrow = conditions.both if happens else conditions.without
                within = narrow(within, event.when)
            if not happens:
                continue
            if event.cut and kind is Kind.BREAK:
                graph_break = event.cut
                if not graph_break.sure:
                    doubt = doubt or graph_break
                    guess = guess or (None if used >= passed.keys() else graph_break)
                elif suspect is event.node:
                    graph_break = replace(graph_break, sure=False)
                used = set() if event.total else used
                break
            if slot and kind is _REALIZE:
                realized[slot] = event
            elif slot and kind is _USE:
                used.add(slot)
                guess = guess or (cut if slot in passed else None)
            else:
                doubt = doubt or event.note
                if kind is Kind.MAY_BREAK:
                    cut, suspect = cut or event.note, event.node
                guess = guess or (event.note if slot in passed or event.is_general else None)
            if not guess and not cut:
                proven = len(realized)
        inputs = self._inputs(realized, used)
        sure = set(list(realized)[:proven]) if guess else set(realized)
        if self.recording.dynamic and inputs:
            doubt = doubt or Note("how many sizes are inputs depends on shapes", inputs[0][1].node)
        outcome = Outcome(
            tuple(each for _, each in inputs),
            proven=sum(slot in sure for slot, _ in inputs),
            tensors=tuple(slot.name for slot, given in passed.items() if given in holding),
            guess=guess,
            doubt=doubt,
            graph_break=graph_break,
        )
        return outcome, within

    def _inputs(self, realized: dict[Slot, Event], used: set[Slot]) -> list[tuple[Slot, Input]]:
        inputs, made = [], self.shared.inputs
        wants_size = self.recording.dynamic
        first = {slot.identity: slot for slot in reversed(realized) if slot.identity}
        used = {first.get(slot.identity, slot) for slot in used}
        for slot, event in realized.items():
            sized = slot in self.recording.sized
            place = (event.cause, event.node, event.outer)
            # Equal sizes share one input, so only the first tensor is sure to bring any.
            if wants_size and slot.kind not in ("weight", "scalar") and (slot in used or sized):
                inputs.append((slot, Input(f"size:{slot.name}[0]", "size", *place)))
                wants_size = False
            if slot in used:
                if id(event) not in made:
                    made[id(event)] = Input(slot.name, slot.kind, *place)
                inputs.append((slot, made[id(event)]))
        return inputs


def _common_prefix(first: Sequence[str], second: Sequence[str]) -> Sequence[str]:
    pairs = enumerate(zip(first, second, strict=False))
    return first[: next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))]
