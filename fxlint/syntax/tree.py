"""Our own syntax tree. It follows the shape of Python's `ast`, with fewer kinds of node.

A node's offsets count from the start of its piece, so a piece can move within an edited file and
keep its tree.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from fxlint.findings import Span

if TYPE_CHECKING:
    from fxlint.syntax.outline import Piece

N = TypeVar("N", bound="Node")


@dataclass(slots=True, eq=False, repr=False)
class Node:
    piece: Piece
    start: int
    end: int

    @property
    def offset(self) -> int:
        """Where the node starts in its file's text."""
        return self.piece.start + self.start

    @property
    def span(self) -> Span:
        return self.piece.source.span(self.offset, self.piece.start + self.end)

    @property
    def text(self) -> str:
        return self.piece.source.text[self.offset : self.piece.start + self.end]

    @property
    def code(self) -> str:
        """The text on one line, without its comments."""
        if (code := self.piece.derived.get(self)) is None:
            code = self.piece.derived[self] = self.code_with({})
        return code

    def code_with(self, parts: Mapping[N, str]) -> str:
        """`code`, with other text in place of some of the nodes inside."""
        text, start = self.text, self.offset
        cuts = [(n.offset, n.offset + n.end - n.start, new) for n, new in parts.items()]
        if "#" in text:
            comments = self.piece.outline.comments
            cuts += ((a, b, "") for a, b in comments if start <= a < start + len(text))
        for first, last, new in sorted(cuts, reverse=True):
            text = text[: first - start] + new + text[last - start :]
        return " ".join(text.split())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.text[:40]!r}>"


class Expr(Node):
    __slots__ = ()


class Stmt(Node):
    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False)
class Name(Expr):
    id: str


@dataclass(slots=True, eq=False, repr=False)
class Constant(Expr):
    value: object


@dataclass(slots=True, eq=False, repr=False)
class FString(Expr):
    parts: list[Expr]  # Constants for the text, and the fields' expressions


@dataclass(slots=True, eq=False, repr=False)
class Formatted(Expr):
    """An f-string's field that has a conversion or a format, as in `{x!r:>4}`."""

    value: Expr
    conversion: str
    spec: FString | None


@dataclass(slots=True, eq=False, repr=False)
class Attribute(Expr):
    value: Expr
    attr: str


@dataclass(slots=True, eq=False, repr=False)
class Subscript(Expr):
    value: Expr
    index: Expr


@dataclass(slots=True, eq=False, repr=False)
class Slice(Expr):
    lower: Expr | None
    upper: Expr | None
    step: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Starred(Expr):
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Keyword(Node):
    name: str | None  # None for `**mapping`
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Call(Expr):
    func: Expr
    args: list[Expr]
    keywords: list[Keyword]


@dataclass(slots=True, eq=False, repr=False)
class BinOp(Expr):
    left: Expr
    op: str  # as written, like every operator here: "+", "not", "is not"
    right: Expr


@dataclass(slots=True, eq=False, repr=False)
class UnaryOp(Expr):
    op: str
    operand: Expr


@dataclass(slots=True, eq=False, repr=False)
class BoolOp(Expr):
    op: str
    values: list[Expr]


@dataclass(slots=True, eq=False, repr=False)
class Compare(Expr):
    left: Expr
    ops: list[str]
    comparators: list[Expr]


@dataclass(slots=True, eq=False, repr=False)
class IfExp(Expr):
    body: Expr
    test: Expr
    orelse: Expr


@dataclass(slots=True, eq=False, repr=False)
class Display(Expr):
    kind: Literal["tuple", "list", "set"]
    items: list[Expr]


@dataclass(slots=True, eq=False, repr=False)
class Entry(Node):
    key: Expr | None  # None for `**mapping`
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Dict(Expr):
    entries: list[Entry]


@dataclass(slots=True, eq=False, repr=False)
class Clause(Node):
    target: Expr
    iter: Expr
    conditions: list[Expr]


@dataclass(slots=True, eq=False, repr=False)
class Comprehension(Expr):
    kind: Literal["list", "set", "dict", "generator"]
    element: Expr  # a dict comprehension's key
    value: Expr | None  # a dict comprehension's value
    clauses: list[Clause]


@dataclass(slots=True, eq=False, repr=False)
class Walrus(Expr):
    target: Name
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Suspend(Expr):
    kind: Literal["await", "yield", "yield from"]
    value: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Parameter(Node):
    name: str
    kind: Literal["positional-only", "plain", "*", "keyword-only", "**"]
    annotation: Expr | None
    default: Expr | None

    @property
    def positional(self) -> bool:
        """Whether one positional argument can fill it."""
        return self.kind in ("positional-only", "plain")


@dataclass(slots=True, eq=False, repr=False)
class Function(Stmt):
    decorators: list[Expr]
    name: Name
    params: list[Parameter]
    returns: Expr | None
    body: list[Stmt]
    is_async: bool


@dataclass(slots=True, eq=False, repr=False)
class Lambda(Expr):
    function: Function  # named "<lambda>", with one Return


@dataclass(slots=True, eq=False, repr=False)
class Class(Stmt):
    decorators: list[Expr]
    name: Name
    bases: list[Expr]
    keywords: list[Keyword]
    body: list[Stmt]


