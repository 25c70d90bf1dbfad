"""The rows of arguments that a test is run on, by pytest, `parameterized`, absl or torch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from fxlint.consumers.outside import Outside, constant
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import Const, Opaque, Value
from fxlint.names.resolve import Defined, Resolver
from fxlint.sites import evidence
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine

# These give a row's items to the parameters in turn, after so many items that only name the row.
_BY_POSITION = {"expand": 0, "parameterized": 0, "parameters": 0, "named_parameters": 1}
_MAX_ALIASES = 4  # a mark behind a name, in a list, behind a name


class Column(NamedTuple):
    """Where one parameter's values are written."""

    mark: tree.Call
    rows: tree.Expr
    position: int | None  # None where a row is the value itself
    is_indirect: bool = False  # the value goes to the fixture of the parameter's name


def find(resolver: Resolver, test: tree.Function, name: str) -> Column | None:
    for mark in _marks(resolver, test):
        kind = (tree.dotted(mark.func) or [""])[-1]
        if kind == "parametrize" and (column := _by_name(mark, name)):
            return column
        if kind in _BY_POSITION and mark.args and mark in test.decorators:
            names = [each.name for each in test.params[evidence.is_method(test.piece) :]]
            if name in names:
                return Column(mark, _listed(mark, kind), names.index(name) + _BY_POSITION[kind])
    return None


def argument(ev: Machine, param: tree.Parameter, column: Column) -> Value:
    """The parameter's value in any one row, which is the same row for its neighbours."""
    mark, position = column.mark, column.position

    def cell(row: Value) -> Value:
        if position is None or (position == 0 and not isinstance(row, (Seq, Map, Opaque))):
            return row
        if isinstance(row, Map):
            return row.items.get(param.name) or row.items.get(position) or Outside()
        return ev.item(row, Const(position), mark)

    def passed() -> Value:
        if mark not in ev.memo:
            ev.memo[mark] = any_row(ev, column.rows, is_whole=position is None)
        return ev.each(ev.memo[mark], cell)

    later = Outside(name=param.name, node=param, work=passed)
    # A row that names a function may decide which branch goes with it.
    names = any(isinstance(each, (tree.Name, tree.Lambda)) for each in tree.walk(column.rows))
    return later.forced(ev) if names and position is not None else later


def any_row(ev: Machine, node: tree.Expr, is_whole: bool) -> Value:
    """A row that `is_whole` is one value, and any other holds the values of several parameters."""

    def row(value: Value) -> Value:
        value = value.forced(ev)
        if not (isinstance(value, Outside) and value.made and value.maker.endswith(".param")):
            return value
        given = value.made
        cells = [*enumerate(given.args), *given.keywords.items()]
        return given.get(0) if is_whole else Map(dict(cells))

    rows = evaluated(ev, node)
    listed = [] if isinstance(rows, Opaque) else ev.collect(rows, "list", node).values
    values = [row(each) for each in listed]
    if all(isinstance(constant(ev, each), int) for each in values) and len(values) > 2:
        return Opaque("number", given=True)
    return ev.pick(values, node)


def evaluated(ev: Machine, node: tree.Expr) -> Value:
    """An expression in a decorator or a signature, which sees the variables of its class."""
    module, owner = ev.resolver.loader.of(node.piece), node.piece.owner
    outer, ev.frame = ev.frame, Frame(module)
    for name in (each.id for each in tree.walk(node) if isinstance(each, tree.Name)):
        for piece in owner.bindings.get(name, ()) if owner else ():
            if piece.kind == "statement" and piece.end < node.offset:
                ev.frame.variables[name] = ev.from_symbol(Defined(module, piece, name))
    value = ev.evaluate(node).forced(ev)
    ev.frame = outer
    return value


def _listed(mark: tree.Call, kind: str) -> tree.Expr:
    """absl takes each row as an argument, unless its one argument is a list of them."""
    first, *rest = mark.args
    is_row = isinstance(first, (tree.Dict, tree.Starred)) or getattr(first, "kind", "") == "tuple"
    if kind.endswith("parameters") and (rest or is_row):
        return tree.Display(mark.piece, mark.start, mark.end, "list", mark.args)
    return first


def _by_name(mark: tree.Call, name: str) -> Column | None:
    named = {each.name: each.value for each in mark.keywords}
    given = [*mark.args, *filter(None, map(named.get, ("argnames", "argvalues")))]
    names = _names(given[0]) if given[1:] else []
    if name not in names:
        return None
    indirect = named.get("indirect")
    is_indirect = indirect and (indirect.code == "True" or name in _names(indirect))
    has_columns = names[1:] or isinstance(given[0], tree.Display)
    return Column(mark, given[1], names.index(name) if has_columns else None, bool(is_indirect))


def _names(node: tree.Expr) -> list[str]:
    texts = (str(each.value) for each in tree.walk(node) if isinstance(each, tree.Constant))
    return " ".join(texts).replace(",", " ").split()


def _marks(resolver: Resolver, test: tree.Function) -> Iterator[tree.Call]:
    """Those on a function, and for a test those on its class and its module too."""
    nodes, owner = list(test.decorators), test.piece.owner
    if test.name.id.startswith("test"):
        nodes += owner.header.decorators if owner else []
        for scope in filter(None, [owner, resolver.loader.of(test.piece)]):
            for piece in scope.bindings.get("pytestmark", ()):
                nodes += _values(piece.statements)
    return (mark for each in nodes for mark in _spelt_out(resolver, each, _MAX_ALIASES))


def _spelt_out(resolver: Resolver, node: tree.Expr, depth: int) -> Iterator[tree.Call]:
    if isinstance(node, tree.Call):
        yield node
    elif depth:
        inner = node.items if isinstance(node, tree.Display) else []
        if isinstance(found := resolver.expression(node), Defined) and not found.piece.name:
            inner = _values(found.piece.statements)
        yield from (mark for each in inner for mark in _spelt_out(resolver, each, depth - 1))


def _values(statements: list[tree.Stmt]) -> list[tree.Expr]:
    return [each.value for each in statements if isinstance(each, tree.Assign) and each.value]
