"""Ways to lose rows that a definition shows by itself, before any run."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from checks.columns import MILLISECOND, SECOND, ColumnType, Family
from checks.definitions.declared_types import declared_type, narrowing
from checks.definitions.model import Copy, Definition, callers, schedules_of
from checks.findings import Finding, Kind, Severity
from checks.jobs import Write
from checks.wording import counted, moment

# A definition does not say whether rows get updated, or whether a column is unique. Its name often does.
_TRACKS_UPDATES = re.compile(
    r"(?i)modif|updat|(?<!cr)edit|(?<!ex)change|version|revis|(?<![a-z])(?:upd|mod)_"
)
_TRACKS_INSERTS = re.compile(r"(?i)creat|insert|added|ingest|load")
_IDENTIFIER = re.compile(r"(?i)(?:id|key|no|number|pk)$")


def job_risks(definitions: tuple[Definition, ...], now: datetime) -> list[Finding]:
    findings = []
    for job in definitions:
        risks = [*_stopped_schedule(job, definitions, now), *_repeated_snapshots(job), *_repeated_tables(job)]
        rules = _RULES if job.truncates_before_full_load else (*_RULES, _append_of_all_files)
        risks += _mixed_cdc(job)
        for copy in job.copies:
            risks += [replace(risk, table=copy.destination.name) for rule in rules for risk in rule(copy)]
        findings += [
            replace(risk, job=job.name, evidence=risk.evidence | {"export": job.origin}) for risk in risks
        ]
    return findings


def _risk(
    reason: str, summary: str, cause: str, advice: str, *, column: str | None = None, note: bool = False
) -> Finding:
    return Finding(
        kind=Kind.JOB_RISK,
        severity=Severity.NOTE if note else Severity.WARNING,
        job=None,
        column=column,
        reason=reason,
        summary=summary,
        cause=cause,
        advice=advice,
    )


def _watermark_type(copy: Copy) -> ColumnType | None:
    return declared_type(copy.source.system, copy.watermark) if copy.watermark else None


def _merge_on_watermark(copy: Copy) -> Iterator[Finding]:
    if not copy.watermark or not copy.keyed_on_watermark:
        return
    column, kind = copy.watermark.name, _watermark_type(copy)
    advice = (
        "Key the merge on the table's primary key, then reset the job and reload the table. "
        "Back it up first: a reset can empty it."
    )
    counter = kind is not None and kind.family in (Family.INTEGER, Family.DECIMAL)
    is_identity = counter and bool(_IDENTIFIER.search(column)) and not _TRACKS_UPDATES.search(column)
    if is_identity:
        cause = "That is safe for a unique id, but a run reads only higher ids, so no update is ever merged."
        advice = "If rows get updated, use a last-modified or rowversion column as the watermark."
    elif len(copy.keys) > 1:
        cause = "An update changes the key, so the row is added again and its old version stays."
    else:
        cause = "Rows that share a watermark value replace one another, and an updated row is added again."
    summary = f"The merge into {copy.name} is keyed on its watermark, {column}."
    yield _risk("merge_on_watermark", summary, cause, advice, column=column, note=is_identity)


def _incremental_overwrite(copy: Copy) -> Iterator[Finding]:
    if copy.incremental and copy.write is Write.OVERWRITE:
        yield _risk(
            "incremental_overwrite",
            f"The job is incremental, but it overwrites {copy.name}.",
            "Each run replaces the whole table with the rows that changed since the run before.",
            "Merge on the primary key, or make the job a full copy. Then reset the job to reload the table. "
            "Back it up first: a reset can empty it.",
        )


def _append_of_updates(copy: Copy) -> Iterator[Finding]:
    if copy.write is not Write.APPEND or not copy.destination.table:
        return
    column, kind = copy.watermark.name if copy.watermark else "", _watermark_type(copy)
    family = kind.family if kind else None
    certain = copy.native_cdc or family is Family.ROWVERSION or bool(_TRACKS_UPDATES.search(column))
    if certain or (family in (Family.DATE, Family.TIMESTAMP) and not _TRACKS_INSERTS.search(column)):
        yield _risk(
            "append_of_updates",
            f"The job appends to {copy.name}, so an updated row is added beside its old version.",
            f"{f'The watermark {column}' if column else 'Change data capture'} "
            + ("picks up updates." if certain else "picks up any update that changes it."),
            "If rows get updated, merge on the primary key, or use SCD2 to keep their history.",
            column=column or None,
            note=not certain,
        )


def _append_of_all_files(copy: Copy) -> Iterator[Finding]:
    if copy.source.files and copy.destination.table and copy.write is Write.APPEND and not copy.incremental:
        yield _risk(
            "append_of_full_copy",
            f"Each run appends all of the source's files to {copy.name}.",
            "A second run adds the rows of every file that is still there again.",
            "Use Overwrite, or copy incrementally, unless something moves the files away after each run.",
        )


def _null_watermarks_skipped(copy: Copy) -> Iterator[Finding]:
    if copy.watermark and copy.skips_null_watermarks:
        column = copy.watermark.name
        yield _risk(
            "null_watermarks_skipped",
            f"Rows whose {column} is NULL never reach {copy.name}.",
            "nullWatermarkBehavior is Skip, so the first load leaves them out, as every later run does.",
            f"Make {column} NOT NULL with a default at the source, and let the first load take NULL rows.",
            column=column,
        )


def _coarse_watermark(copy: Copy) -> Iterator[Finding]:
    kind = _watermark_type(copy)
    if not copy.watermark or not kind or kind.family not in (Family.DATE, Family.TIMESTAMP):
        return
    by_day = kind.family is Family.DATE
    if by_day or kind.unit >= MILLISECOND:
        yield _risk(
            "coarse_watermark",
            f"The watermark {copy.watermark.name} of {copy.name} is a {kind.name}, so rows can tie.",
            "A run copies rows strictly above the last value. One that arrives later with that value is lost."
            + (" Fabric holds back the last day of a date, so rows are also up to a day late." * by_day),
            "Use a rowversion, or a time with at least 6 fractional digits, as the watermark.",
            column=copy.watermark.name,
            note=not by_day and kind.unit < SECOND,
        )


def _narrowing_mappings(copy: Copy) -> Iterator[Finding]:
    """A warning for each column. The doubtful ones, often every text column, share one note."""
    notes = []
    for mapping in copy.mappings if copy.allows_truncation else ():
        if found := narrowing(copy, mapping):
            column = mapping.source.name
            risk = _risk(
                "narrowing_mapping",
                f"{column} is mapped from {found.source.name} to {found.destination.name} in {copy.name}, "
                "with truncation allowed.",
                found.loss,
                "Map it to a type that holds the source's, or turn off allowDataTruncation so that a value "
                "which does not fit fails the run.",
                column=column,
                note=not found.certain,
            )
            if found.certain:
                yield risk
            else:
                notes.append(risk)
    if notes:
        others = [note.column for note in notes[1:]]
        more = f" {counted(len(others), 'more column')} may be narrowed too." if others else ""
        yield replace(notes[0], summary=notes[0].summary + more, evidence={"other_columns": others})


def _incompatible_rows_skipped(copy: Copy) -> Iterator[Finding]:
    if copy.skips_incompatible_rows:
        yield _risk(
            "incompatible_rows_skipped",
            f"Rows that do not fit {copy.name} are skipped, and the run still succeeds.",
            f"enableSkipIncompatibleRow is on in {copy.activity}.",
            "Turn off 'Skip incompatible rows' under fault tolerance, or log the skipped rows and load them.",
        )


_RULES = (
    _merge_on_watermark,
    _incremental_overwrite,
    _append_of_updates,
    _null_watermarks_skipped,
    _coarse_watermark,
    _narrowing_mappings,
    _incompatible_rows_skipped,
)


def _repeated_snapshots(job: Definition) -> Iterator[Finding]:
    """One note for the job: this is the portal's default, and often meant."""
    tables = {
        copy.name
        for copy in job.copies
        if copy.write is Write.APPEND and not copy.incremental and copy.source.table and copy.destination.name
    }
    if tables and not job.truncates_before_full_load:
        only = min(tables) if len(tables) == 1 else None
        risk = _risk(
            "append_of_full_copy",
            f"Each run appends a full copy of the source to {only or counted(len(tables), 'table')}.",
            "A second run adds every row again.",
            "Unless snapshots are meant to pile up, use Overwrite, or copy incrementally and merge.",
            note=True,
        )
        yield replace(risk, table=only)


