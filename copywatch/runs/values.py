"""Times, counts and statuses as people and services spell them. A bad one raises ValueError with the fix."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any, TypedDict

from checks.runs import RunStatus
from checks.wording import suggestion

_QUEUED = ("queued", "notstarted")
_STATUSES = {
    **dict.fromkeys(("succeeded", "completed", "success", "successful"), RunStatus.SUCCEEDED),
    **dict.fromkeys(("failed", "failure", "error", "timedout"), RunStatus.FAILED),
    **dict.fromkeys(("running", "inprogress", *_QUEUED), RunStatus.RUNNING),
    **dict.fromkeys(("cancelling", "canceling"), RunStatus.RUNNING),
    **dict.fromkeys(("cancelled", "canceled"), RunStatus.CANCELLED),
}
_NOTHING = ("", "null", "none", "nan", "nat", "n/a")
_LARGEST = 2**63
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,_' \u00a0\u202f]\d{3})+(?:\.0+)?")
_DOTTED = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_EPOCH = re.compile(r"(\d{9,13}(?:\.\d+)?)|/DATE\((\d{12,13})(?:[+-]\d{4})?\)/")
_ISO = "Write it as 2026-03-02T06:00:00Z."


def shown(value: Any) -> str:
    spelt = repr(value)
    return spelt if len(spelt) <= 60 else spelt[:59] + "…"


class Reported(TypedDict):
    """The fields of a run that its status decides."""

    status: RunStatus
    queued: bool
    skipped_as: str | None


def reported(value: Any) -> Reported:
    """Services add statuses, so an unknown one is no error."""
    word = str(value).lower()
    if word not in _STATUSES:
        word = re.sub(r"[\s_-]", "", word)
    found = _STATUSES.get(word)
    skipped_as = None if found else str(value)[:60] or "none"
    return Reported(status=found or RunStatus.RUNNING, queued=word in _QUEUED, skipped_as=skipped_as)


def not_a_status(word: str) -> str:
    return f"{shown(word)} is not a status. {suggestion(word, RunStatus)}"


def never_ran(value: Any) -> bool:
    """Services also list what they chose not to start."""
    return str(value).lower() in ("deduped", "skipped", "inactive")


def text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return (value and value.strip()) or None
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    if type(value) is float:
        return None if value != value else str(value)
    raise ValueError(f"{shown(value)} is not text. Put it in quotes.")


def amount(value: Any) -> float | None:
    """A number from zero up. Absent, empty and NaN are unknown."""
    if value is None or value != value or (type(value) is str and value.strip().lower() in _NOTHING):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = -1
    if type(value) is bool or not 0 <= number < _LARGEST:
        raise ValueError(f"{shown(value)} is not a number from 0 up. Write it as 1200, or leave it out.")
    return number


def count(value: Any) -> int | None:
    if value is None or (type(value) is int and 0 <= value < _LARGEST):
        return value
    if type(value) is str:
        value = value.strip()
        if value.isdecimal() and len(value) < 19:
            return int(value)
        if _DOTTED.fullmatch(value):
            raise ValueError(f"{shown(value)} is ambiguous: the dot may group thousands. Write only digits.")
        if _GROUPED.fullmatch(value):
            value = re.sub(r"[^\d.]", "", value)
    number = amount(value)
    if number is not None and not number.is_integer():
        raise ValueError(f"{shown(value)} is not a whole number. Write it as 1200, or leave it out.")
    return None if number is None else int(number)


def flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0", *_NOTHING):
        raise ValueError(f"{shown(value)} is neither true nor false. Write one of the two.")
    return word in ("true", "yes", "1")


def instant(value: Any) -> datetime | None:
    """A time in UTC, which is also what a time with no zone is taken to be."""
    try:
        at = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        if value is None or str(value).strip().lower() in _NOTHING:
            return None
        at = value if isinstance(value, datetime) else _other_spelling(value)
    if at.year < 1971:  # .NET, Data Factory and Unix write "not yet" as the year 1, 1601 or 1970.
        return None
    if at.year > 9000:
        raise ValueError(f"{shown(value)} is too far ahead to be the time of a run. {_ISO}")
    if at.tzinfo is UTC:
        return at
    return at.replace(tzinfo=UTC) if at.tzinfo is None else at.astimezone(UTC)


def _other_spelling(value: Any) -> datetime:
    typed = str(value).strip().upper()
    if match := _EPOCH.fullmatch(typed):  # Unix time, or Windows PowerShell's /Date(…)/.
        number = float(match[1] or match[2])
        return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
    try:
        return datetime.fromisoformat(re.sub(r"\s*(?:UTC|GMT)$", "Z", typed))
    except ValueError:
        readings = _readings(typed) if len(typed) <= 60 and re.search(r"\d{4}", typed) else set()
    if len(readings) == 1:
        return readings.pop()
    problem = "is ambiguous: its day and month can be read two ways" if readings else "is not a time"
    raise ValueError(f"{shown(value)} {problem}. {_ISO}")


def _readings(typed: str) -> set[datetime]:
    from dateutil.parser import parse

    day_first = not typed[:4].isdecimal()
    try:
        # Two defaults, so that a date that lacks a part does not pass as complete.
        return {
            parse(typed, default=datetime(2000, 1, 1), tzinfos=_zone),  # noqa: DTZ001
            parse(typed, default=datetime(2004, 3, 3), tzinfos=_zone, dayfirst=day_first),  # noqa: DTZ001
        }
    except (ValueError, OverflowError):
        return set()


def _zone(name: str | None, offset: int | None) -> tzinfo | int:
    if name and offset is None:
        raise ValueError(name)  # CST and IST each name several zones.
    return offset or UTC
