"""The one place that says how a table stands, for the reports, the digest and the page."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from checks.acceptance import Known
from checks.findings import Finding, Kind, Severity, Unreadable
from checks.incidents import LOSSES, Incident
from checks.wording import duration, moment
from copywatch.base.errors import StateError
from copywatch.base.result import Checked, Result
from copywatch.base.standing import Contract, Gap, Standing, TableStanding
from copywatch.config.jobs import JobConfig, TableConfig, settings_digest
from copywatch.config.schedule import ScheduleConfig
from copywatch.context import Context
from copywatch.state.tables import TableState, table_key

_DAY = timedelta(days=1)
_DRIFT = timedelta(hours=2)  # By which a daily check may come late, or a clock be ahead.
_TWO_TICKS = timedelta(minutes=10)


@dataclass(frozen=True)
class TableFacts:
    job: JobConfig
    table: TableConfig
    state: TableState
    findings: Sequence[Finding]  # Open or just found: its own, its job's and its connections'.
    schedule: ScheduleConfig
    now: datetime
    known: Known | None = None
    timer_runs: bool = False

    @property
    def has_source(self) -> bool:
        return bool(self.job.source and self.table.source)


def standing_of(facts: TableFacts) -> TableStanding:
    rows, contract = facts.state.rows, _contract(facts)
    gap, why = _gap(facts)
    found = TableStanding(standing=Standing.UNKNOWN, now=facts.now, contract=contract, gap=gap, why=why)
    counted_at = facts.state.counts.checked_at
    by_count = counted_at is not None and (rows.compared_at is None or rows.compared_at < counted_at)
    if facts.has_source and (gap is None or _is_current(facts, "rows")) and not by_count:
        found = replace(
            found,
            whole_as_of=rows.whole_at,
            deadline=rows.deadline if rows.waiting else None,
            waiting=rows.waiting,
            accepted=rows.accepted,
        )
    if any(map(_is_loss, facts.findings)):
        return replace(found, standing=Standing.LOST)
    if gap:
        return found
    if not facts.has_source:
        return replace(found, why="Only its contract is checked: it has no `source`.")
    if by_count:
        return replace(found, standing=Standing.COUNTED)
    if rows.lost:
        return replace(found, standing=Standing.LOST)
    if found.deadline and found.deadline < facts.now:
        why = f"Rows were due by {moment(found.deadline)}, and no comparison has run since."
        return replace(found, gap=Gap.OVERDUE, why=why)
    if rows.waiting:
        return replace(found, standing=Standing.WAITING)
    if rows.whole_at is None:
        return replace(found, gap=Gap.UNCHECKED, why="No comparison has proved it whole.")
    return replace(found, standing=Standing.ACCEPTED if rows.accepted else Standing.WHOLE)


def _is_loss(finding: Finding) -> bool:
    names_a_loss = finding.kind in LOSSES or finding.reason == "source_restarted"
    return names_a_loss and finding.severity is Severity.FAILING


def _gap(facts: TableFacts) -> tuple[Gap | None, str]:
    """Of the check that matters most: the rows', or with no source the contract's."""
    if not facts.has_source and not facts.table.freshness:
        return Gap.UNWATCHED, "It has no `source` and no `freshness`."
    if dead := _dead_connections(facts):
        return Gap.UNREADABLE, f"Connection {dead[0]} cannot be read."
    if not all(each.confirmed for own in facts.state.suspicions.values() for each in own.values()):
        return Gap.UNCONFIRMED, "A fault was seen where writes can show late, and waits for a second look."
    name = "rows" if facts.has_source else "freshness"
    step = facts.state.steps.get(name)
    if step is None:
        failed = next((f for f in facts.findings if f.kind is Kind.CHECK_FAILED), None)
        if failed:
            return Gap.UNREADABLE, failed.cause
        compared = facts.has_source and facts.state.steps
        return Gap.UNCHECKED, "Rows have never been compared." if compared else "Never checked."
    if step.failure:
        return Gap.UNREADABLE, step.failure.cause
    if step.at > facts.now + _DRIFT:
        return Gap.UNCHECKED, f"Its last check is dated {moment(step.at)}, which has not come yet."
    every = (None if facts.has_source else facts.schedule.freshness) or facts.schedule.reconciliation
    if (age := facts.now - step.at) > max(every, _DAY) + _DRIFT:
        # In whole days, so that tables which stopped together share a line.
        return Gap.OVERDUE, f"Not checked for over {duration(timedelta(days=age.days))}."
    if not _is_current(facts, name):
        changed = "its config changed" if step.settings else "copywatch was upgraded"
        return Gap.UNCHECKED, f"Not checked since {changed}."
    return None, ""


def _dead_connections(facts: TableFacts) -> list[str]:
    return [f.connection for f in facts.findings if f.connection and f.kind is Kind.CHECK_FAILED]


def _is_current(facts: TableFacts, name: str) -> bool:
    """The step last ran with today's settings, by a clock that was not far ahead."""
    step = facts.state.steps.get(name)
    if step is None or step.at > facts.now + _DRIFT:
        return False
    return step.settings == settings_digest(facts.job, facts.table, name)


