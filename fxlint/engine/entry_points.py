"""Find the functions that the `entry-points` setting names."""

from __future__ import annotations

import os

from fxlint.engine.errors import UsageError
from fxlint.engine.files import relative
from fxlint.names.modules import Loader, Module
from fxlint.names.resolve import Defined, Resolver, Symbol
from fxlint.syntax.source import Unreadable


def locate(entry: str, resolver: Resolver) -> tuple[str, str] | None:
    """The file that defines an entry point, and its name there; None if that cannot be read.

    Raises UsageError if there is no such function: a renamed one must not pass unchecked.
    """
    try:
        module, names = _split(entry, resolver.loader)
    except Unreadable:
        return None
    symbol: Symbol | None = module
    while names and not (isinstance(symbol, Defined) and symbol.piece.kind == "function"):
        symbol = resolver.attribute(symbol, names.pop(0))
    if isinstance(symbol, Defined) and symbol.piece.kind == "class":
        symbol = resolver.member(symbol, "forward")
    if isinstance(symbol, Defined) and symbol.piece.kind == "function":
        return symbol.module.path, ".".join([symbol.piece.qualified_name, *names])
    name = entry.replace(module.path, relative(module.path))
    raise UsageError(f"the entry point `{name}` is not a function that {relative(module.path)} has")


def _split(entry: str, loader: Loader) -> tuple[Module, list[str]]:
    """The longest leading part that is a module, and the names after it."""
    file, separator, name = entry.rpartition("::")
    if separator:
        if not os.path.isfile(file):
            raise UsageError(f"the entry point `{name}` is in {relative(file)}, which is missing")
        return loader.file(file), name.split(".")
    parts = entry.replace(":", ".").split(".")
    lengths = [entry.partition(":")[0].count(".") + 1] if ":" in entry else range(len(parts), 0, -1)
    for length in lengths:
        for stem in (os.path.join(root, *parts[:length]) for root in loader.roots):
            for path in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
                if os.path.isfile(path):
                    return loader.file(path), parts[length:]
    raise UsageError(f"the module of the entry point `{entry}` is not in the project")
