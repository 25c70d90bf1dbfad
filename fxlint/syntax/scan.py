"""The lexical structure of a file: its strings, comments and logical lines, without parsing."""

from __future__ import annotations

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"#[^\n]*"
    r'|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'
    r"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
    r"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?",
    re.DOTALL,
)
_FORMAT_PREFIX = re.compile(r"(?<!\w)(?:[ft]r?|r[ft])\Z", re.IGNORECASE)
_PLAIN_FIELDS = re.compile(r"""(?:[^{]*\{[^{}"']*\})*[^{]*""")  # which cannot hold the last quote
_BRACKET = re.compile(r"[()\[\]{}]")


class Line(NamedTuple):
    """A logical line, from its first token to the end of its last physical line."""

    indent: int
    start: int
    end: int


class Scan(NamedTuple):
    # The text at the same length, with each comment turned to spaces and each string to quotes.
    code: str
    comments: list[tuple[int, int]]
    formatted: list[tuple[int, int]]  # f-strings, which hide code


def scan(text: str) -> Scan:
    parts: list[str] = []
    comments, formatted = [], []
    done = 0
    search = _TOKEN.search
    while match := search(text, done):
        start, end = match.span()
        parts.append(text[done:start])
        if text[start] == "#":
            comments.append((start, end))
            parts.append(" " * (end - start))
        else:
            if "{" in match[0] and _FORMAT_PREFIX.search(text, max(0, start - 2), start):
                if not _PLAIN_FIELDS.fullmatch(match[0]):
                    end = _formatted_end(text, start) or end
                formatted.append((start, end))
            parts.append('"' * (end - start))
        done = end
    parts.append(text[done:])
    return Scan("".join(parts), comments, formatted)


def _formatted_end(text: str, start: int) -> int | None:
    """Where an f-string ends. From Python 3.12 its fields may hold its own kind of quote."""
    quote = text[start] * 3 if text.startswith(text[start] * 3, start) else text[start]
    at, depth = start + len(quote), 0
    while at < len(text):
        char = text[at]
        if char == "\\":
            at += text[at + 1 : at + 2] not in "{}"
        elif depth == 0:
            if text.startswith(quote, at):
                return at + len(quote)
            if char == "\n" and len(quote) == 1:
                return None
            if text.startswith("{{", at):
                at += 1
            elif char == "{":
                depth = 1
        elif char in "\"'" and (inner := _TOKEN.match(text, at)):
            if len(inner[0]) < 2 or inner[0][-1] != char:
                return None
            at = inner.end() - 1
        else:
            depth += (char == "{") - (char == "}")
        at += 1
    return None


def round_brackets(code: str) -> str:
    return code.replace("[", "(").replace("{", "(").replace("]", ")").replace("}", ")")


def logical_lines(code: str) -> list[Line]:
    lines = []
    offset = depth = indent = 0
    start = -1
    for row in round_brackets(code).split("\n"):
        end = offset + len(row)
        if start < 0:
            body = row.lstrip(" \t\f")
            width = len(row) - len(body)
            # A lone backslash starts no statement, but if it is indented, so is the next one.
            start = offset + width if body and body != "\\" else -1
            if "\t" in row or "\f" in row:
                width = len(row[:width].rpartition("\f")[2].expandtabs())
            indent = (indent or width) if body else 0
        if start >= 0:
            depth += row.count("(") - row.count(")")
            if depth <= 0 and row[-1:] != "\\":
                lines.append(Line(indent, start, end))
                start, depth, indent = -1, 0, 0
        offset = end + 1
    if start >= 0:
        lines.append(Line(indent, start, len(code)))
    return lines


def split_outside_brackets(code: str, separator: str, start: int, end: int) -> list[int]:
    """The offsets of each `separator` in code[start:end] that no bracket encloses."""
    found = []
    depth, counted = 0, start
    while (at := code.find(separator, start, end)) >= 0:
        depth += sum(1 if b in "([{" else -1 for b in _BRACKET.findall(code, counted, at))
        if depth == 0:
            found.append(at)
        counted, start = at, at + 1
    return found
