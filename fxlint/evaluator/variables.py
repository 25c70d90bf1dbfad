"""Load and store variables: locals, what closures capture, and the globals of any module.

A module is never run as a whole. A global is worked out from the statement that binds it, when it
is first read.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from fxlint.evaluator import limits
from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import Choice, Flag
from fxlint.evaluator.classes import Class, inherit
from fxlint.evaluator.conditions import ALWAYS, UNLIKELY, Condition
from fxlint.evaluator.functions import Func, decorate
from fxlint.evaluator.scopes import Frame, bound_by, once, own_names
from fxlint.evaluator.temporaries import temporaries
from fxlint.evaluator.values import ABSENT, NONE, Const, Ext, Opaque, Options, Source, Value
from fxlint.names.modules import External, Module
from fxlint.names.resolve import Defined, Symbol, is_undecided, live
from fxlint.syntax import tree
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.outline import Piece

MUTATORS = frozenset(
    {"append", "extend", "insert", "update", "setdefault", "add", "pop", "register", "clear"}
    | {"remove", "discard", "sort", "reverse", "popitem", "add_module"}
)


@dataclass(frozen=True, slots=True)
class Namespace(Value):
    """A module whose source we read."""

    module: Module
    has_identity = is_exact_key = True

    def attribute(self, ev: Machine, name: str, node: tree.Node) -> Value:
        if name in self.module.bindings or name in ev.globals.get(self.module, ()):
            return load_global(ev, self.module, name)

        def work() -> Value:
            symbol = ev.resolver.cautious.attribute(self.module, name)
            return imported(ev, symbol, f"{self.module.name}.{name}")

        return ev.host.global_value(self.module, name, work)

    def has_attribute(self, ev: Machine, name: str, node: tree.Node) -> Condition:
        return ALWAYS if ev.resolver.attribute(self.module, name) else ev.unknown(node, UNLIKELY)

    def set_attribute(self, ev: Machine, name: str, value: Value, node: tree.Node) -> None:
        store_global(ev, self.module, name, value)

    def equals(self, ev: Machine, other: Value, node: tree.Node) -> Condition:
        return int(self == other)


_DEFINITIONS = frozenset({Ext, Func, Class, Namespace})


def load(ev: Machine, node: tree.Name) -> Value:
    name, frame = node.id, ev.frame
    holder = frame if name in frame.variables else None
    if holder is None and frame.declared.get(name) != "global":
        holder = frame.holder(name) or _recall(ev, frame, name)
    if holder:
        value = holder.variables[name]
        if value is ABSENT or type(value) is Choice:
            value = ev.present(value, node, "NameError", ABSENT)
            value = ev.error("UnboundLocalError", node) if value is ABSENT else value
    else:
        own = frame.cls and frame.cls.binding(ev, name, frame.before)
        value = own or load_global(ev, frame.module, name, frame.before)
        if ev.catching and frame.function and name in once(own_names, frame.function.node):
            ev.error("UnboundLocalError", node)
        elif ev.catching and value == Ext(name) and name not in frame.module.bindings:
            ev.host.doubt(f"`{name}` may not be defined", node)
    ev.host.loaded(value, holder, node)
    return value


def store(ev: Machine, name: str, value: Value, node: tree.Node) -> None:
    frame = ev.frame
    kind = "global" if frame.is_module else frame.declared.get(name)
    value = ev.host.storing(name, value, kind is not None, node)
    if kind == "global":
        store_global(ev, frame.module, name, value)
        return
    if kind and frame.parent:
        frame = frame.parent.holder(name) or _recall(ev, frame.parent, name) or frame
    if kind or name in frame.cells:
        ev.changes.append(frame)
    old = frame.variables.get(name, ABSENT if ev.catching else None)
    is_costly = type(old) is Choice and len(old.options) > 2  # or not worth the asking
    if is_costly and frame.function and not kind and name not in frame.cells:
        old = None if name in once(temporaries, frame.function.node) else old
    frame.variables[name] = value if old is None else ev.update(old, value, frame.entered)


def store_global(ev: Machine, module: Module, name: str, value: Value) -> None:
    assigned = ev.globals.setdefault(module, {})
    old = assigned.get(name)
    if old is None and ev.pc != ALWAYS and name in module.bindings and not ev.frame.is_module:
        old = load_global(ev, module, name)
    ev.changes.append(module)
    assigned[name] = ev.update(old, value)


def load_global(ev: Machine, module: Module, name: str, before: int | None = None) -> Value:
    """With `before`, as the module's own statement at that offset sees it."""
    if module in ev.globals and name in ev.globals[module]:
        return ev.narrow(ev.globals[module][name])
    key = (module, name, before)
    if key not in ev.memo:
        ev.memo[key] = Opaque(given=True)  # what a definition that refers to itself finds
        ev.memo[key] = ev.host.global_value(module, name, partial(_global, ev, *key))
    if type(value := ev.memo[key]) in _DEFINITIONS:
        return value
    return ev.narrow(ev.host.reached(value, Source(f"global:{name}", "global")))


