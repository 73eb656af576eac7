"""Spark parses and resolves each kind of statement that `repair` and `ddl` print for Delta."""

import re
from datetime import datetime

import pytest

from tests.repair.test_ddl import COPY, SOURCE
from tests.support import repairs
from tests.support.spark import started_spark
from tests.support.watched import COLUMNS, Watched, at, numbered, without

pytestmark = pytest.mark.slow

NAMED = COLUMNS | {"the name": "text"}
ROWS = [(*row, "it's ${a} \\") for row in numbered(9)]
FUTURE = (99, datetime(2099, 1, 1), "a")
VERSIONS = {"Valid_From": "timestamp", "Valid_To": "timestamp", "Is_Current": "bool"}
MIRRORED = {"deletes": "mirrored"}
# The table's settings, the source's rows, the destination's rows, and the destination's columns.
FAULTS = [
    (
        MIRRORED | {"window": {"from": "2026-01-01"}, "where": "id % 100 <> 0"},
        without(ROWS, 7),
        [*without(ROWS, 2, 3), (3, at(0), "old"), ROWS[4]],
        NAMED,
    ),
    (
        MIRRORED | {"write": "append", "deleted_column": "gone"},
        without(ROWS, 3),
        [(*row, row[0] == 2) for row in [*ROWS, ROWS[4]]],
        NAMED | {"gone": "bool"},
    ),
    (
        MIRRORED | {"write": "scd2"},
        without(ROWS, 7),
        [(*row, at(0), datetime(9999, 12, 31), True) for row in [*without(ROWS, 2), (3, at(0), "old")]],
        NAMED | VERSIONS,
    ),
    ({}, [*ROWS, FUTURE, (50, None, "a")], [*without(ROWS, 2), FUTURE], NAMED),
    ({"key": "none"}, ROWS, without(ROWS, 2), NAMED),
]
KINDS = (
    "^SELECT ",
    "^DROP TABLE ",
    "^CREATE TABLE `copywatch_stage",
    "^CREATE TABLE `copywatch_before",
    "^CREATE OR REPLACE TABLE ",
    "^ALTER TABLE .* ADD COLUMN ",
    "^INSERT INTO ",
    "^DELETE FROM ",
    "^UPDATE ",
    "^MERGE .* THEN INSERT",
    "^MERGE .* THEN UPDATE",
    "2025-12-31|2026-01-01",
    "`gone` = ",
    "`Is_Current` = ",
)


def test_spark_resolves_what_repair_and_ddl_print(engines, cli, tmp_path_factory, monkeypatch):
    execute, resolved = repairs.execute, []

    def judge(engine, sql):
        spark.mirror(engine.path)
        spark.resolve(sql)
        resolved.append(" ".join(sql.split()))

    def judged_and_run(engine, sql):
        judge(engine, sql)
        return execute(engine, sql)

    def watched(source="delta"):
        return Watched(tmp_path_factory.mktemp("copy"), cli, engines(source), engines("delta"))

    monkeypatch.setattr(repairs, "execute", judged_and_run)
    with started_spark(tmp_path_factory.mktemp("spark"), monkeypatch) as spark:
        for settings, source, destination, columns in FAULTS:
            copy = watched()
            copy.table |= settings
            copy.job["grace"] = "1h"
            copy.fill(source, destination, NAMED, columns)
            copy.check()
            repairs.carry_out(repairs.planned(copy, hours=2), copy.source, copy.destination)

        for wrong in (
            "DELETE FROM dst WHERE absent = 1",
            "UPDATE dst SET absent = 1",
            "MERGE INTO dst AS d USING dst AS s ON d.id = s.id WHEN MATCHED THEN UPDATE SET id = s.absent",
        ):
            with pytest.raises(Exception, match="UNRESOLVED_COLUMN"):
                spark.resolve(wrong)

        copy = watched("duckdb")
        copy.fill([], [], SOURCE, COPY)
        copy.check()
        copy.source.write("src", SOURCE | {"added": "date"}, [])
        printed = repairs.statements(repairs.planned(copy, hours=1)) + "\n"
        printed += cli("ddl", "--config", copy.path).stdout
        for sql in re.findall(r"^[A-Z].*?;$", printed, re.M | re.S):
            judge(copy.destination, sql)

    assert [kind for kind in KINDS if not any(re.search(kind, sql) for sql in resolved)] == []
