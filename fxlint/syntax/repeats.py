"""The trees of statements that were parsed before.

Model libraries and generated tests repeat most of their lines, and to copy a tree takes a
twentieth of the time that libcst needs to make it.
"""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from fxlint.syntax import tree
from fxlint.syntax.scan import Line, logical_lines

if TYPE_CHECKING:
    from fxlint.syntax.outline import Piece

_CHARACTERS = 6_000_000  # of statements, nested ones counted again; their trees take some 40 MB
_CLAUSE = re.compile(r"(?:elif|else|except|finally)\b")
_NOWHERE = cast("Piece", None)  # so that a tree which is kept here does not keep its file


class Repeats:
    """Each tree is kept under its text, with the offset at which that text began."""

    def __init__(self) -> None:
        self._trees: OrderedDict[str, tuple[int, list[tree.Stmt]]] = OrderedDict()
        self._room = _CHARACTERS

    def recall(self, text: str, piece: Piece, start: int = 0) -> list[tree.Stmt] | None:
        if text not in self._trees:
            return None
        self._trees.move_to_end(text)
        first, nodes = self._trees[text]
        return [tree.copy(each, piece, start - first) for each in nodes]

    def keep(self, text: str, detached: list[tree.Stmt], start: int = 0) -> None:
        self._room -= len(text) * (text not in self._trees)
        self._trees[text] = start, detached
        while self._room < 0:
            self._room += len(self._trees.popitem(last=False)[0])


def detach(nodes: list[tree.Stmt]) -> list[tree.Stmt]:
    return [tree.copy(each, _NOWHERE) for each in nodes]


def body_statements(piece: Piece) -> Iterator[Line]:
    """The statements of a function at any depth, outer ones first, from the piece's start."""
    code, base = piece.outline.code[piece.body_start : piece.end], piece.body_start - piece.start
    lines = [] if code.partition("\n")[0].strip() else logical_lines(code)
    # A clause, or what follows a decorator, goes on with the statement before it.
    goes_on = [
        bool(_CLAUSE.match(code, line.start)) or (at and code[lines[at - 1].start] == "@")
        for at, line in enumerate(lines)
    ]
    for at, (indent, start, _) in enumerate(lines):
        if not goes_on[at]:
            stop = at + 1
            while stop < len(lines) and lines[stop].indent + goes_on[stop] > indent:
                stop += 1
            _, last, end = lines[stop - 1]
            yield Line(indent, base + start, base + last + len(code[last:end].rstrip()))
