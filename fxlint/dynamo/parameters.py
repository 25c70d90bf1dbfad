"""What a parameter holds when no caller is in sight: its annotation, default and name tell."""

from __future__ import annotations

import re
from typing import Literal

from fxlint.dynamo import expressions, objects, records, variables
from fxlint.dynamo.conditions import ALWAYS
from fxlint.dynamo.kinds import Annotation, read_annotation
from fxlint.dynamo.scopes import Frame
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    NONE,
    Call,
    Class,
    Const,
    Func,
    Instance,
    Opaque,
    Seq,
    Tensor,
    Value,
)
from fxlint.names.modules import Module
from fxlint.syntax import tree

_DEFAULT_STEPS = 200
_CLASS_NAME = re.compile(r"[A-Za-z_][\w.]*")


def default_value(t: Trace, node: tree.Expr, module: Module) -> Value:
    def run() -> Value:
        t.frame = Frame(module)
        return expressions.evaluate(t, node)

    return t.aside(_DEFAULT_STEPS, run) or Opaque(given=True)


def usual_default(t: Trace, cls: Class, name: str) -> Const | None:
    """The literal that a class's constructor, or its body, gives a setting by default."""
    init = objects.member(t, cls, "__init__")
    for param in init.node.params if isinstance(init, Func) else ():
        if param.name == name and isinstance(param.default, tree.Constant):
            return Const(param.default.value)
    found = objects.member(t, cls, name)
    return found if isinstance(found, Const) else None


def maybe(t: Trace, name: str, value: Value, otherwise: Value, odds: float) -> Value:
    given = t.conditions.new(odds, f"{name} is not None", f"{name} is None")
    return t.join([(given, value), (t.conditions.negate(given), otherwise)])


def unseen(t: Trace, param: tree.Parameter, module: Module, not_tensor: bool = False) -> Value:
    """A stand-in for whatever a caller might pass."""
    annotation, default = read_annotation(param.annotation, t.resolver), param.default
    is_none = isinstance(default, tree.Constant) and default.value is None
    value = _of_annotation(t, annotation, param, module, not_tensor)
    if value is not None:
        optional = is_none or annotation.optional
        return maybe(t, param.name, value, NONE, 0.3 if is_none else 0.7) if optional else value
    if default and not isinstance(default, tree.Constant):
        # A class or a function as a default, such as `act=nn.GELU`, stands for any of its kind.
        usual = default_value(t, default, module)
        if isinstance(usual, (Class, Func)) or _is_torch(usual):
            t.doubt(f"`{param.name}` is taken to have its default", param)
            return usual
    constant = Const(default.value) if isinstance(default, tree.Constant) else None
    kind: Literal["any", "object", "number"] = "any"
    if annotation.kind == "number" or (constant and not is_none):
        kind = "object" if is_none or annotation.optional else "number"
    result = Opaque(kind, constant, given=True, defaults=_class_named(t, annotation, module))
    result.name = param.name
    if not is_none and not annotation.optional and (default or annotation.kind != "unknown"):
        result.facts["none"] = 0
    return result


def _is_torch(value: Value) -> bool:
    return getattr(value, "name", "").startswith("torch.nn.functional.")


def _of_annotation(
    t: Trace, annotation: Annotation, param: tree.Parameter, module: Module, not_tensor: bool
) -> Value | None:
    if annotation.kind == "tensor" and not not_tensor:
        return Tensor(traits=annotation.traits)
    if annotation.kind in ("list", "tuple"):
        items = [(ALWAYS, Tensor()) for _ in range(annotation.length or 1)]
        return Seq(annotation.kind, list(items), open=not annotation.length)
    cls = _class_named(t, annotation, module)
    if cls is None:
        return None
    call = Call(param, [], unseen=True)
    if (
        records.is_named_tuple(cls) and param.piece.kind == "function"
    ):  # not a field: it could recur
        return records.named_tuple(t, cls, call)
    concrete = objects.is_module(cls) and objects.member(t, cls, "forward")
    if (concrete or records.is_dataclass(cls)) and objects.bases_known(cls):
        return Instance(cls, pending=call, complete=False)
    return None


def _class_named(t: Trace, annotation: Annotation, module: Module) -> Class | None:
    if annotation.kind != "class" or not _CLASS_NAME.fullmatch(annotation.name):
        return None
    value = variables.from_symbol(t, t.resolver.dotted(module, annotation.name.split(".")))
    return value if isinstance(value, Class) else None
