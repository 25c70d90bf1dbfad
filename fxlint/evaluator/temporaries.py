"""Variables that never outlive the block which assigns them, as `message` in a row of `if`s.

What such a variable holds on other paths is never read. To keep it would cost a condition for
each earlier assignment, each combined with all the later ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from fxlint.evaluator.scopes import bound_by
from fxlint.syntax import tree


def temporaries(function: tree.Function) -> set[str]:
    """Those that are assigned only by plain statements, and read only after one, in its block."""
    nodes = list(tree.walk(*function.body))
    spans: dict[str, list[tuple[int, int]]] = {}  # from such a statement to the end of its block
    starts: set[tree.Node] = set()
    for block in (each for node in nodes for each in _blocks(node)):
        for statement in block:
            match statement:
                case tree.Assign(targets=[tree.Name(id=name) as target], value=tree.Expr()):
                    spans.setdefault(name, []).append((statement.end, block[-1].end))
                    starts |= {statement, target}
    found = {name for name, each in spans.items() if _are_apart(sorted(each))}
    for node in (each for each in nodes if each not in starts):
        found.difference_update(bound_by(node))
        name = node.id if isinstance(node, tree.Name) else ""
        if name in found and not any(start <= node.start < end for start, end in spans[name]):
            found.remove(name)
    return found


def _blocks(node: tree.Node) -> Iterator[list[tree.Stmt]]:
    parts = (getattr(node, name, None) for name in ("body", "orelse", "final"))
    return (each for each in parts if isinstance(each, list))


def _are_apart(spans: list[tuple[int, int]]) -> bool:
    return all(end < start for (_, end), (start, _) in pairwise(spans))
