import pytest

from fxlint import TENSOR, UNKNOWN
from fxlint.dynamo import entry
from fxlint.dynamo.prediction import Effort


def summary(prediction):
    return [(" ".join(o.inputs), *o.when) for o in prediction.outcomes]


def test_an_undecided_branch_gives_an_outcome_each(predict):
    source = "def f(a: Tensor, b: Tensor, flip=False):\n    return b - a if flip else a - b"
    assert summary(predict(source)) == [("a b", "not flip"), ("b a", "flip")]
    assert summary(predict(source, args={"a": TENSOR, "b": TENSOR})) == [("a b",)]
    assert len(predict(source, args={"a": TENSOR, "b": TENSOR, "flip": UNKNOWN}).outcomes) == 2


def test_outcomes_that_agree_merge(predict):
    source = "def f(a: Tensor, b: Tensor, flip: bool):\n    return a + b if flip else a - b"
    assert summary(predict(source)) == [("a b",)]


def test_one_condition_decides_every_branch_on_it(predict):
    source = """
    def f(a: Tensor, b: Tensor, c: Tensor, mode: str):
        first = a if mode == "a" else b
        if mode != "a":
            return first.sin() + c
        return c.sin() + first
    """
    assert {outcome.inputs for outcome in predict(source).outcomes} == {("b", "c"), ("c", "a")}


def test_a_branch_that_only_raises_is_no_outcome(predict):
    source = """
    def f(a: Tensor, b: Tensor, mode: str):
        if mode not in ("x", "y"):
            raise ValueError(b.shape)
        assert a.ndim == 2
        return a + b
    """
    assert summary(predict(source)) == [("a b",)]


def test_an_optional_tensor_is_a_condition(predict):
    source = """
    def f(x, mask=None):
        if mask is not None:
            x = x.masked_fill(mask, 0)
        return x.sum()
    """
    assert summary(predict(source)) == [("x", "mask is None"), ("mask x", "mask is not None")]


@pytest.mark.parametrize(
    ("signature", "body", "tensors"),
    [
        ("dim, x, eps", "return x.sum(dim) + eps", "x"),
        ("config, x, y", "return y * config.gain + x.sin()", "x y"),
        ("k, x", "return x.topk(k)", "x"),
        ("rows, x", "return x.view(rows * 2, -1)", "x"),
        ("act, x", "return act(x.sin())", "x"),
        ("causal, x", "return x.tril() if causal else x", "x"),
        ("parts, x", "return torch.cat(parts) + x.sin()", "x"),
        ("generator, x", "return x.sin().to(generator.device)", "x"),
        ("x, dim_1_block", "return x.long() % dim_1_block", "x"),
        ("eps, mu", "return mu + eps.exp()", "eps mu"),
        ("a: 'torch.Tensor', b: Optional[Tensor], c: int | Tensor", "return a", "a b"),
        ("a: tf.Tensor, b: list[Tensor], gain=1.0", "return a", ""),
        ("w, x", "return helper(x, w)\ndef helper(p, q): return p.split(q)", "x"),
    ],
)
def test_which_parameters_are_tensors(predict, signature, body, tensors):
    assert predict(f"def f({signature}):\n    {body}").declared == tuple(tensors.split())


def test_a_guess_names_its_line_and_keeps_what_was_proven(predict):
    source = "from far import away\ndef f(a: Tensor, b: Tensor):\n    return away(b.sin(), a)"
    (outcome,) = predict(source).outcomes
    assert (outcome.inputs, outcome.proven) == (("b", "a"), 1)
    assert outcome.reason == "`away` cannot be followed at model.py:7"


def test_an_unknown_call_matters_only_while_a_place_is_open(predict):
    head = "from far import away\ndef f(a: Tensor, b: Tensor):\n    return "
    assert predict(head + "away(b + a, a)").outcomes[0].reason is None
    assert "away" in predict(head + "away(b.sin()) + a").outcomes[0].reason


def test_calls_are_followed_across_files_and_the_search_path(predict, tmp_path):
    files = {
        "ops/__init__.py": "from .blend import mix",
        "ops/blend.py": "import model\nfrom dep import flip\ndef mix(p, q): return flip(p, q)",
        "site/dep.py": "def flip(p, q): return q.sin() - p",
    }
    source = "import ops\ndef f(a, b):\n    return ops.mix(a, b)"
    (outcome,) = predict(source, files=files, search_path=[tmp_path / "site"]).outcomes
    assert (outcome.inputs, outcome.reason) == (("b", "a"), None)
    assert outcome.placed[0].span.path.endswith("dep.py")


def test_submodules_come_from_constructors_and_their_bases(predict):
    files = {
        "base.py": """
        class Base(nn.Module):
            def __init__(self, bias):
                super().__init__()
                self.heads = nn.ModuleDict({"out": nn.Linear(3, 3, bias=bias)})
        """
    }
    source = """
    from base import Base
    class Net(Base):
        def __init__(self):
            super().__init__(bias=False)
            self.register_buffer("shift", torch.ones(3))
        def forward(self, x, y):
            return self.heads["out"](y) + x * self.shift
    """
    inputs = "self.heads.out.weight y self.shift x"
    assert summary(predict(source, "Net.forward", files=files)) == [(inputs,)]
    assert summary(predict(source, "Net.forward", "2.4", files)) == [("y x",)]


