"""Seeded properties of whole runs. FXLINT_SEEDS=N tries N times as many cases."""

import ast
import os
import random
import re
from pathlib import Path

import pytest

from fxlint.server.workspace import Workspace
from tests.engine.support import BACKEND, IN_ORDER, MODEL

FIXTURES = Path(__file__).parents[2] / "fixtures"
PROGRAMS = sorted(FIXTURES.glob("order/programs/cases/*.py"))
CONSUMERS = sorted(FIXTURES.glob("consumers/*.py"))
EFFORT = int(os.environ.get("FXLINT_SEEDS", "1"))

COMPILE = f"import torch\n{BACKEND}\n{{}}\ntorch.compile({{}}, backend=to_engine)\n"
LAYER = "import torch\nfrom pkg.base import Base\nclass Layer(Base):\n    {}\n"
BASE = "import torch\nfrom . import attend\nclass Base(torch.nn.Module):\n"
BASE += "    def forward(self, a, b):\n        return {}\n"
# The texts that each file of one project may have. None is for a missing file.
VERSIONS = {
    "pyproject.toml": ["", "", "[tool.fxlint]\ntorch = '2.4'", "tool.fxlint.exclude = ['run.py']"],
    "pkg/__init__.py": ["from .ops import attend", "from .other import *", "", None],
    "pkg/ops.py": [MODEL, IN_ORDER, f"\n\n{MODEL}", "def (", None],
    "pkg/ops/__init__.py": [None, None, IN_ORDER],
    "pkg/other.py": [MODEL, IN_ORDER, MODEL.replace("key):", "key):  # fxlint: ignore"), None],
    "pkg/base.py": [BASE.format("attend(a, b).relu()"), BASE.format("b.sin() + a"), None],
    "layer.py": [LAYER.format("pass"), LAYER.format("def forward(self, a, b): return a + b.cos()")],
    "helper.py": [
        None,
        "def speed_up(f):\n    return f",
        f"import torch\n{BACKEND}def speed_up(f):\n    return torch.compile(f, backend=to_engine)",
    ],
    "run.py": [
        COMPILE.format("from pkg import attend", "attend"),
        COMPILE.format("from layer import Layer", "Layer()"),
        "from helper import speed_up\nfrom pkg.ops import attend\nspeed_up(attend)",
        None,
    ],
}


def change(project, chance, name):
    text = chance.choice(VERSIONS[name])
    if text is None:
        (project.root / name).unlink(missing_ok=True)
    else:
        project.write({name: text})


@pytest.mark.parametrize("seed", range(6 * EFFORT))
def test_cached_equals_uncached_after_any_edit(project, seed):
    chance, workspace = random.Random(seed), Workspace()
    for name in VERSIONS:
        change(project, chance, name)
    for _ in range(15):
        change(project, chance, name := chance.choice(list(VERSIONS)))
        arguments = chance.choice([[], [], ["layer.py"], ["--min-risk", "medium"]])
        assert project.report(*arguments) == project.report(*arguments, "--no-cache")
        workspace.refresh(str(project.root / name))
        for path in map(str, sorted(project.root.rglob("*.py"))):
            assert workspace.check(path) == Workspace().check(path)


def test_the_editor_notices_a_method_added_to_a_class_that_only_names_itself(project):
    before = """import torch
class Base(torch.nn.Module):
    def mix(self, a, b): return a - b
    def forward(self, x, y): return self.mix(x, y)
class Net(Base):
    def demo():
        torch.compile(Net())(torch.ones(2), torch.ones(2))
"""
    project.write({"model.py": before})
    path, workspace = str(project.root / "model.py"), Workspace({"torch": "2.13"})
    for added, codes in [("", []), ("    def mix(self, a, b): return b - a\n", ["FXL001"])] * 2:
        workspace.set_buffer(path, before + added)
        assert [each.code for each in workspace.check(path).findings] == codes


@pytest.mark.parametrize("seed", range(3 * EFFORT))
def test_fixes_parse_and_converge(project, seed):
    chance = random.Random(seed)
    for path in [*chance.sample(PROGRAMS, 4), *chance.sample(CONSUMERS, 4)]:
        text = path.read_text().replace("    ", chance.choice(["    ", "\t", "  "]))
        project.write({path.name: text.replace("\n", chance.choice(["\n", "\r\n", "\r"]))})
    flags = ["--fix", "--unsafe-fixes", "--fail-on", "low"]
    first = project.run(*flags)
    assert (first.status < 2, first.err) == (True, "")
    assert "Fixed" in first.out
    fixed = {path: path.read_bytes() for path in project.root.glob("*.py")}
    for data in fixed.values():
        ast.parse(data)
    assert "Fix" not in project.run(*flags, "--output-format", "concise").out.splitlines()[-1]
    assert fixed == {path: path.read_bytes() for path in fixed}


TOKEN = re.compile(r"\w+|[^\w\s]")
WORDS = "None self torch 0 -1 () [] {} '' ... x[0] x.y f(*a,**k) (lambda:x) (yield) (x:=y) f'{x}'"
STATEMENTS = ["return", "del x", "global x", "raise", "break", "x += x", "*x, y = x", "import x"]


def mutate(text, chance):
    """Mostly changes that still parse, since those reach the interpreter and the rules."""
    lines = text.split("\n")
    at, other = chance.randrange(len(lines)), chance.choice(lines)
    indent = re.match(r"\s*", lines[at])[0]
    tokens = list(TOKEN.finditer(lines[at]))
    if tokens and chance.random() < 0.6:
        token = chance.choice(tokens)
        word = chance.choice(chance.choice([WORDS.split(), TOKEN.findall(text), [""]]))
        lines[at] = lines[at][: token.start()] + word + lines[at][token.end() :]
    else:
        added = chance.choice([other.strip(), chance.choice(STATEMENTS)])
        lines[at : at + 1] = chance.choice([[], [indent + added, lines[at]]])
    return "\n".join(lines)


def parses(text):
    try:
        return bool(ast.parse(text))
    except SyntaxError:
        return False


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(4 * EFFORT))
def test_mutated_source_never_causes_an_internal_error(project, seed):
    chance = random.Random(seed)
    for number in range(12):
        text = chance.choice(PROGRAMS if number % 2 else CONSUMERS).read_text()
        for _ in range(text.count("\n")):
            mutant = mutate(text, chance)
            text = mutant if parses(mutant) or chance.random() < 0.003 else text
        project.write({f"mutant_{number}.py": text})
    result = project.run("--no-cache", "--diff", "--unsafe-fixes", "--fail-on", "low")
    assert result.status < 2, result.err
    assert "was not fixed" not in result.err
