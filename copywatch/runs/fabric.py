"""Runs from Fabric's REST API: job instances, and the activity runs of pipelines."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any

from checks.findings import Unreadable
from checks.runs import Run, RunStatus
from checks.wording import counted
from copywatch.azure.calls import Refused
from copywatch.azure.fabric_api import FabricApi, api_path
from copywatch.config.runs import FabricRuns
from copywatch.runs.activities import added_up, after_retries
from copywatch.runs.fabric_rows import activity_attempt, job_instance
from copywatch.runs.source import LOOK_BACK, PollRequest
from copywatch.state.records import Records
from copywatch.state.runs import Inventory, Settled

_PIPELINE = "DataPipeline"
_ACTIVITY_LAG = timedelta(minutes=30)  # How long after a pipeline's end its activity rows may still change.
# Each pipeline run costs a call, and Fabric allows about 200 a minute: old runs are spread over polls.
_RECENT = timedelta(hours=6)
OLD_RUNS_PER_POLL = 100


@dataclass
class _Item:
    job: str
    id: str
    is_pipeline: bool
    settled: set[str] = field(default_factory=set)
    unreadable: bool = False


class FabricSource:
    def __init__(self, config: FabricRuns) -> None:
        self._config = config
        self._api = FabricApi(config.endpoint)
        self._problems: list[Unreadable] = []

    def read(self, reading: PollRequest) -> Iterator[Run]:
        with closing(self._api):
            pipeline_runs: list[tuple[_Item, Run]] = []
            for item in self._items(reading):
                for run in self._unsettled(item, reading):
                    if run.status is RunStatus.RUNNING:
                        yield run  # Its activities wait: a failed attempt may yet be retried.
                    elif item.is_pipeline:
                        pipeline_runs.append((item, run))
                    else:
                        yield run
                        item.settled.add(run.run_id)
            pipeline_runs.sort(key=lambda pair: pair[1].started_at, reverse=True)
            recent = sum(run.started_at > reading.now - _RECENT for _, run in pipeline_runs)
            for item, run in pipeline_runs[: recent + OLD_RUNS_PER_POLL]:
                yield from self._with_activities(item, run, reading)
        if self._problems:
            raise self._problems[0]

    def probe(self, reading: PollRequest) -> str:
        with closing(self._api):
            items = self._items(reading)
            next(self._instances(items[0]), None)
        found = {item.job for item in items}
        absent = [job.name for job in reading.jobs if job.name not in found]
        seen = f"The workspace holds {len(found):,} of the {counted(len(reading.jobs), 'job')}."
        return f"{seen} Not there: {', '.join(absent[:10])}." if absent else seen

    def schedules(self, reading: PollRequest) -> list[Any]:
        """Those of the one job that is asked about."""
        with closing(self._api):
            item = self._items(reading)[0]
            return self._api.schedules(self._config.workspace_id, item.id, is_pipeline=item.is_pipeline)

    def _items(self, reading: PollRequest) -> list[_Item]:
        listed = [
            entry
            for entry in self._api.items(self._config.workspace_id)
            if entry.get("type") in ("CopyJob", _PIPELINE)
        ]
        copy_jobs = {each["id"].lower(): each["displayName"] for each in listed if each["type"] != _PIPELINE}
        inventories = reading.state.inventories  # Written only when it differs.
        reading.progress.append(partial(inventories.put, self._config.workspace_id, Inventory(copy_jobs)))
        items = []
        for job in reading.jobs:
            by_id = [entry for entry in listed if entry["id"].lower() == (job.item_id or "").lower()]
            by_name = [entry for entry in listed if entry["displayName"].casefold() == job.name.casefold()]
            # A Copy Job before a pipeline of the same name, which most likely invokes it.
            for entry in sorted(by_id or by_name, key=lambda entry: entry["type"] == _PIPELINE)[:1]:
                items.append(_Item(job.name, entry["id"], entry["type"] == _PIPELINE))
        if not items:
            raise Unreadable(
                f"No Copy Job or pipeline in workspace {self._config.workspace_id} is a job of the config.",
                "Check `workspace_id`, and give each job the item's name or its `item_id`.",
            )
        return items

    def _instances(self, item: _Item) -> Iterator[Any]:
        workspace = self._config.workspace_id
        return self._api.pages(api_path("workspaces", workspace, "items", item.id, "jobs", "instances"))

    def _unsettled(self, item: _Item, reading: PollRequest) -> list[Run]:
        try:
            rows = self._instances(item)
            runs = [run for row in rows if (run := job_instance(row, item.job, item.id, reading.now))]
        except (Refused, ValueError) as error:
            self._set_aside(item, error)
            return []
        cursors = reading.state.settled_runs
        key = f"{item.id} {item.job}"
        item.settled = set((cursors.get(key) or Settled()).run_ids) & {run.run_id for run in runs}
        reading.progress.append(partial(_save, cursors, key, item))
        return [
            run
            for run in runs
            if run.run_id not in item.settled and reading.now - LOOK_BACK <= run.started_at <= reading.now
        ]

    def _with_activities(self, item: _Item, run: Run, reading: PollRequest) -> Iterator[Run]:
        try:
            rows = None if item.unreadable else self._activity_rows(run)
            attempts = [attempt for row in rows or () if (attempt := activity_attempt(row, run))]
        except (Refused, ValueError) as error:
            self._set_aside(item, error)
            rows, attempts = None, []
        may_change = reading.now < (run.ended_at or run.started_at) + _ACTIVITY_LAG
        if rows is None or (not rows and may_change):
            if run.status is not RunStatus.SUCCEEDED:  # Green means little until its activities are known.
                yield run
            return
        parts = after_retries(attempts)
        unfinished = any(part.status is RunStatus.RUNNING and not part.skipped_as for part in parts)
        if unfinished and not may_change:
            parts = [_abandoned(part, run) for part in parts]
        yield from (run, *added_up(parts))
        # Parts that start after `now` are left out of this poll, so a later one must fetch them.
        if not (unfinished and may_change) and all(part.started_at <= reading.now for part in parts):
            item.settled.add(run.run_id)

    def _activity_rows(self, run: Run) -> list[Any]:
        path = api_path("workspaces", self._config.workspace_id, "datapipelines", "pipelineruns", run.run_id)
        margin = timedelta(days=1)
        body = {
            "filters": [],
            "orderBy": [{"orderBy": "ActivityRunStart", "order": "DESC"}],
            "lastUpdatedAfter": f"{run.started_at - margin:%Y-%m-%dT%H:%M:%SZ}",
            "lastUpdatedBefore": f"{(run.ended_at or run.started_at) + margin:%Y-%m-%dT%H:%M:%SZ}",
        }
        return list(self._api.pages(f"{path}/queryactivityruns", body))

    def _set_aside(self, item: _Item, error: Refused | ValueError) -> None:
        """One item's trouble stops no other, unless it is the identity's."""
        if isinstance(error, Refused) and error.status in (401, 429):
            raise error
        advice = error.advice if isinstance(error, Refused) else "Look at that run in Fabric's Monitor hub."
        self._problems.append(Unreadable(f"The runs of {item.job} cannot be read: {error}", advice))
        item.unreadable = True


def _abandoned(part: Run, pipeline: Run) -> Run:
    if part.status is not RunStatus.RUNNING or part.skipped_as:
        return part
    return replace(part, status=RunStatus.CANCELLED, ended_at=pipeline.ended_at, queued=False)


def _save(cursors: Records[Settled], key: str, item: _Item) -> None:
    cursors.put(key, Settled(tuple(sorted(item.settled))))
