import pytest

from checks.findings import Unreadable
from checks.tables import KEY, Buckets, Field, Form, Measure, View
from tests.support.servers import free_ports

COUNT = Measure("count")
OURS = "FROM pg_stat_activity WHERE application_name = 'copywatch' AND datname = current_database()"


@pytest.fixture
def server(engines):
    server = engines("postgres")
    server.write("t", {"k": "int"}, [(1,), (2,)], key=["k"])
    return server


def test_no_transaction_stays_open(server, read):
    table = read(server)
    assert len(list(table.rows(View((Field(table.columns[0], Form.INTEGER),)), Buckets()))) == 2
    assert server.execute(f"SELECT state {OURS}") == [("idle",)]


def test_a_function_cannot_write(server, read):
    server.execute("CREATE FUNCTION wipe() RETURNS bool LANGUAGE sql AS 'DELETE FROM t RETURNING true'")
    with pytest.raises(Unreadable, match="read-only"):
        read(server, where="wipe()").measure(COUNT)


def test_a_denied_table_says_what_to_grant(server, read):
    server.execute("CREATE ROLE readers_stranger LOGIN")
    dsn = server.connection["dsn"].replace("//postgres@", "//readers_stranger@")
    with pytest.raises(Unreadable, match="permission denied") as failure:
        read(server, dsn=dsn).measure(COUNT)
    assert "Grant" in failure.value.advice
    assert failure.value.connection is None


def test_a_connection_that_is_cut_is_dead(server, read):
    table = read(server)
    server.execute(f"SELECT pg_terminate_backend(pid, 5000) {OURS}")
    with pytest.raises(Unreadable) as failure:
        table.measure(COUNT)
    assert failure.value.connection == "db"


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgresql://me:hunter2%zz@127.0.0.1:{port}/db",
        "postgresql://me:x@hunter2@127.0.0.1:{port}/db?hostaddr=127.0.0.1",
        "host=127.0.0.1 port={port} password=a hunter2",
    ],
)
def test_no_password_reaches_an_error(read, dsn):
    with pytest.raises(Unreadable) as failure:
        read({"type": "postgres", "dsn": dsn.format(port=free_ports(1)[0])})
    assert failure.value.connection == "db"
    assert "hunter2" not in repr(failure.value.finding())


def test_a_write_is_noticed(server, read):
    table = read(server)
    server.execute("INSERT INTO t VALUES (3)")
    assert not table.untouched()


def test_the_native_hash_tells_rows_apart(server, read):
    columns = {"k": "bigint", "s": "text", "w": "timestamptz"}
    rows = [(1, "a", "2026-01-01"), (2**32, "a", "2026-01-01"), (1, "A", "2026-01-01"), (1, "a", None)]
    server.write("t", columns, rows)
    table = read(server)
    key, text, watermark = map(Field, table.columns, (Form.INTEGER, Form.TEXT, Form.INSTANT))
    found = list(table.rows(View((key,), watermark, (text,)), Buckets(count=4, native=True)))
    assert len({row[1] for row in found}) == 4
    assert {row[KEY] for row in found} == {1, 2**32}


def test_the_native_hash_tells_decimals_apart(server, read):
    numbers = ("0", "1", "-1", "10000", "-10000", "0.0001", "1.0001", "NaN", None)
    rows = [(1, a, b) for a in numbers for b in numbers]
    server.write("t", {"k": "bigint", "a": "numeric(12,4)", "b": "numeric(12,4)"}, rows)
    table = read(server)
    key, *values = map(Field, table.columns, (Form.INTEGER, Form.NUMBER, Form.NUMBER))
    found = table.rows(View((key,), None, tuple(values)), Buckets(width=4, native=True))
    assert len({row[1] for row in found}) == len(rows)


@pytest.mark.parametrize("first", [-(2**63), -60_000, 2**63 - 120_000])
def test_many_ranges_are_sought_through_the_index(server, read, first):
    server.write("t", {"k": "bigint"}, [], key=["k"])
    server.execute(f"INSERT INTO t SELECT '{first}'::bigint + n FROM generate_series(0, 119999) n")
    server.execute("ANALYZE t")
    keys = range(first, first + 120_000)
    bucket_of = {key: abs(key) // 10 * (-1 if key < 0 else 1) for key in keys}
    only = {bucket_of[key] for key in (*keys[::1_000], keys[-1])}
    table = read(server, where="k % 3 <> 0")
    view, buckets = View((Field(table.columns[0], Form.INTEGER),)), Buckets(width=10)

    found = [row[KEY] for row in table.rows(view, buckets, only)]

    assert sorted(found) == [key for key in keys if bucket_of[key] in only and key % 3]
    assert [bucket_of[key] for key in found] == sorted(map(bucket_of.get, found))
    plan = str(table.session.fetch(f"EXPLAIN {table.queries.rows(view, buckets, only, None)}"))
    assert "Index" in plan
    assert "Seq Scan" not in plan
