"""What statements do to the flow."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fxlint.project import attributes, conditions, containers, inputs, namespaces, positions
from fxlint.project.capture import SIZES, Count, Graph, Output, Outputs, Test
from fxlint.project.values import (
    NONE,
    Arguments,
    Class,
    Const,
    Function,
    Instance,
    Many,
    Opaque,
    Scope,
    Seq,
    Value,
    contents,
    element,
    join,
    options,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

_EXPECTS = re.compile(r"\b(?:raises|assertRaises\w*)\(")
_SWALLOWS = re.compile(r"\b(?:AttributeError|TypeError|Exception|BaseException)\b")


def execute(flow: Flow, node: tree.Stmt) -> None:
    match node:
        case tree.ExprStmt():
            flow.evaluate(node.value)
        case tree.Assign(value=tree.Expr() as source):
            value = flow.evaluate(source)
            for target in node.targets:
                assign(flow, target, value)
            if isinstance(value, (Outputs, Output)) and flow.frame.loops:
                value.capture.chained |= not _names(source).isdisjoint(_names(*node.targets))
        case tree.AugAssign():
            _update(flow, node)
        case tree.Return():
            value = flow.evaluate(node.value) if node.value else NONE
            flow.frame.returned += [_returned(each, node) for each in options(value)]
            flow.frame.exit = "return"
        case tree.Raise():
            if node.exception and flow.dynamo.compiling:
                _throw(flow, flow.evaluate(node.exception))
            flow.frame.exit = "raise"
        case tree.Jump(kind="break" | "continue" as kind):
            flow.frame.exit = kind
        case tree.Delete(target=tree.Subscript() as target):
            containers.splice(flow, flow.evaluate(target.value), target.index.text == ":", [])
        case tree.Assert():
            _assert(flow, node)
        case tree.Declare():
            flow.frame.scope.declared.update(dict.fromkeys(node.names, node.kind))
        case tree.Import():
            namespaces.imported(flow, node)
        case tree.If():
            _if(flow, node)
        case tree.For():
            flow.each(containers.items(flow, flow.evaluate(node.iter)), partial(_turn, flow, node))
            flow.execute(node.orelse)
        case tree.While():
            flow.evaluate(node.test)
            flow.each([Many(NONE)], lambda _: flow.execute(node.body))
        case tree.With():
            _with(flow, node)
        case tree.Try():
            _try(flow, node)
        case tree.Match():
            subject = flow.evaluate(node.subject)
            _match(flow, subject, node.cases)
        case tree.Function():
            value = function(flow, node)
            namespaces.store(flow, node.name.id, namespaces.decorate(flow, value, node.decorators))
        case tree.Class():
            _class(flow, node)


def _names(*nodes: tree.Expr) -> set[str]:
    return {each.id for each in tree.walk(*nodes) if isinstance(each, tree.Name)}


def _returned(value: Value, node: tree.Return) -> Value:
    return replace(value, node=node) if isinstance(value, Output) and not value.node else value


def _update(flow: Flow, node: tree.AugAssign) -> None:
    old, value = flow.evaluate(node.target), flow.evaluate(node.value)
    if isinstance(old, Seq) and node.op == "+":
        containers.extend(flow, old, containers.items(flow, value))
        return
    new = conditions.arithmetic(flow, node, node.op, old, value)
    if flow.loops and isinstance(new, Const):
        counting = new == value == Const(1)
        new = positions.length(Seq([flow.repeated(value)]), node) if counting else Opaque(node)
    assign(flow, node.target, new)


def _turn(flow: Flow, node: tree.For, value: Value) -> None:
    assign(flow, node.target, value)
    flow.execute(node.body)


def _assert(flow: Flow, node: tree.Assert) -> None:
    condition = flow.evaluate(node.test)
    flow.assume(condition, True)
    if isinstance(condition, Test):
        inputs.screen(condition, True)
    elif isinstance(condition, Count):
        positions.require_length(condition, True)


def _if(flow: Flow, node: tree.If) -> None:
    def body() -> None:
        names, loop = flow.frame.scope.names, flow.repeated(NONE)
        if flow.frame.loops and loop.over and "node" not in loop.kinds and _runs_once(node):
            for name, value in positions.first_match(loop, names, node.body[0]).items():
                flow.put(names, name, value)
        flow.execute(node.body)

    conditions.choose(flow, node.test, body, lambda: flow.execute(node.orelse))


def _runs_once(node: tree.If) -> bool:
    """Whether its body ends the loop, or fills the variable that its test wants empty."""
    last = node.body[-1]
    if isinstance(last, tree.Assign):
        return f"{last.targets[0].text} is None" in node.test.text
    return isinstance(last, tree.Return) or (isinstance(last, tree.Jump) and last.kind == "break")


def _with(flow: Flow, node: tree.With) -> None:
    dynamo = flow.dynamo
    before = dict(dynamo.chosen), dict(dynamo.config)
    swallows = False
    for item in node.items:
        value = flow.evaluate(item.manager)
        swallows |= "suppress" in item.manager.text and bool(_SWALLOWS.search(item.manager.text))
        if isinstance(value, Instance):
            entered = flow.call(flow.attribute(value, "__enter__", item), Arguments(item))
            value = flow.force(entered) if item.target else entered
        if item.target:
            assign(flow, item.target, value)
    changed = before != (dynamo.chosen, dynamo.config)
    expects = any(_EXPECTS.search(item.manager.text) for item in node.items)
    flow.protected += swallows
    flow.excused += expects
    flow.execute(node.body)
    flow.excused -= expects
    flow.protected -= swallows
    if changed:
        dynamo.chosen, dynamo.config = before


def _throw(flow: Flow, error: Value) -> None:
    """A backend may hand its graph out in an exception, which Dynamo may wrap in another."""
    if isinstance(error, Instance) and any(isinstance(v, Graph) for v in contents([error])):
        error.attributes["inner_exception"] = flow.dynamo.thrown = error


def _try(flow: Flow, node: tree.Try) -> None:
    swallows = any(
        (handler.type is None or _SWALLOWS.search(handler.type.text))
        and not isinstance(handler.body[-1], tree.Raise)
        for handler in node.handlers
    )

    def attempt() -> None:
        flow.protected += swallows
        flow.execute(node.body)
        flow.protected -= swallows
        flow.execute(node.orelse)

    # The body is taken to succeed; a handler is read for what it does, and its stores are dropped.
    def handle(handler: tree.Handler) -> None:
        flow.execute(handler.body)
        flow.frame.exit = "raise"

    for handler in node.handlers:
        flow.branch(partial(handle, handler), lambda: None)
    attempt()
    if node.handlers and not flow.dynamo.compiling and (error := flow.dynamo.thrown):
        handler, flow.dynamo.thrown, flow.frame.exit = node.handlers[0], None, None
        if handler.target:
            assign(flow, handler.target, error)
        flow.execute(handler.body)
    exit, flow.frame.exit = flow.frame.exit, None
    flow.execute(node.final)
    flow.frame.exit = flow.frame.exit or (None if exit == "raise" and node.handlers else exit)


def _match(flow: Flow, subject: Value, cases: list[tree.Case]) -> None:
    if not cases:
        return
    case, pattern = cases[0], cases[0].pattern
    alternatives = pattern.patterns if pattern.kind == "or" else [pattern]
    values = [flow.evaluate(each.value) for each in alternatives if each.value]
    condition: Value = Opaque()
    if values and alternatives[0].kind == "class":
        condition = inputs.instance_test(subject, Seq(list(values))) or condition
    elif values:
        condition = conditions.compare(flow, pattern, subject, "in", Seq(list(values)))

    def matched() -> None:
        for each in tree.walk(pattern):
            if isinstance(each, tree.Pattern) and each.target:
                part = (
                    Output(subject.capture, None) if isinstance(subject, Outputs) else Opaque(each)
                )
                whole = each is pattern and (not each.patterns or each.kind == "or")
                assign(flow, each.target, subject if whole else part)
        flow.execute(case.body)

    conditions.decide(flow, condition, matched, lambda: _match(flow, subject, cases[1:]))


def function(flow: Flow, node: tree.Function, name: str | None = None) -> Function:
    scope = flow.frame.scope
    value = Function(node, scope, name or _qualified(scope, node.name.id))
    value.defaults = {p.name: flow.evaluate(p.default) for p in node.params if p.default}
    return value


def _qualified(scope: Scope, name: str) -> str:
    return f"{scope.name}.{name}" if scope.name else name


def _class(flow: Flow, node: tree.Class) -> None:
    outer = flow.frame.scope
    cls = Class(node, outer, _qualified(outer, node.name.id))
    cls.bases = [flow.evaluate(base) for base in node.bases]
    with flow.within(Scope(outer.module, outer, cls.name, cls.attributes)):
        for statement in node.body:
            if isinstance(statement, tree.Function):
                method = function(flow, statement)
                method.scope, method.owner = outer, cls
                decorated = namespaces.decorate(flow, method, statement.decorators)
                cls.attributes[statement.name.id] = decorated
            else:
                flow.execute([statement])
    namespaces.store(flow, node.name.id, namespaces.decorate(flow, cls, node.decorators))


def assign(flow: Flow, target: tree.Expr, value: Value) -> None:
    match target:
        case tree.Name():
            if isinstance(value, Opaque):
                value.name = value.name or target.id
            positions.name(value, target.id)
            if isinstance(value, (Const, Count)) and (seen := flow.repeated(value)).over:
                seen.over.screened |= seen.kinds == SIZES  # a flag that there are sizes
            scope = flow.frame.scope
            shared = target.id in scope.declared
            namespaces.store(flow, target.id, keep(flow, value, target) if shared else value)
        case tree.Attribute():
            holder = flow.evaluate(target.value)
            attributes.store(flow, holder, target.attr, keep(flow, value, target), target)
        case tree.Subscript(index=tree.Slice()):
            holder, new = flow.evaluate(target.value), containers.items(flow, value)
            containers.splice(flow, holder, target.index.text == ":", new)
        case tree.Subscript():
            holder, key = flow.evaluate(target.value), flow.evaluate(target.index)
            containers.store(flow, holder, key, keep(flow, value, target))
        case tree.Display():
            _unpack(flow, target, value)
        case tree.Starred():
            assign(flow, target.value, value)


def keep(flow: Flow, value: Value, target: tree.Node) -> Value:
    """A value that is stored where it outlives the frame, overwriting what was there."""
    inputs.use(value)
    if isinstance(value, Graph) and flow.dynamo.compiling:
        value.capture.kept = True
        # A store under a condition, such as `if self.graph is None`, keeps the first graph.
        return replace(value, which="first" if flow.frame.tested else "last")
    return value


def _unpack(flow: Flow, target: tree.Display, value: Value) -> None:
    targets = target.items
    rows = [_unpacked(flow, target, each) for each in options(value) if each != NONE]
    for index, each in enumerate(targets):
        assign(flow, each, join(row[index] for row in rows))


def _unpacked(flow: Flow, target: tree.Display, value: Value) -> list[Value]:
    count = len(target.items)
    star = next((i for i, each in enumerate(target.items) if isinstance(each, tree.Starred)), None)
    if isinstance(value, Outputs):
        return [Opaque() if i == star else Output(value.capture, None) for i in range(count)]
    if isinstance(value, Opaque) and star is None:
        return [containers.subscript(flow, value, i, target) for i in range(count)]
    items = containers.items(flow, value)
    sequence = Seq(items)
    if sequence.uniform and sequence.uniform.over:
        return positions.unpack(sequence.uniform, target, star)
    if star is None:
        if sequence.exact is not None and len(items) == count:
            return sequence.exact
        return [containers.subscript(flow, sequence, i, target) for i in range(count)]
    after = count - star - 1
    if sequence.exact is not None and len(items) >= count - 1:
        known, end = sequence.exact, len(items) - after
        return [*known[:star], Seq(items[star:end], flow.depth), *known[end:]]
    anything = join(map(element, items))
    return [Seq([Many(anything)]) if i == star else anything for i in range(count)]
