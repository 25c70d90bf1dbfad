"""Code that misbehaves costs its own verdict, and nothing else."""

import os
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and follows orphans")

MODEL = """
    import os, signal, subprocess, sys, time
    import torch

    print('{"key": 0, "done": true}')
    os.write(2, b"noise")

    def note(pid):
        with open("pids", "a") as file:
            print(pid, file=file)

    def prints(x, y):
        z = x - y.sin()
        print("noise")
        return z

    def exits(x, y):
        sys.exit(4)

    def reads(x, y):
        return input()

    def forks(x, y):
        z = x - y.sin()
        os.fork()
        return z

    def spawns(x, y):
        z = x - y.sin()
        note(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        return z

    def dies(x, y):
        os.kill(os.getpid(), signal.SIGKILL)

    def hangs(x, y):
        note(os.getpid())
        time.sleep(600)

    def fine(x, y):
        return x - y.sin()
"""
EXPECTED = {
    "prints": ("confirmed", ""),
    "exits": ("inconclusive", "SystemExit: 4"),
    "reads": ("inconclusive", "EOFError"),
    "forks": ("confirmed", ""),
    "spawns": ("confirmed", ""),
    "dies": ("inconclusive", "killed by SIGKILL"),
    "hangs": ("inconclusive", "took over 4 s"),
    "fine": ("confirmed", ""),
}


def test_each_misdeed_costs_at_most_its_own_verdict(verdicts, tmp_path, capfd):
    found = verdicts({"model.py": MODEL}, dict.fromkeys(EXPECTED, "x y"), root=tmp_path, timeout=4)
    for name, (verdict, reason) in EXPECTED.items():
        assert found[name].verdict == verdict, (name, found[name])
        assert reason in (found[name].reason or "")
    assert capfd.readouterr() == ("", "")
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) > 2
    assert not [pid for pid in pids if os.path.exists(f"/proc/{pid}")]


def test_a_script_that_never_ends(verdicts):
    script = """
        import time, torch

        def called(x, y):
            return x - y.sin()

        def other(x, y):
            return x - y.sin()

        while True:
            called(torch.ones(2), torch.ones(2))
            time.sleep(0.1)
    """
    found = verdicts({"model.py": script}, {"called": "x y", "other": "x y"}, timeout=3)
    assert (found["called"].verdict, found["called"].arguments_from) == ("confirmed", "call-site")
    assert found["other"].verdict == "inconclusive"
    assert "did not finish in 3 s" in found["other"].reason
