"""Columns that are not compared: those that the config ignores, and those that change by themselves."""

from collections import Counter

import pytest

from checks.columns import Column, ColumnType, Family
from checks.rows.values import altered_finding_words
from copywatch.engines.sql.volatility import changing_columns
from tests.support.watched import COLUMNS, numbered

ROWS = numbered(6)


def scored(watch, ignored):
    copy = watch()
    copy.table |= {"columns": {"score": "points"}, "ignore_columns": ignored}
    rows, copies = ([(*row, score) for row in ROWS] for score in (100_000, 1))
    copy.fill(rows, copies, COLUMNS | {"score": "int"}, COLUMNS | {"points": "smallint"})
    return copy.check("--values")


@pytest.mark.parametrize("name", ["SCORE", "Points"])
def test_an_ignored_column_earns_no_finding(watch, name):
    assert scored(watch, [name]).counts == {}


@pytest.mark.parametrize(
    ("name", "told"), [("scroe", "Did you mean 'score'?"), ("ID", "the key"), ("changed", "the watermark")]
)
def test_a_column_that_cannot_be_ignored_is_an_error(watch, name, told):
    failure = scored(watch, [name])["check_failed"]
    assert told in failure["cause"] + failure["advice"]


def test_only_a_column_that_differs_in_nearly_every_row_is_offered_for_ignoring():
    cause, advice, _ = altered_finding_words(Counter({"a, b": 99, "no": 95, "name": 2}), 99, 100)
    assert "nearly every row" in cause
    assert '`ignore_columns: ["a, b", "no"]`' in advice
    for columns, altered, compared in (({"a": 9}, 9, 100), ({"a": 50, "b": 50}, 100, 100), ({"a": 1}, 1, 1)):
        assert "ignore_columns" not in altered_finding_words(Counter(columns), altered, compared)[1]


@pytest.mark.slow
@pytest.mark.parametrize("through", ["view", "query"])
@pytest.mark.parametrize("source", ["postgres", "duckdb", "sqlserver"])
def test_a_column_that_changes_by_itself_is_left_out(watch, source, through):
    copy = watch(source, "duckdb")
    copies = [(*row, "new" if row[0] == 2 else "old", 0.5) for row in ROWS]
    columns = COLUMNS | {"name": "text"}
    copy.fill([(*row, "old") for row in ROWS], copies, columns, columns | {"luck": "double"})
    copy.source.execute("CREATE VIEW lucky AS SELECT *, random() AS dice FROM src")
    query = "SELECT id, changed, name, 2 * dice AS luck FROM lucky"
    copy.source.execute(f"CREATE VIEW shown AS {query}")
    copy.table["source"] = {"query": query} if through == "query" else "shown"
    checked = copy.check("--values")
    assert checked["values_altered"]["evidence"]["columns"] == {"name": 1}
    assert "anew at each read: luck." in checked.remarks


@pytest.mark.slow
def test_so_is_a_computed_column(watch):
    copy = watch("sqlserver", "duckdb")
    copy.fill(ROWS, [(*row, 2.0) for row in ROWS], copied_as=COLUMNS | {"luck": "double"})
    copy.source.execute("ALTER TABLE src ADD COLUMN luck DOUBLE DEFAULT random()")
    checked = copy.check("--values")
    assert (checked.counts, "anew at each read: luck." in checked.remarks) == ({}, True)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SELECT age(x, y) AS a, age(x) AS b FROM t WHERE x < now()"),
        ("postgres", "SELECT 'now()' AS a, CURRENT_DATE - x FROM t"),
        ("postgres", "SELECT x AS a, y AS b FROM t UNION ALL SELECT x, clock_timestamp() FROM t"),
        ("postgres", "WITH w(a, b) AS (SELECT 1, gen_random_uuid()) SELECT * FROM w"),
        ("postgres", "SELECT * FROM (SELECT x AS a, LOCALTIMESTAMP AS b FROM t) AS s"),
        ("duckdb", "CREATE VIEW v (a, b) AS SELECT x, today() FROM t"),
        ("tsql", "CREATE VIEW dbo.v WITH SCHEMABINDING AS SELECT a, b = DATEDIFF(day, x, GETDATE()) FROM t"),
        ("tsql", "SELECT ([x]*(2)), (datediff(year,[born],sysutcdatetime()))"),
        ("tsql", "SELECT a, NEWID() AS b FROM t"),
        ("tsql", "SELECT a, SYSDATETIMEOFFSET() AS b FROM t"),
    ],
)
def test_the_clock_and_chance_are_found_however_they_are_written(dialect, sql):
    columns = [Column(name, ColumnType(Family.TEXT, "text")) for name in "ab"]
    assert changing_columns(sql, columns, dialect, lambda *_: None) == ["b"]


@pytest.mark.slow
def test_a_query_over_a_function_is_compared(watch):
    copy = watch("postgres", "duckdb")
    copy.table |= {"source": {"query": "SELECT id, age(now()), 1 AS n FROM generate_series(1, 2) id"}}
    copy.table["watermark"] = None
    copy.fill([], [(1, "old", 1), (2, "old", 2)], copied_as={"id": "int", "age": "text", "n": "int"})
    checked = copy.check("--values")
    assert "anew at each read: age." in checked.remarks
    assert "check_failed" not in checked.counts
