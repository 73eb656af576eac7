"""`copywatch accept`"""

import getpass
from datetime import timedelta
from typing import Annotated

import typer

from copywatch.base.errors import UsageError
from copywatch.cli.options import ConfigFile, JobName, Now, TableName, parse_span


def accept(
    incident: Annotated[
        str | None,
        typer.Argument(metavar="[INCIDENT_ID]", help="The incident to accept.", show_default=False),
    ] = None,
    config: ConfigFile = None,
    now: Now = None,
    job: JobName = None,
    table: TableName = None,
    everything: Annotated[bool, typer.Option("--all", help="Every table of every job.")] = False,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why, for the record.", show_default=False)
    ] = "",
    span: Annotated[
        timedelta | None,
        typer.Option("--for", parser=parse_span, metavar="30d", help="When it lapses. Default: never."),
    ] = None,
) -> None:
    """Take a proved loss, a schema change or a warning as known, so that only a new one is news."""
    from copywatch.actions.accept import Terms, accept_incident, accept_selection
    from copywatch.actions.wording import acceptance_lines
    from copywatch.config.loading import load_config
    from copywatch.config.selection import select
    from copywatch.context import open_context
    from copywatch.reports.plain import printable

    if sum(map(bool, (incident, job or table, everything))) != 1:
        raise UsageError(
            "Say what to accept, in one of three ways: an incident's id, --job or --table, or --all."
        )
    terms = Terms(getpass.getuser(), reason, span)
    loaded = load_config(config)
    selection, status = select(loaded, job or None, table or None), 0
    with open_context(loaded, now) as context:
        for acceptance in (
            accept_incident(context, incident, terms)
            if incident
            else accept_selection(context, selection, terms)
        ):
            lines = acceptance_lines(acceptance)
            print(*map(printable, (acceptance.subject.title, *lines)), sep="\n  ")
            if acceptance.refusal:
                status = max(status, 2 if acceptance.too_many else 3)
    raise typer.Exit(status)
