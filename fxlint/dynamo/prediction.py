"""What the interpreter is told, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from os.path import basename
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from fxlint.dynamo.break_table import Kind
    from fxlint.findings import Span
    from fxlint.syntax.tree import Node


class Argument(Enum):
    """An argument that is not a literal."""

    TENSOR = "tensor"
    UNKNOWN = "unknown"

    def __repr__(self) -> str:
        return f"fxlint.{self.name}"


TENSOR = Argument.TENSOR
UNKNOWN = Argument.UNKNOWN

# An item is a tensor inside an argument; a weight is any tensor that `self` holds.
InputKind = Literal["parameter", "item", "weight", "global", "closure", "size", "scalar"]


class Effort(Enum):
    """How much a prediction may cost. An audit looks at thousands of functions."""

    # What the function calls is taken to have its usual settings, and few optional tensors.
    # There are no predictions at all for a function that cannot be proven out of order.
    USUAL = 1
    FULL = 2
    # One path, on which each unknown has its likelier value. What is certain happens on it too.
    LIKELIEST = 3


class Cause(Enum):
    """Why Dynamo first needed an input. Each value completes "`x` is ..."."""

    ALIAS = "assigned to another name"
    READ = "read"
    OPERAND = "used"
    ARGUMENT = "passed to torch"
    REVERSED = "passed to torch, which meets its arguments right to left"
    TEST = "tested"
    HELPER = "the first argument of a call"
    CAPTURE = "named, and captured by an inner scope"
    GUESS = "passed to code that cannot be followed"


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    kind: InputKind
    cause: Cause
    node: Node  # the expression that places it, which may be in a helper or another file
    outer: Node  # the same; or the call, in the compiled function itself, that leads there

    @property
    def span(self) -> Span:
        return self.node.span


@dataclass(frozen=True, slots=True)
class Note:
    """Something that happened at a place in the source."""

    message: str
    node: Node

    def __str__(self) -> str:
        span = self.node.span
        return f"{self.message} at {basename(span.path)}:{span.line}"


@dataclass(frozen=True, slots=True)
class Break(Note):
    """Something that ends a graph."""

    what: str  # `.item()`, or "a branch on a tensor's value"
    kind: Kind
    callers: tuple[Node, ...]  # the calls that lead there from the compiled function
    sure: bool  # if it is reached, it breaks the graph


@dataclass(frozen=True, slots=True)
class Obstacle:
    """A break that some call meets before any other."""

    cause: Break
    when: tuple[str, ...]
    doubt: Note | None  # why it may not be met, or may not break, even then
    certain: bool  # no call gets through without a break


@dataclass(frozen=True)
class Outcome:
    """One way in which the first graph's inputs may come out."""

    placed: tuple[Input, ...]
    # The conditions, as source text, under which this outcome holds.
    when: tuple[str, ...] = ()
    # How many leading inputs were placed before the first guess.
    proven: int = 0
    # The parameters that are tensors in this outcome, as declared.
    tensors: tuple[str, ...] = ()
    # The first guess that bears on a tensor parameter's place or absence.
    guess: Note | None = field(default=None, repr=False)
    # The first guess of any kind: with none, the other inputs and `graph_break` are certain too.
    doubt: Note | None = field(default=None, repr=False)
    # What ends the first graph before the function returns.
    graph_break: Break | None = field(default=None, repr=False)
    # Those of `when` that only choose between this and another order that is as wrong.
    incidental: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.placed)

    @property
    def reason(self) -> str | None:
        """None if each tensor parameter's place or absence is certain; else what was guessed."""
        return None if self.guess is None else str(self.guess)

    @property
    def needs(self) -> list[str]:
        return [each for each in self.when if each not in self.incidental]

    @cached_property
    def order(self) -> tuple[str, ...]:
        """The tensor parameters among the inputs."""
        return tuple(name for name in self.inputs if name in self.tensors)

    @cached_property
    def reordered(self) -> bool:
        order = self.order
        return order != tuple(name for name in self.tensors if name in order)

    @cached_property
    def surely_reordered(self) -> bool:
        """Whether a parameter is out of order among the proven inputs already."""
        proven = [name for name in self.inputs[: self.proven] if name in self.tensors]
        return proven != [name for name in self.tensors if name in self.order][: len(proven)]


@dataclass(frozen=True)
class Prediction:
    outcomes: tuple[Outcome, ...]  # never empty; the likeliest first
    declared: tuple[str, ...]  # the parameters that are tensors in some outcome
    # Those of them that are taken for tensors on little evidence: arithmetic, or their names.
    assumed: tuple[str, ...] = ()
    doubtful: tuple[str, ...] = ()  # parameters taken for something else, on as little
    exhaustive: bool = True  # false if unusual cases were left out, to save effort
    evident: bool = True  # whether anything shows that the function computes on tensors
    cut_short: bool = False  # a budget ran out, or the only path that was followed raises
    obstacles: tuple[Obstacle, ...] = ()  # only under `fullgraph=True`
    unread: Note | None = None  # the first code that gets a tensor, and is not followed
