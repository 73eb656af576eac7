"""`copywatch incidents`"""

from typing import Annotated

import typer

from copywatch.cli.options import ConfigFile, Format, Now, Output


def incidents(
    config: ConfigFile = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help="Also those that are resolved, or that belong to another config."),
    ] = False,
    output: Output = Format.TEXT,
    now: Now = None,
) -> None:
    """List the open incidents, worst first. Reads only the state, and exits 0 whatever it finds."""
    from copywatch.actions.on_call import doubt_about_quiet, list_incidents
    from copywatch.config.loading import load_config
    from copywatch.context import open_context
    from copywatch.status.liveness import refuse_the_past

    with open_context(load_config(config), now) as context:
        refuse_the_past(context)
        result = list_incidents(context, everything=everything)
        doubt = None if result.incidents else doubt_about_quiet(context)
    if output is Format.JSON:
        from copywatch.reports.json import incidents_as_json

        print(incidents_as_json(result.incidents))
    else:
        from copywatch.reports.text import print_incidents

        print_incidents(result)
    if doubt:
        typer.echo(doubt, err=True)
