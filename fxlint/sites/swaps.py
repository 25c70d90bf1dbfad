"""Models that put another of their methods in the place of `forward`, to fuse or to export."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from fxlint.consumers.outside import Outside
from fxlint.evaluator.calls import Call, Partial
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.classes import Class
from fxlint.evaluator.functions import Func
from fxlint.evaluator.scopes import once
from fxlint.evaluator.values import ABSENT, Value
from fxlint.names.resolve import Defined
from fxlint.sites import stores
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.instances import Instance
    from fxlint.sites.host import SiteFinder

_STORE = re.compile(r"forward[\s\\)]*=")  # which methods are worth parsing
_IN_CLASS = "__class__.forward"
_BINDERS = ("MethodType", "__get__")


class _Store(NamedTuple):
    holder: str  # `self`, a layer or a copy, as written
    is_swap: bool  # of another method, rather than of a wrapper


def forward_of(host: SiteFinder, model: Instance) -> Value | None:
    """What stands in the place of the class's own; None if nothing does."""
    ev, changes = host.ev, stores.of(host.ev, model)
    if "forward" in changes:
        stored: Value = changes["forward"].forced(ev)
        return stored
    if any(_swaps_in(host, each.call, model) for each in host.calls_put_off):
        return Outside(name="forward")
    if inherited := _from_class(host, model, changes.get(_IN_CLASS)):
        return inherited
    classes = (each.defined for each in model.cls.order if isinstance(each, Class) and each.defined)
    methods = (p for each in classes for p in each.piece.members if p.kind == "function")
    found = [
        (each.function, store)
        for each in methods
        if _STORE.search(each.code)
        for store in once(_stores, each.function)
    ]
    if not any(store.is_swap for _, store in found):
        return None
    model.initialise(ev)
    # A model's methods are put off, so one that has not run may yet have been called.
    own = ((f, store) for f, store in found if f.params and store.holder == f.params[0].name)
    pending = [(f.name.id, store) for f, store in own if f not in host.entered]
    held = ev.narrow(model.attrs.get("forward", ABSENT).forced(ev))
    if held is ABSENT:
        is_called = any(store.is_swap and f"{name}()" in changes for name, store in pending)
        return Outside(name="forward") if is_called else None
    is_own_method = isinstance(held, Partial) and held.args[:1] == [model]
    return held if is_own_method and not pending else Outside(name="forward")


def note_store(host: SiteFinder, holder: Value, value: Value, node: tree.Node) -> None:
    """Something is given a `forward`. If it is a class, so are its instances."""
    written = getattr(node.targets[0], "value", None) if isinstance(node, tree.Assign) else None
    if isinstance(holder, Class):
        host.swapped_classes.add(holder)
    elif isinstance(written, tree.Call) and tree.dotted(written.func) == ["type"] and written.args:
        stores.note(host.ev, host.ev.evaluate(written.args[0]), _IN_CLASS, value)


def _from_class(host: SiteFinder, model: Instance, stored: Value | None) -> Value | None:
    """Another function that was made the `forward` of its class. A wrapper does not count."""
    if stored is None and not host.swapped_classes.isdisjoint(model.cls.order):
        stored = model.cls.member(host.ev, "forward")
    held = host.ev.narrow(stored.forced(host.ev)) if stored else ABSENT
    if not all(isinstance(each, Func) and not each.closure for _, each in options_of(held)):
        return None
    return Partial(held, [model]) if isinstance(held, Func) else Outside(name="forward")


def _swaps_in(host: SiteFinder, call: Call, model: Instance) -> bool:
    """Whether a call hands the model to a function that gives it another `forward`."""
    given = [*enumerate(call.args), *call.keywords.items()]
    places = [at for at, each in given if model in (each, getattr(each, "value", None))]
    written = getattr(call.node, "func", None) if places else None
    found = host.ev.resolver.expression(written) if written else None
    if not (isinstance(found, Defined) and found.piece.kind == "function"):
        return False
    if not _STORE.search(found.piece.code):
        return False
    function = found.piece.function
    names = {p.name for at, p in enumerate(function.params) if at in places or p.name in places}
    return any(store.holder in names and store.is_swap for store in once(_stores, function))


def _stores(function: tree.Function) -> list[_Store]:
    """Its assignments to any `.forward`."""
    return [
        _Store(target.value.code, _is_another_method(node.value))
        for node in tree.walk(*function.body)
        if isinstance(node, tree.Assign)
        for target in node.targets
        if isinstance(target, tree.Attribute) and target.attr == "forward"
    ]


def _is_another_method(stored: tree.Expr | None) -> bool:
    """As `self.fused` is, or a function that is bound to the model on the spot."""
    callee = tree.dotted(stored.func) if isinstance(stored, tree.Call) else None
    return isinstance(stored, tree.Attribute) or (callee or [""])[-1] in _BINDERS
