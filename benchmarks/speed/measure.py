"""Run a command, and take its time and memory from the operating system. Needs Linux or macOS."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds of user and system time, in all of its processes
    wall: float
    megabytes: float  # the peak of its largest process


def measure(
    command: Sequence[str | Path],
    folder: Path,
    repeat: int = 1,
    before: Callable[[], object] | None = None,
) -> Cost:
    """The median of some runs, each after a call of `before`."""
    runs = []
    for _ in range(repeat):
        if before:
            before()
        runs.append(_once(command, folder))
    return typical(runs)


def typical(runs: Sequence[Cost]) -> Cost:
    return Cost(
        median(run.cpu for run in runs),
        median(run.wall for run in runs),
        max(run.megabytes for run in runs),
    )


def _once(command: Sequence[str | Path], folder: Path) -> Cost:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read().decode(errors="replace")
    if process.returncode not in (0, 1) or "Traceback" in said:  # 1 is for findings
        raise SystemExit(f"{' '.join(map(str, command))[:200]} failed:\n{said[-2000:]}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / unit)
