"""What the page takes from the run history: the latest runs, and a bounded number of charts."""

from dataclasses import dataclass, field
from datetime import datetime

from checks.runs import Lane, Run, RunStatus
from copywatch.context import Context
from copywatch.page.charts import Chart, run_charts
from copywatch.state.catalogue import State
from copywatch.state.runs import baseline_key
from copywatch.status.history import Period

TABLES_CHARTED = 30
_UNWELL_CHARTED = 200

Place = tuple[str, str | None]  # A job, and a table or None.


@dataclass
class RunDigest:
    state: State
    period: Period | None  # Without one, charts show the latest runs, however old.
    latest: dict[Place, Run] = field(default_factory=dict)  # Under None, the job's latest of any table.
    lanes: dict[Place, Lane] = field(default_factory=dict)  # Where each baseline is kept.
    failures: dict[Place, dict[str, datetime]] = field(default_factory=dict)  # Starts, by run.
    drawn: dict[Place, tuple[Chart, ...]] = field(default_factory=dict)
    left_out: bool = False

    def charts(self, job: str, table: str | None, *, is_urgent: bool) -> tuple[Chart, ...]:
        """First come, first served. Baselines are the largest records, so only those drawn are read."""
        place = job, table
        if place in self.lanes and place not in self.drawn:
            if len(self.drawn) >= (_UNWELL_CHARTED if is_urgent else TABLES_CHARTED):
                self.left_out = True
            else:
                self.drawn[place] = self._draw(job, table)
        return self.drawn.get(place, ())

    def _draw(self, job: str, table: str | None) -> tuple[Chart, ...]:
        measured = self.state.baselines.peek(baseline_key(job, self.lanes[job, table]))
        points = [point for point in measured.baseline.points if self._shows(point.at)] if measured else []
        failures = self.failures.get((job, None), {}) | self.failures.get((job, table), {})
        return tuple(run_charts(points, [at for at in failures.values() if self._shows(at)]))

    def _shows(self, at: datetime) -> bool:
        return self.period is None or self.period.overlaps(at, at)


def digest_runs(context: Context, period: Period | None = None) -> RunDigest:
    digest = RunDigest(context.state, period)
    # In a job with one table, a run that names none is that table's.
    only_table = {job.name: job.tables[0].name for job in context.config.jobs if len(job.tables) == 1}
    for job, history in digest.state.histories.items():
        for run in history.outcomes(context.now):
            table = run.table or only_table.get(job)
            for place in ((job, table), (job, None)):
                if not _hides_failure(run, digest.latest.get(place), place[1]):
                    digest.latest[place] = run
            if run.status is RunStatus.SUCCEEDED:
                digest.lanes[job, table] = table, run.lane[1]
            elif run.status is RunStatus.FAILED:
                digest.failures.setdefault((job, table), {})[run.run_id] = run.started_at
    return digest


def _hides_failure(run: Run, known: Run | None, table: str | None) -> bool:
    """A job's run has failed if any of its parts has, whichever part came last."""
    if known is None or known.status is not RunStatus.FAILED:
        return False
    return table is None and known.run_id == run.run_id and known.lane != run.lane
