"""Word a condition in the names of the compiled function.

Its reader has that function before them, and `--confirm` evaluates the text in its scope. So
`if flag:` in a helper becomes `causal`, and `self.gated` in a layer `self.mlp.gated`.
"""

from __future__ import annotations

from fxlint.dynamo.trace import Trace
from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.paths import UNBRACKETED
from fxlint.evaluator.scopes import once
from fxlint.evaluator.values import ABSENT, Const, Opaque, Value
from fxlint.syntax import tree

_LITERALS = (bool, int, float, str, type(None))
_LONGEST_LITERAL = 30


def worded(t: Trace, node: tree.Node) -> str:
    """An expression's text. A variable that the compiled function cannot name keeps its own."""
    frame, spelt = t.ev.frame, {}
    for name in () if frame is t.entry_frame else once(_names, node):
        holder = frame.holder(name.id)
        if holder and holder is not t.entry_frame:
            text = _spelling(t, holder.variables[name.id])
            if text and text != name.id:
                spelt[name] = text
    return node.code_with(spelt) if spelt else node.code


def label_arguments(t: Trace, call: Call) -> None:
    """Before a stand-in is followed, whose own variables would mean nothing to the user."""
    if not isinstance(node := call.node, tree.Call):
        return
    written = [(each.value, call.keywords.get(each.name or "")) for each in node.keywords]
    if not any(isinstance(each, tree.Starred) for each in node.args):
        written += zip(reversed(node.args), reversed(call.args), strict=False)
    for argument, value in written:
        if type(value) is Opaque and not (value.path or value.name):
            text = worded(t, argument)
            value.path = text if isinstance(argument, UNBRACKETED) else f"({text})"


def _names(node: tree.Node) -> list[tree.Name]:
    """Those in an expression, unless it has variables of its own."""
    inside = list(tree.walk(node)) if isinstance(node, tree.Expr) else []
    if any(isinstance(each, (tree.Comprehension, tree.Lambda, tree.Walrus)) for each in inside):
        return []
    return [each for each in inside if isinstance(each, tree.Name)]


def _spelling(t: Trace, value: Value) -> str:
    if isinstance(value, Const):
        text = repr(value.value) if type(value.value) in _LITERALS and value is not ABSENT else ""
        return text if len(text) <= _LONGEST_LITERAL else ""
    objects = _objects(value)
    for name, held in t.entry_frame.variables.items() if t.entry_frame else ():
        if held is value or (objects and _objects(held) == objects):
            return name
    if len(objects) != 1:
        return ""
    only = objects[0]
    given_as = only.path or only.name if isinstance(only, Opaque) else ""
    source = getattr(only, "source", None)
    # A constructor's setting is better known by its parameter than by where it is kept.
    if source is None or (t.ev.past and given_as):
        return given_as
    return str(source.name).removeprefix(f"{source.kind}:")


def _objects(value: Value) -> list[Value]:
    """What it may be, apart from None: a test on the way to a helper may have ruled that out."""
    options = (each for _, each in options_of(value))
    return [each for each in options if not (isinstance(each, Const) and each.value is None)]
