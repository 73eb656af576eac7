"""How old the stored state is. A watchdog that has stopped must not look well."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from checks.incidents import Incident, Scope
from checks.wording import moment
from copywatch.base.errors import UsageError
from copywatch.context import Context
from copywatch.state.tables import TableState

_SILENT_AFTER = timedelta(hours=2)


def last_check(
    context: Context, states: Iterable[TableState], incidents: Sequence[Incident]
) -> tuple[datetime | None, bool]:
    """When a check last ran, and whether that is too long ago."""
    config, heartbeat = context.config, context.state.heartbeat()
    signs: list[datetime | None] = [step.at for state in states for step in state.steps.values()]
    signs += (i.problems[0].last_seen for i in incidents if i.subject.scope is Scope.CONNECTION)
    if not any(job.tables for job in config.jobs):
        passes = [heartbeat.checked_at, heartbeat.polled_at if config.runs else heartbeat.ticked_at]
        # Runs are a last resort, since events bring them even while the timer is dead.
        signs += passes if any(passes) else _run_ends(context)
    latest = max(filter(None, signs), default=None)
    if latest is None:
        return None, False
    # A timer that ticks while checks wait proves nothing: the workers may be what has stopped.
    resting = any(connection.is_quiet(context.now) for connection in config.connections.values())
    alive = max(latest, (heartbeat.ticked_at if resting else heartbeat.caught_up_at) or latest)
    return latest, context.now - alive > max(_SILENT_AFTER, 2 * (config.schedule.freshness or timedelta()))


def refuse_the_past(context: Context) -> None:
    """The state knows only the present. A check that is dated in the future blocks nothing."""
    if context.clock:
        return
    heartbeat, today = context.state.heartbeat(), datetime.now(UTC)
    times = [step.at for _, state in context.state.tables.items() for step in state.steps.values()]
    times += filter(None, (heartbeat.checked_at, heartbeat.polled_at))
    latest = max((at for at in times if at <= today), default=None)
    if latest and context.now < latest.replace(microsecond=0):
        raise UsageError(
            f"--now is {moment(context.now)}, before the last check at {moment(latest)}. The state holds "
            "only how things stand since then. Leave out --now, or see past incidents with "
            "`copywatch incidents --all`."
        )


def _run_ends(context: Context) -> Iterable[datetime]:
    histories = (history for _, history in context.state.histories.items())
    return (run.last_seen for history in histories for run in history.outcomes(context.now))
