"""Survey a whole project: its compile sites, and the findings about backends, callers and exports.

Only files that hold one of Dynamo's words are read. What they show to be a helper that compiles its
argument becomes a word in turn, until there are no new ones. This module is light, as a run may
find every answer in the cache.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from fxlint.files import digest
from fxlint.findings import RISKS, Finding, Span
from fxlint.rules import not_fully_checked
from fxlint.rules.survey import Survey
from fxlint.settings.backends import EntryPoint
from fxlint.sites.setup import Setup
from fxlint.sites.site import ANY_RUN, UNNAMED, Candidate, CompileSite
from fxlint.sites.words import REGISTRARS, SEEDS, SETTINGS, callable_from, method_of, searched
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.dynamo.predictor import Predictor
    from fxlint.rules.base import Options
    from fxlint.rules.consumers import Surveyor

_RELIED_ON = "other code relies on the present order; bind the inputs with `describe_inputs`"
_TEST_FILE = re.compile(r"[\\/](?:tests?[\\/]|test_[^\\/]*$|[^\\/]*_test\.py$)")
_EXAMPLE_FILE = re.compile(
    r"[\\/](?:(?:example|sample|demo|tutorial|benchmark|doc)s?|conftest|testing)(?:[\\/]|\.py$)"
)
_Pending = Mapping[str, frozenset[str]]  # files to survey, each with the leads that are new to it


@dataclass(frozen=True)
class Task:
    """The survey of one file. It is plain data, so that another process can do it."""

    path: str
    setup: Setup
    leads: frozenset[str]
    new: frozenset[str]  # those of the leads for whose sake it is surveyed, perhaps again


@dataclass(frozen=True)
class Project:
    root: str
    # The files that hold any of some words, each with those that it holds.
    mentioning: Callable[[frozenset[str]], Mapping[str, frozenset[str]]]
    safe_backends: tuple[str, ...] = ()
    memo: Callable[[str, Callable[[], Survey]], Survey] | None = None
    on_error: Callable[[str, Exception], None] | None = None
    published: tuple[EntryPoint, ...] = ()
    installed: tuple[str, ...] = ()
    # Is told what `memo` will be asked for next, by key, and may do it all at once.
    ahead: Callable[[Mapping[str, Task]], None] | None = None


def check_project(project: Project, predictor: Predictor, options: Options) -> Survey:
    seeds = project.mentioning(SEEDS)
    setup = Setup(
        tuple(sorted(path for path, words in seeds.items() if not words.isdisjoint(REGISTRARS))),
        tuple(sorted(path for path, words in seeds.items() if not words.isdisjoint(SETTINGS))),
        project.published,
        tuple(project.safe_backends),
        project.installed,
        failing_only=options.min_risk != "low"
        and not options.every_site
        and not any("force_backend" in words for words in seeds.values()),
        in_detail=options.every_site,
    )
    constant = digest(ascii((setup, options.releases, options.python)).encode())

    @cache
    def surveyor() -> Surveyor:
        from fxlint.rules.consumers import Surveyor

        return Surveyor(setup, predictor, options.releases)

    def remembered(path: str, key: str, compute: Callable[[], Survey]) -> Survey:
        try:
            return project.memo(key, compute) if project.memo else compute()
        except Exception as error:
            if project.on_error is None:
                raise
            project.on_error(path, error)
            return Survey()

    def survey(task: Task) -> Survey:
        return surveyor().file(task.path, task.leads, task.new)

    @cache
    def suffix(leads: frozenset[str], new: frozenset[str]) -> str:
        return digest(ascii((sorted(leads), sorted(new), constant)).encode())

    def survey_all(pending: _Pending, leads: frozenset[str]) -> dict[str, Survey]:
        ordered = sorted(pending.items())
        tasks = {p + suffix(leads, new): Task(p, setup, leads, new) for p, new in ordered}
        if project.ahead:
            project.ahead(tasks)
        return {t.path: remembered(t.path, key, partial(survey, t)) for key, t in tasks.items()}

    def presume(candidate: Candidate) -> Survey:
        key = f"{candidate.path}{candidate.name}{constant}"
        return remembered(candidate.path, key, lambda: surveyor().presumed(candidate))

    first = [*seeds, *([project.root] if setup.published else [])]
    surveys = _follow_leads(project, seeds, dict.fromkeys(first, frozenset()), survey_all)
    parts = list(surveys.values())
    candidates = _uncalled(project, predictor, parts)
    presumed = {each: presume(each) for each in candidates}
    helpers = {place for each in presumed.values() for place in each.helpers}
    parts += [
        each if f"{c.path}:{c.name}" not in helpers else Survey(depends=each.depends)
        for c, each in presumed.items()
    ]
    return _merge([*parts, Survey(findings=tuple(_standing(project, surveys)))])


def _follow_leads(
    project: Project,
    seeds: Mapping[str, frozenset[str]],
    pending: _Pending,
    survey_all: Callable[[_Pending, frozenset[str]], dict[str, Survey]],
) -> dict[str, Survey]:
    """Survey some files, and then those that may use a lead, until there is no new one."""
    surveys: dict[str, Survey] = {}
    leads: frozenset[str] = frozenset()
    while pending:
        found = survey_all(pending, leads)
        for path, each in found.items():
            if each.is_unchanged and (old := surveys.get(path)):
                each = replace(old, depends=(*old.depends, *each.depends))
            surveys[path] = each
        new = frozenset(lead for each in found.values() for lead in each.leads) - leads
        leads |= new
        own = {path: each.leads for path, each in found.items() if each.leads}
        pending = {
            path: new.difference(own.get(path, ()))
            for path, words in (_users(project, seeds, new) if new else {}).items()
            if words - searched(own.get(path, ()))
        }
    return surveys


def _users(
    project: Project, seeds: Mapping[str, frozenset[str]], leads: frozenset[str]
) -> dict[str, frozenset[str]]:
    """The files that may call one of some leads, each with the words for those."""
    sought = searched(leads)
    users = project.mentioning(sought - SEEDS)
    if not sought.isdisjoint(SEEDS):  # such as a helper that is itself called `compile`
        users = {**{path: words & sought for path, words in seeds.items()}, **users}
    methods = frozenset(map(method_of, leads)) - {""}
    calling = project.mentioning(methods) if methods else {}
    callable_with = cache(lambda held: searched(callable_from(leads, held.__contains__)))
    return {path: words & callable_with(calling.get(path, ())) for path, words in users.items()}


def _uncalled(project: Project, predictor: Predictor, surveys: list[Survey]) -> list[Candidate]:
    """The functions with a backend's signature that nothing but Dynamo, or a test, would call."""
    from fxlint.sites.evidence import is_called, is_named_as_backend

    helpers = {place for each in surveys for place in each.helpers}
    uses_dynamo = any(each.uses_dynamo for each in surveys)
    found = [
        each
        for survey in surveys
        for each in survey.candidates
        if f"{each.path}:{each.name}" not in helpers and (uses_dynamo or is_named_as_backend(each))
    ]
    names, called = frozenset(each.called_as for each in found) - {""}, set[str]()
    for path, held in (project.mentioning(names) if names else {}).items():
        if held - called and not _TEST_FILE.search(path[len(project.root) :]):
            try:
                module = predictor.resolver.loader.file(path)
            except Unreadable:  # reported when the file is checked
                continue
            called |= {name for name in held - called if is_called(module, name)}
    return [each for each in found if each.called_as not in called]


