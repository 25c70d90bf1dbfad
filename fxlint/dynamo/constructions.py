"""How a module constructs one of its own classes: a hint at its instances' settings."""

from __future__ import annotations

import ast
import re

from fxlint.names.modules import Module
from fxlint.syntax.scan import split_outside_brackets

_MAX_LENGTH = 2_000


def literal_arguments(cls: tuple[Module, str]) -> dict[int | str, object]:
    """The literals that the first call of a class passes, by position or keyword."""
    module, name = cls
    code = module.outline.code
    call = re.search(
        rf"{re.escape(name)}(?<![\w.]{re.escape(name)})(?<!class {re.escape(name)})\(", code
    )
    ends = split_outside_brackets(code, ")", call.end(), call.end() + _MAX_LENGTH) if call else []
    if not call or not ends:
        return {}
    try:
        node = ast.parse(module.source.text[call.start() : ends[0] + 1], mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    if not isinstance(node, ast.Call):
        return {}
    given: dict[int | str, ast.expr] = {each.arg or "": each.value for each in node.keywords}
    given.update(enumerate(node.args))
    return {key: value.value for key, value in given.items() if isinstance(value, ast.Constant)}
