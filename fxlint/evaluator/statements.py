"""Run statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from fxlint.evaluator import (
    classes,
    errors,
    expressions,
    functions,
    iteration,
    limits,
    patterns,
    variables,
)
from fxlint.evaluator.choices import Choice, Flag, options_of
from fxlint.evaluator.conditions import ALWAYS, NEVER
from fxlint.evaluator.scopes import Loop, bound_by, once
from fxlint.evaluator.values import ABSENT, NONE, Const, Opaque, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine


def execute(ev: Machine, body: Sequence[tree.Stmt]) -> Value:
    for node in body:
        if ev.pc == NEVER:
            break
        ev.step()
        if not ev.host.takes_over(node):
            run(ev, node)
    return NONE


def run(ev: Machine, node: tree.Stmt) -> None:
    _STATEMENTS.get(type(node), expressions.not_understood)(ev, node)


def assign(ev: Machine, target: tree.Expr, value: Value, node: tree.Node) -> None:
    """Assigning ABSENT deletes the target."""
    if isinstance(target, tree.Name):
        variables.store(ev, target.id, value, node)
    elif isinstance(target, tree.Attribute):
        ev.set_attribute(ev.evaluate(target.value), target.attr, value, node)
    elif isinstance(target, tree.Subscript):
        ev.set_item(ev.evaluate(target.value), ev.evaluate(target.index), value, node)
    elif isinstance(target, tree.Display):
        star = next((i for i, e in enumerate(target.items) if isinstance(e, tree.Starred)), None)
        items = [item.value if isinstance(item, tree.Starred) else item for item in target.items]
        names = [getattr(item, "id", "") for item in items]
        parts = [ABSENT] * len(items) if value is ABSENT else ev.unpack(value, target, names, star)
        for item, part in zip(items, parts, strict=True):
            assign(ev, item, part, node)


def _assign(ev: Machine, node: tree.Assign) -> None:
    if node.value is None:
        return
    value: Value
    if ev.past and once(_can_wait, node) and ev.host.defers(node):
        value = functions.Deferred(node.value, ev.frame.snapshot(), ev.pc)
    else:
        value = ev.evaluate(node.value)
    for target in node.targets:
        assign(ev, target, value, node)


def _can_wait(node: tree.Assign) -> bool:
    """Whether an assignment sets one attribute from a call, and does nothing else."""
    target = node.targets[0]
    if len(node.targets) > 1 or not isinstance(target, tree.Attribute) or node.value is None:
        return False
    inside = list(tree.walk(node.value))
    named = {getattr(each, "attr", None) or getattr(each, "id", None) for each in inside}
    own = tree.dotted(target)
    reads_itself = any(isinstance(e, tree.Attribute) and tree.dotted(e) == own for e in inside)
    has_call = any(isinstance(each, tree.Call) for each in inside)
    return has_call and not reads_itself and named.isdisjoint({"pop", "next"})


def _augment(ev: Machine, node: tree.AugAssign) -> None:
    def updated(old: Value) -> Value:
        step = ev.evaluate(node.value)
        old = ev.present(old, node, "TypeError")
        new = ev.each(old, lambda option: option.operate_in_place(ev, node.op, step, node))
        return ev.host.counted(old, step, new, node) if ev.rounds else new

    target = node.target
    if isinstance(target, tree.Subscript):
        holder, index = ev.evaluate(target.value), ev.evaluate(target.index)
        ev.set_item(holder, index, updated(ev.item(holder, index, target)), node)
    elif isinstance(target, tree.Attribute):
        holder = ev.evaluate(target.value)
        new = updated(ev.attribute(holder, target.attr, target))
        ev.set_attribute(holder, target.attr, new, node)
    else:
        assign(ev, target, updated(ev.evaluate(target)), node)


def _expression(ev: Machine, node: tree.ExprStmt) -> None:
    if not isinstance(node.value, tree.Constant):
        ev.evaluate(node.value)


def _return(ev: Machine, node: tree.Return) -> None:
    value = ev.host.returning(ev.evaluate(node.value) if node.value else NONE, node)
    ev.frame.returns.append((ev.pc, value))
    ev.pc = NEVER


def _assert(ev: Machine, node: tree.Assert) -> None:
    if ev.catching or not ev.past:
        ev.require(ev.test(node.test), errors.Error("AssertionError"), node)


def _jump(ev: Machine, node: tree.Jump) -> None:
    if node.kind != "pass" and ev.frame.loops:
        loop = ev.frame.loops[-1]
        if node.kind == "break":
            loop.broke = ev.conditions.either(loop.broke, ev.pc)
        else:
            loop.continued = ev.conditions.either(loop.continued, ev.pc)
        ev.pc = NEVER


def _declare(ev: Machine, node: tree.Declare) -> None:
    ev.frame.declared.update(dict.fromkeys(node.names, node.kind))


def _import(ev: Machine, node: tree.Import) -> None:
    module = ev.frame.module
    for each in node.names:

        def find(each: tree.Imported = each) -> Value:
            return variables.imported(ev, ev.resolver.cautious.imported(module, each), each.name)

        if each.name != "*":
            variables.store(ev, each.name, ev.host.local_import(each, find), node)


def _function(ev: Machine, node: tree.Function) -> None:
    variables.store(ev, node.name.id, functions.decorate(ev, functions.define(ev, node)), node)


def _class(ev: Machine, node: tree.Class) -> None:
    cls = classes.local_class(ev, node)
    for each in reversed(node.decorators):
        if not cls.record and functions.decorated(ev, cls, each) is not cls:
            ev.host.doubt("what the class's decorator gives is not followed", each)
    variables.store(ev, node.name.id, cls, node)


def _if(ev: Machine, node: tree.If) -> None:
    frame, conditions = ev.frame, ev.conditions
    where, returned, failed = ev.pc, len(frame.returns), len(ev.failures)
    test = ev.host.branches(node, ev.test(node.test))
    if test <= ALWAYS:
        execute(ev, node.body if test else node.orelse)
    else:
        ev.branch(test, lambda: execute(ev, node.body), lambda: execute(ev, node.orelse))
    if len(ev.failures) > failed:
        # The paths that are carried along get what the others were given, not its old value.
        names = once(_bound_or_refused, node)
        held = {name: ev.narrow(frame.variables.get(name, ABSENT)) for name in names}
        ev.rejoin(conditions.without(where, conditions.any_of(frame.exits()[returned:])))
        for name, value in held.items() if ev.pc != NEVER else ():
            if type(value) is not Choice and type(old := frame.variables.get(name)) is Choice:
                frame.variables[name] = ev.update(old, value, frame.entered)


def _bound_or_refused(node: tree.If) -> list[str]:
    """The variables that one branch assigns, where the other leaves them alone and raises."""
    for refusing, other in (node.body, node.orelse), (node.orelse, node.body):
        if refusing and isinstance(refusing[-1], tree.Raise):
            return sorted(_bound_in(other) - _bound_in(refusing))
    return []


def _bound_in(block: list[tree.Stmt]) -> set[str]:
    return {name for each in tree.walk_statements(*block) for name in bound_by(each)}


def _round(ev: Machine, loop: Loop, node: tree.For | tree.While) -> None:
    ev.frame.loops.append(loop)
    ev.host.loop_round(node, lambda: execute(ev, node.body))
    ev.frame.loops.pop()
    ev.pc, loop.continued = ev.conditions.either(ev.pc, loop.continued), NEVER


def _for(ev: Machine, node: tree.For) -> None:
    source, loop = iteration.stream(ev, ev.evaluate(node.iter), node.iter), Loop()

    def run(value: Value) -> None:
        assign(ev, node.target, value, node.target)
        _round(ev, loop, node)

    iteration.consume(ev, source, run, node.iter)
    execute(ev, node.orelse)
    ev.pc = ev.conditions.either(ev.pc, loop.broke)


def _while(ev: Machine, node: tree.While) -> None:
    conditions, loop, left, undecided = ev.conditions, Loop(), NEVER, 0
    started = ev.steps
    for number in range(limits.WHILE_ROUNDS + 1):
        test = ev.test(node.test)
        leaving = conditions.without(ev.pc, test)
        left, ev.pc = conditions.either(left, leaving), conditions.both(ev.pc, test)
        undecided += leaving != NEVER or loop.broke != NEVER
        if ev.pc == NEVER:
            break
        is_long = number == limits.WHILE_ROUNDS or (
            number and ev.host.skips((), ev.steps - started)
        )
        if is_long or undecided > limits.UNDECIDED_ROUNDS:
            ev.host.doubt("the number of rounds is not known", node.test)
            if is_long:
                _last_round(ev, loop, node)
            break
        _round(ev, loop, node)
    ev.pc = conditions.either(ev.pc, left)
    execute(ev, node.orelse)
    ev.pc = conditions.either(ev.pc, loop.broke)


def _last_round(ev: Machine, loop: Loop, node: tree.While) -> None:
    """One round stands for all the rest of a long loop, so its counters may have any value."""
    held = ev.globals.get(ev.frame.module, {}) if ev.frame.is_module else ev.frame.variables
    for name in {name for each in tree.walk(*node.body, scopes=False) for name in bound_by(each)}:
        if name in held and all(isinstance(v, (Const, Flag)) for _, v in options_of(held[name])):
            held[name] = Opaque("object")
    ev.rounds.append(None)
    _round(ev, loop, node)
    ev.rounds.pop()


def _match(ev: Machine, node: tree.Match) -> None:
    conditions, subject, done = ev.conditions, ev.evaluate(node.subject), NEVER
    for case in node.cases:
        if ev.pc == NEVER:
            break
        rest = ev.pc
        patterns.match(ev, subject, case.pattern)
        if case.guard and ev.pc != NEVER:
            ev.pc = conditions.both(ev.pc, ev.test(case.guard))
        rest = conditions.without(rest, ev.pc)
        execute(ev, case.body)
        done, ev.pc = conditions.either(done, ev.pc), rest
    ev.pc = conditions.either(ev.pc, done)


_STATEMENTS: dict[type, Callable[[Machine, Any], object]] = {
    tree.Assign: _assign,
    tree.AugAssign: _augment,
    tree.ExprStmt: _expression,
    tree.Return: _return,
    tree.Raise: errors.run_raise,
    tree.Assert: _assert,
    tree.Delete: lambda ev, node: assign(ev, node.target, ABSENT, node),
    tree.Jump: _jump,
    tree.Declare: _declare,
    tree.Import: _import,
    tree.Function: _function,
    tree.Class: _class,
    tree.If: _if,
    tree.For: _for,
    tree.While: _while,
    tree.With: errors.run_with,
    tree.Try: errors.run_try,
    tree.Match: _match,
}
