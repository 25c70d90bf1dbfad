"""What a compile site shows: the model, the call and Dynamo's settings."""

import textwrap

import pytest

from benchmarks.accuracy import models

TUNED = models.MODELS / "tuned"
HEADER = "import torch\nfrom torch import nn\nfrom probe import backend\n"
# A model library in miniature, which does what the large ones do.
LIBRARY = """
import inspect
from collections import OrderedDict
import torch
from packaging import version
from torch import nn

class Makers(OrderedDict):
    def __getitem__(self, key):
        return super().__getitem__(key)()

ACTIVATIONS = Makers({"relu": nn.ReLU, "prelu": nn.PReLU})
LOSSES = {}
LOSSES["shifted"] = lambda logits, labels: labels.roll(1) * logits

def passed_on(function):
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)
    return wrapper

class TinyConfig:
    aliases = {"layers": "depth"}
    def __init__(self, depth=3, act="relu", tied=True):
        self.depth, self.act, self.tied = depth, act, tied
    def __getattribute__(self, key):
        return super().__getattribute__(type(self).aliases.get(key, key))

class Tiny(nn.Module):
    def __init__(self, config: TinyConfig):
        super().__init__()
        self.embed, self.head = nn.Embedding(8, 8), nn.Linear(8, 8, bias=False)
        self.blocks = nn.ModuleList(nn.Linear(8, 8, bias=False) for _ in range(config.layers))
        self.act, self.config = ACTIVATIONS[config.act], config
        self.tie()
    def tie(self):
        for module in self.modules():
            if module is self.head and self.config.tied:
                module.weight = self.embed.weight
    @classmethod
    @passed_on
    def from_pretrained(cls, path):
        return torch.load(path)
    def forward(self, ids, labels=None, mask=None):
        x = self.embed(ids)
        if version.parse(torch.__version__) >= version.parse("2.10") and mask is not None:
            x = x * mask
        for block in self.blocks:
            if self.training and torch.rand([]) < 0.1:
                continue
            x = self.act(block(x))
        loss = self.head(x) if labels is None else LOSSES["shifted"](self.head(x), labels)
        return loss if mask is None else loss * mask
"""
IDS = "torch.randint(8, (2, 8))"
CALL = f"torch.compile(model, backend=backend)({IDS}, labels={IDS}, mask=torch.rand(8))"


@pytest.fixture
def outcomes(tmp_path):
    (tmp_path / "site/tiny").mkdir(parents=True)
    (tmp_path / "site/tiny/__init__.py").write_text(LIBRARY)

    def run(source, torch="2.13"):
        (tmp_path / "script.py").write_text(HEADER + textwrap.dedent(source))
        return models.listed_site(tmp_path / "script.py", torch, tmp_path / "site")["outcomes"]

    return run


def brief(outcome):
    return " ".join(outcome["inputs"]).replace("self.", "").replace(".weight", "")


@pytest.mark.parametrize("name", [n for n in models.recorded(TUNED, "2.13") if n[:3] == "app"])
def test_a_recorded_model_is_predicted_in_full(name):
    site = models.listed_site(TUNED / "cases" / f"{name}.py", "2.13", None)
    marks = models.judge(site, models.recorded(TUNED, "2.13")[name])
    assert {key for key, holds in marks.items() if not holds} <= {"false", "invented"}
    assert not marks.get("false")
    assert not marks.get("invented")


@pytest.mark.parametrize(
    ("config", "torch", "inputs"),
    [
        ("depth=2", "2.13", "embed ids mask blocks[0] blocks[1] labels"),
        ("depth=2", "2.9", "embed ids blocks[0] blocks[1] labels mask"),
        ("1, 'prelu', tied=False", "2.13", "embed ids mask blocks[0] act labels head"),
    ],
)
def test_a_librarys_model_is_built_as_the_site_shows(outcomes, config, torch, inputs):
    source = f"from tiny import Tiny, TinyConfig\nmodel = Tiny(TinyConfig({config})).eval()\n{CALL}"
    (outcome,) = outcomes(source, torch)
    assert (brief(outcome), outcome["reason"], outcome["graph_break"]) == (inputs, None, None)


def test_the_mode_decides_a_break(outcomes):
    (outcome,) = outcomes(f"import tiny\nmodel = tiny.Tiny(tiny.TinyConfig())\n{CALL}")
    assert "a branch on a tensor's value" in outcome["graph_break"]["message"]


