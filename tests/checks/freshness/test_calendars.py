import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from checks.freshness.calendars import expiry, holiday_region
from checks.jobs import Calendar

HOUR = timedelta(hours=1)
WEEKDAYS = frozenset(range(5))
OFFICE = Calendar("Europe/Berlin", WEEKDAYS, (time(8), time(18)))
NIGHTS = Calendar("Europe/Berlin", hours=(time(22), time(6)))


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("calendar", "start", "hours", "expected"),
    [
        pytest.param(None, "2026-03-06 16:00", 4, "2026-03-06 20:00", id="no calendar"),
        pytest.param(OFFICE, "2026-03-06 16:00", 4, "2026-03-09 10:00", id="over a weekend"),
        pytest.param(OFFICE, "2026-03-06 13:00", 4, "2026-03-09 07:00", id="used up exactly at closing"),
        pytest.param(OFFICE, "2026-03-27 16:00", 4, "2026-03-30 09:00", id="summer time begins"),
        pytest.param(NIGHTS, "2026-03-28 12:00", 7.5, "2026-03-29 20:30", id="a night of seven hours"),
        pytest.param(NIGHTS, "2026-10-24 12:00", 8.5, "2026-10-25 04:30", id="a night of nine hours"),
        pytest.param(
            Calendar("UTC", WEEKDAYS, (time(22), time(6))),
            "2026-03-07 01:00",
            4,
            "2026-03-07 05:00",
            id="Friday's night shift runs into Saturday",
        ),
        pytest.param(
            Calendar("Pacific/Auckland", WEEKDAYS),
            "2026-03-06 10:00",
            2,
            "2026-03-08 12:00",
            id="the weekend is the zone's own",
        ),
        pytest.param(
            Calendar(holidays="DE-BY"), "2026-01-05 23:00", 2, "2026-01-07 01:00", id="regional holiday"
        ),
        pytest.param(Calendar(holidays="DE"), "2026-01-05 23:00", 2, "2026-01-06 01:00", id="not elsewhere"),
        pytest.param(
            Calendar(holidays="US"), "2026-07-02 23:00", 2, "2026-07-05 01:00", id="observed holiday"
        ),
        pytest.param(
            Calendar(closed=frozenset({date(2026, 12, 24)})),
            "2026-12-23 23:00",
            2,
            "2026-12-25 01:00",
            id="closed day",
        ),
        pytest.param(OFFICE, "0001-01-01 00:00", 1, "1970-01-01 08:00", id="placeholder date"),
    ],
)
def test_only_working_time_counts(calendar, start, hours, expected):
    start, end = utc(start), utc(expected)
    assert expiry(calendar, start, hours * HOUR, end + timedelta(days=30)) == end
    assert expiry(calendar, start, hours * HOUR, end) is None


def test_expiry_agrees_with_counting_hours_one_by_one():
    chance = random.Random(7)
    for _ in range(200):
        zone = chance.choice(["Europe/Berlin", "America/New_York", "Australia/Sydney"])
        first, last = chance.sample(range(4, 24), 2)
        days = frozenset(chance.sample(range(7), 4))
        start = utc(chance.choice(["2026-03-05", "2026-03-26", "2026-10-22"])) + chance.randrange(240) * HOUR
        allowed, at, worked = chance.randrange(1, 30), start - HOUR, 0
        while worked <= allowed:
            at += HOUR
            shifted = at.astimezone(ZoneInfo(zone)).replace(tzinfo=None) - first * HOUR
            worked += shifted.weekday() in days and shifted.hour < (last - first) % 24
        calendar = Calendar(zone, days, (time(first), time(last)))
        assert expiry(calendar, start, allowed * HOUR, at + HOUR) == at


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("DE", "DE"),
        (" de-by ", "DE-BY"),
        ("de_BY", "DE-BY"),
        ("DE-Bayern", "DE-BY"),
        ("uk", "GB"),
        ("USA", "US"),
    ],
)
def test_a_region_is_read_however_it_is_typed(typed, code):
    assert holiday_region(typed) == code


@pytest.mark.parametrize(("typed", "nearest"), [("Germany", "DE"), ("DE-BYY", "DE-BY"), ("USX", "US")])
def test_an_unknown_region_names_the_nearest(typed, nearest):
    with pytest.raises(ValueError, match=f"Did you mean '{nearest}'"):
        holiday_region(typed)
