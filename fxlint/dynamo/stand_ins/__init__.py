"""Sketches of torch's layers, which the interpreter traces in place of the real ones.

`nn.txt` is Python, but is only ever read as source. Each class keeps just what bears on a graph's
inputs: its arguments, its weights, and the order in which `forward` meets them.
"""

from __future__ import annotations

import os
from functools import cache

from fxlint.names.modules import Module
from fxlint.syntax.outline import Outline
from fxlint.syntax.source import read_source
from fxlint.syntax.tree import Node

_PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "nn.txt")


@cache
def layers() -> Module:
    return Module(_PATH, "nn", "", Outline(read_source(_PATH)))


def is_stand_in(node: Node) -> bool:
    return node.piece.outline.source.path == _PATH
