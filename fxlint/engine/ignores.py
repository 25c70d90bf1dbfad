"""`# fxlint: ignore[FXL001] reason` comments: what they cover, and how to add one."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from fxlint.findings import Edit, Finding, Span
from fxlint.rules.unused_ignore import Ignore
from fxlint.syntax.scan import Scan, logical_lines, scan
from fxlint.syntax.source import Source

# A code without its brackets must not pass for a reason, and so turn every rule off.
_DIRECTIVE = re.compile(
    r"#\s*fxlint:\s*(?:(?P<misspelt>ignore[\w-]|ignore[\s:=(]+(?i:FXL)\d|disable|noqa|skip|off\b)"
    r"|ignore(?:\s*\[(?P<codes>[^\]#]*)\]?)?)[^#]*"
)


def find_ignores(source: Source) -> list[Ignore]:
    return list(_ignores(source, scan(source.text))) if "fxlint:" in source.text else []


def suppress(
    findings: Iterable[Finding], ignores: list[Ignore]
) -> tuple[list[Finding], dict[Ignore, set[str]]]:
    """The findings that no comment covers, and the codes that each comment suppressed."""
    kept = []
    used: dict[Ignore, set[str]] = {ignore: set() for ignore in ignores}
    for finding in findings:
        covering = [ignore for ignore in ignores if ignore.covers(finding)]
        for ignore in covering:
            used[ignore].add(finding.code)
        if not covering:
            kept.append(finding)
    return kept, used


def ignore_edit(source: Source, finding: Finding) -> Edit | None:
    """The edit that makes a comment cover a finding, if one can."""
    if finding.code in ("FXL900", "FXL901"):
        return None
    scanned = scan(source.text)
    for ignore in _ignores(source, scanned):
        if ignore.listing and finding.line in ignore.lines:
            return Edit(ignore.listing, ", ".join([*ignore.words, finding.code]))
    for number in range(finding.line, source.line_count + 1):
        end = source.offset(number, len(source.line(number)) + 1)
        # A comment cannot follow a backslash, or stand inside a string.
        if scanned.code[end - 1 : end] != "\\" and scanned.code[end : end + 1] != '"':
            start = end - len(source.line(number)) + len(source.line(number).rstrip())
            return Edit(source.span(start, end), f"  # fxlint: ignore[{finding.code}]")
    return None


def _ignores(source: Source, scanned: Scan) -> Iterator[Ignore]:
    statements = _statements(scanned.code)
    for comment_start, comment_end in scanned.comments:
        for match in _DIRECTIVE.finditer(source.text, comment_start, comment_end):
            # The statement that holds the comment; or for one on a line of its own, the next.
            index = bisect_left(statements, comment_start, key=lambda each: each[1])
            start, end = statements[index] if index < len(statements) else match.span()
            yield Ignore(
                span=source.span(match.start(), match.start() + len(match[0].rstrip())),
                lines=range(source.position(start)[0], source.position(end)[0] + 1),
                words=tuple((match["codes"] or "").replace(",", " ").split()),
                listing=None if match["codes"] is None else source.span(*match.span("codes")),
                removal=_removal(source, *match.span(), comment_end),
                misspelt=bool(match["misspelt"]),
            )


def _statements(code: str) -> list[tuple[int, int]]:
    """The start and end of each logical line; decorators count as part of their header."""
    statements: list[tuple[int, int]] = []
    decorated = False
    for _, start, end in logical_lines(code):
        statements.append((statements.pop()[0] if decorated else start, end))
        decorated = code[start] == "@"
    return statements


def _removal(source: Source, start: int, end: int, comment_end: int) -> Span:
    """The directive with the space before it; or its whole line, if it is alone there."""
    if end < comment_end:
        return source.span(start, end)
    before = source.text[source.text.rfind("\n", 0, start) + 1 : start]
    alone = not before.strip() and end < len(source.text)
    return source.span(start - len(before) + len(before.rstrip()), end + alone)
