"""Hand one piece of a file to libcst, and lower what comes back."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import libcst as cst

from fxlint.syntax import tree
from fxlint.syntax.limits import deep_recursion
from fxlint.syntax.lower_statements import StatementLowering
from fxlint.syntax.outline import Piece
from fxlint.syntax.repeats import Repeats, body_statements, detach
from fxlint.syntax.source import Unreadable

_REJECTED = (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, ValueError)
_LONE_BACKSLASHES = re.compile(r"^(?<!\\\n)(?:[ \t]*\\\n)+[ \t]*", re.MULTILINE)
_TOUCHING = re.compile(r"(?<=\w)(?=\()|(?<=\))(?=\w)")
_PASS, _SIGNATURE = "pass", "f():"  # what libcst gets in place of text that it has had before
_REPEATS = Repeats()
_SHORT = 100  # characters, as in a function of which nothing is new


def parse_piece(piece: Piece) -> list[tree.Stmt]:
    text = piece.source.text
    with deep_recursion():
        # After a backslash, a statement's text alone does not tell its indent.
        if "\\\n" in text[max(0, piece.start - 200) : piece.end]:
            return _parse(piece)
        if piece.kind == "function":
            return _parse_function(piece)
        end = piece.body_start if piece.kind == "class" else piece.end
        key = f"{piece.kind} {_indented(text, piece.start, end)}"
        if (found := _REPEATS.recall(key, piece)) is None:
            _REPEATS.keep(key, detach(found := _parse(piece)))
        return found


def _parse_function(piece: Piece) -> list[tree.Stmt]:
    """Only the statements that are new are parsed, and the signature if that is."""
    text, name, colon = piece.text, piece.name_start - piece.start, piece.body_start - piece.start
    signature = _REPEATS.recall(f"def {text[name:colon]}", piece, name)
    blanks = {name: _SIGNATURE.ljust(colon - name)} if signature else {}
    copies: dict[int, list[tree.Stmt]] = {}
    new: dict[int, int] = {}
    first, done, depth = 0, 0, None  # of the latest run of known statements in one block
    for indent, start, end in body_statements(piece):
        if start < done:
            continue
        known = end - start >= len(_PASS) and _REPEATS.recall(
            _indented(text, start, end), piece, start
        )
        if not known:
            new[start], depth = end, None
            continue
        is_next = (
            depth == indent
            and not piece.outline.code[piece.start + done : piece.start + start].strip()
        )
        first, done, depth = first if is_next else start, end, indent
        copies.setdefault(first, []).extend(known)
        blanks[first] = _PASS.ljust(end - first)
    try:
        found = _parse(piece, blanks, copies)
    except Unreadable:
        return _parse(piece)  # for the error's true line
    if len(found) != 1 or not isinstance(function := found[0], tree.Function):
        return found
    if signature and isinstance(header := signature[0], tree.Function):
        function.name, function.params, function.returns = (
            header.name,
            header.params,
            header.returns,
        )
    else:
        bare = replace(function, decorators=[], body=[])
        _REPEATS.keep(f"def {text[name:colon]}", detach([bare]), name)
    unknown = [each for each in function.body if each.start in new]
    for node in _nested(detach(unknown)):
        if new.get(node.start) == node.end:
            _REPEATS.keep(_indented(text, node.start, node.end), [node], node.start)
    return found


def _nested(body: list[tree.Stmt]) -> Iterator[tree.Stmt]:
    for node in body:
        yield node
        for clause in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for field in ("body", "orelse", "final"):
                if inner := getattr(clause, field, None):
                    yield from _nested(inner)


def _indented(text: str, start: int, end: int) -> str:
    return text[text.rfind("\n", 0, start) + 1 : end]


def _parse(
    piece: Piece, blanks: Mapping[int, str] = {}, copies: Mapping[int, list[tree.Stmt]] = {}
) -> list[tree.Stmt]:
    """`blanks` are written over its text. A `pass` at the offset of some `copies` gives those."""
    text = _without_lone_backslashes(piece)
    header = text[piece.start : piece.body_start]
    body = f"{header} pass" if piece.kind == "class" else text[piece.start : piece.end]
    parts: list[str] = []
    done = 0
    for start, blank in blanks.items():
        parts += body[done:start], blank
        done = start + len(blank)
    padded = "".join(parts) + body[done:]  # for the lowering, which finds the offsets
    parts[1::2] = map(str.rstrip, parts[1::2])
    body = "".join(parts) + body[done:]
    indent = text[text.rfind("\n", 0, piece.start) + 1 : piece.start].rpartition("\f")[2]
    # An indented suite is parsed under a header of its own, so that its offsets stay as they are.
    nested = bool(indent) and piece.kind in ("function", "class", "block")
    prefix = f"if 1:\n{indent}" if nested else ""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the user's escape sequences
        try:
            parse = _parse_short if len(body) < _SHORT else cst.parse_module
            try:
                module = parse(f"{prefix}{body}\n")
            except cst.CSTValidationError:
                if blanks:  # they shift the text; the caller tries again without them
                    raise
                module = parse(f"{prefix}{_spaced(body, piece)}\n")
        except _REJECTED as error:
            first, column = piece.source.position(piece.start)
            line = first + max(0, _error_line(error) - 1 - nested)
            line = min(line, piece.source.position(piece.end)[0])
            message = f"invalid syntax in `{piece.name}`" if piece.name else "invalid syntax"
            if isinstance(error, cst.CSTValidationError):
                what = f"`{piece.name}`" if piece.name else "this statement"
                message = f"the parser, libcst, refuses {what}: {error}".rstrip(".")
            raise Unreadable(message, line, column if line == first else 1) from error
        lowering = StatementLowering(piece, padded, copies)
        wrapper = module.body[0] if nested else None
        return lowering.suite(wrapper.body if isinstance(wrapper, cst.If) else module)


def _spaced(body: str, piece: Piece) -> str:
    """With a space between each word and bracket: libcst refuses `return(a if b else c)`."""
    touching = _TOUCHING.finditer(piece.outline.code, piece.start, piece.start + len(body))
    cuts = [0, *(match.start() - piece.start for match in touching), len(body)]
    return " ".join(body[start:end] for start, end in pairwise(cuts))


@lru_cache(maxsize=256)
def _parse_short(code: str) -> cst.Module:
    return cst.parse_module(code)


def _without_lone_backslashes(piece: Piece) -> str:
    """The file's text, with such lines of the piece blanked, since libcst refuses some of them.

    Python takes the indent of the next statement from the first of these lines that has one.
    """
    text, code = piece.source.text, piece.outline.code
    line_before = code.rfind("\n", 0, max(0, code.rfind("\n", 0, piece.start))) + 1
    if code.find("\\\n", line_before, piece.end) >= 0:
        for match in _LONE_BACKSLASHES.finditer(code, line_before, piece.end):
            indent = next(filter(None, match[0].split("\\\n")), "")
            blank = f"\n{indent}".rjust(len(match[0]))
            text = text[: match.start()] + blank + text[match.end() :]
    return text


def first_error_line(text: str) -> int | None:
    """The line at which libcst rejects a whole file, if it does."""
    try:
        with deep_recursion():
            cst.parse_module(text)
    except _REJECTED as error:
        return _error_line(error)
    return None


def _error_line(error: Exception) -> int:
    stated = re.search(r"error at (\d+):", str(error))
    return int(stated[1]) if stated else 1
