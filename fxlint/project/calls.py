"""Calls: which are followed now, which are put off, and what they return."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.names.modules import External
from fxlint.project import (
    attributes,
    backends,
    binding,
    containers,
    entries,
    graphs,
    inputs,
    library,
    unknown,
)
from fxlint.project.capture import Body, Field, Graph, Item, Output, Tracked
from fxlint.project.compiled import Compiled
from fxlint.project.values import (
    LIKE,
    NONE,
    Arguments,
    Class,
    Const,
    Either,
    Function,
    Instance,
    Many,
    Method,
    Opaque,
    Partial,
    Scope,
    Seq,
    Table,
    Value,
    contents,
    element,
    is_open,
    join,
)
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

MAX_DEPTH = 24
# These make decorators that leave a function's parameters and results as they are.
_WRAPPERS = (".no_grad", ".enable_grad", ".inference_mode", ".autocast", "functools.wraps")


def call(flow: Flow, callee: Value, arguments: Arguments, always: bool) -> Value:
    match callee:
        case Either():
            return _either(flow, callee, arguments, always)
        case Function():
            return _function(flow, callee, arguments, always)
        case Partial():
            return call(flow, callee.function, callee.merged(arguments), always)
        case Class():
            return _construct(flow, callee, arguments)
        case Instance():
            target = callable_of(flow, callee, arguments.node)
            return flow.call(target, arguments, always) if target else Opaque(arguments.node)
        case Compiled():
            return backends.call_compiled(flow, callee, arguments)
        case Graph():
            return graphs.call(flow, callee, arguments)
        case Method():
            return _method(flow, callee.receiver, callee.name, arguments)
        case External():
            return entries.call(flow, callee.name, arguments) or library.call(
                flow, callee.name, arguments
            )
        case Opaque(maker=str() as maker) if maker.endswith(_WRAPPERS) and arguments.positional:
            return element(arguments.positional[0])
        case Opaque() if callee.compute or callee.computed:
            if always or flow.curious or callee.computed or _matter(arguments):
                forced = flow.force(callee)
                if forced is not callee:
                    return flow.call(forced, arguments, always)
            else:
                return _put_off(flow, callee, arguments)
    return unknown.call(flow, None, arguments)


def _either(flow: Flow, callee: Either, arguments: Arguments, always: bool) -> Value:
    candidates = [each for each in callee.options if each != NONE]
    if all(isinstance(each, Method) for each in candidates):  # a test of the input may have chosen
        given = [
            each if isinstance(each, Many) else inputs.anonymous(each)
            for each in arguments.positional
        ]
        arguments = Arguments(arguments.node, given, arguments.keywords)
    return join([flow.call(each, arguments, always) for each in candidates])


def callable_of(flow: Flow, instance: Instance, node: tree.Node) -> Value | None:
    for name in ("__call__", "forward"):
        if name in instance.attributes:
            return instance.attributes[name]
        if instance.cls and (found := attributes.member(flow, instance.cls, name)):
            return attributes.bind(flow, found, instance, node)
    return None


def _put_off(flow: Flow, callee: Value, arguments: Arguments) -> Opaque:
    result = Opaque(arguments.node, is_open(*arguments.values()))
    result.compute = lambda: flow.call(callee, arguments, always=True)
    return result


def _matter(arguments: Arguments) -> bool:
    return any(
        isinstance(each, Tracked)
        or (isinstance(each, Compiled) and each.backend.value is not None)
        or (isinstance(each, External) and each.name in entries.COMPILERS)
        for each in contents(arguments.values())
    )


def _is_hot(flow: Flow, function: Function) -> bool:
    definition = function.definition
    if not isinstance(definition, Piece):
        return function.name.rpartition(".")[2] != "forward"  # it is parsed already
    return function.name in flow.words.leads or flow.words.marks(definition)


def _function(flow: Flow, function: Function, arguments: Arguments, always: bool) -> Value:
    dynamo = flow.dynamo
    if not (dynamo.compiling or dynamo.running):
        dynamo.eager_calls.append((function, arguments))
    # A backend's helper may mark the callable that the backend is about to return.
    always |= bool(dynamo.compiling) and any(isinstance(v, Function) for v in arguments.values())
    if not (always or _matter(arguments) or _is_hot(flow, function) or _may_fetch(flow, function)):
        return _put_off(flow, function, arguments)
    if function.decorated("singledispatch"):  # the body serves only some types
        return unknown.call(flow, None, arguments)
    try:
        node = function.node
    except Unreadable:
        return unknown.call(flow, None, arguments)
    active = sum(f.function is not None and f.function.node is node for f in flow.frames)
    # Late in the budget, the outer functions matter more than the depths of one helper.
    if active > 1 or len(flow.frames) > (MAX_DEPTH if flow.steps < flow.budget // 2 else 5):
        return unknown.call(flow, None, arguments)
    return _enter(flow, function, arguments)


def _may_fetch(flow: Flow, function: Function) -> bool:
    """Once a graph has been stored, a function close by may fetch it from a global."""
    if flow.dynamo.compiling or flow.steps > flow.budget // 4:
        return False
    module = function.scope.module
    return any(
        len(flow.frames) < 4 or module is flow.home or module.path in each.compiled.backend.place
        for each in flow.dynamo.captures
        if each.kept
    )


def _enter(flow: Flow, function: Function, arguments: Arguments) -> Value:
    node, facts = function.node, dict(flow.facts)
    flow.entered.add(node)
    scope = Scope(function.scope.module, function.scope, function.name)
    scope.names.update(binding.bind(flow, function, arguments).items())
    with flow.within(scope, function) as frame:
        frame.yielded = Seq([], flow.depth)
        flow.execute(node.body)
    if len(frame.returned) > 1:
        # What held on the way to the last return does not hold for the caller.
        flow.restore(facts)
    if frame.yielded.items:
        managed = function.decorated("contextmanager") or function.decorated("fixture")
        return element(frame.yielded.items[0]) if managed else frame.yielded
    results = frame.returned if frame.exit else [*frame.returned, NONE]
    return _predicate(arguments, results) or join(results)


def _predicate(arguments: Arguments, results: list[Value]) -> Value | None:
    """A helper that answers True or False about an input is some test of it."""
    items = [each for each in arguments.values() if isinstance(each, Item)]
    if items and Const(True) in results and Const(False) in results:
        return inputs.trusted(items[0])
    return None


def _construct(flow: Flow, cls: Class, arguments: Arguments) -> Value:
    node, first = arguments.node, arguments.get(0)
    if isinstance(first, Graph) and _is_plain_interpreter(flow, cls):
        return first
    made = node if isinstance(node, tree.Call) else None
    instance = Instance(cls, made, pending=arguments, repeated=bool(flow.loops))
    fetching = flow.curious and not flow.dynamo.compiling
    if fetching or _matter(arguments) or cls.name in flow.words.heads:
        attributes.initialise(flow, instance)
    return instance


def _is_plain_interpreter(flow: Flow, cls: Class) -> bool:
    """A subclass of `fx.Interpreter` that binds the inputs, and returns, as the graph does."""
    bases = [base for each in attributes.lineage(flow, cls) for base in each.bases or ()]
    names = {base.name.rpartition(".")[2] for base in bases if isinstance(base, External)}
    changes = ("run", "placeholder", "output", "__call__")
    return "Interpreter" in names and not any(attributes.member(flow, cls, n) for n in changes)


def _method(flow: Flow, receiver: Value, name: str, arguments: Arguments) -> Value:
    node = arguments.node
    match receiver:
        case Seq():
            return containers.sequence_method(flow, receiver, name, arguments)
        case Table():
            return containers.table_method(flow, receiver, name, arguments)
        case Graph() | Body():
            return graphs.method(receiver, name, arguments)
        case Item() | Field():
            return inputs.method(flow, receiver, name, arguments)
        case Output() | Compiled():
            return receiver
        case Class():  # an inherited constructor, such as `from_pretrained`
            return Instance(receiver, pending=attributes.open_arguments(node))
        case Opaque(maker=str() as maker) if maker.startswith("re."):
            pattern = receiver.parts.get("pattern", Opaque()).computed or NONE
            return unknown.call(flow, f"re.{name}", arguments.after(pattern))
        case Instance() | Opaque():
            return _module_method(flow, receiver, name, arguments)
    return Opaque(node)


def _module_method(flow: Flow, module: Instance | Opaque, name: str, arguments: Arguments) -> Value:
    if name == "compile":
        return entries.compile_in_place(flow, module, arguments)
    if name in ("add_module", "register_module"):
        return library.call(flow, "setattr", arguments.after(module))
    if name in graphs.WEIGHT_LISTS:
        return Seq([Many(Opaque(), origin="module")])
    if name in ("children", "modules"):
        forced = flow.force(module)
        if not isinstance(forced, Instance):
            return Opaque(arguments.node, is_open(module))
        attributes.initialise(flow, forced)
        held = contents(forced.attributes.values(), 1)
        return Seq([Many(each) for each in held if isinstance(each, Instance)])
    if isinstance(module, Opaque) and name in ("clone", "detach"):
        return Opaque(arguments.node, module.open, True, module.shape, parent=(module, LIKE))
    return module
