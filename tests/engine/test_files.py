"""Files as people save them, files past a limit, and files that are not Python."""

import json
import resource

import pytest

from tests.engine.support import EXPOSED, MODEL

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "cookie": lambda text: f"# coding: latin-1\n{text}# é\n".replace("\n\n", "\n", 1).encode(
        "latin-1"
    ),
    "cr, and no cookie": lambda text: (
        f"#\n{text}# coding: x".replace("\n\n", "\n", 1).replace("\n", "\r").encode()
    ),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace(":\n", ":\r\n").replace(")\n", ")\r").encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "form feed": lambda text: text.replace("def ", "\fdef ").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "names": lambda text: text.replace("query", "größe").replace("key", "鍵").encode(),
    "emoji": lambda text: text.replace("key):", "key):  # 🔥\u2028").encode(),
    "newer syntax": lambda text: f"{text}type Pair[T] = tuple[T, T]\nt'{{Pair}}'\n".encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_same_finding_and_a_fix_that_only_adds_a_line(project, save):
    name, before = "modèle 模型.py", save(EXPOSED)
    assert project.write({name: before}).found() == [f"{name}:4 FXL001 medium"]
    assert project.run("--fix").status == 0
    lines = project.read(name).splitlines(keepends=True)
    added = lines.pop(4)
    assert b"".join(lines) == before
    assert b" is None" in added
    assert added.removeprefix(added.rstrip()) in [line[len(line.rstrip()) :] for line in lines[3:5]]


def test_one_line_def(project):
    project.write({"a.py": EXPOSED.replace("key):\n    ", "key): ")})
    assert project.found() == ["a.py:4 FXL001 medium"]
    assert project.found("--fix") == []


@pytest.mark.parametrize("risk", ["low", "medium"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MODEL.encode("utf-16"), "save it as UTF-8"),
        (MODEL.encode("utf-16-be"), "save it as UTF-8"),
        (b"x = '\xe9'\n", "cannot be decoded"),
        (b"# coding: klingon\n", "unknown encoding: klingon"),
        (b"x = 1\n" * 20 + b"\0", "null byte"),
        (b"#" * (4 * 2**20 + 1), "limit of 4 MB"),
    ],
    ids=["utf-16", "utf-16-be", "latin-1", "cookie", "null", "large"],
)
def test_undecodable_file_is_reported_at_any_risk(project, content, message, risk):
    project.write({"bad.py": content, "good.py": EXPOSED})
    bad, good = project.report("--min-risk", risk)["findings"]
    assert (bad["code"], bad["risk"], good["code"]) == ("FXL900", "high", "FXL001")
    assert message in bad["message"]


def test_syntax_error_in_a_named_file_is_reported_at_any_risk(project):
    project.write({"a.py": "x = 1\ny = (2 3)\n"})
    assert project.found() == project.found("a.py", "--min-risk", "high") == ["a.py:2 FXL900 high"]


@pytest.mark.parametrize(
    "statement",
    [
        "return(y.sin() if flag else y.cos()) + x",
        "return(y.sin()if not(flag if flag else 'a(b)c' == f'a({flag})c')else y.cos()) + x",
    ],
)
def test_a_keyword_may_touch_a_conditional_in_brackets(project, statement):
    project.write({"a.py": f"import torch\ndef f(x, y, flag=True):\n    {statement}\n"})
    (finding,) = project.report("--torch", "2.13")["findings"]
    assert (finding["code"], finding["orders"][0]["inputs"]) == ("FXL001", ["y", "x"])
    assert statement[finding["related"][0]["column"] - 5 :].startswith(("y.sin()", "y.cos()"))


def test_valid_python_that_libcst_refuses_is_not_called_invalid(project):
    source = "import torch\ndef f(x, y):\n    return f'{not(y if y else x)}'\n"
    project.write({"a.py": source})
    (finding,) = project.report()["findings"]
    assert finding["message"].startswith("the parser, libcst, refuses `f`: Must have at least one")


SHAPES = {
    "brackets": (199, 201, lambda n: f"    return {'(' * n}query{')' * n} @ key.T"),
    "operators": (998, 20_000, lambda n: f"    return query @ key.T{' + 1' * n}"),
    "calls": (997, 6_000, lambda n: f"    return (query @ key.T){'.sin()' * n}"),
    "elifs": (
        1000,
        11_000,
        lambda n: (
            "    x = query @ key.T\n    if N: pass\n" + "    elif N: pass\n" * n + "    return x"
        ),
    ),
}


def test_limits_under_a_memory_cap(project):
    head = "import torch\n\n\ndef attend(query, key):\n"
    for name, (within, past, body) in SHAPES.items():
        project.write({f"{name}_in.py": head + body(within), f"{name}_past.py": head + body(past)})
    process = project.start(
        "--output-format=json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
    )
    out, err = process.communicate()
    assert (process.returncode, err) == (1, b"")
    found = {f["path"]: (f["code"], "limit" in f["message"]) for f in json.loads(out)["findings"]}
    assert found == {f"{name}_in.py": ("FXL001", False) for name in SHAPES} | {
        f"{name}_past.py": ("FXL900", True) for name in SHAPES
    }
