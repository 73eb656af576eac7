"""Takes a table as it stands now for known, so that only what happens next is news."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from checks.acceptance import Known, KnownFinding
from checks.findings import Finding, Kind, Severity, Verdict
from checks.incidents import Incident, Observation, Resolution, Scope, Subject
from checks.rows.differences import LETTERS, Difference
from checks.rows.proof import Basis
from checks.runs import RunContext
from checks.schema.judgement import SchemaMemory
from copywatch.base.depth import Depth
from copywatch.base.errors import AlreadyResolved, BadTerms
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.selection import Selection, configured_table
from copywatch.context import Context
from copywatch.state.runs import AcceptedStop
from copywatch.state.tables import Accepted, TableState
from copywatch.watch.inputs import TableMemory, prepare
from copywatch.watch.recording import record_accepted
from copywatch.watch.runner import Examination, run_steps
from copywatch.watch.steps import SCHEMA, STEPS, SWEEP

# Their fingerprints take about 750 kB of the 900 that a stored record may have.
MOST_DIFFERENCES = 100_000
_DRIFT = (Kind.COLUMN_NOT_COPIED, Kind.COLUMN_REMOVED, Kind.SCHEMA_CHANGED)


@dataclass(frozen=True)
class Acceptance:
    subject: Subject
    findings: tuple[Finding, ...] = ()
    rows: dict[Kind, int] = field(default_factory=dict)
    emptied: bool = False
    closed: Incident | None = None
    refusal: str | None = None  # Why nothing was accepted.
    too_many: bool = False


@dataclass
class _Differences:
    mirrors_deletes: bool
    fingerprints: set[str] = field(default_factory=set)
    rows: Counter[Kind] = field(default_factory=Counter)
    highest: int | None = None

    def hear(self, difference: Difference, _: Basis) -> None:
        is_harmless = difference.kind is Kind.ROWS_EXTRA and not self.mirrors_deletes
        if is_harmless or len(self.fingerprints) > MOST_DIFFERENCES:
            return
        self.fingerprints.add(difference.fingerprint)
        self.rows[difference.kind] += difference.rows
        if difference.watermark is not None and (self.highest is None or difference.watermark > self.highest):
            self.highest = difference.watermark


def accept_selection(context: Context, selection: Selection) -> Iterator[Acceptance]:
    """Its tables, and what runs have said of tables that the config does not name. Failed runs stand."""
    for job, table in selection.tables:
        yield accept_table(context, job, table)
    configured = {Subject(Scope.TABLE, job.name, table.name) for job, table in selection.tables}
    for incident in (
        () if selection.one_table else selection.among(context.state.incidents.open(), context.config)
    ):
        if incident.subject.scope is Scope.TABLE and incident.subject not in configured:
            yield _closed(context, Acceptance(incident.subject))


def accept_incident(context: Context, typed_id: str) -> Acceptance:
    incident = context.state.incidents.find(typed_id)
    if incident.resolved_at:
        raise AlreadyResolved(incident.id)
    subject = incident.subject
    if subject.scope is Scope.CONNECTION:
        raise BadTerms(f"That incident is about {subject.title}, and closes once it can be read again.")
    if entry := configured_table(context.config, incident):
        return accept_table(context, *entry)
    return _closed(context, Acceptance(subject))


def accept_table(context: Context, job: JobConfig, table: TableConfig) -> Acceptance:
    subject = Subject(Scope.TABLE, job.name, table.name)
    incident = context.state.incidents.current(subject)
    has_altered = incident and any(p.finding.kind is Kind.VALUES_ALTERED for p in incident.problems)
    inputs, before = prepare(context, job, table, Depth.VALUES if has_altered else Depth.FULL)
    differences, earlier = _Differences(inputs.spec.mirrors_deletes), before.accepted
    inputs = replace(inputs, options=replace(inputs.options, accepted=frozenset(), listener=differences.hear))
    examined = run_steps(inputs, _blank(before, inputs.runs), (step for step in STEPS if step is not SWEEP))
    if examined.skipped:
        return Acceptance(subject, refusal=examined.skipped[0])
    findings = sum(examined.verdicts.values(), Verdict()).findings
    if failure := next((f for f in findings if f.kind is Kind.CHECK_FAILED), None):
        return Acceptance(subject, refusal=f"{failure.cause} {failure.advice}".strip())
    if not has_altered:
        differences.fingerprints |= {f for f in earlier.fingerprints if f[0] == LETTERS[Kind.VALUES_ALTERED]}
    if len(differences.fingerprints) > MOST_DIFFERENCES:
        refusal = (
            f"More than {MOST_DIFFERENCES:,} rows differ, which is too many to remember. Copy them again "
            "(`copywatch repair` prints how), or leave them out of the comparison with `where` in the config."
        )
        return Acceptance(subject, refusal=refusal, too_many=True)
    after = _accepting(examined, differences, findings)
    record_accepted(context.state, inputs.key, after, findings)
    news = (
        f for f in findings if f.kind not in LETTERS and (f.severity is not Severity.NOTE or f.kind in _DRIFT)
    )
    emptied = _had_rows(before.state) and not _had_rows(after.state)
    return _closed(context, Acceptance(subject, tuple(news), dict(differences.rows), emptied))


def _blank(memory: TableMemory, runs: RunContext | None) -> TableMemory:
    """As if nothing had been accepted, and no row had ever been seen."""
    state = memory.state
    state = replace(
        state, rows=replace(state.rows, had_rows=False), counts=replace(state.counts, had_rows=False)
    )
    return TableMemory(
        state, Known((), memory.known.shortfall, runs.latest.run_id if runs else None), Accepted()
    )


def _accepting(
    examined: Examination, differences: _Differences, findings: tuple[Finding, ...]
) -> TableMemory:
    # From no snapshot, the schema check takes a new one. What it finds even so is accepted as it stands.
    memory = replace(examined.after, state=replace(examined.after.state, schema=SchemaMemory()))
    anew = run_steps(examined.inputs, memory, [SCHEMA])
    standing = (
        *(f for f in findings if f not in examined.verdicts["schema"].findings and f.kind not in LETTERS),
        *anew.verdicts["schema"].findings,
    )
    gap = sum(f.count or 0 for f in standing if f.kind is Kind.COUNT_GAP)
    warnings = (f for f in standing if f.severity is not Severity.NOTE and f.kind is not Kind.COUNT_GAP)
    known = Known(
        tuple(map(KnownFinding.of, warnings)),
        memory.known.shortfall + gap,
        None if _had_rows(memory.state) else memory.known.emptied_after,
    )
    accepted = Accepted(frozenset(differences.fingerprints), differences.highest)
    return TableMemory(anew.after.state, known, accepted)


def _had_rows(state: TableState) -> bool:
    return state.rows.had_rows or state.counts.had_rows


def _closed(context: Context, acceptance: Acceptance) -> Acceptance:
    """Without a card: nothing was repaired."""
    incident = context.state.incidents.current(acceptance.subject)
    if incident is None:
        return acceptance
    held = tuple(problem.finding for problem in incident.problems)
    stops = [f for f in held if f.kind is Kind.REFRESH_DELAYED and f.run_id is None]
    for stop in stops:
        context.state.stops.put(str(stop.job), AcceptedStop(stop.evidence["last_start"]))
    context.observe(Observation(incident.subject, Verdict(), resolution=Resolution.ACCEPTED, mends=held))
    of_runs = (finding for finding in held if finding.run_id)
    return replace(acceptance, findings=(*acceptance.findings, *of_runs, *stops), closed=incident)
