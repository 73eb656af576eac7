"""What to say of a table that each load adds a snapshot to."""

from collections.abc import Iterator
from dataclasses import replace

from checks.display_values import shown_key
from checks.findings import KEYS_SHOWN, Finding, Kind, Severity
from checks.rows.cause_words import EXPLANATIONS, Cause
from checks.rows.inspection import Inspection
from checks.rows.snapshots import Judged
from checks.wording import counted, inflected

_OF_TABLES = (
    "With no watermark, each run appends another snapshot.",
    "Nothing, if snapshots are wanted. Otherwise have the job overwrite or merge.",
)
_OF_FILES = (
    "A file was copied again, or several files held the same row.",
    "Nothing, if that is meant. To have repeats count as a fault, take out `write: append`.",
)


def with_snapshot_findings(findings: list[Finding], seen: Inspection, judged: Judged) -> list[Finding]:
    """One of each kind."""
    for own in _findings(seen, judged):
        other = next((each for each in findings if each.kind is own.kind), None)
        findings = [each for each in findings if each is not other]
        findings.append(_joined(own, other, seen, judged) if other else own)
    return findings


def _joined(own: Finding, other: Finding, seen: Inspection, judged: Judged) -> Finding:
    """`other` tells of the keys that are in no snapshot. Only a sample of all keys tells them apart."""
    larger = max(other, own, key=lambda each: each.count or 0)
    if own.kind is not Kind.ROWS_MISSING or seen.comparison.keyless or judged.short is None:
        return larger
    count = (other.count or 0) + len(judged.short.sampled.keys() & judged.memory.copies.keys())
    keys = tuple(dict.fromkeys((*other.keys, *own.keys)))
    count = max(count, len(keys))
    if count > (larger.count or 0):
        larger = replace(larger, count=count, summary=_summary(own.kind, count, seen.comparison.spec.name))
    return replace(
        larger, keys=keys[:KEYS_SHOWN], since=min(filter(None, (own.since, other.since)), default=None)
    )


def _summary(kind: Kind, count: int, table: str) -> str:
    what = "missing from" if kind is Kind.ROWS_MISSING else "wrong in"
    return f"{counted(count, 'row is', 'rows are')} {what} a snapshot in {table}."


def _findings(seen: Inspection, judged: Judged) -> Iterator[Finding]:
    spec, fields = seen.comparison.spec, seen.comparison.source.view.key
    cause, advice = EXPLANATIONS[Cause.LEFT_OUT]
    if short := judged.short:
        count = short.rows
        yield Finding(
            kind=short.kind,
            severity=Severity.FAILING,
            job=spec.job,
            table=spec.name,
            count=count,
            keys=tuple(shown_key(fields, key) for key in short.keys),
            summary=_summary(short.kind, count, spec.name),
            cause=inflected(cause, count),
            advice=f"{advice} Then run the job again: a whole snapshot closes this.",
            reason=Cause.LEFT_OUT.value,
            since=short.since,
            evidence={"proof": Cause.LEFT_OUT.value, "source_rows": seen.source.rows},
        )
    if late := judged.overdue:
        stale = Finding(
            kind=late.kind,
            severity=Severity.FAILING,
            job=spec.job,
            table=spec.name,
            count=late.rows,
            keys=tuple(shown_key(fields, key) for key in late.keys),
            summary=f"{counted(late.rows, 'row is', 'rows are')} out of date in {spec.name}.",
            cause="No snapshot has taken the change, and the deadline has passed.",
            advice="Run the job, and see that it succeeds: a whole snapshot closes this.",
            reason=Cause.NEVER_COPIED.value,
            since=late.since,
            evidence={"proof": "overdue", "source_rows": seen.source.rows},
        )
        yield _of_loaded_files(stale, late.files) if late.files else stale
    if (repeats := judged.rows - seen.destination.rows) > 0:
        what = "another" if seen.comparison.keyless else "a key"
        cause, advice = _OF_FILES if seen.comparison.source_table.files else _OF_TABLES
        yield Finding(
            kind=Kind.ROWS_DUPLICATED,
            severity=Severity.NOTE,
            job=spec.job,
            table=spec.name,
            count=repeats,
            summary=f"{counted(repeats)} in {spec.name} repeat{'s' * (repeats == 1)} {what}.",
            cause=cause,
            advice=advice,
            reason="snapshots",
        )


def _of_loaded_files(stale: Finding, paths: tuple[str, ...]) -> Finding:
    return replace(
        stale,
        cause="A run that began after the file was last modified has succeeded without its version of them.",
        advice="Copy the files again: `copywatch repair` lists them. Check the job's skipped rows.",
        reason=Cause.LEFT_OUT.value,
        evidence=stale.evidence | {"proof": Cause.LEFT_OUT.value, "files": list(paths[:KEYS_SHOWN])},
    )
