import json

import yaml


def test_the_github_workflow_passes_actionlint(project, snippet, run):
    (project / "fxlint.yml").write_text(snippet(".github/workflows/fxlint.yml"))
    result = run("actionlint", "fxlint.yml")
    assert (result.returncode, result.stdout) == (0, "")


def test_the_github_steps_annotate_and_write_a_report(project, snippet, run):
    steps = yaml.safe_load(snippet(".github/workflows/fxlint.yml"))["jobs"]["fxlint"]["steps"]
    commands = [step["run"] for step in steps if step.get("run", "").startswith("fxlint")]
    annotate, scan = (run("bash", "-ec", command) for command in commands)
    assert (annotate.returncode, scan.returncode) == (1, 0)
    assert annotate.stdout.startswith("::warning title=fxlint FXL001")
    report = json.loads((project / steps[-1]["with"]["sarif_file"]).read_text())
    (result,) = report["runs"][0]["results"]
    assert (result["ruleId"], bool(result["fixes"])) == ("FXL001", True)


def test_the_gitlab_job_is_valid_and_writes_its_report(project, snippet, run):
    (project / ".gitlab-ci.yml").write_text(snippet(".gitlab-ci.yml"))
    valid = run("check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", ".gitlab-ci.yml")
    assert valid.returncode == 0, valid.stdout
    job = yaml.safe_load(snippet(".gitlab-ci.yml"))["fxlint"]
    assert run("bash", "-ec", job["script"][-1]).returncode == 1
    (issue,) = json.loads((project / job["artifacts"]["reports"]["codequality"]).read_text())
    assert (issue["check_name"], issue["location"]["path"]) == ("FXL001", "model.py")
