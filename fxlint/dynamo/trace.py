"""What tracing does to inputs: place them, use them, or lose sight of them."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from fxlint.dynamo.break_table import Kind as BreakKind
from fxlint.dynamo.events import Event, Kind
from fxlint.dynamo.prediction import Cause, Effort, Note
from fxlint.dynamo.profiles import EVERY_RELEASE, Behaviour
from fxlint.dynamo.recorder import Recorder
from fxlint.dynamo.tensor import Measure, Slot, Tensor, tensors_in, witness
from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import Choice, Flag, options_of
from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition
from fxlint.evaluator.functions import Func, callee_text
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.machine import Machine
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import once
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import Const, Ext, Opaque, Options, Value
from fxlint.syntax import tree

_REVERSED = Behaviour.TORCH_CALLS_REVERSED.mask
_PATIENCE = 10
_SCANNED = Behaviour.TORCH_CALLS_SCAN.mask
_LEAVES = (Tensor, Const, Opaque, Flag, Ext)


class View(NamedTuple):
    """A subscript that nothing has used yet: Dynamo deletes those, and what only they needed."""

    operands: list[Value]
    inputs: list[Tensor]  # those among them, at any depth, that were not used yet
    statement: tree.Node  # of the entry function
    events: int  # how many came before it


class Trace(Recorder):
    """Called `t` throughout. The entry function is the one that is compiled."""

    def __init__(self, ev: Machine, python: str, entry: tree.Function, effort: Effort) -> None:
        super().__init__(ev, python, entry)
        self.effort = effort
        self.dynamic = False
        self.passed: dict[Slot, Condition] = {}  # the tensor parameters, and where each is given
        self.arguments: dict[str, Value] = {}
        self.usual: dict[int | str, object] = {}  # what its module passes the class of `self`
        self.sized: set[Slot] = set()  # the tensors whose sizes are read
        self.views: dict[Value, View] = {}
        self.outside: set[Value] = set()  # lists and dicts that were made before the trace
        self.side_effects = NEVER  # where the function has changed something that outlives it
        self.managers: set[tree.Node] = set()  # what `with` statements enter
        self.as_numbers: list[Tensor] = []  # passed to the present operator where it takes numbers
        self.is_choosing = False  # the present test, however unlikely, holds or raises
        self.heeds_guards = False  # nor is any test before a `raise` assumed, which costs more
        self.has_assumed = False  # the present statement took an unknown to have its usual value
        self.has_checks = False  # `torch._check` has told Dynamo something of a value
        self.knows_model = False  # the compile site shows how the model is built
        self.is_single_precision = False  # nothing in sight makes a tensor of half precision
        self.building = False  # what the compile site shows is being made
        self.built: set[Instance] = set()  # the objects that were made so
        self.filled: set[Value] = set()  # the registries that have been given their entries
        self.entered = False  # the entry function has been reached, through its decorators
        self.exhaustive = True  # no unusual case was left out
        # Each new unknown is taken to have its likelier value.
        self.hurried = effort is Effort.LIKELIEST
        self.gave_up: Note | None = None  # why this trace, or the one before it, was cut short
        self.unread: Note | None = None  # the first call that gets a tensor, and is not followed

    def know_model(self) -> None:
        """From here on, constructors and the globals of libraries are followed in earnest."""
        host = self.ev.host
        self.knows_model = host.decorates_constructors = True
        host.patience = _PATIENCE

    def on_newest(self, releases: int) -> bool:
        """Decide a test of torch's version. Releases that answer otherwise need another trace."""
        holds = bool(releases >> self.valid_on.bit_length() - 1 & 1)
        if self.effort is not Effort.USUAL:  # a note makes do with the newest release's answer
            self.valid_on &= releases if holds else ~releases
        return holds

    def is_built(self, instance: Instance) -> bool:
        """Whether all that was done to an object is known."""
        is_new = not self.ev.past and instance.source is None and not instance.pending
        return instance.complete and (self.building or is_new or instance in self.built)

    def realize(
        self, value: Value, cause: Cause, node: tree.Node, on: Behaviour | None = None
    ) -> None:
        """Give a bare value its place among the inputs, if it is one."""
        if isinstance(value, (Tensor, Measure)):
            slot = value.slot
            if slot and not self.ev.past and not self.ev.must(slot.realized):
                self._record(Kind.REALIZE, node, slot, cause, "", on.mask if on else EVERY_RELEASE)
        elif isinstance(value, Choice):
            inputs = [each for each in value.options if getattr(each[1], "slot", None)]
            for option in self.ev.visit(inputs) if inputs else ():
                self.realize(option, cause, node, on)

    def realize_all(self, values: Iterable[Value], cause: Cause, node: tree.Node) -> None:
        for leaf in self.leaves(values) if not self.ev.past else ():
            if getattr(leaf, "slot", None):
                self.realize(leaf, cause, node)

    def probe(self, values: Iterable[Value], cause: Cause, node: tree.Node) -> None:
        """Ask whether values are constants, as Dynamo often does: it stops at the first tensor."""
        outer, stopped = self.ev.pc, NEVER
        for leaf in self.leaves(values):
            if isinstance(leaf, (Tensor, Instance)):
                here = self.ev.pc
                self.ev.pc = self.ev.conditions.without(here, stopped)
                self.realize(leaf, cause, node)
                self.ev.pc, stopped = here, self.ev.conditions.either(stopped, here)
        self.ev.pc = outer

    def use(self, values: Iterable[Value], node: tree.Node, cause: Cause = Cause.OPERAND) -> Tensor:
        """Record an operation on values, and give its result."""
        if not self.ev.past:
            for leaf in self.leaves(values):
                if type(leaf) is not Const:
                    self._use(leaf, node, cause)
        return Tensor()

    def _use(self, value: Value, node: tree.Node, cause: Cause) -> None:
        if isinstance(value, Tensor) and value in self.views:
            if self.is_open(value):
                self.use(self.views[value].operands, node)
        elif isinstance(value, (Tensor, Measure)) and value.slot:
            self.realize(value, cause, node)
            if not self.ev.must(value.slot.used):
                self._record(Kind.USE, node, value.slot)
        elif isinstance(value, Opaque) and value.given and value.kind == "any":
            self.doubt("a value that may be a tensor is used", node)

    def view(self, operands: list[Value], node: tree.Node) -> Tensor:
        """The result of a subscript, whose operands count as used only once it is."""
        self.realize_all(operands, Cause.OPERAND, node)
        result = Tensor()
        inputs = [
            each
            for tensor in tensors_in(operands)
            for each in (self.views[tensor].inputs if tensor in self.views else [tensor])
            if self.is_open(each)
        ]
        if inputs and not self.ev.past:
            self.views[result] = View(
                operands, [*dict.fromkeys(inputs)], self.statement, len(self.events)
            )
        return result

    def keep(self, value: Value, node: tree.Node) -> None:
        """Make a value an output of the graph. An input that is only passed on is not used."""
        if self.views:
            for leaf in self.leaves([value], objects=True):
                if leaf in self.views:
                    self.use([leaf], node)

    def escape(self, value: Value, node: tree.Node) -> None:
        """Store a value in something that outlives the function."""
        if not self.ev.past:
            self.side_effects = self.ev.conditions.either(self.side_effects, self.ev.pc)
            self.keep(value, node)

    def hand_back(self, values: list[Value], node: tree.Node) -> Value:
        """Where all that a graph ends with are tensors, even an untouched input is its output."""
        outer, conditions = self.ev.pc, self.ev.conditions
        where = conditions.without(outer, self.side_effects)
        for value in values:
            options = options_of(value)
            for condition, option in options:
                if not isinstance(option, Tensor):
                    where = conditions.without(where, condition)
        self.ev.pc = where
        outputs = self.use(values, node)
        self.ev.pc = outer
        return outputs

    def is_open(self, value: Value) -> bool:
        if isinstance(value, Tensor) and value.slot:
            return not self.ev.must(value.slot.used)
        return value in self.views and any(map(self.is_open, self.views[value].inputs))

    def guess(
        self, values: Iterable[Value], message: str, node: tree.Node, used: bool = True
    ) -> Tensor:
        """Take it that code we cannot follow uses these values, in order."""
        if self.ev.past:
            return Tensor(sure=False)
        values = list(values)
        self.doubt(message, node)
        for leaf in self.leaves(values, objects=True):
            self._guess(leaf, message, node)
        for leaf in self.leaves(values if used else (), objects=True):
            self._use(leaf, node, Cause.GUESS)
        return Tensor(sure=False)

    def _guess(self, value: Value, message: str, node: tree.Node) -> None:
        if isinstance(value, Tensor) and value in self.views:
            for leaf in self.leaves(self.views[value].operands):
                self._guess(leaf, message, node)
        elif isinstance(value, Tensor) and value.slot and self.is_open(value):
            self._record(Kind.GUESS, node, value.slot, message=message)

    def doubt(self, message: str, node: tree.Node) -> None:
        self._record(Kind.DOUBT, node, message=message)

    def leaves(
        self, values: Iterable[Value], objects: bool = False, depth: int = 0
    ) -> Iterator[Value]:
        """Each value inside containers and choices, with `pc` narrowed to where it is present.

        With `objects`, also what is inside objects and functions made during the trace.
        """
        for value in values:
            if isinstance(value, _LEAVES):
                yield value
            elif depth > 8:
                continue
            elif isinstance(value, (Choice, Seq)):
                self.ev.step()
                for option in self.ev.visit(value.inside()):
                    if isinstance(option, _LEAVES):
                        yield option
                    else:
                        yield from self.leaves([option], objects, depth + 1)
            elif isinstance(value, Map):
                yield from self.leaves(list(value.items.values()), objects, depth + 1)
            elif objects and isinstance(value, Instance) and value.source is None:
                yield from self.leaves(list(value.attrs.values()), objects, depth + 3)
            elif objects and isinstance(value, Func) and value.closure:
                yield from self.leaves(value.closure.captures(value.node), objects, depth + 3)
            else:
                yield value

    def _kept_views(self, cut: Event, at: int) -> list[Event]:
        if not self.views or self.entry_frame is None:
            return []
        views = {view: made for view, made in self.views.items() if made.events <= at}
        later = self.changed(self.named_from(self.statement.start))
        live = {
            *tensors_in(later),
            *(v for v, made in views.items() if made.statement is self.statement),
        }
        kept = [view for view in views if view in live]
        # What the call that breaks did with them is lost, so their uses are recorded afresh.
        slots = [each.slot for view in kept for each in views[view].inputs if each.slot]
        return [replace(cut, kind=Kind.USE, slot=slot) for slot in slots]

    def meet_arguments(self, values: list[Value], node: tree.Node) -> None:
        """Place a torch function's arguments, as its check for `__torch_function__` meets them."""
        if self.ev.past or not any(map(self._is_unplaced, tensors_in(values))):
            return
        with self.on(_REVERSED & ~_SCANNED):
            self.realize_all(reversed(values), Cause.REVERSED, node)
        with self.on(_SCANNED & _REVERSED):
            self._scan(values, True, node)
        with self.on(_SCANNED & ~_REVERSED):
            self._scan(values, False, node)
        with self.on(~_SCANNED & ~_REVERSED):
            for value in values:
                self.realize(value, Cause.ARGUMENT, node)
        self.realize_all(values, Cause.ARGUMENT, node)

    def _is_unplaced(self, tensor: Tensor) -> bool:
        return tensor.slot is not None and not self.ev.must(tensor.slot.realized)

    def meet_method_arguments(self, values: list[Value], node: tree.Node) -> None:
        with self.on(_SCANNED):
            self.meet_arguments(values, node)
        self.realize_all(values, Cause.ARGUMENT, node)

    def _scan(self, values: list[Value], backwards: bool, node: tree.Node) -> None:
        """Lists and dicts are opened as they are met, but tuples are not."""
        conditions, outer = self.ev.conditions, self.ev.pc
        queue = deque((outer, value) for value in values)
        while queue:
            self.ev.step()
            self.ev.pc, value = queue.pop() if backwards else queue.popleft()
            inside: Options = []
            if isinstance(value, Choice):
                options = [(conditions.both(self.ev.pc, c), v) for c, v in value.options]
                (queue.extend if backwards else queue.extendleft)(options)
            elif (
                isinstance(value, Seq)
                and value.kind == "list"
                and not (value.starred and backwards)
            ):
                inside = [(item.when, item.value) for item in value.items]
            elif isinstance(value, Map):
                inside = [(ALWAYS, each) for each in value.items.values()]
            else:
                self.realize(value, Cause.REVERSED if backwards else Cause.ARGUMENT, node)
            queue.extend((conditions.both(self.ev.pc, present), each) for present, each in inside)
        self.ev.pc = outer

    def as_tensor(self, value: Value, node: tree.Node) -> Value:
        """An unknown value that is used as only a tensor can be."""
        if not isinstance(value, Opaque) or value.kind != "any":
            return value
        if value.given:
            self.doubt("a value that is not known is taken for a tensor", node)
        if "tensor" not in value.facts:
            value.facts["tensor"] = Tensor(value.source and Slot(*value.source))  # type: ignore[arg-type]
        tensor: Value = value.facts["tensor"]
        return tensor

    def call_unknown(self, call: Call, may_break: bool, why: str = "cannot be followed") -> Value:
        if self.ev.past:
            for value in call.values if self.building else ():
                if isinstance(value, Instance):
                    value.facts.setdefault("touched", f"was passed to `{callee_text(call)}`")
            return Opaque(given=True, facts={"none": NEVER} if call.values else {})
        node, message = call.node, f"`{callee_text(call)}` {why}"
        if may_break:
            self.may_break(message, node)
        if not self.unread and any(tensors_in(call.values)):
            self.unread = Note(message, self._visible(node))
        for value in call.args[:1]:
            witness(value, "arithmetic")
        # What is only handed along, in a dict or as `**rest`, is more often ignored than used.
        along = [v for k, v in call.keywords.items() if k in call.passed_on and call.args]
        along += [value for value in call.values if isinstance(value, Map)]
        self.guess(along, message, node, used=False)
        result = self.guess([value for value in call.values if value not in along], message, node)
        return result if any(tensors_in(call.values)) else Opaque(given=not may_break)

    def branch_on(self, tensor: Tensor, node: tree.Node) -> None:
        self.realize(tensor, Cause.TEST, node)
        self.keep(tensor, node)
        if self.ev.frame is self.entry_frame and self.anchor is None and not self.loop:
            live = self.changed(self.named_from(node.end))
            with self.on(Behaviour.LOCALS_ARE_OUTPUTS.mask):
                self.hand_back([tensor, *live], node)
            with self.on(~Behaviour.LOCALS_ARE_OUTPUTS.mask):
                self.hand_back([tensor], node)
        self.graph_break("a branch on a tensor's value", node, BreakKind.BRANCH)

    def named_from(self, start: int) -> set[str]:
        """The variables that the entry function may read from an offset on."""
        last = once(_last_mentions, self.entry)
        cells = self.entry_frame.cells if self.entry_frame else ()
        return {*(name for name, at in last.items() if at >= start), *cells}

    def changed(self, names: Collection[str]) -> list[Value]:
        """The values of those of its variables that hold more than the parameter of that name."""
        values: list[Value] = []
        for name, value in self.entry_frame.variables.items() if self.entry_frame else ():
            given = self.arguments.get(name)
            if name in names and isinstance(value, Choice) and value is not given:
                values.append(Choice([each for each in value.options if each[1] is not given]))
            elif name in names and value is not given:
                values.append(value)
        return values


def _last_mentions(function: tree.Function) -> dict[str, int]:
    """Where its body names each variable for the last time."""
    last: dict[str, int] = {}
    for node in tree.walk(*function.body):
        if isinstance(node, tree.Name):
            last[node.id] = max(node.start, last.get(node.id, 0))
    return last
