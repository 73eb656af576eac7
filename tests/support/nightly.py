"""A table of 1,000 rows, a nightly job with a run file, and a last check that was clean."""

from datetime import timedelta

from tests.support.watched import COLUMNS, NOW

NAMED = COLUMNS | {"name": "text"}


def written(first, count, hours=-100, name="a"):
    """Rows of NAMED, a second apart, from this many hours after NOW."""
    start = NOW.replace(tzinfo=None) + timedelta(hours=hours)
    return [(first + n, start + timedelta(seconds=n), name) for n in range(count)]


ROWS = written(1, 1_000)


def nightly(watch, destination="duckdb", *, history=True, rows=ROWS, source="duckdb", **table):
    """Runs begin an hour before each midnight, and the clean check is at hour 0."""
    copy = watch(source, destination)
    copy.table |= table
    copy.hold = lambda source, copied: copy.fill(source, copied, NAMED)
    copy.night = lambda day, status="succeeded", **fields: (
        history and copy.ran(24 * day - 1, status, **fields)
    )
    copy.hold(rows, rows)
    for day in (-2, -1, 0):
        copy.night(day)
    assert copy.check().status == "ok"
    return copy


def standing(checked):
    (table,) = (entry for entry in checked.result["checked"] if entry["table"])
    return table


def lost(checked, kind="rows_missing"):
    """The count and the reason."""
    return checked[kind]["count"], checked[kind]["reason"]
