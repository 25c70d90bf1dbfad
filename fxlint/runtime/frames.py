"""The signature of the function being compiled, seen through graph breaks and decorators."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

import torch

from . import private
from .sources import Source, Step, UnsupportedGraphError

_LOADS = ("LOAD_FAST", "LOAD_DEREF")
# What follows the load of `args` in `f(*args)`, `f(*args, **kwargs)` and `f(a, *args)`.
_SPREADS = ("CALL_FUNCTION_EX", "BUILD_MAP", "LIST_EXTEND")


def parameter_names(code: CodeType) -> list[str]:
    """In declared order, which `co_varnames` is not: it has `*args` after keyword-only names."""
    spec = inspect.getargs(code)
    names = [*spec.args[: code.co_argcount], spec.varargs, *spec.args[code.co_argcount :]]
    return [name for name in (*names, spec.varkw) if name]


class Frame:
    """The frame that Dynamo is compiling.

    Under a decorator that is the wrapper's frame, and `L['args'][1]` stands for the wrapped
    function's second parameter.
    """

    def __init__(self, code: CodeType, values: dict[str, Any], globals_: dict[str, Any]) -> None:
        self.code = private.original_code(code)
        self.resumed = self.code is not code
        self.values = values
        self.globals = globals_
        self.parameters = parameter_names(self.code)
        self.wrapped: Any = None
        self._forwarded: dict[Source, Source] = {}
        if not self.resumed:
            self._look_through_wrapper()

    def value(self, source: Source) -> Any:
        value = (self.values if source.scope == "L" else self.globals)[source.root]
        for step in source.steps:
            value = step.take(value)
        return value

    def evaluate(self, expression: str) -> Any:
        return eval(expression, {**private.source_helpers(), "L": self.values, "G": self.globals})

    def as_parameter(self, source: Source) -> Source | None:
        """The same source, starting from a declared parameter; None if it starts elsewhere."""
        for length in (0, 1):
            head = self._forwarded.get(Source(source.scope, source.root, source.steps[:length]))
            if head:
                return source._replace(root=head.root, steps=head.steps + source.steps[length:])
        return source if source.scope == "L" and source.root in self.parameters else None

    def reassigned(self, name: str) -> bool:
        """Whether, after a graph break, this parameter may no longer hold its argument."""
        return self.resumed and any(
            opname.startswith("STORE_") and "ATTR" not in opname and argument == name
            for opname, argument in _operations(self.code)
        )

    def _look_through_wrapper(self) -> None:
        spec = inspect.getargs(self.code)
        if spec.varargs is None or spec.varargs not in self.values:
            return
        spread = Source("L", spec.varargs)
        args = [spread.then("item", index) for index in range(len(self.values[spec.varargs]))]
        keywords = self.values.get(spec.varkw or "", {})
        kwargs = {key: Source("L", spec.varkw or "").then("item", key) for key in keywords}
        found = []
        for callee, leading in self._forwarding_calls(spec.varargs):
            try:
                signature = _signature(callee)
                bound = signature.bind_partial(*leading, *args, **kwargs)
            except (TypeError, ValueError):
                continue
            if any(p.kind < p.VAR_POSITIONAL for p in signature.parameters.values()):
                found.append((callee, list(signature.parameters), dict(_places(bound))))
        if any(other[2] != found[0][2] for other in found):
            if kwargs:
                raise UnsupportedGraphError(
                    f"`{self.code.co_name}` passes its keyword arguments to several functions, "
                    "so their declared order is unknown; compile the undecorated function"
                )
        elif found:
            self.wrapped, names, self._forwarded = found[0]
            if isinstance(self.wrapped, torch.nn.Module):
                names.insert(0, "self")
                for name in self.code.co_freevars:
                    if self.values.get(name) is self.wrapped:
                        self._forwarded[Source("L", name)] = Source("L", "self")
            self.parameters = list(dict.fromkeys(names + self.parameters))

    def _forwarding_calls(self, varargs: str) -> Iterator[tuple[Any, list[Source | None]]]:
        """Each `function(..., *args)` of a decorated function, with the arguments before `*`."""
        operations = [op for op in _operations(self.code) if op[0] != "PUSH_NULL"]
        for at, (opname, argument) in enumerate(operations[:-1]):
            if opname not in _LOADS or argument != varargs or operations[at + 1][0] not in _SPREADS:
                continue
            before = operations[:at]
            count = before.pop()[1] if operations[at + 1][0] == "LIST_EXTEND" else 0
            if not isinstance(count, int) or count >= len(before):
                continue
            leading = [before.pop() for _ in range(count)][::-1]
            attributes: list[Step] = []
            while before and before[-1][0] in ("LOAD_ATTR", "LOAD_METHOD"):
                attributes.insert(0, Step("attr", before.pop()[1]))
            if not before or before[-1][0] not in _LOADS:
                continue
            name = before[-1][1]
            holder = self.values.get(name)
            # A decorator keeps the function in its closure, or on itself if it is an object.
            if name in self.code.co_freevars or (attributes and hasattr(holder, "__wrapped__")):
                for step in attributes:
                    holder = getattr(holder, step.key, None)
                own = parameter_names(self.code)
                yield (
                    holder,
                    [Source("L", a) if o in _LOADS and a in own else None for o, a in leading],
                )


def _signature(callee: Any) -> inspect.Signature:
    if private.calls_module(callee):
        callee = getattr(callee, "__self__", callee).forward
    return inspect.signature(callee)


def _places(bound: inspect.BoundArguments) -> Iterator[tuple[Source, Source]]:
    """Pair each of the wrapper's arguments with the parameter that it lands in."""
    for name, given in bound.arguments.items():
        parameter = Source("L", name)
        if isinstance(given, Source):
            yield given, parameter
        elif given is not None:
            for key, item in given.items() if isinstance(given, dict) else enumerate(given):
                yield item, parameter.then("item", key)


def _operations(code: CodeType) -> Iterator[tuple[str, Any]]:
    """The bytecode, with the fused and specialised forms of newer Pythons taken apart."""
    for instruction in dis.get_instructions(code):
        opname = instruction.opname.replace("_BORROW", "").replace("_CHECK", "")
        if opname.count("_FAST") == 2:
            first, second = opname.split("_FAST_")
            yield f"{first}_FAST", instruction.argval[0]
            yield second, instruction.argval[1]
        elif opname != "EXTENDED_ARG":
            yield opname, instruction.argval
