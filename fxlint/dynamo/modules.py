"""What `nn.Module` itself gives a model: its tree of layers, their tensors and their mode."""

from __future__ import annotations

from collections.abc import Iterator

from fxlint.dynamo import tables
from fxlint.dynamo.tensor import DTYPES, FLOATING, Slot, Tensor
from fxlint.dynamo.trace import Trace
from fxlint.evaluator import stand_ins
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import ALWAYS
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq, sequence
from fxlint.evaluator.values import FALSE, NONE, TRUE, Const, Item, Opaque, Source, Value

_LISTS = ("children", "modules", "parameters", "buffers")
_Named = tuple[str, Value]


def is_module(cls: Class) -> bool:
    layers = stand_ins.module("nn")
    return any(isinstance(base, Class) and base.module is layers for base in cls.order)


def plain_forward(t: Trace, module: Instance) -> Func | None:
    """Its `forward`, where calling the module comes to no more than calling that."""
    own, forward = module.cls.member(t.ev, "__call__"), module.cls.member(t.ev, "forward")
    is_usual = type(own) is Func and own.module is stand_ins.module("nn")
    module.build_for(t.ev, "forward")
    is_replaced = "forward" in module.attrs or "__call__" in module.attrs
    return forward if is_usual and type(forward) is Func and not is_replaced else None


def registered(value: Value, is_buffer: bool = False) -> Value:
    """A value as a parameter or a buffer, which Dynamo places as soon as it is read."""
    is_none = isinstance(value, Opaque) and value.usual and value.usual.value is None
    traits = value.traits if isinstance(value, Tensor) else frozenset()
    if isinstance(value, Const) or is_none or "registered" in traits:
        return value
    dtype = traits & DTYPES or (frozenset() if is_buffer else FLOATING)
    return Tensor(traits=dtype | {"registered", "buffer" if is_buffer else "parameter"})


def member(t: Trace, module: Instance, name: str) -> Value | None:
    ev, is_known = t.ev, t.is_built(module)
    if name in tables.REGISTERING_METHODS:
        return Native(lambda call: _register(t, module, name, call))
    if name == "training":
        return TRUE if is_known else ev.memo.setdefault("training", Opaque("number", TRUE))
    if name in ("eval", "train") and is_known:
        return Native(lambda call: _set_mode(t, module, FALSE if name == "eval" else None, call))
    if name in tables.CHAINING_METHODS:
        return Native(lambda _: module)
    if name.startswith("register_") and name.endswith("hook"):
        return Native(lambda _: _hooked(module) if "forward" in name else Opaque("object"))
    if (kind := name.removeprefix("named_")) in _LISTS:
        return Native(lambda call: _listed(t, module, kind, name != kind, call))
    if name in ("_modules", "_parameters", "_buffers") and is_known:
        own = _own(t, module, {"_modules": "children"}.get(name, name[1:]))
        return Map(dict(own), open=any(not key for key, _ in own))
    if name in tables.LAYER_SETTINGS and _is_layer_of_torch(module.cls):
        may_be_none = name in ("padding_idx", "max_norm", "momentum", "scale_factor", "size")
        setting = Opaque("object" if may_be_none else "number", given=True)
        return module.unknowns.setdefault(name, setting)
    return Opaque(given=True) if name in tables.MODULE_MEMBERS else None


def _is_layer_of_torch(cls: Class) -> bool:
    sketches = (b for b in cls.order if isinstance(b, Class) and stand_ins.is_stand_in(b.node))
    return any(each.name != "Module" for each in sketches)


def _hooked(module: Instance) -> Value:
    module.facts.setdefault("touched", "has a hook, which is not followed")
    return Opaque("object")


def _register(t: Trace, module: Instance, method: str, call: Call) -> Value:
    key = call.get(0, "name")
    value = call.get(1, "tensor", call.keywords.get("param") or call.keywords.get("module"))
    if method in ("register_buffer", "register_parameter"):
        value = t.ev.each(value, lambda each: registered(each, method == "register_buffer"))
    if isinstance(key, Const):
        t.ev.set_attribute(module, str(key.value), value, call.node)
    else:
        module.complete = False
    return NONE


def _set_mode(t: Trace, module: Instance, mode: Value | None, call: Call) -> Value:
    for _, each in _tree(t, module, "", set()):
        if isinstance(each, Instance):
            each.store(t.ev, "training", mode or call.get(0, "mode", TRUE), call.node)
    return module


def _own(t: Trace, module: Instance, kind: str) -> list[_Named]:
    """Its own children, parameters or buffers. One without a name stands for any number."""
    module.build(t.ev)
    held: list[_Named] = [(k, v) for k, v in module.attrs.items() if k != "_items"]
    items = module.attrs.get("_items")
    if isinstance(items, Map):
        held = [*((str(key), value) for key, value in items.held(t.ev).items()), *held]
    elif isinstance(items, Seq):
        names = {id(value): key for key, value in held}
        numbered = [(names.get(id(v), str(at)), v) for at, v in enumerate(items.values)]
        held = [*(("" if items.open else key, value) for key, value in numbered), *held]
    found: dict[int, _Named] = {}
    for key, value in held:
        for _, each in options_of(value):
            is_child = isinstance(each, Instance) and is_module(each.cls)
            if is_child if kind == "children" else kind[:-1] in getattr(each, "traits", ()):
                found.setdefault(id(each), (key if each is value else "", each))
                _name(t, module, key, each)
    return list(found.values())


def _name(t: Trace, module: Instance, key: str, value: Value) -> None:
    if module.source and not t.ev.past:
        path = module.source.name + (f"[{key}]" if key.isdigit() else f".{key}")
        if isinstance(value, Tensor):
            value.slot = value.slot or Slot(path, "weight")
        elif isinstance(value, Instance):
            value.source = value.source or Source(path, "weight")


def _tree(t: Trace, module: Instance, path: str, seen: set[int]) -> Iterator[_Named]:
    if id(module) not in seen:
        seen.add(id(module))
        yield path, module
        for key, child in _own(t, module, "children"):
            assert isinstance(child, Instance)
            yield from _tree(t, child, f"{path}.{key}" if path else key, seen)


def _listed(t: Trace, module: Instance, kind: str, named: bool, call: Call) -> Value:
    if not t.is_built(module):
        if kind in ("children", "modules") or named:
            return t.call_unknown(call, may_break=False)
        t.doubt("a module's tensors are not listed", call.node)
        return Seq("list", [Item(ALWAYS, Tensor())], open=True)
    if kind == "children":
        found = _own(t, module, kind)
    elif kind == "modules":
        found = list(_tree(t, module, "", set()))
    else:
        recurses = call.keywords.get("recurse", TRUE).key(t.ev)
        holders = _tree(t, module, "", set()) if recurses else [("", module)]
        tensors = {
            id(tensor): (f"{path}.{key}" if path else key, tensor)
            for path, holder in holders
            if isinstance(holder, Instance)
            for key, tensor in _own(t, holder, kind)
        }
        found = list(tensors.values())
    values = [sequence("tuple", [Const(key), each]) if named else each for key, each in found]
    result = sequence("list", values)
    result.open = any(not key or key.endswith(".") for key, each in found if each is not module)
    return t.ev.call(t.ev.host.external("builtins.iter"), Call(t.entry.name, [result]))
