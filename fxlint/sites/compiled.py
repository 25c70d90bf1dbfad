"""A callable that was handed to Dynamo, and the backend that it was handed over with."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from fxlint.consumers.data import is_module, module_method
from fxlint.consumers.graphs import SAME_MODULE
from fxlint.consumers.outside import Outside, constant
from fxlint.consumers.usage import Usage
from fxlint.dynamo.given import Circumstances
from fxlint.dynamo.target import Target
from fxlint.evaluator.calls import Call, Native, Partial
from fxlint.evaluator.classes import Class
from fxlint.evaluator.conditions import Condition
from fxlint.evaluator.functions import Func
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.stand_ins import is_stand_in
from fxlint.evaluator.values import Ext, Value
from fxlint.findings import Exposure, Related, Span, Subject
from fxlint.sites.site import CompileSite
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder

MODULE = "torch.nn.Module"


@dataclass(frozen=True)
class Backend:
    name: str
    exposure: Exposure | None  # None if that depends on what it does when it is run
    value: Value | None = None  # what Dynamo calls, if we can follow it
    definition: Subject | None = None
    node: tree.Node | None = None  # the expression that `declared_order` would wrap
    open: bool = False  # callers that this run does not see choose it
    lost: str | None = None  # why it cannot be followed


@dataclass(eq=False)
class Capture:
    """One graph that a backend receives."""

    compiled: Compiled
    call: Call | None  # the call that made Dynamo compile, where it is visible
    earlier: Call | None  # a call with other sizes, for which this is a recompile
    config: dict[str, object]  # `torch._dynamo.config`, as set
    usage: Usage


@dataclass(eq=False)
class Compiled(Value):
    node: tree.Node  # the compile site
    original: Value | None  # None for a backend that is run on its own, and may be given anything
    backend: Backend
    settings: dict[str, Value] = field(default_factory=dict)  # the keywords of `torch.compile`
    dynamic: bool | None = None
    function: Func | None = None
    outer_decorators: int = 0
    instance: Instance | None = None
    given: Partial | None = None  # what adds arguments to each call
    repeated: bool = False  # made or called in a loop of unknown length
    epoch: int = 0  # how often Dynamo had been reset
    calls: list[Call] = field(default_factory=list)
    captures: list[Capture] = field(default_factory=list)
    circumstances: Circumstances | None = None
    must_raise: bool = False  # each call so far is in a test that expects Dynamo's error
    is_settled: bool = False  # a gate has no use for its calls
    has_identity = True

    def call(self, ev: Machine, call: Call) -> Value:
        return finder(ev).call_compiled(self, call)

    def bind(self, ev: Machine, receiver: Value, cls: Class, node: tree.Node) -> Value:
        is_method = self.function is not None and self.instance is None and receiver is not cls
        return Partial(self, [receiver]) if is_method else self

    def attribute(self, ev: Machine, name: str, node: tree.Node) -> Value:
        original = self.original or Outside()
        if name in ("forward", "__call__"):
            return self
        if name in SAME_MODULE and (method := module_method(original, name)):
            return Native(lambda call: method.call(ev, call) and self)
        return original if name == "_orig_mod" else ev.attribute(original, name, node)

    def set_attribute(self, ev: Machine, name: str, value: Value, node: tree.Node) -> None:
        """The wrapper of a module passes a store on to it, but for one to its own `forward`."""
        original = self.original.forced(ev) if self.original and name != "forward" else None
        if isinstance(original, Instance) and is_module(original):
            ev.set_attribute(original, name, value, node)
        else:
            super().set_attribute(ev, name, value, node)

    def is_instance(self, ev: Machine, kind: Value, node: tree.Node) -> Condition:
        """Dynamo wraps a module in one of its own, and anything else in a function."""
        if self.original and isinstance(kind, Class) and kind is ev.host.external(MODULE):
            return ev.is_instance(self.original.forced(ev), kind, node)
        return super().is_instance(ev, kind, node)

    @property
    def subject(self) -> Subject | None:
        return subject_of(self.function) if self.function else None

    @property
    def target(self) -> Target | None:
        function, instance = self.function, self.instance
        if function is None:
            return None
        cls = instance.cls if instance else function.owner
        return Target(
            function.module,
            qualified_name(function.node),
            function.node,
            (cls.defined or cls.node) if cls and function.owner else None,
            self.outer_decorators,
            circumstances=self.circumstances,
        )

    @property
    def exposure(self) -> Exposure:
        if self.backend.exposure:
            return self.backend.exposure
        usages = [capture.usage for capture in self.captures]
        if usages and all(each.by_source or each.ordered for each in usages):
            return "safe"
        leaks = any(each.kept or each.escapes or each.unfollowed for each in usages)
        return "exposed" if leaks or not usages else "contained"

    def is_fullgraph(self, ev: Machine) -> bool:
        return bool(constant(ev, self.settings.get("fullgraph")))

    def is_lost(self, ev: Machine) -> bool:
        """Whether its function was not found, and is not one of torch's own."""
        return not (self.function or self.original is None or _is_torchs(ev, self.original))

    @property
    def reason(self) -> str | None:
        """Why the function was not found."""
        value = self.original
        if self.function or value is None:
            return None
        if isinstance(value, Instance) and not self.instance:
            return f"the `forward` of this `{value.cls.name}` is replaced, and not known"
        if isinstance(value, Instance):
            return f"`{value.cls.name}` has no `forward` whose source is read"
        return _origin(value)

    def site(self, order_relied_on: bool = False) -> CompileSite:
        instance, backend = self.instance, self.backend
        cls = instance.cls if instance and self.function else None
        inherits = cls and self.function and cls is not self.function.owner
        lost = (each for capture in self.captures for each in capture.usage.unfollowed.values())
        return CompileSite(
            self.subject,
            self.node.span,
            backend.name,
            self.exposure,
            self.dynamic,
            subject_of(cls) if cls and inherits else None,
            order_relied_on,
            *(
                _wrapping(backend.node)
                if self.exposure in ("exposed", "contained")
                else (None, None)
            ),
            self.outer_decorators,
            self._tensor_arguments(),
            self.reason,
            isinstance(self.original, Ext) and "." in self.original.name,
            self.circumstances,
            tuple(dict.fromkeys(Related(e.node.span, e.cause, underline=False) for e in lost)),
            backend.lost,
        )

    def _tensor_arguments(self) -> tuple[str, ...]:
        target = self.target if self.calls else None
        named = [p.name for p in target.parameters if p.positional] if target else []
        passed = (
            pair
            for call in self.calls
            for pair in [*zip(named, call.args, strict=False), *call.keywords.items()]
        )
        # Only what a factory made is certain: another call may return a tuple, or a number.
        tensors = {
            name for name, v in passed if getattr(v, "tensor", False) and getattr(v, "maker", "")
        }
        return tuple(sorted(tensors))


