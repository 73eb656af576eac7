"""The job's real watermark, which an audit column at the destination holds as each run's upper bound."""

from dataclasses import dataclass, replace

from checks.columns import DAY, MICROSECOND
from checks.findings import Unreadable
from checks.jobs import TableSpec
from checks.pairing import named_column, time_step, watermark_pair
from checks.tables import Between, Form, Measure, Table
from checks.zone_shift import possible_shifts


@dataclass(frozen=True)
class Bound:
    mark: int  # As the source holds its watermark.
    written: Between  # The rows that carry a bound, and so came from the job.


def job_bound(spec: TableSpec, source: Table, destination: Table) -> Bound | None:
    """None until a run has written one. Read it before the rows, so that it is never the newer reading."""
    if not (spec.bound_column and spec.watermark):
        return None
    column = named_column(spec.bound_column, destination.columns, "bound_column", "destination")
    pair = watermark_pair(replace(spec, columns={spec.watermark: column.name}), source.columns, [column])
    if pair is None:
        raise Unreadable(
            f"The `bound_column` {column.name} does not hold values of the watermark {spec.watermark}.",
            "Name the audit column that holds the upper bound, or take `bound_column` out.",
        )
    field = replace(pair.destination, unit=1)
    (mark,) = destination.measure(Measure("max", field))
    if mark is None:
        return None
    mark += min(possible_shifts(spec, pair, source, mark))
    if pair.source.column.holds_days:
        mark -= mark % DAY
    elif pair.form is Form.INSTANT and time_step(column) > max(time_step(pair.source.column), MICROSECOND):
        mark -= pair.tolerance  # It may have been rounded up.
    return Bound(mark, Between(field))
