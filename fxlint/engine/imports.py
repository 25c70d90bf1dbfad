"""Which of a project's files may import which, told from their import statements alone.

It errs on the side of too many: `import a.b` stands for every file whose path ends in `a/b.py`.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from fxlint.engine.cache import Cache
from fxlint.files import Files
from fxlint.names.modules import ImportPath
from fxlint.syntax.scan import scan
from fxlint.syntax.source import Unreadable

# The literal comes first, which lets `re` skip ahead to it.
_IMPORT = re.compile(r"import(?<!\wimport)\b[ \t]*(\([^)]*\)|[^\n;]*)")
_ORIGIN = re.compile(r"\bfrom\b([\w. \t]+)\Z")


class ImportGraph:
    """The files that some starting files import, at any depth and in any scope."""

    def __init__(
        self,
        starts: Iterable[str],
        members: Iterable[str],
        imports: ImportPath,
        files: Files,
        cache: Cache,
    ) -> None:
        self._imports, self._files, self._cache = imports, files, cache
        self._leading: dict[str, set[str]] = {}
        self._by_name: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for path in members:
            stem = os.path.splitext(path)[0].removesuffix(f"{os.sep}__init__")
            self._by_name[os.path.basename(stem)].append((stem, path))
        self._importers: dict[str, set[str]] = {path: set() for path in starts}
        pending = list(self._importers)
        for path in pending:
            for found in (p for name in self._names(path) for p in self._find(name, path)):
                if found not in self._importers:
                    pending.append(found)
                self._importers.setdefault(found, set()).add(path)

    def leading_to(self, path: str) -> set[str]:
        """The file, and those that import it at any depth."""
        if path not in self._leading:
            found, latest = {path}, {path}
            while latest:
                latest = set().union(*(self._importers.get(each, ()) for each in latest)) - found
                found |= latest
            self._leading = {path: found}  # a file's findings are asked about together
        return self._leading[path]

    def _names(self, path: str) -> list[str]:
        entry, content = f"imports/{path}", self._files.digest(path)
        names = self._cache.get(entry, content, list[str])
        if names is None:
            try:
                names = sorted(set(_imported_names(self._files.source(path).text)))
            except Unreadable:  # reported when the file is checked
                names = []
            self._cache.put(entry, content, (), names)
        return names

    def _find(self, name: str, importer: str) -> Iterator[str]:
        parts, dots = name.lstrip(".").split("."), len(name) - len(name.lstrip("."))
        if dots:
            stems = [os.path.normpath(os.path.join(importer, *[os.pardir] * dots, *parts))]
        else:
            stems = [os.path.join(os.sep, *parts), *self._imports.stems(parts)]
        for last in {os.path.basename(stem) for stem in stems}:
            yield from (p for stem, p in self._by_name.get(last, ()) if stem.endswith(tuple(stems)))


def _imported_names(text: str) -> Iterator[str]:
    """Each dotted name that may be a module, with its leading dots."""
    code = scan(text).code.replace("\\\n", " ")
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
