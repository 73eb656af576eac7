"""What a check fetches does not grow with the table."""

import pytest

from checks.rows import search
from copywatch.engines.sql.table import SqlTable

ROWS = 200_000


@pytest.fixture
def fetched(monkeypatch):
    """The number of table rows in each answer."""
    sizes = []
    for method in (SqlTable.rows, SqlTable.lookup):

        def counting(*arguments, read=method, **options):
            rows = list(read(*arguments, **options))
            sizes.append(len(rows))
            return iter(rows)

        monkeypatch.setattr(SqlTable, method.__name__, counting)
    return sizes


def fill(copy, *, source="true", copied="true", later="false", key="n"):
    copy.fill([], [], key=["id"])
    rows = f"FROM generate_series(1::bigint, {ROWS}) AS numbers(n)"
    stamp = "TIMESTAMP '2026-01-01' + n * INTERVAL '1 second'"
    shift = f"CASE WHEN {later} THEN INTERVAL '30 days' ELSE INTERVAL '0 days' END"
    copy.source.execute(f"INSERT INTO src SELECT {key}, {stamp} + {shift} {rows} WHERE {source}")
    copy.destination.execute(f"INSERT INTO dst SELECT {key}, {stamp} {rows} WHERE {copied}")


def test_five_missing_rows_take_a_dozen_queries_at_most(watch, fetched):
    copy = watch("postgres", "postgres")
    fill(copy, copied="n % 40000 <> 17")

    checked = copy.check()

    assert checked.counts == {"rows_missing": 5}
    assert checked.result["checked"][0]["queries"] <= 12
    assert sum(fetched) < 3_000


def test_scattered_updates_that_wait_cost_only_their_own_rows(watch, fetched):
    copy = watch()
    fill(copy, later="n % 100 = 50")

    assert copy.check().counts == {}
    assert sum(fetched) <= 2 * ROWS // 100 + 402


def test_waiting_rows_that_are_sought_in_batches_hide_no_loss(watch, fetched, monkeypatch):
    monkeypatch.setattr(search, "_SOUGHT_AT_ONCE", 300)
    copy = watch("postgres", "postgres")
    fill(copy, later="n % 100 = 50", copied="n % 40000 NOT IN (17, 50)")
    copy.destination.execute("ALTER TABLE dst ADD PRIMARY KEY (id)")

    checked = copy.check()

    assert checked.counts == {"rows_missing": 5}
    assert checked["rows_missing"]["keys"] == [[n] for n in range(17, ROWS, 40_000)]
    assert sum(250 < size <= 300 for size in fetched) == 6
    assert sum(fetched) < 2 * ROWS // 100 + 3_500


def test_a_small_table_is_compared_in_three_queries_whatever_keys_its_copy_has(watch):
    copy = watch("postgres", "postgres")
    copy.table["deletes"] = "mirrored"
    fill(copy, source="n <= 1000", copied="n <= 1000")
    copy.source.execute("ANALYZE src")
    copy.destination.execute("ANALYZE dst")
    assert copy.check().result["checked"][0]["queries"] <= 2 + 3

    copy.destination.execute(f"INSERT INTO dst VALUES ({-(2**62)}, '2026-01-01'), ({2**62}, '2026-01-01')")
    copy.check(hours=1)

    assert copy.check(hours=50)["rows_extra"]["keys"] == [[-(2**62)], [2**62]]


def test_scattered_losses_are_named_from_a_finer_scan(watch, fetched):
    copy = watch()
    fill(copy, copied="n % 199 <> 0", source="n % 1001 <> 1", later="n % 500 = 3", key="n - 100000")

    checked = copy.check()

    numbers = range(1, ROWS + 1)
    assert checked.counts == {
        "rows_missing": sum(n % 199 == 0 and n % 1001 != 1 and n % 500 != 3 for n in numbers),
        "rows_extra": sum(n % 199 != 0 and n % 1001 == 1 for n in numbers),
    }
    assert sum(fetched) < ROWS // 10


def test_one_far_off_key_does_not_make_the_whole_table_one_bucket(watch, fetched):
    copy = watch()
    fill(copy, copied="n <> 17", key="CASE WHEN n = 1 THEN 9000000000000000000 ELSE n END")

    assert copy.check()["rows_missing"]["keys"] == [[17]]
    assert sum(fetched) < 1_000


@pytest.mark.parametrize(
    ("source", "copied", "found", "coarse"),
    [
        ("true", "n % 199 <> 0", {"rows_missing": 1_005}, False),
        ("n % 199 <> 0", "true", {"rows_extra": 1_005}, False),
        ("true", "n > 1005", {"rows_missing": 1_005}, True),
    ],
)
def test_rows_that_are_absent_all_along_take_one_scan(watch, monkeypatch, source, copied, found, coarse):
    widths, digests = [], SqlTable.digests
    monkeypatch.setattr(SqlTable, "digests", lambda *given: widths.append(given[2].width) or digests(*given))
    copy = watch("postgres", "postgres")
    fill(copy, source=source, copied=copied)
    copy.source.execute("ANALYZE src")
    copy.destination.execute("ALTER TABLE dst ADD UNIQUE (id); ANALYZE dst")

    assert copy.check().counts == found
    assert [width == 256 for width in widths] == [coarse, coarse]
