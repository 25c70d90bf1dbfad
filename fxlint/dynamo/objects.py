"""Classes and their instances. An object made before the trace is built when it is first needed."""

from __future__ import annotations

import re
from functools import partial

from fxlint.dynamo import (
    calls,
    expressions,
    records,
    statements,
    tables,
    tensors,
    variables,
)
from fxlint.dynamo.conditions import ALWAYS
from fxlint.dynamo.inputs import tensors_in
from fxlint.dynamo.prediction import Cause
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.scopes import Frame
from fxlint.dynamo.stand_ins import layers
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    ABSENT,
    NONE,
    TRUE,
    Call,
    Choice,
    Class,
    Const,
    Deferred,
    Ext,
    Func,
    Instance,
    Map,
    Native,
    Opaque,
    Partial,
    Seq,
    Slot,
    Super,
    Tensor,
    Value,
)
from fxlint.names.resolve import Defined
from fxlint.syntax import tree
from fxlint.syntax.outline import Piece, flatten

_CONSTRUCTION_STEPS = 4_000
_ASSIGNED = re.compile(r"self\.(\w+) *(?::[^=\n]+)?[-+*]?=(?!=)")
_ADDS = re.compile(
    r"self\.\w+ *(?::[^=\n]+)?=[^=]|"
    r"register_[bpm]|add_module|setattr|__init__|\.(?:append|extend)\("
)


def class_of(t: Trace, defined: Defined) -> Class:
    key = (defined.piece, "class")
    if key not in t.memo:
        cls = t.memo[key] = Class(defined.name, defined.module, defined)
        t.read.add(defined.piece)
        _inherit(t, cls, defined.piece.header, Frame(defined.module, before=defined.piece.start))
    found = t.memo[key]
    assert isinstance(found, Class)
    return found


def local_class(t: Trace, node: tree.Class, around: Frame) -> Class:
    cls = Class(node.name.id, around.module, None)
    _inherit(t, cls, node, around)
    body = Frame(around.module, around)

    def run() -> Value:
        t.frame = body
        for each in node.body:
            if isinstance(each, tree.Function):
                function = Func(each, around.module, around, cls)
                body.variables[each.name.id] = calls.decorate(t, function, body)
            else:
                statements.execute(t, [each])
        return NONE

    t.aside(_CONSTRUCTION_STEPS, run)
    cls.members.update(body.variables)
    return cls


def _inherit(t: Trace, cls: Class, node: tree.Class, frame: Frame) -> None:
    def evaluate(base: tree.Expr) -> Value:
        t.frame = frame
        return expressions.evaluate(t, base.value if isinstance(base, tree.Subscript) else base)

    cls.order, cls.node = [cls], node
    chain: list[Class | Ext] = []
    for each in node.bases:
        base = t.aside(200, partial(evaluate, each))
        base = base.options[0][1] if isinstance(base, Choice) else base
        chain += (
            base.order if isinstance(base, Class) else [base if isinstance(base, Ext) else Ext("")]
        )
    cls.order = [cls, *reversed(dict.fromkeys(c for c in reversed(chain) if c is not cls))]


def bases_known(cls: Class) -> bool:
    return all(isinstance(base, Class) or base.name in tables.EMPTY_BASES for base in cls.order)


def is_module(cls: Class) -> bool:
    return any(isinstance(base, Class) and base.module is layers() for base in cls.order)


def member(t: Trace, cls: Class, name: str, after: Class | None = None) -> Value | None:
    """What a class or its bases bind a name to, unbound."""
    start = cls.order.index(after) + 1 if after in cls.order else 0
    for base in cls.order[start:]:
        if isinstance(base, Class):
            if name not in base.members:
                symbol = base.defined and t.resolver.own_member(base.defined, name)
                base.members[name] = variables.from_symbol(t, symbol) if symbol else None
            if found := base.members[name]:
                return found
    return None


def _bound(t: Trace, value: Value, receiver: Value, cls: Class, node: tree.Node) -> Value:
    """A class's member as `receiver.name` gives it; the receiver may be the class itself."""
    if isinstance(value, Choice):
        return t.each(value, lambda option: _bound(t, option, receiver, cls, node))
    wrapper = value.wrapper if isinstance(value, Func) else ""
    if wrapper == "classmethod":
        return Partial(value, [cls])
    is_method = isinstance(value, Func) or (isinstance(value, Native) and value.binds)
    if not is_method or wrapper == "staticmethod" or isinstance(receiver, Class):
        return value
    if wrapper == "property":
        return calls.call(t, value, Call(node, [receiver]))
    return Partial(value, [receiver])


def class_attribute(t: Trace, holder: Class | Super, name: str, node: tree.Node) -> Value:
    receiver, after = (
        (holder.receiver, holder.after) if isinstance(holder, Super) else (holder, None)
    )
    cls = receiver.cls if isinstance(receiver, Instance) else receiver
    if not isinstance(cls, Class):
        return Opaque(given=True)
    if found := member(t, cls, name, after):
        return _bound(t, found, receiver, cls, node)
    if name == "apply" and any(base.name.endswith(".Function") for base in cls.order):
        return Native(lambda call: _apply_function(t, cls, call))
    if name == "__name__":
        return Const(cls.name)
    if name in ("__init__", "__post_init__"):
        return Native(lambda _: NONE)
    return _module_method(t, receiver, name) or Opaque(given=True)


