"""Install the pinned sources that a set of recordings was made from."""

from __future__ import annotations

import hashlib
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from benchmarks.accuracy.oracle import CACHE, CHECKOUT

FIXTURES = CHECKOUT / "fixtures" / "order"


def install(folder: Path, site: Path | None = None) -> Path:
    """A directory that holds `folder`/requirements.txt, without dependencies.

    Only what is missing gets installed, by default to a git-ignored folder.
    """
    pins = [line for line in (folder / "requirements.txt").read_text().splitlines() if "==" in line]
    site = site or CACHE / f"site-{hashlib.sha256(' '.join(pins).encode()).hexdigest()[:12]}"
    present = {
        normalise(f"{found.name}=={found.version}") for found in distributions(path=[str(site)])
    }
    if missing := [pin for pin in pins if normalise(pin) not in present]:
        print(f"installing {', '.join(missing)} to {site}", file=sys.stderr)
        options = ["--quiet", "--no-deps", "--no-compile", "--upgrade", "--target", str(site)]
        if subprocess.run([sys.executable, "-m", "pip", "install", *options, *missing]).returncode:
            sys.exit(f"error: pip could not install {folder / 'requirements.txt'}")
    return site


def normalise(pin: str) -> str:
    return pin.lower().replace("_", "-")
