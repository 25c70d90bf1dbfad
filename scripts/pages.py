"""Write the parts of the manual that come from the code: python scripts/pages.py"""

from __future__ import annotations

import html
import re
import subprocess
import sys
from pathlib import Path

from fxlint.dynamo.profiles import RELEASES, UNSUPPORTED, Behaviour, describe_releases, mask_of

ROOT = Path(__file__).parents[1]
COLOURS = {"31": "#f47067", "32": "#6bc46d", "33": "#e3b341", "34": "#6cb6ff", "36": "#56d4dd"}


def fxlint(*arguments: str) -> str:
    command = [sys.executable, "-m", "fxlint", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout


def picture(*arguments: str) -> str:
    """A command and its coloured output, as an SVG terminal."""
    lines = [f"$ fxlint {' '.join(arguments)}", *fxlint(*arguments, "--color=always").splitlines()]
    rows = []
    for number, line in enumerate(lines):
        spans = []
        for codes, text in re.findall(r"(?:\x1b\[([\d;]+)m|^)([^\x1b]+)", line):
            styles = codes.split(";")
            colour = next((COLOURS[each] for each in styles if each in COLOURS), None)
            fill = colour or ("#909dab" if "2" in styles else "#e6edf3")
            bold = ' font-weight="bold"' * ("1" in styles)
            spans.append(f'<tspan fill="{fill}"{bold}>{html.escape(text)}</tspan>')
        rows.append(
            f'<text x="16" y="{28 + 19 * number}" xml:space="preserve">{"".join(spans)}</text>'
        )
    width = 32 + 8.5 * max(len(re.sub(r"\x1b\[[\d;]+m", "", line)) for line in lines)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" '
            f'height="{28 + 19 * len(lines)}" font-family="monospace" font-size="14">',
            '<rect width="100%" height="100%" rx="8" fill="#1c2128"/>',
            *rows,
            "</svg>\n",
        ]
    )


def behaviours() -> str:
    rows = [f"| {each.meaning} | {describe_releases(each.releases)} |" for each in Behaviour]
    return "\n".join(["| Behaviour | torch |", "|---|---|", *rows])


def unsupported() -> str:
    groups: dict[int, list[str]] = {}
    for name, mask in UNSUPPORTED.items():
        name = name if " " in name else f"`{name.removeprefix('builtins.')}`"
        groups.setdefault(mask, []).append(name)
    rows = [
        f"| {describe_releases(r for r in RELEASES if mask & mask_of([r]))} | {', '.join(names)} |"
        for mask, names in sorted(groups.items())
    ]
    return "\n".join(["| torch | Also breaks the graph |", "|---|---|", *rows])


def pages() -> dict[Path, str]:
    order = ROOT / "docs/input-order.md"
    text = order.read_text()
    for table in (behaviours(), unsupported()):
        heading = re.escape(table.partition("\n")[0])
        before, after = re.split(rf"{heading}(?:\n\|.*)*", text)
        text = before + table + after
    return {
        order: text,
        ROOT / "docs/rules.md": fxlint("rule", "--all"),
        ROOT / "docs/explain.svg": picture("explain", "fixtures/demo/model.py::convolve"),
    }


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page)
