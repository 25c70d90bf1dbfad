import pytest
import torch

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="about machines with no GPU")


def test_functions_that_need_cuda(verdicts):
    source = """
        import torch

        def asserts(x, y):
            assert x.is_cuda and y.device.type == "cuda"
            return x - y.sin()

        def creates(x, y):
            return x - y[0].sin() + torch.ones(1, device="cuda")

        def moves(x, y):
            return y.cuda().sin() - x.to("cuda:0")

        def branches(x, y):
            z = torch.ones(1, device="cuda")
            return y.sin() - x if z.is_cuda else x.sin() - y

        class Block(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.lin = torch.nn.Linear(3, 3).cuda()

            def forward(self, x, y):
                return y.sin() + self.lin(x)

        def plain(x, y):
            return x - y.sin()
    """
    names = ["asserts", "creates", "moves", "branches", "Block.forward", "plain"]
    found = verdicts({"model.py": source}, dict.fromkeys(names, "x y"))
    assert found.pop("asserts").inputs == ("x", "y")
    for name, each in found.items():
        assert (each.verdict, each.fake_tensors) == ("confirmed", name != "plain"), (name, each)
        assert each.replay == "wrong-result"


def test_a_script_that_needs_cuda_to_import(verdicts):
    source = """
        import torch

        assert torch.cuda.is_available()
        device = torch.device("cuda")
        OFFSET = torch.zeros(5, device=device)
        layer = torch.nn.Linear(5, 5).to(device)

        def f(x, y):
            return x - y.sin() + OFFSET

        torch.compile(f, backend="eager")(layer(torch.ones(5).cuda()), torch.ones(5, device=device))
    """
    found = verdicts({"model.py": source}, {"f": "x y"})["f"]
    assert (found.verdict, found.arguments_from) == ("confirmed", "call-site"), found
    assert found.fake_tensors
