"""Two checks of one table at once, such as a worker's and `copywatch check`. The later reading wins.

Later is by the real clock, not by a pass's `now`, which `--now` sets and a long pass leaves behind. Only
what was recorded while a check ran can overtake it, so a clock that was once wrong does no lasting harm.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from checks.findings import Kind, Severity, Verdict
from copywatch.state.tables import TableState

# The fields of the state that are not named for the step that writes them.
_WRITTEN_BY = {"counts": "rows"}


class RaceGuard:
    """One check's look at a table. Make it before the first read."""

    def __init__(self, state: TableState) -> None:
        self._began = datetime.now(UTC)
        self._seen = state

    def overtaken(self, stored: TableState) -> set[str]:
        """The steps, and the kinds of finding, that a later reading has settled meanwhile."""
        before = self._seen.read_at
        return {name for name, at in stored.read_at.items() if at > self._began and at != before.get(name)}

    def standing(self, verdict: Verdict, stored: TableState) -> Verdict:
        """By kind, because the later check may have looked at less."""
        overtaken = self.overtaken(stored)
        findings = tuple(finding for finding in verdict.findings if finding.kind not in overtaken)
        return replace(verdict, findings=findings, covers=verdict.covers - overtaken)

    def memories(self, after: TableState, verdicts: dict[str, Verdict], stored: TableState) -> dict[str, Any]:
        """Where both checks have something to remember, the later does, unless this one's finding stands."""
        moot = {
            step
            for step in self.overtaken(stored) & verdicts.keys()
            if all(f.severity is Severity.NOTE for f in self.standing(verdicts[step], stored).findings)
        }
        return {
            name: memory
            for name, memory in vars(after).items()
            if memory != (seen := getattr(self._seen, name))
            and (_WRITTEN_BY.get(name, name) not in moot or getattr(stored, name) == seen)
        }

    def stamped(self, stored: TableState, steps: Iterable[str], verdict: Verdict) -> TableState:
        # A failure belongs to its step, and stands or falls with that step's report.
        kinds = {*verdict.covers, *(finding.kind for finding in verdict.findings)} - {Kind.CHECK_FAILED}
        settled = sorted({*steps, *map(str, kinds)} - self.overtaken(stored))
        return replace(stored, read_at=stored.read_at | dict.fromkeys(settled, self._began))
