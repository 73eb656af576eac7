"""Takes a table as it stands now for known, so that only what happens next is news."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from checks.acceptance import Known, KnownFinding
from checks.findings import Finding, Kind, Severity, Verdict
from checks.incidents import Incident, Observation, Scope, Subject
from checks.rows.differences import LETTERS, Difference
from checks.rows.proof import Basis
from checks.schema.judgement import SchemaMemory
from copywatch.base.errors import UsageError
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.selection import Selection, configured_table
from copywatch.context import Context
from copywatch.state.runs import AcceptedStop, RunBook
from copywatch.state.tables import Accepted, TableBook, TableState
from copywatch.watch.race_guard import RaceGuard
from copywatch.watch.runner import attempt
from copywatch.watch.sides import Skipped
from copywatch.watch.steps import STEPS, Depth, TableCheck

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
    for incident in () if selection.one_table else selection.among(context.incidents.open(), context.config):
        if incident.subject.scope is Scope.TABLE and incident.subject not in configured:
            yield _closed(context, Acceptance(incident.subject))


def accept_incident(context: Context, typed_id: str) -> Acceptance:
    incident = context.incidents.find(typed_id)
    if incident.resolved_at:
        raise UsageError(f"Incident {incident.id} is resolved. `copywatch incidents` lists the open ones.")
    subject = incident.subject
    if subject.scope is Scope.CONNECTION:
        raise UsageError(f"That incident is about {subject.title}, and closes once it can be read again.")
    if entry := configured_table(context.config, incident):
        return accept_table(context, *entry)
    return _closed(context, Acceptance(subject))


def accept_table(context: Context, job: JobConfig, table: TableConfig) -> Acceptance:
    subject = Subject(Scope.TABLE, job.name, table.name)
    incident = context.incidents.current(subject)
    has_altered = incident and any(p.finding.kind is Kind.VALUES_ALTERED for p in incident.problems)
    check = TableCheck(context, job, table, Depth.VALUES if has_altered else Depth.FULL)
    before, earlier = check.state, check.accepted
    differences = _Differences(check.spec.mirrors_deletes)
    try:
        findings = _look(check, differences)
    except Skipped as quiet:
        return Acceptance(subject, refusal=str(quiet))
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
    _store(check, differences, findings)
    news = (
        f for f in findings if f.kind not in LETTERS and (f.severity is not Severity.NOTE or f.kind in _DRIFT)
    )
    emptied = _had_rows(before) and not _had_rows(replace(check.state, **check.remembered))
    return _closed(context, Acceptance(subject, tuple(news), dict(differences.rows), emptied))


def _look(check: TableCheck, differences: _Differences) -> tuple[Finding, ...]:
    """Every check but the sweep, as if no row had been accepted and none had ever been seen."""
    state = check.state
    check.state = replace(
        state, rows=replace(state.rows, had_rows=False), counts=replace(state.counts, had_rows=False)
    )
    check.accepted = Accepted()
    check.options = replace(check.options, listener=differences.hear)
    check.known = replace(check.known, emptied_after=check.runs.latest.run_id if check.runs else None)
    for name in STEPS:
        if name != "sweep":
            check.verdicts[name] = attempt(name, check)
    return sum(check.verdicts.values(), Verdict()).findings


def _store(check: TableCheck, differences: _Differences, findings: tuple[Finding, ...]) -> None:
    # From no snapshot, the schema check takes a new one. What it finds even so is accepted as it stands.
    check.state = replace(check.state, schema=SchemaMemory())
    check.remembered.pop("schema", None)
    standing = (
        *(f for f in findings if f not in check.verdicts["schema"].findings and f.kind not in LETTERS),
        *attempt("schema", check).findings,
    )
    gap = sum(f.count or 0 for f in standing if f.kind is Kind.COUNT_GAP)
    warnings = (f for f in standing if f.severity is not Severity.NOTE and f.kind is not Kind.COUNT_GAP)
    after = replace(check.state, **check.remembered)
    known = Known(
        tuple(map(KnownFinding.of, warnings)),
        check.known.shortfall + gap,
        None if _had_rows(after) else check.known.emptied_after,
    )
    book = TableBook(check.context.store)
    book.accepted.put(check.key, Accepted(frozenset(differences.fingerprints), differences.highest))
    book.known.put(check.key, known)

    def updated(stored: TableState | None) -> TableState:
        stored = stored or TableState()
        return replace(
            # So that a check which is under way does not tell of these again.
            RaceGuard(stored).stamped(stored, ["schema"], Verdict(findings)),
            rows=replace(stored.rows, had_rows=after.rows.had_rows),
            counts=replace(stored.counts, had_rows=after.counts.had_rows, short_since=None),
            schema=after.schema,
            steps={name: replace(step, notes=(), failure=None) for name, step in stored.steps.items()},
        )

    book.states.update(check.key, updated)


def _had_rows(state: TableState) -> bool:
    return state.rows.had_rows or state.counts.had_rows


def _closed(context: Context, acceptance: Acceptance) -> Acceptance:
    """Without a card: nothing was repaired."""
    incident = context.incidents.current(acceptance.subject)
    if incident is None:
        return acceptance
    held = tuple(problem.finding for problem in incident.problems)
    stops = [f for f in held if f.kind is Kind.REFRESH_DELAYED and f.run_id is None]
    for stop in stops:
        RunBook(context.store).stops.put(str(stop.job), AcceptedStop(stop.evidence["last_start"]))
    ending = "Accepted as it stands, with no repair."
    context.observe(Observation(incident.subject, Verdict(), quiet=True, ending=ending, mends=held))
    of_runs = (finding for finding in held if finding.run_id)
    return replace(acceptance, findings=(*acceptance.findings, *of_runs, *stops), closed=incident)
