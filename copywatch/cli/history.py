"""`copywatch history`"""

import io
import sys
from enum import StrEnum
from typing import Annotated

import typer

from copywatch.cli.options import ConfigFile, JobName, Now, TableName


class HistoryFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


def history(
    first: Annotated[
        str | None, typer.Option("--from", metavar="DAY", help="The first day. Default: 30 days in all.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="DAY", help="The last day. Default: today.")
    ] = None,
    job: JobName = None,
    table: TableName = None,
    output: Annotated[
        HistoryFormat, typer.Option("--format", case_sensitive=False, help="How to print.")
    ] = HistoryFormat.TEXT,
    config: ConfigFile = None,
    now: Now = None,
) -> None:
    """Tell what was known of each table on each day, in UTC. It reads only the stored state."""
    from copywatch.config.loading import load_config
    from copywatch.context import open_context
    from copywatch.reports.history import as_json, as_lines, as_rows
    from copywatch.reports.spreadsheet import write_rows
    from copywatch.reports.text import print_lines
    from copywatch.status.history import period_of, read_history

    with open_context(load_config(config), now, dry_run=True) as context:
        found = read_history(context, period_of(first, last, context.now), job, table)
    if output is HistoryFormat.JSON:
        print(as_json(found))
    elif output is HistoryFormat.CSV:
        if isinstance(sys.stdout, io.TextIOWrapper):  # A file must not depend on the console's code page.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        write_rows(sys.stdout, as_rows(found), line_end="\n")
    else:
        print_lines(*as_lines(found))
    for fault in found.damaged:
        print(f"copywatch: {fault}", file=sys.stderr)
    raise typer.Exit(3 if found.damaged else 0)