def _contract(facts: TableFacts) -> Contract | None:
    if facts.table.freshness is None:
        return None
    if any(f.kind is Kind.FRESHNESS_BROKEN and f.severity is Severity.FAILING for f in facts.findings):
        return Contract.BROKEN
    if facts.known and any(each.kind is Kind.FRESHNESS_BROKEN for each in facts.known.findings):
        return Contract.ACCEPTED
    until = facts.state.freshness.met_until
    if until is None or not _is_current(facts, "freshness"):
        return Contract.UNKNOWN
    step = facts.state.steps["freshness"]
    if step.failure or facts.job.destination in _dead_connections(facts):
        return Contract.UNKNOWN
    if facts.timer_runs:
        until += _TWO_TICKS  # Its look is on the way.
    return Contract.MET if facts.now <= until else Contract.UNKNOWN


class Standings:
    """Gathers each table's facts from the state."""

    def __init__(self, context: Context, incidents: Iterable[Incident], found: Iterable[Finding] = ()):
        self._context = context
        ticked_at = context.state.heartbeat().ticked_at
        self._timer_runs = ticked_at is not None and abs(context.now - ticked_at) <= _TWO_TICKS
        self._by_table: dict[tuple[str | None, str | None], list[Finding]] = defaultdict(list)
        self._by_connection: dict[str | None, list[Finding]] = defaultdict(list)
        for finding in (*found, *(p.finding for incident in incidents for p in incident.problems)):
            if finding.connection and not finding.table:
                self._by_connection[finding.connection].append(finding)
            else:
                self._by_table[finding.job, finding.table].append(finding)

    def of(self, job: JobConfig, table: TableConfig, state: TableState | None = None) -> TableStanding:
        """`state` spares a read to a caller that has it."""
        context, key = self._context, table_key(job.name, table.name)
        findings = [
            *self._by_table[job.name, table.name],
            *(f for name in (job.source, job.destination) for f in self._by_connection[name]),
        ]
        if len(job.tables) == 1:  # A run that names no table can mean no other.
            findings += filter(_is_loss, self._by_table[job.name, None])
        try:
            state = state or context.state.tables.peek(key) or TableState()
            unmet = table.freshness and state.steps and state.freshness.met_until is None
            known = context.state.known.peek(key) if unmet else None
        except StateError as error:
            state, known = TableState(), None
            findings.append(Unreadable(str(error)).finding())
        schedule = context.config.schedule
        return standing_of(
            TableFacts(job, table, state, findings, schedule, context.now, known, self._timer_runs)
        )


def with_standings(context: Context, result: Result) -> Result:
    """To be called once the pass is recorded."""
    standings = Standings(context, result.incidents, result.findings)
    tables = {(job.name, table.name): (job, table) for job in context.config.jobs for table in job.tables}

    def judged(look: Checked) -> Checked:
        return replace(look, standing=standings.of(*tables[look.job, look.table])) if look.table else look

    return replace(result, checked=tuple(map(judged, result.checked)))
