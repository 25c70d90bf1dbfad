"""These tests need only pytest and torch, so that they run under any release."""

import importlib.util
import sys
import textwrap

import pytest

from fxlint.confirm import Options, confirm
from fxlint.dynamo.profiles import RELEASES
from fxlint.findings import Finding, Order, Span, Subject

if importlib.util.find_spec("torch") is None:
    collect_ignore_glob = ["test_*.py", "worker"]


@pytest.fixture(autouse=True)
def fresh_dynamo():
    import torch._dynamo

    torch._dynamo.reset()
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def verdicts(tmp_path_factory):
    """Write a project, and confirm some functions of `module` in a real worker under this Python.

    `functions` maps a name to its tensor parameters, or to the fields of a finding about it.
    """

    def run(files, functions, module="model.py", warnings=None, root=None, **options):
        root = root or tmp_path_factory.mktemp("project")
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(textwrap.dedent(text), encoding="utf-8")
        path = str(root / module)
        findings = []
        for name, given in functions.items():
            fields = {"declared": tuple(given.split())} if isinstance(given, str) else given
            fields = {"code": "FXL001", "orders": (Order(RELEASES, (), (), "?", True),), **fields}
            place = {"span": Span(path, 1, 1, 1, 1), "subject": Subject(path, name)}
            findings.append(Finding(name="", risk="medium", message="", **place, **fields))
        chosen = Options(str(root), (sys.executable,), **options)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(root)
            done = confirm(findings, chosen, warn=None if warnings is None else warnings.append)
        return {finding.subject.name: finding.confirm[0] for finding in done}

    return run
