import textwrap

import pytest

import fxlint

HEADER = """\
from typing import Optional
import torch
import torch.nn.functional as F
from torch import Tensor, nn
"""


@pytest.fixture
def predict(tmp_path):
    """Predict `f`, or another function, of some source; further files are given as `files`."""

    def run(source, name="f", torch="2.13", files=(), **options):
        for file, text in {"model.py": source, **dict(files)}.items():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_text(HEADER + textwrap.dedent(text))
        return fxlint.predict(tmp_path / "model.py", name, torch=torch, **options)

    return run
