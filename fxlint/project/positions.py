"""Notice where a backend singles out inputs by their position."""

from __future__ import annotations

from dataclasses import replace

from fxlint.project.capture import (
    INPUTS,
    NODES,
    OPERATIONS,
    SIZES,
    TENSORS,
    WEIGHTS,
    Count,
    Field,
    Item,
    Pick,
    Test,
)
from fxlint.project.values import Const, Many, Opaque, Seq, Value, constant, element, join, options
from fxlint.syntax import tree


def all_inputs(item: Item) -> Seq:
    return Seq([Many(item, item.capture, item.kinds)])


def _record(many: Many, pick: Pick) -> Pick:
    if many.over and many.kinds & INPUTS and not many.over.finished:
        pick.kinds &= INPUTS
        many.over.picks.append(pick)
    return pick


def _picked(many: Many, pick: Pick, position: int) -> Value:
    def one(value: Value) -> Value:
        if isinstance(value, Item):
            return replace(value, pick=pick, position=position)
        if isinstance(value, Seq):
            return Seq([one(element(item)) for item in value.items])
        shared = isinstance(value, Field) and value.name == "shared"
        if not shared and not isinstance(value, Test):
            pick.uses[position] = "identity"
        return value

    return join(map(one, options(many.value)))


def index(many: Many, key: Value, node: tree.Node) -> Value:
    position = constant(key)
    if not isinstance(position, int):
        if isinstance(key, Count) and key.of != "inputs":
            _record(many, Pick(node, "slice", many.kinds, bound=key))
        return Opaque(node)
    if "node" in many.kinds and position != 0 and many.over:
        return Item(many.over, "node", OPERATIONS)
    return _picked(many, _record(many, Pick(node, "index", many.kinds, {position: None})), position)


def unpack(many: Many, target: tree.Display, star: int | None) -> list[Value]:
    count = len(target.items)
    spots = [i if star is None or i < star else i - count for i in range(count)]
    pick = Pick(target, "unpacking", many.kinds, dict.fromkeys(spots))
    pick.counts = range(count, count + 1) if star is None else None
    for spot, each in zip(spots, target.items, strict=True):
        if isinstance(each, tree.Starred) or each.text.startswith("_"):
            del pick.positions[spot]
    if "node" not in many.kinds:
        _record(many, pick)
    return [remainder(many) if i == star else _picked(many, pick, spots[i]) for i in range(count)]


def remainder(many: Many, kinds: frozenset[str] = TENSORS) -> Seq:
    """Some of the inputs. The choice of them is judged, so their use is not."""
    values = (
        replace(each, kinds=each.kinds & kinds) if isinstance(each, Item) else each
        for each in options(many.value)
    )
    return Seq([Many(join(values))])


def _misleads(count: Count) -> bool:
    return count.of != "inputs" or count.kinds in (WEIGHTS, SIZES)


def cut(many: Many, ends: list[Value], node: tree.Node) -> Seq:
    if "node" in many.kinds:
        return remainder(many, NODES)
    for end in ends[:2]:
        position = constant(end)
        if isinstance(end, Count) and _misleads(end):
            _record(many, Pick(node, "slice", many.kinds, bound=end))
            break
        if isinstance(position, int) and position:
            _record(many, Pick(node, "slice", many.kinds, {position: None}).use_all())
            break
    return remainder(many)


def parameters(
    many: Many, function: tree.Function, params: list[tree.Parameter]
) -> dict[str, Value]:
    """A function names its parameters, though it is passed the graph's inputs."""
    required = sum(param.default is None for param in params)
    variadic = any(param.kind == "*" for param in function.params)
    pick = Pick(function.name, "arity", many.kinds)
    pick.positions = {i: param.name for i, param in enumerate(params[:required])}
    pick.counts = None if variadic else range(required, len(params) + 1)
    _record(many, pick)
    return {param.name: _picked(many, pick, i) for i, param in enumerate(params[:required])}


