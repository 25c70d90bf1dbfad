"""Confirm findings, or observe any one function."""

from __future__ import annotations

import dataclasses
import os
import tempfile
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from fxlint.confirm.harvest import harvest
from fxlint.confirm.interpreters import Interpreter, find_interpreters
from fxlint.confirm.jobs import Job, Question, jobs_for
from fxlint.confirm.judge import judge
from fxlint.confirm.options import (
    FUNCTION_SECONDS,
    RUN_SECONDS,
    ConfirmError,
    Options,
    Progress,
    Warn,
)
from fxlint.confirm.workers import Record, Workers
from fxlint.findings import Confirmation, Finding

# Each holds torch and a copy of the user's model.
_MOST_WORKERS = 4


def confirm(
    findings: Iterable[Finding],
    options: Options,
    progress: Progress | None = None,
    warn: Warn | None = None,
) -> tuple[Finding, ...]:
    """The same findings, with a verdict from each Python on those that predict a graph's inputs.

    This runs the user's code. Paths must be absolute. Raises ConfirmError.
    """
    findings = tuple(findings)
    jobs = jobs_for(findings)
    recorded = _record(list(jobs.values()), options, progress, warn)

    def judged(finding: Finding) -> Finding:
        if not (finding.subject and finding.orders):
            return finding
        job = jobs[finding.subject]
        verdicts = (judge(job, finding, p.release, records[job.key]) for p, records in recorded)
        return dataclasses.replace(finding, confirm=tuple(verdicts))

    return tuple(map(judged, findings))


def observe(
    questions: Sequence[Question],
    options: Options,
    progress: Progress | None = None,
    warn: Warn | None = None,
) -> list[tuple[Confirmation, ...]]:
    """For each function, flagged or not, what each Python does with it."""
    jobs = [Job(key, question) for key, question in enumerate(questions)]
    recorded = _record(jobs, options, progress, warn)
    return [
        tuple(judge(job, None, python.release, records[job.key]) for python, records in recorded)
        for job in jobs
    ]


def _record(
    jobs: list[Job], options: Options, progress: Progress | None, warn: Warn | None
) -> list[tuple[Interpreter, dict[int, Record]]]:
    report = progress or (lambda done, total, label: None)
    warn = warn or (lambda message: None)
    pythons = find_interpreters(options, warn)
    examples = _examples_file(options.examples)
    modules: dict[str, list[Job]] = {}
    for job in jobs:
        modules.setdefault(job.subject.path, []).append(job)
    records: dict[Interpreter, dict[int, Record]] = {python: {} for python in pythons}
    total, done, lock = len(jobs) * len(pythons), [], threading.Lock()

    def finished(job: Job) -> None:
        with lock:
            done.append(job)
            report(len(done), total, job.subject.name)

    with tempfile.TemporaryDirectory(prefix="fxlint-") as temporary:
        folder = Path(temporary)
        if options.run and jobs:
            report(0, total, options.run)
            seconds = options.timeout or RUN_SECONDS
            harvest(options.run, jobs, pythons[0], folder / "calls", seconds, warn)
        folders = [os.getcwd(), options.root, os.path.join(options.root, "src")]
        shared = {
            "examples": examples,
            "harvest": str(folder / "calls") if options.run else None,
            "seconds": options.timeout or FUNCTION_SECONDS,
            "search_path": [*map(os.path.abspath, [*folders, *options.search_path])],
            "tolerated": list(modules),
        }
        workers = Workers(shared, folder, finished)
        if jobs:
            report(0, total, "importing torch")
        with ThreadPoolExecutor(options.jobs or min(os.cpu_count() or 1, _MOST_WORKERS)) as pool:
            try:
                futures = {
                    pool.submit(workers.record, python, module): python
                    for module in modules.values()
                    for python in pythons
                }
                for future in as_completed(futures):
                    records[futures[future]].update(future.result())
            finally:
                workers.stop.set()
    for message in sorted(workers.warnings):
        warn(message)
    return list(records.items())


def _examples_file(path: str | None) -> str | None:
    if path is None:
        return None
    try:
        Path(path).read_bytes()
    except OSError as error:
        raise ConfirmError(f"the examples file {path} cannot be read: {error.strerror}") from None
    return os.path.abspath(path)
