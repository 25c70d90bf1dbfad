"""What expressions evaluate to."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.project import conditions, containers, inputs, namespaces, statements
from fxlint.project.capture import SIZES, Count, Field, Item
from fxlint.project.values import (
    NONE,
    Arguments,
    Const,
    Many,
    Opaque,
    Scope,
    Seq,
    Table,
    Value,
    constant,
    join,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow


def evaluate(flow: Flow, node: tree.Expr) -> Value:
    match node:
        case tree.Constant():
            return Const(node.value)
        case tree.Name(id="__name__"):
            return Const("__main__" if flow.frame.scope.module is flow.home else "module")
        case tree.Name():
            return namespaces.load(flow, node.id)
        case tree.Attribute():
            return flow.attribute(flow.evaluate(node.value), node.attr, node)
        case tree.Subscript(index=tree.Slice() as cut):
            value = flow.evaluate(node.value)
            ends = [flow.evaluate(e) if e else NONE for e in (cut.lower, cut.upper, cut.step)]
            return containers.cut(flow, value, ends, node)
        case tree.Subscript():
            value = flow.evaluate(node.value)
            return containers.subscript(flow, value, flow.evaluate(node.index), node)
        case tree.Call():
            callee = flow.evaluate(node.func)
            return flow.call(callee, _arguments(flow, node))
        case tree.Display():
            return Seq(_spread(flow, node.items), flow.depth)
        case tree.Dict():
            return _table(flow, node)
        case tree.Comprehension():
            return _comprehension(flow, node)
        case tree.Lambda():
            span = node.span
            return statements.function(flow, node.function, f"<lambda:{span.line}:{span.column}>")
        case tree.IfExp():
            results: list[Value] = []
            conditions.choose(
                flow,
                node.test,
                lambda: results.append(flow.evaluate(node.body)),
                lambda: results.append(flow.evaluate(node.orelse)),
            )
            return join(results)
        case tree.BoolOp():
            return conditions.boolean(flow, node.op, node.values)
        case tree.Compare():
            left, right, *more = map(flow.evaluate, [node.left, *node.comparators])
            result = conditions.compare(flow, node, left, node.ops[0], right)
            return Opaque(node) if more else result
        case tree.BinOp():
            left, right = flow.evaluate(node.left), flow.evaluate(node.right)
            return conditions.arithmetic(flow, node, node.op, left, right)
        case tree.UnaryOp():
            return _unary(flow, node)
        case tree.Walrus():
            value = flow.evaluate(node.value)
            flow.assign(node.target, value)
            return value
        case tree.FString():
            return _formatted(node, [flow.evaluate(part) for part in node.parts])
        case tree.Suspend():
            return _suspend(flow, node)
    return Opaque(node)


def _formatted(node: tree.FString, parts: list[Value]) -> Value:
    for part in parts:
        if isinstance(part, Item) and (part.role, part.kinds) == ("runtime", SIZES):
            inputs.use(part)  # as in the name of a bucket
    if all(isinstance(part, Const) for part in parts):
        return Const("".join(str(constant(part)) for part in parts)[:200])
    return parts[0] if len(parts) == 1 and isinstance(parts[0], Field) else Opaque(node)


def _unary(flow: Flow, node: tree.UnaryOp) -> Value:
    value = flow.evaluate(node.operand)
    number = constant(value)
    if node.op == "not":
        return conditions.negate(value)
    if node.op == "-" and isinstance(number, (int, float)):
        return Const(-number)
    if isinstance(value, Count):
        return value
    return conditions.arithmetic(flow, node, node.op, value, NONE)


def _suspend(flow: Flow, node: tree.Suspend) -> Value:
    value = flow.evaluate(node.value) if node.value else NONE
    if node.kind == "await":
        return value
    yielded = flow.frame.yielded
    if yielded is not None:
        items = containers.items(flow, value) if node.kind == "yield from" else [value]
        containers.extend(flow, yielded, items)
    return Opaque(node)


def _spread(flow: Flow, nodes: list[tree.Expr]) -> list[Value | Many]:
    items: list[Value | Many] = []
    for node in nodes:
        if isinstance(node, tree.Starred):
            items += containers.items(flow, flow.evaluate(node.value))
        else:
            items.append(flow.evaluate(node))
    return containers.bounded(items)


def _arguments(flow: Flow, node: tree.Call) -> Arguments:
    arguments = Arguments(node, _spread(flow, node.args))
    for keyword in node.keywords:
        value = flow.evaluate(keyword.value)
        if keyword.name:
            arguments.keywords[keyword.name] = value
        elif isinstance(value, Table):
            arguments.keywords.update({str(key): each for key, each in value.entries.items()})
            if value.rest.items:
                arguments.keywords["**"] = containers.values(value.rest)
        else:
            arguments.keywords["**"] = value
    return arguments


def _table(flow: Flow, node: tree.Dict) -> Table:
    table = Table(rest=Seq([], flow.depth))
    for entry in node.entries:
        value = flow.evaluate(entry.value)
        if entry.key:
            containers.store(flow, table, flow.evaluate(entry.key), value)
        else:
            containers.update(flow, table, value)
    return table


def _comprehension(flow: Flow, node: tree.Comprehension) -> Value:
    made = Seq([], flow.depth)
    table = Table(rest=made)

    def produce() -> None:
        value = flow.evaluate(node.element)
        if node.value:
            containers.store(flow, table, value, flow.evaluate(node.value))
        else:
            inputs.use(value)
            containers.extend(flow, made, [value])

    def filtered(index: int, tests: list[tree.Expr]) -> None:
        if tests:
            conditions.choose(flow, tests[0], lambda: filtered(index, tests[1:]), lambda: None)
        elif index + 1 < len(node.clauses):
            loop(index + 1)
        else:
            produce()

    def loop(index: int) -> None:
        clause = node.clauses[index]

        def turn(value: Value) -> None:
            flow.assign(clause.target, value)
            filtered(index, clause.conditions)

        flow.each(containers.items(flow, flow.evaluate(clause.iter)), turn)

    outer = flow.frame
    with flow.within(Scope(outer.scope.module, outer.scope, outer.scope.name), outer.function):
        loop(0)
    return table if node.value else made
