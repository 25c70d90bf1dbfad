"""Respell the places in findings: by cell in a notebook, and from the working directory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from fxlint.files import Files, is_notebook, relative
from fxlint.findings import Finding, Related, Site, Span, Subject, reading_order

if TYPE_CHECKING:
    from fxlint.syntax.notebook import Notebook

T = TypeVar("T")


def by_cell(finding: Finding, files: Files) -> Finding:
    """Rules see a notebook as one source; everything after them counts lines within a cell."""
    for path in sorted({span.path for span in _spans(finding) if is_notebook(span.path)}):
        if notebook := files.notebook(path):
            finding = _in_notebook(finding, path, notebook)
    return finding


def _in_notebook(finding: Finding, path: str, notebook: Notebook) -> Finding:
    relabel = notebook.relabel
    return _moved(
        finding,
        lambda span: notebook.locate(span) if span.path == path else span,
        message=relabel(finding.message),
        notes=tuple(map(relabel, finding.notes)),
        help=finding.help and relabel(finding.help),
        orders=tuple(_with(o, reason=o.reason and relabel(o.reason)) for o in finding.orders),
    )


def from_here(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings with paths relative to the working directory, in the order of a report."""
    shown = cache(relative)

    def move(s: Span) -> Span:
        return Span(shown(s.path), s.line, s.column, s.end_line, s.end_column, s.cell)

    def named(subject: Subject | None) -> Subject | None:
        return subject and Subject(shown(subject.path), subject.name)

    def respelt(f: Finding) -> Finding:
        if f.backend:
            f = _with(f, backend=_with(f.backend, definition=named(f.backend.definition)))
        return _moved(f, move, subject=named(f.subject))

    return tuple(sorted(map(respelt, findings), key=reading_order))


def site_by_cell(site: Site, files: Files) -> Site:
    for path in sorted(set(filter(is_notebook, paths_in(site)))):
        if notebook := files.notebook(path):
            site = _site_in_notebook(site, path, notebook)
    return site


def _site_in_notebook(site: Site, path: str, notebook: Notebook) -> Site:
    relabel = notebook.relabel
    outcomes = tuple(_with(o, reason=o.reason and relabel(o.reason)) for o in site.outcomes)
    site = _with(site, reason=site.reason and relabel(site.reason), outcomes=outcomes)
    return _moved_site(site, lambda span: notebook.locate(span) if span.path == path else span)


def sites_from_here(sites: Iterable[Site]) -> tuple[Site, ...]:
    """As `from_here`. The entries of one compile site keep their order."""

    def respelt(site: Site) -> Site:
        subject = site.subject and _with(site.subject, path=relative(site.subject.path))
        return _moved_site(_with(site, subject=subject), lambda s: _with(s, path=relative(s.path)))

    return tuple(sorted(map(respelt, sites), key=lambda s: (s.path, s.cell or 0, s.line, s.column)))


def _moved_site(site: Site, move: Callable[[Span], Span]) -> Site:
    def moved(place: Related) -> Related:
        return _with(place, span=move(place.span))

    return _with(
        site,
        span=move(site.span),
        outcomes=tuple(
            _with(o, graph_break=o.graph_break and moved(o.graph_break)) for o in site.outcomes
        ),
        unfollowed=tuple(map(moved, site.unfollowed)),
    )


def paths_in(record: object) -> Iterator[str]:
    """The file of each place and function that a finding or a compile site mentions."""
    pending = [record]
    for each in pending:
        if isinstance(each, (Span, Subject)):
            yield each.path
        elif isinstance(each, tuple):
            pending += filter(None, each)
        elif hasattr(each, "__dataclass_fields__"):
            pending += filter(None, vars(each).values())


def _spans(finding: Finding) -> Iterator[Span]:
    yield finding.span
    if finding.site:
        yield finding.site
    if finding.backend and finding.backend.site:
        yield finding.backend.site
    yield from (each.span for each in finding.related)
    yield from (edit.span for fix in finding.fixes for edit in fix.edits)


def _moved(finding: Finding, move: Callable[[Span], Span], **changes: object) -> Finding:
    if finding.backend and finding.backend.site:
        changes["backend"] = _with(finding.backend, site=move(finding.backend.site))
    return _with(
        finding,
        span=move(finding.span),
        site=finding.site and move(finding.site),
        related=tuple(_with(each, span=move(each.span)) for each in finding.related),
        fixes=tuple(
            _with(fix, edits=tuple(_with(edit, span=move(edit.span)) for edit in fix.edits))
            for fix in finding.fixes
        ),
        **changes,
    )


def _with(record: T, **changes: object) -> T:
    """`dataclasses.replace` at a fifth of its cost, which shows in a warm run."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **changes)
    return copy
