"""What a trace records. Each event holds under a condition, and on some releases."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from fxlint.dynamo.prediction import Break, Cause, Note
from fxlint.dynamo.tensor import Slot
from fxlint.evaluator.conditions import Condition, Conditions
from fxlint.syntax.tree import Node


class Kind(Enum):
    REALIZE = auto()  # Dynamo first needs the slot, which fixes its place
    USE = auto()  # an operation takes it, so it is not dropped
    GUESS = auto()  # what happens to the slot here is guessed
    MAY_BREAK = auto()  # the graph may end here
    DOUBT = auto()  # there may be inputs here that we cannot name
    BREAK = auto()  # the graph ends here


@dataclass(slots=True)
class Event:
    kind: Kind
    when: Condition
    releases: int
    node: Node
    outer: Node
    slot: Slot | None = None
    cause: Cause = Cause.READ
    message: str = ""
    cut: Break | None = None
    total: bool = False  # for a break: the function gets no graph at all
    is_general: bool = False  # for a doubt: it bears on the whole function, as a setting does

    def only_on(self, releases: int) -> Event:
        return (
            replace(self, releases=self.releases & releases) if self.releases & ~releases else self
        )

    @property
    def note(self) -> Note:
        return Note(self.message, self.node)


@dataclass
class Recording:
    """One trace of a function, for every release and every outcome at once."""

    conditions: Conditions
    events: list[Event]
    failures: list[Condition]  # where the function raises
    passed: dict[Slot, Condition]  # the tensor parameters as declared, and where each is given
    dynamic: bool
    optional: frozenset[str] = frozenset()  # the parameters that have defaults
    assumed: tuple[str, ...] = ()
    doubtful: tuple[str, ...] = ()
    either: tuple[str, ...] = ()  # those in `passed` that are tensors only under a condition
    exhaustive: bool = True
    evident: bool = True
    cut_short: bool = False
    in_order: bool = False  # it was ended early, as no reorder could be proven any more
    fullgraph: bool = False
    unread: Note | None = None  # the first code that gets a tensor, and is not followed
    valid_on: int = 0  # the releases for which it holds
    sized: set[Slot] = field(default_factory=set)  # tensors whose sizes the function reads
