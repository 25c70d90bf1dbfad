"""What is done with a graph module: reading it, rewriting it and calling it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.project import inputs, positions
from fxlint.project.capture import (
    INPUTS,
    NODES,
    OPERATIONS,
    Body,
    Capture,
    Graph,
    Item,
    Outputs,
    Replay,
)
from fxlint.project.values import Arguments, Many, Method, Opaque, Seq, Value, constant, contents
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

_CALLS = frozenset({"forward", "__call__", "run", "propagate"})
_SAME = frozenset({"eval", "train", "to", "cpu", "cuda", "float", "half", "requires_grad_"})
WEIGHT_LISTS = frozenset(
    {"parameters", "buffers", "named_parameters", "named_buffers", "state_dict"}
)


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


def _note_weights(capture: Capture, arguments: Arguments, items: list[Item]) -> None:
    """Note the example inputs that stand in for this call's own weights."""
    node = arguments.node
    if any(map(inputs.is_runtime, items)):
        capture.fed = True
        capture.frozen += [(node, item) for item in inputs.example_weights(arguments.values())]
    else:
        capture.reruns += [(node, i) for i in items if i.role == "example" and "weight" in i.kinds]
