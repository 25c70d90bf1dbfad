"""Changes that mean nothing to Python must mean nothing to a prediction."""

import ast
import random
import re
from pathlib import Path

import pytest

from fxlint.dynamo.predictor import Predictor
from fxlint.dynamo.profiles import RELEASES
from fxlint.dynamo.target import find_target
from fxlint.names.modules import Loader
from fxlint.names.resolve import Resolver
from fxlint.syntax.source import Source

CASES = sorted((Path(__file__).parents[2] / "fixtures/order/programs/cases").glob("*.py"))


def predictions(text):
    resolver = Resolver(Loader())
    module = resolver.loader.add(Source("/nowhere/case.py", text))
    names = [piece.qualified_name for piece in module.outline.walk() if piece.kind == "function"]
    found = {}
    for name in names:
        by_release = Predictor(resolver).predict(find_target(resolver, module, name), RELEASES)
        for release, prediction in by_release.items():
            found[name, release] = [(o.inputs, o.proven, not o.reason) for o in prediction.outcomes]
    return found


def reformat(text, rng):
    lines = []
    for line in ast.unparse(ast.parse(text)).split("\n"):
        line = re.sub(r"^(    )+", lambda indent: "\t" * (len(indent[0]) // 4), line)
        if "'" not in line and line.lstrip().startswith("return ") and rng.random() < 0.7:
            line = (
                line.replace("return ", "return (  # a ( comment\n").replace(", ", " ,\n") + "\n)"
            )
        lines += [line, *rng.choice([[], [""], ["# x.sin() if [y]"]])]
    return rng.choice(["\n", "\r\n"]).join("\n".join(lines).split("\n"))


def rename(text, rng):
    """Give local variables new names; a closure is ordered by name, so their order is kept."""
    module, suffix = ast.parse(text), f"_{rng.randrange(100)}"
    for function in ast.walk(module):
        if isinstance(function, ast.FunctionDef):
            names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
            params = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
            local = {node.id for node in names if isinstance(node.ctx, ast.Store)} - params
            for node in names:
                node.id += suffix * (node.id in local)
    return ast.unparse(module)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_reformatting_and_renaming_change_nothing(path):
    text, rng = path.read_text(), random.Random(path.stem)
    expected = predictions(text)
    assert expected
    assert predictions(reformat(text, rng)) == expected
    assert predictions(rename(text, rng)) == expected
