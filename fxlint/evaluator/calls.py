"""A call's arguments, and the callables that have no source of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fxlint.evaluator.conditions import ALWAYS, NEVER, UNLIKELY, Condition
from fxlint.evaluator.values import (
    NONE,
    Guarded,
    Opaque,
    Value,
)

if TYPE_CHECKING:
    from fxlint.evaluator.classes import Class
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.tree import Node


@dataclass(slots=True)
class Call:
    """The evaluated arguments of a call."""

    node: Node
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)
    # `*rest` or `**rest` of unknown contents was passed too.
    more_args: bool = False
    more_keywords: bool = False
    passed_on: frozenset[str] = frozenset()  # the keywords that came from a `**rest`
    unseen: bool = False  # nothing is known of the arguments

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.keywords.values()] if self.keywords else self.args[:]

    def get(self, position: int | None, name: str = "", default: Value | None = None) -> Value:
        """An argument. One that can only be passed by its name has no position."""
        if position is not None and position < len(self.args):
            return self.args[position]
        return self.keywords.get(name) or default or NONE

    def with_args(self, args: list[Value], keywords: dict[str, Value] | None = None) -> Call:
        keywords = self.keywords if keywords is None else keywords
        return Call(
            self.node,
            args,
            keywords,
            self.more_args,
            self.more_keywords,
            self.passed_on,
            self.unseen,
        )


@dataclass(eq=False, slots=True)
class Native(Value):
    """A callable whose effect we model ourselves."""

    run: Callable[[Call], Value]
    binds: bool = False  # it stands for a function, so in a class it is a method

    def bind(self, ev: Machine, receiver: Value, cls: Class, node: Node) -> Value:
        return Partial(self, [receiver]) if self.binds and receiver is not cls else self

    def call(self, ev: Machine, call: Call) -> Value:
        return self.run(call)


@dataclass(eq=False, slots=True)
class Partial(Value):
    """A callable with some arguments filled in, as a bound method is too."""

    function: Value
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)
    attrs: dict[str, Value] = field(default_factory=dict)
    node: Node | None = None  # the call of `functools.partial` that made it

    def attribute(self, ev: Machine, name: str, node: Node) -> Value:
        if name in self.attrs:
            return ev.narrow(self.attrs[name])
        if name == "args" and self.node:
            return ev.sequence("tuple", self.args)
        if name == "__code__":
            return self.function.attribute(ev, name, node)
        return {"__call__": self, "func": self.function}.get(name) or Opaque(given=True)

    def reaches(self) -> Iterable[Value]:
        return (self.function, *self.args, *self.keywords.values())

    def set_attribute(self, ev: Machine, name: str, value: Value, node: Node) -> None:
        self.attrs[name] = ev.update(self.attrs.get(name), value)

    def call(self, ev: Machine, call: Call) -> Value:
        keywords = {**self.keywords, **call.keywords}
        return ev.call(self.function, call.with_args([*self.args, *call.args], keywords))

    def equals(self, ev: Machine, other: Value, node: Node) -> Condition:
        return ev.unknown(node, UNLIKELY) if isinstance(other, Partial) else NEVER


@dataclass(eq=False, slots=True)
class Spread(Value):
    """`*value` among a call's arguments, where the host wants to see the sequence whole."""

    sequence: Value

    def inside(self) -> Sequence[Guarded]:
        return [(ALWAYS, self.sequence)]
