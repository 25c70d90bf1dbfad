"""Read the expression with which Dynamo fetches an input, such as `L['x'].size()[0]`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, NamedTuple

from .private import MODULE_TABLES


class UnsupportedGraphError(ValueError):
    """It cannot be told where a graph's inputs come from."""


class Step(NamedTuple):
    """One move from a value to a part of it."""

    kind: str  # "attr", "member" (of a module), "item", "size", "stride" or "storage_offset"
    key: Any = None

    def take(self, value: Any) -> Any:
        if self.kind == "item":
            return value[self.key]
        if self.kind in ("attr", "member"):
            return getattr(value, self.key)
        return getattr(value, self.kind)(*(() if self.key is None else (self.key,)))

    def spell(self, base: str) -> str:
        if self.kind == "item":
            return f"{base}[{self.key!r}]"
        if self.kind in ("attr", "member"):
            return f"{base}[{self.key}]" if self.key.isdigit() else f"{base}.{self.key}"
        return f"{self.kind}:{base}" + ("" if self.key is None else f"[{self.key}]")


class Source(NamedTuple):
    scope: str  # "L" for a local variable, "G" for a global
    root: str
    steps: tuple[Step, ...] = ()
    converted: bool = False  # a number or NumPy array that is passed as a tensor

    def then(self, kind: str, key: Any = None) -> Source:
        return self._replace(steps=(*self.steps, Step(kind, key)))


_GETTERS = {
    "getattr": "attr",
    "object.__getattribute__": "attr",
    "dict.__getitem__": "item",
    "___odict_getitem": "item",
    "___list_getitem": "item",
}


def parse(text: str, evaluate: Callable[[str], Any]) -> Source | None:
    """None for a form that is not known. `evaluate` works out a key that is not a literal."""

    def key(node: ast.expr) -> Any:
        try:
            return ast.literal_eval(node)
        except ValueError:
            return evaluate(ast.unparse(node))

    def item(base: ast.expr, index: Any) -> Source:
        if isinstance(base, ast.Name) and base.id in ("L", "G"):
            return Source(base.id, index)
        if isinstance(base, ast.Call) and ast.unparse(base.func) == "dict":
            return item(base.args[0], index)
        if isinstance(base, ast.Attribute) and base.attr in MODULE_TABLES:
            return read(base.value).then("attr" if base.attr == "__dict__" else "member", index)
        measure = base.func if isinstance(base, ast.Call) else None
        if isinstance(measure, ast.Attribute) and measure.attr in ("size", "stride"):
            return read(measure.value).then(measure.attr, index)
        return read(base).then("item", index)

    def read(node: ast.expr) -> Source:
        if isinstance(node, ast.Attribute):
            return read(node.value).then("attr", node.attr)
        if isinstance(node, ast.Subscript):
            return item(node.value, key(node.slice))
        if isinstance(node, ast.Call):
            callee = ast.unparse(node.func)
            if _GETTERS.get(callee) == "item":
                return item(node.args[0], key(node.args[1]))
            if callee in _GETTERS:
                return read(node.args[0]).then("attr", key(node.args[1]))
            if callee == "type":
                return read(node.args[0]).then("attr", "__class__")
            if callee in ("___as_tensor", "___from_numpy"):
                return read(node.args[0])._replace(converted=True)
            if isinstance(node.func, ast.Attribute) and node.func.attr == "storage_offset":
                return read(node.func.value).then("storage_offset")
        raise ValueError(text)

    try:
        return read(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, LookupError, NameError):
        return None
