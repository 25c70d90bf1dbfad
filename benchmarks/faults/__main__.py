"""Count the reported faults that fxlint finds, and its false alarms on code that is right.

A fault is caught if a warning or an error points at one of its lines. Exits 2 if some code could
not be downloaded or checked. The wheels are large, and most exist only for Linux on x86-64.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.faults.cases import CASES, Case, Source, load
from benchmarks.faults.score import CheckFailed, check
from benchmarks.faults.sources import GITHUB, Unavailable, unpack

SOURCES = Path(__file__).resolve().parents[2] / "build/faults"


def judge(case: Case, folder_of: Callable[[Source], Path], counts: Counter[str]) -> None:
    found = check(folder_of(case.source), case)
    hits = [finding for finding in found if finding.catches(case)]
    if case.is_right:
        verdict = "ALARM" if found else "quiet"
    else:
        verdict = "caught" if hits else "MISSED"
        counts["elsewhere"] += len(found) - len(hits)
    counts[verdict] += 1
    print(f"{verdict:7}{case.kind:11}{case.source}  {case.url}", flush=True)
    for finding in found:
        print(f"       {finding}{'' if finding in hits or case.is_right else ', elsewhere'}")
    if hits and case.fixed:
        left = [f for f in check(folder_of(case.fixed), case) if any(map(f.repeats, hits))]
        counts["stays" if left else "gone"] += 1
        print(f"       {'STAYS' if left else 'gone'} in {case.fixed}", *left, sep="  ")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, default=CASES, help="default: the recorded ones")
    parser.add_argument("--only", default="", metavar="TEXT", help="cases with this in their URL")
    parser.add_argument("--sources", type=Path, default=SOURCES, help="where downloads are kept")
    parser.add_argument(
        "--repositories",
        default=GITHUB,
        metavar="PATTERN",
        help="a repository's URL, or the folder of its clone (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    try:
        cases = [case for case in load(options.cases) if options.only in case.url]
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"cannot read {options.cases}: {error!r}")
    if not cases:
        parser.error("no case is selected")

    def folder_of(source: Source) -> Path:
        return unpack(source, options.sources, options.repositories)

    counts: Counter[str] = Counter()
    for case in cases:
        try:
            judge(case, folder_of, counts)
        except (Unavailable, CheckFailed) as error:
            counts["failed"] += 1
            print(f"FAILED {case.url}: {error}", file=sys.stderr)

    right = sum(case.is_right for case in cases)
    print(f"\nfaults caught: {counts['caught']} of {len(cases) - right}")
    print(f"gone after the fix: {counts['gone']} of {counts['gone'] + counts['stays']}")
    print(f"false alarms on right code: {counts['ALARM']} of {right}")
    print(f"findings elsewhere in faulty code, not judged: {counts['elsewhere']}")
    if counts["failed"]:
        print(f"cases that could not be downloaded or checked: {counts['failed']}")
    return 2 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
