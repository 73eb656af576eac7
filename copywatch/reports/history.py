"""A period's record in words, as JSON and as rows."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from math import ceil
from operator import attrgetter
from statistics import fmean
from typing import Any

from checks.wording import counted, duration, moment
from copywatch.base.standing import Standing
from copywatch.reports.plain import clipped, first_few, instant
from copywatch.state.past import IncidentSummary
from copywatch.state.tables import AcceptanceNote
from copywatch.status.history import WELL_KNOWN, JobHistory, PeriodHistory, TableHistory

_TABLES_IN_FULL = 50
_LATEST = 10  # Of each list, where several tables are shown.
_COLUMNS = (
    *("job", "table", "day", "standing", "contract", "first_whole_as_of", "last_whole_as_of", "rows"),
    *("met_seconds", "broken_seconds", "unknown_seconds", "source_seconds", "destination_seconds"),
    *("job_runs", "job_failed", "job_retried"),
)


def as_json(history: PeriodHistory) -> str:
    """ASCII only, so that it survives any console or pipe."""
    names = history.period.names
    tables = [
        {
            "job": table.job,
            "table": table.table,
            "contract_met": table.contract_met,
            "days": [
                {"day": name, "standing": day.standing, "contract": day.contract}
                for name, day in zip(names, table.days, strict=True)
            ],
            "incidents": [_incident_fields(incident) for incident in table.incidents],
        }
        for table in history.tables
    ]
    jobs = [{"job": j.job, "runs": j.runs, "failed": j.failed, "retried": j.retried} for j in history.jobs]
    return json.dumps({"version": 1, "from": names[0], "to": names[-1], "tables": tables, "jobs": jobs})


def _incident_fields(incident: IncidentSummary) -> dict[str, Any]:
    return {
        "id": incident.id,
        "kinds": incident.kinds,
        "opened_at": instant(incident.opened_at),
        "resolved_at": incident.resolved_at and instant(incident.resolved_at),
        "resolution": incident.resolution,
    }


def as_rows(history: PeriodHistory) -> Iterator[Sequence[object]]:
    """A header, and a row for each table and day. A job without tables has rows of its own."""
    yield _COLUMNS
    counts, names = {job.job: job.days for job in history.jobs}, history.period.names
    for table in history.tables:
        for name, day, runs in zip(names, table.days, counts[table.job], strict=True):
            times = (at and instant(at) for at in (day.first_as_of, day.last_as_of))
            spans = (
                (day.met_seconds, day.broken_seconds, day.unknown_seconds) if day.contract else (None,) * 3
            )
            costs = (day.source_seconds, day.destination_seconds)
            yield (
                table.job,
                table.table,
                name,
                day.standing,
                day.contract,
                *times,
                day.rows,
                *spans,
                *costs,
                *runs,
            )
    with_tables = {table.job for table in history.tables}
    for job in (job for job in history.jobs if job.job not in with_tables):
        for name, runs in zip(names, job.days, strict=True):
            yield (job.job, None, name, *[None] * (len(_COLUMNS) - 6), *runs)


def as_lines(history: PeriodHistory) -> Iterator[str]:
    """The tables that fared worst come first, and the summary last."""
    period, now = history.period, history.now
    yield f"{period.first} to {period.last}, by days in UTC."
    ranked = sorted(history.tables, key=_trouble, reverse=True)
    most = None if len(ranked) == 1 else _LATEST
    for table in ranked[:_TABLES_IN_FULL]:
        yield ""
        yield f"{table.job} / {table.table}" + ("" if table.is_configured else " (no longer in the config)")
        yield from _latest(list(_stretches(table)), most)
        if table.has_contract or table.contract_met is not None:
            yield _contract(table)
        yield from _latest([_incident(each, now) for each in table.incidents], most)
        told = {each.acceptance for each in table.incidents}
        notes = (note for note in table.acceptances if note not in told)
        yield from _latest([f"{moment(note.at)}: {_acceptance(note)}" for note in notes], most)
    if rest := len(ranked[_TABLES_IN_FULL:]):
        yield ""
        yield f"And {counted(rest, 'more table')}. Narrow it with --job or --table, or use --format csv."
    for job in sorted(history.jobs, key=_flakiness, reverse=True):
        if job.runs or job.incidents:
            yield ""
            yield f"{job.job}: {counted(job.runs, 'run')}, {job.failed:,} failed, {job.retried:,} retried."
            yield from _latest([_incident(each, now) for each in job.incidents], most)
    if history.outages:
        yield ""
        yield from _latest(
            [f"{each.subject.title}: {_incident(each, now)}" for each in history.outages], most
        )
    yield ""
    yield from (f"{about}: {text}" for about, text in in_three_lines(history.tables, history.jobs).items())


def in_three_lines(tables: Sequence[TableHistory], jobs: Sequence[JobHistory]) -> dict[str, str]:
    """Whether tables were whole, whether contracts were met, and which jobs were flaky."""
    return {"Tables": _of_tables(tables), "Contracts": _of_contracts(tables), "Runs": _of_runs(jobs)}


def _of_tables(tables: Sequence[TableHistory]) -> str:
    days = Counter(standing for table in tables for standing in table.standings[: table.days_begun])
    if not days:
        return "None."
    tally = ", ".join(f"{days[each]:,} {each}" for each in Standing if days[each])
    lost = [t for t in sorted(tables, key=_trouble, reverse=True) if Standing.LOST in t.standings]
    return f"Of {counted(days.total(), 'table-day')}, {tally}." + (
        f" Lost: {_few(_names(lost, tables))}." if lost else ""
    )


def _of_contracts(tables: Sequence[TableHistory]) -> str:
    met, broken = (sum(table.contract_seconds[side] for table in tables) for side in (0, 1))
    if not (met or broken):
        return "Not known." if any(table.has_contract for table in tables) else "None set."
    worst = sorted((t for t in tables if t.contract_seconds[1]), key=lambda t: -t.contract_seconds[1])
    names = f" Broken: {_few(_names(worst, tables))}." if worst else ""
    known = fmean(t.contract_known for t in tables if t.has_contract or any(t.contract_seconds))
    gap = f", but {ceil(100 - 100 * known)}% of the time is not known" if known < WELL_KNOWN else ""
    return f"Met for {_share(met, broken)} of the known time{gap}.{names}"


def _of_runs(jobs: Sequence[JobHistory]) -> str:
    runs, failed, retried = (sum(map(attrgetter(name), jobs)) for name in ("runs", "failed", "retried"))
    if not runs:
        return "None seen."
    flaky = [job.job for job in sorted(jobs, key=_flakiness, reverse=True) if job.failed or job.retried]
    names = f" Flakiest: {_few(flaky)}." if flaky else ""
    return f"{runs:,}, of which {failed:,} failed and {retried:,} retried.{names}"


def _stretches(table: TableHistory) -> Iterator[str]:
    for (standing, contract), group in groupby(
        table.days[: table.days_begun], key=attrgetter("standing", "contract")
    ):
        days = list(group)
        first, last = days[0], days[-1]
        words = ["whole but for accepted rows" if standing is Standing.ACCEPTED else str(standing)]
        if last.last_as_of and standing in (Standing.WHOLE, Standing.ACCEPTED):
            words[0] += f" as of {moment(last.last_as_of)}"
        if last.rows is not None:
            words.append(f"{counted(last.rows)} compared")
        if contract:
            words.append(f"contract {contract.words}")
        yield f"{first.day}{'' if first is last else f' to {last.day}'}: {', '.join(words)}."


def _contract(table: TableHistory) -> str:
    met, broken = table.contract_seconds
    if not (met or broken):
        return "Contract: not known."
    spans = (("broken", broken), ("not known", sum(day.unknown_seconds for day in table.days)))
    rest = "".join(
        f", {word} for {duration(timedelta(seconds=seconds))}" for word, seconds in spans if seconds
    )
    return f"Contract: met for {_share(met, broken)} of the known time{rest}."


def _incident(incident: IncidentSummary, now: datetime) -> str:
    lasted = duration(max((incident.resolved_at or now) - incident.opened_at, timedelta()))
    worst = f", {counted(incident.worst_count)} at worst" if incident.worst_count else ""
    ending = f"{incident.resolution} after {lasted}" if incident.resolved_at else f"open for {lasted}"
    kinds = ", ".join(incident.kinds)
    text = f"Incident {incident.id} of {moment(incident.opened_at)}: {kinds}{worst}, {ending}."
    return f"{text} {_acceptance(incident.acceptance)}" if incident.acceptance else text


def _acceptance(note: AcceptanceNote) -> str:
    rows = f" {counted(note.rows)}" if note.rows else " it"
    until = f" until {moment(note.until)}" if note.until else ""
    return f"{note.by} accepted{rows}{until}" + (
        f": {note.reason}" if note.reason else ", and gave no reason."
    )


def _share(met: int, broken: int) -> str:
    """Rounded down, so that 100% means never broken."""
    return f"{met * 1000 // (met + broken) / 10:g}%"


def _latest(lines: list[str], most: int | None) -> list[str]:
    if most is None or len(lines) <= most:
        return lines
    return [f"{len(lines) - most:,} earlier: see all with --table.", *lines[-most:]]


def _names(some: Sequence[TableHistory], tables: Sequence[TableHistory]) -> list[str]:
    """With its job, where several have a table of that name."""
    uses = Counter(table.table for table in tables)
    return [t.table if uses[t.table] == 1 else f"{t.job} / {t.table}" for t in some]


def _few(names: list[str]) -> str:
    return first_few([clipped(name, 40) for name in names[:3]], 3, len(names))


def _trouble(table: TableHistory) -> tuple[int, int, int]:
    return table.standings.count(Standing.LOST), table.contract_seconds[1], len(table.incidents)


def _flakiness(job: JobHistory) -> tuple[int, int]:
    return job.failed, job.retried
