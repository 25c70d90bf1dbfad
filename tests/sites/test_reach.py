"""A compile site, a backend, a kept graph or its caller is found wherever it hides."""

import re
from pathlib import Path

import pytest

import fxlint
from tests.spacing import respaced

TEXT = (Path(__file__).parents[2] / "fixtures/reach.txt").read_text(encoding="utf-8")


def sections(marker, text):
    parts = re.split(rf"(?m)^{marker} (.*)\n", text)[1:]
    return dict(zip(parts[::2], parts[1::2], strict=True))


PROJECTS = {title: sections("---", body) for title, body in sections("===", TEXT).items()}
COMMON = {"pyproject.toml": ""} | PROJECTS.pop("common:")


def failing(report):
    return {(f.path, f.line, f.code, f.risk) for f in report.findings if f.risk != "low"}


@pytest.mark.parametrize("layout", [None, "exploded"])
@pytest.mark.parametrize("title", PROJECTS)
def test_project(tmp_path, title, layout):
    for name, text in (COMMON | PROJECTS[title]).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        is_respaced = layout and name.endswith(".py")
        (tmp_path / name).write_text(respaced(text, layout) if is_respaced else text)
    report = fxlint.check([tmp_path], torch="2.13")
    codes = {f.code for f in report.findings if f.risk != "low" or f.code == "FXL902"}
    assert codes == set(title.partition(":")[2].split())
    assert failing(fxlint.check([tmp_path], torch="2.13", min_risk="medium")) == failing(report)