def pair(many: Many, other: Seq, node: tree.Node) -> None:
    """The inputs are zipped with, or used to index, a sequence that does not stem from them."""
    if "node" in many.kinds:
        return
    if other.uniform and other.uniform.origin:
        bound = Count(node, other.uniform.origin)
        _record(many, Pick(node, "zip", many.kinds, bound=bound))
    elif other.exact:
        names = [_name_of(each) for each in other.exact]
        _record(many, Pick(node, "zip", many.kinds, dict(enumerate(names))).use_all())


def _name_of(value: Value) -> str | None:
    text = value.name if isinstance(value, Opaque) else constant(value)
    return text if isinstance(text, str) else None


def name(value: Value, variable: str) -> None:
    """The variable that an input is bound to says what the backend takes it for."""
    if isinstance(value, Item) and value.pick and value.position in value.pick.positions:
        positions = value.pick.positions
        positions[value.position] = positions[value.position] or variable


def require_exactly(given: list[Value | Many]) -> None:
    """The graph is called with nothing but inputs that were picked one by one."""
    picks = [each.pick if isinstance(each, Item) else None for each in given]
    if picks and all(pick and pick.form == "index" for pick in picks):
        first = picks[0]
        if first and first.kinds == INPUTS:
            first.counts = range(len(given), len(given) + 1)


def first_true(tests: Many, node: tree.Node) -> Value:
    """The index of the first input that passes a test."""
    if not (tests.over and isinstance(tests.value, Test) and tests.value.exact):
        return Opaque(node)
    kinds = tests.kinds & tests.value.yes
    return index(Many(Item(tests.over, "index", kinds), tests.over, kinds), Const(0), node)


def compare_counter(item: Item, op: str, other: Value, node: tree.Node) -> None:
    """A loop's counter is compared with a number."""
    many, number = Many(item, item.capture, INPUTS), constant(other)
    if item.pick or op == "in":
        return
    if isinstance(number, int) and op == "==":
        _record(many, Pick(node, "index", INPUTS, {number: None}).use_all())
    elif op != "==":
        cut(many, [Const(number + (op in ("<=", ">"))) if isinstance(number, int) else other], node)


def first_match(loop: Many, variables: dict[object, Value], node: tree.Node) -> dict[object, Value]:
    """A loop stops at the first input of some kinds, so its variables hold just that one."""
    pick = _record(loop, Pick(node, "index", loop.kinds, {0: None}))
    return {
        name: replace(value, kinds=value.kinds & loop.kinds, pick=pick)
        for name, value in variables.items()
        if isinstance(value, Item) and value.key is loop.over
    }


def length(sequence: Seq, node: tree.Node) -> Value:
    if sequence.exact is not None:
        return Const(len(sequence.items))
    stretches = [item for item in sequence.items if isinstance(item, Many)]
    first = stretches[0]
    if len(stretches) == len(sequence.items):
        if first.over and len(stretches) == 1 and "node" not in first.kinds:
            return Count(node, "inputs", first.over, first.kinds)
        if first.origin and all(each.origin == first.origin for each in stretches):
            return Count(node, first.origin)
    return Opaque(node)


def compare_count(count: Count, op: str, other: Value) -> Value:
    """A backend that tests how many inputs there are has thought about them."""
    number, capture = constant(other), count.capture
    if capture and isinstance(number, int) and count.kinds >= TENSORS:
        limit = number - (op in (">=", "<"))
        if limit > 0:
            capture.lengths.add(limit)
            return replace(count, equals=limit) if op == "==" else Opaque()
    elif capture and (
        count.kinds == SIZES or (isinstance(other, Count) and other.kinds != count.kinds)
    ):
        capture.screened = True
    return Opaque()


def require_length(count: Count, holds: bool) -> None:
    """The backend raises unless a comparison of the count comes out this way."""
    if count.capture and count.equals is not None and holds != count.negated:
        pick = Pick(count.node, "length", count.kinds, counts=range(count.equals, count.equals + 1))
        _record(Many(count, count.capture, count.kinds), pick)
