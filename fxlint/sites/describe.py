"""Turn the values at a compile site into plain data, from which a trace can make them again."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from fxlint.consumers.outside import LIKE, Outside, constant, marks
from fxlint.dynamo.given import Circumstances, Given
from fxlint.evaluator.calls import Call, Partial, Spread
from fxlint.evaluator.choices import Flag
from fxlint.evaluator.classes import Class
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import NONE, Const, Ext, Value
from fxlint.findings import Subject
from fxlint.names.resolve import Defined
from fxlint.sites import stores
from fxlint.sites.compiled import Compiled, subject_of
from fxlint.sites.dynamo import UNKNOWN
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder

# A model's constructor is given a config, which is given lists. Larger values are data.
_DEPTH, _ITEMS = 6, 64
_INTEGERS = ("randint", "randperm", "arange")
_SHAPED = ("rand", "randn", "zeros", "ones", "empty", "full", "randint", "tensor")
_PARTS = 3  # how far down a model changes to its parts are looked for
_NOT_KNOWN = Given("unknown")


def circumstances(host: SiteFinder, compiled: Compiled, call: Call | None) -> Circumstances:
    describer, dynamo = _Describer(host), host.dynamo
    dynamo.choices()
    settings = {name: "" if v is UNKNOWN else repr(v) for name, v in dynamo.config.items()}
    if given := compiled.settings.get("fullgraph"):
        value = None if compiled.must_raise else constant(host.ev, given)  # a break is then meant
        settings["fullgraph"] = "" if value is None else repr(value)
    receiver = describer.given(compiled.instance, _DEPTH) if compiled.instance else None
    arguments = describer.call(None, call, _DEPTH) if call else None
    return Circumstances(receiver, arguments, (*sorted(settings.items()), *dynamo.marked))


def method_name(call: Call) -> str:
    return str(getattr(getattr(call.node, "func", None), "attr", ""))


def loading(host: SiteFinder, cls: Subject, call: Call) -> Given:
    """A call such as `Model.from_pretrained(path)`, whose arguments `call` holds."""
    made = _Describer(host).call(None, call, _DEPTH)
    method = Given("attribute", method_name(call), (Given("definition", home=cls),))
    return replace(made, items=(method, *made.items)) if method.text else _NOT_KNOWN


def chosen_model(host: SiteFinder, call: Call) -> Value | None:
    """A class may choose a model's class by its configuration. The predictor can tell which."""
    from fxlint.dynamo.host import class_made_by

    ev, method = host.ev, getattr(call.node, "func", None)
    chooser = ev.resolver.expression(method.value) if isinstance(method, tree.Attribute) else None
    if not isinstance(chooser, Defined):
        return None
    recipe = loading(host, Subject(chooser.module.path, chooser.name), call)
    symbol = class_made_by(ev.resolver, recipe, call.node)
    cls = ev.from_symbol(symbol) if symbol else None
    if not isinstance(cls, Class):
        return None
    made = Call(call.node, [], unseen=True)
    return Instance(cls, ev.pc, made=made, pending=True, facts={"recipe": recipe})


