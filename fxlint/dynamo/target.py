"""The function to be traced, found by its name."""

from __future__ import annotations

from dataclasses import dataclass

from fxlint.dynamo.given import Circumstances
from fxlint.names.modules import Module
from fxlint.names.resolve import Defined, Resolver, live
from fxlint.syntax import tree


@dataclass(frozen=True)
class Target:
    module: Module  # the one that holds `function`
    name: str
    function: tree.Function
    # For a method, the class of `self`: it may inherit the method, or be defined in a function.
    owner: Defined | tree.Class | None = None
    outer_decorators: int = 0  # how many wrap it outside Dynamo, down to the one that compiles it
    tensors: frozenset[str] = frozenset()  # the parameters that a visible call gives a tensor
    circumstances: Circumstances | None = None

    @property
    def parameters(self) -> list[tree.Parameter]:
        """The parameters that a caller passes: a method's first is left out."""
        static = any(tree.dotted(each) == ["staticmethod"] for each in self.function.decorators)
        params = self.function.params
        bound = self.owner and not static and params and params[0].kind != "*"
        return params[1:] if bound else params


def find_class(resolver: Resolver, module: Module, name: str) -> Defined | tree.Class | None:
    """Find `Block`, or `test.Block` in a function. Raises Unreadable."""
    found = resolver.dotted(module, name.split("."))
    if isinstance(found, Defined) and found.piece.kind == "class":
        return found
    outer, _, last = name.rpartition(".")
    around = find_target(resolver, module, outer) if outer else None
    inside = tree.walk(*around.function.body, scopes=False) if around else ()
    named = [each for each in inside if isinstance(each, tree.Class) and each.name.id == last]
    return named[-1] if named else None


def find_target(resolver: Resolver, module: Module, name: str) -> Target | None:
    """Find `attend`, `Block.forward`, `outer.inner`, or `<lambda:12:5>` by its line and column.

    A class stands for its `forward`. Raises Unreadable if the function cannot be parsed.
    """
    if name.startswith("<lambda:"):
        offset = module.source.offset(*map(int, name.strip("<>").split(":")[1:]))
        piece = module.outline.piece_at(offset)
        nodes = tree.walk(*piece.statements) if piece else ()
        here = (each for each in nodes if isinstance(each, tree.Lambda) and each.offset == offset)
        return next((Target(module, name, each.function) for each in here), None)
    first, *rest = name.split(".")
    pieces = [p for p in module.bindings.get(first, ()) if p.kind in ("function", "class")]
    symbol = Defined(module, live(pieces)[0], first) if pieces else resolver.lookup(module, first)
    owner = None
    while isinstance(symbol, Defined) and symbol.piece.kind == "class":
        owner, symbol = symbol, resolver.member(symbol, rest.pop(0) if rest else "forward")
    if not isinstance(symbol, Defined) or symbol.piece.kind != "function":
        return None
    found: tree.Function | tree.Class = symbol.piece.function
    local: tree.Class | None = None
    while rest or isinstance(found, tree.Class):
        part, inner = rest.pop(0) if rest else "forward", tree.walk(*found.body, scopes=False)
        named = [
            n for n in inner if isinstance(n, (tree.Function, tree.Class)) and n.name.id == part
        ]
        if not named:
            return None
        owner, local, found = None, found if isinstance(found, tree.Class) else None, named[-1]
    return Target(symbol.module, name, found, owner or local)
