"""A backend gives a position among the graph's inputs a meaning.

The first input is not the first parameter. It is whatever Dynamo needed first: a later parameter,
a weight (from torch 2.5), or a size once shapes are dynamic. This rule reports a backend, or the
callable that it returns, that indexes, unpacks or slices the inputs, takes a fixed number of them,
or zips them with the function's signature.

Where the compiled function is known, the assumption is checked against its predicted inputs: the
finding is an error if it fails on a target release, and there is none if it holds on all of them.
Pairing placeholders, example inputs and run-time arguments with each other by position is fine.

## Wrong

```python
import torch

batch_sizes = []


def plan(gm, example_inputs):
    batch_sizes.append(example_inputs[0].shape[0])  # this is `table`
    return gm.forward


def score(batch, table):
    return batch @ table.T


torch.compile(score, backend=plan)(torch.rand(2, 4), torch.rand(9, 4))
assert batch_sizes == [2]
```

## Right

```python
import torch

from fxlint.runtime import describe_inputs

batch_sizes = []


def plan(gm, example_inputs):
    named = {found.name: value for found, value in zip(describe_inputs(gm), example_inputs)}
    batch_sizes.append(named["batch"].shape[0])
    return gm.forward


def score(batch, table):
    return batch @ table.T


torch.compile(score, backend=plan)(torch.rand(2, 4), torch.rand(9, 4))
assert batch_sizes == [2]
```
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from fxlint.consumers.usage import SIZES, TENSORS, WEIGHTS, Bound, Pick
from fxlint.findings import Finding
from fxlint.rules.case import Case, Layout, Slot
from fxlint.rules.passed import resembles
from fxlint.rules.verdict import Fault, cured_by_wrapping, judge, report
from fxlint.rules.wrap import wrap_fix

_MESSAGES = {
    "index": "the backend picks one of the graph's inputs by its position",
    "unpacking": "the backend unpacks the graph's inputs by position",
    "slice": "the backend splits the graph's inputs at a position",
    "arity": "this function names the graph's inputs by position",
    "zip": "the backend pairs the graph's inputs, by position, with something else",
    "length": "the backend expects a fixed number of inputs",
}
_HELP = "find each input by its source, with `fxlint.runtime.describe_inputs(gm)`"
_IN_GENERAL = "inputs come in order of first use, with weights and sizes among them"
_ON_RECOMPILE = "a call with other sizes makes Dynamo recompile, with SymInts among the inputs"
_MAY_BE_NONE = "a graph that is compiled for fixed shapes has no size among its inputs"
_OWNED = "from torch 2.5 the weights are inputs, so the graph has none of its own to count"


def check(case: Case) -> Iterator[Finding]:
    for pick in case.usage.picks.values():
        if case.usage.inputs_rewritten and not pick.bound:
            continue
        message, test = _MESSAGES[pick.form], partial(_fault, case, pick)
        verdict = judge(case, test)
        if verdict:
            cured = cured_by_wrapping(case, test)
            site = case.compiled.site()
            fix = wrap_fix(site) if cured and not case.usage.is_lowered else None
            risk, notes, orders = verdict.risk, verdict.notes, verdict.orders
        elif note := _in_general(case, pick):
            risk, notes, orders, fix = "medium", (note,), (), None
        else:
            continue
        details = {"notes": notes, "help": _HELP, "orders": orders, "fixes": (fix,) if fix else ()}
        yield report("FXL102", pick.node, case, risk, message, **details)
        if pick.bound and pick.bound.of == "graph" and pick.form == "slice":
            message = "the graph's own weights are counted to tell which inputs are weights"
            yield report(
                "FXL102", pick.bound.node, case, risk, message, notes=(_OWNED,), help=_HELP
            )


def relies_on_order(case: Case) -> bool:
    """Whether the backend fits the inputs as they are, and would not fit them as declared."""
    return any(
        not _fault(case, pick, layouts[0]) and _fault(case, pick, layouts[0].in_declared_order())
        for pick in case.usage.picks.values()
        for layouts in case.layouts.values()
    )


def _in_general(case: Case, pick: Pick) -> str | None:
    """Why the assumption is unsafe, though no prediction shows it to fail."""
    usage = case.usage
    if pick.kinds == SIZES and pick.without_sizes and case.sizes != "surely" and not case.layouts:
        return _MAY_BE_NONE
    if pick.kinds == SIZES and usage.stage == "piece":
        return None  # whoever split the graph has chosen which sizes each piece takes
    if not (pick.uses or pick.counts or pick.bound):
        return None
    if pick.form == "length" or 1 in usage.lengths or (pick.counts and usage.lengths):
        return None
    if usage.ordered and not pick.counts and not pick.bound and min(pick.positions, default=0) >= 0:
        return None
    if not case.layouts and ("identity" in pick.uses.values() or pick.counts or pick.bound):
        return _IN_GENERAL
    exposed = (
        "size" in pick.kinds
        and pick.kinds != SIZES
        and min(pick.uses, default=0) >= 0
        and not pick.bound
        and pick.with_sizes
    )
    if exposed and not usage.lengths and case.sizes == "maybe":
        return _ON_RECOMPILE
    return _ON_RECOMPILE if exposed and not case.layouts and case.sizes == "surely" else None


def _fault(case: Case, pick: Pick, layout: Layout) -> Fault | None:
    slots = [slot for slot in layout.slots if slot.kind in pick.kinds]
    lengths = case.usage.lengths
    if layout.graph_break and not layout.slots:
        return None  # the backend's first graph is a helper's, or that of the code after the break
    if lengths and pick.form != "length" and len(layout.slots) not in lengths:
        return None  # the backend has tested the number of inputs, and does not get here
    if not (pick.with_sizes if any(s.kind == "size" for s in layout.slots) else pick.without_sizes):
        return None
    if pick.kinds == SIZES and pick.form == "index" and not slots:
        return Fault("none of them is a size", layout.doubt) if not case.capture.earlier else None
    if pick.bound:
        return _split(pick.bound, slots, layout, pick.form == "zip")
    if pick.counts is not None and len(slots) not in pick.counts:
        if layout.open_ended and pick.counts.start > 1:
            return None
        return Fault(
            f"the code takes {pick.counts.start}",
            layout.doubt if len(slots) < pick.counts.start else layout.guess,
        )
    for position, name in pick.positions.items():
        if position in pick.uses and (fault := _at(case, pick, slots, position, name, layout)):
            return fault
    return None


def _split(bound: Bound, slots: list[Slot], layout: Layout, zipped: bool) -> Fault | None:
    """The code takes so many leading inputs to be the weights, sizes or parameters."""
    names, weights = [slot.name for slot in slots], [s for s in slots if s.kind == "weight"]
    if bound.of == "signature":
        declared = list(layout.declared)
        if names[: len(declared)] == declared or (
            not zipped and names[-len(declared) :] == declared
        ):
            return None
        return Fault(f"the signature is ({', '.join(declared)})", layout.guess)
    if bound.of == "graph":
        # Weights that Dynamo placed are inputs; the others were the graph's own.
        counted = all(slot.placed is None for slot in weights) and not layout.open_ended
        return (
            None if counted or not weights else Fault("the weights are not counted", layout.guess)
        )
    kind = "size" if bound.kinds == SIZES else "weight"
    chosen = [slot for slot in slots if slot.kind == kind]
    if bound.of == "module" and not chosen and len(slots) == len(layout.declared):
        return None if not layout.declared else Fault("the weights are not inputs", layout.doubt)
    if slots[: len(chosen)] == chosen:
        return None
    return Fault(f"the {kind}s do not all come first", layout.guess)


def _at(
    case: Case, pick: Pick, slots: list[Slot], position: int, name: str | None, layout: Layout
) -> Fault | None:
    if pick.form == "slice":
        return _cut(slots, position, layout)
    if not -len(slots) <= position < len(slots):
        unreached = (
            pick.kinds in (SIZES, WEIGHTS) or layout.open_ended or pick.uses[position] == "tensor"
        )
        return None if unreached else Fault(f"there is no input {position}", layout.doubt)
    actual = slots[position]
    if pick.uses[position] == "tensor":
        return Fault(f"input {position} is a size", layout.guess) if actual.kind == "size" else None
    expected = _expected(case, pick, position, name, layout)
    if expected is None or actual.name == expected or (name and resembles(name, actual.name)):
        return None
    if pick.kinds == SIZES and actual.name.startswith(f"size:{expected}["):
        return None
    what = "size" if pick.kinds == SIZES else "input"
    meant = f"a size of `{expected}`" if pick.kinds == SIZES else f"`{expected}`"
    return Fault(f"{what} {position} is `{actual.name}`, not {meant}", layout.guess)


def _expected(
    case: Case, pick: Pick, position: int, name: str | None, layout: Layout
) -> str | None:
    """The input that the backend takes a position for."""
    everything = [*layout.declared, *(n for each in case.layouts.values() for n in each[0].names)]
    tensors = [each for each in everything if not each.startswith("size:")]
    if name and (named := [each for each in tensors if resembles(name, each)]):
        return named[0]
    if pick.kinds == SIZES:
        return layout.declared[0] if layout.declared and position == 0 else None
    declared = [each for each in layout.declared if each in layout.names or not pick.counts]
    counts_extras = pick.counts is not None and pick.counts.start > len(layout.declared)
    if pick.kinds != WEIGHTS and not counts_extras and -len(declared) <= position < len(declared):
        return declared[position]
    # The author knows of other inputs, so only a difference between releases is a fault.
    newest = [s.name for s in case.layouts[case.releases[-1]][0].slots if s.kind in pick.kinds]
    return newest[position] if -len(newest) <= position < len(newest) else None


def _cut(slots: list[Slot], position: int, layout: Layout) -> Fault | None:
    names, declared = [slot.name for slot in slots], list(layout.declared)
    sides = [{slot.kind for slot in side} for side in (slots[:position], slots[position:])]
    if WEIGHTS in sides and TENSORS - WEIGHTS in sides and not layout.open_ended:
        return None
    edge = slice(position) if position > 0 else slice(position, None)
    if names[edge] == declared[edge]:
        return None
    return Fault(
        f"the {'first' if position > 0 else 'last'} is `{names[edge][0 if position > 0 else -1]}`"
        if names
        else "there are none",
        layout.guess,
    )
