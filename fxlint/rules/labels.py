"""What code calls its values. Where nothing is bound by name, that tells which is which."""

from __future__ import annotations

import re
from collections.abc import Sequence
from string import digits

from fxlint.syntax import tree

# After one of these methods it is still the same thing.
_SAME = frozenset(
    {"to", "cpu", "cuda", "float", "half", "long", "int", "bool", "type", "contiguous", "detach"}
    | {"clone", "squeeze", "unsqueeze", "transpose", "permute", "view", "reshape"}
)
# These say only what part a value plays in an export.
_FILLERS = frozenset(
    {"in", "input", "inputs", "out", "output", "outputs", "dummy", "test", "example", "fake"}
    | {"tensor"}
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


def is_renumbered(name: str, own: str, names: Sequence[str]) -> bool:
    """Whether `x1` may name `x0` only because the names count from another start."""
    return name.rstrip(digits) == own.rstrip(digits) and own[-1:].isdigit() and own not in names


def crossed(names: Sequence[str], labels: Sequence[str]) -> list[tuple[int, int]]:
    """For each name that is given to one value and fits another, the positions of the two."""
    found = []
    for given_to, (name, own) in enumerate(zip(names, labels, strict=False)):
        fits = _fitting(name, names, labels)
        if fits is None or fits == given_to or not own or is_renumbered(name, own, names):
            continue
        # A value may be several tensors, which moves those after it to later names.
        is_shifted = len(names) > len(labels) and fits < given_to
        # As where `(upscaled_masks, masks)` are named `masks` and `low_res_masks`.
        is_reworded = fits < len(names) and stem(name) <= stem(names[fits])
        if not (is_shifted or is_reworded):
            found.append((given_to, fits))
    return found


def _fitting(name: str, names: Sequence[str], labels: Sequence[str]) -> int | None:
    """The position of the one value that has this name, or else a telling one that is alike."""
    places = [at for at, each in enumerate(labels) if name and each == name]
    words = stem(name)
    is_telling = any(len(word) > 2 and not word[-1].isdigit() for word in words)
    if not places and is_telling and [*map(stem, names)].count(words) == 1:
        places = [at for at, each in enumerate(labels) if stem(each) == words]
    return places[0] if len(places) == 1 else None
