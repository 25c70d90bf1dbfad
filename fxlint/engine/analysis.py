"""The loaded modules and the predictor that one process works with."""

from __future__ import annotations

import gc
import re
from typing import TYPE_CHECKING, Any

from fxlint.files import Files
from fxlint.names.modules import ImportPath, Loader
from fxlint.names.resolve import Resolver
from fxlint.syntax.outline import Outline, Piece

if TYPE_CHECKING:
    from fxlint.dynamo.predictor import Predictor

# Trees take many times the memory of their text, so beyond this much text the older are let go.
_LOADED_CHARACTERS = 6_000_000


class Analysis:
    def __init__(self, files: Files, imports: ImportPath, python: str) -> None:
        self.files = files
        self._imports = imports
        self._python = python
        self._predictor: Predictor | None = None
        self.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker starts afresh."""
        return Analysis, (self.files, self._imports, self._python)

    def reset(self) -> None:
        self.loader = Loader(self._imports, self.files.source)
        self._forget_conclusions()

    @property
    def predictor(self) -> Predictor:
        if self._predictor is None:
            from fxlint.dynamo.predictor import Predictor

            self._predictor = Predictor(self.resolver, self._python)
        return self._predictor

    def probes(self) -> dict[str, set[str]]:
        """What the imports of each loaded file have looked at, where that is news."""
        loaded, news = self.loader.loaded, self.loader.probing
        self.loader.probing = set()
        return {path: set(loaded[path].probed) for path in news if path in loaded}

    def move_on(self) -> None:
        """Between two files: bound the memory, and keep one's results from shaping the next's."""
        self._forget_conclusions()
        if self.loader.characters > _LOADED_CHARACTERS:
            self.loader.shrink(_LOADED_CHARACTERS // 2)
        gc.collect(1)  # the last file's traces, before they are taken for long-lived

    def release_unimported(self) -> None:
        """Bound the memory, but keep the trees that the shared runs of backends may refer to."""
        loaded = self.loader.loaded
        if self.loader.characters > _LOADED_CHARACTERS // 4:
            self.loader.release(loaded.keys() - set().union(*(m.probed for m in loaded.values())))
            self.resolver.forget()  # a shared run keeps it
            self._forget_conclusions()

    def update(self, path: str, outline: Outline | None, stale: set[str]) -> None:
        """Take on a file's new text. After an edit inside functions, all else is kept."""
        module, changed = self.loader.loaded.get(path), None
        self.loader.probing |= {path, *stale}  # the cache has dropped their probes
        if module and outline:
            changed = module.outline.edit(outline, self._is_unused)
            vars(module).pop("bindings", None)
        if changed is None:
            self.loader.forget(path)
            self._forget_conclusions()
            return
        self.resolver.forget()
        if self._predictor:
            self._predictor.forget(changed)

    def _is_unused(self, name: str, but_in: list[Piece]) -> bool:
        """Whether no text read so far has the name, so that no conclusion can rest on it."""
        word = re.compile(rf"{re.escape(name)}\b")
        return not name.startswith("__") and all(
            module.source.text[found.start() - 1 : found.start()].isidentifier()
            or any(p.outline is module.outline and p.start <= found.start() < p.end for p in but_in)
            for module in self.loader.loaded.values()
            for found in word.finditer(module.source.text)
        )

    def _forget_conclusions(self) -> None:
        self.resolver = Resolver(self.loader)
        self._predictor = None
