"""What library code does with a graph, its inputs and its outputs."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fxlint.consumers import data, positions, sizes
from fxlint.consumers.counts import record
from fxlint.consumers.graphs import Body, Graph, Output, Owned, frozen_weights
from fxlint.consumers.inputs import Derived, Input, Member, all_inputs, inputs_in, present_inputs
from fxlint.consumers.nodes import GraphNode, Name
from fxlint.consumers.outside import Outside, follower, is_open
from fxlint.consumers.search import contents, reachable
from fxlint.consumers.usage import INPUTS, Bound, Origin, Pick, Tracked
from fxlint.evaluator import functions
from fxlint.evaluator.calls import Call, Native, Partial, Spread
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.conditions import ALWAYS
from fxlint.evaluator.functions import Func
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq, sequence
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import NONE, Const, Item, Opaque, Value
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine

# These want a tensor, and raise on a size.
_WANT_TENSORS = frozenset(
    {"clone", "numel", "to_dlpack", "from_dlpack", "detach", "isnan", "from_tensor"}
    | {"is_floating_point", "_extract_tensor_metadata"}
)
# These want a list of tensors. An export takes an int too, but no SymInt.
_TRACERS = frozenset({"torch.jit.trace", "torch.jit.trace_module"})
PROGRAMS = frozenset({"torch.export.export", "torch.export.export_for_training"})
_JOINERS = frozenset({"torch.cat", "torch.stack"})
# Each of these returns something that is called as the graph is.
_KEEPERS = frozenset(
    {"script", "trace", "freeze", "optimize_for_inference", "compile", "compile_fx", "aot_eager"}
    | {"eager", "legalize_graph", "disable", "vmap"}
)
# Torch's passes that look for layers among the graph module's own.
_LAYER_PASSES = (".pre_grad.fuse_conv_bn", ".experimental.optimization.fuse")
_EXPORTERS = frozenset({"aot_export_joint_simple", "aot_export_module", "export"})
_SAVERS = frozenset({"save", "dump", "dumps", "export", "write", "save_pickle"})
# These run code that we do not read, which may call a graph that they are given.
_EVALUATORS = frozenset({"builtins.eval", "builtins.exec"})
_LOGS = frozenset({"print", "pprint", "debug", "info", "warning", "error", "exception", "log"})
# By custom, the name of a compiled extension module.
_NATIVE = re.compile(r"(?:^|\.)_[A-Z][A-Z_0-9]*\.")


@dataclass(eq=False)
class Scoped(Opaque):
    """A context manager that runs some code of ours around its block."""

    around: Callable[[Callable[[], None]], None] = lambda run: run()

    def manage(self, ev: Machine, body: Callable[[Value], None], node: tree.Node) -> None:
        self.around(lambda: body(Outside()))

    def call(self, ev: Machine, call: Call) -> Value:
        return call.get(0)  # as a decorator


def built_in(ev: Machine, name: str, call: Call) -> Value:
    """The functions that the stand-ins of `fx.txt` rest on."""
    host, first = follower(ev), ev.narrow(call.get(0))
    graph = next((each for _, each in options_of(first) if isinstance(each, Graph)), None)
    if name == "_fx_is_unknown":
        return ev.each(first, lambda each: Const(isinstance(each, Opaque)))
    if name == "_fx_faking":
        return Scoped(around=host.while_faking) if first is not NONE else Scoped()
    if name == "_fx_piece_inputs":
        piece = graph and graph.piece
        return sequence(
            "list", [replace(all_inputs(piece, "example"), kind="tuple")] if piece else []
        )
    if graph is None:
        return Outside() if name != "_fx_retraced" else unknown(ev, "torch.make_fx", call)
    if name == "_fx_split":
        return graph.split()
    if name == "_fx_retraced":
        graph.usage.retraced = graph.usage.retraced or host.blame(call.node)
        return graph
    method = call.get(1)
    own = method.function if isinstance(method, Partial) else None
    if name == "_fx_overridden" and isinstance(own, Func) and not is_stand_in(own.node):
        graph.usage.ops_tested.add("call_function")
        graph.usage.sought.setdefault("get_attr", own.node.name)
    return Outside()


def known(ev: Machine, name: str, call: Call) -> Value | None:
    """The library functions whose meaning depends on a list that stems from the inputs."""
    if handler := _HANDLERS.get(name):
        return handler(ev, call)
    last, first = name.rpartition(".")[2], ev.narrow(call.get(0))
    if name.startswith("torch.Tensor.") and isinstance(first, Input):
        return ev.call_method(first, last, call.args[1:], call.node)
    if last == "describe_inputs" and isinstance(first, Graph):
        first.usage.root.by_source = first.usage.knows_weights = True
        items = all_inputs(first.usage, "example").items
        rows = [
            i._replace(value=Derived(of=m, shared=True))
            for i in items
            for m in inputs_in([i.value])
        ]
        return Seq("list", rows, open=True)
    if not name.startswith(("torch.", "functorch.")):
        return None
    if last == "GraphModule" and isinstance(body := ev.narrow(call.get(1, "graph")), Body):
        return body.module
    if name in _JOINERS:
        _needs_tensors(ev, [first], call.node, "used")
    if not any(isinstance(each, Graph) for _, each in options_of(first)):
        return None
    return ev.each(first, lambda each: _on_graph(ev, name, each, call))


def _on_graph(ev: Machine, name: str, graph: Value, call: Call) -> Value:
    last, host = name.rpartition(".")[2], follower(ev)
    if not isinstance(graph, Graph):
        return Outside()
    if name in _TRACERS and graph.scripted:  # which is returned as it is
        return graph
    if name == "torch.jit.script":
        return replace(graph, scripted=graph.scripted or host.blame(call.node))
    if name.startswith("torch.") and name.endswith(_LAYER_PASSES):
        Owned(usage=graph.usage, sought="layers").note(ev, host.blame(call.node))
    examples = ev.narrow(call.get(1, "example_inputs", call.keywords.get("args")))
    is_traced = name == "torch.onnx.export" and "dynamo" not in call.keywords
    if is_traced or name in _TRACERS | PROGRAMS:
        _needs_tensors(ev, [examples], call.node, "used", takes_ints=name in PROGRAMS)
    if (name in _TRACERS or last in _EXPORTERS) and examples is not NONE:
        single = isinstance(examples, Input) or getattr(examples, "tensor", False)
        exact = examples.exactly(ev) if isinstance(examples, Seq) else None
        given: list[Value] = (
            [examples] if single else exact if exact is not None else [Spread(examples)]
        )
        host.while_faking(lambda: ev.call(graph, Call(call.node, given)) and None)
    if last in _EXPORTERS and "onnx" not in name:
        graph.usage.retraced = graph.usage.retraced or call.node
        if last == "aot_export_joint_simple":
            return graph
    if last in _KEEPERS:
        return graph
    result = unknown(ev, name, call)
    return graph if name.startswith("torch.fx.") and last.islower() else result


def _needs_tensors(
    ev: Machine, values: list[Value], node: tree.Node, how: str, takes_ints: bool = False
) -> None:
    for where, each in present_inputs(ev, values):
        if each.is_size and not each.pick and not (takes_ints and each.role == "runtime"):

            def fail(size: Input = each) -> Value:
                sizes.fails(
                    ev, size.usage, node, "native" if how == "native" else "used", "TypeError"
                )
                return NONE

            ev.branch(where, fail, lambda: NONE)


def _signature(ev: Machine, call: Call) -> Value:
    """`inspect.signature`, of a function that may be the compiled one."""
    name, origin = Opaque("number", given=True), Origin(None, "signature")
    signature = Outside(node=call.node)

    def bind(given: Call) -> Value:
        for each in given.args:
            items = (
                each.sequence.items
                if isinstance(each, Spread) and isinstance(each.sequence, Seq)
                else []
            )
            listing = positions.Listing(ev, items)
            if listing.usage and listing.is_by_kind:
                bound = Bound(given.node, "signature")
                record(ev, listing.usage, Pick(given.node, "zip", listing.kinds, bound=bound))
        return Outside()

    signature.facts[".parameters"] = Map({name: Outside()}, open=True, origins={name: origin})
    signature.facts[".bind"] = signature.facts[".bind_partial"] = Native(bind)
    return signature


def _argument_names(ev: Machine, call: Call) -> Value:
    spec = Outside(node=call.node)
    item = Item(ALWAYS, Opaque("number", given=True), Origin(None, "signature"))
    spec.facts[".args"] = Seq("list", [item], open=True)
    return spec


def _sum(ev: Machine, call: Call) -> Value | None:
    """`sum(1 for ...)` and `sum(test(each) for ...)` count."""
    if not positions.has_origins(source := ev.narrow(call.get(0))):
        return None
    items = ev.collect(source, "list", call.node).items
    if not all(each.type_name in ("bool", "int") for i in items for _, each in options_of(i.value)):
        return Opaque("number")
    kept = [
        i._replace(when=ev.conditions.both(i.when, i.value.truth(ev, call.node))) for i in items
    ]
    return (
        Seq("list", kept, open=True).length(ev, call.node)
        if any(i.when for i in kept)
        else Const(0)
    )


_HANDLERS: dict[str, Callable[[Machine, Call], Value | None]] = {
    "builtins.zip": positions.zipped,
    "builtins.next": positions.next_item,
    "builtins.range": positions.positions_up_to,
    "builtins.sum": _sum,
    "inspect.signature": _signature,
    "inspect.getfullargspec": _argument_names,
}


def unknown(ev: Machine, name: str, call: Call, callee: Value = NONE) -> Value:
    """A call that we cannot follow. `name` is the callee's, if it is imported from a library."""
    host, node = follower(ev), call.node
    package, last = name.partition(".")[0], name.rpartition(".")[2]
    if not name and isinstance(node, tree.Call) and isinstance(node.func, tree.Attribute):
        last = node.func.attr
    result = data.made_by(ev, name, call)
    result.facts["callee"] = callee
    result.open |= is_open(callee)
    result.graph = callee.graph if isinstance(callee, Outside) else None
    if not (host.usage or host.has_kept_graph):
        return result
    given = list(contents(call.values))
    is_torch = package in ("torch", "functorch")
    is_python = package in sys.stdlib_module_names or package == "builtins"
    is_log = last in _LOGS and not is_torch
    for each in given:
        if isinstance(each, Func) and not each.node.params and host.has_kept_graph:
            ev.call(each, Call(node, []))  # as a timer or a thread would
        elif isinstance(each, Name) and (package in ("re", "fnmatch") or _is_pattern(ev, callee)):
            each.note_test(ev, [*call.args[:1], *_patterns(callee)], node)
        elif isinstance(each, Owned) and each.sought == "weights" and not is_log:
            each.note(ev, node)
        elif isinstance(each, Member) and not is_log:
            each.use()
    _note_graphs(
        ev,
        call,
        result,
        is_torch and last not in _SAVERS,
        (is_python and name not in _EVALUATORS) or is_log or (is_torch and last == "save"),
    )
    if last in ("save", "dump", "dumps"):
        _note_saved(ev, call)
    if is_log or (is_python and not given):
        return result
    inputs = [each for each in given if isinstance(each, Input)]
    usage = host.usage
    if usage and usage.phase == "running" and inputs and not is_python:
        usage.refreshed |= last in ("_foreach_copy_", "equal", "allclose")
        usage.frozen += frozen_weights(ev, present_inputs(ev, call.values), node)
    if _NATIVE.search(name) and not is_torch and not result.graph:
        _needs_tensors(ev, [v for v in call.values if positions.has_origins(v)], node, "native")
    first = next(
        (v for v in map(ev.narrow, call.values) if isinstance(v, (Member, Derived, Output))), None
    )
    if isinstance(first, Output):
        return first if package in ("torch", "numpy") else result
    if isinstance(first, Input):
        if (is_torch and last.endswith("_like")) or (
            last in _WANT_TENSORS and (is_torch or not name)
        ):
            first.as_tensor(ev, node, "TypeError")
        if first.is_example_weight and not last.endswith("_like") and not is_python:
            return first.copy()
    if isinstance(first, Derived):
        return first.new_part("()")
    if isinstance(first, Member):
        return Derived(of=first, shared=not isinstance(first, Input))
    if inputs and (usage := inputs[0].usage) and any(each.is_size for each in inputs):
        # Whatever it says of the whole list may be whether there are sizes in it.
        result.facts["screens"] = usage
    return result


