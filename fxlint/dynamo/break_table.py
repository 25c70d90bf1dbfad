"""Which calls break a graph, as recorded from real torch by scripts/break_table.py.

    >>> lookup("Tensor.item", "2.13", ["T"]).kind
    <Kind.SCALAR: 'S'>
    >>> lookup("Tensor.item", "2.13", ["T"], settings=Settings(fullgraph=True)).kind is None
    True

**Names** are as people import them: `torch.nn.functional.relu`, `os.path.join`, `builtins.print`,
`numpy.sqrt`. A method is under its class, with the receiver as its first argument: `Tensor.item`,
`logging.Logger.info`, `builtins.str.split`, `torch.nn.Module.eval`. `with f(a):` is `f.__enter__`
with the arguments of `f`, and `t[mask]` is `Tensor.__getitem__`.

**Arguments** are one letter each:

    F, I, B   a tensor of floats, integers or booleans     T   a tensor of unknown type
    L         a container of tensors                       A   a numpy array
    c         a constant: number, string, None, dtype      s   a container of constants
    o         any other object                             ?   not known

**breaks.txt** has a line of the recorded releases, then one for each name and form:

    Tensor.tolist (I) constant . . Sfs

That is the name, the arguments (`@` for an attribute), what the call returns, and an outcome for
each release, of which the last stands for the rest. An outcome is `.` for no break, `-` if the call
did not run on that release, or else a letter of `Kind`, followed by those of the `Settings` under
which there is no break. Outcomes joined by `/` were each seen: the form does not decide.

A call was recorded on the CPU with its result unused, so using the result may still break: under
`fullgraph=True`, `t.item()` is captured but `if t.item():` is not.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from fxlint.dynamo.profiles import RELEASES

TABLE = Path(__file__).with_name("breaks.txt")
_TENSORS = frozenset("TFIB")
_HOLDERS = _TENSORS | {"L"}
_Arguments = dict[int | str, str]  # letters, by position or keyword


class Kind(Enum):
    """Why a call breaks the graph, as far as it decides the remedy."""

    SCALAR = "S"  # needs a tensor's value as a Python number
    SHAPE = "D"  # the result's shape depends on data
    BRANCH = "B"  # branches on a tensor's value
    LOGGING = "L"  # prints, logs or warns
    RANDOM = "R"  # uses Python's or numpy's random numbers, or a generator's state
    AUTOGRAD = "A"  # runs or changes autograd
    CONSTRUCTION = "M"  # makes a layer or a parameter
    QUERY = "Q"  # a function of torch that gives no tensor, and that Dynamo does not fold
    UNTRACEABLE = "P"  # a builtin that Dynamo does not know, or a module that it skips
    UNSUPPORTED = "U"  # any other part of torch or numpy that Dynamo does not capture
    EXPLICIT = "G"  # asks for a break
    ERROR = "E"  # Dynamo raises an error, even without `fullgraph=True`


class Returns(Enum):
    TENSOR = "tensor"
    TUPLE = "tuple"  # a tuple, list or dict that holds tensors
    ARRAY = "array"
    CONSTANT = "constant"  # a number, string, shape or dtype, or a container of them
    NONE = "none"
    OBJECT = "object"
    UNKNOWN = "unknown"


class Settings(NamedTuple):
    """What can avoid a break. The table's letters are f, s, d, b for both s and d, and i."""

    fullgraph: bool = False
    capture_scalar_outputs: bool = False
    capture_dynamic_output_shape_ops: bool = False
    # The call's integer scalar tensors are the graph's own inputs, whose values Dynamo can read.
    scalars_passed_in: bool = False

    def letters(self) -> set[str]:
        scalars, shapes = self.capture_scalar_outputs, self.capture_dynamic_output_shape_ops
        chosen = (self.fullgraph, scalars, shapes, scalars and shapes, self.scalars_passed_in)
        return {letter for letter, is_on in zip("fsdbi", chosen, strict=True) if is_on}


DEFAULTS = Settings()


@dataclass(frozen=True)
class Verdict:
    """`kind` is None for no break. Unless `sure`, this is only the nearest recording's answer."""

    kind: Kind | None
    returns: Returns
    sure: bool


@dataclass(frozen=True, eq=False)
class _Row:
    arguments: _Arguments | None  # None for an attribute
    returns: Returns
    outcomes: dict[str, str]  # by release


class _Distance(NamedTuple):
    """How far a call is from a recorded form. Each count outweighs those after it."""

    tensors_gained: int
    tensors_lost: int
    unmatched_arguments: int
    other_letters: int


def recorded_releases() -> tuple[str, ...]:
    return _table()[0]


def is_recorded(name: str) -> bool:
    return name in _table()[1]


@cache
def ever_breaks(name: str) -> bool:
    return any(set(each) - set("./-") for row in _rows(name) for each in row.outcomes.values())


def lookup(
    name: str,
    release: str,
    args: Sequence[str] = (),
    keywords: Mapping[str, str] | None = None,
    settings: Settings = DEFAULTS,
) -> Verdict | None:
    """What a call does on one of RELEASES, or None if the table does not have it there.

    The recorded forms nearest to the arguments answer. The verdict is sure if they agree, and what
    sets the call apart from them is not something that could decide the matter.
    """
    passed = (*enumerate(args), *(keywords or {}).items())
    return _lookup(name, _first_alike(name)[release], passed, settings)


