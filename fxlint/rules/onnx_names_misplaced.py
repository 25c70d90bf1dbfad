"""`torch.onnx.export` gives an input or an output the name of another.

`input_names` and `output_names` select nothing. They are given out by position: to the arguments
in the order of `args`, and to the results in the order in which `forward` returns them, a dict's
too. And `args` is bound to `forward` by position, even where it is made of a dict's values. If the
orders differ, the export succeeds, and whoever feeds the model by name gets wrong results.

The finding is an error where both orders can be seen. It is a warning where one of them rests on
the names of variables, on names that are only alike, as `state` and `state_out` are, or on a dict
that cannot be read, such as a tokenizer's. Names that belong to no other position are fine, so a
swap of names that the code itself never uses is not found. Where there are names to mix up, and
the model or the order of its results is not known, there is an FXL902 note.

Keyword arguments, in `kwargs` or in a dict at the end of `args`, become inputs in the order that
`forward` declares under `dynamo=False`, and in the dict's own order under `dynamo=True`, which is
the default from torch 2.9. An argument or a result that is `None` takes no name, so where names are
too few, a result that may be `None` is taken to be so. Lightning's `to_onnx` is checked too, also
after `load_from_checkpoint`.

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
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import combinations, takewhile
from typing import NamedTuple

from fxlint.consumers.outside import Outside, constant
from fxlint.dynamo.profiles import Behaviour
from fxlint.evaluator.calls import Call
from fxlint.evaluator.machine import Machine
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import NONE, Const, Value
from fxlint.findings import Edit, Finding, Fix, Related, Risk
from fxlint.rules import not_fully_checked
from fxlint.rules.labels import crossed, is_renumbered, label, stem
from fxlint.rules.returned import Returned, returned
from fxlint.rules.verdict import listed, report
from fxlint.sites.dynamo import written_argument
from fxlint.sites.exports import Export
from fxlint.sites.host import SiteFinder
from fxlint.syntax import tree

_Pairs = list[tuple[str, str]]  # each name, with what it is given to
_MOST_OPTIONAL = 8  # each doubles the orders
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
    """A note if there are names that could be mixed up, and nothing to hold them against."""
    model, at = export.model, export.given.node.span
    inputs, outputs = (len(_names(host.ev, export, f"{e}_names")) for e in ("input", "output"))
    if model.is_lost(host.ev) and max(inputs, outputs) > 1:
        message = f"the names of this export were not checked against the model: {model.reason}"
    elif model.function and outputs > 1 and not any(any(e.labels) for e in returned(host, model)):
        message = "the output names were not checked: the model's results cannot be told apart"
    else:
        return None
    return not_fully_checked.finding(at, message)


def _inputs(host: SiteFinder, export: Export, is_dynamo: bool) -> Iterator[Finding]:
    ev, call, target = host.ev, export.given, export.model.target
    declared = [p.name for p in target.parameters if p.kind[0] != "*"] if target else []
    given, names = call.get(1, "args"), _names(ev, export, "input_names")
    arguments = _arguments(host, call, declared, is_dynamo)
    if arguments is None:
        # Whatever is passed, the inputs come in the order that is declared.
        named = [each for each in declared if each in names]
        actual = [named.pop(0) if each in declared and named else "" for each in names]
        wrong = _misplaced(names, actual, declared)
        yield from _renamed(export, "input_names", names, actual, wrong, "medium", False)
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
    is_keyed = all(each.key for each in arguments) and set(names).isdisjoint(declared)
    # Where a parameter bears its name out, it does not matter what the argument is called.
    pairs = enumerate(zip(names, by_parameter, strict=False))
    borne = {place for place, (name, parameter) in pairs if stem(name) == stem(parameter)}
    risks: list[tuple[list[str], _Pairs, Risk]] = [
        (by_parameter, _misplaced(names, by_parameter, declared), "high"),
        (by_variable, _misplaced(names, by_variable, by_variable) if is_keyed else [], "high"),
        (by_variable, _crossed(names, by_variable, borne), "medium"),
        (by_parameter, _crossed(names, by_parameter), "medium"),
    ]
    for actual, wrong, risk in risks:
        # Where the arguments have the names' order, it is they that are wrong.
        yield from _renamed(export, "input_names", names, actual, wrong, risk, names != by_variable)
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
    written = written_argument(call.node, 1, "args")
    items = written.items if isinstance(written, tree.Display) else []
    is_spelt = not any(isinstance(each, tree.Starred) for each in items)
    labels = [*map(label, items)] if is_spelt else []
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
        variable = "".join(labels[position : position + 1]) or variable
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
    """Of several `return`s, the export takes one that has as many results as there are names."""
    names = _names(host.ev, export, "output_names")
    found = list(dict.fromkeys(returned(host, export.model))) if names else []
    orders = [order for each in found for order in _orders(each, names)]
    if len(found) == 1:
        is_plain = found[0].is_keyed and found[0].is_own
        faults = [_misplaced(names, e, e) if is_plain else _crossed(names, e) for e in orders]
        wrong, is_fixable = faults[-1] if all(faults) else [], found[0].is_own
        risk: Risk = "high" if is_plain else "medium"
        yield from _renamed(export, "output_names", names, orders[-1], wrong, risk, is_fixable)
    elif all(any(each.labels) for each in found):  # one that cannot be read may be the one
        meant = [each for each in orders if len(each) == len(names)]
        if meant and all(len(crossed(names, each)) > 1 for each in meant):
            wrong = _crossed(names, meant[0])
            yield from _renamed(export, "output_names", names, meant[0], wrong, "medium", False)


def _orders(results: Returned, names: list[str]) -> Iterator[list[str]]:
    """Where names are too few, any of the results that may be None and have no name may be so."""
    unnamed = sorted(results.optional.difference(names))[:_MOST_OPTIONAL]
    for count in range(max(0, len(results.labels) - len(names)) + 1):
        for absent in combinations(unnamed, count):
            yield [each for each in results.labels if each not in absent]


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


def _misplaced(names: list[str], actual: list[str], known: list[str]) -> _Pairs:
    """Each name that belongs to another position, with what it is given to."""
    pairs = zip(names, actual, strict=False)
    found = [(name, own) for name, own in pairs if name and own and name != own and name in known]
    return [(name, own) for name, own in found if not is_renumbered(name, own, names)]


def _crossed(names: list[str], actual: list[str], settled: Container[int] = ()) -> _Pairs:
    found = crossed(names, actual)
    return [(names[at], actual[at]) for at, to in found if at not in settled and to not in settled]


def _renamed(
    export: Export,
    keyword: str,
    names: list[str],
    actual: list[str],
    wrong: _Pairs,
    risk: Risk,
    may_reorder: bool,
) -> Iterator[Finding]:
    if not wrong:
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
