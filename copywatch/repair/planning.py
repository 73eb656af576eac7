"""From an incident to its plan."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryFile

from checks.display_values import shown_key
from checks.findings import Finding, Key, Kind, Unreadable
from checks.incidents import Incident
from checks.jobs import Write
from checks.rows.cause_words import Cause
from checks.rows.proof import Basis
from checks.wording import counted, moment
from copywatch.base.errors import NoKeyColumn, NoKeys
from copywatch.config.selection import configured_table, select
from copywatch.context import Context
from copywatch.repair.advice import advice_step
from copywatch.repair.diagnosis import Diagnosis, diagnose
from copywatch.repair.files import MENDED_BY_FILE_STEPS, file_steps
from copywatch.repair.keys_file import write_keys
from copywatch.repair.places import compared_places
from copywatch.repair.plan import IN_A_TERMINAL, IN_FABRIC, Plan, Step
from copywatch.repair.table_plan import prevention, table_steps
from copywatch.repair.watermarks import keys_at_risk
from copywatch.repair.whole_rows import affected_rows, as_stored, in_table_order
from copywatch.reports.lines import with_config
from copywatch.watch.sides import Skipped

_LOSSES = (
    Kind.ROWS_MISSING,
    Kind.ROWS_STALE,
    Kind.ROWS_DUPLICATED,
    Kind.VALUES_ALTERED,
    Kind.COUNT_GAP,
    Kind.ROWS_EXTRA,
)
# A fresh look says whether these still hold.
_SEEN_AFRESH = {
    *_LOSSES,
    Kind.WATERMARK_FUTURE,
    Kind.WATERMARK_NULL,
    Kind.WATERMARK_PRECISION,
    Kind.COLUMN_NOT_COPIED,
    Kind.COLUMN_REMOVED,
    Kind.TYPE_NARROWED,
    Kind.TYPE_LOSSY,
}
_NEED_A_RUN = (Kind.RUN_FAILED, Kind.FRESHNESS_BROKEN)


def plan_repair(context: Context, incident: Incident, keys: Path | None, config: Path | None) -> Plan:
    if not select(context.config).concerns(context.config)(incident):
        gone = f"{incident.subject.title} is not in this config. To mend it, put it back and check it."
        return Plan(incident.id, incident.subject.title, (gone,), ())
    stored = [] if incident.resolved_at else [problem.finding for problem in incident.problems]
    entry = configured_table(context.config, incident)
    places = entry and compared_places(context.config, *entry)
    values = Kind.VALUES_ALTERED in incident.kinds
    if entry and places and {*_SEEN_AFRESH, Kind.ROWS_SKIPPED, Kind.HEADROOM_LOW} & set(incident.kinds):
        with TemporaryFile() as spool:
            try:
                diagnosis = diagnose(context, incident.id, entry, places, spool, values=values)
                plan = _from_look(context, incident, diagnosis, stored, keys)
            except (Unreadable, Skipped) as failure:
                plan = _unread(context, incident, stored, failure, keys)
    else:
        lines = (*_told(stored), *([_write_overdue_keys(context, incident, stored, keys)] if keys else []))
        plan = Plan(incident.id, incident.subject.title, lines, _advised(context, incident, stored))
    if incident.resolved_at:
        plan = replace(plan, findings=(f"It was resolved at {moment(incident.resolved_at)}.", *plan.findings))
        if not plan.steps:
            return plan
    steps = (*plan.steps, _confirmation(context, incident))
    return replace(plan, steps=tuple(_with_config(step, config) for step in steps))


def _from_look(
    context: Context, incident: Incident, diagnosis: Diagnosis, stored: Sequence[Finding], keys: Path | None
) -> Plan:
    fresh = [*diagnosis.findings, *(f for f in stored if f.kind not in {*_SEEN_AFRESH, Kind.CHECK_FAILED})]
    lines = list(_told(fresh))
    if not (diagnosis.of_kind(*_LOSSES) or diagnosis.has_restarted):
        lines.insert(0, "Nothing is lost now.")
    lines += [*diagnosis.remarks, *prevention(diagnosis)]
    if keys:
        what = "key" if diagnosis.keyed else "row"
        lines.append(f"Wrote {counted(_write_keys(diagnosis, keys), what)} to {keys}.")
    if diagnosis.source.ref.files or diagnosis.destination.ref.files:
        mending = list(file_steps(diagnosis, fresh))
        unmended = [finding for finding in fresh if finding.kind not in MENDED_BY_FILE_STEPS]
    else:
        mending = table_steps(diagnosis, stored)
        unmended = [finding for finding in fresh if _needs_advice(finding, diagnosis, mending)]
    steps = (*mending, *_advised(context, incident, unmended))
    return Plan(incident.id, incident.subject.title, tuple(lines), steps)


def _needs_advice(finding: Finding, diagnosis: Diagnosis, mending: Sequence[Step]) -> bool:
    if finding.kind is Kind.HEADROOM_LOW:
        return bool(diagnosis.source.ref.query) or not any(step.sql for step in mending)
    if finding.kind is Kind.COLUMN_REMOVED:
        return finding.reason != "dropped_at_destination"
    if finding.kind is Kind.TYPE_LOSSY:
        return not diagnosis.of_kind(Kind.VALUES_ALTERED)
    if finding.kind is Kind.ROWS_SKIPPED:
        return not diagnosis.of_kind(*_LOSSES, Kind.TYPE_NARROWED)
    return finding.kind not in _SEEN_AFRESH


def _unread(
    context: Context,
    incident: Incident,
    stored: Sequence[Finding],
    failure: Unreadable | Skipped,
    keys: Path | None,
) -> Plan:
    """Rows are never mended from memory."""
    lines = (*_told(stored), f"The rows cannot be compared now, so this plan mends none. {failure}")
    lines += (f"{keys} was not written.",) if keys else ()
    findings = [finding for finding in stored if finding.kind is Kind.COLUMN_REMOVED]
    findings += [failure.finding()] if isinstance(failure, Unreadable) else []
    again = Step(
        IN_A_TERMINAL, "Once both sides can be read, plan again.", command=f"copywatch repair {incident.id}"
    )
    steps = (*_advised(context, incident, findings), again)
    return Plan(incident.id, incident.subject.title, lines, steps, unknown=True)


def _told(findings: Sequence[Finding]) -> tuple[str, ...]:
    causes = [finding.cause for finding in findings]
    return tuple(
        f"{finding.summary} {finding.cause * (finding.cause not in causes[:place])}".strip()
        for place, finding in enumerate(findings)
    )


def _advised(context: Context, incident: Incident, findings: Sequence[Finding]) -> tuple[Step, ...]:
    job = incident.subject.job
    appends = any(
        t.write is Write.APPEND for each in context.config.jobs if each.name == job for t in each.tables
    )
    # A failure explains the retries before it and the staleness after it.
    failures = [finding for finding in findings if finding.kind is Kind.RUN_FAILED]
    overdue = _overdue_tables(incident, findings)
    rest = [finding for finding in findings if not (overdue and finding.kind in _LOSSES)]
    steps = [advice_step(finding, incident.id, appends) for finding in failures or rest]
    if overdue or any(finding.kind in _NEED_A_RUN for finding in findings):
        text = f"Run {job}, and wait for it to succeed."
        if overdue:
            text += (
                f" That should fetch the overdue rows of {', '.join(overdue)}, so do not back-fill them. "
                "Any that it leaves get an incident of their table, whose repair prints the back-fill."
            )
        steps.append(Step(IN_FABRIC, text))
    return tuple(dict.fromkeys(steps))


def _overdue_tables(incident: Incident, findings: Sequence[Finding]) -> list[str]:
    """Those whose rows wait because runs fail, which the job's incident holds."""
    named = {finding.table for finding in findings if finding.table and finding.kind in _LOSSES}
    return sorted(named) if incident.subject.table is None else []


