import subprocess
import sys
from pathlib import Path

import pytest
import requests
from azure.storage.queue import generate_account_sas
from deltalake import QueryBuilder, write_deltalake

from checks.findings import Unreadable
from checks.tables import KEY, Buckets, Field, Form, Measure, View
from copywatch.config.connections import DeltaConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.delta.lake import Lake
from copywatch.engines.delta.probe import outdated
from copywatch.engines.delta.reader import DeltaReader
from tests.support.engines import arrow_table
from tests.support.needs import ROOT

COUNT = Measure("count")


@pytest.fixture
def lake(engines):
    lake = engines("delta")
    lake.write("t", {"k": "int"}, [(1,), (2,)])
    return lake


def test_rows_under_a_deletion_vector_are_gone(samples, read):
    table = read({"type": "delta", "path": str(samples / "delta")}, {"table": "table-with-dv-small"})
    rows = table.rows(View((Field(table.columns[0], Form.INTEGER),)), Buckets())
    assert sorted(row[KEY] for row in rows) == list(range(1, 9))
    assert table.measure(COUNT) == (8,)


def test_mapped_columns_go_by_their_logical_names(samples, read):
    connection = {"type": "delta", "path": str(samples / "delta")}
    table = read(connection, "table_with_column_mapping", "\"Company Very Short\" = 'BMS'")
    assert [column.name for column in table.columns] == ["Company Very Short", "Super Name"]
    assert table.measure(COUNT, Measure("distinct", Field(table.columns[1], Form.TEXT))) == (4, 4)


def test_a_later_commit_is_read_and_noticed(lake, read):
    table = read(lake)
    assert table.untouched()
    lake.append("t", {"k": "int"}, [(3,)])
    assert (table.measure(COUNT), table.untouched()) == ((3,), False)


def test_a_missing_data_file_is_not_a_missing_row(lake, read):
    table = read(lake)
    next(lake.folder("t").glob("*.parquet")).unlink()
    with pytest.raises(Unreadable) as failure:
        table.digests(View((Field(table.columns[0], Form.INTEGER),)), Buckets())
    assert "Delta table is whole" in failure.value.advice


def test_a_broken_log_fails_its_table_alone(lake, read):
    next(lake.folder("t").glob("_delta_log/*.json")).write_text("{")
    with pytest.raises(Unreadable) as failure:
        read(lake)
    assert failure.value.connection is None


class PanicException(BaseException):
    """As pyo3 declares it."""


def panic(*_, **__):
    raise PanicException("index out of bounds")


class PanicsOnRows(QueryBuilder):
    def execute(self, sql):
        return super().execute(sql) if sql.startswith("SET") or sql.endswith("LIMIT 0") else panic()


@pytest.mark.parametrize(
    ("place", "broken"),
    [
        ("reader.DeltaTable", panic),
        ("reader.DeltaTable.schema", panic),
        ("scans.QueryBuilder", panic),
        ("scans.QueryBuilder", PanicsOnRows),
    ],
)
def test_a_panic_in_deltalake_fails_its_table_alone(lake, read, monkeypatch, place, broken):
    monkeypatch.setattr(f"copywatch.engines.delta.{place}", broken)
    with pytest.raises(Unreadable) as failure:
        read(lake).has_more_rows_than(0)
    assert failure.value.connection is None
    assert "Delta table is whole" in failure.value.advice


def test_a_missing_folder_is_a_dead_connection(tmp_path, read):
    with pytest.raises(Unreadable, match="does not exist") as failure:
        read({"type": "delta", "path": str(tmp_path / "absent")})
    assert failure.value.connection == "db"


def test_a_name_cannot_leave_the_lake(lake, read):
    with pytest.raises(Unreadable, match="not found"):
        read(lake, {"schema": "..", "table": "lake/t"})


