"""Harvest one library under the torch that runs this (Python 3.11 or later).

Usage: python -m benchmarks.accuracy.harvest.worker REQUEST.json REPLY.json
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import inspect
import itertools
import json
import random
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache, reduce
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch
from torch._dynamo.symbolic_convert import InstructionTranslator

from benchmarks.accuracy import record, score
from benchmarks.accuracy.harvest.workloads import GUESS, Run, Workload, module_name

# About the mix of the first library set.
KINDS = ("function", "forward", "method", "function", "forward")
MOST_PER_FILE = 4


@dataclass(frozen=True)
class Call:
    """The first call, in the labelled run, that passes a function exactly these tensors."""

    file: str
    name: str
    tensors: list[str]
    run: str

    @property
    def kind(self) -> str:
        if "." not in self.name:
            return "function"
        return "forward" if self.name.endswith(".forward") else "method"


class Reached(BaseException):
    """Stops a run on entry to a function, so that its arguments stay as they were passed."""

    def __init__(self, frame: FrameType) -> None:
        self.code = frame.f_code
        self.values = dict(frame.f_locals)


@cache
def identify(code: CodeType, filename: str, site: Path) -> tuple[str, str] | None:
    """The file and name of a library's function or method; None for any other code."""
    path, name = Path(filename), code.co_qualname
    if not path.is_relative_to(site) or not path.is_file() or code.co_flags & inspect.CO_GENERATOR:
        return None
    # Neither constructors nor an autograd.Function's methods can be compiled on their own.
    if code.co_name in ("__init__", "__new__") or code.co_varnames[:1] == ("ctx",):
        return None
    node = score.definition(path, name) if "<" not in name else None
    if node is None:
        return None
    # The name may stand for a later definition, as with a property's setter.
    if code.co_firstlineno not in (node.lineno, *(each.lineno for each in node.decorator_list)):
        return None
    return path.relative_to(site).as_posix(), name


def is_tensor(value: object) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter)


def watch(run: Run, label: str, site: Path, seen: Callable[[Call, FrameType], None]) -> None:
    """Run eagerly, reporting each call of a library function that gets two or more tensors."""

    def on_call(frame: FrameType, *_: object) -> None:
        code = frame.f_code
        if code.co_filename.startswith(prefix) and (
            found := identify(code, code.co_filename, site)
        ):
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            tensors = [name for name in names if is_tensor(frame.f_locals.get(name))]
            if len(tensors) > 1:
                seen(Call(*found, tensors, label), frame)

    prefix = str(site)
    random.seed(0)
    torch.manual_seed(0)
    sys.settrace(on_call)
    try:
        run()
    finally:
        sys.settrace(None)
        torch.set_grad_enabled(True)


def survey(runs: Iterator[tuple[str, Run]], site: Path) -> Iterator[list[Call]]:
    """The calls of each run that succeeds."""
    calls: list[Call] = []
    for label, run in runs:
        calls.clear()
        try:
            watch(run, label, site, lambda call, _: calls.append(call))
        except Exception as error:
            print(f"run {label} failed: {error!r:.200}", file=sys.stderr)
        else:
            yield list(calls)


def draw(workload: Workload, count: int, excluded: Sequence[str]) -> list[Call]:
    """Functions in the order of a hash of their names, each with its call that has most tensors."""
    fullest: dict[str, Call] = {}
    for call in itertools.chain(*survey(workload.runs(workload.modules()), workload.site)):
        key = f"{call.file}::{call.name}"
        eligible = call.file.startswith(f"{workload.package}/") and call.file not in excluded
        if eligible:
            fullest[key] = max(fullest.get(key, call), call, key=lambda c: len(c.tensors))
    pool = [fullest[k] for k in sorted(fullest, key=lambda k: hashlib.sha256(k.encode()).digest())]
    drawn: list[Call] = []
    for kind in itertools.islice(itertools.cycle(KINDS), count):
        # Libraries copy functions from file to file, so a name is drawn only once.
        files, names = Counter(call.file for call in drawn), {call.name for call in drawn}
        pool = [call for call in pool if call.name not in names]
        ranked = sorted(pool, key=lambda c: (files[c.file] >= MOST_PER_FILE, c.kind != kind))
        drawn += ranked[:1]
    print(f"drew {len(drawn)} of {len(fullest)} functions", file=sys.stderr)
    return drawn


def search(workload: Workload, functions: Sequence[Sequence[str]]) -> list[Call]:
    """One call for each set of tensors that a listed function is seen to get."""
    wanted = {(file, name.partition("+")[0]) for file, name in functions}
    found: dict[tuple[str, ...], Call] = {}

    def runs() -> Iterator[tuple[str, Run]]:
        for file, name in functions:
            if "+" in name:
                yield from workload.guesses(module_name(file), name)
        plain = {(file, name) for file, name in functions if "+" not in name}
        if not plain:
            return
        own = sorted({module_name(file) for file, _ in plain})
        yield from workload.runs(own)
        missing = plain - {key[:2] for key in found}
        if folders := tuple(module_name(file).rpartition(".")[0] + "." for file, _ in missing):
            nearby = [m for m in workload.modules() if m.startswith(folders) and m not in own]
            yield from workload.runs(nearby)
        for file, name in sorted(plain):
            yield from workload.guesses(module_name(file), name)

    for calls in survey(runs(), workload.site):
        for call in calls:
            if (call.file, call.name) in wanted:
                found.setdefault((call.file, call.name, *call.tensors), call)
    return list(found.values())


