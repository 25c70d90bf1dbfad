"""A function's variables, and which of them its inner scopes capture."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition
from fxlint.evaluator.values import Opaque, Options, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.classes import Class
    from fxlint.evaluator.functions import Func
    from fxlint.names.modules import Module

T = TypeVar("T")

# Code without one of these has no inner scope and makes no generator, so it need not be walked.
_SCOPE_KEYWORD = re.compile("lambda|def|for|yield")


class Scope(NamedTuple):
    cells: frozenset[str] = frozenset()  # its variables that an inner scope captures
    is_generator: bool = False


@dataclass(slots=True)
class Loop:
    broke: Condition = NEVER
    continued: Condition = NEVER


@dataclass(eq=False, slots=True)
class Frame:
    module: Module
    parent: Frame | None = None
    function: Func | None = None
    cells: frozenset[str] = frozenset()
    entered: Condition = ALWAYS
    variables: dict[str, Value] = field(default_factory=dict)
    declared: dict[str, str] = field(default_factory=dict)  # "nonlocal" or "global"
    returns: Options = field(default_factory=list)
    on_yield: Callable[[Value], None] | None = None
    loops: list[Loop] = field(default_factory=list)
    is_comprehension: bool = False
    is_module: bool = False  # a module is being run from its top, so its variables are globals
    # A function around the one that we run: it has finished, so names are found in its source.
    finished: tree.Function | None = None
    before: int | None = None  # in a module's or a class's own statement, its offset
    cls: Class | None = None  # in a class's own statement, the class

    def snapshot(self) -> Frame:
        """For an expression that is worked out later, with the variables as they are now."""
        frame = Frame(self.module, self.parent, self.function, self.cells, self.entered)
        frame.variables, frame.declared = dict(self.variables), self.declared
        frame.before, frame.cls, frame.is_module = self.before, self.cls, self.is_module
        return frame

    def holder(self, name: str) -> Frame | None:
        frame: Frame | None = self
        while frame and name not in frame.variables:
            frame = frame.parent
        return frame

    def captures(self, node: tree.Node) -> list[Value]:
        """What an inner scope takes from this one, in the alphabetical order of its closure."""
        holders = ((name, self.holder(name)) for name in sorted(free_names(node)))
        return [holder.variables[name] for name, holder in holders if holder]

    def exits(self) -> list[Condition]:
        """Where the code has returned, or left the innermost loop's round."""
        jumps = [part for loop in self.loops[-1:] for part in (loop.broke, loop.continued)]
        return [*(where for where, _ in self.returns), *jumps]


def surroundings(module: Module, node: tree.Node) -> Frame:
    """The frames of the functions around a node, for names that it takes from them."""
    frame = Frame(module)
    if node.piece.statements[0] is not node:
        for each in tree.walk(*node.piece.statements):
            if not each.start < node.start <= node.end <= each.end:
                continue
            if isinstance(each, tree.Function):
                frame = Frame(module, frame, finished=each)
            elif isinstance(each, tree.Comprehension):
                frame = Frame(module, frame)
                frame.variables.update((name, Opaque(given=True)) for name in own_names(each))
    return frame


def target_names(target: tree.Expr | None) -> list[str]:
    if isinstance(target, tree.Starred):
        return target_names(target.value)
    if isinstance(target, tree.Display):
        return [name for item in target.items for name in target_names(item)]
    return [target.id] if isinstance(target, tree.Name) else []


def bound_by(node: tree.Node) -> list[str]:
    """The names that one node binds in its function."""
    if isinstance(node, tree.Assign):
        return [name for target in node.targets for name in target_names(target)]
    if isinstance(node, (tree.Function, tree.Class)):
        return [node.name.id]
    if isinstance(node, tree.Import):
        return [each.name for each in node.names]
    return [] if isinstance(node, tree.Clause) else target_names(getattr(node, "target", None))


def _inside(node: tree.Node) -> list[tree.Node]:
    """The code that runs in a function's or a comprehension's own scope."""
    if isinstance(node, tree.Comprehension):
        first, *rest = node.clauses
        return [node.element, *filter(None, [node.value]), *first.conditions, *rest]
    return list(node.body) if isinstance(node, tree.Function) else []


def own_names(node: tree.Node) -> set[str]:
    if isinstance(node, tree.Comprehension):
        return {name for clause in node.clauses for name in target_names(clause.target)}
    assert isinstance(node, tree.Function)
    may_bind = ":=" in node.text  # or else no expression does
    inside: list[tree.Node] = list(node.body)
    for each in inside:
        if not isinstance(each, (tree.Function, tree.Class)):
            inside += [c for c in tree.children(each) if may_bind or not isinstance(c, tree.Expr)]
    outer = {name for each in inside if isinstance(each, tree.Declare) for name in each.names}
    bound = {name for each in inside for name in bound_by(each)}
    return (bound | {param.name for param in node.params}) - outer


def _split(
    roots: Iterable[tree.Node], around: list[int] | None = None
) -> tuple[list[tree.Node], list[tree.Node]]:
    """The nodes of one scope, and the scopes directly inside it; or those around some offsets."""
    own: list[tree.Node] = []
    inner: list[tree.Node] = []
    stack = list(roots)
    while stack:
        node = stack.pop()
        if around is not None and bisect_left(around, node.start) == bisect_left(around, node.end):
            continue
        if isinstance(node, tree.Function):
            inner.append(node)
            stack += [*node.decorators, *(p.default for p in node.params if p.default)]
        elif isinstance(node, tree.Comprehension):
            inner.append(node)
            stack.append(node.clauses[0].iter)
        else:
            own.append(node)
            stack += tree.children(node)
    return own, inner


def once(work: Callable[..., T], node: tree.Node, *options: bool) -> T:
    """Work something out about a node, and keep the answer for as long as its tree lives."""
    key, derived = (work, node, options), node.piece.derived
    try:
        found: T = derived[key]
    except KeyError:
        found = derived[key] = work(node, *options)
    return found


def free_names(node: tree.Node) -> frozenset[str]:
    return once(_free_names, node)


def _free_names(node: tree.Node) -> frozenset[str]:
    own, inner = _split(_inside(node))
    named = {each.id for each in own if isinstance(each, tree.Name)}
    return frozenset(named.union(*map(free_names, inner)) - own_names(node))


def scope_of(node: tree.Function | tree.Comprehension, inline_comprehensions: bool) -> Scope:
    return once(_scope_of, node, inline_comprehensions)


def _scope_of(node: tree.Function | tree.Comprehension, inline_comprehensions: bool) -> Scope:
    keywords = [node.start + match.start() for match in _SCOPE_KEYWORD.finditer(node.text)]
    own, inner = _split(_inside(node), keywords)
    cells: set[str] = set()
    for each in inner:
        inlined = isinstance(each, tree.Comprehension) and each.kind != "generator"
        if isinstance(each, tree.Comprehension) and inlined and inline_comprehensions:
            cells |= scope_of(each, True).cells - own_names(each)
        else:
            cells |= free_names(each)
    yields = any(isinstance(each, tree.Suspend) and each.kind != "await" for each in own)
    return Scope(frozenset(cells), yields)
