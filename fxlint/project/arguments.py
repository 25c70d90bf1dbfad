"""Tell which of a compiled function's parameters a value stands for."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from fxlint.project import backends
from fxlint.project.capture import Capture
from fxlint.project.flow import Flow
from fxlint.project.values import (
    LIKE,
    Arguments,
    Const,
    Instance,
    Many,
    Opaque,
    Seq,
    Table,
    Value,
    options,
)
from fxlint.syntax import tree

_WEIGHT = Opaque()


@dataclass(frozen=True)
class Passed:
    """One argument of a call of a graph."""

    text: str
    names: frozenset[str]  # the inputs that it stands for; none if that cannot be told
    sure: bool = True
    made: int | None = 0  # where it was made, as an offset; None if it is one of several
    alike: bool = False  # it is not the argument itself, but has its name, shape or data


def bind(parameters: list[tree.Parameter], call: Arguments) -> dict[str, Value] | None:
    """A call's arguments by parameter, if all of them can be seen."""
    named = [p for p in parameters if p.positional]
    required = [p for p in named if p.default is None and p.name not in call.keywords]
    given: list[Value] = []
    for each in call.positional:
        if not isinstance(each, Many):
            given.append(each)
        elif each.source and each is call.positional[-1]:
            given += [each.source.part(f"[{i}]") for i in range(len(required) - len(given))]
        else:
            return None
    if "**" in call.keywords:
        return None
    bound, known = (
        dict(zip((p.name for p in named), given, strict=False)),
        {p.name for p in parameters},
    )
    for each_parameter in parameters:
        if each_parameter.kind == "*":
            bound[each_parameter.name] = Seq(list(given[len(named) :]))
        elif each_parameter.kind == "**":
            extra = {key: value for key, value in call.keywords.items() if key not in known}
            bound[each_parameter.name] = Table(dict(extra.items()))
    return bound | {key: value for key, value in call.keywords.items() if key in known}


def spell(flow: Flow, bound: dict[str, Value]) -> dict[Value, list[str]]:
    """The names, as inputs, of the arguments and of what they hold."""
    names: dict[Value, list[str]] = {}

    def add(value: Value, name: str, depth: int) -> None:
        value = flow.force(value)
        if not isinstance(value, Const):
            names.setdefault(value, []).append(name)
        steps: dict[str, Value] = {}
        if isinstance(value, Seq):
            steps = {f"[{index}]": each for index, each in enumerate(value.exact or ())}
        elif isinstance(value, Table):
            steps = {f"[{key!r}]": each for key, each in value.entries.items()}
        elif isinstance(value, Instance):
            steps = {f".{key}": each for key, each in value.attributes.items()}
        for step, each in steps.items() if depth else ():
            add(each, name + step, depth - 1)

    for name, value in bound.items():
        add(value, name, 3)
    return names


def identify(
    flow: Flow, capture: Capture, parameters: list[tree.Parameter], call: Arguments, weights: int
) -> list[Passed] | None:
    """What each argument of a call of the graph is. None if the arguments cannot be counted.

    `*model.parameters()` is taken for all of the graph's `weights`, in the right order.
    """
    compiled, call = capture.compiled, backends.worked_out(flow, call)
    # The function may also be called as it is, to compare: those calls name the values too.
    direct = [
        Arguments(each.node, each.positional[bool(compiled.instance) :], each.keywords)
        for function, each in flow.dynamo.eager_calls
        if compiled.function and function.definition is compiled.function.definition
    ]
    tables = []
    for each in [*filter(None, [capture.call]), *compiled.calls, *direct]:
        bound = bind(parameters, backends.worked_out(flow, each)) or {}
        tables.append(
            spell(flow, bound | ({"self": compiled.instance} if compiled.instance else {}))
        )
    values = _expanded(call, tables, weights)
    if values is None or "**" in call.keywords:
        return None
    found = [_identify(flow.force(value), tables, parameters) for value in values]
    found = [
        replace(each, made=None) if len(options(value)) > 1 or values.count(value) > 1 else each
        for each, value in zip(found, values, strict=True)
    ]
    # A likeness that fits several arguments says nothing about any of them.
    return [
        replace(each, names=frozenset(), sure=False)
        if each.alike and sum(other.names == each.names for other in found) > 1
        else each
        for each in found
    ]


def _expanded(
    call: Arguments, tables: list[dict[Value, list[str]]], weights: int
) -> list[Value] | None:
    values: list[Value] = []
    for each in call.positional:
        if not isinstance(each, Many):
            values.append(each)
            continue
        if each.origin == "module" and weights:
            values += [] if _WEIGHT in values else [_WEIGHT] * weights
            continue
        parts: list[Value] = []
        while each.source and any(each.source.part(f"[{len(parts)}]") in t for t in tables):
            parts.append(each.source.part(f"[{len(parts)}]"))
        if not parts:
            return None
        values += parts
    return values


def _identify(
    value: Value, tables: list[dict[Value, list[str]]], parameters: list[tree.Parameter]
) -> Passed:
    if value is _WEIGHT:
        return Passed("a weight", frozenset())
    text = _text(value)
    for table in tables:
        if names := _path(value, table):
            return Passed(text or names[0], frozenset(names))
    text = text or "an argument"
    if not isinstance(value, Opaque):
        return Passed(text, frozenset(), False)
    declared = [parameter.name for parameter in parameters]
    if value.name in declared:
        return Passed(text, frozenset({text}))
    alike = [name for name in declared if resembles(value.name or "", name)]
    sure = not alike
    origin: Value = value
    while not alike and isinstance(origin, Opaque) and origin.parent and origin.parent[1] == LIKE:
        origin = origin.parent[0]
        alike = next(filter(None, (_path(origin, table) for table in tables)), [])
    if not alike and value.shape and tables:
        known = tables[0].items()
        alike = [names[0] for each, names in known if getattr(each, "shape", None) == value.shape]
    made = value.node.offset if value.node else 0
    if len(alike) != 1:
        return Passed(text, frozenset(), False, made)
    return Passed(text, frozenset(alike), sure, made, alike=True)


def _path(value: Value, table: dict[Value, list[str]], depth: int = 8) -> list[str]:
    if len(options(value)) == 1 and value in table:
        return table[value]
    if isinstance(value, Opaque) and value.parent and value.parent[1] != LIKE and depth:
        holder, step = value.parent
        return [name + step for name in _path(holder, table, depth - 1)]
    return []


def _text(value: Value) -> str:
    if isinstance(value, Const):
        return repr(value.value)
    if not isinstance(value, Opaque):
        return ""
    text = value.name or (value.node.text if isinstance(value.node, tree.Call) else "")
    return text if len(text) <= 30 and "\n" not in text else ""


def resembles(variable: str, name: str) -> bool:
    """Whether a variable such as `new_gain` or `gain2` is named after an input."""
    wanted = re.findall(r"[^\W_]+", name.rpartition(".")[2].lower())
    words = re.findall(r"[^\W_]+", variable.lower())
    if name.endswith("]"):
        wanted = wanted[-1:]
    return bool(wanted) and set(wanted) <= {*words, *(word.rstrip("0123456789") for word in words)}
