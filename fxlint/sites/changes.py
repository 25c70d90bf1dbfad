"""What a function may change, as far as its own text tells."""

from __future__ import annotations

from fxlint.evaluator.scopes import target_names
from fxlint.evaluator.variables import MUTATORS
from fxlint.syntax import tree


def names_backend(function: tree.Function) -> bool:
    return any(
        getattr(node, "name" if isinstance(node, tree.Keyword) else "value", None) == "backend"
        for node in tree.walk(*function.body)
    )


def changed_places(function: tree.Function) -> set[tuple[str, str]]:
    """The places in which it stores, or that it hands to a call that is made for its effect."""
    parts: list[tree.Node] = []
    aliases: list[tuple[str, tuple[str, str]]] = []
    assigned: set[tuple[str, str]] = set()
    for node in tree.walk(*function.body):
        match node:
            case tree.Assign(targets=[tree.Name(id=name)], value=tree.Expr() as value):
                aliases.append((name, _place(value)))
            case tree.For(target=target, iter=source):
                aliases += [(name, _place(source)) for name in target_names(target)]
            case tree.Declare(names=declared):
                assigned |= {(name, "") for name in declared}
            case tree.Assign(targets=targets):
                parts += targets
            case tree.AugAssign(target=target) | tree.Delete(target=target):
                parts.append(target)
            case tree.Return(value=tree.Name() as returned):  # the caller may go on to change it
                parts.append(returned)
            case tree.ExprStmt(value=tree.Call() as call) | tree.Return(value=tree.Call() as call):
                parts += [call.func, *call.args, *(each.value for each in call.keywords)]
            case tree.Call(func=tree.Attribute(attr=name) as method) if name in MUTATORS:
                parts.append(method)
    changed = set(map(_place, parts))
    names = {name for name, _ in changed}
    return changed | assigned | {place for name, place in aliases if name in names}


def _place(part: tree.Node) -> tuple[str, str]:
    """The `a` and the `b` of `a.b[c].d`. Either may be empty."""
    attribute = ""
    while isinstance(part, (tree.Attribute, tree.Subscript, tree.Starred, tree.Call)):
        attribute = getattr(part, "attr", "")
        part = part.func if isinstance(part, tree.Call) else part.value
    return (part.id if isinstance(part, tree.Name) else ""), attribute
