"""Follow a module-level name through imports, re-exports and aliases to its definition."""

from __future__ import annotations

import builtins
import re
from dataclasses import dataclass

from fxlint.names.modules import External, Loader, Module
from fxlint.names.mro import linearise
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece
from fxlint.syntax.source import Unreadable

_ALIAS = re.compile(r"\w+\s*(?::[^=]+)?=\s*(?!(?:None|True|False)\Z)([^\W\d]\w*(?:\.\w+)*)")

# Names that `from <module> import *` is taken to give, since we do not read these modules.
_STARRED = {"typing": re.compile(r"[A-Z]"), "torch.nn": re.compile(r"[A-Z]")}
# Past this many such imports in one module, trying them all would read a whole library.
_MAX_STARS = 200


@dataclass(frozen=True)
class Defined:
    """A function, class or variable of a module or class that we can read."""

    module: Module
    piece: Piece
    name: str


Symbol = Module | Defined | External


def live(pieces: list[Piece]) -> list[Piece]:
    """Of the pieces that bind a name, those that may be the last to run; the likeliest first."""
    if len(pieces) < 2:
        return pieces
    conditional: list[Piece] = []
    for piece in reversed(pieces):
        if piece.parent is None or piece.parent.kind != "block":
            conditional.append(piece)
            break
        if not (conditional and (piece.parent, piece.clause) == _branch(conditional[0])):
            conditional.insert(0, piece)
    return sorted(conditional, key=lambda p: p.clause.startswith("except") or _is_stub(p))


def _branch(piece: Piece) -> tuple[Piece | None, str]:
    return piece.parent, piece.clause


def _is_stub(piece: Piece) -> bool:
    return piece.kind == "statement" and piece.code.endswith("None")


def is_undecided(module: Module, name: str) -> bool:
    """Whether a test at a module's top level chooses what a global is.

    A choice among imports, or of a stand-in for one that fails, mostly gives the same thing.
    """
    pieces = live(module.bindings.get(name, []))
    return (
        len(pieces) > 1
        and any(piece.kind != "import" for piece in pieces)
        and not any(piece.clause.startswith(("except", "if TYPE_CHECKING")) for piece in pieces)
    )


