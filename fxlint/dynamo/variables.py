"""Load and store variables: locals, what closures capture, and the globals of any module."""

from __future__ import annotations

import re

from fxlint.dynamo import calls, expressions, objects, parameters, statements, tables
from fxlint.dynamo.conditions import ALWAYS
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.scopes import Frame, bound_by
from fxlint.dynamo.stand_ins import layers
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    NONE,
    Const,
    Ext,
    Flag,
    Func,
    Map,
    Namespace,
    Opaque,
    Options,
    Seq,
    Slot,
    Value,
)
from fxlint.names.modules import External, Module
from fxlint.names.resolve import Defined, Symbol, live
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece
from fxlint.syntax.source import Unreadable

_GLOBAL_STEPS = 400
_MUTATORS = "append|extend|insert|update|setdefault|add|pop|register"


def load(t: Trace, node: tree.Name) -> Value:
    name, frame = node.id, t.frame
    holder = frame if name in frame.variables else frame.holder(name) or _recall(t, frame, name)
    if holder:
        value = t.narrow(holder.variables[name])
        if name in holder.cells:
            only = Behaviour.CELL_LOAD_REALIZES if holder is t.entry_frame else None
            t.realize(value, Cause.CAPTURE, node, only)
        return value
    value = load_global(t, frame.module, name, frame.before)
    t.realize(value, Cause.READ, node, Behaviour.GLOBAL_LOAD_REALIZES)
    return value


def store(t: Trace, name: str, value: Value, node: tree.Node) -> None:
    frame = t.frame
    if name in frame.outer_names:
        t.keep(value, node)
        frame = (frame.parent and frame.parent.holder(name)) or frame
    else:
        t.realize(value, Cause.ALIAS, node, Behaviour.STORE_REALIZES)
    frame.variables[name] = t.update(frame.variables.get(name), value, frame.entered)


def load_global(t: Trace, module: Module, name: str, before: int | None = None) -> Value:
    key = (module, name, before)
    if key not in t.memo:
        t.memo[key] = Opaque(given=True)  # what a definition that refers to itself finds
        t.memo[key] = _global(t, module, name, before)
    return t.narrow(objects.adopt(t, t.memo[key], Slot(f"global:{name}", "global")))


def _global(t: Trace, module: Module, name: str, before: int | None) -> Value:
    if module is layers() and name in module.bindings:
        return from_symbol(t, t.resolver.binding(module, module.bindings[name][0], name))
    pieces = [p for p in module.bindings.get(name, ()) if before is None or p.start < before]
    candidates = [p for p in live(pieces) if not p.clause.startswith("except")]
    if len(candidates) < 2 or all(piece.kind == "import" for piece in candidates):
        return from_symbol(t, t.resolver.lookup(module, name, before), name)
    options: Options = []
    rest = ALWAYS
    for piece in candidates:
        where = rest
        if piece is not candidates[-1]:
            test = piece.clause.partition(" ")[2] or f"{name} is set in the first branch"
            where = t.conditions.both(rest, t.conditions.new(0.6, test, f"not ({test})"))
        options.append((where, from_symbol(t, t.resolver.binding(module, piece, name), name)))
        rest = t.conditions.without(rest, where)
    return t.join(options)


def from_symbol(t: Trace, symbol: Symbol | None, name: str = "") -> Value:
    if symbol is None:
        return Ext(name)
    if isinstance(symbol, Module):
        return Namespace(symbol)
    if isinstance(symbol, External):
        return external(t, symbol.name)
    key = (symbol.piece, symbol.name)
    if key not in t.memo:
        t.memo[key] = Opaque(given=True)
        t.read.add(symbol.piece)
        try:
            t.memo[key] = _defined(t, symbol)
        except Unreadable:
            t.memo[key] = Ext(symbol.name)
    return t.memo[key]


def external(t: Trace, name: str) -> Value:
    if name in tables.CONSTANTS:
        return Const(tables.CONSTANTS[name])
    package, _, last = name.rpartition(".")
    is_layer = package == "torch.nn" or package.startswith("torch.nn.modules")
    if is_layer and last != "Parameter" and last[0].isupper():
        for spelling in (last, last.removeprefix("Lazy")):
            if spelling in layers().bindings:
                return load_global(t, layers(), spelling)
    return Ext(name)


def _defined(t: Trace, symbol: Defined) -> Value:
    module, piece, name = symbol.module, symbol.piece, symbol.name
    if piece.kind == "class":
        return objects.class_of(t, symbol)
    frame = Frame(module, before=piece.start)
    owner = (
        objects.class_of(t, Defined(module, piece.owner, piece.owner.name)) if piece.owner else None
    )
    if piece.kind == "function":
        return calls.decorate(t, Func(piece.function, module, None, owner), frame)
    if piece.kind == "block":
        return Opaque(given=True)

    def run() -> Value:
        t.frame = frame
        for each in piece.statements:
            if isinstance(each, tree.Assign) and each.value:
                value = expressions.evaluate(t, each.value)
                for target in each.targets:
                    statements.assign(t, target, value, each)
        return frame.variables.get(name, Opaque(given=True))

    value = t.aside(_GLOBAL_STEPS, run) or Opaque(given=True)
    if isinstance(value, Flag):  # a switch is one unknown, however it was worked out
        value = Opaque("number", given=True)
    if piece.owner or not t.search(_is_changed, (module, name)):
        return value
    if isinstance(value, (Seq, Map)):
        value.open = True
    return Opaque(usual=value, given=True) if isinstance(value, Const) else value


def _is_changed(variable: tuple[Module, str]) -> bool:
    """Whether its own module rebinds a global, or adds to it, after defining it."""
    module, name = variable
    code = module.outline.code
    for match in re.finditer(rf"{re.escape(name)}\b(\[.*\] *=[^=]|\.(?:{_MUTATORS})\()?", code):
        line = code[code.rfind("\n", 0, match.start()) + 1 : match.start()]
        if (match[1] and not line[-1:].isidentifier()) or line.lstrip().startswith("global "):
            return True
    return False


def surroundings(module: Module, node: tree.Node) -> Frame:
    """The frames of the functions around a node, for names that it takes from them."""
    frame = Frame(module)
    piece: Piece = node.piece
    for each in tree.walk(*piece.statements):
        if isinstance(each, tree.Function) and each.start < node.start and node.end <= each.end:
            frame = Frame(module, frame, finished=each)
    return frame


def _recall(t: Trace, frame: Frame | None, name: str) -> Frame | None:
    """Work out a variable of a function that has already run, if one has it."""
    while frame:
        if function := frame.finished:
            param = next((p for p in function.params if p.name == name), None)
            binders = [n for n in tree.walk(*function.body, scopes=False) if name in bound_by(n)]
            if param or binders:
                frame.variables[name] = Opaque(given=True)
                value = _rebuild(t, frame, name, param, binders) or frame.variables[name]
                frame.variables[name] = objects.adopt(t, value, Slot(f"closure:{name}", "closure"))
                frame.cells |= {name}
                return frame
        frame = frame.parent
    return None


def _rebuild(
    t: Trace, frame: Frame, name: str, param: tree.Parameter | None, binders: list[tree.Node]
) -> Value | None:
    def run() -> Value:
        t.frame = frame
        if param and not binders:
            return parameters.unseen(t, param, frame.module)
        simple = (tree.Assign, tree.Function, tree.Class, tree.Import)
        if not param and len(binders) == 1 and isinstance(binders[0], simple):
            statements.execute(t, [binders[0]])
        return frame.variables.get(name, NONE)

    return t.aside(_GLOBAL_STEPS, run)
