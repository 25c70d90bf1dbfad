"""Follow several paths at once: narrow the condition for each, then join what they give."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from fxlint.dynamo.conditions import ALWAYS, NEVER, Condition, Conditions
from fxlint.dynamo.values import (
    FALSE,
    NONE,
    TRUE,
    Choice,
    Const,
    Ext,
    Flag,
    Opaque,
    Options,
    Seq,
    Tensor,
    Value,
)
from fxlint.syntax.tree import Node

_MAX_CONSTANTS = 12
_MAX_ITEMS = 24


class View(NamedTuple):
    operands: list[Value]
    inputs: list[Tensor]  # those among them, at any depth, that were not used yet
    statement: Node  # of the entry function
    events: int  # how many came before it


class Paths:
    def __init__(self, conditions: Conditions) -> None:
        self.conditions = conditions
        self.pc: Condition = ALWAYS  # the path condition: when the code being traced runs
        self.quiet = 0  # above 0 while we run code that Dynamo does not see, such as `__init__`
        self.failures: list[Condition] = []
        self.catching = 0
        self.raised = NEVER  # inside a `try`, where it has raised
        # Subscripts that nothing has used yet: Dynamo deletes those, and what only they needed.
        self.views: dict[Value, View] = {}

    def visit(self, options: Options) -> Iterator[Value]:
        """Each possible option, with `pc` narrowed to it. The caller must not end the path."""
        outer = self.pc
        for condition, option in tuple(options):
            self.pc = self.conditions.both(outer, condition)
            if self.pc != NEVER:
                yield option
        self.pc = outer

    def narrow(self, value: Value) -> Value:
        """A value without the options that this path rules out."""
        if not isinstance(value, Choice):
            return value
        both, pc = self.conditions.both, self.pc
        options = [option for option in value.options if both(option[0], pc) != NEVER]
        if len(options) == len(value.options):
            return value
        return Choice(options) if len(options) > 1 else options[0][1] if options else Opaque()

    def each(self, value: Value, run: Callable[[Value], Value]) -> Value:
        """Trace `run` once for each thing that the value may be."""
        if not isinstance(value, Choice):
            return run(value)
        conditions, outer = self.conditions, self.pc
        ended, results = NEVER, []
        for condition, option in value.options:
            self.pc = entered = conditions.both(outer, condition)
            if entered != NEVER:
                result = run(option)
                results.append((self.pc, result))
                if self.pc != entered:
                    ended = conditions.either(ended, conditions.without(entered, self.pc))
        self.pc = conditions.without(outer, ended)
        return self.join(results)

    def branch(self, test: Condition, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        if test in (ALWAYS, NEVER):
            return yes() if test else no()
        options: Options = [(test, TRUE), (self.conditions.negate(test), FALSE)]
        return self.each(Choice(options), lambda side: yes() if side is TRUE else no())

    def fail(self) -> None:
        """This path raises."""
        if self.catching:
            self.raised = self.conditions.either(self.raised, self.pc)
        elif self.pc != NEVER:
            self.failures.append(self.pc)
        self.pc = NEVER

    def rejoin(self, where: Condition) -> None:
        """Go on wherever the code was entered and not left, even on the paths that raised.

        Those are ruled out at the end. Carrying every check along would swell each condition.
        """
        if self.pc != NEVER and not self.catching:
            self.pc = where

    def present(self, value: Value, missing: Const = NONE) -> Value:
        """A value that is about to be operated on: the paths on which it is missing raise."""
        value = self.narrow(value)
        if not isinstance(value, Choice):
            return value
        kept: Options = []
        for condition, option in value.options:
            if isinstance(option, Const) and option.value is missing.value:
                self.require(self.conditions.negate(condition))
            else:
                kept.append((condition, option))
        return value if len(kept) == len(value.options) else self.join(kept)

    def require(self, condition: Condition) -> None:
        """The paths on which a condition fails raise; unless that is all of them."""
        outer, holds = self.pc, self.conditions.both(self.pc, condition)
        if holds != NEVER and (self.catching or not self.quiet):
            self.pc = self.conditions.without(outer, condition)
            self.fail()
            self.pc = holds if self.catching else outer

    def update(self, old: Value | None, new: Value, everywhere: Condition = ALWAYS) -> Value:
        """What a place that exists under `everywhere` holds after this path writes to it."""
        elsewhere = self.conditions.without(everywhere, self.pc)
        if old is None or elsewhere == NEVER:
            return new
        return self.join([(self.pc, new), (elsewhere, old)])

    def flag(self, condition: Condition) -> Value:
        if self.conditions.both(condition, self.pc) == NEVER:
            return FALSE
        return TRUE if self.conditions.without(self.pc, condition) == NEVER else Flag(condition)

    def join(self, results: Options) -> Value:
        """One value for the results of several paths, merging those that behave alike."""
        conditions = self.conditions
        results = [result for result in results if result[0] != NEVER]
        if all(value is results[0][1] for _, value in results):
            return results[0][1] if results else Opaque()
        groups: dict[Hashable, Options] = {}
        for condition, value in results:
            for inner, option in value.options if isinstance(value, Choice) else [(ALWAYS, value)]:
                if (where := conditions.both(condition, inner)) != NEVER:
                    groups.setdefault(self._likeness(option), []).append((where, option))
        if len(groups) > _MAX_CONSTANTS:
            for key in [key for key, group in groups.items() if _is_number(group[0][1])]:
                groups.setdefault("numbers", []).extend(groups.pop(key))
        options = [self._merge(group) for group in groups.values()]
        return Choice(options) if len(options) > 1 else options[0][1] if options else Opaque()

    def _likeness(self, value: Value) -> Hashable:
        if isinstance(value, Tensor):
            plain = value.slot is None and not value.made_of and value not in self.views
            return ("tensor", value.sure, value.traits) if plain else value
        if isinstance(value, Const):
            return "bool" if isinstance(value.value, bool) else ("constant", repr(value.value))
        if isinstance(value, Opaque) and not value.given and not value.slot:
            return ("opaque", value.kind)
        if isinstance(value, Seq) and value.kind == "tuple":
            return ("tuple", value.fields)
        if isinstance(value, Ext):
            return value.name
        return "bool" if isinstance(value, Flag) else value

    def _merge(self, group: Options) -> tuple[Condition, Value]:
        conditions, first = self.conditions, group[0][1]
        where = NEVER
        for condition, _ in group:
            where = conditions.either(where, condition)
        if all(value is first for _, value in group):
            return where, first
        if isinstance(first, Tensor):
            return where, Tensor(sure=first.sure, traits=first.traits)
        if isinstance(first, Seq):
            return where, self._merge_tuples([(c, v) for c, v in group if isinstance(v, Seq)])
        if self._likeness(first) == "bool":
            true = NEVER
            for condition, value in group:
                holds = value.condition if isinstance(value, Flag) else int(_is_true(value))
                true = conditions.either(true, conditions.both(condition, holds))
            return where, TRUE if true == where else FALSE if true == NEVER else Flag(true)
        if all(self._likeness(value) == self._likeness(first) for _, value in group):
            return where, Opaque(first.kind) if isinstance(first, Opaque) else first
        return where, Opaque("number")

    def _merge_tuples(self, group: list[tuple[Condition, Seq]]) -> Seq:
        """Keep the tuples' common places as places, and what follows as conditional items."""
        both, without = self.conditions.both, self.conditions.without
        items: Options = []
        for column in zip(*(seq.items for _, seq in group), strict=False):
            cells = [(g[0], cell[0], cell[1]) for g, cell in zip(group, column, strict=True)]
            if all(cell is column[0] for cell in column):
                items.append(column[0])
            elif all(without(where, present) == NEVER for where, present, _ in cells):
                items.append((ALWAYS, self.join([(where, item) for where, _, item in cells])))
            else:
                break
        common = len(items)
        for where, seq in group:
            items += [(both(where, present), item) for present, item in seq.items[common:]]
        is_open = any(seq.open for _, seq in group)
        if len(items) > max(_MAX_ITEMS, common):
            items, is_open = list({id(item): (ALWAYS, item) for _, item in items}.values()), True
        return Seq("tuple", items, is_open, group[0][1].fields)


def _is_true(value: Value) -> bool:
    return isinstance(value, Const) and bool(value.value)


def _is_number(value: Value) -> bool:
    if isinstance(value, Opaque):
        return value.kind == "number" and value.slot is None
    return isinstance(value, Const) and type(value.value) in (int, float)
