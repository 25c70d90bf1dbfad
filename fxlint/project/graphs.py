"""What is done with a graph module: reading it, rewriting it and calling it."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.project import inputs, positions, settings
from fxlint.project.capture import (
    INPUTS,
    NODES,
    OPERATIONS,
    Body,
    Capture,
    Field,
    Graph,
    Item,
    Output,
    Outputs,
    Replay,
)
from fxlint.project.values import (
    Arguments,
    Function,
    Many,
    Method,
    Opaque,
    Seq,
    Value,
    constant,
    contents,
    is_open,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

_CALLS = frozenset({"forward", "__call__", "run", "propagate"})
_SAME = frozenset({"eval", "train", "to", "cpu", "cuda", "float", "half", "requires_grad_"})
WEIGHT_LISTS = frozenset(
    {"parameters", "buffers", "named_parameters", "named_buffers", "state_dict"}
)
# These want a tensor, and raise on a size.
_WANT_TENSORS = frozenset({"clone", "numel", "to_dlpack", "from_dlpack", "detach", "isnan"})
_LOGS = frozenset({"print", "repr", "debug", "info", "warning", "error"})
_MATCHERS = ("re", "fnmatch")


def attribute(value: Graph | Body, name: str) -> Value:
    if isinstance(value, Body):
        if name == "nodes":
            return positions.all_inputs(Item(value.capture, "node", NODES))
        return Graph(value.capture) if name == "owning_module" else Method(value, name)
    if name in _CALLS:
        return value
    return Body(value.capture) if name == "graph" else Method(value, name)


def method(receiver: Graph | Body, name: str, arguments: Arguments) -> Value:
    capture, first = receiver.capture, arguments.get(0)
    if name in _SAME:
        return receiver
    if name in WEIGHT_LISTS:
        return Seq([Many(Opaque(), origin="graph")])
    if name == "find_nodes":
        placeholders = constant(arguments.get(None, "op")) == "placeholder"
        return positions.all_inputs(Item(capture, "node", INPUTS if placeholders else OPERATIONS))
    if name == "output_node":
        return Item(capture, "node", OPERATIONS)
    if name in ("register_buffer", "register_parameter"):
        store(receiver, name, arguments.get(1, "tensor", "param") or Opaque(), arguments.node)
    elif name == "erase_node" and isinstance(first, Item):
        inputs.rewrite(first)
    elif name == "placeholder" or constant(first) == "placeholder":
        capture.inputs_rewritten = True
    elif name == "output":
        capture.outputs_rewritten = True
    elif name == "set_codegen":
        capture.inputs_rewritten = capture.outputs_rewritten = True
    return Opaque(arguments.node)


def store(holder: Graph | Body | Item, name: str, value: Value, node: tree.Node) -> None:
    capture = holder.capture
    if isinstance(holder, Item):
        if holder.role != "node":
            capture.refreshed |= name == "data"
        elif name == "op":
            inputs.rewrite(holder)
        elif name == "args":
            capture.outputs_rewritten = True
    elif name in ("graph", "_codegen", "forward"):
        capture.inputs_rewritten = capture.outputs_rewritten = True
    else:
        capture.frozen += [(node, item) for item in inputs.example_weights([value])]


def call(flow: Flow, graph: Graph, arguments: Arguments) -> Value:
    capture, given = graph.capture, arguments.values()
    if graph.boxed and isinstance(box := arguments.get(0), Seq):
        arguments = Arguments(arguments.node, box.items)
    items = [each for each in contents(given) if isinstance(each, Item)]
    for position, each in enumerate(arguments.positional):
        in_place = (position, position - len(arguments.positional))
        if isinstance(each, Item) and (each.position not in in_place or each.copied):
            inputs.use(each)
    positions.require_exactly(arguments.positional)
    if flow.dynamo.running:
        _note_weights(capture, arguments, items)
    if not items and not flow.excused:
        capture.replays.append(Replay(graph, arguments, flow.depth > len(flow.loops)))
    return Outputs(capture)


def _is_runtime(value: Value) -> bool:
    return isinstance(value, Item) and value.role == "runtime"


def _note_weights(capture: Capture, arguments: Arguments, items: list[Item]) -> None:
    """Note the example inputs that stand in for this call's own weights."""
    node = arguments.node
    if any(map(_is_runtime, items)):
        capture.fed = True
        capture.frozen += [(node, item) for item in inputs.example_weights(arguments.values())]
    else:
        capture.reruns += [(node, i) for i in items if i.role == "example" and "weight" in i.kinds]


def _is_thunk(value: Value) -> bool:
    definition = value.definition if isinstance(value, Function) else None
    return isinstance(definition, tree.Function) and not definition.params


def unknown_call(flow: Flow, name: str | None, arguments: Arguments) -> Value:
    """A call that we cannot follow; `name` is the callee's, if it is imported from outside."""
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
    if running and not harmless and any(_is_runtime(each) for each in contents(given)):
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
