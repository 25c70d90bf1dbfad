"""A backend uses every input as a tensor, though a recompile adds SymInts.

The first graph of a function is compiled for fixed sizes. When a later call has another size, or
another value of an `int`, Dynamo compiles again with that number as an input. The backend then gets
a `torch.SymInt` among its example inputs, and a plain `int` at run time, though nobody asked for
dynamic shapes.

The finding is an error where the code shows such a call, `dynamic=True` or `mark_dynamic`. There is
none behind a test of the input's type, with `dynamic=False`, with `automatic_dynamic_shapes` turned
off, or where every call can be seen and all have the same sizes. A `try` that names the error, or
that is around one input, counts as a test. A catch-all around the whole backend does not: it only
hides that the backend is no longer used.

`torch.jit.trace` wants tensors too. So does a graph of AOTAutograd's after `torch.jit.script`,
unless the backend sets the `type` of its placeholders. `torch.export.export` takes an `int`, but no
`SymInt`.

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

## Fixes

Where the compile site is in sight, fxlint offers `dynamic=False`. That is unsafe, because Dynamo
then compiles once for each size, up to its limit.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fxlint.consumers.usage import SizeFault
from fxlint.findings import Edit, Finding, Fix, Related
from fxlint.rules.case import Case
from fxlint.rules.verdict import report
from fxlint.syntax import tree


def check(case: Case) -> Iterator[Finding]:
    for fault in case.usage.size_faults.values():
        if fault.how in ("used", "native") and case.sizes != "never":
            is_native = fault.how == "native"
            yield size_finding(
                "FXL103",
                case,
                fault,
                "the backend uses every input as a tensor, but some can be sizes",
                "a native function is given all the inputs"
                if is_native
                else "fails on a SymInt or an int",
                "test `isinstance(value, torch.Tensor)` first, or compile with `dynamic=False`",
                is_certain=not is_native,
            )


def size_finding(
    code: str, case: Case, fault: SizeFault, message: str, label: str, advice: str, is_certain: bool
) -> Finding:
    """A finding that holds once there are sizes among the inputs, with what will put them there."""
    capture, related = case.capture, []
    notes = ["a call with other sizes makes Dynamo recompile, with SymInts among the inputs"]
    if capture.earlier and capture.call:
        related.append(Related(capture.call.node.span, "a call with other sizes", underline=False))
    elif case.sizes == "surely":
        notes = ["shapes are dynamic here, so sizes are among the inputs, as SymInts"]
    elif case.sizes == "on request":
        notes = ["with `dynamic=True` or `mark_dynamic`, sizes are among the inputs, as SymInts"]
    if fault.hidden:
        notes.append("a catch-all takes the exception, so the backend's work is silently skipped")
    is_error = (
        case.sizes == "surely" and is_certain and not fault.hidden and case.usage.stage != "piece"
    )
    return report(
        code,
        fault.node,
        case,
        "high" if is_error else "medium",
        message,
        label=label,
        notes=tuple(notes),
        help=advice,
        related=tuple(related),
        fixes=tuple(filter(None, [static_fix(case)])),
    )


def static_fix(case: Case) -> Fix | None:
    """Unsafe, as Dynamo then compiles again for each size."""
    node = case.compiled.node
    if (
        not isinstance(node, tree.Call)
        or case.compiled.original is None
        or (case.sizes == "surely" and not case.capture.earlier)
    ):
        return None
    written = [each for each in node.keywords if each.name == "backend"]
    if not written or any(each.name in ("dynamic", None) for each in node.keywords):
        return None
    span = written[0].span
    end = replace(span, line=span.end_line, column=span.end_column)
    return Fix("Compile with `dynamic=False`", safe=False, edits=(Edit(end, ", dynamic=False"),))
