"""The commands that the page offers, the most useful first."""

import shlex
from collections.abc import Iterator

from checks.findings import Kind
from checks.incidents import Incident, Scope
from copywatch.state.mutes import Mute

_MUTE_TERMS = ("--for", "4h", "--reason", "Looking into it")
_REPAIRABLE = {
    Kind.ROWS_MISSING,
    Kind.ROWS_STALE,
    Kind.ROWS_DUPLICATED,
    Kind.ROWS_EXTRA,
    Kind.VALUES_ALTERED,
    Kind.COUNT_GAP,
    Kind.TYPE_NARROWED,
}


def incident_commands(incident: Incident, mute: Mute | None) -> Iterator[str]:
    kinds = set() if incident.resolved_at else {problem.finding.kind for problem in incident.problems}
    if kinds & _REPAIRABLE:
        yield _command("repair", incident.id)
    if Kind.CHECK_FAILED in kinds:
        yield _command("doctor")
    yield _command("explain", incident.id)
    if incident.state == "open":
        yield _command("ack", incident.id)
    if mute:
        yield lift_command(mute)
    elif kinds and incident.subject.scope is not Scope.CONNECTION:  # Only jobs and tables can be muted.
        yield _command("mute", incident.id, *_MUTE_TERMS)


def table_commands(job: str, table: str, mute: Mute | None) -> tuple[str, ...]:
    place = _place(job, table)
    return _command("check", *place), lift_command(mute) if mute else _command("mute", *place, *_MUTE_TERMS)


def lift_command(mute: Mute) -> str:
    return _command("mute", *_place(mute.job, mute.table), "--lift")


def _place(job: str, table: str | None) -> tuple[str, ...]:
    return ("--job", job, "--table", table) if table else ("--job", job)


def _command(*words: str) -> str:
    return shlex.join(("copywatch", *words))
