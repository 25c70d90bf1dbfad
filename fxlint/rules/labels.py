"""What code calls its values. Where nothing is bound by name, that tells which is which."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fxlint.syntax import tree

# After one of these methods it is still the same thing.
_SAME = frozenset(
    {"to", "cpu", "cuda", "float", "half", "long", "int", "bool", "type", "contiguous", "detach"}
    | {"clone", "squeeze", "unsqueeze", "transpose", "permute", "view", "reshape"}
)
# These say only what part a value plays in an export.
_FILLERS = frozenset(
    {"in", "input", "inputs", "out", "output", "outputs", "dummy", "test", "example", "fake"}
    | {"new", "next", "tensor"}
)


def label(node: tree.Node) -> str:
    """The `mask` of `mask`, `self.mask[0]`, `batch["mask"]` or `mask.cpu()`; else nothing."""
    match node:
        case tree.Name(id=name):
            return name
        case tree.Subscript(index=tree.Constant(value=str(key))):
            return key
        case tree.Subscript(value=whole) | tree.Attribute(value=whole, attr="data" | "T"):
            return label(whole)
        case tree.Attribute(attr=name):
            return name
        case tree.Call(func=tree.Attribute(value=whole, attr=method)) if method in _SAME:
            return label(whole)
    return ""


def stem(name: str) -> frozenset[str]:
    """The words that tell a name from others: `dummy_mask` and `mask_in` have the same."""
    words = re.findall(r"[^\W_]+", name.lower())
    return frozenset([word for word in words if word not in _FILLERS] or words[-1:])


def crossed(names: Sequence[str], labels: Sequence[str]) -> list[tuple[int, int]]:
    """The position of each name that fits one value and is given to another, with the former's."""
    given, own = [*map(stem, names)], [*map(stem, labels)]
    found = []
    for at, (name, here) in enumerate(zip(given, own, strict=False)):
        fitting = [place for place, each in enumerate(labels) if each == names[at]]
        if not fitting and given.count(name) == 1:
            fitting = [place for place, each in enumerate(own) if each == name]
        if not name or len(fitting) != 1 or fitting == [at]:
            continue
        [place] = fitting
        # A value may be several tensors, which moves those after it to later names.
        is_shifted = len(names) > len(labels) and place < at
        # As where `(upscaled_masks, masks)` are named `masks` and `low_res_masks`.
        is_reworded = name <= here and place < len(given) and own[place] <= given[place]
        if (here or len(names) == len(labels)) and not is_shifted and not is_reworded:
            found.append((at, place))
    return found
