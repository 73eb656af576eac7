"""What a check says."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

KEYS_SHOWN = 100

Key = tuple[int | str | None, ...]


def nulls_first(key: Key) -> list[tuple[bool, Any]]:
    """What to sort keys by."""
    return [(part is not None, part) for part in key]


class Severity(StrEnum):
    """From least to most severe."""

    NOTE = "note"
    WARNING = "warning"
    UNKNOWN = "unknown"
    FAILING = "failing"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


def worst(severities: Iterable[Severity]) -> Severity:
    return max(severities, key=_RANKS.__getitem__, default=Severity.NOTE)


class Kind(StrEnum):
    ROWS_MISSING = "rows_missing"
    ROWS_STALE = "rows_stale"
    ROWS_DUPLICATED = "rows_duplicated"
    VALUES_ALTERED = "values_altered"
    COUNT_GAP = "count_gap"
    ROWS_EXTRA = "rows_extra"
    WATERMARK_FUTURE = "watermark_future"
    WATERMARK_NULL = "watermark_null"
    WATERMARK_PRECISION = "watermark_precision"
    COLUMN_NOT_COPIED = "column_not_copied"
    COLUMN_REMOVED = "column_removed"
    TYPE_NARROWED = "type_narrowed"
    TYPE_LOSSY = "type_lossy"
    HEADROOM_LOW = "headroom_low"
    SCHEMA_CHANGED = "schema_changed"
    RUN_FAILED = "run_failed"
    ROWS_SKIPPED = "rows_skipped"
    RETRIED = "retried"
    REFRESH_DELAYED = "refresh_delayed"
    TIMEOUT_RISK = "timeout_risk"
    PARTITION_SKEW = "partition_skew"
    FRESHNESS_BROKEN = "freshness_broken"
    JOB_RISK = "job_risk"
    CHECK_FAILED = "check_failed"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that is wrong.

    `summary`, `cause` and `advice` go on cards, so they hold no key and no row value. Those belong in
    `keys` and `evidence`.
    """

    kind: Kind
    severity: Severity
    job: str | None
    table: str | None = None
    column: str | None = None
    run_id: str | None = None
    count: int | None = None
    keys: tuple[Key, ...] = ()
    summary: str
    cause: str = ""
    advice: str = ""
    reason: str | None = None  # The cause as one stable word, for programs.
    connection: str | None = None  # Set where the connection is at fault, not the table.
    since: datetime | None = None  # When it began, where that is earlier than the check.
    evidence: dict[str, Any] = field(default_factory=dict)  # JSON values only.


@dataclass(frozen=True)
class Event:
    """One line of an incident's timeline."""

    at: datetime
    text: str
    kind: Kind | None = None
    severity: Severity = Severity.NOTE
    run_id: str | None = None


@dataclass(frozen=True)
class Verdict:
    """The outcome of one or more checks. Verdicts add up with `+`."""

    findings: tuple[Finding, ...] = ()
    # Kinds that were looked for and would have been seen. Only these can be closed.
    covers: frozenset[Kind] = frozenset()
    # What was not judged, and why: too little history, rows that wait, a count never reported.
    remarks: tuple[str, ...] = ()
    # Every row that the source held before this time is proved to have arrived.
    whole_until: datetime | None = None
    # Two checks share some kinds. A kind named here is covered only for findings that name a run (True),
    # or only for those that name none (False).
    covers_only: frozenset[tuple[Kind, bool]] = frozenset()
    # A loss was let go because the config now declares it, not because it was mended.
    declared: bool = False

    @classmethod
    def covering(cls, kinds: Iterable[Kind], *, of_runs: bool) -> "Verdict":
        covers = frozenset(kinds)
        return cls(covers=covers, covers_only=frozenset((kind, of_runs) for kind in covers))

    def clears(self, finding: Finding) -> bool:
        sides = {of_runs for kind, of_runs in self.covers_only if kind is finding.kind}
        return finding.kind in self.covers and (not sides or (finding.run_id is not None) in sides)

    def __add__(self, other: "Verdict") -> "Verdict":
        return Verdict(
            self.findings + other.findings,
            self.covers | other.covers,
            self.remarks + other.remarks,
            self.whole_until or other.whole_until,
            self.covers_only | other.covers_only,
            self.declared or other.declared,
        )


class Unreadable(Exception):
    """A read failed, or its answer cannot be trusted. Becomes `check_failed`, so it holds no secret."""

    def __init__(
        self,
        cause: str,
        advice: str = "",
        *,
        connection: str | None = None,
        detail: str = "",
        files: Iterable[str] = (),
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.advice = advice
        self.files = list(files)
        self.connection = connection  # Set where nothing behind this connection can be read.
        self.detail = detail  # The engine's own message. It can quote a row, so it is for no channel or log.

    def finding(self, job: str | None = None, table: str | None = None) -> Finding:
        what = (
            f"Connection {self.connection} cannot be read" if self.connection else "The check could not run"
        )
        return Finding(
            kind=Kind.CHECK_FAILED,
            severity=Severity.UNKNOWN,
            job=job,
            table=table,
            connection=self.connection,
            summary=f"{what}.",
            cause=self.cause,
            advice=self.advice,
            evidence={name: fact for name, fact in (("detail", self.detail), ("files", self.files)) if fact},
        )
