"""`copywatch ddl`"""

import io
import sys
from enum import StrEnum
from typing import Annotated

import typer

from copywatch.cli.options import ConfigFile, JobName, TableName


class FabricTarget(StrEnum):
    DELTA = "delta"
    WAREHOUSE = "warehouse"


def ddl(
    config: ConfigFile = None,
    job: JobName = None,
    table: TableName = None,
    target: Annotated[
        FabricTarget | None,
        typer.Option(case_sensitive=False, help="Spark SQL or T-SQL. Default: the destination's own SQL."),
    ] = None,
) -> None:
    """Print a CREATE TABLE with safe types, and the change that mends a narrowed column. Runs nothing."""
    from checks.findings import Unreadable
    from copywatch.config.loading import load_config
    from copywatch.config.selection import select
    from copywatch.context import open_context
    from copywatch.engines.delta.script import SparkScript
    from copywatch.engines.registry import script_for
    from copywatch.engines.sqlserver.script import WarehouseScript
    from copywatch.repair.ddl import table_ddl
    from copywatch.reports.ddl import comment
    from copywatch.watch.sides import Skipped

    if isinstance(sys.stdout, io.TextIOWrapper):  # An escaped name would be another name.
        sys.stdout.reconfigure(encoding="utf-8")
    loaded = load_config(config)
    selection, status = select(loaded, job, table), 0
    chosen = WarehouseScript() if target is FabricTarget.WAREHOUSE else SparkScript()
    with open_context(loaded) as context:
        for each, entry in selection.tables:
            title = f"{each.name} / {entry.name}"
            script = (
                script_for(loaded.connections[each.destination])
                if each.destination and not target
                else chosen
            )
            try:
                print(comment(title), *table_ddl(context, each, entry, script), "", sep="\n")
            except (Unreadable, Skipped) as failure:
                advice = failure.advice if isinstance(failure, Unreadable) else ""
                print(f"copywatch: {title}: {failure} {advice}".strip(), file=sys.stderr)
                status = 3
    raise typer.Exit(status)
