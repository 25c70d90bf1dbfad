"""The predictor against the installed torch on generated programs, and the tools that do it."""

import ast
import contextlib
import hashlib
import importlib.util
import sys

import pytest

from benchmarks.accuracy import generated, score
from benchmarks.accuracy.generator import Program, generate
from benchmarks.accuracy.oracle import Oracle
from benchmarks.accuracy.shrink import shrink

SLICE = range(40)
CLUTTERED = """\
import math
import torch


def unrelated(a):
    return a * math.pi


def f(x, spare, y, flag=True):
    noise = unrelated(spare)
    for _ in range(2):
        noise = noise + 1
    if flag:
        out = torch.tanh(x + y.sin()) * noise
    return out, spare


EXAMPLES = {
    "f": lambda: ((torch.ones(3), torch.ones(3)), {"flag": True, "y": torch.ones(3)}),
}
"""


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    if importlib.util.find_spec("torch") is None:
        pytest.skip("needs torch")
    with contextlib.closing(Oracle(sys.executable, tmp_path_factory.mktemp("cache"))) as oracle:
        yield oracle


def test_a_seed_always_gives_the_same_program():
    # Published figures name their seeds, so a change here means measuring again.
    text = "".join(generate(seed).source for seed in range(100))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "245db68b78051066"


def test_programs_run_without_dynamo(oracle):
    assert [seed for seed in SLICE if "invalid" in oracle.record(generate(seed))] == []


def test_predictions_agree_with_the_installed_torch(oracle, tmp_path):
    bench = generated.Bench(oracle, generated.predict, tmp_path)
    results = {seed: bench.run(generate(seed)) for seed in SLICE}
    trials = {seed: trial for seed, trial in results.items() if not isinstance(trial, str)}
    faults = {seed: trial.fault(all_inputs=False) for seed, trial in trials.items()}
    assert len(trials) >= 35
    assert {s: str(trials[s]) for s in trials if faults[s] not in (None, "uncertain")} == {}


def test_a_disagreement_shrinks_to_its_cause(oracle, tmp_path):
    # First mention is wrong about `x + y.sin()` on every release, and about nothing smaller.
    def disagrees(program):
        trial = bench.run(program)
        return (
            not isinstance(trial, str)
            and trial.case.inputs[-2:] == ["y", "x"]
            and (trial.guesses[0].inputs[-2:] == ["x", "y"])
        )

    bench = generated.Bench(oracle, score.first_mention, tmp_path)
    small = shrink(Program("f", CLUTTERED), disagrees)
    assert "def f(x, y):\n    return x + y.sin()\n" in small.source
    assert "unrelated" not in small.source
    assert "math" not in small.source


def test_shrinking_keeps_the_fault(oracle, tmp_path):
    bench = generated.Bench(oracle, score.first_mention, tmp_path)
    small = bench.shrink(Program("f", CLUTTERED), all_inputs=False)
    assert bench.run(small).fault(all_inputs=False) == "false"
    assert len(small.source) < len(CLUTTERED) / 2


def test_shrinking_leaves_no_undefined_name():
    small = shrink(Program("f", CLUTTERED), lambda program: "unrelated(spare)" in program.source)
    functions = [n.name for n in ast.parse(small.source).body if isinstance(n, ast.FunctionDef)]
    assert functions == ["unrelated", "f"]


def test_a_recording_is_reused_without_starting_torch(oracle):
    row = oracle.record(generate(0))
    with contextlib.closing(Oracle(sys.executable, oracle.log.parent)) as again:
        assert again.record(generate(0)) == row
        assert again.worker is None


def test_a_crash_of_the_predictor_counts_as_wrong(oracle, tmp_path):
    trial = generated.Bench(oracle, lambda case: 1 / 0, tmp_path).run(Program("f", CLUTTERED))
    assert trial.fault(all_inputs=False) == "crash"
    assert trial.judge(all_inputs=False)["false"]


def test_a_missing_interpreter_is_a_clear_error(tmp_path, capsys):
    assert generated.main(["--python", str(tmp_path / "python"), "--cache", str(tmp_path)]) == 2
    assert "is not a Python with torch installed" in capsys.readouterr().err
