"""Survey many files at once: on every core, and in bounded memory."""

from __future__ import annotations

import gc
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from fxlint.engine.analysis import Analysis
from fxlint.errors import internal_error
from fxlint.files import relative
from fxlint.rules.project import Task
from fxlint.rules.survey import Survey
from fxlint.syntax.limits import deep_recursion, roomy_stack

if TYPE_CHECKING:
    from fxlint.consumers.usage import Usage

# Files from all over the project are surveyed here first, so that forked workers inherit the runs
# of its usual backends. They also show how long the rest will take.
_SAMPLE = 16
_SECONDS_PER_WORKER = 1.0  # a process is worth starting for about this much work
_FILES_PER_RELEASE = 100  # after so many, the trees of those that nothing imports are let go


@dataclass(frozen=True)
class Outcome:
    """A file's survey, with what the cache must know of how it was reached."""

    survey: Survey
    error: str | None = None
    opened: tuple[str, ...] = ()  # of the paths that it depends on, those that were looked into
    probes: dict[str, set[str]] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    unstable: bool = False


@dataclass
class Pool:
    analysis: Analysis
    releases: tuple[str, ...]
    workers: int
    usages: dict[Any, Usage] = field(default_factory=dict)  # the runs of backends that sites share
    _done: int = 0
    _has_run: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker starts afresh."""
        return Pool, (self.analysis, self.releases, 1)

    def survey(self, tasks: Mapping[str, Task]) -> Iterator[tuple[str, Outcome]]:
        """Each task's key with its outcome, in no fixed order."""
        sample = list(tasks)[:: max(1, len(tasks) // _SAMPLE)]
        rest = [each for each in tasks.items() if each[0] not in sample]
        seconds = []
        for key in sample:
            start = time.process_time()
            outcome = self((key, tasks[key]))
            seconds.append(time.process_time() - start)
            yield key, outcome
        usual = sorted(seconds)[len(seconds) // 2] if seconds else 0
        count = min(self.workers, int(usual * len(rest) / _SECONDS_PER_WORKER))
        if count < 2:
            yield from ((each[0], self(each)) for each in rest)
            return
        from fxlint.engine.workers import Died, in_workers

        for (key, task), done in in_workers(self, rest, count):
            if isinstance(done, Died):
                what = f"the process that searched {relative(task.path)} for compile sites"
                yield key, Outcome(Survey(), f"internal error: {what} died: {done.how}")
            else:
                yield key, done

    @roomy_stack
    def __call__(self, job: tuple[str, Task]) -> Outcome:
        from fxlint.rules.consumers import Surveyor

        analysis, task, files = self.analysis, job[1], self.analysis.files
        self._done += 1
        if self._done % _FILES_PER_RELEASE == 0:
            analysis.release_unimported()
        if self._has_run:
            analysis.predictor.release()
            gc.collect(1)  # the last file's runs
        known = len(files.digests)
        surveyor = Surveyor(task.setup, analysis.predictor, self.releases, self.usages)
        try:
            with deep_recursion():
                survey = surveyor.file(task.path, task.leads, task.new)
        except Exception as error:
            outcome = Outcome(Survey(), survey_error(task.path, error))
        else:
            opened = tuple(path for path in survey.depends if path in analysis.loader.loaded)
            outcome, self._has_run = Outcome(survey, None, opened), bool(opened)
        read = dict(list(files.digests.items())[known:]) if len(files.digests) > known else {}
        return replace(outcome, probes=analysis.probes(), digests=read, unstable=files.unstable)


def survey_error(path: str, error: Exception) -> str:
    return internal_error(f"the compile sites of {relative(path)}", error)
