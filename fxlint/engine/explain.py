"""What the graph of a function takes on each release, whether or not anything is wrong."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fxlint.dynamo.given import Circumstances
from fxlint.engine.analysis import Analysis
from fxlint.engine.checker import Job
from fxlint.engine.discovery import walk
from fxlint.engine.project import Project
from fxlint.errors import UsageError, internal_error, suggestion
from fxlint.files import Files, relative
from fxlint.findings import Span
from fxlint.names.modules import Module
from fxlint.rules.base import Options
from fxlint.settings.configuration import Configuration
from fxlint.sites.site import CompileSite
from fxlint.syntax.limits import deep_recursion
from fxlint.syntax.source import Unreadable
from fxlint.syntax.validate import validate

if TYPE_CHECKING:
    from fxlint.dynamo.prediction import Prediction
    from fxlint.dynamo.target import Target


@dataclass(frozen=True)
class Group:
    """Releases that lay the graph out in the same way, for the same reasons."""

    releases: tuple[str, ...]
    prediction: Prediction


@dataclass(frozen=True)
class Explanation:
    name: str
    span: Span  # of the function's name
    header_end: Span  # of the colon after its signature
    signature: str
    groups: tuple[Group, ...]
    dynamic: bool = False
    sites: tuple[CompileSite, ...] = ()


@dataclass(frozen=True)
class Explainer:
    job: Job
    analysis: Analysis
    options: Options
    args: Mapping[str, object] | None = None
    dynamic: bool | None = None  # None to do as the compile site does

    def explain(
        self, name: str | None, errors: list[str], lines: range | None = None
    ) -> list[Explanation]:
        """Without a name, each function that takes a tensor; one that fails goes to `errors`.

        Raises Unreadable, or UsageError if there is no function of that name.
        """
        module = self.analysis.loader.file(self.job.path)
        found: list[Explanation] = []
        names = self._names(module, lines)
        for each in [name] if name else names:
            try:
                with deep_recursion():
                    found += filter(None, [self._explain(module, each)])
            except UsageError:
                raise
            except Unreadable as error:
                errors.append(f"{relative(module.path)}:{error.line}: {error}")
            except Exception as error:
                errors.append(internal_error(f"`{each}` of {relative(module.path)}", error))
        if name and not found and not errors:
            tails = [each for each in names if each.endswith(f".{name}")]
            hint = f"; did you mean `{tails[0]}`?" if tails else suggestion(name, names)
            raise UsageError(f"{relative(module.path)} has no function `{name}`{hint}")
        shown = (each for each in found if name or each.sites or _uses_tensors(each))
        return sorted(shown, key=lambda each: (each.span.line, each.span.column))

    def _names(self, module: Module, lines: range | None) -> list[str]:
        def shown(start: int, end: int) -> bool:
            first, last = (module.source.position(offset)[0] for offset in (start, end))
            return lines is None or (first < lines.stop and lines.start <= last)

        pieces = (
            p for p in module.outline.walk() if p.kind == "function" and shown(p.start, p.end)
        )
        names = [piece.qualified_name for piece in pieces]
        holders = tuple(f"{name}." for name in names)
        compiled = (site.subject.name for site in self.job.sites if site.subject)
        nested = (name for name in compiled if lines is None or name.startswith(holders))
        return list(dict.fromkeys([*(n for n in names if not n.endswith(".__init__")), *nested]))

    def _explain(self, module: Module, name: str) -> Explanation | None:
        from fxlint.dynamo.target import find_target

        names = name, f"{name}.forward"
        sites = tuple(s for s in self.job.sites if s.subject and s.subject.name in names)
        if name.startswith("<") and not sites:  # only a compile site gives a lambda a name
            return None
        target = find_target(self.analysis.resolver, module, name)
        if target is None:
            return None
        if made := next((s.receiver for s in sites if s.receiver and not s.owner), None):
            target = replace(target, circumstances=Circumstances(made))
        dynamic = any(site.dynamic for site in sites) if self.dynamic is None else self.dynamic
        predictions = self.analysis.predictor.predict(
            target, self.options.releases, args=self._arguments(target), dynamic=dynamic
        )
        alike: dict[object, list[str]] = {}
        for release in self.options.releases:
            alike.setdefault(_gist(predictions[release]), []).append(release)
        groups = tuple(Group(tuple(same), predictions[same[0]]) for same in alike.values())
        spelt = (p.kind * (p.kind in ("*", "**")) + p.name for p in target.parameters)
        span = target.function.name.span
        signature = f"({', '.join(spelt)})"
        if target.function.name.id == "forward" != name.rpartition(".")[2]:
            name += ".forward"  # a class stood for it
        return Explanation(name, span, _colon(target), signature, groups, dynamic, sites)

    def _arguments(self, target: Target) -> dict[str, object] | None:
        """Those given; and for each other parameter with no default, the kind that is inferred."""
        from fxlint.dynamo.prediction import TENSOR, UNKNOWN

        if self.args is None:
            return None
        names = [parameter.name for parameter in target.parameters]
        for name in self.args.keys() - names:
            raise UsageError(f"`{target.name}` has no parameter `{name}`{suggestion(name, names)}")
        release = self.options.releases[-1]
        tensors = self.analysis.predictor.predict(target, [release])[release].declared
        required = (p.name for p in target.parameters if not p.default and "*" not in p.kind)
        return {name: TENSOR if name in tensors else UNKNOWN for name in required} | dict(self.args)


def find_function(name: str, configuration: Configuration, files: Files) -> tuple[str, str]:
    """A dotted name's file in the working directory's project, and its name there."""
    here = os.getcwd()
    scope = configuration.scope(here)
    members = walk(scope.root or here, configuration).files
    if place := Project(scope, files, members, [here]).locate(name, members):
        return place
    raise UsageError(f"the module of `{name}` cannot be read; `fxlint check` says why")


def explain_file(
    path: str,
    name: str | None,
    lines: range | None,
    configuration: Configuration,
    files: Files,
    args: Mapping[str, object] | None,
    dynamic: bool | None,
) -> tuple[list[Explanation], list[str]]:
    """The explanations, and what failed on the way. Raises UsageError."""
    scope = configuration.scope_of(path)
    members = walk(scope.root, configuration).files if scope.root else [path]
    project = Project(scope, files, members, stored=not scope.settings.no_cache)
    (job,), errors = project.jobs([path], strict=False, baselined=False)
    project.cache.save()
    try:
        with deep_recursion():
            validate(project.analysis.loader.file(path).outline)
    except Unreadable as error:
        raise UsageError(f"{relative(path)}:{error.line}: {error}") from None
    explainer = Explainer(job, project.analysis, project.options, args, dynamic)
    return explainer.explain(name, errors, lines), errors


def _uses_tensors(explanation: Explanation) -> bool:
    """An untyped parameter that nothing uses, such as a backend's, is only assumed a tensor."""
    return any(
        prediction.declared and (prediction.evident or any(o.placed for o in prediction.outcomes))
        for prediction in (group.prediction for group in explanation.groups)
    )


def _gist(prediction: Prediction) -> object:
    return tuple(
        (o.when, o.guess, o.graph_break, tuple((i.name, i.cause, i.node) for i in o.placed))
        for o in prediction.outcomes
    )


def _colon(target: Target) -> Span:
    piece, depth = target.function.piece, 0
    start = target.function.name.offset
    for token in re.compile(r"[()\[\]{}:]").finditer(piece.outline.code, start, piece.end):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == ":" and depth == 0:
            return piece.source.span(*token.span())
    return target.function.name.span
