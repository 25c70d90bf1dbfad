"""What a parameter or an attribute is likely to hold, when the code that sets it is not run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeGuard

from fxlint.consumers.outside import Outside
from fxlint.evaluator.calls import Call
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import ALWAYS
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import Const, Opaque, Value
from fxlint.sites import fixtures
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.names.modules import Module
    from fxlint.sites.host import SiteFinder

_SETTLED = "settled"  # with its name, a fact of an attribute whose value this run knows


def parameter(host: SiteFinder, param: tree.Parameter, module: Module) -> Value:
    """What pytest passes for it; or else, once it is needed, what its signature suggests."""
    ev = host.ev
    found = Outside(name=param.name, node=param, open=True)

    def suggested() -> Value:
        if param.annotation and tree.dotted(param.annotation):
            cls = fixtures.evaluated(ev, module, param.annotation)
            if isinstance(cls, Class) and not is_stand_in(cls.node):
                return open_instance(cls, param)
        default = fixtures.evaluated(ev, module, param.default) if param.default else found
        is_choice = not isinstance(default, Const) or isinstance(default.value, str)
        return default if is_choice and default.type_name in ("str", "function", "type") else found

    found.work = suggested
    return fixtures.argument(host, param, module) or found


def open_instance(cls: Class, node: tree.Node) -> Instance:
    """An instance that code which is not seen has made, and may have changed."""
    made = Call(node, [], unseen=True)
    return Instance(cls, ALWAYS, made=made, pending=True, complete=False, facts={"open": True})


def attribute(host: SiteFinder, instance: Instance, name: str) -> Value | None:
    """What a method other than the constructor assigns to an attribute."""
    values = (_value(host, instance, *each) for each in _assignments(host, instance, name))
    return next((each for each in values if not isinstance(each, (Const, Opaque))), None)


def note_store(host: SiteFinder, holder: Value, name: str) -> None:
    if _is_in_use(holder, host):
        holder.facts[_SETTLED, name] = True


def reassigned(host: SiteFinder, instance: Instance, name: str, first: Value) -> Value:
    """An attribute that starts as a constant, after any methods that unseen code may have called.

    Many a class sets `self.model = None`, loads the model in one method and compiles it in another.
    """
    if not isinstance(first, Const) or not _is_in_use(instance, host):
        return first
    if (_SETTLED, name) in instance.facts:
        return first
    instance.facts[_SETTLED, name] = True
    others = [
        (cls, method, given)
        for cls, method, given in _assignments(host, instance, name)
        if method.name.id != "__init__" and method not in host.entered
        if not (isinstance(given, tree.Constant) and given.value == first.value)
    ]
    if not others:
        return first

    def any_of_them() -> Value:
        values = [_value(host, instance, *each) for each in others]
        return host.ev.pick([first, *values], others[0][2])

    instance.attrs[name] = Outside(name=name, open=True, work=any_of_them)
    return instance.attrs[name]


def _is_in_use(value: Value, host: SiteFinder) -> TypeGuard[Instance]:
    """Whether it is an open instance, past its constructor, and no backend is running."""
    is_open = isinstance(value, Instance) and value.facts.get("open") and host.usage is None
    return bool(is_open) and not any(each[0].name.id == "__init__" for each in host.ev.active)


def _assignments(
    host: SiteFinder, instance: Instance, name: str
) -> Iterator[tuple[Class, tree.Function, tree.Expr]]:
    """Those that compile something are left to their own runs."""
    may_assign = re.compile(rf"{re.escape(name)}[\s\\)]*[:=]").search
    for cls in (each for each in instance.cls.order if isinstance(each, Class)):
        for piece in cls.defined.piece.members if cls.defined else ():
            if piece.kind == "function" and may_assign(piece.code) and piece.function.params:
                target = [piece.function.params[0].name, name]
                for node in (n for n in tree.walk(piece.function) if isinstance(n, tree.Assign)):
                    is_ours = target in map(tree.dotted, node.targets)
                    if is_ours and node.value and not host.is_marked(node):
                        yield cls, piece.function, node.value


def _value(
    host: SiteFinder, instance: Instance, cls: Class, method: tree.Function, given: tree.Expr
) -> Value:
    ev, outer = host.ev, host.ev.frame
    variables: dict[str, Value] = {method.params[0].name: instance}
    ev.frame = Frame(cls.module, Frame(cls.module, finished=method, variables=variables))
    value = ev.evaluate(given).forced(ev)
    ev.frame = outer
    return value
