"""Attributes of objects, classes and modules."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.names.modules import External, Module, index
from fxlint.names.resolve import Defined, live
from fxlint.project import graphs, inputs, namespaces, settings
from fxlint.project.capture import Body, Field, Graph, Item, Output, Test
from fxlint.project.compiled import Compiled
from fxlint.project.values import (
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
    Super,
    Table,
    Value,
    join,
    options,
)
from fxlint.syntax import tree
from fxlint.syntax.outline import flatten
from fxlint.syntax.source import Unreadable

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

# Methods of nn.Module that return the module.
CHAINED = frozenset(
    {"to", "eval", "train", "cuda", "cpu", "half", "float", "double", "bfloat16"}
    | {"requires_grad_", "to_empty"}
)
_SUBMODULES = frozenset({"children", "modules", "add_module", "register_module"})
_OF_MODULES = CHAINED | graphs.WEIGHT_LISTS | _SUBMODULES | {"compile"}
_OF_TENSORS = inputs.ALIASES | inputs.COPIES


def load(flow: Flow, value: Value, name: str, node: tree.Node) -> Value:
    match value:
        case Either():
            return join(load(flow, each, name, node) for each in value.options if each != NONE)
        case External():
            return External(f"{value.name}.{name}"[:200])
        case Module():
            return namespaces.member(flow, value, name)
        case Instance():
            return _of_instance(flow, value, name, node)
        case Class():
            return _of_class(flow, value, name, node)
        case Super(instance=Instance(cls=Class() as cls)):
            found = member(flow, cls, name, value.after)
            return bind(flow, found, value.instance, node) if found else Opaque(node)
        case Function() | Partial() if name in value.attributes:
            return value.attributes[name]
        case Function() | Opaque() if name == "__code__":
            names = Seq([Many(Opaque(), origin="signature")])
            return Instance(None, attributes={"co_varnames": names})
        case Function() if name == "__name__":
            return Const(value.name.rpartition(".")[2])
        case Function() | Compiled() if name == "__call__":
            return value
        case Compiled(original=original) if original:
            if name in CHAINED:
                return Method(value, name)
            if name in ("forward", "_orig_mod"):
                return value if name == "forward" else original
            return load(flow, original, name, node)
        case Graph() | Body():
            return graphs.attribute(value, name)
        case Item():
            return inputs.attribute(flow, value, name, node)
        case Field():
            return inputs.field_attribute(value, name)
        case Test():
            return Opaque(node)
        case Seq() | Table() | Const():
            return Method(value, name)
        case Output() if name not in ("split", "chunk", "unbind"):
            return Method(value, name)
        case Opaque():
            return _of_opaque(flow, value, name, node)
    return Opaque(node)


def _of_class(flow: Flow, cls: Class, name: str, node: tree.Node) -> Value:
    if found := member(flow, cls, name):
        return bind(flow, found, cls, node)
    if name == "apply" and (forward := member(flow, cls, "forward")):  # of an autograd.Function
        context = [] if member(flow, cls, "setup_context") else [Instance(None)]
        return Partial(forward, Arguments(node, [*context]))
    return Method(cls, name) if name.startswith("from_") else Opaque(node)


def _of_opaque(flow: Flow, value: Opaque, name: str, node: tree.Node) -> Value:
    wanted = name == "compile" or name in flow.words.names
    if wanted and (forced := flow.force(value)) is not value:
        return load(flow, forced, name, node)
    if name in _OF_MODULES or name in _OF_TENSORS or (value.maker or "").startswith("re."):
        return Method(value, name)
    return flow.derive(value, f".{name}", lambda known: load(flow, known, name, node))


def _of_instance(flow: Flow, instance: Instance, name: str, node: tree.Node) -> Value:
    if name == "__class__" and instance.cls:
        return instance.cls
    if flow.curious or name in flow.words.names:
        initialise(flow, instance)
    if name in instance.attributes:
        return instance.attributes[name]
    found = member(flow, instance.cls, name) if instance.cls else None
    if isinstance(found, (Function, Compiled)) or (found and not instance.pending):
        return bind(flow, found, instance, node)
    if name in _OF_MODULES:
        return Method(instance, name)
    if name in ("__call__", "_call_impl"):
        return instance
    part = Opaque(node, parent=(instance, f".{name}"))
    if instance.pending or instance.open:

        def compute() -> Value:
            initialise(flow, instance)
            if instance.attributes.get(name, part) is part:
                instance.attributes.pop(name, None)
                _run_setter(flow, instance, name, node)
            return instance.attributes.get(name, found or part)

        part.compute = compute
    else:
        instance.attributes[name] = part
    return flow.force(part) if flow.curious else part


def _run_setter(flow: Flow, instance: Instance, name: str, node: tree.Node) -> None:
    """Run the method, such as `setup`, that sets an attribute which `__init__` does not."""
    definition = instance.cls.definition if instance.cls else None
    if not isinstance(definition, Defined):
        return
    for piece in flatten(definition.piece.members):
        if piece.kind == "function" and f"self.{name} =" in piece.code and piece.name != "__init__":
            setter = load(flow, instance, piece.name, node)
            flow.call(setter, open_arguments(node), always=True)
            return


def open_arguments(node: tree.Node) -> Arguments:
    """What a caller that we cannot see passes."""
    return Arguments(node, [Many(Opaque(open=True))], {"**": Opaque(open=True)})


def initialise(flow: Flow, instance: Instance) -> None:
    arguments, cls = instance.pending, instance.cls
    if arguments is None or cls is None:
        return
    instance.pending, later = None, dict(instance.attributes)
    instance.attributes.clear()
    with flow.apart():
        if initialiser := member(flow, cls, "__init__"):
            flow.call(initialiser, arguments.after(instance), always=True)
        else:
            _fill_fields(flow, instance, cls, arguments)
    instance.attributes.update(later)


def _fill_fields(flow: Flow, instance: Instance, cls: Class, arguments: Arguments) -> None:
    """As a dataclass or a named tuple does."""
    instance.fields = tuple(_fields(cls))
    for position, name in enumerate(instance.fields):
        given = arguments.get(position, name) or member(flow, cls, name)
        if given:
            instance.attributes[name] = given
    if hook := member(flow, cls, "__post_init__"):
        flow.call(hook, Arguments(arguments.node, [instance]), always=True)


def _fields(cls: Class) -> list[str]:
    definition = cls.definition
    if isinstance(definition, Defined):
        texts = [piece.code for piece in definition.piece.members if piece.kind == "statement"]
    else:
        texts = [each.text for each in definition.body if isinstance(each, tree.Assign)]
    names = (text.partition(":")[0].strip() for text in texts if ":" in text)
    return [name for name in names if name.isidentifier()]


def bind(flow: Flow, found: Value, receiver: Instance | Class, node: tree.Node) -> Value:
    function = found.function if isinstance(found, Compiled) else found
    if not isinstance(function, Function) or function.decorated("staticmethod"):
        return found
    if function.decorated("classmethod"):
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        return Partial(found, Arguments(node, [cls or Opaque()]))
    if isinstance(receiver, Class):
        return found
    if function.decorated("property"):
        return flow.call(found, Arguments(node, [receiver]))
    return Partial(found, Arguments(node, [receiver]))


def lineage(flow: Flow, cls: Class) -> list[Class]:
    """A class and those of its bases that we can read."""
    chain = [cls]
    for each in chain:
        if each.bases is None and isinstance(each.definition, Defined):
            each.bases = [namespaces.symbol(flow, b) for b in flow.resolver.bases(each.definition)]
        chain += [b for b in each.bases or () if isinstance(b, Class) and b not in chain]
    return chain


def member(flow: Flow, cls: Class, name: str, after: Class | None = None) -> Value | None:
    # Looking at the class itself first saves reading the files of its bases.
    if after is None and (found := _own(flow, cls, name)):
        return found
    chain = lineage(flow, cls)
    start = chain.index(after) + 1 if after in chain and after else 1
    return next(filter(None, (_own(flow, each, name) for each in chain[start:])), None)


def _own(flow: Flow, cls: Class, name: str) -> Value | None:
    definition = cls.definition
    if name in cls.attributes or not isinstance(definition, Defined):
        return cls.attributes.get(name)
    pieces = index(definition.piece.members).get(name, [])
    pieces = live([piece for piece in pieces if not piece.code.startswith(f"@{name}.")])
    if not pieces:
        return None
    if pieces[0].kind in ("function", "class"):
        return namespaces.definition(flow, definition.module, pieces[0], cls)
    scope = Scope(definition.module, cls.scope, cls.name, cls.attributes)
    cls.attributes[name] = Opaque()
    for piece in definition.piece.members:
        if piece.kind == "function" and piece.name in pieces[0].code:
            scope.names.setdefault(
                piece.name, namespaces.definition(flow, scope.module, piece, cls)
            )
    try:
        with flow.apart(), flow.within(scope):
            flow.execute(pieces[0].statements)
    except Unreadable:
        pass
    return cls.attributes[name]


def store(flow: Flow, holder: Value, name: str, value: Value, node: tree.Node) -> None:
    for each in options(flow.force(holder) if flow.curious else holder):
        match each:
            case Instance() | Class() | Function() | Partial():
                if isinstance(value, Opaque) and isinstance(each, Instance):
                    value.parent = value.parent or (each, f".{name}")
                flow.put(each.attributes, name, value)
            case Module():
                flow.put(namespaces.module_scope(flow, each).names, name, value)
            case External():
                settings.configure(flow, each.name, name, value, node)
            case Graph() | Body() | Item():
                graphs.store(each, name, value, node)
            case Opaque():
                # Nothing else can be known of the holder, so it stands for what was stored.
                each.parts[f".{name}"] = Opaque(computed=value)