def _standing(project: Project, surveys: Mapping[str, Survey]) -> Iterator[Finding]:
    """The tentative findings that no use rules out. A library's tests are not all of its users."""

    def is_showcase(path: str) -> bool:
        return any(each.search(path, len(project.root)) for each in (_TEST_FILE, _EXAMPLE_FILE))

    def is_shipped(path: str) -> bool:
        package = os.path.join(os.path.dirname(path), "__init__.py")
        return bool(path) and not is_showcase(path) and os.path.isfile(package)

    uses = {use for each in surveys.values() for use in each.uses}
    real = {
        use
        for path, each in surveys.items()
        # A test may compile through the library's own function, which chooses the options.
        if not all(map(is_showcase, [path, *(site.span.path for site in each.sites)]))
        for use in each.uses
    }
    for each in (t for survey in surveys.values() for t in survey.tentative):
        if each.use not in (real if is_shipped(each.registered_in) else uses):
            yield each.finding


def _merge(surveys: list[Survey]) -> Survey:
    called = {ANY_RUN}.union(*(each.called for each in surveys))
    sites = _distinct_sites((site for each in surveys for site in each.sites), called)
    is_custom = any(each.runs_backend for each in surveys) or any(
        site.exposure in ("exposed", "contained") for site in sites
    )
    keeps_weights = any(each.keeps_weights for each in surveys)
    findings = [finding for each in surveys for finding in each.findings]
    findings += filter(None, map(_not_checked, sites))
    relying = [site for site in sites if site.order_relied_on]
    best: dict[tuple[object, ...], Finding] = {}
    for finding in sorted(findings, key=lambda f: (-RISKS.index(f.risk), not f.orders, f.span)):
        if finding.code == "FXL105" and is_custom:
            finding = replace(finding, risk="medium")
        # Two graphs may be miscalled through one helper's line.
        whose = finding.message if finding.code == "FXL101" else ""
        if not (finding.code == "FXL109" and keeps_weights):
            key = (finding.path, finding.cell or 0, finding.line, finding.code, whose)
            best.setdefault(key, _spare(finding, relying))
    return Survey(
        sites,
        tuple(best[key] for key in sorted(best)),
        tuple(sorted({path for each in surveys for path in each.depends})),
    )


