"""What a variable can hold while we trace. Only layout matters: there are no shapes or data."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from fxlint.dynamo.conditions import ALWAYS, NEVER, Condition

if TYPE_CHECKING:
    from fxlint.dynamo.events import Event
    from fxlint.dynamo.prediction import InputKind
    from fxlint.dynamo.profiles import Behaviour
    from fxlint.dynamo.scopes import Frame
    from fxlint.names.modules import Module
    from fxlint.names.resolve import Defined
    from fxlint.syntax import tree


@dataclass(eq=False, slots=True)
class Slot:
    """Something that becomes a graph input if Dynamo realizes it and an operation uses it."""

    name: str
    kind: InputKind
    only: Behaviour | None = None  # it is an input only on the releases that do this
    # Where it is already realized, or used, on every release.
    realized: Condition = NEVER
    used: Condition = NEVER
    # For a parameter of unknown kind, what its uses suggest; None if the kind is known.
    evidence: set[str] | None = None


class Value:
    __slots__ = ()


@dataclass(frozen=True, slots=True, eq=False)
class Const(Value):
    value: Any


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)
ABSENT = Const("<absent>")  # an attribute or a key that is set only under some condition


@dataclass(eq=False, slots=True)
class Tensor(Value):
    slot: Slot | None = None  # None for one that the function computes
    sure: bool = True  # False for what is probably a tensor, or a tuple of them
    traits: frozenset[str] = frozenset()  # boolean, integer, empty, constant, registered
    # The parameters of unknown kind that it is plain arithmetic on: it may be a number.
    made_of: tuple[Slot, ...] = ()
    facts: dict[Hashable, Any] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Opaque(Value):
    """A value that the source does not settle. Asking the same of it twice gets the same answer."""

    # A "number" or "shape" is never None; an "object" may be, but is no tensor.
    kind: Literal["any", "object", "number", "shape"] = "any"
    usual: Const | None = None  # its default, which makes some answers likelier
    firm: bool = False  # that is no mere default: its own module is seen to pass it
    name: str = ""  # of the parameter that it stands for
    role: str = ""  # what it tells of a tensor: rank, size, shape, dtype or device
    given: bool = False  # it comes from the model or an argument, not from code we cannot read
    path: Slot | None = None  # the input that it would be, should it turn out to be a tensor
    defaults: Class | None = None  # whose constructor's defaults its attributes usually have
    slot: Slot | None = None  # a number that dynamic shapes turn into an input
    facts: dict[Hashable, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class Flag(Value):
    """A bool that is true under a condition."""

    condition: Condition


Options = list[tuple[Condition, Value]]


@dataclass(frozen=True, slots=True, eq=False)
class Choice(Value):
    """One of several values, each under its own condition. None of them is a Choice."""

    options: Options


@dataclass(eq=False, slots=True)
class Seq(Value):
    kind: Literal["list", "tuple", "set"]
    items: Options  # each is present under its condition
    open: bool = False  # its length is unknown, and `items` are examples
    fields: tuple[str, ...] = ()  # of a named tuple
    starred: bool = False  # made by `a, *rest = ...`, which some releases take for a tuple


def sequence(kind: Literal["list", "tuple", "set"], values: list[Value]) -> Seq:
    return Seq(kind, [(ALWAYS, value) for value in values])


@dataclass(eq=False, slots=True)
class Map(Value):
    items: dict[Hashable, Value]  # keyed by a constant's own value, or else by the Value
    open: bool = False  # it may have further keys
    facts: dict[Hashable, Any] = field(default_factory=dict)


class Item(NamedTuple):
    when: Condition
    value: Value
    work: tuple[Event, ...] = ()  # what producing it does, on releases where that is put off


@dataclass(eq=False, slots=True)
class Stream(Value):
    """What iterating over something gives."""

    items: list[Item]
    open: bool = False


@dataclass(eq=False, slots=True)
class Func(Value):
    node: tree.Function
    module: Module
    closure: Frame | None = None
    owner: Class | None = None  # the class whose body defines it
    defaults: dict[str, Value] = field(default_factory=dict)
    wrapper: Literal["", "staticmethod", "classmethod", "property"] = ""


@dataclass(eq=False, slots=True)
class Partial(Value):
    """A callable with some arguments filled in, as a bound method is too."""

    function: Value
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Native(Value):
    """A callable whose effect we model ourselves."""

    run: Callable[[Call], Value]
    binds: bool = False  # it stands for a function, so in a class it is a method


@dataclass(frozen=True, slots=True)
class Ext(Value):
    """Something of torch, the standard library, or a package that we cannot read."""

    name: str


@dataclass(frozen=True, slots=True)
class Namespace(Value):
    module: Module


@dataclass(eq=False, slots=True)
class Class(Value):
    name: str
    module: Module
    defined: Defined | None  # None for a class defined in a function
    node: tree.Class | None = None
    members: dict[str, Value | None] = field(default_factory=dict)  # looked up so far
    order: list[Class | Ext] = field(default_factory=list)  # itself, then its bases


@dataclass(eq=False, slots=True)
class Instance(Value):
    cls: Class
    born: Condition = ALWAYS
    attrs: dict[str, Value] = field(default_factory=dict)
    pending: Call | None = None  # the arguments of an `__init__` that has not been run yet
    complete: bool = True  # every attribute that it has is in `attrs`
    source: Slot | None = None  # how the compiled function reaches it, if it was made before
    met: set[str] = field(default_factory=set)  # attributes already named after that source
    unknowns: dict[str, Opaque] = field(default_factory=dict)  # attributes asked for and not found
    built_by: set[str] = field(default_factory=set)  # the methods that ran to construct it


@dataclass(eq=False, slots=True)
class Deferred(Value):
    """An attribute that a constructor sets, or a registry's entry: worked out only if read."""

    node: tree.Expr
    frame: Frame
    when: Condition


@dataclass(frozen=True, slots=True)
class Super(Value):
    after: Class
    receiver: Value


@dataclass(slots=True)
class Call:
    """The evaluated arguments of a call."""

    node: tree.Node
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)
    # `*rest` or `**rest` of unknown contents was passed too.
    more_args: bool = False
    more_keywords: bool = False
    passed_on: set[str] = field(default_factory=set)  # the keywords that came from a `**rest`
    usual: dict[int | str, object] = field(default_factory=dict)  # what unseen ones may well be
    unseen: bool = False  # nothing is known of the arguments

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.keywords.values()]

    def get(self, position: int, name: str = "", default: Value = NONE) -> Value:
        return (
            self.args[position] if position < len(self.args) else self.keywords.get(name, default)
        )

    def with_args(self, args: list[Value], keywords: dict[str, Value] | None = None) -> Call:
        return Call(  # spelt out, since `dataclasses.replace` is slow
            self.node,
            args,
            self.keywords if keywords is None else keywords,
            self.more_args,
            self.more_keywords,
            self.passed_on,
            self.usual,
            self.unseen,
        )
