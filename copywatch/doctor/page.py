"""The results as a page."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console

from checks.wording import counted
from copywatch.base.trials import Level, TrialResult
from copywatch.reports.plain import first_few
from copywatch.reports.terminal import MARGIN, STYLES, TerminalPage

_NAMES = 5


def print_results(results: Sequence[TrialResult]) -> None:
    page = TerminalPage(Console())
    for place, result in enumerate(results):
        if place and result.level in (Level.WARNING, Level.FAILED):
            page.gap()
        page.graded(result.level, f"{result.subject}  {result.text}")
        page.detail("Where", first_few(result.places, _NAMES))
        page.detail("Next", result.advice)
        for statement in result.statements:
            page.statement(statement)
    page.gap()
    _verdict(page, results)
    page.print()


def _verdict(page: TerminalPage, results: Sequence[TrialResult]) -> None:
    levels = Counter(result.level for result in results)
    warnings = f", with {counted(levels[Level.WARNING], 'warning')}" if levels[Level.WARNING] else ""
    if levels[Level.FAILED]:
        text = f"{counted(levels[Level.FAILED], 'fault')} to mend{warnings}. Then run copywatch doctor again."
        page.line("NOT READY ", text, STYLES[Level.FAILED])
    else:
        page.line(
            "READY".ljust(len(MARGIN)), f"Nothing failed{warnings}. Next: copywatch check", STYLES[Level.OK]
        )
