"""States for the page to show: a small one that the real checks make, and large ones written directly."""

import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import duckdb
import yaml

from checks.findings import Kind
from checks.freshness.contract import FreshnessMemory
from checks.freshness.last_write import LastWrite
from checks.history.log import History
from checks.history.table_runs import Measured
from checks.incidents import Resolution
from checks.performance.judgement import Baseline
from checks.performance.volume import Point, Volume
from checks.rows.reconciliation import RowMemory
from checks.runs import Run, RunStatus
from copywatch.config.jobs import settings_digest
from copywatch.config.loading import load_config
from copywatch.config.model import Config
from copywatch.context import Context
from copywatch.state.catalogue import State
from copywatch.state.days import Days, Line
from copywatch.state.runs import baseline_key
from copywatch.state.tables import StepReport, TableState, table_key
from copywatch.watch.check import run_check
from tests.support.alerts import finding, seen

NOW = datetime(2026, 3, 19, 2, 10, tzinfo=UTC)
HOUR = timedelta(hours=1)

_SHOP = """
connections:
  crm: {type: duckdb, path: crm.duckdb}
  lake: {type: duckdb, path: lake.duckdb}
runs: [{type: file, path: runs.jsonl}]
jobs:
  - name: crm_to_lake
    owner: Customer data
    source: crm
    destination: lake
    tables:
      - {source: customer, destination: dim_customer, key: id, watermark: changed}
      - {source: address, destination: dim_address, key: id, watermark: changed}
      - {source: visit, destination: fact_visit, key: none}
  - name: orders_to_lake
    source: crm
    destination: lake
    tables:
      - {source: orders, destination: fact_order, key: id, watermark: changed,
         partition: {column: tenant, copies: 16}}
      - {source: payment, destination: fact_payment, key: id, watermark: changed}
"""
_TABLES = {
    "customer": "dim_customer",
    "address": "dim_address",
    "visit": "fact_visit",
    "orders": "fact_order",
    "payment": "fact_payment",
}


def shop(folder):
    """Lost rows, a run that read too little, skew of both kinds, and a failure that is over."""
    config = yaml.safe_load(_SHOP)
    for job in config["jobs"]:
        for table in job["tables"]:
            if "watermark" in table:
                table |= {"freshness": "4h", "audit_column": "changed"}
    path = folder / "copywatch.yaml"
    path.write_text(yaml.safe_dump(config))
    (folder / "runs.jsonl").write_text("".join(json.dumps(run) + "\n" for run in _runs()))
    rows = f"""SELECT n AS id, (1e4 / n)::INT AS tenant,
               TIMESTAMP '{NOW - HOUR:%F %T}' - to_minutes(4000 - n) AS changed FROM range(1, 4001) t(n)"""
    with duckdb.connect(folder / "crm.duckdb") as crm, duckdb.connect(folder / "lake.duckdb") as lake:
        for source, destination in _TABLES.items():
            crm.execute(f"CREATE TABLE {source} AS {rows}")
            lake.execute(f"CREATE TABLE {destination} AS {rows}")
    for hours_ago in (2.6, 0.8):
        run_check(load_config(path), NOW - hours_ago * HOUR)
    with duckdb.connect(folder / "crm.duckdb") as crm:
        crm.execute(f"""INSERT INTO customer SELECT 4000 + n, 1,
            TIMESTAMP '{NOW:%F %T}' - to_seconds((9e4 + pow(n, 0.5) * 900)::INT) FROM range(1, 14001) t(n)""")
    run_check(load_config(path), NOW - timedelta(minutes=4))
    return path


