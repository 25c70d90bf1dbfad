"""What the caller of `confirm` chooses, and how it hears back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

# Called with the number of compiles done, their total, and what is being worked on.
Progress = Callable[[int, int, str], None]
Warn = Callable[[str], None]

FUNCTION_SECONDS = 60.0
RUN_SECONDS = 600.0


class ConfirmError(Exception):
    """Nothing can be confirmed, as when there is no usable torch. The message is for the user."""


@dataclass(frozen=True)
class Options:
    root: str = "."  # the project, where its environment is looked for
    pythons: tuple[str, ...] = ()
    examples: str | None = None
    run: str | None = None
    timeout: float | None = None  # for each import, each function, and the `run` command
    search_path: tuple[str, ...] = ()
    jobs: int | None = None
