"""A driver's times reach the spool to the microsecond, in UTC."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from copywatch.engines.anysql.traits import TRAITS
from copywatch.engines.streamed.arrays import to_array

FIRST, PLAIN, LAST = datetime(1, 1, 1), datetime(2026, 10, 25, 2, 30, 0, 7), datetime(9999, 12, 31, 23, 59)
SUMMER, WINTER = (PLAIN.replace(tzinfo=ZoneInfo("Europe/Oslo"), fold=fold) for fold in (0, 1))


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ([None, FIRST, PLAIN, LAST], [None, FIRST, PLAIN, LAST]),
        ([SUMMER, None, WINTER], [PLAIN.replace(hour=0), None, PLAIN.replace(hour=1)]),
        ([PLAIN, SUMMER], [PLAIN, PLAIN.replace(hour=0)]),
        ([PLAIN.replace(tzinfo=UTC), PLAIN], [PLAIN, PLAIN]),
    ],
)
def test_times_are_kept_exactly(given, stored):
    assert to_array(TRAITS.parse_type("datetime"), given).to_pylist() == stored
