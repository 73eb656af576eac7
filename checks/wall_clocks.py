"""Instants, and the ticks that a column holds for them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from checks.columns import Column, from_ticks, to_ticks


def as_stored(at: datetime, column: Column, zone: str | None) -> int:
    """An instant, in the ticks that the column would hold for it."""
    if zone and not column.type.zoned:
        at = at.astimezone(ZoneInfo(zone)).replace(tzinfo=UTC)
    return to_ticks(at)


def as_instant(ticks: int, column: Column, zone: str | None) -> datetime:
    """Where clocks went back, the later of the two instants: a contract does not break on a guess."""
    at = from_ticks(max(ticks, 0))
    if not zone or column.type.zoned:
        return at
    return max(at.replace(tzinfo=ZoneInfo(zone), fold=fold).astimezone(UTC) for fold in (0, 1))
