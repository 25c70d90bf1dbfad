"""Tests and operators: which way a branch goes, and what it shows about an input."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fxlint.names.modules import External
from fxlint.project import inputs, positions
from fxlint.project.capture import INPUTS, NODES, SIZES, Count, Field, Graph, Item, Output, Test
from fxlint.project.compiled import Compiled
from fxlint.project.values import (
    NONE,
    Class,
    Const,
    Either,
    Function,
    Instance,
    Many,
    Opaque,
    Partial,
    Seq,
    Table,
    Value,
    is_open,
    join,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

_VERSION = re.compile(r"version|is_torch_|torch_[a-z_]*\d", re.IGNORECASE)
_OBJECTS = (Function, Class, Partial, Compiled, Graph)
_COMPARISONS: dict[str, Callable[[Any, Any], object]] = {
    "==": operator.eq,
    "is": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPPOSITES = {"!=": "==", "is not": "is", "not in": "in"}
_ARITHMETIC: dict[str, Callable[[Any, Any], object]] = {"+": operator.add, "-": operator.sub}


def truth(value: Value) -> bool | None:
    match value:
        case Const():
            return bool(value.value)
        case Seq() if value.exact is not None:
            return bool(value.items)
        case Table() if not value.rest.items:
            return bool(value.entries)
        case Either():
            answers = set(map(truth, value.options))
            return answers.pop() if len(answers) == 1 else None
    return True if isinstance(value, _OBJECTS) else None


def choose(
    flow: Flow, test: tree.Expr, yes: Callable[[], object], no: Callable[[], object]
) -> None:
    guard = bool(_VERSION.search(test.text))
    flow.excused += guard
    flow.frame.tested += 1
    decide(flow, flow.evaluate(test), yes, no)
    flow.frame.tested -= 1
    flow.excused -= guard


def decide(
    flow: Flow, condition: Value, yes: Callable[[], object], no: Callable[[], object]
) -> None:
    known = truth(condition)
    if known is not None:
        (yes if known else no)()
        return
    condition = _label_test(flow, condition) or as_test(condition)

    def arm(holds: bool) -> None:
        flow.assume(condition, holds)
        (yes if holds else no)()

    exits = flow.branch(lambda: arm(True), lambda: arm(False))
    for holds, exit in zip((False, True), exits, strict=True):
        stops = exit == "raise" or (exit in ("return", "break") and flow.frame.loops)
        if isinstance(condition, Test) and stops:
            inputs.screen(condition, holds)
        elif isinstance(condition, Count) and exit == "raise":
            positions.require_length(condition, holds)


def _label_test(flow: Flow, value: Value) -> Test | None:
    """In a loop over the inputs, one of several constants may be a label of the input's type."""
    capture = flow.loops[-1].over if flow.loops else None
    labels = isinstance(value, Either) and all(isinstance(each, Const) for each in value.options)
    return inputs.trusted(Item(capture, "example")) if capture and labels else None


def as_test(value: Value) -> Value:
    """A value as a condition. A predicate with several returns is one test."""
    sizes = value.uniform if isinstance(value, Seq) else value
    if isinstance(sizes, (Many, Count)) and sizes.kinds & INPUTS == SIZES:
        capture = sizes.over if isinstance(sizes, Many) else sizes.capture
        if capture:
            capture.screened = True
    if isinstance(value, Either):
        tests = [each for each in value.options if isinstance(each, Test)]
        if tests:
            yes = frozenset().union(*(test.yes for test in tests))
            return Test(tests[0].item, yes, frozenset().union(*(test.no for test in tests)), False)
    return value


def negate(value: Value) -> Value:
    value = as_test(value)
    if isinstance(value, Test):
        return replace(value, yes=value.no, no=value.yes)
    if isinstance(value, Count):
        return replace(value, negated=not value.negated)
    known = truth(value)
    return Opaque() if known is None else Const(not known)


