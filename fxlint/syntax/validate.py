"""Find a file's syntax errors without giving all of it to libcst."""

from __future__ import annotations

import ast
import symtable
import warnings
from collections.abc import Container

from fxlint.syntax.outline import Outline
from fxlint.syntax.source import Unreadable

_REJECTED = (SyntaxError, ValueError, RecursionError, MemoryError)


def validate(outline: Outline) -> None:
    """Raise Unreadable if the file is not Python, of the running version or a newer one."""
    try:
        _parse(outline.source.text)
    except _REJECTED as error:
        from fxlint.syntax.parse import first_error_line

        line = first_error_line(outline.source.text)
        if line is None:
            return
        # Python words it better, unless it stopped earlier at syntax that is only too new for it.
        if (
            isinstance(error, SyntaxError)
            and error.lineno
            and (isinstance(error, IndentationError) or not _parses(outline, error.lineno))
        ):
            detail = error.msg.removeprefix("invalid syntax").lstrip(".: ")
            message = f"invalid syntax: {detail}" if detail else "invalid syntax"
            raise Unreadable(
                message, error.lineno, _column(outline, error.lineno, error.offset)
            ) from error
        raise Unreadable("invalid syntax", min(line, outline.source.line_count)) from error


def revalidate(outline: Outline, known: Container[str]) -> set[str]:
    """`validate` after an edit: functions that the last call returned are not parsed again."""
    text, functions, parts, done = outline.source.text, set(), [], 0
    for piece in outline.walk():
        if piece.kind == "function":
            functions.add(written := text[text.rfind("\n", 0, piece.start) + 1 : piece.end])
            if written in known:
                parts.append(f"{text[done : piece.start]}def f(): pass")
                done = piece.end
    if not is_python("".join(parts) + text[done:]):
        validate(outline)
    return functions


def is_python(text: str) -> bool:
    """Whether the running Python accepts the text."""
    try:
        _parse(text)
    except _REJECTED:
        return False
    return True


def _parse(text: str) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            symtable.symtable(text, "", "exec")  # a third quicker, as it builds no Python objects
        except _REJECTED:  # it also refuses some code that parses, such as a stray `nonlocal`
            ast.parse(text)


def _parses(outline: Outline, line: int) -> bool:
    source = outline.source
    line = min(line, source.line_count)
    piece = outline.piece_at(source.offset(line, 1) + len(source.line(line).rstrip()))
    try:
        return bool(piece and piece.statements)
    except Unreadable:
        return False


def _column(outline: Outline, line: int, offset: int | None) -> int:
    """Python places a bad unindent past the end of its line; we point at the line's start."""
    text = outline.source.line(line)
    return offset if offset and 0 < offset <= len(text) else len(text) - len(text.lstrip()) + 1
