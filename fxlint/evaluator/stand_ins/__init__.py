"""Sketches of library code, which the evaluator follows in place of the real thing.

Each `.txt` file is Python, but is only ever read as source. It keeps just what bears on the flow
of values. The evaluator itself uses `standard.txt`; a host brings the others in.
"""

from __future__ import annotations

import os
from functools import cache
from typing import TYPE_CHECKING

from fxlint.names.modules import Module
from fxlint.syntax.outline import Outline
from fxlint.syntax.source import read_source

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.evaluator.values import Value
    from fxlint.syntax.tree import Node

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_OUTLINES: set[Outline] = set()
STANDARD = "standard"
_PACKAGES = frozenset(
    {"collections", "contextlib", "contextvars", "dataclasses", "itertools", "operator", "queue"}
    | {"types"}
)


@cache
def module(name: str) -> Module:
    path = os.path.join(_FOLDER, f"{name}.txt")
    _OUTLINES.add(outline := Outline(read_source(path)))
    return Module(path, name, "", outline)


def find(ev: Machine, file: str, name: str) -> Value | None:
    """The stand-in for a dotted name, which goes by its last part."""
    package, _, last = name.rpartition(".")
    if file == STANDARD and package not in _PACKAGES:
        return None
    pieces = module(file).bindings.get(last)
    return ev.load_global(module(file), last) if pieces and pieces[0].kind != "import" else None


def is_stand_in(node: Node) -> bool:
    return node.piece.outline in _OUTLINES
