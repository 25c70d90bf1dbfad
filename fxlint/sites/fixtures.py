"""What pytest and unittest do before a test: fixtures and `setUp`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from fxlint.consumers.outside import Outside
from fxlint.evaluator.calls import Call, Partial
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.values import Value
from fxlint.files import ancestors
from fxlint.names.modules import Module
from fxlint.names.resolve import Defined
from fxlint.sites import rows
from fxlint.sites.words import lead_to
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.sites.host import SiteFinder

_SET_UPS = ("setUpClass", "setup_class", "setUp", "setup_method")
_MODULE_SET_UPS = ("setUpModule", "setup_module", "setup_function")


def set_up(host: SiteFinder, instance: Instance, piece: Piece) -> None:
    """Before a test method, or before any of a test class's methods."""
    if not piece.name.lower().startswith("test") and not piece.name.endswith(("Test", "Tests")):
        return
    node = tree.Node(piece, 0, 0)
    for name in _SET_UPS:
        if instance.cls.member(host.ev, name):
            host.insist(host.ev.attribute(instance, name, node), Call(node, [], unseen=True))


def argument(host: SiteFinder, param: tree.Parameter, module: Module) -> Value | None:
    """What pytest passes for a parameter; None if it is not known to pass anything."""
    ev, function = host.ev, param.piece.statements[0]
    if not isinstance(function, tree.Function) or param not in function.params:
        return None
    column = rows.find(ev.resolver, function, param.name)
    if column and not column.is_indirect:
        return rows.argument(ev, param, column)
    own = _fixture_mark(function)
    if own and param.name == "request":
        request = Outside(name=param.name, node=param)
        if given := ev.memo.get((param.piece, "request")):
            request.facts[".param"] = given
        elif listed := _option(function, "params"):
            request.facts[".param"] = rows.any_row(ev, listed, is_whole=True)
        return request
    found = _find(host, param, module) if own or function.name.id.startswith("test") else None
    if found is None:
        return None
    if column:
        ev.memo[found.piece, "request"] = rows.argument(ev, param, column)
    key = (found.piece, "fixture")
    if key not in ev.memo:
        ev.memo[key] = Outside(name=param.name, node=param, work=lambda: _made(host, found, param))
    is_lead = lead_to(found.module, found.piece.qualified_name) in host.words.leads
    return ev.memo[key].forced(ev) if is_lead else ev.memo[key]


def is_automatic(piece: Piece) -> bool:
    """Whether it runs before tests which do not ask for it."""
    if piece.kind != "function":
        return False
    return piece.name in _MODULE_SET_UPS or bool(_option(piece.function, "autouse"))


def is_teardown(function: tree.Function, statement: tree.Stmt) -> bool:
    """What follows a fixture's `yield` runs after the test, though a generator is run whole."""
    if not _fixture_mark(function):
        return False
    own = tree.walk(*function.body, scopes=False)
    ends = [each.end for each in own if isinstance(each, tree.Suspend) and each.kind == "yield"]
    return bool(ends) and statement.start >= max(ends)


def name_of(piece: Piece) -> str:
    """The name by which tests ask for a fixture; for any other definition, its own."""
    decorators = piece.outline.code[piece.start : piece.name_start]
    may_be_renamed = piece.kind == "function" and "name" in decorators
    given = _option(piece.function, "name") if may_be_renamed else None
    return str(given.value) if isinstance(given, tree.Constant) else piece.name


def _option(function: tree.Function, name: str) -> tree.Expr | None:
    keywords = getattr(_fixture_mark(function), "keywords", ())
    return next((each.value for each in keywords if each.name == name), None)


def _fixture_mark(function: tree.Function) -> tree.Expr | None:
    for each in function.decorators:
        if (tree.dotted(getattr(each, "func", each)) or [""])[-1] == "fixture":
            return each
    return None


def _find(host: SiteFinder, param: tree.Parameter, module: Module) -> Defined | None:
    """The nearest fixture of a name: in the test's classes, its file, or a conftest.py above it."""
    resolver = host.ev.resolver

    def among(home: Module, pieces: Iterable[Piece]) -> Iterator[Defined]:
        return (Defined(home, each, each.name) for each in pieces if name_of(each) == param.name)

    def candidates() -> Iterator[object]:
        owner = param.piece.owner
        for cls in resolver.mro(Defined(module, owner, owner.name)) if owner else ():
            yield from among(cls.module, cls.piece.members) if isinstance(cls, Defined) else ()
        yield from among(module, module.outline.pieces[::-1])
        yield resolver.lookup(module, param.name)
        for folder in ancestors(os.path.dirname(module.path)):
            resolver.loader.probe(module, path := os.path.join(folder, "conftest.py"))
            if resolver.loader.exists(path):
                with suppress(Unreadable):  # reported when that file is checked
                    conftest = resolver.loader.file(path)
                    yield from among(conftest, conftest.outline.pieces[::-1])
                    yield resolver.lookup(conftest, param.name)

    for found in candidates():
        is_function = isinstance(found, Defined) and found.piece.kind == "function"
        if isinstance(found, Defined) and is_function and found.piece is not param.piece:
            return found if _fixture_mark(found.piece.function) else None
    return None


def _made(host: SiteFinder, fixture: Defined, node: tree.Node) -> Value:
    function = host.ev.from_symbol(fixture)
    if fixture.piece.owner:
        function = Partial(function, [Outside(name="self")])
    made = host.insist(function, Call(node, [], unseen=True))
    return made.inside()[0][1] if made.type_name == "generator" and made.inside() else made