def _global(ev: Machine, module: Module, name: str, before: int | None) -> Value:
    pieces = [p for p in module.bindings.get(name, ()) if before is None or p.start < before]
    candidates = live(pieces)
    if len(candidates) > 1 and ev.host.runs_module_tests:
        ran = [piece for piece in candidates if _has_run(ev, module, piece) is not False]
        if ran and _has_run(ev, module, ran[-1]):
            return _bound(ev, module, ran[-1], name)
        candidates = ran or candidates
    if len(candidates) > 1 and any(_is_fallback(piece) for piece in candidates):
        # What stands in for an import that fails counts only if we cannot read that import.
        values = [_bound(ev, module, piece, name) for piece in candidates]
        block = candidates[-1].parent if candidates[0].kind == "statement" else None
        if block and (either := ev.host.either_branch(block, values[0], values[-1])):
            return either
        readable = [value for value in values if not isinstance(value, (Ext, Opaque))]
        is_usable = readable and readable[0].type_name != "NoneType"
        return ev.host.fallback(values[0], readable[0]) if is_usable else values[0]
    if len(candidates) < 2 or all(piece.kind == "import" for piece in candidates):
        if candidates and candidates[0].kind != "import":
            return _bound(ev, module, candidates[0], name)
        return imported(ev, ev.resolver.cautious.lookup(module, name, before), name)
    conditions, rest = ev.conditions, ALWAYS
    options: Options = []
    for piece in candidates:
        where = rest
        if piece is not candidates[-1]:
            test = piece.clause.partition(" ")[2] or f"{name} is set in the first branch"
            where = conditions.both(rest, conditions.new(0.6, test, f"not ({test})"))
        options.append((where, _bound(ev, module, piece, name)))
        rest = conditions.without(rest, where)
    return ev.join(options)


def _has_run(ev: Machine, module: Module, piece: Piece) -> bool | None:
    """Whether the `if` statements around a piece of a module let it run; None if that is open."""
    block = piece.parent
    if block is None or "TYPE_CHECKING" in block.code or not block.code.startswith("if"):
        return None if block else True
    try:
        node = block.statements[0]
    except Unreadable:
        return None
    frame, rest = Frame(module, before=block.start), [node]
    while len(rest) == 1 and isinstance(branch := rest[0], tree.If):
        run = partial(lambda test: ev.flag(ev.test(test)), branch.test)
        holds = ev.earlier(limits.GLOBAL_STEPS, frame, run)
        if not isinstance(holds, Const):
            return None
        is_inside = not branch.orelse or piece.start < branch.orelse[0].offset
        if is_inside or holds.value:
            return is_inside and holds.value and _has_run(ev, module, block)
        rest = branch.orelse
    return _has_run(ev, module, block)


def _is_fallback(piece: Piece) -> bool:
    return piece.clause.startswith("except")


def _bound(ev: Machine, module: Module, piece: Piece, name: str) -> Value:
    symbol = ev.resolver.cautious.binding(module, piece, name)
    if isinstance(symbol, Defined) and symbol.piece is piece:
        return from_symbol(ev, symbol)
    return imported(ev, symbol, name)


def imported(ev: Machine, symbol: Symbol | None, name: str) -> Value:
    """As `from_symbol`; but a global of another module is what that module now holds."""
    if isinstance(symbol, Defined) and not symbol.piece.owner:
        if assigned := ev.globals.get(symbol.module, {}).get(symbol.name):
            return assigned
        if is_undecided(symbol.module, symbol.name) and symbol.piece in live(
            symbol.module.bindings[symbol.name]
        ):
            return load_global(ev, symbol.module, symbol.name)
        if symbol.piece.kind != "import":
            work = partial(from_symbol, ev, symbol)
            return ev.host.global_value(symbol.module, symbol.name, work)
    return from_symbol(ev, symbol, name)


def from_symbol(ev: Machine, symbol: Symbol | None, name: str = "") -> Value:
    if symbol is None:
        return Ext(name)
    if isinstance(symbol, Module):
        return Namespace(symbol)
    if isinstance(symbol, External):
        return ev.host.external(symbol.name)
    key = (symbol.piece, symbol.name)
    if key not in ev.memo:
        ev.memo[key] = Opaque(given=True)
        ev.read.add(symbol.piece)
        try:
            ev.memo[key] = _defined(ev, symbol)
        except Unreadable as error:
            ev.host.unreadable(symbol.piece, error)
            ev.memo[key] = Ext(symbol.name)
    return ev.memo[key]


