"""`copywatch lint` and `copywatch replay`, which judge files and need no config."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from copywatch.base.errors import UsageError
from copywatch.cli.options import Format, Now, Output


def lint(
    path: Annotated[
        Path, typer.Argument(help="A tree of Fabric exports, one item's folder, or one content file.")
    ],
    output: Output = Format.TEXT,
    strict: Annotated[
        bool, typer.Option("--strict", help="Treat warnings as failing, to gate a pull request.")
    ] = False,
    now: Now = None,
) -> None:
    """Report the risks that Copy Job and pipeline exports show by themselves."""
    from copywatch.exports.folders import read_exports
    from copywatch.exports.linting import lint_exports
    from copywatch.reports.plain import printable

    exports = read_exports(path)
    result = lint_exports(exports, now or datetime.now(UTC), strict=strict)
    if output is Format.JSON:
        from copywatch.reports.json import as_json

        typer.echo(as_json(result))
    else:
        from copywatch.reports.text import print_result

        print_result(result)
    if exports.unread:
        raise UsageError("\n".join(printable(unread.message) for unread in exports.unread))
    raise typer.Exit(result.exit_status)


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
