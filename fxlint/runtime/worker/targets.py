"""Find a function by its name, in the source and among the objects of a running program."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any, Union

from .loading import real, source_of

Function = Union[ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda]
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Target:
    """`attend`, `Block.forward`, `outer.inner`, or `<lambda:12:5>`."""

    def __init__(self, key: int, path: str, name: str) -> None:
        self.key = key
        self.path = real(path)
        self.home = self.path  # where its code is, which differs for an inherited method
        self.name = name

    @functools.cached_property
    def tree(self) -> ast.Module:
        return _parse(self.path)

    @functools.cached_property
    def chains(self) -> list[list[Any]]:
        """For each definition of this name, the definitions around it and then itself."""
        if self.name.startswith("<lambda:"):
            line, column = map(int, self.name.strip("<>").split(":")[1:])
            found = [n for n in ast.walk(self.tree) if isinstance(n, ast.Lambda)]
            found = [node for node in found if node.lineno == line]
            return [[min(found, key=lambda n: abs(n.col_offset + 1 - column))]] if found else []
        chains: list[list[Any]] = [[self.tree]]
        for part in self.name.split("."):
            chains = [[*chain, node] for chain in chains for node in _defined(chain[-1], part)]
        if chains and isinstance(chains[-1][-1], ast.ClassDef):  # a class stands for its `forward`
            self.name += ".forward"
            chains = [[*chains[-1], node] for node in _defined(chains[-1][-1], "forward")]
        return [chain[1:] for chain in chains if not isinstance(chain[-1], ast.ClassDef)]

    @functools.cached_property
    def places(self) -> set[tuple[str, int]]:
        """The name and first line that the function's code object has."""
        nodes = [chain[-1] for chain in self.chains]
        return {
            (getattr(n, "name", "<lambda>"), (*getattr(n, "decorator_list", ()), n)[0].lineno)
            for n in nodes
        }

    def adopt(self, code: CodeType) -> None:
        """For a name that the file imports or inherits, and so does not define."""
        self.home = real(code.co_filename)
        self.places.add((code.co_name, code.co_firstlineno))

    def has_code(self, code: CodeType) -> bool:
        place = code.co_name, code.co_firstlineno
        return place in self.places and real(code.co_filename) == self.home

    def undecorated(self, function: Any, depth: int = 3) -> Any:
        """The function itself, if `function` is it or a decorator's wrapper around it."""
        function = getattr(function, "__func__", function)
        code = getattr(function, "__code__", None)
        if isinstance(code, CodeType) and self.has_code(code):
            return function
        inner = [function.__wrapped__] if hasattr(function, "__wrapped__") else []
        if (
            not inner
            and inspect.isfunction(function)
            and inspect.getargs(function.__code__).varargs
        ):
            inner = list(filter(inspect.isfunction, closure_of(function).values()))
        found = (self.undecorated(each, depth - 1) for each in inner if depth)
        return next(filter(None, found), None)


@functools.cache
def _parse(path: str) -> ast.Module:
    return ast.parse(source_of(path), path)


def _defined(scope: ast.AST, name: str) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, DEFINITIONS):
            if node.name == name:
                yield node
        elif not isinstance(node, ast.expr):
            yield from _defined(node, name)


def closure_of(function: Any) -> dict[str, Any]:
    """What a function has captured, but for variables that have no value yet."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            values[name] = cell.cell_contents
        except ValueError:
            continue
    return values


def find_code(source: str, path: str, name: str, line: int) -> CodeType:
    pending = [compile(source, path, "exec", dont_inherit=True)]
    while pending:
        code = pending.pop()
        if (code.co_name, code.co_firstlineno) == (name, line):
            return code
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
    raise LookupError(f"there is no function `{name}` at {path}:{line}")
