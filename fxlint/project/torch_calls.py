"""The functions of torch that make tensors and layers, or trace and wrap a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.names.modules import External
from fxlint.project import containers
from fxlint.project.capture import Body, Graph, Item, Output
from fxlint.project.handlers import handles
from fxlint.project.values import (
    LIKE,
    WEIGHTED,
    Arguments,
    Const,
    Opaque,
    Partial,
    Seq,
    Value,
    constant,
    contents,
    element,
    is_open,
)

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

_SIZED = frozenset({"rand", "randn", "zeros", "ones", "empty", "full", "randint", "arange", "eye"})
_FACTORIES = _SIZED | {"tensor", "as_tensor", "linspace", "randperm", "from_numpy", "stack", "cat"}
# Each of these returns something that is called as the graph is.
_GRAPH_KEEPERS = frozenset(
    {"script", "trace", "freeze", "optimize_for_inference", "Interpreter", "ShapeProp"}
    | {"compile", "compile_fx", "FakeTensorProp"}
)
# These call the graph with a tuple of examples, or with a single one.
_TRACERS = frozenset({"torch.jit.trace", "torch.export.export", "torch.onnx.export"})
_WEIGHTED = (
    *("Linear", "Bilinear", "Conv", "Embedding", "LayerNorm", "BatchNorm", "GroupNorm", "RMSNorm"),
    *("MultiheadAttention", "Transformer", "PReLU"),
)


def call(flow: Flow, name: str, arguments: Arguments) -> Value | None:
    last, first, node = name.rpartition(".")[2], arguments.get(0), arguments.node
    if isinstance(first, Graph):
        if name in _TRACERS and (examples := arguments.get(1, "example_inputs", "args")):
            single = isinstance(examples, Item) or getattr(examples, "tensor", False)
            given = [examples] if single else containers.items(flow, examples)
            flow.call(first, Arguments(node, [*given]))
        if last == "make_fx":
            return Partial(External("<make_fx>"), Arguments(node, [first]))
        if last in _GRAPH_KEEPERS:
            return first
    if last == "GraphModule" and isinstance(body := arguments.get(1, "graph"), Body):
        return Graph(body.capture)
    if name.startswith("torch.Tensor.") and isinstance(first, Item):
        return flow.call(flow.attribute(first, last, node), Arguments(node))
    if any(isinstance(each, (Item, Output)) for each in arguments.values()):
        return None
    if name == f"torch.{last}" and (last in _FACTORIES or last.endswith("_like")):
        shape = first.shape if isinstance(first, Opaque) else _shape(last, arguments)
        like = last.endswith("_like") and isinstance(first, Opaque)
        parent = (first, LIKE) if like and first else None
        return Opaque(node, is_open(*arguments.values()), True, shape, parent=parent)
    if name.startswith("torch.nn.") and last[0].isupper():
        layers = [each for each in contents(arguments.values()) if isinstance(each, Opaque)]
        weighted = last.startswith(_WEIGHTED) or any(each.maker == WEIGHTED for each in layers)
        held = Seq(arguments.positional) if last == "Sequential" else None
        return Opaque(node, maker=WEIGHTED if weighted else name, layers=held)
    return None


def _shape(factory: str, arguments: Arguments) -> tuple[object, ...] | None:
    given = [*map(element, arguments.positional), *filter(None, [arguments.get(None, "size")])]
    if factory == "tensor" and given and isinstance(given[0], Seq):
        return (len(given[0].items),)
    sequences = [each for each in given if isinstance(each, Seq)]
    sizes = [element(each) for each in sequences[0].items] if sequences else given
    known = factory in _SIZED and all(isinstance(size, Const) for size in sizes)
    return tuple(map(constant, sizes)) if known else None


@handles("<make_fx>")
def _retrace(flow: Flow, arguments: Arguments) -> Value:
    graph = element(arguments.positional[0])
    flow.call(graph, Arguments(arguments.node, arguments.positional[1:]))
    return graph
