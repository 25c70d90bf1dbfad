"""Where arguments come from. `x - y.sin()` takes (y, x) on every release."""

import pytest

MODEL = """
    import dataclasses
    import functools
    import torch
    import torch.nn.functional as F
    from torch import Tensor, nn
    from .helpers import shift

    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)
        return wrapper

    def exampled(x, y):
        return x - y.sin()

    def in_order(x, y):
        return x.cos() - y

    def bad_example(x, y):
        return x @ y.sin()

    def called(x, y):
        return x - y.sin()

    def compiled(x, y):
        return x - inlined(y, y + 1)

    def inlined(x, y):
        return x - y.sin()

    @logged
    def decorated(first, x, y):
        return first.cos() + (x - y.sin())

    @torch.compile(backend="eager")
    def precompiled(x, y):
        return x - y.sin()

    def twice(x, y):
        return x - y.sin()

    def spelled(x, y):
        return x - y.sin()

    def through_helper(x, y):
        return x - y.sin()

    def guessed_in_order(x, y):
        return x.cos() - y

    def optional(x, mask=None, scale: float = 2.0):
        if mask is not None:
            return mask.float() * x
        return x * scale

    def conv(image, kernel, offset):
        return F.conv2d(image, kernel.relu(), offset)

    def lookup(table, which, how_many: int):
        return table[which.abs()].repeat(how_many, 1)

    def keyed(w, batch, b):
        return b.exp() + batch["x"] @ w

    def impossible(x, y):
        raise ValueError("never")

    def no_operations(x, y):
        return y, x

    def prints_first(x, y):
        print("hello")
        return x - shift(y)

    @dataclasses.dataclass
    class Config:
        width: int = 6

    class Block(nn.Module):
        def __init__(self, dim, num_heads, config: Config):
            super().__init__()
            self.attend = nn.MultiheadAttention(dim, num_heads)
            self.out = nn.Linear(config.width, 5)

        def forward(self, x, skip):
            return skip.cos() + self.out(x)

        @staticmethod
        def static(x, y):
            return x - y.sin()

        @classmethod
        def made(cls, x, y):
            return x - y.sin()

    class Exampled(nn.Module):
        def forward(self, x, y):
            return x - y.sin()

    class Heir(Exampled):
        pass

    class Spelled(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.lin = nn.Linear(width, width)

        def forward(self, x, skip):
            return skip.cos() + self.lin(x)

    def factory(scale=3):
        weight = torch.ones(1) * scale

        def inner(x, y):
            return x - y.sin() * weight

        return inner

    anonymous = lambda x, y: x - y.sin()

    def main(rows=7):
        open("ran main", "w")
        x, y = torch.ones(rows), torch.ones(rows)
        fast = torch.compile(spelled, backend=undefined_backend)
        fast(x, y)
        capture(through_helper, [x, y])
        model = Spelled(rows).eval()
        model = torch.compile(model)
        for batch in [x[None]]:
            model(batch, y)

    a, b = torch.ones(5), torch.rand(5)
    exampled(a, b)
    called(a, b)
    decorated(a + 1, a, y=b)
    precompiled(a, b)
    twice(a, a)
    torch.compile(compiled, backend="eager")(a, b)

    if __name__ == "__main__":
        main()
"""
EXAMPLES = """
    import torch
    from package import model
    from package.model import Exampled, bad_example, exampled as renamed

    EXAMPLES = {
        "renamed": lambda: ((torch.ones(9),), {"y": torch.ones(9)}),
        "model.in_order": lambda: ((torch.ones(2), torch.ones(2)), {}),
        "bad_example": lambda: ((torch.ones(2), torch.ones(3)), {}),
        "Exampled.forward": lambda: (Exampled(), (torch.ones(2), torch.ones(2)), {}),
    }
"""
LAMBDA = f"<lambda:{MODEL[: MODEL.index('anonymous')].count(chr(10)) + 1}:13>"
# Name: its tensors, the source of its arguments, and some of those.
CONFIRMED = {
    "exampled": ("x y", "examples", "x=float32[9]"),
    "Exampled.forward": ("x y", "examples", "x=float32[2]"),
    "Exampled": ("x y", "examples", "x=float32[2]"),
    "Heir.forward": ("x y", "examples", "x=float32[2]"),
    "called": ("x y", "call-site", "x=float32[5]"),
    "inlined": ("x y", "call-site", "x=float32[5]"),
    "decorated": ("first x y", "call-site", "y=float32[5]"),
    "precompiled": ("x y", "call-site", "x=float32[5]"),
    "spelled": ("x y", "call-site", "x=float32[7]"),
    "through_helper": ("x y", "call-site", "x=float32[7]"),
    "Spelled.forward": ("x skip", "call-site", "x=float32[1, 7]"),
    "twice": ("x y", "guess", ""),
    "optional": ("x mask", "guess", "mask=bool"),
    "conv": ("image kernel offset", "guess", ""),
    "lookup": ("table which", "guess", "which=int64"),
    "keyed": ("w b", "guess", "batch={'x': float32"),
    "prints_first": ("x y", "guess", ""),
    "Block.forward": ("x skip", "guess", ""),
    "Block.static": ("x y", "guess", ""),
    "Block.made": ("x y", "guess", ""),
    "factory.inner": ("x y", "guess", ""),
    LAMBDA: ("x y", "guess", ""),
}
INCONCLUSIVE = {
    "bad_example": "with its example, it raised RuntimeError",
    "guessed_in_order": "guessed arguments cannot refute",
    "impossible": "ValueError: never (model.py:",
    "no_operations": "no graph",
    "missing": "there is no function `missing`",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def found(verdicts, root):
    files = {
        "src/package/__init__.py": "from .model import called",
        "src/package/helpers.py": "def shift(t):\n    return t.sin()",
        "src/package/model.py": MODEL,
        "examples.py": EXAMPLES,
    }
    functions = dict.fromkeys([*INCONCLUSIVE, "in_order"], "x y")
    functions.update({name: case[0] for name, case in CONFIRMED.items()})
    return verdicts(files, functions, "src/package/model.py", root=root, examples="examples.py")


@pytest.mark.parametrize("name", CONFIRMED)
def test_the_best_source_is_used(found, name):
    tensors, source, arguments = CONFIRMED[name]
    assert (found[name].verdict, found[name].arguments_from) == ("confirmed", source), found[name]
    assert found[name].declared == tuple(tensors.split())
    assert arguments in found[name].arguments


@pytest.mark.parametrize("name", INCONCLUSIVE)
def test_anything_else_is_inconclusive_with_a_reason(found, name):
    assert found[name].verdict == "inconclusive"
    assert INCONCLUSIVE[name] in found[name].reason


def test_real_arguments_refute(found):
    assert (found["in_order"].verdict, found["in_order"].inputs) == ("refuted", ("x", "y"))


def test_a_nested_function_keeps_its_closure(found):
    assert found["factory.inner"].inputs == ("y", "closure:weight", "x")


def test_main_is_not_run_and_nothing_is_written(found, root):
    assert {path.suffix for path in root.rglob("*") if path.is_file()} == {".py"}


def test_a_script_that_crashes_between_its_definitions(verdicts):
    script = """
        import torch

        def first(x, y):
            return x @ y.sin()

        graphs = []
        keep = lambda gm, example_inputs: graphs.append(gm) or gm.forward
        x, y = torch.ones(2, 3), torch.ones(3, 5)
        torch.compile(first, backend=keep)(x, y)
        graphs[0](x, y)

        def second(x, y):
            return x - y.sin()

        second(x, x + 1)
    """
    found = verdicts({"types.py": script}, {"first": "x y", "second": "x y"}, "types.py")
    assert [(c.verdict, c.arguments_from, c.replay) for c in found.values()] == [
        ("confirmed", "call-site", "raises"),
        ("confirmed", "call-site", "wrong-result"),
    ]


def test_a_module_that_cannot_be_imported(verdicts):
    source = "import not_installed\ndef f(x, y):\n    return x - y.sin()"
    found = verdicts({"model.py": source}, {"f": "x y"})["f"]
    assert found.verdict == "inconclusive"
    assert "No module named 'not_installed' (model.py:1)" in found.reason
