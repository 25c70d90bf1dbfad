"""Trace torch's operations: its functions, and the methods of tensors."""

from __future__ import annotations

from itertools import islice
from typing import cast

from fxlint.dynamo import break_table, breaks, tables
from fxlint.dynamo.break_table import Kind
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.tensor import (
    BOOLEAN,
    DTYPES,
    FLOATING,
    INTEGER,
    RAGGED,
    Measure,
    Tensor,
    tensors_in,
    undecided,
    witness,
)
from fxlint.dynamo.trace import Trace
from fxlint.evaluator import limits
from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import Choice
from fxlint.evaluator.conditions import ALWAYS, NEVER
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.sequences import Seq, sequence
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import NONE, Const, Ext, Item, Opaque, Value
from fxlint.syntax import tree

_INTEGER_TYPES = ("torch.long", "torch.int", "torch.int64", "torch.int32")


def method(t: Trace, tensor: Tensor, name: str, call: Call) -> Value:
    node = call.node
    if name in tables.METADATA_METHODS:
        breaks.check(t, f"Tensor.{name}", call.with_args([tensor, *call.args]), firm=True)
    if t.building and name in ("item", "tolist") and "data" in tensor.facts:
        return t.ev.literal(tensor.facts["data"])
    if t.building and name == "split" and "data" in tensor.facts:
        sizes, data = call.get(0).key(t.ev), iter(tensor.facts["data"])
        if isinstance(sizes, tuple) and all(type(size) is int and size >= 0 for size in sizes):
            return sequence("tuple", [Tensor(facts={"data": [*islice(data, n)]}) for n in sizes])
    if name == "split" and call.get(0).type_name == "str":
        witness(tensor, "other")
        return t.guess([tensor], "a tensor is not split at a string", node)
    if name == "size":
        shape = tensor.metadata(t, "shape", node)
        witness(call.get(0, "dim"), "other")
        return shape.item(t.ev, call.get(0, "dim"), node) if call.values else shape
    if name in tables.METADATA_METHODS or (name == "type" and not call.values):
        return tensor.metadata(t, "ndim" if name in ("dim", "ndimension") else name, node)
    whole = _checked(t, f"torch.Tensor.{name}", call.with_args([tensor, *call.args]))
    if name == "addcdiv_" and "value" in call.keywords:  # Dynamo rewrites it to torch.div(...)
        t.meet_arguments(call.args, node)
    t.meet_method_arguments(whole.values[1:], node)
    return _operation(t, f"Tensor.{name}", whole)


def function(t: Trace, name: str, call: Call) -> Value:
    last, node = name.rpartition(".")[2], call.node
    if name in tables.METADATA_FUNCTIONS:
        t.realize(tensor := call.get(0, "input"), Cause.READ, node)
        witness(tensor, "tensor")
        return tensor.metadata(t, last, node) if isinstance(tensor, Tensor) else Opaque("number")
    call = _checked(t, name, call)
    if last.startswith("_foreach_"):
        with t.on(~Behaviour.TORCH_CALLS_SCAN.mask):
            t.meet_arguments(call.values, node)
        t.realize_all(call.values, Cause.ARGUMENT, node)
    else:
        t.meet_arguments(call.values, node)
    result = _operation(t, name, call)
    if last.startswith("_foreach_"):
        return Seq("list", [Item(ALWAYS, result)], open=True)
    return result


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
        witness(value, "tensor")
        return t.as_tensor(value, node)
    if kind == "L" and isinstance(value, Seq):
        for each in value.values:
            witness(each, "tensor")
    elif kind == "L":
        witness(value, "other" if not name.endswith("meshgrid") else "tensor")
    elif kind == "n":
        for each in t.leaves([value]):
            if undecided(each):
                witness(each, "other")
            elif isinstance(each, Tensor) and each.sure:
                t.as_numbers.append(each)
            elif isinstance(each, Measure) and each.role == "data":
                t.may_break("a tensor's value is used as a size", node)
                if not t.settings.captures:
                    t.graph_break("a tensor's value as a size", node, Kind.SCALAR, sure=False)
        if isinstance(value, Opaque) and value.kind == "any":
            return Opaque("number")
    elif kind == "e" or name.endswith(".op"):
        witness(value, "arithmetic" if kind == "e" else "tensor")
    return value


def _check_for_break(t: Trace, name: str, call: Call) -> breaks.Answer | None:
    as_numbers, t.as_numbers = t.as_numbers, []
    # Dynamo knows the value of a constant, and of an integer that is passed in.
    known = [
        each
        for each in as_numbers
        if "constant" in each.traits or (each.slot and "floating" not in each.traits)
    ]
    if any(each.slot for each in known):
        t.unsupported("a tensor as a size", call.node)

    def as_recorded(value: Value) -> Value:
        if isinstance(value, Seq):
            return sequence("list", [as_recorded(each) for each in value.values])
        return NONE if type(value) is Tensor and (value in known or undecided(value)) else value

    last, node = name.rpartition(".")[2], call.node
    keywords = {key: as_recorded(value) for key, value in call.keywords.items()}
    if last == "one_hot" and call.get(1, "num_classes").key(t.ev) == -1:
        call, keywords = call.with_args(call.args[:1]), {}
    elif last == "repeat_interleave" and "output_size" in keywords:
        return None
    # Whether a computed size is captured depends on what else is known of it.
    sure = not as_numbers or not t.settings.get("fullgraph")
    given = call.with_args([as_recorded(each) for each in call.args], keywords)
    answer = breaks.check(t, name, given, sure=sure, firm=True)
    if len(known) < len(as_numbers) and (not answer or (answer.doubtful and not answer.breaks)):
        t.graph_break(f"a tensor as a number in `{last}`", node, Kind.SCALAR, sure=False)
    if answer and last in ("requires_grad_", "register_hook"):  # whether it is a leaf decides
        is_input = last == "requires_grad_" and getattr(call.get(0), "slot", None)
        with t.on(answer.doubtful):
            t.may_break(f"`.{last}()` may break the graph", node)
            t.graph_break(f"`.{last}()`", node, Kind.AUTOGRAD, -1 if is_input else 0, sure=False)
    is_sum = last.startswith("_foreach_") and last.rstrip("_").endswith(("add", "sub"))
    if is_sum and isinstance(scalar := call.get(1), Tensor) and not undecided(scalar):
        t.graph_break(f"a tensor as a number in `{last}`", node, Kind.SCALAR)
    return answer


