"""The harvester, on a toy library whose orders are the same on every release, and the table."""

import importlib.util
import json
import sys

import pytest

from benchmarks.accuracy import __main__ as table
from benchmarks.accuracy import sites
from benchmarks.accuracy.harvest import __main__ as harvest

TOY = '''\
"""
>>> Block()(torch.ones(2), torch.ones(2))
>>> same = torch.ones(2)
>>> blend(same, same, mask=same, shape=(2, 1))
>>> late(same, same)
"""
import torch


def blend(x, y, mask=None, scale=2.0, shape=None):
    out = x + y.sin() * scale
    return out if mask is None else out * mask


def late(x, y):
    torch._dynamo.graph_break()
    return x + y


def never_called(table, ids, bias: torch.Tensor = None):
    rows = torch.embedding(table, ids.T)
    return rows if bias is None else rows + bias


def hopeless(x, y):
    raise NotImplementedError


class Block(torch.nn.Module):
    @torch.no_grad()
    def forward(self, a, b):
        return self.mix(b.cos(), a)

    @staticmethod
    def mix(left, right):
        return blend(left.tanh(), right)
'''


@pytest.mark.skipif(sys.version_info < (3, 11), reason="the harvester needs Python 3.11")
@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs torch")
def test_listed_functions_are_recorded_with_each_set_of_tensors(tmp_path, capsys):
    (tmp_path / "toy.py").write_text(TOY)
    names = ["blend", "late", "never_called", "hopeless", "Block.forward", "Block.mix"]
    (tmp_path / "list").write_text("\n".join(f"toy.py::{name}" for name in names))
    paths = ["--site", tmp_path, "--dependencies", tmp_path, "--log", tmp_path / "log"]
    arguments = [tmp_path, "--functions", tmp_path / "list", *paths]
    assert harvest.main([str(argument) for argument in arguments]) == 0

    rows = json.loads((tmp_path / "truth.json").read_text())
    assert [(row["name"], *row["order"].values()) for row in rows] == [
        ("Block.forward", ["b", "a"]),
        ("Block.mix", ["left", "right"]),
        ("blend", ["y", "x"]),
        ("blend", ["y", "x", "mask"]),
        ("never_called", ["ids", "table"]),
        ("never_called", ["ids", "table", "bias"]),
    ]
    assert [row["name"] for row in rows if row.get("guessed")] == ["never_called"] * 2
    assert rows[3]["args"] == {
        "x": "<tensor>",
        "y": "<tensor>",
        "mask": "<tensor>",
        "shape": [2, 1],
    }
    output = capsys.readouterr().out
    assert "toy.py::late: no graph for its first frame" in output
    assert "not recorded: toy.py::hopeless" in output


def test_a_site_that_has_the_pinned_versions_is_left_alone(tmp_path):
    (tmp_path / "requirements.txt").write_text("# a comment\ntoy-library==1.0\n")
    metadata = tmp_path / "site" / "toy_library-1.0.dist-info" / "METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Name: Toy_Library\nVersion: 1.0\n")
    assert sites.install(tmp_path, tmp_path / "site") == tmp_path / "site"


def test_the_table_sets_fxlint_beside_first_mention(capsys):
    assert table.main(["programs", "--torch", "2.8"]) == 0
    header, _, row = (
        [c.strip() for c in line.split("|")] for line in capsys.readouterr().out.splitlines()
    )
    cells = dict(zip(header, row, strict=True))
    assert cells["Set"] == "programs"
    assert float(cells["Exact"][:-1]) > float(cells["First mention, exact"][:-1]) > 0