def _runs():
    chance = random.Random(7)
    for ago in range(17 * 12, -1, -1):
        began = NOW - (2 * ago + 1) * HOUR
        for job, table in (("crm_to_lake", "dim_customer"), ("orders_to_lake", "fact_payment")):
            rows = int((1800 if 7 <= began.hour < 19 else 900) * chance.uniform(0.9, 1.1))
            run = {"job": job, "run_id": f"r{900 - ago}", "table": table, "status": "succeeded"}
            if (table, ago) == ("fact_payment", 0):
                rows, run["partitions"] = 12, [{"seconds": s} for s in (9, 7, 70, 8, 6, 11, 7, 8)]
            if (table, ago) == ("dim_customer", 1):
                run |= {"status": "failed", "error_code": "UserErrorFailedToConnectToSqlServer"}
            ended = began + timedelta(seconds=60 + rows // 30 + chance.randrange(12))
            times = {"started_at": began.isoformat(), "ended_at": ended.isoformat()}
            yield run | times | {"rows_read": rows, "rows_written": rows}


def job(name, tables, **fields):
    entries = [{"source": "src", "destination": {"table": table}, "freshness": "4h"} for table in tables]
    return {"name": name, "source": "crm", "destination": "lake", "tables": entries} | fields


def watching(store, *jobs, **fields):
    """A watchdog with no readers to touch a source with."""
    connections = {name: {"type": "duckdb", "path": "absent.duckdb"} for name in ("crm", "lake")}
    config = Config.model_validate({"connections": connections, "jobs": jobs, **fields})
    return Context(config, State(store), None, NOW)


def proved(context, at=NOW - HOUR, only=None, **rows):
    """Stores what a clean check leaves behind."""
    for each in context.config.jobs:
        for table in each.tables:
            if only in (None, table.name):
                steps = ("rows", "freshness")
                state = TableState(
                    rows=RowMemory(**{"compared_at": at, "whole_at": at, "rows": 1200} | rows),
                    freshness=FreshnessMemory(LastWrite(at), met_until=at + 4 * HOUR),
                    steps={
                        name: StepReport(at, settings=settings_digest(each, table, name)) for name in steps
                    },
                )
                context.state.tables.put(table_key(each.name, table.name), state)


def crowded(store):
    """2,000 tables in 40 jobs, of which 60 have lost rows."""
    names = [[f"sales.table_{j}_{t}" for t in range(50)] for j in range(40)]
    context = watching(store, *(job(f"job_{j}", tables) for j, tables in enumerate(names)))
    proved(context)
    for j in range(20):
        for table in context.config.jobs[j].tables[:3]:
            context.observe(seen(finding(job=f"job_{j}", table=table.name)))
    return context


def charted(context):
    """Two successful runs of every table."""
    points = [Point(NOW - ago * HOUR, 5, None, None, None, False) for ago in (3, 1)]
    for each in context.config.jobs:
        runs = [
            Run(job=each.name, run_id="r1", table=t.name, status=RunStatus.SUCCEEDED, started_at=NOW - HOUR)
            for t in each.tables
        ]
        context.state.histories.put(each.name, History().with_runs("file", runs))
        for table in each.tables:
            measured = Measured(Baseline(Volume(points=points)))
            context.state.baselines.put(baseline_key(each.name, (table.name, None)), measured)


def recorded(context, job_name, table, *standings):
    """A daily record that ends yesterday. A day with a loss breaks the contract for 6 h."""
    lines = {}
    for ago, standing in enumerate(reversed(standings), start=1):
        day, broken = NOW - timedelta(days=ago), 6 * 3600 * (standing == "lost")
        as_of = None if broken else int(day.timestamp())
        line = Line(
            standing, "broken" if broken else "met", 86_400 - broken, broken, as_of, as_of, 1200, 840, 310
        )
        if standing:
            lines[day.date().isoformat()] = str(line)
    context.state.days.put(table_key(job_name, table), Days(lines=lines))


def ended(context, *findings, ago=5 * HOUR, lasting=2 * HOUR, resolution=Resolution.MENDED):
    """An incident that held each finding in turn. Returns its id."""
    for each in findings:
        replace(context, now=NOW - ago).observe(seen(each))
    subject = seen(findings[0]).subject
    incident = context.state.incidents.current(subject)
    replace(context, now=NOW - ago + lasting).observe(
        seen(covers=Kind, subject=subject, resolution=resolution)
    )
    return incident.id
