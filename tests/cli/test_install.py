"""fxlint as a user gets it: in an environment of its own, without torch. Needs pip's index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return subprocess.run(command, capture_output=True, text=True, env=environment, **options)


def pip(programs, *arguments):
    done = run(sys.executable, "-m", "pip", "--python", programs / "python", *arguments)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    pytest.importorskip("pip")
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "venv", "--without-pip", folder, check=True)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_copy_lints_the_demo(programs, tmp_path, origin):
    if origin == "wheel":
        pip(programs, "wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT)
        (requirement,) = tmp_path.glob("*.whl")
    elif (CHECKOUT / ".git").exists() and shutil.which("git"):
        requirement = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    pip(programs, "uninstall", "--yes", "fxlint")
    pip(programs, "install", "--no-compile", requirement)
    shutil.copytree(CHECKOUT / "fixtures/demo", tmp_path / "demo")

    done = run(programs / "fxlint", "demo", "--output-format", "json", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    assert {"FXL002", "FXL003"} <= {each["code"] for each in json.loads(done.stdout)["findings"]}
    assert run(programs / "python", "-c", "import torch", cwd=tmp_path).returncode == 1
    assert len(list(programs.parent.glob("lib/*/site-packages/fxlint/py.typed"))) == 1
