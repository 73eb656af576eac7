"""What every engine promises through `Table`."""

from collections import Counter
from dataclasses import replace

import pytest

from checks.findings import Unreadable
from checks.tables import (
    BUCKET,
    HASH,
    KEY,
    Between,
    Buckets,
    Field,
    Form,
    IsNull,
    IsTrue,
    Measure,
    Slice,
    Versions,
    View,
)
from tests.support.engines import ENGINES

COUNT = Measure("count")
KEYS = [-(2**63), -(2**40), -11, -10, -9, -1, 0, 1, 9, 10, 11, 25, 2**40, 2**63 - 1]
NAMES = [
    "a b",
    "a.b",
    'q"t',
    "it's",
    "[x]y",
    "50%",
    "%s",
    "#1",
    "why?",
    "Größe",
    "select",
    "cw_b",
    "cw_n",
    "{a}",
    "a\\b",
]


@pytest.fixture(params=[*ENGINES, "sqlserver_odbc"])
def engine(request, engines):
    return engines(request.param)


def integers(table):
    return [Field(column, Form.INTEGER) for column in table.columns]


@pytest.mark.parametrize("buckets", [Buckets(width=10, offsets=True), Buckets(width=2**40), Buckets(count=5)])
def test_digests_sum_up_the_rows_of_each_bucket(engine, read, buckets):
    rows = [(key, place or None) for place, key in enumerate([*KEYS, None])]
    engine.write("t", {"k": "bigint", "w": "int"}, rows)
    table = read(engine)
    key, watermark = integers(table)
    view = View((key,), watermark)
    found, digests = list(table.rows(view, buckets)), table.digests(view, buckets)

    assert Counter((row[KEY], row[2]) for row in found) == Counter(rows)
    if buckets.width:
        assert digests.pop(None).rows == 1
    assert None not in digests
    for bucket, digest in digests.items():
        inside = [row for row in found if row[BUCKET] == bucket]
        marks = [row[2] for row in inside if row[2] is not None]
        assert digest[:4] == (
            len(inside),
            sum(row[HASH] for row in inside),
            max(marks, default=None),
            len(inside) - len(marks),
        )
        if buckets.offsets:
            assert digest.offsets == sum(row[KEY] - bucket * 10 for row in inside)
    some = sorted(digests)[::2]
    for only in ([], some, [*some, *range(10**6, 10**6 + 2400, 2)]):
        assert table.digests(view, buckets, only) == {
            bucket: digests[bucket] for bucket in only if bucket in digests
        }
    streamed = [row[BUCKET] for row in table.rows(view, buckets, some)]
    assert streamed == sorted(row[BUCKET] for row in found if row[BUCKET] in some)
    assert len(list(table.rows(view, buckets, some, limit=2))) == 2


def test_a_lookup_returns_exactly_the_composite_keys_asked_for(engine, read):
    texts = ["a", "A", "a ", "", "é", "e", "'); DROP TABLE t; --", "\\", "NULL", "😀"]
    engine.write("t", {"s": "varchar(40)", "n": "int"}, [(text, n) for text in texts for n in (1, 2)])
    table = read(engine)
    view = View((Field(table.columns[0], Form.TEXT), Field(table.columns[1], Form.INTEGER)))
    present = [(text, 1 + place % 2) for place, text in enumerate(texts)]
    absent = [("nul\0", 1), ("a", 2**40), (None, 1), *(("a", n) for n in range(3, 1100))]
    assert sorted(row[KEY:] for row in table.lookup(view, Buckets(), absent + present)) == sorted(present)
    assert table.lookup(view, Buckets(), []) == []


def test_a_lookup_of_what_is_no_guid_or_number_finds_nothing(engine, read):
    engine.write("t", {"g": "uuid", "d": "decimal(10,2)"}, [("0f8fad5b-d9cb-469f-a165-70867728950e", 1)])
    table = read(engine)
    for column, form in zip(table.columns, (Form.GUID, Form.NUMBER), strict=True):
        assert table.lookup(View((Field(column, form),)), Buckets(), [("1) OR (1=1",), ("9" * 50,)]) == []


@pytest.mark.parametrize(
    ("versions", "rows"), [(Versions.ALL_SURPLUS, 5), (Versions.BY_WATERMARK, 3), (Versions.SNAPSHOTS, 2)]
)
def test_versions_hash_the_newest_row_of_a_key_and_count_the_surplus(engine, read, versions, rows):
    columns = {"k": "text", "w": "int"}
    engine.write("t", columns, [("a", None), ("a", 1), ("a", 2), ("a", 2), ("A", 1)])
    engine.write("newest", columns, [("a", 2), ("A", 1)])
    table = read(engine)
    view = View((Field(table.columns[0], Form.TEXT),), Field(table.columns[1], Form.INTEGER))
    digest = table.digests(replace(view, versions=versions), Buckets())[0]
    assert digest[:3] == (rows, read(engine, "newest").digests(view, Buckets())[0].hashes, 2)


def test_slices_part_the_table(engine, read):
    engine.write("t", {"k": "bigint"}, [(key,) for key in KEYS])
    table = read(engine)
    key = tuple(integers(table))
    parts = [
        [row[KEY] for row in table.rows(View(key, where=(Slice(key, n, 3),)), Buckets())] for n in range(3)
    ]
    assert [sorted(part) for part in parts] == [[k for k in KEYS if abs(k) % 3 == n] for n in range(3)]


