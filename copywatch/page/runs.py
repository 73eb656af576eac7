"""What the page takes from the run history: the latest runs, and a bounded number of charts."""

from dataclasses import dataclass, field

from checks.runs import Lane, Run, RunStatus
from copywatch.context import Context
from copywatch.page.charts import Chart, run_charts
from copywatch.state.catalogue import State
from copywatch.state.runs import baseline_key

TABLES_CHARTED = 30

Place = tuple[str, str | None]  # A job, and a table or None.


@dataclass
class RunDigest:
    state: State
    latest: dict[Place, Run] = field(default_factory=dict)  # Under None, the job's latest of any table.
    lanes: dict[Place, Lane] = field(default_factory=dict)  # Where each baseline is kept.
    drawn: dict[Place, tuple[Chart, ...]] = field(default_factory=dict)
    left_out: bool = False

    def charts(self, job: str, table: str | None) -> tuple[Chart, ...]:
        """First come, first served. Baselines are the largest records, so only those drawn are read."""
        place = job, table
        if place in self.lanes and place not in self.drawn:
            if len(self.drawn) == TABLES_CHARTED:
                self.left_out = True
            else:
                measured = self.state.baselines.peek(baseline_key(job, self.lanes[place]))
                self.drawn[place] = tuple(run_charts(measured.baseline.points)) if measured else ()
        return self.drawn.get(place, ())


def digest_runs(context: Context) -> RunDigest:
    digest = RunDigest(context.state)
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
    return digest


def _hides_failure(run: Run, known: Run | None, table: str | None) -> bool:
    """A job's run has failed if any of its parts has, whichever part came last."""
    if known is None or known.status is not RunStatus.FAILED:
        return False
    return table is None and known.run_id == run.run_id and known.lane != run.lane
