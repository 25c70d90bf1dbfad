"""Conditions are given in the names of the compiled function."""

import pytest

HELPER = """
    def mix(a, b, flip):
        if flip:  # a comment
            return b.sin() + a
        return a.sin() + b
"""

CASES = {
    "a helper's parameter": (
        "f",
        HELPER
        + """
    def f(x: Tensor, y: Tensor, causal: bool):
        return mix(x, y, causal)
    """,
        {"causal", "not causal"},
    ),
    "a name that both functions have": (
        "f",
        HELPER
        + """
    def f(x: Tensor, y: Tensor, flip: bool, causal: bool):
        return mix(x, y, flip=causal)
    """,
        {"causal", "not causal"},
    ),
    "an attribute that is passed on": (
        "M.forward",
        HELPER
        + """
    class M(nn.Module):
        def __init__(self, config):
            self.causal = config.causal

        def forward(self, x: Tensor, y: Tensor):
            return mix(x, y, self.causal)
    """,
        {"self.causal", "not self.causal"},
    ),
    "a constant and a keyword of the same name": (
        "f",
        """
    def mix(a, b, options, key):
        if options.get(key=key) == "key":
            return b.sin() + a
        return a.sin() + b

    def f(x: Tensor, y: Tensor, key: int, table):
        return mix(x, y, table, "mode")
    """,
        {"""table.get(key='mode') == "key\"""", """table.get(key='mode') != "key\""""},
    ),
    "a layer's own attribute": (
        "M.forward",
        """
    class Layer(nn.Module):
        def __init__(self, flip):
            self.flip = flip

        def forward(self, a, b):
            return b.sin() + a if self.flip else a.sin() + b

    class M(nn.Module):
        def __init__(self, flip):
            self.layer = Layer(flip)

        def forward(self, x: Tensor, y: Tensor):
            return self.layer(x, y)
    """,
        {"self.layer.flip", "not self.layer.flip"},
    ),
    **{
        f"a setting of torch's layer: {written}": (
            "M.forward",
            f"""
    class M(nn.Module):
        def __init__(self, config):
            self.layer = {written}

        def forward(self, x: Tensor):
            return self.layer(x)
    """,
            {shown, f"not {shown}"},
        )
        for written, shown in [
            ("nn.Linear(4, 4, bias=config.bias)", "config.bias"),
            ("nn.Linear(4, 4, config['bias'])", "config['bias']"),
            ("nn.LayerNorm(4, bias=config.layers % 2)", "(config.layers % 2)"),
        ]
    },
}


@pytest.mark.parametrize(("name", "source", "expected"), CASES.values(), ids=CASES)
def test_conditions(predict, name, source, expected):
    outcomes = predict(source, name).outcomes
    assert {condition for outcome in outcomes for condition in outcome.when} == expected
