"""What a program under construction has defined, and what is visible at one place in it."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeVar

T = TypeVar("T")


class Kind(Enum):
    TENSOR = auto()
    WEIGHT = auto()  # 3x3, but must never be changed in place, so only ever an operand
    VECTOR = auto()
    MASK = auto()
    INDEX = auto()
    OPTIONAL = auto()  # a tensor or None
    FLAG = auto()
    NUMBER = auto()
    COUNT = auto()
    MODE = auto()  # "sum", "mean" or "none"
    LIST = auto()
    TUPLE = auto()
    DICT = auto()
    LAYERS = auto()  # an iterable of one-argument modules
    CALLABLE = auto()


@dataclass(frozen=True)
class Value:
    """A name, or an attribute path, and what it holds."""

    name: str
    kind: Kind
    size: int = 0  # of a list, a tuple or LAYERS
    keys: tuple[str, ...] = ()  # of a dict
    call: Callable[[Scope], str] | None = None  # writes a call that returns a tensor
    default: str | None = None  # of a parameter
    owned: bool = True  # this function may rebind or mutate it


@dataclass
class Unit:
    """One program: its random stream and its top-level definitions."""

    seed: int
    rng: random.Random
    new_helper: Callable[[Scope], Value]
    definitions: list[str] = field(default_factory=list)
    taken: Counter[str] = field(default_factory=Counter)

    def local_name(self, stem: str) -> str:
        self.taken[stem] += 1
        return stem if self.taken[stem] == 1 else f"{stem}{self.taken[stem]}"

    def global_name(self, stem: str) -> str:
        """The seed is part of it, so that several programs can share one fixture file."""
        return f"{self.local_name(stem)}_{self.seed}"


@dataclass
class Scope:
    unit: Unit
    values: dict[str, Value] = field(default_factory=dict)
    used: Counter[str] = field(default_factory=Counter)
    level: int = 0  # how many calls away from the entry function
    indent: int = 0  # how many blocks deep in this function

    @property
    def rng(self) -> random.Random:
        return self.unit.rng

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def weighted(self, options: Mapping[T, float]) -> T:
        return self.rng.choices(list(options), list(options.values()))[0]

    def all(self, *kinds: Kind, owned: bool = False) -> list[Value]:
        return [v for v in self.values.values() if v.kind in kinds and (v.owned or not owned)]

    def pick(self, *kinds: Kind, owned: bool = False) -> Value:
        """A visible value, preferring little-used ones. Raises Unavailable if there is none."""
        options = self.all(*kinds, owned=owned)
        if not options:
            raise Unavailable
        weights = [1 / (1 + self.used[value.name]) ** 2 for value in options]
        value = self.rng.choices(options, weights)[0]
        self.used[value.name] += 1
        return value

    def add(self, *values: Value) -> None:
        self.values.update({value.name: value for value in values})

    def fresh(self, kind: Kind = Kind.TENSOR, size: int = 0, keys: Sequence[str] = ()) -> Value:
        """A new local, which is visible only once it is added."""
        stem = self.rng.choice(LOCAL_NAMES.get(kind, LOCAL_NAMES[Kind.TENSOR]))
        return Value(self.unit.local_name(stem), kind, size, tuple(keys))

    def block(self, *values: Value) -> Scope:
        """The scope of a nested block; what it defines is forgotten after it."""
        inner = replace(self, values=dict(self.values), indent=self.indent + 1)
        inner.add(*values)
        return inner

    def closure(self, *parameters: Value) -> Scope:
        """The scope of a nested function. From here on, what it may capture keeps its layout."""
        self.add(*(replace(v, owned=False) for v in self.all(Kind.LIST, Kind.DICT)))
        self.used[HAS_CLOSURE] += 1
        captured = {name: replace(value, owned=False) for name, value in self.values.items()}
        inner = replace(self, values=captured, level=self.level + 1, indent=1)
        inner.add(*parameters)
        return inner


class Unavailable(Exception):
    """The chosen construct needs something that is not in scope: choose another."""


HAS_CLOSURE = "<closure>"
LOCAL_NAMES = {
    Kind.TENSOR: ("out", "h", "tmp", "z", "acc", "res", "feat", "delta", "t", "u"),
    Kind.WEIGHT: ("w", "view"),
    Kind.VECTOR: ("row", "stat"),
    Kind.MASK: ("keep", "hit"),
    Kind.FLAG: ("enabled", "ok"),
    Kind.NUMBER: ("factor", "n"),
    Kind.COUNT: ("i", "step"),
    Kind.LIST: ("parts", "outs"),
    Kind.TUPLE: ("pair", "group"),
    Kind.DICT: ("table", "named"),
    Kind.CALLABLE: ("fn", "apply"),
}


def choose(scope: Scope, makers: Mapping[Callable[[Scope], T], float]) -> T:
    """Run a randomly chosen maker, trying again while the choice does not fit the scope."""
    while True:
        try:
            return scope.weighted(makers)(scope)
        except Unavailable:
            continue


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]
