"""A place where a function is handed to Dynamo: plain data, for workers and the cache."""

from __future__ import annotations

from dataclasses import dataclass

from fxlint.dynamo.given import Circumstances, Given
from fxlint.findings import Exposure, Related, Span, Subject

UNNAMED = "an unknown backend"
ANY_RUN = "*"


@dataclass(frozen=True)
class CompileSite:
    # Named as `dynamo.target.find_target` takes it, in the file that defines it.
    subject: Subject | None
    span: Span
    backend: str  # as the user would name it: `to_engine`, `inductor`
    exposure: Exposure
    dynamic: bool | None = None
    owner: Subject | None = None  # the instance's class, where it inherits the compiled method
    # Visible code binds this graph's inputs in their present order, so a pin would break it.
    order_relied_on: bool = False
    backend_span: Span | None = None  # the expression that `declared_order` would wrap
    import_at: Span | None = None  # where that file would import it, unless it does already
    outer_decorators: int = 0  # as for `Target`
    tensor_arguments: tuple[str, ...] = ()  # parameters that a visible call passes a tensor for
    reason: str | None = None  # why the function was not found, where there is no subject
    is_foreign: bool = False  # the function is not found since it is another package's
    circumstances: Circumstances | None = None  # as for `Target`
    unfollowed: tuple[Related, ...] = ()  # about this site's graph: each a line and a cause
    backend_lost: str | None = None  # why the backend could not be read
    # If the run does not always know the backend: the lead whose callers would tell, or ANY_RUN.
    awaits: str | None = None
    hides_breaks: bool = False  # it has `fullgraph=True`, and its function was not found

    @property
    def is_fullgraph(self) -> bool:
        return self.circumstances is not None and self.circumstances.is_fullgraph

    @property
    def receiver(self) -> Given | None:
        """How the instance is made, where that is in sight."""
        shown = self.circumstances.receiver if self.circumstances else None
        return shown if shown and shown.is_construction else None


@dataclass(frozen=True)
class Candidate:
    """A function or method that has a backend's signature, or defines one that has."""

    path: str
    name: str  # qualified
    # If the project calls it by this name, it is a helper, and is judged on what callers pass.
    called_as: str = ""
