"""`copywatch replay`"""

from pathlib import Path
from typing import Annotated

import typer

from copywatch.cli.options import Format, Output


def replay(
    runs: Annotated[Path, typer.Argument(metavar="RUNS.jsonl", help="Run records, one JSON object a line.")],
    output: Output = Format.TEXT,
) -> None:
    """Show what the run checks would have said. Needs no config; stores and sends nothing."""
    from copywatch.watch.replay import replay_file

    result = replay_file(runs)
    if output is Format.JSON:
        from copywatch.reports.json import as_json

        typer.echo(as_json(result))
    else:
        from copywatch.reports.text import print_result

        print_result(result, stored=False)
    raise typer.Exit(result.exit_status)
