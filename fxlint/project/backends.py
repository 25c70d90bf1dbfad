"""Tell what a backend is, and run it as Dynamo would."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from fxlint.names.modules import External
from fxlint.project import attributes, positions, registry
from fxlint.project.capture import Capture, Graph, Item, Output
from fxlint.project.compiled import Backend, Compiled
from fxlint.project.values import (
    NONE,
    Arguments,
    Class,
    Const,
    Function,
    Instance,
    Many,
    Opaque,
    Partial,
    Seq,
    Value,
    constant,
    contents,
    is_open,
    options,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

MAX_COMPILATIONS = 4
_ORDERED, _LOWERED = "<declared_order>", "<aot_autograd>"
_AOT_MODULES = ("aot_module_simplified", "aot_module")
_COMPILER_KEYWORDS: dict[str, Literal["forward", "backward"]] = {
    "fw_compiler": "forward",
    "inference_compiler": "forward",
    "bw_compiler": "backward",
}


def call(flow: Flow, name: str, arguments: Arguments) -> Value | None:
    """The library functions that make a backend of another, and the backends that they make."""
    last, first, node = name.rpartition(".")[2], arguments.get(0), arguments.node
    if last == "declared_order" and (inner := arguments.get(0, "backend")):
        return Partial(External(_ORDERED), Arguments(node, [inner]))
    if last == "aot_autograd":
        return Partial(External(_LOWERED), arguments)
    if last == "lookup_backend" and first:
        return choose(flow, first, None)[0].value or External("torch._inductor.compile")
    if last in ("make_boxed_func", "make_boxed_compiler") and first:
        return first if last == "make_boxed_compiler" else Partial(External("<boxed>"), arguments)
    if name == "<boxed>" and first:
        box = arguments.get(1)
        return flow.call(first, Arguments(node, getattr(box, "items", [])), always=True)
    if name == _ORDERED and first:
        if isinstance(graph := arguments.get(1), Graph):
            graph.capture.ordered = True
        inner = choose(flow, first, None)[0].value
        return flow.call(inner, Arguments(node, arguments.positional[1:]), True) if inner else NONE
    if (name == _LOWERED or last in _AOT_MODULES) and isinstance(first, Graph):
        return _lower(flow, first, arguments, 1 if last == "aot_module" else 2)
    return None


def _lower(flow: Flow, graph: Graph, arguments: Arguments, position: int) -> Value:
    """AOTAutograd hands graphs of its own to each compiler."""
    outer = graph.capture
    for offset, (keyword, stage) in enumerate(_COMPILER_KEYWORDS.items()):
        spot = {0: position, 2: position + 1}.get(offset)
        if compiler := arguments.get(spot, keyword):
            capture = Capture(outer.compiled, outer.call, outer.earlier, outer.config)
            capture.ordered, capture.screened, capture.lowered = (
                outer.ordered,
                outer.screened,
                stage,
            )
            run(flow, compiler, capture, arguments.node)
    return graph


def choose(flow: Flow, given: Value | None, written: tree.Node | None) -> list[Backend]:
    """The backends that a compile site may use."""
    chosen = registry.inherit(flow) | flow.dynamo.chosen
    if chosen.get("forced", (NONE,))[0] != NONE:
        given, written = chosen["forced"]
    elif given is None or given == NONE:
        given, written = chosen.get("default", (NONE, None))
    found = [describe(flow, each) for each in options(flow.force(given))]
    # Wrapping a variable that holds several backends would wrap torch's own too, which is fine.
    return [replace(each, node=written) for each in found]


def describe(flow: Flow, value: Value) -> Backend:
    backend = _describe(flow, value)
    safe = registry.is_safe(flow, backend.name, value)
    return replace(backend, exposure="safe", value=None) if safe else backend


def _describe(flow: Flow, value: Value) -> Backend:
    match value:
        case Const(None):
            return Backend("inductor", "safe")
        case Const(str() as name):
            found = flow.dynamo.registered.get(name) or registry.find(flow, name)
            if found is None or isinstance(found, Const):
                return Backend(name, "unknown")
            return replace(describe(flow, found), name=name)
        case Function():
            lambda_ = value.name.startswith("<lambda")
            name = "lambda" if lambda_ else value.name.rpartition(".")[2]
            return Backend(name, "custom", value, f"{value.scope.module.path}:{value.name}")
        case Instance(cls=Class() as cls):
            name = cls.name.rpartition(".")[2]
            return Backend(name, "custom", value, f"{cls.scope.module.path}:{cls.name}")
        case Class():
            return Backend(value.name, "custom", value, f"{value.scope.module.path}:{value.name}")
        case Instance():
            return Backend("a recorder of torch's", "safe", value)
        case Partial(function=External(name)) if name in (_ORDERED, _LOWERED):
            given = value.given.get(0, *_COMPILER_KEYWORDS) or NONE
            inner = describe(flow, options(flow.force(given))[0])
            exposure = "safe" if name == _ORDERED else inner.exposure
            runs = value if inner.value else None
            return Backend(f"{name[1:-1]}({inner.name})", exposure, runs, inner.place)
        case Partial():
            inner = describe(flow, options(flow.force(value.function))[0])
            return replace(inner, value=value if inner.value else None)
        case External(name) | Opaque(maker=str() as name):
            return Backend(name, "unknown")
    name = value.name if isinstance(value, Opaque) and value.name else "an unknown backend"
    return Backend(name, "unknown", open=is_open(value))


def call_compiled(flow: Flow, compiled: Compiled, arguments: Arguments) -> Value:
    dynamo, function = flow.dynamo, compiled.function
    if "forced" in dynamo.chosen and compiled.original:
        forced = choose(flow, None, None)[0]
        if dynamo.chosen["forced"][0] != NONE and forced.place != compiled.backend.place:
            compiled = replace(compiled, backend=forced, calls=[], captures=[])
            dynamo.compiled.append(compiled)
    if function and function.owner and not compiled.instance and arguments.positional:
        # A decorated method learns its instance only now.
        receiver, *rest = arguments.positional
        if isinstance(receiver, Instance):
            compiled = replace(compiled, instance=receiver, calls=[], captures=[])
            dynamo.compiled.append(compiled)
            arguments = Arguments(arguments.node, rest, arguments.keywords)
    if compiled.given:
        arguments = Partial(NONE, compiled.given).merged(arguments)
    compiled.epoch = dynamo.epoch
    compiled.repeated |= bool(flow.loops)
    if compiled.backend.value:
        arguments = worked_out(flow, arguments)
        calls = (call for each in peers(dynamo.compiled, compiled) for call in each.calls)
        earlier = next((c for c in calls if _differ(_sizes(c), _sizes(arguments))), None)
        known = [_guards(each.call) for each in compiled.captures if each.earlier or not earlier]
        if _guards(arguments) not in known and len(compiled.captures) < MAX_COMPILATIONS:
            compile_graph(flow, compiled, arguments, earlier)
    compiled.calls.append(arguments)
    return Opaque(arguments.node, tensor=True)


def worked_out(flow: Flow, arguments: Arguments) -> Arguments:
    positional: list[Value | Many] = []
    for each in arguments.positional:
        if not isinstance(each, Many):
            positional.append(flow.force(each))
        elif each.source and isinstance(source := flow.force(each.source), Seq):
            positional += source.items
        else:
            positional.append(each)
    keywords = {name: flow.force(value) for name, value in arguments.keywords.items()}
    return Arguments(arguments.node, positional, keywords)


def peers(everything: list[Compiled], compiled: Compiled) -> list[Compiled]:
    """Those that share Dynamo's cache entries with one, itself included."""

    def code(each: Compiled) -> object:
        return each.function.definition if each.function else getattr(each.original, "maker", each)

    return [
        other
        for other in everything
        if other is compiled
        or (
            code(other) == code(compiled)
            and other.epoch == compiled.epoch
            and _same(other.backend.value, compiled.backend.value)
        )
    ]


