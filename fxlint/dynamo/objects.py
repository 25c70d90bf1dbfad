"""Objects that were made before the trace, and what `nn.Module` itself gives them."""

from __future__ import annotations

import re

from fxlint.dynamo import modules, tables
from fxlint.dynamo.modules import is_module
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.tensor import Slot, Tensor, tensors_in
from fxlint.dynamo.trace import Trace
from fxlint.evaluator import stand_ins
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.choices import Choice
from fxlint.evaluator.classes import Class
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import NONE, Const, Opaque, Source, Value
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece, flatten

# On code without its strings and comments.
_ASSIGNED = re.compile(r"self(?<!\wself)\s*\.\s*(\w+)\s*(?::[^=\n]+)?[-+*]?=(?!=)")


def _source(instance: Instance, name: str) -> Source | None:
    if (source := instance.source) is None:
        return None
    step = "" if name in ("_items", "_held") else f"[{name}]" if name.isdigit() else f".{name}"
    path = source.name + step
    return Source(path, "weight" if is_module(instance.cls) else source.kind)


def reading(t: Trace, instance: Instance, name: str, node: tree.Node) -> None:
    """The first look at an attribute names what it holds. A weight is placed as it is read."""
    if instance.source and not t.ev.past and ("met", name) not in instance.facts:
        instance.facts["met", name] = True
        value, source = instance.attrs[name], _source(instance, name)
        if isinstance(value, Const) and set_elsewhere(t, instance, name):
            value = Opaque(usual=value, given=True)
        assert source
        for key in instance.attrs if name == "_items" else ():  # a member may have a name too
            if isinstance(named := instance.attrs[key], Instance) and not key.isdigit():
                adopt(t, named, Source(f"{source.name}.{key}", source.kind))
        instance.attrs[name] = adopt(t, value, source, dotted=name == "_items")
    if isinstance(own := instance.attrs[name], (Tensor, Choice)) and not t.ev.past:
        own = t.ev.narrow(own)
        if any("registered" in each.traits for each in tensors_in([own])):
            t.realize(own, Cause.READ, node)


def setting(t: Trace, instance: Instance, name: str) -> None:
    if not t.ev.past:
        instance.facts["met", name] = True
    elif function := t.ev.frame.function:
        instance.facts["built by", function.node.name.id] = True


def inherited(t: Trace, instance: Instance, name: str, member: Value, node: tree.Node) -> Value:
    if isinstance(member, Const) and set_elsewhere(t, instance, name):
        return unknown_member(instance, name, member)
    if instance.source and isinstance(member, (Tensor, Instance)):
        adopt(t, member, Source(f"{instance.source.name}.{name}", instance.source.kind))
    return member.bind(t.ev, instance, instance.cls, node)


def unknown_member(instance: Instance, name: str, usual: Const | None = None) -> Value:
    value = instance.unknown_attribute(name, usual)
    value.source = value.source or _source(instance, name)
    if name in ("config", "cfg", "hparams"):
        value.facts["defaults"] = instance.cls
    return value


def set_elsewhere(t: Trace, instance: Instance, name: str) -> bool:
    """Whether a method that has not run might have given the attribute another value."""
    if instance.source is None or t.is_built(instance):
        return False
    return any(
        ("built by", method) not in instance.facts
        for base in instance.cls.order
        if isinstance(base, Class) and base.defined and not stand_ins.is_stand_in(base.node)
        for method in t.ev.search(_assigners, base.defined.piece).get(name, ())
    )


def _assigners(cls: Piece) -> dict[str, set[str]]:
    """For each attribute, the methods other than `__init__` that assign it."""
    found: dict[str, set[str]] = {}
    for method in flatten(cls.members):
        if method.kind == "function" and method.name != "__init__":
            for name in _ASSIGNED.findall(method.code):
                found.setdefault(name, set()).add(method.name)
    return found


def missing(t: Trace, holder: Value, name: str) -> Value | None:
    """What torch's own base classes provide."""
    if isinstance(holder, Class) and name == "apply" and holder.has_base(*tables.EMPTY_BASES):
        return Native(lambda call: _apply_function(t, holder, call))
    if not isinstance(holder, Instance):
        return None
    if is_module(holder.cls) and (member := modules.member(t, holder, name)):
        return member
    return unknown_member(holder, name) if set_elsewhere(t, holder, name) else None


def _apply_function(t: Trace, cls: Class, call: Call) -> Value:
    """`torch.autograd.Function.apply`."""
    t.realize_all(call.values, Cause.ARGUMENT, call.node)
    context = Opaque("object", given=True)
    for name in ("save_for_backward", "mark_non_differentiable", "set_materialize_grads"):
        context.facts[f".{name}"] = Native(lambda _: NONE)
    args = call.args if cls.member(t.ev, "setup_context") else [context, *call.args]
    return t.ev.call(cls.member(t.ev, "forward") or Opaque(), call.with_args(args))


def adopt(t: Trace, value: Value, source: Source, dotted: bool = False, depth: int = 0) -> Value:
    """Name what was made before the trace after the way in which the function reaches it."""
    if t.ev.past or depth > 4:
        return value
    if isinstance(value, Tensor):
        value.slot = value.slot or Slot(source.name, source.kind)  # type: ignore[arg-type]
    elif isinstance(value, Instance) or (isinstance(value, Opaque) and value.given):
        value.source = value.source or source
    elif isinstance(value, Choice):
        for _, option in value.options:
            adopt(t, option, source, dotted, depth)
    elif isinstance(value, Seq) and value not in t.outside:
        t.outside.add(value)
        for index, item in enumerate(value.values):
            step = f".{value.fields[index]}" if value.fields else f"[{index}]"
            adopt(t, item, Source(source.name + step, source.kind), False, depth + 1)
    elif isinstance(value, Map) and value not in t.outside:
        t.outside.add(value)
        for key, item in value.items.items():
            step = (f"[{key}]" if str(key).isdigit() else f".{key}") if dotted else f"[{key!r}]"
            if not isinstance(key, Value):
                adopt(t, item, Source(source.name + step, source.kind), False, depth + 1)
    return value
