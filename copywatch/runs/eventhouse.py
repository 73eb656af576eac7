"""Runs from Fabric's workspace monitoring, a KQL database with a row for each table of a Copy Job run."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from azure.kusto.data import ClientRequestProperties, KustoClient, KustoConnectionStringBuilder
from azure.kusto.data.exceptions import KustoError, KustoMultiApiError

from checks.findings import Unreadable
from checks.runs import Run, RunStatus
from copywatch.azure.calls import Refused, access_token, with_retries
from copywatch.azure.entra import KUSTO_SCOPE
from copywatch.base.redaction import redact
from copywatch.config.jobs import JobConfig
from copywatch.config.runs import EventhouseRuns
from copywatch.runs.activities import Attempt, added_up, after_retries, dig, reported_count, table_name
from copywatch.runs.kql import Answer, KqlSource, Query, Row, Window, names_a_job
from copywatch.runs.values import instant, never_ran, status, text

_TABLE = "CopyJobActivityRunDetailsLogs"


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
    RowsRead, RowsWritten, FilesRead, DataReadKB, ErrorCode, FailureType"""


def _runs(rows: list[Row], _now: datetime) -> list[Run]:
    logged = [(row, _attempt(row)) for row in rows if not never_ran(row["Status"])]
    logged.sort(key=lambda pair: (pair[1].run.status is not RunStatus.RUNNING, pair[0]["Timestamp"]))
    final = {(row["RunId"], attempt.work): attempt for row, attempt in logged}
    return added_up(after_retries(final.values()))


def _attempt(row: Row) -> Attempt:
    outcome = status(row["Status"])
    kilobytes = reported_count(row["DataReadKB"])
    run = Run(
        job=row["ItemName"],
        item_id=text(row["ItemId"]),
        run_id=row["CopyJobRunId"],
        table=table_name(row["ToSchema"], row["ToTable"]) or text(row["DestinationName"]),
        status=outcome,
        started_at=instant(row["StartTime"]) or row["Timestamp"],
        ended_at=instant(row["EndTime"]),
        rows_read=reported_count(row["RowsRead"]),
        rows_written=reported_count(row["RowsWritten"]),
        files_read=reported_count(row["FilesRead"]) or None,  # Zero stands for "not a file source".
        bytes_read=None if kilobytes is None else kilobytes * 1024,
        source_type=text(row["SourceType"]),
        error_code=text(row["ErrorCode"]) if outcome is RunStatus.FAILED else None,
        error=text(row["FailureType"]) if outcome is RunStatus.FAILED else None,
    )
    return Attempt(run, (run.table, text(row["SourceName"])))


def eventhouse_source(config: EventhouseRuns) -> KqlSource:
    return KqlSource(
        f"eventhouse {config.endpoint} {config.database}",
        Query(_TABLE, _text, _runs, group_by="CopyJobRunId"),
        lambda kql, _span: with_retries(partial(_ask, config, kql)),
    )


def _ask(config: EventhouseRuns, kql: str) -> Answer:
    token = access_token(KUSTO_SCOPE)
    address = KustoConnectionStringBuilder.with_token_provider(config.endpoint.rstrip("/"), lambda: token)
    options: Any = ClientRequestProperties()  # type: ignore[no-untyped-call]
    options.set_option(options.request_timeout_option_name, timedelta(minutes=2))
    replies: list[Any] = []
    try:
        with KustoClient(address) as client:
            # The client drops the last frame of a reply, which is the one that says whether it is whole.
            client._session.hooks["response"].append(lambda reply, **_: replies.append(reply))
            result = client.execute_query(config.database, kql, options)
    except KustoMultiApiError as error:  # A 200 whose rows end in an error.
        return Answer([], _incomplete(replies[-1]) or str(error))
    except KustoError as error:
        if replies:
            raise _refusal(replies[-1], config) from error
        raise Unreadable(
            f"The Eventhouse cannot be reached: {redact(error.__cause__ or error, [token])}",
            "Check the network, that the capacity is not paused, and that `endpoint` is the query URI.",
        ) from error
    if reason := _incomplete(replies[-1]) or " ".join(result.get_exceptions()):
        return Answer([], reason)
    return Answer([row.to_dict() for row in result.primary_results[0]])


def _incomplete(reply: Any) -> str | None:
    last = reply.json()[-1]
    if last.get("FrameType") == "DataSetCompletion" and not (last["HasErrors"] or last.get("Cancelled")):
        return None
    reasons = (dig(each, "error", "@message") for each in last.get("OneApiErrors") or ())
    return " ".join(filter(None, reasons)) or "the query did not finish."


def _refusal(response: Any, config: EventhouseRuns) -> Refused:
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
