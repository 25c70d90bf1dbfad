"""Globals are worked out only when they are needed, and unseen code may have changed them."""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from fxlint.consumers.budgets import Budgets
from fxlint.consumers.outside import Outside
from fxlint.evaluator import library
from fxlint.evaluator.conditions import Condition
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import Ext, Opaque, Source, Value
from fxlint.names.modules import External, Module
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.syntax.outline import Piece

_READ_AT_ONCE = frozenset({"torch", "functorch", "fxlint", *sys.stdlib_module_names})
_CATCHES_IMPORT = re.compile(r"\b(?:ImportError|ModuleNotFoundError|Exception)\b")


class Globals(Budgets):
    has_kept_graph = False
    _is_eager = False

    def __init__(self) -> None:
        super().__init__()
        self._flags: dict[tree.Node, Condition] = {}

    def is_marked(self, code: tree.Node | Piece) -> bool:
        """Whether some code has a word that may lead to a compile site."""
        return False

    def is_lead(self, name: str) -> bool:
        return False

    def global_value(self, module: Module, name: str, work: Callable[[], Value]) -> Value:
        pieces = module.bindings.get(name, ())
        if not pieces and name in ("__name__", "__file__"):
            return Opaque("number", given=True)
        if module.name in ("fx", "standard") and module.path.endswith(".txt"):
            return Ext("torch.Tensor") if name == "_fx_tensor" else work()
        if not pieces and hasattr(builtins, name):
            return work()
        imports = [each for piece in pieces for each in piece.imports if each.name == name]
        if any(self.is_marked(piece) for piece in pieces if piece.kind != "import"):
            return work()
        is_torch = any(each.module.partition(".")[0] in _READ_AT_ONCE for each in imports)
        if not is_torch and any(piece.clause.startswith("except") for piece in pieces):
            return Outside(name=name, work=lambda: self._at_once(work), is_global=True)
        return work() if self._is_eager else self._maybe_later(name, imports, work)

    def _at_once(self, work: Callable[[], Value]) -> Value:
        """To choose between an import and its fallback, it must be known which can be read."""
        self._is_eager = True
        try:
            return work()
        finally:
            self._is_eager = False

    def may_fail_to_import(self, node: tree.Try) -> bool:
        """Whether it handles the lack of a library that is neither the project's nor Python's."""
        kinds = (each.type.code if each.type else "Exception" for each in node.handlers)
        if not any(map(_CATCHES_IMPORT.search, kinds)):
            return False
        find, module = self.ev.resolver.cautious.imported, self.ev.frame.module
        names = (e for line in node.body if isinstance(line, tree.Import) for e in line.names)
        others = (each for each in names if each.module.partition(".")[0] not in _READ_AT_ONCE)
        return any(isinstance(find(module, each), External) for each in others)

    def fallback(self, imported: Value, other: Value) -> Value:
        return other

    def local_import(self, imported: tree.Imported, work: Callable[[], Value]) -> Value:
        return self._maybe_later(imported.name, [imported], work)

    def _maybe_later(
        self, name: str, imports: list[tree.Imported], work: Callable[[], Value]
    ) -> Value:
        absolute = [each for each in imports if not each.level]
        if self.is_lead(name) or any(e.module.partition(".")[0] in _READ_AT_ONCE for e in absolute):
            return work()
        dotted = [".".join(filter(None, [each.module, each.attribute])) for each in absolute]
        return Outside(name=name, work=work, is_global=True, imported=dotted[0] if dotted else "")

    def reached(self, value: Value, source: Source) -> Value:
        if isinstance(value, Outside) and (value.value or (self.has_kept_graph and not self.usage)):
            return value.forced(self.ev)
        return value

    def changed_global(self, value: Value) -> Value:
        # A list is taken to hold only what this run adds to it.
        return value if isinstance(value, Seq) else library.loosened(value)

    def branches(self, node: tree.If | tree.IfExp, test: Condition) -> Condition:
        """A flag that rules out a compile site is there to be changed, from outside the file."""
        ev = self.ev
        if self.usage or (ev.can(test) and not ev.must(test)):
            return test
        taken, untaken = (node.body, node.orelse) if ev.can(test) else (node.orelse, node.body)
        skipped: list[tree.Node] = [*untaken] if isinstance(untaken, list) else [untaken]
        last = taken[-1] if isinstance(taken, list) and taken else None
        if ev.frame.function and isinstance(last, tree.Return):
            skipped += [each for each in ev.frame.function.node.body if each.start >= node.end]
        if not any(map(self.is_marked, skipped)) or not self.is_switch(node.test):
            return test
        if node not in self._flags:  # it is the same in each round of a loop
            self._flags[node] = ev.unknown(node.test)
        return self._flags[node]

    def is_switch(self, test: tree.Expr) -> bool:
        """Whether a test reads something that unseen code may have changed."""
        frame = self.ev.frame
        names = (each.id for each in tree.walk(test) if isinstance(each, tree.Name))
        bindings = frame.module.bindings
        flags = [name for name in names if name in bindings and not frame.holder(name)]
        return any(bindings[name][0].kind == "statement" for name in flags)
