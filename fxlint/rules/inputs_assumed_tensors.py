"""A backend uses every input as a tensor, though a recompile adds SymInts.

The first graph of a function is compiled for fixed sizes. When a later call has another size, or
another value of an `int`, Dynamo compiles again with that number as an input. The backend then gets
a `torch.SymInt` among its example inputs, and a plain `int` at run time, though nobody asked for
dynamic shapes.

The finding is an error where the code shows such a call, `dynamic=True` or `mark_dynamic`. There is
none behind a test of the input's type, with `dynamic=False`, with `automatic_dynamic_shapes` turned
off, or where every call can be seen and all have the same sizes.

## Wrong

```python
import torch


def log_shapes(gm, example_inputs):
    print([value.shape for value in example_inputs])
    return gm.forward


double = torch.compile(lambda x: x * 2, backend=log_shapes)
double(torch.rand(4))
double(torch.rand(7))
```

## Right

```python
import torch


def log_shapes(gm, example_inputs):
    print([value.shape for value in example_inputs if isinstance(value, torch.Tensor)])
    return gm.forward


double = torch.compile(lambda x: x * 2, backend=log_shapes)
double(torch.rand(4))
double(torch.rand(7))
```
"""

from __future__ import annotations

from collections.abc import Iterator

from fxlint.findings import Finding, Related
from fxlint.project.layout import Case
from fxlint.rules.verdict import report


def check(case: Case) -> Iterator[Finding]:
    capture = case.capture
    if not capture.tensor_uses or case.sizes == "never":
        return
    note = "a call with other sizes makes Dynamo recompile, with SymInts among the inputs"
    related = []
    if capture.earlier and capture.call:
        related.append(Related(capture.call.node.span, "a call with other sizes", underline=False))
    elif case.sizes == "surely":
        note = "shapes are dynamic here, so sizes are among the inputs, as SymInts"
    for node in capture.tensor_uses.values():
        yield report(
            "FXL103",
            node,
            case,
            "high" if case.sizes == "surely" else "medium",
            "the backend uses every input as a tensor, but some can be sizes",
            label="fails on a SymInt or an int",
            notes=(note,),
            help="test `isinstance(value, torch.Tensor)` first, or compile with `dynamic=False`",
            related=tuple(related),
        )
