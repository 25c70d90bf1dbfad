"""Dataclasses and named tuples, whose constructors Python writes from their fields."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fxlint.evaluator.calls import Call
from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition
from fxlint.evaluator.scopes import Frame, once
from fxlint.evaluator.sequences import sequence
from fxlint.evaluator.values import TRUE, Const, Ext, Opaque, Value
from fxlint.syntax import tree
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.evaluator.classes import Class
    from fxlint.evaluator.instances import Instance
    from fxlint.evaluator.machine import Machine


class Record(NamedTuple):
    frame: Frame  # in which the class was defined
    is_tuple: bool = False
    frozen: bool = False
    kw_only: bool = False
    writes_init: bool = True
    compares: bool = True


@dataclass(eq=False, slots=True)
class Field(Value):
    """What `dataclasses.field(...)` gives."""

    options: dict[str, Value]

    def bind(self, ev: Machine, receiver: Value, cls: Class, node: tree.Node) -> Value:
        return self.options.get("default") or Opaque(given=True)


def recognise(ev: Machine, cls: Class, frame: Frame) -> Record | None:
    if cls.has_base("typing.NamedTuple", "typing_extensions.NamedTuple"):
        return Record(frame, is_tuple=True)
    for node in cls.node.decorators:
        head = node.func if isinstance(node, tree.Call) else node
        first, *rest = tree.dotted(head) or [""]
        # Its last name says enough, unless an import has renamed it.
        imported = [each for piece in cls.module.bindings.get(first, ()) for each in piece.imports]
        names = [each.attribute for each in imported if each.name == first]
        if (rest or names or [first])[-1] == "dataclass":
            keywords = node.keywords if isinstance(node, tree.Call) else []
            on = {each.name: bool(getattr(each.value, "value", True)) for each in keywords}
            flags = on.get("frozen", False), on.get("kw_only", False)
            return Record(frame, False, *flags, on.get("init", True), on.get("eq", True))
    return None


def _annotated(cls: Class) -> list[tree.Assign]:
    body: list[tree.Stmt] = list(cls.node.body)
    for piece in cls.defined.piece.members if cls.defined else ():
        try:
            body += piece.statements if piece.kind == "statement" and ":" in piece.code else []
        except Unreadable:
            continue
    return [node for node in body if isinstance(node, tree.Assign) and node.annotation]


class Declared(NamedTuple):
    """One field, as the class that annotates it declares it."""

    node: tree.Assign
    owner: Class
    default: Value | None
    options: dict[str, Value]  # of `field(...)`
    is_taken: bool  # by the constructor
    is_positional: bool
    is_stored: bool  # false for an `InitVar`, which only `__post_init__` gets


def fields(ev: Machine, cls: Class) -> dict[str, Declared]:
    found = {}
    for base in reversed(cls.order):
        if isinstance(base, Ext) or not base.record:
            continue
        kw_only = base.record.kw_only
        for node in _annotated(base):
            names, target = once(_annotation_names, node), node.targets[0]
            kw_only |= "KW_ONLY" in names
            if isinstance(target, tree.Name) and names.isdisjoint({"ClassVar", "KW_ONLY"}):
                default = base.member(ev, target.id)
                options = default.options if isinstance(default, Field) else {}
                default = options.get("default") if isinstance(default, Field) else default
                taken = bool(options.get("init", TRUE).truth(ev, node))
                positional = taken and not options.get("kw_only", Const(kw_only)).truth(ev, node)
                flags = taken, positional, "InitVar" not in names
                found[target.id] = Declared(node, base, default, options, *flags)
    return found


def _annotation_names(node: tree.Assign) -> set[str]:
    inside = tree.walk(*filter(None, [node.annotation]))
    return {getattr(each, "id", None) or getattr(each, "attr", "") for each in inside}


def _values(ev: Machine, declared: dict[str, Declared], call: Call) -> dict[str, Value]:
    values, args = {}, list(call.args)
    unseen = call.unseen or call.more_keywords or call.more_args
    for name, each in declared.items():
        node, factory = each.node, each.options.get("default_factory")
        if each.is_positional and args:
            values[name] = args.pop(0)
        elif name in call.keywords:
            values[name] = call.keywords[name]
        elif each.is_taken and (unseen or not (each.default or factory)):
            place = node.piece, node.start, node.end
            param = tree.Parameter(*place, name, "plain", node.annotation, node.value)
            values[name] = ev.host.unseen(param, each.owner.module, call, -1)
        elif factory:
            values[name] = ev.call(factory, Call(node.value or node, []))
        elif each.default:
            values[name] = each.default
    return values


def named_tuple(ev: Machine, cls: Class, call: Call) -> Value:
    values = _values(ev, fields(ev, cls), call)
    ev.host.inspects("fields", list(values.values()), call.node)
    result = sequence("tuple", list(values.values()))
    result.fields, result.cls = tuple(values), cls
    return result


def fill_dataclass(ev: Machine, instance: Instance, call: Call, after: Class | None = None) -> bool:
    """Run a dataclass's constructor, if that is the first that the instance's classes have."""
    order = instance.cls.order
    for base in order[order.index(after) + 1 if after and after in order else 0 :]:
        if isinstance(base, Ext):
            continue
        if base.own_member(ev, "__init__"):
            return False
        if base.record and base.record.writes_init:
            declared, passed_on = fields(ev, base), []
            for name, value in _values(ev, declared, call).items():
                if declared[name].is_stored:
                    ev.set_attribute(instance, name, value, call.node)
                else:
                    passed_on.append(value)
            if instance.cls.bases_known(ev):
                instance.special(ev, "__post_init__", passed_on, call.node)
            return True
    return False


def replaced(ev: Machine, instance: Instance, call: Call) -> Value:
    """`dataclasses.replace`."""
    kept = (name for name, each in fields(ev, instance.cls).items() if each.is_taken)
    keywords = {n: instance.attribute(ev, n, call.node) for n in kept if n not in call.keywords}
    if call.more_keywords:
        ev.host.doubt("which fields are replaced is not known", call.node)
    return ev.call(instance.cls, Call(call.node, [], keywords | call.keywords))


def equal(ev: Machine, left: Instance, right: Instance, node: tree.Node) -> Condition:
    if not (left.cls.record and left.cls.record.compares):
        return NEVER
    ev.step()
    result = ALWAYS
    for name, each in fields(ev, left.cls).items():
        if not each.is_stored or not each.options.get("compare", TRUE).truth(ev, node):
            continue
        same = ev.equal(left.attribute(ev, name, node), right.attribute(ev, name, node), node)
        result = ev.conditions.both(result, same)
    return result
