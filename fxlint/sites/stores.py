"""What other code does to a model after it is made: its stores, and the methods that it calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.consumers.data import is_module
from fxlint.consumers.outside import Outside
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.values import Value

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine


def add(ev: Machine, holder: Instance, path: str, value: Value) -> None:
    holder.facts.setdefault("stores", []).append((ev.pc, path, value))


def note(ev: Machine, model: Value, path: str, value: Value) -> None:
    """Keep a store, or a call of `path()`, with the model in which it is made."""
    if isinstance(model, Outside) and model.value is None:
        if model.parent and model.parent[1].startswith("."):
            note(ev, model.parent[0], f"{model.parent[1][1:]}.{path}", value)
        else:
            model.put_off(ev, lambda whole: note(ev, whole, path, value))
    elif isinstance(model := model.forced(ev), Instance) and is_module(model):
        add(ev, model, path, value)


def of(ev: Machine, holder: Instance) -> dict[str, Value]:
    """For each dotted path, the latest that may have come before the present path."""
    return {path: v for where, path, v in holder.facts.get("stores", ()) if ev.can(where)}
