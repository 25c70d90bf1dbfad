"""Run the real command line on a copy of the recorded programs."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.accuracy.oracle import CHECKOUT
from fxlint.confirm import Options
from fxlint.confirm.interpreters import find_interpreters

PROGRAMS = CHECKOUT / "fixtures" / "order" / "programs"


def copy_programs(folder: Path, stems: list[str] | None = None) -> list[Path]:
    folder.mkdir()
    files = sorted((PROGRAMS / "cases").glob("*.py"))
    return [Path(shutil.copy(file, folder)) for file in files if not stems or file.stem in stems]


def findings(folder: Path, *arguments: str) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", "fxlint", *arguments, "--no-cache", "--output-format", "json"]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"error: {' '.join(command)} exited with {done.returncode}")
    found: list[dict[str, Any]] = json.loads(done.stdout)["findings"]
    return found


def case(finding: dict[str, Any]) -> str:
    """The name under which a function is recorded."""
    return f"{Path(finding['path']).stem}::{finding['symbol']}"


def release(python: str) -> str:
    return find_interpreters(Options(pythons=(python,)), print)[0].release
