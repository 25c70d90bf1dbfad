"""python -m benchmarks.confirm {programs,fixes,harvest} [--python EXE ...]"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.confirm import fixes, harvest, programs

MEASURES: dict[str, Callable[[str, Path], bool]] = {
    "programs": programs.measure,
    "fixes": fixes.measure,
    "harvest": harvest.measure,
}


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure --confirm and --fix on real torch.")
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("--python", action="append", help="a Python with torch; repeatable")
    options = parser.parse_args()
    passed = []
    for python in options.python or [sys.executable]:
        with tempfile.TemporaryDirectory() as folder:
            passed.append(MEASURES[options.measure](str(Path(python).absolute()), Path(folder)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
