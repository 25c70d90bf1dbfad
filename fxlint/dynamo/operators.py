"""Trace arithmetic and comparisons."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from fxlint.dynamo import attributes, calls, containers, facts, iteration, objects, odds, tables
from fxlint.dynamo.conditions import ALWAYS
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    Call,
    Choice,
    Class,
    Const,
    Ext,
    Flag,
    Instance,
    Map,
    Opaque,
    Seq,
    Tensor,
    Value,
    sequence,
)
from fxlint.syntax import tree

_NAMES = {symbol: name for name, symbol in tables.OPERATOR_SYMBOLS.items()}
_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.inv,
    "abs": abs,
}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_MAX_NUMBER = 1 << 64
_MAX_REPEAT = 32


def fold(op: str, left: Any, right: Any) -> Const | None:
    """An operator on two constants, unless that fails or could be very large."""
    sizes = [abs(x) if isinstance(x, (int, float)) else len(str(x)) for x in (left, right)]
    grows = op in ("**", "<<") or isinstance(left, (str, bytes)) or isinstance(right, (str, bytes))
    if op not in COMPARISONS and max(sizes) > (1024 if grows else _MAX_NUMBER):
        return None
    if op == "%" and isinstance(left, (str, bytes)):
        return None
    try:
        return Const(getattr(operator, f"__{_NAMES[op]}__")(left, right))
    except (TypeError, ValueError, ArithmeticError):
        return None


def binary(t: Trace, op: str, left: Value, right: Value, node: tree.Node) -> Value:
    left, right = t.present(left), t.present(right)
    if isinstance(left, Instance) or isinstance(right, Instance):
        return _overloaded(t, op, left, right, node)
    if isinstance(left, Seq) or isinstance(right, Seq):
        if not isinstance(left, Choice) and not isinstance(right, Choice):
            return _on_sequence(t, op, left, right, node)
    elif isinstance(left, Tensor) or isinstance(right, Tensor):
        return _on_tensors(t, op, [left, right], node)
    if isinstance(left, Choice):
        return t.each(left, lambda option: binary(t, op, option, right, node))
    if isinstance(right, Choice):
        return t.each(right, lambda option: binary(t, op, left, option, node))
    if isinstance(left, Const) and isinstance(right, Const):
        return fold(op, left.value, right.value) or Opaque("number")
    if op == "|" and isinstance(left, Map):
        merged = Map(dict(left.items), left.open)
        containers.merge(t, merged, containers.as_map(t, right, node))
        return merged
    if op == "|" and isinstance(left, (Ext, Class)):
        return sequence("tuple", [left, right])  # a union of types, for isinstance
    return _on_unknowns(t, op, left, right, node)


def _on_tensors(t: Trace, op: str, operands: list[Value], node: tree.Node) -> Value:
    if op == "@":
        operands = [attributes.as_tensor(t, operand, node) for operand in operands]
    for operand in operands:
        facts.witness(operand, "tensor" if op == "@" else "arithmetic")
    t.realize_all(operands, Cause.OPERAND, node)
    result = t.use(operands, node)
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    parts = [facts.undecided(tensor) for tensor in tensors]
    if all(parts):
        result.made_of = tuple({slot: None for part in parts for slot in part})
    result.sure = any(tensor.sure for tensor in tensors) or not tensors
    if op in COMPARISONS or (op in "&|^~" and any("boolean" in x.traits for x in tensors)):
        result.traits = frozenset({"boolean"})
    elif all("constant" in tensor.traits for tensor in tensors):
        result.traits = frozenset({"constant"})
    return result


def _on_unknowns(t: Trace, op: str, left: Value, right: Value, node: tree.Node) -> Value:
    operands = [value for value in (left, right) if isinstance(value, Opaque)]
    if any(value.slot for value in operands):
        t.realize_all(operands, Cause.OPERAND, node)
        t.use([value for value in operands if value.slot], node)
    kinds = {value.kind for value in operands}
    result = Opaque("any" if "any" in kinds else "shape" if "shape" in kinds else "number")
    result.given = any(value.given for value in operands)
    if result.kind == "any":
        result.facts["none"] = 0
    usual = [v if isinstance(v, Const) else getattr(v, "usual", None) for v in (left, right)]
    if usual[0] and usual[1]:
        result.usual = fold(op, usual[0].value, usual[1].value)
    if isinstance(left, Opaque) and isinstance(right, Const):
        same: Value = left.facts.setdefault((op, repr(right.value)), result)
        return same
    return result


def _on_sequence(t: Trace, op: str, left: Value, right: Value, node: tree.Node) -> Value:
    seq, other = (left, right) if isinstance(left, Seq) else (right, left)
    assert isinstance(seq, Seq)
    facts.witness(other, "other")
    if op == "+":
        parts = [iteration.collect(t, value, seq.kind, node) for value in (left, right)]
        return Seq(seq.kind, parts[0].items + parts[1].items, parts[0].open or parts[1].open)
    if op != "*":
        return t.guess([left, right], "this operation on a collection is not followed", node)
    with t.on(Behaviour.REPEAT_PROBES.mask):
        t.probe([seq], Cause.OPERAND, node)
    times = other.value if isinstance(other, Const) else None
    if isinstance(times, int) and times * len(seq.items) <= _MAX_REPEAT:
        return Seq(seq.kind, seq.items * times, seq.open)
    return Seq(seq.kind, list(seq.items), open=True)


def _overloaded(t: Trace, op: str, left: Value, right: Value, node: tree.Node) -> Value:
    for receiver, other, prefix in ((left, right, ""), (right, left, "r")):
        name = f"__{prefix}{_NAMES[op]}__"
        if isinstance(receiver, Instance) and objects.member(t, receiver.cls, name):
            return calls.call(t, attributes.load(t, receiver, name, node), Call(node, [other]))
    return t.guess([left, right], "this operator is not followed", node)


def in_place(t: Trace, op: str, left: Value, right: Value, node: tree.Node) -> Value:
    def run(target: Value) -> Value:
        if op == "+" and isinstance(target, Seq) and target.kind == "list":
            containers.method(t, target, "extend", Call(node, [right]))
            return target
        name = f"__i{_NAMES[op]}__"
        if isinstance(target, Instance) and objects.member(t, target.cls, name):
            return calls.call(t, attributes.load(t, target, name, node), Call(node, [right]))
        return binary(t, op, target, right, node)

    return t.each(t.present(left), run)


def unary(t: Trace, op: str, operand: Value, node: tree.Node) -> Value:
    def run(value: Value) -> Value:
        if isinstance(value, Tensor):
            return _on_tensors(t, op, [value], node)
        if isinstance(value, Const) and isinstance(value.value, int if op == "~" else (int, float)):
            return Const(_UNARY[op](value.value))
        return _on_unknowns(t, "*", value, Const(-1), node)

    return t.each(t.present(operand), run)


def compare(t: Trace, op: str, left: Value, right: Value, node: tree.Node) -> Value:
    if op in ("is", "is not"):
        t.realize(left, Cause.TEST, node)
        t.realize(right, Cause.TEST, node)
        holds = facts.identical(t, left, right, node)
    elif op in ("in", "not in"):
        holds = containers.contains(t, right, left, node)
    elif isinstance(left, Choice):
        return t.each(left, lambda option: compare(t, op, option, right, node))
    elif isinstance(right, Choice):
        return t.each(right, lambda option: compare(t, op, left, option, node))
    elif _is_elementwise(left, right) or _is_elementwise(right, left):
        return _on_tensors(t, op, [left, right], node)
    elif op in ("==", "!="):
        t.realize_all([left, right], Cause.TEST, node)
        holds = facts.equal(t, left, right, node)
    else:
        holds = _ordered(t, op, left, right, node)
    return t.flag(t.conditions.negate(holds) if op in ("is not", "not in", "!=") else holds)


def _is_elementwise(value: Value, other: Value) -> bool:
    if isinstance(other, Const):
        return isinstance(value, Tensor) and isinstance(other.value, (int, float))
    return isinstance(value, Tensor) and isinstance(other, (Tensor, Opaque, Flag))


def _ordered(t: Trace, op: str, left: Value, right: Value, node: tree.Node) -> int:
    if isinstance(left, Const) and isinstance(right, Const):
        folded = fold(op, left.value, right.value)
        return int(bool(folded.value)) * ALWAYS if folded else facts.unknown(t, node)
    if isinstance(left, Const):
        chance = odds.of(right, lambda x: getattr(fold(op, left.value, x), "value", False))
        return facts.ask(t, right, (repr(left.value), op), node, chance)
    if isinstance(right, Const):
        chance = odds.of(left, lambda x: getattr(fold(op, x, right.value), "value", False))
        return facts.ask(t, left, (op, repr(right.value)), node, chance)
    return facts.ask(t, left, (op, right), node, 0.55 if "=" in op else 0.35)
