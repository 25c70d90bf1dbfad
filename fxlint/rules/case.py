"""A captured graph beside the inputs that it is predicted to have. The rules judge these."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from fxlint.consumers.data import is_weighted_layer, shape_of
from fxlint.consumers.outside import Outside, is_open, marks
from fxlint.consumers.search import contents
from fxlint.consumers.usage import Usage
from fxlint.dynamo.prediction import TENSOR, UNKNOWN, Break, Input, Note, Outcome
from fxlint.dynamo.profiles import RELEASES, Behaviour, profile
from fxlint.dynamo.target import Target
from fxlint.evaluator.conditions import ALWAYS
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import Const, Opaque, Value
from fxlint.rules import passed
from fxlint.sites import calling
from fxlint.sites.compiled import Capture
from fxlint.sites.dynamo import INLINE
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.dynamo.predictor import Predictor
    from fxlint.sites.host import SiteFinder


class Slot(NamedTuple):
    name: str
    kind: Literal["weight", "tensor", "size"]
    placed: Input | None = None


@dataclass(frozen=True)
class Layout:
    slots: tuple[Slot, ...]
    declared: tuple[str, ...]  # the tensors among the arguments, as declared
    when: tuple[str, ...] = ()
    guess: str | None = None  # why the parameters' places may be otherwise
    doubt: str | None = None  # why any input may be
    graph_break: Note | None = None
    open_ended: bool = False  # one slot stands for any number of weights

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(slot.name for slot in self.slots)

    def in_declared_order(self) -> Layout:
        """As `declared_order` arranges it."""
        rank = {name: index for index, name in enumerate(self.declared)}
        slots = sorted(self.slots, key=lambda slot: rank.get(slot.name, len(rank)))
        return replace(self, slots=tuple(slots))


class Case:
    """`usage` is that of the captured graph, or of one that is made from it."""

    def __init__(
        self,
        host: SiteFinder,
        capture: Capture,
        usage: Usage,
        predictor: Predictor,
        releases: tuple[str, ...],
    ) -> None:
        self.host, self.capture, self.usage = host, capture, usage
        self.predictor, self.releases = predictor, releases
        self.compiled = capture.compiled
        self.peers = calling.peers(host.compiled, self.compiled)
        self.calls = [call for each in self.peers for call in each.calls]
        host.ev.pc = ALWAYS

    @cached_property
    def target(self) -> Target | None:
        return self.compiled.target

    @property
    def parameters(self) -> list[tree.Parameter]:
        if self.target is None and self.capture.call:
            node = self.capture.call.node
            return [tree.Parameter(node.piece, 0, 0, "input", "plain", None, None)]
        return self.target.parameters if self.target else []

    @property
    def open(self) -> bool:
        """Whether code that this run did not see may compile or call it otherwise."""
        given = [value for call in self.calls for value in call.values]
        original, instance = self.compiled.original, self.compiled.instance
        return not self.calls or not original or is_open(original, instance or original, *given)

    @cached_property
    def sizes(self) -> Literal["never", "on request", "maybe", "surely"]:
        """Whether SymInts are among the inputs. A library's users may still ask for them."""
        capture, config = self.capture, self.capture.config
        if self._marked or self._dynamic:
            return "surely"
        if self.compiled.dynamic is False:
            return "never"
        if config.get("automatic_dynamic_shapes") is False:
            return "never" if self.compiled.original else "on request"
        if capture.earlier:
            return "surely"
        if self.open:
            return "maybe"
        first, ints = self.calls[0], config.get("specialize_int") is not True
        known = calling.sizes(self.host.ev, first, ints)
        for call in self.calls[1:]:
            is_same = None not in known and calling.sizes(self.host.ev, call, ints) == known
            if not is_same and call.values != first.values:
                return "maybe"
        return "maybe" if None in known and any(each.repeated for each in self.peers) else "never"

    @property
    def _dynamic(self) -> bool:
        assumed = self.capture.config.get("assume_static_by_default")
        return bool(self.compiled.dynamic) or (self.compiled.dynamic is None and assumed is False)

    @property
    def _marked(self) -> list[Value]:
        given = contents(self.capture.call.values) if self.capture.call else ()
        return [each for each in given if "mark_dynamic" in marks(each)]

    @cached_property
    def _bound(self) -> dict[str, Value] | None:
        return passed.bind(self.parameters, self.capture.call) if self.capture.call else None

    @cached_property
    def layouts(self) -> dict[str, list[Layout]]:
        """By release, the likeliest first. Empty if the function is not known."""
        if self.usage.stage in ("backward", "piece"):
            return {}
        newest = RELEASES[-1]
        wanted = (*self.releases, newest) if self.usage.is_lowered else self.releases
        raw = self._predicted(tuple(dict.fromkeys(wanted)))
        return {
            release: [self._adjusted(each, release, raw.get(newest)) for each in raw[release]]
            for release in self.releases
            if raw
        }

    @property
    def is_refused(self) -> bool:
        """Whether Dynamo raises at a break under `fullgraph=True`, so that no backend is called."""
        if not self.compiled.is_fullgraph(self.host.ev):
            return False
        breaks = [each.graph_break for layouts in self.layouts.values() for each in layouts]
        return bool(breaks) and all(isinstance(each, Break) and each.sure for each in breaks)

    @cached_property
    def weights(self) -> int:
        """How many weights the graph reads, whether or not they are its inputs."""
        newest = self._predicted(RELEASES[-1:]).get(RELEASES[-1])
        certain = newest and not newest[0].doubt
        return sum(slot.kind == "weight" for slot in newest[0].slots) if newest and certain else 0

    def _predicted(self, releases: tuple[str, ...]) -> dict[str, list[Layout]]:
        if self.compiled.original and is_weighted_layer(self.host.ev, self.compiled.original):
            return {release: [_layer(release)] for release in releases}
        if self.target is None:
            return {}
        predict, given = self.predictor.predict, None
        if self._bound is not None:
            inferred = predict(self.target, releases[-1:])[releases[-1]].declared
            given = {
                name: _argument(value, name in inferred) for name, value in self._bound.items()
            }
        predictions = predict(self.target, releases, args=given, dynamic=self._dynamic)
        distinct = {id(each): each for each in predictions.values()}  # most releases share one
        layouts = {key: list(map(self._layout, each.outcomes)) for key, each in distinct.items()}
        return {release: layouts[id(each)] for release, each in predictions.items()}

    def _layout(self, outcome: Outcome) -> Layout:
        slots = tuple(Slot(each.name, _kind(each), each) for each in outcome.placed)
        declared: list[str] = []
        for parameter in self.parameters:
            if parameter.name in outcome.tensors:
                declared.append(parameter.name)
            inside = (slot.name for slot in slots if slot.name.startswith(f"{parameter.name}["))
            declared += sorted(inside, key=self._item_rank)
        guess = outcome.reason or ("it is compiled as a partial" if self.compiled.given else None)
        doubt = str(outcome.doubt) if outcome.doubt else guess
        return Layout(slots, tuple(declared), outcome.when, guess, doubt, outcome.graph_break)

    def _item_rank(self, name: str) -> tuple[int, int, str]:
        spelt = [each for names in self._spelt.values() for each in names]
        return spelt.index(name) if name in spelt else len(spelt), len(name), name

    @cached_property
    def _spelt(self) -> dict[Value, list[str]]:
        return passed.spell(self.host.ev, self._bound or {})

    def _adjusted(self, layout: Layout, release: str, newest: list[Layout] | None) -> Layout:
        capture, behaviours, slots = self.capture, profile(release), list(layout.slots)
        for names in self._spelt.values():  # one tensor passed twice is one input
            twins = [slot for slot in slots if slot.name in names]
            slots = [slot for slot in slots if slot not in twins[1:]]
        kept_out = (
            capture.config.get(INLINE) is False and Behaviour.INLINE_FLAG_IGNORED not in behaviours
        ) or (
            capture.config.get("install_free_tensors") is True
            and Behaviour.FREE_TENSORS_INSTALLED in behaviours
        )
        if kept_out:
            slots = [slot for slot in slots if slot.kind != "weight"]
        shaped = {n for v, names in self._spelt.items() if shape_of(self.host.ev, v) for n in names}
        if self._dynamic and all(slot.name in shaped for slot in slots if slot.kind == "tensor"):
            # The predictor knows no shapes, so it cannot tell which sizes are equal.
            slots = self._with_sizes([s for s in slots if not s.name.startswith("size:")])
        elif self.sizes == "surely" and not any(slot.kind == "size" for slot in slots):
            slots = self._with_sizes(slots)
        layout = replace(layout, slots=tuple(slots))
        if self.usage.ordered:
            layout = layout.in_declared_order()
        owned = not any(slot.kind == "weight" for slot in slots)
        if self.usage.is_lowered and newest and owned:
            # AOTAutograd lifts the weights that the graph owns, and puts them first.
            lifted = tuple(Slot(s.name, s.kind) for s in newest[0].slots if s.kind == "weight")
            layout = replace(layout, slots=lifted + layout.slots)
        return layout

    def _with_sizes(self, slots: list[Slot]) -> list[Slot]:
        """Each new size comes just before the first tensor that has it."""
        values = {name: value for value, names in self._spelt.items() for name in names}
        before = self._earlier_shapes()
        result: list[Slot] = []
        seen: set[object] = set()
        for slot in slots:
            value = values.get(slot.name)
            shape = shape_of(self.host.ev, value) if value else None
            if slot.kind == "tensor" and (value in self._marked or (self._dynamic and not shape)):
                result.append(Slot(f"size:{slot.name}[0]", "size"))
            elif shape:
                for axis, (size, old) in enumerate(
                    zip(shape, before.get(slot.name, shape), strict=False)
                ):
                    if (size != old or self._dynamic) and size not in {0, 1, *seen}:
                        seen.add(size)
                        result.append(Slot(f"size:{slot.name}[{axis}]", "size"))
            result.append(slot)
        return result

    def _earlier_shapes(self) -> dict[str, tuple[object, ...]]:
        earlier = self.capture.earlier
        bound = passed.bind(self.parameters, earlier) if earlier else None
        return {
            name: shape
            for value, names in passed.spell(self.host.ev, bound or {}).items()
            for name in names
            if (shape := shape_of(self.host.ev, value))
        }


def _layer(release: str) -> Layout:
    inputs = Behaviour.WEIGHTS_ARE_INPUTS in profile(release)
    weights = [Slot("the layer's weights", "weight")] if inputs else []
    return Layout((*weights, Slot("input", "tensor")), ("input",), open_ended=True)


def _kind(each: Input) -> Literal["weight", "tensor", "size"]:
    if each.kind in ("size", "scalar"):
        return "size"
    return (
        "weight" if each.kind == "weight" or each.name.endswith((".weight", ".bias")) else "tensor"
    )


def _argument(value: Value, tensor: bool) -> object:
    """A value as the predictor takes it."""
    if isinstance(value, Const):
        return value.value
    if isinstance(value, Seq) and not value.open:
        return [_argument(item, isinstance(item, Opaque)) for item in value.values]
    if isinstance(value, Map) and not value.open:
        return {key: _argument(v, isinstance(v, Opaque)) for key, v in value.items.items()}
    return TENSOR if tensor or (isinstance(value, Outside) and value.tensor) else UNKNOWN
