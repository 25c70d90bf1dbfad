"""`torch.onnx.export` gives an input or an output the name of another.

`input_names` and `output_names` select nothing. They are given out by position: to the arguments
in the order of `args`, and to the results in the order in which `forward` returns them, a dict's
too. And `args` is bound to `forward` by position, even where it is made of a dict's values. If the
orders differ, the export succeeds, and whoever feeds the model by name gets wrong results.

The finding is an error where both orders can be seen. It is a warning where one of them rests on
the names of variables, or on a dict that cannot be read, such as a tokenizer's. Names that
belong to no other position are fine. Results are told apart only by what `forward` itself calls
them. If `forward` is not found, and there are names to mix up, there is an FXL902 note.

Keyword arguments, in `kwargs` or in a dict at the end of `args`, become inputs in the order that
`forward` declares under `dynamo=False`, and in the dict's own order under `dynamo=True`, which is
the default from torch 2.9. An argument that is `None` takes no name. Lightning's `to_onnx` is
checked too.

## Wrong

```python
import io

import onnx
import torch


class Mixer(torch.nn.Module):
    def forward(self, left, right):
        return left.sum() - right


file = io.BytesIO()
examples = (torch.rand(2), torch.rand(3))
torch.onnx.export(Mixer(), examples, file, input_names=["right", "left"], dynamo=False)
inputs = {each.name: each.type for each in onnx.load_from_string(file.getvalue()).graph.input}
assert inputs["left"].tensor_type.shape.dim[0].dim_value == 2
```

## Right

```python
import io

import onnx
import torch


class Mixer(torch.nn.Module):
    def forward(self, left, right):
        return left.sum() - right


file = io.BytesIO()
examples = (torch.rand(2), torch.rand(3))
torch.onnx.export(Mixer(), examples, file, input_names=["left", "right"], dynamo=False)
inputs = {each.name: each.type for each in onnx.load_from_string(file.getvalue()).graph.input}
assert inputs["left"].tensor_type.shape.dim[0].dim_value == 2
```

## Fixes

Where the names are written out and only their order is wrong, fxlint offers to reorder them. That
is unsafe, because code that runs the exported model may already make up for the mistake.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from fxlint.consumers.outside import Outside, constant
from fxlint.dynamo.profiles import Behaviour
from fxlint.evaluator.calls import Call
from fxlint.evaluator.machine import Machine
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import NONE, Const, Value
from fxlint.findings import Edit, Finding, Fix, Related, Risk
from fxlint.names.resolve import Defined
from fxlint.rules import not_fully_checked
from fxlint.rules.verdict import listed, report
from fxlint.sites.dynamo import written_argument
from fxlint.sites.exports import Export
from fxlint.sites.host import SiteFinder
from fxlint.syntax import tree

_TOKENIZER = re.compile(r"(?i)tokeni[sz]er|processor")


class _Argument(NamedTuple):
    parameter: str  # the one that it is bound to; empty if the function is not known
    key: str  # in the dict that it was taken from
    variable: str


def check(host: SiteFinder, export: Export, releases: tuple[str, ...]) -> Iterator[Finding]:
    if not export.is_onnx:
        return
    host.ev.pc = export.when
    chosen = export.given.keywords.get("dynamo")
    exporters = {each in Behaviour.ONNX_THROUGH_EXPORT.releases for each in releases}
    if chosen:
        known = constant(host.ev, chosen)
        exporters = {True, False} if known is None else {bool(known)}
    found = [next(_inputs(host, export, each), None) for each in sorted(exporters)]
    for finding in list(filter(None, found))[:1]:
        note = "keywords come as declared with `dynamo=False`, and as passed with `dynamo=True`"
        yield (
            finding if all(found) else replace(finding, risk="medium", notes=(*finding.notes, note))
        )
    yield from _outputs(host, export)


def not_checked(host: SiteFinder, export: Export) -> Finding | None:
    """A note if there are names that could be mixed up, and the function is not known."""
    if not (export.is_onnx and export.model.is_lost):
        return None
    if all(len(_names(host.ev, export, f"{each}_names")) < 2 for each in ("input", "output")):
        return None
    message = f"the names of this export were not checked against the model: {export.model.reason}"
    return not_fully_checked.finding(export.given.node.span, message)


def _inputs(host: SiteFinder, export: Export, is_dynamo: bool) -> Iterator[Finding]:
    ev, call, target = host.ev, export.given, export.model.target
    declared = [p.name for p in target.parameters if p.kind[0] != "*"] if target else []
    given, names = call.get(1, "args"), _names(ev, export, "input_names")
    arguments = _arguments(host, call, declared, is_dynamo)
    if arguments is None:
        # Whatever is passed, the inputs come in the order that is declared.
        named = [each for each in declared if each in names]
        actual = [named.pop(0) if each in declared and named else "" for each in names]
        yield from _renamed(export, "input_names", names, actual, declared, "medium", False)
        arguments = []
    at = written_argument(call.node, 1, "args") or call.node
    for each in arguments:
        if each.key in declared and each.parameter and each.key != each.parameter:
            keys = listed(e.key or "..." for e in arguments)
            note = f"the values are in the order {keys}, and `forward` takes {listed(declared)}"
            message = f"the value of `{each.key}` is passed for `{each.parameter}`"
            yield _finding(export, at, "high", message, note, "pass the dict itself, as `kwargs`")
    by_parameter = [each.parameter for each in arguments]
    by_variable = [each.key or each.variable for each in arguments]
    if not _misplaced(names, by_parameter, declared) and set(names) & set(declared):
        by_variable = []  # the parameters bear the names out
    risks: list[tuple[list[str], list[str], Risk]] = [
        (by_parameter, declared, "high"),
        (by_variable, by_variable, "high" if all(each.key for each in arguments) else "medium"),
    ]
    for actual, known, risk in risks:
        # Where the arguments have the names' order, it is they that are wrong.
        yield from _renamed(export, "input_names", names, actual, known, risk, names != by_variable)
    maker = _values_of(ev, given)
    # A tokenizer's first two keys are in the order of nearly every model.
    if maker and (len(names) > 2 or (_TOKENIZER.search(maker) and not names)):
        note = "the dict may have any order: a tokenizer's has `attention_mask` last"
        message = "a dict's values are passed by position, in an order that cannot be seen"
        yield _finding(export, at, "medium", message, note, "pass the dict itself, as `kwargs`")


def _arguments(
    host: SiteFinder, call: Call, declared: list[str], is_dynamo: bool
) -> list[_Argument] | None:
    """Those that become one input each, up to the first that may become more or fewer."""
    ev = host.ev
    whole = ev.narrow(call.get(1, "args").forced(ev))
    values = whole.exactly(ev) if isinstance(whole, Seq) else None
    values = [whole] if isinstance(whole, Map) or getattr(whole, "tensor", False) else values
    if values is None:
        return None
    keywords = ev.narrow(call.keywords.get("kwargs", NONE).forced(ev))
    last = ev.narrow(values[-1].forced(ev)) if values and keywords is NONE else None
    if isinstance(last, Map) and set(last.held(ev)) <= set(declared):  # it holds keyword arguments
        keywords, values = last, values[:-1]
    found: list[_Argument] = []
    for position, value in enumerate(values):
        known = ev.narrow(value.forced(ev))
        if isinstance(known, Const) and known.value is None:
            continue
        if isinstance(known, (Seq, Map, Const)):
            return found
        step = value.parent[1] if isinstance(value, Outside) and value.parent else ""
        variable = step.strip("[]'.") if re.fullmatch(r"\['\w+'\]|\.\w+", step) else ""
        parameter = "".join(declared[position : position + 1])
        key = host.keys.get(value, "")
        found.append(_Argument(parameter, key, variable or getattr(value, "name", "")))
    if isinstance(keywords, Map) and not keywords.open:
        held = keywords.held(ev)
        for name in held if is_dynamo else filter(held.__contains__, declared):
            known = ev.narrow(held[name].forced(ev))
            if not isinstance(known, Outside) and known.key(ev) is not None:
                break
            found += [_Argument(str(name), "", "")] * isinstance(known, Outside)
    return found


def _values_of(ev: Machine, given: Value) -> str | None:
    """If the arguments are the values of a dict that cannot be read, the code that made that."""
    value = ev.narrow(given.forced(ev))
    if isinstance(value, Seq) and value.open and len(value.items) == 1:
        item = value.items[0].value  # as in `tuple(each.cuda() for each in inputs.values())`
        value = item.parent[0].forced(ev) if isinstance(item, Outside) and item.parent else NONE
    callee = value.facts.get("callee") if isinstance(value, Outside) else None
    if not (isinstance(callee, Outside) and callee.parent and callee.parent[1] == ".values"):
        return None
    made = getattr(callee.parent[0].forced(ev), "node", None)
    return made.func.code if isinstance(made, tree.Call) else "a dict"


def _outputs(host: SiteFinder, export: Export) -> Iterator[Finding]:
    function, names = export.model.function, _names(host.ev, export, "output_names")
    body = list(tree.walk(*function.node.body, scopes=False)) if function and names else []
    returned = [each.value for each in body if isinstance(each, tree.Return)]
    orders = {tuple(_results(host, each, body)) for each in returned}
    if len(orders) == 1 and (actual := list(orders.pop())):
        risk: Risk = "medium" if isinstance(returned[0], tree.Display) else "high"
        yield from _renamed(export, "output_names", names, actual, actual, risk, True)


def _results(host: SiteFinder, node: tree.Expr | None, body: list[tree.Node]) -> list[str]:
    """The keys of a returned dict, or the variables in a returned tuple."""
    if isinstance(node, tree.Name):
        stores = [(t, e.value) for e in body if isinstance(e, tree.Assign) for t in e.targets]
        made = [value for target, value in stores if tree.dotted(target) == [node.id]]
        if len(made) != 1 or not isinstance(made[0], (tree.Dict, tree.Call)):
            return []
        items = [t for t, _ in stores if isinstance(t, tree.Subscript) and t.value.code == node.id]
        added = [str(getattr(each.index, "value", "")) for each in items]
        is_dict = isinstance(made[0], tree.Dict) or made[0].code.endswith(("dict()", "Dict()"))
        return list(dict.fromkeys(_results(host, made[0], []) + added)) if is_dict else []
    if isinstance(node, tree.Dict):
        return [str(getattr(each.key, "value", "")) for each in node.entries]
    if isinstance(node, tree.Call) and tree.dotted(node.func) == ["dict"]:
        return [each.name or "" for each in node.keywords]
    if isinstance(node, tree.Call) and not node.args:
        return _fields(host, node)
    return (
        [getattr(each, "id", "") for each in node.items] if isinstance(node, tree.Display) else []
    )


def _fields(host: SiteFinder, call: tree.Call) -> list[str]:
    """The fields of a dataclass or a named tuple that a call sets, in the order declared."""
    cls = host.ev.resolver.expression(call.func)
    if not (isinstance(cls, Defined) and cls.piece.kind == "class"):
        return []
    members = (p for p in cls.piece.members if p.kind == "statement")
    fields = [
        e for p in members for e in p.statements if isinstance(e, tree.Assign) and e.annotation
    ]
    given = [k.name for k in call.keywords if getattr(k.value, "value", 0) is not None]
    found = [name for each in fields if (name := each.targets[0].code) in given]
    return found if len(found) == len(given) else []


def _names(ev: Machine, export: Export, keyword: str) -> list[str]:
    given = ev.narrow(export.given.keywords.get(keyword, NONE).forced(ev))
    values = given.exactly(ev) if isinstance(given, Seq) else None
    if values is None:
        return _first_names(written_argument(export.given.node, None, keyword))
    return [str(constant(ev, each) or "") for each in values]


def _first_names(written: tree.Node | None) -> list[str]:
    """Those before an unknown tail, as in `["a", "b", *rest]`. A variable's may have moved."""
    while isinstance(written, tree.BinOp) and written.op == "+":
        written = written.left
    items = written.items if isinstance(written, tree.Display) else []
    known = takewhile(lambda each: isinstance(each, tree.Constant), items)
    return [str(getattr(each, "value", "")) for each in known]


