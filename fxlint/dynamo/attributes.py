"""Trace `a.name` and `a.name = v`."""

from __future__ import annotations

import re

from fxlint.dynamo import (
    calls,
    containers,
    expressions,
    facts,
    objects,
    parameters,
    tables,
    tensors,
    variables,
)
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    NONE,
    Call,
    Choice,
    Class,
    Const,
    Ext,
    Func,
    Instance,
    Map,
    Namespace,
    Native,
    Opaque,
    Seq,
    Slot,
    Super,
    Tensor,
    Value,
)
from fxlint.syntax import tree

_LOGGER = re.compile(r"(?i)(?:^|[._])log(?:ger|ging)?$")
_STRING_METHODS = frozenset(
    {"lower", "upper", "startswith", "endswith", "strip", "lstrip", "rstrip", "split", "rsplit"}
)


def load(t: Trace, holder: Value, name: str, node: tree.Node) -> Value:
    holder = t.present(holder)
    if name in tables.LOGGING_METHODS and _is_logger(holder, node):
        return Ext(f"logging.{name}")
    if isinstance(holder, Tensor):
        return tensors.attribute(t, holder, name, node)
    if isinstance(holder, Ext):
        return variables.external(t, f"{holder.name}.{name}")
    if isinstance(holder, Instance):
        return objects.attribute(t, holder, name, node)
    if isinstance(holder, Choice):
        return t.each(holder, lambda option: load(t, option, name, node))
    if isinstance(holder, Opaque):
        return _of_unknown(t, holder, name, node)
    if isinstance(holder, Namespace):
        if name in holder.module.bindings:
            return variables.load_global(t, holder.module, name)
        return variables.from_symbol(t, t.resolver.attribute(holder.module, name), name)
    if isinstance(holder, (Class, Super)):
        return objects.class_attribute(t, holder, name, node)
    if isinstance(holder, Seq) and name in holder.fields:
        return t.narrow(holder.items[holder.fields.index(name)][1])
    if isinstance(holder, (Seq, Map)):
        collection = holder
        return Native(lambda call: containers.method(t, collection, name, call))
    if isinstance(holder, Const) and isinstance(holder.value, str):
        text = holder.value
        return Native(lambda call: _on_string(t, text, name, call))
    if isinstance(holder, Func) and name == "__name__":
        return Const(holder.node.name.id)
    return Opaque(given=True)


def _is_logger(holder: Value, node: tree.Node) -> bool:
    named = isinstance(node, tree.Attribute) and _LOGGER.search(node.value.text)
    return bool(named) and not isinstance(holder, (Tensor, Instance, Namespace))


def _on_string(t: Trace, text: str, name: str, call: Call) -> Value:
    t.realize_all(call.values, Cause.READ, call.node)
    args = [containers.key_of(t, arg) for arg in call.args]
    if name in _STRING_METHODS:
        try:
            return expressions.literal(getattr(text, name)(*args))
        except (TypeError, ValueError):
            pass
    return Opaque("number")


def _of_unknown(t: Trace, holder: Opaque, name: str, node: tree.Node) -> Value:
    if holder.kind == "any" and tables.is_tensor_member(name):
        if name not in tables.AMBIGUOUS_MEMBERS and not t.quiet and not holder.defaults:
            return load(t, as_tensor(t, holder, node), name, node)
        if name in tables.CHAINING_METHODS:
            return Native(lambda call: _converted(t, holder, call))
    if (".", name) not in holder.facts:
        plain = holder.kind in ("number", "shape") or bool(holder.role)
        found = Opaque("number" if plain else "any", given=holder.given or plain)
        if holder.path:
            found.path = Slot(f"{holder.path.name}.{name}", holder.path.kind)
        if holder.defaults:
            found.usual = parameters.usual_default(t, holder.defaults, name)
        holder.facts[".", name] = found
    result: Value = holder.facts[".", name]
    return result


def _converted(t: Trace, holder: Opaque, call: Call) -> Value:
    """`.to(...)` and the like give a module for a module, and a tensor for a tensor."""
    t.realize_all(call.values, Cause.ARGUMENT, call.node)
    t.use([holder, *call.values], call.node)
    return Opaque(given=holder.given, facts={"none": 0})


def part(t: Trace, holder: Opaque, index: Value) -> Value:
    """An item, or a slice, of an unknown value."""
    key = containers.key_of(t, index)
    if ("[]", key) not in holder.facts:
        if holder.kind in ("shape", "number"):
            found = Opaque("shape" if isinstance(index, Seq) else "number")
            if holder.kind == "shape":
                found.role = "shape" if isinstance(index, Seq) else "size"
        else:
            found = Opaque(given=holder.given)
            if holder.path and isinstance(index, Const):
                found.path = Slot(f"{holder.path.name}[{index.value!r}]", holder.path.kind)
        holder.facts["[]", key] = found
    result: Value = holder.facts["[]", key]
    return result


def as_tensor(t: Trace, value: Value, node: tree.Node) -> Value:
    """An unknown value that is used as only a tensor can be."""
    if not isinstance(value, Opaque) or value.kind != "any":
        return value
    if value.given:
        t.doubt("a value that is not known is taken for a tensor", node)
    tensor: Value = value.facts.setdefault("tensor", Tensor(value.path))
    return tensor


def store(t: Trace, holder: Value, name: str, value: Value, node: tree.Node) -> None:
    def run(target: Value) -> Value:
        t.realize(value, Cause.OPERAND, node)
        if isinstance(target, Tensor):
            facts.witness(target, "tensor" if name in ("data", "grad") else "other")
            t.use([target, value], node)
        elif isinstance(target, Instance):
            objects.set_attribute(t, target, name, value, node)
        elif isinstance(target, Opaque) and not t.quiet:
            t.escape(value, node)
            target.facts[".", name] = t.update(target.facts.get((".", name)), value)
        return NONE

    t.each(t.present(holder), run)


def call_method(t: Trace, holder: Value, name: str, call: Call) -> Value:
    return calls.call(t, load(t, holder, name, call.node), call)
