"""What the flow analysis knows of a value in the project's ordinary Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from fxlint.names.modules import External, Module
from fxlint.names.resolve import Defined
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece

if TYPE_CHECKING:
    from fxlint.project.capture import Capture, Kinds, Tracked
    from fxlint.project.compiled import Compiled

MAX_OPTIONS = 12
WEIGHTED = "a torch.nn layer with weights"  # as an `Opaque.maker`
LIKE = "~"  # the step from a tensor to a copy of it, or to one of its shape


@dataclass(frozen=True)
class Const:
    value: object


NONE = Const(None)


@dataclass(eq=False)
class Opaque:
    """A value that we do not model. Its identity still tells which argument is which."""

    node: tree.Node | None = None
    open: bool = False  # it comes from a parameter that callers elsewhere fill in
    tensor: bool = False
    shape: tuple[object, ...] | None = None
    maker: str | None = None  # the external callable that returned it
    parent: tuple[Value, str] | None = None  # the value that holds it, and `.name` or `[key]`
    name: str | None = None  # the first variable that it was bound to
    layers: Seq | None = None  # of an nn.Sequential
    parts: dict[str, Opaque] = field(default_factory=dict)
    # Most calls do not matter and parsing is dear, so a result is worked out only if it is needed.
    compute: Callable[[], Value] | None = None
    computed: Value | None = None

    def part(self, step: str) -> Opaque:
        if step not in self.parts:
            self.parts[step] = Opaque(open=self.open, parent=(self, step))
        return self.parts[step]


@dataclass(frozen=True, eq=False)
class Many:
    """Any number of a sequence's elements, all like `value`."""

    value: Value
    over: Capture | None = None  # there is one for each of this graph's inputs of these `kinds`
    kinds: Kinds = frozenset()
    # Or one for each of a graph's own weights, a module's weights, or a signature's parameters.
    origin: Literal["graph", "module", "signature"] | None = None
    source: Opaque | None = None  # or they are the items of this


@dataclass(eq=False)
class Seq:
    items: list[Value | Many]
    depth: int = 0  # how many undecided branches and loops enclosed its making

    @property
    def exact(self) -> list[Value] | None:
        known = [item for item in self.items if not isinstance(item, Many)]
        return known if len(known) == len(self.items) else None

    @property
    def uniform(self) -> Many | None:
        only = self.items[0] if len(self.items) == 1 else None
        return only if isinstance(only, Many) else None


@dataclass(eq=False)
class Table:
    """A dict: the entries with constant keys, and (key, value) pairs for the rest."""

    entries: dict[object, Value] = field(default_factory=dict)
    rest: Seq = field(default_factory=lambda: Seq([]))
    default: Callable[[], Value] | None = None


@dataclass(frozen=True, eq=False)
class Either:
    options: tuple[Value, ...]


@dataclass(eq=False)
class Scope:
    module: Module
    parent: Scope | None = None  # None for a module's own scope
    name: str = ""  # qualified
    names: dict[object, Value] = field(default_factory=dict)
    declared: dict[str, str] = field(default_factory=dict)  # "global" or "nonlocal"


@dataclass(eq=False)
class Function:
    definition: Piece | tree.Function
    scope: Scope
    name: str  # qualified, as `find_target` takes it
    owner: Class | None = None
    attributes: dict[object, Value] = field(default_factory=dict)
    defaults: dict[str, Value] = field(default_factory=dict)
    outer_decorators: int = 0  # how many are yet to be applied, in the hands of a decorator

    @property
    def node(self) -> tree.Function:
        """Raises Unreadable."""
        definition = self.definition
        return definition.function if isinstance(definition, Piece) else definition

    def decorated(self, word: str) -> bool:
        definition = self.definition
        if isinstance(definition, Piece):
            return word in definition.outline.code[definition.start : definition.name_start]
        return any(word in each.text for each in definition.decorators)


@dataclass(eq=False)
class Class:
    definition: Defined | tree.Class
    scope: Scope
    name: str
    attributes: dict[object, Value] = field(default_factory=dict)
    bases: list[Value] | None = None


@dataclass(eq=False)
class Instance:
    cls: Class | None  # None for a plain namespace
    construction: tree.Call | None = None
    attributes: dict[object, Value] = field(default_factory=dict)
    pending: Arguments | None = None  # for `__init__`, which runs once it matters
    fields: tuple[str, ...] = ()  # of a named tuple or dataclass, in order
    open: bool = False  # it is the `self` of a method that callers elsewhere reach
    repeated: bool = False  # made in a loop of unknown length


@dataclass(frozen=True, eq=False)
class Super:
    instance: Instance
    after: Class


@dataclass(frozen=True, eq=False)
class Method:
    """A method of something that we model ourselves, or do not know."""

    receiver: Value
    name: str


@dataclass(frozen=True, eq=False)
class Arguments:
    node: tree.Node
    positional: list[Value | Many] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)  # "**" holds an unknown mapping

    def get(self, index: int | None, *names: str) -> Value | None:
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        if index is None:
            return None
        leading = self.positional[: index + 1]
        many = next((each for each in leading if isinstance(each, Many)), None)
        if many:
            return many.value
        return element(leading[index]) if index < len(leading) else None

    def values(self) -> list[Value]:
        return [*map(element, self.positional), *self.keywords.values()]

    def after(self, *first: Value) -> Arguments:
        return Arguments(self.node, [*first, *self.positional], self.keywords)


@dataclass(eq=False)
class Partial:
    """A callable with some arguments given. A bound method is one too."""

    function: Value
    given: Arguments
    attributes: dict[object, Value] = field(default_factory=dict)

    def merged(self, arguments: Arguments) -> Arguments:
        positional = [*self.given.positional, *arguments.positional]
        return Arguments(arguments.node, positional, self.given.keywords | arguments.keywords)


Value: TypeAlias = (
    "Const | Opaque | Seq | Table | Either | Function | Class | Instance | Super | Method"
    " | Partial | External | Module | Compiled | Tracked"
)


def element(item: Value | Many) -> Value:
    return item.value if isinstance(item, Many) else item


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Either) else (value,)


def join(values: Iterable[Value]) -> Value:
    distinct = tuple(dict.fromkeys(option for value in values for option in options(value)))
    if len(distinct) == 1:
        return distinct[0]
    return Either(distinct[:MAX_OPTIONS]) if distinct else Opaque()


def constant(value: Value | None) -> object:
    return value.value if isinstance(value, Const) else None


def contents(values: Iterable[Value], depth: int = 3) -> Iterator[Value]:
    """The values, and those inside their containers and objects."""
    for value in values:
        yield value
        if depth:
            yield from contents(_inside(value)[:32], depth - 1)


def _inside(value: Value) -> list[Value]:
    match value:
        case Either():
            return list(value.options)
        case Seq():
            return [element(item) for item in value.items[:32]]
        case Table():
            return [*value.entries.values(), value.rest]
        case Instance():
            return list(value.attributes.values())
        case Partial():
            return [value.function, *value.given.values()]
        case Opaque(computed=computed) if computed is not None:
            return [computed]
    return []


def is_open(*values: Value) -> bool:
    return any(isinstance(each, Opaque) and each.open for each in contents(values))
