"""What a parameter or an attribute is likely to hold, when the code that sets it is not run."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from fxlint.consumers.outside import Outside
from fxlint.evaluator.calls import Call
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import ALWAYS
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import Frame, once
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import ABSENT, NONE, Const, Opaque, Value
from fxlint.names.resolve import Defined
from fxlint.sites import fixtures, rows
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.names.modules import Module
    from fxlint.sites.host import SiteFinder

# With an attribute's name, these are facts of an open instance: what this run has done to it.
_STORED, _READ = "stored", "read"

_Store = tuple[tree.Assign, int | None, str | None]  # with the position and the key


class _Assignment(NamedTuple):
    cls: Class
    method: tree.Function
    given: tree.Expr
    position: int | None  # in what is given, if that is unpacked
    key: str | None  # of the entry that is set, if the attribute is a dict


def parameter(host: SiteFinder, param: tree.Parameter, module: Module) -> Value:
    """What pytest passes for it; or else, once it is needed, what its signature suggests."""
    ev = host.ev
    found = Outside(name=param.name, node=param, open=True)

    def suggested() -> Value:
        if isinstance(cls := _annotated(ev, param), Class) and not is_stand_in(cls.node):
            return open_instance(cls, param)
        default = rows.evaluated(ev, param.default) if param.default else found
        is_choice = not isinstance(default, Const) or isinstance(default.value, str)
        return default if is_choice and default.type_name in ("str", "function", "type") else found

    found.work = suggested
    return fixtures.argument(host, param, module) or found


def _annotated(ev: Machine, param: tree.Parameter) -> Value | None:
    """What an annotation names, in quotes or not."""
    node = param.annotation
    if isinstance(node, tree.Constant) and isinstance(node.value, str):
        found = ev.resolver.dotted(ev.resolver.loader.of(node.piece), node.value.split("."))
        return ev.from_symbol(found) if isinstance(found, Defined) else None
    return rows.evaluated(ev, node) if node and tree.dotted(node) else None


def open_instance(cls: Class, node: tree.Node) -> Instance:
    """An instance that code which is not seen has made, and may have changed."""
    made = Call(node, [], unseen=True)
    return Instance(cls, ALWAYS, made=made, pending=True, complete=False, facts={"open": True})


def attribute(host: SiteFinder, instance: Instance, name: str) -> Value | None:
    """What a method other than the constructor assigns to an attribute."""
    whole = (each for each in _assignments(host, instance, name) if each.key is None)
    values = (_value(host, instance, each) for each in whole)
    return next((each for each in values if not isinstance(each, (Const, Opaque))), None)


def note_store(host: SiteFinder, holder: Value, name: str) -> None:
    if _is_in_use(holder, host):
        holder.facts[_STORED, name] = True


def is_switch(host: SiteFinder, test: tree.Expr) -> bool:
    """Whether a test reads an attribute that a subclass, or an unseen caller, may have set."""
    for each in tree.walk(test):
        if isinstance(each, tree.Attribute) and isinstance(each.value, tree.Name):
            frame = host.ev.frame.holder(each.value.id)
            holder = frame.variables[each.value.id] if frame else NONE
            if _is_in_use(holder, host) and (_STORED, each.attr) not in holder.facts:
                return True
    return False


def reassigned(host: SiteFinder, instance: Instance, name: str, first: Value) -> Value:
    """A constant or a dict that an attribute starts as, after unseen code has called any methods.

    Many a class sets `self.model = None`, loads the model in one method and compiles it in another.
    """
    if not isinstance(first, (Const, Map)) or not _is_in_use(instance, host):
        return first
    if (_STORED, name) in instance.facts or (_READ, name) in instance.facts:
        return first
    instance.facts[_READ, name] = True
    if isinstance(first, Const):
        if (after := _any_assigned(host, instance, name, None, first)) is not first:
            instance.attrs[name] = after
        return after
    for key in dict.fromkeys(each.key for each in _assignments(host, instance, name) if each.key):
        before = first.items.get(key, ABSENT)
        after = _any_assigned(host, instance, name, key, before)
        if after is not before:
            is_new = before is ABSENT
            first.items[key] = host.ev.pick([ABSENT, after], host.statement) if is_new else after
    return first


def _any_assigned(
    host: SiteFinder, instance: Instance, name: str, key: str | None, first: Value
) -> Value:
    others = [
        each
        for each in _assignments(host, instance, name)
        if each.key == key and each.method.name.id != "__init__" and each.method not in host.entered
        if not (isinstance(each.given, tree.Constant) and each.given.value == first.key(host.ev))
    ]

    def any_of_them() -> Value:
        values = [_value(host, instance, each) for each in others]
        return host.ev.pick(values if first is ABSENT else [first, *values], others[0].given)

    return Outside(name=name, open=True, work=any_of_them) if others else first


def _is_in_use(value: Value, host: SiteFinder) -> TypeGuard[Instance]:
    """Whether it is an open instance, past its constructor, and no backend is running."""
    is_open = isinstance(value, Instance) and value.facts.get("open") and host.usage is None
    return bool(is_open) and not any(each[0].name.id == "__init__" for each in host.ev.active)


def _assignments(host: SiteFinder, instance: Instance, name: str) -> Iterator[_Assignment]:
    """Those that compile something are left to their own runs."""
    for cls in (each for each in instance.cls.order if isinstance(each, Class)):
        for piece in cls.defined.piece.members if cls.defined else ():
            if piece.kind == "function" and name in piece.code and piece.function.params:
                for node, position, key in once(_stores, piece.function).get(name, ()):
                    if node.value and not host.is_marked(node):
                        yield _Assignment(cls, piece.function, node.value, position, key)


def _stores(method: tree.Node) -> dict[str, list[_Store]]:
    """A method's assignments to each attribute of `self`."""
    assert isinstance(method, tree.Function)
    found: dict[str, list[_Store]] = {}
    for node in (each for each in tree.walk(*method.body) if isinstance(each, tree.Assign)):
        for target in node.targets:
            items = target.items if isinstance(target, tree.Display) else []
            before_star = takewhile(lambda item: not isinstance(item, tree.Starred), items)
            for position, each in [(None, target), *enumerate(before_star)]:
                holder, key = _entry(each)
                names = tree.dotted(holder) or []
                if names[:-1] == [method.params[0].name]:
                    found.setdefault(names[-1], []).append((node, position, key))
    return found


def _entry(target: tree.Expr) -> tuple[tree.Expr, str | None]:
    """The two parts of `table["key"]`; any other target has no key."""
    match target:
        case tree.Subscript(value=table, index=tree.Constant(value=str(key))):
            return table, key
    return target, None


def _value(host: SiteFinder, instance: Instance, assignment: _Assignment) -> Value:
    ev, outer, (cls, method, given, position, _) = host.ev, host.ev.frame, assignment
    variables: dict[str, Value] = {method.params[0].name: instance}
    ev.frame = Frame(cls.module, Frame(cls.module, finished=method, variables=variables))
    value = ev.evaluate(given).forced(ev)
    if position is not None:
        value = ev.item(value, Const(position), given).forced(ev)
    ev.frame = outer
    return value
