"""Draw notes on real libraries at random, and see whether real torch bears them out.

REPORT is what `fxlint --output-format json` prints when it is run inside --site. Each function
is compiled on guessed arguments, with exactly the optional tensors that its note names. A note is
left out, before it is tried, if it has any other condition: those cannot be arranged by guessing.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import sys
from collections import Counter
from pathlib import Path

from benchmarks.accuracy.harvest.__main__ import Json, harvest, listed_requests
from benchmarks.accuracy.oracle import CACHE
from benchmarks.accuracy.sites import FIXTURES, install


def passed(note: Json, release: str) -> list[str] | None:
    """The optional tensors of the note's mismatch on a release; None if more is needed."""
    stated = f"{note['message']} {' '.join(note['notes'])}"
    orders = [o for o in note["orders"] if o["mismatch"] and release in o["torch"]]
    for order in orders[:1]:
        given = [when.removesuffix(" is not None") for when in order["when"]]
        absent = [when for when in given if when.removesuffix(" is None") in note["declared"]]
        names = [name for name in given if name in note["declared"]]
        if len(absent) == len(given) and all(re.search(rf"\b{n}\b", stated) for n in names):
            return names
    return None


def verdict(note: Json, names: list[str], rows: list[Json], release: str) -> str:
    for row in rows:
        same = (row["file"], row["name"]) == (note["path"], note["symbol"])
        if same and release in row["order"] and set(names) <= set(row["tensors"]):
            order = row["order"][release]
            return "false" if order == sorted(order, key=row["tensors"].index) else "true"
    return "not run"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy.notes", description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT")
    parser.add_argument("--site", type=Path, required=True)
    parser.add_argument("--dependencies", type=Path, help="what the libraries import")
    parser.add_argument("--torch", default="2.13", help="the release that this Python has")
    parser.add_argument("--draw", type=int, default=80)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    notes = [note for path in options.reports for note in json.loads(path.read_text())["findings"]]
    random.Random(options.seed).shuffle(notes)
    drawn = [(note, passed(note, options.torch)) for note in notes[: options.draw]]
    tried = [(note, names) for note, names in drawn if names is not None]
    functions = [f"{note['path']}::{note['symbol']}+{'+'.join(names)}" for note, names in tried]
    dependencies = options.dependencies or install(FIXTURES / "workloads")
    paths = {"site": str(options.site.resolve()), "dependencies": str(dependencies.resolve())}
    CACHE.mkdir(exist_ok=True)
    rows = [
        row
        for request in listed_requests(functions)
        for row in harvest(request | paths, [sys.executable], CACHE / "notes.log")
    ]
    verdicts = [verdict(note, names, rows, options.torch) for note, names in tried]
    for (note, names), each in zip(tried, verdicts, strict=True):
        if each == "false":
            print(f"false: {note['path']}::{note['symbol']} with {names}")
    first = Counter([each for each in verdicts if each != "not run"][:40])
    print(f"{len(drawn)} drawn, {len(drawn) - len(tried)} left out, {dict(Counter(verdicts))}")
    print(f"of the first {first.total()} that ran, {first['true']} are true")


if __name__ == "__main__":
    main()
