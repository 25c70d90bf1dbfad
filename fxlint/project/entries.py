"""The ways into Dynamo."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.names.modules import External
from fxlint.project import attributes, backends, containers
from fxlint.project.capture import Graph
from fxlint.project.compiled import Backend, Compiled
from fxlint.project.values import (
    NONE,
    Arguments,
    Class,
    Const,
    Function,
    Instance,
    Opaque,
    Partial,
    Seq,
    Table,
    Value,
    constant,
    element,
    join,
    options,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

COMPILE = "torch.compile"
_OPTIMIZERS = frozenset(
    f"torch._dynamo.{module}{name}"
    for module in ("", "eval_frame.")
    for name in ("optimize", "optimize_assert")
)
_EXPLAINERS = frozenset({"torch._dynamo.explain", "torch._dynamo.eval_frame.explain"})
COMPILERS = frozenset({COMPILE, "torch.compiler.compile"}) | _OPTIMIZERS | _EXPLAINERS
_KEYWORDS = frozenset({"backend", "dynamic", "fullgraph", "mode", "options", "disable", "**"})
_RECORDERS = frozenset(
    {"EagerAndRecordGraphs", "AotEagerAndRecordGraphs", "CompileCounterWithBackend"}
)
# Steps of our own, which stand in for the callables that torch returns.
_EXPLAINED, _RECORD = "<explained>", "<record>"


def call(flow: Flow, name: str, arguments: Arguments) -> Value | None:
    """None if the name is not one of Dynamo's."""
    if not name.startswith(("torch.", "functorch.", "fxlint.", "<")):
        return None
    last, first, node = name.rpartition(".")[2], arguments.get(0), arguments.node
    if name in _OPTIMIZERS:
        chosen = {"backend": first} if first else {}
        return Partial(External(COMPILE), Arguments(node, [], _placed(arguments, 0) | chosen))
    if name in _EXPLAINERS and first:
        explained = Partial(External(_EXPLAINED), Arguments(node, [first]))
        rest = Arguments(node, arguments.positional[1:], arguments.keywords)
        return flow.call(explained, rest) if rest.values() else explained
    if name in COMPILERS:
        keywords = _placed(arguments, None)
        model = arguments.get(0, "model")
        if model is None or model == NONE:
            return Partial(External(COMPILE), Arguments(node, [], keywords))
        return compile_value(flow, model, Arguments(node, [], keywords))
    if name == _EXPLAINED and first:
        return _explain(flow, first, arguments)
    if name == _RECORD and isinstance(first, Seq):
        containers.extend(flow, first, arguments.positional[1:2])
        return Opaque()
    if last in _RECORDERS:
        return _recorder(flow, node)
    return _configure(flow, last, arguments) or backends.call(flow, name, arguments)


def _placed(arguments: Arguments, position: int | None) -> dict[str, Value]:
    """The keywords, with a note of the expression that names the backend if it is written here."""
    node, keywords = arguments.node, dict(arguments.keywords)
    if isinstance(node, tree.Call):
        written = [each.value for each in node.keywords if each.name == "backend"]
        if position is not None:
            written += [each for each in node.args[:1] if not isinstance(each, tree.Starred)]
        if written:
            keywords["<written>"] = Opaque(written[0])
    return keywords


def _configure(flow: Flow, name: str, arguments: Arguments) -> Value | None:
    dynamo, first, node = flow.dynamo, arguments.get(0), arguments.node
    match name:
        case "register_backend" | "register_debug_backend" | "register_experimental_backend":
            return _register(flow, arguments)
        case "set_default_backend":
            written = node.args[0] if isinstance(node, tree.Call) and node.args else None
            dynamo.chosen["default"] = (arguments.get(0, "backend") or NONE, written)
        case "set_stance":
            keywords = node.keywords if isinstance(node, tree.Call) else []
            written = next((k.value for k in keywords if k.name == "force_backend"), None)
            dynamo.chosen["forced"] = (arguments.get(None, "force_backend") or NONE, written)
        case "reset":
            dynamo.epoch += 1
        case "mark_dynamic" | "maybe_mark_dynamic" | "mark_unbacked" if first:
            dynamo.marked_dynamic.append(first)
        case "mark_static" if isinstance(first, Opaque):
            first.shape = ()  # none of its sizes can become an input
        case _:
            return None
    return Opaque(node)


