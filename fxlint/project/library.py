"""The library functions, most of them Python's own, through which single values flow."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.names.modules import External
from fxlint.project import (
    attributes,
    containers,
    inputs,
    iterables,  # noqa: F401  (it adds its handlers)
    positions,
    settings,
    torch_calls,
    unknown,
)
from fxlint.project.capture import Field, Graph, Item, Output, Outputs, Test
from fxlint.project.handlers import HANDLERS, handles
from fxlint.project.values import (
    LIKE,
    NONE,
    Arguments,
    Const,
    Instance,
    Many,
    Opaque,
    Partial,
    Seq,
    Super,
    Value,
    constant,
    contents,
    options,
)

if TYPE_CHECKING:
    from fxlint.project.flow import Flow


def call(flow: Flow, name: str, arguments: Arguments) -> Value:
    short = name.removeprefix("builtins.")
    handler = HANDLERS.get(short) or HANDLERS.get(f"*.{short.rpartition('.')[2]}")
    result = handler(flow, arguments) if handler else None
    if result is None and name.startswith("torch."):
        result = torch_calls.call(flow, name, arguments)
    return result or unknown.call(flow, name, arguments)


@handles("dataclasses.field")
def _field(flow: Flow, arguments: Arguments) -> Value | None:
    factory = arguments.get(None, "default_factory")
    return flow.call(factory, Arguments(arguments.node)) if factory else arguments.get(0, "default")


@handles("types.SimpleNamespace", "argparse.Namespace", "threading.local")
def _namespace(flow: Flow, arguments: Arguments) -> Value:
    return Instance(None, attributes=containers.keyword_table(arguments.keywords).entries)


@handles("collections.namedtuple")
def _named_tuple(flow: Flow, arguments: Arguments) -> Value:
    texts = (constant(each) for each in contents(arguments.values()[1:2]))
    fields = " ".join(text for text in texts if isinstance(text, str)).replace(",", " ")
    return Partial(External("<tuple>"), Arguments(arguments.node, [Const(fields)]))


@handles("<tuple>")
def _tuple(flow: Flow, arguments: Arguments) -> Value:
    fields = tuple(str(constant(arguments.get(0))).split())
    values = {name: arguments.get(index, name) or NONE for index, name in enumerate(fields, 1)}
    return Instance(None, attributes=containers.keyword_table(values).entries, fields=fields)


@handles("operator.attrgetter", "operator.methodcaller")
def _attrgetter(flow: Flow, arguments: Arguments) -> Value:
    return Partial(External("<attribute>"), Arguments(arguments.node, arguments.positional[:1]))


@handles("<attribute>")
def _attribute(flow: Flow, arguments: Arguments) -> Value:
    return flow.attribute(arguments.get(1) or NONE, str(constant(arguments.get(0))), arguments.node)


@handles("isinstance")
def _isinstance(flow: Flow, arguments: Arguments) -> Value:
    value, classes = arguments.get(0) or NONE, arguments.get(1) or NONE
    for each in options(value):
        if isinstance(each, Output):  # the code asks whether it has a bare tensor, to wrap it
            each.capture.outputs_rewritten = True
    if classes == External("torch.Tensor") and isinstance(value, Const):
        return Const(False)
    if classes == External("torch.Tensor") and isinstance(value, Opaque) and value.shape:
        return Const(True)
    if isinstance(value, Outputs):
        names = {each.name for each in contents([classes]) if isinstance(each, External)}
        return Const(not names.isdisjoint({"builtins.tuple", "builtins.list"}))
    return inputs.instance_test(value, classes) or Opaque(arguments.node)


@handles("torch.is_tensor", "torch.overrides.is_tensor_like")
def _is_tensor(flow: Flow, arguments: Arguments) -> Value | None:
    given = [arguments.get(0) or NONE, External("torch.Tensor")]
    return _isinstance(flow, Arguments(arguments.node, list(given)))


@handles("hasattr")
def _hasattr(flow: Flow, arguments: Arguments) -> Value:
    for each in options(arguments.get(0) or NONE):
        if isinstance(each, Item):
            return inputs.has_attribute(each, constant(arguments.get(1)))
    return Opaque(arguments.node)


@handles("getattr")
def _getattr(flow: Flow, arguments: Arguments) -> Value | None:
    value, name, default = arguments.get(0), constant(arguments.get(1)), arguments.get(2)
    if value is None or not isinstance(name, str):
        return None
    if default and isinstance(value, Item):
        found = flow.attribute(inputs.anonymous(value), name, arguments.node)
        return found if isinstance(found, Test) else inputs.trusted(value)
    return flow.attribute(value, name, arguments.node)


@handles("setattr")
def _setattr(flow: Flow, arguments: Arguments) -> Value:
    holder, name, value = (arguments.get(index) or NONE for index in range(3))
    if isinstance(value, Graph):
        value.capture.kept = True
    attributes.store(flow, holder, str(constant(name)), value, arguments.node)
    return NONE


@handles("type")
def _type(flow: Flow, arguments: Arguments) -> Value | None:
    value = arguments.get(0)
    if isinstance(value, Instance):
        return value.cls
    return Field(value, "type") if isinstance(value, Item) else None


@handles("id")
def _id(flow: Flow, arguments: Arguments) -> Value | None:
    value = arguments.get(0)
    return Field(value, "identity") if isinstance(value, Item) else None


@handles("str")
def _str(flow: Flow, arguments: Arguments) -> Value | None:
    value = arguments.get(0)
    if isinstance(value, Item) and value.role == "node":
        return Field(value, "name")
    return value if isinstance(value, Field) else None


@handles("super")
def _super(flow: Flow, arguments: Arguments) -> Value | None:
    function = flow.frame.function
    if function and function.owner and function.node.params:
        instance = flow.frame.scope.names.get(function.node.params[0].name)
        return Super(instance, function.owner) if isinstance(instance, Instance) else None
    return None


@handles("functools.partial")
def _partial(flow: Flow, arguments: Arguments) -> Value | None:
    function = arguments.get(0)
    given = Arguments(arguments.node, arguments.positional[1:], arguments.keywords)
    return Partial(function, given) if function else None


@handles("copy.deepcopy", "copy.copy")
def _copy(flow: Flow, arguments: Arguments) -> Value | None:
    value = arguments.get(0)
    if isinstance(value, Instance):
        return replace(value, attributes=dict(value.attributes))
    if isinstance(value, Opaque) and value.tensor:
        return replace(value, node=arguments.node, name=None, parent=(value, LIKE), parts={})
    return replace(value, copied=True) if isinstance(value, Item) else value


@handles("functools.update_wrapper", "bool")
@handles("*.DistributedDataParallel", "*.DataParallel", "*.FullyShardedDataParallel")
@handles("torch._dynamo.disable", "torch.compiler.disable", "*.fake_tensor_unsupported")
def _same(flow: Flow, arguments: Arguments) -> Value | None:
    return arguments.get(0)


@handles("typing.cast")
def _cast(flow: Flow, arguments: Arguments) -> Value | None:
    return arguments.get(1)


@handles("inspect.signature", "inspect.getfullargspec")
def _signature(flow: Flow, arguments: Arguments) -> Value | None:
    if isinstance(arguments.get(0), Graph):
        return None
    names = Seq([Many(Opaque(), origin="signature")])
    bind = Partial(External("<bind>"), Arguments(arguments.node, [names]))
    return Instance(None, attributes={"parameters": names, "args": names, "bind": bind})


@handles("<bind>")
def _bind(flow: Flow, arguments: Arguments) -> Value:
    names, *given = arguments.positional
    if isinstance(names, Seq) and (many := Seq(given).uniform):
        positions.pair(many, names, arguments.node)
    return Opaque(arguments.node)


@handles("re.compile")
def _pattern(flow: Flow, arguments: Arguments) -> Value:
    return Opaque(maker="re.compile", parts={"pattern": Opaque(computed=arguments.get(0))})


HANDLERS[f"{settings.CONFIG}.patch"] = settings.patch
HANDLERS["unittest.mock.patch"] = HANDLERS["unittest.mock.patch.object"] = settings.mock
