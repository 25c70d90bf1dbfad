"""A combination of function and backend that the code refuses is no finding, and any other is."""

from pathlib import Path

import pytest

import fxlint
from tests.sites.refusals import program


@pytest.mark.parametrize("min_risk", ["low", "medium"])
def test_generated_programs(tmp_path, min_risk):
    programs = {f"p{seed}": program(seed) for seed in range(300)}
    outcomes = {name: found for name, each in programs.items() if (found := each.outcomes())}
    for name in outcomes:
        (tmp_path / f"{name}.py").write_text(programs[name].text)
    report = fxlint.check([tmp_path], torch="2.13", min_risk=min_risk)
    expected = {name for name, found in outcomes.items() if any(found)}
    assert 50 < len(expected) < len(outcomes) - 50
    assert {Path(each.path).stem for each in report.findings if each.risk != "low"} == expected
