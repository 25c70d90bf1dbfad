"""The eager runs that exercise a library.

`fixtures/order/workloads/<package>.py` describes them, and may define:

STUBS     packages that the library imports but that the runs do not need
RUNS      a list of functions without parameters, each of which runs a small model or call
MODULES   prefixes of the modules to exercise when functions are drawn
DOCTESTS  true if the examples in the docstrings are small enough to run
runs_for  a function from a module to further (label, run) pairs that are likely to reach it
hints     a function from a module and a parameter to values that `guess.py` should try for it

A library without such a file is exercised by its doctests.

"""

from __future__ import annotations

import doctest
import importlib
import importlib.abc
import runpy
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from benchmarks.accuracy.harvest.guess import guesses

GUESS = "guess "
Run = Callable[[], object]
FOLDER = Path(__file__).resolve().parents[3] / "fixtures" / "order" / "workloads"


class Stub(ModuleType):
    """Stands in for an absent package: any name in it is an empty class."""

    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return Placeholder(name, (), {})


class Placeholder(type):
    def __getattr__(cls, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return Placeholder(name, (), {})


class StubFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, packages: Sequence[str]) -> None:
        self.packages = packages

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        wanted = name.partition(".")[0] in self.packages
        return ModuleSpec(name, self, is_package=True) if wanted else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return Stub(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run."""


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def run_examples(module: ModuleType, examples: Sequence[doctest.Example]) -> None:
    names = {"torch": torch, **vars(module)}
    for example in examples:
        exec(example.source, names)


class Workload:
    def __init__(self, package: str, site: Path) -> None:
        path = FOLDER / f"{package}.py"
        self.names: dict[str, Any] = (
            runpy.run_path(str(path)) if path.exists() else {"DOCTESTS": True}
        )
        self.package = package
        self.site = site
        sys.meta_path.append(StubFinder(self.names.get("STUBS", ())))

    def modules(self) -> list[str]:
        files = (self.site / self.package).rglob("*.py")
        names = sorted(module_name(file.relative_to(self.site).as_posix()) for file in files)
        return [name for name in names if name.startswith(tuple(self.names.get("MODULES", ())))]

    def runs(self, modules: Sequence[str]) -> Iterator[tuple[str, Run]]:
        """Labelled runs: those aimed at these modules, then the fixed ones."""
        for name in modules:
            try:
                module = importlib.import_module(name)
            except Exception as error:
                print(f"cannot import {name}: {error!r:.200}", file=sys.stderr)
                continue
            if "runs_for" in self.names:
                yield from [(f"{name}:{k}", run) for k, run in self.names["runs_for"](module)]
            for test in doctest.DocTestFinder().find(module) if self.names.get("DOCTESTS") else ():
                if test.examples and not any(e.options.get(doctest.SKIP) for e in test.examples):
                    yield f"{name}:{test.name}", partial(run_examples, module, test.examples)
        yield from ((f":{index}", run) for index, run in enumerate(self.names.get("RUNS", ())))

    def guesses(self, module: str, name: str) -> Iterator[tuple[str, Run]]:
        hints = self.names.get("hints", lambda *_: [])
        try:
            found = list(guesses(importlib.import_module(module), name, hints))
        except Exception as error:
            print(f"cannot guess for {name}: {error!r:.200}", file=sys.stderr)
        else:
            yield from ((f"{GUESS}{module} {name} {label}", run) for label, run in found)

    def find(self, label: str) -> Run:
        if label.startswith(GUESS):
            return dict(self.guesses(*label.split()[1:3]))[label]
        module = label.partition(":")[0]
        return dict(self.runs([module] if module else []))[label]
