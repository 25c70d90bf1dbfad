"""The builtins, and the few library functions through which values flow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from fxlint.names.modules import External
from fxlint.project import attributes, conditions, containers, graphs, inputs, positions, settings
from fxlint.project.capture import (
    INPUTS,
    SIZES,
    Body,
    Count,
    Field,
    Graph,
    Item,
    Output,
    Outputs,
    Test,
)
from fxlint.project.values import (
    LIKE,
    NONE,
    WEIGHTED,
    Arguments,
    Const,
    Instance,
    Many,
    Opaque,
    Partial,
    Seq,
    Super,
    Table,
    Value,
    constant,
    contents,
    element,
    is_open,
    join,
    options,
)

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

Handler = Callable[["Flow", Arguments], "Value | None"]
_H = TypeVar("_H", bound=Handler)
_HANDLERS: dict[str, Handler] = {}
_SIZED = frozenset({"rand", "randn", "zeros", "ones", "empty", "full", "randint", "arange", "eye"})
_FACTORIES = _SIZED | {"tensor", "as_tensor", "linspace", "randperm", "from_numpy", "stack", "cat"}
# Each of these returns something that is called as the graph is.
_GRAPH_KEEPERS = frozenset(
    {"script", "trace", "freeze", "optimize_for_inference", "Interpreter", "ShapeProp"}
    | {"compile", "compile_fx"}
)
_WEIGHTED = (
    *("Linear", "Bilinear", "Conv", "Embedding", "LayerNorm", "BatchNorm", "GroupNorm", "RMSNorm"),
    *("MultiheadAttention", "Transformer", "PReLU"),
)


def call(flow: Flow, name: str, arguments: Arguments) -> Value:
    short = name.removeprefix("builtins.")
    handler = _HANDLERS.get(short) or _HANDLERS.get(f"*.{short.rpartition('.')[2]}")
    result = handler(flow, arguments) if handler else None
    if result is None and name.startswith("torch."):
        result = _torch(flow, name, arguments)
    return result or graphs.unknown_call(flow, name, arguments)


def _handles(*names: str) -> Callable[[_H], _H]:
    def register(handler: _H) -> _H:
        _HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def _torch(flow: Flow, name: str, arguments: Arguments) -> Value | None:
    last, first, node = name.rpartition(".")[2], arguments.get(0), arguments.node
    if isinstance(first, Graph) and last in _GRAPH_KEEPERS:
        return first
    if last == "GraphModule" and isinstance(body := arguments.get(1, "graph"), Body):
        return Graph(body.capture)
    if name.startswith("torch.Tensor.") and isinstance(first, Item):
        return flow.call(flow.attribute(first, last, node), Arguments(node))
    if any(isinstance(each, (Item, Output)) for each in arguments.values()):
        return None
    if name == f"torch.{last}" and (last in _FACTORIES or last.endswith("_like")):
        shape = first.shape if isinstance(first, Opaque) else _shape(last, arguments)
        like = last.endswith("_like") and isinstance(first, Opaque)
        parent = (first, LIKE) if like and first else None
        return Opaque(node, is_open(*arguments.values()), True, shape, parent=parent)
    if name.startswith("torch.nn.") and last[0].isupper():
        layers = [each for each in contents(arguments.values()) if isinstance(each, Opaque)]
        weighted = last.startswith(_WEIGHTED) or any(each.maker == WEIGHTED for each in layers)
        held = Seq(arguments.positional) if last == "Sequential" else None
        return Opaque(node, maker=WEIGHTED if weighted else name, layers=held)
    return None


def _shape(factory: str, arguments: Arguments) -> tuple[object, ...] | None:
    given = [element(each) for each in arguments.positional]
    if factory == "tensor" and given and isinstance(given[0], Seq):
        return (len(given[0].items),)
    sequences = [each for each in given if isinstance(each, Seq)]
    sizes = [element(each) for each in sequences[0].items] if sequences else given
    known = factory in _SIZED and all(isinstance(size, Const) for size in sizes)
    return tuple(map(constant, sizes)) if known else None


@_handles("list", "tuple", "iter", "set", "frozenset", "collections.deque", "*.ModuleList")
def _sequence(flow: Flow, arguments: Arguments) -> Value:
    first = arguments.get(0, "modules")
    return Seq(containers.items(flow, first) if first else [], flow.depth)


@_handles("queue.Queue", "queue.SimpleQueue")
def _queue(flow: Flow, arguments: Arguments) -> Value:
    return Seq([], flow.depth)


@_handles("reversed", "sorted")
def _reordered(flow: Flow, arguments: Arguments) -> Value:
    items = containers.items(flow, arguments.get(0) or NONE)
    if "reversed" in arguments.node.text[:9] and Seq(items).exact is not None:
        return Seq(items[::-1], flow.depth)
    return Seq([Many(element(item)) for item in items])


@_handles("dict", "collections.OrderedDict", "*.ModuleDict")
def _dict(flow: Flow, arguments: Arguments) -> Value:
    first = arguments.get(0)
    if isinstance(first, Seq) and first.uniform and first.uniform.origin:
        return first
    table = Table(rest=Seq([], flow.depth))
    containers.table_method(flow, table, "update", arguments)
    return table


@_handles("collections.defaultdict")
def _defaultdict(flow: Flow, arguments: Arguments) -> Value:
    factory = arguments.get(0) or NONE
    return Table(default=lambda: flow.call(factory, Arguments(arguments.node)))


@_handles("dataclasses.field")
def _field(flow: Flow, arguments: Arguments) -> Value | None:
    factory = arguments.get(None, "default_factory")
    return flow.call(factory, Arguments(arguments.node)) if factory else arguments.get(0, "default")


@_handles("types.SimpleNamespace", "argparse.Namespace", "threading.local")
def _namespace(flow: Flow, arguments: Arguments) -> Value:
    return Instance(None, attributes=containers.keyword_table(arguments.keywords).entries)


@_handles("collections.namedtuple")
def _named_tuple(flow: Flow, arguments: Arguments) -> Value:
    texts = (constant(each) for each in contents(arguments.values()[1:2]))
    fields = " ".join(text for text in texts if isinstance(text, str)).replace(",", " ")
    return Partial(External("<tuple>"), Arguments(arguments.node, [Const(fields)]))


@_handles("<tuple>")
def _tuple(flow: Flow, arguments: Arguments) -> Value:
    fields = tuple(str(constant(arguments.get(0))).split())
    values = {name: arguments.get(index, name) or NONE for index, name in enumerate(fields, 1)}
    return Instance(None, attributes=containers.keyword_table(values).entries, fields=fields)


@_handles("operator.attrgetter")
def _attrgetter(flow: Flow, arguments: Arguments) -> Value:
    return Partial(External("<attribute>"), Arguments(arguments.node, arguments.positional[:1]))


@_handles("<attribute>")
def _attribute(flow: Flow, arguments: Arguments) -> Value:
    return flow.attribute(arguments.get(1) or NONE, str(constant(arguments.get(0))), arguments.node)


@_handles("len")
def _len(flow: Flow, arguments: Arguments) -> Value | None:
    value = arguments.get(0)
    if isinstance(value, Item):
        inputs.as_tensor(flow, value, arguments.node)
    if isinstance(value, Table):
        value = Seq(containers.pairs(value))
    # How many graphs a backend has stored depends on graph breaks.
    if not isinstance(value, Seq) or any(isinstance(each, Graph) for each in contents([value])):
        return None
    return positions.length(value, arguments.node)


@_handles("sum")
def _sum(flow: Flow, arguments: Arguments) -> Value | None:
    many = Seq(containers.items(flow, arguments.get(0) or NONE)).uniform
    if many and isinstance(many.value, Test):
        many = replace(many, kinds=many.kinds & many.value.yes)
    elif not many or many.value != Const(1):
        return None
    return positions.length(Seq([many]), arguments.node)


@_handles("all", "any")
def _quantifier(flow: Flow, arguments: Arguments) -> Value:
    for item in containers.items(flow, arguments.get(0) or NONE):
        test = conditions.as_test(element(item))
        if isinstance(test, Test) and ("size" in test.yes) != ("size" in test.no):
            test.capture.screened |= SIZES in (test.yes & INPUTS, test.no & INPUTS)
    return Opaque(arguments.node)


@_handles("range")
def _range(flow: Flow, arguments: Arguments) -> Value | None:
    given = arguments.values()
    if len(given) == 1 and isinstance(count := given[0], Count) and count.capture:
        return positions.all_inputs(Item(count.capture, "index", count.kinds))
    numbers = [number for number in map(constant, given) if isinstance(number, int)]
    if not 0 < len(numbers) == len(given) < 4 or numbers[2:] == [0]:
        return None
    leading: list[Value | Many] = [Const(number) for number in range(*numbers)[:5]]
    return Seq(leading if len(leading) < 5 else [*leading[:2], Many(Opaque())])


@_handles("enumerate")
def _enumerate(flow: Flow, arguments: Arguments) -> Value:
    items = containers.items(flow, arguments.get(0) or NONE)
    exact, pairs = Seq(items).exact is not None and not arguments.get(1, "start"), Seq([])
    for number, item in enumerate(items):
        if isinstance(item, Many):
            counter = Item(item.over, "index", item.kinds) if item.over else Opaque()
            pairs.items.append(replace(item, value=Seq([counter, item.value]), source=None))
        else:
            pairs.items.append(Seq([Const(number) if exact else Opaque(), item]))
    return pairs


@_handles("zip")
def _zip(flow: Flow, arguments: Arguments) -> Value:
    rows = [Seq(containers.items(flow, element(each))) for each in arguments.positional]
    if all(row.exact is not None for row in rows):
        return Seq([Seq(list(each)) for each in zip(*(row.items for row in rows), strict=False)])
    value = Seq([join(map(element, row.items)) for row in rows])
    paired = [row.uniform for row in rows if row.uniform and row.uniform.over]
    if not paired:
        return Seq([Many(value)])
    others = [row for row in rows if not (row.uniform and row.uniform.over)]
    for row in others:
        positions.pair(paired[0], row, arguments.node)
    kinds = frozenset.intersection(*(many.kinds for many in paired))
    # The other sequence may say which inputs are tensors.
    return Seq([Many(value, paired[0].over, kinds - SIZES if others else kinds)])


@_handles("map")
def _map(flow: Flow, arguments: Arguments) -> Value:
    function, result = arguments.get(0) or NONE, Seq([], flow.depth)

    def turn(row: Value) -> None:
        given = Arguments(arguments.node, containers.items(flow, row))
        containers.extend(flow, result, [flow.narrowed(flow.call(function, given))])

    rows = _zip(flow, Arguments(arguments.node, arguments.positional[1:]))
    flow.each(containers.items(flow, rows), turn)
    return result


@_handles("*.tree_map")
def _tree_map(flow: Flow, arguments: Arguments) -> Value | None:
    return _map(flow, arguments)


@_handles("filter")
def _filter(flow: Flow, arguments: Arguments) -> Value:
    predicate, result = arguments.get(0) or NONE, Seq([], flow.depth)

    def turn(value: Value) -> None:
        passes = flow.call(predicate, Arguments(arguments.node, [value]))
        conditions.decide(
            flow,
            passes,
            lambda: containers.extend(flow, result, [flow.narrowed(value)]),
            lambda: None,
        )

    flow.each(containers.items(flow, arguments.get(1) or NONE), turn)
    return result


@_handles("itertools.chain")
def _chain(flow: Flow, arguments: Arguments) -> Value:
    return Seq([item for each in arguments.values() for item in containers.items(flow, each)])


@_handles("itertools.product")
def _product(flow: Flow, arguments: Arguments) -> Value:
    rows = [containers.items(flow, element(each)) for each in arguments.positional]
    return Seq([Many(Seq([join(map(element, row)) for row in rows]))])


@_handles("next")
def _next(flow: Flow, arguments: Arguments) -> Value:
    source = Seq(containers.items(flow, arguments.get(0) or NONE))
    # In a loop, `next` walks an iterator along.
    key = Opaque() if flow.loops else Const(0)
    return containers.subscript(flow, source, key, arguments.node)


@_handles("isinstance")
def _isinstance(flow: Flow, arguments: Arguments) -> Value:
    value, classes = arguments.get(0) or NONE, arguments.get(1) or NONE
    for each in options(value):
        if isinstance(each, Output):  # the code asks whether it has a bare tensor, to wrap it
            each.capture.outputs_rewritten = True
    if isinstance(value, Outputs):
        names = {each.name for each in contents([classes]) if isinstance(each, External)}
        return Const(not names.isdisjoint({"builtins.tuple", "builtins.list"}))
    return inputs.instance_test(value, classes) or Opaque(arguments.node)


@_handles("torch.is_tensor", "torch.overrides.is_tensor_like")
def _is_tensor(flow: Flow, arguments: Arguments) -> Value | None:
    given = [arguments.get(0) or NONE, External("torch.Tensor")]
    return _isinstance(flow, Arguments(arguments.node, list(given)))


@_handles("hasattr")
def _hasattr(flow: Flow, arguments: Arguments) -> Value:
    for each in options(arguments.get(0) or NONE):
        if isinstance(each, Item):
            return inputs.has_attribute(each, constant(arguments.get(1)))
    return Opaque(arguments.node)


@_handles("getattr")
def _getattr(flow: Flow, arguments: Arguments) -> Value | None:
    value, name, default = arguments.get(0), constant(arguments.get(1)), arguments.get(2)
    if value is None or not isinstance(name, str):
        return None
    if default and isinstance(value, Item):
        found = flow.attribute(inputs.anonymous(value), name, arguments.node)
        return found if isinstance(found, Test) else inputs.trusted(value)
    return flow.attribute(value, name, arguments.node)


@_handles("setattr")
def _setattr(flow: Flow, arguments: Arguments) -> Value:
    holder, name, value = (arguments.get(index) or NONE for index in range(3))
    if isinstance(value, Graph):
        value.capture.kept = True
    attributes.store(flow, holder, str(constant(name)), value, arguments.node)
    return NONE


@_handles("type", "id", "str")
def _aspect(flow: Flow, arguments: Arguments) -> Value | None:
    value, function = arguments.get(0), arguments.node.text.partition("(")[0]
    if isinstance(value, Item) and function in ("type", "id"):
        return Field(value, "type" if function == "type" else "identity")
    if isinstance(value, Item) and value.role == "node":
        return Field(value, "name")
    return value if isinstance(value, Field) else None


@_handles("super")
def _super(flow: Flow, arguments: Arguments) -> Value | None:
    function = flow.frame.function
    if function and function.owner and function.node.params:
        instance = flow.frame.scope.names.get(function.node.params[0].name)
        return Super(instance, function.owner) if isinstance(instance, Instance) else None
    return None


@_handles("functools.partial")
def _partial(flow: Flow, arguments: Arguments) -> Value | None:
    function = arguments.get(0)
    given = Arguments(arguments.node, arguments.positional[1:], arguments.keywords)
    return Partial(function, given) if function else None


@_handles("copy.deepcopy", "copy.copy", "functools.update_wrapper", "bool")
@_handles("*.DistributedDataParallel", "*.DataParallel", "*.FullyShardedDataParallel")
@_handles("torch._dynamo.disable", "torch.compiler.disable", "*.fake_tensor_unsupported")
def _same(flow: Flow, arguments: Arguments) -> Value | None:
    value = arguments.get(0)
    if isinstance(value, Instance) and "copy" in arguments.node.text:
        return replace(value, attributes=dict(value.attributes))
    return replace(value, copied=True) if isinstance(value, Item) else value


@_handles("typing.cast")
def _cast(flow: Flow, arguments: Arguments) -> Value | None:
    return arguments.get(1)


@_handles("inspect.signature", "inspect.getfullargspec")
def _signature(flow: Flow, arguments: Arguments) -> Value | None:
    if isinstance(arguments.get(0), Graph):
        return None
    names = Seq([Many(Opaque(), origin="signature")])
    bind = Partial(External("<bind>"), Arguments(arguments.node, [names]))
    return Instance(None, attributes={"parameters": names, "args": names, "bind": bind})


@_handles("<bind>")
def _bind(flow: Flow, arguments: Arguments) -> Value:
    names, *given = arguments.positional
    if isinstance(names, Seq) and (many := Seq(given).uniform):
        positions.pair(many, names, arguments.node)
    return Opaque(arguments.node)


@_handles("re.compile")
def _pattern(flow: Flow, arguments: Arguments) -> Value:
    return Opaque(maker="re.compile", parts={"pattern": Opaque(computed=arguments.get(0))})


_HANDLERS[f"{settings.CONFIG}.patch"] = settings.patch
_HANDLERS["unittest.mock.patch"] = _HANDLERS["unittest.mock.patch.object"] = settings.mock
