"""Dynamo's configuration, as the code sets it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.names.modules import External
from fxlint.project.values import Arguments, Const, Opaque, Table, Value, constant
from fxlint.syntax import tree

if TYPE_CHECKING:
    from fxlint.project.flow import Flow

CONFIG = "torch._dynamo.config"
INLINE = "inline_inbuilt_nn_modules"


def configure(flow: Flow, holder: str, name: str, value: Value, node: tree.Node) -> None:
    if holder != CONFIG:
        return
    flow.dynamo.config[name] = constant(value)
    if name == INLINE and isinstance(value, Const) and not value.value and not flow.excused:
        flow.dynamo.inline_flags.append(node)


def patch(flow: Flow, arguments: Arguments) -> Value:
    """`config.patch(name=value)`, `patch("name", value)` or `patch({"name": value})`."""
    first, second = arguments.get(0), arguments.get(1)
    changes: dict[object, Value] = dict(arguments.keywords.items())
    if isinstance(first, Table):
        changes |= first.entries
    elif second:
        changes[constant(first)] = second
    for name, value in changes.items():
        spelt = [each for each in tree.walk(arguments.node) if str(name) in each.text]
        configure(flow, CONFIG, str(name), value, spelt[-1] if spelt else arguments.node)
    return Opaque(arguments.node)


def mock(flow: Flow, arguments: Arguments) -> Value:
    """`patch.object(config, "name", value)` or `patch("torch._dynamo.config.name", value)`."""
    target, second, third = (arguments.get(index) or Opaque() for index in range(3))
    if isinstance(target, External):
        configure(flow, target.name, str(constant(second)), third, arguments.node)
    else:
        holder, _, name = str(constant(target)).rpartition(".")
        configure(flow, holder, name, second, arguments.node)
    return Opaque(arguments.node)
