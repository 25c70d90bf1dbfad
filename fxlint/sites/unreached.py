"""The compile sites that no root got to, as behind a switch that is off. Each is run on its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeGuard

from fxlint.consumers.outside import Outside
from fxlint.evaluator import expressions
from fxlint.evaluator.classes import Class
from fxlint.evaluator.scopes import Frame, surroundings
from fxlint.evaluator.values import NONE, Opaque
from fxlint.names.modules import External, Module
from fxlint.sites import evidence, top_level, unseen
from fxlint.sites.compiling import COMPILERS, KEYWORDS, compile_in_place
from fxlint.syntax import tree
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.sites.host import SiteFinder
    from fxlint.sites.words import Words
    from fxlint.syntax.outline import Piece


def find(module: Module, words: Words, sites: set[tree.Node]) -> Iterator[tree.Node]:
    """Each compile site other than `sites`: the call, or the definition that it decorates."""
    reached = {_place(node) for node in sites if node.piece.outline is module.outline}
    for piece in module.outline.walk():
        end = piece.body_start if piece.kind == "class" else piece.end
        named = words.between(piece.outline, piece.start, end)
        if piece.kind in ("import", "block") or named.isdisjoint({"compile", "optimize"}):
            continue
        try:
            nodes = list(tree.walk_where(words.found_in, *piece.statements))
        except Unreadable:  # reported when the file is checked
            continue
        for node in nodes:
            decorators = node.decorators if isinstance(node, (tree.Function, tree.Class)) else []
            for site in [*decorators, *([node] if isinstance(node, tree.Call) else [])]:
                if _place(site) not in reached and _compiles(words, site):
                    reached.add(_place(site))
                    yield node


def run(node: tree.Node, host: SiteFinder) -> None:
    around = surroundings(host.home, node)
    if node.piece.kind == "function" and evidence.is_method(node.piece):
        _give_receiver(host, node.piece, around)
    host.ev.frame = Frame(host.home, around)
    if isinstance(node, tree.Stmt):
        host.ev.execute([node])
    elif _is_on_nothing_known(node, host):
        compile_in_place(host, Outside(), expressions.arguments(host.ev, node))
    elif isinstance(node, tree.Expr):
        host.ev.evaluate(node)


def _is_on_nothing_known(node: tree.Node, host: SiteFinder) -> TypeGuard[tree.Call]:
    """As in a loop over a list that starts empty."""
    method = getattr(node, "func", None)
    if not isinstance(method, tree.Attribute) or method.attr != "compile":
        return False
    model = host.ev.evaluate(method.value)
    return model is NONE or type(model) is Opaque


def _place(node: tree.Node) -> tuple[int, int]:
    return node.offset, node.end - node.start


def _compiles(words: Words, site: tree.Expr) -> bool:
    head = site.func if isinstance(site, tree.Call) else site
    if not (isinstance(head, tree.Name) or words.found_in(head)):
        return False
    if isinstance(found := words.resolver.expression(head), External):
        return found.name in COMPILERS
    is_method = found is None and isinstance(head, tree.Attribute) and head.attr == "compile"
    if not (is_method and isinstance(site, tree.Call)):
        return False
    return not site.args and any(each.name in KEYWORDS for each in site.keywords)


def _give_receiver(host: SiteFinder, method: Piece, frame: Frame | None) -> None:
    function = method.function
    while frame and frame.finished is not function:
        frame = frame.parent
    if not (frame and method.owner and function.params):
        return
    if isinstance(cls := top_level.definition(host, host.home, method.owner), Class):
        is_of_class = ["classmethod"] in map(tree.dotted, function.decorators)
        receiver = cls if is_of_class else unseen.open_instance(cls, function)
        frame.variables[function.params[0].name] = receiver
