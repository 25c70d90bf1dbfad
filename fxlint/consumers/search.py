"""Look inside values, without working out anything that was put off."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from fxlint.consumers import limits
from fxlint.consumers.outside import Outside
from fxlint.evaluator.calls import Partial
from fxlint.evaluator.classes import Class
from fxlint.evaluator.functions import Deferred, Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.values import Const, Ext, Value

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine


def contents(values: Iterable[Value]) -> Iterator[Value]:
    """The values, and whatever they hold as choices, lists, tuples or dicts."""
    return walk(values, None)


def reachable(values: Iterable[Value], depth: int = limits.SEARCH_DEPTH) -> Iterator[Value]:
    """As `contents`, with what objects, partials and closures hold too. The nearest come first."""
    return walk(values, held_by, depth)


def global_values(ev: Machine) -> list[Value]:
    """What the run has read from any module's top level, or has assigned there."""
    assigned = (value for module in ev.globals.values() for value in module.values())
    return [*ev.memo.values(), *assigned]


def walk(
    values: Iterable[Value],
    held: Callable[[Value], list[Value]] | None,
    depth: int = limits.SEARCH_DEPTH,
) -> Iterator[Value]:
    """As `contents`, with whatever else `held` finds in each."""
    seen: set[int] = set()
    level = list(values)
    room = limits.SEARCH_VALUES + len(level)
    for _ in range(depth + 1):
        following: list[Value] = []
        for value in level:
            if id(value) in seen:
                continue
            yield value
            if type(value) in (Const, Ext):
                continue
            seen.add(id(value))
            if isinstance(value, (Outside, Deferred)):
                level += [value.value] if value.value else ()
            following += [each[1] for each in value.inside()]
            if held:
                following += held(value)
        if not following or len(seen) > room:
            return
        level = following


def held_by(value: Value) -> list[Value]:
    if isinstance(value, Instance):
        return value.made.values if value.pending and value.made else list(value.attrs.values())
    if isinstance(value, Partial):
        return [value.function, *value.args, *value.keywords.values()]
    if isinstance(value, Func):
        captured = value.closure.captures(value.node) if value.closure else []
        return [*captured, *value.attrs.values(), *value.defaults.values()]
    if isinstance(value, Map):
        return [key for key in value.items if isinstance(key, Value)]
    if isinstance(value, Class):
        return [each for each in value.members.values() if each and not isinstance(each, Func)]
    return list(value.stores.values()) if isinstance(value, Outside) else []
