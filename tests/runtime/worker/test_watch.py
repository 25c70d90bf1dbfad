"""Calls harvested from a `--run` command."""

import pytest

MODEL = """
    import torch
    from torch import nn

    SCALE = None

    def eager(x, y, hook=None):
        return x - y.sin()

    def inlined(x, y):
        return x - y.sin()

    def sometimes(x, mask=None):
        return x.cos() if mask is None else mask.float() * x

    def needs_global(x, y):
        return x - y.sin() * SCALE

    def step(param, grad):
        param.sub_(grad.sign().mul(param))

    def never(x, y):
        return x - y.sin()

    class Block(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, x, skip):
            return skip.cos() + self.inner(x)

    def make(weight):
        def nested(x, y):
            return x - y.sin() * weight
        return nested
"""
SCRIPT = """
    import os, threading, torch
    import model

    class Head(torch.nn.Module):
        def forward(self, x):
            return x * 2

    def outer(a, b):
        return model.inlined(a, b) + 1

    def main():
        class Local(Head):
            def __init__(self):
                super().__init__()
                self.lock, self.act = threading.Lock(), lambda t: t.relu()

            def forward(self, x):
                return self.act(super().forward(x))

        x, y = torch.ones(7, requires_grad=True) * 2, torch.ones(7)
        worker = threading.Thread(target=model.eager, args=(x, y, lambda: None))
        worker.start()
        worker.join()
        graphs = []
        torch.compile(outer, backend=lambda gm, inputs: graphs.append(gm) or gm.forward)(x, y)
        assert len(graphs) == 1
        for mask in (None, None, y > 0):
            model.sometimes(x, mask)
        model.SCALE = 3.0
        model.needs_global(x, y)
        model.Block(Local())(x, y)
        model.make(y + 1)(x, y)
        print("the last words")
        os._exit(3)

    if __name__ == "__main__":
        main()
"""
SEEN = {
    "eager": "x y",
    "inlined": "x y",
    "sometimes": "x mask",
    "needs_global": "x y",
    "Block.forward": "x skip",
    "make.nested": "x y",
}


@pytest.fixture(scope="module")
def run(verdicts):
    warnings = []
    files = {"model.py": MODEL, "train.py": SCRIPT}
    found = verdicts(files, {**SEEN, "never": "x y"}, warnings=warnings, run="python -u train.py")
    return found, warnings


@pytest.mark.parametrize("name", SEEN)
def test_calls_are_harvested_from_a_script(run, name):
    found = run[0][name]
    assert (found.verdict, found.arguments_from) == ("confirmed", "run"), found
    assert "x=float32[7]" in found.arguments


def test_a_function_that_was_not_called_is_guessed(run):
    assert run[0]["never"].arguments_from == "guess"


def test_a_failing_command_is_reported(run):
    assert run[1] == ["`python -u train.py` exited with status 3: the last words"]


def test_calls_are_harvested_from_pytest(verdicts):
    tests = """
        import torch
        import model

        class Tiny(torch.nn.Module):
            def forward(self, x):
                assert x.dim() == 1
                return x + 1

        def test_compiled():
            block = torch.compile(model.Block(Tiny()), backend="eager")
            assert block(torch.ones(6), torch.zeros(6)).tolist() == [3.0] * 6

        @torch.no_grad()
        def test_step():
            param = torch.nn.Parameter(torch.ones(6))
            model.step(param, torch.ones(6))
            assert param.tolist() == [0.0] * 6
    """
    warnings = []
    files = {"model.py": MODEL, "tests/test_model.py": tests}
    functions = {"Block.forward": "x skip", "step": "param grad"}
    found = verdicts(files, functions, warnings=warnings, run="python -m pytest -q tests")
    assert warnings == []
    assert [(c.verdict, c.arguments_from) for c in found.values()] == [
        ("confirmed", "run"),
        ("refuted", "run"),
    ]
