import ast

import pytest

from fxlint.syntax.magics import mask_magics, python_start

MASKED = {
    "%matplotlib inline": "_",
    "!pip install torch": "_",
    "pip install torch": "_",
    "cd ..": "_",
    "?torch.compile": "_",
    "torch.compile??": "_",
    "torch.*norm*?": "_",
    "/print 1": "_",
    "files = !ls": "files = _",
    "a, b = %sx ls": "a, b = _",
    "if x:\n    !ls\ny = 1": "if x:\n    _\ny = 1",
    "!echo it's (open\n%ls\ny = 1": "_\n_\ny = 1",
    '!echo """\n%ls\ny = """a"""': '_\n_\ny = """a"""',
    "!pip install \\\n  torch\ny = 1": "_\n\ny = 1",
    "%time y = f(x)": "0;    y = f(x)",
    "%timeit -n 10 -r3 f(x)": "0;                f(x)",
    "t = %timeit -o f(x)": "t =            f(x)",
    "%time for x in y: f(x)": "_",
}

PYTHON = [
    "x = (a\n  % b)",
    "x = a \\\n  % b",
    "x = (a\n  != b)",
    "x != y",
    "x %= y",
    's = """\n%ls\n!ls\n"""',
    "s = '%d' % x  # why?",
    "ls = 1",
    "run (x)",
    "time if x else y",
    "env [\n  'a'] = 1",
    "config : dict = {}",
]


@pytest.mark.parametrize("cell", MASKED)
def test_a_magic_becomes_python_of_the_same_shape(cell):
    masked = mask_magics(cell)
    assert [line.rstrip() for line in masked.split("\n")] == MASKED[cell].split("\n")
    assert list(map(len, masked.split("\n"))) == list(map(len, cell.split("\n")))
    ast.parse(masked)


@pytest.mark.parametrize("cell", PYTHON)
def test_python_is_left_alone(cell):
    assert mask_magics(cell) == cell


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("x = 1", "x = 1"),
        ("%%time\nx = 1", "x = 1"),
        ("\n%%capture out\n%%timeit -n 1\nx = 1", "x = 1"),
        ("%%bash\nls (", None),
        ("%%writefile model.py\nx = 1", None),
        ("%%capture\n%%sh\nls", None),
    ],
)
def test_cell_magics(cell, python):
    start = python_start(cell)
    assert (None if start is None else cell[start:]) == python
