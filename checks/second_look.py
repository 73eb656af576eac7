"""Where a table may show its writes late, a fault counts only once a second look has seen it too."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from checks.findings import Finding, Key, Kind, Severity, Unreadable, Verdict
from checks.rows.differences import LETTERS
from checks.wording import duration

CATCHES_UP = timedelta(minutes=4)  # After a read has woken it. Under a tick, so that the next one counts.
_STAYS_AWAKE = timedelta(minutes=15)
_MOST_LOOKS = 3  # Checks that are far apart may each find it asleep, and confirm nothing for ever.
_OF_LAG = {*LETTERS, Kind.COUNT_GAP, Kind.FRESHNESS_BROKEN}


@dataclass(frozen=True)
class Suspicion:
    """The first look at one kind of fault."""

    at: datetime
    keys: tuple[Key, ...] = ()
    since: datetime | None = None
    confirmed: bool = False
    looks: int = 1  # In a row, that saw a fault and could not confirm it.


def lag_could_explain(verdict: Verdict) -> list[Finding]:
    return [f for f in verdict.findings if f.severity is Severity.FAILING and f.kind in _OF_LAG]


def after_look(
    before: Mapping[str, Suspicion], verdict: Verdict, now: datetime, *, is_current: bool, is_partial: bool
) -> dict[str, Suspicion]:
    """One check's, by kind. `is_current`: the table showed every write. `is_partial`: not all was read."""
    after = {kind: each for kind, each in before.items() if is_partial and kind not in verdict.covers}
    doubts = (each for each in before.values() if not each.confirmed)
    looks = max((each.looks + (now - each.at >= CATCHES_UP) for each in doubts), default=1)
    for finding in lag_could_explain(verdict):
        first = before.get(finding.kind)
        fresh = Suspicion(now, finding.keys, finding.since, is_current, looks)
        if first is None or is_current or now < first.at:
            after[finding.kind] = fresh
        elif now - first.at < CATCHES_UP:
            after[finding.kind] = first
        else:
            after[finding.kind] = replace(fresh, confirmed=_is_seen_again(first, finding, now))
    return after


def without_doubted(verdict: Verdict, doubted: list[Finding]) -> Verdict:
    """What holds however late the table is. The doubted kinds are neither reported nor closed."""
    return replace(
        verdict,
        findings=tuple(finding for finding in verdict.findings if finding not in doubted),
        covers=verdict.covers - {finding.kind for finding in doubted},
        remarks=(*verdict.remarks, awaited(doubted[0])),
        whole_until=None,
    )


def awaited(doubted: Finding) -> str:
    return (
        f"Not confirmed yet: {doubted.summary} A Lakehouse's SQL endpoint can be behind, "
        f"so it takes another check in {duration(CATCHES_UP)} or more."
    )


def never_confirmed(suspicions: Mapping[str, Suspicion]) -> Unreadable | None:
    if all(each.confirmed or each.looks < _MOST_LOOKS for each in suspicions.values()):
        return None
    return Unreadable(
        f"{_MOST_LOOKS} or more checks in a row saw a fault that the lag of a Lakehouse's SQL endpoint "
        "could explain. It slept between them, so none could confirm the fault or rule it out.",
        "Check again within 4 to 15 minutes. To end this, read the table in OneLake, or let copywatch "
        "refresh the endpoint, which takes a `fabric` run source and the Contributor role.",
    )


def _is_seen_again(first: Suspicion, finding: Finding, now: datetime) -> bool:
    """Once it has slept again, only what the first look saw has had its time to show."""
    if now - first.at <= _STAYS_AWAKE:
        return True
    return not set(first.keys).isdisjoint(finding.keys) if finding.keys else finding.since == first.since