def _operation(t: Trace, full_name: str, call: Call) -> Value:
    node, name = call.node, full_name.rpartition(".")[2]
    answer = _check_for_break(t, full_name, call)
    if answer is None and not tables.is_operator(full_name):
        t.may_break(f"`{full_name}` is not known", node)
    out = call.keywords.get("out")
    if out and any("empty" in each.traits for each in tensors_in([out])):
        t.graph_break("resizing `out`", node, Kind.UNSUPPORTED, Behaviour.RESIZED_OUT_BREAKS.mask)
    values = call.values
    result = t.use(values, node, Cause.ARGUMENT)
    if answer and answer.returns is break_table.Returns.CONSTANT:
        is_written_out = name == "item" and "constant" in getattr(call.get(0), "traits", ())
        return Opaque("number") if is_written_out else breaks.result(answer) or result
    result.sure = name not in tables.TUPLE_RESULTS or (
        name in ("max", "min") and len(call.values) == 1
    )
    result.traits = _traits(name, call) | constancy(values if "rand" not in name else [result])
    if answer and answer.captured:
        result.traits |= RAGGED
    if name in ("argmax", "argmin") and len(call.values) == 1:
        result.shape = ()
    if t.is_single_precision and (name in tables.HALF_PRECISION or any(map(_is_half, values))):
        t.is_single_precision = False
    if t.building and (data := _data(t, name, call)):
        return data
    if name in tables.SHAPE_KEEPING:
        result.shape = getattr(call.get(0, "input"), "shape", None)
    return result


def _is_half(value: Value) -> bool:
    return isinstance(value, Ext) and value.name.rpartition(".")[2] in tables.HALF_PRECISION


def _data(t: Trace, name: str, call: Call) -> Value | None:
    """Constructors give their layers rates that rise with depth, by way of `linspace`."""
    numbers = [each.key(t.ev) for each in call.args]
    if name != "linspace" or len(numbers) != 3 or not all(type(n) in (int, float) for n in numbers):
        return None
    start, end, count = cast(list[float], numbers)
    if not 0 < count <= limits.RANGE_LENGTH:
        return None
    step = (end - start) / max(count - 1, 1)
    return Tensor(traits=FLOATING, facts={"data": [start + step * n for n in range(int(count))]})


def constancy(operands: list[Value]) -> frozenset[str]:
    made_of_numbers = all("constant" in tensor.traits for tensor in tensors_in(operands))
    return frozenset({"constant"} if made_of_numbers else ())


def _traits(name: str, call: Call) -> frozenset[str]:
    first = call.get(0, "input")
    types = [value.name for value in call.values if isinstance(value, Ext)]
    if name in tables.BOOLEAN_RESULTS or "torch.bool" in types:
        return BOOLEAN
    if name in tables.INTEGER_RESULTS or any(each in _INTEGER_TYPES for each in types):
        return INTEGER
    if name == "empty" and isinstance(first, Const) and first.value == 0:
        return frozenset({"empty"})
    if name in tables.FLOATING_RESULTS:
        return FLOATING
    keeps_type = name in tables.REARRANGING or (name == "to" and not types)
    if isinstance(first, Tensor) and keeps_type:
        return first.traits & (DTYPES if name != "to" else BOOLEAN | INTEGER)
    if isinstance(first, Tensor) and name in ("sum", "abs", "amax", "amin") and not types:
        return first.traits & FLOATING
    return frozenset()


def in_order(t: Trace, call: Call) -> Tensor:
    """A library function that is traced through, and meets its arguments as they are written."""
    t.realize_all(call.values, Cause.ARGUMENT, call.node)
    return t.use(call.values, call.node, Cause.ARGUMENT)


def through(t: Trace, function: Value, call: Call) -> Value:
    """A higher-order operator: it places the arguments, then traces the function on them."""
    t.realize_all(call.values, Cause.ARGUMENT, call.node)
    return t.ev.call(function, call)


def converted(t: Trace, holder: Opaque, call: Call) -> Value:
    """`.to(...)` and the like give a module for a module, and a tensor for a tensor."""
    t.realize_all(call.values, Cause.ARGUMENT, call.node)
    t.use([holder, *call.values], call.node)
    return Opaque(given=holder.given, facts={"none": NEVER})


def meet_layer(t: Trace, layer: Instance, call: Call) -> None:
    """Where weights are no inputs, a layer of torch's own is one operation."""
    if is_stand_in(layer.cls.node) and not layer.cls.member(t.ev, "__len__"):
        with t.on(~t.settings.layers_inlined):
            in_order(t, call)