def _not_checked(site: CompileSite) -> Finding | None:
    """A note for a site whose backend or function was not found, where that could hide a fault."""
    if site.backend_lost:
        name = "" if site.backend == UNNAMED else f" `{site.backend}`"
        message = f"the backend{name} was not checked: {site.backend_lost}"
    elif site.reason and site.exposure == "exposed":
        message = f"the function that is compiled here was not checked: {site.reason}"
    elif site.hides_breaks:
        message = f"what is compiled here was not checked for graph breaks: {site.reason}"
    else:
        return None
    return not_fully_checked.finding(site.span, message, subject=site.subject)


def _distinct_sites(sites: Iterable[CompileSite], called: set[str]) -> tuple[CompileSite, ...]:
    """One for each place, function and backend: that of the run which saw the most of it."""
    found = list(dict.fromkeys(sites))
    linked = {site.span for site in found if site.subject}
    relied = {(site.subject, site.span) for site in found if site.order_relied_on}
    # A backend is wrapped for every function that is compiled with it.
    fixed: set[Span | None] = {site.backend_span for site in found if site.order_relied_on}
    # A helper run on its own does not know the backend that its callers pass.
    known = {
        (site.subject, site.span)
        for site in found
        if site.exposure != "unknown" and not site.awaits
    }
    best: dict[tuple[object, ...], CompileSite] = {}
    for site in found:
        place = (site.subject, site.span)
        if (site.subject or site.is_foreign or site.span not in linked) and (
            site.exposure != "unknown" or site.awaits not in called or place not in known
        ):
            key = (*place, site.backend, site.owner, site.dynamic)
            old = best.setdefault(key, site)
            best[key] = replace(
                max(old, site, key=_seen),
                exposure="exposed" if "exposed" in (old.exposure, site.exposure) else site.exposure,
                order_relied_on=place in relied,
                awaits=None,
                backend_span=None if site.backend_span in fixed else site.backend_span,
                unfollowed=tuple(dict.fromkeys([*old.unfollowed, *site.unfollowed])),
                tensor_arguments=tuple(sorted({*old.tensor_arguments, *site.tensor_arguments})),
            )
    return tuple(best.values())


def _seen(site: CompileSite) -> tuple[bool, int]:
    given = site.circumstances.arguments if site.circumstances else None
    known = [*given.items, *dict(given.named).values()] if given else []
    return site.receiver is not None, sum(each.kind != "unknown" for each in known)


def _spare(finding: Finding, relying: list[CompileSite]) -> Finding:
    """Drop the fixes that would break other code, which counts on the present order."""
    places = {each.span for each in finding.related}
    if finding.code in ("FXL101", "FXL102") and any(
        site.span in places or (site.subject and site.subject == finding.subject)
        for site in relying
    ):
        advice = tuple(fix for fix in finding.fixes if not fix.edits)
        if advice != finding.fixes:
            return replace(finding, fixes=advice, help=_RELIED_ON)
    return finding
