"""A pair of function and backend that the code refuses is no finding, and any other is."""

from pathlib import Path

import pytest

import fxlint
from tests.sites.refusals import program

FAULTY = (True, True)
APART = {(True, False), (False, True)}  # each of the two gets to the site, without the other


@pytest.mark.parametrize("min_risk", ["low", "medium"])
def test_generated_programs(tmp_path, min_risk):
    faulty, parted = set(), set()
    for seed in range(3000):
        outcomes = (each := program(seed)).outcomes()
        if (FAULTY in outcomes and len(faulty) < 150) or outcomes - {(False, False)} == APART:
            (faulty if FAULTY in outcomes else parted).add(f"p{seed}")
            (tmp_path / f"p{seed}.py").write_text(each.text)
    report = fxlint.check([tmp_path], torch="2.13", min_risk=min_risk)
    assert len(faulty) == 150
    assert len(parted) > 15
    assert {Path(each.path).stem for each in report.findings if each.risk != "low"} == faulty
