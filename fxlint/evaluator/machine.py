"""One run of the evaluator: its state and budgets, and the way in for hosts and values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from fxlint.evaluator import (
    choices,
    expressions,
    folding,
    iteration,
    limits,
    operators,
    sequence_methods,
    sequences,
    statements,
    variables,
)
from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import Choice, options_of
from fxlint.evaluator.conditions import ALWAYS, EVEN, NEVER, Condition
from fxlint.evaluator.errors import Error
from fxlint.evaluator.limits import OverBudget
from fxlint.evaluator.paths import Paths
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.values import NONE, Const, Opaque, Options, Value

if TYPE_CHECKING:
    from fxlint.evaluator.host import Host
    from fxlint.evaluator.instances import Instance
    from fxlint.names.modules import Module
    from fxlint.names.resolve import Resolver
    from fxlint.syntax import tree
    from fxlint.syntax.outline import Piece

In = TypeVar("In")
Out = TypeVar("Out")


class Machine(Paths):
    """Called `ev` throughout."""

    def __init__(self, host: Host, resolver: Resolver, module: Module, python: str) -> None:
        super().__init__(host)
        host.ev = self
        self.resolver = resolver
        self.inlines_comprehensions = tuple(map(int, python.split(".")[:2])) >= (3, 12)
        self.frame = Frame(module)
        self.active: list[tuple[tree.Function, Condition]] = []  # the calls that lead here
        self.building: list[Instance] = []  # those whose put-off constructors are running
        self.rounds: list[Hashable] = []  # for each loop of unknown length, its item's origin
        self.handling: list[Value] = []  # the exceptions whose handlers are running
        self.changes: list[object] = []  # each list, dict, object or frame, as it is changed
        self.memo: dict[Hashable, Value] = {}  # definitions, and other values with an identity
        self.globals: dict[Module, dict[str, Value]] = {}  # those that the run has assigned
        self.steps, self.limit = 0, 1 << 60
        # Budgets within budgets multiply, so a host may bound the whole: in steps, and in pairs.
        self.overall = (1 << 60, 1 << 60)
        self._steps_aside = 0  # those of the finished pieces of work that had budgets of their own
        # What the run depended on: pieces parsed, and searches of a file with their answers.
        self.read: set[Piece] = set()
        self.searches: dict[tuple[Callable[[Any], object], object], object] = {}

    evaluate = expressions.evaluate
    test = expressions.test
    arguments = expressions.arguments
    execute = statements.execute
    assign = statements.assign
    load_global = variables.load_global
    from_symbol = variables.from_symbol
    binary = operators.binary
    compare = operators.compare
    equal = operators.equal
    is_instance = operators.is_instance
    sequence = staticmethod(sequences.sequence)
    literal = staticmethod(folding.literal)
    constant_result = staticmethod(folding.constant_result)
    fold = folding.fold
    constant_method = folding.constant_method
    merge_bools = choices.merge_bools
    sequence_method = sequence_methods.run
    fold_operator = folding.fold_operator
    examples = iteration.examples
    consume = iteration.consume
    collect = iteration.collect
    unpack = iteration.unpack
    generate = iteration.generate
    watch = iteration.watch

    def present(self, value: Value, node: tree.Node, error: str, missing: Const = NONE) -> Value:
        """A value that is about to be operated on: the paths on which it is missing raise."""
        if type(value) is not Choice or type(value := self.narrow(value)) is not Choice:
            return value
        kept: Options = []
        for condition, option in value.options:
            if type(option) is Const and option.value is missing.value:
                self.require(self.conditions.negate(condition), Error(error), node)
            else:
                kept.append((condition, option))
        return value if len(kept) == len(value.options) else self.join(kept)

    def error(self, name: str, node: tree.Node) -> Value:
        """Python would raise here. If nothing is there to catch it, we have probably misread."""
        if self.catching:
            self.throw(Error(name), node)
        return Opaque(given=True)

    def may_raise(self, result: Value, node: tree.Node) -> Value:
        """An operation that fails for some operands is done on one that is not known."""
        if self.catching:
            self.host.may_fail(node)
        return result

    def attribute(self, holder: Value, name: str, node: tree.Node) -> Value:
        if type(holder) is not Choice:
            return holder.attribute(self, name, node)
        holder = self.present(holder, node, "AttributeError")
        return self.each(holder, lambda option: option.attribute(self, name, node))

    def set_attribute(self, holder: Value, name: str, value: Value, node: tree.Node) -> None:
        def run(target: Value) -> Value:
            target.set_attribute(self, name, self.host.setting(target, name, value, node), node)
            return NONE

        self.each(self.present(holder, node, "AttributeError"), run)

    def item(self, holder: Value, index: Value, node: tree.Node) -> Value:
        holder = self.present(holder, node, "TypeError")
        return self.each(holder, lambda option: option.item(self, self.narrow(index), node))

    def set_item(self, holder: Value, index: Value, value: Value, node: tree.Node) -> None:
        def run(target: Value) -> Value:
            target.set_item(self, self.narrow(index), value, node)
            return NONE

        self.each(self.present(holder, node, "TypeError"), run)

    def call(self, callee: Value, call: Call) -> Value:
        self.step()
        if type(callee) is Choice:
            callee = self.present(callee, call.node, "TypeError")
            return self.each(callee, lambda option: self.host.call(option, call))
        return NONE if self.pc == NEVER else self.host.call(callee, call)

    def call_method(self, holder: Value, name: str, args: list[Value], node: tree.Node) -> Value:
        return self.call(self.attribute(holder, name, node), Call(node, args))

    def changed(self, holder: Value, values: Sequence[Value], node: tree.Node) -> None:
        self.changes.append(holder)
        self.host.changing(holder, values, node)

    def search(self, search: Callable[[In], Out], where: In) -> Out:
        """A question about a whole file or class, whose answer an edit might change.

        `where` is a piece or a module, alone or first in a tuple. Later runs reuse the answer.
        """
        key, place = (search, where), where[0] if isinstance(where, tuple) else where
        answers = place.outline.derived  # type: ignore[union-attr]
        if key not in answers:
            answers[key] = search(where)
        found: Out = answers[key]
        self.searches[key] = found
        return found

    def step(self) -> None:
        self.steps += 1
        if self.steps > self.limit:
            raise OverBudget("there is too much code to follow")

    def bounded(self, steps: int, work: int, run: Callable[[], Out]) -> Out:
        """Do a piece of work on a budget of its own, of steps and of conditions to combine.

        If that runs out, the state is as it was, but for what the work has stored, and OverBudget
        goes on to the caller.
        """
        frame, conditions = self.frame, self.conditions
        state = self.pc, self.catching, self.raised, self.past
        stacks: list[list[Any]] = [self.active, self.rounds, self.handling, frame.loops]
        depths = [len(stack) for stack in stacks]
        budget, spare = (self.steps, self.limit), conditions.spare()
        self.limit = self.steps + steps
        conditions.extend_budget(work)
        try:
            return run()
        except OverBudget:
            self.pc, self.catching, self.raised, self.past = state
            for stack, depth in zip(stacks, depths, strict=True):
                del stack[depth:]
            raise
        finally:
            self._steps_aside += self.steps - budget[0]
            self.frame, (self.steps, self.limit) = frame, budget
            conditions.extend_budget(spare)

    def answer(self, about: Sequence[Value], decide: Callable[[], Value], node: tree.Node) -> Value:
        """A yes or no. Where the values may be too many things, it is one new unknown.

        Each of them could bring an unknown of its own, and their cases multiply.
        """
        wide = [each for each in about if type(each) is Choice or each.is_put_off]
        if not wide or all(type(v) is Const for each in about for _, v in options_of(each)):
            return decide()
        try:
            return self.bounded(limits.CONSTRUCTOR_STEPS, limits.QUESTION_WORK, decide)
        except OverBudget:
            self.host.undecided("there are too many cases to tell how this comes out", node)
            return self.flag(self.host.new_fact(Opaque(), tuple(wide), node, EVEN))

    def earlier(
        self, steps: int, frame: Frame, run: Callable[[], Value], when: Condition = ALWAYS
    ) -> Value | None:
        """Work out, in `frame`, what code that ran before did. None if that takes too long."""
        most_steps, most_pairs = self.overall
        if self.steps + self._steps_aside > most_steps or self.conditions.combined() > most_pairs:
            raise OverBudget("its objects take too much code to build")
        saved = self.pc, self.frame, self.catching, self.active, self.rounds, self.failures
        self.pc, self.frame, self.catching = when, frame, 0
        self.active, self.rounds, self.failures = [], [], []
        self.past += 1
        steps *= self.host.patience
        changes = len(self.changes)
        try:
            return self.bounded(steps, 2 * steps, run) if self.past < limits.EARLIER_DEPTH else None
        except OverBudget:
            return None
        finally:
            self.past -= 1
            del self.changes[changes:]
            self.pc, self.frame, self.catching, self.active, self.rounds, self.failures = saved