def _same(a: Value | None, b: Value | None) -> bool:
    if isinstance(a, Partial) and isinstance(b, Partial):  # two bound methods are equal
        return a.function == b.function and a.given.values() == b.given.values()
    return a == b


def _sizes(arguments: Arguments) -> list[object]:
    """Each argument's shape, or value if it is an int; None where it is not known."""
    return [
        each.shape if isinstance(each, Opaque) else constant(each)
        for each in contents(arguments.values())
        if isinstance(each, Opaque) or type(constant(each)) is int
    ]


def _guards(arguments: Arguments | None) -> list[object]:
    """What makes Dynamo compile again, sizes apart: other constants, or other arguments."""
    given = contents(arguments.values()) if arguments else ()
    return [
        each if isinstance(each, Const) and type(each.value) is not int else None for each in given
    ]


def _differ(a: list[object], b: list[object]) -> bool:
    return any(None not in pair and pair[0] != pair[1] for pair in zip(a, b, strict=False))


def sizes_fixed(calls: list[Arguments]) -> bool:
    """Whether the calls are known to agree in every size."""
    first = calls[0]
    return all(
        call.values() == first.values()
        or (None not in _sizes(call) and _sizes(call) == _sizes(first))
        for call in calls
    )


def compile_graph(
    flow: Flow, compiled: Compiled, call: Arguments | None = None, earlier: Arguments | None = None
) -> None:
    backend = compiled.backend.value
    if backend and not flow.dynamo.compiling and not flow.dynamo.running:
        capture = Capture(compiled, call, earlier, dict(flow.dynamo.config))
        compiled.captures.append(capture)
        run(flow, backend, capture, compiled.node)


