"""Trace a function as the frame that Dynamo compiles: make its arguments, and call it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from fxlint.dynamo import calls, kinds, modules, objects, parameters
from fxlint.dynamo.building import LOADERS, Builder, loader_name
from fxlint.dynamo.constructions import literal_arguments
from fxlint.dynamo.events import Recording
from fxlint.dynamo.given import Circumstances, Given
from fxlint.dynamo.in_order import InOrder, OrderWatch
from fxlint.dynamo.prediction import TENSOR, UNKNOWN, Effort, Note
from fxlint.dynamo.profiles import EVERY_RELEASE, Behaviour
from fxlint.dynamo.statements import Misjudged
from fxlint.dynamo.target import Target
from fxlint.dynamo.tensor import Measure, Slot, Tensor
from fxlint.dynamo.trace import Trace
from fxlint.evaluator import classes, functions, limits
from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import ALWAYS, NEVER
from fxlint.evaluator.functions import Descriptor, Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.limits import OverBudget
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.scopes import surroundings
from fxlint.evaluator.sequences import Seq, sequence
from fxlint.evaluator.values import NONE, Const, Opaque, Source, Value
from fxlint.names.resolve import Defined
from fxlint.syntax import tree

# Statements and calls that a trace follows, and pairs of conditions that it combines.
_BUDGETS = {
    Effort.USUAL: (8_000, 20_000),
    Effort.FULL: (30_000, 200_000),
    Effort.LIKELIEST: (30_000, 20_000),
}
# The same, together with all the constructors and globals that it needs.
_OVERALL = (400_000, 500_000)
_MODEL_STEPS = 100_000  # for a model whose layers are all known

Arguments = Mapping[str, object]
# For each parameter whose use had to tell its kind: the verdict, and whether it may be None.
Verdicts = dict[str, tuple[kinds.Kind, bool]]


def record(
    t: Trace, target: Target, args: Arguments | None, verdicts: Verdicts | None
) -> Recording:
    """With neither `args` nor `verdicts`, parameters of unknown kind gather evidence."""
    t.ev.frame = surroundings(target.module, target.function)
    t.ev.read.add(target.function.piece)
    (t.ev.limit, work), t.ev.overall = _BUDGETS[t.effort], _OVERALL
    if (target.circumstances and target.circumstances.receiver) or t.gave_up:
        t.know_model()
    t.ev.conditions.extend_budget(work)
    try:
        _call(t, target, args, verdicts)
    except InOrder:
        return Recording(t.ev.conditions, [], [], {}, t.dynamic, in_order=True)
    except (OverBudget, RecursionError) as error:
        message = str(error) if isinstance(error, OverBudget) else "the code nests too deeply"
        t.gave_up = Note(message, t.statement)
        _give_up(t, message)
    if t.ev.pc == NEVER:
        if not (t.exhaustive or t.heeds_guards):
            raise Misjudged
        if not t.hurried:  # where only one path is followed, it is right as far as it goes
            t.events.clear()
        elif t.effort is Effort.LIKELIEST:  # and tells nothing of the calls that return
            t.gave_up = Note("the likeliest path raises", t.statement)
        t.ev.failures.clear()
        _give_up(t, "every path seems to raise")
    return Recording(
        t.ev.conditions,
        t.events,
        [each.when for each in t.ev.failures],
        t.passed,
        t.dynamic,
        sized=t.sized,
        exhaustive=t.exhaustive,
        fullgraph=bool(t.settings.get("fullgraph")),
        unread=t.gave_up or t.unread,
    )


def _give_up(t: Trace, message: str) -> None:
    """Take the parameters that are still open in the order in which the body names them."""
    t.ev.conditions.extend_budget()
    t.ev.pc, t.releases, t.anchor, t.callers = ALWAYS, EVERY_RELEASE, None, []
    t.ev.past = t.ev.steps = t.buffering = 0
    t.watch = None
    slots = {slot.name: slot for slot in t.passed}
    t.may_break(message, t.statement)
    for node in tree.walk(*t.entry.body):
        if isinstance(node, tree.Name) and (slot := slots.pop(node.id, None)):
            slot.realized = slot.used = NEVER
            t.ev.pc = t.passed[slot]
            t.guess([Tensor(slot)], message, t.statement)
    t.ev.pc = ALWAYS


def _call(t: Trace, target: Target, args: Arguments | None, verdicts: Verdicts | None) -> None:
    around, node = t.ev.frame, target.function
    shown, builder = target.circumstances or Circumstances(), Builder(t)
    t.is_single_precision = bool(
        t.knows_model and shown.arguments and not t.settings.get("autocast")
    )
    receiver = builder.build(shown.receiver) if shown.receiver else None
    if shown.arguments and args is None:
        call = _as_shown(t, target, shown.arguments, builder, verdicts)
    else:
        values = {p.name: _argument(t, target, p, args, verdicts) for p in target.parameters}
        call = _arrange(target, values)
    if shown.arguments:
        _heed_marks(t, target, shown.arguments)
    if t.effort is Effort.USUAL:
        t.watch = OrderWatch(t.ev.conditions, t.passed)
    if t.gave_up:  # follow only the likeliest path
        t.hurried = True
        t.unsure_of_all(t.gave_up.message, t.gave_up.node)
    for name in t.settings.unmodelled:
        t.unsure_of_all(f"Dynamo's setting `{name}` is not modelled", node.name)
    owner = _class(t, target.owner)
    defining = node.piece.owner if node.piece.statements[0] is node else None
    function = Func(node, target.module, around if around.finished else None, owner)
    if defining:
        function.owner = _class(t, Defined(target.module, defining, defining.name))
    elif owner:  # a class in a function may inherit it from another
        bases = (base for base in owner.order if isinstance(base, Class) and not base.defined)
        function.owner = next((base for base in bases if node in base.node.body), owner)
    if owner and len(target.parameters) < len(node.params):
        call.args.insert(0, _receiver(t, target, owner, receiver))
    decorate = partial(functions.decorate, t.ev, function, target.outer_decorators)
    decorated = t.ev.earlier(limits.CONSTRUCTOR_STEPS, around, decorate) or function
    if isinstance(decorated, Descriptor):
        decorated = decorated.function
    if not isinstance(decorated, Func) or decorated.node is not node:
        t.ev.call(decorated, call)
        if t.entered:
            return
        t.events.clear()
        t.ev.failures.clear()
        t.ev.pc, t.watch = ALWAYS, None
        for slot in t.passed:
            slot.realized = slot.used = NEVER
        t.may_break("a decorator cannot be followed", node.decorators[0])
    calls.inline(t, function, call, compiled=True)


def _class(t: Trace, owner: Defined | tree.Class | None) -> Class | None:
    if isinstance(owner, tree.Class):
        t.ev.read.add(owner.piece)
        around = surroundings(t.ev.resolver.loader.of(owner.piece), owner)
        found = t.ev.earlier(
            limits.CONSTRUCTOR_STEPS, around, lambda: classes.local_class(t.ev, owner)
        )
    else:
        found = t.ev.from_symbol(owner) if owner else None
    return found if isinstance(found, Class) else None


def _receiver(t: Trace, target: Target, cls: Class, built: Value | None) -> Value:
    if any(tree.dotted(each) == ["classmethod"] for each in target.function.decorators):
        return cls
    name = target.function.params[0].name
    source = Source(name, "weight" if modules.is_module(cls) else "item")
    if isinstance(built, Instance) and cls in built.cls.order:
        built.source, t.ev.limit = source, _MODEL_STEPS
        return built
    call, t.is_single_precision = Call(target.function.name, [], unseen=True), False
    shown = target.circumstances.receiver if target.circumstances else None
    loader = loader_name(shown) if shown else ""
    marks = shown.marks if shown else ()
    if "eval" in marks or "train" in marks or loader == "from_pretrained" or t.hurried:
        t.ev.memo["training"] = Const("train" in marks)
    if (t.hurried or LOADERS.fullmatch(loader)) and (usual := Builder(t).with_defaults(cls)):
        why = f"`{loader}` reads the model's settings from a file, so " if shown else ""
        message = f"{why}its class's defaults are assumed, and its layers may repeat more or less"
        t.unsure_of_all(message, call.node)
        usual.source, t.ev.limit = source, _MODEL_STEPS
        return usual
    if shown and shown.is_construction and loader == cls.name:  # as of a class in a function
        call = Builder(t).arguments(shown)
    else:
        t.usual = t.ev.search(literal_arguments, (cls.module, cls.name))
    # Without an `__init__` in sight, or as a base class, it may have any other attribute.
    complete = cls.bases_known(t.ev) and not call.unseen
    return Instance(cls, made=call, pending=True, complete=complete, source=source)


def _arrange(target: Target, values: dict[str, Value]) -> Call:
    """Pass the values as a caller would: by position until the first that has a default."""
    call = Call(target.function.name, [])
    has_star = any(param.kind == "*" for param in target.parameters)
    for param in target.parameters:
        value = values[param.name]
        if param.kind == "*":
            call.args += value.values if isinstance(value, Seq) else []
            call.more_args = not isinstance(value, Seq) or value.open
        elif param.kind == "**":
            given = value.items if isinstance(value, Map) else {}
            call.keywords.update((str(key), item) for key, item in given.items())
            call.more_keywords = not isinstance(value, Map) or value.open
        elif param.kind == "keyword-only" or (
            param.kind == "plain" and param.default and not has_star
        ):
            call.keywords[param.name] = value
        else:
            call.args.append(value)
    return call


def _as_shown(
    t: Trace, target: Target, shown: Given, builder: Builder, verdicts: Verdicts | None
) -> Call:
    """The call that the compile site makes, with the arguments passed as it passes them."""
    params, call = target.parameters, Call(target.function.name, [])
    rest = {param.kind: param.name for param in params if param.kind in ("*", "**")}
    positional, keywords = list(shown.items), dict(shown.named)
    for param in params:
        if param.kind == "*":
            more = [builder.build(each) for each in positional]
            _passed(t, param.name, sequence("tuple", more))
            call.args += more
        elif param.kind == "**":
            table = Map({key: builder.build(each) for key, each in keywords.items()})
            _passed(t, param.name, table)
            call.keywords.update((str(key), each) for key, each in table.items.items())
        elif param.positional and positional:
            call.args.append(_shown(t, target, param, builder.build(positional.pop(0)), verdicts))
        elif param.name in keywords:
            value = builder.build(keywords.pop(param.name))
            call.keywords[param.name] = _shown(t, target, param, value, verdicts)
        elif shown.open or not param.default:
            call.keywords[param.name] = _argument(t, target, param, None, verdicts)
    call.more_keywords = shown.open and "**" in rest
    return call


def _shown(
    t: Trace, target: Target, param: tree.Parameter, value: Value, verdicts: Verdicts | None
) -> Value:
    is_vague = isinstance(value, Opaque) and value.kind == "any"
    if is_vague or (isinstance(value, Tensor) and not value.sure):
        value = _inferred(t, target, _required(param), verdicts)
    elif isinstance(value, Const):
        value = _given(t, value.value, None, param.name)
    return _passed(t, param.name, value)


def _passed(t: Trace, name: str, value: Value) -> Value:
    for where, option in options_of(value):
        if isinstance(option, Tensor):
            option.slot = option.slot or Slot(name, "parameter")
            t.passed[option.slot] = where
    return objects.adopt(t, value, Source(name, "item"))


def _heed_marks(t: Trace, target: Target, shown: Given) -> None:
    names = (param.name for param in target.parameters if param.positional)
    passed = dict([*zip(names, shown.items, strict=False), *shown.named])
    for slot in t.passed:
        if (given := passed.get(slot.name)) and given.kind == "tensor":
            slot.identity = given.identity
            slot.releases &= ~_held_as_constant(given)
            if "mark_dynamic" in given.marks:
                t.doubt(f"a size of `{slot.name}` is an input too", t.entry.name)


def _held_as_constant(tensor: Given) -> int:
    """The releases on which `mark_static_address` keeps a tensor out of the inputs."""
    if "mark_static_address" not in tensor.marks:
        return 0
    guarded = EVERY_RELEASE if "guard" in tensor.marks else Behaviour.STATIC_ADDRESS_GUARDED.mask
    return Behaviour.STATIC_TENSORS_HELD.mask | (Behaviour.GUARDED_TENSORS_HELD.mask & guarded)


def _argument(
    t: Trace,
    target: Target,
    param: tree.Parameter,
    args: Arguments | None,
    verdicts: Verdicts | None,
) -> Value:
    name, module = param.name, target.module
    if args is None:
        value = _inferred(t, target, param, verdicts)
    elif name in args and args[name] is not UNKNOWN:
        annotation = kinds.read_annotation(param.annotation, t.ev.resolver)
        value = _given(t, args[name], annotation, name)
    elif name not in args and param.kind in ("*", "**"):
        value = sequence("tuple", []) if param.kind == "*" else Map({})
    elif name not in args and param.default:
        return functions.default_value(t.ev, param.default, module)
    else:
        value = parameters.unseen(t, _required(param), module, not_tensor=True)
    return _passed(t, name, value)


def _required(param: tree.Parameter) -> tree.Parameter:
    """A parameter that the caller is known to pass, so its default says nothing."""
    return tree.Parameter(
        param.piece, param.start, param.end, param.name, param.kind, param.annotation, None
    )


def _given(t: Trace, value: object, annotation: kinds.Annotation | None, name: str) -> Value:
    if value is TENSOR:
        return Tensor(traits=annotation.traits if annotation else frozenset())
    if isinstance(value, (list, tuple)):
        is_tuple = isinstance(value, tuple) or (annotation and annotation.kind == "tuple")
        items = [_given(t, item, None, f"{name}[{i}]") for i, item in enumerate(value)]
        return sequence("tuple" if is_tuple else "list", items)
    if isinstance(value, dict):
        return Map({key: _given(t, item, None, f"{name}[{key!r}]") for key, item in value.items()})
    if not isinstance(value, (int, float, complex, str, bytes, type(None), type(...))):
        return Opaque(given=True)
    if t.dynamic and type(value) in (int, float) and value not in (0, 1):
        return _dynamic_number(t, name, Const(value), isinstance(value, float))
    return Const(value)


def _dynamic_number(t: Trace, name: str, usual: Const | None, is_float: bool) -> Value:
    slot = Slot(
        f"scalar:{name}", "scalar", Behaviour.DYNAMIC_FLOATS.mask if is_float else EVERY_RELEASE
    )
    if t.settings.get("specialize_float" if is_float else "specialize_int"):
        return usual or Opaque("number", given=True)
    return Measure("number", usual, given=True, slot=slot)


def _inferred(t: Trace, target: Target, param: tree.Parameter, verdicts: Verdicts | None) -> Value:
    if param.kind in ("*", "**"):
        return Seq("tuple", [], open=True) if param.kind == "*" else Map({})
    annotation = kinds.read_annotation(param.annotation, t.ev.resolver)
    if (
        t.dynamic
        and param.annotation
        and param.annotation.code in ("int", "float")
        and not param.default
    ):
        return _dynamic_number(t, param.name, None, param.annotation.code == "float")
    if param.name in target.tensors and annotation.kind != "tensor":
        return Tensor()
    if not kinds.may_be_tensor(param, annotation):
        return parameters.unseen(t, param, target.module)
    # There is no verdict on one that the first trace took for None on the only path it followed.
    kind, optional = (verdicts or {}).get(param.name, ("assumed", False))
    if kind == "either":
        test = f"torch.is_tensor({param.name})"
        is_tensor = t.ev.conditions.new(0.4, test, f"not {test}")
        other = parameters.unseen(t, param, target.module)
        if isinstance(other, Opaque):
            other.kind = "object"
        options = [(is_tensor, Tensor()), (t.ev.conditions.negate(is_tensor), other)]
        return t.ev.join(options)
    if kind in ("other", "doubtful"):
        return parameters.unseen(t, param, target.module)
    tensor = Tensor(Slot(param.name, "parameter", evidence=set() if verdicts is None else None))
    if param.default or optional:
        return parameters.maybe(t, param.name, tensor, NONE, 0.3 if param.default else 0.7)
    return tensor
