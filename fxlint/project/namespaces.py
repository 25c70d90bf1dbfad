"""Variables, and the top level of modules, which is run only as far as it is needed."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.names.modules import External, Module
from fxlint.names.resolve import Defined, Symbol, live
from fxlint.project.values import Arguments, Class, Function, Opaque, Scope, Value
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece, flatten
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

_DEFINITIONS = ("function", "class")


def module_scope(flow: Flow, module: Module) -> Scope:
    if module not in flow.scopes:
        flow.scopes[module] = Scope(module)
    return flow.scopes[module]


def load(flow: Flow, name: str) -> Value:
    scope = flow.frame.scope
    while scope.parent:
        if name in scope.names:
            return scope.names[name]
        scope = scope.parent
    return member(flow, scope.module, name, bare=True)


def store(flow: Flow, name: str, value: Value) -> None:
    scope = flow.frame.scope
    if kind := scope.declared.get(name):
        scope = scope.parent or scope
        while scope.parent and (kind == "global" or name not in scope.names):
            scope = scope.parent
    flow.put(scope.names, name, value)


def member(flow: Flow, module: Module, name: str, bare: bool = False) -> Value:
    """A module's attribute; or if `bare`, what the name means inside the module."""
    scope = module_scope(flow, module)
    if name in scope.names:
        return scope.names[name]
    pieces = live(module.bindings.get(name, []))
    if pieces and pieces[0].kind in ("statement", "block") and pieces[0] not in flow.executed:
        return _variable(flow, module, name)
    if definitions := [p for p in module.bindings.get(name, ()) if p.kind in _DEFINITIONS]:
        return definition(flow, module, live(definitions)[0])
    if (key := (module, name, bare)) not in flow.symbols:
        flow.symbols[key] = (flow.resolver.lookup if bare else flow.resolver.attribute)(
            module, name
        )
    return symbol(flow, flow.symbols[key])


def symbol(flow: Flow, found: Symbol | None) -> Value:
    if not isinstance(found, Defined):
        return found or Opaque()
    if found.piece.kind in _DEFINITIONS:
        return definition(flow, found.module, found.piece)
    return _variable(flow, found.module, found.name)


def _variable(flow: Flow, module: Module, name: str) -> Value:
    scope = module_scope(flow, module)
    if name not in scope.names:
        whole = module is not flow.home and script_matters(flow, module)
        filling = re.compile(rf"{re.escape(name)}(?:\[|\.(?:append|update|extend)\b)")
        pieces = [
            piece
            for piece in flatten(module.outline.pieces)
            if name in piece.binds or (piece.kind == "statement" and filling.match(piece.code))
        ]
        outermost = [_outermost(piece) for piece in pieces if piece.kind != "import"]
        with flow.apart():
            run_script(flow, module, module.outline.pieces if whole else outermost)
    return scope.names.setdefault(name, Opaque(name=name))


def _outermost(piece: Piece) -> Piece:
    return _outermost(piece.parent) if piece.parent else piece


def script_matters(flow: Flow, module: Module) -> bool:
    """Whether the module's own statements, as against its definitions, have one of the words."""
    return any(
        flow.words.marks(piece)
        for piece in module.outline.pieces
        if piece.kind not in (*_DEFINITIONS, "import") and not _only_defines(piece)
    )


def _only_defines(block: Piece) -> bool:
    members = [piece for piece in flatten(block.members) if piece.kind != "block"]
    return bool(members) and all(piece.kind in (*_DEFINITIONS, "import") for piece in members)


def run_script(flow: Flow, module: Module, pieces: list[Piece]) -> None:
    with flow.within(module_scope(flow, module)) as frame:
        for piece in pieces:
            if piece in flow.executed or piece.kind == "import" or _only_defines(piece):
                continue
            if piece.kind in _DEFINITIONS:
                if piece.name in frame.scope.names or len(module.bindings[piece.name]) > 1:
                    frame.scope.names[piece.name] = definition(flow, module, piece)
                continue
            flow.executed.update(flatten([piece]))
            try:
                flow.execute(piece.statements)
            except Unreadable:
                continue
            frame.exit = None


def definition(flow: Flow, module: Module, piece: Piece, owner: Class | None = None) -> Value:
    """A function or class of a module or class. It is parsed only if its decorators matter."""
    if piece in flow.definitions:
        return flow.definitions[piece]
    scope, name = module_scope(flow, module), piece.qualified_name
    value: Value = Function(piece, scope, name, owner)
    if piece.kind == "class":
        value = Class(Defined(module, piece, piece.name), scope, name)
    flow.definitions[piece] = value
    if _decorators_matter(flow, piece):
        try:
            node = piece.function if piece.kind == "function" else piece.statements[0]
            with flow.apart(), flow.within(scope):
                flow.definitions[piece] = decorate(flow, value, getattr(node, "decorators", []))
        except Unreadable:
            pass
    return flow.definitions[piece]


def _decorators_matter(flow: Flow, piece: Piece) -> bool:
    head = piece.source.text[piece.start : piece.name_start]
    if not head.startswith("@"):
        return False
    return flow.words.find(head, piece.source) or any(
        word in head for word in ("declared_order", "config.patch")
    )


def decorate(flow: Flow, value: Value, decorators: list[tree.Expr]) -> Value:
    """A decorator that we cannot follow is taken to leave the function as it is."""
    function = value
    for outer, node in reversed(list(enumerate(decorators, 1))):
        given = value
        if value is function and isinstance(value, Function):
            given = replace(value, outer_decorators=outer)
        result = flow.call(flow.evaluate(node), Arguments(node, [given]))
        if result is not given and not isinstance(result, (Opaque, External)):
            value = result
    return value


def imported(flow: Flow, statement: tree.Import) -> None:
    module = flow.frame.scope.module
    for each in statement.names:
        if each.name != "*" and flow.frame.scope.parent:
            # Put off, since following an import means reading a file.
            def find(each: tree.Imported = each) -> Value:
                return symbol(flow, flow.resolver.imported(module, each))

            known = each.module.startswith(("torch", "functo")) or each.name in flow.words.names
            store(flow, each.name, find() if known else Opaque(compute=find))
