"""Tables that are filled as modules are imported, by decorators or by top-level statements.

The evaluator works a global out from the statement that binds it, which leaves such a table empty.
"""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from fxlint.consumers.data import is_module
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import NONE, Value
from fxlint.names.modules import Module
from fxlint.sites import top_level
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece, flatten

if TYPE_CHECKING:
    from fxlint.sites.host import SiteFinder


def fill(host: SiteFinder, module: Module, name: str, table: Value) -> None:
    """Run what adds to a global, in its own module and in those that the home module imports."""
    kinds = [each.kind for each in module.bindings.get(name, ())]
    if kinds != ["statement"] or name in host.ev.globals.get(module, ()):
        return
    table = table.forced(host.ev)
    if not isinstance(table, (Map, Seq, Instance)) or is_module(table):
        return
    users = host.ev.search(_users, (module, name))
    is_shared = bool(users) or isinstance(table, Instance)
    imported = top_level.imported_modules(host.ev.resolver, host.home) if is_shared else []
    others = [each for each in imported if not each.path.startswith(host.setup.installed)]
    for each in dict.fromkeys([module, *others, host.home]):
        for piece in host.ev.search(_fillers, (each, name, users)):
            if piece.name:
                run = partial(top_level.register, host, each, piece)
            elif host.is_script and each is host.home:
                continue  # it is run in its turn
            else:
                run = partial(_execute, host, each, piece)
            host.ev.globals.setdefault(module, {}).setdefault(name, table)
            host.unit(run, tree.Node(piece, 0, 0))


def _users(table: tuple[Module, str]) -> tuple[str, ...]:
    word, pieces = re.compile(rf"\b{re.escape(table[1])}\b"), table[0].outline.pieces
    return tuple(p.name for p in pieces if p.kind == "function" and word.search(p.code))


def _fillers(table: tuple[Module, str, tuple[str, ...]]) -> list[Piece]:
    """The pieces of a module that are worth running, as they may add to a table."""
    module, name, users = table
    heads = "|".join(map(re.escape, [name, *users]))
    decorates = re.compile(rf"(?m)^\s*@(?:\w+\.)*(?:{heads})\b")
    adds = re.compile(
        rf"(?:\w+\.)*(?:{re.escape(name)}\s*(?:\[.*\]\s*=[^=]|\.\s*(?:app|ext|upd|add|reg|set))"
        rf"|(?=(?:{heads})\()\w*(?:register|add))"
    )
    return [
        piece
        for piece in flatten(module.outline.pieces)
        if (piece.name and decorates.search(piece.outline.code, piece.start, piece.body_start))
        or (piece.kind == "statement" and adds.match(piece.code))
    ]


def _execute(host: SiteFinder, module: Module, piece: Piece) -> Value:
    ev = host.ev
    ev.frame = Frame(module, is_module=True)
    for each in piece.statements:
        if isinstance(each, tree.ExprStmt):
            ev.evaluate(each.value).forced(ev)
        else:
            ev.execute([each])
    return NONE
