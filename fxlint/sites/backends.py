"""Tell what a backend is: by its value, or by the name under which it is registered."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from fxlint.consumers import running
from fxlint.consumers.graphs import Graph
from fxlint.consumers.outside import Outside, is_open
from fxlint.evaluator.calls import Call, Partial
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.classes import Class
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import NONE, Const, Ext, Value
from fxlint.names.modules import Module
from fxlint.settings.backends import EntryPoint, installed_backend
from fxlint.sites.compiled import Backend, finder, subject_of
from fxlint.sites.frameworks import WELL_KNOWN
from fxlint.sites.site import UNNAMED

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder
    from fxlint.syntax.tree import Node

BUILT_IN = frozenset(
    {"inductor", "eager", "eager_noexcept", "eager_debug", "pre_dispatch_eager", "cudagraphs", "ts"}
    | {"aot_eager", "aot_eager_decomp_partition", "aot_eager_default_partitioner", "aot_ts"}
    | {"aot_eager_decomp_partition_crossref", "non_leaf_compile_error_TESTING_ONLY"}
)
_IMPORT = re.compile(r"(?m)(?:^|[:;])\s*(?:from\s+(\w+)|import\s([^\n]*))")


@dataclass(eq=False)
class Ordered(Value):
    """`declared_order(backend)`."""

    inner: Value

    def call(self, ev: Machine, call: Call) -> Value:
        if isinstance(graph := call.get(0), Graph):
            graph.usage.ordered = True
        host = finder(ev)
        inner = choose(host, self.inner, None, overrides=False)[0][1].value
        return host.insist(inner, call) if inner else graph


@dataclass(eq=False)
class Lowered(Value):
    """`aot_autograd(fw_compiler=...)`."""

    given: Call
    was_called: bool = False

    @property
    def compiler(self) -> Value:
        keywords = self.given.keywords
        return keywords.get("fw_compiler") or keywords.get("inference_compiler") or NONE

    def call(self, ev: Machine, call: Call) -> Value:
        graph, self.was_called = ev.narrow(call.get(0, "gm")), True

        def lower(each: Value) -> Value:
            return running.lower(ev, each, self.given) if isinstance(each, Graph) else Outside()

        return ev.each(graph, lower)


def choose(
    host: SiteFinder, given: Value | None, written: Node | None, overrides: bool = True
) -> list[tuple[int, Backend]]:
    """The backends that a compile site may use, each with its condition."""
    chosen = host.dynamo.choices() if overrides else {}
    default = chosen.get("default", (NONE, None))
    if chosen.get("forced", (NONE,))[0] is not NONE:
        given, written = chosen["forced"]
    elif given is None or given is NONE:
        given, written = default
    ev = host.ev
    given = ev.narrow(given.forced(ev))
    if not ev.must(passed := ev.where_present(given)):  # as in `**options`, which may lack it
        given = ev.branch(passed, partial(ev.narrow, given), partial(default[0].forced, ev))
    options = options_of(given)
    found = [(where, describe(host, each)) for where, each in options]
    # Wrapping a variable that holds several backends would wrap torch's own too, which is fine.
    return [(where, _written_as(backend, written)) for where, backend in found]


def _written_as(backend: Backend, written: Node | None) -> Backend:
    if written and backend.exposure == "unknown":
        span, text = written.span, written.piece.source.text
        code = text[written.offset : written.offset + written.end - written.start]
        backend = replace(backend, name=code) if span.line == span.end_line else backend
    return replace(backend, node=written)


def look_up(host: SiteFinder, name: Value) -> Value:
    """What `torch._dynamo.lookup_backend` gives."""

    def callable_of(backend: Backend) -> Value:
        if backend.exposure == "exposed":
            return backend.value or Ext(backend.name)
        if backend.exposure == "unknown" and host.usage is None:
            return name
        return backend.value or Ext("torch._inductor.compile")

    chosen = choose(host, name, None, overrides=False)
    return host.ev.join([(where, callable_of(backend)) for where, backend in chosen])


def is_trusted(host: SiteFinder, callee: Value) -> bool:
    """Whether what a backend hands its graph to is a backend that is listed, or well known."""
    if not isinstance(callee, (Ext, Func) if host.setup.safe else Ext):
        return False
    backend = describe(host, callee)
    last = backend.name.rpartition(".")[2]
    is_listed = isinstance(callee, Func) or not {backend.name, last}.isdisjoint(host.setup.safe)
    is_ours = backend.name.partition(".")[0] == host.home.name.partition(".")[0]
    is_compiler = ("backend" in last or "compile" in last) and not is_ours
    return backend.exposure == "safe" and (is_listed or is_compiler)


def describe(host: SiteFinder, value: Value) -> Backend:
    backend = _describe(host, value)
    names = {backend.name, backend.name.rpartition(".")[2]}
    if home := backend.definition:
        module = host.ev.resolver.loader.file(home.path)
        names |= {home.name, f"{module.name}.{home.name}"}
        is_installed = home.path.startswith(host.setup.installed or ("\0",))
        if is_installed and not host.home.path.startswith(host.setup.installed):
            names.add(module.name.partition(".")[0])
            if not names.isdisjoint(WELL_KNOWN):
                return replace(backend, exposure="safe", value=None)
    if backend.exposure != "builtin" and not names.isdisjoint(host.setup.safe):
        return replace(backend, exposure="safe", value=None, lost=None)
    return backend


def _describe(host: SiteFinder, value: Value) -> Backend:
    ev = host.ev
    if isinstance(value, Const):
        return _named(host, str(value.value or "inductor"))
    if isinstance(value, (Func, Class, Instance)):
        own = value.cls if isinstance(value, Instance) else host.wrapped.get(value, value)
        assert isinstance(own, (Func, Class))
        name = own.node.name.id.strip("<>")
        if is_stand_in(own.node) and isinstance(own, Class):
            return Backend("a recorder of torch's", "builtin", value)
        if isinstance(own, Func) and is_stand_in(own.node) and own.closure:  # `make_boxed_compiler`
            compiler = next(iter(own.closure.variables.values())).forced(ev)
            return replace(describe(host, options_of(compiler)[0][1]), value=value)
        return Backend(name, None, value, subject_of(own))
    if isinstance(value, (Ordered, Lowered, Partial)):
        held = value.inner if isinstance(value, Ordered) else getattr(value, "compiler", None)
        held = held or getattr(value, "function", NONE)
        inner = describe(host, options_of(ev.narrow(held.forced(ev)))[0][1])
        inner = replace(inner, value=value if inner.value else None)
        if isinstance(value, Ordered):
            return replace(inner, name=f"declared_order({inner.name})", exposure="safe", lost=None)
        return (
            replace(inner, name=f"aot_autograd({inner.name})")
            if isinstance(value, Lowered)
            else inner
        )
    dotted = value.name if isinstance(value, Ext) else _maker(value)
    package = dotted.partition(".")[0]
    if package in ("torch", "functorch"):
        return Backend(dotted, "builtin")
    if package in WELL_KNOWN:
        return Backend(dotted, "safe")
    if (
        dotted
        and package not in sys.stdlib_module_names
        and (isinstance(value, Ext) or "." in dotted)
        and _is_package(host, package)
    ):
        return Backend(dotted, "exposed", lost=f"the source of `{dotted}` is not found")
    name = getattr(value, "name", "") or UNNAMED
    return Backend(name, "unknown", open=is_open(value), lost="it is chosen at run time")


def _maker(value: Value) -> str:
    """The library's function, or method such as `Session().backend`, that made a backend."""
    if not isinstance(value, Outside):
        return ""
    method = value.facts.get("callee")
    holder, step = method.parent if isinstance(method, Outside) and method.parent else (None, "")
    # Any other method may well be one that reads a name from a file of settings.
    if isinstance(holder, Outside) and holder.maker and ("backend" in step or "compil" in step):
        return holder.maker + step
    return value.maker


