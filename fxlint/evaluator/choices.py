"""Values that differ between paths."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition
from fxlint.evaluator.streams import Stream
from fxlint.evaluator.values import (
    FALSE,
    TRUE,
    Const,
    Ext,
    Guarded,
    NotConcrete,
    Opaque,
    Options,
    Value,
)

if TYPE_CHECKING:
    from fxlint.evaluator.classes import Class
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.tree import Node


@dataclass(eq=False, slots=True)
class Flag(Value):
    """A bool that is true under a condition."""

    condition: Condition
    rank = 2

    @property
    def type_name(self) -> str:
        return "bool"

    def options(self, ev: Machine) -> Choice:
        return Choice([(self.condition, TRUE), (ev.conditions.negate(self.condition), FALSE)])

    def truth(self, ev: Machine, node: Node) -> Condition:
        return self.condition

    def equals(self, ev: Machine, other: Value, node: Node) -> Condition:
        return ev.equal(self.options(ev), other, node)

    def negate(self, ev: Machine, op: str, node: Node) -> Value:
        return ev.fold_operator(op, [self], node) or Opaque("number")

    def type(self, ev: Machine) -> Value:
        return Ext("builtins.bool")

    def operate(self, ev: Machine, op: str, left: Value, right: Value, node: Node) -> Value:
        return ev.fold_operator(op, [left, right], node) or Opaque("number")

    def concrete(self, ev: Machine) -> Any:
        if isinstance(known := ev.flag(self.condition), Const):
            return known.value
        raise NotConcrete(self.condition)

    def likeness(self, ev: Machine) -> Hashable:
        return "bool"

    def merge(self, ev: Machine, group: Options) -> Value:
        return merge_bools(ev, group)


def merge_bools(ev: Machine, group: Options) -> Value:
    conditions, true = ev.conditions, NEVER
    for where, value in group:
        holds = value.condition if isinstance(value, Flag) else int(value.concrete(ev))
        true = conditions.either(true, conditions.both(where, holds))
    whole = conditions.any_of(where for where, _ in group)
    return TRUE if true == whole else FALSE if true == NEVER else Flag(true)


@dataclass(eq=False, slots=True)
class Choice(Value):
    """One of several values, each under its own condition. None of them is a Choice.

    The machine works on the options one by one, so a choice answers few operations itself.
    """

    options: Options
    rank = 5

    def bind(self, ev: Machine, receiver: Value, cls: Class, node: Node) -> Value:
        return ev.each(self, lambda option: option.bind(ev, receiver, cls, node))

    def iterate(self, ev: Machine, node: Node) -> Stream:
        result, parts = Stream([]), []
        for option in ev.visit(self.options):
            part = option.iterate(ev, node)
            if part.outdated:
                parts.append((ev.pc, part.outdated, len(result.items)))
            result.items += [i._replace(when=ev.conditions.both(ev.pc, i.when)) for i in part.items]
            result.open |= part.open
            part.share()

        def outdated(position: int) -> bool:
            answers = [
                test(max(0, position - first))
                for where, test, first in parts
                for _ in ev.visit([(where, self)])
            ]
            return any(answers)

        result.outdated, result.made = outdated, len(ev.changes)
        return result

    def truth(self, ev: Machine, node: Node) -> Condition:
        return ev.where(ev.host.tested(self), lambda option: option.truth(ev, node))

    def is_none(self, ev: Machine, node: Node) -> Condition:
        return ev.where(self, lambda option: option.is_none(ev, node))

    def operate(self, ev: Machine, op: str, left: Value, right: Value, node: Node) -> Value:
        if self is left:
            return ev.each(self, lambda option: ev.binary(op, option, right, node))
        return ev.each(self, lambda option: ev.binary(op, left, option, node))

    def forced(self, ev: Machine) -> Value:
        for _, option in self.options:
            if option.is_deferred or option.is_put_off:
                return ev.join([(where, each.forced(ev)) for where, each in self.options])
        return self

    def key(self, ev: Machine) -> Hashable:
        narrowed = ev.narrow(self)
        return self if isinstance(narrowed, Choice) else narrowed.key(ev)

    def concrete(self, ev: Machine) -> Any:
        if isinstance(narrowed := ev.narrow(self), Choice):
            known = not any(isinstance(option, Opaque) for _, option in narrowed.options)
            raise NotConcrete(narrowed.options[0][0] if known else NEVER)
        return narrowed.concrete(ev)

    def inside(self) -> Sequence[Guarded]:
        return self.options


def options_of(value: Value) -> Options:
    return value.options if isinstance(value, Choice) else [(ALWAYS, value)]
