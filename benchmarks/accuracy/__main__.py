"""Print the accuracy of fxlint.predict on every set of recordings, beside first mention.

The libraries' sources are installed on the first run; nothing of them is imported, and torch is
not needed. `score.py` defines the columns, and `generated.py` measures generated programs.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy import score
from benchmarks.accuracy.sites import FIXTURES, install

COLUMNS = ("exact", "certain", "false", "precision", "recall")
HEADER = ("Set", "Functions", "Recordings", *map(str.capitalize, COLUMNS), "First mention, exact")


def recorded_sets() -> dict[str, Path]:
    """Folders of programs, then folders of library functions."""
    truths = [*sorted(FIXTURES.glob("*/truth")), *sorted(FIXTURES.glob("*/truth.json"))]
    return {truth.parent.name: truth.parent for truth in truths}


def measure(folder: Path, site: Path | None, releases: Sequence[str]) -> list[str]:
    cases = [case for case in score.load(folder, site) if not releases or case.torch in releases]
    counts = [folder.name, str(len({(case.path, case.name) for case in cases})), str(len(cases))]
    if not cases:
        return counts + ["-"] * (len(HEADER) - len(counts))
    ours = score.figures([score.judge(case, score.predict(case, site), False) for case in cases])
    baseline = score.figures(
        [score.judge(case, score.first_mention(case), False) for case in cases]
    )
    return counts + [
        f"{share:.1f}%" for share in (*map(ours.__getitem__, COLUMNS), baseline["exact"])
    ]


def main(arguments: Sequence[str] | None = None) -> int:
    sets = recorded_sets()
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"of {', '.join(sets)} (all)")
    parser.add_argument("--site", type=Path, help="install the libraries here, unless they are")
    parser.add_argument(
        "--torch", action="append", default=[], help="this release only (repeatable)"
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.sets if name not in sets]:
        parser.error(f"no set is called {unknown[0]}; choose from {', '.join(sets)}")

    folders = [sets[name] for name in options.sets or sets]
    sites = [install(f, options.site) if (f / "truth.json").exists() else None for f in folders]
    widths = [max(map(len, sets)), *(max(len(title), 6) for title in HEADER[1:])]

    def show(cells: Sequence[str]) -> None:
        numbers = map(str.rjust, cells[1:], widths[1:])
        print(f"| {' | '.join([cells[0].ljust(widths[0]), *numbers])} |", flush=True)

    show(HEADER)
    show(["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for folder, site in zip(folders, sites, strict=True):
        show(measure(folder, site, options.torch))
    return 0


if __name__ == "__main__":
    sys.exit(main())
