"""The `fxlint` command."""

from __future__ import annotations

import gc
import signal
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0 passed, 1 findings, 2 could not do the job."""
    if argv is None:
        # Trees are many small objects that live long, so frequent collections find little.
        gc.set_threshold(100_000, 20, 20)
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # and clean up
    try:
        from fxlint.cli.commands import dispatch

        return dispatch(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return 130
    finally:
        if argv is None:
            gc.freeze()  # the process is ending: spare it a last pass over everything
