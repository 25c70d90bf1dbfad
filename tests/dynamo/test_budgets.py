"""A trace ends, and says why, however much its objects take to build."""

from itertools import count

import pytest

import fxlint
from fxlint.dynamo import entry
from fxlint.evaluator.machine import Machine

TREES = """
import torch

class Tree:
    def __init__(self, source):
        self.size = 1
        for key in source:
            value = source[key]
            if isinstance(value, dict):
                self.size += Tree(value).size
            elif isinstance(value, list):
                self.size += Tree(value[0]).size
            elif isinstance(value, tuple):
                self.size += Tree(value[1]).size

class Net(torch.nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.tree = Tree(settings)

    def forward(self, a, b):
        return b.sin() * self.tree.size + a
"""
# Each class builds three of the next, and has a budget of its own for that.
LAYERS = "import torch\nclass C20:\n    size = 1\n" + "".join(
    f"class C{n}:\n    def __init__(self):\n"
    f"        self.size = {' + '.join([f'C{n + 1}().size'] * 3)}\n"
    for n in reversed(range(20))
)
USER = """
BIG = C0()
@torch.compile(backend="vendor")
def f(a, b):
    return b.sin() * BIG.size + C0().size + a
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    step = Machine.step

    def run(text, most_steps):
        taken = count()

        def counted(self):
            if next(taken) > most_steps:
                raise SystemExit("it does not end")
            step(self)

        monkeypatch.setattr(Machine, "step", counted)
        (tmp_path / "model.py").write_text(text)
        return [each for each in fxlint.check([tmp_path]).findings if each.code == "FXL001"]

    return run


def test_an_object_that_holds_more_of_its_kind_is_built_only_so_deep(check):
    (finding,) = check(TREES, 5_000)
    assert finding.orders[0].inputs == ("b", "a") and not finding.orders[0].reason


def test_budgets_within_budgets_end_with_the_trace(check, monkeypatch):
    monkeypatch.setattr(entry, "_OVERALL", (5_000, 5_000))
    (finding,) = check(LAYERS + USER, 100_000)
    assert "too much code" in " ".join(finding.notes)
