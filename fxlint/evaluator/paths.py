"""Follow several paths at once: narrow the condition for each, then join what they give."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

from fxlint.evaluator import limits
from fxlint.evaluator.choices import Choice, Flag
from fxlint.evaluator.conditions import ALWAYS, EVEN, NEVER, Condition, Conditions
from fxlint.evaluator.values import ABSENT, FALSE, TRUE, Const, Guarded, Opaque, Options, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.host import Host
    from fxlint.evaluator.machine import Machine

Key = TypeVar("Key")
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_OPPOSITES |= {"is": "is not", "is not": "is", "in": "not in", "not in": "in"}
UNBRACKETED = (tree.Name, tree.Attribute, tree.Call, tree.Subscript)  # as an operand


class Raised(NamedTuple):
    when: Condition
    error: Value
    node: tree.Node


class Paths:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.conditions = Conditions(host.settles)
        self.pc: Condition = ALWAYS  # the path condition: when the code that we follow runs
        self.past = 0  # above 0 while we work out what code that ran earlier left behind
        self.catching = 0  # how many enclosing blocks could catch an exception
        self.raised: list[Raised] = []  # inside the innermost of them
        # Where an exception went uncaught. Most such paths are carried along again after their
        # `if`, which keeps conditions small; those that the host calls final are not.
        self.failures: list[Raised] = []
        self.ended: Condition = NEVER

    def unknown(self, node: tree.Node, chance: float = EVEN) -> Condition:
        """A new unknown, worded as the test at `node`; for `a != b`, as its opposite."""
        worded, chance = self.host.worded, self.host.chance(node.code, chance)
        if isinstance(node, tree.Compare) and len(node.ops) == 1:
            left, op, right = worded(node.left), node.ops[0], worded(node.comparators[0])
            op = _OPPOSITES[op] if op in ("!=", "is not", "not in") else op
            opposite = f"{left} {_OPPOSITES[op]} {right}"
            return self.conditions.new(chance, f"{left} {op} {right}", opposite)
        text, simple = worded(node), isinstance(node, UNBRACKETED)
        return self.conditions.new(chance, text, f"not {text}" if simple else f"not ({text})")

    def ask(self, value: Value, key: Hashable, node: tree.Node, chance: float = EVEN) -> Condition:
        """An unknown about a value: the same one each time, if the value keeps `facts`."""
        facts: dict[Hashable, Condition] = getattr(value, "facts", {})
        if key not in facts:
            facts[key] = self.host.new_fact(value, key, node, chance)
        return facts[key]

    def visit(self, options: Iterable[Guarded]) -> Iterator[Value]:
        """Each possible option, with `pc` narrowed to it. A path that raises meanwhile is left."""
        outer, conditions = self.pc, self.conditions
        for option in tuple(options):
            self.pc = entered = conditions.both(outer, option[0])
            if entered != NEVER:
                yield option[1]
                if self.pc != entered and self.catching:
                    outer = conditions.without(outer, conditions.without(entered, self.pc))
        self.pc = outer

    def narrow(self, value: Value) -> Value:
        """A value without the options that this path rules out."""
        if type(value) is not Choice:
            return value
        meet, pc = self.conditions.meet, self.pc
        options = [option for option in value.options if meet(option[0], pc)]
        if len(options) == len(value.options):
            return value
        return Choice(options) if len(options) > 1 else options[0][1] if options else Opaque()

    def each(self, value: Value, run: Callable[[Value], Value]) -> Value:
        """Follow `run` once for each thing that the value may be."""
        if type(value) is not Choice:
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

    def where(self, value: Value, decide: Callable[[Value], Condition]) -> Condition:
        """Where a test holds, over each thing that the value may be."""
        if type(value) is not Choice:
            return decide(value)
        holds: list[Condition] = []

        def run(option: Value) -> Value:
            result = decide(option)
            holds.append(self.conditions.both(self.pc, result))
            return TRUE

        self.each(value, run)
        return self.conditions.any_of(holds)

    def branch(self, test: Condition, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        if test <= ALWAYS:
            return yes() if test else no()
        options: Options = [(test, TRUE), (self.conditions.negate(test), FALSE)]
        return self.each(Choice(options), lambda side: yes() if side is TRUE else no())

    def can(self, condition: Condition) -> bool:
        """Whether a condition can hold on this path."""
        return self.conditions.meet(self.pc, condition)

    def must(self, condition: Condition) -> bool:
        return not self.conditions.meet(self.pc, condition ^ 1)

    def throw(self, error: Value, node: tree.Node, again: bool = False) -> None:
        """This path raises; with `again`, an exception that no handler has taken."""
        if self.pc == NEVER:
            return
        final = self.host.raises(error, node, again)
        if self.catching:
            self.raised.append(Raised(self.pc, error, node))
        elif final:
            self.ended = self.conditions.either(self.ended, self.pc)
        else:
            self.failures.append(Raised(self.pc, error, node))
        self.pc = NEVER

    def rejoin(self, where: Condition) -> None:
        """Go on wherever the code was entered and not left, even on paths that have failed."""
        if self.pc != NEVER and not self.catching:
            self.pc = self.conditions.without(where, self.ended)

    def require(self, condition: Condition, error: Value, node: tree.Node) -> None:
        """The paths on which a condition fails raise. If all do, we have probably misread it."""
        outer, holds = self.pc, self.conditions.both(self.pc, condition)
        if holds == outer or (self.past and not self.catching):
            return
        ended, failures = self.ended, len(self.failures)
        self.pc = self.conditions.without(outer, condition)
        self.throw(error, node)
        if self.catching or self.ended != ended:
            self.pc = holds
        else:
            self.pc = outer
            del self.failures[failures + (holds != NEVER) :]

    def update(self, old: Value | None, new: Value, everywhere: Condition = ALWAYS) -> Value:
        """What a place that exists under `everywhere` holds after this path writes to it."""
        if old is None or old is new or everywhere == self.pc:
            return new
        if (elsewhere := self.conditions.without(everywhere, self.pc)) == NEVER:
            return new
        return self.join([(self.pc, new), (elsewhere, old)])

    def flag(self, condition: Condition) -> Value:
        if not self.can(condition):
            return FALSE
        return TRUE if self.must(condition) else Flag(condition)

    def where_present(self, value: Value) -> Condition:
        if type(value) is Choice:
            return self.conditions.negate(next((c for c, v in value.options if v is ABSENT), NEVER))
        return NEVER if value is ABSENT else ALWAYS

    def held(self, values: dict[Key, Value]) -> dict[Key, Value]:
        """Entries as this path has them, without those that were removed or never set."""
        return {k: v for k, each in values.items() if (v := self.narrow(each)) is not ABSENT}

    def join(self, results: Options) -> Value:
        """One value for the results of several paths, merging those that behave alike."""
        only: Value | None = None
        for condition, value in results:
            if condition and value is not only:
                if only is not None:
                    return self._merge(results)
                only = value
        return only or Opaque()

    def _merge(self, results: Options) -> Value:
        conditions, machine = self.conditions, cast("Machine", self)
        groups: dict[Hashable, Options] = {}
        for condition, value in results:
            for inner, option in value.options if type(value) is Choice else [(ALWAYS, value)]:
                if where := conditions.both(condition, inner):
                    groups.setdefault(option.likeness(machine), []).append((where, option))
        if len(groups) > limits.CONSTANTS:
            numbers = [key for key, group in groups.items() if _is_number(group[0][1])]
            if len(numbers) > 1:
                where = conditions.any_of(c for key in numbers for c, _ in groups.pop(key))
                groups["numbers"] = [(where, Opaque("number"))]
        options: Options = []
        for group in groups.values():
            (where, first), same = group[0], True
            for condition, value in group[1:]:
                where, same = conditions.either(where, condition), same and value is first
            options.append((where, first if same else first.merge(machine, group)))
        return Choice(options) if len(options) > 1 else options[0][1] if options else Opaque()

    def pick(self, values: list[Value], node: tree.Node, keys: Sequence[Hashable] = ()) -> Value:
        """Any one of some values. `keys` are those under which a dict holds the first of them."""
        conditions, held = self.conditions, list(zip(keys, values, strict=False))
        values = list({id(value): value for value in self.host.choosable(values)}.values())
        if len(values) > limits.PICKED and (summary := self.host.too_many(values, node)):
            return summary
        options: Options = []
        rest = ALWAYS
        for number, value in enumerate(values, 1):
            tests = _wordings(node, number, [key for key, each in held if each is value])
            here = conditions.new(0.5, *tests) if number < len(values) else ALWAYS
            options.append((conditions.both(rest, here), value))
            rest = conditions.without(rest, here)
        return self.narrow(self.join(options)) if options else Opaque(given=True)


def _wordings(node: tree.Node, number: int, keys: list[Hashable]) -> tuple[str, str]:
    """That a lookup gives one of its entries, and that it does not."""
    if not (isinstance(node, tree.Subscript) and keys and {*map(type, keys)} <= {str, int}):
        return f"{node.code} is item {number}", f"{node.code} is not item {number}"
    index = node.index.code if isinstance(node.index, UNBRACKETED) else f"({node.index.code})"
    if len(keys) > 1:
        return f"{index} in {tuple(keys)!r}", f"{index} not in {tuple(keys)!r}"
    return f"{index} == {keys[0]!r}", f"{index} != {keys[0]!r}"


def _is_number(value: Value) -> bool:
    if type(value) is Opaque:
        return value.kind == "number"
    return isinstance(value, Const) and type(value.value) in (int, float)
