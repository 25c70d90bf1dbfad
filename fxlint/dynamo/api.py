"""`fxlint.predict`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from fxlint.dynamo.prediction import Prediction
from fxlint.dynamo.predictor import Predictor
from fxlint.dynamo.profiles import DEFAULT_PYTHON, known_release
from fxlint.dynamo.target import find_target
from fxlint.names.modules import Loader
from fxlint.names.resolve import Resolver
from fxlint.syntax.source import Unreadable


def predict(
    path: str | os.PathLike[str],
    name: str,
    *,
    torch: str,
    python: str = DEFAULT_PYTHON,
    args: Mapping[str, object] | None = None,
    search_path: Iterable[str | os.PathLike[str]] = (),
    dynamic: bool = False,
) -> Prediction:
    """Predict the inputs of the first graph that Dynamo captures for a function.

    `name` is `attend` or `Block.forward`. `args` maps parameters to TENSOR, UNKNOWN, literals, or
    lists and dicts of these; one left out takes its default. Without `args`, the parameters' kinds
    come from their annotations, defaults and use. The file is read, never run.

    Raises ValueError for an unknown version, function or parameter, or a file that cannot be read.
    """
    release = known_release(torch)
    if not re.fullmatch(r"3\.\d+(\.\w+)?", python):
        raise ValueError(f"`{python}` is not a Python version, such as {DEFAULT_PYTHON}")
    resolver = Resolver(Loader(os.fspath(each) for each in search_path))
    try:
        target = find_target(resolver, resolver.loader.file(os.fspath(path)), name)
    except Unreadable as error:
        raise ValueError(f"{os.fspath(path)}:{error.line}: {error}") from None
    if target is None:
        raise ValueError(f"{os.fspath(path)} has no function `{name}`")
    if unknown := sorted(set(args or ()) - {param.name for param in target.function.params}):
        raise ValueError(f"`{name}` has no parameter `{unknown[0]}`")
    return Predictor(resolver, python).predict(target, [release], args=args, dynamic=dynamic)[
        release
    ]