def _apply_function(t: Trace, cls: Class, call: Call) -> Value:
    """`torch.autograd.Function.apply`."""
    t.realize_all(call.values, Cause.ARGUMENT, call.node)
    context = Opaque("object", given=True)
    for name in ("save_for_backward", "mark_non_differentiable", "set_materialize_grads"):
        context.facts[".", name] = Native(lambda _: NONE)
    args = call.args if member(t, cls, "setup_context") else [context, *call.args]
    return calls.call(t, member(t, cls, "forward") or Opaque(), call.with_args(args))


def instantiate(t: Trace, cls: Class, call: Call) -> Value:
    t.probe(call.values, Cause.ARGUMENT, call.node)
    if record := records.named_tuple(t, cls, call):
        return record
    instance = Instance(cls, t.pc, pending=call, complete=bases_known(cls))
    if not t.quiet:
        instance.pending = None
        _initialise(t, instance, call)
    return instance


def _initialise(t: Trace, instance: Instance, call: Call) -> Value:
    if not records.fill_dataclass(t, instance, call):
        if init := member(t, instance.cls, "__init__"):
            calls.call(t, init, call.with_args([instance, *call.args]))
        elif not t.quiet:
            t.guess(call.values, f"`{instance.cls.name}` cannot be followed", call.node)
    return NONE


def _build(t: Trace, instance: Instance) -> None:
    if call := instance.pending:
        instance.pending = None
        if not t.aside(_CONSTRUCTION_STEPS, lambda: _initialise(t, instance, call), instance.born):
            instance.complete = False


def may_build(callee: Value) -> bool:
    """Whether a call made for its effect might give an object an attribute or an item."""
    while isinstance(callee, Partial):
        callee = callee.function
    return not isinstance(callee, Func) or bool(_ADDS.search(callee.node.text))


def attribute(t: Trace, instance: Instance, name: str, node: tree.Node) -> Value:
    value = t.present(find_attribute(t, instance, name, node), ABSENT)
    if value is ABSENT and t.catching:
        t.fail()
    return _unknown_attribute(instance, name) if value is ABSENT else value


def find_attribute(t: Trace, instance: Instance, name: str, node: tree.Node) -> Value:
    """An attribute, or ABSENT where the object is known not to have it."""
    if instance.pending and name not in ("__call__", "forward"):
        _build(t, instance)
    if name in instance.attrs and name not in instance.met:
        instance.attrs[name] = work_out(t, instance.attrs[name])
    if name in instance.attrs and instance.source and not t.quiet and name not in instance.met:
        instance.met.add(name)
        instance.attrs[name] = _first_look(t, instance, instance.source, name)
    own = t.narrow(instance.attrs.get(name, ABSENT))
    if any("registered" in each.traits for each in tensors_in([own])) and name != "_items":
        t.realize(own, Cause.READ, node)
    return t.each(
        own, lambda value: _inherited(t, instance, name, node) if value is ABSENT else value
    )


def work_out(t: Trace, value: Value) -> Value:
    """A value with what was deferred in it evaluated."""
    if isinstance(value, Choice) and any(isinstance(each, Deferred) for _, each in value.options):
        return t.join([(where, work_out(t, option)) for where, option in value.options])
    if not isinstance(value, Deferred):
        return value

    def evaluate() -> Value:
        t.frame = value.frame
        return expressions.evaluate(t, value.node)

    if value not in t.memo:
        t.memo[value] = unknown = Opaque(given=True)  # should it refer to itself
        t.memo[value] = t.aside(_CONSTRUCTION_STEPS, evaluate, value.when) or unknown
    return t.memo[value]


def _first_look(t: Trace, instance: Instance, source: Slot, name: str) -> Value:
    value = instance.attrs[name]
    if isinstance(value, Const) and _set_elsewhere(t, instance, name):
        value = Opaque(usual=value, given=True)
    path = source.name if name == "_items" else f"{source.name}.{name}"
    kind = "weight" if is_module(instance.cls) else source.kind
    return adopt(t, value, Slot(path, kind), dotted=name == "_items")


def _inherited(t: Trace, instance: Instance, name: str, node: tree.Node) -> Value:
    cls = instance.cls
    if found := member(t, cls, name):
        if isinstance(found, Const) and _set_elsewhere(t, instance, name):
            return _unknown_attribute(instance, name, found)
        if instance.source and isinstance(found, (Tensor, Instance)):
            adopt(t, found, Slot(f"{instance.source.name}.{name}", instance.source.kind))
        return _bound(t, found, instance, cls, node)
    if name == "__class__":
        return cls
    if native := _module_method(t, instance, name):
        return native
    if name == "training" and is_module(cls):
        return t.memo.setdefault("training", Opaque("number", TRUE))
    fallback = member(t, cls, "__getattr__")
    if isinstance(fallback, Func) and fallback.module is layers():
        return calls.call(t, fallback, Call(node, [instance, Const(name)]))
    if (instance.complete or name in instance.attrs) and not _set_elsewhere(t, instance, name):
        return ABSENT
    return _unknown_attribute(instance, name)


