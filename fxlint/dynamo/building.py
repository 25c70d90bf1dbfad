"""Make again what a compile site shows: the model, as its constructors build it, and arguments.

Elsewhere a constructor is run lazily and in part, with arguments that are mostly unknown. Here its
arguments are known, so it is run in full and in order, down to the tying of weights.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import partial
from typing import TypeGuard

from fxlint.dynamo import modules, tables
from fxlint.dynamo.given import Given
from fxlint.dynamo.tensor import BOOLEAN, FLOATING, INTEGER, Tensor
from fxlint.dynamo.trace import Trace
from fxlint.evaluator import limits, stand_ins
from fxlint.evaluator.calls import Call
from fxlint.evaluator.classes import Class
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import Frame, once
from fxlint.evaluator.sequences import Seq, sequence
from fxlint.evaluator.values import NONE, Const, Opaque, Value
from fxlint.names.modules import Module
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece, flatten
from fxlint.syntax.source import Unreadable

_STEPS = 12_000  # times the host's patience: a large model has thousands of layers
# These read a model's settings from files, which we do not have.
LOADERS = re.compile(r"from_(?:pretrained|single_file|checkpoint)|load(?:_from_checkpoint)?")


class Builder:
    def __init__(self, t: Trace) -> None:
        self.t, self.ev, self.node = t, t.ev, t.entry.name
        self.made: dict[int, Value] = {}

    def build(self, given: Given) -> Value:
        return self._run(partial(self._make, given))

    def arguments(self, made: Given) -> Call:
        keywords = {name: self.build(each) for name, each in made.named}
        return Call(self.node, [*map(self.build, made.items[1:])], keywords, made.open, made.open)

    def with_defaults(self, cls: Class) -> Instance | None:
        """A model whose constructor needs nothing but configurations, which need nothing."""
        ev, init = self.ev, cls.member(self.ev, "__init__")
        while isinstance(init, Func) and "__wrapped__" in init.attrs:
            init = init.attrs["__wrapped__"]
        params = init.node.params[1:] if isinstance(init, Func) else []
        needed = [p for p in params if p.default is None and p.kind not in ("*", "**")]
        configs = [self._configuration(cls, param) for param in needed]
        if not (modules.is_module(cls) and params and all(configs)):
            return None

        def make() -> Value:
            args = [ev.call(each, Call(self.node, [])) for each in configs if each]
            model = ev.call(cls, Call(self.node, args))
            if mode := ev.memo.get("training"):
                ev.call_method(model, "train", [mode], self.node)
            return model

        model = self._run(make)
        return model if isinstance(model, Instance) else None

    def _configuration(self, cls: Class, param: tree.Parameter) -> Class | None:
        """By the parameter's annotation, or by that of the attribute of its name."""
        pattern = re.compile(rf"{param.name}(?:\s*:|_class\s*=)\s*(\w+)")
        declared = [(self.ev.resolver.loader.of(param.piece), pattern.fullmatch(param.code))]
        for base in cls.order:
            if isinstance(base, Class) and base.defined:
                pieces = (each for each in base.defined.piece.members if each.kind == "statement")
                declared += ((base.module, pattern.fullmatch(each.code)) for each in pieces)
        found = (self.ev.load_global(module, match[1]) for module, match in declared if match)
        return next((each for each in found if _is_configuration(each)), None)

    def _run(self, make: Callable[[], Value]) -> Value:
        t = self.t

        def finish() -> Value:
            made = make()
            return made if self.ev.pc else Opaque(given=True)  # we have misread a constructor

        t.building = True
        try:
            value = self.ev.earlier(_STEPS, self.ev.frame, finish)
        finally:
            t.building = False
        pending, seen = [value or NONE], set()
        while pending:
            if id(each := pending.pop()) not in seen:
                seen.add(id(each))
                if isinstance(each, Instance):
                    t.built.add(each)
                pending += each.reaches()
        return value or Opaque(given=True)

    def _make(self, given: Given) -> Value:
        if given.identity in self.made and given.kind != "tensor":
            return self.made[given.identity]
        names = {each.rpartition(".")[2] for each in (given.text, *given.marks)}
        if not names.isdisjoint(tables.HALF_PRECISION):
            self.t.is_single_precision = False
        value = self._bare(given)
        if given.identity:
            self.made[given.identity] = value
        if isinstance(value, Instance):
            for path, stored in given.stores:
                holder, name = self._part(value, path)
                if name.endswith("()"):
                    method = self.ev.attribute(holder, name.removesuffix("()"), self.node)
                    self._call(method, stored.items, stored)
                else:
                    self.ev.set_attribute(holder, name, self._make(stored), self.node)
            for path in given.marks:
                if path.rpartition(".")[2] in ("eval", "train"):
                    self.ev.call_method(*self._part(value, path), [], self.node)
        return value

    def _call(self, callee: Value, args: tuple[Given, ...], given: Given) -> Value:
        values = [self._make(each) for each in args]
        keywords = {name: self._make(each) for name, each in given.named}
        return self.ev.call(callee, Call(self.node, values, keywords, given.open, given.open))

    def _part(self, value: Value, path: str) -> tuple[Value, str]:
        """What holds the last name of a dotted path, and that name."""
        *steps, last = path.split(".")
        for step in steps:
            value = self.ev.attribute(value, step, self.node)
        return value, last

    def _bare(self, given: Given) -> Value:
        ev, kind = self.ev, given.kind
        if kind == "constant":
            try:
                return ev.literal(ast.literal_eval(given.text))
            except (ValueError, SyntaxError):
                return Opaque("number", given=True)  # such as `inf`
        if kind == "tensor":
            return self._tensor(given)
        if kind in ("list", "tuple"):
            items = sequence(kind, [self._make(each) for each in given.items])
            items.open = given.open
            return items
        if kind == "dict":
            return Map({key: self._make(each) for key, each in given.named}, given.open)
        if kind == "external":
            layer = given.text.startswith("torch.nn._") and stand_ins.find(ev, "nn", given.text)
            return layer or ev.host.external(given.text)
        if kind == "definition" and given.home:
            return self._definition(given.home.path, given.home.name)
        if kind == "attribute":
            return ev.attribute(self._make(given.items[0]), given.text, self.node)
        if given.is_construction and not LOADERS.fullmatch(loader_name(given)):
            return self._call(self._make(given.items[0]), given.items[1:], given)
        return Opaque("number" if given.text == "bool" else "any", given=True)

    def _tensor(self, given: Given) -> Tensor:
        dtype = given.text
        traits = BOOLEAN if dtype == "bool" else INTEGER if "int" in dtype else frozenset()
        tensor = Tensor(traits=FLOATING if "float" in dtype else traits)
        if given.items and not given.open:
            sizes = [self._make(each) for each in given.items[0].items]
            varies = self.t.dynamic or "mark_dynamic" in given.marks
            tensor.shape = tuple(None if varies else _size(each) for each in sizes)
        return tensor

    def _definition(self, path: str, name: str) -> Value:
        resolver = self.ev.resolver
        try:
            symbol = resolver.dotted(resolver.loader.file(path), name.split("."))
        except Unreadable:
            symbol = None
        return self.ev.from_symbol(symbol) if symbol else Opaque(given=True)


