"""Trace calls: bind the arguments, apply decorators, and follow the function's body."""

from __future__ import annotations

import functools
import re
from dataclasses import replace

from fxlint.dynamo import (
    containers,
    expressions,
    facts,
    iteration,
    library,
    objects,
    parameters,
    statements,
    tables,
    tensors,
)
from fxlint.dynamo.conditions import NEVER
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause, Effort
from fxlint.dynamo.profiles import EVERY_RELEASE, UNSUPPORTED, Behaviour, inlines_comprehensions
from fxlint.dynamo.scopes import Frame, scope_of
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    ABSENT,
    NONE,
    TRUE,
    Call,
    Choice,
    Class,
    Const,
    Ext,
    Func,
    Instance,
    Map,
    Native,
    Opaque,
    Partial,
    Tensor,
    Value,
    sequence,
)
from fxlint.syntax import tree

_MAX_DEPTH = 48
_MAX_RECURSION = 12
_DECORATOR_STEPS = 300
_WRAPS = re.compile(r"wraps|def \w+\([^)]*\*|def (?:_?wrap|inner)|lambda|\btorch\.")
_QUESTION_STEPS = 40
_ASKS_FOR_TORCH = re.compile(r"_*(?:is|has)_(?:py)?torch(?:_[a-z]+(?:able|led))?")
_ASKS = re.compile(r"_*(?:is|has|use|can|should)_")


def call(t: Trace, callee: Value, given: Call) -> Value:
    t.step()
    callee = t.present(callee)
    if isinstance(callee, Choice):
        return t.each(callee, lambda option: call(t, option, given))
    if t.pc == NEVER:
        return NONE
    if isinstance(callee, Partial):
        args, keywords = [*callee.args, *given.args], {**callee.keywords, **given.keywords}
        return call(t, callee.function, given.with_args(args, keywords))
    if t.effort is Effort.GLANCE and _is_beside_the_point(t, callee, given):
        return Tensor(sure=False) if any(tensors_in(given.values)) else Opaque(given=True)
    with t.operation():
        if isinstance(callee, Native):
            return callee.run(given)
        if isinstance(callee, Ext):
            return library.call(t, callee.name, given)
        if isinstance(callee, Func):
            return _function(t, callee, given)
        if isinstance(callee, Instance):
            return objects.call_instance(t, callee, given)
        if isinstance(callee, Class):
            return objects.instantiate(t, callee, given)
        facts.witness(callee, "other")
        # A layer that we cannot read is taken to trace without a break.
        return unknown(
            t, given, not (isinstance(callee, Tensor) or getattr(callee, "given", False))
        )


def _is_beside_the_point(t: Trace, callee: Value, given: Call) -> bool:
    """Whether a call can do nothing to the parameters, unless by breaking the graph."""
    if t.quiet or not t.entered or not isinstance(callee, (Func, Instance, Class)):
        return False
    if isinstance(callee, Func) and len(callee.node.body) < 3:  # such as `exists(x)`: cheap
        return False
    reached = list(t.leaves([callee, *given.values], objects=True))
    return not any(
        t.is_open(value) and getattr(value, "slot", None) in (None, *t.passed) for value in reached
    )


def _function(t: Trace, function: Func, given: Call) -> Value:
    *before, last = function.node.body
    is_abstract = isinstance(last, tree.Raise) and "NotImplemented" in last.text
    if is_abstract and all(isinstance(each, tree.ExprStmt) for each in before):
        return unknown(t, given, may_break=False, why="is left to a subclass")
    constant = all(isinstance(value, Const) for value in given.values)
    if constant and not (function.closure or given.unseen) and _ASKS.match(function.node.name.id):
        return _answer(t, function, given)
    return inline(t, function, given)


def _answer(t: Trace, function: Func, given: Call) -> Value:
    """A question about the environment has one answer, however involved its workings are."""
    if _ASKS_FOR_TORCH.fullmatch(function.node.name.id):
        return TRUE
    key = (function.node, repr([containers.key_of(t, value) for value in given.values]))
    if key not in t.memo:
        answer = t.aside(_QUESTION_STEPS, lambda: inline(t, function, given))
        if not isinstance(answer, Const):
            text = given.node.text  # a version check is mostly for one that has long been out
            usual = Const(not re.search(r"<|less|lower|before", text))
            answer = Opaque("number", usual if re.search(r"\d\.\d", text) else None)
        t.memo[key] = answer
    return t.memo[key]


