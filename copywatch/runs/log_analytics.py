"""Runs from a Log Analytics workspace: the retry query, Data Factory's log, or the user's own KQL."""

import hashlib
from datetime import datetime, timedelta
from functools import partial
from types import SimpleNamespace
from typing import Any

from azure.core.credentials import AccessToken
from azure.core.exceptions import AzureError, HttpResponseError
from azure.monitor.query import LogsQueryClient, LogsQueryPartialResult

from checks.findings import Unreadable
from checks.runs import Run, RunStatus
from copywatch.azure.calls import Refused, with_token
from copywatch.base.redaction import redact
from copywatch.config.jobs import JobConfig
from copywatch.config.runs import LogAnalyticsRuns
from copywatch.runs.activities import dig, reported_count
from copywatch.runs.adf import ADF_ACTIVITY_RUNS
from copywatch.runs.kql import OVERLAP, Answer, KqlSource, Query, Row, Window, names_a_job
from copywatch.runs.record import run_from
from copywatch.runs.values import instant, reported, text

_SERVER_TIMEOUT = 120
_OTHER_SOURCES = "`fabric` (the REST API), `eventhouse` (workspace monitoring), or your own `query`"
_WHERE_ABSENT = {
    "FabricItemsOperations": f"Fabric documents no export to this table. Read runs from {_OTHER_SOURCES}.",
    "ADFActivityRun": (
        "Add a diagnostic setting that sends the factory's ActivityRuns here, as resource-specific tables. "
        f"For Fabric, read runs from {_OTHER_SOURCES}."
    ),
}


def _retry_query(window: Window, jobs: tuple[JobConfig, ...]) -> str:
    """The successes after retries, and the clean and failed runs that they are judged among."""
    return f"""FabricItemsOperations
| where {window.within_span("TimeGenerated")}
| where {window.ingested("TimeGenerated")}
| where OperationName == "CopyJob.Run" and Status in~ ("Succeeded", "Failed")
| extend Item = tostring(column_ifexists("ItemId", "")), Details = parse_json(tostring(AdditionalProperties))
| where {names_a_job(jobs, "ItemName", "Item")}
| project TimeGenerated, ItemName, Item, Status,
    RetryCount = tostring(Details.retryCount),
    LastError = tostring(Details.lastErrorMessage),
    Instance = tostring(column_ifexists("JobInstanceId", "")),
    Details"""


def _operation(rows: list[Row], _now: datetime) -> list[Run]:
    [row] = rows
    details, logged_at = row["Details"], row["TimeGenerated"]
    run_id = text(row["Instance"]) or text(dig(details, "jobInstanceId")) or text(dig(details, "runId"))
    started_at = instant(dig(details, "startTime"))
    outcome = reported(row["Status"])
    run = Run(
        job=row["ItemName"],
        item_id=text(row["Item"]),
        run_id=run_id or f"{row['ItemName']}@{logged_at:%Y-%m-%dT%H:%M:%S.%fZ}",
        derived_id=run_id is None,
        **outcome,
        attempt=outcome["status"] is RunStatus.FAILED,
        started_at=started_at or logged_at,
        ended_at=instant(dig(details, "endTime")) or (started_at and max(started_at, logged_at)),
        retries=reported_count(row["RetryCount"]),
        error=text(row["LastError"]),
        error_code=text(dig(details, "errorCode")),
    )
    return [run]


def _own_query(kql: str) -> Query:
    return Query(
        "Your query",
        text=lambda _window, _jobs: kql.strip().rstrip(";"),
        runs=lambda rows, _now: map(run_from, rows),
        # Its result has no ingestion time, so late rows are found by asking for a day more.
        span=lambda window: (window.since - timedelta(days=1), window.until + OVERLAP),
    )


def log_analytics_source(config: LogAnalyticsRuns) -> KqlSource:
    if config.query:
        query = _own_query(config.query)
    elif config.table == "ADFActivityRun":
        query = ADF_ACTIVITY_RUNS
    else:
        query = Query("FabricItemsOperations", _retry_query, _operation)
    what = hashlib.sha256(config.query.encode()).hexdigest()[:16] if config.query else query.subject
    scope = config.endpoint.rstrip("/").removesuffix("/v1") + "/.default"  # Each cloud has its own.
    return KqlSource(
        f"log_analytics {config.workspace_id} {what}",
        query,
        lambda kql, span: with_token(
            scope, partial(_ask, config, query.subject, kql, span), _SERVER_TIMEOUT + 25
        ),
    )


def _ask(
    config: LogAnalyticsRuns, subject: str, kql: str, span: tuple[datetime, datetime], token: str
) -> Answer:
    credential: Any = SimpleNamespace(get_token=lambda *_, **__: AccessToken(token, 0))
    try:
        # The client's own retries would wait for as long as any Retry-After asks.
        with LogsQueryClient(
            credential,
            endpoint=config.endpoint.rstrip("/"),
            retry_total=0,
            permit_redirects=False,
            connection_timeout=10,
            read_timeout=_SERVER_TIMEOUT + 15,
        ) as client:
            result = client.query_workspace(
                config.workspace_id, kql, timespan=span, server_timeout=_SERVER_TIMEOUT
            )
    except AzureError as error:
        if isinstance(error, HttpResponseError) and error.response is not None:
            raise _refusal(error.response, config, subject) from error
        raise Unreadable(
            f"Log Analytics cannot be reached: {redact(error)}", "Check the network and the `endpoint`."
        ) from error
    if isinstance(result, LogsQueryPartialResult):
        tables, reason = result.partial_data, _partial_reason(result.partial_error)
    else:
        tables, reason = result.tables, None
    rows = [dict(zip(table.columns, row, strict=True)) for table in tables[:1] for row in table.rows]
    return Answer(rows, reason)


def _partial_reason(error: Any) -> str:
    details = (dig(each, "innererror", "message") or dig(each, "message") for each in error.details or ())
    return " ".join(filter(None, (error.message, *details))) or "no reason given"


def _refusal(response: Any, config: LogAnalyticsRuns, subject: str) -> Refused:
    error = dig(response.text(), "error")
    while inner := dig(error, "innererror"):  # The outer messages say only that the request was bad.
        error = inner
    reason = str(dig(error, "message") or response.reason)
    cause = f"Log Analytics answered {response.status_code} ({reason})."
    role = "Give copywatch's identity the Log Analytics Reader role on the workspace."
    advice = {
        400: "Correct the `query`." if config.query else f"{subject} lacks a column. Write your own `query`.",
        401: f"A new token was refused too. Check the identity's tenant. {role}",
        403: role,
    }.get(response.status_code, "Check `workspace_id` and the `endpoint`.")
    if response.status_code == 400 and not config.query and f"'{subject}'" in reason:
        cause, advice = f"Workspace {config.workspace_id} has no table {subject}.", _WHERE_ABSENT[subject]
    return Refused(cause, advice, response.status_code, response.headers.get("Retry-After"))
