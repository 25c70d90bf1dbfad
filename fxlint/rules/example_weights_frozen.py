"""A backend bakes in the example weights, though one graph serves every instance of the class.

From torch 2.5 a module's weights are inputs of the graph, and Dynamo reuses that graph, and what
the backend made of it, for any module of the same class and shapes. A backend that keeps the
weights from `example_inputs`, and ignores those passed at run time, silently runs the second module
with the first one's weights.

The finding is an error where the code shows a second instance. There is none where it shows that
there is only one, or where run-time weights are compared with the kept ones or copied into them.

## Wrong

```python
import torch


def freeze(gm, example_inputs):
    kept = {i: t for i, t in enumerate(example_inputs) if isinstance(t, torch.nn.Parameter)}
    return lambda *args: gm(*[kept.get(i, arg) for i, arg in enumerate(args)])


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = torch.nn.Linear(4, 4)

    def forward(self, x):
        return self.dense(x)


x = torch.rand(4)
for block in (Block(), Block()):
    assert torch.equal(torch.compile(block, backend=freeze)(x), block(x))
```

## Right

```python
import torch


def run_as_given(gm, example_inputs):
    return lambda *args: gm(*args)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = torch.nn.Linear(4, 4)

    def forward(self, x):
        return self.dense(x)


x = torch.rand(4)
for block in (Block(), Block()):
    assert torch.equal(torch.compile(block, backend=run_as_given)(x), block(x))
```
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from fxlint.dynamo.profiles import Behaviour, describe_releases
from fxlint.findings import Finding
from fxlint.project.layout import Case
from fxlint.project.values import WEIGHTED, Instance
from fxlint.rules.verdict import report

_UPDATES = re.compile(r"load_state_dict\(|\.step\(|\.(?:add|sub|mul|copy|zero|fill|normal)_\(")


def check(case: Case) -> Iterator[Finding]:
    capture = case.capture
    frozen = capture.frozen or ([] if capture.fed else capture.reruns)
    if not frozen or capture.refreshed:
        return
    releases = [each for each in case.releases if _has_weights(case, each)]
    node, item = frozen[0]
    shared = _shared(case)
    stale = item.copied and _UPDATES.search(case.compiled.node.piece.outline.code)
    looped = any((each.instance or each).repeated for each in case.peers)
    unseen = case.open or not case.layouts or looped
    if not releases or not (shared or stale or unseen):
        return
    yield report(
        "FXL106",
        node,
        case,
        "high" if shared and case.layouts else "medium",
        "the backend runs the graph with its example weights, not those of each call",
        notes=(
            f"torch {describe_releases(releases)} passes weights as inputs, "
            "and reuses one graph for every module of the same class",
        ),
        help="use the weights passed at run time, or key your cache on their identity",
    )


def _has_weights(case: Case, release: str) -> bool:
    if not case.layouts:
        return release in Behaviour.WEIGHTS_ARE_INPUTS.releases
    layout = case.layouts[release][0]
    if any(slot.kind == "weight" for slot in layout.slots):
        return not case.capture.lowered or release in Behaviour.WEIGHTS_ARE_INPUTS.releases
    return bool(layout.doubt) and release in Behaviour.WEIGHTS_ARE_INPUTS.releases


def _shared(case: Case) -> bool:
    """Whether the graph is seen to serve more than one module."""
    owners = {each.instance or each.original for each in case.peers if each.calls}
    modules = {
        tuple(
            v
            for v in call.values()
            if isinstance(v, Instance) or getattr(v, "maker", 0) == WEIGHTED
        )
        for call in case.calls
    }
    return len(owners) > 1 or len(modules) > 1