def unknown(t: Trace, given: Call, may_break: bool, why: str = "cannot be followed") -> Value:
    if t.quiet:
        return Opaque(given=True, facts={"none": 0} if given.values else {})
    node = given.node
    name = " ".join((node.func if isinstance(node, tree.Call) else node).text.split())
    message = f"`{name if len(name) < 60 else name[:57] + '...'}` {why}"
    if may_break:
        t.may_break(message, node)
    for value in given.args[:1]:
        facts.witness(value, "arithmetic")
    # What is only handed along, in a dict or as `**rest`, is more often ignored than used.
    along = [v for k, v in given.keywords.items() if k in given.passed_on and given.args]
    along += [value for value in given.values if isinstance(value, Map)]
    t.guess(along, message, node, used=False)
    result = t.guess([value for value in given.values if value not in along], message, node)
    return result if any(tensors_in(given.values)) else Opaque(given=not may_break)


def define(t: Trace, node: tree.Function) -> Func:
    defaults = {p.name: expressions.evaluate(t, p.default) for p in node.params if p.default}
    owner = t.frame.function.owner if t.frame.function else None
    return Func(node, t.frame.module, t.frame, owner, defaults)


def decorate(t: Trace, function: Func, frame: Frame, skip: int = 0) -> Value:
    value: Value = function
    if function.node.name.id == "__init__":  # whatever they do, it still builds the object
        return value
    for node in reversed(function.node.decorators[skip:]):
        value = _decorated(t, value, node, frame)
    return value


def _decorated(t: Trace, value: Value, node: tree.Expr, frame: Frame) -> Value:
    def evaluate(expression: tree.Expr) -> Value:
        t.frame = frame
        return expressions.evaluate(t, expression)

    head = t.aside(
        _DECORATOR_STEPS, lambda: evaluate(node.func if isinstance(node, tree.Call) else node)
    )
    if isinstance(head, Ext):
        return _decorated_by_library(t, value, head.name, node)
    if (
        isinstance(head, Func)
        and len(head.node.body) > 2
        and not _WRAPS.search(head.node.piece.code)
    ):
        return value  # it registers or documents the function, and hands it back
    result = t.aside(_DECORATOR_STEPS, lambda: call(t, evaluate(node), Call(node, [value])))
    options = [v for _, v in result.options] if isinstance(result, Choice) else [result]
    return result if result and all(isinstance(v, (Func, Native)) for v in options) else value


def _decorated_by_library(t: Trace, value: Value, name: str, node: tree.Node) -> Value:
    package, last = name.partition(".")[0], name.rpartition(".")[2]
    kind = "property" if last == "cached_property" else last
    if kind in ("staticmethod", "classmethod", "property"):
        if not isinstance(value, Func):
            return value if kind != "staticmethod" else Partial(value, [])
        return replace(value, wrapper=kind)  # type: ignore[arg-type]

    def disabled(given: Call) -> Value:
        t.graph_break("calling a disabled function breaks the graph", given.node)
        return call(t, value, given)

    def wrapped(given: Call) -> Value:
        t.realize(given.get(0), Cause.HELPER, given.node, Behaviour.FIRST_ARGUMENT_REALIZED)
        return call(t, value, given)

    def unread(given: Call) -> Value:
        t.may_break(f"the decorator `{last}` cannot be followed", node)
        return call(t, value, given)

    def unsupported(given: Call) -> Value:
        t.unsupported(name, given.node)
        return call(t, value, given)

    def in_graph(given: Call) -> Value:
        return tensors.function(t, "torch.ops.custom", given)

    if name in tables.DISABLING_DECORATORS:
        return Native(disabled, binds=True)
    if name in UNSUPPORTED:
        return Native(unsupported, binds=True)
    if name in tables.IN_GRAPH_DECORATORS:
        return Native(in_graph)
    if package == "torch" and last in tables.WRAPPING_DECORATORS:
        return Native(wrapped, binds=True)
    return (
        value if package == "torch" or package in tables.HARMLESS_PACKAGES else Native(unread, True)
    )