def test_a_loaded_model_has_its_classs_defaults_and_says_so(outcomes):
    (outcome,) = outcomes(f"from tiny import Tiny\nmodel = Tiny.from_pretrained('x')\n{CALL}")
    assert brief(outcome) == "embed ids mask blocks[0] blocks[1] blocks[2] labels"
    assert "its class's defaults are assumed" in outcome["reason"]


def test_layers_of_unknown_number_are_said_to_repeat(outcomes):
    source = "import sys, tiny\nmodel = tiny.Tiny(tiny.TinyConfig(len(sys.argv))).eval()\n"
    assert "these layers repeat" in outcomes(source + CALL)[0]["reason"]


FUNCTION = """
def helper(a, b): return b.sin() - a * b.sum().item()
def f(x, y): return helper(x.cos(), y)
x, y = torch.rand(3), torch.rand(3)
{}
torch.compile(f, backend=backend)(x, y)
"""
CAPTURE = "torch.compiler.config.capture_scalar_outputs = True\n"


@pytest.mark.parametrize(
    ("setting", "torch", "inputs", "breaks"),
    [
        ("", "2.13", "x", True),
        (CAPTURE, "2.13", "x y", False),
        ("torch.compiler.allow_in_graph(helper)", "2.13", "x y", False),
        ("torch.compiler.assume_constant_result(helper)", "2.13", "x", False),
        (CAPTURE + "helper = torch.compiler.disable(helper)", "2.13", "x", True),
        (CAPTURE + "torch._dynamo.mark_static_address(y)", "2.8", "x", False),
        (CAPTURE + "torch._dynamo.mark_static_address(y)", "2.13", "x y", False),
        (CAPTURE + "torch._dynamo.mark_static_address(y, guard=True)", "2.13", "x", False),
        (CAPTURE + "torch._dynamo.config.recompile_limit = 64", "2.13", "x y", False),
    ],
)
def test_a_setting_changes_the_graph(outcomes, setting, torch, inputs, breaks):
    (outcome,) = outcomes(FUNCTION.format(setting), torch)
    assert (brief(outcome), bool(outcome["graph_break"])) == (inputs, breaks)
    assert outcome["reason"] is None


def test_a_setting_that_is_not_modelled_makes_a_guess(outcomes):
    (outcome,) = outcomes(FUNCTION.format("torch._dynamo.config.nested_graph_breaks = True"))
    assert "`nested_graph_breaks` is not modelled" in outcome["reason"]


def test_one_tensor_passed_twice_is_one_input(outcomes):
    source = "x = torch.rand(3)\ntorch.compile(lambda a, b: a + b.sin(), backend=backend)(x, x)"
    assert [brief(each) for each in outcomes(source)] == ["b"]


def test_what_is_done_to_a_model_before_the_call_counts(outcomes):
    source = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.cache = nn.Sequential(nn.BatchNorm1d(3, affine=False)), None
        def set_up(self, size):
            self.register_buffer("filled", torch.zeros(size))
            self.cache = size
        def forward(self, x):
            return self.body(x) + self.filled if self.cache else x
    model = Net()
    model.set_up(3)
    model.body.eval()
    torch.compile(model, backend=backend)(torch.rand(2, 3))
    """
    (outcome,) = outcomes(source)
    assert brief(outcome) == "x body[0].running_mean body[0].running_var filled"


@pytest.mark.parametrize(
    ("child", "made", "inputs"),
    [
        ("pass", "Base(True)", "y x"),
        ("pass", "Child(False)", "x y"),
        ("def __init__(self, keep): super().__init__(not keep)", "Child(False)", "y x"),
        ("def mix(self, a, b): return b - a", "Child(False)", "y x"),
    ],
)
@pytest.mark.parametrize("is_local", [True, False])
def test_a_class_in_a_function_is_made_as_the_site_shows(outcomes, is_local, child, made, inputs):
    base = """
        class Base(nn.Module):
            def __init__(self, flip):
                super().__init__()
                self.flip = flip
            def mix(self, a, b): return a - b
            def forward(self, x, y): return y - x if self.flip else self.mix(x, y)
    """
    source = f"""{"" if is_local else textwrap.dedent(base)}
def test():{textwrap.indent(textwrap.dedent(base), "    ") if is_local else ""}
    class Child(Base):
        {child}
    torch.compile({made}, backend=backend)(torch.ones(2), torch.ones(2))
"""
    assert [brief(each) for each in outcomes(source)] == [inputs]