def _write_overdue_keys(context: Context, incident: Incident, stored: Sequence[Finding], path: Path) -> str:
    names = _overdue_tables(incident, stored)
    if len(names) > 1:
        raise NoKeys(f"Incident {incident.id} is about the rows of several tables: {', '.join(names)}.")
    job = next((job for job in context.config.jobs if job.name == incident.subject.job), None)
    entry = job and next(((job, table) for table in job.tables if table.name in names), None)
    if not (entry and (places := compared_places(context.config, *entry))):
        raise NoKeys(f"Incident {incident.id} is not about rows that can be compared.")
    with TemporaryFile() as spool:
        try:
            diagnosis = diagnose(context, incident.id, entry, places, spool, values=False)
        except (Unreadable, Skipped) as failure:
            raise NoKeys(f"The rows of {names[0]} cannot be compared now. {failure}") from None
        return f"Wrote {counted(_write_keys(diagnosis, path), 'key')} to {path}."


def _confirmation(context: Context, incident: Incident) -> Step:
    words, subject = ["copywatch", "check"], incident.subject
    if any(job.name == subject.job for job in context.config.jobs):
        words += ["--job", str(subject.job)]
    if configured_table(context.config, incident):
        words += ["--table", str(subject.table)]
    text = "Confirm it." if incident.resolved_at else "Confirm it. A clean check closes the incident."
    return Step(IN_A_TERMINAL, text, command=shlex.join(words))


def _with_config(step: Step, config: Path | None) -> Step:
    if step.command and step.command.startswith("copywatch "):
        return replace(step, command=with_config(step.command, config))
    return step


def _write_keys(diagnosis: Diagnosis, path: Path) -> int:
    if diagnosis.seen is None:
        raise NoKeyColumn(f"{diagnosis.inputs.spec.name} has no key to list.")
    comparison = diagnosis.seen.comparison
    fields = (
        tuple(as_stored(each.source.column) for each in in_table_order(comparison))
        or comparison.source.view.key
    )

    def keys() -> Iterator[Key]:
        if comparison.keyless and diagnosis.of_kind(*_LOSSES):
            return affected_rows(diagnosis, comparison)
        # A row that the source no longer shows may have left the window.
        unreachable = (
            each
            for each in diagnosis.resting_on(Basis.OUT_OF_REACH)
            if not (diagnosis.scope.window and each.cause == Cause.GONE_AT_SOURCE)
        )
        differing = (key for key, _ in groupby(each.key for each in chain(diagnosis.proved(), unreachable)))
        affected = differing if diagnosis.of_kind(*_LOSSES) else keys_at_risk(diagnosis, fields)
        return (shown_key(fields, key) for key in affected)

    return write_keys(path, [field.column.name for field in fields], keys)
