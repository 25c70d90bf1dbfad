"""The order of a model's results, as far as its `return` statements show it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from fxlint.consumers.graphs import SAME_MODULE
from fxlint.evaluator.scopes import target_names
from fxlint.evaluator.values import Value
from fxlint.names.resolve import Defined, Resolver
from fxlint.rules.labels import label
from fxlint.sites import stores
from fxlint.sites.compiled import Compiled
from fxlint.sites.compiling import find_function
from fxlint.sites.host import SiteFinder
from fxlint.syntax import tree

_DEPTH = 3  # how many functions may hand on another's results


class Returned(NamedTuple):
    labels: tuple[str, ...]  # empty for a result that cannot be told from the others
    is_keyed: bool = False  # they are a dict's keys or a class's fields, not names of variables
    is_own: bool = True  # the exported function spells them out itself
    optional: frozenset[str] = frozenset()  # those that may be None, and then take no name


def returned(host: SiteFinder, model: Compiled, depth: int = _DEPTH) -> Iterator[Returned]:
    """One for each `return`. Where that hands on the results of a call, those of the callee."""
    if model.function is None:
        return
    function = model.function.node
    body = list(tree.walk(*function.body, scopes=False))
    for node in (each.value for each in body if isinstance(each, tree.Return)):
        made = _assigned(node, body) if isinstance(node, tree.Name) else node
        keys = _keys(host.ev.resolver, node, made, body)
        if not keys and made is not node and not _is_only_returned(node, body):
            made = None
        if keys:
            yield Returned(tuple(keys), True, depth == _DEPTH, _optional(function, made))
        elif isinstance(made, tree.Display):
            placed = takewhile(lambda each: not isinstance(each, tree.Starred), made.items)
            labels = tuple(map(label, placed))
            yield Returned(labels, False, depth == _DEPTH, _optional(function, made))
        elif depth and isinstance(made, tree.Call) and (inner := _callee(host, model, made)):
            yield from returned(host, inner, depth - 1)
        else:
            yield Returned(())


def _assigned(name: tree.Name, body: list[tree.Node]) -> tree.Expr | None:
    """What a variable holds, if it is set in only one place."""
    found = [e for e in body if isinstance(e, tree.Assign) and name.id in _assigned_names([e])]
    others = (e.target for e in body if isinstance(e, (tree.AugAssign, tree.For)))
    if len(found) != 1 or any(name.id in target_names(each) for each in others):
        return None
    return found[0].value if isinstance(found[0].targets[0], tree.Name) else None


def _is_only_returned(variable: tree.Expr | None, body: list[tree.Node]) -> bool:
    """Any further mention of it may change what it holds."""
    names = [each.id for each in body if isinstance(each, tree.Name)]
    return isinstance(variable, tree.Name) and names.count(variable.id) <= 2


def _optional(function: tree.Function, made: tree.Expr | None) -> frozenset[str]:
    """The labels of the results whose variables are None on some path, as a loss often is."""
    unset = {each.name for each in function.params if _may_be_none(each.default)}
    for statement in function.body:
        test = statement.test if isinstance(statement, tree.If) else None
        default = _tested_for_none(test) & _assigned_names(getattr(statement, "body", []))
        unset -= _assigned_names([statement]) | default
        for each in tree.walk(statement, scopes=False):
            if isinstance(each, tree.Assign) and _may_be_none(each.value):
                unset |= _assigned_names([each])
    parts = [(label(each), each) for each in getattr(made, "items", ())]
    parts += [(each.name, each.value) for each in getattr(made, "keywords", ())]
    parts += [(getattr(each.key, "value", ""), each.value) for each in getattr(made, "entries", ())]
    return frozenset(key for key, value in parts if _may_be_none(value) or label(value) in unset)


def _assigned_names(statements: list[tree.Stmt]) -> set[str]:
    targets = (t for each in statements if isinstance(each, tree.Assign) for t in each.targets)
    return {name for each in targets for name in target_names(each)}


def _tested_for_none(test: tree.Expr | None) -> set[str]:
    """The `state` of `state is None`."""
    match test:
        case tree.Compare(left=tree.Name(id=name), ops=["is"], comparators=[other]):
            return {name} if _may_be_none(other) else set()
    return set()


def _may_be_none(node: tree.Expr | None) -> bool:
    """Of a tuple, whether one of its items may be."""
    if isinstance(node, tree.Display):
        return any(map(_may_be_none, node.items))
    if isinstance(node, tree.IfExp):
        return _may_be_none(node.body) or _may_be_none(node.orelse)
    return isinstance(node, tree.Constant) and node.value is None


def _keys(
    resolver: Resolver, node: tree.Expr | None, made: tree.Expr | None, body: list[tree.Node]
) -> list[str]:
    """Those of a dict, with the ones that are added to it, or the fields of a record."""
    if isinstance(made, tree.Dict):
        keys = [str(getattr(each.key, "value", "")) for each in made.entries]
    elif not isinstance(made, tree.Call) or made.args:
        return []
    elif (tree.dotted(made.func) or [""])[-1] in ("dict", "OrderedDict"):
        keys = [each.name or "" for each in made.keywords]
    else:
        return _fields(resolver, made)
    targets = (t for each in body if isinstance(each, tree.Assign) for t in each.targets)
    items = (each for each in targets if isinstance(each, tree.Subscript))
    added = [
        str(getattr(e.index, "value", "")) for e in items if node and e.value.code == node.code
    ]
    return keys + [each for each in dict.fromkeys(added) if each not in keys]


def _fields(resolver: Resolver, call: tree.Call) -> list[str]:
    """The fields of a dataclass or a named tuple that a call sets, in the order declared."""
    cls = resolver.expression(call.func)
    if not (isinstance(cls, Defined) and cls.piece.kind == "class"):
        return []
    members = (p for p in cls.piece.members if p.kind == "statement")
    fields = [
        e for p in members for e in p.statements if isinstance(e, tree.Assign) and e.annotation
    ]
    given = [k.name for k in call.keywords if getattr(k.value, "value", 0) is not None]
    found = [name for each in fields if (name := each.targets[0].code) in given]
    return found if len(found) == len(given) else []


def _callee(host: SiteFinder, model: Compiled, call: tree.Call) -> Compiled | None:
    """A method or a layer of the model, as in `self.net.decode(x)`, if it is known."""
    ev, function = host.ev, model.function
    first, *rest = tree.dotted(call.func) or [""]
    if not (model.instance and function and [first] == [p.name for p in function.node.params[:1]]):
        return None
    if any(
        path[:-2] not in SAME_MODULE for path in stores.of(ev, model.instance) if path[-1] == ")"
    ):
        return None  # a method that is not followed may have replaced its layers
    value: Value = model.instance
    for name in rest:
        before = ev.pc
        value = ev.narrow(ev.attribute(value, name, call).forced(ev))
        ev.pc = before  # an attribute that seems to be missing may be set where we do not see
    inner = replace(model, function=None, instance=None)
    find_function(host, inner, value)
    return inner if inner.function else None
