"""Results from earlier runs, each kept for as long as the files that it was drawn from.

The cache holds a graph: each file's fingerprint, and the paths that its imports looked at. A result
needs some files, and is dropped when anything that can be reached from them has changed.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

import fxlint
from fxlint.files import Files, digest
from fxlint.fixing.writing import write_atomically

T = TypeVar("T")

# One file is kept for each set of settings; the least recently written go first.
_KEPT_FILES = 16
_MARKERS = {
    ".gitignore": b"# Made by fxlint.\n*\n",
    "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n",
}


@dataclass(slots=True)
class _Entry:
    """It is turned from text into a value, or back, only when that is asked for."""

    key: str
    needs: list[str]
    text: str | None = None
    value: Any = None


class Cache:
    """With no folder it lives in memory alone. `identity` is all that the results share."""

    def __init__(self, files: Files, folder: str | None = None, identity: str = "") -> None:
        self._files = files
        self._path = folder and Path(folder, f"{text_digest(identity + _build())}.json")
        self._fingerprints: dict[str, str] = {}
        self._edges: dict[str, set[str]] = {}
        self._entries: dict[str, _Entry] = {}
        self._changed = False
        if self._path:
            self._load(self._path)
            self.revalidate()

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def get(self, name: str, key: str, kind: type[T]) -> T | None:
        entry = self._entries.get(name)
        if entry is None or entry.key != key:
            return None
        if entry.value is None and entry.text:
            entry.value = msgspec.convert(json.loads(entry.text), kind)
        value: T = entry.value
        return value

    def needs(self, name: str) -> tuple[str, ...]:
        return tuple(self._entries[name].needs)

    def put(self, name: str, key: str, needs: Iterable[str], value: object) -> None:
        entry = self._entries[name] = _Entry(key, sorted(needs), value=value)
        self._watch(entry.needs)
        self._changed = True

    def learn(self, probes: Mapping[str, Iterable[str]]) -> None:
        """Note which paths the imports of each file looked at."""
        for path, probed in probes.items():
            self._edges.setdefault(path, set()).update(probed)
            self._watch([path, *probed])

    def keep_only(self, prefix: str, names: set[str]) -> None:
        """Of the entries whose names have this prefix, drop all but these."""
        self._entries = {
            name: entry
            for name, entry in self._entries.items()
            if name in names or not name.startswith(prefix)
        }

    def revalidate(self, among: Iterable[str] | None = None) -> set[str]:
        """Drop whatever depends on a file that has changed, and return the files that do."""
        fingerprint, known = self._files.fingerprint, self._fingerprints
        paths = known if among is None else known.keys() & among
        stale = {path for path in paths if fingerprint(path) != known[path]}
        reached = stale
        while reached:
            for path in reached:
                del self._fingerprints[path]
                self._edges.pop(path, None)
            reached = {p for p, probed in self._edges.items() if not probed.isdisjoint(reached)}
            stale = stale | reached
        if stale:
            self._entries = {n: e for n, e in self._entries.items() if stale.isdisjoint(e.needs)}
            self._changed = True
        return stale

    def save(self) -> None:
        """A cache that cannot be written costs only speed."""
        if not (self._path and self._changed) or self._files.unstable:
            return
        number = {path: index for index, path in enumerate(self._fingerprints)}.__getitem__
        nodes = [
            (path, fingerprint, list(map(number, self._edges.get(path, ()))))
            for path, fingerprint in self._fingerprints.items()
        ]
        entries = [(name, e.key, list(map(number, e.needs))) for name, e in self._entries.items()]
        texts = (entry.text or as_json(entry.value) for entry in self._entries.values())
        body = "\n".join([json.dumps([nodes, entries]), *texts]).encode()
        with suppress(OSError):
            _prepare(self._path.parent)
            write_atomically(str(self._path), b'"%s"\n%s' % (digest(body).encode(), body))
        self._changed = False

    def _watch(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._fingerprints:
                self._fingerprints[path] = self._files.fingerprint(path)

    def _load(self, path: Path) -> None:
        """The file is lines of JSON: a checksum, the graph and the entries' names, then each."""
        try:
            checksum, _, body = path.read_bytes().partition(b"\n")
        except OSError:
            return
        if checksum != b'"%s"' % digest(body).encode():
            return
        index, *texts = body.decode().split("\n")
        nodes, entries = json.loads(index)
        named = [node[0] for node in nodes].__getitem__
        self._fingerprints = {node[0]: node[1] for node in nodes}
        self._edges = {node[0]: set(map(named, node[2])) for node in nodes if node[2]}
        for (name, key, needs), text in zip(entries, texts, strict=True):
            self._entries[name] = _Entry(key, list(map(named, needs)), text)


def as_json(value: object) -> str:
    """Equal dataclasses give equal text. msgspec's own JSON refuses undecodable file names."""
    return json.dumps(msgspec.to_builtins(value, order="deterministic"), separators=(",", ":"))


def text_digest(text: str) -> str:
    return digest(text.encode(errors="backslashreplace"))


@cache
def _build() -> str:
    """This fxlint and this Python. A checkout changes without its version doing so."""
    stamps = []
    for folder, subfolders, names in os.walk(os.path.dirname(fxlint.__file__)):
        subfolders[:] = (name for name in subfolders if name != "__pycache__")
        for name in names:
            with suppress(OSError):
                status = os.stat(os.path.join(folder, name))
                stamps.append((name, status.st_size, status.st_mtime_ns))
    return repr((fxlint.__version__, sys.version, sorted(stamps)))


def _prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = os.listdir(folder)
    ours = [folder / name for name in names if len(name) == 29 and name.endswith(".json")]
    # A folder that holds anything else is the user's: it must not vanish from git, or be pruned.
    if all(name in _MARKERS or name.endswith(".tmp") or folder / name in ours for name in names):
        for name, content in _MARKERS.items():
            if name not in names:
                write_atomically(str(folder / name), content)
        for old in sorted(ours, key=lambda path: -path.stat().st_mtime)[_KEPT_FILES:]:
            old.unlink()
