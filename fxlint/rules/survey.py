"""What is found in one file, or in a whole project: plain data, for the cache."""

from __future__ import annotations

from dataclasses import dataclass

from fxlint.findings import Finding
from fxlint.sites.site import Candidate, CompileSite


@dataclass(frozen=True)
class Tentative:
    """A finding that stands unless another file shows how the backend or export is really used."""

    use: str
    finding: Finding
    registered_in: str = ""  # the backend's file, if it is run only for having been registered


@dataclass(frozen=True)
class Survey:
    sites: tuple[CompileSite, ...] = ()
    findings: tuple[Finding, ...] = ()
    depends: tuple[str, ...] = ()  # the paths that were read or looked for
    leads: tuple[str, ...] = ()
    tentative: tuple[Tentative, ...] = ()
    uses: tuple[str, ...] = ()  # of custom backends and exports, seen in full
    candidates: tuple[Candidate, ...] = ()
    helpers: tuple[str, ...] = ()  # the possible candidates that a backend has given its graph to
    called: tuple[str, ...] = ()  # the roots that the run of another has entered
    runs_backend: bool = False  # some function was given a graph
    uses_dynamo: bool = False
    keeps_weights: bool = False  # it sets a flag that is to keep weights out of the inputs
    is_unchanged: bool = False  # the file names no new lead, so its earlier survey stands
