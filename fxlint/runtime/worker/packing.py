"""Copy a call's arguments, within this process or through a file into another.

Neither `deepcopy` nor plain pickle will do: real arguments hold non-leaf tensors, locks, lambdas,
and classes that were defined in a test or in `__main__`.
"""

from __future__ import annotations

import contextlib
import copyreg
import importlib
import io
import operator
import os
import pickle
import sys
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar

import torch

from .. import private
from . import loading
from .targets import closure_of, find_code

T = TypeVar("T")
_PROTOCOL = 4
_MOST_BYTES = 2**30


class Lost:
    """Stands for something that could not leave its process, such as an open file."""


def copied(value: T) -> T:
    packer = _Packer(portable=False)
    result: T = _Unpacker(packer.pack(value), packer.kept).load()
    return result


def save(value: Any, path: str) -> None:
    size = sum(tensor.numel() * tensor.element_size() for tensor in tensors_in(value))
    if size > _MOST_BYTES:
        raise ValueError(f"its tensors take {size / 2**30:.1f} GB; run a smaller model or batch")
    packer = _Packer(portable=True)
    data = packer.pack(value)
    own = [
        p for p in map(os.path.abspath, sys.path) if not p.startswith((sys.prefix, sys.base_prefix))
    ]
    torch.save((own, data, packer.kept), f"{path}.part")
    os.replace(f"{path}.part", path)


def restore(path: str) -> Any:
    """Read what `save` wrote, in a folder that only this run of fxlint can write to."""
    folders, data, tensors = torch.load(path, weights_only=False)
    sys.path += [folder for folder in folders if folder not in sys.path]
    return _Unpacker(data, tensors).load()


def tensors_in(value: Any) -> list[torch.Tensor]:
    """Every tensor that can be reached from a value, once, in a repeatable order."""
    packer = _Packer(portable=False, copy=False)
    packer.pack(value)
    return [each for each in packer.kept if isinstance(each, torch.Tensor)]


def _copy_tensor(tensor: torch.Tensor) -> torch.Tensor:
    if not private.has_data(tensor):
        raise ValueError("the tensor is a stand-in that is being traced")
    with torch.inference_mode(False), torch.enable_grad():
        copy = tensor.detach().clone().requires_grad_(tensor.requires_grad)
        if type(tensor) is torch.nn.Parameter:
            return torch.nn.Parameter(copy, tensor.requires_grad)
        return copy if tensor.is_leaf else copy.clone()  # only a non-leaf can change in place


class _Packer(pickle.Pickler):
    """Tensors go into `kept`; so does, unless `portable`, whatever is shared rather than copied."""

    def __init__(self, *, portable: bool, copy: bool = True) -> None:
        self.buffer = io.BytesIO()
        super().__init__(self.buffer, _PROTOCOL)
        self.portable = portable
        self.copy = copy
        self.kept: list[Any] = []
        self.indexes: dict[int, tuple[int, Any]] = {}

    def pack(self, value: Any) -> bytes:
        self.dump(value)
        return self.buffer.getvalue()

    def persistent_id(self, obj: Any) -> Any:
        kind = type(obj)
        if id(obj) not in self.indexes:
            if issubclass(kind, torch.Tensor):
                self.kept.append(_copy_tensor(obj) if self.copy else obj)
            elif self.portable:
                return None
            elif issubclass(kind, (type, FunctionType, ModuleType)):
                self.kept.append(obj)
            elif kind is _Shared:
                self.kept.append(obj.value)
            else:
                return None
            self.indexes[id(obj)] = len(self.kept) - 1, obj
        index = self.indexes[id(obj)][0]
        # A file turns every tensor into a leaf.
        return index, self.portable and not obj.is_leaf

    def reducer_override(self, obj: Any) -> Any:
        plain = private.uncompiled(obj)
        if plain is not obj:
            return _same, (plain,)
        if isinstance(obj, ModuleType):
            return _module, _address(obj)
        if isinstance(obj, (type, FunctionType)):
            return _reduce_definition(obj)
        if isinstance(obj, (staticmethod, classmethod)):
            return type(obj), (obj.__func__,)
        if isinstance(obj, property):
            return property, (obj.fget, obj.fset, obj.fdel)
        if type(obj) in copyreg.dispatch_table:
            return NotImplemented
        try:
            return obj.__reduce_ex__(_PROTOCOL)
        except Exception:
            return (Lost, ()) if self.portable else (_same, (_Shared(obj),))


