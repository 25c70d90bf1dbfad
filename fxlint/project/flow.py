"""Run a project's ordinary Python abstractly, to see what reaches Dynamo and what comes back.

This module holds the state of one run. Each of its neighbours gives meaning to one kind of code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from fxlint.names.modules import Module
from fxlint.names.resolve import Resolver, Symbol
from fxlint.project import attributes, calls, expressions, namespaces, statements
from fxlint.project.capture import NODES, WEIGHTS, Capture, Field, Item, Kinds, Test
from fxlint.project.compiled import Compiled
from fxlint.project.values import (
    LIKE,
    Arguments,
    Either,
    Function,
    Many,
    Opaque,
    Scope,
    Seq,
    Value,
    join,
)
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece

if TYPE_CHECKING:
    from fxlint.project.setup import Setup
    from fxlint.project.words import Words

Exit = Literal["return", "raise", "break", "continue"]
_MILDEST_FIRST: tuple[Exit, ...] = ("continue", "break", "return", "raise")
# A key among the facts. Any other test in a loop halves its value, and joining the arms mends it:
# so it is whole just where every input of the loop's kinds gets to.
_REACH = "reach"
_MISSING: Any = object()


class OutOfSteps(Exception):
    """The run has used its budget. What it saw until then stands."""


@dataclass(eq=False)
class Frame:
    scope: Scope
    function: Function | None = None
    returned: list[Value] = field(default_factory=list)
    yielded: Seq | None = None
    exit: Exit | None = None
    loops: int = 0
    tested: int = 0  # the `if` statements that enclose us, decided or not


@dataclass(eq=False)
class Dynamo:
    """What the run has told Dynamo, and what it has compiled."""

    compiled: list[Compiled] = field(default_factory=list)
    captures: list[Capture] = field(default_factory=list)
    registered: dict[str, Value] = field(default_factory=dict)
    # The "default" or "forced" backend, with the expression that names it.
    chosen: dict[str, tuple[Value, tree.Node | None]] = field(default_factory=dict)
    inherited: dict[str, tuple[Value, tree.Node | None]] | None = None  # from other modules
    config: dict[str, object] = field(default_factory=dict)
    inline_flags: list[tree.Node] = field(default_factory=list)
    marked_dynamic: list[Value] = field(default_factory=list)
    eager_calls: list[tuple[Function, Arguments]] = field(default_factory=list)
    epoch: int = 0
    thrown: Value | None = None  # an exception that carries a graph out of its backend
    compiling: Capture | None = None  # the graph whose backend is running
    running: Capture | None = None  # the graph whose compiled callable is running


class Flow:
    def __init__(self, resolver: Resolver, words: Words, setup: Setup, home: Module) -> None:
        self.budget = 20_000  # of steps
        self.resolver = resolver
        self.words = words
        self.setup = setup
        self.home = home
        self.scripted = False  # whether the run starts from the top of `home`
        self.dynamo = Dynamo()
        self.scopes: dict[Module, Scope] = {}
        self.definitions: dict[Piece, Value] = {}
        self.symbols: dict[tuple[Module, str, bool], Symbol | None] = {}
        self.executed: set[Piece] = set()
        self.entered: set[tree.Function] = set()
        self.frames = [Frame(namespaces.module_scope(self, home))]
        self.facts: dict[object, Kinds] = {}  # by `Item.key`, from the tests that enclose us
        self.loops: list[Many] = []  # the loops of unknown length that enclose us
        self.depth = 0  # those loops, and undecided branches
        self.protected = 0  # enclosing `try` blocks that would swallow an AttributeError
        self.excused = 0  # enclosing tests of torch's version, and blocks that expect an error
        self.steps = 0
        self._journal: list[tuple[dict[object, Any], object, Any]] | None = None

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def curious(self) -> bool:
        """Whether a graph is about, so that any value may matter."""
        return bool(self.dynamo.captures)

    def step(self) -> None:
        self.steps += 1
        if self.steps > self.budget:
            raise OutOfSteps

    def recover(self) -> None:
        """Make ready for more work, wherever the last of it stopped."""
        self.steps = self.depth = self.protected = 0
        self.loops, self._journal, self.frame.exit = [], None, None
        self.dynamo.compiling = self.dynamo.running = None

    def evaluate(self, node: tree.Expr) -> Value:
        self.step()
        return self.narrowed(expressions.evaluate(self, node))

    def execute(self, body: Sequence[tree.Stmt]) -> None:
        for statement in body:
            if self.frame.exit:
                return
            self.step()
            statements.execute(self, statement)

    def assign(self, target: tree.Expr, value: Value) -> None:
        statements.assign(self, target, value)

    def call(self, callee: Value, arguments: Arguments, always: bool = False) -> Value:
        """With `always`, the project's code is followed even if it does not seem to matter."""
        self.step()
        return calls.call(self, callee, arguments, always)

    def attribute(self, value: Value, name: str, node: tree.Node) -> Value:
        return attributes.load(self, value, name, node)

    def force(self, value: Value) -> Value:
        """Work out a value that was put off."""
        if isinstance(value, Either):
            return join(map(self.force, value.options))
        if not isinstance(value, Opaque):
            return value
        if compute := value.compute:
            value.compute = None
            with self.apart():
                value.computed = self.force(compute())
        return value if value.computed is None else value.computed

    def derive(self, value: Opaque, step: str, get: Callable[[Value], Value]) -> Value:
        """A part of an unknown value, which is put off for as long as the value is."""
        if self.curious or value.computed is not None:
            forced = self.force(value)
            return get(forced) if forced is not value else value.part(step)
        part = value.part(step)
        if value.compute:
            part.compute = lambda: part if self.force(value) is value else get(self.force(value))
        return part

    def narrowed(self, value: Value) -> Value:
        return _narrowed(value, self.facts) if self.facts else value

    def assume(self, condition: Value, holds: bool) -> None:
        if isinstance(condition, Test):
            key, kinds = condition.item.key, condition.yes if holds else condition.no
            self.put(self.facts, key, self.facts.get(key, NODES) & kinds)
        if self.loops and not (isinstance(condition, Test) and condition.exact):
            half = WEIGHTS if holds else NODES - WEIGHTS
            self.put(self.facts, _REACH, self.facts.get(_REACH, NODES) & half)

    def put(self, mapping: dict[object, Any], key: object, value: object) -> None:
        """Every store goes through here, so that a branch can be undone."""
        if self._journal is not None:
            self._journal.append((mapping, key, mapping.get(key, _MISSING)))
        mapping[key] = value

    def branch(self, *arms: Callable[[], object]) -> list[Exit | None]:
        """Run each arm from the present state, then join their stores. Returns how each ended."""
        frame, outer = self.frame, self._journal
        exits: list[Exit | None] = []
        known: list[dict[object, Kinds]] = []
        stores: dict[tuple[int, object], tuple[dict[object, Any], dict[int, Any]]] = {}
        self.depth += 1
        for number, arm in enumerate(arms):
            journal = self._journal = []
            arm()
            exits.append(frame.exit)
            known.append(dict(self.facts))
            frame.exit = None
            for mapping, key, old in reversed(journal):
                _, written = stores.setdefault((id(mapping), key), (mapping, {}))
                written.setdefault(number, mapping.get(key, _MISSING))
                if old is _MISSING:
                    mapping.pop(key, None)
                else:
                    mapping[key] = old
        self.depth -= 1
        self._journal = outer
        for (_, key), (mapping, written) in stores.items():
            ended = ("raise", "return") if mapping is frame.scope.names else ("raise",)
            live = [n for n, exit in enumerate(exits) if exit not in ended]
            if mapping is self.facts:
                old = mapping.get(key, NODES)
                kinds = [written.get(n, old) for n, exit in enumerate(exits) if not exit]
                self.put(mapping, key, frozenset().union(*kinds) if kinds else old)
                continue
            ends = [(written.get(n, mapping.get(key, _MISSING)), known[n]) for n in live]
            if values := [_narrowed(*end) for end in ends if end[0] is not _MISSING]:
                self.put(mapping, key, join(values))
        if all(exits):
            frame.exit = next(each for each in _MILDEST_FIRST if each in exits)
        return exits

    def each(self, items: Sequence[Value | Many], body: Callable[[Value], object]) -> None:
        """Run a loop's body for each element; once for a stretch of unknown length."""
        frame = self.frame
        frame.loops += 1
        for item in items:
            if isinstance(item, Many):
                self._repeat(item, body)
            else:
                body(item)
            if frame.exit == "continue":
                frame.exit = None
            if frame.exit:
                break
        frame.loops -= 1
        if frame.exit == "break":
            frame.exit = None

    def _repeat(self, many: Many, body: Callable[[Value], object]) -> None:
        before = dict(self.facts)
        self.put(self.facts, _REACH, NODES)
        if many.over:
            self.put(self.facts, many.over, many.kinds)
        self.loops.append(replace(many))  # a copy, whose identity is this loop's
        self.depth += 1
        body(many.value)
        self.depth -= 1
        self.loops.pop()
        self.frame.exit = None
        self.restore(before)

    def restore(self, facts: dict[object, Kinds]) -> None:
        for key in list(self.facts):
            self.put(self.facts, key, facts.get(key, NODES))

    def repeated(self, value: Value) -> Many:
        """The elements that the innermost loop makes, if it makes `value` each time."""
        if not self.loops:
            return Many(value)
        loop = self.loops[-1]
        if self.facts.get(_REACH, NODES) != NODES:
            return Many(value)
        source = None
        if isinstance(value, Opaque) and not loop.over:  # so that `*args` is known again
            source = loop.source if value.parent == (loop.value, LIKE) else Opaque(open=value.open)
        return Many(value, loop.over, self.facts.get(loop.over, loop.kinds), loop.origin, source)

    @contextmanager
    def within(self, scope: Scope, function: Function | None = None) -> Iterator[Frame]:
        self.frames.append(Frame(scope, function))
        try:
            yield self.frame
        finally:
            self.frames.pop()

    @contextmanager
    def apart(self) -> Iterator[None]:
        """For code that really ran earlier, outside the branches and loops that enclose us."""
        saved = self._journal, self.loops, self.depth
        self._journal, self.loops, self.depth = None, [], 0
        try:
            yield
        finally:
            self._journal, self.loops, self.depth = saved


def _narrowed(value: Value, facts: dict[object, Kinds]) -> Value:
    if isinstance(value, Item) and value.key in facts:
        return replace(value, kinds=value.kinds & facts[value.key])
    if isinstance(value, Field) and value.item.key in facts:
        item = replace(value.item, kinds=value.item.kinds & facts[value.item.key])
        return replace(value, item=item)
    if isinstance(value, Either):
        return join(_narrowed(each, facts) for each in value.options)
    return value