def inline(t: Trace, function: Func, given: Call, compiled: bool = False) -> Value:
    node, conditions = function.node, t.conditions
    running = [where for active, where in t.active if active is node]
    if len(t.active) > _MAX_DEPTH or len(running) > _MAX_RECURSION:
        return unknown(t, given, True, "recurses too deeply to follow")
    if (
        running
        and len(set(running)) > 2
        and node.name.id not in ("forward", "__call__", "__init__")
    ):
        return unknown(t, given, True, "recurses to a depth that is not known")
    if t.steps > t.limit * 0.9 and t.entry_frame and not t.quiet:
        return unknown(t, given, True, "is not followed, as there is too much code")
    t.read.add(node.piece)
    scope = scope_of(node, inlines_comprehensions(t.python))
    frame = Frame(function.module, function.closure, function, scope.cells, t.pc)
    if not compiled:
        _enter(t, function, given)
    _bind(t, function, given, frame)
    t.active.append((node, t.pc))
    t.callers.append(given.node)
    outer, entry = t.frame, (t.callers, t.anchor, t.entry_frame)
    is_entry = node is t.entry and not running and not t.quiet
    if is_entry:
        t.callers, t.anchor, t.entry_frame, t.entered = [], None, frame, True
        frame.arguments = dict(frame.variables)
    try:
        if scope.is_generator and not is_entry:
            return iteration.generate(
                t, frame, lambda: statements.execute(t, node.body), Behaviour.EAGER_GENERATORS.mask
            )
        t.frame = frame
        statements.execute(t, node.body)
        results = [*frame.returns, (t.pc, NONE)]
        if t.catching or not frame.returns:
            t.pc = functools.reduce(conditions.either, (where for where, _ in results))
        else:
            t.pc = frame.entered
        return t.join(results)
    finally:
        if is_entry:
            t.callers, t.anchor, t.entry_frame = entry
        t.frame = outer
        t.active.pop()
        t.callers.pop()


def _enter(t: Trace, function: Func, given: Call) -> None:
    """What Dynamo places on its way into a function."""
    if t.quiet:
        return
    if function.closure:
        captures = function.closure.captures(function.node)
        with t.on(Behaviour.CALL_REALIZES_CAPTURES.mask if captures else EVERY_RELEASE):
            t.probe([*captures, *function.defaults.values()], Cause.CAPTURE, given.node)
    if given.args:
        t.realize(given.args[0], Cause.HELPER, given.node, Behaviour.FIRST_ARGUMENT_REALIZED)


def _bind(t: Trace, function: Func, given: Call, frame: Frame) -> None:
    args, keywords = list(given.args), dict(given.keywords)
    for position, param in enumerate(function.node.params, -1):  # counted without `self`
        value: Value
        positional = param.positional
        if param.kind == "*":
            value, args = sequence("tuple", args), []
            value.open = given.more_args or given.unseen
        elif param.kind == "**":
            value = Map({**keywords}, given.more_keywords or given.unseen)  # type: ignore[dict-item]
        elif positional and args:
            value = args.pop(0)
        else:
            value = ABSENT if param.kind == "positional-only" else keywords.pop(param.name, ABSENT)
            present = containers.where_present(t, value)
            if t.conditions.without(t.pc, present) != NEVER:
                unseen = given.unseen or given.more_keywords or (positional and given.more_args)
                missing = _missing(t, function, param, unseen)
                for key in given.usual.keys() & {position, param.name}:
                    if isinstance(missing, Opaque):
                        missing.usual, missing.firm = Const(given.usual[key]), True
                value = t.join([(present, value), (t.conditions.negate(present), missing)])
        frame.variables[param.name] = value


def _missing(t: Trace, function: Func, param: tree.Parameter, unseen: bool) -> Value:
    if param.default is None or unseen:
        return parameters.unseen(t, param, function.module)
    if param.name not in function.defaults:
        default = param.default
        if isinstance(default, tree.Constant):
            return Const(default.value)
        function.defaults[param.name] = parameters.default_value(t, default, function.module)
    return function.defaults[param.name]
