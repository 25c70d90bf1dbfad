"""A test of torch's version is decided for each release, in whichever file it stands."""

import pytest

import fxlint

COMPAT = """
import torch
from packaging import version

if {test}:
    def swaps():
        return True
else:
    def swaps():
        return False
"""
MODEL = """
from torch import Tensor
from compat import swaps

def f(x: Tensor, y: Tensor):
    return y.sin() + x if swaps() else x.sin() + y
"""


def orders(tmp_path, test):
    (tmp_path / "compat.py").write_text(COMPAT.format(test=test))
    (tmp_path / "model.py").write_text(MODEL)
    found = {r: fxlint.predict(tmp_path / "model.py", "f", torch=r) for r in ("2.9", "2.10")}
    return [{outcome.inputs for outcome in each.outcomes} for each in found.values()]


@pytest.mark.parametrize(
    "test",
    [
        'torch.__version__ >= "2.10"',
        'version.parse(torch.__version__.split("+")[0]) >= version.parse("2.10")',
        'version.parse(torch.__version__.partition("+")[0]).minor > 9',
        'int(torch.__version__.split(".")[0]) >= 2 and int(torch.__version__.split(".")[1]) >= 10',
        'int(torch.__version__.split(".")[1]) != 9',
        'int(torch.__version__.split(".")[1]) in (10, 11)',
    ],
)
def test_each_release_gets_its_own_definition(tmp_path, test):
    assert orders(tmp_path, test) == [{("x", "y")}, {("y", "x")}]


@pytest.mark.parametrize("test", ['torch.__version__.split(".")[1] >= "10"', "elsewhere.FAST"])
def test_any_other_test_leaves_both_open(tmp_path, test):
    assert orders(tmp_path, test) == [{("x", "y"), ("y", "x")}] * 2