def test_the_lake_is_listed_once_at_most(lake, monkeypatch):
    listed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda *given: listed.append(given[1]) or glob(*given))
    reader = DeltaReader("db", DeltaConnection(**lake.connection))
    reader.open(TableRef(table="t"), None)
    assert listed == []
    for _ in range(3):
        reader.open(TableRef(table="T"), None)
    reader.close()
    assert listed == ["*/_delta_log", "*/*/_delta_log"]


def test_onelake_is_addressed_by_escaped_names_with_an_entra_token():
    path = "abfss://ws@onelake.dfs.fabric.microsoft.com/sales.Lakehouse/Tables"
    lake = Lake("db", DeltaConnection(type="delta", path=path + "/"))
    names = ["A%20%23b", "dbo/A%20%23b", "a%20%23b", "dbo/a%20%23b"]
    assert list(lake.locations(TableRef(table="A #b"))) == [f"{path}/{name}" for name in names]
    assert lake.storage_options() == {"bearer_token": "fixed-test-token", "use_fabric_endpoint": "true"}


def test_a_table_in_blob_storage_is_read_and_a_wrong_key_is_a_dead_connection(azurite, read):
    parts = dict(part.split("=", 1) for part in azurite.split(";") if part)
    options = {
        "account_name": parts["AccountName"],
        "account_key": parts["AccountKey"],
        "endpoint": parts["BlobEndpoint"],
        "allow_http": "true",
    }
    create_container(options, "readers")
    write_deltalake(
        "az://readers/Tables/dbo/a%20b", arrow_table({"k": "int"}, [(1,), (2,)]), storage_options=options
    )
    connection = {"type": "delta", "path": "az://readers/Tables", "storage_options": options}
    table = read(connection, {"table": "A b"})
    assert table.measure(COUNT, Measure("max", Field(table.columns[0], Form.INTEGER))) == (2, 2)
    with pytest.raises(Unreadable, match="not found") as missing:
        read(connection, "absent")
    with pytest.raises(Unreadable, match="sign-in was refused") as refused:
        read(connection, storage_options=options | {"account_key": "d3Jvbmcta2V5"})
    assert (missing.value.connection, refused.value.connection) == (None, "db")
    assert "403" in refused.value.detail
    assert "d3Jvbmcta2V5" not in repr(refused.value.finding())
    settings, known = DeltaConnection(**connection), [table.position]
    assert not outdated("db", settings, known)
    write_deltalake(
        "az://readers/Tables/dbo/a%20b",
        arrow_table({"k": "int"}, [(3,)]),
        storage_options=options,
        mode="append",
    )
    assert outdated("db", settings, known) == set(known)


def create_container(options, name):
    account = options["account_name"], options["account_key"]
    signature = generate_account_sas(*account, "c", "cw", "2099-01-01T00:00:00Z", services="b")
    requests.put(f"{options['endpoint']}/{name}?restype=container&{signature}", timeout=30).raise_for_status()


def test_a_local_table_is_read_without_pyarrow_or_another_engines_driver(lake):
    script = f"""
import sys
sys.modules["pyarrow"] = None
from checks.tables import *
from copywatch.config.connections import DeltaConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.pool import ReaderPool
assert not {{"duckdb", "deltalake"}} & set(sys.modules)
table = ReaderPool({{"db": DeltaConnection(**{lake.connection!r})}}).open("db", TableRef(table="t"))
assert len(list(table.rows(View((Field(table.columns[0], Form.INTEGER),)), Buckets()))) == 2
assert table.last_write()
assert not {{"psycopg", "pyodbc", "sqlglot", "azure.core"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_partition_column_is_read_like_any_other(lake, read):
    rows = [(1, "a b/c"), (2, None)]
    write_deltalake(lake.folder("p"), arrow_table({"k": "int", "p": "text"}, rows), partition_by=["p"])
    table = read(lake, "p")
    view = View((Field(table.columns[0], Form.INTEGER),), values=(Field(table.columns[1], Form.TEXT),))
    assert sorted(row[KEY:] for row in table.rows(view, Buckets())) == rows
