"""A file's text, how it was encoded, and where its lines start."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from fxlint.findings import Span

MAX_BYTES = 4 * 1024 * 1024

_COOKIE = re.compile(
    rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n|\r|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"
)
_WIDE_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
)


class Unreadable(Exception):
    """A file, or one definition in it, cannot be decoded or parsed, or is past a limit."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message, line, column)
        self.message = message
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, eq=False)
class Source:
    path: str  # absolute
    raw: str  # as decoded, with its own line ends
    encoding: str = "utf-8"  # "utf-8-sig" if the file has a byte order mark

    @cached_property
    def text(self) -> str:
        """The text with LF line ends. Every offset is an index into this."""
        return self.raw.replace("\r\n", "\n").replace("\r", "\n") if "\r" in self.raw else self.raw

    @cached_property
    def _starts(self) -> list[int]:
        # Not splitlines(), which also splits at form feeds and U+2028.
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    @property
    def line_count(self) -> int:
        return len(self._starts) - 1

    def line(self, number: int) -> str:
        if not 1 <= number <= self.line_count:
            return ""
        return self.text[self._starts[number - 1] : self._starts[number] - 1]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + column - 1

    def span(self, start: int, end: int) -> Span:
        return Span(self.path, *self.position(start), *self.position(end))


def read_bytes(path: str | Path) -> bytes:
    """A file's bytes, or just enough of them to tell that it is too large."""
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unreadable(f"the file cannot be read: {error.strerror}") from error


def wide_encoding(data: bytes) -> str | None:
    """The name of the encoding, if it is one in which a byte search cannot find ASCII words."""
    for mark, name in _WIDE_MARKS:
        if data.startswith(mark):
            return name
    head = data[:64]
    zeros = head.count(0)
    if len(head) < 4 or zeros == len(head) or zeros * 5 < len(head) * 2:
        return None
    return "UTF-32" if zeros * 3 > len(head) * 2 else "UTF-16"


def decode(path: str, data: bytes) -> Source:
    """Decode as Python does: by the byte order mark, else the coding cookie, else as UTF-8."""
    if len(data) > MAX_BYTES:
        raise Unreadable("the file is larger than the limit of 4 MB")
    if wide := wide_encoding(data):
        raise Unreadable(
            f"the file is encoded as {wide}, which Python cannot run; save it as UTF-8"
        )
    encoding = "utf-8"
    if data.startswith(codecs.BOM_UTF8):
        encoding = "utf-8-sig"
    elif cookie := _COOKIE.match(data):
        # Emacs adds the line ending to the name, and Python accepts that.
        encoding = re.sub(r"-(unix|dos|mac|sig)$", "", cookie[1].decode().lower())
    try:
        raw = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        byte = error.object[error.start]
        name = encoding.removesuffix("-sig").upper()
        raise Unreadable(f"the file is not valid {name}: byte 0x{byte:02x}", line) from error
    except (LookupError, UnicodeError) as error:
        raise Unreadable(f"the file declares an unknown encoding, `{encoding}`") from error
    source = Source(path, raw, encoding)
    if "\0" in raw:
        raise Unreadable("the file holds a null byte", *source.position(source.text.index("\0")))
    return source


def read_source(path: str) -> Source:
    return decode(path, read_bytes(path))