class Resolver:
    """Of a global that is undecided it follows the likeliest binding, unless it is `cautious`."""

    def __init__(self, loader: Loader, cautious: bool = False) -> None:
        self.loader = loader
        self._is_cautious = cautious
        # This one stops at such a global, for the evaluator to follow each of its bindings.
        self.cautious = self if cautious else Resolver(loader, True)
        self._orders: dict[Piece, list[Defined | External]] = {}
        self._found: dict[tuple[Module, str], Symbol | None] = {}
        self._active: set[tuple[Module, str, int | None]] = set()

    def forget(self) -> None:
        """After an edit, which may have put another definition under a name."""
        self._found.clear()
        self.cautious._found.clear()

    def lookup(self, module: Module, name: str, before: int | None = None) -> Symbol | None:
        """A global name, once the module has run; or as the statement at `before` sees it."""
        if before is None and (module, name) in self._found:
            return self._found[module, name]
        found = self._bound(module, name, before)
        found = found or (External(f"builtins.{name}") if hasattr(builtins, name) else None)
        if before is None and not self._active:  # inside an import cycle, less is found
            self._found[module, name] = found
        return found

    def attribute(self, symbol: Symbol | None, name: str) -> Symbol | None:
        if isinstance(symbol, External):
            return External(f"{symbol.name}.{name}")
        if isinstance(symbol, Module):
            if name in symbol.bindings or not (inner := self.loader.submodule(symbol, name)):
                return self._bound(symbol, name, None) or self.loader.submodule(symbol, name)
            # Only `from .attention import *` is likely to put a function in its module's place.
            stars = (piece.imports[0].module for piece in symbol.bindings.get("*", ()))
            starred = any(star.rpartition(".")[2] == name for star in stars)
            return (self._bound(inner, name, None) if starred else None) or inner
        if isinstance(symbol, Defined) and symbol.piece.kind == "class":
            return self.member(symbol, name)
        return None

    def dotted(self, module: Module, names: list[str], before: int | None = None) -> Symbol | None:
        symbol = self.lookup(module, names[0], before)
        for name in names[1:]:
            symbol = self.attribute(symbol, name)
        return symbol

    def expression(self, node: tree.Expr, before: int | None = None) -> Symbol | None:
        """What `a.b.c` refers to, taking `a` for a global of the node's module."""
        names = tree.dotted(node)
        return self.dotted(self.loader.of(node.piece), names, before) if names else None

    def imported(self, module: Module, imported: tree.Imported) -> Symbol | None:
        origin = self.loader.find(module, imported.module, imported.level)
        return origin if imported.attribute is None else self.attribute(origin, imported.attribute)

    def binding(self, module: Module, piece: Piece, name: str) -> Symbol | None:
        """What one piece binds a name to."""
        if piece.kind == "import":
            return self.imported(module, next(i for i in piece.imports[::-1] if i.name == name))
        if piece.kind == "statement" and (alias := _ALIAS.fullmatch(piece.code)):
            first, *rest = alias[1].split(".")
            if piece.owner and (sibling := self._own(module, piece.owner, first, piece.start)):
                return sibling if not rest else Defined(module, piece, name)
            return self.dotted(module, [first, *rest], piece.start) or Defined(module, piece, name)
        return Defined(module, piece, name)

    def own_member(self, cls: Defined, name: str) -> Symbol | None:
        """What the body of this very class binds a name to."""
        return self._own(cls.module, cls.piece, name, None)

    def member(self, cls: Defined, name: str) -> Symbol | None:
        """A class's attribute, inherited or not, as far as its readable bases tell."""
        members = (self.own_member(c, name) for c in self.mro(cls) if isinstance(c, Defined))
        return next(filter(None, members), None)

    def bases(self, cls: Defined) -> list[Defined | External]:
        try:
            nodes = cls.piece.header.bases
        except Unreadable:
            return [External("<unknown>")]
        bases: list[Defined | External] = []
        for node in nodes:
            base = self.expression(
                node.value if isinstance(node, tree.Subscript) else node, cls.piece.start
            )
            if isinstance(base, External) or (
                isinstance(base, Defined) and base.piece.kind == "class"
            ):
                bases.append(base)
            else:
                bases.append(External("<unknown>"))
        return bases

    def mro(self, cls: Defined) -> list[Defined | External]:
        """The class, then its bases in the order in which Python searches them."""
        if cls.piece not in self._orders:
            self._orders[cls.piece] = [cls]  # what a class that inherits from itself finds
            orders = [self.mro(b) if isinstance(b, Defined) else [b] for b in self.bases(cls)]
            self._orders[cls.piece] = linearise(cls, orders)
        return self._orders[cls.piece]

    def _own(self, module: Module, cls: Piece, name: str, before: int | None) -> Symbol | None:
        pieces = [p for p in cls.bindings.get(name, ()) if before is None or p.end < before]
        # A property's setter is bound to the same name as the getter that we want.
        pieces = [p for p in pieces if not p.code.startswith(f"@{name}.")]
        return self.binding(module, live(pieces)[0], name) if pieces else None

    def _bound(self, module: Module, name: str, before: int | None) -> Symbol | None:
        key = (module, name, before)
        if key in self._active:  # an import cycle
            return None
        self._active.add(key)
        try:
            pieces = [
                p for p in module.bindings.get(name, ()) if before is None or p.start < before
            ]
            is_final = len(pieces) > 1 and pieces[-1] is module.bindings[name][-1]
            if self._is_cautious and is_final and is_undecided(module, name):
                return Defined(module, live(pieces)[0], name)
            for piece in live(pieces):
                if found := self.binding(module, piece, name):
                    return found
            return self._starred(module, name)
        finally:
            self._active.discard(key)

    def _starred(self, module: Module, name: str) -> Symbol | None:
        if name.startswith("_") or hasattr(builtins, name):
            return None
        stars = [piece.imports[0] for piece in module.bindings.get("*", ())]
        # In a package that re-exports hundreds of modules, try the likeliest by name first.
        folded = name.lower().replace("_", "")
        likely = [s for s in stars if s.module.rpartition(".")[2].replace("_", "") in folded]
        # Then those that begin alike, as `speech_to_text` does with `Speech2Text`.
        likely += (s for s in stars if folded.startswith(s.module.rpartition(".")[2].split("_")[0]))
        for star in dict.fromkeys(likely + stars if len(stars) <= _MAX_STARS else likely):
            origin = self.loader.find(module, star.module, star.level)
            if isinstance(origin, Module):
                if found := self._bound(origin, name, None):
                    return found
            elif origin.name in _STARRED and _STARRED[origin.name].match(name):
                return External(f"{origin.name}.{name}")
        return None
