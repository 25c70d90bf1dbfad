"""Advice for those who want a graph that stands alone."""

from __future__ import annotations

from fxlint.dynamo.target import Target
from fxlint.findings import Fix


def export_advice(target: Target, tensors: tuple[str, ...]) -> Fix | None:
    """How to export this function: its graph then takes the arguments as they are declared."""
    function = target.function
    if function.name.id == "<lambda>":
        return None
    params = [p for p in target.parameters if p.kind not in ("*", "**")]
    params = [p for p in params if p.default is None or p.name in tensors]
    leading = [p for p, q in zip(params, target.parameters, strict=False) if p is q]
    args = [p.name for p in leading if p.kind != "keyword-only"]
    keywords = [p.name for p in params if p.name not in args]
    passed = ", ".join([*args, *(f"{name}={name}" for name in keywords)])
    example = f"({', '.join(args)}{',' if len(args) == 1 else ''})"
    if keywords:
        example += f", {{{', '.join(f'{name!r}: {name}' for name in keywords)}}}".replace("'", '"')
    lines, module = [], "model"
    if not (target.owner and function.name.id == "forward"):
        callee = f"{'model.' if target.owner else ''}{function.name.id}"
        module = "Exported()"
        lines = [
            "class Exported(torch.nn.Module):",
            f"    def forward(self, {', '.join([*args, *keywords])}):",
            f"        return {callee}({passed})",
            "",
        ]
    lines += [f"graph = torch.export.export({module}, {example}).module()", f"graph({passed})"]
    title = "For a standalone graph, use `torch.export`, which keeps the signature"
    return Fix(title, safe=False, snippet="\n".join(lines))
