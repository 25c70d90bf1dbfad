"""Time from an edit to its diagnostics, through a real server, beside pyflakes in process.

    python -m benchmarks.editor FILE [--edits N] [--seed N]

FILE is opened where it is, as part of whichever project holds it, and is never written.
"""

from __future__ import annotations

import argparse
import ast
import io
import json
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from pyflakes.api import check  # type: ignore[import-untyped]
from pyflakes.reporter import Reporter  # type: ignore[import-untyped]


class Client:
    def __init__(self, file: Path) -> None:
        command = [sys.executable, "-m", "fxlint", "server"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.uri, self.version = file.resolve().as_uri(), 0
        self.send("initialize", {"capabilities": {}}, id=0)
        self.receive()
        self.send("initialized", {})

    def send(self, method: str, params: object = None, **request: int) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **request})
        self.process.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        length = int(self.process.stdout.readline().partition(b":")[2])
        while self.process.stdout.readline().strip():
            pass
        return json.loads(self.process.stdout.read(length))

    def show(self, text: str) -> list[Any]:
        """Open or change the document, and wait for the diagnostics of that version."""
        self.version += 1
        document = {"uri": self.uri, "version": self.version}
        if self.version == 1:
            document |= {"languageId": "python", "text": text}
            self.send("textDocument/didOpen", {"textDocument": document})
        else:
            params = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.send("textDocument/didChange", params)
        while (params := self.receive()["params"]).get("version") != self.version:
            if "message" in params:
                raise SystemExit(params["message"])
        return list(params["diagnostics"])

    def settle(self, diagnostics: list[Any]) -> list[Any]:
        """The diagnostics once the server is idle: it answers a request only after its checks."""
        start = {"line": 0, "character": 0}
        where = {"textDocument": {"uri": self.uri}, "range": {"start": start, "end": start}}
        for _ in range(2):  # the first may be taken before the check that follows a publication
            self.send("textDocument/codeAction", where | {"context": {"diagnostics": []}}, id=2)
            while (message := self.receive()).get("id") != 2:
                diagnostics = message["params"].get("diagnostics", diagnostics)
        return diagnostics

    def stop(self) -> None:
        self.send("shutdown", id=1)
        self.send("exit")
        self.process.communicate()


def in_a_function(text: str, choose: random.Random, name: str) -> str:
    """A new statement in a function, which is drawn in proportion to its statements."""
    functions = (n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.FunctionDef))
    before = choose.choice([each for function in functions for each in function.body[1:]])
    return _insert(text, before, f"{name} = 1")


def between_functions(text: str, choose: random.Random, name: str) -> str:
    """A new function at the top level."""
    before = choose.choice([n for n in ast.parse(text).body if isinstance(n, ast.ClassDef)])
    return _insert(text, before, f"def {name}(x, y):\n    return x + y.sin()\n")


def _insert(text: str, before: ast.stmt, new: str) -> str:
    lines = text.split("\n")
    first = min(node.lineno for node in [before, *getattr(before, "decorator_list", ())])
    lines.insert(first - 1, " " * before.col_offset + new)
    return "\n".join(lines)


def pyflakes(text: str) -> None:
    check(text, "model.py", Reporter(io.StringIO(), io.StringIO()))


def milliseconds(work: Callable[[str], object], text: str) -> float:
    start = time.perf_counter()
    work(text)
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--edits", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    text, choose = args.file.read_text(encoding="utf-8"), random.Random(args.seed)
    client = Client(args.file)
    print(f"{args.file.name}: {len(text.splitlines()):,} lines")
    print(f"opening it: {milliseconds(client.show, text):.0f} ms")
    print(f"{'wall time, ms':<20}{'median':>8}{'90%':>8}{'settled':>9}{'pyflakes':>10}")
    for edit in (in_a_function, between_functions):
        ours, settled, theirs = [], [], []
        for number in range(args.edits):  # in turns, so that both meet the same load
            text = edit(text, choose, f"{edit.__name__}_{number}")
            ours.append(milliseconds(client.show, text))
            settled.append(ours[-1] + milliseconds(lambda _: client.settle([]), text))
            theirs.append(milliseconds(pyflakes, text))
        kind, slow = edit.__name__.replace("_", " "), quantiles(ours, n=10)[-1]
        rest = f"{median(settled):>9.0f}{median(theirs):>10.0f}"
        print(f"{kind:<20}{median(ours):>8.0f}{slow:>8.0f}{rest}")
    kept, fresh = client.settle(client.show(text)), Client(args.file)
    same = fresh.show(text) == kept
    client.stop()
    fresh.stop()
    if not same:
        raise SystemExit("a fresh server gives other diagnostics for the edited text")
    print(f"{len(kept)} diagnostics, the same as from a fresh server")


if __name__ == "__main__":
    main()
