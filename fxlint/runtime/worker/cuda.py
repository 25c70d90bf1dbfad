"""Run and trace CUDA-only code without a GPU.

Eager code computes on the CPU while its tensors claim otherwise, and Dynamo traces fake tensors
that are labelled as CUDA.
"""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

from .. import private
from .guard import users_frame

_CUDA = torch.device("cuda", 0)
_active: list[contextlib.ExitStack] = []


def is_the_cause(error: BaseException | None) -> bool:
    if error is None or isinstance(error, ImportError):
        return False
    frame = users_frame(error)
    return bool(re.search("cuda|nvidia|gpu", f"{error} {frame and frame.line}", re.IGNORECASE))


def pretending() -> bool:
    return bool(_active)


def _to_cpu(name: Any, args: Any, kwargs: Any) -> tuple[Any, Any, str | None]:
    """An operation's arguments with the CPU for CUDA, and the type of device that it asked for."""
    asked = [name] if name in ("cuda", "cpu") else []

    def moved(value: Any) -> Any:
        if isinstance(value, (str, torch.device)) and re.fullmatch(
            r"(cuda|cpu)(:\d+)?", str(value)
        ):
            asked.append(torch.device(value).type)
            return "cpu"
        return value

    if name == "to":
        args = tuple(map(moved, args))
    if "device" in kwargs:
        device = kwargs["device"]
        kwargs = {**kwargs, "device": moved("cuda" if isinstance(device, int) else device)}
    return args, kwargs, next(iter(asked), None)


def _from_user(depth: int) -> bool:
    """Whether the caller is outside torch and fxlint, which must not be lied to."""
    name = sys._getframe(depth + 1).f_globals.get("__name__", "")
    return not name.startswith(("torch.", __name__.rpartition(".")[0]))


class _OnCpu(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", None)
        attribute = getattr(func.__self__, "__name__", None) if name == "__get__" else None
        if attribute in ("is_cuda", "device") and _from_user(1):
            return True if attribute == "is_cuda" else _CUDA
        if name in ("cuda", "pin_memory"):
            return args[0]
        if name != "device":
            args, kwargs, _ = _to_cpu("to" if name == "_parse_to" else name, args, kwargs or {})
        return func(*args, **(kwargs or {}))


def _disguise() -> contextlib.ExitStack:
    available = torch.cuda.is_available
    stack = contextlib.ExitStack()
    stack.enter_context(_OnCpu())
    stack.enter_context(
        mock.patch.multiple(
            torch.cuda,
            is_available=lambda: _from_user(1) or available(),
            synchronize=lambda device=None: None,
            set_device=lambda device: None,
        )
    )
    return stack


@contextlib.contextmanager
def pretend(wanted: bool = True) -> Iterator[None]:
    if wanted:
        _active.append(_disguise())
    try:
        yield
    finally:
        if wanted:
            _active.pop().close()


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Around a compile: Dynamo would trace into the eager disguise, and see other inputs."""
    if not _active:
        yield
        return
    _active[-1].close()
    try:
        with private.tracing_on(_CUDA, _to_cpu):
            yield
    finally:
        _active[-1] = _disguise()
