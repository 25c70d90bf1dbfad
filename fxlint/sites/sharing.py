"""When the compile sites of a project may share one run of their backend."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from fxlint.consumers.outside import Outside
from fxlint.evaluator.functions import Func
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import Const, Ext, NotConcrete, Opaque, Value

if TYPE_CHECKING:
    from fxlint.consumers.usage import Usage
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.compiled import Compiled
    from fxlint.sites.host import SiteFinder

_DEPTH = 4  # of containers within the options


def options_of(ev: Machine, compiled: Compiled) -> dict[str, Value] | None:
    """The keywords that Dynamo passes on to the backend; None for one that no site names."""
    if compiled.original is None:
        return None
    given = compiled.settings.items()
    options = {name: each.forced(ev) for name, each in given if name in ("options", "mode")}
    if not isinstance(options.get("options", Map({})), Map):
        options["options"] = Outside(open=True)
    return options


def key(host: SiteFinder, backend: Value, options: dict[str, Value] | None) -> Hashable:
    """A plain function does the same wherever it gets the same options. None for any other."""
    function = host.wrapped.get(backend, backend) if isinstance(backend, Func) else None
    if not isinstance(function, Func) or function.closure:
        return None
    # Its globals may be variables that this very run has set.
    if function.module is host.home and (host.is_script or options is not None):
        return None
    if options is None:
        return function.node
    try:
        return function.node, *((k, _shape(host.ev, v, _DEPTH)) for k, v in options.items())
    except NotConcrete:
        return None


def stands_for_others(usage: Usage) -> bool:
    """Not if the graph is kept, or is called on values that may be this one site's."""
    return not usage.kept and not any(each.replays for each in usage.family())


def _shape(ev: Machine, value: Value, depth: int) -> Hashable:
    """What a backend can tell of a value. One unknown is like any other."""
    value = ev.narrow(value.forced(ev))
    if isinstance(value, Const):
        return repr(value.value)
    if isinstance(value, Ext):
        return Ext, value.name
    if type(value) in (Opaque, Outside):
        return None
    if isinstance(value, Map) and depth and not any(isinstance(k, Value) for k in value.items):
        entries = value.held(ev).items()
        return value.open, *((name, _shape(ev, each, depth - 1)) for name, each in entries)
    if isinstance(value, Seq) and depth and (items := value.exactly(ev)) is not None:
        return value.kind, *(_shape(ev, each, depth - 1) for each in items)
    raise NotConcrete
