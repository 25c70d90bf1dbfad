"""Trace torch's functions, and the attributes and methods of tensors."""

from __future__ import annotations

from collections import deque

from fxlint.dynamo import attributes, calls, facts, tables
from fxlint.dynamo.conditions import ALWAYS
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    NONE,
    Call,
    Choice,
    Const,
    Ext,
    Map,
    Native,
    Opaque,
    Options,
    Seq,
    Tensor,
    Value,
)
from fxlint.syntax import tree

_REVERSED = Behaviour.TORCH_CALLS_REVERSED.mask
_SCANNED = Behaviour.TORCH_CALLS_SCAN.mask
_BOOLEAN, _INTEGER = frozenset({"boolean"}), frozenset({"integer"})
_INTEGER_TYPES = ("torch.long", "torch.int", "torch.int64", "torch.int32")


def attribute(t: Trace, tensor: Tensor, name: str, node: tree.Node) -> Value:
    known = tables.is_tensor_member(name)
    if name in ("items", "values", "index", "count", "sort", "update"):
        facts.witness(tensor, "items")
    elif known:
        facts.witness(tensor, "member" if name in tables.AMBIGUOUS_MEMBERS else "tensor")
    else:
        facts.witness(tensor, "other")
    t.realize(tensor, Cause.READ, node)
    if name in tables.METADATA_ATTRIBUTES:
        return _metadata(t, tensor, name, node)
    if name in tables.TENSOR_ATTRIBUTES:
        result = t.use([tensor], node)
        result.traits = tensor.traits & (_BOOLEAN | _INTEGER)
        return result
    if known:
        return Native(lambda call: method(t, tensor, name, call))
    return t.guess([tensor], f"`.{name}` is not a tensor's", node)


def _metadata(t: Trace, tensor: Tensor, name: str, node: tree.Node) -> Value:
    if name == "shape" and tensor.slot and t.dynamic and not t.quiet:
        t.sized.add(tensor.slot)
        with t.on(Behaviour.SIZED_TENSOR_KEPT.mask):
            t.use([tensor], node)
    if name not in tensor.facts:
        value = Opaque(tables.METADATA_ATTRIBUTES.get(name, "number"))  # type: ignore[arg-type]
        value.role = {"ndim": "rank", "numel": "size", "nelement": "size"}.get(name, name)
        if name != "grad":
            value.facts["none"] = 0
        if name.startswith("is_"):
            value.usual = Const(name in ("is_cpu", "is_contiguous", "is_leaf", "is_floating_point"))
        tensor.facts[name] = value
    found: Value = tensor.facts[name]
    return found


def method(t: Trace, tensor: Tensor, name: str, call: Call) -> Value:
    node = call.node
    t.unsupported(f"Tensor.{name}", node)
    if name == "size":
        shape = _metadata(t, tensor, "shape", node)
        assert isinstance(shape, Opaque)
        facts.witness(call.get(0, "dim"), "other")
        return attributes.part(t, shape, call.get(0, "dim")) if call.values else shape
    if name in tables.METADATA_METHODS or (name == "type" and not call.values):
        return _metadata(t, tensor, "ndim" if name in ("dim", "ndimension") else name, node)
    whole = _checked(t, f"torch.Tensor.{name}", call.with_args([tensor, *call.args]))
    if name == "addcdiv_" and "value" in call.keywords:  # Dynamo rewrites it to torch.div(...)
        meet_arguments(t, call.args, node)
    meet_method_arguments(t, whole.values[1:], node)
    return _operation(t, name, whole)


def function(t: Trace, name: str, call: Call) -> Value:
    last, node = name.rpartition(".")[2], call.node
    if name in tables.METADATA_FUNCTIONS:
        return attributes.call_method(t, call.get(0, "input"), last, Call(node, []))
    call = _checked(t, name, call)
    if last.startswith("_foreach_"):
        with t.on(~_SCANNED):
            meet_arguments(t, call.values, node)
        t.realize_all(call.values, Cause.ARGUMENT, node)
    else:
        meet_arguments(t, call.values, node)
    result = _operation(t, last, call)
    if last.startswith("_foreach_"):
        return Seq("list", [(ALWAYS, result)], open=True)
    return result


def meet_arguments(t: Trace, values: list[Value], node: tree.Node) -> None:
    """Place a torch function's arguments, as its check for `__torch_function__` meets them."""
    if t.quiet or not any(tensor.slot for tensor in tensors_in(values)):
        return
    with t.on(_REVERSED & ~_SCANNED):
        t.realize_all(reversed(values), Cause.REVERSED, node)
    with t.on(_SCANNED & _REVERSED):
        _scan(t, values, True, node)
    with t.on(_SCANNED & ~_REVERSED):
        _scan(t, values, False, node)
    with t.on(~_SCANNED & ~_REVERSED):
        for value in values:
            t.realize(value, Cause.ARGUMENT, node)
    t.realize_all(values, Cause.ARGUMENT, node)


def meet_method_arguments(t: Trace, values: list[Value], node: tree.Node) -> None:
    with t.on(_SCANNED):
        meet_arguments(t, values, node)
    t.realize_all(values, Cause.ARGUMENT, node)


def _scan(t: Trace, values: list[Value], backwards: bool, node: tree.Node) -> None:
    """Lists and dicts are opened as they are met, but tuples are not."""
    conditions, outer = t.conditions, t.pc
    queue = deque((outer, value) for value in values)
    while queue:
        t.step()
        t.pc, value = queue.pop() if backwards else queue.popleft()
        inside: Options = []
        if isinstance(value, Choice):
            options = [(conditions.both(t.pc, c), v) for c, v in value.options]
            (queue.extend if backwards else queue.extendleft)(options)
        elif isinstance(value, Seq) and value.kind == "list" and not (value.starred and backwards):
            inside = value.items
        elif isinstance(value, Map):
            inside = [(ALWAYS, each) for each in value.items.values()]
        else:
            t.realize(value, Cause.REVERSED if backwards else Cause.ARGUMENT, node)
        queue.extend((conditions.both(t.pc, present), each) for present, each in inside)
    t.pc = outer


