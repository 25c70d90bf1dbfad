"""Which of a project's files may import which, told from their import statements alone.

It errs on the side of too many: `import a.b` stands for every file whose path ends in `a/b.py`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, reduce
from operator import or_

from fxlint.engine.analysis import Analysis
from fxlint.engine.cache import Cache
from fxlint.syntax.scan import scan
from fxlint.syntax.source import Unreadable

# The literal comes first, which lets `re` skip ahead to it.
_IMPORT = re.compile(r"import(?<!\wimport)\b[ \t]*(\([^)]*\)|[^\n;]*)")
_ORIGIN = re.compile(r"\bfrom\b([\w. \t]+)\Z")


class ImportGraph:
    """The files that some starting files import, at any depth and in any scope.

    An editor asks after each keystroke, so it is made again only when an import has changed.
    """

    def __init__(self, analysis: Analysis, results: Cache) -> None:
        self._analysis, self._files, self._cache = analysis, analysis.files, results
        self._given: tuple[Collection[str], Sequence[str]] = (), ()
        self._by_name: dict[str, list[tuple[str, str]]] = {}
        self._read: dict[str, tuple[str, list[str]]] = {}  # each file's digest, and its imports
        self._starts: list[str] = []
        self._reached_from: dict[str, int] = {}

    def update(self, starts: Collection[str], members: Sequence[str]) -> None:
        changed = (
            self._names(path) != names
            for path, (content, names) in list(self._read.items())
            if self._files.digest(path) != content
        )
        if self._given == (starts, members) and not any(changed):
            return
        self._given, self._read, self._by_name = (starts, members), {}, {}
        for path in members:
            stem = os.path.splitext(path)[0].removesuffix(f"{os.sep}__init__")
            self._by_name.setdefault(os.path.basename(stem), []).append((stem, path))
        importers: dict[str, set[str]] = {path: set() for path in starts}
        pending, find = list(starts), cache(self._find)
        for path in pending:
            folder = os.path.dirname(path)
            for name in filter(self._may_be_module, self._names(path)):
                for found in find(name, folder if name.startswith(".") else ""):
                    if found not in importers:
                        pending.append(found)
                    importers.setdefault(found, set()).add(path)
        self._spread(sorted(starts), importers)

    def starts_leading_to(self, path: str) -> Iterator[str]:
        """The starting files that are this one or import it at any depth, in sorted order."""
        bits = self._reached_from.get(path, 0)
        while bits:
            yield self._starts[(bits & -bits).bit_length() - 1]
            bits &= bits - 1

    def _spread(self, starts: list[str], importers: dict[str, set[str]]) -> None:
        """Give each file one bit for each start from which it is reached."""
        bits = dict.fromkeys(importers, 0) | {path: 1 << at for at, path in enumerate(starts)}
        before = None
        while bits != before:
            before = dict(bits)
            for path, others in importers.items():
                bits[path] = reduce(or_, map(bits.__getitem__, others), bits[path])
        self._starts, self._reached_from = starts, bits

    def _names(self, path: str) -> list[str]:
        entry, content = f"imports/{path}", self._files.digest(path)
        names = self._cache.get(entry, content, list[str])
        if names is None:
            try:
                module = self._analysis.loader.loaded.get(path)
                code = module.outline.code if module else scan(self._files.source(path).text).code
                names = sorted(set(_imported_names(code)))
            except Unreadable:  # reported when the file is checked
                names = []
            self._cache.put(entry, content, (), names)
        self._read[path] = content, names
        return names

    def _may_be_module(self, name: str) -> bool:
        """Most are names of classes and functions. A package may have a folder of any name."""
        last, packages = name.rpartition(".")[2], self._analysis.loader.imports.packages
        return not last or last in self._by_name or any(name == each for each, _ in packages)

    def _find(self, name: str, folder: str) -> list[str]:
        parts, dots = name.lstrip(".").split("."), len(name) - len(name.lstrip("."))
        if dots:
            stems = [os.path.normpath(os.path.join(folder, *[os.pardir] * (dots - 1), *parts))]
        else:
            stems = [os.path.join(os.sep, *parts), *self._analysis.loader.imports.stems(parts)]
        named = (self._by_name.get(last, ()) for last in set(map(os.path.basename, stems)))
        return [path for each in named for stem, path in each if stem.endswith(tuple(stems))]


def _imported_names(code: str) -> Iterator[str]:
    """Each dotted name that may be a module, with its leading dots."""
    code = code.replace("\\\n", " ")
    for match in _IMPORT.finditer(code):
        before = _ORIGIN.search(code, code.rfind("\n", 0, match.start()) + 1, match.start())
        origin, listed = "".join(before[1].split()) if before else "", match[1]
        names = [words[0] for part in listed.strip("()").split(",") if (words := part.split())]
        if origin:
            yield origin
            yield from (origin + "." * (not origin.endswith(".")) + name for name in names)
        else:  # `import a.b` also gives all that `a` holds
            for name in names:
                yield from (name.rsplit(".", cut)[0] for cut in range(name.count(".") + 1))
