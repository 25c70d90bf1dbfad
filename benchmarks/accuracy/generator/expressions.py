"""Fill the holes of a template with random expressions."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from benchmarks.accuracy.generator import templates
from benchmarks.accuracy.generator.scope import Kind, Scope, Unavailable, Value

ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant, ast.List, ast.Tuple)
# Between these, any expression can stand without parentheses.
OPENS = re.compile(r"(^|[(\[]|[,:] |\w=| [-+*]?= | in )$")
CLOSES = re.compile(r"$|[,)\]}]")
NAMED = {
    "O": (Kind.OPTIONAL,),
    "F": (Kind.FLAG,),
    "K": (Kind.COUNT,),
    "R": (Kind.MODE,),
    "L": (Kind.LIST, Kind.TUPLE),
    "D": (Kind.DICT,),
    "X": (Kind.TENSOR,),
}
COMPUTED = {
    "V": (Kind.VECTOR, templates.VECTORS),
    "M": (Kind.MASK, templates.MASKS),
    "I": (Kind.INDEX, templates.INDICES),
    "N": (Kind.NUMBER, templates.NUMBERS),
}
# The chance that a tensor hole holds a further operation, by its depth in the statement.
NESTING = (0.22, 0.1)
MAX_LEVEL = 2


def fill(scope: Scope, template: str, depth: int = 0) -> str:
    def substitute(match: re.Match[str]) -> str:
        text = hole(scope, match[1], depth)
        before, after = template[: match.start()], template[match.end() :]
        return text if OPENS.search(before) and CLOSES.match(after) else atom(text)

    return re.sub(r"\$([A-Z])", substitute, template)


def atom(text: str) -> str:
    node = ast.parse(text, mode="eval").body
    return text if isinstance(node, (*ATOMS, ast.ListComp)) else f"({text})"


def one_of(scope: Scope, options: Sequence[str], depth: int = 0, subject: str = "") -> str:
    """Fill one of the templates that the scope has the values for."""
    for template in scope.rng.sample(options, len(options)):
        try:
            return fill(scope, template.replace("?", subject), depth)
        except Unavailable:
            continue
    raise Unavailable


def hole(scope: Scope, letter: str, depth: int) -> str:
    if letter in NAMED:
        return scope.pick(*NAMED[letter]).name
    if letter in COMPUTED:
        kind, options = COMPUTED[letter]
        if scope.all(kind) and scope.chance(0.85):
            return scope.pick(kind).name
        return one_of(scope, options, depth + 1)
    if letter == "C":
        return one_of(scope, templates.CONDITIONS, depth + 1)
    if letter == "S":
        if depth < 2 and scope.chance(0.25):
            return comprehension(scope, depth + 1)
        return one_of(scope, templates.SEQUENCES, depth)
    if letter == "B" and scope.chance(0.5 if scope.all(Kind.VECTOR) else 0.15):
        return one_of(scope, templates.BROADCASTS, depth + 1)
    if letter in "AB":
        if scope.all(Kind.WEIGHT) and scope.chance(0.25):
            return scope.pick(Kind.WEIGHT).name
        if scope.chance(0.06):
            return one_of(scope, templates.VIEWS)
    if depth < len(NESTING) and scope.chance(NESTING[depth]):
        return operation(scope, depth + 1)
    return leaf(scope)


def leaf(scope: Scope) -> str:
    """A tensor that needs no computing: a name, or an item of a container."""
    value = scope.pick(Kind.TENSOR, Kind.LIST, Kind.TUPLE, Kind.DICT)
    if value.kind is Kind.TENSOR:
        return value.name
    if value.kind is Kind.DICT:
        access = scope.weighted({'{}["{}"]': 4, '{}.get("{}")': 1})
        return access.format(value.name, scope.rng.choice(value.keys))
    return f"{value.name}[{scope.rng.randrange(-1, value.size)}]"


def operation(scope: Scope, depth: int = 0) -> str:
    """An expression that computes a tensor."""
    if scope.all(Kind.CALLABLE) and scope.chance(0.45):
        return call(scope, scope.pick(Kind.CALLABLE))
    if depth == 0 and scope.level < MAX_LEVEL and scope.chance(0.1):
        return call(scope, scope.unit.new_helper(scope))
    if scope.all(Kind.OPTIONAL) and scope.chance(0.1):
        options = ("? if ? is not None else $T", "$T if ? is None else $A + ?")
        return one_of(scope, options, depth, scope.pick(Kind.OPTIONAL).name)
    if depth == 0 and scope.chance(0.03):
        return f"sum({comprehension(scope, depth + 1)[1:-1]})"
    return one_of(scope, scope.weighted(templates.TENSORS), depth)


def call(scope: Scope, callee: Value) -> str:
    assert callee.call is not None
    return callee.call(scope)


def template_callee(name: str, template: str = "?($T)") -> Value:
    """Something callable whose calls all follow one template."""
    text = template.replace("?", name)
    return Value(name, Kind.CALLABLE, call=lambda scope: fill(scope, text, 1), owned=False)


def iteration(scope: Scope) -> tuple[str, list[Value]]:
    """The `target in iterable` of a loop that runs at least once, and what it binds."""
    a, b, count = scope.fresh(), scope.fresh(), scope.fresh(Kind.COUNT)
    row = scope.fresh(Kind.VECTOR)
    options = {
        "{a} in $S": 6,
        "{a} in reversed($S)": 1,
        "{a}, {b} in zip($S, $S)": 3,
        "{i}, {a} in enumerate([$T, $T])": 2,
        "{i}, ({a}, {b}) in enumerate(zip($S, ($T, $T)))": 1,
        "{a}, {b} in [($T, $T), ($T, $T)]": 1,
        "{i} in range(2)": 3,
        "{i} in reversed(range(2))": 0.5,
        "{i} in range($X.shape[0])": 0.7,
        "{row} in $X": 0.3,
        "{row} in $X.unbind(0)": 0.3,
    }
    if scope.all(Kind.COUNT):
        options["{i} in range($K + 1)"] = 3
    if scope.all(Kind.DICT):
        options |= {"_, {a} in $D.items()": 4, "{a} in $D.values()": 3}
    template = scope.weighted(options)
    names = {"a": a, "b": b, "i": count, "row": row}
    header = template.format(**{key: value.name for key, value in names.items()})
    return fill(scope, header, 2), [v for key, v in names.items() if f"{{{key}}}" in template]


def comprehension(scope: Scope, depth: int) -> str:
    header, targets = iteration(scope)
    inner = scope.closure(*targets)
    element = operation(inner, depth + 1)
    tensors = [target.name for target in targets if target.kind is Kind.TENSOR]
    if unused := [name for name in tensors if not scope.used[name]]:
        element = " * ".join([*unused, atom(element)])
    condition = f" if {tensors[0]} is not None" if tensors and scope.chance(0.15) else ""
    return f"[{element} for {header}{condition}]"