class _Shared:
    def __init__(self, value: Any) -> None:
        self.value = value


class _Unpacker(pickle.Unpickler):
    def __init__(self, data: bytes, kept: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self.kept = kept

    def persistent_load(self, pid: Any) -> Any:
        index, computed = pid
        if computed and self.kept[index].is_leaf:
            self.kept[index] = self.kept[index].clone()
        return self.kept[index]


def _reduce_definition(obj: Any) -> Any:
    """A class or function goes by its name where it has one, and is otherwise rebuilt."""
    home = sys.modules.get(obj.__module__)
    with contextlib.suppress(AttributeError):
        if operator.attrgetter(obj.__qualname__)(home) is obj:
            ours = obj.__module__ == __name__ or not getattr(home, "__file__", None)
            return NotImplemented if ours else (_named, (home, obj.__qualname__))
    if isinstance(obj, type):
        if obj.__module__ == "builtins":
            return (type, (None,)) if obj is type(None) else (_same, (Lost,))
        hidden = ("__dict__", "__weakref__", "_abc_impl")
        members = {name: each for name, each in vars(obj).items() if name not in hidden}
        return type(obj), (obj.__name__, obj.__bases__, {}), members, None, None, _fill_class
    code, scope = obj.__code__, obj.__globals__
    if not os.path.isfile(code.co_filename):
        return Lost, ()
    data = (torch.Tensor, torch.nn.Module, int, float, str)
    used = {name: scope[name] for name in code.co_names if isinstance(scope.get(name), data)}
    state = closure_of(obj), obj.__defaults__, obj.__kwdefaults__, used
    place = (
        scope.get("__name__"),
        os.path.abspath(code.co_filename),
        code.co_name,
        code.co_firstlineno,
    )
    return _function, place, state, None, None, _fill_function


def _address(module: ModuleType) -> tuple[str, str | None]:
    file = vars(module).get("__file__")
    return module.__name__, os.path.abspath(file) if file else None


def _module(name: str, file: str | None) -> ModuleType:
    # A library comes from this Python, which may not be the one that saved the call.
    installed = file is None or "-packages" in file or name.partition(".")[0] in sys.modules
    if file is None or (
        installed and name != "__main__" and loading.real(file) not in loading.modules
    ):
        with contextlib.suppress(ImportError):
            return importlib.import_module(name)
    return loading.load(file) if file and file.endswith(".py") else importlib.import_module(name)


def _named(module: ModuleType, name: str) -> Any:
    return operator.attrgetter(name)(module)


def _function(module: str, file: str, name: str, line: int) -> FunctionType:
    home = _module(module, file)
    code = find_code(loading.source_of(loading.real(file)), file, name, line)
    return FunctionType(code, vars(home), name, None, tuple(CellType() for _ in code.co_freevars))


def _fill_function(function: FunctionType, state: Any) -> None:
    closure, function.__defaults__, function.__kwdefaults__, used = state
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        if name in closure:
            cell.cell_contents = closure[name]
    # Globals that the program set as it ran, which importing it does not.
    for name, value in used.items():
        if function.__globals__.get(name) is None:
            function.__globals__[name] = value


def _fill_class(kind: type, members: dict[str, Any]) -> None:
    for name, value in members.items():
        if not isinstance(value, Lost):
            with contextlib.suppress(AttributeError, TypeError):
                setattr(kind, name, value)


def _same(value: T) -> T:
    return value
