import sys
import venv
from pathlib import Path

import pytest

from fxlint.confirm import ConfirmError, Options, confirm
from fxlint.confirm.interpreters import find_interpreters
from fxlint.findings import Finding, Order, Span, Subject

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="lays out POSIX environments")


def environment(folder, version=None):
    """A virtual environment, with a torch that has a version and cannot be imported."""
    venv.create(folder, symlinks=True)
    if version:
        package = next(folder.glob("lib/*/site-packages")) / "torch"
        package.mkdir()
        (package / "__init__.py").write_text("raise OSError('libtorch.so is missing')")
        (package / "version.py").write_text(f"__version__ = {version!r}")
    return str(folder / "bin" / "python")


def test_the_flag_comes_before_the_project_s_environment(tmp_path):
    own, other = (
        environment(tmp_path / ".venv", "2.4.1+cpu"),
        environment(tmp_path / "b", "2.9.0a0"),
    )
    found = find_interpreters(Options(str(tmp_path)), pytest.fail)
    assert [(each.path, each.release) for each in found] == [(own, "2.4")]
    found = find_interpreters(Options(str(tmp_path), (str(tmp_path / "b"), own, own)), pytest.fail)
    assert [(each.path, each.release) for each in found] == [(other, "2.9"), (own, "2.4")]


def test_a_newer_torch_is_tried_with_a_warning(tmp_path):
    warnings = []
    options = Options(pythons=(environment(tmp_path, "2.99.0"),))
    assert find_interpreters(options, warnings.append)[0].release == "2.99"
    assert "newer than fxlint knows" in warnings[0]


@pytest.mark.parametrize(
    ("version", "message"),
    [(None, "has no torch"), ("2.2.2", "has torch 2.2.2"), ("2.4.0", "libtorch.so is missing")],
)
def test_no_usable_torch(tmp_path, version, message):
    environment(tmp_path / ".venv", version)
    path = str(tmp_path / "model.py")
    about = {"subject": Subject(path, "f"), "orders": (Order(("2.4",), ()),)}
    finding = Finding(Span(path, 1, 1, 1, 1), "FXL001", "", "low", "", **about)
    with pytest.raises(ConfirmError, match=message):
        confirm([finding], Options(str(tmp_path)))


def test_what_is_not_a_python(tmp_path):
    script = Path(tmp_path, "script")
    script.write_text("#!/bin/sh\necho hello")
    script.chmod(0o755)
    for python, message in (
        (script, "does not run as a Python"),
        (tmp_path / "no", "no such Python"),
    ):
        with pytest.raises(ConfirmError, match=message):
            confirm([], Options(pythons=(str(python),)))
