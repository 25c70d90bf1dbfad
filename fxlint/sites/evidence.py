"""Recognise a backend that no compile site names, by what it takes and what it gives back."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fxlint.names.modules import External, Module
from fxlint.names.resolve import Defined, Resolver
from fxlint.sites.site import Candidate
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.consumers.usage import Usage

_GRAPH_NAME = re.compile(r"(?:\w+_)?(?:gm|graph_module|fx_graph|fx_module|fx_g|subgraph)")
_EXAMPLES_NAME = re.compile(r"_*(?:example|sample)_(?:inputs|args)")
_INPUTS_NAME = re.compile(r"\w*(?:inputs|args|examples|samples|tensors)")
_GRAPH_USE = r"\b{}\.(?:graph\.nodes|recompile\b)"
_ABOUT_DYNAMO = re.compile(r"(?i)backend|dynamo|compile")
# Only a choice of what to parse: a `def` with two parameters, the second like a list of inputs.
_HEADER = re.compile(r"def\s+\w+\s*\([^()]*?,\s*\*?\w*(?:inputs|args|examples|samples|tensors)\b")
_GRAPH_WORDS = ("GraphModule", "gm", "graph", "fx_", "example_inputs", "backend(")


def candidates(resolver: Resolver, module: Module) -> Iterator[Candidate]:
    for piece in module.outline.walk():
        if not may_be_candidate(piece):
            continue
        try:
            function = piece.function
        except Unreadable:  # reported when the file is checked
            continue
        if takes_graph_and_inputs(function, is_method(piece)):
            owner = None if piece.name.startswith("__") else piece.owner
            if owner and _has_foreign_base(resolver, module, owner):
                continue  # its base class calls it
            names = {"__call__": "", "__init__": piece.owner.name if piece.owner else ""}
            yield Candidate(module.path, piece.qualified_name, names.get(piece.name, piece.name))
        elif any(
            isinstance(each, tree.Function)
            and takes_graph_and_inputs(each, each.name.id == "__call__")
            for each in tree.walk(*function.body)
        ):
            yield Candidate(module.path, piece.qualified_name)


def _has_foreign_base(resolver: Resolver, module: Module, cls: Piece) -> bool:
    bases = resolver.mro(Defined(module, cls, cls.name))
    return any(isinstance(base, External) and base.name.startswith("torch.fx") for base in bases)


def may_be_candidate(piece: Piece) -> bool:
    if _HEADER not in piece.derived:
        code = piece.code if piece.kind == "function" else ""
        piece.derived[_HEADER] = any(w in code for w in _GRAPH_WORDS) and bool(_HEADER.search(code))
    return bool(piece.derived[_HEADER])


def is_method(piece: Piece) -> bool:
    return (
        bool(piece.owner)
        and "@staticmethod" not in piece.outline.code[piece.start : piece.name_start]
    )


def takes_graph_and_inputs(function: tree.Function, is_bound: bool) -> bool:
    params = function.params[is_bound:]
    is_named = function.name.id.endswith("_backend") and not is_bound
    if len(params) < 2 or not params[0].positional:
        return False
    if not (params[1].positional or (is_named and params[1].kind == "*")):
        return False
    if any(each.positional and each.default is None for each in params[2:]):
        return False
    graph, inputs = params[:2]
    annotation = graph.annotation.code if graph.annotation else ""
    if annotation and not re.search(r"GraphModule|\bAny\b|\bModule\b|Callable", annotation):
        return False
    is_examples = bool(_EXAMPLES_NAME.fullmatch(inputs.name))
    is_graph = (
        "GraphModule" in annotation
        or _GRAPH_NAME.fullmatch(graph.name)
        or (graph.name == "graph" and is_examples)
        or (is_named and "mod" in graph.name)
        or re.search(_GRAPH_USE.format(graph.name), function.code)
    )
    return bool(is_graph and _INPUTS_NAME.fullmatch(inputs.name))


def is_backend(usage: Usage, candidate: Candidate, function: tree.Function) -> bool:
    """Whether what it returned bears the signature out. A mere pass returns the graph too."""
    is_named = is_named_as_backend(candidate)
    if not (is_named or takes_examples(function)):
        return False
    names = [each.name for each in function.params]
    return usage.returns_callable or (
        usage.returns_graph and (is_named or "example_inputs" in names)
    )


def takes_examples(function: tree.Function) -> bool:
    """Otherwise Dynamo may reach it only through a wrapper, with another calling convention."""
    return any(_EXAMPLES_NAME.fullmatch(each.name) for each in function.params)


def is_named_as_backend(candidate: Candidate) -> bool:
    folder_and_file = re.split(r"[\\/]", candidate.path)[-2:]
    return bool(_ABOUT_DYNAMO.search(" ".join([candidate.name, *folder_and_file])))


def is_called(module: Module, name: str) -> bool:
    """Whether a module calls a function of this name, or lists it among others."""
    word = re.escape(name)
    use = re.compile(rf"(?<!def )(?<!class )\b{word}\s*\(|[\[,]\s*{word}\s*[,\]]")
    for match in use.finditer(module.outline.code):
        piece = module.outline.piece_at(match.end() - 1)
        if piece and piece.kind != "import":
            return True
    return False
