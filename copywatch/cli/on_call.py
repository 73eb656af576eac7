"""`copywatch ack`, `mute` and `digest`, which govern what the people on call are told."""

import getpass
from datetime import datetime, timedelta
from typing import Annotated

import typer

from checks.wording import counted, duration, moment
from copywatch.base.errors import UsageError
from copywatch.cli.options import ConfigFile, IncidentId, JobName, Now, TableName, parse_instant, parse_span


def ack(incident_id: IncidentId, config: ConfigFile = None, now: Now = None) -> None:
    """Say that someone is on an incident. It still tells of getting worse and of recovery."""
    from copywatch.actions.on_call import acknowledge
    from copywatch.config.loading import load_config
    from copywatch.context import open_context
    from copywatch.reports.text import print_lines

    with open_context(load_config(config), now) as context:
        incident = acknowledge(context, incident_id, getpass.getuser())
    print_lines(
        f"Acknowledged {incident.id} ({incident.subject.title}). "
        "It still tells of getting worse and of recovery."
    )


def mute(
    incident_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An incident, in place of --job and --table.")
    ] = None,
    config: ConfigFile = None,
    job: JobName = None,
    table: TableName = None,
    span: Annotated[
        timedelta | None,
        typer.Option("--for", parser=parse_span, metavar="4h", help="How long the mute lasts."),
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(parser=parse_instant, metavar="ISO", help="When it ends. Without an offset it is UTC."),
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why, for whoever is next on call.")
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="End the job's or table's mute now.")] = False,
    now: Now = None,
) -> None:
    """Send no cards about a job or table for a while. Checks go on. With no arguments, list the mutes."""
    from copywatch.actions import on_call
    from copywatch.config.loading import load_config
    from copywatch.context import open_context
    from copywatch.reports.text import print_lines

    if incident_id is not None and (job is not None or table is not None):
        raise UsageError("An incident's id names its job and table, so leave out --job and --table.")
    has_terms = any(term is not None for term in (span, until, reason))
    if job is None and incident_id is None and (has_terms or lift or table is not None):
        raise UsageError(
            "Give an incident's id, or name the job with --job. To list the mutes, give no arguments."
        )
    if lift and has_terms:
        raise UsageError("--lift ends a mute now, so leave out --for, --until and --reason.")
    with open_context(load_config(config), now) as context:
        now = context.now
        if incident_id is not None:
            job, table = on_call.place_of(context, incident_id)
        if job is None:
            mutes = context.state.mutes.active(now)
            lines = [] if mutes else ["Nothing is muted."]
        elif lift:
            lifted, mutes = on_call.lift_mute(context, job, table, getpass.getuser())
            lines = [f"Lifted the mute of {lifted.title}. The next pass tells what no other mute holds back."]
        else:
            added, covered = on_call.add_mute(
                context, job, table, _end(span, until, now), reason or "", getpass.getuser()
            )
            print_lines(
                f"Muted {added.title} until {moment(added.until)}, for {duration(added.until - now)}. "
                f"That covers {counted(covered, 'open incident')}. Checks go on."
            )
            return
    listed = (
        f"{m.title} is muted until {moment(m.until)} ({duration(m.until - now)} left): {m.reason}"
        for m in mutes
    )
    print_lines(*lines, *listed)


def _end(span: timedelta | None, until: datetime | None, now: datetime) -> datetime:
    if span is not None and until is None:
        return now + span
    if until is not None and span is None:
        return until
    raise UsageError(
        "A mute needs one end: give either --for, as in 4h, or --until, as in 2026-03-02T09:00Z."
    )


def digest(config: ConfigFile = None, now: Now = None) -> None:
    """Send today's digest to each channel that has not had it. Exits 3 if one could not be sent."""
    from copywatch.alerts.digest_sending import send_digests
    from copywatch.config.loading import load_config
    from copywatch.reports.text import print_lines

    loaded = load_config(config)
    if loaded.digest is None:
        print_lines("The config says `digest: off`, so nothing was sent.")
        return
    if not loaded.digest_channels:
        raise UsageError(
            "The config has no channel to send a digest to. Add one under `alerts`: a pager gets none."
        )
    # Unless the config names a time, whoever runs the command has chosen it.
    deliveries = send_digests(loaded, now, at_once="at" not in loaded.digest.model_fields_set)
    lines = [
        f"{d.channel}: not sent. {d.error}"
        if d.pending
        else f"{d.channel}: {'sent' if d.sent else 'already sent'}."
        for d in deliveries
    ]
    print_lines(*lines or [f"The digest is not due until {loaded.digest.at:%H:%M} {loaded.digest.timezone}."])
    raise typer.Exit(3 if any(delivery.pending for delivery in deliveries) else 0)
