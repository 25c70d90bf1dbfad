"""One project under one set of settings: its files, its cache, and the job for each file."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fxlint.engine import entry_points
from fxlint.engine.analysis import Analysis
from fxlint.engine.baseline import read_baseline
from fxlint.engine.cache import Cache, as_json, text_digest
from fxlint.engine.checker import FileResult, Job
from fxlint.engine.imports import ImportGraph
from fxlint.engine.reliance import Reliance
from fxlint.engine.survey import Surveyed, Surveyor
from fxlint.errors import UsageError, internal_error
from fxlint.files import Files, relative
from fxlint.findings import Finding
from fxlint.rules.base import Options
from fxlint.settings.backends import declared_backends
from fxlint.settings.configuration import Scope
from fxlint.settings.layout import find_layout
from fxlint.sites.site import CompileSite

CACHE_FOLDER = ".fxlint_cache"


class Project:
    """`members` are the files in which compile sites are looked for, whichever are checked."""

    def __init__(
        self,
        scope: Scope,
        files: Files,
        members: Sequence[str],
        folders: Iterable[str] = (),
        stored: bool = False,
        every_site: bool = False,
    ) -> None:
        settings = self.settings = scope.settings
        self.root = scope.root or os.getcwd()
        self.members = members
        self.options = Options(
            settings.torch.releases, settings.python_version, settings.min_risk, every_site
        )
        self.layout = find_layout(scope, members, folders)
        self.backends = declared_backends(self.layout.folders)
        imports = self.layout.imports
        self.analysis = Analysis(files, imports, settings.python_version)
        self._homes: dict[str, str] = {}  # where each entry point was last found
        self._reliance: Reliance | None = None  # as of the last call of `jobs`
        folder = settings.cache_dir or os.environ.get("FXLINT_CACHE_DIR")
        self.cache = Cache(
            files,
            (folder or os.path.join(self.root, CACHE_FOLDER)) if stored else None,
            repr((self.root, scope.file, imports, self.options, settings.safe_backends)),
        )
        self._imports = ImportGraph(self.analysis, self.cache)

    def jobs(
        self, paths: Sequence[str], strict: bool = True, baselined: bool = True, workers: int = 1
    ) -> tuple[list[Job], list[str]]:
        """A job for each path, and any internal errors. `strict` rejects a bad entry point."""
        baseline = read_baseline(self.settings.baseline if baselined else None)
        members = set(self.members)
        inside = [path for path in paths if path in members]
        outside = [path for path in paths if path not in members]
        listed = self._entry_points(strict)
        surveyor = Surveyor(
            self.root,
            self.settings.safe_backends,
            self.backends,
            self.layout.installed,
            self.options,
            self.analysis,
            self.cache,
            workers,
        )
        jobs: list[Job] = []
        errors: list[str] = []
        sites: list[CompileSite] = []
        # A file that is excluded, but named, must not change what is found in the project's own.
        for name, group, extra in (("members", inside, []), ("named", outside, outside)):
            if group:
                surveyed = surveyor.survey(name, sorted([*self.members, *extra]))
                jobs += self._assign(group, surveyed, listed)
                errors += surveyed.errors
                sites += surveyed.sites
        self._reliance = Reliance(
            sites,
            listed,
            [*self.members, *outside],
            self.options.releases,
            self.analysis,
            self.cache,
            self._imports,
        )
        self.cache.learn(self.analysis.probes())
        jobs = [replace(j, baseline=baseline[j.path]) if j.path in baseline else j for j in jobs]
        return jobs, list(dict.fromkeys(errors))

    def locate(self, name: str, members: Sequence[str]) -> tuple[str, str] | None:
        return entry_points.locate(name, self.analysis.resolver, self.analysis.files, members)

    def guard(self, job: Job, result: FileResult) -> FileResult:
        """Mark the pins that other files make unsafe. It is not cached with a file's result."""
        if self._reliance is None or not result.findings:
            return result
        try:
            return replace(result, findings=tuple(map(self._reliance.guard, result.findings)))
        except Exception as error:
            told = internal_error(f"the fixes for {relative(job.path)}", error)
            unfixable = tuple(replace(finding, fixes=()) for finding in result.findings)
            return replace(result, findings=unfixable, errors=(*result.errors, told))

    def recall(self, job: Job) -> FileResult | None:
        return self.cache.get(job.path, _key(job), FileResult)

    def remember(self, job: Job, result: FileResult) -> None:
        if not result.errors:
            self.cache.put(job.path, _key(job), job.needs, result)

    def _assign(
        self, paths: list[str], surveyed: Surveyed, listed: dict[str, list[str]]
    ) -> list[Job]:
        sites: dict[str, list[CompileSite]] = defaultdict(list)
        found: dict[str, list[Finding]] = defaultdict(list)
        held: dict[str, list[CompileSite]] = defaultdict(list)
        own = {*self.members, *paths}
        for site in surveyed.sites:
            if site.subject:  # a library's function is checked where it is compiled
                is_own = site.subject.path in own
                sites[site.subject.path if is_own else site.span.path].append(site)
            if self.options.every_site:
                held[site.span.path].append(site)
        for finding in surveyed.findings:
            if finding.code not in self.settings.ignored(finding.path):
                found[finding.path].append(finding)
        read = set(surveyed.read)
        return [
            Job(
                p,
                self.settings.codes(p),
                tuple(sites[p]),
                tuple(listed[p]),
                tuple(found[p]),
                p in read,
                to_list=tuple(held[p]),
                counts_unchecked="FXL902" not in self.settings.ignored(p),
            )
            for p in paths
        ]

    def _entry_points(self, strict: bool) -> dict[str, list[str]]:
        listed: dict[str, list[str]] = defaultdict(list)
        for entry in self.settings.entry_points:
            # An editor asks after each keystroke, which is too often to search every file.
            members = [self._homes.pop(entry)] if entry in self._homes else self.members
            try:
                if place := self.locate(entry, members):
                    self._homes[entry] = place[0]
                    listed[place[0]].append(place[1])
            except UsageError as error:
                if strict:
                    raise UsageError(f"`entry-points`: {error}") from None
        return listed


def _key(job: Job) -> str:
    return text_digest(as_json(job))
