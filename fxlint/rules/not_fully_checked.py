"""A compile site, backend or kept graph could not be followed to the end.

## Why it matters

No finding should mean that the code was checked. Where fxlint loses track of a function, of a
backend that is not torch's own, or of a graph that one has kept, a fault may lie beyond that line.
This note names the line and the cause. Under torch's own backends, code that is not followed
matters only with `fullgraph=True`, where a break in it would raise. An ONNX export gets the note if
its names could be mixed up, and its model or the order of its results is not known.

It is low risk, since nothing is known to be wrong. The summary line counts it whatever `--min-risk`
and `--select` say, unless it is ignored or in the baseline.

## Example

```python
module = importlib.import_module(os.environ["MODEL"])
fast = torch.compile(module.forward, backend=to_engine)
```

## Instead

Name the function under `entry-points`, or add the folder that holds its source to `search-path`.
`--confirm` asks real torch. Once you have looked at the line yourself, say so:

```python
fast = torch.compile(module.forward, backend=to_engine)  # fxlint: ignore[FXL902] binds by name
```
"""

from __future__ import annotations

from fxlint.findings import BackendOrigin, Finding, Related, Span, Subject
from fxlint.rules import NAMES

CODE = "FXL902"


def finding(
    span: Span,
    message: str,
    *,
    symbol: str | None = None,
    notes: tuple[str, ...] = (),
    help: str | None = None,
    related: tuple[Related, ...] = (),
    subject: Subject | None = None,
    backend: BackendOrigin | None = None,
) -> Finding:
    """`span` is where the trail ends, and `message` says what was lost there, and why."""
    return Finding(
        span,
        CODE,
        NAMES[CODE],
        "low",
        message,
        symbol,
        notes=notes,
        help=help,
        related=related,
        subject=subject,
        backend=backend,
    )
