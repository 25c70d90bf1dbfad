"""Prove findings on real torch: find the user's Python, start workers, judge what they recorded."""

from fxlint.confirm.api import confirm, observe
from fxlint.confirm.jobs import Question
from fxlint.confirm.judge import still_fails
from fxlint.confirm.options import ConfirmError, Options

__all__ = ["ConfirmError", "Options", "Question", "confirm", "observe", "still_fails"]
