"""Make the runs of one file, and let the rules about backends, callers and exports judge them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fxlint.consumers.data import is_weighted_layer
from fxlint.consumers.outside import is_open
from fxlint.consumers.usage import UNPARSED, Usage
from fxlint.evaluator.values import NONE, Value
from fxlint.findings import Finding, Related, Subject
from fxlint.names.modules import Loader, Module
from fxlint.rules import (
    callable_breaks_convention,
    example_weights_frozen,
    exported_graph_miscalled,
    graph_called_with_original_arguments,
    inline_flag_ignored,
    input_position_assumed,
    inputs_assumed_tensors,
    not_fully_checked,
    onnx_names_misplaced,
    output_unwrapped,
    placeholder_name_parsed,
    sizes_unsupported,
    weights_sought_in_graph,
)
from fxlint.rules.case import Case
from fxlint.rules.survey import Survey, Tentative
from fxlint.rules.verdict import origin
from fxlint.sites import evidence
from fxlint.sites.compiled import Compiled, qualified_name
from fxlint.sites.exports import Export
from fxlint.sites.host import SiteFinder
from fxlint.sites.roots import Explorer
from fxlint.sites.setup import Setup
from fxlint.sites.site import ANY_RUN, Candidate, CompileSite
from fxlint.sites.words import SIGNATURES, Words, callable_from
from fxlint.syntax.limits import deep_recursion
from fxlint.syntax.source import Source, Unreadable

if TYPE_CHECKING:
    from fxlint.dynamo.predictor import Predictor
    from fxlint.syntax.outline import Piece

_CHECKS = (
    graph_called_with_original_arguments.check,
    input_position_assumed.check,
    inputs_assumed_tensors.check,
    placeholder_name_parsed.check,
    example_weights_frozen.check,
    output_unwrapped.check,
    sizes_unsupported.check,
    weights_sought_in_graph.check,
    callable_breaks_convention.check,
)
_RELIANCE = (
    graph_called_with_original_arguments.relies_on_order,
    input_position_assumed.relies_on_order,
)
_PRESUMED = "no compile site names this backend; it is taken for one by its signature"


@dataclass
class Surveyor:
    """Surveys the files of one project, which share the runs of their backends."""

    setup: Setup
    predictor: Predictor
    releases: tuple[str, ...]
    usages: dict[Any, Usage] = field(default_factory=dict)

    def file(self, path: str, leads: frozenset[str], new: frozenset[str]) -> Survey:
        """The project's root folder stands for the backends that it publishes as entry points.

        If some of the leads are `new`, nothing is run unless the file names one of those.
        """
        loader, published = self.predictor.resolver.loader, os.path.isdir(path)
        try:
            if published:
                module = loader.add(Source(os.path.join(path, "<entry points>"), "pass"))
            else:
                text = (
                    loader.loaded[path].source if path in loader.loaded else loader.read(path)
                ).text
                leads = callable_from(leads, text.__contains__)
                if not Words(self.predictor.resolver, leads).may_be_in(text) and not any(
                    word in text for word in SIGNATURES
                ):
                    return Survey(depends=(path,))
                module = loader.file(path)
        except Unreadable:  # reported when the file itself is checked
            return Survey(depends=(path,))
        if not module.outline.pieces:
            return Survey(depends=(path,))
        if new and not self._names_any(module, new & leads, leads):
            return Survey(depends=_depends(loader, [module]), is_unchanged=True)
        explorer = self._explorer(module, leads)
        judge = _Judge(self.predictor, self.releases, published)
        with deep_recursion():
            if published:
                for host in explorer.published():
                    judge.add(host)
            else:
                for part in explorer.runs(self._judged):
                    judge.merge(part)
            candidates = tuple(evidence.candidates(self.predictor.resolver, module))
        code = module.outline.code
        uses_dynamo = published or bool(judge.sites) or "dynamo" in code or "torch.compile" in code
        return replace(
            judge.survey(module),
            leads=tuple(sorted(explorer.leads)),
            candidates=candidates,
            uses_dynamo=uses_dynamo,
        )

    def presumed(self, candidate: Candidate) -> Survey:
        module = self.predictor.resolver.loader.file(candidate.path)
        judge = _Judge(self.predictor, self.releases, True)
        with deep_recursion():
            judge.add(self._explorer(module, frozenset()).presumed(candidate))
        survey = judge.survey(module)
        # Only a backend has cause to know which release of Dynamo made its graph.
        kept = [
            f
            for f in survey.findings
            if f.code != "FXL109" or evidence.is_named_as_backend(candidate)
        ]
        findings = (replace(each, notes=(*each.notes, _PRESUMED)) for each in kept)
        return replace(survey, sites=(), findings=tuple(findings), tentative=())

    def _judged(self, host: SiteFinder) -> _Judge:
        judge = _Judge(self.predictor, self.releases, False)
        judge.add(host)
        return judge

    def _names_any(self, module: Module, new: frozenset[str], leads: frozenset[str]) -> bool:
        """The search that chose the file also finds comments, and other things of the same name.

        An old lead of the same name would hide a new one, but an alias means nothing without it.
        """
        return any(
            self._explorer(module, old | new).starts() != self._explorer(module, old).starts()
            for old in (frozenset[str](), leads - new)
        )

    def _explorer(self, module: Module, leads: frozenset[str]) -> Explorer:
        return Explorer(self.predictor.resolver, self.setup, module, leads, self.usages)


class _Judge:
    def __init__(self, predictor: Predictor, releases: tuple[str, ...], published: bool) -> None:
        self.predictor, self.releases, self.published = predictor, releases, published
        self.sites: list[CompileSite] = []
        self.findings: list[Finding] = []
        self.tentative: list[Tentative] = []
        self.uses: set[str] = set()
        self.helpers: set[str] = set()
        self.called: set[str] = set()
        self.modules: set[Module] = set()
        self.keeps_weights = self.runs_backend = False

    def merge(self, other: _Judge) -> None:
        self.sites += other.sites
        self.findings += other.findings
        self.tentative += other.tentative
        self.uses |= other.uses
        self.helpers |= other.helpers
        self.called |= other.called
        self.modules |= other.modules
        self.keeps_weights |= other.keeps_weights
        self.runs_backend |= other.runs_backend

    def survey(self, home: Module) -> Survey:
        loader = self.predictor.resolver.loader
        depends = _depends(loader, [home, *self.modules])
        lost = [site for site in self.sites if site.exposure != "builtin"]
        for path in depends if lost else ():
            if path in home.probed and (error := loader.failure(path)):
                message = (
                    f"`{os.path.basename(path)}`, which this file imports, cannot be read: {error}"
                )
                self.findings.append(not_fully_checked.finding(lost[0].span, message))
        return Survey(
            tuple(dict.fromkeys(self.sites)),
            tuple(dict.fromkeys(self.findings)),
            depends,
            tentative=tuple(dict.fromkeys(self.tentative)),
            uses=tuple(sorted(self.uses)),
            helpers=tuple(sorted(self.helpers)),
            called=tuple(sorted(self.called)),
            runs_backend=self.runs_backend,
            keeps_weights=self.keeps_weights,
        )

    def add(self, host: SiteFinder) -> None:
        for compiled in list(host.compiled):
            host.unit(partial(self._compiled, host, compiled), compiled.node)
        for export in host.exports:
            host.unit(partial(self._export, host, export), export.given.node)
        self.findings += inline_flag_ignored.check(host, self.releases)
        config = host.dynamo.config
        self.keeps_weights |= host.dynamo.freezes or (
            bool(host.dynamo.inline_flags) or config.get("install_free_tensors") is True
        )
        self.modules |= host.modules
        entered = {function.piece for function in host.entered} - {host.root}
        leads = host.words.leads
        self.called.update(_place(p) for p in entered if _place(p) in leads or host.is_marked(p))
        # What was given up outside any backend may have hidden a site, or a call of a graph.
        is_idle = host.compiled and all(each.backend.value is None for each in host.compiled)
        is_doubted = host.at_once or host.missed  # or it may have changed a backend
        for node, cause in () if is_idle and not is_doubted else host.gave_up[:1]:
            is_reported = cause.endswith(UNPARSED) and node.piece.outline is host.home.outline
            if not is_reported:
                self.findings.append(not_fully_checked.finding(node.span, cause))
        host.ev.conditions.release()

    def _export(self, host: SiteFinder, export: Export) -> Value:
        self.findings += onnx_names_misplaced.check(host, export, self.releases)
        self.findings += exported_graph_miscalled.check(host, export, self.predictor)
        use = str(export.given.node.span)  # a helper's callers may show its model
        note = onnx_names_misplaced.not_checked(host, export) if export.is_onnx else None
        if note and is_open(export.model.original or NONE):
            self.tentative.append(Tentative(use, note))
        else:
            self.findings += filter(None, [note])
            self.uses.add(use)
        return NONE

    def _compiled(self, host: SiteFinder, compiled: Compiled) -> Value:
        is_relied_on = False
        for capture in compiled.captures:
            for usage in capture.usage.family():
                case = Case(host, capture, usage, self.predictor, self.releases)
                if case.is_refused:
                    break
                self._file(case, [finding for check in _CHECKS for finding in check(case)])
                is_relied_on |= any(relies(case) for relies in _RELIANCE)
            home = compiled.backend.definition
            own = place_of(home) if capture.usage.presumed and home else None
            for function in capture.usage.functions:
                may_matter = evidence.may_be_candidate(function.piece)
                if may_matter or not self.runs_backend:
                    place = f"{function.piece.source.path}:{qualified_name(function)}"
                    if not (own and place.startswith(own)):
                        self.runs_backend = True
                        self.helpers.update([place] * may_matter)
        site = compiled.site(is_relied_on)
        if compiled.original:
            lost = [
                Related(n.span, c, underline=False) for n, c in host.gave_up if compiled.captures
            ]
            lost = [*site.unfollowed, *lost]
            kept = lost if host.setup.in_detail else _first_in_each_file(lost)
            hides = compiled.is_fullgraph(host.ev) and compiled.is_lost(host.ev)
            listed = replace(site, unfollowed=tuple(kept), hides_breaks=hides)
            self.sites.append(replace(listed, awaits=_awaits(host, compiled)))
        self.findings += _not_checked(host, compiled, site)
        return NONE

    def _file(self, case: Case, findings: list[Finding]) -> None:
        home, subject = case.compiled.backend.definition, case.compiled.subject
        backend = place_of(home) if home else ""
        use = f"{backend} {place_of(subject)}" if subject else backend
        if case.open and not self.published:
            is_offered = case.compiled.backend.value in case.host.dynamo.registered.values()
            path = home.path if home and is_offered and not case.compiled.original else ""
            self.tentative += [Tentative(use, finding, path) for finding in findings]
        else:
            self.findings += findings
        if not case.open:
            self.uses.add(use)
        if subject or not case.open:
            self.uses.add(backend)


def place_of(subject: Subject) -> str:
    return f"{subject.path}:{subject.name}"


def _place(piece: Piece) -> str:
    return f"{piece.source.path}::{piece.qualified_name}"


def _awaits(host: SiteFinder, compiled: Compiled) -> str | None:
    root = host.root
    rivals = () if host.is_script else (e for e in host.compiled if e.node is compiled.node)
    unknown = [each.backend for each in rivals if each.backend.exposure == "unknown"]
    if not unknown:
        return None
    # A method's backend is as a rule given to the constructor, whichever method is called then.
    if root is None or root.kind != "function" or (root.owner and all(b.open for b in unknown)):
        return ANY_RUN
    return _place(root)


def _first_in_each_file(places: list[Related]) -> Iterable[Related]:
    """Enough to name a cause and to tell what a site depends on. Thousands may share a backend."""
    first: dict[str, Related] = {}
    for each in places:
        first.setdefault(each.span.path, each)
    return first.values()


def _not_checked(host: SiteFinder, compiled: Compiled, site: CompileSite) -> Iterator[Finding]:
    """The first line at which the trail of a backend ends. `--show-sites` lists them all."""
    if site.exposure == "builtin" and not compiled.backend.value:
        return
    replays = [each for capture in compiled.captures for each in capture.usage.replays]
    if replays and site.reason and site.exposure == "builtin":  # any other is noted as exposed
        message = f"this call of a graph was not checked, as its function is unknown: {site.reason}"
        if not is_weighted_layer(host.ev, compiled.original or NONE):
            yield not_fully_checked.finding(replays[0].call.node.span, message)
    for each in site.unfollowed[:1]:
        more = len(site.unfollowed) - 1
        notes = (f"{more} more of its lines were not followed either",) if more else ()
        message = f"`{site.backend}` was not fully checked: {each.message}"
        yield not_fully_checked.finding(each.span, message, notes=notes, backend=origin(compiled))


def _depends(loader: Loader, modules: Iterable[Module]) -> tuple[str, ...]:
    paths = [module.path for module in modules if not module.path.endswith(".txt")]
    seen = set(paths)
    for path in paths:
        new = loader.loaded[path].probed - seen if path in loader.loaded else set()
        seen |= new
        paths += new
    return tuple(sorted(seen))
