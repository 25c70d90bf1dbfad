"""First guesses at an argument, from its annotation, its name and how the function uses it."""

from __future__ import annotations

import ast
import contextlib
import copy
import enum
import inspect
import os
import re
import types
import typing
from typing import Any, NamedTuple

import torch

SIZE = 4


class Shape(NamedTuple):
    """Stands for a random tensor."""

    dims: tuple[int, ...]
    dtype: torch.dtype

    def make(self) -> torch.Tensor:
        # Positive and below 1 suits logarithms and probabilities; 0 and 1 suit any index.
        if self.dtype in (torch.bool, torch.int64):
            return torch.randint(2, self.dims, dtype=self.dtype)
        return (torch.rand(self.dims) * 0.8 + 0.1).to(self.dtype)


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(^|_)({pattern})(e?s)?\d*($|_)", re.IGNORECASE)


_INDEX = _words("id|idx|index|indice|label|token|position|pos|length|row|col|class|timestep")
_MASK = _words("mask|cond|condition|valid|keep|done")
_BY_NAME: list[tuple[re.Pattern[str], list[Any]]] = [
    (_words("dtype"), [torch.float32]),
    (_words("device"), [torch.device("cpu")]),
    (_words("path|file|filename|dir|folder"), [os.devnull]),
    (_words("reduction"), ["mean", "none"]),
    (_words("is|use|has|do|with|training|causal|inplace|keepdim|bias|affine|flag"), [True, False]),
    (_words("eps|epsilon|tol"), [1e-5]),
    (_words("p?drop|dropout|p|prob|rate|lr|alpha|beta|gamma|decay|momentum|tau|sigma"), [0.1]),
    (_words("scale|scaling|temperature|ratio|factor|margin|threshold|theta"), [1.0, 1]),
    (re.compile("^(dim|axis)$"), [SIZE, -1, 1, 0]),
    (_words("head|layer|depth|k|block|expert"), [2, 1, SIZE]),
    (_words("stride|dilation|group|kernel|step|idx|index"), [1, 3, 0]),
    (_words("shape"), [(SIZE, SIZE), (SIZE,)]),
    (_words("act|activation"), [torch.nn.ReLU(), torch.nn.ReLU, "relu"]),
    (_words("fn|func|model|module|net|encoder|decoder"), [torch.nn.Identity()]),
]
_BY_TYPE: dict[type, list[Any]] = {
    bool: [True, False],
    int: [SIZE, 2, 1, 0, 3, -1],
    float: [0.5, 1.0, 0.1],
    str: ["mean", "none"],
}


class Settings(types.SimpleNamespace):
    """A configuration object that has whatever it is asked for."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        value = (_named(name) or [SIZE])[0]
        setattr(self, name, value)
        return value


def tensor(name: str, annotation: str = "") -> Shape:
    if "Bool" in annotation or _MASK.search(name):
        return Shape((), torch.bool)
    whole = re.search("Long|Int", annotation) or _INDEX.search(name)
    return Shape((), torch.int64 if whole else torch.float32)


def annotation_text(parameter: inspect.Parameter) -> str:
    given = parameter.annotation
    if given is parameter.empty:
        return ""
    return given.__name__ if type(given) is type else str(given)


def items(parameter: inspect.Parameter, body: ast.AST | None) -> list[Any]:
    """The keys or indexes of a parameter that seems to hold several tensors."""
    name, text = parameter.name, annotation_text(parameter)
    nodes = list(ast.walk(body)) if body else []

    def is_it(node: Any) -> bool:
        return isinstance(node, ast.Name) and node.id == name

    keys = [n.slice for n in nodes if isinstance(n, ast.Subscript) and is_it(n.value)]
    calls = [(ast.unparse(n.func), n.args) for n in nodes if isinstance(n, ast.Call) and n.args]
    keys += [args[0] for callee, args in calls if callee in (f"{name}.get", f"{name}.pop")]
    named = [k.value for k in keys if isinstance(k, ast.Constant) and isinstance(k.value, str)]
    if named or parameter.kind is parameter.VAR_KEYWORD:
        return list(dict.fromkeys(named))
    if re.match(r"(typing\.|Optional\[)*tuple\[.*Tensor", text, re.IGNORECASE):
        return list(range(max(2, text.count("Tensor"))))
    if re.search(r"(dict|Dict|Mapping)\[.*Tensor", text):
        return ["a", "b"]
    joins = re.compile(r"zip|enumerate|reversed|sum|.*\.(cat|concat|stack|_foreach_\w+)")
    several = (
        parameter.kind is parameter.VAR_POSITIONAL
        or re.search(r"(list|List|Sequence|Iterable)\[.*Tensor", text)
        or (
            not text
            and any(
                joins.fullmatch(c) and any(map(is_it, a[: 9 if c == "zip" else 1]))
                for c, a in calls
            )
        )
        or (
            not text
            and any(isinstance(n, (ast.For, ast.comprehension)) and is_it(n.iter) for n in nodes)
        )
    )
    return [0, 1] if several else []


def _named(name: str) -> list[Any]:
    return next((values for pattern, values in _BY_NAME if pattern.search(name)), [])


def candidates(parameter: inspect.Parameter, scope: dict[str, Any]) -> list[Any]:
    """Values for a required parameter that is not known to be a tensor, the likeliest first."""
    name, text, kind = parameter.name, annotation_text(parameter), parameter.annotation
    if isinstance(kind, str):
        with contextlib.suppress(Exception):
            kind = eval(kind, dict(scope))
    named = _named(name)
    if "Tensor" in text:
        return [tensor(name, text), *([None] if re.search("None|Optional", text) else [])]
    if typing.get_origin(kind) is typing.Literal:
        return list(typing.get_args(kind))
    if re.search(r"(tuple|list|sequence)\[int|Size", text, re.IGNORECASE):
        return [(SIZE, SIZE), (3, 3), (SIZE,), (1, 1), (SIZE,) * 3]
    for plain, values in _BY_TYPE.items():
        if re.search(rf"\b{plain.__name__}\b", text):
            return [each for each in named if type(each) is plain] + values
    if "Callable" in text or kind is torch.nn.Module:
        return [torch.nn.Identity(), torch.nn.Linear(SIZE, SIZE)]
    configures = re.search("config|cfg|args|opts?$|hparams", f"{name} {text}", re.IGNORECASE)
    # Without an annotation, a configuration is likely of a class that the module has at hand.
    kinds = [kind] if text else [v for k, v in scope.items() if configures and k.endswith("Config")]
    made = []
    for each in kinds[:3]:
        with contextlib.suppress(Exception):
            if isinstance(each, type):
                made.append(next(iter(each)) if issubclass(each, enum.Enum) else each())
    if configures:
        return [*map(_shrunk, made), *made, Settings()]
    anything = [SIZE, 2, 1, 0.5, True, False, None, tensor(name), torch.nn.Identity(), Settings()]
    return [*made, *named, *anything]


def _shrunk(config: Any) -> Any:
    """A configuration's defaults are often those of a model with billions of weights."""
    small = copy.copy(config)
    for name, value in getattr(config, "__dict__", {}).items():
        if type(value) is int and value > 2:
            count = re.search("(heads?|layers?|experts?|depth)$", name)
            per_head = re.search("head|rotary|_kv", name)
            size = 0 if name.endswith("_id") else 2 if count else 8 if per_head else 16
            vars(small)[name] = min(value, size)
    return small
