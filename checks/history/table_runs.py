"""What successful runs say about their tables: skipped rows, and each run against its baseline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from checks.findings import Finding, Kind, Severity, Verdict
from checks.history.job_incident import as_past, is_recent
from checks.history.log import Entry, History, Mark
from checks.history.outages import table_of, title
from checks.jobs import JobSpec
from checks.performance.judgement import Baseline, judge_late_runs, judge_run
from checks.runs import LOG_LAG, WHOLE_JOB, Lane, Run, RunStatus
from checks.wording import counted

_WAIT_FOR_COUNTS = timedelta(hours=3)  # Fabric's REST API knows of a run well before its monitoring does.
_IDS_KEPT = 50
_NO_COUNTS = "Skipped rows are not judged: the run history gives no row counts."
_TWO_READS_AN_UPDATE = ("lakehouse", "cdc")
_SKIP_ADVICE = (
    "Later runs will not fetch these rows. Look for a value that the destination's type cannot hold, "
    "mend the column, then copy the rows again. If the job drops duplicates by design, set `deduplicates`."
)


@dataclass(frozen=True)
class Measured:
    """A baseline and the runs that are in it. One write keeps both, so no run is counted twice."""

    baseline: Baseline = field(default_factory=Baseline)
    recent: tuple[tuple[datetime, str], ...] = ()  # The start and id of the latest runs.

    def lacks(self, run: Run) -> bool:
        if len(self.recent) == _IDS_KEPT and run.started_at < self.recent[0][0]:
            return self.baseline.volume.has_room_for(run.started_at)
        return all(run.run_id != run_id for _, run_id in self.recent)


def own_successes(runs: Iterable[Run]) -> list[Run]:
    """Without a job's or an activity's record where its parts have their own: that would count twice."""
    runs = list(runs)
    in_parts: set[tuple[str, str | None]] = {(run.run_id, None) for run in runs if run.table or run.activity}
    in_parts.update((run.run_id, run.activity) for run in runs if run.table and run.activity)
    return [
        run
        for run in runs
        if run.status is RunStatus.SUCCEEDED and (run.table or (run.run_id, run.activity) not in in_parts)
    ]


def baseline_lane(run: Run, job: JobSpec) -> Lane:
    return table_of(run, job), run.lane[1]


def skipped_rows(runs: Iterable[Run], job: JobSpec) -> list[Finding]:
    """One finding for each run and table. A job's totals only speak where none of its parts does."""
    judged = ((run, judge_counts(run, job)) for run in runs if run.status is RunStatus.SUCCEEDED)
    found = [(run, finding) for run, finding in judged if finding]
    by_part = {(run.run_id, finding.severity) for run, finding in found if run.lane != WHOLE_JOB}
    return [f for run, f in found if run.lane != WHOLE_JOB or (run.run_id, f.severity) not in by_part]


def untold_skips(history: History, job: JobSpec, now: datetime) -> list[Finding]:
    """Marks the entries that it has dealt with."""
    entries = defaultdict(list)
    for entry in history.entries:
        entries[entry.run.run_id, table_of(entry.run, job)].append(entry)
    untold = []
    for finding in skipped_rows((entry.run for entry in history.entries), job):
        mark = Mark.NOTED if finding.severity is Severity.NOTE else Mark.SKIPPED
        same = entries[finding.run_id or "", finding.table]
        if is_recent(finding, now) and not any(mark in entry.marks for entry in same):
            untold.append(finding)
        for entry in same:
            entry.mark(mark)
    return untold


def unmeasured(history: History, job: JobSpec, now: datetime) -> dict[Lane, list[Entry]]:
    """The successful runs that are ready for their baselines."""
    successes = own_successes(entry.run for entry in history.entries)
    last_counted: dict[str | None, datetime] = {}
    for run in filter(_has_counts, successes):
        last_counted[table_of(run, job)] = last_counted[None] = run.started_at
    own = set(map(id, successes))
    loops = {entry.run.lane for entry in history.entries if entry.run.turns > 1}
    ready = defaultdict(list)
    for entry in history.entries:
        run = entry.run
        if Mark.MEASURED in entry.marks or id(run) not in own:
            continue
        if run.turns == 1 and run.lane in loops and now - run.last_seen < LOG_LAG:
            continue  # It may be only the first turn.
        counts_follow = last_counted.get(table_of(run, job), run.started_at) < run.started_at
        if not counts_follow or now - run.last_seen >= _WAIT_FOR_COUNTS:
            ready[baseline_lane(run, job)].append(entry)
    return ready


