"""An item's .schedules file. The REST API lists schedules in the same form."""

import re
from datetime import UTC, datetime, timedelta

from checks.definitions.model import Schedule
from copywatch.exports.nodes import Node

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MOST_MINUTES = 5_270_400  # Fabric's limit: ten years.


def read_schedules(content: Node) -> tuple[Schedule, ...]:
    if not content["schedules"]:
        raise content["schedules"].error("is missing")
    return tuple(_schedule(entry) for entry in content["schedules"].items())


def _schedule(entry: Node) -> Schedule:
    settings = entry["configuration"]
    interval, slots = None, frozenset[timedelta]()
    match settings["type"].word():
        case "cron":
            interval = timedelta(minutes=_between(settings["interval"], 1, _MOST_MINUTES))
        case "daily":
            slots = _slots(list(range(7)), settings["times"])
        case "weekly":
            slots = _slots([_weekday(day) for day in settings["weekdays"].items()], settings["times"])
        case "monthly":
            interval = _monthly_step(settings)
        case _:
            raise settings["type"].error("must be Cron, Daily, Weekly or Monthly")
    return Schedule(
        enabled=entry["enabled"].flag(default=True),
        ends_at=_instant(settings["endDateTime"]),
        interval=interval,
        slots=slots,
        timezone=settings["localTimeZoneId"].word(),
    )


def _between(node: Node, lowest: int, highest: int) -> int:
    number = node.number()
    if number is None or not lowest <= number <= highest:
        raise node.error(f"must be a number from {lowest} to {highest:,}")
    return number


def _weekday(day: Node) -> int:
    if day.word() not in _WEEKDAYS:
        raise day.error("must be a day such as Monday")
    return _WEEKDAYS.index(day.word())


def _slots(days: list[int], times: Node) -> frozenset[timedelta]:
    return frozenset(timedelta(days=day) + _clock(time) for time in times.items() for day in days)


def _clock(time: Node) -> timedelta:
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::[0-5]\d)?", time.word())
    if not match:
        raise time.error("must be a time of day such as 18:30")
    return timedelta(hours=int(match[1]), minutes=int(match[2]))


def _monthly_step(settings: Node) -> timedelta:
    months = _between(settings["recurrence"], 1, 12) if settings["recurrence"] else 1
    occurrence = settings["occurrence"]
    # A month that lacks the day has no run: four months can pass between fifth Mondays.
    if occurrence["occurrenceType"].word() == "ordinalweekday":
        return timedelta(weeks=5) * months * (4 if occurrence["weekIndex"].word() == "fifth" else 1)
    return timedelta(days=31) * months * (2 if (occurrence["dayOfMonth"].number() or 1) > 28 else 1)


def _instant(node: Node) -> datetime | None:
    if not node.text():
        return None
    try:
        at = datetime.fromisoformat(node.word().upper())
    except ValueError:
        raise node.error("must be a time such as 2026-03-02T06:00:00") from None
    # Exports give "no end" as 05:00 in New York and 15:00 in Tokyo: local midnight, written in UTC.
    return at if at.tzinfo else at.replace(tzinfo=UTC)
