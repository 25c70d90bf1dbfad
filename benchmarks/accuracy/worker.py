"""Record programs under the torch that runs this: one JSON request and one reply per line."""

from __future__ import annotations

import contextlib
import gc
import io
import json
import signal
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from benchmarks.accuracy import record

EAGER_CPU_SECONDS = 5


def give_up(*_: object) -> None:
    raise TimeoutError


def run(path: Path, name: str) -> dict[str, Any]:
    """A row as in `record.py`, up to the first graph; `invalid` if it fails without Dynamo."""
    # A shrunk program may loop for ever.
    signal.setitimer(signal.ITIMER_VIRTUAL, EAGER_CPU_SECONDS)
    try:
        module = record.load(path)
        _, _, target, args, kwargs = record.example(module, name)
        target(*args, **kwargs)
    except Exception as error:
        return {"invalid": repr(error)}
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return record.record(module, name, first_only=True)


def main() -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, give_up)
    sys.dont_write_bytecode = True
    # Resetting Dynamo collects garbage, which is slow while all of torch has to be scanned.
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder:
        for number, line in enumerate(sys.stdin):
            request = json.loads(line)
            path = Path(folder, f"program{number}.py")
            path.write_text(request["source"])
            with contextlib.redirect_stdout(io.StringIO()):
                row = run(path, request["name"])
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
