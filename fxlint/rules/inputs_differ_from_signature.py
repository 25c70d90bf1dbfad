"""A listed entry point drops a tensor, gains inputs, or is split by a graph break.

List a function under `entry-points` when something outside the project takes its graph for the
function itself. The graph must then take exactly the function's tensors, but:

- a tensor that no operation uses is dropped, even if its shape is read or it is returned;
- global tensors, the items of lists and dicts, dynamic sizes and, from torch 2.5, a module's
  weights are inputs of their own;
- after a graph break, the first graph holds only part of the function.

## Wrong

With `entry-points = ["model:resize"]`, since the graph takes only `image`:

```python
import torch.nn.functional as F


def resize(image, reference):
    return F.interpolate(image, size=reference.shape[-2:])
```

## Right

```python
import torch.nn.functional as F


def resize(image, size: tuple[int, int]):
    return F.interpolate(image, size=size)
```

A pin cannot mend this. Use `torch.export`, which keeps the signature, or bind the inputs by their
sources with `fxlint.runtime.describe_inputs`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fxlint.dynamo.prediction import Outcome
from fxlint.findings import Finding, Related
from fxlint.rules.base import Context
from fxlint.rules.compiled import Compiled, conditions, listing, on_releases, orders, series
from fxlint.rules.export import export_advice

_MAX_NAMED = 3


def check(context: Context, compiled: Compiled) -> Iterator[Finding]:
    target, releases = compiled.target, context.options.releases
    predictions = context.predictor.predict(target, releases, dynamic=compiled.dynamic)
    declared = predictions[releases[0]].declared
    groups: dict[str, list[str]] = {}
    shown = None
    for release, prediction in predictions.items():
        if outcome := next(filter(_faults, prediction.outcomes), None):
            shown = outcome
            text = f"passes {listing(outcome.inputs)}{conditions(outcome.when, declared)}"
            groups.setdefault(text, []).append(release)
    if shown is None:
        return
    message = f"the graph of {compiled.title} {series(_faults(shown))}"
    finding = compiled.finding("FXL004", message, declared)
    notes = [on_releases(names, text) for text, names in groups.items()]
    yield replace(
        finding,
        notes=(*notes, *([f"not sure: {shown.doubt}"] if shown.doubt else [])),
        help="use `torch.export`, which keeps the signature, or bind inputs with `describe_inputs`",
        related=(*_places(compiled, shown), *finding.related),
        orders=orders(predictions, lambda outcome: bool(_faults(outcome))),
        fixes=tuple(filter(None, [export_advice(target, declared)])),
    )


def _dropped(outcome: Outcome) -> list[str]:
    return [] if outcome.graph_break else [n for n in outcome.tensors if n not in outcome.inputs]


def _faults(outcome: Outcome) -> list[str]:
    gained = [name for name in outcome.inputs if name not in outcome.tensors]
    faults = [
        f"{verb} {_some(names)}"
        for verb, names in (("drops", _dropped(outcome)), ("gains", gained))
        if names
    ]
    return [*faults, "is split by a graph break"] if outcome.graph_break else faults


def _some(names: list[str]) -> str:
    quoted = [f"`{name}`" for name in names]
    if len(quoted) > _MAX_NAMED:
        return f"{quoted[0]} and {len(quoted) - 1} more inputs"
    return series(quoted)


def _places(compiled: Compiled, outcome: Outcome) -> Iterator[Related]:
    for param in compiled.target.parameters:
        if param.name in _dropped(outcome):
            yield Related(param.span, f"no operation uses `{param.name}`")
    if gained := next((each for each in outcome.placed if each.kind != "parameter"), None):
        yield Related(gained.outer.span, f"`{gained.name}` becomes an input here")
    if outcome.graph_break:
        yield Related(outcome.graph_break.node.span, outcome.graph_break.message)
