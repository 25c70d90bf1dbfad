import enum
import inspect
import re
from pathlib import Path

import pytest
import torch
from torch import nn

from fxlint.runtime import UnsupportedGraphError, describe_inputs

OFFSET = torch.ones(3)


class Key(enum.Enum):
    A = 1


def described(function, *calls, **settings):
    """The inputs of the last graph, once fetching each has been checked against Dynamo's value."""
    graphs, passed = [], []

    def backend(gm, example_inputs):
        graphs.append(describe_inputs(gm))

        def run(*values):
            passed[:] = values
            return gm(*values)

        return run

    compiled = torch.compile(function, backend=backend, **settings)
    for args in calls:
        compiled(*args)
    arguments = inspect.signature(function).bind(*calls[-1]).arguments
    for found, value in zip(graphs[-1], passed, strict=True):
        if found.kind != "local":
            torch.testing.assert_close(found.fetch(arguments), value, check_dtype=False)
    return {found.name: found.kind for found in graphs[-1]}


def test_parameters_globals_and_closures():
    weight = torch.randn(3)

    def function(x, batch, xs):
        alias = x
        return alias * weight + OFFSET + batch["a"] + xs[1]

    args = torch.randn(3), {"a": torch.randn(3)}, [torch.randn(3), torch.randn(3)]
    assert described(function, args) == {
        "x": "parameter",
        "closure:weight": "closure",
        "global:OFFSET": "global",
        "batch['a']": "parameter",
        "xs[1]": "parameter",
    }


def test_a_helper_s_closure():
    def make(scale):
        return lambda t: t * scale

    helper = make(torch.randn(3))
    found = described(lambda x: helper(x), (torch.randn(3),))
    assert found == {"x": "parameter", "closure:scale": "closure"}


def test_a_key_that_is_not_a_literal():
    found = described(lambda d: d[Key.A] + 1, ({Key.A: torch.randn(3)},))
    assert list(found.values()) == ["parameter"]


def test_weights_are_state():
    class Tower(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList([nn.Linear(3, 3, bias=False)])

        def forward(self, x):
            return self.layers[0](x)

    found = described(Tower.forward, (Tower(), torch.randn(3)))
    assert found in ({"x": "parameter"}, {"x": "parameter", "self.layers[0].weight": "state"})


def test_a_class_attribute_is_state():
    class Shifted(nn.Module):
        offset = torch.ones(3)

        def forward(self, x):
            return x + self.offset

    found = described(Shifted.forward, (Shifted(), torch.randn(3)))
    assert list(found.values()) in (["parameter"], ["parameter", "state"])


def test_sizes_and_numbers_that_changed():
    found = described(lambda x, n: x * n, (torch.randn(3), 2), (torch.randn(4), 5))
    assert found == {"size:x[0]": "size", "x": "parameter", "scalar:n": "scalar"}


def test_a_float_under_dynamic_shapes():
    found = described(lambda x, scale: x * scale, (torch.randn(()), 0.3), dynamic=True)
    assert found in ({"x": "parameter"}, {"x": "parameter", "scalar:scale": "scalar"})


def test_a_reassigned_parameter_is_a_local_after_a_break():
    def function(x, y):
        x = x + 1
        torch._dynamo.graph_break()
        return x * y

    assert described(function, (torch.randn(3), torch.randn(3))) == {"x": "local", "y": "parameter"}


def test_a_graph_can_be_described_after_its_compile():
    kept = []
    backend = lambda gm, example_inputs: kept.append(gm) or gm.forward  # noqa: E731
    torch.compile(lambda x, y: x + y.sin(), backend=backend)(torch.randn(3), torch.randn(3))
    assert [(i.name, i.parameter) for i in describe_inputs(kept[0])] == [("y", "y"), ("x", "x")]


def test_other_graphs_raise():
    with pytest.raises(UnsupportedGraphError, match="`x` has no Dynamo source"):
        describe_inputs(torch.fx.symbolic_trace(lambda x: x + 1))
    with pytest.raises(TypeError, match="not Linear"):
        describe_inputs(nn.Linear(1, 1))


def test_the_examples_in_the_manual():
    manual = Path(__file__).parents[2] / "docs" / "runtime.md"
    examples = re.findall(r"```python\n(.*?)```", manual.read_text(encoding="utf-8"), re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        exec(example, {"__name__": "example"})
