import threading

import pytest

from fxlint.engine import analysis, survey_pool, workers
from fxlint.sites.roots import Explorer
from tests.engine.support import MODEL, RUNNER

FILES = {"model.py": MODEL} | {f"run_{number}.py": RUNNER for number in range(6)}
EAGER = "from fxlint.engine import survey_pool as pool\n"
EAGER += "pool._SAMPLE, pool._SECONDS_PER_WORKER = 1, 1e-9\n"


@pytest.mark.parametrize("threaded", [False, True], ids=["forked", "spawned"])
def test_workers_find_the_same_sites_and_fill_the_cache(project, monkeypatch, threaded):
    alone = project.write(FILES).run("--no-cache", "--jobs", "1", "--show-sites")
    started, real = [], workers.in_workers
    monkeypatch.setattr(workers, "in_workers", lambda *a: started.append(a[0]) or real(*a))
    monkeypatch.setattr(survey_pool, "_SAMPLE", 1)
    monkeypatch.setattr(survey_pool, "_SECONDS_PER_WORKER", 1e-9)
    monkeypatch.setattr(threading, "active_count", lambda: 1 + threaded)
    assert project.run("--jobs", "2", "--show-sites") == alone
    assert isinstance(started[0], survey_pool.Pool)
    project.write({"model.py": f"\n{MODEL}"})
    assert project.run("--show-sites") == project.run("--no-cache", "--show-sites") != alone


def test_letting_trees_go_changes_nothing(project, monkeypatch):
    kept = project.write(FILES).run("--no-cache", "--show-sites")
    monkeypatch.setattr(survey_pool, "_FILES_PER_RELEASE", 1)
    monkeypatch.setattr(analysis, "_LOADED_CHARACTERS", 0)
    assert project.run("--no-cache", "--show-sites") == kept


def test_a_dead_worker_is_reported_and_the_other_files_are_checked(project):
    crash = "import os\nfrom fxlint.rules.consumers import Surveyor\nreal = Surveyor.file\n"
    crash += "Surveyor.file = lambda self, path, *leads: "
    crash += "os.kill(os.getpid(), 11) if 'run_3' in path and os.getpid() != parent "
    crash += "else real(self, path, *leads)\nparent = os.getpid()"
    process = project.write(FILES).start("-j2", "--output-format=concise", prelude=EAGER + crash)
    out, err = process.communicate()
    assert process.returncode == 2
    assert b"searched run_3.py for compile sites died" in err
    assert b"model.py:4:5: warning[FXL001]" in out


@pytest.mark.parametrize(
    ("mention", "runs"),
    [
        ("# not speed_up", 1),
        ("def speed_up(f): return f\nspeed_up(print)", 1),
        ("from helper import speed_up\nspeed_up(print)", 2),
        ("from helper import speed_up as fast", 2),
    ],
)
def test_a_file_is_run_again_only_for_a_helper_that_it_names(project, monkeypatch, mention, runs):
    helper = "import torch\ndef speed_up(f, to='eager'):\n    return torch.compile(f, backend=to)\n"
    project.write({"model.py": MODEL, "helper.py": helper, "run.py": f"{RUNNER}\n{mention}\n"})
    ran, real = [], Explorer.runs
    monkeypatch.setattr(Explorer, "runs", lambda e, j: ran.append(e.module.name) or real(e, j))
    assert "warning[FXL001]" in project.run("--jobs", "1").out
    assert ran.count("run") == runs


def test_a_file_is_not_run_again_for_another_helper_of_the_same_name(project, monkeypatch):
    first = "import torch\ndef speed_up(f, to='eager'):\n    return torch.compile(f, backend=to)\n"
    second = "import first\ndef speed_up(f, to='eager'):\n    return first.speed_up(f, to)\n"
    users = {f"use_{n}.py": f"import {n}\n{n}.speed_up(print)\n" for n in ("first", "second")}
    project.write({"first.py": first, "second.py": second} | users)
    ran, real = [], Explorer.runs
    monkeypatch.setattr(Explorer, "runs", lambda e, j: ran.append(e.module.name) or real(e, j))
    project.run("--jobs", "1")
    assert (ran.count("use_first"), ran.count("use_second")) == (1, 1)
