from contextlib import closing

import duckdb
import psycopg
import pytest

from checks.findings import Kind, Severity, Unreadable
from checks.jobs import Partitioning, TableSpec
from checks.performance.skew import predict_skew
from copywatch.config.connections import DuckDbConnection, PostgresConnection
from copywatch.config.jobs import TableRef
from copywatch.engines.pool import ReaderPool

ORDERS = """
CREATE TABLE orders AS SELECT
    CAST(n AS integer) AS "Order ""Id",
    CAST(CASE WHEN n % 10 = 0 THEN n ELSE 10 END AS integer) AS tenant_id,
    CAST(CASE WHEN n % 10 = 0 THEN n END AS integer) AS coupon,
    CAST(CASE WHEN n = 1 THEN -9223372036854775807 WHEN n = 2 THEN 9223372036854775807 ELSE n END AS bigint)
        AS sparse,
    CAST(n AS decimal(18, 0)) AS legacy_id,
    7 AS region,
    CAST(NULL AS integer) AS unused,
    DATE '2020-01-01' + CAST(n / 4 AS integer) AS ordered_on,
    CASE WHEN n = 1 THEN TIMESTAMP '1900-01-01' ELSE TIMESTAMP '2026-01-01' + n * INTERVAL '1 minute' END
        AS changed_at,
    'x' || n AS note
FROM generate_series(1, 4000) AS numbers(n);
CREATE TABLE codes AS SELECT note, tenant_id FROM orders;
CREATE TABLE dated AS SELECT note, tenant_id, changed_at, ordered_on FROM orders
"""
KEY = 'Order "Id'


class Source:
    def __init__(self, pool, query):
        self.pool, self.query = pool, query

    def predict(self, column, copies=8, table="orders", key=(KEY,), where=None):
        spec = TableSpec(job="crm", name=table, key=key, partition=Partitioning(column, copies))
        return predict_skew(spec, self.pool.open("source", TableRef(table=table), where))


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def source(request, tmp_path_factory):
    if request.param == "duckdb":
        path = tmp_path_factory.mktemp("skew") / "source.duckdb"
        with duckdb.connect(path) as writer:
            writer.execute(ORDERS)
        database, config = duckdb.connect(), DuckDbConnection(type="duckdb", path=path)
    else:
        dsn = request.getfixturevalue("postgres")()
        database, config = psycopg.connect(dsn, autocommit=True), PostgresConnection(type="postgres", dsn=dsn)
    with database, closing(ReaderPool({"source": config})) as pool:
        database.execute(ORDERS)
        yield Source(pool, lambda sql: database.execute(sql).fetchall())


def test_a_bunched_column_gives_the_real_speed_up_and_a_better_column(source):
    verdict = source.predict("TENANT_ID")
    [finding] = verdict.findings
    assert (finding.kind, finding.severity) == (Kind.PARTITION_SKEW, Severity.WARNING)
    assert (finding.column, finding.run_id) == ("tenant_id", None)
    assert finding.summary == (
        "Partitioning on tenant_id puts 91% of 4,000 rows in one of 8 ranges, so the speed-up is only 1.1x."
    )
    assert finding.evidence["partition_rows"] == [3650, *[50] * 7]
    assert finding.advice.startswith(f"Partition on {KEY}, which gives 8.0x")
    assert "NEWID" not in finding.advice
    assert not verdict.covers


@pytest.mark.parametrize("copies", [2, 3, 32, 256])
@pytest.mark.parametrize("column", ["tenant_id", "coupon", "sparse", "region", "unused", "changed_at"])
def test_nulls_outliers_and_constants_skew_any_number_of_copies(source, column, copies):
    [finding] = source.predict(column, copies).findings
    assert sum(finding.evidence["partition_rows"]) == 4000
    assert finding.evidence["speed_up"] < 1.2


@pytest.mark.parametrize("copies", [2, 32])
@pytest.mark.parametrize("column", [KEY, "legacy_id", "ordered_on"])
def test_an_even_column_covers_the_prediction_alone(source, column, copies):
    verdict = source.predict(column, copies)
    assert not verdict.findings
    assert verdict.covers_only == {(Kind.PARTITION_SKEW, False)}


def test_a_date_column_can_be_the_better_one(source):
    [finding] = source.predict("tenant_id", table="dated", key=None).findings
    assert finding.evidence["better_column"] == "ordered_on"


@pytest.mark.parametrize(("table", "key"), [("codes", ("note",)), ("orders", (KEY, "note"))])
def test_the_advised_hash_runs_and_splits_evenly(source, table, key):
    [finding] = source.predict("tenant_id", table=table, key=key).findings
    expression = finding.advice.split("hash of the key, ")[1].removesuffix(", and partition on that.")
    sizes = dict(source.query(f"SELECT {expression.rstrip('.')}, count(*) FROM {table} GROUP BY 1"))
    assert sorted(sizes) == list(range(8))
    assert max(sizes.values()) < 600


@pytest.mark.parametrize("where", ["legacy_id < 200", "legacy_id < 0"])
def test_a_small_or_empty_table_stays_quiet(source, where):
    assert not source.predict("tenant_id", where=where).findings


def test_a_missing_column_names_the_nearest(source):
    with pytest.raises(Unreadable, match="no partition column 'tenantid'") as failure:
        source.predict("tenantid")
    assert "Did you mean 'tenant_id'?" in failure.value.advice


def test_a_text_column_is_refused(source):
    with pytest.raises(Unreadable, match="needs an integer or a date"):
        source.predict("note")
