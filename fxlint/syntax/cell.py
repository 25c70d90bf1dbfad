"""A notebook cell's text, and where each of its characters is written in the notebook's JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from fxlint.findings import Edit, Span
from fxlint.syntax.source import Source

_GAP = re.compile(r"[\s,:]*")
_CHARACTER = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.IGNORECASE | re.DOTALL)
_skip = json.JSONDecoder().raw_decode


@dataclass(frozen=True, eq=False)
class Document:
    """A notebook's JSON, known to be valid. It is searched only once a position is asked for."""

    file: Source

    def _items(self, start: int) -> Iterator[tuple[object, int, int]]:
        """The value, start and end of an array's items, or of an object's keys and values."""
        text, end = self.file.text, start + 1
        while (gap := _GAP.match(text, end)) and text[gap.end()] not in "]}":
            value, end = _skip(text, gap.end())
            yield value, gap.end(), end

    def _member(self, start: int, key: str) -> int:
        items = self._items(start)
        return {str(name[0]): value[1] for name, value in zip(items, items, strict=True)}[key]

    @cached_property
    def _cells(self) -> list[int]:
        cells = self._member(self.file.text.index("{"), "cells")
        return [start for _, start, _ in self._items(cells)]

    def strings(self, cell: int) -> tuple[list[tuple[int, int]], str | None]:
        """The insides of a cell's source strings, and what stands between two if it is a list."""
        text, start = self.file.text, self._member(self._cells[cell - 1], "source")
        if text[start] == '"':
            return [(start + 1, _skip(text, start)[1] - 1)], None
        strings = [(first + 1, last - 1) for _, first, last in self._items(start)]
        if len(strings) > 1:
            return strings, text[strings[0][1] : strings[1][0]]
        return strings, f'",{text[start + 1 : strings[0][0]]}'


@dataclass(frozen=True, eq=False)
class Cell(Source):
    number: int = field(kw_only=True)  # from 1, among cells of every kind
    document: Document = field(kw_only=True)

    @cached_property
    def _written(self) -> tuple[list[int], str | None]:
        """The file offset of each character of `text`, and of its end; and the strings' joint."""
        strings, joint = self.document.strings(self.number)
        text = self.document.file.text
        starts = [
            c.start() for start, end in strings for c in _CHARACTER.finditer(text, start, end)
        ]
        dropped = {pair.start() + 1 for pair in re.finditer("\r\n", self.raw)}
        kept = [at for index, at in enumerate(starts) if index not in dropped]
        return [*kept, strings[-1][1]], joint

    def _clamped(self, line: int, column: int) -> int:
        end = len(self.text)
        return end if line > self.line_count else min(self.offset(line, column), end)

    def file_span(self, span: Span) -> Span:
        """The stretch of the notebook's file in which a span of this cell is written."""
        offsets, _ = self._written
        start, end = self._clamped(span.line, span.column), self._clamped(*_end(span))
        found = self.document.file.span(offsets[start], offsets[end])
        return Span(span.path, found.line, found.column, *_end(found))

    def file_edit(self, edit: Edit) -> Edit:
        """The edit to the notebook's file that makes an edit to this cell, in the file's style."""
        text, (_, joint) = edit.text, self._written
        if edit.line > self.line_count:  # after a last line that has no line end
            text = "\n" + text.removesuffix("\n")
        line_end = r"\r\n" if "\r\n" in self.raw else r"\n"
        escape = self.document.file.text.isascii() and not self.raw.isascii()
        lines = [json.dumps(line, ensure_ascii=escape)[1:-1] for line in text.split("\n")]
        written = (line_end + (joint or "")).join(lines)
        if joint and self._clamped(*_end(edit.span)) == len(self.text):
            # Jupyter gives each line a string of its own, but not an empty last line.
            written = written.removesuffix(joint)
            if written and edit.line == self.line_count and self.text.endswith("\n"):
                written = joint + written
        return Edit(self.file_span(edit.span), written)


def _end(span: Span) -> tuple[int, int]:
    return span.end_line, span.end_column
