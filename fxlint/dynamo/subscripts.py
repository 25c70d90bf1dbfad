"""Trace `a[i]` and `a[i] = v`."""

from __future__ import annotations

import re

from fxlint.dynamo import attributes, calls, containers, facts, objects, tensors
from fxlint.dynamo.conditions import ALWAYS
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    NONE,
    Call,
    Choice,
    Class,
    Const,
    Ext,
    Instance,
    Map,
    Opaque,
    Seq,
    Tensor,
    Value,
)
from fxlint.syntax import tree

_MASK_NAME = re.compile(r"mask|valid|keep|^is_|^m$", re.IGNORECASE)


def make_slice(t: Trace, bounds: list[Value], node: tree.Node) -> Value:
    for bound in bounds:
        if facts.undecided(bound):
            facts.witness(bound, "other")
        elif isinstance(bound, Tensor) and bound.sure and "constant" not in bound.traits:
            t.break_before_statement("a tensor as a slice's bound breaks the graph", node)
    return Seq("tuple", [(ALWAYS, bound) for bound in bounds], fields=containers.SLICE)


def load(t: Trace, holder: Value, index: Value, node: tree.Node) -> Value:
    holder, index = t.present(holder), t.narrow(index)
    if isinstance(holder, Choice):
        return t.each(holder, lambda option: load(t, option, index, node))
    if isinstance(holder, Opaque) and _is_tensor_index(index):
        holder = attributes.as_tensor(t, holder, node)
    if isinstance(holder, Tensor):
        return _from_tensor(t, holder, index, node)
    if isinstance(index, Choice):
        return t.each(index, lambda option: load(t, holder, option, node))
    if isinstance(holder, (Seq, Map)):
        if facts.undecided(index):
            facts.witness(index, "other")
        elif isinstance(index, Tensor) and index.sure:
            t.graph_break("a tensor as a list's index breaks the graph", node)
        return containers.item(t, holder, index, node)
    if isinstance(holder, Instance):
        if objects.member(t, holder.cls, "__getitem__") and objects.bases_known(holder.cls):
            return calls.call(
                t, attributes.load(t, holder, "__getitem__", node), Call(node, [index])
            )
        return t.guess([holder, index], "this subscript is not followed", node)
    if isinstance(holder, (Ext, Class)):
        return holder if isinstance(holder, Class) else Opaque(given=True)
    if isinstance(holder, Opaque):
        if any(tensors_in([index])) and not facts.undecided(index):
            t.realize_all([index], Cause.OPERAND, node)
            return t.use([holder, index], node)
        return attributes.part(t, holder, index)
    return Opaque("number")


def _is_tensor_index(index: Value) -> bool:
    """Whether only a tensor takes this index, as in `x[:, 0]` or `x[None]`."""
    if isinstance(index, Seq):
        return index.kind == "tuple" and index.fields != containers.SLICE
    return isinstance(index, Const) and index.value in (None, ...)


def _from_tensor(t: Trace, holder: Tensor, index: Value, node: tree.Node) -> Value:
    if isinstance(index, Const) and isinstance(index.value, str):
        facts.witness(holder, "other")
        return Tensor(sure=False)
    facts.witness(holder, "tensor" if _is_tensor_index(index) else "items")
    t.realize(holder, Cause.OPERAND, node)
    result = t.view([holder, index], node)
    result.sure, result.traits = (
        holder.sure or _is_tensor_index(index),
        holder.traits - {"registered"},
    )
    for each in t.leaves([index]):
        if not isinstance(each, Tensor):
            continue
        if each.sure and not facts.undecided(each):
            facts.witness(holder, "tensor")
        name = each.slot.name if each.slot else ""
        if "boolean" in each.traits or ("integer" not in each.traits and _MASK_NAME.search(name)):
            facts.witness(each, "tensor")
            t.use([holder, index], node)
            if "boolean" not in each.traits:
                t.may_break(f"`{name}` is taken for a boolean mask", node)
            t.graph_break("indexing with a boolean mask breaks the graph", node)
    return result


def store(t: Trace, holder: Value, index: Value, value: Value, node: tree.Node) -> None:
    def run(target: Value) -> Value:
        if isinstance(target, (Seq, Map)):
            containers.method(t, target, "__setitem__", Call(node, [index, value]))
        elif isinstance(target, Instance) and objects.member(t, target.cls, "__setitem__"):
            method = attributes.load(t, target, "__setitem__", node)
            calls.call(t, method, Call(node, [index, value]))
        elif isinstance(target, Tensor):
            is_key = isinstance(index, Const) and isinstance(index.value, str)
            facts.witness(target, "other" if is_key else "items")
            if _is_tensor_index(index):
                facts.witness(target, "tensor")
            t.realize(target, Cause.OPERAND, node)
            tensors.meet_method_arguments(t, [index, value], node)
            t.use([target, index, value], node)
        else:
            t.guess([index, value], "what is stored into is not known", node)
        return NONE

    t.each(t.present(holder), run)
