"""Decide tests: truth, `is`, `==` and `isinstance`. What cannot be decided becomes an unknown."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import Literal

from fxlint.dynamo import attributes, calls, containers, objects, odds, tables
from fxlint.dynamo.conditions import ALWAYS, NEVER, Condition
from fxlint.dynamo.odds import EVEN, LIKELY, UNLIKELY
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.stand_ins import is_stand_in
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    ABSENT,
    Call,
    Choice,
    Class,
    Const,
    Ext,
    Flag,
    Func,
    Instance,
    Map,
    Opaque,
    Seq,
    Slot,
    Stream,
    Tensor,
    Value,
)
from fxlint.syntax import tree

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_OPPOSITES |= {"is": "is not", "is not": "is", "in": "not in", "not in": "in"}
_ABSTRACT_TYPES = {
    "Sequence": ("list", "tuple", "str"),
    "Iterable": ("list", "tuple", "set", "dict", "str"),
    "Mapping": ("dict",),
    "Number": ("int", "float", "bool"),
    "Real": ("int", "float", "bool"),
    "Integral": ("int", "bool"),
    "int": ("int", "bool"),
    "OrderedDict": ("dict",),
}

# A "member" is one that tensors share with other things, such as `.device`.
Evidence = Literal["tensor", "member", "other", "arithmetic", "items", "optional"]


def undecided(value: Value) -> tuple[Slot, ...]:
    """The parameters of unknown kind that a value is, or is plain arithmetic on."""
    if not isinstance(value, Tensor):
        return ()
    slots = (value.slot,) if value.slot and value.slot.evidence is not None else value.made_of
    return () if any({"tensor", "member"} & (slot.evidence or set()) for slot in slots) else slots


def witness(value: Value, evidence: Evidence) -> None:
    """Note what one use says of the kind of a parameter."""
    if isinstance(value, Choice):
        for _, option in value.options:
            witness(option, evidence)
    elif isinstance(value, Tensor):
        slots = (value.slot,) if value.slot else undecided(value)
        # If `a * b` is a tensor, either might still be a number.
        if len(slots) == 1 or evidence == "other":
            for slot in slots:
                if slot.evidence is not None:
                    slot.evidence.add(evidence)


def unknown(t: Trace, node: tree.Node, chance: float = EVEN) -> Condition:
    """A new unknown, worded as the test at `node`; for `a != b` and the like, as its opposite."""
    text = re.sub(r"\s+", " ", node.text)
    chance = odds.of_text(text, chance)
    if isinstance(node, tree.Compare) and len(node.ops) == 1:
        left, right = (re.sub(r"\s+", " ", n.text) for n in (node.left, node.comparators[0]))
        op = node.ops[0]
        op = _OPPOSITES[op] if op in ("!=", "is not", "not in") else op
        return t.conditions.new(chance, f"{left} {op} {right}", f"{left} {_OPPOSITES[op]} {right}")
    simple = isinstance(node, (tree.Name, tree.Attribute, tree.Call, tree.Subscript))
    return t.conditions.new(chance, text, f"not {text}" if simple else f"not ({text})")


def ask(t: Trace, value: Value, key: Hashable, node: tree.Node, chance: float = EVEN) -> Condition:
    """An unknown about a value, the same one each time that it is asked for."""
    if not isinstance(value, (Opaque, Tensor, Map)):
        return unknown(t, node, chance)
    if key not in value.facts:
        if key == "truth" and is_stand_in(node) and (name := getattr(value, "name", "")):
            value.facts[key] = t.conditions.new(chance, name, f"not {name}")
        else:
            value.facts[key] = unknown(t, node, chance)
    found: Condition = value.facts[key]
    return found


def over(t: Trace, value: Choice, decide: Callable[[Value], Condition]) -> Condition:
    result = NEVER
    for option in t.visit(value.options):
        result = t.conditions.either(result, t.conditions.both(t.pc, decide(option)))
    return result


def truth(t: Trace, value: Value, node: tree.Node) -> Condition:
    if isinstance(value, Const):
        return ALWAYS if value.value and value is not ABSENT else NEVER
    if isinstance(value, Flag):
        return value.condition
    if isinstance(value, Choice):
        return over(t, value, lambda option: truth(t, option, node))
    if isinstance(value, Tensor):
        return _tensor_truth(t, value, node)
    if isinstance(value, Opaque):
        holds = ask(t, value, "truth", node, odds.of(value, bool))
        return t.conditions.without(holds, value.facts.get("none", NEVER))
    if isinstance(value, Seq):
        t.probe([value], Cause.TEST, node)
        return containers.has_items(t, value, node)
    if isinstance(value, Map):
        return containers.has_items(t, value, node)
    if isinstance(value, Instance) and objects.member(t, value.cls, "__len__"):
        length = calls.call(t, attributes.load(t, value, "__len__", node), Call(node, []))
        return truth(t, length, node)
    if isinstance(value, Ext) and not value.name.startswith(("torch.nn.", "builtins.")):
        return truth(t, t.memo.setdefault(value, Opaque("object")), node)
    return ALWAYS


def _tensor_truth(t: Trace, value: Tensor, node: tree.Node) -> Condition:
    if undecided(value):
        witness(value, "other")
    elif value.sure:
        t.realize(value, Cause.TEST, node)
        t.keep(value, node)
        if t.frame is t.entry_frame and t.anchor is None and not t.loop:
            live = t.frame.changed(t.frame.named_from(node.piece, node.end))
            with t.on(Behaviour.LOCALS_ARE_OUTPUTS.mask):
                t.hand_back([value, *live], node)
            with t.on(~Behaviour.LOCALS_ARE_OUTPUTS.mask):
                t.hand_back([value], node)
        t.graph_break("a branch on a tensor's value breaks the graph", node)
    else:
        t.may_break("this may branch on a tensor's value", node)
    return ask(t, value, "truth", node)


def is_none(t: Trace, value: Value, node: tree.Node) -> Condition:
    if isinstance(value, Const):
        return ALWAYS if value.value is None else NEVER
    if isinstance(value, Choice):
        return over(t, value, lambda option: is_none(t, option, node))
    if isinstance(value, Tensor):
        if value.slot:
            witness(value, "optional")
        return NEVER if value.sure else ask(t, value, "none", node, 0.1)
    if isinstance(value, Opaque) and value.kind in ("any", "object"):
        holds = ask(t, value, "none", node, odds.of(value, lambda usual: usual is None, 0.35))
        return t.conditions.without(holds, value.facts.get("truth", NEVER))
    return NEVER


def identical(t: Trace, left: Value, right: Value, node: tree.Node) -> Condition:
    if isinstance(right, Const) and right.value is None:
        return is_none(t, left, node)
    if isinstance(left, Const) and left.value is None:
        return is_none(t, right, node)
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        return ALWAYS if left is right else NEVER
    return equal(t, left, right, node)


def equal(t: Trace, left: Value, right: Value, node: tree.Node) -> Condition:
    """Where two values are equal, neither being compared element by element."""
    conditions = t.conditions
    if isinstance(left, Choice):
        return over(t, left, lambda option: equal(t, option, right, node))
    if isinstance(right, Choice):
        return over(t, right, lambda option: equal(t, left, option, node))
    if left is right:
        return ALWAYS
    if isinstance(left, (Const, Ext, Class)) and isinstance(right, (Opaque, Flag, Tensor)):
        left, right = right, left
    if isinstance(right, Const) and right.value is None:
        return is_none(t, left, node)
    if isinstance(left, Flag) and isinstance(right, Const):
        return {0: conditions.negate(left.condition), 1: left.condition}.get(right.value, NEVER)
    if isinstance(left, Opaque) and isinstance(right, (Const, Ext)):
        return _is_constant(t, left, right, node)
    if isinstance(left, Tensor):
        witness(left, "other")
        return NEVER if left.sure and not undecided(left) else unknown(t, node)
    if isinstance(left, Opaque) or isinstance(right, Opaque):
        subject, other = (left, right) if isinstance(left, Opaque) else (right, left)
        assert isinstance(subject, Opaque)
        return ask(t, subject, ("==", other), node, odds.of_equality(subject, other))
    if isinstance(left, Const) and isinstance(right, Const):
        return ALWAYS if left.value == right.value else NEVER
    if isinstance(left, Seq) and isinstance(right, Seq):
        return _equal_items(t, left, right, node)
    if isinstance(left, Ext) and isinstance(right, Ext):
        return ALWAYS if left == right else NEVER
    if isinstance(left, (Ext, Flag, Map, Instance)) or isinstance(right, (Ext, Tensor)):
        return unknown(t, node, UNLIKELY)
    return NEVER


def _is_constant(t: Trace, value: Opaque, constant: Const | Ext, node: tree.Node) -> Condition:
    """An unknown for each constant that a value is compared with; at most one of them holds."""
    key = constant.value if isinstance(constant, Const) else constant
    if isinstance(key, bool):
        holds = truth(t, value, node)
        return holds if key else t.conditions.without(ALWAYS, holds)
    known: dict[str, Condition] = value.facts.setdefault("equals", {})
    if repr(key) not in known:
        holds = unknown(t, node, odds.of_equality(value, constant))
        for other in (*known.values(), value.facts.get("none", NEVER)):
            holds = t.conditions.without(holds, other)
        known[repr(key)] = holds
    return known[repr(key)]


def _equal_items(t: Trace, left: Seq, right: Seq, node: tree.Node) -> Condition:
    mine, theirs = containers.exactly(t, left), containers.exactly(t, right)
    if mine is None or theirs is None:
        return unknown(t, node)
    result = ALWAYS if len(mine) == len(theirs) else NEVER
    for one, other in zip(mine, theirs, strict=False):
        result = t.conditions.both(result, equal(t, one, other, node))
    return result


def is_instance(t: Trace, value: Value, kind: Value, node: tree.Node) -> Condition:
    if isinstance(value, Choice):
        return over(t, value, lambda option: is_instance(t, option, kind, node))
    if isinstance(kind, Seq):
        result = NEVER
        for _, each in kind.items:
            result = t.conditions.either(result, is_instance(t, value, each, node))
        return result
    if not isinstance(kind, (Ext, Class)):
        return unknown(t, node, UNLIKELY)
    wants_tensor = isinstance(kind, Ext) and kind.name in tables.TENSOR_CLASSES
    if isinstance(value, Tensor):
        if wants_tensor:
            witness(value, "arithmetic")
        if isinstance(kind, Ext) and kind.name in tables.PARAMETER_CLASSES:
            return ALWAYS if "registered" in value.traits else NEVER
        if value.sure:
            return ALWAYS if wants_tensor else NEVER
        return ask(t, value, kind, node, LIKELY if wants_tensor else UNLIKELY)
    if isinstance(value, Instance):
        if kind in value.cls.order:
            return ALWAYS
        sure = isinstance(kind, Class) or wants_tensor or kind.name.startswith("builtins.")
        return NEVER if sure and objects.bases_known(value.cls) else unknown(t, node, UNLIKELY)
    last = kind.name.rpartition(".")[2]
    names = () if isinstance(kind, Class) else _ABSTRACT_TYPES.get(last, (last, last.lower()))
    if isinstance(value, (Opaque, Ext)):
        if isinstance(value, Ext) or (wants_tensor and value.kind != "any"):
            return NEVER
        if value.kind == "shape":
            return ALWAYS if "tuple" in names or last == "Size" else NEVER
        chance = odds.of(value, lambda usual: type(usual).__name__ in names, 0.35)
        holds = ask(t, value, kind, node, chance)
        return t.conditions.without(holds, value.facts.get("none", NEVER))
    if isinstance(kind, Class) and isinstance(value, Seq) and value.fields:
        return unknown(t, node, LIKELY)
    return ALWAYS if type_name(value) in names else NEVER


def type_name(value: Value) -> str:
    if isinstance(value, Const):
        return type(value.value).__name__
    if isinstance(value, Seq):
        return "slice" if value.fields == containers.SLICE else value.kind
    names = {Flag: "bool", Map: "dict", Stream: "generator", Func: "Callable", Class: "type"}
    return names.get(type(value), "Callable")
