"""Trace expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fxlint.dynamo import (
    attributes,
    calls,
    containers,
    facts,
    iteration,
    operators,
    subscripts,
    variables,
)
from fxlint.dynamo.conditions import ALWAYS, NEVER, Condition
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    FALSE,
    NONE,
    Call,
    Const,
    Deferred,
    Map,
    Opaque,
    Seq,
    Tensor,
    Value,
    sequence,
)
from fxlint.syntax import tree


def evaluate(t: Trace, node: tree.Expr) -> Value:
    return _EXPRESSIONS.get(type(node), _unknown)(t, node)


def test(t: Trace, node: tree.Expr) -> Condition:
    """Where an expression that is branched on is true."""
    conditions = t.conditions
    if isinstance(node, tree.UnaryOp) and node.op == "not":
        return conditions.negate(test(t, node.operand))
    if not isinstance(node, tree.BoolOp):
        return facts.truth(t, evaluate(t, node), node)
    decided = NEVER
    for operand in node.values:
        if t.pc != NEVER:
            holds = test(t, operand)
            goes_on = holds if node.op == "and" else conditions.negate(holds)
            decided = conditions.either(decided, conditions.without(t.pc, goes_on))
            t.pc = conditions.both(t.pc, goes_on)
    true = t.pc if node.op == "and" else decided
    t.pc = conditions.either(t.pc, decided)
    return true


def _unknown(t: Trace, node: tree.Node) -> Value:
    return t.guess(t.frame.variables.values(), "this syntax is not understood", node)


def _formatted(t: Trace, node: tree.FString) -> Value:
    parts = [evaluate(t, part) for part in node.parts]
    t.realize_all(parts, Cause.READ, node)
    if all(isinstance(part, Const) for part in parts) and not {"!", ":"} & set(node.text):
        return Const("".join(str(part.value) for part in parts if isinstance(part, Const)))
    return Opaque("number")


def _slice(t: Trace, node: tree.Slice) -> Value:
    bounds = [evaluate(t, part) if part else NONE for part in (node.lower, node.upper, node.step)]
    return subscripts.make_slice(t, bounds, node)


def arguments(t: Trace, node: tree.Call) -> Call:
    call = Call(node, [])
    for arg in node.args:
        if isinstance(arg, tree.Starred):
            values, is_open = iteration.spread(t, evaluate(t, arg.value), arg)
            call.args += values
            call.more_args |= is_open
        else:
            call.args.append(evaluate(t, arg))
    for keyword in node.keywords:
        value = evaluate(t, keyword.value)
        if keyword.name:
            call.keywords[keyword.name] = value
        else:
            mapping = containers.as_map(t, value, keyword)
            call.keywords.update((k, v) for k, v in mapping.items.items() if isinstance(k, str))
            call.passed_on.update(map(str, mapping.items))
            call.more_keywords |= mapping.open
    return call


def _call(t: Trace, node: tree.Call) -> Value:
    callee = evaluate(t, node.func)
    return calls.call(t, callee, arguments(t, node))


def _unary(t: Trace, node: tree.UnaryOp) -> Value:
    if node.op == "not":
        value = evaluate(t, node.operand)
        if isinstance(value, Tensor) and value.sure and not facts.undecided(value):
            t.break_before_statement("`not` of a tensor breaks the graph", node)
        return t.flag(t.conditions.negate(facts.truth(t, value, node.operand)))
    return operators.unary(t, node.op, evaluate(t, node.operand), node)


def _boolean(t: Trace, node: tree.BoolOp, start: int = 0) -> Value:
    value = evaluate(t, node.values[start])
    if start == len(node.values) - 1:
        return value
    holds = facts.truth(t, value, node.values[start])
    goes_on = holds if node.op == "and" else t.conditions.negate(holds)
    return t.branch(goes_on, lambda: _boolean(t, node, start + 1), lambda: t.narrow(value))


def _compare(t: Trace, node: tree.Compare, index: int = 0, left: Value | None = None) -> Value:
    left, right = left or evaluate(t, node.left), evaluate(t, node.comparators[index])
    result = operators.compare(t, node.ops[index], left, right, node)
    if index == len(node.ops) - 1:
        return result
    holds = facts.truth(t, result, node)
    return t.branch(holds, lambda: _compare(t, node, index + 1, right), lambda: FALSE)


def _conditional(t: Trace, node: tree.IfExp) -> Value:
    holds = test(t, node.test)
    return t.branch(holds, lambda: evaluate(t, node.body), lambda: evaluate(t, node.orelse))


def _display(t: Trace, node: tree.Display) -> Value:
    result = sequence(node.kind, [])
    for item in node.items:
        if isinstance(item, tree.Starred):
            rest = iteration.collect(t, evaluate(t, item.value), "list", item)
            result.items += rest.items
            result.open |= rest.open
        else:
            result.items.append((ALWAYS, evaluate(t, item)))
    return result


def _dict(t: Trace, node: tree.Dict) -> Value:
    result = Map({})
    is_registry = t.frame.before is not None and len(node.entries) > containers.MAX_FOLLOWED
    for entry in node.entries:
        if entry.key is None:
            containers.merge(t, result, containers.as_map(t, evaluate(t, entry.value), entry))
        else:
            key = evaluate(t, entry.key)
            waits = is_registry and isinstance(entry.value, (tree.Name, tree.Attribute))
            value = Deferred(entry.value, t.frame, t.pc) if waits else evaluate(t, entry.value)
            containers.put(t, result, key, value, t.pc)
    return result


def _walrus(t: Trace, node: tree.Walrus) -> Value:
    value, frame = evaluate(t, node.value), t.frame
    while t.frame.is_comprehension and t.frame.parent:
        t.frame = t.frame.parent
    variables.store(t, node.target.id, value, node)
    t.frame = frame
    return value


def _suspend(t: Trace, node: tree.Suspend) -> Value:
    value = evaluate(t, node.value) if node.value else NONE
    if node.kind == "await":
        return _unknown(t, node)
    if node.kind == "yield":
        iteration.emit(t, value)
    else:
        source = iteration.stream(t, value, node)
        iteration.consume(t, source, lambda each: iteration.emit(t, each), node)
    return NONE


def literal(value: object) -> Value:
    """A Python value as the interpreter holds it."""
    if isinstance(value, (list, tuple)):
        kind: Any = type(value).__name__
        return Seq(kind, [(ALWAYS, literal(item)) for item in value])
    return Const(value)


_EXPRESSIONS: dict[type, Callable[[Trace, Any], Value]] = {
    tree.Name: lambda t, node: variables.load(t, node),
    tree.Constant: lambda _, node: Const(node.value),
    tree.FString: _formatted,
    tree.Attribute: lambda t, node: attributes.load(t, evaluate(t, node.value), node.attr, node),
    tree.Subscript: lambda t, node: subscripts.load(
        t, evaluate(t, node.value), evaluate(t, node.index), node
    ),
    tree.Slice: _slice,
    tree.Call: _call,
    tree.BinOp: lambda t, node: operators.binary(
        t, node.op, evaluate(t, node.left), evaluate(t, node.right), node
    ),
    tree.UnaryOp: _unary,
    tree.BoolOp: _boolean,
    tree.Compare: _compare,
    tree.IfExp: _conditional,
    tree.Display: _display,
    tree.Dict: _dict,
    tree.Comprehension: lambda t, node: iteration.comprehension(t, node),
    tree.Walrus: _walrus,
    tree.Suspend: _suspend,
    tree.Lambda: lambda t, node: calls.define(t, node.function),
}
