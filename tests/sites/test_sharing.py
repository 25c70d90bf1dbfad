"""Work is done once for all the sites that need it, and is let go when it is done with."""

import pytest

import fxlint
from fxlint.consumers import limits, running
from fxlint.consumers.following import Following
from fxlint.sites.roots import Explorer

ENGINE = """
import torch

@torch._dynamo.register_backend
def unused(gm, example_inputs):
    return gm

@torch._dynamo.register_backend
def engine(gm, example_inputs, options=None):
    if options["save"]:
        gm.to_folder("engine")
    if "check" in options:
        gm(*options["check"])
    return gm
"""
SITE = """
import torch, vendor
def shift(x, y):
    return x - y.sin()
x, y = torch.rand(3), torch.rand(3)
torch.compile(shift, backend="engine", options={options})(x, y)
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    ran, real = [], running.run_backend

    def counted(ev, backend, *rest):
        ran.append((backend.node.name.id, ev.host.home.name))
        real(ev, backend, *rest)

    def run(*options):
        (tmp_path / "pyproject.toml").touch()
        (tmp_path / "vendor_backend.py").write_text(ENGINE)
        for number, each in enumerate(options):
            (tmp_path / f"site_{number}.py").write_text(SITE.format(options=each))
        found = fxlint.check([tmp_path], torch="2.13", min_risk="medium").findings
        runs = sorted(name for name, home in ran if home.startswith("site_"))
        return {(each.code, each.path[-4]) for each in found}, runs

    monkeypatch.setattr(running, "run_backend", counted)
    return run


def test_options_that_differ_only_in_unknowns_share_a_run(check):
    options = "{{'save': True, 'types': {{torch.half}}, 'device': vendor.open({})}}"
    found, runs = check(*map(options.format, range(3)))
    assert found == {("FXL001", "0"), ("FXL001", "1"), ("FXL001", "2")}
    assert runs == ["engine", "unused"]


def test_each_constant_gets_a_run(check):
    found, runs = check("{'save': False}", "{'save': True}", "{'save': False}")
    assert found == {("FXL001", "1")}
    assert runs == ["engine", "engine", "unused"]


def test_a_run_that_calls_the_graph_on_the_options_is_not_shared(check):
    found, runs = check("{'save': False, 'check': (y, x)}", "{'save': False, 'check': (x, y)}")
    assert "FXL101" in {code for code, _ in found}
    assert runs.count("engine") == 2


def test_a_files_runs_do_not_hold_their_conditions_all_at_once(tmp_path, monkeypatch):
    tests = "".join(f"def test_{n}():\n    torch.compile(f, backend='eager')\n" for n in range(5))
    (tmp_path / "test_many.py").write_text(f"import torch\ndef f(x): return x\n{tests}")
    hosts, held, real = [], [], Explorer._run

    def run(explorer, start):
        held.append(sum(bool(vars(each.ev.conditions)) for each in hosts))
        hosts.append(real(explorer, start))
        return hosts[-1]

    monkeypatch.setattr(Explorer, "_run", run)
    fxlint.check([tmp_path], torch="2.13")
    assert held == [0] * 5


def test_a_helper_that_is_too_costly_is_tried_once_and_hides_no_site(tmp_path, monkeypatch):
    spin = "".join(f"        self.n = self.n + {n}\n" for n in range(300))
    calls = "        self.record()\n" * 5
    (tmp_path / "run.py").write_text(
        "import torch\n"
        "def save(gm, inputs):\n    gm.to_folder('engine')\n    return gm\n"
        "def shift(x, y):\n    return x - y.sin()\n"
        f"class Job:\n    n = 0\n    def record(self):\n{spin}"
        f"    def run(self):\n{calls}        torch.compile(shift, backend=save)\n"
    )
    ran, real = [], Following.run_function
    monkeypatch.setattr(limits, "UNIT_STEPS", 200)
    monkeypatch.setattr(
        Following, "run_function", lambda h, f, c: ran.append(f.node.name.id) or real(h, f, c)
    )
    found = fxlint.check([tmp_path], torch="2.13").findings
    assert {each.code for each in found} == {"FXL001", "FXL902"}
    assert ran.count("record") == 1


def test_a_helper_with_a_row_of_options_is_followed_to_its_site(tmp_path):
    names = [f"option_{n}" for n in range(16)]
    given = "".join(f"    if {n} is not None:\n        options.{n} = {n}\n" for n in names)
    used = "".join(
        f"    if options.{n}:\n        message = '{n}'\n        print(message)\n" for n in names
    )
    (tmp_path / "engine.py").write_text(
        "import torch, presets\n"
        "def save(gm, inputs):\n    gm.to_folder('engine')\n    return gm\n"
        f"def tune(model, {', '.join(f'{n}=None' for n in names)}):\n"
        f"    options = presets.load()\n{given}{used}"
        "    return torch.compile(model, backend=save)\n"
    )
    (tmp_path / "run.py").write_text(
        "from engine import tune\ndef shift(x, y):\n    return x - y.sin()\ntune(shift)\n"
    )
    assert [each.code for each in fxlint.check([tmp_path], torch="2.13").findings] == ["FXL001"]


def test_a_helper_that_is_too_costly_by_itself_is_still_run_from_its_callers(tmp_path, monkeypatch):
    spin = "".join(f"        n = n + {n}\n" for n in range(300))
    (tmp_path / "engine.py").write_text(
        "import torch\n"
        "def save(gm, inputs):\n    gm.to_folder('engine')\n    return gm\n"
        f"def tune(model, n=None):\n    if n:\n{spin}"
        "    return torch.compile(model, backend=save)\n"
    )
    (tmp_path / "run.py").write_text(
        "from engine import tune\ndef shift(x, y):\n    return x - y.sin()\ntune(shift)\n"
    )
    monkeypatch.setattr(limits, "UNIT_STEPS", 200)
    found = fxlint.check([tmp_path], torch="2.13").findings
    assert {(each.code, each.risk) for each in found} == {("FXL001", "medium"), ("FXL902", "low")}
