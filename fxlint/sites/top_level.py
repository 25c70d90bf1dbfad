"""Run a module's own statements, as far as they may bear on Dynamo."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from fxlint.evaluator import functions
from fxlint.evaluator.calls import Call
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import ALWAYS
from fxlint.evaluator.functions import Func
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.values import NONE, Value
from fxlint.names.modules import Module
from fxlint.names.resolve import Defined, Resolver
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece, flatten

if TYPE_CHECKING:
    from fxlint.sites.host import SiteFinder

_DECORATOR = re.compile(r"@\s*(\w+)")
_TABLE = 2_000  # characters of a statement, past which it is worked out only if it is needed


def imported_modules(resolver: Resolver, module: Module) -> list[Module]:
    """Those that a module's top level imports, or imports from, and whose source is read."""
    pieces = (each for each in flatten(module.outline.pieces) if each.kind == "import")
    symbols = (resolver.imported(module, each) for piece in pieces for each in piece.imports)
    homes = (each.module if isinstance(each, Defined) else each for each in symbols)
    return list(dict.fromkeys(each for each in homes if isinstance(each, Module)))


def run_top_level(host: SiteFinder, module: Module, pieces: Iterable[Piece]) -> None:
    ev = host.ev
    saved = ev.frame, ev.pc, ev.active, ev.rounds, ev.catching, host.statement
    ev.active, ev.rounds, ev.catching = [], [], 0
    host.modules.add(module)
    for piece in pieces:
        ev.frame, ev.pc = Frame(module, is_module=True), ALWAYS
        host.unit(partial(_run_piece, host, module, piece), tree.Node(piece, 0, 0))
    ev.frame, ev.pc, ev.active, ev.rounds, ev.catching, host.statement = saved


def _run_piece(host: SiteFinder, module: Module, piece: Piece) -> Value:
    ev, inside = host.ev, list(flatten([piece]))
    is_marked = host.is_marked(piece)
    if piece.name and (is_marked or len(module.bindings[piece.name]) > 1):
        ev.globals.setdefault(module, {})[piece.name] = definition(host, module, piece)
    elif piece.name and _has_own_decorator(module, piece):  # which may put it in a table
        register(host, module, piece)
        ev.globals.get(module, {}).pop(piece.name, None)
    elif piece.name or piece.kind == "import":
        for name in piece.binds:
            ev.globals.get(module, {}).pop(name, None)
    elif any(each.kind == "statement" for each in inside) and (
        is_marked or not (piece.end - piece.start > _TABLE or any(p.imports for p in inside))
    ):
        ev.execute(piece.statements)
    return NONE


def _has_own_decorator(module: Module, piece: Piece) -> bool:
    heads = _DECORATOR.findall(piece.outline.code, piece.start, piece.body_start)
    return any(each.kind != "import" for head in heads for each in module.bindings.get(head, ()))


def register(host: SiteFinder, module: Module, piece: Piece) -> Value:
    """As `definition`, but all the decorators of a class are applied too."""
    ev, value = host.ev, definition(host, module, piece)
    if isinstance(value, Class) and (piece, "registered") not in ev.memo:
        ev.memo[piece, "registered"] = value
        outer, ev.frame = ev.frame, Frame(module, before=piece.start)
        for each in reversed(value.node.decorators):
            if not host.is_marked(each):
                host.insist(ev.evaluate(each), Call(each, [value]))
        ev.frame = outer
    return value


def definition(host: SiteFinder, module: Module, piece: Piece) -> Value:
    """A function or class, with its decorators applied."""
    ev = host.ev
    is_new = (piece, piece.name) not in ev.memo
    value = ev.from_symbol(Defined(module, piece, piece.name))
    if is_new and isinstance(value, Class):
        outer, ev.frame = ev.frame, Frame(module, before=piece.start)
        for each in reversed(value.node.decorators):
            if host.is_marked(each):
                functions.decorated(ev, value, each)
        hook = value.member(ev, "__init_subclass__", after=value)
        if isinstance(hook, Func) and host.is_marked(hook.node):
            ev.call(hook, Call(value.node, [value], unseen=True))
        ev.frame = outer
    return value


def run_registrations(host: SiteFinder, module: Module, pieces: list[Piece]) -> None:
    run_top_level(host, module, [each for each in pieces if each.kind == "statement"])
    for piece in (each for each in pieces if each.kind == "function"):
        node, pc = tree.Node(piece, 0, 0), host.ev.pc
        host.ev.pc = ALWAYS
        value = host.unit(partial(definition, host, module, piece), node)
        if "register_" in piece.outline.code[piece.body_start : piece.end]:
            host.insist(value, Call(node, [], unseen=True))
        host.ev.pc = pc
