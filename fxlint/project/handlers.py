"""The table of library functions that the flow knows, by dotted name or as `*.name`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from fxlint.project.values import Arguments, Value

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

Handler = Callable[["Flow", Arguments], "Value | None"]
_H = TypeVar("_H", bound=Handler)
HANDLERS: dict[str, Handler] = {}


def handles(*names: str) -> Callable[[_H], _H]:
    def register(handler: _H) -> _H:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register
