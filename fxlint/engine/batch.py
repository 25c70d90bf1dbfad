"""Check a list of paths: recall what is cached, and share out the rest."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module

from fxlint.engine.analysis import Analysis
from fxlint.engine.baseline import Entry, read_baseline
from fxlint.engine.checker import FileResult, Job, check_file, unreadable
from fxlint.engine.places import by_cell, paths_in, site_by_cell
from fxlint.engine.project import Project
from fxlint.engine.selection import Selection
from fxlint.files import Files, relative
from fxlint.findings import Finding, Site
from fxlint.rules.base import Options
from fxlint.settings.configuration import Scope
from fxlint.syntax.source import Unreadable

# Called with the amount done, the total, and what is being worked on.
Progress = Callable[[int, int, str], None]

# A process is worth starting for about this much source.
_BYTES_PER_WORKER = 400_000
# Tracing the function of a compile site, to list it, takes about as long as checking this much.
_BYTES_PER_SITE = 40_000


@dataclass
class Checked:
    findings: list[Finding] = field(default_factory=list)  # with absolute paths
    errors: list[str] = field(default_factory=list)
    ignored: int = 0
    baselined: list[Entry] = field(default_factory=list)
    unchecked: int = 0  # FXL902 that is left out of `findings`
    sites: list[Site] | None = None  # if they were asked for
    # In files that were not asked for, and not related to those that were.
    elsewhere: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class _Done:
    """A result, with what the cache must know of how it was reached."""

    result: FileResult
    probes: dict[str, set[str]]
    digests: dict[str, str]
    unstable: bool


@dataclass
class Batch:
    selection: Selection
    files: Files
    # Also check the project's other exposed functions and backends, which a fix could harm.
    guarded: bool = False
    # Report the selected files' own findings, whatever `baseline` and `with-related` say.
    plain: bool = False
    list_sites: bool = False  # those in the selected files
    # Also list what is compiled from those files: by sites elsewhere, or as an entry point.
    list_graphs: bool = False

    def check(self, jobs: int, progress: Progress | None = None) -> Checked:
        selection, checked, done = self.selection, Checked(), 0
        checked.sites = [] if self.list_sites or self.list_graphs else None
        for folder, why in selection.closed.items():
            settings = selection.configuration.scope(folder).settings
            entries = read_baseline(None if self.plain else settings.baseline).get(folder, ())
            job = Job(folder, settings.codes(folder), baseline=entries)
            self._add(checked, unreadable(job, Unreadable(f"the folder cannot be read: {why}")))
        related = not self.plain and any(s.settings.with_related for s in selection.scopes)
        for scope, paths in selection.groups(whole=related or self.guarded):
            for job, result in self._results(scope, paths, related, jobs, checked.errors):
                if job.path not in selection.paths:
                    self._add_related(checked, job, result, selection.paths if related else set())
                    continue
                self._add(checked, result)
                done += 1
                if progress:
                    progress(done, len(selection.paths), relative(job.path))
        checked.errors = sorted(set(checked.errors))
        return checked

    def _add(self, checked: Checked, result: FileResult) -> None:
        checked.findings += (by_cell(finding, self.files) for finding in result.findings)
        checked.errors += result.errors
        checked.ignored += result.ignored
        checked.baselined += result.baselined
        checked.unchecked += result.unchecked
        if checked.sites is not None:
            checked.sites += (site_by_cell(site, self.files) for site in result.sites)

    def _add_related(self, checked: Checked, job: Job, result: FileResult, paths: set[str]) -> None:
        """Of a file that was not asked for, report what has to do with one of `paths`."""
        # A finding lists only some of its function's compile sites.
        compiled = {site.subject for site in job.sites if not paths.isdisjoint(paths_in(site))}
        for finding in result.findings:
            related = finding.subject in compiled or not paths.isdisjoint(paths_in(finding))
            (checked.findings if related else checked.elsewhere).append(
                by_cell(finding, self.files)
            )
        if compiled:
            checked.errors += result.errors

    def _results(
        self, scope: Scope, paths: list[str], related: bool, count: int, errors: list[str]
    ) -> Iterator[tuple[Job, FileResult]]:
        selection, pending = self.selection, []
        with self.files.holding():
            members, stored = selection.members(scope.root), not scope.settings.no_cache
            listing = self.list_sites or self.list_graphs
            project = Project(scope, self.files, members, selection.folders, stored, listing)
            jobs, failures = project.jobs(paths, baselined=not self.plain, workers=count)
            errors += failures
            jobs = list(map(self._with_listing, jobs)) if listing else jobs
            # A note in any file may point at a helper in a selected one.
            every = related and scope.settings.min_risk == "low"
            for job in (j for j in jobs if every or j.is_exposed or j.path in selection.paths):
                if result := self._screen(job, project.options) or project.recall(job):
                    yield job, project.guard(job, result)
                else:
                    pending.append(job)
        try:
            for job, result in self._compute(project, pending, count):
                yield job, project.guard(job, result)
        finally:
            project.cache.save()  # also after Ctrl-C, so that the next run goes on from here

    def _with_listing(self, job: Job) -> Job:
        paths = self.selection.paths
        if job.path not in paths:
            return replace(job, to_list=())
        if not self.list_graphs:
            return job
        elsewhere = (site for site in job.sites if site.span.path not in paths)
        return replace(job, to_list=(*job.to_list, *elsewhere), list_entry_points=True)

    def _screen(self, job: Job, options: Options) -> FileResult | None:
        """The result for a file that need only be decoded, as it can hold no other finding."""
        named = job.path in self.selection.named
        if options.min_risk == "low" or job.is_exposed or job.surveyed or job.to_list or named:
            return None
        try:
            self.files.source(job.path)
        except Unreadable as error:
            return unreadable(job, error)
        return FileResult()

    def _compute(
        self, project: Project, jobs: list[Job], count: int
    ) -> Iterator[tuple[Job, FileResult]]:
        work = _Work(project.analysis, project.options)
        count = min(count, sum(map(_weight, jobs)) // _BYTES_PER_WORKER, len(jobs))
        for job, done in _share(work, jobs, count):
            if isinstance(done, Unreadable):
                yield job, unreadable(job, done)
                continue
            self.files.unstable |= done.unstable
            for path, digest in done.digests.items():
                self.files.note(path, digest)
            project.cache.learn(done.probes)
            project.remember(job, done.result)
            yield job, done.result


@dataclass
class _Work:
    analysis: Analysis
    options: Options

    def __call__(self, job: Job) -> _Done:
        self.analysis.move_on()
        files = self.analysis.files
        known = len(files.digests)
        result = check_file(job, self.analysis, self.options)
        read = dict(list(files.digests.items())[known:]) if len(files.digests) > known else {}
        return _Done(result, self.analysis.probes(), read, files.unstable)


def _share(work: _Work, jobs: list[Job], count: int) -> Iterator[tuple[Job, _Done | Unreadable]]:
    if count < 2:
        yield from ((job, work(job)) for job in jobs)
        return
    from fxlint.engine.workers import Died, in_workers

    if work.options.min_risk == "low":  # once here, rather than in each forked worker
        for name in ("rules.functions", "syntax.parse", "dynamo.host", "dynamo.replay"):
            import_module(f"fxlint.{name}")
    for job, done in in_workers(work, jobs, count):
        if isinstance(done, Died):
            yield job, Unreadable(f"the process that checked the file died: {done.how}")
        else:
            yield job, done


def _weight(job: Job) -> int:
    """How much work a job is, in bytes of source."""
    try:
        return os.path.getsize(job.path) + _BYTES_PER_SITE * len(job.to_list)
    except OSError:
        return 0
