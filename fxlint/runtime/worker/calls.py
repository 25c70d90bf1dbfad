"""A function and arguments for it."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from types import CellType, FrameType, FunctionType
from typing import Any, NamedTuple

import torch

from .. import private
from .guard import end_if_forked
from .packing import copied


class Call(NamedTuple):
    function: Any  # never bound: a method's `self` is the first of `args`
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    grad: bool = True

    @staticmethod
    def of(callee: Any, args: Iterable[Any], kwargs: Mapping[str, Any]) -> Call:
        """From anything callable: a module, a bound method, what `torch.compile` returned."""
        callee = private.uncompiled(callee)
        holder = getattr(callee, "__self__", None) if inspect.ismethod(callee) else callee
        if private.calls_module(callee):
            callee, args = type(holder).forward, (holder, *args)  # type: ignore[union-attr]
        elif inspect.ismethod(callee):
            callee, args = callee.__func__, (holder, *args)
        return Call(private.uncompiled(callee), tuple(args), dict(kwargs), torch.is_grad_enabled())

    @staticmethod
    def entering(frame: FrameType) -> Call:
        """The call that a frame has just been made for."""
        code, values = frame.f_code, frame.f_locals
        cells = tuple(CellType(values[n]) if n in values else CellType() for n in code.co_freevars)
        spec = inspect.getargs(code)
        args = [values[name] for name in spec.args[: code.co_argcount]]
        kwargs = {name: values[name] for name in spec.args[code.co_argcount :]}
        return Call(
            FunctionType(code, frame.f_globals, code.co_name, None, cells),
            (*args, *values.get(spec.varargs or "", ())),
            {**kwargs, **values.get(spec.varkw or "", {})},
            torch.is_grad_enabled(),
        )

    def copy(self) -> Call:
        return copied(self)

    def run(self, function: Any = None) -> Any:
        torch.manual_seed(0)
        try:
            with torch.set_grad_enabled(self.grad):
                return (function or self.function)(*self.args, **self.kwargs)
        finally:
            end_if_forked()

    def arguments(self, undecorated: Any) -> dict[str, Any]:
        """The arguments by parameter name, as declared, with the defaults filled in."""
        signature = inspect.signature(undecorated or self.function)
        bound = signature.bind_partial(*self.args, **self.kwargs)
        bound.apply_defaults()
        return dict(bound.arguments)

    def outline(self) -> tuple[Any, ...]:
        """Equal for calls that most likely take the same path through the function."""

        def kind(value: Any) -> Any:
            return value if isinstance(value, bool) else type(value).__name__

        values = [*self.args, *self.kwargs.values()]
        distinct = len({id(value) for value in values if isinstance(value, torch.Tensor)})
        return (*map(kind, values), *self.kwargs, distinct)


def brief(value: Any) -> str:
    """An argument in a few characters: `float32[2, 3]`."""
    if isinstance(value, torch.Tensor):
        shape = "nested" if value.is_nested else ", ".join(map(str, value.shape))
        return f"{str(value.dtype).removeprefix('torch.')}[{shape}]"
    if isinstance(value, (list, tuple, dict)):
        keyed = isinstance(value, dict)
        items = (
            [f"{k!r}: {brief(v)}" for k, v in value.items()]
            if isinstance(value, dict)
            else [*map(brief, value[:4])]
        )
        text = ", ".join(items[:3]) + (", ..." if len(value) > 3 else "")
        return f"{{{text}}}" if keyed else f"[{text}]"
    if value is None or (isinstance(value, (int, float, str)) and len(repr(value)) < 30):
        return repr(value)
    return f"<{type(value).__name__}>"
