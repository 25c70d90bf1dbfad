import fxlint
from fxlint.consumers.following import Following
from fxlint.consumers.outside import Outside

SOURCE = """
import torch

def unwrap(model):
    if hasattr(model, "module"):
        return unwrap(model.module)
    if hasattr(model, "ema"):
        return unwrap(model.ema)
    return model

class Net(torch.nn.Module):
    def __init__(self, inner):
        self.inner = inner

    def forward(self, a, b):
        return b.sin() + a

def prepare(inner):
    return torch.compile(Net(unwrap(inner)), backend=lambda gm, _: print(gm) or gm)
"""


def test_a_recursive_call_that_is_put_off_is_not_worked_out_for_ever(tmp_path, monkeypatch):
    run, names = Following.run_function, []

    def counted(self, function, call):
        names.append(function.node.name.id)
        if len(names) > 100:
            raise SystemExit("it does not end")
        return run(self, function, call)

    monkeypatch.setattr(Following, "run_function", counted)
    (tmp_path / "model.py").write_text(SOURCE)
    assert [finding.code for finding in fxlint.check([tmp_path]).findings] == ["FXL001"]
    assert "unwrap" in names


UNWRAPS = """
import torch

def unwrap(model):
    if hasattr(model, "ema"):
        return unwrap(model.ema)
    if hasattr(model, "module"):
        return unwrap(model.module)
    if hasattr(model, "_orig_mod"):
        return unwrap(model._orig_mod)
    return model

class Net(torch.nn.Module):
    def forward(self, a, b):
        return b.sin() + a

class Holder:
    def __init__(self, module):
        self.module = module

def known():
    return torch.compile(unwrap(Holder(Holder(Net()))))

def unknown(model):
    return torch.compile(unwrap(model))
"""


def test_recursion_goes_down_what_is_known_and_not_what_is_unknown(tmp_path, monkeypatch):
    run, depths = Following.run_function, []

    def counted(self, function, call):
        if call.args and isinstance(call.args[0], Outside) and call.args[0].open:
            depths.append(sum(each[0] is function for each in self._running))
        return run(self, function, call)

    monkeypatch.setattr(Following, "run_function", counted)
    (tmp_path / "model.py").write_text(UNWRAPS)
    known, unknown = fxlint.check([tmp_path], show_sites=True).sites
    assert known.subject.name == "Net.forward" and unknown.subject is None and unknown.reason
    assert max(depths) == 1
