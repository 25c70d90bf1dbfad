"""FXL005, and the findings on a library's model."""

import re
import subprocess
import sys
import textwrap

import pytest

import fxlint
from fxlint.rules import page

WHOLE = "@torch.compile(fullgraph=True)\n"


@pytest.fixture
def check(tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    (tmp_path / "site").mkdir()
    (tmp_path / "app/fxlint.toml").write_text('search-path = ["../site"]\n')
    monkeypatch.chdir(tmp_path / "app")

    def run(source, files=(), **settings):
        for name, text in {"app/model.py": source, **dict(files)}.items():
            (tmp_path / name).write_text(f"import torch\n{textwrap.dedent(text)}")
        return fxlint.check(["."], **settings).findings

    return run


def test_the_page_shows_one_wrong_and_one_right(check):
    pytest.importorskip("torch")
    wrong, right = re.findall(r"```python\n(.*?)```", page("FXL005"), re.DOTALL)
    assert [(each.code, each.risk) for each in check(wrong)] == [("FXL005", "high")]
    done = subprocess.run([sys.executable, "model.py"], capture_output=True, text=True, check=False)
    assert "Data-dependent branching" in done.stderr
    assert not check(right)


def test_it_points_at_the_line_through_helpers_and_submodules(check):
    files = {"app/parts.py": "def scale(x):\n    print(x)\n    return x"}
    source = """
    from parts import scale
    class Inner(torch.nn.Module):
        def forward(self, x):
            return scale(x.sin())
    class Outer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(Inner())
        def forward(self, x):
            return self.layers(x)
    torch.compile(Outer(), fullgraph=True)(torch.rand(3))
    """
    (finding,) = check(source, files, min_risk="high")
    assert finding.message.startswith("`print()` breaks the graph of `Outer.forward`")
    assert (finding.path, finding.line) == ("model.py", 6)
    places = [(each.path, each.line) for each in finding.related]
    assert places == [("model.py", 12), ("parts.py", 3), ("model.py", 13)]
    assert "is_compiling" in finding.help


@pytest.mark.parametrize(
    ("body", "settings", "risks"),
    [
        ("return x * x.sum().item()", {"torch": "2.13"}, []),
        ("return x * x.sum().item()", {"torch": "2.8"}, ["high"]),
        ("return x * x.sum().item()", {}, ["low"]),
        ("return x if x.sum().item() > 0 else -x", {"torch": "2.13"}, ["high"]),
        ("if debug:\n        print(x)\n    return x.sin()", {}, ["low"]),
        ("if debug:\n        print(x)\n    return x if x.sum() else -x", {}, ["high", "low"]),
        ("if not torch.compiler.is_compiling():\n        print(x)\n    return x.sin()", {}, []),
        ("from far import away\n    return away(x)", {}, []),
        ("return x.view(x.long().sum())", {"torch": "2.13"}, ["low"]),
    ],
)
def test_it_is_an_error_only_when_certain(check, body, settings, risks):
    findings = check(f"{WHOLE}def f(x: torch.Tensor, debug=False):\n    {body}", **settings)
    assert sorted(each.risk for each in findings if each.code == "FXL005") == risks


def test_without_fullgraph_a_break_is_no_finding(check):
    assert not check("@torch.compile\ndef f(x: torch.Tensor):\n    print(x.sin())")


LIBRARY = {
    "site/zoo.py": """
    class Net(torch.nn.Module):
        def forward(self, x, mask):
            x = mask.float() * x
            return x[mask.bool()].tolist()
    """
}


def test_a_librarys_model_is_reported_where_it_is_compiled(check):
    source = """
    from far import engine
    from zoo import Net
    torch.compile(Net(), backend=engine, fullgraph=True)(torch.rand(3), torch.rand(3))
    """
    found = {each.code: each for each in check(source, LIBRARY, torch="2.8", select=["FXL0"])}
    assert {(each.path, each.line) for each in found.values()} == {("model.py", 5)}
    assert (found["FXL001"].risk, found["FXL005"].risk) == ("medium", "high")
    assert "declared_order" in found["FXL001"].help
    assert not any(fix.safe and fix.edits for fix in found["FXL001"].fixes)
    assert found["FXL005"].related[0].path.endswith("zoo.py")


@pytest.mark.parametrize("spell", ["str", "repr"])
def test_spelling_a_definition_is_no_break_and_an_object_may_be_none(check, spell):
    def risks(what, torch):
        head = "import enum\nclass Plain: pass\nclass Kind(enum.Enum): A = 1\nplain = Plain()\n"
        body = f"def f(x: torch.Tensor):\n    return x.sin(), {spell}({what})\n"
        return [each.risk for each in check(head + WHOLE + body, torch=torch)]

    for what in ("Plain", "plain.__class__", "Kind.A", "f", "torch.Tensor"):
        assert risks(what, "2.3,2.8,2.13,2.16") == []
    assert risks("plain", "2.4") == risks("lambda: x", "2.4") == ["high"]
    assert "high" not in risks("plain", "2.16")  # there, only a dataclass breaks the graph


def test_a_break_that_is_itself_in_doubt_is_named_once(check):
    (finding,) = check(WHOLE + "def f(x: torch.Tensor):\n    return torch.zeros(x.sum())")
    assert "may break" in finding.message and finding.risk == "low"
    assert finding.notes[-1] == "not sure: the source alone does not settle it; `--confirm` can"


def test_a_gate_takes_an_optional_parameter_beside_one_that_is_no_tensor(check):
    source = """
    @torch.compile(fullgraph=True)
    def f(x, count, mask=None):
        for _ in range(count):
            x = x + 1
        print(x)
        return x if mask is None else x * mask
    """
    assert [(each.code, each.line) for each in check(source, min_risk="medium")] == [("FXL005", 7)]


SWITCH = """
import os
def skip(f):
    return torch.compiler.disable(f)
def keep(f):
    return f
if os.environ.get("PLAIN"):
    mark = skip
else:
    mark = keep
"""


@pytest.mark.parametrize(
    "reach",
    [
        "from switch import mark",
        "from switch import *",
        "from middle import again as mark",
        "import switch\nmark = switch.mark",
        SWITCH,
    ],
)
def test_a_global_that_a_test_chooses_is_as_open_in_the_files_that_import_it(check, reach):
    files = {"app/switch.py": SWITCH, "app/middle.py": "from switch import mark\nagain = mark"}
    helper = "@mark\ndef helper(x):\n    return x.sin()\n"
    source = f"{reach}\n{helper}{WHOLE}def f(x: torch.Tensor):\n    return helper(x)"
    (finding,) = check(source, files)
    assert finding.risk == "low" and finding.message.endswith('when `os.environ.get("PLAIN")`')


@pytest.mark.parametrize("min_risk", ["low", "medium"])
def test_a_gate_finds_the_break_though_the_likeliest_path_raises(check, min_risk):
    source = """
    @torch.compile(fullgraph=True)
    def f(x, mode: str):
        if mode == "sum":
            x = x.sum()
        elif mode == "mean":
            x = x.mean()
        else:
            raise ValueError(mode)
        print(x)
        return x
    """
    found = check(source, min_risk=min_risk)
    assert [(each.code, each.risk, each.line) for each in found] == [("FXL005", "high", 11)]


@pytest.mark.parametrize("min_risk", ["low", "medium"])
def test_a_gate_finds_the_break_in_a_layer_whose_settings_have_defaults(check, min_risk):
    source = """
    class Drop(torch.nn.Module):
        def __init__(self, limit=3):
            super().__init__()
            self.limit = limit
        @torch.compile(fullgraph=True)
        def forward(self, x: torch.Tensor):
            if x.sum() > self.limit:
                return x
            return x * 2
    """
    found = check(source, min_risk=min_risk)
    assert [(each.code, each.risk, each.line) for each in found] == [("FXL005", "high", 9)]


def test_a_size_along_an_unknown_axis_is_no_break(check):
    source = (
        f"{WHOLE}def scaled(x: torch.Tensor, axis):\n    return x * x.size(axis)\n"
        "def step(settings):\n    return scaled(torch.rand(2, 3), settings.axis)\n"
    )
    assert [each.code for each in check(source)] == []


def test_a_helper_that_is_not_followed_is_named_once(check):
    source = (
        "import far\n"
        "def helper(x):\n    return far.away(x)\n"
        "@torch.compile(fullgraph=True)\ndef one(x: torch.Tensor):\n    return helper(x)\n"
        "@torch.compile(fullgraph=True)\ndef two(x: torch.Tensor):\n    return helper(x + 1)\n"
    )
    [note] = check(source)
    assert check(source, select=["FXL902"]) == (note,)
    assert (note.code, note.line) == ("FXL902", 4)
    assert "`far.away` cannot be followed" in note.message


@pytest.mark.parametrize(
    ("settings", "count"),
    [({"min_risk": "medium"}, 1), ({"select": ["FXL1"]}, 1), ({"ignore": ["FXL902"]}, 0)],
)
def test_the_summary_counts_what_is_not_followed_unless_that_is_ignored(tmp_path, settings, count):
    source = f"import far, torch\n{WHOLE}def f(x: torch.Tensor):\n    return far.away(x)\n"
    (tmp_path / "model.py").write_text(source)
    report = fxlint.check([tmp_path], **settings)
    assert (report.findings, report.not_fully_checked) == ((), count)


@pytest.mark.parametrize("count", [1, 12])
def test_doubtful_breaks_do_not_hide_a_certain_one(check, count):
    doubtful = "    x = x.view(x.long().sum())\n" * count
    findings = check(f"{WHOLE}def f(x: torch.Tensor):\n{doubtful}    print(x)\n", torch="2.13")
    assert [each.message[:9] for each in findings if each.risk == "high"] == ["`print()`"]
