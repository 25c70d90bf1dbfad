"""What a call that we cannot follow may do with a graph, its inputs and its outputs."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.project import inputs, settings
from fxlint.project.capture import Body, Field, Graph, Item, Output
from fxlint.project.values import Arguments, Function, Opaque, Value, contents, is_open
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

# These want a tensor, and raise on a size.
_WANT_TENSORS = frozenset({"clone", "numel", "to_dlpack", "from_dlpack", "detach", "isnan"})
_LOGS = frozenset({"print", "repr", "debug", "info", "warning", "error"})
_MATCHERS = ("re", "fnmatch")


def _is_thunk(value: Value) -> bool:
    definition = value.definition if isinstance(value, Function) else None
    return isinstance(definition, tree.Function) and not definition.params


def call(flow: Flow, name: str | None, arguments: Arguments) -> Value:
    """`name` is the callee's, if it is imported from outside."""
    node, given = arguments.node, arguments.values()
    package, last = (name or "").partition(".")[0], (name or "").rpartition(".")[2]
    if not name and isinstance(node, tree.Call) and isinstance(node.func, tree.Attribute):
        last = node.func.attr  # a method of an object that we do not know
        if last in ("setattr", "patch", "object"):  # as on pytest's `monkeypatch` and `mocker`
            settings.mock(flow, arguments)
    harmless = package in sys.stdlib_module_names or package == "fxlint" or last in _LOGS
    result: Value = Opaque(node, is_open(*given), maker=name)
    if not flow.curious:
        return result
    for each in contents(given, 2):
        if isinstance(each, (Graph, Body)) and not harmless:
            each.capture.handed_over = each.capture.handed_over or node
    if last == "_foreach_copy_" and flow.dynamo.running:
        flow.dynamo.running.refreshed = True
    running = flow.dynamo.running
    if running and not harmless and any(inputs.is_runtime(each) for each in contents(given)):
        running.frozen += [(node, item) for item in inputs.example_weights(given)]
    for each in given:
        if _is_thunk(each) and any(capture.kept for capture in flow.dynamo.captures):
            flow.call(each, Arguments(node))  # as a timer or a thread would
        if isinstance(each, Field) and package in _MATCHERS:
            inputs.test_name(each, given, node)
        if isinstance(each, Output) and package in ("torch", "numpy"):
            result = each
    items = [each for each in given if isinstance(each, Item)]
    if not items or last in _LOGS:
        return result
    item = items[0]
    inputs.use(item)
    if item.role in ("example", "runtime"):
        strict = package == "torch" and (last.endswith("_like") or last in _WANT_TENSORS)
        if strict or last == "from_tensor":
            inputs.as_tensor(flow, item, node)
        if last in ("equal", "allclose") and len(items) > 1:
            item.capture.refreshed = True
        if inputs.example_weights([item]) and not last.endswith("_like") and not harmless:
            return replace(item, copied=True)
    return inputs.trusted(item) if not harmless else result
