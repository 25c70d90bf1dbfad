"""What pytest and unittest do before a test: fixtures, parameters and `setUp`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from fxlint.consumers.outside import Outside, constant
from fxlint.evaluator.calls import Call, Partial
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import Const, Opaque, Value
from fxlint.files import ancestors
from fxlint.names.modules import Module
from fxlint.names.resolve import Defined
from fxlint.sites.words import lead_to
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder

_SET_UPS = ("setUpClass", "setup_class", "setUp", "setup_method")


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
    if rows := _parametrized(function, param.name):
        return _parameter(ev, param, module, *rows)
    own = _fixture_mark(function)
    if own and param.name == "request":
        request = Outside(name=param.name, node=param)
        for each in own.keywords if isinstance(own, tree.Call) else ():
            if each.name == "params":
                request.facts[".param"] = _any_row(ev, evaluated(ev, module, each.value), own)
        return request
    found = _find(host, param, module) if own or function.name.id.startswith("test") else None
    if found is None:
        return None
    key = (found.piece, "fixture")
    if key not in ev.memo:
        ev.memo[key] = Outside(name=param.name, node=param, work=lambda: _made(host, found, param))
    is_lead = lead_to(found.module, found.piece.qualified_name) in host.words.leads
    return ev.memo[key].forced(ev) if is_lead else ev.memo[key]


def is_automatic(piece: Piece) -> bool:
    """Whether it is a fixture that runs before tests which do not ask for it."""
    mark = _fixture_mark(piece.function) if piece.kind == "function" else None
    return isinstance(mark, tree.Call) and any(each.name == "autouse" for each in mark.keywords)


def is_teardown(function: tree.Function, statement: tree.Stmt) -> bool:
    """What follows a fixture's `yield` runs after the test, though a generator is run whole."""
    if not _fixture_mark(function):
        return False
    own = tree.walk(*function.body, scopes=False)
    ends = [each.end for each in own if isinstance(each, tree.Suspend) and each.kind == "yield"]
    return bool(ends) and statement.start >= max(ends)


def evaluated(ev: Machine, module: Module, node: tree.Expr) -> Value:
    """An expression in a decorator or a signature."""
    outer, ev.frame = ev.frame, Frame(module)
    value = ev.evaluate(node).forced(ev)
    ev.frame = outer
    return value


def _fixture_mark(function: tree.Function) -> tree.Expr | None:
    for each in function.decorators:
        if (tree.dotted(getattr(each, "func", each)) or [""])[-1] == "fixture":
            return each
    return None


def _find(host: SiteFinder, param: tree.Parameter, module: Module) -> Defined | None:
    """The nearest fixture of a name: in the test's class, its file, or a conftest.py above it."""
    resolver = host.ev.resolver

    def candidates() -> Iterator[object]:
        for piece in param.piece.owner.members if param.piece.owner else ():
            yield Defined(module, piece, piece.name) if piece.name == param.name else None
        yield resolver.lookup(module, param.name)
        for folder in ancestors(os.path.dirname(module.path)):
            resolver.loader.probe(module, path := os.path.join(folder, "conftest.py"))
            if resolver.loader.exists(path):
                with suppress(Unreadable):  # reported when that file is checked
                    yield resolver.lookup(resolver.loader.file(path), param.name)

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


def _parametrized(function: tree.Function, name: str) -> tuple[tree.Call, int | None] | None:
    """The `parametrize` mark that lists a parameter, and its column if there are several."""
    for each in function.decorators:
        is_mark = isinstance(each, tree.Call) and getattr(each.func, "attr", "") == "parametrize"
        if is_mark and isinstance(each, tree.Call) and len(each.args) > 1:
            texts = (str(n.value) for n in tree.walk(each.args[0]) if isinstance(n, tree.Constant))
            names = ",".join(texts).replace(",", " ").split()
            if name in names:
                return each, names.index(name) if len(names) > 1 else None
    return None


def _parameter(
    ev: Machine, param: tree.Parameter, module: Module, mark: tree.Call, column: int | None
) -> Value:
    def passed() -> Value:
        if mark not in ev.memo:
            ev.memo[mark] = _any_row(ev, evaluated(ev, module, mark.args[1]), mark)
        return ev.memo[mark] if column is None else ev.item(ev.memo[mark], Const(column), mark)

    later = Outside(name=param.name, node=param, work=passed)
    # A row that names a function may decide which branch goes with it.
    names = any(isinstance(each, (tree.Name, tree.Lambda)) for each in tree.walk(mark.args[1]))
    return later.forced(ev) if names and column is not None else later


def _any_row(ev: Machine, rows: Value, node: tree.Node) -> Value:
    def row(value: Value) -> Value:
        value = value.forced(ev)
        if isinstance(value, Outside) and value.maker == "pytest.param" and value.made:
            given = value.made.args
            return given[0] if len(given) == 1 else ev.sequence("tuple", given)
        return value

    values = [row(each) for each in rows.values] if isinstance(rows, Seq) else []
    if all(isinstance(constant(ev, each), int) for each in values) and len(values) > 2:
        return Opaque("number", given=True)
    return ev.pick(values, node)
