import os
import subprocess
import sys

import pytest
import sqlglot
import yaml

from checks.type_fit import Fit, type_fit
from copywatch.engines import registry
from copywatch.engines.delta.script import SparkScript
from copywatch.engines.duckdb.script import DuckDbScript
from copywatch.engines.postgres.script import PostgresScript
from copywatch.engines.sqlserver.script import SqlServerScript, WarehouseScript
from tests.support import tsql
from tests.support.watched import at

ODD = "a`b]c\"d' e"
SOURCE = {
    "id": "bigint",
    "changed": "timestamp",
    ODD: "varchar(50)",
    "sum": "numeric",
    "price": "decimal(14,2)",
}
COPY = SOURCE | {"id": "int", "sum": "decimal(38,18)", "price": "decimal(8,4)", "loaded": "timestamp"}


@pytest.fixture
def ddl(cli):
    def printed(watched, *arguments):
        watched.path.write_text(yaml.safe_dump(watched.config))
        outcome = cli("ddl", "--config", watched.path, *arguments)
        assert outcome.exit_code == 0, outcome.stderr
        return outcome.stdout

    return printed


def test_delta_gets_spark_sql(watch, ddl):
    watched = watch("postgres", "delta")
    watched.fill([], [], SOURCE, COPY)
    text = ddl(watched)
    create, mend = sqlglot.parse(text, "spark")
    assert {column.name: column.kind.sql("spark") for column in create.this.expressions} == {
        "id": "BIGINT",
        "changed": "TIMESTAMP",
        ODD: "STRING",
        "sum": "DECIMAL(38, 18)",
        "price": "DECIMAL(14, 2)",
        "loaded": "TIMESTAMP",
    }
    assert mend.expression.named_selects == list(COPY)
    for words in (
        "CAST(`id` AS BIGINT)",
        "CAST(`price` AS DECIMAL(16,4))",
        "columnMapping",
        "-- From numeric",
    ):
        assert words in text


def test_a_warehouse_gets_its_own_t_sql(watch, ddl):
    watched = watch("postgres", "delta")
    watched.fill([], [], SOURCE, COPY)
    text = ddl(watched, "--target", "warehouse")
    assert "varchar(200)" in text
    assert tsql.parse(text) == (["CreateTableStatement", "SelectStatement"] + ["ExecuteStatement"] * 2, [])


def test_sql_server_is_altered_in_place(watch, ddl):
    watched = watch("postgres", "sqlserver")
    watched.fill([], [], SOURCE, COPY)
    assert tsql.parse(ddl(watched)) == (["CreateTableStatement"] + ["AlterTableAlterColumnStatement"] * 2, [])


@pytest.mark.parametrize("destination", ["postgres", "duckdb"])
@pytest.mark.slow
def test_the_printed_change_mends_the_column_and_keeps_its_values(watch, ddl, destination):
    watched, rows = watch("postgres", destination), [(1, at(1), "x", 1, "1.25")]
    watched.fill(rows, [(*rows[0], None)], SOURCE, COPY)
    watched.destination.execute("--" + ddl(watched).partition("-- Or widen")[2])
    assert list(watched.check("--values").counts) == ["type_lossy"]
    assert "ALTER" not in ddl(watched)


@pytest.mark.parametrize(
    ("destination", "real", "printed"),
    [
        ("postgres", "Dst", '"public"."Dst"'),
        ("duckdb", "Dst", '"main"."Dst"'),
        ("delta", "dbo.Dst", "`dbo`.`Dst`"),
        ("sqlserver", "Dst", "[dbo].[Dst]"),
    ],
)
def test_the_table_is_named_as_its_catalogue_names_it(watch, ddl, destination, real, printed):
    watched = watch("duckdb", destination)
    watched.source.write("src", {"id": "bigint"}, [])
    watched.destination.write(real, {"id": "int"}, [])
    statements = ddl(watched).partition("\n")[2]
    assert (statements.count(printed) >= 2, "dst" in statements) == (True, False)


@pytest.mark.parametrize(("command", "name"), [(["ddl"], "注文"), (["accept", "--all"], r"\u6ce8\u6587")])
def test_a_name_outside_a_windows_code_page_is_printed(watch, command, name):
    watched = watch()
    watched.job["name"] = "注文"
    watched.fill([], [])
    watched.check()
    done = subprocess.run(
        [sys.executable, "-c", "from copywatch.cli import main; main()", *command, "--config", watched.path],
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert name in done.stdout.decode()


def test_a_destination_that_does_not_exist_is_created_from_the_mapping(watch, ddl):
    watched = watch("postgres", "postgres")
    watched.source.write("src", SOURCE, [])
    watched.table["columns"] = {"id": "key", "sum": "total"}
    watched.destination.execute(ddl(watched))
    assert watched.destination.execute("SELECT key, changed, total FROM dst") == []
    assert watched.check().counts == {}


@pytest.mark.parametrize(
    "script", [SparkScript(), WarehouseScript(), SqlServerScript(), PostgresScript(), DuckDbScript()]
)
def test_no_safe_type_is_narrower_than_its_source(script):
    types = {
        "sqlserver": "tinyint bit money char(3) nvarchar(4000) xml rowversion time datetime binary(9)",
        "postgres": "int numeric(5,5) numeric(38,0) uuid jsonb bytea interval timestamptz varchar(2000) date",
        "duckdb": "ubigint uinteger timestamp_ns real",
    }
    for kind in (
        registry.ENGINES[engine].traits.parse_type(name)
        for engine, names in types.items()
        for name in names.split()
    ):
        assert type_fit(kind, script.traits.parse_type(script.safe_type(kind))).fit is not Fit.NARROWED, kind
