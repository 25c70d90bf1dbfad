"""The backends that a project publishes under the `torch_dynamo_backends` entry point."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_GROUP = re.compile(
    r"torch_dynamo_backends['\"]?\s*[\]:=]\s*[\[{(]?(.*?)(?:[\]})\[]|\n\w+\s*=\s*\n|\Z)", re.S
)
_ENTRY = re.compile(r"([\w.-]+)['\"]?\s*=\s*['\"]?([\w.]+):([\w.]+)")


@dataclass(frozen=True)
class EntryPoint:
    name: str
    module: str
    attribute: str


def entry_points(root: str) -> tuple[EntryPoint, ...]:
    """The `torch_dynamo_backends` group, which all three packaging files spell much alike."""
    found = []
    for file in _FILES:
        try:
            text = (Path(root) / file).read_text(encoding="utf-8", errors="replace")
        except OSError:
            continue
        for group in _GROUP.finditer(re.sub(r"(?m)^\s*#.*", "", text)):
            found += [EntryPoint(*entry) for entry in _ENTRY.findall(group[1])]
    return tuple(found)
