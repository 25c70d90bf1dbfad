"""`--show-sites`, and the count of what was not fully checked."""

import json
from dataclasses import replace

import pytest

from fxlint.engine import batch
from fxlint.engine.survey import Surveyor
from fxlint.findings import Related, Span
from fxlint.output.sites import listing
from fxlint.rules import not_fully_checked
from tests.engine.support import IN_ORDER, MODEL, RUNNER

BUILTIN = "import torch\nfrom model import attend\n\nfast = torch.compile(attend)\n"
BREAKING = "def attend(query, key):\n    a = key.sin()\n    print(a)\n    return query + a\n"


def sites(project, *arguments):
    return project.report("--show-sites", "--torch", "2.13", *arguments)["sites"]


def test_a_site_is_listed_for_the_file_that_holds_it(project):
    project.write({"model.py": MODEL, "run.py": BUILTIN})
    outcome = {"torch": ["2.13"], "when": [], "inputs": ["key", "query"]}
    assert sites(project, "run.py", "--min-risk", "high") == [
        {"path": "run.py", "line": 4, "column": 8, "end_line": 4, "end_column": 29, "cell": None}
        | {"subject": {"path": "model.py", "name": "attend"}}
        | {"backend": {"name": "inductor", "exposure": "builtin"}, "reason": None}
        | {"outcomes": [outcome | {"reason": None, "graph_break": None}], "unfollowed": []}
    ]
    assert sites(project, "model.py") == []
    assert "sites" not in project.report()


def test_the_listing_follows_an_edit_in_a_library(project):
    library = {"../library/model.py": MODEL}
    project.write({"run.py": BUILTIN, **library}).configure('search-path = ["../library"]')
    assert sites(project)[0]["outcomes"][0]["inputs"] == ["key", "query"]
    project.write({"../library/model.py": BREAKING})
    (site,) = sites(project)
    assert site["subject"] == {"path": "../library/model.py", "name": "attend"}
    ended = site["outcomes"][0]["graph_break"]
    assert (ended["path"], ended["line"]) == ("../library/model.py", 3)
    assert sites(project) == [site] == sites(project, "--no-cache")


def test_workers_list_the_same(project, monkeypatch):
    project.write({"model.py": MODEL, "a.py": BUILTIN, "b.py": RUNNER})
    alone = sites(project, "--no-cache", "-j", "1")
    monkeypatch.setattr(batch, "_BYTES_PER_WORKER", 1)
    assert sites(project, "--no-cache", "-j", "2") == alone
    assert [site["path"] for site in alone] == ["a.py", "b.py"]


def test_a_function_that_is_not_found_has_a_reason(project):
    project.write({"run.py": BUILTIN})
    (site,) = sites(project)
    assert (site["subject"], site["outcomes"]) == (None, [])
    assert f"  not found: {site['reason']}\n" in project.run("--show-sites").out


def test_the_text_has_each_release_and_the_break(project):
    project.write({"model.py": BREAKING, "run.py": BUILTIN})
    lines = project.run("run.py", "--show-sites", "--torch", "2.12,2.13").out.split("\n")
    assert lines[:2] == [
        "run.py:4:8: `attend` of model.py is compiled with `inductor` (builtin)",
        "  torch 2.12-2.13: (key)",
    ]
    assert lines[2].startswith("    the first graph ends early: ")
    assert lines[2].endswith(" at model.py:3")
    assert project.run("model.py", "--show-sites").out.startswith("No compile sites.\n")


def test_a_site_in_a_notebook_names_its_cell(project):
    texts = "import torch\n", BREAKING, "\ntorch.compile(attend)\n"
    cells = [{"cell_type": "code", "source": text, "metadata": {}} for text in texts]
    project.write({"n.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})})
    (site,) = sites(project)
    ended = site["outcomes"][0]["graph_break"]
    assert [(each["cell"], each["line"]) for each in (site, ended)] == [(3, 2), (2, 3)]


@pytest.fixture
def lost(project, monkeypatch):
    """A project in which the survey loses track at line 4 of run.py."""
    survey, span = Surveyor.survey, Span(str(project.root / "run.py"), 4, 1, 4, 5)

    def losing(self, *arguments):
        found = survey(self, *arguments)
        marked = (replace(s, unfollowed=(Related(span, "it is lost"),)) for s in found.sites)
        note = not_fully_checked.finding(span, "it is lost")
        return replace(found, sites=tuple(marked), findings=(*found.findings, note))

    monkeypatch.setattr(Surveyor, "survey", losing)
    return project.write({"model.py": IN_ORDER, "run.py": BUILTIN})


def test_what_was_not_followed_is_a_note_and_is_listed(lost):
    result = lost.run("--show-sites")
    assert result.status == 0
    assert "  not followed: it is lost at run.py:4\n" in result.out
    assert "run.py:4:1: note[FXL902]: it is lost\n" in result.out
    assert result.out.endswith("; 1 place was not fully checked (FXL902).\n")


@pytest.mark.parametrize("flags", [("--min-risk", "medium"), ("--select", "FXL1")])
def test_no_findings_does_not_hide_it(lost, flags):
    told = "1 place was not fully checked (see --min-risk low --select FXL902).\n"
    for _ in ("cold", "cached"):
        out = lost.run(*flags).out
        assert out.startswith("No findings in 2 files") and out.endswith(told)
    assert lost.run(*flags, "--output-format", "github").err == told
    assert lost.report(*flags)["not_fully_checked"] == 1


def test_it_is_not_counted_once_it_is_accepted(lost):
    def counted(*flags):
        return lost.report("--min-risk", "medium", *flags)["not_fully_checked"]

    lost.run("--baseline", "known.jsonl", "--write-baseline")
    assert (counted(), counted("--baseline", "known.jsonl"), counted("--ignore", "FXL9")) == (
        1,
        0,
        0,
    )
    lost.write({"run.py": BUILTIN.rstrip() + "  # fxlint: ignore[FXL902]\n"})
    assert counted() == 0


def test_a_long_list_keeps_its_parameters():
    inputs = ["x", *(f"self.layers[{number}].weight" for number in range(30)), "mask"]
    assert listing(inputs, show_all=False) == "(x, self.layers[0].weight and 29 more, mask)"
    assert listing(inputs, show_all=True).count(",") == 31


def test_lines_that_many_sites_share_are_kept_only_for_a_listing(project):
    calls = "".join(f"    away.step{number}(gm)\n" for number in range(5))
    backend = f"import away\n\ndef lower(gm, example_inputs):\n{calls}    return gm\n"
    run = BUILTIN.replace("(attend)", "(attend, backend=lower)")
    run = f"from backend import lower\n{run}"
    project.write({"model.py": IN_ORDER, "backend.py": backend, "run.py": run})
    (note,) = project.report()["findings"]
    assert note["notes"] == ["4 more of its lines were not followed either"]
    (stored,) = (project.root / ".fxlint_cache").glob("*.json")
    assert "step0" in stored.read_text() and "step4" not in stored.read_text()
    assert [each["line"] for each in sites(project)[0]["unfollowed"]] == [4, 5, 6, 7, 8]
