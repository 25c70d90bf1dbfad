"""Print what differs between two folders of programs under this torch, without using fxlint."""

from __future__ import annotations

import inspect
import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from benchmarks.accuracy import record


def observe(path: Path) -> Iterator[tuple[str, bool, list[str], Any]]:
    """Each program, whether it is in order, its operations, and its result and arguments after."""
    module = record.load(path)
    for name in module.EXAMPLES:
        recorded = record.record(module, name)
        order = [each for each in recorded["graphs"][0] if each in recorded["tensors"]]
        _, function, target, args, kwargs = record.example(module, name)
        operations: list[str] = []

        def backend(gm: torch.fx.GraphModule, _: Any, seen: list[str] = operations) -> Any:
            calls = (node for node in gm.graph.nodes if node.op.startswith("call_"))
            seen += [getattr(node.target, "__name__", str(node.target)) for node in calls]
            return gm.forward

        torch._dynamo.reset()
        result = torch.compile(target, backend=backend)(*args, **kwargs)
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        values = [result, [given[each] for each in recorded["tensors"]]]
        yield name, order == sorted(order, key=recorded["tensors"].index), operations, values


def same(a: Any, b: Any) -> bool:
    try:
        torch.testing.assert_close(a, b, rtol=0, atol=0, equal_nan=True)
    except AssertionError:
        return False
    return True


def main(before: Path, after: Path) -> None:
    warnings.simplefilter("ignore")
    faults = {}
    for path in sorted(before.glob("*.py")):
        originals = list(observe(path))
        for old, new in zip(originals, observe(after / path.name), strict=True):
            right = {
                "order": new[1],
                "operations": old[2] == new[2],
                "results": same(old[3], new[3]),
            }
            faults[f"{path.stem}::{old[0]}"] = [kind for kind, fine in right.items() if not fine]
    print("\n" + json.dumps(faults))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
