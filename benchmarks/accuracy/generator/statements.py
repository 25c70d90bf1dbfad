"""Random statements. Each maker returns its lines, and adds what they define to the scope."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from benchmarks.accuracy.generator import templates
from benchmarks.accuracy.generator.expressions import (
    MAX_LEVEL,
    atom,
    fill,
    iteration,
    leaf,
    one_of,
    operation,
    template_callee,
)
from benchmarks.accuracy.generator.scope import (
    HAS_CLOSURE,
    Kind,
    Scope,
    Unavailable,
    Value,
    choose,
    indented,
)

Lines = list[str]
MAX_INDENT = 2


def require(condition: object) -> None:
    if not condition:
        raise Unavailable


def bind(scope: Scope, value: Value, text: str) -> Lines:
    scope.add(value)
    return [f"{value.name} = {text}"]


def target(scope: Scope) -> Value:
    """Where a result goes. A block mostly rebinds, since its new names end with it."""
    if scope.all(Kind.TENSOR, owned=True) and scope.chance(0.8 if scope.indent else 0.3):
        value = scope.rng.choice(scope.all(Kind.TENSOR, owned=True))
        scope.used[value.name] = 0
        return value
    return scope.fresh()


def assignment(scope: Scope) -> Lines:
    text = operation(scope)
    return bind(scope, target(scope), text)


def other_assignment(scope: Scope) -> Lines:
    kind, options = scope.rng.choice(
        [
            (Kind.MASK, templates.MASKS),
            (Kind.VECTOR, templates.VECTORS),
            (Kind.WEIGHT, [*templates.VIEWS, "$A", "$A"]),
            (Kind.FLAG, ["bool($C)", "$O is not None", "$X is None"]),
        ]
    )
    return bind(scope, scope.fresh(kind), one_of(scope, options))


def alias(scope: Scope) -> Lines:
    source, value = leaf(scope), target(scope)
    form = scope.weighted({"{} = {}": 8, "{}: torch.Tensor = {}": 1, "{} = _ = {}": 1})
    scope.add(value)
    return [form.format(value.name, source)]


def unpacking(scope: Scope) -> Lines:
    if scope.all(Kind.LIST, Kind.TUPLE) and scope.chance(0.6):
        source = scope.pick(Kind.LIST, Kind.TUPLE)
        size, text = source.size, source.name
    else:
        size = scope.rng.choice([2, 2, 2, 3, 3, 4])
        text = fill(scope, ", ".join(["$T"] * size))
    values = [scope.fresh() for _ in range(size)]
    if size > 2 and scope.chance(0.4):
        values[1:] = [scope.fresh(Kind.LIST, size - 1)]
        scope.rng.shuffle(values)
    scope.add(*values)
    names = [f"*{v.name}" if v.kind is Kind.LIST else v.name for v in values]
    return [f"{', '.join(names)} = {text}"]


def mapped_unpacking(scope: Scope) -> Lines:
    forms = (
        "map(torch.tanh, ($T, $T))",
        "map(lambda e: e * $X, ($T, $T))",
        "(e.float() for e in ($T, $T))",
        "[e + $X for e in [$T, $T]]",
    )
    text, first, second = one_of(scope, forms), scope.fresh(), scope.fresh()
    scope.closure()
    scope.add(first, second)
    return [f"{first.name}, {second.name} = {text}"]


def swap(scope: Scope) -> Lines:
    options = scope.all(Kind.TENSOR, owned=True)
    require(len(options) > 1)
    a, b = (value.name for value in scope.rng.sample(options, 2))
    return [f"{a}, {b} = {b}, {a}"]


def walrus(scope: Scope) -> Lines:
    inner, outer = scope.fresh(), scope.fresh()
    forms = ("(? := $T) + $A * ?", "$A * (? := $T)", "torch.add($A, (? := $T))")
    text = one_of(scope, forms, subject=inner.name)
    scope.add(inner)
    return bind(scope, outer, text)


def deletion(scope: Scope) -> Lines:
    require(not scope.indent and not scope.used[HAS_CLOSURE] and len(scope.all(Kind.TENSOR)) > 2)
    return [f"del {scope.values.pop(scope.pick(Kind.TENSOR, owned=True).name).name}"]


def in_place(scope: Scope) -> Lines:
    if scope.chance(0.8):
        return [one_of(scope, templates.IN_PLACE, subject=scope.pick(Kind.TENSOR, owned=True).name)]
    value = scope.fresh()
    start = one_of(scope, ("torch.zeros(3, 3)", "torch.zeros_like($X)", "$X.clone()"))
    store = one_of(scope, templates.FRESH_STORES, subject=value.name)
    return [*bind(scope, value, start), store]


def metadata(scope: Scope) -> Lines:
    value = scope.fresh(Kind.NUMBER)
    line = one_of(scope, templates.METADATA_READS, subject=value.name)
    scope.add(value)
    return [line]


def container(scope: Scope) -> Lines:
    kind, size = scope.rng.choice([Kind.LIST, Kind.TUPLE, Kind.DICT]), scope.rng.randint(2, 3)
    if kind is Kind.DICT:
        form = scope.weighted(
            {
                '{"a": $T, "b": $T}': 3,
                "dict(b=$T, a=$T)": 1,
                'dict(zip(("a", "b"), ($T, $T)))': 0.5,
                '{key: e * 2 for key, e in {"a": $T, "b": $T}.items()}': 1,
            }
        )
        return bind(scope, scope.fresh(kind, keys="ab"), fill(scope, form))
    items = fill(scope, ", ".join(["$T"] * size))
    return bind(scope, scope.fresh(kind, size), f"[{items}]" if kind is Kind.LIST else f"({items})")


def record(scope: Scope) -> Lines:
    name, local = scope.unit.global_name("Pair"), scope.unit.local_name("both")
    header = scope.rng.choice(["class {}(typing.NamedTuple):", "@dataclasses.dataclass\nclass {}:"])
    fields = "\n    first: torch.Tensor\n    second: torch.Tensor"
    scope.unit.definitions.append(header.format(name) + fields)
    text = one_of(scope, ("?($T, $T)", "?(second=$T, first=$T)"), subject=name)
    scope.add(*(Value(f"{local}.{f}", Kind.WEIGHT, owned=False) for f in ("first", "second")))
    return [f"{local} = {text}"]


def container_method(scope: Scope) -> Lines:
    require(not scope.indent)
    value = scope.pick(Kind.LIST, Kind.DICT, owned=True)
    if value.kind is Kind.DICT:
        forms = ('?["c"] = $T', "?.update(c=$T)", '?.update({"c": $T})', '?.setdefault("c", $T)')
        line = one_of(scope, forms, subject=value.name)
        changed = replace(value, keys=tuple(dict.fromkeys([*value.keys, "c"])))
        if len(value.keys) > 1 and scope.chance(0.3):
            scope.add(replace(value, keys=value.keys[1:]))
            return bind(scope, scope.fresh(), f'{value.name}.pop("{value.keys[0]}")')
    else:
        growth = {"?.append($T)": 1, "?.insert(0, $T)": 1, "?.extend([$T, $T])": 2, "? += [$T]": 1}
        growth |= {"?[0] = $T": 0, "?.reverse()": 0}
        form = scope.rng.choice(list(growth))
        line = one_of(scope, [form], subject=value.name)
        changed = replace(value, size=value.size + growth[form])
        if value.size > 2 and scope.chance(0.4):
            scope.add(replace(value, size=value.size - 1))
            return bind(scope, scope.fresh(), f"{value.name}.pop()")
    # A comprehension among the arguments may just have captured it.
    scope.add(replace(changed, owned=scope.values[value.name].owned))
    return [line]


def suite(scope: Scope, *values: Value, may_return: bool = False) -> Lines:
    inner = scope.block(*values)
    lines = statements(inner, scope.rng.choice([1, 1, 2]))
    # Whatever a block was entered for should reach the result.
    for value in values:
        if value.kind is Kind.TENSOR and not scope.used[value.name]:
            sink = scope.pick(Kind.TENSOR, owned=True).name
            lines.append(one_of(inner, (f"{sink} = {sink} + ?", f"{sink} = ? * $A"), 1, value.name))
    if may_return and scope.chance(0.15):
        lines.append(f"return {operation(inner)}")
    return indented(lines)


def compound(scope: Scope) -> None:
    require(scope.indent < MAX_INDENT and scope.all(Kind.TENSOR, owned=True))


def branch(scope: Scope) -> Lines:
    compound(scope)
    options = templates.METADATA_CONDITIONS if scope.chance(0.08) else templates.CONDITIONS
    lines = [f"if {one_of(scope, options)}:", *suite(scope, may_return=True)]
    if scope.chance(0.15):
        lines += [fill(scope, "elif $C:"), *suite(scope)]
    if scope.chance(0.5):
        lines += ["else:", *suite(scope)]
    return lines


def optional(scope: Scope) -> Lines:
    compound(scope)
    value = scope.pick(Kind.OPTIONAL)
    present = replace(value, kind=Kind.TENSOR, owned=False)
    scope.used[value.name] = 0
    if value.owned and not scope.indent and scope.chance(0.3):
        lines = [f"if {value.name} is None:", f"    {value.name} = {fill(scope, '$T')}"]
        scope.add(present)
        return lines
    lines = [f"if {value.name} is not None:", *suite(scope, present)]
    return [*lines, "else:", *suite(scope)] if scope.chance(0.3) else lines


def normalisation(scope: Scope) -> Lines:
    name = scope.pick(Kind.TENSOR, owned=True).name
    condition, text = one_of(scope, templates.NORMALISATIONS, subject=name).split(" => ")
    return [f"if {condition}:", f"    {name} = {text}"]


def check(scope: Scope) -> Lines:
    if scope.chance(0.06):
        return [fill(scope, "assert ($A.abs() < 0).sum() == 0")]
    holds = one_of(scope, templates.INVARIANTS)
    if " for " in holds:
        scope.closure()
    message = one_of(scope, ('"bad input"', 'f"bad shape {$X.shape}"'))
    return scope.rng.choice(
        [
            [f"assert {holds}"],
            [f"assert {holds}, {message}"],
            [f"if not {atom(holds)}:", f"    raise ValueError({message})"],
        ]
    )


def for_loop(scope: Scope) -> Lines:
    compound(scope)
    header, values = iteration(scope)
    body = suite(scope, *(replace(value, owned=False) for value in values))
    if scope.chance(0.15):
        jump = [
            fill(scope.block(*values), "if $C:"),
            scope.rng.choice(["    break", "    continue"]),
        ]
        body = [*indented(jump), *body] if scope.chance(0.5) else [*body, *indented(jump)]
    return [f"for {header}:", *body]


def collecting_loop(scope: Scope) -> Lines:
    compound(scope)
    header, values = iteration(scope)
    name, item = scope.fresh(Kind.LIST).name, operation(scope.block(*values), 1)
    joined = one_of(scope, ("torch.stack(?).sum(0)", "sum(?)", "?[-1]"), subject=name)
    loop = [f"{name} = []", f"for {header}:", f"    {name}.append({item})"]
    return [*loop, *bind(scope, target(scope), joined)]


def layer_loop(scope: Scope) -> Lines:
    compound(scope)
    layers, name = scope.pick(Kind.LAYERS), scope.pick(Kind.TENSOR, owned=True).name
    layer = scope.unit.local_name("layer")
    headers = ("{} in {}", "{} in {}", "_, {} in enumerate({})", "{} in {}[1:]")
    header = scope.rng.choice(headers).format(layer, layers.name)
    forms = (f"?({name})", f"{name} + ?($T)", f"?({name}) * $A", f"?($A + {name})")
    return [f"for {header}:", f"    {name} = {one_of(scope, forms, 1, layer)}"]


def while_loop(scope: Scope) -> Lines:
    compound(scope)
    name = scope.fresh(Kind.COUNT).name
    limit = one_of(scope, ("2", "$K"))
    return [f"{name} = 0", f"while {name} < {limit}:", *suite(scope), f"    {name} += 1"]


def with_block(scope: Scope) -> Lines:
    compound(scope)
    return [f"with {one_of(scope, templates.CONTEXTS)}:", *suite(scope)]


def try_block(scope: Scope) -> Lines:
    compound(scope)
    if scope.all(Kind.DICT) and scope.chance(0.4):
        name = scope.pick(Kind.TENSOR, owned=True).name
        missing = fill(scope, f'    {name} = $D["absent"]')
        return ["try:", missing, "except KeyError:", *suite(scope)]
    clause = scope.rng.choice(["finally:", "except RuntimeError:", "except (TypeError, KeyError):"])
    return ["try:", *suite(scope), clause, *suite(scope)]


def dead_code(scope: Scope) -> Lines:
    if scope.chance(0.3):
        compound(scope)
        return ["if False:", *suite(scope)]
    return [one_of(scope, ("_ = $T", "$A + $A", "_ = $X.shape", "$X", "_ = [$T, $T]", "pass"))]


def nested_function(scope: Scope) -> Lines:
    require(scope.level < MAX_LEVEL and not scope.indent)
    name = scope.fresh(Kind.CALLABLE).name
    parameters = [scope.fresh() for _ in range(scope.rng.choice([0, 1, 1, 2]))]
    names = [value.name for value in parameters]
    if scope.chance(0.15):
        parameters.append(scope.fresh())
        signature = ", ".join([*names, f"{parameters[-1].name}={leaf(scope)}"])
    else:
        signature = ", ".join(names)
    inner = scope.closure(*parameters)
    if scope.chance(0.45):
        lines = [f"{name} = {f'lambda {signature}'.strip()}: {operation(inner, 1)}"]
    else:
        body = [*statements(inner, scope.rng.choice([0, 1])), f"return {operation(inner)}"]
        lines = [f"def {name}({signature}):", *indented(body)]
    scope.add(template_callee(name, f"?({', '.join(['$T'] * len(names))})"))
    return lines


def graph_break(scope: Scope) -> Lines:
    # A break before any operation leaves the function without a graph to compare.
    require(scope.level or sum(scope.used.values()) > 1)
    form = scope.weighted({"statement": 5, "number": 2, "branch": 3})
    if form == "statement":
        return [one_of(scope, templates.BREAKS)]
    if form == "number":
        text = one_of(scope, ("$A.max().item()", "float($A.mean())", "int($M.sum())"))
        return bind(scope, scope.fresh(Kind.NUMBER), text)
    compound(scope)
    return [f"if {one_of(scope, templates.DATA_CONDITIONS)}:", *suite(scope, may_return=True)]


MAKERS: dict[Callable[[Scope], Lines], float] = {
    assignment: 36,
    other_assignment: 4,
    alias: 6,
    unpacking: 4,
    mapped_unpacking: 1,
    swap: 1,
    walrus: 1,
    deletion: 1.5,
    in_place: 6,
    metadata: 4,
    container: 4,
    record: 0.6,
    container_method: 10,
    branch: 7,
    optional: 22,
    normalisation: 2,
    check: 4,
    for_loop: 4,
    collecting_loop: 1.5,
    layer_loop: 25,
    while_loop: 1,
    with_block: 2,
    try_block: 1,
    dead_code: 2,
    nested_function: 4,
    graph_break: 3.5,
}


def statements(scope: Scope, count: int) -> Lines:
    return [line for _ in range(count) for line in choose(scope, MAKERS)]
