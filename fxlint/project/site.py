"""A place where a function is handed to Dynamo: plain data, for workers and the cache."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from fxlint.findings import Span, Subject


@dataclass(frozen=True)
class CompileSite:
    subject: Subject  # named as `dynamo.target.find_target` takes it, in the file that defines it
    span: Span
    backend: str  # as the user would name it: `to_engine`, `inductor`
    exposure: Literal["custom", "safe", "unknown"]
    dynamic: bool | None = None
    owner: Subject | None = None  # the instance's class, where it inherits the compiled method
    construction: Span | None = None  # the call that makes the instance
    # Visible code binds this graph's inputs in their present order, so a pin would break it.
    order_relied_on: bool = False
    backend_span: Span | None = None  # the expression that `declared_order` would wrap
    import_at: Span | None = None  # where that file would import it, unless it does already
    outer_decorators: int = 0  # as for `Target`
    tensor_arguments: tuple[str, ...] = ()  # parameters that a visible call passes a tensor for
