"""The host for a run from one root: that of `consumers`, with the ways into Dynamo added."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import replace

from fxlint.consumers import data, running, torch_calls
from fxlint.consumers.graphs import Graph
from fxlint.consumers.host import Follower
from fxlint.consumers.outside import Outside
from fxlint.consumers.search import contents
from fxlint.evaluator import statements
from fxlint.evaluator.calls import Call, Native, Partial
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import UNLIKELY, Condition
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.machine import Machine
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.values import NONE, Const, Ext, Value
from fxlint.names.modules import Module
from fxlint.names.resolve import Defined, Resolver
from fxlint.sites import (
    backends,
    calling,
    compiling,
    describe,
    exports,
    fixtures,
    hosted,
    parts,
    refusals,
    registries,
    stores,
    swaps,
    switches,
    ties,
    unseen,
    workers,
    wrappers,
)
from fxlint.sites.compiled import Compiled, subject_of
from fxlint.sites.compiling import COMPILERS, Compiler
from fxlint.sites.dynamo import Dynamo
from fxlint.sites.exports import Export, ExportedGraph
from fxlint.sites.frameworks import Framework, framework
from fxlint.sites.setup import Setup
from fxlint.sites.sharing import Runs
from fxlint.sites.words import Words, lead_to
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece

_READ_FIELDS = frozenset({"dataclasses.asdict", "dataclasses.replace", "builtins.vars"})
_NO_SET_UP = ("_", "save", "push", "load", "print", "generate", "forward", "compile", "zero_grad")


class SiteFinder(Follower):
    def __init__(
        self, resolver: Resolver, home: Module, words: Words, setup: Setup, runs: Runs
    ) -> None:
        super().__init__()
        Machine(self, resolver, home, "3.11")
        self.home, self.words, self.setup, self.runs = home, words, setup, runs
        self.statement = tree.Node(home.outline.pieces[0], 0, 0)
        self.dynamo = Dynamo(self)
        self.site_arguments: dict[Hashable, Value] = {}  # as `plumbing` tells them apart
        self.switches: dict[Hashable, Value] = {}  # likewise, the options that guard a site
        self.tested_options: set[Value] = set()  # put-off calls' results, worked out for a guard
        self.missed: list[tree.Node] = []  # the calls that may decide one, but were put off
        self.refused: set[Condition] = set()  # where the code has raised or left
        self.impossible: list[Condition] = []  # where a test was guessed against the facts
        self.carrying: set[Hashable] = set()  # loops whose rounds leave something for the next
        self.can_fail = False  # a site or an export can fail a gate: here, or in an earlier root
        self.has_settled = False  # before that was known, another site was passed over
        self.is_script = False  # the home module is run from its top
        self.root: Piece | None = None  # the definition that is run, unless it is a script
        self.callers_choose = False  # the root's callers may pass another backend
        self.chosen_by: set[str] = set()  # attributes that decide a site, if a subclass sets them
        self.compiled: list[Compiled] = []
        self.lowered: list[backends.Lowered] = []
        self.exports: list[Export] = []
        self.reached_sites: set[tree.Node] = set()
        self.plain_calls: list[tuple[Func, Call]] = []  # of functions that are compiled too
        self.nested: list[Func] = []  # the functions that others have defined
        self.made: dict[Hashable, Compiled] = {}
        self.is_traced = False  # the code is a compiled function's, followed for a graph's call
        self.in_wrappers: list[Value] = []  # what was given to one of `wrappers.TRANSPARENT`
        self.swapped_classes: set[Value] = set()  # those that were given another `forward`
        self.keys: dict[Value, str] = {}  # under which the values of a dict were held

    def is_marked(self, code: tree.Node | Piece) -> bool:
        return bool(self.words.found_in(code))

    def is_lead(self, name: str) -> bool:
        return name in self.words.names

    def leads_there(self, function: Func) -> bool:
        return lead_to(function.module, function.node.piece.qualified_name) in self.words.leads

    def lead_methods(self, values: Sequence[Value]) -> set[str]:
        if self.usage or not self.words.methods:
            return set()
        given = contents(getattr(each, "original", None) or each for each in values)
        bases = (base for each in given if isinstance(each, Instance) for base in each.cls.order)
        classes = {lead_to(each.module, each.name) for each in bases if isinstance(each, Class)}
        return {name for cls, name in self.words.methods if cls in classes} if classes else set()

    def leads_on(self, value: Value) -> bool:
        if isinstance(value, Compiled):
            return bool(value.backend.value) or not (value.calls or value.is_settled)
        if isinstance(value, Func) and self.usage is None and self.leads_there(value):
            return True
        if isinstance(value, Ext):
            return value.name in COMPILERS
        return isinstance(value, (Compiler, Export, ExportedGraph)) or super().leads_on(value)

    def is_switch(self, test: tree.Expr) -> bool:
        is_shared = super().is_switch(test) or switches.reads_shared_options(self.ev, test)
        return is_shared or unseen.is_switch(self, test)

    def is_plain_call(self, function: Func, call: Call) -> bool:
        if any(each.function and each.function.node is function.node for each in self.compiled):
            self.plain_calls.append((function, call))
            return True
        return super().is_plain_call(function, call)

    def loaded_model(self, cls: Class, call: Call) -> Value:
        model = super().loaded_model(cls, call)
        if isinstance(model, Instance):
            # The method may be reached through a decorator's wrapper.
            calls = (replace(call, node=node) for node in (call.node, *reversed(self.callers)))
            written = next((each for each in calls if "from_" in describe.method_name(each)), call)
            model.facts["recipe"] = describe.loading(self, subject_of(cls), written)
        return model

    def run_function(self, function: Func, call: Call) -> Value:
        with refusals.lapsing(self):
            return self._run_in_its_mode(function, call)

    def _run_in_its_mode(self, function: Func, call: Call) -> Value:
        heads = (
            tree.dotted(getattr(each, "func", each)) or [""] for each in function.node.decorators
        )
        if not any(names[-1] in ("no_grad", "inference_mode") for names in heads):
            return super().run_function(function, call)
        results: list[Value] = []
        run = super().run_function
        self.dynamo.within({"grad_enabled": False}, lambda: results.append(run(function, call)))
        return results[0]

    # Hooks of the evaluator

    def global_value(self, module: Module, name: str, work: Callable[[], Value]) -> Value:
        def in_full() -> Value:
            value = work()
            if isinstance(value, Ext) and value.name == f"{module.name}.{name}":
                return self._made_on_demand(module, name) or value
            if value == Ext(name):
                imports = (each for p in module.bindings.get(name, ()) for each in p.imports)
                own = next((each for each in imports if each.name == name), None)
                return (own and self._imported_on_demand(module, own)) or value
            if self.usage is None:
                registries.fill(self, module, name, value)
            return value

        return super().global_value(module, name, in_full)

    def local_import(self, imported: tree.Imported, work: Callable[[], Value]) -> Value:
        module = self.ev.frame.module

        def in_full() -> Value:
            is_missing = (value := work()) == Ext(imported.name)
            return (is_missing and self._imported_on_demand(module, imported)) or value

        return super().local_import(imported, in_full)

    def _imported_on_demand(self, module: Module, imported: tree.Imported) -> Value | None:
        origin = self.ev.resolver.loader.find(module, imported.module, imported.level)
        name = imported.attribute
        return self._made_on_demand(origin, name) if name and isinstance(origin, Module) else None

    def _made_on_demand(self, module: Module, name: str) -> Value | None:
        """What a module's own `__getattr__` gives for a name."""
        if "__getattr__" not in module.bindings:
            return None
        hook = self.ev.load_global(module, "__getattr__")
        found = self.work_out(
            lambda: self.insist(hook, Call(self.statement, [Const(name)])), Outside()
        )
        return found if isinstance(found, (Func, Class, Instance)) else None

    def fallback(self, imported: Value, other: Value) -> Value:
        """Either may be the backend, so both are kept."""
        is_own = isinstance(imported, Ext) and not imported.name.startswith("torch.")
        if self.usage is None and is_own and other.type_name in ("str", "function"):
            return self.ev.pick([other, imported], self.statement)
        return other

    def either_branch(self, block: Piece, tried: Value, handled: Value) -> Value | None:
        if self.usage or not {tried.type_name, handled.type_name} <= {"str", "function"}:
            return None
        ev, node = self.ev, tree.Node(block, 0, 0)
        fails = ev.memo.setdefault((block, "fails"), Outside()).truth(ev, node)
        return ev.join([(ev.conditions.negate(fails), tried), (fails, handled)])

    def may_raise(self, node: tree.Try) -> Condition:
        # A handler may call the graph, or choose another backend.
        if self.usage is None and (self.has_kept_graph or self.may_fail_to_import(node)):
            return self.ev.unknown(node.handlers[0], UNLIKELY)
        return super().may_raise(node)

    def raises(self, error: Value, node: tree.Node, again: bool) -> bool:
        refusals.note_error(self, node)
        return super().raises(error, node, again)

    def attempt(self, node: tree.Try, run: Callable[[], Value]) -> None:
        with refusals.lapsing(self) if any(map(self.is_marked, node.final)) else nullcontext():
            super().attempt(node, run)

    def takes_over(self, node: tree.Stmt) -> bool:
        function = self.ev.frame.function
        if isinstance(node, tree.If) and function and function.node.piece is not self.root:
            switches.work_out(self, node)
        if isinstance(node, tree.For) and self.usage is None and ties.carries_over(self.ev, node):
            self.carrying.add(node)
        if function and fixtures.is_teardown(function.node, node):
            return True
        if not isinstance(node, tree.With):
            return super().takes_over(node)
        with refusals.lapsing(self):
            if not super().takes_over(node):
                statements.run(self.ev, node)
        return True

    def storing(self, name: str, value: Value, outer: bool, node: tree.Node) -> Value:
        if isinstance(value, Func) and value.node is node:
            self.nested.append(value)
        return super().storing(name, value, outer, node)

    def setting(self, holder: Value, name: str, value: Value, node: tree.Node) -> Value:
        frame = self.ev.frame
        unseen.note_store(self, holder, name)
        is_own = (
            frame.function and frame.function.owner and holder in [*frame.variables.values()][:1]
        )
        if isinstance(holder, Instance) and not is_own and not self._is_in_model(node):
            stores.add(self.ev, holder, name, value)
        if name == "forward":
            swaps.note_store(self, holder, value, node)
        if isinstance(holder, Outside) and holder.parent:
            hosted.given_settings(self, holder.parent[0], name, value)
            if not self._is_in_model(node):
                stores.note(self.ev, holder, name, value)
        return super().setting(holder, name, value, node)

    def is_of_external(self, value: Value, kind: Ext, node: tree.Node) -> Condition | None:
        is_asked = kind.name.endswith(f".{wrappers.OPTIMIZED}")
        return wrappers.is_optimized(self, value, kind, node) if is_asked else None

    def set_external(self, name: str, value: Value, node: tree.Node) -> None:
        if name in COMPILERS and isinstance(value, Partial) and "backend" in value.keywords:
            # Other sites are not checked with this backend, so a site of its own says so.
            compiling.compile_model(self, Outside(), Call(node, [], value.keywords))
        self.dynamo.assign(name, value, node)
        self.changing(Outside(), [value], node)

    def calls_method(self, holder: Value, name: str, call: Call) -> None:
        if isinstance(holder, Map) and name == "values":
            self.keys.update((v, key) for key, v in holder.items.items() if isinstance(key, str))

    def unseen(self, param: tree.Parameter, module: Module, call: Call, position: int) -> Value:
        return unseen.parameter(self, param, module)

    def unknown_member(self, instance: Instance, name: str) -> Value:
        is_new = name not in instance.unknowns
        found = super().unknown_member(instance, name)
        if is_new and isinstance(found, Outside):
            found.name, found.work = name, lambda: unseen.attribute(self, instance, name) or found
        return found

    def outside_attribute(self, holder: Outside, name: str, node: tree.Node) -> Value | None:
        if name == "eval" and holder.parent:
            stores.note(self.ev, holder, "eval()", Partial(NONE, [], node=node))
        own = None if holder.imported else self._model_method(holder, name)
        return own or super().outside_attribute(holder, name, node)

    def missing(self, holder: Value, name: str, node: tree.Node) -> Value | None:
        is_model = isinstance(holder, Instance) and (data.is_module(holder) or not holder.complete)
        if name == "module" and wrappers.is_wrapped(self, holder):
            return holder
        own = self._model_method(holder, name) if is_model else None
        return own or hosted.base_method(self, holder, name) or super().missing(holder, name, node)

    def inherited(self, instance: Instance, name: str, member: Value, node: tree.Node) -> Value:
        member = unseen.reassigned(self, instance, name, member)
        return hosted.model_method(self, instance, name) or super().inherited(
            instance, name, member, node
        )

    def reading(self, instance: Instance, name: str, node: tree.Node) -> None:
        unseen.reassigned(self, instance, name, instance.attrs[name])

    def _model_method(self, model: Value, name: str) -> Value | None:
        if name == "compile":
            return Native(lambda call: compiling.compile_in_place(self, model, call))
        if parts.has(model, name) and self.is_marked(self.statement):
            return Native(lambda call: parts.call(self.ev, model, name, call))
        return hosted.model_method(self, model, name)

    def decorate_external(self, name: str, value: Value, node: tree.Expr) -> Value | None:
        if name == "functools.singledispatch":
            return Native(lambda call: self.call_unknown(Outside(), call))
        if name.startswith(("torch.", "unittest.mock", "fxlint.")) or framework(name):
            return None if self.is_marked(node) or name.startswith("fxlint.") else value
        return super().decorate_external(name, value, node)

    def call(self, callee: Value, call: Call) -> Value:
        if self.usage is None:
            if (row := self._framework(callee)) and (found := hosted.call(self, row, call)):
                return found
            refusals.note_call(self, callee, call, self._is_statement(call))
            holder = callee.parent[0] if isinstance(callee, Outside) and callee.parent else None
            holder = callee.args[0] if isinstance(callee, Partial) and callee.args else holder
            method = describe.method_name(call) or "_"
            is_set_up = self._is_statement(call) and not method.startswith(_NO_SET_UP)
            if holder and is_set_up and not self._is_in_model(call.node):
                given = Partial(NONE, call.args, call.keywords, node=call.node)
                stores.note(self.ev, holder, f"{method}()", given)
            for name, value in call.keywords.items() if holder else ():
                hosted.given_settings(self, holder or NONE, name, value)
            if isinstance(callee, Outside) and call.args and isinstance(call.args[0], (Ext, Const)):
                step = callee.parent[1] if callee.parent else ""
                self.dynamo.call(f"<fixture>{step}", call)  # as pytest's `monkeypatch.setattr`
            if describe.method_name(call) == "from_config" and call.node is not self._insisted:
                later = Outside(node=call.node, when=self.ev.pc)
                later.work = lambda: describe.chosen_model(self, call) or self.insist(callee, call)
                return later
        elif isinstance(graph := call.get(0), Graph) and backends.is_trusted(self, callee):
            return graph
        return super().call(callee, call)

    def _is_in_model(self, node: tree.Node) -> bool:
        """What a model's own methods do, they will do again when the predictor builds it."""
        if (cls := node.piece.owner) is None:
            return False
        defined = Defined(self.ev.resolver.loader.of(cls), cls, cls.name)
        return data.is_module(self.ev.from_symbol(defined))

    def _framework(self, callee: Value) -> Framework | None:
        if isinstance(callee, Outside) and callee.is_global and not callee.imported:
            pieces = self.ev.frame.module.bindings.get(callee.name, ())
            if any(each.kind == "class" and "Trainer" in each.code[:300] for each in pieces):
                callee = callee.forced(self.ev)
        if isinstance(callee, Class):
            bases = (
                b.name if isinstance(b, Ext) else f"{b.module.name}.{b.name}" for b in callee.order
            )
            return next(filter(None, map(framework, bases)), None)
        if isinstance(callee, Func):
            is_home = callee.module.name.partition(".")[0] == self.home.name.partition(".")[0]
            is_plain = callee.owner is None and (callee.node.name.id != "compile" or not is_home)
            return framework(f"{callee.module.name}.{callee.node.name.id}") if is_plain else None
        return framework(
            callee.name if isinstance(callee, Ext) else getattr(callee, "imported", "")
        )

    def call_external(self, name: str, call: Call) -> Value:
        ev, last, first = self.ev, name.rpartition(".")[2], call.get(0)
        if started := workers.call(ev, name, call):
            return started
        if name == "functools.partial" and isinstance(first, Ext) and first.name in COMPILERS:
            call = compiling.with_all_keywords(self, call).with_args(call.args)
        if name in _READ_FIELDS:
            call = call.with_args([each.forced(ev) for each in call.args])
        if not name.startswith(("torch.", "functorch.", "fxlint.", "unittest.", "mock.")):
            return super().call_external(name, call)
        if name in COMPILERS:
            return compiling.enter(self, name, call)
        if self.is_traced and last in ("is_compiling", "is_dynamo_compiling"):
            return Const(True)
        if last == "declared_order":
            return backends.Ordered(call.get(0, "backend"))
        if last == "aot_autograd":
            self.lowered.append(lowered := backends.Lowered(call))
            return lowered
        if last in ("aot_module", "aot_module_simplified") and isinstance(
            graph := ev.narrow(first), Graph
        ):
            return running.lower(ev, graph, call, 1 if last == "aot_module" else 2)
        if last == "lookup_backend":
            return backends.look_up(self, first)
        is_export = name in exports.EXPORTERS and self.usage is None
        if is_export and not isinstance(ev.narrow(first), Graph):
            return exports.enter(self, call, name not in torch_calls.PROGRAMS)
        if last in wrappers.TRANSPARENT and call.args:
            self.in_wrappers.append(first)
            return first
        return self.dynamo.call(name, call) or super().call_external(name, call)

    def call_unknown(self, callee: Value, call: Call, why: str = "cannot be followed") -> Value:
        compiled = callee.facts.get("compiled") if isinstance(callee, Outside) else None
        return self.ev.call(compiled, call) if compiled else super().call_unknown(callee, call, why)

    def call_compiled(self, compiled: Compiled, call: Call) -> Value:
        return calling.call_compiled(self, compiled, call)
