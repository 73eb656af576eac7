"""Runs from Fabric's workspace monitoring, a KQL database with a row for each table of a Copy Job run."""

import json
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import requests

from checks.findings import Unreadable
from checks.runs import Run, RunStatus
from copywatch.azure.calls import Refused, bearer, with_token
from copywatch.azure.entra import KUSTO_SCOPE
from copywatch.base.redaction import redact
from copywatch.config.jobs import JobConfig
from copywatch.config.runs import EventhouseRuns
from copywatch.runs.activities import added_up, dig, reported_count, table_name
from copywatch.runs.kql import Answer, KqlSource, Query, Row, Window, names_a_job
from copywatch.runs.values import instant, never_ran, reported, text

_TABLE = "CopyJobActivityRunDetailsLogs"
_ONE_COPY = ("RunId", "SourceName", "FromSchema", "FromTable", "DestinationName", "ToSchema", "ToTable")
_PROPERTIES = json.dumps({"Options": {"servertimeout": "00:02:00"}})
_TIMEOUT = (10, 150)
_INFORMATION = 4  # The levels below it are warnings and errors.


def _text(window: Window, jobs: tuple[JobConfig, ...]) -> str:
    """Every row of each run that has a new row, since rows that share a destination are added up."""
    logs = f"""{_TABLE}
| where {window.within_span("Timestamp")}
| where {names_a_job(jobs, "ItemName", "ItemId")}"""
    return f"""let changed = {logs}
| where {window.ingested("Timestamp")}
| distinct CopyJobRunId;
{logs}
| where CopyJobRunId in (changed)
| project Timestamp, ItemId, ItemName, CopyJobRunId, RunId, Status, StartTime, EndTime,
    SourceName, SourceType, DestinationName,
    ToSchema = tostring(column_ifexists("DestinationSchemaName", "")),
    ToTable = tostring(column_ifexists("DestinationTableName", "")),
    FromSchema = tostring(column_ifexists("SourceSchemaName", "")),
    FromTable = tostring(column_ifexists("SourceTableName", "")),
    RowsRead, RowsWritten, FilesRead, DataReadKB, ErrorCode, FailureType"""


def _runs(rows: list[Row], _now: datetime) -> list[Run]:
    """The log has no retries. Rows that differ in id or table are copies of their own, and may fail alone."""
    logged = [(row, _run(row)) for row in rows if not never_ran(row["Status"])]
    logged.sort(key=lambda pair: (pair[1].status is not RunStatus.RUNNING, pair[0]["Timestamp"]))
    final = {tuple(text(row[name]) for name in _ONE_COPY): run for row, run in logged}
    return added_up(final.values())


def _run(row: Row) -> Run:
    outcome = reported(row["Status"])
    failed = outcome["status"] is RunStatus.FAILED
    kilobytes = reported_count(row["DataReadKB"])
    return Run(
        job=row["ItemName"],
        item_id=text(row["ItemId"]),
        run_id=row["CopyJobRunId"],
        table=table_name(row["ToSchema"], row["ToTable"]) or text(row["DestinationName"]),
        **outcome,
        started_at=instant(row["StartTime"]) or row["Timestamp"],
        ended_at=instant(row["EndTime"]),
        rows_read=reported_count(row["RowsRead"]),
        rows_written=reported_count(row["RowsWritten"]),
        files_read=reported_count(row["FilesRead"]) or None,  # Zero stands for "not a file source".
        bytes_read=None if kilobytes is None else kilobytes * 1024,
        source_type=text(row["SourceType"]),
        error_code=text(row["ErrorCode"]) if failed else None,
        error=text(row["FailureType"]) if failed else None,
    )


def eventhouse_source(config: EventhouseRuns) -> KqlSource:
    return KqlSource(
        f"eventhouse {config.endpoint} {config.database}",
        Query(_TABLE, _text, _runs, group_by="CopyJobRunId"),
        lambda kql, _span: with_token(KUSTO_SCOPE, partial(_ask, config, kql), sum(_TIMEOUT)),
    )


def _ask(config: EventhouseRuns, kql: str, token: str) -> Answer:
    """Not through the Kusto SDK, which drops the frame that says whether a reply is whole."""
    try:
        response = requests.post(
            f"{config.endpoint.rstrip('/')}/v2/rest/query",
            json={"db": config.database, "csl": kql, "properties": _PROPERTIES},
            headers={"Accept": "application/json", "Content-Type": "application/json; charset=utf-8"},
            auth=bearer(token),
            timeout=_TIMEOUT,
            allow_redirects=False,
        )
    except requests.RequestException as error:
        raise Unreadable(
            f"The Eventhouse cannot be reached: {redact(error, [token])}",
            "Check the network, that the capacity is not paused, and that `endpoint` is the query URI.",
        ) from error
    if response.status_code == 200:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):  # Not Kusto's.
            return _answer(response.json())
    raise _refusal(response, config)


def _answer(frames: list[Any]) -> Answer:
    last = frames[-1]
    failed = [row for frame in frames for row in frame.get("Rows", ()) if isinstance(row, dict)]
    if failed or last.get("FrameType") != "DataSetCompletion" or last["HasErrors"] or last.get("Cancelled"):
        errors = last.get("OneApiErrors") or [each for row in failed for each in row["OneApiErrors"]]
        reasons = filter(None, (dig(each, "error", "@message") for each in errors))
        return Answer([], " ".join(reasons) or "the query did not finish.")
    tables = {frame["TableKind"]: frame for frame in frames if frame["FrameType"] == "DataTable"}
    notes = _rows(tables["QueryCompletionInformation"]) if "QueryCompletionInformation" in tables else []
    if warnings := [note["Payload"] for note in notes if note["Level"] < _INFORMATION]:
        return Answer([], " ".join(warnings))
    return Answer(_rows(tables["PrimaryResult"]))


def _rows(table: Any) -> list[Row]:
    names = [column["ColumnName"] for column in table["Columns"]]
    times = [column["ColumnName"] for column in table["Columns"] if column["ColumnType"] == "datetime"]
    rows = (dict(zip(names, values, strict=True)) for values in table["Rows"])
    return [row | {name: datetime.fromisoformat(row[name]) for name in times if row[name]} for row in rows]


def _refusal(response: requests.Response, config: EventhouseRuns) -> Refused:
    error = dig(response.text, "error")
    reason = str(dig(error, "@message") or dig(error, "message") or response.reason)
    cause = f"The Eventhouse answered {response.status_code} ({reason})."
    role = "Give copywatch's identity the Contributor role in the workspace."
    advice = {401: f"A new token was refused too. {role}", 403: role}.get(
        response.status_code,
        "Check that `endpoint` is the query URI, and give the database's item id as `database`.",
    )
    if response.status_code == 400 and f"'{_TABLE}'" in reason:
        cause = f"Database {config.database} has no table {_TABLE}."
        advice = (
            "Turn on workspace monitoring, or turn it off and on to get the Copy Job table. "
            "Until then, read runs from `fabric` (the REST API)."
        )
    return Refused(cause, advice, response.status_code, response.headers.get("Retry-After"))
