import os
import signal
import subprocess
import sys

import pytest

from fxlint.confirm.processes import contained, ending

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can adopt orphans")

DAEMON = "setsid sleep 600 & echo $!; wait"


def test_a_command_s_status_is_passed_on():
    for script, words in ("exit 3", "exited with status 3"), ("kill -SEGV $$", "killed by SIGSEGV"):
        with contained(["/bin/sh", "-c", script], os.environ) as process:
            assert words in ending(process.wait())


def test_leaving_ends_even_a_daemon():
    with contained(["/bin/sh", "-c", DAEMON], os.environ, subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
    process.stdout.close()
    assert not os.path.exists(f"/proc/{pid}")


def test_killing_fxlint_ends_it_too():
    owner = (
        "import os, time; from fxlint.confirm.processes import contained\n"
        f"with contained(['/bin/sh', '-c', {DAEMON!r}], os.environ, None): time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", owner], stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        process.send_signal(signal.SIGKILL)
        process.stdout.read()  # until the keeper, which holds the pipe, has ended
    assert not os.path.exists(f"/proc/{pid}")
