"""Integer columns that will outgrow the narrower side."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from checks.columns import DAY, Column, Family, find_column, to_ticks
from checks.findings import Finding, Kind, Severity, Verdict
from checks.jobs import TableSpec
from checks.schema.growth import (
    LEAST_SPAN,
    Growth,
    GrowthReading,
    growth_by_watermark,
    growth_of,
    is_no_accident,
)
from checks.schema.routes import find_routes
from checks.tables import Between, Field, Form, Measure, Table
from checks.type_fit import number_range
from checks.watermarks import future_line
from checks.wording import counted

_HORIZON_DAYS = 90
_URGENT_DAYS = 14
# Below this share of its limit, a column could only run out in time if it had begun three days ago.
_NEAR = 1 / 32
_READINGS_SPAN = 14 * DAY
_TIMES = (Family.DATE, Family.TIMESTAMP, Family.TEXT)


@dataclass(frozen=True)
class HeadroomMemory:
    # Of columns that are near their limit, oldest first. They stand in for a time watermark.
    readings: dict[str, tuple[GrowthReading, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Counter:
    column: Column
    copy: Column | None
    narrower: Column
    limit: int

    @property
    def field(self) -> Field:
        return Field(self.column, Form.INTEGER)

    @property
    def real_values(self) -> Between:
        """The limit itself is a common stand-in for "none"."""
        return Between(self.field, up_to=self.limit - 1)


def judge_headroom(
    spec: TableSpec,
    source: Table,
    destination: Table,
    estimates: Mapping[str, int],
    outgrown: Collection[str],
    memory: HeadroomMemory,
    now: datetime,
) -> tuple[Verdict, HeadroomMemory]:
    """`estimates` has the highest values that the source's statistics know. `outgrown` is past warning."""
    counters = [c for c in _counters(spec, source, destination) if c.column.name not in outgrown]
    near = _near_their_limits(counters, source, destination, estimates)
    watermark = find_column(spec.watermark or "", source.columns)
    if watermark and watermark.type.family in _TIMES:
        clock, memory = Field(watermark, Form.INSTANT), HeadroomMemory()
        present = future_line(clock, spec.source_timezone, now) or to_ticks(now)
        by_values = {counter.real_values: counter for counter in near}
        found = growth_by_watermark(source, clock, list(by_values), present) if near else ()
        growths = {by_values[values]: growth for values, growth in found}
    else:
        growths, memory = _growth_by_readings(near, source, memory, to_ticks(now))
    findings = (
        _finding(spec, counter, growth, now)
        for counter, growth in growths.items()
        if _days_left(counter, growth) <= _HORIZON_DAYS and is_no_accident(source, counter.field, growth)
    )
    return Verdict(tuple(findings), frozenset({Kind.HEADROOM_LOW})), memory


def _counters(spec: TableSpec, source: Table, destination: Table) -> Iterator[_Counter]:
    routes = find_routes(spec, source.columns, destination.columns)
    for column in source.columns:
        if column.type.family is Family.INTEGER:
            copy = routes[column.name].destination if column.name in routes else None
            sides = [(held[1], side) for side in (column, copy) if side and (held := number_range(side.type))]
            limit, narrower = min(sides, key=lambda side: side[0])
            if 1 < limit < 2**63 - 1:
                yield _Counter(column, copy, narrower, limit)


def _near_their_limits(
    counters: Sequence[_Counter], source: Table, destination: Table, estimates: Mapping[str, int]
) -> list[_Counter]:
    """By the cheapest means: an index, the statistics, a scan of the copy, or of the source."""
    indexed = {key[0] for key in source.unique_keys}
    unknown = [
        c
        for c in counters
        if c.column.name in indexed or estimates.get(c.column.name, c.limit) >= c.limit * _NEAR
    ]
    highest: dict[_Counter, int | None] = {}
    can_stand_in = destination.traits.atomic_runs and destination.traits.scans_columns_cheaply
    if can_stand_in and not source.traits.scans_columns_cheaply:
        copies = {c: c.copy for c in unknown if c.copy and c.column.name not in indexed}
        highest = _highest(
            destination, {c: to for c, to in copies.items() if to.type.family is Family.INTEGER}
        )
    highest |= _highest(source, {c: c.column for c in unknown if highest.get(c) is None})
    return [counter for counter in unknown if (highest[counter] or 0) >= counter.limit * _NEAR]


def _highest(table: Table, columns: dict[_Counter, Column]) -> dict[_Counter, int | None]:
    measures = [Measure("max", Field(column, Form.INTEGER)) for column in columns.values()]
    return dict(zip(columns, table.measure(*measures), strict=True)) if columns else {}


def _growth_by_readings(
    near: Sequence[_Counter], source: Table, memory: HeadroomMemory, now: int
) -> tuple[dict[_Counter, Growth], HeadroomMemory]:
    if not near:
        return {}, HeadroomMemory()
    rows, *tops = source.measure(Measure("count"), *(Measure("max", c.field, (c.real_values,)) for c in near))
    growths, kept = {}, {}
    for counter, top in zip(near, tops, strict=True):
        if top is None:
            continue
        stored = [r for r in memory.readings.get(counter.column.name, ()) if r.at <= now and r.highest <= top]
        settled = [reading for reading in stored if now - reading.at >= LEAST_SPAN]
        earlier = [reading for reading in settled if now - reading.at <= _READINGS_SPAN] or settled[-1:]
        present = GrowthReading(now, top, rows)
        kept[counter.column.name] = (*earlier, *(stored[len(settled) :] or [present]))
        if growth := growth_of([*earlier, present]):
            growths[counter] = growth
    return growths, HeadroomMemory(kept)


def _days_left(counter: _Counter, growth: Growth) -> float:
    return (counter.limit - growth.last.highest) / growth.per_day


def _finding(spec: TableSpec, counter: _Counter, growth: Growth, now: datetime) -> Finding:
    days, name = _days_left(counter, growth), counter.column.name
    due = (now + timedelta(days=days)).date().isoformat()
    at_source = counter.narrower is counter.column
    side = "the source" if at_source else spec.name
    return Finding(
        kind=Kind.HEADROOM_LOW,
        severity=Severity.WARNING,
        job=spec.job,
        table=spec.name,
        column=name,
        summary=f"{name} will outgrow the {counter.narrower.type.name} of {side} around {due}, "
        f"in {counted(round(days), 'day')}.",
        cause=f"It has used {growth.last.highest * 100 // counter.limit}% of its range, "
        f"and grows by about {growth.per_day:,.{0 if growth.per_day >= 10 else 1}f} a day.",
        advice="Widen it in the destination and the job's mapping first, then at the source."
        if at_source
        else "Widen it in the destination and in the job's mapping: `copywatch ddl` prints how.",
        # An accepted forecast is news again when it comes close.
        reason="within_two_weeks" if days <= _URGENT_DAYS else "within_three_months",
        evidence={"date": due, "highest": growth.last.highest, "limit": counter.limit},
    )
