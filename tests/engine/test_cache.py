import json
import os
import subprocess

import pytest

from fxlint.engine import batch
from tests.engine.support import IN_ORDER, MODEL, RUNNER

CALLER = (
    "import torch\nfrom model import attend\n\ndef outer(a, b):\n    return attend(a, b).sin()\n"
)


@pytest.fixture
def checked(project, monkeypatch):
    """The names of the files that were really checked, rather than recalled."""
    project.write({"model.py": MODEL, "run.py": RUNNER, "caller.py": CALLER, "other.py": MODEL})
    names, check_file = [], batch.check_file

    def recording(job, *rest):
        names.append(os.path.basename(job.path))
        return check_file(job, *rest)

    monkeypatch.setattr(batch, "check_file", recording)
    return names


def cache_file(project):
    (path,) = (project.root / ".fxlint_cache").glob("*.json")
    return path


@pytest.mark.parametrize(
    ("edit", "again"),
    [
        ({}, []),
        ({"other.py": IN_ORDER}, ["other.py"]),
        ({"model.py": IN_ORDER}, ["caller.py", "model.py"]),
        ({"run.py": RUNNER.replace("=to_engine", "='eager'")}, ["model.py", "run.py"]),
        ({"model/__init__.py": IN_ORDER}, ["__init__.py", "caller.py", "model.py"]),
    ],
)
def test_only_what_an_edit_can_affect_is_checked_again(project, checked, edit, again):
    project.report()
    checked.clear()
    cached = project.write(edit).report()
    assert set(again) <= set(checked) <= {*again, *["run.py"] * ("caller.py" in again)}
    assert cached == project.report("--no-cache")


def test_an_edit_that_keeps_size_and_time_is_seen(project, checked):
    assert "other.py" in project.files()
    status = os.stat("other.py")
    project.write({"other.py": MODEL.replace("query @ key.T", "query.T @ key")})
    os.utime("other.py", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "other.py" not in project.files()


@pytest.mark.parametrize(
    "flags", [["--torch", "2.4"], ["--min-risk", "medium"], ["--ignore", "FXL001"]]
)
def test_settings_are_part_of_the_key(project, checked, flags):
    assert project.report() != project.report(*flags) == project.report(*flags, "--no-cache")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"attend", b"attent"),
        lambda data: b"\x80\x04\xff" * 50,
    ],
)
def test_corrupt_cache_changes_nothing(project, checked, damage):
    expected = project.run()
    cache_file(project).write_bytes(damage(cache_file(project).read_bytes()))
    assert project.run() == expected


def test_cache_that_cannot_be_written_changes_nothing(project, checked):
    assert project.run("--cache-dir", "model.py/below") == project.run("--no-cache")
    assert not os.path.exists(".fxlint_cache")


def test_cache_is_plain_data_that_git_ignores(project, checked):
    project.run()
    assert all(json.loads(line) for line in cache_file(project).read_text().splitlines())
    subprocess.run(["git", "init", "--quiet"], check=True)
    assert b"fxlint_cache" not in subprocess.check_output(["git", "status", "--porcelain"])


def test_a_folder_of_the_user_is_not_hidden_from_git(project, checked):
    project.run("--cache-dir", ".")
    assert not os.path.exists(".gitignore")


def test_runs_at_once_agree_and_a_warm_one_loads_nothing_heavy(project, checked):
    outputs = {process.communicate() for process in [project.start() for _ in range(3)]}
    report = "import atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    out, modules = project.start(prelude=report).communicate()
    assert outputs == {(out, b"")}
    heavy = {b"libcst", b"torch", b"pygls", b"fxlint.dynamo.predictor", b"multiprocessing"}
    assert heavy.isdisjoint(modules.split())
