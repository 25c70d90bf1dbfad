"""Search for arguments of a listed function, which no run may reach.

Every size is the same, so that only ranks and types are left to find. The search changes one
argument at a time, and keeps a change if the function then gets at least as far.
"""

from __future__ import annotations

import inspect
import itertools
import random
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import torch

N = 8
TRIES = 400
ABSENT = inspect.Parameter.empty
SIZE = re.compile(r"dim$|_size$|channels$|features$|width$|^d_|_len$|^chan|_ch(an)?s?$")
ONE = re.compile(r"heads?$|layers?$|groups?$|kernel|patch|stride|depth|factor|scale")
SHAPES = [(N,) * rank for rank in (3, 2, 4, 1, 5)]
SHAPES += [(N, 1, N, N), (N, 3, N, N), (N, 3, 3), (N, 4, 4), (N, N, 2), (N, N, 3), (N, 1), ()]
Hints = Callable[[ModuleType, inspect.Parameter], list[Any]]


def tensors(name: str) -> list[Any]:
    floats = [torch.rand(shape) for shape in SHAPES]
    integers = [torch.randint(2, shape) for shape in (SHAPES[1], SHAPES[3], SHAPES[0], (N, 3))]
    if re.search("ids|labels?$|index|indices|positions?$|timestep|grid", name):
        return [*integers, *floats]
    if "mask" in name:
        return [floats[5], integers[0], *(each > 0 for each in (*integers, floats[5])), *floats]
    return [*floats, *integers]


def numbers(name: str) -> list[Any]:
    return [0, 1] if name.endswith(("idx", "_id")) else [1, 2] if ONE.search(name) else [N, 1, 2]


def candidates(parameter: inspect.Parameter) -> list[Any]:
    """Values to try, the likeliest first."""
    name, annotation = parameter.name, str(parameter.annotation).lower()
    nested = re.search(r"(tuple|list|sequence)\[", annotation)
    optional = parameter.default is not ABSENT
    if "tensor" in annotation and not name.startswith("past_"):
        options = [[each, each.clone()] for each in tensors(name)] if nested else tensors(name)
        if nested and "union" in annotation:
            options = [*tensors(name), *options]
        return [ABSENT] * optional + options + [None] * (not optional)
    if optional:
        return [ABSENT]
    if nested:
        return [(N, N), (N,), (1, 1), (1, 1, 1)]
    for word, options in (("bool", [False, True]), ("int", numbers(name)), ("float", [0.5])):
        if word in annotation:
            return list(options)
    if SIZE.search(name) or ONE.search(name) or name.endswith("idx"):
        return numbers(name)
    return [*tensors(name), None, N]


def parameters(function: Any) -> list[inspect.Parameter]:
    everything = inspect.signature(function).parameters.values()
    return [p for p in everything if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not ABSENT}


def instances(cls: type, module: ModuleType, hints: Hints) -> Iterator[Any]:
    def options(parameter: inspect.Parameter) -> list[Any]:
        if type(parameter.default) is int and re.search("heads?$|layers$|depth", parameter.name):
            return [1]
        if type(parameter.default) is int and parameter.default > N and SIZE.search(parameter.name):
            return [N]
        if "layer_idx" in parameter.name:
            return [0]
        return hints(module, parameter) or candidates(parameter)[:2]

    choices = {parameter.name: options(parameter) for parameter in parameters(cls)}
    for values in itertools.islice(itertools.product(*choices.values()), 12):
        try:
            instance = cls(**given(dict(zip(choices, values, strict=True))))
        except Exception:
            continue
        yield instance.eval() if isinstance(instance, torch.nn.Module) else instance


def progress(function: Any, arguments: dict[str, Any]) -> float:
    """How many calls it makes before it raises; infinite if it returns."""
    counter = itertools.count()
    sys.setprofile(lambda *_: next(counter))
    try:
        function(**given(arguments))
    except Exception:
        return next(counter)
    finally:
        sys.setprofile(None)
    return float("inf")


def climb(function: Any, choices: dict[str, list[Any]]) -> dict[str, Any] | None:
    rng = random.Random(0)
    best = {name: options[0] for name, options in choices.items()}
    free = [name for name, options in choices.items() if len(options) > 1]
    furthest = progress(function, best)
    for _ in range(TRIES if free else 0):
        if furthest == float("inf"):
            break
        if rng.random() < 0.15:  # many functions want all their tensors alike
            index = rng.randrange(len(SHAPES))
            required = [name for name in free if choices[name][0] is not ABSENT]
            change = {name: choices[name][index % len(choices[name])] for name in required}
        else:
            name = rng.choice(free)
            change = {name: choices[name][int(len(choices[name]) * rng.random() ** 2)]}
        if (reached := progress(function, best | change)) >= furthest:
            best, furthest = best | change, reached
    return best if furthest == float("inf") else None


def guesses(module: ModuleType, name: str, hints: Hints) -> Iterator[tuple[str, Any]]:
    """Labelled runs: with the fewest optional tensors that work, and with the most.

    A name such as `Model.forward+mask` asks for one run, with those optional tensors passed.
    """
    torch.manual_seed(0)
    name, exact, passed = name.partition("+")
    owner, _, attribute = name.rpartition(".")
    holders = instances(getattr(module, owner), module, hints) if owner else [module]
    for holder in itertools.islice(holders, 4):
        function = getattr(holder, attribute)
        choices = {p.name: hints(module, p) or candidates(p) for p in parameters(function)}
        for key in filter(None, passed.split("+")):
            given_options = [each for each in choices[key] if isinstance(each, torch.Tensor)]
            choices[key] = given_options or tensors(key)
        arguments = climb(function, choices)
        if arguments is None:
            continue
        if exact:
            yield "exact", partial(function, **given(arguments))
            return
        optional = [key for key, options in choices.items() if options[0] is ABSENT]
        for label, wanted in (("fewest", slice(1)), ("most", slice(1, None))):
            for key in reversed(optional) if label == "fewest" else optional:
                trials = (arguments | {key: value} for value in choices[key][wanted])
                working = (each for each in trials if progress(function, each) == float("inf"))
                arguments = next(working, arguments)
            yield label, partial(function, **given(arguments))
        return
