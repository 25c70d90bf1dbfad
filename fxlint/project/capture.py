"""One graph that a backend receives, the values that stem from it, and what was done with them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.compiled import Compiled
    from fxlint.project.values import Arguments, Value

# What an input may be. A "node" is one of the graph's nodes that is not an input at all.
Kinds = frozenset[str]
WEIGHTS = frozenset({"weight"})
TENSORS = frozenset({"weight", "tensor"})
SIZES = frozenset({"size"})
OPERATIONS = frozenset({"node"})
INPUTS = TENSORS | SIZES
NODES = INPUTS | OPERATIONS


@dataclass(eq=False)
class Pick:
    """A place where a backend gives a position among the inputs a meaning."""

    node: tree.Node
    form: Literal["index", "unpacking", "slice", "arity", "zip", "length"]
    kinds: Kinds  # the positions count inputs of these kinds only
    # Each position that is singled out, with the name that the backend gives it, if any.
    positions: dict[int, str | None] = field(default_factory=dict)
    counts: range | None = None  # how many inputs the code can take
    bound: Count | None = None
    # What is asked of each position: what any tensor could answer, or more. Passing on is nothing.
    uses: dict[int, Literal["tensor", "identity"]] = field(default_factory=dict)

    def use_all(self) -> Pick:
        self.uses = dict.fromkeys(self.positions, "identity")
        return self


@dataclass(frozen=True, eq=False)
class Replay:
    """A call of a graph with arguments that Dynamo did not supply."""

    graph: Graph
    arguments: Arguments
    conditional: bool


@dataclass(eq=False)
class Capture:
    compiled: Compiled
    call: Arguments | None  # the call that made Dynamo compile, where it is visible
    earlier: Arguments | None = None  # a call with other sizes, for which this is a recompile
    config: dict[str, object] = field(default_factory=dict)  # `torch._dynamo.config`, as set
    ordered: bool = False  # by `declared_order`
    lowered: Literal["forward", "backward"] | None = None  # by AOTAutograd

    picks: list[Pick] = field(default_factory=list)
    tensor_uses: dict[object, tree.Node] = field(default_factory=dict)  # each loop's first
    name_tests: list[tuple[tree.Node, str]] = field(default_factory=list)
    frozen: list[tuple[tree.Node, Item]] = field(default_factory=list)
    reruns: list[tuple[tree.Node, Item]] = field(default_factory=list)  # on the examples alone
    unwrapped: list[tree.Node] = field(default_factory=list)
    replays: list[Replay] = field(default_factory=list)
    counted: list[Value] = field(default_factory=list)  # unknown results whose length is asked

    finished: bool = False  # the backend and its callable have run
    kept: bool = False  # the graph was stored somewhere
    fed: bool = False  # it is called with run-time inputs, so a rerun is a warm-up or a check
    chained: bool = False  # a loop feeds each graph's outputs to the next
    screened: bool = False  # the backend tests all the inputs' types at once
    lengths: set[int] = field(default_factory=set)  # input counts that the backend tests for
    refreshed: bool = False  # example weights are compared with, or overwritten by, real ones
    inputs_rewritten: bool = False
    outputs_rewritten: bool = False
    handed_over: tree.Node | None = None  # a call that we cannot follow, which may rewrite it


@dataclass(frozen=True)
class Graph:
    """The graph module, or something that is called as it is."""

    capture: Capture
    # After a graph break the backend runs again, so it matters which of its graphs this is.
    which: Literal["first", "last", "later"] = "first"


@dataclass(frozen=True)
class Body:
    """`gm.graph`."""

    capture: Capture


@dataclass(frozen=True)
class Item:
    """One input: that which a loop is at, or that which `pick` singles out."""

    capture: Capture
    role: Literal["example", "runtime", "node", "index"]
    kinds: Kinds = INPUTS
    pick: Pick | None = None
    position: int = 0
    copied: bool = False

    @property
    def key(self) -> object:
        """Items with one key are the same input, so a test of one holds for the others."""
        return (self.pick.kinds, self.position, self.capture) if self.pick else self.capture


@dataclass(frozen=True)
class Field:
    """An attribute of an item that says what the item is."""

    item: Item
    name: Literal["op", "name", "meta", "grapharg", "type", "identity", "shared"]

    @property
    def capture(self) -> Capture:
        return self.item.capture


@dataclass(frozen=True)
class Test:
    """A condition that tells what kinds an item may be if it holds, and if not."""

    item: Item
    yes: Kinds
    no: Kinds
    exact: bool = True  # nothing but the kind decides it

    @property
    def capture(self) -> Capture:
        return self.item.capture


@dataclass(frozen=True)
class Count:
    """How many inputs of some kinds there are, or how many of something else."""

    node: tree.Node
    of: Literal["inputs", "graph", "module", "signature"]
    capture: Capture | None = None
    kinds: Kinds = INPUTS
    equals: int | None = None  # set once it is compared: the value is then that comparison
    negated: bool = False


@dataclass(frozen=True)
class Outputs:
    """The sequence that a graph returns."""

    capture: Capture


@dataclass(frozen=True)
class Output:
    """One element of it."""

    capture: Capture
    node: tree.Node | None  # where it is taken out, unless by unpacking


Tracked = Graph | Body | Item | Field | Test | Count | Outputs | Output
