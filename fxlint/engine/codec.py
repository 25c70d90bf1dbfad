"""Frozen dataclasses to and from JSON, guided by their annotations. Nothing in it is executed."""

from __future__ import annotations

import json
import types
import typing
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def encode(value: object) -> str:
    """A dataclass becomes the list of its fields."""
    return json.dumps(value, default=_as_list, separators=(",", ":"))


def decode(text: str, kind: type[T]) -> T:
    read = _reader(typing.cast(Any, kind))
    assert read is not None
    return typing.cast(T, read(json.loads(text)))


def _as_list(value: Any) -> list[object]:
    if isinstance(value, frozenset):
        return sorted(value)
    return [getattr(value, name) for name in _names(value.__class__)]


@cache
def _names(kind: Any) -> list[str]:
    return [each.name for each in fields(kind)]


@cache
def _reader(kind: Any) -> Callable[[Any], Any] | None:
    """What rebuilds a value of this type; None if JSON gives it back as it was."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return _record(kind, [hints[name] for name in _names(kind)])
    if origin is frozenset or (origin is tuple and arguments[-1] is ...):
        item = _reader(arguments[0])
        return (lambda values: origin(map(item, values))) if item else origin
    if origin is tuple:
        return _record(lambda *items: items, list(arguments))
    if origin in (typing.Union, types.UnionType):
        inner = next(filter(None, map(_reader, arguments)), None)
        return inner and (lambda value: None if value is None else inner(value))
    return None


def _record(make: Callable[..., Any], kinds: list[Any]) -> Callable[[list[Any]], Any]:
    nested = [(index, read) for index, kind in enumerate(kinds) if (read := _reader(kind))]

    def rebuild(values: list[Any]) -> Any:
        for index, read in nested:
            values[index] = read(values[index])
        return make(*values)

    return rebuild
