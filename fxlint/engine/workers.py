"""Run jobs in other processes, and go on when one of them dies.

The standard library's pools will not do: when libcst crashes a worker, one waits for ever, and the
other fails every job without saying which was the cause.
"""

from __future__ import annotations

import gc
import multiprocessing
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize  # it can wait on no more


@dataclass(frozen=True)
class Died:
    """Stands for the result of a job whose process ended."""

    how: str


def in_workers(
    work: Callable[[Job], Result], jobs: Sequence[Job], count: int
) -> Iterator[tuple[Job, Result | Died]]:
    """Each job with its result, as they finish. Where processes cannot start, they run here."""
    # Forking saves each worker its imports, but is only safe on Linux, and without threads.
    forks = sys.platform == "linux" and threading.active_count() == 1
    context: Any = multiprocessing.get_context("fork" if forks else "spawn")
    pending = deque(jobs)
    processes: dict[Connection, BaseProcess] = {}
    running: dict[Connection, Job] = {}

    def start() -> None:
        with suppress(OSError):
            ours, theirs = context.Pipe()
            inherited = [ours, *processes] if forks else []
            arguments = (work, theirs, inherited, gc.get_threshold())
            process = context.Process(target=_serve, args=arguments, daemon=True)
            process.start()
            theirs.close()
            processes[ours] = process
            feed(ours)

    def feed(connection: Connection) -> None:
        running[connection] = job = pending.popleft()
        with suppress(OSError):  # reading from it will show that it died
            connection.send(job)

    try:
        for _ in range(min(count, len(pending), _MOST_WORKERS)):
            start()
        while running:
            # On Windows these are of another class, PipeConnection.
            for connection in cast("list[Connection]", wait(list(running))):
                job = running.pop(connection)
                try:
                    result = connection.recv()
                except (EOFError, OSError):
                    result = Died(_end(processes.pop(connection), connection))
                if pending and connection in processes:
                    feed(connection)
                elif pending:
                    start()
                yield job, result
    finally:
        for connection, process in processes.items():
            process.kill()
            _end(process, connection)
    yield from ((job, work(job)) for job in pending)


def _end(process: BaseProcess, connection: Connection) -> str:
    connection.close()
    process.join()
    code = process.exitcode or 0
    return (signal.strsignal(-code) if code < 0 else None) or f"exit status {code}"


def _serve(
    work: Callable[[Any], Any],
    connection: Connection,
    inherited: list[Connection],
    thresholds: tuple[int, ...],
) -> None:
    gc.set_threshold(*thresholds)
    gc.freeze()  # or its collections would copy all the memory that it inherits
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    # With the parent's ends closed, a worker notices when the parent is killed.
    for each in inherited:
        each.close()
    with suppress(EOFError, OSError):
        while True:
            connection.send(work(connection.recv()))
