"""Ask the recorded table whether a call breaks the graph, and record its answer."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from fxlint.dynamo import break_table
from fxlint.dynamo.break_table import Kind, Returns
from fxlint.dynamo.profiles import RELEASES, UNSUPPORTED, mask_of
from fxlint.dynamo.tensor import Measure, Tensor, tensors_in
from fxlint.dynamo.trace import Trace
from fxlint.evaluator.calls import Call
from fxlint.evaluator.choices import Choice, Flag
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.sequences import Seq
from fxlint.evaluator.values import NONE, Const, Ext, Opaque, Value

# The table was recorded on a machine without these, where asking for them is another matter.
_DEVICES = ("torch.cuda.", "torch.xpu.", "torch.mps.", "torch.mtia.", "torch.accelerator.")
_LETTERS = {"boolean": "B", "integer": "I", "floating": "F"}


class Answer(NamedTuple):
    """What the table says of a call, over all releases."""

    breaks: tuple[tuple[Kind, bool, int], ...]  # each kind, whether it is sure, and its releases
    doubtful: int  # the releases on which it probably does not break
    returns: Returns
    captured: bool  # it gives a value or a shape that depends on data, which Dynamo may follow


def letter(value: Value, depth: int = 0) -> str:
    """An argument as the table has it."""
    if type(value) is Const:
        return "c"
    if isinstance(value, Choice):
        found = {letter(option, depth) for _, option in value.options}
        return found.pop() if len(found) == 1 else "T" if found <= set("TFIB") else "?"
    if isinstance(value, Tensor):
        if not value.is_certain:
            return "?"
        for trait in _LETTERS if value.traits else ():
            if trait in value.traits:
                return _LETTERS[trait]
        return "T"
    if isinstance(value, (Seq, Map)):
        inside = {letter(each[1], depth + 1) for each in value.inside() if depth < 3}
        if inside & set("TFIBL"):
            return "L"
        return "?" if "?" in inside else "s" if inside <= set("cs") else "o"
    if isinstance(value, Measure):
        return "s" if value.role == "shape" else "c"
    if isinstance(value, Opaque):
        return {"number": "c", "object": "o", "any": "?"}[value.kind]
    is_dtype = isinstance(value, Ext) and value.name.rpartition(".")[0] == "torch"
    return "c" if is_dtype or isinstance(value, Flag) else "o"


@lru_cache(maxsize=16_384)
def _ask(
    name: str,
    args: tuple[str, ...],
    keywords: tuple[tuple[str, str], ...],
    settings: tuple[break_table.Settings, ...],
) -> Answer:
    breaks: dict[tuple[Kind, bool], int] = {}
    doubtful, returns, captured = 0, Returns.UNKNOWN, False
    for position, release in enumerate(RELEASES):
        if lacking := UNSUPPORTED.get(name.removesuffix(".__enter__")):
            # The release that mends these is known, so the nearest on the same side answers.
            side = lacking if lacking >> position & 1 else ~lacking
            recorded = [r for r in break_table.recorded_releases() if side & mask_of([r])]
            release = min(recorded, key=lambda r: abs(RELEASES.index(r) - position))
        verdicts = {
            each: break_table.lookup(name, release, args, dict(keywords), each)
            for each in {*settings, break_table.DEFAULTS}
        }
        first, last = verdicts[settings[0]], verdicts[settings[-1]]
        plain = verdicts[break_table.DEFAULTS]
        if not (first and last and plain):
            doubtful |= 1 << position
            continue
        returns, captured = first.returns, captured or plain.kind is _on_data(first.returns)
        sure = first.sure and last.kind is first.kind
        on_device = name.startswith(_DEVICES)
        if first.kind and not (on_device and first.kind is Kind.ERROR):
            key = first.kind, sure and not on_device
            breaks[key] = breaks.get(key, 0) | 1 << position
        elif first.kind or (not sure and break_table.ever_breaks(name)):
            doubtful |= 1 << position
    return Answer(tuple((*key, mask) for key, mask in breaks.items()), doubtful, returns, captured)


def _on_data(returns: Returns) -> Kind:
    return Kind.SHAPE if returns in (Returns.TENSOR, Returns.TUPLE) else Kind.SCALAR


def check(
    t: Trace, name: str, call: Call, what: str = "", sure: bool = True, firm: bool = False
) -> Answer | None:
    """Record the break that a call is known for. None if the table does not have the call.

    With `firm`, an argument that is not known is taken for one that does not break the graph.
    """
    if call.node in t.managers and break_table.is_recorded(f"{name}.__enter__"):
        name, what = f"{name}.__enter__", what or _title(name)
    if t.settings.marked.get(name) == "disallow_in_graph":
        t.graph_break(f"{_title(name)}, which is disallowed,", call.node, Kind.EXPLICIT)
    if t.ev.past or not break_table.is_recorded(name):
        return None
    is_passed_in = False
    for each in tensors_in(call.values[name.startswith("Tensor.") :]):
        is_passed_in = is_passed_in if "floating" in each.traits else each.slot is not None
    args = tuple(map(letter, call.args))
    keywords = tuple(zip(call.keywords, map(letter, call.keywords.values()), strict=True))
    answer = _ask(name, args, keywords, t.settings.for_table(is_passed_in))
    if not answer.breaks:
        return answer
    is_vague = firm and "?" in (*args, *(each for _, each in keywords))
    for kind, is_sure, releases in answer.breaks:
        if is_vague and not is_sure:
            continue
        is_sure &= sure and not (kind is Kind.LOGGING and t.settings.excuses_logging)
        t.graph_break(what or _title(name), call.node, kind, releases, is_sure)
    return answer


def check_function(t: Trace, name: str, call: Call) -> Answer | None:
    """As `check`, for what is no operator: where the table has no firm answer, say so."""
    answer = check(t, name, call)
    if answer and answer.doubtful:
        with t.on(answer.doubtful):
            t.may_break(f"{_title(name)} may break the graph", call.node)
    return answer


def result(answer: Answer) -> Value | None:
    """What a call gives, if that holds no tensor."""
    if answer.returns is Returns.CONSTANT:
        return Measure("number", role="data" if answer.captured else "")
    return NONE if answer.returns is Returns.NONE else None


def _title(name: str) -> str:
    if name.startswith("logging.Logger."):
        return "a call of a logger"
    if name.startswith("Tensor."):
        return f"`.{name.rpartition('.')[2]}()`"
    return f"`{name.removeprefix('builtins.').replace('torch.nn.functional.', 'F.')}()`"
