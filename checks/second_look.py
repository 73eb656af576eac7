"""Where a table may show its writes late, a fault counts only once a second look has seen it too."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from checks.findings import Finding, Key, Kind, Severity, Verdict
from checks.rows.differences import LETTERS

CATCHES_UP = timedelta(minutes=4)  # After a read has woken it. Under a tick, so that the next one counts.
_STAYS_AWAKE = timedelta(minutes=15)
_OF_LAG = {*LETTERS, Kind.COUNT_GAP, Kind.FRESHNESS_BROKEN}


@dataclass(frozen=True)
class Suspicion:
    """The first look at one kind of fault."""

    at: datetime
    keys: tuple[Key, ...] = ()
    since: datetime | None = None
    confirmed: bool = False


def lag_could_explain(verdict: Verdict) -> list[Finding]:
    return [f for f in verdict.findings if f.severity is Severity.FAILING and f.kind in _OF_LAG]


def after_look(
    before: Mapping[str, Suspicion], verdict: Verdict, now: datetime, *, is_current: bool, is_partial: bool
) -> dict[str, Suspicion]:
    """One check's, by kind. `is_current`: the table showed every write. `is_partial`: not all was read."""
    after = {kind: each for kind, each in before.items() if is_partial and kind not in verdict.covers}
    for finding in lag_could_explain(verdict):
        first, fresh = before.get(finding.kind), Suspicion(now, finding.keys, finding.since, is_current)
        if first is None or is_current or now < first.at:
            after[finding.kind] = fresh
        elif first.confirmed or now - first.at < CATCHES_UP:
            after[finding.kind] = first
        else:
            after[finding.kind] = replace(fresh, confirmed=_is_seen_again(first, finding, now))
    return after


def _is_seen_again(first: Suspicion, finding: Finding, now: datetime) -> bool:
    """Once it has slept again, only what the first look saw has had its time to show."""
    if now - first.at <= _STAYS_AWAKE:
        return True
    return not set(first.keys).isdisjoint(finding.keys) if finding.keys else finding.since == first.since
