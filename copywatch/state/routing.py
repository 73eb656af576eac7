"""Which channels hear of an incident, and which mute keeps it from them."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from checks.findings import Severity
from checks.incidents import Incident, Scope, Subject
from copywatch.config.jobs import JobConfig
from copywatch.config.model import Config
from copywatch.state.cases import Audience
from copywatch.state.mutes import Mute


class Routing:
    def __init__(self, config: Config, mutes: Sequence[Mute] = ()) -> None:
        self._config = config
        self._jobs = {job.name: job for job in config.jobs}
        self._mutes: dict[str | None, list[Mute]] = {}
        for mute in mutes:
            self._mutes.setdefault(mute.job, []).append(mute)

    def audience(self, incident: Incident) -> Audience:
        routed = self.channels_about(incident.subject)
        keen = (
            name
            for name, channel in self._config.channels.items()
            if name in routed and Severity(channel.min_severity).rank <= incident.severity.rank
        )
        pagers = (name for name, channel in self._config.channels.items() if channel.is_pager)
        return Audience(tuple(keen), self.mute(incident), tuple(pagers))

    def channels_of(self, job: JobConfig) -> tuple[str, ...]:
        return job.channel or self._default

    def channels_about(self, subject: Subject) -> set[str]:
        """Whatever the severity."""
        return {name for job in self._behind(subject) for name in self.channels_of(job)} or set(self._default)

    def owners(self, subject: Subject) -> list[str]:
        return list(dict.fromkeys(job.owner for job in self._behind(subject) if job.owner))

    def mute(self, incident: Incident) -> Mute | None:
        """An incident is muted while everything that it touches is. Of several mutes, the first to end."""
        if not self._mutes:
            return None
        found = []
        for place in self._places(incident):
            covering = [mute for mute in self._mutes.get(place.job, ()) if mute.covers(place)]
            if not covering:
                return None
            found.append(max(covering, key=lambda mute: mute.until))
        return min(found, key=lambda mute: mute.until, default=None)

    @cached_property
    def _default(self) -> tuple[str, ...]:
        claimed = {name for job in self._config.jobs for name in job.channel}
        channels = tuple(self._config.channels)
        return tuple(name for name in channels if name not in claimed) or channels

    def _behind(self, subject: Subject) -> list[JobConfig]:
        if subject.scope is not Scope.CONNECTION:
            return [self._jobs[subject.job]] if subject.job in self._jobs else []
        is_run_source = subject.connection not in self._config.connections
        jobs = self._config.jobs
        return [job for job in jobs if is_run_source or subject.connection in (job.source, job.destination)]

    def _places(self, incident: Incident) -> Iterable[Subject]:
        subject = incident.subject
        if subject.scope is Scope.TABLE:
            return [subject]
        if subject.scope is Scope.JOB:
            return (Subject(Scope.TABLE, subject.job, p.finding.table) for p in incident.problems)
        return (
            Subject(Scope.TABLE, job.name, table)
            for job in self._behind(subject)
            for table in [table.name for table in job.tables] or (None,)
        )
