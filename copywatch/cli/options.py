"""Options that several commands share."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def parse_span(text: str) -> timedelta:
    from copywatch.config.values import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def parse_instant(text: str) -> datetime:
    try:
        at = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").rstrip())
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (OverflowError, ValueError):
        raise typer.BadParameter(f"'{text}' is not an ISO time, such as 2026-03-02T07:00:00Z.") from None


ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="F", help="Default: $COPYWATCH_CONFIG, else ./copywatch.yaml."),
]
Now = Annotated[
    datetime | None,
    typer.Option(
        parser=parse_instant, metavar="ISO", help="Judge as of this time. Without an offset it is UTC."
    ),
]
JobName = Annotated[str | None, typer.Option("--job", metavar="J", help="Only this job.")]
TableName = Annotated[str | None, typer.Option("--table", metavar="T", help="Only this destination table.")]
Output = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print.")]
IncidentId = Annotated[str, typer.Argument(metavar="ID", help="The incident's id, or the start of it.")]
FirstDay = Annotated[
    str | None, typer.Option("--from", metavar="DAY", help="The first day, in UTC. Default: 30 days in all.")
]
LastDay = Annotated[str | None, typer.Option("--to", metavar="DAY", help="The last day. Default: today.")]
