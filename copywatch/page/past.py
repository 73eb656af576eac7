"""Incidents that are over, told as such: what they held, how long they lasted, and how they ended."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from checks.findings import Kind
from checks.incidents import Resolution
from checks.wording import counted
from copywatch.page.status import Status
from copywatch.state.past import IncidentSummary

KIND_NAMES = {
    Kind.ROWS_MISSING: "missing rows",
    Kind.ROWS_STALE: "stale rows",
    Kind.ROWS_DUPLICATED: "duplicated rows",
    Kind.VALUES_ALTERED: "altered values",
    Kind.COUNT_GAP: "a gap in the counts",
    Kind.ROWS_EXTRA: "surplus rows",
    Kind.WATERMARK_FUTURE: "a watermark in the future",
    Kind.WATERMARK_NULL: "NULL watermarks",
    Kind.WATERMARK_PRECISION: "a coarse watermark",
    Kind.COLUMN_NOT_COPIED: "a column not copied",
    Kind.COLUMN_REMOVED: "a removed column",
    Kind.TYPE_NARROWED: "a type too narrow",
    Kind.TYPE_LOSSY: "a lossy type",
    Kind.HEADROOM_LOW: "little headroom",
    Kind.SCHEMA_CHANGED: "a schema change",
    Kind.RUN_FAILED: "a failed run",
    Kind.ROWS_SKIPPED: "skipped rows",
    Kind.RETRIED: "retries",
    Kind.REFRESH_DELAYED: "a delayed refresh",
    Kind.TIMEOUT_RISK: "a risk of timing out",
    Kind.PARTITION_SKEW: "skewed partitions",
    Kind.FRESHNESS_BROKEN: "a broken contract",
    Kind.JOB_RISK: "a risky setting",
    Kind.CHECK_FAILED: "a check that could not run",
}
_ENDINGS = {
    Resolution.MENDED: "",
    Resolution.ACCEPTED: "Accepted, with no repair.",
    Resolution.EXPIRED: "It expired, and no repair was seen.",
    Resolution.REMOVED: "It left the config, and no repair was seen.",
}


@dataclass(frozen=True)
class PastIncident:
    summary: IncidentSummary
    status: Status
    lasted: timedelta
    held: str
    ending: str  # Empty where it was mended.


def past_incidents(summaries: Iterable[IncidentSummary]) -> list[PastIncident]:
    """The last to end comes first."""
    ended = ((each.resolved_at, each) for each in summaries if each.resolved_at)
    return [_told(each, at - each.opened_at) for at, each in sorted(ended, key=lambda p: p[0], reverse=True)]


def _told(summary: IncidentSummary, lasted: timedelta) -> PastIncident:
    resolution = summary.resolution or Resolution.MENDED
    *others, last = [KIND_NAMES[kind] for kind in summary.kinds]
    held = f"Had {', '.join(others)} and {last}" if others else f"Had {last}"
    held += f": {counted(summary.worst_count)} at worst." if summary.worst_count else "."
    ending = _ENDINGS[resolution]
    if note := summary.acceptance:
        ending = f"Accepted by {note.by}, with no repair" + (f": {note.reason}" if note.reason else ".")
    return PastIncident(summary, Status[resolution.name], max(lasted, timedelta()), held, ending)
