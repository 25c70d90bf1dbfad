import dataclasses

import pytest

import fxlint
from fxlint.rules import functions
from tests.engine.support import EXPOSED, MODEL, RUNNER


def test_report_holds_what_the_json_does(project):
    project.write({"model.py": MODEL, "run.py": RUNNER})
    report = fxlint.check([project.root / "model.py"], torch="2.4,2.9", min_risk="medium")
    (finding,) = report.findings
    (printed,) = project.report("--torch", "2.4,2.9")["findings"]
    assert report.torch == ("2.4", "2.9")
    for key in ("code", "name", "risk", "path", "line", "end_column", "symbol", "message", "help"):
        assert getattr(finding, key) == printed[key]
    assert (finding.path, finding.orders[0].inputs) == ("model.py", ("key", "query"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        finding.risk = "low"


@pytest.mark.parametrize(
    ("path", "keywords", "message"),
    [
        ("gone.py", {}, "no such file"),
        (".", {"min_risc": "low"}, "did you mean `min-risk`"),
        (".", {"confirm": True}, "typed on the command line"),
    ],
)
def test_bad_input_raises(project, path, keywords, message):
    with pytest.raises(ValueError, match=message):
        fxlint.check(path, **keywords)


def test_files_change_only_on_request(project):
    project.configure("fix = true").write({"a.py": EXPOSED})
    assert len(fxlint.check(".").findings) == 1
    assert fxlint.check(".", fix=True).findings == ()
    assert b"is None" in project.read("a.py")


def test_internal_error_spares_other_files_and_is_not_cached(project, monkeypatch):
    project.write({"a.py": MODEL, "b.py": MODEL})
    real = functions.check_functions
    with monkeypatch.context() as patch:
        patch.setattr(
            functions,
            "check_functions",
            lambda context, on_error: (
                real(context, on_error) if context.module.name == "b" else 1 / 0
            ),
        )
        with pytest.raises(
            fxlint.InternalError, match=r"internal error in a\.py: ZeroDiv"
        ) as raised:
            fxlint.check(".")
    assert [finding.path for finding in raised.value.report.findings] == ["b.py"]
    assert len(fxlint.check(".").findings) == 2
