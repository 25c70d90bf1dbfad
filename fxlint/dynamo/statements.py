"""Trace statements."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fxlint.dynamo import (
    attributes,
    calls,
    containers,
    expressions,
    facts,
    iteration,
    objects,
    operators,
    subscripts,
    variables,
)
from fxlint.dynamo.conditions import ALWAYS, NEVER, Condition
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause, Effort
from fxlint.dynamo.profiles import Behaviour, swaps_by_reversing_stores
from fxlint.dynamo.scopes import Loop, bound_by
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import NONE, Call, Deferred, Map, Opaque, Seq, Tensor, Value
from fxlint.syntax import tree

_MAX_ROUNDS = 24
_MAX_UNDECIDED_ROUNDS = 2
# While an object is built, a call whose result is thrown away matters only if it may add to one.
_BUILDS = re.compile(
    r"\bself\b|\bsuper\b|setattr|\.(?:append|extend|insert|update|add_module|pop)\("
)


def execute(t: Trace, body: Sequence[tree.Stmt]) -> Value:
    at_entry = t.frame is t.entry_frame
    for node in body:
        if t.pc == NEVER:
            break
        t.step()
        if at_entry:
            t.statement, t.statement_events = node, len(t.events)
            if t.anchor is None and not t.loop and _settled(t):
                t.frame.returns.append((t.pc, Opaque()))
                t.pc = NEVER
                break
        _STATEMENTS.get(type(node), _unknown)(t, node)
    return NONE


def _settled(t: Trace) -> bool:
    if any(
        slot.evidence is not None and not {"tensor", "member"} & slot.evidence for slot in t.passed
    ):
        return False
    conditions = t.conditions
    rest = conditions.without(t.pc, t.broken)
    if rest == NEVER:
        return True
    return t.effort is Effort.GLANCE and all(
        conditions.without(conditions.both(rest, given), slot.used) == NEVER
        for slot, given in t.passed.items()
    )


def _unknown(t: Trace, node: tree.Node) -> None:
    t.guess(t.frame.variables.values(), "this syntax is not understood", node)


def assign(t: Trace, target: tree.Expr, value: Value, node: tree.Node) -> None:
    if isinstance(target, tree.Name):
        variables.store(t, target.id, value, node)
    elif isinstance(target, tree.Attribute):
        attributes.store(t, expressions.evaluate(t, target.value), target.attr, value, node)
    elif isinstance(target, tree.Subscript):
        holder = expressions.evaluate(t, target.value)
        subscripts.store(t, holder, expressions.evaluate(t, target.index), value, node)
    elif isinstance(target, tree.Display):
        star = next((i for i, e in enumerate(target.items) if isinstance(e, tree.Starred)), None)
        parts = iteration.unpack(t, value, len(target.items), star, node)
        for item, part in zip(target.items, parts, strict=True):
            assign(t, item.value if isinstance(item, tree.Starred) else item, part, node)


def _assign(t: Trace, node: tree.Assign) -> None:
    if node.value is None:
        return
    value: Value
    if t.quiet and _can_wait(node):
        value = Deferred(node.value, replace(t.frame, variables=dict(t.frame.variables)), t.pc)
    else:
        value = expressions.evaluate(t, node.value)
    if names := _swapped_names(t, node):
        parts = iteration.unpack(t, value, len(names), None, node)
        for name, part in reversed(list(zip(names, parts, strict=True))):
            variables.store(t, name, part, node)
        return
    for target in node.targets:
        assign(t, target, value, node)


def _can_wait(node: tree.Assign) -> bool:
    """Whether an assignment sets one attribute from a call, and does nothing else."""
    target, text = node.targets[0], node.text
    if len(node.targets) > 1 or not isinstance(target, tree.Attribute) or "(" not in text:
        return False
    return ".pop(" not in text and "next(" not in text and text.count(target.text) == 1


def _swapped_names(t: Trace, node: tree.Assign) -> list[str]:
    """The targets of `t, u = a, b`, where Python's compiler stores them right to left."""
    target, value = node.targets[0], node.value
    if not (isinstance(target, tree.Display) and isinstance(value, tree.Display)):
        return []
    names = [item.id for item in target.items if isinstance(item, tree.Name)]
    plain = not any(isinstance(item, tree.Starred) for item in value.items)
    paired = len(set(names)) == len(target.items) == len(value.items) in (2, 3)
    local = t.frame.cells.isdisjoint(names) and t.frame.outer_names.isdisjoint(names)
    swapped = plain and paired and local and value.kind == "tuple" and len(node.targets) == 1
    return names if swapped and swaps_by_reversing_stores(t.python) else []


