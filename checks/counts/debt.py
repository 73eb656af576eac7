"""A proved shortfall stands until the destination has gained its rows, whatever the source does."""

from checks.counts.counting import RowCounts, copies_within
from checks.counts.memory import Debt
from checks.jobs import TableSpec, Write
from checks.tables import Table


def can_owe(spec: TableSpec) -> bool:
    """Not where rows are meant to leave the destination: its count then tells nothing of a mend."""
    rolls = spec.window is not None and spec.window.last is not None
    return not (spec.mirrors_deletes or spec.write is Write.OVERWRITE or spec.deleted_column or rolls)


def new_debt(spec: TableSpec, sides: tuple[Table, Table], counts: RowCounts, short: int) -> Debt:
    within = copies_within(spec, *sides, counts.scope, counts.span) if counts.span else 0
    return Debt(short, counts.kept, counts.older, counts.span, within)


def still_owed(spec: TableSpec, sides: tuple[Table, Table], counts: RowCounts, debt: Debt) -> int:
    gained = counts.kept - debt.kept
    if debt.span:
        within = copies_within(spec, *sides, counts.scope, debt.span) - debt.within
        # An update carries a row out of the span, so there any gain counts, unless the source has purged.
        updates = not counts.keeps_versions and counts.older <= debt.older
        gained = max(gained, within) if updates else within
    return min(max(debt.rows - gained, 0), debt.rows)
