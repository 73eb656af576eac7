"""A burst of alerts, as one piece of news for each incident."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from checks.findings import Finding
from checks.incidents import Incident, Problem, Reason, Subject
from copywatch.state.cases import Alert


@dataclass(frozen=True)
class Pointers:
    """Where a message sends its reader: to the status page, and to whoever owns the job."""

    status_url: str | None = None
    owners: Callable[[Subject], Sequence[str]] = lambda _: ()

    def link(self, incident: Incident) -> str | None:
        return self.status_url and f"{self.status_url}#incident-{incident.id}"


NO_POINTERS = Pointers()


@dataclass(frozen=True)
class News:
    alerts: tuple[Alert, ...]  # One incident's, oldest first.

    @property
    def incident(self) -> Incident:
        return self.alerts[-1].incident

    @property
    def reason(self) -> Reason:
        """Getting worse is an opening, to someone who has not heard of the incident."""
        latest = self.alerts[-1].reason
        return Reason.OPENED if latest is Reason.WORSE and self.unheard_of else latest

    @property
    def unheard_of(self) -> bool:
        return any(alert.reason is Reason.OPENED for alert in self.alerts)

    @property
    def findings(self) -> list[Finding]:
        return [problem.finding for problem in self.problems]

    @property
    def since(self) -> datetime:
        """Of the problem that leads the message."""
        return self.problems[0].since

    @property
    def problems(self) -> list[Problem]:
        """Worst first, of equals the newest, and once where a dead connection repeats itself."""
        problems = list(self.incident.problems)
        if self.reason.closes:
            # The last problem to be mended may be the least of an outage that nobody has heard about.
            problems += [p for alert in reversed(self.alerts[:-1]) for p in alert.incident.problems]
        problems.sort(key=lambda p: (-p.finding.severity.rank, -p.first_seen.timestamp()))
        distinct: dict[object, Problem] = {}
        for problem in problems:
            f = problem.finding
            distinct.setdefault((f.kind, f.connection or (f.table, f.column, f.run_id)), problem)
        return list(distinct.values())


def gather(alerts: Iterable[Alert]) -> list[News]:
    """What still needs someone comes first, and of that the worst and the largest."""
    by_incident: dict[object, list[Alert]] = defaultdict(list)
    for alert in alerts:
        by_incident[alert.incident.subject, alert.incident.id].append(alert)
    return sorted(
        (News(tuple(told)) for told in by_incident.values()),
        key=lambda news: (
            news.reason.closes,
            -news.incident.severity.rank,
            news.incident.subject.job is not None,
            -(news.findings[0].count or 0),
            news.incident.subject.title,
        ),
    )
