"""The last lines of a run: what was found, for which releases, and what can be fixed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from fxlint.engine.run import Run
from fxlint.output.terminal import LEVELS, Style, count, series


def render(run: Run, style: Style, preview: bool = False) -> str:
    return "".join(f"{line}\n" for line in _lines(run, style, preview))


def _lines(run: Run, style: Style, preview: bool) -> Iterator[str]:
    if run.fixed:
        done = "Would fix" if preview else "Fixed"
        yield f"{done} {count(len(run.fixed), 'finding')} in {count(len(run.changes), 'file')}."
    if any(finding.confirm for finding in run.fixed):
        from fxlint.output.confirm import fixed_lines

        yield from map(style, dict.fromkeys(fixed_lines(run.fixed)))
    if any(finding.confirm for finding in run.report.findings):
        from fxlint.output.confirm import summary

        yield style(summary(run.report.findings))

    risks = Counter(finding.risk for finding in run.report.findings)
    found = [style(count(risks[risk], name), name) for risk, name in LEVELS.items() if risks[risk]]
    verdict = (
        f"Found {series(found)}" if found else style("No findings", "" if run.errors else "good")
    )
    ignored = f" ({run.ignored:,} ignored)" if run.ignored else ""
    targets = style(series([str(each) for each in run.targets]))
    yield f"{verdict}{ignored} in {count(run.files, 'file')}, for {targets}."

    offers = [f"{run.fixable:,} with --fix"] if run.fixable else []
    if run.fixable_unsafely:
        offers.append(f"{run.fixable_unsafely:,}{' more' * bool(offers)} with --fix --unsafe-fixes")
    if offers and not (preview and run.fixed):
        yield f"Fixable: {', '.join(offers)}."
    if run.passed_over:
        more = f"{run.passed_over:,} more" if run.fixed else count(run.passed_over, "finding")
        yield f"Only what fails the run is fixed: add --fail-on low to fix {more}."
