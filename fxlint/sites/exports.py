"""Calls of `torch.export.export` and `torch.onnx.export`, and what is done with their results."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fxlint.consumers.outside import Outside, follower
from fxlint.consumers.torch_calls import PROGRAMS
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.values import Value
from fxlint.sites.compiled import Backend, Compiled
from fxlint.sites.compiling import find_function

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder
    from fxlint.syntax.tree import Node

EXPORTERS = PROGRAMS | {"torch.onnx.export", "torch.onnx.utils.export"}
_SCRIPTERS = ("torch.jit.trace", "torch.jit.script")  # these keep the order of inputs and outputs


@dataclass(eq=False)
class Export(Value):
    """As a value, the exported program."""

    given: Call
    is_onnx: bool
    model: Compiled  # only its function and instance are of interest
    when: int
    graph_calls: list[Call] = field(default_factory=list)  # of its `graph_module`
    is_changed: bool = False  # code that may rewrite the graph has had it

    def attribute(self, ev: Machine, name: str, node: Node) -> Value:
        if name == "run_decompositions":
            return Native(lambda _: self)
        self.is_changed |= name == "graph"
        return ExportedGraph(self) if name == "graph_module" else Outside()


@dataclass(eq=False)
class ExportedGraph(Value):
    program: Export

    def attribute(self, ev: Machine, name: str, node: Node) -> Value:
        if name in ("eval", "to", "cpu", "cuda"):
            return Native(lambda _: self)
        self.program.is_changed |= name == "recompile"
        return self if name == "forward" else Outside()

    def call(self, ev: Machine, call: Call) -> Value:
        host = follower(ev)
        if not host.expectations and not ev.catching:
            node = host.blame(call.node)
            self.program.graph_calls.append(Call(node, call.args, call.keywords, call.more_args))
        return Outside()


def enter(host: SiteFinder, call: Call, is_onnx: bool) -> Value:
    def export(model: Value) -> Value:
        made = model.made if isinstance(model, Outside) and model.maker in _SCRIPTERS else None
        if made and is_onnx and "example_kwarg_inputs" not in made.keywords:
            return ev.each(ev.narrow(made.get(0, "func", Outside()).forced(ev)), export)
        subject = Compiled(call.node, model, Backend("export", "builtin"))
        find_function(host, subject, model)
        host.exports.append(Export(call, is_onnx, subject, ev.pc))
        return host.exports[-1]

    ev, host.can_fail = host.ev, True
    return ev.each(ev.narrow(call.get(0, "model", call.keywords.get("mod")).forced(ev)), export)
