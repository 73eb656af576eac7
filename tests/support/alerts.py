"""Findings, incidents and watchdogs for tests of what gets told."""

from datetime import UTC, datetime, timedelta

from checks.findings import Finding, Kind, Severity, Unreadable, Verdict
from checks.incidents import Observation, Scope, Subject, advance
from copywatch.config.model import Config
from copywatch.context import Context
from copywatch.state.cases import Alert
from copywatch.state.catalogue import State

START = datetime(2026, 3, 2, 7, tzinfo=UTC)
JOB = Subject(Scope.JOB, "crm_to_lake")


def at(**span):
    return START + timedelta(**span)


def finding(**fields):
    usual = {
        "kind": Kind.ROWS_MISSING,
        "severity": Severity.FAILING,
        "job": "crm_to_lake",
        "table": "dim_customer",
        "count": 14_000,
        "keys": (("key-17",), ("key-42",)),
        "summary": "14,000 rows are missing from the destination.",
        "cause": "They were written behind the job's watermark, so no run will ever read them.",
        "advice": "Back-fill these rows. Running the job again will not copy them.",
        "evidence": {"oldest": "row-value"},
    }
    return Finding(**usual | fields)


def warning(**fields):
    usual = {"kind": Kind.WATERMARK_NULL, "severity": Severity.WARNING, "summary": "A watermark is NULL."}
    return finding(**usual | fields)


def retried(run_id="r1", since=START):
    return Finding(
        kind=Kind.RETRIED,
        severity=Severity.WARNING,
        job=JOB.job,
        run_id=run_id,
        since=since,
        summary="The run succeeded only after 2 retries.",
        cause="The source refused the connection.",
        advice="Look at the source before the retries run out.",
    )


def failed(run_id="r9", since=START):
    return Finding(
        kind=Kind.RUN_FAILED,
        severity=Severity.FAILING,
        job=JOB.job,
        run_id=run_id,
        since=since,
        summary="The run failed.",
        cause="The source refused the connection.",
        advice="Mend the connection, then run the job again.",
    )


def seen(*findings, covers=(), subject=None, **options):
    subject = subject or Subject(Scope.TABLE, findings[0].job, findings[0].table)
    return Observation(subject, Verdict(findings, frozenset(covers)), **options)


def clean(table="dim_customer"):
    return seen(covers=Kind, subject=Subject(Scope.TABLE, "crm_to_lake", table))


def play(*steps):
    """The alerts that one subject's (time, observation) steps earn."""
    incident, alerts = None, []
    for now, observation in steps:
        change = advance(incident, observation, now)
        if change.reason:
            alerts.append(
                Alert(f"{change.incident.id}/{len(alerts)}", change.reason, now, change.incident, ())
            )
        incident = None if change.incident and change.incident.resolved_at else change.incident
    return alerts


def opened(*findings):
    return play((START, seen(*findings)))


def watchdog(store, *channels, now=START, **sections):
    tables = [{"destination": "dim_customer"}]
    usual = {"connections": {}, "jobs": [{"name": JOB.job, "tables": tables}], "alerts": channels}
    config = Config.model_validate(usual | sections)
    return Context(config, State(store), None, now)


def dead(connection):
    failure = Unreadable("The server refused the connection.", "Start it.", connection=connection)
    return seen(failure.finding(), subject=Subject(Scope.CONNECTION, connection=connection))
