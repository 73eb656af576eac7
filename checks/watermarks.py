"""Watermarks that lose rows: in the future, NULL, or kept too coarsely."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from checks.columns import DAY, HOUR, MILLISECOND, SECOND, to_ticks
from checks.display_values import shown, shown_key
from checks.findings import KEYS_SHOWN, Finding, Key, Kind, Severity, Verdict, nulls_first
from checks.jobs import TableSpec
from checks.pairing import Pair, time_step
from checks.tables import KEY, Between, Buckets, Condition, Field, Form, IsNull, Measure, Table, View
from checks.wording import counted, inflected

_CLOCK_SLACK = HOUR + HOUR // 2  # Drift, and the hour that repeats in autumn.
_FURTHEST_ZONE = 14 * HOUR


@dataclass(frozen=True)
class Extremes:
    """What a scan saw of the watermark column."""

    source_highest: int | None
    destination_highest: int | None
    nulls: int


def future_line(field: Field, timezone: str | None, now: datetime) -> int | None:
    """Above this a source watermark lies in the future. None where it is not a time."""
    if field.form is not Form.INSTANT:
        return None
    zone = field.zone or (None if field.column.type.zoned else timezone)
    if zone:
        return to_ticks(now + (now.astimezone(ZoneInfo(zone)).utcoffset() or timedelta())) + _CLOCK_SLACK
    return to_ticks(now) + _CLOCK_SLACK + (0 if field.column.type.zoned else _FURTHEST_ZONE)


def judge_watermarks(
    spec: TableSpec,
    source: Table,
    field: Field,
    seen: Extremes,
    now: datetime,
    key: Sequence[Field] = (),
    scope: Sequence[Condition] = (),
) -> Verdict:
    """`watermark_future` and `watermark_null`. The source is asked again only for the keys of a finding."""
    findings = []
    line = future_line(field, spec.source_timezone, now)
    if line is not None and max(seen.source_highest or 0, seen.destination_highest or 0) > line:
        findings.append(_future(spec, source, Between(field, above=line), seen, key, scope))
    if seen.nulls:
        those = inflected("[that row|those rows]", seen.nulls)
        findings.append(
            Finding(
                kind=Kind.WATERMARK_NULL,
                severity=Severity.WARNING,
                job=spec.job,
                table=spec.name,
                column=field.column.name,
                count=seen.nulls,
                keys=_keys(source, key, (*scope, IsNull(field.column))),
                summary=f"The watermark {field.column.name} is NULL in {counted(seen.nulls)}.",
                cause="An incremental run never copies a row whose watermark is NULL, nor any change to it.",
                advice=f"Set {field.column.name} on {those}, then make it NOT NULL with a default.",
            )
        )
    return Verdict(tuple(findings), frozenset({Kind.WATERMARK_FUTURE, Kind.WATERMARK_NULL}))


def is_coarse(watermark: Pair) -> bool:
    """The copy keeps milliseconds or less of a finer source. Seven digits kept as six lose nothing real."""
    unit, source = watermark.source.unit, watermark.source.column
    return unit >= MILLISECOND and unit > time_step(source) and not source.holds_days


def judge_precision(spec: TableSpec, watermark: Pair) -> Verdict:
    covers = frozenset({Kind.WATERMARK_PRECISION})
    if not is_coarse(watermark):
        return Verdict(covers=covers)
    step = {DAY: "day", 60 * SECOND: "minute", SECOND: "second", MILLISECOND: "millisecond"}.get(
        watermark.source.unit, f"{watermark.source.unit // MILLISECOND} milliseconds"
    )
    source_type = watermark.source.column.type.name
    finding = Finding(
        kind=Kind.WATERMARK_PRECISION,
        severity=Severity.WARNING,
        job=spec.job,
        table=spec.name,
        column=watermark.name,
        summary=f"The watermark {watermark.name} is {source_type}, but is kept only to the {step}.",
        cause=f"If the job's watermark is as coarse, rows in the same {step} as a run's last are lost.",
        advice=f"Give {watermark.destination.column.name} the source's precision, in mapping and table. "
        "Then reload the table: `copywatch repair` prints how.",
    )
    return Verdict((finding,), covers)


def _future(
    spec: TableSpec,
    source: Table,
    ahead: Between,
    seen: Extremes,
    key: Sequence[Field],
    scope: Sequence[Condition],
) -> Finding:
    name = ahead.field.column.name
    (count,) = source.measure(Measure("count"), where=[*scope, ahead])
    copied = (seen.destination_highest or 0) > (ahead.above or 0)
    highest = max(seen.source_highest or 0, seen.destination_highest or 0)
    return Finding(
        kind=Kind.WATERMARK_FUTURE,
        severity=Severity.WARNING,
        job=spec.job,
        table=spec.name,
        column=name,
        count=count or None,
        keys=_keys(source, key, (*scope, ahead)),
        summary=(
            f"{counted(count, 'row has', 'rows have')} a watermark {name} in the future."
            if count
            else f"The destination's highest {name} is in the future, though no source row's is."
        ),
        cause=(
            "The job's watermark has jumped there, so it copies nothing that is written before then."
            if copied
            else "Once a run copies such a row, the job's watermark jumps there and later rows are lost."
        ),
        advice=f"Correct {name} at the source"
        + (", then reset the table in the job. Back it up first: a reset can empty it." if copied else "."),
        evidence={"highest": shown(ahead.field, highest)},
    )


def _keys(source: Table, key: Sequence[Field], where: tuple[Condition, ...]) -> tuple[Key, ...]:
    if not key:
        return ()
    rows = source.rows(View(tuple(key), where=where), Buckets(), limit=KEYS_SHOWN)
    return tuple(shown_key(key, found) for found in sorted((row[KEY:] for row in rows), key=nulls_first))
