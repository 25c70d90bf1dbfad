"""A file's top-level statements and class members, found by scanning and parsed on demand."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from fxlint.findings import Span
from fxlint.syntax import tree
from fxlint.syntax.limits import check_limits
from fxlint.syntax.scan import Line, logical_lines, scan, split_outside_brackets
from fxlint.syntax.source import Source, Unreadable

_NAME = r"[^\s=:,.()\[\]{}*+\-/|&^<>!@%\"\\;~]+"
_DEFINITION = re.compile(rf"(?:async[\s\\]+)?(def|class)[\s\\]+({_NAME})")
_BLOCK = re.compile(r"(if|try|with|for|while|async)\b|match\b.*:\s*\Z", re.DOTALL)
_CLAUSE = re.compile(r"(?:elif|else|except|finally)\b")
_IMPORT = re.compile(r"(?:from\b\s*([.\s]*)([^\s]*?)\s*)?\bimport\b(.*)", re.DOTALL)
# Each run of spaces is taken whole: a long string is one, and there are many ways to split it.
_GAP = r"\s*(?!\s)"
_TARGETS = re.compile(
    rf"{_GAP}[(\[]?((?:{_GAP}\*?{_NAME}{_GAP},)*{_GAP}\*?(?:{_NAME})?){_GAP}[)\]]?{_GAP}"
    r"(?::[^=]*)?[-+*/|]?=(?!=)"
)
_BLOCK_TARGETS = re.compile(rf"\bas\s+({_NAME})|\Afor\b(.*?)\bin\b", re.DOTALL)
# In a pattern, a name that is not a class, a keyword, part of a dotted value or a string's prefix.
_CAPTURE = re.compile(r'(?<![\w.])(?!(?:_|as|None|True|False)\b)[^\W\d]\w*\b(?!\s*[(.="])')


def identifier(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text)


@dataclass(eq=False, repr=False)
class Piece:
    """One statement of a module or class. A "block" is an `if`, `try`, `match` or the like."""

    outline: Outline
    kind: Literal["function", "class", "import", "statement", "block"]
    start: int  # of its first token, which may be a decorator's
    end: int
    parent: Piece | None  # the class or block that holds it
    clause: str = ""  # the header of the block's clause that holds it, such as "else"
    name: str = ""
    name_start: int = 0
    body_start: int = 0  # just after the header's colon
    binds: list[str] = field(default_factory=list)
    imports: list[tree.Imported] = field(default_factory=list)
    members: list[Piece] = field(default_factory=list)
    # What others have worked out about its nodes. Kept here, it is freed with the tree.
    derived: dict[Hashable, Any] = field(default_factory=dict)
    _parsed: list[tree.Stmt] | Unreadable | None = None

    @property
    def source(self) -> Source:
        return self.outline.source

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def code(self) -> str:
        """The text with strings and comments blanked: safe to search without parsing."""
        return self.outline.code[self.start : self.end]

    @property
    def name_span(self) -> Span:
        return self.source.span(self.name_start, self.name_start + len(self.name))

    @property
    def owner(self) -> Piece | None:
        """The class whose body holds this piece."""
        parent = self.parent
        return parent.owner if parent and parent.kind == "block" else parent

    @property
    def qualified_name(self) -> str:
        return f"{self.owner.qualified_name}.{self.name}" if self.owner else self.name

    @property
    def statements(self) -> list[tree.Stmt]:
        """The piece's tree; for a class, its header alone. Raises Unreadable."""
        if self._parsed is None:
            from fxlint.syntax.parse import parse_piece

            try:
                self._parsed = parse_piece(self)
            except Unreadable as error:
                self._parsed = error
        if isinstance(self._parsed, Unreadable):
            raise self._parsed.with_traceback(None)
        return self._parsed

    @property
    def bindings(self) -> dict[str, list[Piece]]:
        """Of a class's body."""
        if index not in self.derived:
            self.derived[index] = index(self.members)
        found: dict[str, list[Piece]] = self.derived[index]
        return found

    @property
    def function(self) -> tree.Function:
        (node,) = self.statements
        assert isinstance(node, tree.Function)
        return node

    @property
    def header(self) -> tree.Class:
        (node,) = self.statements
        assert isinstance(node, tree.Class)
        return node

    @property
    def parameter_texts(self) -> list[str]:
        """A function's parameters as written, without parsing it."""
        text, code = self.source.text, self.outline.code
        start = code.find("(", self.name_start, self.body_start) + 1
        closers = split_outside_brackets(code, ")", start, self.body_start)
        end = closers[0] if closers else start
        cuts = [start - 1, *split_outside_brackets(code, ",", start, end), end]
        spans = [_trim(code, a + 1, b) for a, b in pairwise(cuts)]
        return [text[a:b] for a, b in spans if a < b]

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name or self.text[:30]!r}>"