def _size(value: Value) -> int | None:
    return value.value if isinstance(value, Const) and type(value.value) is int else None


def loader_name(given: Given) -> str:
    """The last name of what a call calls."""
    callee = given.items[0] if given.kind == "call" and given.items else given
    return (callee.home.name if callee.home else callee.text).rpartition(".")[2]


def defers(t: Trace, node: tree.Assign) -> bool:
    """Layers are built in order. What another class is asked for can wait, and is seldom read."""
    ev = t.ev
    if (tree.dotted(node.targets[0]) or [])[:-1] != ["self"]:
        return False
    names = [name for name in once(_asked, node) if not ev.frame.holder(name)]
    found = (ev.load_global(ev.frame.module, name) for name in names)
    return any(map(_is_configuration, found))


def _is_configuration(cls: Value) -> TypeGuard[Class]:
    return isinstance(cls, Class) and cls.name.endswith("Config") and not modules.is_module(cls)


def _asked(node: tree.Assign) -> list[str]:
    """The names whose methods an assignment calls."""
    calls = (each for each in tree.walk(node) if isinstance(each, tree.Call))
    return [names[0] for each in calls if len(names := tree.dotted(each.func) or []) == 2]


def filled(t: Trace, module: Module, name: str, value: Value) -> Value:
    """A global, with what its module's later statements register in it."""
    ev = t.ev
    is_holder = isinstance(value, (Instance, Map, Seq, Class)) and name in module.bindings
    if not is_holder or value in t.filled:
        return value
    t.filled.add(value)

    def run(piece: Piece) -> Value:
        for node in piece.statements:
            if isinstance(node, (tree.Function, tree.Class)):
                own = [each for each in node.decorators if each.code.startswith(f"{name}.")]
                defined = (
                    Func(node, module)
                    if isinstance(node, tree.Function)
                    else ev.load_global(module, node.name.id)
                )
                for each in own:
                    ev.call(ev.evaluate(each), Call(each, [defined]))
            else:
                ev.execute([node])
        return NONE

    frame = Frame(module, variables={name: value})
    for piece in ev.search(_fillers, (module, name)):
        ev.read.add(piece)
        ev.earlier(limits.GLOBAL_STEPS, frame, partial(run, piece))
    return value


def _fillers(variable: tuple[Module, str]) -> list[Piece]:
    module, name = variable
    pattern = re.compile(rf"^@?{re.escape(name)}(?:\.\w+[(\n]|\[)", re.MULTILINE)
    if f"\n{name}" not in (code := module.outline.code) and f"\n@{name}" not in code:
        return []
    pieces = (each for each in flatten(module.outline.pieces) if each.parent is None)
    return [each for each in pieces if pattern.search(each.code)]
