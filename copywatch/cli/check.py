"""`copywatch check`"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated

import typer

from copywatch.cli.options import ConfigFile, JobName, Now, TableName


class CheckFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    JUNIT = "junit"


def check(
    config: ConfigFile = None,
    output: Annotated[
        CheckFormat, typer.Option("--format", case_sensitive=False, help="How to print.")
    ] = CheckFormat.TEXT,
    now: Now = None,
    job: JobName = None,
    table: TableName = None,
    values: Annotated[bool, typer.Option("--values", help="Compare column values too.")] = False,
    recent: Annotated[
        bool,
        typer.Option("--recent", help="Compare the newest rows, and all on a sign of a change behind them."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Judge, but store and send nothing.")] = False,
) -> None:
    """Run every check once, then record and notify. Exits 0 ok or warning, 1 failing, 3 unknown."""
    from copywatch.base.depth import Depth
    from copywatch.config.loading import load_config
    from copywatch.watch.check import run_check

    if values and recent:
        raise typer.BadParameter("--values compares the whole table, so leave out --recent.")
    depth = Depth.VALUES if values else Depth.RECENT if recent else Depth.FULL
    loaded = load_config(config)
    with _progress_bar() as progress:
        result = run_check(loaded, now, job=job, table=table, depth=depth, progress=progress, dry_run=dry_run)
    if output is CheckFormat.JSON:
        from copywatch.reports.json import as_json

        print(as_json(result))
    elif output is CheckFormat.JUNIT:
        from copywatch.reports.junit import as_junit

        print(as_junit(result))
    else:
        from copywatch.reports.text import print_result

        print_result(result)
    raise typer.Exit(result.exit_status)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("Checking tables", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
