"""Rough chances for tests that the source does not decide. They only rank a function's outcomes."""

from __future__ import annotations

import re
from collections.abc import Callable

from fxlint.dynamo.values import Const, Ext, Opaque, Value

LIKELY, EVEN, UNLIKELY = 0.85, 0.45, 0.15

# How much less likely an outcome is for each of these. Callers pass tensors for them to be used.
UNUSED_OPTIONAL, UNUSED_REQUIRED = 0.1, 0.6
BREAKS, NO_GRAPH, LOGS = 0.5, 0.1, 0.1

_FIRM = 0.98
_SPECIAL_SET_UP = re.compile(
    r"(?i)npu|xla|\bmps|xpu|hpu|rocm|flash|flex|deepspeed|fsdp|triton|xformers|apex|getenv"
    r"|environ|distributed|is_initialized|checkpointing|debug|onnx|autocast_enabled"
)
_RANKS = {0: 0.02, 1: 0.1, 2: 0.4, 3: 0.25, 4: 0.2, 5: 0.03}
_SIZES = {0: 0.01, 1: 0.12, 2: 0.1, 3: 0.2, 4: 0.1, 16: 0.2, 512: 0.27}


def of_text(text: str, otherwise: float) -> float:
    """Tests for special hardware, packages and modes mostly fail."""
    return min(otherwise, UNLIKELY) if _SPECIAL_SET_UP.search(text) else otherwise


def of(value: Value, holds: Callable[[object], object], otherwise: float = EVEN) -> float:
    """The chance that a test holds for a value, by its default or by what it measures."""
    if not isinstance(value, Opaque):
        return otherwise
    try:
        if value.usual:
            chance = _FIRM if value.firm else LIKELY
            return chance if holds(value.usual.value) else round(1 - chance, 2)
        if spread := {"rank": _RANKS, "size": _SIZES}.get(value.role):
            chance = sum(share for number, share in spread.items() if holds(number))
            return min(max(chance, 0.03), 0.97)
    except TypeError:
        pass
    return otherwise


def of_equality(value: Opaque, other: Value) -> float:
    if isinstance(other, Const):
        return of(value, lambda usual: usual == other.value, 0.4)
    if isinstance(other, Ext) and value.role == "dtype":
        return LIKELY if other.name in ("torch.float32", "torch.float") else UNLIKELY
    return 0.4 if isinstance(other, Ext) else LIKELY if value.role else 0.65