def measure(
    measured: Measured, entries: Sequence[Entry], job: JobSpec, now: datetime
) -> tuple[Measured, Verdict]:
    """What still stands after these runs. Warnings that they have also mended become notes."""
    runs = [entry.run for entry in entries if measured.lacks(entry.run)]
    baseline = measured.baseline
    late = sum(run.started_at < point.at for point in baseline.points[-1:] for run in runs)
    standing, past = judge_late_runs(baseline, runs[:late], job, table_of(entries[0].run, job))
    mended: set[Kind] = set()
    verdict = Verdict()
    for run in runs[late:]:
        verdict = judge_run(baseline, run, job, table_of(run, job))
        if verdict.covers:
            mended |= verdict.covers
            past += filter(verdict.clears, standing)
            standing = [finding for finding in standing if not verdict.clears(finding)]
        standing += verdict.findings
    for entry in entries:
        entry.mark(Mark.MEASURED)
        if entry.run.partitions:
            entry.run = replace(entry.run, partitions=())  # The bulk of a record, and needed no more.
    recent = sorted((*measured.recent, *((run.started_at, run.run_id) for run in runs)))[-_IDS_KEPT:]
    news = Verdict((*as_past(past, now), *standing), remarks=verdict.remarks)
    return Measured(baseline, tuple(recent)), news + Verdict.covering(mended, of_runs=True)


def count_remarks(runs: Iterable[Run]) -> tuple[str, ...]:
    successes = [run for run in runs if run.status is RunStatus.SUCCEEDED]
    judged = (r.rows_skipped is not None or None not in (r.rows_read, r.rows_written) for r in successes)
    return (_NO_COUNTS,) if successes and not any(judged) else ()


def _has_counts(run: Run) -> bool:
    return run.rows_read is not None or run.rows_written is not None


def judge_counts(run: Run, job: JobSpec) -> Finding | None:
    unwritten = run.unwritten
    if not (unwritten or run.rows_skipped or run.inconsistent):
        return None
    excuse = _excuse(run, job)
    lost = max(run.rows_skipped or 0, 0 if excuse else unwritten)
    counts = f"It read {run.rows_read:,} and wrote {run.rows_written:,}." if unwritten else ""
    severity, advice = Severity.FAILING, _SKIP_ADVICE
    if run.rows_skipped:
        what, cause = f"skipped {counted(lost)}", f"Fault tolerance left out rows that did not fit. {counts}"
    elif lost:
        what, cause = f"did not write {counted(lost)} that it read", counts
    elif run.inconsistent:
        what, cause = "left inconsistent data", "Its consistency verification found a difference."
    else:
        what, cause = f"read {counted(unwritten)} more than it wrote", f"{counts} {excuse}"
        severity, advice = Severity.NOTE, ""
    return Finding(
        kind=Kind.ROWS_SKIPPED,
        severity=severity,
        job=job.name,
        table=table_of(run, job),
        run_id=run.run_id,
        since=run.started_at,
        count=lost or (None if run.inconsistent else unwritten),
        summary=f"{title(run)} succeeded, but {what}.",
        cause=cause.strip(),
        advice=advice,
    )


def _excuse(run: Run, job: JobSpec) -> str | None:
    name = table_of(run, job)
    tables = [table for table in job.tables if name in (table.name, None)]
    if job.deduplicates or any(table.deduplicates for table in tables):
        return "The config declares that the job deduplicates."
    if any(word in (run.source_type or "").lower() for word in _TWO_READS_AN_UPDATE):
        return "This kind of source counts two reads for each update."
    return None
