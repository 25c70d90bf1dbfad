"""Find and load the modules that imports name."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, count
from pathlib import Path

from fxlint.syntax.outline import Outline, Piece, index
from fxlint.syntax.source import Source, Unreadable, read_source

# What we know of these is in tables, so their source is never read.
_KNOWN = frozenset(
    {"torch", "functorch", "einops", "numpy", "typing_extensions", "packaging", "fxlint"}
)


@dataclass(frozen=True)
class External:
    """Something outside the source that we read, by its dotted name: `torch.nn.Linear`."""

    name: str


@dataclass(eq=False, repr=False)
class Module:
    path: str  # for a namespace package, the `__init__.py` that it does not have
    name: str  # dotted, from the outermost folder that is a package
    root: str  # the folder that holds that package
    outline: Outline
    # Each path looked at for its imports so far, found or not. What was concluded about the
    # module depends on these, and on their own probes in turn.
    probed: set[str] = field(default_factory=set)
    used: int = 0  # when its loader was last asked for it

    @property
    def source(self) -> Source:
        return self.outline.source

    @property
    def is_package(self) -> bool:
        return os.path.basename(self.path) == "__init__.py"

    @cached_property
    def bindings(self) -> dict[str, list[Piece]]:
        return index(self.outline.pieces)

    def __repr__(self) -> str:
        return f"<module {self.name}>"


@dataclass(frozen=True)
class ImportPath:
    """Where absolute imports are looked for. Paths are absolute."""

    roots: tuple[str, ...] = ()
    # Packages that the build installs from a folder of its choice: each name, and its folder.
    packages: tuple[tuple[str, str], ...] = ()
    # Nested projects, innermost first, each with the roots that its own files try first.
    nested: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def stems(self, parts: list[str], importer: Module | None = None) -> list[str]:
        """The paths, without a suffix, that a dotted name may stand for."""
        near: list[str] = []
        if importer:
            own = (roots for top, roots in self.nested if importer.path.startswith(top + os.sep))
            near = [importer.root, *next(own, ())]
        stems = [os.path.join(root, *parts) for root in near]
        for name, folder in self.packages:
            if parts[: (length := name.count(".") + 1)] == name.split("."):
                stems.append(os.path.join(folder, *parts[length:]))
        return stems + [os.path.join(root, *parts) for root in self.roots]


class Loader:
    """`roots` are searched for absolute imports, after the folder of the importer's own package.

    `read` turns an absolute path into its source, so that unsaved buffers can stand in for files.
    """

    def __init__(
        self,
        roots: ImportPath | Iterable[str | Path] = (),
        read: Callable[[str], Source] = read_source,
    ) -> None:
        if not isinstance(roots, ImportPath):
            roots = ImportPath(tuple(os.path.abspath(root) for root in roots))
        self.imports = roots
        self.read = read
        self.loaded: dict[str, Module] = {}
        self.characters = 0  # in all of those
        self.probing: set[str] = set()  # those with probes that nobody has been told of
        self._failed: dict[str, Unreadable] = {}
        self._is_file: dict[str, bool] = {}
        self._clock = count()

    def file(self, path: str | Path) -> Module:
        """The module in a file. Raises Unreadable."""
        path = str(path) if path in self.loaded else os.path.abspath(path)
        if path in self._failed:
            raise self._failed[path].with_traceback(None)
        if path not in self.loaded:
            try:
                self.add(self.read(path))
            except Unreadable as error:
                self._failed[path] = error
                raise
        self.loaded[path].used = next(self._clock)
        return self.loaded[path]

    def add(self, source: Source) -> Module:
        """Load a module from text that is already at hand. Raises Unreadable."""
        folder, file = os.path.split(source.path)
        parts = [] if file == "__init__.py" else [os.path.splitext(file)[0]]
        probed = set()
        while os.path.basename(folder):
            marker = os.path.join(folder, "__init__.py")
            if not self.exists(marker):
                probed.add(marker)
                break
            folder, package = os.path.split(folder)
            parts.insert(0, package)
        module = Module(source.path, ".".join(parts), folder, Outline(source), probed)
        self.loaded[source.path] = module
        self.characters += len(source.raw)
        self.probing.add(source.path)
        return module

    def probe(self, module: Module, path: str) -> None:
        """Note that what is concluded about a module depends on a path, found or not."""
        if path not in module.probed:
            module.probed.add(path)
            self.probing.add(module.path)

    def of(self, piece: Piece) -> Module:
        """The module that a piece, or a node's piece, belongs to."""
        return self.file(piece.source.path)

    def failure(self, path: str) -> Unreadable | None:
        """Why a file that was asked for could not be loaded."""
        return self._failed.get(path)

    def forget(self, path: str) -> None:
        """Drop what is known of a file, to free memory or because it changed."""
        self.loaded.pop(path, None)
        self._failed.pop(path, None)
        self._is_file.pop(path, None)

    def shrink(self, characters: int) -> list[str]:
        """Keep only so much text, of the modules that were last used. Returns the others' paths."""
        latest = sorted(self.loaded.values(), key=lambda module: -module.used)
        sizes = accumulate(len(module.source.raw) for module in latest)
        dropped = [m.path for m, size in zip(latest, sizes, strict=True) if size > characters]
        self.release(dropped)
        return dropped

    def release(self, paths: Iterable[str]) -> None:
        """Free modules that nothing refers to any more."""
        for path in paths:
            self.loaded.pop(path).outline.dismantle()
        self.characters = sum(len(module.source.raw) for module in self.loaded.values())

    def find(self, importer: Module, name: str, level: int = 0) -> Module | External:
        """The module that `from <dots><name> import ...` names."""
        parts = name.split(".") if name else []
        if level:
            package = importer.name.split(".")[: None if importer.is_package else -1]
            absolute = [*package[: max(0, len(package) - level + 1)], *parts]
            if importer.name.partition(".")[0] in ("torch", "functorch"):
                return External(".".join(absolute))
            folder = importer.path
            for _ in range(level):
                folder = os.path.dirname(folder)
            return self._at(importer, os.path.join(folder, *parts)) or External(".".join(absolute))
        if not parts or parts[0] in _KNOWN or parts[0] in sys.stdlib_module_names:
            return External(name)
        stems = self.imports.stems(parts, importer)
        # As in Python, a folder without `__init__.py` counts only if nothing else has the name.
        for namespace in (False, True):
            for stem in stems:
                if found := self._at(importer, stem, namespace):
                    return found
        return External(name)

    def submodule(self, package: Module, name: str) -> Module | None:
        if not package.is_package:
            return None
        return self._at(package, os.path.join(os.path.dirname(package.path), name))

    def _at(self, importer: Module, stem: str, namespace: bool = True) -> Module | None:
        marker = os.path.join(stem, "__init__.py")
        for path in (marker, f"{stem}.py"):
            self.probe(importer, path)
            if path in self.loaded or self.exists(path):
                try:
                    return self.file(path)
                except Unreadable:
                    return None
        if namespace and os.path.isdir(stem):
            return self.add(Source(marker, ""))
        return None

    def exists(self, path: str) -> bool:
        if path not in self._is_file:
            self._is_file[path] = os.path.isfile(path)
        return self._is_file[path]
