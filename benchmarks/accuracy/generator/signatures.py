"""Random parameter lists, and the arguments that fit them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.accuracy.generator.expressions import fill, one_of
from benchmarks.accuracy.generator.scope import Kind, Scope, Value

NAMES = {
    Kind.TENSOR: ("x", "y", "query", "key", "value", "hidden", "target", "a", "b", "residual"),
    Kind.VECTOR: ("gamma", "beta", "shift"),
    Kind.MASK: ("mask", "valid"),
    Kind.INDEX: ("index", "labels"),
    Kind.OPTIONAL: ("bias", "context", "prior"),
    Kind.FLAG: ("causal", "normalize"),
    Kind.NUMBER: ("scale", "eps"),
    Kind.COUNT: ("steps", "depth"),
    Kind.MODE: ("reduction",),
    Kind.LIST: ("tensors", "grads"),
    Kind.TUPLE: ("state", "cache"),
    Kind.DICT: ("batch", "extras"),
}
# The chance that a function has a parameter of each kind, besides its plain tensors.
EXTRAS = {
    Kind.VECTOR: 0.15,
    Kind.MASK: 0.2,
    Kind.INDEX: 0.12,
    Kind.LIST: 0.1,
    Kind.TUPLE: 0.06,
    Kind.DICT: 0.08,
    Kind.OPTIONAL: 0.35,
    Kind.FLAG: 0.25,
    Kind.NUMBER: 0.2,
    Kind.COUNT: 0.1,
    Kind.MODE: 0.08,
}
LITERALS = {
    Kind.OPTIONAL: ("None",),
    Kind.FLAG: ("True", "False"),
    Kind.NUMBER: ("0.5", "2.0", "3"),
    Kind.COUNT: ("1", "2"),
    Kind.MODE: ('"mean"', '"sum"', '"none"'),
}
MATRIX = "torch.randn(3, 3)"
EXAMPLES = {
    Kind.TENSOR: MATRIX,
    Kind.OPTIONAL: MATRIX,
    Kind.VECTOR: "torch.randn(3)",
    Kind.MASK: "torch.rand(3, 3) > 0.3",
    Kind.INDEX: "torch.randperm(3)",
}
PASSED = {
    Kind.TENSOR: ("$T",),
    Kind.OPTIONAL: ("$T", "$O", "$O", "None"),
    Kind.VECTOR: ("$V",),
    Kind.MASK: ("$M",),
    Kind.INDEX: ("$I",),
    Kind.FLAG: ("$F", "True", "False"),
    Kind.NUMBER: ("$N",),
    Kind.COUNT: ("$K", "1", "2"),
    Kind.MODE: ("$R", '"sum"'),
}


@dataclass(frozen=True)
class Signature:
    named: list[Value]
    star: Value | None
    double_star: Value | None
    annotated: bool

    @property
    def values(self) -> list[Value]:
        return [*self.named, *filter(None, [self.star, self.double_star])]

    def text(self, *first: str) -> str:
        parts = [*first]
        for value in self.named:
            if value.default is None:
                is_tensor = self.annotated and value.kind in EXAMPLES
                parts.append(f"{value.name}: torch.Tensor" if is_tensor else value.name)
        if self.star:
            parts.append(f"*{self.star.name}")
        parts += [f"{v.name}={v.default}" for v in self.named if v.default is not None]
        if self.double_star:
            parts.append(f"**{self.double_star.name}")
        return ", ".join(parts)

    def arguments(
        self, scope: Scope, make: Callable[[Scope, Value], str]
    ) -> tuple[list[str], dict[str, str]]:
        """Positional and keyword arguments; the keywords come in a random order."""
        required = [value for value in self.named if value.default is None]
        split = len(required)
        if not self.star and scope.chance(0.25):
            split = scope.rng.randrange(split)
        optional = [v for v in self.named if v.default is not None and scope.chance(0.7)]
        positional, keywords = required[:split], [*required[split:], *optional]
        if self.star:
            positional += [Value("", Kind.TENSOR)] * self.star.size
        if self.double_star:
            keywords += [Value(key, Kind.TENSOR) for key in self.double_star.keys]
        scope.rng.shuffle(keywords)
        return [make(scope, v) for v in positional], {v.name: make(scope, v) for v in keywords}

    def callee(self, name: str) -> Value:
        def call(scope: Scope) -> str:
            positional, keywords = self.arguments(scope, passed)
            return f"{name}({', '.join([*positional, *map('='.join, keywords.items())])})"

        return Value(name, Kind.CALLABLE, call=call, owned=False)

    def example(self, scope: Scope) -> str:
        """The `args, kwargs` of an EXAMPLES entry."""
        positional, keywords = self.arguments(scope, example)
        items = ", ".join(f'"{key}": {text}' for key, text in keywords.items())
        return f"({', '.join(positional)}{',' * (len(positional) == 1)}), {{{items}}}"


def draw_signature(scope: Scope, *, entry: bool) -> Signature:
    rng, rarity = scope.rng, 1 if entry else 0.4
    count = rng.choice([2, 3, 3, 4, 4, 5] if entry else [1, 2, 2, 3])
    values = [Value(name, Kind.TENSOR) for name in rng.sample(NAMES[Kind.TENSOR], count)]
    for kind, probability in EXTRAS.items():
        if scope.chance(probability * rarity):
            default = rng.choice(LITERALS[kind]) if kind in LITERALS else None
            # A caller's container must keep its layout, so only the entry may change one.
            owned = entry or kind not in (Kind.LIST, Kind.DICT)
            name, size = rng.choice(NAMES[kind]), rng.randint(2, 3)
            values.append(Value(name, kind, size, ("a", "b"), default=default, owned=owned))
    rng.shuffle(values)
    star = Value("args", Kind.TUPLE, 2) if scope.chance(0.06) else None
    double_star = Value("kwargs", Kind.DICT, keys=("p", "q")) if scope.chance(0.05) else None
    return Signature(values, star, double_star, annotated=scope.chance(0.4))


def container_of(value: Value, item: str) -> str:
    if value.kind is Kind.DICT:
        return "{" + ", ".join(f'"{key}": {item}' for key in value.keys) + "}"
    items = ", ".join([item] * value.size)
    return f"[{items}]" if value.kind is Kind.LIST else f"({items})"


def passed(scope: Scope, value: Value) -> str:
    if value.kind in PASSED:
        return one_of(scope, PASSED[value.kind], 1)
    return fill(scope, container_of(value, "$T"), 1)


def example(scope: Scope, value: Value) -> str:
    if value.kind in EXAMPLES:
        return EXAMPLES[value.kind]
    if value.kind in LITERALS:
        return scope.rng.choice(LITERALS[value.kind])
    return container_of(value, MATRIX)
