"""Predict a function's graph inputs on any number of releases, and remember the answers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from fxlint.dynamo.prediction import Effort, Note, Prediction
from fxlint.dynamo.profiles import DEFAULT_PYTHON, mask_of
from fxlint.syntax.limits import deep_recursion

if TYPE_CHECKING:
    from fxlint.dynamo.events import Recording
    from fxlint.dynamo.target import Target
    from fxlint.dynamo.trace import Trace
    from fxlint.names.resolve import Resolver
    from fxlint.syntax.outline import Piece

_MAX_REMEMBERED = 512


class _Request(NamedTuple):
    releases: tuple[str, ...]
    dynamic: bool
    by_order: bool
    effort: Effort


_Key = tuple["Target", _Request, str]


@dataclass(frozen=True)
class _Answer:
    predictions: dict[str, Prediction]
    read: set[Piece]
    searches: dict[tuple[Callable[[Any], object], object], object]


class Predictor:
    def __init__(self, resolver: Resolver, python: str = DEFAULT_PYTHON) -> None:
        self.resolver = resolver
        self.python = python
        self._answers: dict[_Key, _Answer] = {}
        # For notes, the answers from before a callee was edited. In a hurry they do for now.
        self._outdated: dict[_Key, _Answer] = {}
        # The latest trace, which is often asked for again in more detail.
        self._latest: tuple[object, list[tuple[Recording, _Answer]]] | None = None
        self.hurry = False
        self.provisional = False  # one of them has been given

    def predict(
        self,
        target: Target,
        releases: Sequence[str],
        *,
        args: Mapping[str, object] | None = None,
        dynamic: bool = False,
        by_order: bool = False,
        effort: Effort = Effort.FULL,
    ) -> dict[str, Prediction]:
        """With `by_order`, outcomes that agree on the parameters' order are one."""
        request = _Request(tuple(releases), dynamic, by_order, effort)
        key = (target, request, repr(args))
        if key not in self._answers:
            if self.hurry and key in self._outdated:
                self.provisional = True
                return self._outdated[key].predictions
            if len(self._answers) >= _MAX_REMEMBERED:
                del self._answers[next(iter(self._answers))]
            with deep_recursion():
                self._answers[key] = self._answer(target, request, args)
        return self._answers[key].predictions

    def reach(
        self, target: Target, releases: Sequence[str]
    ) -> tuple[dict[str, Prediction], set[Piece]]:
        """The predictions, and the definitions that were traced or read to make them."""
        with deep_recursion():
            answer = self._answer(target, _Request(tuple(releases), False, True, Effort.FULL), None)
        return answer.predictions, answer.read

    def forget(self, changed: Collection[Piece]) -> None:
        """Drop the answers that depended on pieces whose text has changed."""
        self.release()
        sources = {piece.outline for piece in changed}
        before = self._outdated | self._answers
        again = cache(lambda search, where: search(where))  # most answers share their searches
        self._answers = {
            key: answer
            for key, answer in self._answers.items()
            if answer.read.isdisjoint(changed)
            and (
                sources.isdisjoint(piece.outline for piece in answer.read)
                or all(again(*search) == found for search, found in answer.searches.items())
            )
        }
        self._outdated = {
            key: answer
            for key, answer in before.items()
            if key not in self._answers and key[1].effort is not Effort.FULL
            if key[0].function.piece not in changed
        }

    def release(self) -> None:
        """Let go of the latest trace."""
        for recording, _ in self._latest[1] if self._latest else ():
            recording.conditions.release()
        self._latest = None

    def _answer(
        self, target: Target, request: _Request, args: Mapping[str, object] | None
    ) -> _Answer:
        from fxlint.dynamo.replay import replay

        key = (target, request._replace(by_order=False), repr(args))
        if self._latest is None or self._latest[0] != key:
            self.release()
            traces, left = [], mask_of(set(request.releases))
            while left:
                traces.append(self._trace(target, request, args, left))
                left &= ~traces[-1][0].valid_on
            self._latest = key, traces
        found: dict[str, Prediction] = {}
        answer = _Answer({}, set(), {})
        for recording, traced in self._latest[1]:
            releases = [each for each in request.releases if mask_of([each]) & recording.valid_on]
            if not recording.in_order:
                found |= replay(recording, releases, request.by_order, request.effort)
            answer.read.update(traced.read)
            answer.searches.update(traced.searches)
        answer.predictions.update((each, found[each]) for each in request.releases if found)
        return answer

    def _trace(
        self, target: Target, request: _Request, args: Mapping[str, object] | None, releases: int
    ) -> tuple[Recording, _Answer]:
        from fxlint.dynamo import entry, kinds
        from fxlint.dynamo.host import Tracer
        from fxlint.dynamo.statements import Misjudged

        traces: list[Trace] = []

        def record(
            verdicts: entry.Verdicts | None, gave_up: Note | None = None, guards: bool = False
        ) -> Recording:
            trace = Tracer(self.resolver, target, self.python, request.effort).trace
            is_static = trace.settings.get("assume_static_by_default", True) is not False
            trace.dynamic, trace.gave_up = request.dynamic or not is_static, gave_up
            trace.valid_on = releases
            trace.heeds_guards = guards or any(each.heeds_guards for each in traces)
            traces.append(trace)
            try:
                return entry.record(trace, target, args, verdicts)
            except Misjudged:
                return record(verdicts, gave_up, guards=True)

        recording = record(None)
        evidence = {s.name: s.evidence for s in traces[-1].passed if s.evidence is not None}
        params = {param.name: param for param in target.parameters}
        verdicts = {
            name: (kinds.judge(params[name], seen, evidence), "optional" in seen)
            for name, seen in evidence.items()
        }
        # The first trace stands if it took nothing for what it is not.
        if not recording.in_order and any(
            verdicts[name] != ("tensor", False) or "other" in evidence[name] for name in evidence
        ):
            recording = record(verdicts)
        if traces[-1].gave_up and request.effort is Effort.FULL:
            recording = record(verdicts, traces[-1].gave_up)
        *earlier, trace = traces
        recording.assumed, recording.either, recording.doubtful = (
            tuple(name for name, (kind, _) in verdicts.items() if kind in wanted)
            for wanted in (("assumed",), ("either",), ("either", "doubtful"))
        )
        recording.optional = frozenset(name for name, param in params.items() if param.default)
        recording.valid_on = trace.valid_on
        recording.cut_short = trace.gave_up is not None
        recording.evident = recording.in_order or kinds.computes_on_tensors(target, recording)
        answer = _Answer({}, set(), {})
        for each in traces:
            answer.read.update(each.ev.read)
            answer.searches.update(each.ev.searches)
        for each in earlier:
            each.ev.conditions.release()
        return recording, answer
