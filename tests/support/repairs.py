"""Carries out a printed plan, as whoever is on call would.

PostgreSQL, MySQL and DuckDB run the statements as they are. No Spark or SQL Server runs here: Spark SQL is
translated by sqlglot and run in DuckDB on the Delta tables' rows, which are then written back, and T-SQL is
parsed by ScriptDom and then translated for the stand-in.
"""

import re
import shutil

import duckdb
import sqlglot
from deltalake import DeltaTable, write_deltalake

from tests.support import tsql
from tests.support.engines import MYSQLS, _as_text, quoted

DIALECTS = {"postgres": "postgres", "duckdb": "duckdb", "delta": "spark", "sqlserver": "tsql"}
DIALECTS |= dict.fromkeys(MYSQLS, "mysql")


def execute(engine, sql):
    if engine.name == "delta":
        return _on_delta(engine, sqlglot.transpile(sql, "spark", "duckdb")[0])
    if engine.name == "sqlserver":
        assert tsql.parse(sql)[1] == [], sql
        return engine.execute(_from_tsql(sql))
    return engine.execute(sql)


def _from_tsql(sql):
    # DuckDB cannot delete through a common table expression.
    if ranked := re.fullmatch(
        r"WITH ranked AS \(\s*SELECT (.*FROM (\S+).*)\)\nDELETE FROM ranked(.*);", sql, re.S
    ):
        rows = f"SELECT rowid FROM (SELECT rowid, {ranked[1]}) AS ranked{ranked[3]}"
        sql = f"DELETE FROM {ranked[2]} WHERE rowid IN ({rows})"
    return tsql.to_duckdb(sql)


def _on_delta(engine, sql):
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'")
        before = {log.parent.name for log in engine.path.glob("*/_delta_log")}
        for name in before:
            db.from_arrow(DeltaTable(engine.path / name).to_pyarrow_table(engine="datafusion")).create(
                quoted(name)
            )
        rows = db.execute(sql).fetchall()
        if not sql.startswith("SELECT"):
            after = {name for (name,) in db.execute("SHOW TABLES").fetchall()}
            for name in after & set(re.findall(r'"([^"]+)"', sql)[:1]):
                table = db.sql(f"FROM {quoted(name)}").to_arrow_table()
                write_deltalake(engine.path / name, table, mode="overwrite", schema_mode="overwrite")
            for name in before - after:
                shutil.rmtree(engine.path / name)
        return rows


def load(engine, table, rows):
    """What the one-off Copy activity does."""
    relation = ".".join(map(quoted, table.split(".")))
    if engine.name in MYSQLS:
        return engine.insert(relation, rows)
    cells = (
        ("NULL" if v is None else "'" + _as_text(v).replace("'", "''") + "'" for v in row) for row in rows
    )
    if values := ", ".join(f"({', '.join(row)})" for row in cells):
        insert = f"INSERT INTO {relation} VALUES {values}"
        return _on_delta(engine, insert) if engine.name == "delta" else engine.execute(insert)
    return None


def carry_out(plan, source, destination, meanwhile=lambda step: None):
    """`meanwhile` hears of each step once it is done, and stands in for those that are done in Fabric."""
    for step in plan["steps"]:
        engine = source if step["where"].startswith("At the source") else destination
        for statement in step["sql"]:
            assert step["dialect"] == DIALECTS[engine.name]
            rows = execute(engine, statement)
        if step["into"]:
            load(destination, step["into"], rows)
        meanwhile(step)


def planned(watched, *arguments, hours=0):
    """The plan for the one incident that a check then finds."""
    (incident,) = watched.check(*arguments, hours=hours).incidents
    outcome = watched.command("repair", incident["id"], "--format", "json", hours=hours)
    assert outcome.exit_code == 0, outcome
    return outcome.json


def mend(watched, *arguments, hours=0, meanwhile=lambda step: None):
    """Carries out the plan, and holds that the check it ends with closes the incident."""
    plan = planned(watched, *arguments, hours=hours)
    carry_out(plan, watched.source, watched.destination, meanwhile)
    command = plan["steps"][-1]["command"]
    assert command.startswith("copywatch check")
    after = watched.check(hours=hours + 0.5)
    assert (after.status, after.incidents) == ("ok", []), after
    return plan


def selects(text):
    return re.findall(r"^SELECT .*?;$", text, re.M | re.S)


def words(plan):
    return " ".join([*plan["summary"], *(step["text"] for step in plan["steps"])])


def statements(plan):
    return "\n".join(statement for step in plan["steps"] for statement in step["sql"])


def held(watched, columns="*"):
    return sorted(execute(watched.destination, f"SELECT {columns} FROM dst"), key=repr)
