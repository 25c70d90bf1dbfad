"""`fxlint rule`."""

from __future__ import annotations

import sys
from argparse import Namespace

from fxlint.cli.console import Console
from fxlint.engine.errors import UsageError
from fxlint.engine.settings import expand_code
from fxlint.output.terminal import Style
from fxlint.rules import NAMES, page


def execute(arguments: Namespace, console: Console) -> int:
    style = console.style(sys.stdout)
    try:
        codes = expand_code(arguments.code) if arguments.code else None
    except ValueError as error:
        raise UsageError(str(error)) from None
    text = "\n".join(_page(code, style) for code in codes) if codes else _index(style)
    console.write(sys.stdout, text)
    return 0


def _index(style: Style) -> str:
    widest = max(map(len, NAMES.values()))
    rows = (
        f"{style(code, 'strong')}  {name:<{widest}}  {page(code).splitlines()[0]}\n"
        for code, name in NAMES.items()
    )
    hint = style("`fxlint rule CODE` shows a rule's page.", "faint")
    return f"{''.join(rows)}\n{hint}\n"


def _page(code: str, style: Style) -> str:
    """Markdown, with its headings and code picked out where there is colour."""
    lines, in_code = [], False
    for line in f"# {NAMES[code]} ({code})\n\n{page(code)}".split("\n"):
        fence = line.startswith("```")
        in_code ^= fence
        look = "faint" if fence else "strong" if line.startswith("#") and not in_code else ""
        lines.append(f"{style(line, look)}\n")
    return "".join(lines)