def _defined(ev: Machine, symbol: Defined) -> Value:
    module, piece, name = symbol.module, symbol.piece, symbol.name
    frame = Frame(module, before=piece.start)
    if piece.owner:
        owner = from_symbol(ev, Defined(module, piece.owner, piece.owner.name))
        frame.cls = owner if isinstance(owner, Class) else None
    if piece.kind == "class":
        cls = ev.memo[piece, name] = Class(piece.header, module, symbol)
        inherit(ev, cls, frame)
        return cls
    if piece.kind == "function":
        function = Func(piece.function, module, None, frame.cls)
        if not piece.function.decorators:
            return function
        steps = limits.CONSTRUCTOR_STEPS
        return ev.earlier(steps, frame, lambda: decorate(ev, function)) or function
    if piece.kind == "import":
        return _bound(ev, module, piece, name)
    if piece.kind == "block":
        return Opaque(given=True)

    def run() -> Value:
        for each in piece.statements:
            if isinstance(each, tree.Assign) and each.value:
                value = ev.evaluate(each.value)
                for target in each.targets:
                    ev.assign(target, value, each)
        return frame.variables.get(name, Opaque(given=True))

    value = ev.earlier(limits.GLOBAL_STEPS, frame, run) or Opaque(given=True)
    if isinstance(value, Flag):  # a switch is one unknown, however it was worked out
        value = Opaque("number", given=True)
    if piece.owner or isinstance(value, Opaque) or not ev.search(_is_changed, (module, name)):
        return value
    return ev.host.changed_global(value)


def _is_changed(variable: tuple[Module, str]) -> bool:
    """Whether its own module rebinds a global, or changes what it holds, after defining it."""
    module, name = variable
    # The search only chooses which pieces to parse.
    pattern = (
        rf"{re.escape(name)}\b(?:\s*(?:\[.*\]\s*[-+*|]?=(?!=)|\.\s*(?:{'|'.join(MUTATORS)})\b))?"
    )
    code, pieces = module.outline.code, set()
    for match in re.finditer(pattern, code):
        line = code[code.rfind("\n", 0, match.start()) + 1 : match.start()]
        if len(match[0]) > len(name) or line.split()[:1] in (["global"], ["del"]):
            pieces.add(module.outline.piece_at(match.start()))
    try:
        nodes = [node for piece in pieces if piece for node in tree.walk(*piece.statements)]
    except Unreadable:
        return True
    return any(name in _changed_by(node) for node in nodes)


def _changed_by(node: tree.Node) -> list[str]:
    if isinstance(node, tree.Declare):
        return node.names
    holders: list[tree.Node] = []
    if isinstance(node, tree.Attribute) and node.attr in MUTATORS:
        holders = [node]
    elif isinstance(node, (tree.Assign, tree.AugAssign, tree.Delete)):
        targets = node.targets if isinstance(node, tree.Assign) else [node.target]
        holders = [target for target in targets if isinstance(target, tree.Subscript)]
    return [each.id for each in tree.walk(*holders) if isinstance(each, tree.Name)]


def _recall(ev: Machine, frame: Frame | None, name: str) -> Frame | None:
    """Work out a variable of a function that has already run, if one has it."""
    while frame:
        if function := frame.finished:
            param = next((p for p in function.params if p.name == name), None)
            binders = once(_binders, function).get(name, [])
            if param or binders:
                frame.variables[name] = Opaque(given=True)
                run = partial(_rebuild, ev, name, param, binders)
                value = ev.earlier(limits.GLOBAL_STEPS, frame, run) or frame.variables[name]
                frame.variables[name] = ev.host.reached(value, Source(f"closure:{name}", "closure"))
                frame.cells |= {name}
                return frame
        frame = frame.parent
    return None


def _binders(function: tree.Function) -> dict[str, list[tree.Node]]:
    found: dict[str, list[tree.Node]] = {}
    for node in tree.walk(*function.body, scopes=False):
        for name in set(bound_by(node)):
            found.setdefault(name, []).append(node)
    return found


def _rebuild(
    ev: Machine, name: str, param: tree.Parameter | None, binders: list[tree.Node]
) -> Value:
    if param and not binders:
        return ev.host.unseen(param, ev.frame.module, Call(param, [], unseen=True), -1)
    simple = (tree.Assign, tree.Function, tree.Class, tree.Import)
    if not param and len(binders) == 1 and isinstance(binders[0], simple):
        ev.execute([binders[0]])
    return ev.frame.variables.get(name, NONE)
