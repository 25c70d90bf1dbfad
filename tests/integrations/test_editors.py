import json
import os
import re
import select
import shutil
import subprocess
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PIN = "_ = query is None"


@pytest.fixture
def model(project):
    """With a name whose length depends on the encoding that the editor negotiates."""
    for file in (project / "model.py", project / "run.py"):
        file.write_text(file.read_text().replace("attend", "é𐐀"), encoding="utf-8")
    return project / "model.py"


def test_neovim_shows_the_diagnostic_and_applies_the_fix(tmp_path, model, snippet, run):
    (tmp_path / "init.lua").write_text(snippet("init.lua"))
    result = run("nvim", "--headless", "-u", tmp_path / "init.lua", "-l", HERE / "neovim.lua")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {
        "code": "FXL001",
        "severity": "WARN",
        "underlined": "é𐐀",
        "hint": "graph: (key, query)",
    }
    assert PIN in model.read_text(encoding="utf-8")


def test_emacs_shows_the_diagnostic_and_applies_the_fix(tmp_path, model, snippet, run):
    (tmp_path / "init.el").write_text(snippet("init.el"))
    result = run("emacs", "-Q", "--batch", "-l", tmp_path / "init.el", "-l", HERE / "emacs.el")
    assert result.returncode == 0, result.stderr
    assert re.match(r"é𐐀\n.*FXL001", result.stdout)
    assert PIN in model.read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("hx"), reason="hx is not on PATH")
def test_helix_shows_the_diagnostic_and_applies_the_fix(model, snippet, environment):
    import pty
    import struct
    from fcntl import ioctl
    from termios import TIOCSWINSZ

    settings = Path(environment["XDG_CONFIG_HOME"], "helix")
    settings.mkdir(parents=True)
    (settings / "languages.toml").write_text(snippet("languages.toml"))
    # Helix has no batch mode, so it gets a terminal.
    screen, terminal = pty.openpty()
    ioctl(terminal, TIOCSWINSZ, struct.pack("4H", 40, 160, 0, 0))

    def press(keys, until):
        os.write(screen, keys)
        drawn, deadline = b"", time.monotonic() + 60
        while until.encode() not in drawn:
            assert time.monotonic() < deadline, drawn
            if select.select([screen], [], [], 1)[0]:
                drawn += os.read(screen, 65536)

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    environment["TERM"] = "xterm-256color"
    helix = subprocess.Popen(
        ["hx", "model.py:4:5"], cwd=model.parent, env=environment, start_new_session=True, **streams
    )
    try:
        press(b"", until="FXL001")
        press(b" a", until="Pin")
        press(b"\r", until="[+]")
        press(b":w\r", until="written")
    finally:
        helix.terminate()
        helix.wait()
        os.close(screen)
        os.close(terminal)
    assert PIN in model.read_text(encoding="utf-8")


def test_the_vs_code_task_matches_its_output(snippet, run):
    (task,) = json.loads(snippet(".vscode/tasks.json").partition("\n")[2])["tasks"]
    pattern = task["problemMatcher"]["pattern"]
    match = re.match(pattern["regexp"], run(task["command"], *task["args"]).stdout.split("\n")[0])
    fields = [match[pattern[key]] for key in ("file", "line", "column", "severity", "code")]
    assert fields == ["model.py", "4", "5", "warning", "FXL001"]
    assert "`attend`" in match[pattern["message"]]
