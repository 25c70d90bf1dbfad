"""How Dynamo goes into the user's functions, and through their decorators."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from fxlint.dynamo import operations, tables, wording
from fxlint.dynamo.break_table import Kind
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import EVERY_RELEASE, UNSUPPORTED, Behaviour
from fxlint.dynamo.tensor import Tensor
from fxlint.dynamo.trace import Trace
from fxlint.evaluator import functions, library, stand_ins
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.choices import Choice
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.limits import OverBudget
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import once
from fxlint.evaluator.values import NONE, TRUE, Const, Opaque, Value
from fxlint.syntax import tree

_QUESTION_STEPS = 60
_DEPENDENCY_BUDGET = 3_000, 6_000  # steps, and pairs of conditions
_ASKS_FOR_TORCH = re.compile(r"_*(?:is|has)_(?:py)?torch(?:_[a-z]+(?:able|led))?")
_ASKS = re.compile(r"_*(?:is|has|use|can|should)_")


def call_function(t: Trace, function: Func, call: Call) -> Value:
    if function.module is stand_ins.module("nn"):
        return inline(t, function, call)
    if once(_is_abstract, function.node):
        return t.call_unknown(call, may_break=False, why="is left to a subclass")
    if t.settings.marked and not t.ev.past and function.node is not t.entry:
        name = function.node.piece.qualified_name
        marker = t.settings.marked.get(f"{function.module.path}::{name}")
        if marker and function.node is function.node.piece.statements[0]:
            return marked(t, marker, partial(inline, t, function), call)
    if function.module is stand_ins.module("bases") and not t.ev.past:
        with t.on(~Behaviour.MAPPING_SUBCLASSES_TRACED.mask):
            t.may_break("older releases do not trace much of a mapping's subclass", call.node)
    if function.node.name.id == "__post_init__" and _lists_undecided_fields(call.get(0)):
        return NONE
    if t.ev.past and call.args and once(_only_documents, function.node):
        return call.args[0]
    asks = _ASKS.match(function.node.name.id) and not (function.closure or call.unseen)
    if asks and all(isinstance(value, Const) for value in call.values):
        return _answer(t, function, call)
    if function.owner is None and _is_dependency(t, function):
        return _within_bounds(t, function, call)
    return inline(t, function, call)


def _is_dependency(t: Trace, function: Func) -> bool:
    """Whether one installed package calls a function of another."""
    caller, callee = t.ev.frame.module, function.module
    is_other = caller.name.partition(".")[0] != callee.name.partition(".")[0]
    return is_other and "." in caller.name and "." in callee.name and not function.closure


def _within_bounds(t: Trace, function: Func, call: Call) -> Value:
    """Some have a parser or a compiler behind them, which must not cost the rest of the trace."""
    run = partial(t.ev.bounded, *_DEPENDENCY_BUDGET, partial(inline, t, function, call))
    try:
        result, events = t.captured(run)
    except OverBudget:
        return t.call_unknown(call, True, "is not followed, as there is too much code")
    t.play(events, EVERY_RELEASE)
    return result


def _only_documents(function: tree.Function) -> bool:
    """Whether it sets its argument's docstring and nothing else of it, and hands it back."""
    last, own = function.body[-1], function.params[0].name if function.params else ""
    if not (isinstance(last, tree.Return) and last.value and last.value.code == own):
        return False
    stores = (each for each in tree.walk(*function.body) if isinstance(each, tree.Assign))
    targets = [tree.dotted(target) or [""] for each in stores for target in each.targets]
    return {".".join(names) for names in targets if names[0] == own} == {f"{own}.__doc__"}


def marked(t: Trace, marker: str, run: Callable[[Call], Value], call: Call) -> Value:
    """Call a function that was passed to `allow_in_graph` or the like."""
    if t.ev.past or t.entry_frame is None or marker == "dont_skip_tracing":
        return run(call)
    if marker == "allow_in_graph":
        result = operations.function(t, "torch.ops.custom", call)
        return Tensor(sure=False) if isinstance(result, Tensor) else result
    if marker == "assume_constant_result":
        t.realize_all(call.values, Cause.ARGUMENT, call.node)
        return Opaque("object")
    if marker == "nested_compile_region":
        operations.in_order(t, call)
    elif marker in ("disable", "_disable_dynamo", "disallow_in_graph"):
        t.graph_break("calling a disabled function", call.node, Kind.EXPLICIT)
    else:
        t.may_break(f"what `{marker}` does is not modelled", call.node)
    return run(call)


def _lists_undecided_fields(record: Value) -> bool:
    """A dataclass that is a dict too lists the fields that are set: too many cases to follow."""
    held = record.attrs.get("_held") if isinstance(record, Instance) else None
    if not (isinstance(record, Instance) and isinstance(held, Map)):
        return False
    held.open = any(isinstance(each, (Choice, Opaque)) for each in record.attrs.values())
    return held.open


