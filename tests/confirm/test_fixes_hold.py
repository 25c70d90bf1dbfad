"""A slice of `python -m benchmarks.confirm fixes`."""

import sys

import pytest

from benchmarks.confirm import fixes

pytest.importorskip("torch")
pytest.importorskip("ruff")


def test_fixed_programs_are_in_order_on_real_torch(tmp_path):
    assert fixes.measure(sys.executable, tmp_path, ["aliasing", "modules"])
