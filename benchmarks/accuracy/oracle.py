"""Ask real torch, in another interpreter, what a program's first graph takes."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import sqlite3
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.accuracy.generator import Program

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = CHECKOUT / ".accuracy_cache"
VERSIONS = "import importlib.metadata as m, sys; print(m.version('torch'), *sys.version_info[:2])"


class OracleError(Exception):
    """The interpreter cannot record programs."""


class Oracle:
    """Recordings are kept by program text and version, so torch starts only for a new program."""

    def __init__(self, executable: str, cache: Path = CACHE) -> None:
        self.executable = executable
        try:
            version, major, minor = subprocess.check_output(
                [executable, "-c", VERSIONS], text=True, stderr=subprocess.DEVNULL
            ).split()
        except (OSError, subprocess.CalledProcessError) as error:
            raise OracleError(f"{executable} is not a Python with torch installed") from error
        self.torch = ".".join(version.split(".")[:2])
        self.python = f"{major}.{minor}"
        cache.mkdir(parents=True, exist_ok=True)
        stem = f"torch-{version}-python-{self.python}"
        self.log = cache / f"{stem}.log"
        self.store = sqlite3.connect(cache / f"{stem}.sqlite", timeout=60, isolation_level=None)
        self.store.execute("pragma synchronous = off")
        self.store.execute("create table if not exists rows (digest primary key, row)")
        self.worker: subprocess.Popen[str] | None = None

    def record(self, program: Program) -> dict[str, Any]:
        digest = hashlib.sha256(f"{program.name}\n{program.source}".encode()).hexdigest()
        found = self.store.execute("select row from rows where digest = ?", [digest]).fetchone()
        text = found[0] if found else self.ask(program)
        if not found:
            self.store.execute("insert or replace into rows values (?, ?)", [digest, text])
        row: dict[str, Any] = json.loads(text)
        return row

    def ask(self, program: Program) -> str:
        if self.worker is None:
            with self.log.open("w") as log:
                self.worker = subprocess.Popen(
                    [self.executable, "-m", "benchmarks.accuracy.worker"],
                    env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(CHECKOUT)},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
        assert self.worker.stdin is not None and self.worker.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            request = json.dumps({"name": program.name, "source": program.source})
            print(request, file=self.worker.stdin, flush=True)
        if reply := self.worker.stdout.readline():
            return reply
        raise OracleError(
            f"torch {self.torch} stopped while running {program.name}: see {self.log}"
        )

    def close(self) -> None:
        self.store.close()
        if self.worker is not None:
            self.worker.communicate()
