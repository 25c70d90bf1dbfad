"""The pin: a first statement that has Dynamo meet the parameters in declared order."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from fxlint.dynamo.prediction import Prediction
from fxlint.dynamo.target import Target
from fxlint.evaluator.scopes import once
from fxlint.findings import PIN, Edit, Fix
from fxlint.syntax import tree

_COMMENT = "# pins the order of the graph's inputs"
_WIDTH = 88
_TYPE_COMMENT = re.compile(r"\n[ \t\f]*#\s*type:.*")


def pin_fix(target: Target, predictions: Iterable[Prediction]) -> Fix | None:
    """None unless the pinned function is in order in every outcome of every prediction."""
    predictions = list({id(each): each for each in predictions}.values())  # releases share them
    if target.function.name.id == "<lambda>" or once(_reads_its_variables, target.function):
        return None
    names = _needed(target, predictions)
    if not names:
        return None
    return Fix(PIN, True, (_edit(target, names),))


def _reads_its_variables(function: tree.Function) -> bool:
    """A pin adds a variable, which `f(**locals())` would pass on."""
    return any(
        (isinstance(node, tree.Name) and node.id == "locals")
        or (isinstance(node, tree.Attribute) and node.attr in ("locals", "f_locals"))
        or (
            isinstance(node, tree.Call)
            and tree.dotted(node.func) in (["vars"], ["dir"])
            and not node.args
        )
        for node in tree.walk(*function.body)
    )


def _needed(target: Target, predictions: list[Prediction]) -> tuple[str, ...]:
    doubtful = frozenset(predictions[0].doubtful)
    tensors = doubtful.union(predictions[0].declared)
    exhaustive = all(prediction.exhaustive for prediction in predictions)
    orders = {(o.order, exhaustive and not o.guess) for each in predictions for o in each.outcomes}
    declared = tuple(p.name for p in target.parameters if p.name in tensors)
    return _fewest(declared, doubtful, frozenset(orders))


@lru_cache(maxsize=256)
def _fewest(
    declared: tuple[str, ...],
    doubtful: frozenset[str],
    outcomes: frozenset[tuple[tuple[str, ...], bool]],
) -> tuple[str, ...]:
    """As few parameters as will do. A pin places them first, and moves nothing else."""

    def in_order(pins: list[str], placed: tuple[str, ...], is_sure: bool) -> bool:
        order = [name for name in placed if name not in pins]
        # Where a place was guessed, or a parameter may be a tensor after all, it could be anywhere.
        loose = doubtful if is_sure else set(declared)
        present = [name for name in declared if name in loose or name in placed]
        rest = [name for name in present if name not in pins]
        if present[: len(present) - len(rest)] != [name for name in present if name in pins]:
            return False
        return len(rest) < 2 or (order == rest and loose.isdisjoint(rest))

    for count in range(len(declared)):
        pins = list(declared[:count])
        if all(in_order(pins, *outcome) for outcome in outcomes):
            for name in list(pins):
                fewer = [each for each in pins if each != name]
                pins = fewer if all(in_order(fewer, *outcome) for outcome in outcomes) else pins
            return tuple(pins)
    return ()


def _edit(target: Target, names: tuple[str, ...]) -> Edit:
    source, code, function = target.module.source, target.module.outline.code, target.function
    first = function.body[0]
    documented = isinstance(first, tree.ExprStmt) and isinstance(first.value, tree.Constant)
    statement = function.body[1] if documented and len(function.body) > 1 else first
    tests = [f"{name} is None" for name in names]
    pin = f"{once(_unused_name, function)} = {', '.join(tests)}"
    # The end of the last token before the statement: of the docstring, or of the header.
    previous = len(code[: statement.offset].rstrip(" \t\f\n("))
    start = re.compile(r"[ \t\f]*").match(source.text, code.rfind("\n", 0, statement.offset) + 1)
    indent = start[0].rpartition("\f")[2] if start else ""
    line_end = code.find("\n", previous, statement.offset)
    if line_end >= 0:
        # A type checker looks for a signature comment before the first statement.
        for comment in _TYPE_COMMENT.finditer(source.text, line_end, statement.offset):
            line_end = comment.end()
        return Edit(source.span(line_end + 1, line_end + 1), _lines(pin, tests, indent))
    if documented:  # a docstring and a statement on one line
        return Edit(source.span(statement.offset, statement.offset), f"{pin}; ")
    header = source.line(function.name.span.line)
    indent = header[: len(header) - len(header.lstrip())].rpartition("\f")[2]
    indent += "\t" if "\t" in indent else "    "
    return Edit(source.span(previous, statement.offset), f"\n{_lines(pin, tests, indent)}{indent}")


def _lines(pin: str, tests: list[str], indent: str) -> str:
    lines = [f"{pin}  {_COMMENT}"]
    if len(indent + lines[0]) > _WIDTH:
        lines = [_COMMENT, pin]
    if len(indent + pin) > _WIDTH:
        step = "\t" if "\t" in indent else "    "
        lines = [_COMMENT, f"{pin.partition(' ')[0]} = (", *(f"{step}{t}," for t in tests), ")"]
    return "".join(f"{indent}{line}\n" for line in lines)


def _unused_name(function: tree.Function) -> str:
    taken = set(re.findall(r"\w+", function.text))
    name = "_"
    while name in taken:
        name = "_order" if name == "_" else f"_{name}"
    return name
