"""What a backend does with one input: an example, a run-time argument, or a placeholder."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.names.modules import External
from fxlint.project import positions
from fxlint.project.capture import (
    INPUTS,
    NODES,
    OPERATIONS,
    SIZES,
    TENSORS,
    WEIGHTS,
    Field,
    Item,
    Kinds,
    Test,
)
from fxlint.project.values import (
    NONE,
    Arguments,
    Many,
    Method,
    Opaque,
    Seq,
    Table,
    Value,
    constant,
    contents,
    join,
    options,
)
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

# Any of a graph's tensors answers these as well as any other.
_SHARED = frozenset({"device", "dtype", "is_cuda", "is_cpu", "is_meta", "layout", "fake_mode"})
_OF_SIZES = frozenset({"hint", "bit_length", "__int__", "__index__"})
# These give the same tensor, or a copy that stands for it.
ALIASES = frozenset({"detach", "contiguous", "data", "requires_grad_", "to", "cpu", "cuda"})
COPIES = frozenset({"clone", "float", "half", "double", "bfloat16", "numpy", "type", "type_as"})
_DERIVED = frozenset(
    {"t", "T", "transpose", "permute", "view", "reshape", "flatten", "tolist", "copy", "astype"}
    | {"round", "clamp", "mul", "div"}
)
_CLASSES = {
    "Parameter": WEIGHTS,
    **dict.fromkeys(("Tensor", "FakeTensor"), TENSORS),
    **dict.fromkeys(("SymInt", "int", "Number", "Integral", "py_sym_types"), SIZES),
    **dict.fromkeys(("SymFloat", "SymBool", "float", "bool", "str", "list", "tuple"), frozenset()),
}
# Parts of the names that Dynamo makes up from an input's source.
_MANGLED = re.compile(
    r"(?i)(?<![a-z])[lg]_|self_|_self|_(?:parameters|buffers|modules)|^\^?s(?:\\d|$)"
)
# That of a plain parameter, which finds one input and classifies none.
_WHOLE_NAME = re.compile(r"(?i)l_(?!self_|model?_|.*_(?:parameters|buffers|modules))\w+_")
_ROLES = re.compile(r"(?i)weight|bias|param|buffer|self")
_TEXT_TESTS = frozenset(
    {"startswith", "endswith", "removeprefix", "removesuffix", "replace", "find", "count"}
    | {"split", "rsplit", "partition", "rpartition", "index", "lstrip"}
)
_MIRROR = str.maketrans("<>", "><")
_REWRITES = frozenset({"prepend", "append", "replace_all_uses_with"})


def use(value: Value) -> None:
    """The value goes somewhere where it matters which input it is."""
    for each in options(value):
        if isinstance(each, Item) and each.pick and each.role != "node":
            each.pick.uses[each.position] = "identity"


def anonymous(value: Value) -> Value:
    """An input chosen in a way that we cannot follow, and so trust."""
    return join(
        replace(each, kinds=each.kinds - SIZES) if isinstance(each, Item) else each
        for each in options(value)
    )


def as_tensor(flow: Flow, item: Item, node: tree.Node) -> None:
    if "size" in item.kinds and item.kinds != SIZES and not flow.protected:
        if item.pick:
            item.pick.uses.setdefault(item.position, "tensor")
        elif not item.capture.finished:
            item.capture.tensor_uses.setdefault(flow.loops[-1] if flow.loops else None, node)
            if flow.loops:  # only tensors get past this point
                flow.assume(_kind_test(item, TENSORS), True)


def attribute(flow: Flow, item: Item, name: str, node: tree.Node) -> Value:
    if item.role == "node":
        return _node_attribute(item, name)
    if name == "__class__":
        return Field(item, "type")
    if name == "node":  # of a SymInt, most often for the shape environment that all of them share
        return Field(item, "shared")
    if item.role == "index" or name in _OF_SIZES:
        use(item)
        return Opaque(node)
    as_tensor(flow, item, node)
    shared = name in _SHARED or name.startswith("new_")
    if shared and not (name == "dtype" and item.pick and "size" in item.kinds):
        return Field(item, "shared")
    if name == "requires_grad":
        return Test(item, WEIGHTS, INPUTS - WEIGHTS)
    if name not in ALIASES:
        use(item)
    if name in ("data", "T"):
        return item
    if name in ALIASES | COPIES | _DERIVED or name in ("copy_", "data_ptr", "set_"):
        return Method(item, name)
    return Field(item, "identity") if name == "_version" else Opaque(node)


def _node_attribute(item: Item, name: str) -> Value:
    if item.pick and name in ("name", "target", "meta", "users"):
        item.pick.uses[item.position] = "identity"
    match name:
        case "op" | "meta" | "type":
            return Field(item, name)
        case "name" | "target":
            return Field(item, "name")
        case "next" | "prev":
            return Item(item.capture, "node", OPERATIONS)
    return Method(item, name) if name in _REWRITES else Opaque()


def field_attribute(field: Field, name: str) -> Value:
    if field.name == "grapharg":
        if name in ("example", "_example", "fake_tensor"):
            return replace(field.item, role="example")
        return Field(field.item, "type")
    if field.name == "shared" and name in ("hint", "expr"):
        use(field.item)
    return field if field.name in ("type", "shared") else Method(field, name)


def subscript(flow: Flow, value: Item | Field, key: Value, node: tree.Node) -> Value:
    if isinstance(value, Item):
        as_tensor(flow, value, node)
        use(value)
    elif value.name == "name":
        return value
    elif value.name == "meta" and "node" not in value.item.kinds:
        if constant(key) in ("example_value", "val"):
            return replace(value.item, role="example")
        return Field(value.item, "grapharg" if constant(key) == "grapharg" else "type")
    return Opaque(node)


def method(flow: Flow, receiver: Item | Field, name: str, arguments: Arguments) -> Value:
    capture, node = receiver.capture, arguments.node
    if isinstance(receiver, Field):
        if receiver.name == "meta" and name == "get":
            return subscript(flow, receiver, arguments.get(0) or NONE, node)
        if receiver.name != "name":
            return Opaque(node)
        if name in _TEXT_TESTS:
            test = test_name(receiver, arguments.values()[:1], node)
            # The words of a name are tested in their turn.
            return Seq([Many(receiver)]) if name.endswith(("split", "partition")) else test
        return receiver if name in ("lower", "upper", "casefold", "strip") else Opaque(node)
    if receiver.role == "node":
        moved = [receiver, *(each for each in arguments.values() if isinstance(each, Item))]
        rewrite(moved[-1] if name != "replace_all_uses_with" else receiver)
        return Opaque(node)
    if name in ("copy_", "set_") and "weight" in receiver.kinds:
        capture.refreshed = True
    if name == "data_ptr":
        return Field(receiver, "identity")
    return replace(receiver, copied=receiver.copied or name not in ALIASES)


def rewrite(node: Item) -> None:
    if node.kinds & INPUTS:
        node.capture.inputs_rewritten = True


def test_name(field: Field, patterns: list[Value], node: tree.Node) -> Test:
    item = field.item
    if field.name != "name" or not item.kinds & INPUTS:
        return trusted(item)
    for text in map(constant, contents(patterns)):
        if not isinstance(text, str):
            continue
        if _WHOLE_NAME.fullmatch(text):
            return trusted(item)
        if _MANGLED.search(text) or ("node" not in item.kinds and _ROLES.search(text)):
            item.capture.name_tests.append((node, text))
            return trusted(item)
    # Among all of a graph's nodes, any other name is that of an operation.
    return Test(item, OPERATIONS, NODES) if "node" in item.kinds else trusted(item)


def trusted(item: Item) -> Test:
    """A test that we cannot read may well be a type test, whichever way it comes out."""
    return Test(item, TENSORS | OPERATIONS, TENSORS | OPERATIONS, exact=False)


def _kind_test(item: Item, kinds: Kinds) -> Test:
    return Test(item, kinds, NODES - kinds)


def instance_test(value: Value, classes: Value) -> Value | None:
    for each in options(value):
        if isinstance(each, Field):
            return trusted(each.item)
        if isinstance(each, Item) and each.role != "node":
            leaves = [c for c in contents([classes]) if not isinstance(c, Seq)]
            names = [c.name.rpartition(".")[2] if isinstance(c, External) else "" for c in leaves]
            if not all(name in _CLASSES for name in names):
                return trusted(each)
            # A size is a SymInt among the examples, and an int at run time.
            missed = "int" if each.role == "example" else "SymInt"
            kinds = (_CLASSES[name] for name in names if name != missed)
            return _kind_test(each, frozenset().union(*kinds))
    return None


def has_attribute(item: Item, name: object) -> Value:
    return (
        Opaque() if item.role == "node" else _kind_test(item, SIZES if name == "node" else TENSORS)
    )


def screen(test: Test, holds: bool) -> None:
    """The backend goes no further unless each input passes a test."""
    if "size" not in (test.yes if holds else test.no) and not test.item.pick:
        test.capture.screened |= bool((test.yes if holds else test.no) & TENSORS)


def compare(node: tree.Node, mine: Item | Field, op: str, other: Value, left: bool) -> Value:
    item = mine.item if isinstance(mine, Field) else mine
    aspect = mine.name if isinstance(mine, Field) else None
    if op == "in" and left and (members := _members(other)) and members.over is item.capture:
        return _kind_test(item, members.kinds) if members.kinds < INPUTS else trusted(item)
    if aspect == "op":
        texts = {constant(each) for each in contents([other])} - {None}
        if "placeholder" not in texts:
            return Test(item, OPERATIONS, NODES)
        return Test(item, INPUTS if len(texts) == 1 else NODES, OPERATIONS)
    if aspect == "name":
        return test_name(Field(item, "name"), [other], node)
    if aspect == "type":
        return instance_test(item if item.role != "node" else mine, other) or Opaque(node)
    if other == NONE and item.pick and item.kinds == SIZES:  # it asks whether there are any
        item.capture.screened = True
    if aspect in ("shared", "meta") or other == NONE:
        return Opaque(node)
    if item.role == "index":
        positions.compare_counter(item, op if left else op.translate(_MIRROR), other, node)
        return trusted(item)
    if any(isinstance(each, (Item, Field)) for each in contents([other])):
        item.capture.refreshed = True
    use(item)
    return Opaque(node)


def _members(value: Value) -> Many | None:
    sequence = value.rest if isinstance(value, Table) else value
    return sequence.uniform if isinstance(sequence, Seq) else None


def is_runtime(value: Value) -> bool:
    return isinstance(value, Item) and value.role == "runtime"


def example_weights(values: list[Value]) -> list[Item]:
    """The example inputs among the values that were chosen for being weights."""
    return [
        each
        for each in contents(values)
        if isinstance(each, Item) and each.role == "example" and each.kinds == WEIGHTS
    ]
