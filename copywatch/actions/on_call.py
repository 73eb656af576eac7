"""What whoever is on call does to the state. Nothing here reads a table or sends a message."""

from datetime import datetime, timedelta

from checks.incidents import Incident
from checks.wording import moment
from copywatch.base.errors import UsageError
from copywatch.base.redaction import redact
from copywatch.base.result import Result
from copywatch.config.model import Config
from copywatch.config.selection import select
from copywatch.context import open_context
from copywatch.page.runs import digest_runs
from copywatch.reports.plain import first_few, printable
from copywatch.state.mutes import Mute, MuteBook
from copywatch.state.routing import Routing
from copywatch.state.tables import TableBook
from copywatch.status.liveness import last_check

_LONGEST_MUTE = timedelta(days=366)
_LONGEST_REASON = 500


def list_incidents(config: Config, now: datetime | None, *, everything: bool) -> Result:
    with open_context(config, now) as context:
        if everything:
            return Result(context.now, incidents=(*context.open_incidents(), *context.incidents.resolved()))
        return Result(context.now, incidents=select(config).among(context.open_incidents(), config))


def doubt_about_quiet(config: Config, now: datetime | None) -> str | None:
    """Why an empty list of incidents may not mean that all is well."""
    with open_context(config, now) as context:
        states = (state for _, state in TableBook(context.store).states.items())
        checked_at, silent = last_check(context, states, (), digest_runs(context))
    if checked_at is None:
        return (
            "The state holds no check. See that `state` in the config names the store that checks write to."
        )
    return (
        f"The last check was at {moment(checked_at)}: a loss since then would not show." if silent else None
    )


def acknowledge(config: Config, typed_id: str, now: datetime | None) -> Incident:
    with open_context(config, now) as context:
        incident = context.incidents.find(typed_id)
        if not context.incidents.acknowledge(incident, context.now):
            raise UsageError(
                f"Incident {incident.id} is resolved. `copywatch incidents` lists the open ones."
            )
        return incident


def place_of(config: Config, typed_id: str, now: datetime) -> tuple[str, str | None]:
    """The job, or the table, whose mute would cover an incident."""
    with open_context(config, now) as context:
        subject = context.incidents.find(typed_id).subject
    if subject.job is None:
        raise UsageError(f"That incident is about {subject.title}. Mute each job that uses it, with --job.")
    return subject.job, subject.table


def list_mutes(config: Config, now: datetime) -> list[Mute]:
    with open_context(config, now) as context:
        return MuteBook(context.store).active(now)


def add_mute(
    config: Config, job: str, table: str | None, until: datetime, reason: str, now: datetime
) -> tuple[Mute, int]:
    """The mute, and how many open incidents it covers."""
    if not reason.strip():
        raise UsageError('A mute needs a reason, for whoever is next on call. Add --reason "…".')
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"The reason is over the limit of {_LONGEST_REASON} characters. Shorten it.")
    if until <= now:
        raise UsageError(f"The mute would end at {moment(until)}, and it is {moment(now)}. Give a later end.")
    if until - now > _LONGEST_MUTE:
        raise UsageError(
            f"A mute lasts at most {_LONGEST_MUTE.days} days. For good, take it out of the config."
        )
    mute = Mute(*_place(config, job, table), until, redact(printable(reason.strip())))
    with open_context(config, now) as context:
        MuteBook(context.store).add(mute)
        context.incidents.follow_mutes(context.routing().audience, now)
        alone = Routing(config, [mute])
        return mute, sum(alone.mute(incident) is not None for incident in context.incidents.open())


def lift_mute(config: Config, job: str, table: str | None, now: datetime) -> tuple[Mute, list[Mute]]:
    """The mute that was lifted, and those that its job still has."""
    with open_context(config, now) as context:
        book = MuteBook(context.store)
        mutes = book.active(now)
        # By its stored name first, since its job or table may have left the config.
        mute = _named(mutes, job, table) or _named(mutes, *_place(config, job, table))
        if mute is None:
            held = first_few([each.title for each in mutes], 10) or "nothing"
            raise UsageError(
                f"{' / '.join(filter(None, (job, table)))} has no mute of its own. Muted: {held}."
            )
        book.lift(mute)
        context.incidents.follow_mutes(context.routing().audience, now, lifted=True)
        return mute, [other for other in mutes if other.job == mute.job and other != mute]


def _place(config: Config, job: str, table: str | None) -> tuple[str, str | None]:
    """As the config spells them."""
    selection = select(config, job, table)
    if table is None:
        return selection.jobs[0].name, None
    names = [entry.name for _, entry in selection.tables]
    if len(names) > 1:
        raise UsageError(f"'{table}' fits several tables. Name one of: {first_few(names, 10)}.")
    return selection.jobs[0].name, names[0]


def _named(mutes: list[Mute], job: str, table: str | None) -> Mute | None:
    wanted = job.casefold(), table and table.casefold()
    return next((m for m in mutes if (m.job.casefold(), m.table and m.table.casefold()) == wanted), None)
