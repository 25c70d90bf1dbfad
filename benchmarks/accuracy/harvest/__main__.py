"""Record the input order of real library functions, on arguments taken from eager runs.

    harvest FOLDER                      draw the functions that FOLDER/draw.json asks for
    harvest FOLDER --functions LIST     record those in LIST, one `file::name` a line

Either writes FOLDER/truth.json, which `score.py` reads. A function is left out on a release where
it fails, or where its first graph is not its own first frame. The libraries' code is run.
A listed function gets a row for each set of tensors that it was called with; where those came
from `guess.py` and not from a run, the row says `guessed`.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.accuracy.oracle import CACHE, CHECKOUT
from benchmarks.accuracy.sites import FIXTURES, install

Json = dict[str, Any]


def ask(executable: str, request: Json, log: Path) -> Json | None:
    """Each library gets a process of its own, in a folder that its examples may write to."""
    with tempfile.TemporaryDirectory() as folder, log.open("a") as output:
        print(f"== {request['package']} under {executable}", file=output, flush=True)
        Path(folder, "request.json").write_text(json.dumps(request))
        worker = subprocess.run(
            [executable, "-m", "benchmarks.accuracy.harvest.worker", "request.json", "reply.json"],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(CHECKOUT), "HF_HUB_OFFLINE": "1"},
            stdout=subprocess.DEVNULL,
            stderr=output,
        )
        if worker.returncode:
            print(f"{request['package']} fails under {executable}: see {log}", file=sys.stderr)
            return None
        reply: Json = json.loads(Path(folder, "reply.json").read_text())
        return reply


def harvest(request: Json, executables: Sequence[str], log: Path) -> Iterator[Json]:
    """The first interpreter chooses the calls, and the others repeat them."""
    first = ask(executables[0], request, log)
    if first is None or not first["calls"]:
        return
    others = [ask(each, request | {"calls": first["calls"]}, log) for each in executables[1:]]
    replies = [first, *filter(None, others)]
    for index, call in enumerate(first["calls"]):
        results = {reply["torch"]: reply["results"][index] for reply in replies}
        args = next((result["args"] for result in results.values() if "args" in result), None)
        if args is None:
            print(f"{call['file']}::{call['name']}: {first['results'][index]['missing']}")
            continue
        releases = sorted(results, key=lambda release: int(release.partition(".")[2]))
        order = {r: results[r]["order"] for r in releases if results[r].get("args") == args}
        row = {key: call[key] for key in ("file", "name", "tensors")}
        guessed = any(result.get("guessed") for result in results.values())
        yield row | {"args": args, "order": order} | ({"guessed": True} if guessed else {})


def drawing_requests(folder: Path) -> list[Json]:
    plan = json.loads((folder / "draw.json").read_text())
    earlier = [FIXTURES / name / "truth.json" for name in plan["not-the-files-of"]]
    excluded = [row["file"] for path in earlier for row in json.loads(path.read_text())]
    return [{"package": p, "count": n, "excluded": excluded} for p, n in plan["functions"].items()]


def listed_requests(functions: Sequence[str]) -> list[Json]:
    packages: dict[str, list[list[str]]] = {}
    for function in functions:
        file, name = function.split("::")
        packages.setdefault(Path(file).parts[0].removesuffix(".py"), []).append([file, name])
    return [{"package": package, "functions": names} for package, names in packages.items()]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy.harvest", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("folder", type=Path)
    add("--functions", type=Path, metavar="LIST")
    add("--python", action="append", metavar="EXE", help="3.11+ with torch (repeatable)")
    add("--site", type=Path, help="the libraries (default: install FOLDER/requirements.txt)")
    add("--dependencies", type=Path, metavar="DIR", help="what they import (default: install it)")
    add("--log", type=Path, default=CACHE / "harvest.log", help="where failed runs are noted")
    options = parser.parse_args(arguments)

    functions = options.functions.read_text().split() if options.functions else []
    if malformed := [function for function in functions if function.count("::") != 1]:
        parser.error(f"expected file::name, not {malformed[0]}")
    requests = listed_requests(functions) if options.functions else drawing_requests(options.folder)
    site = options.site or install(options.folder)
    dependencies = options.dependencies or install(FIXTURES / "workloads")
    paths = {"site": str(site.resolve()), "dependencies": str(dependencies.resolve())}
    executables = [
        os.path.abspath(e) if os.sep in e else e for e in options.python or [sys.executable]
    ]
    options.log.parent.mkdir(exist_ok=True)
    options.log.write_text("")
    rows = [row for each in requests for row in harvest(each | paths, executables, options.log)]

    recorded = {f"{row['file']}::{row['name']}" for row in rows}
    for function in functions:
        if function not in recorded:
            print(f"not recorded: {function}")
    options.folder.mkdir(parents=True, exist_ok=True)
    lines = ",\n".join(f"  {json.dumps(row)}" for row in rows)
    (options.folder / "truth.json").write_text(f"[\n{lines}\n]\n")
    print(f"recorded {len(recorded)} functions")
    return int(not rows)


if __name__ == "__main__":
    sys.exit(main())