def run(flow: Flow, backend: Value, capture: Capture, node: tree.Node) -> None:
    """Call a backend, and then what it returns."""
    dynamo = flow.dynamo
    dynamo.captures.append(capture)
    saved = dynamo.compiling, dynamo.running, flow.protected, flow.loops
    dynamo.compiling, dynamo.running, flow.protected, flow.loops = capture, None, 0, []
    examples = positions.all_inputs(Item(capture, "example"))
    examples.depth = flow.depth
    result = flow.force(
        flow.call(backend, Arguments(node, [Graph(capture), examples]), always=True)
    )
    dynamo.compiling, dynamo.running = None, capture
    for each in options(result):
        given = positions.all_inputs(Item(capture, "runtime"))
        # What a partial of the graph is given is to blame, rather than Dynamo's call.
        at = each.given.node if isinstance(each, Partial) else node
        arguments = Arguments(at, [given] if _is_boxed(flow, each) else given.items)
        _note_unwrapped(options(flow.call(each, arguments, always=True)))
    capture.finished = True
    dynamo.compiling, dynamo.running, flow.protected, flow.loops = saved


def _note_unwrapped(results: tuple[Value, ...]) -> None:
    # Code that may wrap the output again is taken to know when it must.
    singles = [each for each in results if isinstance(each, Seq) and len(each.items) == 1]
    wrapped = list(contents(singles))
    for each in results:
        if isinstance(each, Output) and each.node and each not in wrapped:
            each.capture.unwrapped.append(each.node)


def _is_boxed(flow: Flow, value: Value) -> bool:
    """Whether a callable takes its inputs as one list."""
    if isinstance(value, Partial) and value.function == External("<boxed>"):
        return True
    if isinstance(value, Instance):
        attributes.initialise(flow, value)
        if value.cls and attributes.member(flow, value.cls, "_boxed_call"):
            return True
    return isinstance(value, (Function, Partial, Instance)) and "_boxed_call" in value.attributes
