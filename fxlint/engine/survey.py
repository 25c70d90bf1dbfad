"""What the whole project says about each file: its compile sites, and faults in backends."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fxlint.engine.analysis import Analysis
from fxlint.engine.cache import Cache, text_digest
from fxlint.files import Files
from fxlint.findings import Finding
from fxlint.rules.base import Options
from fxlint.rules.survey import Survey
from fxlint.settings.backends import EntryPoint
from fxlint.sites.site import CompileSite
from fxlint.syntax.limits import deep_recursion
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.rules.project import Task


@dataclass(frozen=True)
class Surveyed:
    sites: tuple[CompileSite, ...] = ()
    findings: tuple[Finding, ...] = ()
    errors: tuple[str, ...] = ()
    read: tuple[str, ...] = ()  # the files that may hold a compile site, or that one leads to


@dataclass(frozen=True)
class _Part:
    survey: Survey
    opened: tuple[str, ...]


@dataclass(frozen=True)
class _Mentions:
    """Which of some words are in the files with these digests."""

    without: frozenset[str] = frozenset()
    within: tuple[tuple[str, frozenset[str]], ...] = ()


@dataclass
class Surveyor:
    root: str
    safe_backends: tuple[str, ...]
    published: tuple[EntryPoint, ...]
    installed: tuple[str, ...]
    options: Options
    analysis: Analysis
    cache: Cache
    workers: int = 1

    def survey(self, name: str, paths: Sequence[str]) -> Surveyed:
        """If no file changed, this is one cached result; else one for each file that compiles."""
        files = self.analysis.files
        contents = {path: files.digest(path) for path in paths}
        key = text_digest("\0".join([str(self.published), *contents, *contents.values()]))
        if known := self.cache.get(name, key, Surveyed):
            return known
        from fxlint.engine.survey_pool import Outcome, Pool, survey_error
        from fxlint.rules.project import Project, check_project

        pool = Pool(self.analysis, self.options.releases, self.workers)
        ready: dict[str, _Part] = {}
        errors: list[str] = []
        used: set[str] = set()
        needs: set[str] = set()
        opened: set[str] = set()

        def mentioning(words: frozenset[str]) -> dict[str, frozenset[str]]:
            used.add(entry := f"{name}/words/{text_digest(repr(sorted(words)))}")
            known = self.cache.get(entry, "", _Mentions) or _Mentions()
            found, mentions = _search(files, contents, words, known)
            if mentions != known:
                self.cache.put(entry, "", (), mentions)
            return found

        def keep(entry: str, outcome: Outcome) -> _Part:
            # Thousands of files depend on the same hundreds of paths, which are held only once.
            depends = list(map(sys.intern, outcome.survey.depends))
            read = tuple(map(sys.intern, outcome.opened))
            part = _Part(replace(outcome.survey, depends=()), read)
            if outcome.error:
                errors.append(outcome.error)
            else:
                self.cache.put(entry, "", depends, part)
            return part

        def ahead(tasks: Mapping[str, Task]) -> None:
            entries = {f"{name}/seed/{key}": task for key, task in tasks.items()}
            missing = {entry: task for entry, task in entries.items() if entry not in self.cache}
            for entry, outcome in pool.survey(missing):
                files.unstable |= outcome.unstable
                for path, digest in outcome.digests.items():
                    files.note(path, digest)
                self.cache.learn(outcome.probes)
                ready[entry] = keep(entry, outcome)

        def memo(key: str, compute: Callable[[], Survey]) -> Survey:
            used.add(entry := f"{name}/seed/{key}")
            part = ready.pop(entry, None) or self.cache.get(entry, "", _Part)
            if part is None:
                found = compute()
                part = keep(entry, Outcome(found, None, self._loaded(found.depends)))
            needs.update(self.cache.needs(entry) if entry in self.cache else ())
            opened.update(part.opened)
            return part.survey

        def on_error(path: str, error: Exception) -> None:
            errors.append(survey_error(path, error))

        project = Project(
            self.root,
            mentioning,
            self.safe_backends,
            memo,
            on_error,
            self.published,
            self.installed,
            ahead,
        )
        with deep_recursion():
            whole = check_project(project, self.analysis.predictor, self.options)
        read = tuple(sorted(opened.union(self._loaded(needs))))
        result = Surveyed(
            tuple(whole.sites), tuple(whole.findings), tuple(sorted(set(errors))), read
        )
        self.cache.keep_only(f"{name}/", used)
        if not errors:
            self.cache.put(name, key, needs, result)
        return result

    def _loaded(self, paths: Iterable[str]) -> tuple[str, ...]:
        """Of the paths that a result depends on, those whose code was looked into."""
        return tuple(path for path in paths if path in self.analysis.loader.loaded)


def _held_in(data: bytes, words: frozenset[str]) -> frozenset[str]:
    from fxlint.sites.words import held

    return frozenset(held(words, lambda word: word.encode() in data))


def _search(
    files: Files, contents: Mapping[str, str], words: frozenset[str], known: _Mentions
) -> tuple[dict[str, frozenset[str]], _Mentions]:
    """The words that each file holds. Only files that are new since `known` are read."""
    within, paths = dict(known.within), dict(zip(contents.values(), contents, strict=True))
    for content in paths.keys() - known.without - within.keys():
        with suppress(Unreadable):
            if held := _held_in(files.data(paths[content]), words):
                within[content] = held
    found = {path: within[content] for path, content in contents.items() if content in within}
    kept = tuple(sorted(each for each in within.items() if each[0] in paths))
    return found, _Mentions(frozenset(paths.keys() - within.keys()), kept)
