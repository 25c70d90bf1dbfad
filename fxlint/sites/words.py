"""The words that mark code worth parsing: Dynamo's own, and the names of helpers that use it.

A search for them only chooses what is opened and run. What it means comes from the tree.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from copy import copy
from functools import cache
from typing import TYPE_CHECKING

from fxlint.names.modules import External
from fxlint.names.resolve import Defined, Resolver
from fxlint.sites.frameworks import EXPORT_MODEL
from fxlint.sites.frameworks import WORDS as FRAMEWORK_WORDS
from fxlint.syntax.outline import Piece, parse_import

if TYPE_CHECKING:
    from fxlint.names.modules import Module
    from fxlint.syntax.outline import Outline
    from fxlint.syntax.tree import Node

# A file with one of these may say what a backend's name means, for the whole project.
REGISTRARS = ("register_backend", "register_debug_backend", "register_experimental_backend")
_CHOICES = ("set_default_backend", "force_backend", "inline_inbuilt_nn_modules")
_MARKERS = ("allow_in_graph", "assume_constant_result", "substitute_in_graph", "nonstrict_trace")
# And one with these may configure Dynamo for other files.
SETTINGS = (
    *_CHOICES,
    *_MARKERS,
    "dynamo.config",
    "compiler.config",
    "dynamo import",
    "compiler import",
)
# What may be said of a tensor to change the inputs of its graph.
MARKS_DYNAMIC = ("mark_dynamic", "maybe_mark_dynamic", "mark_unbacked")
_MARKS = (*MARKS_DYNAMIC, "mark_static", "mark_static_address")
_EXPORTS = ("input_names", "output_names", "onnx.export")
_ONNX = re.compile(
    rf"torch\s*\.\s*onnx|onnx\s*\.\s*export\b|export\s*\(|export\s+as\s|\.\s*{EXPORT_MODEL}\b"
)
# A function that takes a graph and its example inputs has one of these in it.
SIGNATURES = (
    "GraphModule",
    "graph_module",
    "example_inp",
    "sample_inp",
    "gm,",
    "gm:",
    "_backend(",
    ".graph.nodes",
)
# A file that holds none of these, nor a helper's name, cannot matter.
SEEDS = frozenset(
    {"compile", "dynamo", "aot_autograd", *REGISTRARS, *SETTINGS, *_EXPORTS, *SIGNATURES}
    | set(FRAMEWORK_WORDS)
)
# An attribute with one of these names is worked out at once.
_ATTRIBUTES = frozenset({"compile", "_dynamo", "compiler", EXPORT_MODEL, *REGISTRARS})

# `re.compile` is common, and so is prose such as "torch.compile support".
_COMPILE = (
    r"compile(?<!\wcompile)(?<!\bre\.compile)(?<!\bregex\.compile)\b"
    r"(?![`'\"/-]|\.\s|[ ]+(?!(?:as|if|else|for|or|and)\b)\w)"
)
_PATTERNS = {
    "compile": _COMPILE,
    "dynamo.config": r"dynamo\.config\b",
    "allow_in_graph": r"allow_in_graph\b",
    "export": r"export(?<!\wexport)\s*\(",
}
_STEMS = ("ompile", "dynamo", "_backend", "_in_graph", "put_names", "ple_inp", "gm", "mark_")
ON_IMPORT = ".<top level>"  # after a module's name, for a lead that importing it follows
_CONFTEST = "conftest.py"
_FEW_HEADS = 50  # for more, splitting the code into words is quicker than a search for each
_CHAIN = re.compile(r"\A(?:\s*\.\s*\w*)+")  # read backwards: the `a.b.` before a name
_LOCAL_IMPORT = re.compile(r"(?m)^\s+((?:from\s+\S+\s+)?import\s+(?:\([^)]*\)|.*))")
# These are found in the text, as strings are blanked in the code.
_QUOTED = re.compile(
    r"(?:inline_inbuilt_nn_modules|dynamo\.config\.\w+)['\"]|,(?:\s|#.*\n)*['\"]compile['\"]"
)


class Words:
    """Each of the `leads` is `path::qualified.name`. Code that names one is run in its turn."""

    def __init__(self, resolver: Resolver, leads: Iterable[str] = ()) -> None:
        self.resolver = resolver
        self.leads: frozenset[str] = frozenset()
        self.heads: frozenset[str] = frozenset()
        self.methods: frozenset[tuple[str, str]] = frozenset()  # the leads that are, by class
        self._homes: frozenset[tuple[str, str]] = frozenset()
        self._add(frozenset(leads))

    def with_leads(self, leads: Iterable[str]) -> Words:
        more = copy(self)
        more._add(frozenset(leads))
        return more

    def _add(self, leads: frozenset[str]) -> None:
        self.leads |= leads
        self.heads |= searched(leads)
        self.names = self.heads | _ATTRIBUTES
        homes = (lead.rpartition("::") for lead in leads)
        self.methods |= {(lead.rpartition(".")[0], m) for lead in leads if (m := method_of(lead))}
        self._homes |= {(path, name.partition(".")[0]) for path, _, name in homes}
        self._found: dict[Piece | Node, frozenset[str]] = {}

    def may_be_in(self, text: str) -> bool:
        """Whether a file is worth outlining."""
        words = (*self._wanted(text), *(head for head in self.heads if head in text))
        return any(_pattern(word).search(text) for word in words) or bool(_quoted(text))

    def found_in(self, code: Piece | Node) -> frozenset[str]:
        """The words that some code has."""
        if code not in self._found:
            piece, base = (code, 0) if isinstance(code, Piece) else (code.piece, code.piece.start)
            self._found[code] = self.between(piece.outline, base + code.start, base + code.end)
        return self._found[code]

    def between(self, outline: Outline, start: int, end: int) -> frozenset[str]:
        if Words not in outline.derived:  # these do not depend on the leads
            outline.derived[Words] = sorted(self._search(outline))
        places, code = outline.derived[Words], outline.code
        found = [w for _, w in places[bisect_left(places, (start,)) : bisect_left(places, (end,))]]
        heads = self.heads
        if len(heads) > _FEW_HEADS:
            heads = heads.intersection(re.findall(r"\w+", code[start:end]))
        for head in (each for each in heads if code.find(each, start, end) >= 0):
            starts = (match.start() for match in _pattern(head).finditer(code, start, end))
            found += [head] * any(self._is_lead(outline, at, head) for at in starts)
        return frozenset(found)

    def _wanted(self, text: str) -> list[str]:
        words = ["compile", "aot_autograd", *REGISTRARS, *SETTINGS[:-2], *FRAMEWORK_WORDS]
        words += ("optimize", "optimize_assert", "explain", *_MARKS) if "dynamo" in text else ()
        # Code that builds or runs ONNX models has such names too.
        words += _EXPORTS if "onnx" in text and _ONNX.search(text) else ()
        words += ["export"] if "graph_module" in text else []
        return held(words, text.__contains__)

    def _search(self, outline: Outline) -> list[tuple[int, str]]:
        code, text = outline.code, outline.source.text
        places = [(m.start(), w) for w in self._wanted(code) for m in _pattern(w).finditer(code)]
        quoted = _quoted(text)
        comments = outline.comments if quoted else ()
        return places + [(at, "") for at in quoted if not any(a <= at < b for a, b in comments)]

    def _is_lead(self, outline: Outline, at: int, head: str) -> bool:
        """Whether a name means a lead here, and is not another thing of the same name."""
        before = _CHAIN.search(outline.code[max(0, at - 200) : at][::-1])
        first, *rest = [*re.findall(r"\w+", before[0][::-1] if before else ""), head]
        module = self.resolver.loader.loaded.get(outline.source.path)
        piece = outline.piece_at(at)
        if module is None or piece is None:
            return False
        lines = _LOCAL_IMPORT.findall(piece.code) if piece.kind == "function" else ()
        local = [each for line in lines for each in parse_import(line) if each.name == first]
        found = (
            self.resolver.imported(module, local[0])
            if local
            else self.resolver.lookup(module, first)
        )
        for name in rest:
            found = self.resolver.attribute(found, name) if not isinstance(found, Defined) else None
        if isinstance(found, Defined):
            return (found.module.path, found.name) in self._homes
        if found is None and not rest:  # a test asks by name for its file's or a conftest's fixture
            homes = (path.removesuffix(_CONFTEST) for path, name in self._homes if name == head)
            return any(map(outline.source.path.startswith, homes))
        return isinstance(found, External) and found.name.startswith(
            ("torch.compile", "torch._dynamo")
        )


def lead_to(module: Module, name: str) -> str:
    return f"{module.path}::{name}"


def name_of(lead: str) -> str:
    """What a lead is called in its own module, such as `Class.method`."""
    return lead.rpartition("::")[2]


@cache
def method_of(lead: str) -> str:
    """The name without which no file can call a lead that is a method; empty if there is none."""
    owner, _, name = name_of(lead).rpartition(".")
    is_spelt = name.isidentifier() and name != "forward" and not name.startswith("__")
    return name if owner and is_spelt else ""


def callable_from(leads: Iterable[str], has: Callable[[str], bool]) -> frozenset[str]:
    """The leads that bear on a text. Hundreds may subclass a class and never call its method."""
    return frozenset(lead for lead in leads if not (name := method_of(lead)) or has(name))


def held(words: Iterable[str], has: Callable[[str], bool]) -> list[str]:
    """Those of the words that a text has. A stem that it lacks rules out all that share it."""
    has = cache(has)
    return [word for word in words if has(_stem(word)) and has(word)]


@cache
def _stem(word: str) -> str:
    return next((stem for stem in _STEMS if stem in word), word)


def _quoted(text: str) -> list[int]:
    hints = ('compile"', "compile'", "dynamo.config", "inline_inbuilt")
    is_possible = any(hint in text for hint in hints)  # the pattern itself is slow to rule out
    return [match.start() for match in _QUOTED.finditer(text)] if is_possible else []


def searched(leads: Iterable[str]) -> frozenset[str]:
    """What to look for in other files. A method's name is too common, so its class's stands in."""
    words = set()
    for lead in leads:
        head = name_of(lead).partition(".")[0]
        # So is a module's, such as `run`, outside an import.
        words |= {f"import {head}", f"{head} import"} if lead.endswith(ON_IMPORT) else {head}
    return frozenset(words)


@cache
def _pattern(word: str) -> re.Pattern[str]:
    # The literal comes first, which lets `re` skip ahead to it.
    plain = rf"{re.escape(word)}(?<!\w{re.escape(word)})" + r"\b" * (word[-1] != "_")
    return re.compile(_PATTERNS.get(word, plain))
