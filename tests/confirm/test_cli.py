"""`--confirm` from the command line, on the torch that runs the tests."""

import json
import venv

import pytest

from fxlint.dynamo.profiles import Behaviour, known_release
from tests.engine.support import EXPOSED, MODEL, project

__all__ = ["project"]

torch = pytest.importorskip("torch")
RELEASE = known_release(torch.__version__)

# Both founding cases as their users had them: scripts that crash on import where the bug is.
FOUNDING = """\
import torch
import torch.nn.functional as F


def alias(image, kernel, offset):
    filters = kernel
    return F.conv2d(image, filters, offset)


def upgrade(x, y):
    return torch.matmul(x, y)


def graph_of(function, inputs):
    found = []

    def keep(gm, example_inputs):
        found.append(gm)
        return gm

    torch.compile(function, backend=keep)(*inputs)
    return found[0]


image, kernel, offset = torch.randn(2, 3, 5, 5), torch.randn(7, 3, 2, 2), torch.randn(7)
graph_of(alias, [image, kernel, offset])(image, kernel, offset)
x, y = torch.randn(2, 3), torch.randn(3, 4)
graph_of(upgrade, [x, y])(x, y)
"""


def test_the_founding_cases(project):
    result = project.write({"bug.py": FOUNDING}).run("--confirm", "--output-format", "json")
    found = {f["symbol"]: f for f in json.loads(result.out)["findings"] if f["code"] < "FXL100"}
    cases = {"alias": Behaviour.STORE_REALIZES, "upgrade": Behaviour.TORCH_CALLS_REVERSED}
    for name, cause in cases.items():
        (seen,) = found[name]["confirm"]
        assert (seen["arguments_from"], seen["contradicts"]) == ("call-site", False)
        if RELEASE in cause.releases:
            assert (seen["verdict"], seen["replay"]) == ("confirmed", "raises")
        else:
            assert seen["verdict"] == "refuted"
            assert seen["reason"].endswith(f"is predicted on torch {cause.releases[0]}-2.8")
    assert result.status == 1


def test_a_fix_is_tried_before_it_is_made(project):
    project.write({"model.py": EXPOSED + "print('noise')\n"})
    result = project.run("--confirm", "--fix")
    assert f"`attend` on torch {RELEASE}: the fix held" in result.out
    assert "the graph takes (query, key)" in result.out
    assert (result.status, result.err, "noise" in result.out) == (0, "", False)
    assert b"is None" in project.read("model.py")


def test_json_says_whether_the_fix_held(project):
    (fixed,) = project.write({"model.py": EXPOSED}).report("--confirm", "--fix")["fixed"]
    held = {check["title"]: check["held"] for check in fixed["confirm"][0]["fixes"]}
    assert held[fixed["fixes"][0]["title"]] is True


def test_a_refuted_finding_stays_but_stops_failing(project):
    model = EXPOSED.replace("query @ key.T", "query * key.sum()")
    examples = """\
import torch
from model import attend
EXAMPLES = {"attend": lambda: ((2.0, torch.ones(2)), {}), "typo": lambda: ((), {})}
"""
    project.write({"model.py": model, "examples.py": examples})
    flags = ("--confirm", "--examples", "examples.py", "--torch", RELEASE)
    result = project.run("model.py", *flags, "--output-format", "json")
    (finding,) = json.loads(result.out)["findings"]
    assert (result.status, finding["confirm"][0]["verdict"]) == (0, "refuted")
    assert "EXAMPLES has `typo`" in result.err


def test_a_notebook(project):
    cells = [
        {"cell_type": "code", "source": text}
        for text in ("%time 1\n" + MODEL, EXPOSED[len(MODEL) :])
    ]
    result = project.write({"model.ipynb": json.dumps({"cells": cells})}).run("--confirm")
    assert "declared (query, key), and the graph takes (key, query)" in result.out
    assert "silently gives a wrong result: off by up to" in result.out
    assert "the fix held" in result.out
    assert "did not hold" not in result.out


def test_explain_any_function(project):
    source = "def f(x, y, swap=False):\n    return x - y.sin() if swap else x.sin() - y\n"
    project.write({"model.py": f"import torch\n{source}"})
    flags = ("--arg", "x=tensor", "--arg", "y=tensor", "--arg", "swap=True")
    out = project.run("explain", "model.py::f", "--confirm", *flags).out
    assert f"real torch {RELEASE}: declared (x, y), and the graph takes (y, x), out of" in out
    assert "compiled again and the graph takes (size:y[0], y, " in out


def test_what_stops_the_run(project, tmp_path):
    project.write({"model.py": EXPOSED})
    assert "cannot be read" in project.refusal("--confirm", "--examples", "missing.py")
    assert "could not start" in project.refusal("--confirm", "--run", "no-such-command")
    venv.create(project.root / ".venv")
    assert "has no torch" in project.refusal("--confirm")
