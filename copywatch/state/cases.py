"""A subject's live record, and who is to be told what as it changes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import uuid4

from checks.incidents import Change, Incident, Reason, is_worse, muted, unmuted
from copywatch.state.mutes import Mute

# A channel that is down for weeks must not grow a record past the store's limit.
_ALERTS_KEPT = 20
_KEYS_KEPT = 11  # One more than a card names, so that it can tell when there are more.


@dataclass(frozen=True)
class Alert:
    """Something to tell, and the channels that have not been told yet."""

    id: str
    reason: Reason
    at: datetime
    incident: Incident  # As it stood then.
    channels: tuple[str, ...]
    told: bool = False  # Some channel has had it.


@dataclass(frozen=True)
class IncidentRecord:
    """All that is live about one subject. It is deleted once it is empty."""

    incident: Incident | None = None
    outbox: tuple[Alert, ...] = ()
    unfiled: tuple[Incident, ...] = ()  # Resolved, and not yet copied to the history.
    listeners: tuple[str, ...] = ()  # The channels that know of the incident, or have its opening waiting.
    before_mute: Incident | None = None  # What they know, while a mute keeps the rest from them.
    acknowledged_to: tuple[str, ...] = ()  # The pagers that know of its acknowledgement, or have it waiting.

    def or_none(self) -> "IncidentRecord | None":
        return self if self != IncidentRecord() else None


@dataclass(frozen=True)
class Audience:
    """Who should know of an incident as it stands, and the mute that keeps it from them."""

    channels: tuple[str, ...]
    mute: Mute | None = None
    pagers: tuple[str, ...] = ()  # All in the config, whether or not they should know.


AudienceOf = Callable[[Incident], Audience]


def after(case: IncidentRecord, change: Change, audience_of: AudienceOf, now: datetime) -> IncidentRecord:
    incident = change.incident
    if incident is None:
        return case
    if incident.resolved_at:
        case = _closed(case, change.reason or Reason.CLOSED, incident, audience_of(incident), now)
        return IncidentRecord(outbox=case.outbox, unfiled=(*case.unfiled, incident))
    if change.reason is None:
        return replace(case, incident=incident)
    known = case.before_mute or (case.incident and _slim(case.incident))
    return caught_up(replace(case, incident=incident, before_mute=known), audience_of(incident), now)


def caught_up(case: IncidentRecord, audience: Audience, now: datetime) -> IncidentRecord:
    """Queues what the audience does not know yet, unless a mute holds it back."""
    case = under(case, audience.mute, now)
    incident = case.incident
    if incident is None:
        return case
    if not audience.mute:
        case = _announced(case, incident, audience, now)
    paged = tuple(name for name in audience.pagers if name in case.listeners and incident.acknowledged_at)
    untold = (name for name in paged if name not in case.acknowledged_to)
    case = _queued(case, Reason.ACKNOWLEDGED, incident, untold, audience, now)
    return replace(case, acknowledged_to=paged)


def _announced(case: IncidentRecord, incident: Incident, audience: Audience, now: datetime) -> IncidentRecord:
    if case.before_mute and is_worse(incident, case.before_mute):
        aware = (name for name in audience.channels if name in case.listeners)
        case = _queued(case, Reason.WORSE, incident, aware, audience, now)
    unaware = tuple(name for name in audience.channels if name not in case.listeners)
    case = _queued(case, Reason.OPENED, incident, unaware, audience, now)
    return replace(case, listeners=case.listeners + unaware, before_mute=None)


def under(
    case: IncidentRecord, mute: Mute | None, now: datetime, *, lifted_by: str | None = None
) -> IncidentRecord:
    """Brings the incident's state and timeline in line with its mute, or the lack of one."""
    if case.incident is None:
        return case
    if mute is None:
        return replace(case, incident=unmuted(case.incident, now, lifted_by=lifted_by))
    incident = muted(case.incident, mute.until, mute.reason, now, mute.by)
    return replace(case, incident=incident, before_mute=case.before_mute or _slim(incident))


