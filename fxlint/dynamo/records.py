"""Dataclasses and named tuples, whose constructors Python writes from their fields."""

from __future__ import annotations

from fxlint.dynamo import attributes, objects, parameters
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import Call, Class, Ext, Instance, Value, sequence
from fxlint.syntax import tree
from fxlint.syntax.source import Unreadable


def is_named_tuple(cls: Class) -> bool:
    return any(isinstance(base, Ext) and base.name.endswith(".NamedTuple") for base in cls.order)


def is_dataclass(cls: Class) -> bool:
    return (
        any("dataclass" in each.text.partition("(")[0] for each in cls.node.decorators)
        if cls.node
        else False
    )


def _fields(cls: Class) -> dict[str, tuple[tree.Assign, Class]]:
    fields = {}
    for base in reversed(cls.order):
        if not isinstance(base, Class) or not (is_dataclass(base) or is_named_tuple(base)):
            continue
        body: list[tree.Stmt] = list(base.node.body) if base.node else []
        for piece in base.defined.piece.members if base.defined else ():
            try:
                body += piece.statements if piece.kind == "statement" and ":" in piece.code else []
            except Unreadable:
                continue
        for node in body:
            annotation = node.annotation if isinstance(node, tree.Assign) else None
            if isinstance(node, tree.Assign) and annotation and "ClassVar" not in annotation.text:
                fields[node.targets[0].text] = node, base
    return fields


def _values(t: Trace, cls: Class, call: Call) -> dict[str, Value]:
    values = {}
    for position, (name, (node, base)) in enumerate(_fields(cls).items()):
        if position < len(call.args) or name in call.keywords:
            values[name] = call.get(position, name)
        elif node.value is None or call.unseen or call.more_keywords or call.more_args:
            place = (node.piece, node.start, node.end)
            param = tree.Parameter(*place, name, "plain", node.annotation, node.value)
            values[name] = parameters.unseen(t, param, base.module)
        else:
            values[name] = parameters.default_value(t, node.value, base.module)
    return values


def named_tuple(t: Trace, cls: Class, call: Call) -> Value | None:
    if not is_named_tuple(cls):
        return None
    values = _values(t, cls, call)
    with t.on(Behaviour.FIELDS_PROBED.mask):
        t.probe(values.values(), Cause.ARGUMENT, call.node)
    result = sequence("tuple", list(values.values()))
    result.fields = tuple(values)
    return result


def fill_dataclass(t: Trace, instance: Instance, call: Call) -> bool:
    """Run a dataclass's constructor, if that is what the instance has."""
    for base in instance.cls.order:
        if isinstance(base, Class) and is_dataclass(base):
            break
        if (
            isinstance(base, Class)
            and base.defined
            and t.resolver.own_member(base.defined, "__init__")
        ):
            return False
    else:
        return False
    for name, value in _values(t, instance.cls, call).items():
        attributes.store(t, instance, name, value, call.node)
    if objects.member(t, instance.cls, "__post_init__") and objects.bases_known(instance.cls):
        attributes.call_method(t, instance, "__post_init__", Call(call.node, []))
    return True