def _is_abstract(node: tree.Function) -> bool:
    *before, last = node.body
    raised = last.exception if isinstance(last, tree.Raise) else None
    names = (
        tree.dotted(raised.func if isinstance(raised, tree.Call) else raised) if raised else None
    )
    is_stub = all(isinstance(each, tree.ExprStmt) for each in before)
    return is_stub and names is not None and names[-1].startswith("NotImplemented")


def _answer(t: Trace, function: Func, call: Call) -> Value:
    """A question about the environment has one answer, however involved its workings are."""
    if _ASKS_FOR_TORCH.fullmatch(function.node.name.id):
        return TRUE
    ev = t.ev
    key = (function.node, t.building, repr([value.key(ev) for value in call.values]))
    if key not in ev.memo:
        answer = ev.earlier(_QUESTION_STEPS, ev.frame, lambda: inline(t, function, call))
        if not isinstance(answer, Const):
            text = call.node.code  # a version check is mostly for one that has long been out
            usual = Const(not re.search(r"<|less|lower|before", text))
            answer = Opaque("number", usual if re.search(r"\d\.\d", text) else None)
        ev.memo[key] = answer
    return ev.memo[key]


def inline(t: Trace, function: Func, call: Call, compiled: bool = False) -> Value:
    ev, node = t.ev, function.node
    if why := functions.too_deep(ev, function):
        return t.call_unknown(call, True, why)
    if ev.steps > ev.limit * 0.9 and t.entry_frame and not ev.past:
        return t.call_unknown(call, True, "is not followed, as there is too much code")
    if not compiled and not ev.past:
        _place_on_entry(t, function, call)
    if stand_ins.is_stand_in(node) and not stand_ins.is_stand_in(call.node):
        wording.label_arguments(t, call)
    frame = functions.enter(ev, function, call)
    is_entry = node is t.entry and not ev.past and all(each is not node for each, _ in ev.active)
    saved = t.callers, t.anchor, t.entry_frame
    if is_entry:
        t.callers, t.anchor, t.entry_frame, t.entered = [], None, frame, True
        t.arguments = dict(frame.variables)
        t.stop_if_in_order()
    else:
        t.callers = [*t.callers, call.node]
    try:
        return functions.run(ev, frame, at_once=is_entry)
    finally:
        t.callers = saved[0]
        if is_entry:
            t.anchor, t.entry_frame = saved[1:]


def _place_on_entry(t: Trace, function: Func, call: Call) -> None:
    if function.closure:
        captures = function.closure.captures(function.node)
        with t.on(Behaviour.CALL_REALIZES_CAPTURES.mask if captures else t.releases):
            t.probe([*captures, *function.defaults.values()], Cause.CAPTURE, call.node)
    if call.args:
        t.realize(call.args[0], Cause.HELPER, call.node, Behaviour.FIRST_ARGUMENT_REALIZED)


def may_wrap(decorator: tree.Function) -> bool:
    """False for a long decorator that only registers or documents a function, and hands it back."""
    inside = list(tree.walk(*decorator.body))
    inner = [each for each in inside if isinstance(each, tree.Function)]
    parameters = {param.name for each in (decorator, *inner) for param in each.params}
    called = {
        each.func.id
        for each in inside
        if isinstance(each, tree.Call) and isinstance(each.func, tree.Name)
    }
    named = {getattr(each, "id", None) or getattr(each, "attr", None) for each in inside}
    wraps = not called.isdisjoint(parameters) or not named.isdisjoint({"wraps", "torch"})
    return wraps or (len(decorator.body) <= 2 and "__doc__" not in named)


def decorate_external(t: Trace, name: str, value: Value, node: tree.Node) -> Value | None:
    ev, package, last = t.ev, name.partition(".")[0], name.rpartition(".")[2]
    if name == "contextlib.contextmanager":
        value = library.call(ev, name, Call(node, [value])) or value
    elif name in library.DECORATORS:
        return None
    elif last == "cached_property":
        return functions.Descriptor("property", value)

    def wrapped(given: Call) -> Value:
        t.realize(given.get(0), Cause.HELPER, given.node, Behaviour.FIRST_ARGUMENT_REALIZED)
        return ev.call(value, given)

    def unread(given: Call) -> Value:
        t.may_break(f"the decorator `{last}` cannot be followed", node)
        return ev.call(value, given)

    def unsupported(given: Call) -> Value:
        t.unsupported(name, given.node)
        return ev.call(value, given)

    if name.startswith(("torch.compiler.", "torch._dynamo.", "torch._disable_dynamo")):
        if name in tables.COMPILERS or last in ("optimize", "dont_skip_tracing"):
            return value
        return Native(partial(marked, t, last, partial(ev.call, value)), binds=True)
    if name in UNSUPPORTED:
        return Native(unsupported, binds=True)
    if name in ("torch.library.custom_op", "torch.library.triton_op"):
        return Native(lambda given: operations.function(t, "torch.ops.custom", given))
    if package == "torch" and last in tables.WRAPPING_DECORATORS:
        return Native(wrapped, binds=True)
    harmless = package == "torch" or package in tables.HARMLESS_PACKAGES
    return value if harmless else Native(unread, binds=True)