@dataclass(slots=True, eq=False, repr=False)
class Assign(Stmt):
    targets: list[Expr]
    annotation: Expr | None
    value: Expr | None  # None for a bare annotation


@dataclass(slots=True, eq=False, repr=False)
class AugAssign(Stmt):
    target: Expr
    op: str  # without the "="
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class ExprStmt(Stmt):
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Return(Stmt):
    value: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Raise(Stmt):
    exception: Expr | None
    cause: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Assert(Stmt):
    test: Expr
    message: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Delete(Stmt):
    target: Expr


@dataclass(slots=True, eq=False, repr=False)
class Jump(Stmt):
    kind: Literal["pass", "break", "continue"]


@dataclass(slots=True, eq=False, repr=False)
class Declare(Stmt):
    kind: Literal["global", "nonlocal"]
    names: list[str]


class Imported(NamedTuple):
    """One name that an import binds."""

    name: str  # "*" for a star import
    module: str  # `import a.b` binds `a` to the module "a"
    attribute: str | None  # what a `from` import takes from the module
    level: int  # leading dots


@dataclass(slots=True, eq=False, repr=False)
class Import(Stmt):
    names: list[Imported]


@dataclass(slots=True, eq=False, repr=False)
class If(Stmt):
    test: Expr
    body: list[Stmt]
    orelse: list[Stmt]


@dataclass(slots=True, eq=False, repr=False)
class For(Stmt):
    target: Expr
    iter: Expr
    body: list[Stmt]
    orelse: list[Stmt]


@dataclass(slots=True, eq=False, repr=False)
class While(Stmt):
    test: Expr
    body: list[Stmt]
    orelse: list[Stmt]


@dataclass(slots=True, eq=False, repr=False)
class WithItem(Node):
    manager: Expr
    target: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class With(Stmt):
    items: list[WithItem]
    body: list[Stmt]


@dataclass(slots=True, eq=False, repr=False)
class Handler(Node):
    type: Expr | None
    target: Expr | None
    body: list[Stmt]


@dataclass(slots=True, eq=False, repr=False)
class Try(Stmt):
    body: list[Stmt]
    handlers: list[Handler]
    orelse: list[Stmt]
    final: list[Stmt]


@dataclass(slots=True, eq=False, repr=False)
class Pattern(Node):
    kind: Literal["any", "rest", "value", "or", "sequence", "mapping", "class"]
    value: Expr | None  # the value compared with, or the class
    keys: list[Expr]  # a mapping's keys; or as Names, the attributes for a class's last parts
    patterns: list[Pattern]  # the alternatives, or the parts
    target: Expr | None  # for a mapping, its `**rest`


@dataclass(slots=True, eq=False, repr=False)
class Case(Node):
    pattern: Pattern
    guard: Expr | None
    body: list[Stmt]


@dataclass(slots=True, eq=False, repr=False)
class Match(Stmt):
    subject: Expr
    cases: list[Case]


class Unknown(Expr, Stmt):
    """Syntax that the lowering does not know."""

    __slots__ = ()


# For each kind of node, its fields after those of its place.
_FIELDS: dict[type, tuple[str, ...]] = {
    kind: kind.__match_args__[3:]
    for kind in list(globals().values())
    if isinstance(kind, type) and issubclass(kind, Node)
}


def children(node: Node) -> list[Node]:
    """A node's direct children, in source order."""
    found: list[Node] = []
    for field in _FIELDS[type(node)]:
        child = getattr(node, field)
        if isinstance(child, Node):
            found.append(child)
        elif type(child) is list and child and isinstance(child[0], Node):
            found += child
    return found


def copy(node: N, piece: Piece, shift: int = 0) -> N:
    """The same tree for another piece that has the same text, `shift` characters further on."""
    start, end = node.start + shift, node.end + shift
    if isinstance(node, Name):  # these two are more than half of all nodes
        return type(node)(piece, start, end, node.id)
    if isinstance(node, Attribute):
        return type(node)(piece, start, end, copy(node.value, piece, shift), node.attr)
    values = []
    for field in _FIELDS[type(node)]:
        child = getattr(node, field)
        if isinstance(child, Node):
            child = copy(child, piece, shift)
        elif type(child) is list and child and isinstance(child[0], Node):
            child = [copy(each, piece, shift) for each in child]
        values.append(child)
    return type(node)(piece, start, end, *values)


def walk(*roots: Node, scopes: bool = True) -> Iterator[Node]:
    """Every node under the roots, in source order; nested functions' insides only with `scopes`."""
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        yield node
        if type(node) is not Name and (scopes or not isinstance(node, (Function, Class))):
            stack += reversed(children(node))


def walk_where(holds: Callable[[Node], object], *roots: Node) -> Iterator[Node]:
    """As `walk`, but a node of which something does not hold is left out, with all under it."""
    stack = list(reversed(roots))
    while stack:
        if holds(node := stack.pop()):
            yield node
            stack += reversed(children(node))


def walk_statements(*roots: Node) -> Iterator[Node]:
    """As `walk`, without expressions."""
    return walk_where(lambda node: not isinstance(node, Expr), *roots)


def dotted(node: Expr) -> list[str] | None:
    """The names in `a.b.c`, or None for any other expression."""
    names = []
    while isinstance(node, Attribute):
        names.append(node.attr)
        node = node.value
    return [node.id, *reversed(names)] if isinstance(node, Name) else None
