"""Confirm findings in transformers' Llama from a training script, and from a pytest run."""

from __future__ import annotations

import os
from pathlib import Path

from benchmarks.accuracy.sites import install
from benchmarks.confirm.support import findings, release

SCRIPT = """\
import torch
from transformers import LlamaConfig, LlamaForCausalLM


def train(steps):
    sizes = dict(hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=4)
    model = LlamaForCausalLM(LlamaConfig(vocab_size=100, attn_implementation="eager", **sizes))
    optimiser = torch.optim.AdamW(model.parameters())
    tokens = torch.randint(100, (2, 9))
    for _ in range(steps):
        loss = model(tokens, attention_mask=torch.ones_like(tokens), labels=tokens).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        yield loss.item()


if __name__ == "__main__":
    print(list(train(5)))
"""
TEST = """\
from train import train


def test_the_loss_falls():
    first, *_, last = train(5)
    assert last < first
"""


def measure(python: str, folder: Path) -> bool:
    """The packages are installed for our Python, so `python` must be of the same version."""
    site = install(Path(__file__).parent)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(site), os.getenv("PYTHONPATH")]))
    (folder / "train.py").write_text(SCRIPT)
    (folder / "test_train.py").write_text(TEST)
    model = site / "transformers" / "models" / "llama" / "modeling_llama.py"
    torch = release(python)
    confirmed = []
    for command in ("python train.py", "pytest -q"):
        flags = ("--torch", torch, "--confirm", "--python", python, "--run", command)
        seen = {
            found["symbol"]: found["confirm"][0] for found in findings(folder, str(model), *flags)
        }
        for name, each in seen.items():
            details = each["replay"] or each["reason"]
            print(f"  {name}: {each['verdict']} ({each['arguments_from']}): {details}")
        count = sum(
            (e["verdict"], e["arguments_from"]) == ("confirmed", "run") for e in seen.values()
        )
        print(f"torch {torch}, --run {command!r}: {count} of {len(seen)} confirmed from its calls")
        confirmed.append(count)
    return all(confirmed)
