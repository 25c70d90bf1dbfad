"""The submodules of a model, for code that goes through them and compiles some."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeGuard

from fxlint.consumers.data import is_module
from fxlint.consumers.outside import Outside
from fxlint.consumers.search import contents
from fxlint.evaluator.calls import Call
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import Const, Value

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine

_LISTS = frozenset({"children", "named_children", "modules", "named_modules"})


def has(model: Value, method: str) -> TypeGuard[Instance]:
    """Many classes have an `apply`, so for that it must be known to be a module."""
    is_apply = method == "apply" and is_module(model)
    return isinstance(model, Instance) and (is_apply or method in _LISTS)


def call(ev: Machine, model: Instance, method: str, given: Call) -> Value:
    if method != "apply":
        listed = _listed(ev, model, method)
        return ev.sequence("list", listed) if listed else Outside(parent=(model, f".{method}()"))
    for module in _listed(ev, model, "modules"):
        ev.call(given.get(0, "fn"), Call(given.node, [module]))
    return model


def _listed(ev: Machine, model: Instance, method: str) -> list[Value]:
    """What a method such as `children` gives, as far as the project's own classes go."""
    found = [("", model)] if method.endswith("modules") else []
    for path, parent in found or [("", model)]:  # `found` grows as the loop goes down the tree
        for name, child in _children(ev, parent):
            if not any(_is_like(child, other) for _, other in found):
                found.append((f"{path}.{name}".lstrip("."), child))
    is_named = method.startswith("named_")
    return [ev.sequence("tuple", [Const(n), each]) if is_named else each for n, each in found]


def _children(ev: Machine, model: Instance) -> Iterator[tuple[str, Instance]]:
    model.build(ev)
    for name, held in list(model.attrs.items()):
        for each in list(contents([held.forced(ev)])):
            for child in contents([each.forced(ev)]):
                if isinstance(child, Instance) and is_module(child):
                    yield name, child


def _is_like(a: Instance, b: Instance) -> bool:
    """One instance stands for all that the same call makes, so a deep model costs little."""
    places = [each.made.node if each.made else each for each in (a, b)]
    return a is b or (a.cls is b.cls and places[0] is places[1] and not is_stand_in(a.cls.node))
