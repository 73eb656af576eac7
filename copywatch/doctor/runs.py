"""Tries each run source, and looks for a run of each job."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from checks.findings import Unreadable
from checks.runs import Run, RunStatus
from checks.wording import duration, suggestion
from copywatch.azure.entra import FABRIC_SCOPE, KUSTO_SCOPE, LOG_ANALYTICS_SCOPE
from copywatch.azure.fabric_api import FabricApi, api_path
from copywatch.azure.identity import identity
from copywatch.base.trials import Level, TrialResult, failed
from copywatch.config.jobs import JobConfig
from copywatch.config.runs import EventhouseRuns, FabricRuns, FileRuns, LogAnalyticsRuns, RunSourceConfig
from copywatch.context import Context
from copywatch.runs.intake import runs_by_job
from copywatch.runs.kql import PAGE_ROWS, time_literal
from copywatch.runs.polling import poll_sources, probe_sources
from copywatch.runs.source import LOOK_BACK

_SCOPES = {"fabric": FABRIC_SCOPE, "eventhouse": KUSTO_SCOPE, "log_analytics": LOG_ANALYTICS_SCOPE}
# The columns that hold a row's time and its job's name.
_LOG_COLUMNS = {
    "CopyJobActivityRunDetailsLogs": ("Timestamp", "ItemName"),
    "FabricItemsOperations": ("TimeGenerated", "ItemName"),
    "ADFActivityRun": ("TimeGenerated", "PipelineName"),
}
_ANYONE = "copywatch's identity"


def run_results(context: Context, jobs: Sequence[JobConfig]) -> Iterator[TrialResult]:
    if not context.config.runs:
        text = "No run source is set, so failed runs, retries and skipped rows are not seen."
        yield TrialResult(Level.NOTE, "runs", text, "Add one under `runs`.")
        return
    seen: list[Run] = []
    complete = True
    for config, probe in zip(context.config.runs, probe_sources(context), strict=True):
        error = probe.error
        # A workspace that holds none of the jobs fails its probe, and then its names help the most.
        if error is None or (isinstance(config, FabricRuns) and "`item_id`" in error.advice):
            try:
                seen += _sightings(context, config)
            except Unreadable as failure:
                error, complete = failure, False
        else:
            complete = False
        yield (
            _refused(probe.source, config, error)
            if error
            else TrialResult(Level.OK, probe.source, probe.seen)
        )
    if complete:
        yield from _unseen(context, jobs, seen)


def _refused(subject: str, config: RunSourceConfig, failure: Unreadable) -> TrialResult:
    result = failed(subject, failure)
    if _ANYONE not in result.advice:
        return result
    return replace(result, advice=result.advice.replace(_ANYONE, identity(_SCOPES[config.type]).described))


def _unseen(context: Context, jobs: Sequence[JobConfig], seen: list[Run]) -> Iterator[TrialResult]:
    found = runs_by_job(seen, context.config.jobs)
    others = sorted({run.job for run in seen} - {run.job for runs in found.values() for run in runs})
    for job in jobs:
        if job.name in found:
            continue
        nearest = suggestion(job.name, others)
        advice = "Runs match on `item_id`, else on the job's name. Check both, and that the job has run."
        text = f"No run was found. Logs are searched {duration(LOOK_BACK)} back."
        yield TrialResult(
            Level.WARNING, "runs", text, f"{nearest} {advice}".strip(), places=(f"job {job.name}",)
        )


def _sightings(context: Context, config: RunSourceConfig) -> list[Run]:
    """Runs of which only the job's name and id count. They are of any job, so that a near name shows."""
    if isinstance(config, FabricRuns):
        names = list(_in_workspace(config, context))
    elif isinstance(config, FileRuns) or (not isinstance(config, EventhouseRuns) and config.query):
        [poll] = poll_sources(replace(context, config=context.config.model_copy(update={"runs": (config,)})))
        if poll.error:
            raise poll.error
        names = list({(run.job, run.item_id) for run in poll.runs})
    else:
        names = _in_log(config, context)
    return [_sighting(name, item_id, context) for name, item_id in names]


def _sighting(name: str, item_id: str | None, context: Context) -> Run:
    return Run(job=name, item_id=item_id, run_id="", status=RunStatus.SUCCEEDED, started_at=context.now)


def _in_workspace(config: FabricRuns, context: Context) -> Iterator[tuple[str, str | None]]:
    """Each job's item if it has run, and every other Copy Job and pipeline."""
    with closing(FabricApi(config.endpoint)) as api:
        for item in api.items(config.workspace_id):
            if item.get("type") not in ("CopyJob", "DataPipeline"):
                continue
            name, item_id = item["displayName"], item["id"]
            watched = runs_by_job([_sighting(name, item_id, context)], context.config.jobs)
            runs = api_path("workspaces", config.workspace_id, "items", item_id, "jobs", "instances")
            if not watched or next(api.pages(runs), None):
                yield name, item_id


def _in_log(config: EventhouseRuns | LogAnalyticsRuns, context: Context) -> list[tuple[str, str | None]]:
    if isinstance(config, EventhouseRuns):
        from copywatch.runs.eventhouse import eventhouse_source

        source = eventhouse_source(config)
    else:
        from copywatch.runs.log_analytics import log_analytics_source

        source = log_analytics_source(config)
    time, name = _LOG_COLUMNS[source.query.subject]
    since = context.now - LOOK_BACK
    kql = f"""{source.query.subject}
| where {time} >= {time_literal(since)}
| project Name = {name}, Id = tostring(column_ifexists("ItemId", ""))
| distinct Name, Id
| take {PAGE_ROWS}"""
    answer = source.ask(kql, (since, context.now))
    if answer.partial:
        raise Unreadable(f"{source.query.subject} gave a partial result: {answer.partial}", "Try again.")
    return [(row["Name"], row["Id"] or None) for row in answer.rows]
