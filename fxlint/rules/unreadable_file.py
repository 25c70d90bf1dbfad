"""A file cannot be decoded or parsed, or is past a limit.

## Why it matters

Nothing is known about code that was not read, so this is high risk: a run must not pass because a
file was skipped. The other files are still checked.

## Example

```python
def attend(query, key:
    return query @ key.T
```

## Instead

Mend the syntax, or save the file as UTF-8; Python cannot run UTF-16. Syntax that is newer than the
Python that runs fxlint is fine. List files that are not meant to be Python, such as templates,
under `exclude`.

## Limits

| What | At most |
|---|---|
| Source in one file | 4 MB |
| Nesting of brackets or blocks | 200 |
| Links in a chain of operators, calls, `elif`s or adjacent strings | 1,000 |

From `--min-risk medium` up, a file that is found by walking a folder is parsed only if a compile
site, a backend or an entry point leads to it. Its encoding and size are always checked.
"""

from __future__ import annotations

from fxlint.findings import Finding, Span
from fxlint.rules import NAMES
from fxlint.syntax.source import Unreadable

CODE = "FXL900"


def finding(path: str, error: Unreadable, symbol: str | None = None) -> Finding:
    span = Span(path, error.line, error.column, error.line, error.column)
    return Finding(span, CODE, NAMES[CODE], "high", error.message, symbol)
