"""Which pins are not safe, because they may move the inputs of a graph that code relies on.

A pin changes the graph of its own function, and of each function into which Dynamo inlines that.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fxlint.engine.analysis import Analysis
from fxlint.engine.cache import Cache, as_json, text_digest
from fxlint.engine.imports import ImportGraph
from fxlint.engine.places import paths_in
from fxlint.findings import PIN, Edit, Finding, Related, Span, Subject
from fxlint.sites.site import CompileSite
from fxlint.syntax.limits import deep_recursion
from fxlint.syntax.source import Unreadable

_LISTED = "entry-points"  # in place of a backend's name


@dataclass(frozen=True)
class _Inlined:
    """The definitions that the trace of a function went through."""

    definitions: tuple[Span, ...] = ()
    complete: bool = False  # it ran to the function's end, with no guess and no graph break


class Reliance:
    def __init__(
        self,
        sites: Sequence[CompileSite],
        entry_points: Mapping[str, Sequence[str]],
        members: Sequence[str],
        releases: Sequence[str],
        analysis: Analysis,
        cache: Cache,
        graph: ImportGraph,
    ) -> None:
        self._members, self._releases = members, releases
        self._analysis, self._cache, self._graph = analysis, cache, graph
        # The graphs whose inputs some code binds, or may bind, in their present order.
        self._relied_on = [
            s for s in sites if s.order_relied_on or s.unfollowed or s.backend_lost
        ] + [
            CompileSite(Subject(path, name), Span(path, 1, 1, 1, 1), _LISTED, "exposed")
            for path, names in entry_points.items()
            for name in names
        ]

    def guard(self, finding: Finding) -> Finding:
        """The finding; or the same with its pin marked unsafe, and a note that says why."""
        pin = next((fix for fix in finding.fixes if fix.safe and fix.title == PIN), None)
        site = self._moved(finding.subject, pin.edits[0]) if pin and self._relied_on else None
        if pin is None or site is None:
            return finding
        others = [fix for fix in finding.fixes if fix is not pin]
        why, place = _why(site, finding.subject)
        return replace(
            finding,
            notes=(*finding.notes, f"a pin is not safe: {why}"),
            help=finding.help and finding.help.replace("--fix", "--fix --unsafe-fixes"),
            related=finding.related + tuple(filter(None, [place])),
            # Wrapping a backend changes no other backend's graph, so it is now the better fix.
            fixes=tuple(sorted([*others, replace(pin, safe=False)], key=lambda f: not f.edits)),
        )

    def _moved(self, subject: Subject | None, pin: Edit) -> CompileSite | None:
        if own := self._by_subject.get(subject) if subject else None:
            return own
        near = self._imports.starts_leading_to(pin.path)
        for site in (site for path in near for site in self._by_file[path]):
            inlined = self._inlined(site)
            if not inlined.complete or any(_holds(each, pin.span) for each in inlined.definitions):
                return site
        # A custom backend has been given a function that was not found, which may be this one.
        lost = self._by_subject.get(None)
        return lost if lost and lost.exposure == "exposed" else None

    @cached_property
    def _by_subject(self) -> dict[Subject | None, CompileSite]:
        ordered = sorted(self._relied_on, key=lambda site: site.exposure == "exposed")
        return {site.subject: site for site in ordered}

    @cached_property
    def _by_file(self) -> dict[str, list[CompileSite]]:
        """For each file, the sites whose function, instance or arguments come from it."""
        found: dict[str, list[CompileSite]] = {}
        for site in self._relied_on:
            given = site.subject, site.span, site.owner, site.circumstances
            for path in set(paths_in(given)):
                found.setdefault(path, []).append(site)
        return found

    @cached_property
    def _imports(self) -> ImportGraph:
        self._graph.update(set(self._by_file), self._members)
        return self._graph

    def _inlined(self, site: CompileSite) -> _Inlined:
        # Named without its line, so that edits leave no entries behind.
        entry = f"inlined/{site.span.path}/{site.subject}/{site.backend}"
        key = text_digest(as_json(site))
        known = self._cache.get(entry, key, _Inlined)
        if known is None:
            known = self._trace(site)
            self._cache.learn(self._analysis.probes())
            self._cache.put(entry, key, set(paths_in((site, known))), known)
        return known

    def _trace(self, site: CompileSite) -> _Inlined:
        from fxlint.rules.site_outcomes import site_target

        predictor = self._analysis.predictor
        try:
            with deep_recursion():
                target = site_target(site, predictor.resolver)
        except Unreadable:
            target = None
        if target is None:
            return _Inlined()
        predictions, pieces = predictor.reach(target, self._releases)
        complete = all(
            each.exhaustive and not (each.cut_short or o.guess or o.doubt or o.graph_break)
            for each in predictions.values()
            for o in each.outcomes
        )
        spans = (p.source.span(p.start, p.end) for p in pieces if p.kind == "function")
        return _Inlined(tuple(sorted(spans)), complete)


def _holds(definition: Span, edit: Span) -> bool:
    return definition.path == edit.path and definition.line <= edit.line <= definition.end_line


def _why(site: CompileSite, pinned: Subject | None) -> tuple[str, Related | None]:
    graph = "this graph"
    if site.subject is None:
        graph = "another graph"
    elif site.subject != pinned:
        graph = f"the graph of `{site.subject.name}`"
    moved = f"it may move the inputs of {graph}"
    if site.backend == _LISTED:
        return f"{moved}, which is listed under `entry-points`", None
    place = Related(site.span, "that graph is compiled", underline=False)
    if site.order_relied_on:
        return f"{moved}, and code relies on their order", place
    if not site.unfollowed:
        return (
            f"{moved}, whose backend `{site.backend}` was not checked: {site.backend_lost}",
            place,
        )
    lost = site.unfollowed[0]
    return f"{moved}, which was not followed to the end", replace(lost, underline=False)
