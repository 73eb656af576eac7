"""What one trial showed."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from checks.findings import Unreadable

_SELF_REFERENCE = re.compile(r" `copywatch doctor` [^.]*\.|, and run `copywatch doctor`")


class Level(StrEnum):
    """In the order of the page: what must be mended is last, next to the prompt."""

    OK = "ok"
    NOTE = "note"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class TrialResult:
    level: Level
    subject: str
    text: str
    advice: str = ""
    statements: tuple[str, ...] = ()  # SQL for an administrator. It is printed, never run.
    places: tuple[str, ...] = ()  # The tables that it holds for.


def failed(subject: str, failure: Unreadable) -> TrialResult:
    return TrialResult(
        Level.FAILED,
        subject,
        f"{failure.cause} {failure.detail}".strip(),
        _SELF_REFERENCE.sub("", failure.advice),
    )


def folded(results: list[TrialResult]) -> list[TrialResult]:
    """Tables that say the same share one result, which holds the statements for all of them."""
    groups: dict[TrialResult, list[TrialResult]] = {}
    for result in results:
        groups.setdefault(replace(result, statements=(), places=()), []).append(result)
    merged = (
        replace(
            wording,
            statements=tuple(dict.fromkeys(sql for result in group for sql in result.statements)),
            places=tuple(dict.fromkeys(place for result in group for place in result.places)),
        )
        for wording, group in groups.items()
    )
    return sorted(merged, key=lambda result: list(Level).index(result.level))
