"""Random functions and modules, and the case file around them."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.accuracy.generator import templates
from benchmarks.accuracy.generator.expressions import (
    atom,
    call,
    fill,
    one_of,
    operation,
    template_callee,
)
from benchmarks.accuracy.generator.scope import Kind, Scope, Unit, Value, indented
from benchmarks.accuracy.generator.signatures import MATRIX, Signature, draw_signature
from benchmarks.accuracy.generator.statements import Lines, statements

IMPORTS = {
    "contextlib": "import contextlib",
    "dataclasses": "import dataclasses",
    "functools": "import functools",
    "math": "import math",
    "operator": "import operator",
    "typing": "import typing",
    "torch": "import torch",
    "F": "import torch.nn.functional as F",
    "nn": "from torch import nn",
}
WRAPPER = """\
def {}(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper"""
SUPER = "__super__"
TENSOR_KINDS = (Kind.TENSOR, Kind.WEIGHT, Kind.VECTOR, Kind.MASK)


@dataclass(frozen=True)
class Program:
    """A case file, and the one key of its EXAMPLES."""

    name: str
    source: str


def body(outer: Scope, values: Sequence[Value], level: int) -> Lines:
    """A function's statements and its return. Level 0 is the entry function."""
    scope = Scope(outer.unit, level=level)
    scope.add(*values)
    if scope.chance(0.1):
        name = scope.unit.global_name("TABLE")
        scope.unit.definitions.append(f"{name} = {MATRIX}")
        scope.add(Value(name, Kind.WEIGHT, owned=False))
    if scope.chance(0.04):
        name = scope.unit.global_name("ENABLED")
        scope.unit.definitions.append(f"{name} = {scope.chance(0.5)}")
        scope.add(Value(name, Kind.FLAG, owned=False))
    lines = statements(scope, scope.rng.choice([0, 1, 1, 2] if level else [1, 2, 2, 3, 3, 4, 5]))
    return [*lines, f"return {result(scope)}"]


def result(scope: Scope) -> str:
    """Use most of what is still unused, and leave the rest to be dropped or passed through."""
    text = operation(scope)
    for value in scope.all(Kind.CALLABLE):
        if not scope.used[value.name] and scope.chance(0.6):
            text = f"{text if ' if ' not in text else atom(text)} + {atom(call(scope, value))}"
    unused = [value.name for value in scope.all(*TENSOR_KINDS) if not scope.used[value.name]]
    for name in scope.rng.sample(unused, len(unused)):
        if scope.chance(0.7):
            forms = {"{0} + {1}": 4, "{1} * {0}": 2, "torch.mul({2}, {1})": 1, "{0}.add({1})": 1}
            text = scope.weighted(forms).format(atom(text), name, text)
    if scope.level == 0 and scope.chance(0.2):
        forms = {"?, $T": 3, "$X, ?": 2, '{"out": ?, "aux": $T}': 1, "[?, $T]": 1, "(?).mean()": 2}
        return fill(scope, scope.weighted(forms)).replace("?", text)
    return text


def function(scope: Scope, header: str, values: Sequence[Value], level: int) -> Lines:
    return [f"def {header}:", *indented(body(scope, values, level))]


def new_helper(scope: Scope) -> Value:
    """Define something at the top level for `scope` to call."""
    if scope.chance(0.12):
        return autograd_function(scope)
    name, signature = scope.unit.global_name("helper"), draw_signature(scope, entry=False)
    lines = function(scope, f"{name}({signature.text()})", signature.values, scope.level + 1)
    decorator = scope.weighted({"": 22, "torch.no_grad()": 2, "torch.compiler.disable": 1, "?": 2})
    if decorator == "?":
        decorator = scope.unit.global_name("traced")
        scope.unit.definitions.append(WRAPPER.format(decorator))
    scope.unit.definitions.append("\n".join([f"@{decorator}", *lines] if decorator else lines))
    return signature.callee(name)


def autograd_function(scope: Scope) -> Value:
    name, names = scope.unit.global_name("Op"), ["left", "right", "third"]
    names = names[: scope.rng.randint(1, 3)]
    inner = Scope(scope.unit, level=scope.level + 1)
    inner.add(*(Value(each, Kind.TENSOR) for each in names))
    forward = [f"return {one_of(inner, templates.OPERATORS, 1)}"]
    if scope.chance(0.6):
        forward.insert(0, fill(inner, "ctx.save_for_backward($X)"))
    methods = [
        *("@staticmethod", f"def forward(ctx, {', '.join(names)}):", *indented(forward), ""),
        *("@staticmethod", "def backward(ctx, grad):"),
        f"    return {', '.join(['grad'] * len(names))}",
    ]
    lines = [f"class {name}(torch.autograd.Function):", *indented(methods)]
    scope.unit.definitions.append("\n".join(lines))
    return template_callee(f"{name}.apply", f"?({', '.join(['$T'] * len(names))})")


@dataclass
class Module:
    """An nn.Module subclass under construction."""

    scope: Scope
    level: int
    base: str = "nn.Module"
    option: str | None = None  # the default of the constructor's one parameter, if it has one
    setup: Lines = field(default_factory=list)
    methods: Lines = field(default_factory=list)
    members: list[Value] = field(default_factory=list)

    def attribute(self, stem: str, text: str) -> str:
        name = f"self.{self.scope.unit.local_name(stem)}"
        self.setup.append(f"{name} = {text}")
        return name

    def holds(self, name: str, kind: Kind) -> None:
        self.members.append(Value(name, kind, owned=False))

    def layers(self) -> list[str]:
        return self.scope.rng.choices(templates.LAYERS, k=self.scope.rng.randint(2, 3))

    def add_layer(self) -> None:
        name = self.attribute("proj", self.scope.rng.choice(templates.LAYERS))
        self.members.append(template_callee(name))

    def add_special_layer(self) -> None:
        text, use = self.scope.rng.choice(templates.SPECIAL_LAYERS).split(" => ")
        self.members.append(template_callee(self.attribute("head", text), use))

    def add_parameter(self) -> None:
        if self.scope.chance(0.5):
            self.holds(self.attribute("weight", f"nn.Parameter({MATRIX})"), Kind.WEIGHT)
        else:
            self.holds(self.attribute("gain", "nn.Parameter(torch.ones(3))"), Kind.VECTOR)

    def add_buffer(self) -> None:
        name = self.scope.unit.local_name("running")
        self.setup.append(f'self.register_buffer("{name}", {MATRIX})')
        self.holds(f"self.{name}", Kind.WEIGHT)

    def add_setting(self) -> None:
        form = self.scope.weighted({"option": 4, "number": 2, "training": 1})
        if form == "number":
            self.holds(self.attribute("ratio", "0.25"), Kind.NUMBER)
        elif form == "training":
            self.holds("self.training", Kind.FLAG)
        else:
            self.option = str(self.scope.chance(0.5))
            self.holds(self.attribute("gated", "option"), Kind.FLAG)

    def add_optional_layer(self) -> None:
        self.option = str(self.scope.chance(0.5))
        absent, use = self.scope.rng.choice(
            [("nn.Identity()", "?($T)"), ("None", "?($T) if ? is not None else $T")]
        )
        name = self.attribute("skip", f"nn.Linear(3, 3) if option else {absent}")
        self.members.append(template_callee(name, use))

    def add_sequential(self) -> None:
        name = self.attribute("net", f"nn.Sequential({', '.join(self.layers())})")
        self.members.append(template_callee(name))

    def add_module_list(self) -> None:
        layers = self.layers()
        items = self.scope.rng.choice([", ".join(layers), f"{layers[0]} for _ in range(2)"])
        name = self.attribute("blocks", f"nn.ModuleList([{items}])")
        self.holds(name, Kind.LAYERS)
        self.members.append(template_callee(f"{name}[{self.scope.rng.choice([0, 1, -1])}]"))

    def add_module_dict(self) -> None:
        first, second, *_ = self.layers()
        name = self.attribute("heads", f'nn.ModuleDict({{"a": {first}, "b": {second}}})')
        self.members.append(template_callee(f'{name}["{self.scope.rng.choice("ab")}"]'))

    def add_submodule(self) -> None:
        child = Module(self.scope, self.level + 1)
        name, signature = child.define("Block")
        self.members.append(signature.callee(self.attribute("block", child.construction(name))))

    def add_method(self) -> None:
        name, static = self.scope.unit.local_name("_mix"), self.scope.chance(0.25)
        signature = draw_signature(self.scope, entry=False)
        header = f"{name}({signature.text() if static else signature.text('self')})"
        values = signature.values if static else [*signature.values, *self.members]
        lines = function(self.scope, header, values, self.level + 1)
        self.methods += ["", *["@staticmethod"] * static, *lines]
        self.members.append(signature.callee(f"self.{name}"))

    def define(self, stem: str) -> tuple[str, Signature]:
        scope = self.scope
        if self.level == 0 and scope.chance(0.12):
            parent = Module(scope, 1)
            self.base, inherited = parent.define("Base")
            self.members += parent.members
            self.members.append(inherited.callee(f"{SUPER}.forward"))
        makers = {
            self.add_layer: 8,
            self.add_special_layer: 3,
            self.add_parameter: 4,
            self.add_buffer: 2,
            self.add_setting: 3,
            self.add_optional_layer: 1.5,
            self.add_sequential: 2,
            self.add_module_list: 2,
            self.add_module_dict: 0.5,
            self.add_submodule: (5, 1.5, 0)[self.level],
            self.add_method: (2.5, 1, 0)[self.level],
        }
        for _ in range(scope.rng.randint(1, 2 if self.level else 4)):
            scope.weighted(makers)()
        name, signature = scope.unit.global_name(stem), draw_signature(scope, entry=not self.level)
        values = [*signature.values, *self.members]
        forward = function(scope, f"forward({signature.text('self')})", values, self.level)
        option = f", option={self.option}" if self.option else ""
        constructor = [
            f"def __init__(self{option}):",
            *indented(["super().__init__()", *self.setup]),
        ]
        lines = [
            f"class {name}({self.base}):",
            *indented([*constructor, *self.methods, "", *forward]),
        ]
        scope.unit.definitions.append("\n".join(spell_super(line, name) for line in lines))
        return name, signature

    def construction(self, name: str) -> str:
        options = ["", "", "True", "option=False"] if self.option else [""]
        return f"{name}({self.scope.rng.choice(options)})"


def spell_super(line: str, owner: str) -> str:
    """The bare `super()` works only directly in a method, not in a function nested in one."""
    direct = re.match(r" {8}\S", line) and not re.search(r"\b(for|lambda)\b", line)
    return line.replace(SUPER, "super()" if direct else f"super({owner}, self)")


def generate(seed: int) -> Program:
    unit = Unit(seed, random.Random(seed), new_helper)
    scope = Scope(unit)
    if scope.chance(0.35):
        module = Module(scope, 0)
        owner, signature = module.define("Net")
        name, example = f"{owner}.forward", f"{module.construction(owner)}, "
    else:
        name, signature = unit.global_name("program"), draw_signature(scope, entry=True)
        lines = function(scope, f"{name}({signature.text()})", signature.values, 0)
        unit.definitions.append("\n".join(lines))
        example = ""
    examples = f'EXAMPLES = {{\n    "{name}": lambda: ({example}{signature.example(scope)}),\n}}\n'
    code = "\n\n\n".join([*unit.definitions, examples])
    imports = [line for alias, line in IMPORTS.items() if re.search(rf"\b{alias}\.", code)]
    return Program(name, "\n".join(imports) + "\n\n\n" + code)
