"""Limits on the shape of source. They are checked before parsing, since libcst can segfault."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from fxlint.syntax.scan import Line, Scan, round_brackets
from fxlint.syntax.source import Source, Unreadable

F = TypeVar("F", bound=Callable[..., object])

MAX_NESTING = 200
MAX_CHAIN = 1000

_TOO_DEEP = f"the code is nested deeper than the limit of {MAX_NESTING}"
_TOO_LONG = f"a chain of operators, calls or `elif`s is longer than the limit of {MAX_CHAIN:,}"

# A method call is one link. Numbers are matched so that their dots and signs are not links.
_LINK = re.compile(
    r"(?P<number>\b\d[\d_]*\.?\d*(?:[eE][-+]?\d+)?)"
    r"|(?P<link>\.\s*\w+\s*\(|(?<=[\w)\]])[(\[]|\*\*|//|<<|>>|[-+*/%@&|^~.]"
    r"|\b(?:and|or|not|else|for|await)\b)"
    r'|(?P<string>(?<=")\s+[a-zA-Z]{0,2}(?="))|(?P<lambda>\blambda\b)|[(\[{)\]},;]'
)
_STRING = re.compile(r'""+')
_INNERMOST = re.compile(r"\([^()]*\)")
_SHALLOW = 10  # brackets within brackets
_ELIF = re.compile(r"elif\b")


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Let Python recurse far enough to walk any tree that is within the limits."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, 12 * MAX_CHAIN))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def roomy_stack(function: F) -> F:
    """Save a deeply recursive function about a tenth of its time, all of it system time.

    CPython keeps frames in 16 kB chunks, and maps or unmaps one whenever recursion crosses an edge.
    That has no setting, but a frame just over 1 MB gets a 2 MB chunk, with room for the rest.
    """
    function.__code__ = function.__code__.replace(co_stacksize=2**17)
    return function


def check_limits(source: Source, scanned: Scan, lines: list[Line]) -> None:
    """Raise Unreadable at the first place that is past a limit."""
    code = scanned.code
    for _, start, end in lines:
        if end - start > MAX_NESTING and not _is_shallow(code[start:end]):
            _check_expression(source, code, start, end)
    for start, end in scanned.formatted:
        if end - start > 2 * MAX_CHAIN:
            for field in re.finditer(r"\{[^}]{1000,}", source.text[start:end]):
                _check_expression(source, source.text, start + field.start(), start + field.end())
    if code.count("elif") > MAX_CHAIN or any(line.indent > MAX_NESTING for line in lines):
        _check_blocks(source, code, lines)


def _is_shallow(code: str) -> bool:
    """A quick proof that a line is within the limits. Most long ones are docstrings and tables."""
    if len(code) > MAX_CHAIN:
        code = " ".join(_STRING.sub('"', code).split())
    if len(code) <= MAX_CHAIN:
        return sum(map(code.count, "([{")) <= MAX_NESTING
    # A chain has no more links than characters, once each bracket in it is cut down to one.
    code, height = round_brackets(code), code.count("lambda")
    for _ in range(_SHALLOW):
        height += max(map(len, code.replace("(", ",").replace(")", ",").split(",")))
        code, count = _INNERMOST.subn("_", code)
        if not count:
            return height <= MAX_CHAIN and "(" not in code and ")" not in code
    return False


def _check_expression(source: Source, code: str, start: int, end: int) -> None:
    # A chain's first operand sits below all of its links, so brackets add their height to it.
    links = inner = tallest = lambdas = strings = 0
    outer: list[tuple[int, int, int, int]] = []
    for token in _LINK.finditer(code, start, end):
        last = token[0][-1]
        links += token.lastgroup == "link"
        strings = strings + 1 if token.lastgroup == "string" else 0
        lambdas += token.lastgroup == "lambda"
        if last in "([{":
            outer.append((links, inner, tallest, lambdas))
            links = inner = tallest = lambdas = 0
        elif last in ")]}" and outer:
            height = max(tallest, links + inner)
            links, inner, tallest, lambdas = outer.pop()
            inner = max(inner, height)
        elif last in ",;":
            links, inner, tallest = 0, 0, max(tallest, links + inner)
        if len(outer) > MAX_NESTING:
            raise Unreadable(_TOO_DEEP, *source.position(token.start()))
        if max(links, lambdas, strings // 3) > MAX_CHAIN or links + inner > MAX_CHAIN + MAX_NESTING:
            raise Unreadable(_TOO_LONG, *source.position(token.start()))


def _check_blocks(source: Source, code: str, lines: list[Line]) -> None:
    indents, elifs = [0], [0]
    for indent, start, _ in lines:
        while indents[-1] > indent:
            indents.pop()
            elifs.pop()
        if indent > indents[-1]:
            indents.append(indent)
            elifs.append(0)
        if _ELIF.match(code, start):
            elifs[-1] += 1
        elif not code.startswith("else", start):
            elifs[-1] = 0
        if len(indents) > MAX_NESTING + 1:
            raise Unreadable(_TOO_DEEP, *source.position(start))
        if sum(elifs) > MAX_CHAIN:
            raise Unreadable(_TOO_LONG, *source.position(start))
