"""The rules. Each is one module, named after the rule, whose docstring is its page."""

from __future__ import annotations

from importlib import import_module

NAMES = {
    "FXL001": "inputs-reordered",
    "FXL002": "aliased-parameter",
    "FXL003": "order-changes-with-torch",
    "FXL004": "inputs-differ-from-signature",
    "FXL101": "graph-called-with-original-arguments",
    "FXL102": "input-position-assumed",
    "FXL103": "inputs-assumed-tensors",
    "FXL104": "placeholder-name-parsed",
    "FXL105": "inline-flag-ignored",
    "FXL106": "example-weights-frozen",
    "FXL107": "output-unwrapped",
    "FXL900": "unreadable-file",
    "FXL901": "unused-ignore",
}


def page(code: str) -> str:
    """A rule's page in Markdown. Its first line sums the rule up."""
    return (import_module(f"{__name__}.{NAMES[code].replace('-', '_')}").__doc__ or "").strip()