def _register(flow: Flow, arguments: Arguments) -> Value:
    backend = arguments.get(0, "compiler_fn")
    if backend is None or backend == NONE:
        return Partial(External("torch._dynamo.register_backend"), arguments)
    name = constant(flow.force(arguments.get(1, "name") or NONE))
    for each in options(flow.force(backend)):
        flow.dynamo.registered[str(name or backends.describe(flow, each).name)] = each
    return backend


def _recorder(flow: Flow, node: tree.Node) -> Instance:
    graphs = Seq([], flow.depth)
    record = Partial(External(_RECORD), Arguments(node, [graphs]))
    return Instance(None, attributes={"graphs": graphs, "__call__": record})


def _explain(flow: Flow, model: Value, arguments: Arguments) -> Value:
    node = arguments.node
    recorder = _recorder(flow, node)
    backend = Backend("explain", "safe", recorder)
    for each in options(flow.force(model)):
        flow.dynamo.epoch += 1
        compiled = _compiled(flow, each, backend, Arguments(node))
        flow.call(compiled, Arguments(node, arguments.positional[1:], arguments.keywords))
    return recorder


def compile_in_place(flow: Flow, module: Instance | Opaque, arguments: Arguments) -> Value:
    """`module.compile()`. Other libraries have methods of that name, with other arguments."""
    if not arguments.positional and _KEYWORDS.issuperset(arguments.keywords):
        settings = Arguments(arguments.node, [], _placed(arguments, None))
        compiled = compile_value(flow, module, settings)
        if isinstance(module, Instance):
            flow.put(module.attributes, "__call__", compiled)
        else:
            module.computed = compiled
    return NONE


def compile_value(flow: Flow, model: Value, settings: Arguments) -> Value:
    keywords = settings.keywords
    if "**" in keywords:
        extra = flow.force(keywords["**"])
        keywords.pop("**")
        if isinstance(extra, Table) and not extra.rest.items:
            keywords |= {str(key): value for key, value in extra.entries.items()}
        else:
            keywords.setdefault("backend", extra if isinstance(extra, Opaque) else Opaque())
    if keywords.get("disable") == Const(True):
        return model
    written = keywords.get("<written>")
    found = backends.choose(flow, keywords.get("backend"), getattr(written, "node", None))
    if flow.setup.exposed_only and all(b.exposure == "safe" and not b.value for b in found):
        return model
    return join(
        _compiled(flow, each, backend, settings)
        for each in options(flow.force(model))
        for backend in found
        if each != NONE
    )


def _compiled(flow: Flow, model: Value, backend: Backend, settings: Arguments) -> Value:
    if isinstance(model, Graph):
        return model
    if isinstance(model, Class):  # every instance's call is compiled
        if forward := attributes.member(flow, model, "forward"):
            model.attributes["forward"] = _compiled(flow, forward, backend, settings)
        return model
    if isinstance(model, Compiled) and model.original:
        model = model.original
    dynamic = constant(flow.force(settings.keywords.get("dynamic", NONE)))
    compiled = Compiled(
        settings.node, model, backend, dynamic if isinstance(dynamic, bool) else None
    )
    compiled.repeated = bool(flow.loops)
    _find_subject(flow, compiled, model)
    flow.dynamo.compiled.append(compiled)
    return compiled


def _find_subject(flow: Flow, compiled: Compiled, model: Value) -> None:
    if isinstance(model, Instance) and model.cls:
        compiled.instance = model
        for name in ("forward", "__call__"):
            if found := attributes.member(flow, model.cls, name):
                function = found.function if isinstance(found, Compiled) else found
                compiled.function = function if isinstance(function, Function) else None
                return
    elif isinstance(model, Function):
        compiled.function = model
    elif isinstance(model, Partial):
        _find_subject(flow, compiled, flow.force(model.function))
        first = element(model.given.positional[0]) if model.given.positional else None
        if isinstance(first, Instance) and compiled.function and compiled.function.owner:
            compiled.instance = first
        else:
            compiled.given = model.given
