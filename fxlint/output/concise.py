"""One line for each finding."""

from __future__ import annotations

from fxlint.engine.files import Sources
from fxlint.findings import Finding, Report
from fxlint.output.terminal import LEVELS, PLAIN, Style, place


def render(report: Report, sources: Sources, style: Style = PLAIN) -> str:
    return "".join(f"{line(finding, style)}\n" for finding in report.findings)


def line(finding: Finding, style: Style) -> str:
    level, text = LEVELS[finding.risk], finding.message
    if finding.orders and finding.notes:
        text += f": {_telling_note(finding)}"
    if finding.confirm:
        from fxlint.output.confirm import short

        text += f" [{short(finding)}]"
    where = style(place(finding.span, column=True), "strong")
    return f"{where}: {style(f'{level}[{finding.code}]', level)}: {style(text)}"


def _telling_note(finding: Finding) -> str:
    """The note that shows the inputs which are at fault, rather than releases that are fine."""
    telling = (note for note in finding.notes if "(" in note)
    return next(telling, finding.notes[0])
