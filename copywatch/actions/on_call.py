"""What whoever is on call does to the state. Nothing here reads a table or sends a message."""

from datetime import datetime, timedelta

from checks.incidents import Incident
from checks.wording import moment
from copywatch.base.errors import AboutConnection, AlreadyResolved, BadTerms, ReasonMissing
from copywatch.base.redaction import redact
from copywatch.base.result import Result
from copywatch.config.model import Config
from copywatch.config.selection import select
from copywatch.context import Context
from copywatch.reports.plain import first_few, printable
from copywatch.state.mutes import Mute
from copywatch.state.routing import Routing
from copywatch.status.liveness import last_check

_LONGEST_MUTE = timedelta(days=366)
_LONGEST_REASON = 500


def list_incidents(context: Context, *, everything: bool) -> Result:
    if everything:
        return Result(context.now, incidents=(*context.open_incidents(), *context.state.incidents.resolved()))
    return Result(
        context.now, incidents=select(context.config).among(context.open_incidents(), context.config)
    )


def doubt_about_quiet(context: Context) -> str | None:
    """Why an empty list of incidents may not mean that all is well."""
    states = (state for _, state in context.state.tables.items())
    checked_at, silent = last_check(context, states, ())
    if checked_at is None:
        return (
            "The state holds no check. See that `state` in the config names the store that checks write to."
        )
    return (
        f"The last check was at {moment(checked_at)}: a loss since then would not show." if silent else None
    )


def acknowledge(context: Context, typed_id: str, by: str = "") -> Incident:
    incident = context.state.incidents.find(typed_id)
    if not context.state.incidents.acknowledge(incident, context.now, printable(by)):
        raise AlreadyResolved(incident.id)
    return incident


def place_of(context: Context, typed_id: str) -> tuple[str, str | None]:
    """The job, or the table, whose mute would cover an incident."""
    subject = context.state.incidents.find(typed_id).subject
    if subject.job is None:
        raise AboutConnection(f"That incident is about {subject.title}.")
    return subject.job, subject.table


def add_mute(
    context: Context, job: str, table: str | None, until: datetime, reason: str, by: str = ""
) -> tuple[Mute, int]:
    """The mute, and how many open incidents it covers."""
    if not reason.strip():
        raise ReasonMissing("A mute needs a reason, for whoever is next on call.")
    if len(reason) > _LONGEST_REASON:
        raise BadTerms(f"The reason is over the limit of {_LONGEST_REASON} characters. Shorten it.")
    if until <= context.now:
        raise BadTerms(
            f"The mute would end at {moment(until)}, and it is {moment(context.now)}. Give a later end."
        )
    if until - context.now > _LONGEST_MUTE:
        raise BadTerms(
            f"A mute lasts at most {_LONGEST_MUTE.days} days. For good, take it out of the config."
        )
    mute = Mute(*_place(context.config, job, table), until, redact(printable(reason.strip())), printable(by))
    context.state.mutes.add(mute)
    context.state.incidents.follow_mutes(context.routing().audience, context.now)
    alone = Routing(context.config, [mute])
    return mute, sum(alone.mute(incident) is not None for incident in context.state.incidents.open())


def lift_mute(context: Context, job: str, table: str | None, by: str = "") -> tuple[Mute, list[Mute]]:
    """The mute that was lifted, and those that its job still has."""
    book = context.state.mutes
    mutes = book.active(context.now)
    # By its stored name first, since its job or table may have left the config.
    mute = _named(mutes, job, table) or _named(mutes, *_place(context.config, job, table))
    if mute is None:
        held = first_few([each.title for each in mutes], 10) or "nothing"
        raise BadTerms(f"{' / '.join(filter(None, (job, table)))} has no mute of its own. Muted: {held}.")
    book.lift(mute)
    context.state.incidents.follow_mutes(context.routing().audience, context.now, lifted_by=printable(by))
    return mute, [other for other in mutes if other.job == mute.job and other != mute]


def _place(config: Config, job: str, table: str | None) -> tuple[str, str | None]:
    """As the config spells them."""
    selection = select(config, job, table)
    if table is None:
        return selection.jobs[0].name, None
    names = [entry.name for _, entry in selection.tables]
    if len(names) > 1:
        raise BadTerms(f"'{table}' fits several tables. Name one of: {first_few(names, 10)}.")
    return selection.jobs[0].name, names[0]


def _named(mutes: list[Mute], job: str, table: str | None) -> Mute | None:
    wanted = job.casefold(), table and table.casefold()
    return next((m for m in mutes if (m.job.casefold(), m.table and m.table.casefold()) == wanted), None)
