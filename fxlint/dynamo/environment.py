"""What libraries ask of their surroundings: torch's version, optional packages and variables."""

from __future__ import annotations

import operator
import re
import sys
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from fxlint.dynamo.profiles import RELEASES
from fxlint.dynamo.tensor import trace_of
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.choices import Choice
from fxlint.evaluator.conditions import ALWAYS, LIKELY, NEVER, UNLIKELY, Condition
from fxlint.evaluator.folding import OPERATOR_NAMES
from fxlint.evaluator.sequences import Seq, sequence
from fxlint.evaluator.values import NONE, Const, Ext, Item, Opaque, Value
from fxlint.names.modules import Module

if TYPE_CHECKING:
    from fxlint.dynamo.trace import Trace
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.tree import Node

_PARSERS = ("packaging.version.parse", "packaging.version.Version")
_NUMBERS = [(*map(int, release.split(".")), 1) for release in RELEASES]
_ALWAYS_THERE = frozenset({"torch", "numpy", "einops", *sys.stdlib_module_names})


@dataclass(eq=False, slots=True)
class Version(Value):
    number: tuple[int, ...] | None = None  # None for that of the torch that runs the code
    rank = 4

    def attribute(self, ev: Machine, name: str, node: Node) -> Value:
        if name in ("major", "minor"):
            at = name == "minor"
            return Const(self.number[at]) if self.number else Const(2) if not at else Minor()
        if name in ("split", "partition") and self.number is None:
            return Native(partial(_split, ev, name))
        return self if name in ("base_version", "public") else Opaque("number", given=True)

    def convert(self, ev: Machine, function: str, node: Node) -> Value:
        return self

    def compare(self, ev: Machine, op: str, left: Value, right: Value, node: Node) -> Value | None:
        sides = [_parsed(ev, each) for each in (left, right)]
        if not isinstance(sides[0], Version) or not isinstance(sides[1], Version):
            # Another package's is mostly as new as it is asked to be.
            is_newer = (op in (">", ">=", "!=")) == (self is right)
            return ev.flag(ev.unknown(node, LIKELY if is_newer else UNLIKELY))
        holds, first, second = getattr(operator, OPERATOR_NAMES[op]), sides[0], sides[1]
        answers = [holds(first.number or own, second.number or own) for own in _NUMBERS]
        return Const(trace_of(ev).on_newest(sum(each << at for at, each in enumerate(answers))))


def _split(ev: Machine, method: str, given: Call) -> Value:
    """The parts of torch's version, as text. What follows a `+` names only the build."""
    separator, rest = given.get(0).key(ev), Opaque(given=True)
    if separator == "+":
        return Seq("list", [Item(ALWAYS, TORCH), Item(ALWAYS, rest)], open=True)
    if separator != "." or method != "split" or len(given.values) > 1:
        return rest
    return sequence("list", [Const("2"), _MinorText(given=True), rest])


class _MinorText(Opaque):
    def convert(self, ev: Machine, function: str, node: Node) -> Value:
        return Minor() if function == "int" else super().convert(ev, function, node)


class Minor(Opaque):
    """The second number of torch's version."""

    rank = 4

    def __init__(self) -> None:
        super().__init__("number", given=True)

    def equals(self, ev: Machine, other: Value, node: Node) -> Condition:
        known = self.compare(ev, "==", self, other, node)
        return known.truth(ev, node) if known else super().equals(ev, other, node)

    def compare(self, ev: Machine, op: str, left: Value, right: Value, node: Node) -> Value | None:
        other = right if self is left else left
        if not isinstance(other, Const) or not isinstance(other.value, int):
            return None
        sides = [TORCH if each is self else Version((2, other.value, 1)) for each in (left, right)]
        return TORCH.compare(ev, op, sides[0], sides[1], node)


TORCH = Version()


def _parsed(ev: Machine, value: Value) -> Value:
    text = value.key(ev)
    if isinstance(text, tuple) and all(isinstance(each, int) for each in text):
        text = ".".join(map(str, text))
    if isinstance(text, str) and (match := re.match(r"\d{1,4}(\.\d{1,4}){0,2}", text)):
        return Version((*map(int, match[0].split(".")), 0, 0)[:3])
    return value


def call(t: Trace, name: str, given: Call) -> Value | None:
    ev, first = t.ev, given.get(0)
    if name in _PARSERS:
        return ev.each(first, lambda each: _parsed(ev, each))
    if name == "importlib.metadata.version" and first.key(ev) == "torch":
        return TORCH
    if not (t.knows_model and ev.past):
        return None
    # A model is taken to be run as it is shipped: with what we can find, and nothing set.
    if name in ("os.environ.get", "os.getenv"):
        return given.get(1, "default")
    if name == "importlib.util.find_spec" and isinstance(package := first.key(ev), str):
        return Opaque("object", facts={"none": NEVER}) if _is_there(t, package) else NONE
    return None


def _is_there(t: Trace, name: str) -> bool:
    package = name.partition(".")[0]
    found = package in _ALWAYS_THERE or t.ev.resolver.loader.find(t.ev.frame.module, package)
    return found is True or isinstance(found, Module)


def without_absent(t: Trace, value: Value) -> Value:
    """A global that an optional package replaces stays as it is, if that is not installed."""
    if not isinstance(value, Choice):
        return value
    kept = [v for _, v in value.options if not isinstance(v, Ext) or _is_there(t, v.name)]
    return kept[0] if len(kept) == 1 else value
