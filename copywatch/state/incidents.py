"""Incidents and their pending alerts. The two share a record, so that one write keeps both or neither."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from checks.incidents import Incident, Observation, Subject, acknowledged, advance, noting, rewound
from checks.wording import suggestion
from copywatch.base.errors import BadRecord, UsageError
from copywatch.state.cases import (
    Alert,
    AudienceOf,
    IncidentRecord,
    after,
    caught_up,
    delivered,
    readdressed,
    under,
    up_to_date,
)
from copywatch.state.past import Past, past_key
from copywatch.state.records import Records
from copywatch.state.tables import AcceptanceNote


class IncidentBook:
    def __init__(
        self, cases: Records[IncidentRecord], history: Records[Incident], pasts: Records[Past]
    ) -> None:
        self.cases = cases
        self.history = history
        self.pasts = pasts

    def current(self, subject: Subject) -> Incident | None:
        case = self.cases.peek(subject.key)
        return case.incident if case else None

    def open(self) -> list[Incident]:
        found = [case.incident for _, case in self.cases.items() if case.incident]
        return sorted(found, key=lambda incident: (-incident.severity.rank, incident.opened_at, incident.id))

    def resolved(self) -> list[Incident]:
        """The latest first."""
        unfiled = {incident.id: incident for _, case in self.cases.items() for incident in case.unfiled}
        found = (unfiled | dict(self.history.items())).values()
        return sorted(found, key=lambda incident: incident.resolved_at or incident.opened_at, reverse=True)

    def find(self, typed: str) -> Incident:
        """An open or resolved incident, by its id or the start of it."""
        wanted = typed.strip().lower()
        known = {incident.id: incident for incident in self.open()}
        if wanted in known:
            return known[wanted]
        known |= {incident.id: incident for incident in self.resolved() if incident.id not in known}
        matches = [name for name in known if wanted and name.startswith(wanted)]
        if len(matches) == 1:
            return known[matches[0]]
        if matches:
            raise UsageError(f"Several incidents start with '{wanted}'. {suggestion('', matches)}")
        advice = suggestion(wanted[:100], known) or "This config's state holds none."
        raise UsageError(f"There is no incident '{typed[:100]}'. {advice}")

    def observe(
        self, seen: Observation, now: datetime, audience_of: AudienceOf, present: datetime | None = None
    ) -> Incident | None:
        """Returns the subject's open incident. `present` is the real time, which a long pass's `now` lags."""

        def observed(case: IncidentRecord) -> IncidentRecord:
            incident = case.incident and rewound(case.incident, now, present or max(now, datetime.now(UTC)))
            return after(case, advance(incident, seen, now), audience_of, now)

        case = self._change(seen.subject.key, observed)
        if case.unfiled:
            self._file(seen.subject.key, case.unfiled)
        return case.incident

    def note_acceptance(self, subject: Subject, note: AcceptanceNote) -> None:
        """Before the incident is closed, so that its summary finds the note."""
        self._remember(subject, lambda past: past.with_acceptance(note))

    def summarise(self, incident: Incident) -> None:
        self._remember(incident.subject, lambda past: past.with_incident(incident))

    def forget_old(self, now: datetime) -> None:
        for key, past in list(self.pasts.items()):
            if past.kept_at(now) != past:
                self.pasts.update(key, lambda stored: stored and stored.kept_at(now))

    def acknowledge(self, incident: Incident, now: datetime, by: str = "") -> bool:
        """False if it is no longer open."""

        def is_open(case: IncidentRecord) -> bool:
            return case.incident is not None and case.incident.id == incident.id

        def changed(case: IncidentRecord) -> IncidentRecord:
            return (
                replace(case, incident=case.incident and acknowledged(case.incident, now, by))
                if is_open(case)
                else case
            )

        return is_open(self._change(incident.subject.key, changed))

    def note(self, incident: Incident, at: datetime, text: str) -> None:
        """Adds a line to its timeline, unless it has closed."""

        def noted(case: IncidentRecord) -> IncidentRecord:
            if case.incident is None or case.incident.id != incident.id:
                return case
            return replace(case, incident=noting(case.incident, at, text))

        self._change(incident.subject.key, noted)

    def follow_mutes(self, audience_of: AudienceOf, now: datetime, *, lifted_by: str | None = None) -> None:
        """Marks the incidents that a mute has begun or ceased to cover. Telling is left to the next pass."""

        def marked(case: IncidentRecord) -> IncidentRecord:
            return (
                under(case, audience_of(case.incident).mute, now, lifted_by=lifted_by)
                if case.incident
                else case
            )

        self._change_all(marked)

    def pending(self, channel: str) -> list[Alert]:
        """What a channel has not been told. Each incident's alerts are in order."""
        alerts = (alert for _, case in self.cases.items() for alert in up_to_date(case))
        return [alert for alert in alerts if channel in alert.channels]

    def settle(
        self,
        channels: tuple[str, ...],
        audience_of: AudienceOf,
        watched: Callable[[Incident], bool],
        now: datetime,
    ) -> list[Alert]:
        """Finish what a crash, a mute or a change of channels left undone. Returns every pending alert."""

        def settled(case: IncidentRecord) -> IncidentRecord:
            case = readdressed(case, channels, audience_of)
            if case.incident and watched(case.incident):
                return caught_up(case, audience_of(case.incident), now)
            return case

        cases = self._change_all(settled)
        for key, case in cases.items():
            if case.unfiled:
                self._file(key, case.unfiled)
        return [alert for case in cases.values() for alert in up_to_date(case)]

    def mark_delivered(self, subject: Subject, alert_ids: set[str], channel: str) -> None:
        self._change(subject.key, lambda case: delivered(case, alert_ids, channel))

    def _change(self, key: str, change: Callable[[IncidentRecord], IncidentRecord]) -> IncidentRecord:
        return (
            self.cases.update(key, lambda case: change(case or IncidentRecord()).or_none())
            or IncidentRecord()
        )

    def _change_all(self, change: Callable[[IncidentRecord], IncidentRecord]) -> dict[str, IncidentRecord]:
        """Reads again only those that need a write."""
        cases = list(self.cases.items())
        return {key: case if change(case) == case else self._change(key, change) for key, case in cases}

    def _remember(self, subject: Subject, change: Callable[[Past], Past]) -> None:
        key = past_key(subject.job, subject.table, subject.connection)
        with suppress(BadRecord):  # It must hold up no alert. `history` and `doctor` tell of the damage.
            self.pasts.update(key, lambda past: change(past or Past()))

    def _file(self, key: str, resolved: tuple[Incident, ...]) -> None:
        for incident in resolved:
            self.history.put(incident.id, incident)
            self.summarise(incident)
        self._change(key, lambda c: replace(c, unfiled=tuple(i for i in c.unfiled if i not in resolved)))