def readdressed(case: IncidentRecord, channels: tuple[str, ...], audience_of: AudienceOf) -> IncidentRecord:
    """Forgets channels that left the config. What nobody has heard is routed anew, or waits for a channel."""
    outbox, listeners = [], case.listeners
    for alert in case.outbox:
        remaining = tuple(name for name in alert.channels if name in channels)
        if alert.reason.for_pagers_only:
            remaining = tuple(name for name in remaining if name in audience_of(alert.incident).pagers)
        elif not remaining and not alert.told:
            audience = audience_of(alert.incident)
            remaining = audience.channels if channels else alert.channels
            if case.incident and case.incident.id == alert.incident.id:
                listeners = tuple(dict.fromkeys(listeners + remaining))
            else:  # It is over, and nothing might come to resolve the page.
                remaining = tuple(name for name in remaining if name not in audience.pagers)
        outbox.append(replace(alert, channels=remaining))
    return replace(case, outbox=_addressed(outbox), listeners=listeners)


def delivered(case: IncidentRecord, alert_ids: set[str], channel: str) -> IncidentRecord:
    outbox = (
        replace(_without(alert, {channel}), told=True) if alert.id in alert_ids else alert
        for alert in case.outbox
    )
    return replace(case, outbox=_addressed(outbox))


def up_to_date(case: IncidentRecord) -> list[Alert]:
    """An alert that has waited gives today's counts, unless that would hide how bad things were."""
    today = case.incident
    return [
        replace(alert, incident=_slim(today))
        if today and today.id == alert.incident.id and today.severity.rank >= alert.incident.severity.rank
        else alert
        for alert in case.outbox
    ]


def _closed(
    case: IncidentRecord, reason: Reason, incident: Incident, audience: Audience, now: datetime
) -> IncidentRecord:
    """Under a mute, a channel whose card of the opening never left hears nothing at all.

    A pager hears of every closing, since a trigger that seemed to fail may have arrived.
    """
    told = [name for name in case.listeners if name in audience.pagers or not reason.for_pagers_only]
    own = [alert for alert in case.outbox if alert.incident.id == incident.id]
    openings = (alert for alert in own if alert.reason is Reason.OPENED and audience.mute)
    unaware = {name for alert in openings for name in alert.channels if name in told}
    outbox = _addressed(_without(alert, unaware) if alert in own else alert for alert in case.outbox)
    aware = (name for name in told if name in audience.pagers or name not in unaware)
    return _queued(replace(case, outbox=outbox), reason, incident, aware, audience, now)


def _queued(
    case: IncidentRecord,
    reason: Reason,
    incident: Incident,
    channels: Iterable[str],
    audience: Audience,
    now: datetime,
) -> IncidentRecord:
    if not (names := tuple(channels)):
        return case
    outbox = (*case.outbox, Alert(uuid4().hex, reason, now, _slim(incident), names))
    return replace(case, outbox=_bounded(outbox, audience.pagers))


def _bounded(outbox: tuple[Alert, ...], pagers: tuple[str, ...]) -> tuple[Alert, ...]:
    """The first and the latest, and the closing that each pager may be waiting for."""
    paged = {next((a.incident.id for a in outbox if name in a.channels), None) for name in pagers}
    ends = outbox[:1] + outbox[1 - _ALERTS_KEPT :]
    kept = {alert.id for alert in ends}
    return tuple(a for a in outbox if a.id in kept or (a.reason.closes and a.incident.id in paged))


def _without(alert: Alert, channels: set[str]) -> Alert:
    return replace(alert, channels=tuple(name for name in alert.channels if name not in channels))


def _addressed(alerts: Iterable[Alert]) -> tuple[Alert, ...]:
    return tuple(alert for alert in alerts if alert.channels)


def _slim(incident: Incident) -> Incident:
    """Without what no message may hold."""
    problems = (
        replace(p, finding=replace(p.finding, keys=p.finding.keys[:_KEYS_KEPT], evidence={}))
        for p in incident.problems
    )
    return replace(incident, problems=tuple(problems))