def _mixed_cdc(job: Definition) -> Iterator[Finding]:
    captured = [copy for copy in job.copies if copy.native_cdc]
    others = [copy for copy in job.copies if not copy.native_cdc]
    if captured and others:
        yield _risk(
            "mixed_cdc",
            f"The job mixes {counted(len(captured), 'CDC table')} with {len(others):,} without CDC, "
            f"such as {others[0].name}.",
            "Fabric then reads every table of the job by watermark, so deletes are no longer copied.",
            "Move the tables without CDC to a job of their own, or turn CDC on for them.",
        )


def _repeated_tables(job: Definition) -> Iterator[Finding]:
    """A pipeline may load a table in steps or in branches. A Copy Job runs all its activities every time."""
    writers = Counter(copy.destination.name for copy in job.copies if copy.destination.name)
    for table in (name for name, count in writers.items() if count > 1 and not job.is_pipeline):
        copies = [copy for copy in job.copies if copy.destination.name == table]
        erases = len({copy.source for copy in copies}) > 1 and any(c.write is Write.OVERWRITE for c in copies)
        risk = _risk(
            "table_written_twice",
            "Several activities of the job write to the same table.",
            "One overwrites it, which erases the rows that the others copied."
            if erases
            else "What a run leaves there can depend on which of them ends last.",
            "Keep one activity for each destination table.",
            note=not erases,
        )
        yield replace(risk, table=table)


def _stopped_schedule(job: Definition, among: tuple[Definition, ...], now: datetime) -> Iterator[Finding]:
    if not job.schedules or any(schedule.is_live(now) for schedule in schedules_of(job, among)):
        return
    pipelines = ", ".join(caller.name for caller in callers(job, among))
    cause = (
        f"It is also run by {pipelines}, with no live schedule either."
        if pipelines
        else "No scheduled pipeline in these exports runs it either."
    ) + " Nothing fails, so the destination just stops changing."
    ends = [schedule.ends_at for schedule in job.schedules if schedule.enabled and schedule.ends_at]
    if ends:
        summary = f"The schedule expired on {moment(max(ends))}."
        yield _risk(
            "schedule_expired", summary, cause, "Move the schedule's end date, or delete the schedule."
        )
    else:
        advice = "Turn the schedule on, or delete it if something else starts the job."
        yield _risk("schedule_disabled", "The schedule is disabled.", cause, advice)