def flatten(pieces: list[Piece]) -> Iterator[Piece]:
    """The pieces of one scope, with those inside its blocks."""
    for piece in pieces:
        yield piece
        if piece.kind == "block":
            yield from flatten(piece.members)


def index(pieces: list[Piece]) -> dict[str, list[Piece]]:
    """The pieces that bind each name of one scope, in source order."""
    bindings: dict[str, list[Piece]] = {}
    for piece in flatten(pieces):
        for name in piece.binds:
            bindings.setdefault(name, []).append(piece)
    return bindings


def _descend(pieces: list[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        yield piece
        yield from _descend(piece.members)


def _trim(code: str, start: int, end: int) -> tuple[int, int]:
    text = code[start:end]
    return end - len(text.lstrip()), start + len(text.rstrip())


class Outline:
    """Raises Unreadable for a file past a limit. Bad syntax shows only when a piece is parsed."""

    def __init__(self, source: Source) -> None:
        self.source = source
        scanned = scan(source.text)
        self.code = scanned.code
        self.comments = scanned.comments
        lines = logical_lines(self.code)
        check_limits(source, scanned, lines)
        self.pieces = self._suite(lines, None, "")
        self.derived: dict[Hashable, Any] = {}  # what others have worked out, until the next edit

    def walk(self) -> Iterator[Piece]:
        """Every piece, those of classes and blocks too, in source order."""
        return _descend(self.pieces)

    def dismantle(self) -> None:
        """Trees and pieces refer to each other, and would wait for a full garbage collection."""
        for piece in list(self.walk()):
            piece.members, piece.derived, piece._parsed = [], {}, None
        self.pieces, self.derived = [], {}

    def piece_at(self, offset: int) -> Piece | None:
        """The innermost piece that holds an offset."""
        found, pieces = None, self.pieces
        while (at := bisect_left(pieces, offset, key=lambda piece: piece.end)) < len(pieces):
            if pieces[at].start > offset:
                break
            found, pieces = pieces[at], pieces[at].members
        return found

    def edit(
        self, edited: Outline, unused: Callable[[str, list[Piece]], bool] | None = None
    ) -> set[Piece] | None:
        """Take on an edited text in which only functions changed, keeping the others' trees.

        Returns the pieces that changed; or None, with nothing done, if more than that did.
        A top-level definition may also come or go if its name is `unused` outside those that go.
        """
        head = _alike(self.pieces, edited.pieces)
        tail = _alike(self.pieces[head:][::-1], edited.pieces[head:][::-1])
        going, coming = slice(head, len(self.pieces) - tail), slice(head, len(edited.pieces) - tail)
        gone, added = self.pieces[going], edited.pieces[coming]
        if not all(p.name and unused and unused(p.name, gone) for p in gone + added):
            return None
        swapped = set(_descend(gone + added))
        old, new = ([p for p in each.walk() if p not in swapped] for each in (self, edited))
        if [_skeleton(piece) for piece in old] != [_skeleton(piece) for piece in new]:
            return None
        changed = {
            mine
            for mine, theirs in zip(old, new, strict=True)
            if mine.kind != "class" and mine.text != theirs.text
        }
        for mine, theirs in zip(old, new, strict=True):
            mine.start, mine.end = theirs.start, theirs.end
            mine.name_start, mine.body_start = theirs.name_start, theirs.body_start
            if mine in changed:
                mine._parsed, mine.derived = None, {}
        for piece in _descend(added):
            piece.outline = self
        self.pieces[going], self.derived = added, {}
        self.source, self.code, self.comments = edited.source, edited.code, edited.comments
        return changed | swapped

    def _suite(self, lines: list[Line], parent: Piece | None, clause: str) -> list[Piece]:
        pieces: list[Piece] = []
        code, index = self.code, 0
        while index < len(lines):
            start = lines[index].start
            while code[lines[index].start] == "@" and index + 1 < len(lines):
                index += 1
            head, stop = lines[index], _suite_end(lines, index)
            if definition := _DEFINITION.match(code, head.start, head.end):
                piece = Piece(self, "function", start, lines[stop - 1].end, parent, clause)
                piece.name, piece.name_start = identifier(definition[2]), definition.start(2)
                piece.binds, piece.body_start = [piece.name], self._colon(head)
                if definition[1] == "class":
                    piece.kind = "class"
                    piece.members = self._body(lines[index:stop], piece, "")
                pieces.append(piece)
            elif _BLOCK.match(code, head.start, head.end):
                piece = Piece(self, "block", start, head.end, parent, clause)
                stop = self._clauses(piece, lines, index)
                pieces.append(piece)
            else:
                pieces += self._simple(head, parent, clause)
            index = stop
        return pieces

    def _clauses(self, block: Piece, lines: list[Line], index: int) -> int:
        indent = lines[index].indent
        block.body_start = self._colon(lines[index])
        for match in _BLOCK_TARGETS.finditer(self.code[block.start : block.body_start]):
            block.binds += re.findall(_NAME, match[1] or match[2])
        if self.code.startswith("match", block.start):
            stop = _suite_end(lines, index)
            self._cases(block, lines[index + 1 : stop])
            return stop
        while True:
            head, stop = lines[index], _suite_end(lines, index)
            clause = self.source.text[head.start : self._colon(head) - 1]
            block.members += self._body(lines[index:stop], block, clause)
            block.end, index = lines[stop - 1].end, stop
            if index == len(lines) or lines[index].indent != indent:
                return index
            if not _CLAUSE.match(self.code, lines[index].start):
                return index

    def _cases(self, block: Piece, lines: list[Line]) -> None:
        index = 0
        while index < len(lines):
            head, stop = lines[index], _suite_end(lines, index)
            header = slice(head.start, self._colon(head) - 1)
            pattern = re.split(r"\bif\b", self.code[header].removeprefix("case"))[0]
            block.binds += map(identifier, _CAPTURE.findall(pattern))
            block.members += self._body(lines[index:stop], block, self.source.text[header])
            block.end, index = lines[stop - 1].end, stop

    def _body(self, lines: list[Line], parent: Piece, clause: str) -> list[Piece]:
        head = lines[0]
        if len(lines) > 1:
            return self._suite(lines[1:], parent, clause)
        return self._simple(Line(0, self._colon(head), head.end), parent, clause)

    def _colon(self, line: Line) -> int:
        """The offset just after the colon that ends a header."""
        header = self.code[line.start : line.end].rstrip()
        if header.endswith(":"):
            return line.start + len(header)
        colons = split_outside_brackets(self.code, ":", line.start, line.end)
        return next((at + 1 for at in colons if self.code[at + 1] != "="), line.end)

    def _simple(self, line: Line, parent: Piece | None, clause: str) -> list[Piece]:
        cuts = [line.start - 1, *split_outside_brackets(self.code, ";", *line[1:]), line.end]
        pieces = []
        for before, after in pairwise(cuts):
            start, end = _trim(self.code, before + 1, after)
            if start >= end:
                continue
            piece = Piece(self, "statement", start, end, parent, clause)
            if self.code.startswith(("import", "from"), start):
                piece.imports = parse_import(self.code[start:end])
            if piece.imports:
                piece.kind, piece.binds = "import", [each.name for each in piece.imports]
            else:
                while targets := _TARGETS.match(self.code, start, end):
                    piece.binds += map(identifier, re.findall(_NAME, targets[1]))
                    start = targets.end()
            pieces.append(piece)
        return pieces


def _suite_end(lines: list[Line], index: int) -> int:
    indent, stop = lines[index].indent, index + 1
    while stop < len(lines) and lines[stop].indent > indent:
        stop += 1
    return stop


def _alike(old: list[Piece], new: list[Piece]) -> int:
    """How many leading pieces differ at most inside functions."""
    differing = (_skeleton(a) != _skeleton(b) for a, b in zip(old, new, strict=False))
    return next((index for index, each in enumerate(differing) if each), min(len(old), len(new)))


def _skeleton(piece: Piece) -> tuple[str, str, str, int]:
    end = {"function": piece.name_start + len(piece.name), "statement": piece.end}.get(
        piece.kind, piece.body_start or piece.end
    )
    return piece.kind, piece.clause, piece.source.text[piece.start : end], len(piece.members)


def parse_import(code: str) -> list[tree.Imported]:
    """What an import statement binds, from its text without comments."""
    match = _IMPORT.fullmatch(identifier(re.sub(r"[()\\]", " ", code)))
    if not match:
        return []
    dots, module, rest = match.groups()
    names = []
    for words in filter(None, (part.split() for part in rest.split(","))):
        if dots is not None:
            names.append(tree.Imported(words[-1], module, words[0], dots.count(".")))
        elif len(words) > 1:
            names.append(tree.Imported(words[-1], words[0], None, 0))
        else:
            top = words[0].partition(".")[0]
            names.append(tree.Imported(top, top, None, 0))
    return names
