"""Calls that decide a site's backend or function, and that cannot wait until the site asks.

A call that is put off runs late, or never. So `put(options, "backend", mine)` would be lost, and
`take(options)` would see later changes. If the options hold what a site is given, the run is made
again, with such calls followed in their turn.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING

from fxlint.consumers import data, limits
from fxlint.consumers.following import PutOff
from fxlint.consumers.outside import Outside
from fxlint.consumers.search import contents, reachable
from fxlint.evaluator.calls import Call, Partial
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.functions import Descriptor, Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import once
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import NONE, Const, Value
from fxlint.evaluator.variables import MUTATORS
from fxlint.sites import choosers
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder


def note(host: SiteFinder, site: tree.Node, written: tree.Node | None, given: Value) -> None:
    """An argument of a site. The dicts that it reads count too, as they may lack the key so far."""
    ev = host.ev
    if not isinstance(written, tree.Constant):
        names = (each.code for each in choosers.sources_of(site, written))
        assigned = ChainMap(ev.frame.variables, ev.globals.get(ev.frame.module, {}))
        tables = (v for v in contents(filter(None, map(assigned.get, names))) if isinstance(v, Map))
        values = (each for _, each in options_of(given.forced(ev)))
        host.site_arguments.update(map(_identity, (given, *values, *tables)))


def find_missed(host: SiteFinder) -> None:
    """At the end of a run: the calls that should not have been put off."""
    ev, sought = host.ev, host.site_arguments
    last_change = {id(each): position for position, each in enumerate(ev.changes)}

    def is_missed(each: PutOff) -> bool:
        given, made = _parts(each.call.values), _parts([each.result])
        if sought.isdisjoint(map(_identity, (*given, *made))):
            return False
        exposed = _may_change(ev, each.callee, each.call)
        if _changed_unknowns(each.result) or not sought.isdisjoint(map(_identity, exposed)):
            return True
        is_late = each.result.work is None
        return is_late and any(last_change.get(id(part), -1) >= each.changes for part in given)

    calls = [each for each in host.calls_put_off if sought and each.call.node not in host.at_once]
    host.missed = [each.call.node for each in calls if is_missed(each)]


def _identity(value: Value) -> Hashable:
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else id(value)


def _parts(values: Iterable[Value]) -> list[Value]:
    """The dicts, lists and objects among some values, with what they hold."""
    wholes: list[Value] = []
    for value in contents(values):
        if isinstance(value, Outside):
            wholes += _changed_unknowns(value)
        elif isinstance(value, Instance):
            wholes += [] if data.is_module(value) else [value, value.cls]
        elif isinstance(value, (Map, Seq)):
            wholes.append(value)
    return list(reachable(wholes, limits.NEAR_DEPTH))


def _changed_unknowns(whole: Outside) -> list[Outside]:
    """It, and those of its parts, that were changed before they were worked out."""
    parts = (v for step, v in whole.facts.items() if getattr(v, "parent", None) == (whole, step))
    return [whole] * bool(whole.effects) + [each for v in parts for each in _changed_unknowns(v)]


def _may_change(ev: Machine, callee: Value, call: Call) -> Iterator[Value]:
    """What a call may replace, in the options that it is given."""
    whole = callee
    while isinstance(whole, Outside) and whole.parent:
        whole = whole.parent[0]
    if isinstance(callee, Outside) and (callee.value or getattr(whole, "is_global", False)):
        callee = callee.forced(ev)
    if isinstance(callee, Partial):
        call, callee = call.with_args([*callee.args, *call.args]), callee.function
    if not isinstance(callee, Func):
        return
    names = (each.name for each in callee.node.params)
    given = dict(zip(names, call.args, strict=False)) | call.keywords
    for name, attribute in once(_changed, callee.node):
        value = given.get(name, NONE)
        value = value.value if isinstance(value, Outside) and value.value else value
        held = _attribute(ev, value, attribute)
        yield from _parts([value]) if held is None else [*contents([held]), *_parts([held])]


def _attribute(ev: Machine, value: Value, name: str) -> Value | None:
    """None if it is not known, or is a method or a property, which may change any other."""
    if not name or not isinstance(value, Instance) or value.pending:
        return None
    member = value.cls.member(ev, name)
    own = value.attrs.get(name) or value.unknowns.get(name)
    return own or (None if isinstance(member, (Func, Descriptor)) else member or NONE)


def _changed(function: tree.Function) -> set[tuple[str, str]]:
    """The places in which it stores, or that it hands to a call that is made for its effect."""
    parts: list[tree.Node] = []
    aliases = []
    for node in tree.walk(*function.body):
        match node:
            case tree.Assign(targets=[tree.Name(id=name)], value=tree.Expr() as value):
                aliases.append((name, _place(value)))
            case tree.Assign(targets=targets):
                parts += targets
            case tree.AugAssign(target=target) | tree.Delete(target=target):
                parts.append(target)
            case tree.Return(value=tree.Name() as returned):  # the caller may go on to change it
                parts.append(returned)
            case tree.ExprStmt(value=tree.Call() as call):
                parts += [call.func, *call.args, *(each.value for each in call.keywords)]
            case tree.Call(func=tree.Attribute(attr=name) as method) if name in MUTATORS:
                parts.append(method)
    changed = set(map(_place, parts))
    names = {name for name, _ in changed}
    return changed | {place for name, place in aliases if name in names}


def _place(part: tree.Node) -> tuple[str, str]:
    """The `a` and the `b` of `a.b[c].d`. Either may be empty."""
    attribute = ""
    while isinstance(part, (tree.Attribute, tree.Subscript)):
        part, attribute = part.value, getattr(part, "attr", "")
    return (part.id if isinstance(part, tree.Name) else ""), attribute
