"""Choose the Pythons to compile in, and check that each has a torch that we can use."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from fxlint.confirm.options import ConfirmError, Options, Warn
from fxlint.dynamo.profiles import RELEASES, is_newer_than_known, known_release
from fxlint.names.environment import environment_python, find_environment

_OLDEST_PYTHON = [3, 9]
_PROBE_SECONDS = 60
# Reads the version without importing torch, which takes seconds.
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import json, os, runpy
folders = [os.path.join(folder, "torch") for folder in sys.path]
try:
    import importlib.util
    folders = importlib.util.find_spec("torch").submodule_search_locations
except (ImportError, AttributeError):
    pass
files = filter(os.path.isfile, [os.path.join(folder, "version.py") for folder in folders or ()])
versions = [runpy.run_path(file)["__version__"] for file in files]
print("\\n" + json.dumps([sys.version_info[:2], versions[:1]]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: str
    release: str  # "2.4"


def find_interpreters(options: Options, warn: Warn) -> list[Interpreter]:
    if options.pythons:
        paths = dict.fromkeys(map(_executable, options.pythons))
        return [_probe(path, path, warn) for path in paths]
    environment = find_environment(Path(options.root))
    if environment and (python := environment_python(environment)):
        return [_probe(os.path.abspath(python), f"the project's environment, {environment},", warn)]
    return [_probe(sys.executable, f"fxlint's own Python, {sys.executable},", warn)]


def _executable(given: str) -> str:
    """Not resolved: a virtual environment's Python is a link, and must be run as one."""
    given = os.path.expanduser(given)
    found = environment_python(Path(given)) if os.path.isdir(given) else None
    path = found or shutil.which(given)
    if path is None:
        raise ConfirmError(f"--python {given}: there is no such Python")
    return os.path.abspath(path)


def _probe(path: str, name: str, warn: Warn) -> Interpreter:
    try:
        done = subprocess.run(
            [path, "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
        )
        python, versions = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, TypeError, IndexError):
        raise ConfirmError(f"{name} does not run as a Python interpreter") from None
    needs = f"--confirm needs torch {RELEASES[0]} to {RELEASES[-1]}"
    advice = "install it there, or choose another Python with --python"
    if not versions:
        raise ConfirmError(f"{needs}, but {name} has no torch; {advice}")
    if python < _OLDEST_PYTHON:
        raise ConfirmError(f"--confirm needs Python 3.9 or later, but {name} is older")
    version = str(versions[0])
    try:
        known_release(version)
    except ValueError:
        raise ConfirmError(f"{needs}, but {name} has torch {version}; {advice}") from None
    if is_newer_than_known(version):
        warn(f"torch {version} is newer than fxlint knows; it is compared with {RELEASES[-1]}")
    return Interpreter(path, ".".join(version.partition("+")[0].split(".")[:2]))
