"""A dead connection, as many workers see it: one incident, which only a lone later check can close."""

from checks.findings import Unreadable
from checks.incidents import Scope, Subject
from copywatch.config.jobs import JobConfig
from copywatch.context import Context
from copywatch.engines.pool import ReaderPool
from copywatch.service.planning import TICK, is_due
from copywatch.service.wiring import Service
from copywatch.watch.recording import TableOutcome, record_alive, record_dead


class ConnectionHealth:
    """One job's connections, as they stood when a worker began."""

    def __init__(self, service: Service, job: JobConfig) -> None:
        context = service.context()
        self._service = service
        self.configured = {name: context.config.connections[name] for name in job.connections}
        self._spared: dict[str, Unreadable] = {}
        self._probed: set[str] = set()
        for name in self.configured:
            if incident := context.state.incidents.current(Subject(Scope.CONNECTION, connection=name)):
                problem = incident.problems[0]
                if is_due(problem.last_seen, TICK, context.now):
                    self._probed.add(name)
                else:
                    self._spared[name] = Unreadable(problem.finding.cause, connection=name)
        self.alive = frozenset(self.configured.keys() - self._probed - self._spared.keys())
        # A probe runs alone, so no check from before the outage can still report after it.
        self.limits = {
            name: 1 if name in self._probed else connection.concurrency
            for name, connection in self.configured.items()
            if name not in self._spared and not connection.is_quiet(context.now)
        }

    def is_outdated_by(self, outcome: TableOutcome) -> bool:
        """Whether that check may have changed how they stand."""
        return bool(self._probed or outcome.lost - self._spared.keys())

    def spare_the_dead(self, pool: ReaderPool) -> None:
        """One that failed within the last tick is not tried again."""
        for failure in self._spared.values():
            pool.note(failure)

    def record(self, context: Context, outcome: TableOutcome, *, may_retry: bool) -> tuple[bool, set[str]]:
        """Returns whether to try again at once, and else the connections that were found dead.

        One that answered and then broke gets a second try, since a failover or a proxy can cut one session.
        """
        lost = outcome.lost - self._spared.keys()
        if may_retry and lost and lost <= outcome.reached:
            return True, set()
        # A success counts from when it began and a failure from when it ended, so the failure wins a race.
        record_alive(context, (outcome.reached & self._probed) - lost)
        record_dead(self._service.context(), outcome, lost)
        return False, lost
