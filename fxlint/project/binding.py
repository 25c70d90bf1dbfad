"""Bind a call's arguments to a function's parameters."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fxlint.project import attributes, containers, namespaces, positions
from fxlint.project.values import (
    Arguments,
    Class,
    Function,
    Instance,
    Many,
    Opaque,
    Seq,
    Value,
    element,
    is_open,
    join,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow


def bind(flow: Flow, function: Function, arguments: Arguments) -> dict[str, Value]:
    params, bound = function.node.params, dict[str, Value]()
    given, keywords = list(arguments.positional), dict(arguments.keywords)
    named = [p for p in params if p.positional]
    for number, param in enumerate(named):
        if not given or (isinstance(given[0], Many) and param.name in keywords):
            break
        if isinstance(given[0], Many):
            bound |= _spread(flow, function, named[number:], given[0], keywords)
            if given[0].over:
                given[0] = positions.remainder(given[0]).items[0]
            break
        bound[param.name] = element(given.pop(0))
        positions.name(bound[param.name], param.name)
    for param in params:
        if param.kind == "*":
            bound[param.name] = Seq(given, flow.depth)
        elif param.kind == "**":
            bound[param.name] = containers.keyword_table(keywords)
        elif param.name in keywords:
            bound[param.name] = keywords.pop(param.name)
        elif param.name not in bound:
            unknown = keywords.get("**")
            default = _default(flow, function, param)
            if unknown and is_open(unknown):
                # Callers are followed in their turn, and here the default speaks for the rest.
                bound[param.name] = join([*filter(None, [default]), _open(flow, function, param)])
            else:
                bound[param.name] = default if default and not unknown else Opaque(param)
    return bound


def _open(flow: Flow, function: Function, param: tree.Parameter) -> Value:
    """A parameter that no visible caller fills in. Its annotation or pytest may still tell."""
    if param.name in flow.words.names:
        fixture = namespaces.member(flow, function.scope.module, param.name, bare=True)
        if isinstance(fixture, Function) and fixture.decorated("fixture"):
            return flow.call(fixture, attributes.open_arguments(param), always=True)
    value = Opaque(param, open=True, name=param.name)

    def compute() -> Value:
        with flow.within(function.scope):
            cases = [_parametrized(flow, each, param.name) for each in function.node.decorators]
            if any(cases):
                return join(filter(None, cases))
            cls = flow.evaluate(param.annotation) if param.annotation else None
        if not isinstance(cls, Class):
            return value
        return Instance(cls, pending=attributes.open_arguments(param), open=True)

    if param.annotation or function.node.decorators:
        value.compute = compute
    return value


def _parametrized(flow: Flow, decorator: tree.Expr, name: str) -> Value | None:
    if not isinstance(decorator, tree.Call) or not decorator.func.text.endswith("parametrize"):
        return None
    names = re.findall(r"\w+", decorator.args[0].text) if len(decorator.args) > 1 else []
    if name not in names:
        return None
    rows = join(map(element, containers.items(flow, flow.force(flow.evaluate(decorator.args[1])))))
    return (
        rows if len(names) == 1 else containers.subscript(flow, rows, names.index(name), decorator)
    )


def _spread(
    flow: Flow,
    function: Function,
    params: list[tree.Parameter],
    many: Many,
    keywords: dict[str, Value],
) -> dict[str, Value]:
    """Bind named parameters to a sequence of unknown length."""
    params = [param for param in params if param.name not in keywords]
    required = [param for param in params if param.default is None]
    if many.over:
        return positions.parameters(many, function.node, params)
    if many.source:
        return {p.name: many.source.part(f"[{i}]") for i, p in enumerate(required)}
    return {
        p.name: _open(flow, function, p) if is_open(many.value) else Opaque(p) for p in required
    }


def _default(flow: Flow, function: Function, param: tree.Parameter) -> Value | None:
    if param.default and param.name not in function.defaults:
        with flow.apart(), flow.within(function.scope):
            function.defaults[param.name] = flow.evaluate(param.default)
    return function.defaults.get(param.name)
