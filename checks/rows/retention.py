"""Two shapes of a table that explain its missing rows: it keeps only new ones, or its source began again."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from statistics import median_low

from checks.columns import DAY, SECOND, Family, from_ticks
from checks.jobs import Write
from checks.pairing import Pair, counterpart, pair
from checks.rows.comparison import Comparison
from checks.rows.counter import Group
from checks.rows.ledger import Sketch
from checks.rows.proof import Basis
from checks.tables import Between, Checksum, Form, Measure
from checks.wording import in_yaml

_TIMES = (Family.DATE, Family.TIMESTAMP)
_MOST_COLUMNS = 20
_FEWEST_PURGED = 10
_FEWEST_AHEAD = 5


@dataclass(frozen=True)
class Purge:
    column: str
    oldest: int  # The destination's lowest value.
    is_time: bool

    def window(self, now: datetime) -> str:
        """The config's line, or its two forms."""
        start = f"`window: {{column: {in_yaml(self.column)}, "
        if not self.is_time:
            return f"{start}from: {self.oldest}}}`"
        at = from_ticks(-(-self.oldest // SECOND) * SECOND).replace(tzinfo=None)
        fixed = f"{start}from: {at.isoformat() if self.oldest % DAY else at.date()}}}`"
        days = (now - from_ticks(self.oldest)) // timedelta(days=1)
        return f"{start}last: {days}d}}` for a purge, or {fixed} for a cut-off," if days > 0 else fixed


def find_purge(
    comparison: Comparison, missing: Group, before: Sketch | None, *, source_rows: int, is_known: bool
) -> Purge | None:
    """The column by which the missing rows are just those older than the whole destination.

    A few ancient rows are a back-fill, unless the destination had them. So are ones with the newest keys,
    and ones that the source has gained since the last look.
    """
    if comparison.spec.write is Write.OVERWRITE or not missing.rows:
        return None
    is_known |= 2 * sum(each.proof == Basis.VANISHED for each in missing.kept) > len(missing.kept)
    if missing.rows < (1 if is_known else max(_FEWEST_PURGED, source_rows // 50)):
        return None
    pairs = _ordered_columns(comparison)
    source, destination = comparison.source, comparison.destination
    lowest = (
        destination.table.measure(
            *(Measure("min", p.destination) for p in pairs), where=destination.view.where
        )
        if pairs
        else ()
    )
    found = [(p, low) for p, low in zip(pairs, lowest, strict=True) if low is not None]
    counts = (Measure("count", where=(Between(p.source, up_to=low - p.tolerance),)) for p, low in found)
    older = source.table.measure(*counts, where=source.view.where) if found else ()
    for (column, low), rows in zip(found, older, strict=True):
        if abs(rows - missing.rows) <= missing.rows // 10:
            if not is_known and (
                _are_newest(comparison, missing) or _were_added(comparison, missing, before)
            ):
                return None
            return Purge(column.name, low, column.form is Form.INSTANT)
    return None


def find_restart(
    comparison: Comparison, source: Checksum, destination: Checksum, before: int | None, altered: int
) -> int | None:
    """The job's watermark, where a source that counts has started again below it."""
    watermark, highest, top = comparison.watermark, source.highest, destination.highest
    if not watermark or watermark.form is Form.INSTANT or highest is None or top is None or highest >= top:
        return None
    if before is not None and top >= before:
        return before
    side = comparison.destination
    rows, ahead = side.table.measure(
        Measure("count"),
        Measure("count", where=(Between(watermark.destination, above=highest),)),
        where=side.view.where,
    )
    # A queue that keeps a few old rows is no restart: the destination has many more among those.
    is_start = rows - ahead <= source.rows * 1.1
    return (
        top
        if is_start and ahead >= _FEWEST_AHEAD and (2 * ahead >= rows or 2 * altered > source.rows)
        else None
    )


def _ordered_columns(comparison: Comparison) -> list[Pair]:
    """Times first, and of those the watermark."""
    spec, theirs = comparison.spec, comparison.destination_table.columns
    times = [column for column in comparison.source_table.columns if column.type.family in _TIMES]
    copies = (
        (column, counterpart(spec, column.name, theirs, comparison.source_table.columns))
        for column in times[:_MOST_COLUMNS]
    )
    pairs = [pair(column, copy) for column, copy in copies if copy and copy.type.family in _TIMES]
    if (watermark := comparison.watermark) and watermark.form is not Form.MILLIONTHS:
        pairs.insert(0 if watermark.form is Form.INSTANT else len(pairs), watermark)
    return [Pair(replace(p.source, unit=1), replace(p.destination, unit=1)) for p in pairs]


def _are_newest(comparison: Comparison, missing: Group) -> bool:
    if not comparison.key_is_number or not missing.kept:
        return False
    side = comparison.destination
    (highest,) = side.table.measure(Measure("max", side.view.key[0]), where=side.view.where)
    return bool(highest is not None and median_low(int(each.key[0] or 0) for each in missing.kept) > highest)


def _were_added(comparison: Comparison, missing: Group, before: Sketch | None) -> bool:
    if not (comparison.watermark and before and before.checksums) or before.highest is None:
        return False
    side, behind = comparison.source, Between(comparison.watermark.source, up_to=before.highest)
    (rows,) = side.table.measure(Measure("count", where=(behind,)), where=side.view.where)
    return bool(2 * (rows - sum(held for held, _, _ in before.checksums.values())) > missing.rows)
