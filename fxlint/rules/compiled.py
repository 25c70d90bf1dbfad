"""A function, with what is known of how it is compiled, and the words for its predictions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from fxlint.dynamo.prediction import Outcome, Prediction
from fxlint.dynamo.profiles import describe_releases
from fxlint.dynamo.target import Target
from fxlint.findings import Finding, Order, Related, Risk, Subject
from fxlint.rules import NAMES
from fxlint.sites.site import CompileSite

_MAX_ORDERS = 8
_MAX_SITES = 3
_IS_TENSOR = re.compile(r"torch\.is_tensor\((\w+)\)")
_PASSED = re.compile(r"(\w+) is not None")


@dataclass(frozen=True)
class Compiled:
    target: Target
    sites: tuple[CompileSite, ...] = ()
    listed: bool = False  # under `entry-points`
    dynamic: bool = False
    order_relied_on: bool = False
    foreign: bool = False  # it is a library's, so its findings go on the compile site

    @property
    def exposed(self) -> list[CompileSite]:
        return [site for site in self.sites if site.exposure == "exposed"]

    @property
    def risk(self) -> Risk:
        return "medium" if self.listed or self.exposed else "low"

    @property
    def fullgraph(self) -> bool:
        shown = self.target.circumstances
        return shown is not None and shown.is_fullgraph

    @property
    def title(self) -> str:
        name = self.target.name
        return "this lambda" if name.startswith("<") else f"`{name}`"

    def finding(self, code: str, message: str, declared: tuple[str, ...]) -> Finding:
        """A finding on the function's name, which points at where it is compiled."""
        target = self.target
        sites = {(site.span, site.backend): site for site in self.exposed or self.sites}
        related = [
            Related(site.span, f"compiled with `{site.backend}`", underline=False)
            for site in list(sites.values())[:_MAX_SITES]
        ]
        span = target.function.name.span
        if self.foreign:
            span, related = self.sites[0].span, [Related(span, "defined", underline=False)]
        return Finding(
            span,
            code,
            NAMES[code],
            self.risk,
            message,
            symbol=None if self.foreign else target.name,
            label=f"declared {listing(declared)}",
            related=tuple(related),
            subject=Subject(target.module.path, target.name),
            site=next((site.span for site in self.sites), None),
            declared=declared,
            exposed_by=() if self.listed else tuple(dict.fromkeys(s.backend for s in self.exposed)),
        )


def orders(
    predictions: Mapping[str, Prediction], is_mismatch: Callable[[Outcome], bool]
) -> tuple[Order, ...]:
    """Each release's likeliest outcome and its mismatches, merged where releases agree."""
    releases: dict[Order, list[str]] = {}
    listed: dict[int, list[Order]] = {}  # by identity, as most releases share one prediction
    for release, prediction in predictions.items():
        if id(prediction) not in listed:
            cases = prediction.outcomes
            rest = sorted(range(1, len(cases)), key=lambda index: not is_mismatch(cases[index]))
            listed[id(prediction)] = [
                Order((), each.inputs, each.when, each.reason, is_mismatch(each))
                for each in map(cases.__getitem__, sorted([0, *rest[:_MAX_ORDERS]]))
            ]
        for order in listed[id(prediction)]:
            releases.setdefault(order, []).append(release)
    return tuple(
        Order(tuple(dict.fromkeys(names)), o.inputs, o.when, o.reason, o.mismatch)
        for o, names in releases.items()
    )


def listing(names: Iterable[str]) -> str:
    return f"({', '.join(names)})"


def series(words: list[str]) -> str:
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def on_releases(releases: list[str], clause: str) -> str:
    """A sentence such as "torch 2.3 and 2.9-2.16 keep ...", from a clause that says "keeps"."""
    runs = describe_releases(releases).split(", ")
    clause = re.sub(r"^(pass)es|^(keep|raise)s", r"\1\2", clause) if len(runs) > 1 else clause
    return f"torch {series(runs)} {clause}"


def conditions(when: Iterable[str], declared: tuple[str, ...]) -> str:
    """Conditions as a clause that starts with a space: " when `mask` is passed"."""
    passed, tensors, others = [], [], []
    for condition in when:
        match = _PASSED.fullmatch(condition)
        if match and match[1] in declared:
            passed.append(f"`{match[1]}`")
        elif match := _IS_TENSOR.fullmatch(condition):
            tensors.append(f"`{match[1]}`")
        else:
            others.append(f"`{condition}`")
    if tensors:
        others.insert(
            0, f"{series(tensors)} {'is a tensor' if len(tensors) == 1 else 'are tensors'}"
        )
    if passed:
        others.insert(0, f"{series(passed)} {'is' if len(passed) == 1 else 'are'} passed")
    return f" when {series(others)}" if others else ""
