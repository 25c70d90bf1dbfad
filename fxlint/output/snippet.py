"""Lines of source with stretches of them underlined and labelled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fxlint.findings import Span
from fxlint.output.terminal import Style, printable, width
from fxlint.syntax.source import Source

_WIDEST = 140  # a longer line is cut around its mark
_LEAD = 40


class Mark(NamedTuple):
    span: Span
    sign: str
    label: str
    look: str


def snippet(source: Source, marks: Sequence[Mark], gutter: int, style: Style) -> Iterator[str]:
    def row(number: int | str, text: str) -> str:
        return f"{style(f'{number:>{gutter}} |', 'frame')} {text}".rstrip()

    previous = None
    for number in sorted({mark.span.line for mark in marks}):
        if previous and number == previous + 2:
            yield row(previous + 1, excerpt(source.line(previous + 1)))
        elif previous and number > previous + 2:
            yield style("...", "frame")
        previous, line, shown = number, source.line(number), None
        for mark in (each for each in marks if each.span.line == number):
            start = mark.span.column - 1
            end = mark.span.end_column - 1 if mark.span.end_line == number else len(line.rstrip())
            text, indent = _window(line, start)
            if text != shown:
                yield row(number, shown := text)
            length = min(width(_visible(line[start:end])), width(text) - indent)
            underline = f"{mark.sign * max(1, length)} {mark.label}".rstrip()
            yield row("", " " * indent + style(underline, mark.look))


def excerpt(line: str) -> str:
    """A line of source, made fit to print."""
    return _window(line, 0)[0]


def _visible(text: str) -> str:
    return printable(text.replace("\t", "    ").replace("\f", ""))


def _window(line: str, start: int) -> tuple[str, int]:
    """The part of a line to show, and the cell in it at which the column `start` is."""
    first = start - _LEAD if len(line) > _WIDEST and start > _WIDEST - _LEAD else 0
    before, after = "..." * (first > 0), "..." * (first + _WIDEST < len(line))
    text = before + _visible(line[first : first + _WIDEST]) + after
    return text, width(before + _visible(line[first:start]))
