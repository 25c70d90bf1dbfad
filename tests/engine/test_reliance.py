"""A pin is safe only if it moves no graph that code may rely on."""

from dataclasses import replace

import pytest

from fxlint.engine.survey import Surveyor
from fxlint.findings import PIN, Related
from fxlint.server.workspace import Workspace
from tests.engine.support import MODEL

CALLER = """\
import torch
{imports}

graphs = []


def keep(gm, example_inputs):
    graphs.append(gm)
    return gm.forward


def outer(a, b):
    {body}


a, b = torch.rand(2, 2), torch.rand(2, 2)
torch.compile(outer, backend=keep)(a, b)
graphs[0](b, a)
"""
INLINES = "return attend(a, b) * 2"


def caller(body, imports="from model import attend"):
    return CALLER.format(body=body, imports=imports)


def pin(project, path="model.py"):
    """Whether the file's pin is safe, or None if it has none; and the last note."""
    findings = project.report(path, "--torch", "2.13")["findings"]
    (finding,) = (each for each in findings if each["code"] == "FXL001")
    safe = [fix["safe"] for fix in finding["fixes"] if fix["title"] == PIN]
    return (safe[0] if safe else None), finding["notes"][-1]


def test_a_helper_of_a_graph_that_is_relied_on(project):
    project.write({"model.py": MODEL, "run.py": caller(INLINES)})
    told = "a pin is not safe: it may move the inputs of the graph of `outer`, and code relies on"
    assert pin(project) == pin(project) == (False, f"{told} their order")
    assert "--fix --unsafe-fixes --fail-on low" in project.report("model.py")["findings"][0]["help"]
    assert project.run("--fix", "--fail-on", "low").status == 1
    assert project.read("model.py").decode() == MODEL
    project.write({"run.py": caller("return b.sin() + a")})
    assert pin(project)[0] is True


def test_the_editor_agrees(project):
    project.write({"model.py": MODEL, "run.py": caller(INLINES)})
    workspace = Workspace({"torch": "2.13"})

    def is_safe():
        return workspace.check(str(project.root / "model.py")).findings[0].fixes[0].safe

    assert not is_safe()
    workspace.set_buffer(str(project.root / "run.py"), caller("return b.sin() + a"))
    assert is_safe()


@pytest.mark.parametrize(
    ("imports", "safe"),
    [
        ("from pkg.model import attend", False),
        ("from pkg import (\n    model,  # the model\n)", False),
        ("import os, pkg.middle as m", False),
        ("def late(): from pkg.middle import *", False),
        ("import pkg.other  # not: import pkg.model", True),
    ],
)
def test_a_trace_that_ends_early_may_reach_all_that_is_imported(project, imports, safe):
    files = {"pkg/__init__.py": "", "pkg/middle.py": "from . import model\n", "pkg/other.py": ""}
    body = "c = b.sin() + a\n    print(c)\n    return c"
    project.write({**files, "pkg/model.py": MODEL, "run.py": caller(body, imports)})
    assert pin(project, "pkg/model.py")[0] is safe


def test_the_editor_follows_an_import_that_is_edited(project):
    body = "c = b.sin() + a\n    print(c)\n    return c"
    project.write({"model.py": MODEL, "middle.py": "", "run.py": caller(body, "import middle")})
    workspace = Workspace({"torch": "2.13"})

    def is_safe(middle):
        workspace.set_buffer(str(project.root / "middle.py"), middle)
        return workspace.check(str(project.root / "model.py")).findings[0].fixes[0].safe

    edits = ["import os\n", "import model\n", "import model\nx = 1\n", "x = 1\n"]
    assert [is_safe(text) for text in edits] == [True, False, False, True]


@pytest.mark.parametrize("listed", ["model:attend", "api:serve"])
def test_an_entry_point_and_its_helpers(project, listed):
    api = "from model import attend\n\n\ndef serve(a, b):\n    return attend(a, b)\n"
    project.write({"model.py": MODEL, "api.py": api}).configure(f'entry-points = ["{listed}"]')
    safe, note = pin(project)
    assert not safe and note.endswith("which is listed under `entry-points`")
    project.run("model.py", "--fix", "--fail-on", "low")
    assert project.read("model.py").decode() == MODEL
    project.run("model.py", "--fix", "--fail-on", "low", "--unsafe-fixes")
    assert b"_ = query is None" in project.read("model.py")


@pytest.mark.parametrize("found", [True, False])
def test_a_graph_that_was_not_followed(project, monkeypatch, found):
    survey = Surveyor.survey

    def losing(self, *arguments):
        result = survey(self, *arguments)
        (site,) = result.sites
        site = replace(site, unfollowed=(Related(site.span, "it is lost"),), exposure="exposed")
        return replace(result, sites=(site if found else replace(site, subject=None),))

    monkeypatch.setattr(Surveyor, "survey", losing)
    run = "import torch\nfrom model import attend\n\ntorch.compile(attend)\n"
    safe, note = pin(project.write({"model.py": MODEL, "run.py": run}))
    assert safe is False and note.endswith("which was not followed to the end")


@pytest.mark.parametrize("call", ["locals()", "vars()", "sys._getframe().f_locals"])
def test_a_function_that_reads_its_variables_gets_no_pin(project, call):
    body = f"c = query @ key.T\n    record(**{call})\n    return c"
    assert pin(project.write({"model.py": MODEL.replace("return query @ key.T", body)}))[0] is None


def test_a_backend_that_cannot_be_read(project):
    run = "import torch, vendor, model\n\ntorch.compile(model.attend, backend=vendor.lower)\n"
    safe, note = pin(project.write({"model.py": MODEL, "run.py": run}))
    assert safe is False and "whose backend `vendor.lower` was not checked" in note


@pytest.mark.parametrize(
    ("written", "instead"),
    [
        ("graphs[0](b, a)", "eval('graph(b, a)', dict(graph=graphs[0], a=a, b=b))"),
        ("graphs[0](b, a)", "pickle.loads(pickle.dumps(graphs[0]))(b, a)"),
        ("graphs[0](b, a)", "torch.save(graphs[0], 'graph.pt')"),
        (INLINES, f"print(end='')\n    {INLINES}"),
    ],
)
def test_a_call_that_cannot_be_judged_may_be_right(project, written, instead):
    run = caller(INLINES, "import pickle\nfrom model import attend").replace(written, instead)
    project.write({"model.py": MODEL, "run.py": run.replace("graphs[0]", "graphs[-1]")})
    assert pin(project)[0] is False


def test_a_circle_of_imports_is_followed_all_the_way_round(project):
    files = {f"m{n}.py": f"import m{(n + 1) % 4}, m{(n + 3) % 4}\n" for n in range(4)}
    files["m2.py"] += "import model\n"
    body = "c = b.sin() + a\n    print(c)\n    return c"
    runs = {"a_run.py": caller(body, ""), "b_run.py": caller(body, "import m0")}
    project.write({**files, **runs, "model.py": MODEL})
    (finding,) = project.report("model.py", "--torch", "2.13")["findings"]
    assert pin(project)[0] is False and finding["related"][-1]["path"] == "b_run.py"
