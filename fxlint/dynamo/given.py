"""What a compile site shows of how a function is compiled and called: plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from fxlint.findings import Subject


@dataclass(frozen=True)
class Given:
    """A value at a compile site, as a recipe from which a trace can make it again.

    | `kind`               | `text`          | `items`, `named`                 | `home`         |
    |----------------------|-----------------|----------------------------------|----------------|
    | constant             | its `repr`      |                                  |                |
    | tensor               | a dtype, if any | its shape, if that is known      |                |
    | list, tuple, dict    |                 | what it holds                    |                |
    | definition           |                 |                                  | where it is    |
    | external             | its dotted name |                                  |                |
    | call                 |                 | the callee, then the arguments   |                |
    | attribute            | its name        | what it is read from             |                |
    """

    kind: Literal[
        "constant", "tensor", "list", "tuple", "dict", "definition", "external", "call",
        "attribute", "unknown",
    ]  # fmt: skip
    text: str = ""
    items: tuple[Given, ...] = ()
    named: tuple[tuple[str, Given], ...] = ()
    home: Subject | None = None
    open: bool = False  # there may be further items or arguments
    identity: int = 0  # two with the same number, other than 0, are one object
    # What was set on it afterwards, by dotted name; or, for `name()`, a call of that method.
    stores: tuple[tuple[str, Given], ...] = ()
    marks: tuple[str, ...] = ()  # what else was done to it: `eval`, `mark_static_address`

    @property
    def is_construction(self) -> bool:
        """Whether it is made by a call of which something is seen."""
        return self.kind == "call" and not (self.open and len(self.items) == 1 and not self.named)


@dataclass(frozen=True)
class Circumstances:
    receiver: Given | None = None  # `self`
    arguments: Given | None = None  # a call without a callee; None if no call is in sight
    # Dynamo's configuration as the project sets it, with `fullgraph` and `grad_enabled`.
    # Each value is a `repr`, or empty if it is not known.
    settings: tuple[tuple[str, str], ...] = ()

    @property
    def is_fullgraph(self) -> bool:
        return ("fullgraph", "True") in self.settings