def _unknown_attribute(instance: Instance, name: str, usual: Const | None = None) -> Value:
    if name not in instance.unknowns:
        value = instance.unknowns[name] = Opaque(usual=usual, given=True)
        if instance.source:
            kind = "weight" if is_module(instance.cls) else instance.source.kind
            value.path = Slot(f"{instance.source.name}.{name}", kind)
        if name in ("config", "cfg", "hparams"):
            value.defaults = instance.cls
    return instance.unknowns[name]


def _set_elsewhere(t: Trace, instance: Instance, name: str) -> bool:
    """Whether a method that has not run might have given the attribute another value."""
    return instance.source is not None and any(
        method not in instance.built_by
        for base in instance.cls.order
        if isinstance(base, Class) and base.defined and base.module is not layers()
        for method in t.search(_assigners, base.defined.piece).get(name, ())
    )


def _assigners(cls: Piece) -> dict[str, set[str]]:
    """For each attribute, the methods other than `__init__` that assign it."""
    found: dict[str, set[str]] = {}
    for method in flatten(cls.members):
        if method.kind == "function" and method.name != "__init__":
            for name in _ASSIGNED.findall(method.code):
                found.setdefault(name, set()).add(method.name)
    return found


def set_attribute(t: Trace, instance: Instance, name: str, value: Value, node: tree.Node) -> None:
    _build(t, instance)
    if not t.quiet:
        instance.met.add(name)
        if instance.source:
            t.escape(value, node)
    elif t.frame.function:
        instance.built_by.add(t.frame.function.node.name.id)
    instance.attrs[name] = t.update(instance.attrs.get(name, ABSENT), value, instance.born)


def _module_method(t: Trace, module: Value, name: str) -> Value | None:
    """What `nn.Module` itself provides."""
    if not isinstance(module, Instance) or not is_module(module.cls):
        return None

    def register(call: Call) -> Value:
        key, value = call.get(0, "name"), call.get(1, "tensor", call.keywords.get("param", NONE))
        value = (
            t.each(value, registered)
            if name in ("register_buffer", "register_parameter")
            else value
        )
        if isinstance(key, Const):
            set_attribute(t, module, str(key.value), value, call.node)
        else:
            module.complete = False
        return NONE

    def tensors_of(call: Call) -> Value:
        t.doubt("a module's tensors are not listed", call.node)
        return Seq("list", [(ALWAYS, Tensor())], open=True)

    if name in tables.REGISTERING_METHODS:
        return Native(register)
    if name in ("parameters", "buffers"):
        return Native(tensors_of)
    if name in tables.CHAINING_METHODS:
        return Native(lambda _: module)
    return Opaque(given=True) if name in tables.MODULE_MEMBERS else None


def registered(value: Value) -> Value:
    """A value as a parameter or a buffer, which Dynamo places as soon as it is read."""
    if isinstance(value, Const):
        return value
    traits = value.traits if isinstance(value, Tensor) else frozenset()
    tensor = Tensor(traits=traits | {"registered"})
    if isinstance(value, Opaque) and value.usual and value.usual.value is None:
        return value
    return tensor


def call_instance(t: Trace, instance: Instance, call: Call) -> Value:
    if (
        instance.source
        and instance.cls.module is layers()
        and not member(t, instance.cls, "__len__")
    ):
        with t.on(~Behaviour.WEIGHTS_ARE_INPUTS.mask):  # there, torch's own layer is one operation
            tensors.in_order(t, call)
    if member(t, instance.cls, "__call__") is None:
        if member(t, instance.cls, "forward") is None:
            return calls.unknown(t, call, may_break=False)
        return calls.call(t, attribute(t, instance, "forward", call.node), call)
    return calls.call(t, attribute(t, instance, "__call__", call.node), call)


def adopt(t: Trace, value: Value, source: Slot, dotted: bool = False, depth: int = 0) -> Value:
    """Name what was made before the trace after the way in which the function reaches it."""
    if t.quiet or depth > 4:
        return value
    if isinstance(value, Tensor) and value.slot is None:
        value.slot = Slot(source.name, source.kind)
    elif isinstance(value, Instance) and value.source is None:
        value.source = source
    elif isinstance(value, Opaque) and value.path is None and value.given:
        value.path = source
    elif isinstance(value, Choice):
        for _, option in value.options:
            adopt(t, option, source, dotted, depth)
    elif isinstance(value, Seq) and value not in t.outside:
        t.outside.add(value)
        for index, (_, item) in enumerate(value.items):
            step = f".{value.fields[index]}" if value.fields else f"[{index}]"
            adopt(t, item, Slot(source.name + step, source.kind), False, depth + 1)
    elif isinstance(value, Map) and value not in t.outside:
        t.outside.add(value)
        for key, item in value.items.items():
            step = f".{key}" if dotted else f"[{key!r}]"
            if not isinstance(key, Value):
                adopt(t, item, Slot(source.name + step, source.kind), False, depth + 1)
    return value
