"""Call a backend as Dynamo or AOTAutograd would, and then the callable that it returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Literal

from fxlint.consumers import sizes
from fxlint.consumers.graphs import Body, Graph, Output
from fxlint.consumers.inputs import Input, all_inputs
from fxlint.consumers.nodes import GraphNode, Name
from fxlint.consumers.outside import Outside, follower
from fxlint.consumers.positions import Listing
from fxlint.consumers.search import contents, global_values, reachable
from fxlint.consumers.usage import INPUTS, Usage
from fxlint.evaluator.calls import Call, Partial, Spread
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import NEVER, Condition
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.scopes import Frame
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import ABSENT, NONE, Opaque, Value

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.syntax.tree import Node

_COMPILERS: dict[str, Literal["forward", "backward"]] = {
    "fw_compiler": "forward",
    "inference_compiler": "forward",
    "bw_compiler": "backward",
}


def new_usage(ev: Machine) -> Usage:
    has_sizes = ev.conditions.new(0.4, "there are sizes", "there are no sizes")
    has_weights = ev.conditions.new(0.6, "there are weights", "there are no weights")
    return Usage(has_sizes, has_weights, ev.pc)


def run_backend(
    ev: Machine, backend: Value, usage: Usage, node: Node, options: Mapping[str, Value] | None
) -> None:
    """`options` are the keywords that Dynamo passes on; None if they are not known."""
    host, given = follower(ev), [Graph(usage), all_inputs(usage, "example")]
    call = Call(node, given, dict(options or {}), more_keywords=options is None)
    with host.inside(usage):
        result = host.unit(lambda: host.insist(backend, call), node)
        usage.phase = "running"
        host.unit(
            lambda: ev.each(ev.narrow(result.forced(ev)), lambda v: _run(ev, v, usage, node)), node
        )
        for piece in [each for each in usage.inner if each.stage == "piece"]:
            _run_pieces(ev, piece)
    for each in usage.family():
        sizes.conclude(ev, each)
        each.phase = "done"
    if usage.outer is None:
        held = [backend, *call.keywords.values(), *filter(None, [host.thrown])]
        _note_kept(usage, [*held, *global_values(ev)])
        host.has_kept_graph |= usage.kept


def _run(ev: Machine, compiled: Value, usage: Usage, node: Node) -> Value:
    host = follower(ev)
    usage.returns_graph |= isinstance(compiled, Graph)
    is_made = isinstance(compiled, Outside) and compiled.graph is not None
    usage.returns_callable |= is_made or isinstance(compiled, (Func, Partial, Instance))
    if isinstance(compiled, (Opaque, Class)) or compiled is NONE:
        return NONE
    boxed, inputs = _boxed(ev, compiled, node), all_inputs(usage, "runtime")
    if ev.must(boxed) and usage.stage == "dynamo":
        usage.boxed = host.boxings.get(compiled) or _definition(compiled) or node
    # What a partial of the graph is given is to blame, rather than Dynamo's call.
    at = compiled.node if isinstance(compiled, Partial) and compiled.node else node
    for _ in _calls(ev):
        results = ev.branch(
            boxed,
            lambda: host.insist(compiled, Call(at, [inputs])),
            lambda: host.insist(compiled, Call(at, [Spread(inputs)])),
        )
        returned = [each for _, each in options_of(ev.narrow(results))]
        _note_results(ev, usage, returned)
        if isinstance(compiled, Func) and set(map(type, returned)) == {Input}:
            usage.unwrapped.append(compiled.node.name)
    return NONE


def _calls(ev: Machine) -> Iterator[None]:
    """One call, and a second if the first has changed something: it may only have warmed up."""
    changes, pc = len(ev.changes), ev.pc
    yield
    if any(isinstance(each, (Instance, Func, Frame)) for each in ev.changes[changes:]):
        ev.pc = pc
        yield


def _definition(compiled: Value) -> Node | None:
    return compiled.cls.node.name if isinstance(compiled, Instance) else None


def _boxed(ev: Machine, compiled: Value, node: Node) -> Condition:
    """Where a callable takes its inputs as one list."""
    flag: Value | None = None
    if isinstance(compiled, Instance):
        compiled.build(ev)
        flag = compiled.attrs.get("_boxed_call") or compiled.cls.member(ev, "_boxed_call")
    elif isinstance(compiled, (Func, Partial)):
        flag = compiled.attrs.get("_boxed_call")
    return NEVER if flag is None or flag is ABSENT else flag.truth(ev, node)


def _note_results(ev: Machine, usage: Usage, results: list[Value]) -> None:
    # Code that may wrap the output again is taken to know when it must.
    singles = [each for each in results if isinstance(each, Seq) and not each.open]
    wrapped = list(contents(singles))
    for each in results:
        if isinstance(each, Output) and each.node and each not in wrapped:
            usage.unwrapped.append(each.node)
        elif isinstance(each, Outside) and each.parent and each.node and each not in wrapped:
            # `outputs[0] if len(outputs) == 1 else outputs`, from an engine that we cannot read.
            whole, step = each.parent
            if step == "[0]" and whole in results and "len" in getattr(whole, "facts", ()):
                usage.unwrapped.append(each.node)
    for each in singles if len(singles) == len(results) else ():
        inner = ev.narrow(each.items[0].value) if len(each.items) == 1 else NONE
        if isinstance(inner, Seq) and Listing(ev, inner.items).kinds == {"result"}:
            usage.nested += filter(None, [each.facts.get("returned")])


def _run_pieces(ev: Machine, piece: Usage) -> None:
    """Whatever was put in the place of a piece of the split graph is called with its inputs."""
    host, piece.phase = follower(ev), "running"
    with host.inside(piece):
        for where, replacement, node in list(piece.replacements):
            ev.pc, call = where, Call(node, [Spread(all_inputs(piece, "runtime"))])
            for _ in _calls(ev):
                host.unit(partial(host.insist, replacement, call), node)


def _note_kept(usage: Usage, state: list[Value]) -> None:
    for each in reachable(state, depth=8):
        if isinstance(each, (Graph, Body)) and each.usage.root is usage:
            usage.kept = True
        elif isinstance(each, (GraphNode, Name, Input)) and each.usage.root is usage:
            usage.escapes |= each.kinds <= INPUTS
        elif isinstance(each, Outside) and each.graph and each.graph.root is usage:
            usage.escapes = True


def lower(ev: Machine, graph: Graph, call: Call, position: int | None = None) -> Value:
    """AOTAutograd hands graphs of its own to each compiler. `position` is that of the first."""
    names = ("fw_compiler", "bw_compiler", "partition_fn")
    spots = {} if position is None else {name: at for at, name in enumerate(names, position)}
    given = {name: call.get(spots.get(name), name).forced(ev) for name in (*_COMPILERS, *names)}
    if (partition := given["partition_fn"]) is not NONE:
        usage = graph.usage.derive("forward")
        with (host := follower(ev)).inside(usage):
            joint = Call(call.node, [Graph(usage), Outside()], more_keywords=True)
            host.unit(lambda: host.insist(partition, joint), call.node)
        usage.phase = "done"
    done: list[tuple[Value, str]] = []
    for name, stage in _COMPILERS.items():
        if given[name] is not NONE and (given[name], stage) not in done:
            done.append((given[name], stage))
            run_backend(ev, given[name], graph.usage.derive(stage), call.node, {})
    graph.usage.returns_callable = True
    return graph
