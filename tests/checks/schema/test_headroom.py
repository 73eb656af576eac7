import random
from datetime import timedelta

import pytest

from tests.support.watched import NOW

LIMIT = 2**31 - 1
DAILY = 1_000_000
COLUMNS = {"id": "bigint", "changed": "timestamp", "n": "int"}


def history(value, days=60, a_day=10):
    """Rows up to NOW. `value` takes a row's age in days."""
    ages = [step / a_day for step in range(days * a_day, -1, -1)]
    return [(key, NOW.replace(tzinfo=None) - timedelta(age), int(value(age))) for key, age in enumerate(ages)]


def due_in(days):
    return lambda age: LIMIT - (days + 0.5 + age) * DAILY


def forecast(watched, hours=0):
    findings = watched.check(hours=hours).result["findings"]
    return [(f["column"], f["evidence"]["date"]) for f in findings if f["kind"] == "headroom_low"]


@pytest.mark.parametrize(
    "engines_used", [("postgres", "delta"), ("delta", "duckdb"), ("sqlserver", "postgres")], ids="-".join
)
def test_the_first_check_gives_the_date(watch, engines_used):
    watched, rows = watch(*engines_used), history(due_in(21))
    watched.fill(rows, rows, COLUMNS)
    assert "around 2026-03-31, in 22 days" in watched.check()["headroom_low"]["summary"]


def test_the_narrower_side_sets_the_limit(watch):
    watched, rows = watch(), history(lambda age: 32_767 - 100 * (10.5 + age), a_day=1)
    watched.fill(rows, rows, COLUMNS, COLUMNS | {"n": "smallint"})
    assert "smallint of dst around 2026-03-20" in watched.check()["headroom_low"]["summary"].lower()


def test_recent_growth_counts_most(watch):
    watched, rows = watch(), history(lambda age: due_in(21)(min(age, 10) + max(age - 10, 0) / 100))
    watched.fill(rows, rows, COLUMNS)
    assert forecast(watched) == [("n", "2026-03-31")]


def test_a_placeholder_and_updated_rows_do_not_hide_growth(watch):
    rows = history(due_in(21))
    rows += [(-1 - key, changed, LIMIT if key == 5 else 7) for key, changed, _ in rows]
    watched = watch()
    watched.fill(rows, rows, COLUMNS)
    assert forecast(watched) == [("n", "2026-03-31")]


def test_columns_that_will_not_run_out_stay_quiet(watch):
    chance = random.Random(4)
    shapes = [
        due_in(100),
        lambda age: LIMIT - 5 if age < 40 else due_in(0)(age),
        lambda age: LIMIT if age < 2 else 5,
        lambda age: 2_100_000_000 if age < 2 else 1_000 - age,
        lambda age: (2_100_000_000 if age < 3 else 1_000) - 10 * age,
        lambda age: NOW.timestamp() - age * 86_400,
        *[lambda age: chance.randrange(LIMIT)] * 40,
        *[lambda age: min(chance.paretovariate(1) * 1e7, LIMIT)] * 10,
    ]
    columns = [history(shape) for shape in shapes]
    rows = [(*cells[0][:2], *(cell[2] for cell in cells)) for cells in zip(*columns, strict=True)]
    watched = watch()
    watched.fill(
        rows, rows, {"id": "int", "changed": "timestamp"} | {f"n{i}": "int" for i in range(len(shapes))}
    )
    assert watched.check().counts == {}


@pytest.mark.parametrize(("grows", "expected"), [(True, [("n", "2026-03-31")]), (False, [])])
def test_without_a_time_watermark_an_earlier_reading_serves(watch, grows, expected):
    chance = random.Random(1)
    rows = history(due_in(20) if grows else lambda age: chance.randrange(LIMIT - 9_000_000))
    if not grows:
        rows[-1] = (*rows[-1][:2], LIMIT - 1_000)
    watched = watch()
    watched.table["watermark"] = "id"
    watched.fill(rows[:-10], rows[:-10], COLUMNS)
    assert forecast(watched) == []
    watched.fill(rows, rows, COLUMNS)
    assert forecast(watched, hours=24) == expected
    assert len(forecast(watched, hours=25)) == len(expected)


def test_statistics_spare_a_large_table_the_scan(watch):
    watched = watch("postgres", "postgres")

    def queries(kind, analyse):
        watched.fill([], [], COLUMNS | {"n": kind}, key=["id"])
        for side, table in ((watched.source, "src"), (watched.destination, "dst")):
            side.execute(f"INSERT INTO {table} SELECT i, '2026-03-01', i FROM generate_series(1, 100000) i")
            side.execute(f"ANALYZE {table}" if analyse else "SELECT 1")
        return watched.check().result["checked"][0]["queries"]

    queries("bigint", analyse=False)  # A first look asks more.
    assert queries("int", analyse=True) == queries("bigint", analyse=True)
    assert queries("int", analyse=False) == queries("bigint", analyse=False) + 1
