"""Check one file, given what the rest of the project says about it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from fxlint.engine.analysis import Analysis
from fxlint.engine.baseline import Entry, subtract
from fxlint.engine.ignores import find_ignores, suppress
from fxlint.engine.listing import describe_site, entry_point_site
from fxlint.engine.places import paths_in
from fxlint.errors import internal_error
from fxlint.files import relative
from fxlint.findings import Finding, Site, Span, at_least
from fxlint.rules import not_fully_checked, unreadable_file, unused_ignore
from fxlint.rules.base import Context, Options
from fxlint.sites.site import CompileSite
from fxlint.syntax.limits import deep_recursion, roomy_stack
from fxlint.syntax.source import Source, Unreadable


@dataclass(frozen=True)
class Job:
    """With the options, and the files that it reads, this decides a file's result."""

    path: str
    codes: tuple[str, ...]
    sites: tuple[CompileSite, ...] = ()
    entry_points: tuple[str, ...] = ()
    found: tuple[Finding, ...] = ()  # by the rules that read the whole project
    surveyed: bool = False  # read in the search for compile sites, which bad syntax can hide
    baseline: tuple[Entry, ...] = ()
    validate: bool = True
    to_list: tuple[CompileSite, ...] = ()  # those in this file, wherever their functions are
    list_entry_points: bool = False
    counts_unchecked: bool = True  # FXL902 is not ignored, though it may not be selected

    @property
    def is_exposed(self) -> bool:
        """Whether the file can hold a finding above low risk, other than being unreadable."""
        return bool(self.entry_points or self.found or self.sites)

    @property
    def needs(self) -> set[str]:
        return {self.path, *paths_in((self.sites, self.to_list))}


@dataclass(frozen=True)
class FileResult:
    findings: tuple[Finding, ...] = ()
    errors: tuple[str, ...] = ()  # our own faults
    ignored: int = 0  # findings that comments suppress
    baselined: tuple[Entry, ...] = ()  # the entries that stood for findings
    unchecked: int = 0  # FXL902 that is left out of `findings`, by risk or by selection
    sites: tuple[Site, ...] = ()


@roomy_stack
def check_file(
    job: Job, analysis: Analysis, options: Options, checkpoint: Callable[[], None] = lambda: None
) -> FileResult:
    try:
        with deep_recursion():
            return _check(job, analysis, options, checkpoint)
    except Unreadable as error:
        return unreadable(job, error)
    except Exception as error:
        return FileResult(errors=(internal_error(relative(job.path), error),))


def unreadable(job: Job, error: Unreadable) -> FileResult:
    findings = [unreadable_file.finding(job.path, error)] * (unreadable_file.CODE in job.codes)
    new, known = subtract(findings, job.baseline, lambda span: None)
    return FileResult(tuple(new), baselined=tuple(known))


def _check(
    job: Job, analysis: Analysis, options: Options, checkpoint: Callable[[], None]
) -> FileResult:
    module = analysis.loader.file(job.path)
    if job.validate:
        from fxlint.syntax.validate import validate

        validate(module.outline)
    findings, errors = list(job.found), []

    def on_error(name: str, span: Span, error: Exception) -> None:
        if not isinstance(error, Unreadable):
            errors.append(internal_error(f"`{name}` at {relative(span.path)}:{span.line}", error))
        else:
            findings.append(unreadable_file.finding(span.path, error, name))

    selected = any(code.startswith("FXL0") for code in job.codes)
    selected |= job.counts_unchecked and any(site.is_fullgraph for site in job.sites)
    if selected and (options.min_risk == "low" or job.sites or job.entry_points):
        from fxlint.rules.functions import check_functions

        context = Context(
            module, analysis.predictor, options, job.sites, job.entry_points, checkpoint
        )
        findings += check_functions(context, on_error)
    wanted = [f for f in findings if f.code in job.codes and at_least(f.risk, options.min_risk)]
    kept, used = suppress(wanted, find_ignores(module.source))
    ignored = len(wanted) - len(kept)
    if options.min_risk == "low" and unused_ignore.CODE in job.codes and not errors:
        kept += unused_ignore.check(used, job.codes, tuple(kept))
    new, known = subtract(list(dict.fromkeys(kept)), job.baseline, lambda span: module.source)
    unchecked = _unchecked(job, module.source, findings, wanted)
    sites = [describe_site(site, analysis, options, errors) for site in job.to_list]
    for name in job.entry_points if job.list_entry_points else ():
        entry = describe_site(entry_point_site(module, name), analysis, options, errors)
        sites.append(replace(entry, backend=None))
    listed = tuple(dict.fromkeys(sites))
    return FileResult(tuple(new), tuple(errors), ignored, tuple(known), unchecked, listed)


def _unchecked(job: Job, source: Source, found: list[Finding], reported: list[Finding]) -> int:
    """How many FXL902 notes were not asked for. The summary counts them all the same."""
    hidden = {f for f in found if f.code == not_fully_checked.CODE}.difference(reported)
    if not (hidden and job.counts_unchecked):
        return 0
    kept, _ = suppress(hidden, find_ignores(source))
    return len(subtract(kept, job.baseline, lambda span: source)[0])
