"""Score fxlint.predict against real torch on seeded random programs.

The measure is that of `score.py`, which also leaves out a program whose first graph is not its
own first frame. A crash of the predictor counts as sure and wrong. Recordings are cached, so
scoring the same seeds again does not start torch.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy import score
from benchmarks.accuracy.generator import Program, generate
from benchmarks.accuracy.oracle import CACHE, Oracle, OracleError
from benchmarks.accuracy.shrink import shrink

Predictor = Callable[[score.Case], list[score.Guess]]
FAULTS = ("crash", "false", "inexact", "uncertain")


@dataclass(frozen=True)
class Trial:
    case: score.Case
    guesses: list[score.Guess]
    crash: str | None

    def judge(self, all_inputs: bool) -> dict[str, bool]:
        row = score.judge(self.case, self.guesses, all_inputs)
        return row | {"exact": False, "certain": False, "false": True} if self.crash else row

    def fault(self, all_inputs: bool) -> str | None:
        """The worst that can be said of the prediction."""
        row = self.judge(all_inputs)
        found = (self.crash, row["false"], not row["exact"], not row["certain"])
        return next(itertools.compress(FAULTS, found), None)

    def __str__(self) -> str:
        first = self.guesses[0]
        doubt = "" if first.complete else f" (the first {len(first.proven)} proven)"
        others = f" and {len(self.guesses) - 1} more" if len(self.guesses) > 1 else ""
        predicted = self.crash or f"{first.inputs}{doubt}{others}"
        return f"recorded {self.case.inputs}, predicted {predicted}"


class Bench:
    """Runs programs through one torch and one predictor."""

    def __init__(self, oracle: Oracle, predictor: Predictor, folder: Path) -> None:
        self.oracle = oracle
        self.predictor = predictor
        # Every program gets a path of its own, since parsed files are cached by path.
        self.paths = (folder / f"program{number}.py" for number in itertools.count())

    def run(self, program: Program) -> Trial | str:
        """The trial, or why there is nothing to compare."""
        row = self.oracle.record(program)
        if "invalid" in row:
            return "fail without Dynamo"
        if row["frames"][:1] != ["entry"]:
            return "fail in Dynamo" if "error" in row else "have no graph for their first frame"
        path = next(self.paths)
        path.write_text(program.source)
        versions = self.oracle.torch, self.oracle.python
        inputs = row["graphs"][0]
        case = score.Case(path, program.name, *versions, row["args"], row["tensors"], inputs)
        try:
            return Trial(case, self.predictor(case), None)
        except Exception as error:
            return Trial(case, [score.Guess([], [], complete=True)], repr(error))

    def shrink(self, program: Program, all_inputs: bool) -> Program:
        """A small program on which the predictor has the same fault."""

        def symptom(candidate: Program) -> tuple[str | None, str | None] | None:
            trial = self.run(candidate)
            return None if isinstance(trial, str) else (trial.fault(all_inputs), trial.crash)

        original = symptom(program)
        return shrink(program, lambda candidate: symptom(candidate) == original)


def predict(case: score.Case) -> list[score.Guess]:
    return score.predict(case, None)


def seed_range(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def measure(bench: Bench, options: argparse.Namespace) -> list[Trial]:
    """Run the seeds, printing the faults that were asked for."""
    trials, shrunk = [], 0
    left_out: Counter[str] = Counter()
    for seed in options.seeds:
        program = generate(seed)
        trial = bench.run(program)
        if isinstance(trial, str):
            left_out[trial] += 1
            continue
        trials.append(trial)
        fault = trial.fault(options.all_inputs)
        if fault not in (options.fault or FAULTS[:3]):
            continue
        where = f"# seed {seed} on {bench.oracle.torch}, {fault}"
        if shrunk < options.shrink:
            shrunk += 1
            small = bench.shrink(program, options.all_inputs)
            print(f"{where}: {bench.run(small)}\n{small.source}", flush=True)
        elif options.misses:
            print(f"{where}: {trial}")
    for reason, count in left_out.items():
        print(f"{bench.oracle.torch:<5} left out: {count} that {reason}")
    return trials


def report(label: str, trials: Sequence[Trial]) -> None:
    score.show(label, [trial.judge(all_inputs=False) for trial in trials])
    whole = score.figures([trial.judge(all_inputs=True) for trial in trials])
    crashes = sum(trial.crash is not None for trial in trials)
    print(f"      all inputs: exact={whole['exact']:.1f}%", *[f"crashes={crashes}"] * bool(crashes))


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy.generated", description=__doc__)
    add = parser.add_argument
    add("--python", action="append", metavar="EXE", help="an interpreter with torch (repeatable)")
    add("--seeds", type=seed_range, default=range(600), metavar="FIRST[-LAST]", help="(0-599)")
    add("--misses", action="store_true", help="list the programs with a fault")
    add("--shrink", type=int, default=0, metavar="N", help="print the first N of them, cut down")
    add("--fault", action="append", choices=FAULTS, help="which to list (all but uncertain)")
    add("--all-inputs", action="store_true", help="look for faults among weights and items too")
    add("--baseline", action="store_true", help="score first mention, not fxlint")
    add("--need", nargs=2, type=float, metavar=("EXACT", "FALSE"), help="per interpreter")
    add("--show", action="store_true", help="only print the programs")
    add("--record-only", action="store_true", help="only fill the cache")
    add("--cache", type=Path, default=CACHE, metavar="DIR")
    return parser.parse_args(arguments)


def passes(executable: str, options: argparse.Namespace) -> bool:
    with (
        contextlib.closing(Oracle(executable, options.cache)) as oracle,
        tempfile.TemporaryDirectory() as folder,
    ):
        if options.record_only:
            for seed in options.seeds:
                oracle.record(generate(seed))
            return True
        predictor = score.first_mention if options.baseline else predict
        trials = measure(Bench(oracle, predictor, Path(folder)), options)
    if not trials:
        return False
    report(oracle.torch, trials)
    got = score.figures([trial.judge(all_inputs=False) for trial in trials])
    exact, false = options.need or (0, 100)
    return got["exact"] >= exact and got["false"] <= false


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    if options.show:
        print(*(generate(seed).source for seed in options.seeds), sep="\n")
        return 0
    try:
        results = [passes(executable, options) for executable in options.python or [sys.executable]]
    except OracleError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
