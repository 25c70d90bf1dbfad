"""Who else may choose a site's backend: callers, subclasses, or code that changes a setting.

Those must be run too, even where this run sees a default such as `backend = "inductor"`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fxlint.evaluator.scopes import bound_by, once
from fxlint.names.resolve import Defined
from fxlint.sites import evidence
from fxlint.sites.words import Words, lead_to, name_of
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.names.modules import Module
    from fxlint.syntax.outline import Piece


def may_be_callers(ev: Machine, sources: list[tree.Name | tree.Attribute]) -> bool:
    """Whether the choice reads a parameter of the root, or a variable of a module or a class."""
    if not ev.active:  # no caller comes before a module's own statements
        return False
    names = {each.id for each in sources if isinstance(each, tree.Name)}
    if len(ev.active) == 1 and any(param.name in names for param in ev.active[0][0].params):
        return True
    found = (ev.resolver.expression(each) for each in sources)
    return any(isinstance(each, Defined) and each.piece.kind == "statement" for each in found)


def attributes(site: tree.Node, sources: list[tree.Name | tree.Attribute]) -> set[str]:
    """Those of `self` that the choice reads."""
    piece = site.piece
    if piece.kind != "function" or not evidence.is_method(piece) or not piece.function.params:
        return set()
    chains = filter(None, map(tree.dotted, sources))
    return {each[1] for each in chains if each[1:] and each[0] == piece.function.params[0].name}


def subclasses(module: Module, words: Words) -> Iterator[tuple[Piece, Piece]]:
    """Each class, with each method that it inherits and whose choice it may change."""
    names = (name_of(lead).split(".") for lead in words.leads)
    choices = sorted({(each[-2], each[-1]) for each in names if len(each) > 2})
    for piece in (p for p in module.outline.walk() if p.kind == "class") if choices else ():
        if words.between(piece.outline, piece.start, piece.body_start) - {piece.name}:
            cls = Defined(module, piece, piece.name)
            methods = (_changed_by(cls, *each, words) for each in choices)
            yield from ((piece, method) for method in dict.fromkeys(methods) if method)


def _changed_by(cls: Defined, name: str, attribute: str, words: Words) -> Piece | None:
    member = words.resolver.member
    method = member(cls, name)
    if not isinstance(method, Defined) or not (owner := method.piece.owner) or owner is cls.piece:
        return None
    if lead_to(method.module, f"{method.piece.qualified_name}.{attribute}") not in words.leads:
        return None
    base = Defined(method.module, owner, owner.name)
    is_set = attribute in cls.piece.code or member(cls, attribute) != member(base, attribute)
    return method.piece if is_set else None


def spread_keywords(site: tree.Node) -> list[tree.Expr]:
    """Each `options` of a call's `**options`."""
    keywords = site.keywords if isinstance(site, tree.Call) else []
    return [each.value for each in keywords if not each.name]


def sources_of(site: tree.Node, written: tree.Node | None) -> list[tree.Name | tree.Attribute]:
    """The names in an argument, or else in `**options`, and in what is assigned to them."""
    pending: list[tree.Node] = [written] if written else [*spread_keywords(site)]
    found: list[tree.Name | tree.Attribute] = []
    seen: set[str] = set()
    for node in (inner for each in pending for inner in tree.walk(each)):  # `pending` grows
        if isinstance(node, (tree.Name, tree.Attribute)):
            found.append(node)
        if isinstance(node, tree.Name) and node.id not in seen and site.piece.kind == "function":
            seen.add(node.id)
            pending += once(_assigned, site.piece.function).get(node.id, ())
    return found


def _assigned(function: tree.Function) -> dict[str, list[tree.Expr]]:
    found: dict[str, list[tree.Expr]] = {}
    for node in tree.walk_statements(*function.body):
        if isinstance(node, tree.Assign) and node.value:
            for name in bound_by(node):
                found.setdefault(name, []).append(node.value)
    return found
