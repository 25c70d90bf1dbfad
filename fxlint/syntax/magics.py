"""Turn IPython's additions to Python into Python of the same length, so that positions hold."""

from __future__ import annotations

import re

from fxlint.syntax.limits import MAX_CHAIN
from fxlint.syntax.scan import logical_lines, scan
from fxlint.syntax.validate import is_python

# Any other cell magic holds another language, or text that the kernel does not run.
_PYTHON_CELLS = frozenset({"capture", "debug", "ipytest", "memit", "prun", "time", "timeit"})
_CELL_MAGIC = re.compile(r"\s*%%(\S*)(?:\\\n|.)*\n?")

# Magics that IPython takes without their `%`, as in `pip install torch`.
_AUTOMATIC = (
    "autoreload|cat|cd|conda|config|cp|env|history|ll|load|load_ext|ls|mamba|matplotlib|mkdir|mv"
    "|pip|pwd|reload_ext|reset|rm|run|store|time|timeit|uv|who|whos"
)
_MAGIC = re.compile(
    r"(?P<target>[\w.,*()\[\] \t]+=[ \t]*)(?:!|%(?=[^\W\d]))"
    r"|[%!?/,;]"
    r"|[\w.*\[\]]+\?{1,2}[ \t]*$"
    rf"|(?P<automatic>{_AUTOMATIC})[ \t]+(?![ \t=])",
    re.MULTILINE,
)
_REST_OF_LINE = re.compile(r"(?:\\\n|.)*")
_TIMER = re.compile(r"%?(?:time|timeit|prun|memit)[ \t]+(?:-[a-z]+[ \t]?\d*[ \t]+)*")


def python_start(cell: str) -> int | None:
    """Where a cell's Python starts, after any cell magics; None if it holds something else."""
    start = 0
    while magic := _CELL_MAGIC.match(cell, start):
        if magic[1] not in _PYTHON_CELLS:
            return None
        start = magic.end()
    return start


def mask_magics(text: str) -> str:
    parts: list[str] = []
    done = resume = 0
    while resume < len(text):
        base, resume = resume, len(text)
        for line in logical_lines(scan(text[base:]).code):
            start = base + line.start
            magic = _MAGIC.match(text, start)
            if not magic or (magic["automatic"] and _is_python(text[start : base + line.end])):
                continue
            start = magic.end("target") if magic["target"] else start
            rest = _REST_OF_LINE.match(text, start)
            assert rest
            parts += text[done:start], _stand_in(rest[0], assigned=bool(magic["target"]))
            done = rest.end()
            if done != base + line.end:  # a quote or bracket in the magic misled the scan
                resume = done
                break
    return "".join(parts) + text[done:]


def _stand_in(magic: str, assigned: bool) -> str:
    # What `%time` and its like run is real code, and often the call that we are looking for.
    if timer := _TIMER.match(magic):
        kept = ("" if assigned else "0;").ljust(timer.end()) + magic[timer.end() :]
        if _is_python(f"_={kept}" if assigned else kept):
            return kept
    return "_" + re.sub(r".", " ", magic[1:])


def _is_python(statement: str) -> bool:
    return len(statement) <= MAX_CHAIN and is_python(statement)  # limits are not checked yet