class _Describer:
    def __init__(self, host: SiteFinder) -> None:
        self.host, self.ev = host, host.ev
        self.identities: dict[Value, int] = {}

    def given(self, value: Value, depth: int) -> Given:
        ev = self.ev
        if not depth or (
            isinstance(value, Outside) and value.open and not value.tensor and not value.work
        ):
            return _NOT_KNOWN
        value = ev.narrow(value.forced(ev))
        value = self.host.wrapped.get(value, value) if isinstance(value, Func) else value
        if isinstance(value, Const):
            return Given("constant", repr(value.value))
        if isinstance(value, Flag):
            return Given("unknown", "bool")
        if isinstance(value, Ext):
            return Given("external", value.name)
        if isinstance(value, Compiled) and value.original:
            return self.given(value.original, depth - 1)
        if isinstance(value, (Func, Class)):
            if is_stand_in(value.node):
                return Given("external", f"torch.nn.{value.node.name.id}")
            return Given("definition", home=subject_of(value))
        if isinstance(value, Seq) and value.kind != "set":
            values = value.exactly(ev)
            is_open = values is None or len(values) > _ITEMS
            items = (self.given(each, depth - 1) for each in (values or value.values)[:_ITEMS])
            return Given(value.kind, items=tuple(items), open=is_open)
        if isinstance(value, Map):
            named = {key: each for key, each in value.items.items() if isinstance(key, str)}
            is_open = value.open or len(named) < len(value.items)
            return Given("dict", named=self.named(named, depth), open=is_open)
        if isinstance(value, Partial) and value.node and value.function is NONE:
            return self.call(None, Call(value.node, value.args, value.keywords), depth)
        if isinstance(value, Partial) and value.node:
            made = Call(value.node, [value.function, *value.args], value.keywords)
            return self.call(Ext("functools.partial"), made, depth)
        return self.made(value, depth) if isinstance(value, (Instance, Outside)) else _NOT_KNOWN

    def made(self, value: Instance | Outside, depth: int) -> Given:
        found = _NOT_KNOWN
        if isinstance(value, Instance):
            found = self.call(value.cls, value.made, depth) if value.made else found
            found = value.facts.get("recipe", found)
        elif value.tensor:
            shape = self.shape(value)
            found = Given("tensor", self.dtype(value), (shape,) if shape else ())
        elif value.maker and value.made:
            found = self.call(Ext(value.maker), value.made, depth)
        elif value.parent and value.parent[1].startswith("."):
            holder = self.given(value.parent[0], depth - 1)
            found = (
                Given("attribute", value.parent[1][1:], (holder,))
                if holder.kind != "unknown"
                else found
            )
        if isinstance(value, Outside):
            changed, done = value.stores, marks(value)
        else:
            changed, done = _changes(self.ev, value, "", _PARTS)
        identity = self.identities.setdefault(value, len(self.identities) + 1)
        return Given(
            *(found.kind, found.text, found.items, found.named, found.home, found.open),
            *(identity, self.named(changed, depth), tuple(done)),
        )

    def shape(self, tensor: Outside) -> Given | None:
        """A tuple of its sizes, where its rank is plain to see."""
        ev, factory = self.ev, tensor.maker.rpartition(".")[2]
        if tensor.parent and tensor.parent[1] == LIKE:
            like = tensor.parent[0].forced(ev)
            return self.shape(like) if isinstance(like, Outside) else None
        if tensor.made is None or factory not in _SHAPED:
            return None
        made = self.call(None, tensor.made, _DEPTH)
        given = [*made.items, *(each for name, each in made.named if name == "size")]
        sizes = next((each for each in given if each.kind in ("list", "tuple")), None)
        if factory == "tensor":
            lengths, _ = _nested(made.items[0]) if made.items else ([], "")
            known = tuple(Given("constant", str(each)) for each in lengths or ())
            return Given("tuple", items=known) if lengths is not None else None
        # One argument that is not known may be a whole shape.
        is_spelt = (
            factory in _SHAPED[:5] and given and (len(given) > 1 or given[0].kind == "constant")
        )
        sizes = sizes or (replace(made, named=()) if given and is_spelt else None)
        return Given("tuple", items=sizes.items) if sizes and not sizes.open else None

    def dtype(self, tensor: Outside) -> str:
        casts = {"long": "int64", "int": "int32", "bool": "bool"}
        if cast := next((casts[mark] for mark in marks(tensor) if mark in casts), None):
            return cast
        given = tensor.made.keywords.get("dtype") if tensor.made else None
        if isinstance(given, Ext):
            return casts.get(last := given.name.rpartition(".")[2], last)
        if tensor.parent and tensor.parent[1] == LIKE and given is None:
            like = tensor.parent[0].forced(self.ev)
            return self.dtype(like) if isinstance(like, Outside) else ""
        factory = tensor.maker.rpartition(".")[2] if given is None else ""
        if factory == "tensor" and tensor.made and tensor.made.args:
            return _nested(self.given(tensor.made.args[0], _DEPTH))[1]
        if factory in _INTEGERS:
            return "int64"
        return "float32" if factory in ("rand", "randn", "zeros", "ones", "empty") else ""

    def named(self, values: dict[str, Value], depth: int) -> tuple[tuple[str, Given], ...]:
        return tuple((name, self.given(values[name], depth - 1)) for name in self.ev.held(values))

    def call(self, callee: Value | None, call: Call, depth: int) -> Given:
        spread = [index for index, each in enumerate(call.args) if isinstance(each, Spread)]
        values = [*filter(None, [callee]), *call.args[: min(spread, default=None)]]
        items = tuple(self.given(each, depth - 1) for each in values)
        is_open = bool(spread) or call.more_args or call.more_keywords or call.unseen
        return Given("call", items=items, named=self.named(call.keywords, depth), open=is_open)


def _nested(data: Given) -> tuple[list[int] | None, str]:
    """The shape and the dtype of a tensor that is written out."""
    if data.kind == "constant":
        is_bool, is_int = data.text in ("True", "False"), data.text.lstrip("-").isdigit()
        return [], "bool" if is_bool else "int64" if is_int else "float32"
    if data.kind not in ("list", "tuple") or data.open or not data.items:
        return None, ""
    shapes, dtypes = zip(*map(_nested, data.items), strict=True)
    shape = None if shapes[0] is None else [len(data.items), *shapes[0]]
    return shape, dtypes[0] if len(set(dtypes)) == 1 else ""


def _changes(
    ev: Machine, model: Instance, path: str, depth: int
) -> tuple[dict[str, Value], list[str]]:
    """What was stored in an object and what was done to it; and so for the layers inside it."""
    own = stores.of(ev, model)
    changed = {path + name: value for name, value in own.items()}
    done = [path + mark for mark in marks(model)]
    for name, part in model.attrs.items() if depth else ():
        part = getattr(part, "value", None) or part  # if it was put off, and has been worked out
        if isinstance(part, Instance) and name not in own:
            inner = _changes(ev, part, f"{path}{name}.", depth - 1)
            changed, done = changed | inner[0], done + inner[1]
    return changed, done