@cache
def _first_alike(name: str) -> dict[str, str]:
    """For each release, the first on which every form of a call does the same."""
    first: dict[tuple[object, ...], str] = {}
    columns = (tuple(_outcomes(row, each) for row in _rows(name)) for each in RELEASES)
    return {r: first.setdefault(column, r) for r, column in zip(RELEASES, columns, strict=True)}


@lru_cache(maxsize=16)  # each release asks in turn
def _lookup(
    name: str, release: str, passed: tuple[tuple[int | str, str], ...], settings: Settings
) -> Verdict | None:
    given: _Arguments = dict(passed)
    forms = [each for each in _forms(name, passed) if _outcomes(each[1], release)]
    if not forms:
        return None
    gap = min(distance for distance, _ in forms)
    for row in _rows(name) if gap.tensors_gained else ():  # one that did not run on this release
        ran = [each for each in row.outcomes if row.outcomes[each] != "-"]
        if ran and row.arguments is not None and not any(_distance(given, row.arguments)[:3]):
            return replace(_verdict([row], ran[-1], settings), sure=False)
    nearest = [row for distance, row in forms if distance == gap]
    verdict = _verdict(nearest, release, settings)
    if verdict.kind is None:
        # A tensor in a place that was not recorded matters only if arguments ever do.
        unseen = given.keys() - {key for row in nearest for key in row.arguments or ()}
        rivals = [row for _, row in forms if any(given[key] in _HOLDERS for key in unseen)]
    else:
        is_loose = any(gap) or "?" in given.values()
        rivals = [row for distance, row in forms if is_loose and distance[:2] == gap[:2]]
    doubtful = gap.tensors_gained or (gap.tensors_lost and verdict.kind not in (None, Kind.LOGGING))
    sure = not doubtful and _verdict([*nearest, *rivals], release, settings).sure
    return Verdict(verdict.kind, verdict.returns, sure)


def lookup_attribute(name: str, release: str, settings: Settings = DEFAULTS) -> Verdict | None:
    """What reading an attribute such as `Tensor.grad` does."""
    rows = [row for row in _rows(name) if row.arguments is None and _outcomes(row, release)]
    return _verdict(rows, release, settings) if rows else None


@lru_cache(maxsize=16)
def _forms(name: str, given: tuple[tuple[int | str, str], ...]) -> list[tuple[_Distance, _Row]]:
    rows = _rows(name)
    return [(_distance(dict(given), r.arguments), r) for r in rows if r.arguments is not None]


def _distance(given: _Arguments, form: _Arguments) -> _Distance:
    pairs = [(given[key], form[key]) for key in given if key in form and given[key] != "?"]
    return _Distance(
        sum(ours in _HOLDERS and theirs not in _HOLDERS for ours, theirs in pairs),
        sum(ours not in _HOLDERS and theirs in _HOLDERS for ours, theirs in pairs)
        + sum(form[key] in _HOLDERS for key in form.keys() - given.keys()),
        len(given.keys() ^ form.keys()),
        sum(ours != theirs and not (ours == "T" and theirs in _TENSORS) for ours, theirs in pairs),
    )


def _verdict(rows: list[_Row], release: str, settings: Settings) -> Verdict:
    outcomes = [outcome for row in rows for outcome in _outcomes(row, release)]
    kinds = [_kind(outcome, settings) for outcome in outcomes]
    agree = "?" not in outcomes and len({kind is None for kind in kinds}) == 1
    returns = rows[0].returns if len({row.returns for row in rows}) == 1 else Returns.UNKNOWN
    return Verdict(kinds[0], returns, agree)


@cache
def _kind(outcome: str, settings: Settings) -> Kind | None:
    is_lifted = not settings.letters().isdisjoint(outcome[1:])
    return None if outcome in (".", "?") or is_lifted else Kind(outcome[0])


def _outcomes(row: _Row, release: str) -> tuple[str, ...]:
    """The release's outcome, or else those of its recorded neighbours; `?` for a missing one."""
    later, earlier = _neighbours(release)
    return _either(row.outcomes.get(later, "-"), row.outcomes.get(earlier, "-"))


@cache
def _neighbours(release: str) -> list[str]:
    place = RELEASES.index(release)
    sides = (RELEASES[place:], RELEASES[place::-1])
    return [next((each for each in side if each in recorded_releases()), "") for side in sides]


@cache
def _either(*found: str) -> tuple[str, ...]:
    known = tuple(outcome for each in found if each != "-" for outcome in each.split("/"))
    return (*known, "?") if known and "-" in found else known


@cache
def _table() -> tuple[tuple[str, ...], dict[str, list[str]]]:
    _, head, *lines = TABLE.read_text(encoding="utf-8").splitlines()
    by_name: dict[str, list[str]] = {}
    for line in lines:
        name, _, rest = line.partition(" ")
        by_name.setdefault(name, []).append(rest)
    return tuple(head.split()[1:]), by_name


@cache
def _rows(name: str) -> list[_Row]:
    releases, by_name = _table()
    rows = []
    for form, returns, *outcomes in map(str.split, by_name.get(name, ())):
        outcomes += outcomes[-1:] * (len(releases) - len(outcomes))
        by_release = dict(zip(releases, outcomes, strict=True))
        rows.append(_Row(None if form == "@" else _arguments(form), Returns(returns), by_release))
    return rows


def _arguments(form: str) -> _Arguments:
    parts = [part.rpartition("=") for part in form.strip("()").split(",") if part]
    return {keyword or index: letter for index, (keyword, _, letter) in enumerate(parts)}