def _augment(t: Trace, node: tree.AugAssign) -> None:
    def updated(old: Value) -> Value:
        return operators.in_place(t, node.op, old, expressions.evaluate(t, node.value), node)

    target = node.target
    if isinstance(target, tree.Subscript):
        holder, index = expressions.evaluate(t, target.value), expressions.evaluate(t, target.index)
        subscripts.store(t, holder, index, updated(subscripts.load(t, holder, index, target)), node)
    else:
        assign(t, target, updated(expressions.evaluate(t, target)), node)


def _expression(t: Trace, node: tree.ExprStmt) -> None:
    value = node.value
    if t.quiet and isinstance(value, tree.Call):
        if _BUILDS.search(node.text):
            callee = expressions.evaluate(t, value.func)
            if objects.may_build(callee):
                calls.call(t, callee, expressions.arguments(t, value))
    elif not isinstance(value, tree.Constant):
        expressions.evaluate(t, value)


def _return(t: Trace, node: tree.Return) -> None:
    value = expressions.evaluate(t, node.value) if node.value else NONE
    if t.frame is t.entry_frame:
        t.keep(value, node)
        cells = t.frame.changed(t.frame.cells)
        with t.on(Behaviour.CELLS_ARE_OUTPUTS.mask):
            for cell in cells:
                t.keep(cell, node)
            t.hand_back([value, *cells], node)
        with t.on(~Behaviour.CELLS_ARE_OUTPUTS.mask):
            t.hand_back([value], node)
    t.frame.returns.append((t.pc, value))
    t.pc = NEVER


def _raise(t: Trace, _: tree.Raise) -> None:
    # What was built exists, so its constructor did not raise; going on keeps conditions small.
    if t.catching or not t.quiet:
        t.fail()


def _assert(t: Trace, node: tree.Assert) -> None:
    if t.quiet:
        return
    if isinstance(node.test, tree.BoolOp) or not isinstance(node.message, tree.Constant | None):
        t.require(expressions.test(t, node.test))
        return
    value = expressions.evaluate(t, node.test)
    if isinstance(value, Tensor) and value.sure and not facts.undecided(value):
        t.use([value], node)  # Dynamo turns this form into an operation
    else:
        t.require(facts.truth(t, value, node.test))


def _delete(t: Trace, node: tree.Delete) -> None:
    for target in node.target.items if isinstance(node.target, tree.Display) else [node.target]:
        if isinstance(target, tree.Name) and target.id in t.frame.variables:
            t.realize(t.frame.variables[target.id], Cause.READ, node, Behaviour.DELETE_REALIZES)
        elif isinstance(target, tree.Subscript):
            holder = expressions.evaluate(t, target.value)
            index = expressions.evaluate(t, target.index)
            if isinstance(holder, (Seq, Map)):
                containers.method(t, holder, "__delitem__", Call(node, [index]))


def _jump(t: Trace, node: tree.Jump) -> None:
    if node.kind != "pass" and t.frame.loops:
        loop = t.frame.loops[-1]
        if node.kind == "break":
            loop.broke = t.conditions.either(loop.broke, t.pc)
        else:
            loop.continued = t.conditions.either(loop.continued, t.pc)
        t.pc = NEVER


def _declare(t: Trace, node: tree.Declare) -> None:
    t.frame.outer_names.update(node.names)


def _import(t: Trace, node: tree.Import) -> None:
    for each in node.names:
        symbol = t.resolver.imported(t.frame.module, each)
        variables.store(t, each.name, variables.from_symbol(t, symbol, each.name), node)


def _function(t: Trace, node: tree.Function) -> None:
    value = calls.decorate(t, calls.define(t, node), t.frame)
    variables.store(t, node.name.id, value, node)


def _class(t: Trace, node: tree.Class) -> None:
    variables.store(t, node.name.id, objects.local_class(t, node, t.frame), node)


def _if(t: Trace, node: tree.If) -> None:
    frame, conditions = t.frame, t.conditions
    where, returned, failed = t.pc, len(frame.returns), len(t.failures)
    test = expressions.test(t, node.test)
    t.branch(test, lambda: execute(t, node.body), lambda: execute(t, node.orelse))
    if len(t.failures) > failed:
        left = [condition for condition, _ in frame.returns[returned:]]
        left += [part for loop in frame.loops[-1:] for part in (loop.broke, loop.continued)]
        t.rejoin(functools.reduce(conditions.without, left, where))


def _round(t: Trace, loop: Loop, node: tree.For | tree.While) -> None:
    outer = t.loop
    t.loop = node if t.frame is t.entry_frame else outer
    t.frame.loops.append(loop)
    execute(t, node.body)
    t.frame.loops.pop()
    t.loop = outer
    t.pc, loop.continued = t.conditions.either(t.pc, loop.continued), NEVER


