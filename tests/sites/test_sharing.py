"""A backend is run once for all the sites that it cannot tell apart."""

import pytest

import fxlint
from fxlint.consumers import running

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
