"""Choose the functions of a file that are worth a look, and run FXL001 to FXL005 on each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from fxlint.dynamo.kinds import is_named_otherwise
from fxlint.dynamo.target import find_target
from fxlint.findings import Finding, Span, at_least
from fxlint.names.modules import Module
from fxlint.rules import graph_break_under_fullgraph as fullgraph
from fxlint.rules import inputs_differ_from_signature, reordering
from fxlint.rules.base import Context
from fxlint.rules.compiled import Compiled
from fxlint.rules.site_outcomes import site_target
from fxlint.sites.site import CompileSite
from fxlint.syntax.outline import Piece
from fxlint.syntax.source import Unreadable

# Parameters that plainly are no tensors, told without parsing the function.
_NO_TENSOR = re.compile(
    r"[*/]|\w+\s*=(?!\s*None)|\w+\s*:\s*(?:(?:Optional|Union)\s*\[\s*)?(?:"
    r"(?:int|float|bool|str|nn\.Module|torch\.(?:nn\.Module|dtype|device|Size))\b(?!.*Tensor)"
    r"|(?i:tuple|list|dict|set|sequence|callable|type|literal|\w*config)\b)",
    re.DOTALL,
)
_NOT_FOR_DYNAMO = re.compile(
    r"@[\w.]*(?:\.jit(?:\.script)?|disable|overload|fixture|staticmethod)\b(?!\.)"
)
_OTHER_ARRAYS = re.compile(r"\b(?:np|numpy|jnp|jax|tf|mx|paddle|tl|cv2|keras)\.")
_TORCH = re.compile(r"\b(?:torch|F)\.|(?<!\.)\bTensor\b")


@dataclass
class _Candidate:
    sites: list[CompileSite] = field(default_factory=list)
    listed: bool = False
    foreign: bool = False


def check_functions(
    context: Context, on_error: Callable[[str, Span, Exception], None]
) -> list[Finding]:
    """A function that cannot be parsed or traced goes to `on_error`, and spares the others."""
    module = context.module
    candidates: dict[str, _Candidate] = {}
    if context.options.min_risk == "low":
        candidates = {piece.qualified_name: _Candidate() for piece in _model_code(module)}
    for site in context.sites:
        if site.subject and site.subject.path == module.path:
            candidates.setdefault(site.subject.name, _Candidate()).sites.append(site)
        elif site.subject:  # a library's function, which is checked anew for each site
            name = f"{site.subject.name} at {site.span.line}:{site.span.column}"
            candidates.setdefault(name, _Candidate(foreign=True)).sites.append(site)
    for name in context.entry_points:
        name = f"{name}.forward" if f"{name}.forward" in _methods(module) else name
        candidates.setdefault(name, _Candidate()).listed = True
    findings: list[Finding] = []
    for name, candidate in candidates.items():
        context.checkpoint()
        try:
            findings += _check(context, name, candidate)
        except Exception as error:
            named = (p.name_span for p in module.outline.walk() if p.qualified_name == name)
            span = candidate.sites[0].span if candidate.foreign else module.source.span(0, 0)
            if not (candidate.foreign and isinstance(error, Unreadable)):
                on_error(name, next(named, span), error)
    return findings


def _methods(module: Module) -> set[str]:
    return {piece.qualified_name for piece in module.outline.walk() if piece.owner}


def _model_code(module: Module) -> Iterator[Piece]:
    """`forward` methods and public functions that could take two tensors."""
    code = module.outline.code
    if not ("torch" in code or re.search(r"\bTensor\b|nn\.Module|def forward\b", code)):
        return
    for piece in module.outline.walk():
        if piece.kind != "function":
            continue
        wanted = piece.name == "forward" if piece.owner else not piece.name.startswith("_")
        if wanted and _is_on_tensors not in piece.derived:
            piece.derived[_is_on_tensors] = _is_on_tensors(piece)
        if wanted and piece.derived[_is_on_tensors]:
            yield piece


def _is_on_tensors(piece: Piece) -> bool:
    if _NOT_FOR_DYNAMO.search(piece.outline.code, piece.start, piece.name_start):
        return False
    if sum(map(_could_be_tensor, piece.parameter_texts)) < 2:
        return False
    return bool(_TORCH.search(piece.code) or not _OTHER_ARRAYS.search(piece.code))


def _could_be_tensor(parameter: str) -> bool:
    parameter = re.sub("#.*", "", parameter) if "\n" in parameter else parameter
    name = parameter.partition("=")[0].strip()
    return not _NO_TENSOR.match(parameter) and (":" in name or not is_named_otherwise(name))


def _check(context: Context, name: str, candidate: _Candidate) -> Iterator[Finding]:
    """The function may be compiled in several ways; the riskiest that shows a fault is reported."""
    ways = sorted(_ways(context, name, candidate), key=lambda way: way.risk != "medium")
    whole = (each for way in ways if way.fullgraph for each in fullgraph.check(context, way))
    yield from {f.span: f for f in sorted(whole, key=lambda f: f.risk == "high")}.values()
    ways = [way for way in ways if at_least(way.risk, context.options.min_risk)]
    if candidate.foreign:  # a note is advice on how to write a function
        ways = [w for w in ways if any(s.exposure in ("exposed", "unknown") for s in w.sites)]
    found = next(filter(None, (reordering.check(context, way) for way in ways)), None)
    if found := found or next(filter(None, (reordering.unsure(context, w) for w in ways)), None):
        yield found
    if candidate.listed and ways:
        yield from inputs_differ_from_signature.check(context, ways[0])


def _ways(context: Context, name: str, candidate: _Candidate) -> Iterator[Compiled]:
    resolver, module = context.predictor.resolver, context.module
    if not candidate.sites:
        target = find_target(resolver, module, name)
        if target and target.module is module:
            yield Compiled(target, listed=candidate.listed)
    groups: dict[object, list[CompileSite]] = {}
    for site in candidate.sites:
        way = site.owner, bool(site.dynamic), site.circumstances
        groups.setdefault(way, []).append(site)
    relied_on = any(site.order_relied_on for site in candidate.sites)
    for sites in groups.values():
        target = site_target(sites[0], resolver)
        if target and (target.module is module or candidate.foreign):
            tensors = frozenset(each for site in sites for each in site.tensor_arguments)
            target, dynamic = replace(target, tensors=tensors), bool(sites[0].dynamic)
            yield Compiled(
                target, tuple(sites), candidate.listed, dynamic, relied_on, candidate.foreign
            )
