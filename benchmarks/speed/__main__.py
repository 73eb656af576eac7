"""Runs copywatch beside the floor and its peers, as whole commands, and prints a Markdown table."""

import argparse
import compileall
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import psycopg

from benchmarks.speed import files, mariadb, tools
from benchmarks.speed.chart import chart
from benchmarks.speed.data import append_delta, build_delta, build_postgres
from benchmarks.speed.meter import Timed, Wire, run
from benchmarks.speed.reads import reads
from benchmarks.speed.scenarios import Scenario, scenarios
from benchmarks.speed.tools import Site
from tests.support.servers import PostgresServer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the scenarios to run; default: all but the large")
    parser.add_argument("--rows", type=int, default=5_000_000, help="with no factors but 2 and 5")
    parser.add_argument("--port", type=int, help="a scratch PostgreSQL on 127.0.0.1, which keeps the tables")
    parser.add_argument("--large", action="store_true", help="also those with more than --rows in a table")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    options = parser.parse_args()
    every = scenarios(options.rows)
    usual = [s for s in every if options.large or s.sources[0].rows <= options.rows]
    chosen = [s for s in every if s.name in options.names] if options.names else usual
    others = _without_postgres(options.rows, peers=not options.no_peers)
    if unknown := set(options.names) - {s.name for s in chosen} - others.keys():
        parser.error(f"no scenario is named {', '.join(sorted(unknown))}")
    for package in ("checks", "copywatch"):  # As pip does for an installed copy, and did for the peers.
        compileall.compile_dir(package, quiet=1)
    ratios, notes = {}, []
    print("| Work | Tool | Seconds | x floor | Queries | Wire MB | Peak MB |\n|---|---|--:|--:|--:|--:|--:|")
    with ExitStack() as stack:
        port = options.port or stack.enter_context(PostgresServer()).port
        lake = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for scenario in chosen:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            site = Site(port, lake, scratch)
            for each in filter(None, (scenario, scenario.beside)):
                _build(each, site)
            ratios[scenario.title] = _measure(scenario, site, peers=not options.no_peers)
            if scenario.delta and scenario.load:
                notes.append(reads(scenario, site))
        for name, (title, measure) in others.items():
            if name in options.names if options.names else options.large or not name.endswith("-large"):
                ratios[title] = measure(title, lake)
    print("", *notes, sep="\n")
    if options.chart:
        options.chart.write_text(chart(ratios))


def _without_postgres(rows: int, peers: bool) -> dict[str, tuple[str, Callable[..., dict[str, float]]]]:
    """The large ones are there for their memory, so one turn will do."""
    parquet, maria = (f"5 missing, {source} to Delta, sweep off" for source in ("Parquet files", "MariaDB"))
    return {
        "files": (parquet, partial(files.measure, rows=rows, turns=5)),
        "files-large": (f"10 times the rows, {parquet}", partial(files.measure, rows=10 * rows, turns=1)),
        "mariadb": (maria, partial(mariadb.measure, rows=rows, turns=3, peers=peers)),
        "mariadb-large": (f"10 times the rows, {maria}", partial(mariadb.measure, rows=10 * rows, turns=1)),
    }


def _build(scenario: Scenario, site: Site) -> None:
    with psycopg.connect(site.dsn("postgres"), autocommit=True) as db:
        for name in {"source", "destination"} - {
            name for (name,) in db.execute("SELECT datname FROM pg_database")
        }:
            db.execute(f"CREATE DATABASE {name}")
    with ThreadPoolExecutor(1) as other:
        sources = other.map(partial(build_postgres, site.dsn("source")), scenario.sources)
        for table in scenario.copies:
            build_delta(site.lake, table) if scenario.delta else build_postgres(
                site.dsn("destination"), table
            )
        list(sources)
    table = scenario.sources[0]
    databases = ["source"] if scenario.delta else ["source", "destination"]
    if scenario.load:
        _execute(site, databases, f"DELETE FROM {table.name} WHERE id > {table.rows}")
    if scenario.back_fill:
        _execute(
            site, ["source"], f"DELETE FROM {table.name} WHERE {scenario.back_fill.replace('n ', 'id ')}"
        )
    if scenario.earlier_check:
        run(tools.copywatch(scenario, site, earlier=True)[0], _environment(site))
    if scenario.load:
        numbers = f"generate_series({table.rows + 1}::bigint, {table.rows + scenario.load})"
        _execute(site, databases, f"INSERT INTO {table.name} {table.select(numbers)}")
        if scenario.delta:
            append_delta(site.lake, table, numbers)
    if scenario.back_fill:
        late = replace(table, without=f"NOT ({scenario.back_fill})")
        numbers = f"generate_series(1::bigint, {table.rows})"
        _execute(site, ["source"], f"INSERT INTO {table.name} {late.select(numbers)}")


def _execute(site: Site, databases: list[str], sql: str) -> None:
    for database in databases:
        with psycopg.connect(site.dsn(database), autocommit=True) as db:
            db.execute(sql)


def _measure(scenario: Scenario, site: Site, peers: bool) -> dict[str, float]:
    """A run through the relay counts the wire and warms the cache. Then the tools take turns."""
    contenders = {"floor": tools.floor, "copywatch": tools.copywatch}
    contenders |= {"reladiff": tools.reladiff} if peers and scenario.differences else {}
    contenders |= {"datacompy": tools.datacompy} if peers and scenario.datacompy else {}
    contenders |= {"Soda Core": tools.soda} if peers and scenario.soda else {}
    other = scenario.beside and scenario.beside.title
    contenders |= {other: lambda _, at: tools.copywatch(scenario.beside, at)} if other else {}
    wires, rounds = {}, {name: [] for name in contenders}
    for name, tool in contenders.items():
        with Wire(site.port) as wires[name]:
            _checked(name, tool(scenario, replace(site, port=wires[name].port)), site)
    for _ in range(scenario.turns):
        for name, tool in contenders.items():
            rounds[name].append(_checked(name, tool(scenario, site), site))
    seconds = {name: median(timed.seconds for timed in runs) for name, runs in rounds.items()}
    for name, runs in rounds.items():
        wire, peak = wires[name], max(timed.megabytes for timed in runs)
        print(
            f"| {scenario.title if name == 'floor' else ''} | {name} | {seconds[name]:.2f} "
            f"| {seconds[name] / seconds['floor']:.1f} | {len(wire.statements):,} "
            f"| {sum(wire.sizes) / 1e6:.2f} | {peak:.0f} |",
            flush=True,
        )
    if other:
        ratio = seconds["copywatch"] / seconds[other]
        print(f"| | copywatch / {other} | | {ratio:.2f} | | | |", flush=True)
    return {name: seconds[name] / seconds["floor"] for name in contenders if name not in ("floor", other)}


def _checked(name: str, prepared: tools.Prepared, site: Site) -> Timed:
    command, is_right = prepared
    timed = run(command, _environment(site))
    if not is_right(timed.output):
        raise SystemExit(f"{name} gave a wrong answer:\n{timed.output[-3000:]}")
    return timed


def _environment(site: Site) -> dict[str, str]:
    return os.environ | {"HOME": str(site.scratch)}


if __name__ == "__main__":
    main()