def _is_package(host: SiteFinder, name: str) -> bool:
    """Otherwise it is a name that a module which we read makes up, as with a `__getattr__`."""
    return any(name in _imported(each) for each in host.ev.resolver.loader.loaded.values())


def _imported(module: Module) -> set[str]:
    """The words that stand where a package may, in any of its import statements."""
    derived = module.outline.derived
    if _imported not in derived:
        places = ("".join(each) for each in _IMPORT.findall(module.outline.code))
        derived[_imported] = set(re.findall(r"\w+", " ".join(places)))
    words: set[str] = derived[_imported]
    return words


def _named(host: SiteFinder, name: str) -> Backend:
    if name in BUILT_IN:
        return Backend(name, "builtin")
    found = host.dynamo.registration(name)
    if found is None and name not in WELL_KNOWN:
        entry = installed_backend(name, host.setup.installed)
        found = load(host, entry) if entry else None
    if found is not None and not isinstance(found, Const):
        backend = describe(host, options_of(found.forced(host.ev))[0][1])
        if backend.exposure != "unknown":
            return replace(backend, name=name)
    if name in WELL_KNOWN:
        return Backend(name, "safe")
    return Backend(
        name, "exposed", lost=f"no backend called `{name}` is registered in what is read"
    )


def load(host: SiteFinder, entry: EntryPoint) -> Value:
    ev = host.ev
    module = ev.resolver.loader.find(host.home, entry.module)
    if not isinstance(module, Module):
        return Ext(f"{entry.module}.{entry.attribute}")
    first, *rest = entry.attribute.split(".")
    outer, ev.frame = ev.frame, Frame(module)
    value = ev.load_global(module, first)
    for name in rest:
        value = ev.attribute(value, name, host.statement)
    ev.frame = outer
    return value.forced(ev)
