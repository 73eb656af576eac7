"""Takes a table as it stands now for known, so that only what happens next is news."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from checks.acceptance import Known, KnownFinding
from checks.findings import Finding, Kind, Severity, Verdict
from checks.history.job_incident import held
from checks.incidents import Incident, Observation, Resolution, Scope, Subject
from checks.rows.differences import LETTERS, Difference
from checks.rows.inspection import Inspection
from checks.rows.proof import Basis
from checks.rows.reconciliation import RowMemory
from checks.rows.waivers import waived
from checks.runs import RunContext
from checks.schema.judgement import SchemaMemory
from checks.wording import moment
from copywatch.base.depth import Depth
from copywatch.base.errors import AlreadyResolved, BadTerms
from copywatch.base.redaction import redact
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.selection import Selection, configured_table
from copywatch.context import Context
from copywatch.reports.plain import printable
from copywatch.state.runs import AcceptedStop
from copywatch.state.tables import AcceptanceNote, Accepted, TableState
from copywatch.watch.inputs import TableMemory, prepare
from copywatch.watch.recording import record_accepted
from copywatch.watch.runner import Examination, run_steps
from copywatch.watch.steps import ROWS, SCHEMA, STEPS, SWEEP

# Their fingerprints take about 750 kB of the 900 that a stored record may have.
MOST_DIFFERENCES = 100_000
_LONGEST_REASON = 500
_NOTES_KEPT = 50
_DRIFT = (Kind.COLUMN_NOT_COPIED, Kind.COLUMN_REMOVED, Kind.SCHEMA_CHANGED)


@dataclass(frozen=True)
class Acceptance:
    subject: Subject
    findings: tuple[Finding, ...] = ()
    rows: dict[Kind, int] = field(default_factory=dict)
    waiting: int = 0  # Rows that are not proved lost, and so were not accepted.
    emptied: bool = False
    closed: Incident | None = None
    refusal: str | None = None  # Why nothing was accepted.
    too_many: bool = False


@dataclass(frozen=True)
class Terms:
    by: str
    reason: str = ""
    lasting: timedelta | None = None

    def __post_init__(self) -> None:
        if len(self.reason) > _LONGEST_REASON:
            raise BadTerms(f"The reason is over the limit of {_LONGEST_REASON} characters. Shorten it.")
        if self.lasting is not None and self.lasting <= timedelta():
            raise BadTerms("An acceptance must last longer than zero.")

    def note(self, now: datetime) -> AcceptanceNote:
        until = now + self.lasting if self.lasting else None
        return AcceptanceNote(now, printable(self.by), redact(printable(self.reason.strip())), until)


@dataclass
class _Heard:
    """Every difference by what it rests on. Only the end of the look tells which of those are proof."""

    prints: dict[tuple[Kind, Basis], set[str]] = field(default_factory=lambda: defaultdict(set))
    highest: int | None = None

    def hear(self, difference: Difference, basis: Basis) -> None:
        prints = self.prints[difference.kind, basis]
        if len(prints) <= MOST_DIFFERENCES:
            prints.add(difference.acceptance)
        if difference.watermark is not None and (self.highest is None or difference.watermark > self.highest):
            self.highest = difference.watermark

    def proved(self, seen: Inspection | None, kinds: Collection[Kind]) -> frozenset[str]:
        wanted = (each for each in self.prints if each[0] in kinds and seen and seen.proves(*each))
        return frozenset().union(*(self.prints[each] for each in wanted))


def accept_selection(context: Context, selection: Selection, terms: Terms) -> Iterator[Acceptance]:
    """Its tables, and what runs have said of tables that the config does not name. Failed runs stand."""
    for job, table in selection.tables:
        yield accept_table(context, job, table, terms)
    configured = {Subject(Scope.TABLE, job.name, table.name) for job, table in selection.tables}
    for incident in (
        () if selection.one_table else selection.among(context.state.incidents.open(), context.config)
    ):
        if incident.subject.scope is Scope.TABLE and incident.subject not in configured:
            yield _closed(context, Acceptance(incident.subject), terms)


def accept_incident(context: Context, typed_id: str, terms: Terms) -> Iterator[Acceptance]:
    incident = context.state.incidents.find(typed_id)
    if incident.resolved_at:
        raise AlreadyResolved(incident.id)
    subject = incident.subject
    if subject.scope is Scope.CONNECTION:
        raise BadTerms(f"That incident is about {subject.title}, and closes once it can be read again.")
    if entry := configured_table(context.config, incident):
        yield accept_table(context, *entry, terms)
        return
    refused = False
    for job in (job for job in context.config.jobs if job.name == subject.job):
        for table in job.tables:
            if kinds := {finding.kind for finding in _late(incident, table.name)}:
                acceptance = accept_table(context, job, table, terms, only=kinds)
                refused |= bool(acceptance.refusal)
                yield acceptance
    if not refused:
        yield _closed(context, Acceptance(subject), terms)


def accept_table(
    context: Context, job: JobConfig, table: TableConfig, terms: Terms, only: Collection[Kind] = ()
) -> Acceptance:
    """With `only`, it takes what the job's incident holds of the table, and leaves the table's own."""
    subject, heard = Subject(Scope.TABLE, job.name, table.name), _Heard()
    inputs, before = prepare(context, job, table, Depth.FULL)
    inputs = replace(inputs, options=replace(inputs.options, listener=heard.hear))
    memory = before if only else _as_if_always_empty(before, inputs.runs)
    examined = run_steps(inputs, memory, (s for s in STEPS if s is not SWEEP))
    if examined.skipped:
        return Acceptance(subject, refusal=examined.skipped[0])
    findings = sum(examined.verdicts.values(), Verdict()).findings
    if failure := next((f for f in findings if f.kind is Kind.CHECK_FAILED), None):
        return Acceptance(subject, refusal=f"{failure.cause} {failure.advice}".strip())
    kinds = only or tuple(Kind)
    findings = tuple(finding for finding in findings if finding.kind in kinds)
    proved = heard.proved(examined.outcomes[ROWS.name].inspection, kinds)
    if len(proved | examined.after.accepted.in_force(context.now)) > MOST_DIFFERENCES:
        refusal = (
            f"More than {MOST_DIFFERENCES:,} rows differ, which is too many to remember. Copy them again "
            "(`copywatch repair` prints how), or leave them out with `window` or `where` in the config."
        )
        return Acceptance(subject, refusal=refusal, too_many=True)
    rows = {f.kind: f.count or 0 for f in findings if f.kind in LETTERS and f.severity is Severity.FAILING}
    note = replace(terms.note(context.now), rows=sum(rows.values()))
    if only:
        breaches = (finding for finding in findings if finding.kind not in LETTERS)
        schema, known = before.state.schema, _knowing(examined.after.known, breaches, note.until)
    else:
        schema, known = _accepting_findings(examined, findings, note.until)
    state = replace(
        examined.after.state,
        schema=schema,
        rows=_written_off(examined.after.state.rows, note, kinds, inputs.spec.grace),
    )
    accepted = _accepting_rows(examined.after.accepted, proved, heard.highest, note)
    record_accepted(context.state, inputs.key, TableMemory(state, known, accepted), findings)
    if any(finding.severity is not Severity.NOTE for finding in findings):
        context.state.incidents.note_acceptance(subject, note)
    news = (
        f for f in findings if f.kind not in LETTERS and (f.severity is not Severity.NOTE or f.kind in _DRIFT)
    )
    emptied = _had_rows(before.state) and not _had_rows(state)
    acceptance = Acceptance(subject, tuple(news), rows, state.rows.waiting, emptied)
    if only:
        return acceptance
    of_job = Subject(Scope.JOB, job.name)
    if late := _late(context.state.incidents.current(of_job), table.name):
        _end(context, of_job, late, note)
    return _closed(context, acceptance, terms)


def _late(incident: Incident | None, table: str) -> tuple[Finding, ...]:
    """What a job's incident holds of a table's data."""
    return tuple(f for f in held(incident, *LETTERS, Kind.FRESHNESS_BROKEN) if f.table == table)


def _as_if_always_empty(memory: TableMemory, runs: RunContext | None) -> TableMemory:
    """So that a source which has been emptied is no failure."""
    state = memory.state
    state = replace(
        state, rows=replace(state.rows, had_rows=False), counts=replace(state.counts, had_rows=False)
    )
    return replace(
        memory, state=state, known=replace(memory.known, emptied_after=runs.latest.run_id if runs else None)
    )


def _accepting_findings(
    examined: Examination, findings: tuple[Finding, ...], until: datetime | None
) -> tuple[SchemaMemory, Known]:
    # From no snapshot, the schema check takes a new one. What it finds even so is accepted as it stands.
    memory = replace(examined.after, state=replace(examined.after.state, schema=SchemaMemory()))
    anew = run_steps(examined.inputs, memory, [SCHEMA])
    standing = (
        *(f for f in findings if f not in examined.verdicts["schema"].findings and f.kind not in LETTERS),
        *anew.verdicts["schema"].findings,
    )
    gap = sum(f.count or 0 for f in standing if f.kind is Kind.COUNT_GAP)
    warnings = (f for f in standing if f.severity is not Severity.NOTE and f.kind is not Kind.COUNT_GAP)
    known = anew.after.known
    if gap:
        has_lapsed = known.shortfall_until and known.shortfall_until <= examined.inputs.now
        known = replace(known, shortfall=gap + (0 if has_lapsed else known.shortfall), shortfall_until=until)
    known = replace(known, emptied_after=None if _had_rows(memory.state) else known.emptied_after)
    return anew.after.state.schema, _knowing(known, warnings, until)


def _knowing(known: Known, findings: Iterable[Finding], until: datetime | None) -> Known:
    each = (*known.findings, *(KnownFinding.of(finding, until) for finding in findings))
    return replace(known, findings=tuple({finding.identity: finding for finding in each}.values()))


def _accepting_rows(
    before: Accepted, proved: frozenset[str], highest: int | None, note: AcceptanceNote
) -> Accepted:
    earlier = [
        n if n.until and note.at < n.until else replace(n, fingerprints=frozenset()) for n in before.notes
    ]
    # The oldest notes go, but none that still holds rows.
    earlier = [n for place, n in enumerate(earlier) if n.fingerprints or place >= len(earlier) - _NOTES_KEPT]
    return Accepted(
        before.fingerprints if note.until else before.fingerprints | proved,
        max((stamp for stamp in (before.highest, highest) if stamp is not None), default=None),
        (*earlier, replace(note, fingerprints=proved) if note.until else note),
    )


def _written_off(
    rows: RowMemory, note: AcceptanceNote, kinds: Collection[Kind], grace: timedelta
) -> RowMemory:
    """Rows that cannot be traced have no key to be accepted by. They are waived, or forgotten."""
    ledger = rows.ledger
    losses = tuple(
        replace(loss, untraced=loss.untraced if note.until else 0, unnamed=0, waived_until=note.until)
        if loss.kind in kinds
        else loss
        for loss in ledger.losses
    )
    snapshots = ledger.snapshots and waived(ledger.snapshots, kinds, note.at - grace, note.until)
    ledger = replace(ledger, losses=losses, snapshots=snapshots)
    again = min(filter(None, (rows.look_again_at, note.until)), default=None)
    return replace(
        rows,
        ledger=ledger,
        lost=max(rows.lost - note.rows, 0),
        accepted=rows.accepted + note.rows,
        look_again_at=again,
    )


def _had_rows(state: TableState) -> bool:
    return state.rows.had_rows or state.counts.had_rows


def _closed(context: Context, acceptance: Acceptance, terms: Terms) -> Acceptance:
    """Without a card: nothing was repaired."""
    incident = context.state.incidents.current(acceptance.subject)
    if incident is None:
        return acceptance
    note, findings = terms.note(context.now), tuple(problem.finding for problem in incident.problems)
    stops = [f for f in findings if f.kind is Kind.REFRESH_DELAYED and f.run_id is None]
    for stop in stops:
        context.state.stops.put(str(stop.job), AcceptedStop(stop.evidence["last_start"], note.until))
    _end(context, incident.subject, findings, note)
    of_runs = (finding for finding in findings if finding.run_id)
    return replace(acceptance, findings=(*acceptance.findings, *of_runs, *stops), closed=incident)


def _end(context: Context, subject: Subject, findings: tuple[Finding, ...], note: AcceptanceNote) -> None:
    ending = (
        f"Accepted by {note.by}" + (f" until {moment(note.until)}" if note.until else "") + ", with no repair"
    )
    ending += f": {note.reason}" if note.reason else "."
    context.state.incidents.note_acceptance(subject, note)
    context.observe(
        Observation(subject, Verdict(), resolution=Resolution.ACCEPTED, ending=ending, mends=findings)
    )
