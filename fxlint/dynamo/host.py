"""The evaluator's host for tracing: it turns what Python does into events about the inputs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from fxlint.dynamo import (
    breaks,
    building,
    calls,
    effects,
    environment,
    library,
    modules,
    objects,
    odds,
    operations,
    parameters,
    statements,
    tables,
    wording,
)
from fxlint.dynamo.prediction import Cause, Effort
from fxlint.dynamo.profiles import DEFAULT_PYTHON, EVERY_RELEASE, UNSUPPORTED, Behaviour
from fxlint.dynamo.settings import Settings
from fxlint.dynamo.target import Target
from fxlint.dynamo.tensor import Tensor, is_tensor_index, tensors_in, undecided, witness
from fxlint.dynamo.trace import Trace
from fxlint.evaluator import stand_ins
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.conditions import LIKELY, NEVER, UNLIKELY, Condition
from fxlint.evaluator.errors import Error
from fxlint.evaluator.functions import Func
from fxlint.evaluator.host import Host
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.machine import Machine
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import Frame, once
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import NONE, Const, Ext, Item, Opaque, Source, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.dynamo.given import Given
    from fxlint.names.modules import Module
    from fxlint.names.resolve import Defined, Resolver

_LOGGER = re.compile(r"(?i)_*(?:\w+_)?log(?:ger|ging)?")
# The releases on which each kind of iterator does its work when it is made.
_EAGER = {
    "generator": Behaviour.EAGER_GENERATORS.mask,
    "map": Behaviour.EAGER_MAP.mask,
    "comprehension": EVERY_RELEASE,
}


class Tracer(Host):
    unshadowed = frozenset({"__call__", "forward"})
    runs_module_tests = True

    def __init__(self, resolver: Resolver, target: Target, python: str, effort: Effort) -> None:
        ev = Machine(self, resolver, target.module, python)
        self.trace = Trace(ev, python, target.function, effort)
        self.externals: dict[str, Value] = {}
        self.trying_at = 1 << 30  # how many calls lead to the innermost `try`
        if target.circumstances:
            self.trace.settings = Settings(target.circumstances.settings)

    def tensor_method(self, tensor: Tensor, name: str, call: Call) -> Value:
        return operations.method(self.trace, tensor, name, call)

    def check(self, name: str, args: list[Value], what: str, node: tree.Node) -> Value | None:
        """Record the break that the table has for something that a tensor does."""
        answer = breaks.check(self.trace, name, Call(node, args), what)
        return breaks.result(answer) if answer and answer.captured else None

    def doubt(self, message: str, node: tree.Node) -> None:
        self.trace.doubt(message, node)

    def undecided(self, message: str, node: tree.Node) -> None:
        self.trace.may_break(message, node)  # which leaves all that follows unproven

    def open_loop(self, examples: list[Value], node: tree.Node) -> None:
        if any(isinstance(each, Instance) and modules.is_module(each.cls) for each in examples):
            self.doubt("these layers repeat, so each that is listed stands for any number", node)
        elif not examples or any(breaks.letter(each) != "c" for each in examples):
            super().open_loop(examples, node)  # over numbers, later rounds bring nothing new

    def may_fail(self, node: tree.Node) -> None:
        # A `try` around a whole model is for its misuse, and is not there to choose a path.
        if len(self.ev.active) - self.trying_at <= 1:
            super().may_fail(node)

    def copy_of(self, value: Value, node: tree.Node) -> Value:
        return Tensor(traits=value.traits) if isinstance(value, Tensor) else value

    def unfollowed(self, values: Iterable[Value], message: str, node: tree.Node) -> Value:
        return self.trace.guess(values, message, node)

    def call_unknown(self, callee: Value, call: Call, why: str = "cannot be followed") -> Value:
        witness(callee, "other")
        if isinstance(callee, Instance) and callee.cls.member(self.ev, "forward"):
            # A module, whose base is of a library that cannot be read.
            return self.ev.call(callee.attribute(self.ev, "forward", call.node), call)
        if isinstance(callee, Opaque) and callee.kind == "number" and not self.matter(call.values):
            return Opaque("number")  # a method of a string or a number
        # A layer that we cannot read is taken to trace without a break.
        is_layer = isinstance(callee, (Tensor, Instance)) or getattr(callee, "given", False)
        return self.trace.call_unknown(call, not is_layer, why)

    def matter(self, values: Sequence[Value]) -> bool:
        return any(tensors_in(values))

    def settles(self, chance: float) -> bool:
        t = self.trace
        if t.hurried:
            return True
        lopsided = not UNLIKELY < chance < LIKELY
        if t.knows_model and self.ev.past:  # a library's own switches are as it ships them
            return lopsided
        if t.effort is Effort.FULL or not lopsided or self.ev.frame is t.entry_frame:
            return False
        if t.is_choosing and not self.ev.past:
            return False
        t.exhaustive, t.has_assumed = False, True
        return True

    def branches(self, node: tree.If | tree.IfExp, test: Condition) -> Condition:
        return statements.branches(self.trace, node, test)

    def chance(self, test: str, usual: float) -> float:
        return odds.of_test(test, usual)

    def worded(self, node: tree.Node) -> str:
        return wording.worded(self.trace, node)

    def unseen(self, param: tree.Parameter, module: Module, call: Call, position: int) -> Value:
        value, t = parameters.unseen(self.trace, param, module), self.trace
        for key in t.usual.keys() & {position - 1, param.name} if call.node is t.entry.name else ():
            if isinstance(value, Opaque):
                value.usual, value.firm = Const(t.usual[key]), True
        return value

    def unknown_attribute(self, holder: Opaque, name: str, node: tree.Node) -> Value:
        t, defaults = self.trace, holder.facts.get("defaults")
        if name in tables.LOGGING_METHODS and _is_logger(node):
            return library.LOGGER.attribute(self.ev, name, node)
        if holder.kind == "any" and tables.is_tensor_member(name):
            if name not in tables.AMBIGUOUS_MEMBERS and not self.ev.past and not defaults:
                return t.as_tensor(holder, node).attribute(self.ev, name, node)
            if name in tables.CHAINING_METHODS:
                return Native(lambda call: operations.converted(t, holder, call))
        if defaults and f".{name}" not in holder.facts:
            holder.part(f".{name}").usual = parameters.usual_default(t, defaults, name)
        return holder.part(f".{name}")

    def unknown_member(self, instance: Instance, name: str) -> Value:
        return objects.unknown_member(instance, name)

    def unknown_item(self, holder: Opaque, index: Value, node: tree.Node) -> Value:
        t, ev = self.trace, self.ev
        if is_tensor_index(index) and (tensor := t.as_tensor(holder, node)) is not holder:
            return tensor.item(ev, index, node)

        def part(key: Value) -> Value:
            if any(tensors_in([key])) and not undecided(key):
                t.realize_all([key], Cause.OPERAND, node)
                return t.use([holder, key], node)
            found = holder.part(holder.step_to(ev, key))
            if isinstance(found, Opaque) and not isinstance(key, Const):
                found.source = None
            return found

        return ev.each(index, part)

    def unknown_name(self, holder: Value, call: Call) -> Value:
        if isinstance(holder, Tensor):
            return self.trace.guess([holder], "the attribute's name is not known", call.node)
        return super().unknown_name(holder, call)

    def unknown_is_instance(self, value: Opaque, kind: Value) -> Condition | None:
        wants_tensor = isinstance(kind, Ext) and kind.name in tables.TENSOR_CLASSES
        return NEVER if wants_tensor and value.kind != "any" else None

    def external(self, name: str) -> Value:
        if name == "os.environ":
            self.trace.unsupported(name, self.trace.statement)
        if name not in self.externals:
            self.externals[name] = library.external(self.trace, name) or super().external(name)
        return self.externals[name]

    def is_callable(self, name: str) -> bool:
        return name.startswith(("torch.nn.", "builtins."))

    def is_empty_base(self, name: str) -> bool:
        return name in tables.EMPTY_BASES or super().is_empty_base(name)

    def is_concrete_class(self, name: str) -> bool:
        return name in tables.TENSOR_CLASSES or super().is_concrete_class(name)

    def call_external(self, name: str, call: Call) -> Value:
        return library.call(self.trace, name, call)

    def decorate_external(self, name: str, value: Value, node: tree.Expr) -> Value | None:
        return calls.decorate_external(self.trace, name, value, node)

    def call(self, callee: Value, call: Call) -> Value:
        t, ev = self.trace, self.ev
        if ev.past or (t.anchor is not None and not isinstance(callee, Instance)):
            return callee.call(ev, call)
        with t.operation():
            if isinstance(callee, Instance) and callee.source:
                operations.meet_layer(t, callee, call)
                if how := callee.facts.get("touched"):
                    t.may_break(f"`{callee.source.name}` {how}", call.node)
                if forward := modules.plain_forward(t, callee):
                    return forward.call(ev, call.with_args([callee, *call.args]))
            return callee.call(ev, call)

    def call_function(self, function: Func, call: Call) -> Value:
        return calls.call_function(self.trace, function, call)

    def applies(self, decorator: Value) -> bool:
        if not self.ev.past or not isinstance(decorator, Func):
            return not isinstance(decorator, Opaque)
        return once(calls.may_wrap, decorator.node)

    def builds_at_once(self, instance: Instance) -> bool:
        return self.trace.building or not self.ev.past

    def defers(self, node: tree.Assign) -> bool:
        return not self.trace.building or building.defers(self.trace, node)

    def global_value(self, module: Module, name: str, work: Callable[[], Value]) -> Value:
        t = self.trace
        if not t.knows_model:
            return work()
        return building.filled(t, module, name, environment.without_absent(t, work()))

    def comprehension(self, node: tree.Comprehension, run: Callable[[], Value]) -> Value:
        """Inlined, it is a loop of the function's own; otherwise it is a call."""
        t, inlined = self.trace, self.ev.inlines_comprehensions
        with (
            t.operation(),
            t.cannot_resume(~Behaviour.COMPREHENSIONS_RESUME.mask if inlined else 0),
        ):
            if not inlined and not self.ev.past:
                with t.on(Behaviour.CALL_REALIZES_CAPTURES.mask):
                    t.probe(self.ev.frame.captures(node), Cause.CAPTURE, node)
            return run()

    def take_work(self) -> tuple[Any, ...]:
        work, self.trace.events = tuple(self.trace.events), []
        return work

    def generate(self, kind: str, run: Callable[[], list[Item]]) -> list[Item]:
        """Older releases do an iterator's work at once; newer ones, when an item is taken."""
        t, eager, items = self.trace, _EAGER[kind], []
        made, rest = t.captured(run)
        lazy = ~eager & t.releases
        for each in (*made, Item(NEVER, NONE, None, tuple(rest))):
            t.play(each.work, eager)
            late = tuple(e.only_on(lazy) for e in each.work if e.releases & lazy)
            if each.when != NEVER or late:
                items.append(each._replace(work=late))
        return items

    def take(self, item: Item) -> None:
        self.trace.play(item.work, EVERY_RELEASE)

    def reached(self, value: Value, source: Source) -> Value:
        return objects.adopt(self.trace, value, source)

    def loaded(self, value: Value, holder: Frame | None, node: tree.Name) -> None:
        t = self.trace
        if holder is None:
            t.realize(value, Cause.READ, node, Behaviour.GLOBAL_LOAD_REALIZES)
        elif node.id in holder.cells:
            only = Behaviour.CELL_LOAD_REALIZES if holder is t.entry_frame else None
            t.realize(value, Cause.CAPTURE, node, only)

    def storing(self, name: str, value: Value, outer: bool, node: tree.Node) -> Value:
        if outer:
            self.trace.keep(value, node)
        else:
            self.trace.realize(value, Cause.ALIAS, node, Behaviour.STORE_REALIZES)
        return value

    def changing(self, holder: Value, values: Sequence[Value], node: tree.Node) -> None:
        t = self.trace
        is_old = isinstance(holder, Instance) and holder.source
        for value in values if is_old or isinstance(holder, Opaque) or holder in t.outside else ():
            t.escape(value, node)

    def setting(self, holder: Value, name: str, value: Value, node: tree.Node) -> Value:
        self.trace.realize(value, Cause.OPERAND, node)
        if isinstance(holder, Instance):
            objects.setting(self.trace, holder, name)
        return value

    def reading(self, instance: Instance, name: str, node: tree.Node) -> None:
        objects.reading(self.trace, instance, name, node)

    def inherited(self, instance: Instance, name: str, member: Value, node: tree.Node) -> Value:
        return objects.inherited(self.trace, instance, name, member, node)

    def missing(self, holder: Value, name: str, node: tree.Node) -> Value | None:
        return objects.missing(self.trace, holder, name)

    def follows_getattr(self, instance: Instance, method: Value) -> bool:
        is_ours = isinstance(method, Func) and stand_ins.is_stand_in(method.node)
        return (
            is_ours or self.trace.is_built(instance) or (instance.complete and not instance.source)
        )

    def inspects(self, construct: str, values: Sequence[Value], node: tree.Node) -> None:
        effects.CONSTRUCTS[construct](self.trace, values, node)

    def calls_method(self, holder: Value, name: str, call: Call) -> None:
        if isinstance(holder, Seq) and holder.starred and name not in ("index", "count"):
            self.trace.unsupported("changing a starred list", call.node)
        construct = f"{holder.type_name}.{name}"
        if stand_ins.is_stand_in(call.node):  # the real library need not make this call
            return
        if construct in UNSUPPORTED or call.keywords:
            self.trace.unsupported(construct + " with keywords" * bool(call.keywords), call.node)
        elif not self.ev.past:
            # The table has these with constants, and what they hold makes no difference.
            args: list[Value] = [
                Seq("list", []) if type(v) in (Seq, Map) else NONE for v in (holder, *call.args)
            ]
            breaks.check(self.trace, f"builtins.{construct}", call.with_args(args))

    def takes_over(self, node: tree.Stmt) -> bool:
        return statements.takes_over(self.trace, node)

    def returning(self, value: Value, node: tree.Return) -> Value:
        if self.ev.frame is self.trace.entry_frame:
            statements.returning(self.trace, value, node)
        return value

    def raises(self, error: Value, node: tree.Node, again: bool) -> bool:
        is_lookup = isinstance(error, Error) and (error.name, error.args) == ("KeyError", None)
        if is_lookup and self.ev.catching and not again:
            self.trace.unsupported("a caught KeyError", node)
        return False

    def attempt(self, node: tree.Try, run: Callable[[], Value]) -> None:
        t, outer = self.trace, self.trace.backing_up
        if self.ev.frame is t.entry_frame and t.anchor is None and not t.loop:
            live = t.changed(t.named_from(node.start))
            _, t.backing_up = t.captured(lambda: t.hand_back(live, node))
        before, self.trying_at = self.trying_at, len(self.ev.active)
        with t.operation():  # Dynamo cannot resume inside it
            run()
        t.backing_up, self.trying_at = outer, before

    def loop_round(self, node: tree.For | tree.While, run: Callable[[], Value]) -> None:
        t, outer = self.trace, self.trace.loop
        t.loop = node if self.ev.frame is t.entry_frame else outer
        run()
        t.loop = outer


class _Chosen(Exception):
    """Carries a class out of the constructors that would make an instance of it."""


class _Chooser(Tracer):
    def builds_at_once(self, instance: Instance) -> bool:
        if modules.is_module(instance.cls):
            raise _Chosen(instance.cls.defined)
        return super().builds_at_once(instance)


def class_made_by(resolver: Resolver, recipe: Given, node: tree.Node) -> Defined | None:
    """The class of the first module that a call makes, which is written at `node`."""
    nothing = stand_ins.module("nn").bindings["_weight"][0].function  # a trace needs some function
    target = Target(resolver.loader.of(node.piece), "", nothing)
    t = _Chooser(resolver, target, DEFAULT_PYTHON, Effort.FULL).trace
    t.know_model()
    try:
        building.Builder(t).build(recipe)
    except _Chosen as chosen:
        found: Defined | None = chosen.args[0]
        return found
    return None


def _is_logger(node: tree.Node) -> bool:
    names = tree.dotted(node.value) if isinstance(node, tree.Attribute) else None
    return bool(names and _LOGGER.fullmatch(names[-1]))
