"""What holds for a whole project, and bears on every run."""

from __future__ import annotations

from dataclasses import dataclass

from fxlint.settings.backends import EntryPoint


@dataclass(frozen=True)
class Setup:
    registrars: tuple[str, ...] = ()  # the files that may register a backend
    configurers: tuple[str, ...] = ()  # and those that may configure Dynamo
    published: tuple[EntryPoint, ...] = ()
    safe: tuple[str, ...] = ()
    installed: tuple[str, ...] = ()  # the folders from which the environment imports
    # Whether a site is of interest only if it can give a finding above low risk.
    failing_only: bool = False
    in_detail: bool = False  # sites are to be listed, with every line that was not followed