def test_measures_come_from_one_query(engine, read):
    rows = [(1, "a", True), (2, "A", False), (3, "a ", None), (4, None, True), (5, "a", True)]
    engine.write("t", {"k": "int", "s": "text", "f": "bool"}, rows)
    table = read(engine)
    key, text, flag = integers(table)
    text = replace(text, form=Form.TEXT)
    assert table.measure(
        COUNT,
        Measure("count", text),
        Measure("distinct", text),
        Measure("max", flag),
        Measure("max", key, (IsNull(text.column),)),
        Measure("count", where=(IsTrue(flag.column),)),
    ) == (5, 4, 3, 1, 4, 3)
    assert table.measure(COUNT, Measure("min", key), where=[Between(key, above=5)]) == (0, None)


def test_an_empty_table_has_no_buckets(engine, read):
    engine.write("t", {"k": "int"}, [])
    table = read(engine)
    assert table.measure(COUNT) == (0,)
    assert table.digests(View(tuple(integers(table))), Buckets(width=8)) == {}


def test_any_column_name_stays_a_name(engine, read):
    engine.write("t", dict.fromkeys(NAMES, "int"), [tuple(range(len(NAMES)))])
    table = read(engine)
    fields = tuple(integers(table))
    view = View(fields, fields[-3], where=tuple(Between(field, above=-1) for field in fields))
    assert [column.name for column in table.columns] == NAMES
    assert [row[KEY:] for row in table.lookup(view, Buckets(), [tuple(range(len(NAMES)))])] == [
        tuple(range(len(NAMES)))
    ]


@pytest.mark.parametrize("name", ["a b.c", "q\"t's [x]", "50% #1?", "Größe", "select"])
def test_any_table_name_stays_a_name(engine, read, name):
    engine.write((name, name), {"k": "int"}, [(1,)])
    assert read(engine, {"schema": name, "table": name}).measure(COUNT) == (1,)


def test_a_table_is_found_in_another_letter_case_and_a_misspelt_one_is_suggested(engine, read):
    engine.write("Sales.Orders", {"k": "int", "n": "int"}, [(1, 2)], key=["n", "k"])
    table = read(engine, "sales.ORDERS")
    keys = [] if engine.name == "delta" else [("n", "k")]
    assert (table.primary_key, list(table.unique_keys)) == (next(iter(keys), ()), keys)
    with pytest.raises(Unreadable, match=r"Sales\.Order was not found") as failure:
        read(engine, "Sales.Order")
    assert "Sales.Orders" in failure.value.advice
    assert failure.value.connection is None


@pytest.fixture
def regions(engine):
    engine.write("t", {"k": "int", "region": "text"}, [(1, "EU"), (2, "US"), (3, "EU"), (4, "50%;")])
    return engine


def keys_of(table):
    key = Field(table.columns[0], Form.INTEGER)
    return sorted(
        row[KEY] for row in table.rows(View((key,), where=(Between(key, above=1),)), Buckets(width=4))
    )


def test_where_filters_every_read(regions, read):
    for where in ("REGION = 'EU' OR k = 1", "WHERE t.region = 'EU';", "region = 'EU' -- ours"):
        assert keys_of(read(regions, where=where)) == [3]
    assert keys_of(read(regions, where="region LIKE '%;'")) == [4]


def test_a_query_is_read_like_a_table(regions, read):
    for query in (
        "SELECT k, region FROM t WHERE region = 'EU';",
        "SELECT k, region FROM t WHERE region = 'EU' ORDER BY k -- newest last",
        "-- ours\nWITH a (k, region) AS (SELECT * FROM t), b AS (SELECT * FROM a) "
        "SELECT * FROM b WHERE region = 'EU'",
        "SELECT t.k, u.region FROM t JOIN t AS u ON u.k = t.k AND u.region = 'EU'",
    ):
        table = read(regions, {"query": query})
        assert ([column.name for column in table.columns], keys_of(table)) == (["k", "region"], [3])


def test_the_users_sql_cannot_write(regions, read):
    for source, where in (
        ("t", "1 = 1; DELETE FROM t"),
        ("t", "1 = 1) DELETE FROM t WHERE (1 = 1"),
        ({"query": "DELETE FROM t RETURNING k"}, None),
        ({"query": "WITH a AS (SELECT 1 AS k) DELETE FROM t SELECT 1 AS k"}, None),
        ({"query": "WITH a AS (DELETE FROM t RETURNING k) SELECT * FROM a"}, None),
        ({"query": "-- nothing"}, None),
    ):
        with pytest.raises(Unreadable):
            read(regions, source, where).measure(COUNT)
    assert read(regions).measure(COUNT) == (4,)


def test_a_failed_statement_quotes_no_value_and_leaves_the_connection_usable(regions, read):
    table = read(regions)
    with pytest.raises(Unreadable, match="could not be converted") as failure:
        table.measure(Measure("max", Field(table.columns[1], Form.INSTANT)))
    assert "EU" not in failure.value.cause
    assert failure.value.connection is None
    assert table.measure(COUNT) == (4,)


def test_a_stream_that_is_left_early_frees_the_connection(engine, read):
    engine.write("t", {"k": "int"}, [(k,) for k in range(12_000)])
    table = read(engine)
    next(table.rows(View(tuple(integers(table))), Buckets()))
    assert table.measure(COUNT) == (12_000,)


@pytest.mark.slow
def test_a_slow_statement_is_stopped(engine, read):
    engine.write("t", {"k": "int"}, [(k,) for k in range(3_000)])
    slow = "SELECT a.k FROM t AS a, t AS b, t AS c, t AS d WHERE (a.k + b.k + c.k + d.k) % 7 = 3"
    with pytest.raises(Unreadable, match="stopped") as failure:
        read(engine, {"query": slow}, timeout="1s").measure(COUNT)
    assert failure.value.connection is None