def _misplaced(names: list[str], actual: list[str], known: list[str]) -> list[tuple[str, str]]:
    """Each name that belongs to another position, with what it is given to."""
    pairs = zip(names, actual, strict=False)
    return [(name, own) for name, own in pairs if name and own and name != own and name in known]


def _renamed(
    export: Export,
    keyword: str,
    names: list[str],
    actual: list[str],
    known: list[str],
    risk: Risk,
    may_reorder: bool,
) -> Iterator[Finding]:
    if not (wrong := _misplaced(names, actual, known)):
        return
    at = written_argument(export.given.node, None, keyword) or export.given.node
    what = keyword.partition("_")[0]
    message = f"the {what} `{wrong[0][1]}` is exported under the name `{wrong[0][0]}`"
    note = (
        f"names are given out by position, and the {what}s are {listed(e or '...' for e in actual)}"
    )
    fixes: tuple[Fix, ...] = ()
    if may_reorder and isinstance(at, tree.Display) and sorted(names) == sorted(actual):
        texts = dict(zip(names, (each.text for each in at.items), strict=False))
        edits = (Edit(e.span, texts[name]) for e, name in zip(at.items, actual, strict=False))
        fixes = (Fix(f"Reorder `{keyword}`", False, tuple(edits)),) * (len(at.items) == len(texts))
    yield _finding(
        export, at, risk, message, note, f"list the names in the order of the {what}s", fixes
    )


def _finding(
    export: Export,
    node: tree.Node,
    risk: Risk,
    message: str,
    note: str,
    advice: str,
    fixes: tuple[Fix, ...] = (),
) -> Finding:
    function = export.model.function
    places = [(export.given.node.span, "exported")] if node is not export.given.node else []
    places += [(function.node.name.span, "the function is defined")] if function else []
    related = tuple(Related(span, text, underline=False) for span, text in places)
    return report(
        "FXL201",
        node,
        None,
        risk,
        message,
        notes=(note,),
        help=advice,
        related=related,
        fixes=fixes,
    )
