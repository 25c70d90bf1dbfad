"""Seeded random tensor programs, written as case files that `record.py` can run.

Every tensor is 3x3 unless its kind says otherwise, so that operations compose freely and each
program runs eagerly. Generating needs neither torch nor fxlint.
"""

from benchmarks.accuracy.generator.definitions import Program, generate

__all__ = ["Program", "generate"]
