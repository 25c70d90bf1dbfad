"""Comments, formatting and harmless padding never change a finding about a backend or a caller."""

import ast
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import fxlint
from tests.spacing import respaced

CONSUMERS = Path(__file__).parents[2] / "fixtures/consumers"
CASES = sorted([*CONSUMERS.glob("*.py"), *CONSUMERS.glob("more/*.py")])
COMMENTS = [
    "like torch.lerp",
    "torch.compile(f, backend=other)",
    "gm(*example_inputs); graphs.pop(); isinstance(x, torch.SymInt)",
    "torch._dynamo.reset(), dynamic=False, declared_order, describe_inputs",
    "@property @pytest.fixture register_backend(name='inductor')",
    "torch._dynamo.config.patch('inline_inbuilt_nn_modules', False)",
]
STATEMENTS = [
    "pad_{n} = [i * i for i in range(300)]",
    "for pad_i in range(10):\n for pad_j in range(10):\n  for pad_k in range(10):\n   pad_{n} = 1",
    "pad_{n} = 0\nwhile pad_{n} < 500:\n pad_{n} += 1",
    "pad_{n} = {{" + ", ".join(f"'k{i}': ({i}, 'v')" for i in range(60)) + "}}",
    "try:\n pad_{n} = int('1')\nexcept ValueError:\n pad_{n} = 0",
]
DEFINITIONS = [
    "def test_pad_{n}():\n assert sorted([2, 1]) == [1, 2]",
    "def pad_{n}(a):\n import torch\n return torch.compile(lambda t: t + 1)(a)",
    "def test_pad_{n}(a):\n import torch\n torch.compile(lambda t: t, backend=lambda g, _: g)(a)",
]


def commented(text, rng):
    """The text has no string that spans lines."""
    return re.sub(r"(?=\r\n)|(?<!\r)(?=\n)", lambda _: f"  # {rng.choice(COMMENTS)}", text)


def without_docstrings(text):
    module = ast.parse(text)
    for node in ast.walk(module):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(0)
    return ast.unparse(module)


def formatted(text, rng):
    """Other quotes, brackets, spaces, line breaks, indentation and line ends."""
    indent, end = rng.choice(["\t", "  ", " " * 8]), rng.choice(["\n", "\r\n", "\n\n"])
    lines = respaced(without_docstrings(text), rng.choice(["airy", "tight"])).split("\n")
    depths = [(len(line) - len(line.lstrip())) // 4 for line in lines]
    return "".join(indent * n + line.lstrip() + end for n, line in zip(depths, lines, strict=True))


def padded(text, rng):
    """Only the top level and tests are padded: in a compiled function, little is harmless."""
    module = ast.parse(text)
    tests = [
        each.body
        for each in ast.walk(module)
        if isinstance(each, ast.FunctionDef) and each.name.startswith(("test", "main"))
    ]
    for n in range(4):
        body = rng.choice([module.body, *tests])
        code = rng.choice(STATEMENTS + DEFINITIONS if body is module.body else STATEMENTS)
        at = rng.randint(1, len(body))
        body[at:at] = ast.parse(code.format(n=n)).body
    return ast.unparse(module)


def findings(folder, text):
    (folder / "pyproject.toml").write_text("")
    (folder / "case.py").write_bytes(text.encode())
    report = fxlint.check([folder], torch="2.13", select=["FXL1", "FXL2", "FXL902"])
    statements = [each for each in ast.walk(ast.parse(text)) if isinstance(each, ast.stmt)]

    def statement(line):
        around = [each for each in statements if each.lineno <= line <= each.end_lineno]
        return ast.unparse(around[-1]).partition("\n")[0] if around else ""

    return Counter((f.code, f.risk, statement(f.line)) for f in report.findings)


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_findings_stay_the_same(tmp_path, case):
    rng, text = random.Random(case.stem), case.read_text(encoding="utf-8")
    changed = commented(formatted(padded(text, rng), rng), rng)
    assert findings(tmp_path, changed) == findings(tmp_path, text), changed