def _source(value: Value) -> tuple[str, tree.Parameter | None]:
    """The library's dotted name, or else the parameter, from which an unknown value derives."""
    part: Value | None = value
    while isinstance(part, Outside) and not (part.maker or part.imported):
        if isinstance(part.node, tree.Parameter):
            return "", part.node
        part = part.parent[0] if part.parent else part.facts.get("callee")
    if isinstance(part, Outside):
        return part.maker or part.imported, None
    return (part.name if isinstance(part, Ext) else ""), None


def _is_torchs(ev: Machine, value: Value) -> bool:
    """A function or a layer of torch's, or one of its containers with nothing else in it."""
    if isinstance(value, Instance) and is_stand_in(value.cls.node) and value.made:
        return all(_is_torchs(ev, each.forced(ev)) for each in value.made.values)
    dotted = _source(value)[0]
    return dotted.startswith("torch.") and not _loads_model(dotted)


def _loads_model(dotted: str) -> bool:
    return dotted.startswith("torch.") and dotted.endswith(".load")


def _origin(value: Value) -> str:
    """Where something that is no function of the project's comes from."""
    name, (dotted, parameter) = getattr(value, "name", ""), _source(value)
    package = dotted.partition(".")[0]
    if package in sys.stdlib_module_names or _loads_model(dotted):
        return f"it comes from `{dotted}`, at run time"
    if package == "torch":
        return f"`{dotted}` is torch's own"
    if "." in dotted:
        return f"the source of `{dotted}` is not found"
    if dotted:
        return f"no definition of `{dotted}` is found"
    if parameter:
        return f"it comes from the parameter `{parameter.name}`, whose value is not known"
    return f"the value of `{name}` is not known" if name else "its value is not known"


def finder(ev: Machine) -> SiteFinder:
    return cast("SiteFinder", ev.host)


def subject_of(definition: Func | Class) -> Subject:
    return Subject(definition.module.path, qualified_name(definition.node))


def qualified_name(node: tree.Function | tree.Class) -> str:
    """As `dynamo.target.find_target` takes it."""
    key, known = (qualified_name, node), node.piece.derived
    if node.name.id == "<lambda>":  # its place changes when the file is edited above it
        return f"<lambda:{node.span.line}:{node.span.column}>"
    if key not in known:
        known[key] = _defined_name(node)
    name: str = known[key]
    return name


def _defined_name(node: tree.Function | tree.Class) -> str:
    piece = node.piece
    if piece.statements[0] is node:
        return piece.qualified_name
    around = [
        each.name.id
        for each in tree.walk(*piece.statements)
        if isinstance(each, (tree.Function, tree.Class)) and each.start <= node.start < each.end
    ]
    return ".".join([piece.owner.qualified_name, *around] if piece.owner else around)


def _wrapping(node: tree.Node | None) -> tuple[Span | None, Span | None]:
    """The backend's expression, and where its file would import `declared_order` if it must."""
    if node is None:
        return None, None
    outline = node.piece.outline
    above = [piece for piece in outline.pieces if piece.end < node.offset]
    if any("declared_order" in piece.binds for piece in above):
        return node.span, None
    if any("declared_order" in piece.binds for piece in outline.pieces):
        return None, None
    anchor = None
    for piece in above:
        if piece.kind == "import" or (piece is above[0] and piece.code.lstrip("rRuU")[0] in "\"'"):
            anchor = piece
        elif anchor and anchor.kind == "import":
            break
    source = outline.source
    line = source.position(anchor.end if anchor else outline.pieces[0].start)[0] + bool(anchor)
    if line > node.span.line:
        return None, None
    return node.span, Span(source.path, line, 1, line, 1)
