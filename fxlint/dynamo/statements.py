"""The statements that Dynamo treats in a way of its own, and those that a trace can do without."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour, swaps_by_reversing_stores
from fxlint.dynamo.tensor import Measure, Tensor
from fxlint.dynamo.trace import Trace
from fxlint.evaluator.calls import Partial
from fxlint.evaluator.conditions import ALWAYS, NEVER, Condition
from fxlint.evaluator.errors import Error
from fxlint.evaluator.functions import Func
from fxlint.evaluator.scopes import once
from fxlint.evaluator.values import Opaque, Value
from fxlint.evaluator.variables import MUTATORS
from fxlint.syntax import tree

_BUILDS = MUTATORS | {"self", "super", "setattr"}
_ADDS = re.compile(r"register_[bpm].*|add_module|setattr|__init__|append|extend")


class Misjudged(Exception):
    """Ends a trace that must be made again, with no assumption about the tests before a `raise`."""


def takes_over(t: Trace, node: tree.Stmt) -> bool:
    ev = t.ev
    if ev.past:
        return isinstance(node, tree.ExprStmt) and not t.building and _in_constructor(t, node)
    if ev.frame is t.entry_frame:
        t.statement, t.statement_events = node, len(t.events)
    if t.broken != NEVER and not t.buffering and _has_ended(t):
        ev.frame.returns.append((ev.pc, Opaque()))
        ev.pc = NEVER
        return True
    t.is_choosing = isinstance(node, tree.If) and (
        _is_choice(node) or (t.heeds_guards and _raises(node.body))
    )
    t.has_assumed = False
    if isinstance(node, tree.With):
        t.managers.update(item.manager for item in node.items)
    if isinstance(node, tree.Assign):
        return type(node.value) is tree.Display and _swap(t, node)
    if isinstance(node, tree.Assert):
        return _assert(t, node)
    if isinstance(node, tree.Delete):
        for target in node.target.items if isinstance(node.target, tree.Display) else [node.target]:
            if isinstance(target, tree.Name) and (value := ev.frame.variables.get(target.id)):
                t.realize(value, Cause.READ, node, Behaviour.DELETE_REALIZES)
    return False


def _is_choice(node: tree.If) -> bool:
    """Whether it is the last test before an `else` that raises, so that it has to hold."""
    return bool(node.orelse) and isinstance(node.orelse[-1], tree.Raise)


def _raises(body: Sequence[tree.Stmt]) -> bool:
    """Whether some branch at the end of a block raises."""
    last = body[-1] if body else None
    if isinstance(last, tree.If):
        return _raises(last.body) or _raises(last.orelse)
    return isinstance(last, tree.Raise)


def branches(t: Trace, node: tree.If | tree.IfExp, test: Condition) -> Condition:
    """A test is assumed to come out as it usually does, but that is no reason to raise."""
    is_assumed = t.has_assumed and test == ALWAYS and not (t.heeds_guards or t.ev.past)
    if not (is_assumed and isinstance(node, tree.If) and _raises(node.body)):
        return test
    if _checks_equality(node):
        return NEVER
    raise Misjudged


def _checks_equality(node: tree.If) -> bool:
    """Whether it is `if a != b: raise`. To assume that two things differ tells nothing of either,
    so the trace can go on as if they did not."""
    is_unequal = isinstance(node.test, tree.Compare) and node.test.ops == ["!="]
    return is_unequal and isinstance(node.body[-1], tree.Raise)


def _has_ended(t: Trace) -> bool:
    """Whether the graph has broken on every path, and no parameter's kind is still in question."""
    evidence = (slot.evidence for slot in t.passed if slot.evidence is not None)
    return t.ev.must(t.broken) and all({"tensor", "member"} & each for each in evidence)


def _in_constructor(t: Trace, node: tree.ExprStmt) -> bool:
    """A call whose result is thrown away matters only if it may add to an object."""
    if not isinstance(node.value, tree.Call):
        return False
    if not once(_names, node).isdisjoint(_BUILDS):
        callee = function = t.ev.evaluate(node.value.func)
        while isinstance(function, Partial):
            function = function.function
        if not isinstance(function, Func) or once(_may_add, function.node):
            t.ev.call(callee, t.ev.arguments(node.value))
    return True


def _names(node: tree.Node) -> set[str]:
    return {getattr(each, "id", None) or getattr(each, "attr", "") for each in tree.walk(node)}


def _may_add(function: tree.Function) -> bool:
    assigned = (t for n in tree.walk(function) if isinstance(n, tree.Assign) for t in n.targets)
    sets_own = any((tree.dotted(target) or [])[:-1] == ["self"] for target in assigned)
    return sets_own or any(map(_ADDS.fullmatch, _names(function)))


def _swap(t: Trace, node: tree.Assign) -> bool:
    """Python's compiler has `t, u = a, b` store right to left."""
    ev, target, value = t.ev, node.targets[0], node.value
    if not (isinstance(target, tree.Display) and isinstance(value, tree.Display)):
        return False
    names = [item.id for item in target.items if isinstance(item, tree.Name)]
    plain = not any(isinstance(item, tree.Starred) for item in value.items)
    paired = len(set(names)) == len(target.items) == len(value.items) in (2, 3)
    local = ev.frame.cells.isdisjoint(names) and ev.frame.declared.keys().isdisjoint(names)
    swapped = plain and paired and local and value.kind == "tuple" and len(node.targets) == 1
    if not (swapped and swaps_by_reversing_stores(t.python)):
        return False
    values = [ev.evaluate(item) for item in value.items]
    for name, part in reversed(list(zip(target.items, values, strict=True))):
        ev.assign(name, part, node)
    return True


def _assert(t: Trace, node: tree.Assert) -> bool:
    """Dynamo turns the plain form into an operation."""
    if isinstance(node.test, tree.BoolOp) or not isinstance(node.message, tree.Constant | None):
        return False
    value = t.ev.evaluate(node.test)
    if isinstance(value, Tensor) and value.is_certain:
        t.use([value], node)
    elif isinstance(value, Measure) and value.role == "data":
        t.has_checks = True
    else:
        t.ev.require(value.truth(t.ev, node.test), Error("AssertionError"), node)
    return True


def returning(t: Trace, value: Value, node: tree.Return) -> None:
    """The compiled function returns: what it hands back are the graph's outputs."""
    t.keep(value, node)
    cells = t.changed(t.ev.frame.cells)
    with t.on(Behaviour.CELLS_ARE_OUTPUTS.mask):
        for cell in cells:
            t.keep(cell, node)
        t.hand_back([value, *cells], node)
    with t.on(~Behaviour.CELLS_ARE_OUTPUTS.mask):
        t.hand_back([value], node)
