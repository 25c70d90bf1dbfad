"""Dynamo's global state as a project sets it: its configuration, and the backends that it knows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from fxlint.consumers.outside import Outside, constant, marks
from fxlint.consumers.search import contents
from fxlint.consumers.torch_calls import Scoped
from fxlint.dynamo.settings import MARKERS
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.classes import Class
from fxlint.evaluator.functions import Func
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.values import NONE, TRUE, Const, Ext, Value
from fxlint.names.modules import Module
from fxlint.sites import backends, top_level
from fxlint.sites.compiled import subject_of
from fxlint.sites.words import MARKS_DYNAMIC, REGISTRARS, SETTINGS
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece, flatten
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder

INLINE = "inline_inbuilt_nn_modules"
UNKNOWN = object()  # as the value of a setting
_CONFIGS = ("torch._dynamo.config", "torch.compiler.config")
# The callers of a function that sets only these need not be searched for.
_LEADS_NOWHERE = re.compile(r"^(?:grad_enabled|autocast|verbose)$|(?:size|recompile)_limit$")
_Choice = tuple[Value, tree.Node | None]
_Held = TypeVar("_Held")


class Dynamo:
    def __init__(self, host: SiteFinder) -> None:
        self.host = host
        self.config: dict[str, object] = {}
        self.marked: list[tuple[str, str]] = []  # such as ("allow_in_graph", "path::name")
        self.chosen: dict[str, _Choice] = {}  # the "default" backend, and the "forced" one
        self.registered: dict[str, Value] = {}
        self.inline_flags: list[tree.Node] = []  # where INLINE is turned off
        self.freezes = False  # Inductor's flag, under which Dynamo leaves weights in the graph
        self.epoch = 0  # how often it has been reset
        self.is_changed = False  # by this run itself
        self._inherited: dict[str, _Choice] | None = None
        self._read: set[Module] = set()  # for their registrations

    def call(self, name: str, call: Call) -> Value | None:
        """One of the functions that change this state; None for any other."""
        ev, first, node = self.host.ev, call.get(0), call.node
        holder, _, last = name.rpartition(".")
        if holder in _CONFIGS and last == "patch":
            return self._patch(call)
        if holder.rpartition(".")[0] in _CONFIGS and last in ("add", "update", "append", "extend"):
            self.assign(holder, Outside(), node)  # a setting that is a collection
            return NONE
        if last in ("object", "patch", "setattr") and name.startswith(("unittest", "mock", "<")):
            return self._mock(call)
        if not name.startswith(("torch._dynamo", "torch.compiler")):
            return self._gradients(name, call)
        if last in REGISTRARS:
            return self._register(call)
        if last in ("set_default_backend", "set_stance"):
            is_default = last == "set_default_backend"
            place = (0, "backend") if is_default else (None, "force_backend")
            choice = call.get(*place), written_argument(node, *place)
            return self._scoped(self.chosen, {"default" if is_default else "forced": choice})
        if last in MARKERS and call.args:
            for each in contents([first.forced(ev)]):
                if isinstance(each := self.host.wrapped.get(each, each), (Func, Class)):
                    home = subject_of(each)
                    self.marked.append((last, f"{home.path}::{home.name}"))
                elif isinstance(each, Ext):
                    self.marked.append((last, each.name))
            return first
        if last.startswith(("mark_", "maybe_mark_")):
            is_guarded = constant(ev, call.get(1, "guard")) is True
            for _, each in options_of(first.forced(ev)):
                marks(each).append("mark_dynamic" if last in MARKS_DYNAMIC else last)
                marks(each).extend(["guard"] * (is_guarded and "address" in last))
        elif last == "reset":
            self.epoch += 1
        else:
            return None
        return NONE

    def _gradients(self, name: str, call: Call) -> Value | None:
        if name in ("torch.no_grad", "torch.inference_mode", "torch.enable_grad"):
            changes: dict[str, object] = {"grad_enabled": name == "torch.enable_grad"}
            return (
                call.args[0]
                if call.args and not isinstance(call.args[0], Const)
                else Scoped(around=lambda run: self.within(changes, run))
            )
        if name.endswith((".autocast", ".set_default_dtype")):
            return self._scoped(self.config, {"autocast": self._plain(TRUE)})
        if name in ("torch.set_grad_enabled", "torch.autograd.set_grad_enabled"):
            return self._scoped(self.config, {"grad_enabled": self._plain(call.get(0, "mode"))})
        return None

    def within(self, changes: dict[str, object], run: Callable[[], object]) -> None:
        before = {name: self.config[name] for name in changes if name in self.config}
        self.config.update(changes)
        try:
            run()
        finally:
            _restore(self.config, changes, before)

    def _scoped(self, state: dict[str, _Held], changes: dict[str, _Held]) -> Value:
        """Make a change that lasts, unless the result is used in a `with`."""
        self.choices()
        before = {name: state[name] for name in changes if name in state}
        state.update(changes)
        self.is_changed |= not all(map(_LEADS_NOWHERE.search, changes))

        def around(run: Callable[[], None]) -> None:
            run()
            _restore(state, changes, before)

        return Scoped(around=around)

    def _plain(self, value: Value) -> object:
        found = self.host.ev.narrow(value.forced(self.host.ev))
        return found.value if isinstance(found, Const) else UNKNOWN

    def assign(self, dotted: str, value: Value, node: tree.Node) -> Value:
        if dotted == "torch._inductor.config.freezing":
            self.freezes = self._plain(value) is not False
        holder, _, name = dotted.rpartition(".")
        return self._change({name: value}, node) if holder in _CONFIGS else Outside()

    def _change(self, changes: dict[str, Value], node: tree.Node) -> Value:
        plain = {name: self._plain(value) for name, value in changes.items()}
        if plain.get(INLINE, True) in (False, 0) and not self.host.is_under_version_test:
            spelt = (
                e
                for e in tree.walk(node)
                if INLINE in (getattr(e, "name", 0), getattr(e, "value", 0))
            )
            self.inline_flags.append(next(spelt, node))
        return self._scoped(self.config, plain)

    def _patch(self, call: Call) -> Value:
        """`config.patch(name=value)`, `patch("name", value)` or `patch({"name": value})`."""
        ev, changes = self.host.ev, dict(call.keywords)
        if isinstance(first := call.get(0).forced(ev), Map):
            changes |= {str(key): value for key, value in first.held(ev).items()}
        elif len(call.args) > 1:
            changes[str(constant(ev, first))] = call.args[1]
        return self._change(changes, call.node)

    def _mock(self, call: Call) -> Value | None:
        """`patch.object(config, "name", value)` or `patch("torch._dynamo.config.name", value)`."""
        first, ev = call.get(0), self.host.ev
        if isinstance(first, Ext) and first.name in _CONFIGS:
            return self.assign(f"{first.name}.{constant(ev, call.get(1))}", call.get(2), call.node)
        if isinstance(first, Const) and str(first.value).startswith(_CONFIGS):
            return self.assign(first.value, call.get(1, "new"), call.node)
        return None

    def _register(self, call: Call) -> Value:
        backend, ev = call.get(0, "compiler_fn"), self.host.ev
        if backend is NONE:
            return Native(
                lambda inner: self._register(call.with_args([inner.get(0), *call.args[1:]]))
            )
        name = constant(ev, call.get(1, "name"))
        for _, each in options_of(backend.forced(ev)):
            self.registered[str(name or backends.describe(self.host, each).name)] = each
        return backend

    # What other files of the project have done

    def registration(self, name: str) -> Value | None:
        """The project's own backend of this name."""
        host = self.host
        if name not in self.registered:
            for entry in host.setup.published:
                if entry.name == name:
                    return backends.load(host, entry)
        # A name that is spelt in a file is most likely registered there.
        modules = [] if name in self.registered else self._modules(host.setup.registrars)
        for module in sorted(modules, key=lambda each: name not in each.source.text):
            if module not in self._read:
                self._read.add(module)
                with self._elsewhere():
                    pieces = host.ev.search(_having, (module, REGISTRARS))
                    top_level.run_registrations(host, module, pieces)
            if name in self.registered:
                break
        return self.registered.get(name)

    def choices(self) -> dict[str, _Choice]:
        """The backends that are chosen, once the top level of related modules has had its say."""
        host = self.host
        if self._inherited is None:
            self._inherited = {}
            own, self.chosen, self.config = (self.chosen, self.config), {}, {}
            for module in self._modules(host.setup.configurers):
                is_home = module is host.home
                if not host.is_script if is_home else _are_related(host.ev, host.home, module):
                    pieces = host.ev.search(_having, (module, (*SETTINGS, "config")))
                    with self._elsewhere():
                        top_level.run_top_level(
                            host, module, [p for p in pieces if p.parent is None and not p.name]
                        )
            self._inherited, inherited = self.chosen, self.config
            self.chosen, self.config = own
            self.config.update(inherited | self.config)
        return self._inherited | self.chosen

    @contextmanager
    def _elsewhere(self) -> Iterator[None]:
        """What another file's code compiles or flags is reported when that file is surveyed."""
        host = self.host
        saved = host.compiled, host.exports, self.inline_flags, self.is_changed
        host.compiled, host.exports, self.inline_flags = [], [], []
        try:
            yield
        finally:
            host.compiled, host.exports, self.inline_flags, self.is_changed = saved

    def _modules(self, paths: Iterable[str]) -> list[Module]:
        modules = []
        for path in paths:
            self.host.ev.resolver.loader.probe(self.host.home, path)
            try:
                modules.append(self.host.ev.resolver.loader.file(path))
            except Unreadable:  # reported when that file is checked
                continue
        return modules