def _for(t: Trace, node: tree.For) -> None:
    stream, loop = iteration.stream(t, expressions.evaluate(t, node.iter), node.iter), Loop()

    def run(value: Value) -> None:
        assign(t, node.target, value, node.target)
        _round(t, loop, node)

    iteration.consume(t, stream, run, node.iter)
    execute(t, node.orelse)
    t.pc = t.conditions.either(t.pc, loop.broke)


def _while(t: Trace, node: tree.While) -> None:
    conditions, loop, left, undecided = t.conditions, Loop(), NEVER, 0
    for _ in range(_MAX_ROUNDS):
        test = expressions.test(t, node.test)
        leaving = conditions.without(t.pc, test)
        left, t.pc = conditions.either(left, leaving), conditions.both(t.pc, test)
        undecided += leaving != NEVER or loop.broke != NEVER
        if t.pc == NEVER or undecided > _MAX_UNDECIDED_ROUNDS:
            break
        _round(t, loop, node)
    else:
        _forget_assigned(t, node)
        _round(t, loop, node)
    t.pc = conditions.either(t.pc, left)
    execute(t, node.orelse)
    t.pc = conditions.either(t.pc, loop.broke)


def _forget_assigned(t: Trace, node: tree.While) -> None:
    """Stand for the rounds of a long loop that we skip: its counters may have any value."""
    for name in {name for each in tree.walk(*node.body, scopes=False) for name in bound_by(each)}:
        if name in t.frame.variables and not any(tensors_in([t.frame.variables[name]])):
            t.frame.variables[name] = Opaque("object")


def _with(t: Trace, node: tree.With) -> None:
    for item in node.items:
        manager = expressions.evaluate(t, item.manager)
        if item.target:
            assign(t, item.target, manager if isinstance(manager, Opaque) else Opaque(), item)
    execute(t, node.body)


def _try(t: Trace, node: tree.Try) -> None:
    conditions = t.conditions
    raised, t.raised = t.raised, NEVER
    t.catching += bool(node.handlers)
    outer = t.backing_up
    if t.frame is t.entry_frame and t.anchor is None and not t.loop:
        live = t.frame.changed(t.frame.named_from(node.piece, node.start))
        _, t.backing_up = t.captured(lambda: t.hand_back(live, node))
    with t.operation():  # Dynamo cannot resume inside it
        execute(t, node.body)
    t.backing_up = outer
    t.catching -= bool(node.handlers)
    caught = t.raised if node.handlers else NEVER
    t.raised = conditions.either(raised, conditions.without(t.raised, caught))
    execute(t, node.orelse)
    if caught != NEVER:
        went_on, t.pc = t.pc, caught
        if node.handlers[0].target:
            assign(t, node.handlers[0].target, Opaque("object"), node)
        execute(t, node.handlers[0].body)
        t.pc = conditions.either(t.pc, went_on)
    execute(t, node.final)


def _match(t: Trace, node: tree.Match) -> None:
    conditions, subject, done = t.conditions, expressions.evaluate(t, node.subject), NEVER
    for case in node.cases:
        rest, test = t.pc, _matches(t, subject, case.pattern)
        t.pc = conditions.both(rest, test)
        if case.guard and t.pc != NEVER:
            t.pc = conditions.both(t.pc, expressions.test(t, case.guard))
        rest = conditions.without(rest, t.pc)
        execute(t, case.body)
        done, t.pc = conditions.either(done, t.pc), rest
    t.pc = conditions.either(t.pc, done)


def _matches(t: Trace, subject: Value, pattern: tree.Pattern) -> Condition:
    test = ALWAYS
    if pattern.kind == "value" and pattern.value:
        test = facts.equal(t, subject, expressions.evaluate(t, pattern.value), pattern)
    elif pattern.kind == "or":
        test = NEVER
        for each in pattern.patterns:
            test = t.conditions.either(test, _matches(t, subject, each))
    elif pattern.kind == "class" and pattern.value and not pattern.patterns:
        test = facts.is_instance(t, subject, expressions.evaluate(t, pattern.value), pattern)
    elif pattern.kind != "any":
        part = t.guess([subject], "this pattern is not followed", pattern)
        for each in pattern.patterns:
            _matches(t, part, each)
        test = facts.unknown(t, pattern)
    if pattern.target:
        assign(t, pattern.target, subject, pattern)
    return test


_STATEMENTS: dict[type, Callable[[Trace, Any], None]] = {
    tree.Assign: _assign,
    tree.AugAssign: _augment,
    tree.ExprStmt: _expression,
    tree.Return: _return,
    tree.Raise: _raise,
    tree.Assert: _assert,
    tree.Delete: _delete,
    tree.Jump: _jump,
    tree.Declare: _declare,
    tree.Import: _import,
    tree.Function: _function,
    tree.Class: _class,
    tree.If: _if,
    tree.For: _for,
    tree.While: _while,
    tree.With: _with,
    tree.Try: _try,
    tree.Match: _match,
}