def boolean(flow: Flow, op: str, operands: list[tree.Expr]) -> Value:
    first, goes_on = flow.evaluate(operands[0]), op == "and"
    if len(operands) == 1 or truth(first) is (not goes_on):
        return first
    if truth(first) is goes_on:
        return boolean(flow, op, operands[1:])
    rest: list[Value] = []

    def go_on() -> None:
        flow.assume(as_test(first), goes_on)
        rest.append(boolean(flow, op, operands[1:]))

    flow.branch(go_on, lambda: None)
    tests = [each for each in map(as_test, (first, rest[0])) if isinstance(each, Test)]
    if not tests:
        return join([first, rest[0]])
    a = tests[0]
    b = tests[-1] if len(tests) == 2 and tests[-1].item.key == a.item.key else None
    yes, no = (b.yes, b.no) if b else (NODES, NODES)
    exact = bool(a.exact and b and b.exact)
    if goes_on:
        return Test(a.item, a.yes & yes, a.no | (a.yes & no), exact)
    return Test(a.item, a.yes | (a.no & yes), a.no & no, exact)


def compare(flow: Flow, node: tree.Node, left: Value, op: str, right: Value) -> Value:
    if op in _OPPOSITES:
        return negate(compare(flow, node, left, _OPPOSITES[op], right))
    if isinstance(right, Seq) and right.uniform and isinstance(right.uniform.value, Field):
        # A constant is looked for among the words of a name.
        words = isinstance(left, Const) and not right.uniform.over
        right = right.uniform.value if words else right
    for mine, other in ((left, right), (right, left)):
        if isinstance(mine, (Item, Field)):
            return inputs.compare(node, mine, op, other, mine is left)
        if isinstance(mine, Count):
            return positions.compare_count(mine, op, other)
    if isinstance(left, Const) and isinstance(right, Const) and op in _COMPARISONS:
        try:
            return Const(_COMPARISONS[op](left.value, right.value))
        except TypeError:
            return Opaque(node)
    if op == "in" and isinstance(left, Const):
        if isinstance(right, Table) and not right.rest.items:
            return Const(left.value in right.entries)
        if isinstance(right, Seq) and all(isinstance(item, Const) for item in right.items):
            return Const(left in right.items)
    present = (*_OBJECTS, Instance, Seq, Table, External)
    if right == NONE and (isinstance(left, present) or getattr(left, "tensor", False)):
        return Const(False)
    return _label_test(flow, left) or Opaque(node)


def arithmetic(flow: Flow, node: tree.Node, op: str, left: Value, right: Value) -> Value:
    match left, right:
        case (Const(int() as a), Const(int() as b)) if op in _ARITHMETIC:
            return Const(_ARITHMETIC[op](a, b))
        case (Const(int() as a), Const(int() as b)) if op == "*" and abs(a * b) < 2**32:
            return Const(a * b)
        case (Const(str() as a), Const(str() as b)) if op == "+" and len(a) < 200:
            return Const(a + b)
        case (Seq() as a, Seq() as b) if op == "+":
            return Seq([*a.items, *b.items][:256], flow.depth)
        case (External() | Seq(), External()) if op == "|":  # a union of classes
            return Seq([left, right])
        case (Table() as a, Table() as b) if op == "|":
            return Table(a.entries | b.entries, Seq([*a.rest.items, *b.rest.items]))
        case (Count() as a, Const(int() as b)) if a.of == "inputs" and op == "-" and b > 0:
            return Const(-b) if "size" in a.kinds and len(a.kinds) > 1 else Opaque(node)
        case (Count() as a, Count() as b) if op in _ARITHMETIC:
            return b if op == "-" else a
    for operand in (left, right):
        inputs.use(operand)
    for operand in (left, right):
        if isinstance(operand, Output):
            return operand
        if isinstance(operand, Item) and operand.role in ("example", "runtime"):
            return replace(operand, copied=True)
    tensors = [each for each in (left, right) if isinstance(each, Opaque) and each.tensor]
    shape = tensors[0].shape if len({each.shape for each in tensors}) == 1 else None
    return Opaque(node, is_open(left, right), tensor=bool(tensors), shape=shape)
