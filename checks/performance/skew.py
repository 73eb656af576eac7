"""partition_skew, predicted from the source: how a dynamic range would share out its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from checks.columns import Column, Family, find_column
from checks.findings import Finding, Kind, Severity, Unreadable, Verdict
from checks.jobs import TableSpec
from checks.performance.workers import SKEW_LIMIT
from checks.tables import Between, Field, Form, Measure, Table
from checks.wording import counted, suggestion

_FORMS = {Family.INTEGER: Form.INTEGER, Family.DATE: Form.INSTANT, Family.TIMESTAMP: Form.INSTANT}
_LEAST_ROWS = 1_000
_CANDIDATES = 16
_COUNTS_PER_SCAN = 520  # A query may be held to 1,664 columns, and each count costs time on every row.

_EVEN = Verdict.covering([Kind.PARTITION_SKEW], of_runs=False)


@dataclass(frozen=True)
class _Split:
    column: str
    sizes: list[int]

    @property
    def speed_up(self) -> float:
        """The copy lasts as long as its largest range."""
        return sum(self.sizes) / max(self.sizes)

    @property
    def skewed(self) -> bool:
        # Of two ranges the median is the mean, which the larger can never pass four times.
        typical = min(self.sizes) if len(self.sizes) == 2 else median(self.sizes)
        # Many empty ranges pull the median down, even where the others share the work well.
        return max(self.sizes) > SKEW_LIMIT * typical and self.speed_up < 0.75 * len(self.sizes)


def predict_skew(spec: TableSpec, source: Table) -> Verdict:
    """Two scans of the source, and two more to find a better column when the split is uneven."""
    if spec.partition is None:
        return Verdict()
    copies = spec.partition.copies
    column = _partition_column(spec.partition.column, source.columns)
    splits = _splits(source, [column], copies)
    if not splits or not splits[0].skewed:
        return _EVEN
    split = splits[0]
    others = _splits(source, _candidates(spec, source, column, copies), copies)
    better = max(
        (other for other in others if not other.skewed and other.speed_up >= 1.5 * split.speed_up),
        key=lambda other: other.speed_up,
        default=None,
    )
    rows, largest = sum(split.sizes), max(split.sizes)
    finding = Finding(
        kind=Kind.PARTITION_SKEW,
        severity=Severity.WARNING,
        job=spec.job,
        table=spec.name,
        column=column.name,
        summary=(
            f"Partitioning on {column.name} puts {largest / rows:.0%} of {counted(rows)} in one of {copies} "
            f"ranges, so the speed-up is only {split.speed_up:.1f}x."
        ),
        cause="A dynamic range cuts MIN to MAX into equal widths, and this column's values are bunched.",
        advice=_advice(spec, source, better, copies),
        reason="uneven_ranges",
        evidence={
            "speed_up": round(split.speed_up, 2),
            "partition_rows": split.sizes,
            "better_column": better and better.column,
        },
    )
    return Verdict((finding,))


def _form(column: Column) -> Form | None:
    # A whole decimal can be measured, but is never advised: it is not among a dynamic range's types.
    whole = column.type.family is Family.DECIMAL and column.type.scale == 0
    return Form.INTEGER if whole else _FORMS.get(column.type.family)


def _partition_column(name: str, columns: Sequence[Column]) -> Column:
    column = find_column(name, columns)
    if column and _form(column):
        return column
    hint = suggestion(name, (other.name for other in columns if _form(other)))
    raise Unreadable(
        f"The partition column '{name}' is {column.type.name}; a dynamic range needs an integer or a date."
        if column
        else f"The source has no partition column '{name}'.",
        f"Correct `partition.column` in the config. {hint}".strip(),
    )


def _candidates(spec: TableSpec, source: Table, current: Column, copies: int) -> list[Column]:
    """Keys first and the watermark next: they are the likeliest to be even and indexed."""
    preferred = [name.casefold() for name in (*(spec.key or ()), *source.primary_key, spec.watermark or "")]
    usable = [column for column in source.columns if column.type.family in _FORMS and column != current]
    usable.sort(key=lambda c: [*preferred, c.name.casefold()].index(c.name.casefold()))
    return usable[: min(_CANDIDATES, _COUNTS_PER_SCAN // copies)]


def _splits(source: Table, columns: Sequence[Column], copies: int) -> list[_Split]:
    """The rows in each range of each column; nothing for a table too small for it to matter."""
    fields = [Field(column, form) for column in columns if (form := _form(column))]
    if not fields:
        return []
    limits = [measure for field in fields for measure in (Measure("min", field), Measure("max", field))]
    rows, *bounds = source.measure(Measure("count"), *limits)
    if rows < _LEAST_ROWS:
        return []
    # Counting the rows above each cut leaves NULLs in the first range, and needs one comparison a cut.
    above = [
        Measure("count", where=(Between(field, above=cut),))
        for field, low, high in zip(fields, bounds[::2], bounds[1::2], strict=True)
        for cut in _cuts(low or 0, high or 0, copies)
    ]
    rows, *counts = source.measure(Measure("count"), *above)
    each = copies - 1
    return [
        _Split(field.column.name, [a - b for a, b in pairwise([rows, *counts[i * each : (i + 1) * each], 0])])
        for i, field in enumerate(fields)
        if rows
    ]


def _cuts(low: int, high: int, copies: int) -> list[int]:
    return [low + (high - low) * part // copies for part in range(1, copies)]


def _advice(spec: TableSpec, source: Table, better: _Split | None, copies: int) -> str:
    key = spec.key or source.primary_key
    named = [column.name for name in key if (column := find_column(name, source.columns))]
    expression = source.traits.stable_hash(named, copies) if named and source.traits.stable_hash else None
    hashed = f"a stable hash of the key, {expression}" if expression else "a stable hash of a unique key"
    if better:
        return f"Partition on {better.column}, which gives {better.speed_up:.1f}x, or on {hashed}."
    return (
        f"No other column that was measured splits well. Add a column with {hashed}, and partition on that."
    )