def _checked(t: Trace, name: str, call: Call) -> Call:
    """Read the arguments against the operator's signature: it shows which are tensors."""
    kinds, node = tables.signature(name) or "?", call.node
    args = []
    for position, value in enumerate(call.args):
        kind = kinds[position] if position < len(kinds) else "n" if kinds[-1] == "n" else "?"
        if kind == "L" and not isinstance(value, (Seq, Choice)) and len(call.args) > len(kinds):
            kinds, kind = kinds[:position] + "T" * len(call.args), "T"
        args.append(_argument(t, value, kind, name, node))
    keywords = {
        key: _argument(t, value, _keyword_kind(key) if kinds != "?" else "?", name, node)
        for key, value in call.keywords.items()
    }
    return call.with_args(args, keywords)


def _keyword_kind(key: str) -> str:
    if key in ("input", "weight", "bias", "target", "attn_mask", "query", "key", "out", "index"):
        return "T"
    return "e" if key in tables.tensor_keywords() and key not in ("p", "scale", "n") else "n"


def _argument(t: Trace, value: Value, kind: str, name: str, node: tree.Node) -> Value:
    if kind == "T":
        facts.witness(value, "tensor")
        return attributes.as_tensor(t, value, node)
    if kind == "L" and isinstance(value, Seq):
        for _, each in value.items:
            facts.witness(each, "tensor")
    elif kind == "L":
        facts.witness(value, "other" if not name.endswith("meshgrid") else "tensor")
    elif kind == "n":
        for each in t.leaves([value]):
            if facts.undecided(each):
                facts.witness(each, "other")
            elif isinstance(each, Tensor) and each.sure:
                _tensor_as_number(t, each, name, node)
        if isinstance(value, Opaque) and value.kind == "any":
            return NONE
    elif kind == "e" or name.endswith(".op"):
        facts.witness(value, "arithmetic" if kind == "e" else "tensor")
    return value


def _tensor_as_number(t: Trace, tensor: Tensor, name: str, node: tree.Node) -> None:
    # Dynamo knows the value of an argument and of a constant, but not of what is computed.
    if tensor.slot:
        t.unsupported("a tensor as a size", node)
    elif "constant" not in tensor.traits:
        t.graph_break(f"`{name}` needs a tensor's value, which breaks the graph", node)


def _operation(t: Trace, name: str, call: Call) -> Value:
    node, first = call.node, call.get(0, "input")
    if _depends_on_data(name, call):
        t.graph_break(f"`{name}` depends on a tensor's values, which breaks the graph", node)
        if name in ("item", "tolist", "equal", "allclose"):
            return Opaque("number")
    if any("empty" in each.traits for each in tensors_in([call.keywords.get("out", NONE)])):
        t.graph_break("resizing `out` breaks the graph", node, Behaviour.RESIZED_OUT_BREAKS.mask)
    if name in ("tensor", "as_tensor") and isinstance(first, Seq) and any(tensors_in([first])):
        t.unsupported("a list of tensors as data", node)
    result = t.use(call.values, node, Cause.ARGUMENT)
    result.sure = name not in tables.TUPLE_RESULTS or (
        name in ("max", "min") and len(call.values) == 1
    )
    result.traits = _traits(name, call) | constancy(call.values)
    return result


def _depends_on_data(name: str, call: Call) -> bool:
    if name == "where":
        return len(call.values) == 1
    if name == "one_hot":
        classes = call.get(1, "num_classes", Const(-1))
        return isinstance(classes, Const) and classes.value == -1
    if name == "repeat_interleave":
        repeats = call.get(1, "repeats", call.get(0))
        counted = "output_size" in call.keywords
        return isinstance(repeats, Tensor) and not facts.undecided(repeats) and not counted
    if name.startswith("_foreach_") and isinstance(scalar := call.get(1), Tensor):
        return name.rstrip("_").endswith(("add", "sub")) and not facts.undecided(scalar)
    return name in tables.DATA_DEPENDENT


def constancy(operands: list[Value]) -> frozenset[str]:
    made_of_numbers = all("constant" in tensor.traits for tensor in tensors_in(operands))
    return frozenset({"constant"} if made_of_numbers else ())


def _traits(name: str, call: Call) -> frozenset[str]:
    first = call.get(0, "input")
    types = [value.name for value in call.values if isinstance(value, Ext)]
    if name in tables.BOOLEAN_RESULTS or "torch.bool" in types:
        return _BOOLEAN
    if name in tables.INTEGER_RESULTS or any(each in _INTEGER_TYPES for each in types):
        return _INTEGER
    if name == "empty" and isinstance(first, Const) and first.value == 0:
        return frozenset({"empty"})
    if isinstance(first, Tensor) and (name in tables.REARRANGING or (name == "to" and not types)):
        return first.traits & (_BOOLEAN | _INTEGER)
    return frozenset()


def in_order(t: Trace, call: Call) -> Tensor:
    """A library function that is traced through, and meets its arguments as they are written."""
    t.realize_all(call.values, Cause.ARGUMENT, call.node)
    return t.use(call.values, call.node, Cause.ARGUMENT)


def through(t: Trace, function: Value, call: Call) -> Value:
    """A higher-order operator: it places the arguments, then traces the function on them."""
    t.realize_all(call.values, Cause.ARGUMENT, call.node)
    return calls.call(t, function, call)