def test_a_nested_function_takes_inputs_from_around_it(predict):
    source = "def make(w: Tensor):\n    def f(x):\n        return x.sin() @ w\n    return f"
    assert summary(predict(source, "make.f")) == [("x closure:w",)]


def test_dynamic_shapes_add_sizes_and_numbers(predict):
    source = "def f(x, y, n, gain):\n    return (x + y.sin()) * n * gain"
    args = {"x": TENSOR, "y": TENSOR, "n": 3, "gain": 0.5}
    new, old = (predict(source, torch=v, args=args, dynamic=True) for v in ("2.13", "2.4"))
    assert summary(new) == [("size:y[0] y x scalar:n scalar:gain",)]
    assert summary(old) == [("size:y[0] y x scalar:n",)]


FORTY = "".join(f"    if o.c{i}:\n        a, b = b, a + {i}\n" for i in range(40))
WIDE = "".join(f"    if o.c{i}: t{i % 9}.sin()\n" for i in range(40))
HARD = {
    "recursion": "def f(a, b):\n    return f(a, b) + b.sin()",
    "open recursion": "def f(a, b, n):\n    return f(b, a, n - 1) + f(a, b, n) if n else a @ b",
    "cases": f"def f({', '.join(f't{i}' for i in range(9))}, o):\n{WIDE}",
    "only raises": "def f(a: Tensor, b: Tensor):\n    raise ValueError(a, b)",
    "nested loops": "def f(a: Tensor, b: Tensor):\n"
    + "".join(f"{'    ' * i}for i{i} in range(30):\n" for i in range(1, 7))
    + f"{'    ' * 7}a.sin()\n    return b + 1",
}


@pytest.mark.parametrize("name", HARD)
def test_what_is_too_hard_ends_in_a_reason(predict, name):
    assert any(outcome.reason for outcome in predict(HARD[name]).outcomes)


@pytest.mark.parametrize(
    "body",
    [
        "    for i in range(10**12):\n        b = b + 1\n",
        "    i = 0\n    while i < 10**9:\n        b, i = b + 1, i + 1\n",
        "    k = 9 ** 9 ** 9 ** 9, 'x' * 10**12, [0] * 10**12, 1 << 10**12\n    b.sin()\n",
        "    b.sin(), a.sin()\n" + FORTY,
        "    b = b" + " + 1" * 990 + "\n",
        "    b = b" + ".sin()" * 990 + "\n",
        "    b = " + "(1 + " * 190 + "b" + ")" * 190 + "\n",
        "    if o.c: b.sin()\n" + "    elif o.d: b.cos()\n" * 990 + "    else: b.tan()\n",
    ],
    ids=["for", "while", "constants", "branches", "sum", "methods", "nesting", "elif"],
)
def test_large_code_within_the_limits_is_followed(predict, body):
    source = f"def f(a: Tensor, b: Tensor, o):\n{body}    return a + b"
    assert summary(predict(source)) == [("b a",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"torch": "1.13"}, "older than"),
        ({"torch": "new"}, "not a torch version"),
        ({"python": "three"}, "not a Python version"),
        ({"name": "g"}, "no function `g`"),
        ({"args": {"y": 1}}, "no parameter `y`"),
    ],
)
def test_bad_requests_name_the_cause(predict, options, message):
    with pytest.raises(ValueError, match=message):
        predict("def f(x): return x", **options)


def test_an_input_that_only_the_likeliest_path_leaves_out_is_not_surely_absent(
    predict, monkeypatch
):
    monkeypatch.setitem(entry._BUDGETS, Effort.FULL, (30_000, 5))
    tests = "".join(f"    if mode == {n}:\n        return a + b\n" for n in range(6))
    (outcome,) = predict(f"def f(a: Tensor, b: Tensor, mode: int):\n{tests}").outcomes
    assert outcome.inputs == () and "too many branches" in outcome.reason


def test_a_layer_whose_base_cannot_be_read_is_called_through_its_forward(predict):
    source = """
    from elsewhere import PreTrainedModel

    class Inner(PreTrainedModel):
        def forward(self, a, b):
            return b.sin() + a

    class Outer(nn.Module):
        def __init__(self):
            self.inner = Inner()

        def forward(self, a: Tensor, b: Tensor):
            return self.inner(a, b)
    """
    assert summary(predict(source, "Outer.forward")) == [("b a",)]


def test_a_tree_of_layers_of_unknown_depth_is_not_followed_to_the_end_of_the_budget(predict):
    source = """
        class Tree(nn.Module):
            def __init__(self, depth):
                super().__init__()
                self.left = Tree(depth - 1) if depth > 1 else nn.Identity()
                self.right = Tree(depth - 1) if depth > 1 else nn.Identity()
            def forward(self, x: Tensor, y: Tensor = None):
                return self.right(self.left(x.sin())) + (1 if y is None else y)
    """
    prediction = predict(source, "Tree.forward")
    assert not prediction.cut_short
    assert {each.order for each in prediction.outcomes} == {("x",), ("x", "y")}
    assert "depth that is not known" in " ".join(str(o.doubt) for o in prediction.outcomes)