def _note_graphs(
    ev: Machine, call: Call, result: Outside, is_pass: bool, is_harmless: bool
) -> None:
    """A graph is handed to torch, which only transforms it, or to other code."""
    depth = 1 if is_harmless else 3
    for each in reachable(call.values, depth):
        if isinstance(each, Outside) and each.graph:
            result.graph = each.graph
            each.graph.root.escapes |= not is_pass
        elif isinstance(each, (Graph, Body)):
            usage = each.usage
            result.graph = usage if not is_harmless else result.graph
            usage.root.escapes |= not is_pass
            if not is_harmless:
                usage.handed_over = usage.handed_over or call.node
            if not is_harmless and not is_pass:
                callee = functions.callee_text(replace(call, node=follower(ev).blame(call.node)))
                usage.give_up(
                    follower(ev).blame(call.node),
                    f"`{callee}` is given the graph, and cannot be read",
                )
        elif isinstance(each, (GraphNode, Name)) and each.kinds <= INPUTS and not is_pass:
            each.usage.root.escapes = True


def _note_saved(ev: Machine, call: Call) -> None:
    """Whatever loads a graph will call it in its present order."""
    for each in reachable(call.values, 1):
        usage = each.usage if isinstance(each, Graph) else None
        if usage := each.graph if isinstance(each, Outside) else usage:
            cause = "the graph is saved here, and what loads it is not followed"
            usage.give_up(follower(ev).blame(call.node), cause)


def _patterns(callee: Value) -> list[Value]:
    holder = callee.parent[0] if isinstance(callee, Outside) and callee.parent else None
    return holder.made.args[:1] if isinstance(holder, Outside) and holder.made else []


def _is_pattern(ev: Machine, callee: Value) -> bool:
    holder = callee.parent[0] if isinstance(callee, Outside) and callee.parent else None
    return isinstance(holder, Outside) and holder.maker == "re.compile"


def is_followed(value: Value) -> bool:
    """Whether a value stems from a graph, so that code which is given it must be followed."""
    return isinstance(value, (Tracked, Owned, Output))
