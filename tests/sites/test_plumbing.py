"""A backend or a function that travels in some options arrives as it does under CPython."""

import pytest

import fxlint
from fxlint.consumers import limits
from tests.sites.plumbing import program


def codes(tmp_path, text, **options):
    (tmp_path / "run.py").write_text(text)
    found = fxlint.check([tmp_path], torch="2.13", **options).findings
    return {each.code for each in found if each.risk != "low" or each.code == "FXL902"}


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_generated_programs(tmp_path, first):
    wrong = []
    for seed in range(first, first + 100):
        each = program(seed)
        found, is_finding = codes(tmp_path, each.text), each.is_finding()
        # Unseen code may call a class's methods in any order, so these may show more.
        is_allowed = "class Job" in each.text and found == {"FXL001"}
        if found != ({"FXL001"} if is_finding else set()) and not is_allowed:
            wrong.append(seed)
    assert wrong == []


def test_the_gate_follows_the_same_calls(tmp_path):
    for each in map(program, range(60)):
        assert codes(tmp_path, each.text, min_risk="medium") == codes(tmp_path, each.text)


def test_both_answers_are_common():
    assert 80 < sum(program(seed).is_finding() for seed in range(200)) < 140


def test_running_out_of_reruns_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RERUNS", 0)
    text = (
        "import torch\ndef f(x): return x\n"
        "def choose(options):\n    options['backend'] = 'mine'\n"
        "def main():\n    options = {}\n    choose(options)\n    torch.compile(f, **options)\n"
    )
    assert codes(tmp_path, text) == {"FXL902"}