def rebuild(call: Call, reached: Reached) -> tuple[Any, list[Any], dict[str, Any], dict[str, Any]]:
    """The function as its users see it, arguments for it, and those arguments by name."""
    code, values = reached.code, reached.values
    *owners, attribute = call.name.split(".")
    owner = reduce(getattr, owners, importlib.import_module(module_name(call.file)))
    function = inspect.getattr_static(owner, attribute)
    if isinstance(function, classmethod):
        function = function.__get__(None, values[code.co_varnames[0]])
    elif owners:
        function = function.__get__(values[code.co_varnames[0]], owner)
    # A tensor that is passed twice would be one input, so each parameter gets its own.
    values |= {name: values[name].detach().clone() for name in call.tensors}
    parameters = inspect.signature(function).parameters.values()
    positional = any(p.kind is p.VAR_POSITIONAL and values[p.name] for p in parameters)
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    passed = {}
    for parameter in parameters:
        value, default = values[parameter.name], parameter.default
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += value
        elif parameter.kind is parameter.VAR_KEYWORD:
            kwargs |= value
        elif parameter.kind is not parameter.KEYWORD_ONLY and (
            positional or default is parameter.empty
        ):
            args.append(value)
        elif value is default or (type(value) is type(default) and is_same_literal(value, default)):
            continue
        else:
            kwargs[parameter.name] = value
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or value:
            passed[parameter.name] = value
    return function, args, kwargs, passed


def is_same_literal(value: object, default: object) -> bool:
    return isinstance(value, int | float | str) and value == default


def first_graph(function: Any, args: list[Any], kwargs: dict[str, Any]) -> list[int] | None:
    """The ids of the first graph's inputs, unless a callee or a resumed frame made that graph."""
    own, layer = [], function
    while layer is not None:
        own.append(getattr(layer, "__code__", None))
        layer = getattr(layer, "__wrapped__", None)
    inputs = None

    def backend(_: torch.fx.GraphModule, examples: list[Any]) -> Callable[..., Any]:
        nonlocal inputs
        code = InstructionTranslator.current_tx().f_code
        # Dynamo enters a function that one of torch's decorators wraps through a shim of its own.
        if code in own or code.co_filename.endswith("external_utils.py"):
            inputs = [id(example) for example in examples]
        raise record.Enough

    torch._dynamo.reset()
    with contextlib.suppress(record.Enough):
        torch.compile(function, backend=backend)(*args, **kwargs)
    return inputs


def outline(value: object) -> object:
    """As in the first library set, the only containers that are spelt out are lists of numbers."""
    if isinstance(value, list | tuple) and value and all(type(n) in (int, float) for n in value):
        return list(value)
    return "<unknown>" if isinstance(value, list | tuple | dict) else record.outline(value)


def observe(workload: Workload, call: Call) -> dict[str, Any]:
    """Repeat the run as far as the call, and compile the function there."""

    def stop(seen: Call, frame: FrameType) -> None:
        if seen == call:
            raise Reached(frame)

    try:
        watch(workload.find(call.run), call.run, workload.site, stop)
    except Reached as reached:
        function, args, kwargs, passed = rebuild(call, reached)
    else:
        return {"missing": "not reached"}
    outlines = {name: outline(value) for name, value in passed.items()}
    inputs = first_graph(function, args, kwargs)
    if inputs is None:
        return {"missing": "no graph for its first frame"}
    names = {id(passed[name]): name for name in call.tensors}
    order = [names[key] for key in inputs if key in names]
    return {"args": outlines, "order": order, "guessed": call.run.startswith(GUESS)}


def refuse_network(event: str, _: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("a run may not download anything")


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text())
    warnings.simplefilter("ignore")
    sys.addaudithook(refuse_network)
    sys.path[:0] = [request["site"]]
    sys.path.append(request["dependencies"])
    workload = Workload(request["package"], Path(request["site"]))
    if "calls" in request:
        calls = [Call(**call) for call in request["calls"]]
    elif "functions" in request:
        calls = search(workload, request["functions"])
    else:
        calls = draw(workload, request["count"], request["excluded"])
    results = []
    for call in calls:
        try:
            results.append(observe(workload, call))
        except Exception as error:
            print(f"{call.name}: {error!r:.300}", file=sys.stderr)
            results.append({"missing": type(error).__name__})
    release = ".".join(torch.__version__.split(".")[:2])
    reply = {"torch": release, "calls": [asdict(call) for call in calls], "results": results}
    Path(sys.argv[2]).write_text(json.dumps(reply))


if __name__ == "__main__":
    main()
