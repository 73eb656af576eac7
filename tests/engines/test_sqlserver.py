"""What is particular to SQL Server, on its stand-in."""

from datetime import UTC, datetime

import pytest

from checks.columns import MILLISECOND, Family, to_ticks
from checks.findings import Unreadable
from checks.tables import KEY, Between, Buckets, Field, Form, Measure, View
from tests.support.tds import SqlError

COUNT = Measure("count")
NOON = to_ticks(datetime(2026, 3, 2, 12, tzinfo=UTC))


@pytest.fixture
def server(engines):
    server = engines("sqlserver")
    server.write("t", {"k": "int"}, [(1,)], key=["k"])
    return server


def test_a_dotnet_connection_string_is_named_as_such(server, read):
    with pytest.raises(Unreadable, match="not written for ODBC"):
        read({"type": "sqlserver", "connection_string": "Server=127.0.0.1;Initial Catalog=erp;User ID=me"})


@pytest.mark.parametrize(
    ("database", "snapshot"),
    [({}, False), ({"snapshot": 1}, True), ({"snapshot": 1, "read_committed_snapshot": 1}, False)],
)
def test_a_session_gives_way_to_writers(server, read, database, snapshot):
    server.set_up(**database)
    read(server).measure(COUNT)
    sent = "\n".join(server.statements)
    assert "SET LOCK_TIMEOUT 30000; SET DEADLOCK_PRIORITY LOW" in sent
    assert ("ISOLATION LEVEL SNAPSHOT" in sent) == snapshot


@pytest.mark.parametrize("number", [3952, 7420, 41332])
def test_what_refuses_a_snapshot_is_read_committed_and_nothing_else_is(server, read, number):
    server.set_up(snapshot=1)
    table = read(server)
    counted = table.measure(COUNT)
    server.statements.clear()
    server.errors.append(SqlError(number, "Not under snapshot isolation."))
    assert table.measure(COUNT) == table.measure(COUNT) == counted
    assert [sql.partition(" LEVEL ")[2] for sql in server.statements] == [
        "",
        "READ COMMITTED",
        "",
        "SNAPSHOT",
        "",
    ]


def test_fabric_gets_no_settings_and_its_keys_guarantee_nothing(server, read):
    server.set_up(edition=11, snapshot=1, collation="Latin1_General_100_BIN2_UTF8")
    server.write("t", {"k": "varchar(10)"}, [], key=["k"])
    table = read(server)
    assert not [sql for sql in server.statements if sql.startswith("SET")]
    assert (table.primary_key, table.unique_keys, table.columns[0].type.code_page) == (("k",), [], False)


def test_the_catalogue_gives_each_type_its_size(server, read):
    kinds = ["nvarchar(20)", "varchar(max)", "char(3)", "decimal(12,3)", "datetime2(7)", "datetime", "money"]
    server.write("t", {kind: kind for kind in kinds}, [])
    columns = read(server).columns
    assert [column.type.name for column in columns] == kinds
    assert [column.type.code_page for column in columns[:3]] == [False, True, True]


def test_a_view_is_described_as_it_is_now(server, read):
    server.execute("CREATE VIEW v AS SELECT k FROM t")
    table = read(server, "V")
    assert (table.columns[0].type.family, table.primary_key, table.measure(COUNT)) == (
        Family.INTEGER,
        (),
        (1,),
    )


def test_a_query_keeps_the_order_that_its_top_needs(server, read):
    server.write("t", {"k": "int"}, [(1,), (2,), (3,)])
    table = read(
        server,
        {
            "query": ";WITH [order] AS (SELECT k FROM t) "
            "SELECT TOP 1 k FROM [order] ORDER BY k DESC OPTION (MAXDOP 1)"
        },
    )
    assert table.measure(Measure("min", Field(table.columns[0], Form.INTEGER))) == (3,)


@pytest.mark.parametrize(
    ("kind", "stored", "values"),
    [
        ("datetime", ["00", "003", "007", "997"], [step * MILLISECOND for step in (0, 3, 7, 997)]),
        ("datetimeoffset(0)", ["0-00:01"], [60_000 * MILLISECOND]),
        ("datetime2(7)", ["0000001", "1234567", "9999999"], [1, 1234567, 9999999]),
    ],
)
def test_fine_times_are_spelt_bounded_and_found_alike(server, read, kind, stored, values):
    server.write("t", {"w": kind}, [(f"2026-03-02 12:00:00.{digits}",) for digits in stored])
    table = read(server)
    field, values = Field(table.columns[0], Form.INSTANT), [NOON + value for value in values]
    found = table.lookup(View((field,)), Buckets(), [(value,) for value in values])
    assert sorted(row[KEY] for row in found) == values
    bounds = [
        to_ticks(datetime(1700, 1, 1, tzinfo=UTC)),
        *(value + step for value in values for step in (-MILLISECOND, -1, 0, 1, MILLISECOND)),
    ]
    counts = table.measure(*(Measure("count", where=(Between(field, up_to=bound),)) for bound in bounds))
    assert list(counts) == [sum(value <= bound for value in values) for bound in bounds]


def test_its_own_types_are_read_whole_and_without_utf8_unless_text(server, read):
    guid = "0f8fad5b-d9cb-469f-a165-70867728950e"
    columns = {"g": "uuid", "m": "money", "r": "rowversion"}
    server.write("t", columns, [(guid, "1.2345", bytes(7) + b"\x09")])
    table = read(server)
    view = View(tuple(map(Field, table.columns, (Form.GUID, Form.NUMBER, Form.INTEGER))))
    assert [row[KEY:] for row in table.lookup(view, Buckets(), [(guid, "1.2345", 9)])] == [
        (guid, "1.2345", 9)
    ]
    assert "UTF8" not in server.statements[-1]


def test_a_varchar_key_is_sought_through_its_index(server, read):
    server.write("t", {"k": "varchar(10)"}, [("a",), ("é",)])
    table = read(server)
    assert len(table.lookup(View((Field(table.columns[0], Form.TEXT),)), Buckets(), [("a",), ("é",)])) == 2
    assert "[k] IN ('a', N'é')" in server.statements[-1]


def test_a_row_of_many_columns_is_hashed_as_elsewhere(server, engines, read):
    other, digests = engines("duckdb"), []
    for engine in (server, other):
        engine.write("t", {f"c{n}": "int" for n in range(150)}, [tuple(range(150))])
        table = read(engine)
        key, *values = (Field(column, Form.INTEGER) for column in table.columns)
        digests.append(table.digests(View((key,), values=tuple(values)), Buckets()))
    assert digests[0] == digests[1]


def test_a_rowversion_bound_is_held_against_the_bare_column(server, read):
    server.write("t", {"r": "rowversion"}, [(number.to_bytes(8),) for number in (255, 256, 2**40)])
    table = read(server)
    assert table.measure(COUNT, where=[Between(Field(table.columns[0], Form.INTEGER), 255, 2**40)]) == (2,)
    assert "[r] > 0x00000000000000FF AND [r] <= 0x0000010000000000" in server.statements[-1]


def test_each_hash_is_written_once_and_fenced_from_its_uses(server, read):
    server.write("t", {"k": "text", "v": "text"}, [("a", "b")])
    table = read(server)
    key, value = (Field(column, Form.TEXT) for column in table.columns)
    table.digests(View((key,), values=(value,)), Buckets(count=8))
    sent = server.statements[-1]
    assert (sent.count("HASHBYTES"), sent.count("SELECT TOP"), "COALESCE" in sent) == (2, 2, False)