def _restore(state: dict[str, _Held], changed: Iterable[str], before: dict[str, _Held]) -> None:
    for name in changed:
        state.pop(name, None)
    state.update(before)


def _having(sought: tuple[Module, tuple[str, ...]]) -> list[Piece]:
    module, words = sought
    pieces = flatten(module.outline.pieces)
    return [p for p in pieces if p.kind != "import" and any(word in p.code for word in words)]


def _are_related(ev: Machine, home: Module, other: Module) -> bool:
    """Whether either module imports the other, going by their names."""

    def imports(a: Module, b: Module) -> bool:
        return not ev.search(_imported_words, a).isdisjoint(b.name.split("."))

    is_package = other.is_package and home.name.startswith(f"{other.name}.")
    return is_package or imports(home, other) or imports(other, home)


def _imported_words(module: Module) -> set[str]:
    pieces = (each for each in flatten(module.outline.pieces) if each.kind == "import")
    return {word for piece in pieces for word in re.findall(r"\w+", piece.code)}


def written_argument(node: tree.Node, position: int | None, keyword: str) -> tree.Node | None:
    """The expression that a call spells out for one of its arguments."""
    if not isinstance(node, tree.Call):
        return None
    written = [each.value for each in node.keywords if each.name == keyword]
    written += node.args[position : position + 1] if position is not None else []
    return next((each for each in written if not isinstance(each, tree.Starred)), None)
