import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fxlint.dynamo import break_table
from fxlint.dynamo.break_table import Kind, Returns, Settings, Verdict, lookup, lookup_attribute
from fxlint.dynamo.profiles import RELEASES

SCRIPT = Path(__file__).parents[2] / "scripts" / "break_table.py"
SAMPLE = (
    r"^(m\.(item|nonzero|sin|topk|ndim)\b|F\.one_hot|math\.sqrt|os\.getcwd|log\.info\(.a"
    r"|torch\.arange\(two|with torch\.no_grad|v\.__getitem__)"
)


def run_script(*words):
    subprocess.run([sys.executable, SCRIPT, *words], check=True, capture_output=True)


@pytest.fixture
def use_table(tmp_path, monkeypatch):
    def forget():
        for each in vars(break_table).values():
            if hasattr(each, "cache_clear"):
                each.cache_clear()

    def use(*lines):
        (tmp_path / "breaks.txt").write_text("\n".join(["#", *lines]))
        monkeypatch.setattr(break_table, "TABLE", tmp_path / "breaks.txt")
        forget()

    yield use
    forget()


@pytest.mark.parametrize(
    ("name", "args", "keywords", "kind"),
    [
        ("torch.sin", "T", {}, None),
        ("Tensor.item", "T", {}, Kind.SCALAR),
        ("Tensor.__getitem__", "TB", {}, Kind.SHAPE),
        ("Tensor.__getitem__", "TI", {}, None),
        ("Tensor.backward", "T", {}, Kind.AUTOGRAD),
        ("torch.where", "T", {}, Kind.SHAPE),
        ("torch.where", "TTc", {}, None),
        ("torch.unique", "T", {"sorted": "c"}, Kind.SHAPE),
        ("torch.zeros", "s", {"dtype": "c"}, None),
        ("torch.zeros", "T", {}, Kind.SCALAR),
        ("torch.nn.functional.linear", "TTT", {}, None),
        ("torch.nn.functional.one_hot", "T", {}, Kind.SHAPE),
        ("torch.nn.functional.one_hot", "T", {"num_classes": "c"}, None),
        ("math.sqrt", "c", {}, None),
        ("logging.Logger.info", "occc", {}, Kind.LOGGING),
        ("os.getcwd", "", {}, Kind.UNTRACEABLE),
    ],
)
def test_the_arguments_choose_the_answer(name, args, keywords, kind):
    verdict = lookup(name, "2.13", args, keywords)
    assert (verdict.kind, verdict.sure) == (kind, True)


@pytest.mark.parametrize(
    ("name", "args", "keywords"),
    [
        ("math.sqrt", "?", {}),
        ("Tensor.__getitem__", "TT", {}),
        ("Tensor.topk", "T", {"k": "T"}),
        ("torch.repeat_interleave", "T", {"repeats": "c"}),
        ("os.path.join", "Tc", {}),
        ("torch.nn.Parameter", "T", {}),
    ],
)
def test_arguments_that_could_go_either_way_are_not_sure(name, args, keywords):
    assert not lookup(name, "2.13", args, keywords).sure


def test_settings_lift_a_break_only_where_they_did():
    strict, scalars = Settings(fullgraph=True), Settings(capture_scalar_outputs=True)
    assert lookup("Tensor.item", "2.13", "T", settings=strict).kind is None
    assert lookup("Tensor.item", "2.4", "T", settings=strict).kind is Kind.SCALAR
    assert lookup("Tensor.item", "2.4", "T", settings=scalars).kind is None
    assert lookup("Tensor.nonzero", "2.13", "T", settings=scalars).kind is Kind.SHAPE


def test_results_attributes_and_unknown_names():
    assert lookup("Tensor.topk", "2.13", "Tc").returns is Returns.TUPLE
    assert lookup_attribute("Tensor.ndim", "2.13") == Verdict(None, Returns.CONSTANT, sure=True)
    assert lookup_attribute("Tensor.sin", "2.13") is None
    assert lookup("torch.no_such_function", "2.13") is None


def test_an_unrecorded_release_is_known_only_between_neighbours_that_agree(use_table):
    use_table("releases 2.4 2.6 2.8", "f () none P P .", "new () none - .")
    sure = [release for release in RELEASES if lookup("f", release).sure]
    assert sure == ["2.4", "2.5", "2.6", "2.8"]
    assert lookup("new", "2.4") is None
    assert [lookup("new", release).sure for release in ("2.5", "2.7")] == [False, True]


def test_every_line_of_the_table_can_be_read():
    assert set(break_table.recorded_releases()) <= set(RELEASES)
    outcomes = {
        outcome
        for name in break_table._table()[1]
        for row in break_table._rows(name)
        for outcome in "/".join(row.outcomes.values()).split("/")
    }
    assert {outcome[0] for outcome in outcomes} <= {kind.value for kind in Kind} | set(".-")
    assert set("".join(outcome[1:] for outcome in outcomes)) <= set("fsdbi")


def test_merging_keeps_the_other_releases(tmp_path):
    table, call = tmp_path / "breaks.txt", {"name": "f", "form": "()", "returns": "none"}
    broken = call | {"reason": "Tensor.item", "raised": False, "lifted": "s"}
    for release, row in [("2.10", call), ("2.4", broken), ("2.11", call)]:
        (tmp_path / "new.json").write_text(json.dumps({"release": release, "rows": [row]}))
        run_script("merge", tmp_path / "new.json", "--table", table)
    assert table.read_text().splitlines()[1:] == ["releases 2.4 2.10 2.11", "f () none Ss ."]
    for only, kept in [("g", "f () none Ss ."), ("", "f () none - .")]:
        recording = {"release": "2.4", "only": only, "rows": [call | {"name": "g"}]}
        (tmp_path / "new.json").write_text(json.dumps(recording))
        run_script("merge", tmp_path / "new.json", "--table", table)
        assert table.read_text().splitlines()[2:] == [kept, "g () none . -"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="recording forks")
def test_the_installed_torch_still_gives_what_was_recorded(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("numpy")
    release = ".".join(importlib.metadata.version("torch").split(".")[:2])
    if release not in break_table.recorded_releases():
        pytest.skip(f"torch {release} is not recorded")
    run_script("record", tmp_path / "sample.json", "--only", SAMPLE)
    run_script("merge", tmp_path / "sample.json", "--table", tmp_path / "sample.txt")
    fresh = [line.split() for line in (tmp_path / "sample.txt").read_text().splitlines()[2:]]
    assert len(fresh) > 15
    for name, form, _, outcome in fresh:
        arguments = None if form == "@" else break_table._arguments(form)
        [row] = [row for row in break_table._rows(name) if row.arguments == arguments]
        assert (name, form, row.outcomes[release]) == (name, form, outcome)
