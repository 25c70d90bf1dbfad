"""The order of a model's results, as far as its `return` statements show it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from fxlint.evaluator.scopes import target_names
from fxlint.evaluator.values import Value
from fxlint.names.resolve import Defined, Resolver
from fxlint.rules.labels import label
from fxlint.sites.compiled import Compiled
from fxlint.sites.compiling import find_function
from fxlint.sites.host import SiteFinder
from fxlint.syntax import tree

_DEPTH = 3  # how many functions may hand on another's results


class Returned(NamedTuple):
    labels: tuple[str, ...]  # empty if the results cannot be told apart
    is_keyed: bool = False  # they are a dict's keys or a class's fields, not names of variables


def returned(host: SiteFinder, model: Compiled, depth: int = _DEPTH) -> Iterator[Returned]:
    """One for each `return`. Where that hands on the results of a call, those of the callee."""
    body = list(tree.walk(*model.function.node.body, scopes=False)) if model.function else []
    for node in (each.value for each in body if isinstance(each, tree.Return)):
        made = _assigned(node, body) if isinstance(node, tree.Name) else node
        if keys := _keys(host.ev.resolver, node, made, body):
            yield Returned(tuple(keys), is_keyed=True)
        elif isinstance(made, tree.Display) and (made is node or made.kind == "tuple"):
            placed = takewhile(lambda each: not isinstance(each, tree.Starred), made.items)
            yield Returned(tuple(map(label, placed)))
        elif depth and isinstance(made, tree.Call) and (inner := _callee(host, model, made)):
            yield from returned(host, inner, depth - 1)
        else:
            yield Returned(())


def _assigned(name: tree.Name, body: list[tree.Node]) -> tree.Expr | None:
    """What a variable holds, if it is set in only one place."""
    assignments = [each for each in body if isinstance(each, tree.Assign)]
    found = [e for e in assignments if any(name.id in target_names(t) for t in e.targets)]
    others = (e.target for e in body if isinstance(e, (tree.AugAssign, tree.For)))
    if len(found) != 1 or any(name.id in target_names(each) for each in others):
        return None
    return found[0].value if isinstance(found[0].targets[0], tree.Name) else None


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
    value: Value = model.instance
    for name in rest:
        before = ev.pc
        value = ev.narrow(ev.attribute(value, name, call).forced(ev))
        ev.pc = before  # an attribute that seems to be missing may be set where we do not see
    inner = replace(model, function=None, instance=None)
    find_function(host, inner, value)
    return inner if inner.function else None
