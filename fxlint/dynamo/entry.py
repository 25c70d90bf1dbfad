"""Trace a function as the frame that Dynamo compiles: make its arguments, and call it."""

from __future__ import annotations

from collections.abc import Mapping

from fxlint.dynamo import calls, expressions, kinds, objects, parameters, variables
from fxlint.dynamo.conditions import ALWAYS, NEVER, OverBudget
from fxlint.dynamo.constructions import literal_arguments
from fxlint.dynamo.events import Recording
from fxlint.dynamo.prediction import TENSOR, UNKNOWN, Note
from fxlint.dynamo.profiles import Behaviour
from fxlint.dynamo.scopes import Frame
from fxlint.dynamo.target import Target
from fxlint.dynamo.trace import Trace
from fxlint.dynamo.values import (
    NONE,
    Call,
    Choice,
    Class,
    Const,
    Func,
    Instance,
    Map,
    Opaque,
    Seq,
    Slot,
    Tensor,
    Value,
    sequence,
)
from fxlint.names.resolve import Defined
from fxlint.syntax import tree

Arguments = Mapping[str, object]
# For each parameter whose use had to tell its kind: the verdict, and whether it may be None.
Verdicts = dict[str, tuple[kinds.Kind, bool]]


def record(
    t: Trace, target: Target, args: Arguments | None, verdicts: Verdicts | None
) -> Recording:
    """With neither `args` nor `verdicts`, parameters of unknown kind gather evidence."""
    t.frame = variables.surroundings(target.module, target.function)
    t.read.add(target.function.piece)
    try:
        _call(t, target, args, verdicts)
    except (OverBudget, RecursionError) as error:
        message = str(error) if isinstance(error, OverBudget) else "the code nests too deeply"
        t.gave_up = Note(message, t.statement)
        _give_up(t, message)
    if t.pc == NEVER:
        t.events.clear()
        t.failures.clear()
        _give_up(t, "every path seems to raise")
    return Recording(
        t.conditions,
        t.events,
        t.failures,
        t.passed,
        t.dynamic,
        sized=t.sized,
        exhaustive=t.exhaustive,
    )


def _give_up(t: Trace, message: str) -> None:
    """Take the parameters that are still open in the order in which the body names them."""
    t.conditions.extend_budget()
    t.reset()
    slots = {slot.name: slot for slot in t.passed}
    t.may_break(message, t.statement)
    for node in tree.walk(*t.entry.body):
        if isinstance(node, tree.Name) and (slot := slots.pop(node.id, None)):
            slot.realized = slot.used = NEVER
            t.pc = t.passed[slot]
            t.guess([Tensor(slot)], message, t.statement)
    t.pc = ALWAYS


def _call(t: Trace, target: Target, args: Arguments | None, verdicts: Verdicts | None) -> None:
    around, node = t.frame, target.function
    values = {p.name: _argument(t, target, p, args, verdicts) for p in target.parameters}
    if t.gave_up:  # follow only the likeliest path
        t.hurried = True
        t.may_break(t.gave_up.message, t.gave_up.node)
    owner = _class(t, target.owner, around)
    defining = node.piece.owner if node.piece.statements[0] is node else None
    function = Func(node, target.module, around if around.finished else None, owner)
    if defining:
        function.owner = objects.class_of(t, Defined(target.module, defining, defining.name))
    call = _arrange(target, values)
    if owner and len(target.parameters) < len(node.params):
        call.args.insert(0, _receiver(t, target, owner))
    decorated = calls.decorate(t, function, around, target.outer_decorators)
    if not isinstance(decorated, Func) or decorated.node is not node:
        calls.call(t, decorated, call)
        if t.entered:
            return
        t.events.clear()
        t.failures.clear()
        t.pc = ALWAYS
        for slot in t.passed:
            slot.realized = slot.used = NEVER
        t.may_break("a decorator cannot be followed", node.decorators[0])
    calls.inline(t, function, call, compiled=True)


def _class(t: Trace, owner: Defined | tree.Class | None, around: Frame) -> Class | None:
    if isinstance(owner, tree.Class):
        return objects.local_class(t, owner, around)
    return objects.class_of(t, owner) if owner else None


def _receiver(t: Trace, target: Target, cls: Class) -> Value:
    if any(tree.dotted(each) == ["classmethod"] for each in target.function.decorators):
        return cls
    call = Call(target.function.name, [], unseen=True)
    if made := target.construction:

        def evaluate() -> Value:
            nonlocal call
            t.frame = variables.surroundings(t.resolver.loader.of(made.piece), made)
            call = expressions.arguments(t, made)
            return NONE

        t.read.add(made.piece)
        t.aside(1_000, evaluate)
    else:
        call.usual = t.search(literal_arguments, (cls.module, cls.name))
    name = target.function.params[0].name
    source = Slot(name, "weight" if objects.is_module(cls) else "item")
    # Without an `__init__` in sight, or as a base class, it may have any other attribute.
    complete = objects.bases_known(cls) and target.construction is not None
    return Instance(cls, pending=call, complete=complete, source=source)


def _arrange(target: Target, values: dict[str, Value]) -> Call:
    """Pass the values as a caller would: by position until the first that has a default."""
    call = Call(target.function.name, [])
    has_star = any(param.kind == "*" for param in target.parameters)
    for param in target.parameters:
        value = values[param.name]
        if param.kind == "*":
            call.args += [item for _, item in value.items] if isinstance(value, Seq) else []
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
        annotation = kinds.read_annotation(param.annotation, t.resolver)
        value = _given(t, args[name], annotation, name)
    elif name not in args and param.kind in ("*", "**"):
        value = sequence("tuple", []) if param.kind == "*" else Map({})
    elif name not in args and param.default:
        return parameters.default_value(t, param.default, module)
    else:
        value = parameters.unseen(t, _required(param), module, not_tensor=True)
    for where, option in value.options if isinstance(value, Choice) else [(ALWAYS, value)]:
        if isinstance(option, Tensor):
            option.slot = option.slot or Slot(name, "parameter")
            t.passed[option.slot] = where
    return objects.adopt(t, value, Slot(name, "item"))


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
        return _dynamic_number(name, Const(value), isinstance(value, float))
    return Const(value)


def _dynamic_number(name: str, usual: Const | None, is_float: bool) -> Value:
    slot = Slot(f"scalar:{name}", "scalar", only=Behaviour.DYNAMIC_FLOATS if is_float else None)
    return Opaque("number", usual, given=True, slot=slot)


def _inferred(t: Trace, target: Target, param: tree.Parameter, verdicts: Verdicts | None) -> Value:
    if param.kind in ("*", "**"):
        return Seq("tuple", [], open=True) if param.kind == "*" else Map({})
    annotation = kinds.read_annotation(param.annotation, t.resolver)
    if (
        t.dynamic
        and param.annotation
        and param.annotation.text in ("int", "float")
        and not param.default
    ):
        return _dynamic_number(param.name, None, param.annotation.text == "float")
    if param.name in target.tensors and annotation.kind != "tensor":
        return Tensor()
    if not kinds.may_be_tensor(param, annotation):
        return parameters.unseen(t, param, target.module)
    kind, optional = verdicts[param.name] if verdicts is not None else ("assumed", False)
    if kind in ("other", "doubtful"):
        return parameters.unseen(t, param, target.module)
    tensor = Tensor(Slot(param.name, "parameter", evidence=set() if verdicts is None else None))
    if param.default or optional:
        return parameters.maybe(t, param.name, tensor, NONE, 0.3 if param.default else 0.7)
    return tensor
