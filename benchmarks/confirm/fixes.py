"""Fix the recorded programs, and compare them with the originals on real torch."""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.accuracy.oracle import CHECKOUT
from benchmarks.confirm.support import case, copy_programs, findings, release

RUFF_RULES = "E,F,W,B,C4,ERA,I,PIE,PL,RET,RUF,SIM,UP"


def measure(python: str, folder: Path, stems: list[str] | None = None) -> bool:
    before, after = folder / "before", folder / "after"
    copy_programs(before, stems)
    files = copy_programs(after, stems)
    flagged = {case(found) for found in findings(before)}
    left = {case(found) for found in findings(after, "--fix", "--fail-on", "low")}
    once = [file.read_bytes() for file in files]
    findings(after, "--fix", "--fail-on", "low")
    settled = once == [file.read_bytes() for file in files]
    new = _lint(after) - _lint(before)

    compare = [python, "-m", "benchmarks.confirm.compare", str(before), str(after)]
    faults = json.loads(subprocess.check_output(compare, cwd=CHECKOUT).splitlines()[-1])
    fixed = (flagged - left) & faults.keys()
    # A function that was not fixed may stay out of order, but a fix elsewhere must not change it.
    wrong = {
        name: kinds
        for name, found in faults.items()
        if (kinds := [kind for kind in found if kind != "order" or name in fixed])
    }
    for name, kinds in wrong.items():
        print(f"  {name}: wrong {' and '.join(kinds)}")
    print(
        f"torch {release(python)}: {len(fixed - wrong.keys())} of {len(fixed)} fixed programs "
        "take their parameters as declared, with the same results and operations",
        f"not fixed: {', '.join(sorted(left)) or 'none'}",
        f"a second --fix changes {'nothing' if settled else 'more'}",
        f"new in ruff: {dict(new) or 'nothing'}",
        sep="\n  ",
    )
    return bool(fixed) and settled and not wrong and not new


def _lint(folder: Path) -> Counter[str]:
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--exit-zero"]
    text = subprocess.check_output([*ruff, "--select", RUFF_RULES, "--output-format=json", folder])
    return Counter(f"{Path(each['filename']).name} {each['code']}" for each in json.loads(text))
