from pathlib import Path

import pytest

from fxlint.rules import NAMES

PAGE = Path(__file__).parents[2] / "docs/rules.md"


def test_index_lists_every_rule(project):
    listed = [line.split()[:2] for line in project.run("rule").out.splitlines()[: len(NAMES)]]
    assert dict(listed) == NAMES


@pytest.mark.parametrize("word", ["FXL901", "fxl901", "unused-ignore"])
def test_page(project, word):
    assert project.run("rule", word).out.startswith("# unused-ignore (FXL901)\n\nAn ignore comment")


def test_several_pages(project):
    one, other, both = (
        project.run("rule", *w.split()).out for w in ("FXL001", "FXL9", "FXL001 FXL9")
    )
    assert both == f"{one}\n{other}"


def test_unknown_rule(project):
    assert project.refusal("rule", "FXL555") == "`FXL555` is not a rule; `fxlint rule` lists them"


def test_docs_page_is_current(project):
    generated = project.run("rule", "--all").out
    assert PAGE.read_text() == generated, "run: fxlint rule --all > docs/rules.md"
