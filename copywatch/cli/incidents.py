"""`copywatch incidents`"""

from typing import Annotated

import typer

from copywatch.cli.options import ConfigFile, Format, Now, Output


def incidents(
    config: ConfigFile = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help="Also those that are resolved, or whose job or table left the config."),
    ] = False,
    output: Output = Format.TEXT,
    now: Now = None,
) -> None:
    """List the open incidents, worst first. Reads only the state, and exits 0 whatever it finds."""
    from copywatch.actions.on_call import doubt_about_quiet, list_incidents
    from copywatch.config.loading import load_config

    loaded = load_config(config)
    result = list_incidents(loaded, now, everything=everything)
    if output is Format.JSON:
        from copywatch.reports.json import incidents_as_json

        print(incidents_as_json(result.incidents))
    else:
        from copywatch.reports.text import print_incidents

        print_incidents(result)
    if not result.incidents and (doubt := doubt_about_quiet(loaded, now)):
        typer.echo(doubt, err=True)
