"""Real Spark as the judge of printed Spark SQL. It lacks Delta's jars, so it resolves and does not run it."""

import re
import shutil
from contextlib import contextmanager

from deltalake import DeltaTable

from tests.support.needs import SPARK, need


@contextmanager
def started_spark(folder, monkeypatch):
    need((SPARK / "pyspark").is_dir() and shutil.which("java"), "Spark")
    monkeypatch.syspath_prepend(SPARK)
    monkeypatch.setenv("SPARK_HOME", str(SPARK / "pyspark"))
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[1]",
        "spark.ui.enabled": "false",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    java = session.sparkContext._gateway.proc
    try:
        yield Spark(session)
    finally:
        session.stop()
        java.stdin.close()  # Its signal to exit.
        java.wait()


class Spark:
    def __init__(self, session):
        self._session = session
        self._state = session._jsparkSession.sessionState()
        self._columns = {}

    def mirror(self, lake):
        """An empty Parquet table for each Delta table, with the same columns."""
        types = self._session._jvm.org.apache.spark.sql.types
        schemas = {log.parent.name: DeltaTable(log.parent).schema() for log in lake.glob("*/_delta_log")}
        columns = {name: types.DataType.fromJson(each.to_json()).toDDL() for name, each in schemas.items()}
        for name, _ in self._columns.items() - columns.items():
            self._session.sql(f"DROP TABLE `{name}`")
        for name, listed in columns.items() - self._columns.items():
            self._session.sql(f"CREATE TABLE `{name}` ({listed}) USING PARQUET")
        self._columns = columns

    def resolve(self, sql):
        """Raises unless the statement parses as printed, and its tables, columns and types resolve."""
        parse = self._state.sqlParser().parsePlan
        parse(sql)
        plan = parse(re.sub(r"^CREATE OR REPLACE", "CREATE", sql).replace("USING DELTA", "USING PARQUET"))
        analyzer = self._state.analyzer()
        analyzer.checkAnalysis(analyzer.execute(plan))
