"""Adds what a check found to its table's daily record."""

from collections.abc import Sequence
from datetime import UTC, datetime

from checks.findings import Finding, Kind
from copywatch.base.standing import Contract, Gap, Standing, TableStanding
from copywatch.context import Context
from copywatch.state.days import Sighting, Span, Spent, day_of, with_sighting
from copywatch.state.tables import TableState
from copywatch.status.standing import TableFacts, standing_of
from copywatch.watch.runner import Examination


def spent_so_far(stored: TableState, now: datetime, source: float, destination: float) -> Spent:
    """It is added up in the table's state, so that a check which finds nothing new writes nothing more."""
    day = day_of(now)
    earlier = stored.spent if stored.spent and stored.spent.day == day else Spent(day)
    return Spent(day, round(earlier.source + source, 3), round(earlier.destination + destination, 3))


def record_day(context: Context, examined: Examination, state: TableState, held: Sequence[Finding]) -> None:
    """`state` is the table's as stored after the check, and `held` what its incident still holds."""
    if not examined.verdicts:
        return
    inputs, now = examined.inputs, examined.inputs.now
    findings = (*examined.verdict.findings, *held)
    standing = standing_of(
        TableFacts(
            inputs.job, inputs.table, state, findings, context.config.schedule, now, examined.after.known
        )
    )
    is_unlooked = standing.standing is Standing.UNKNOWN and standing.gap in (Gap.UNCHECKED, Gap.OVERDUE)
    span, terms = _span(examined, standing), inputs.spec.freshness
    seen = Sighting(
        now,
        standing=None if is_unlooked else standing.standing,
        whole_as_of=standing.whole_as_of,
        rows=next((o.rows for o in examined.outcomes.values() if o.rows is not None), None),
        contract=(Contract.MET if span.is_met else Contract.BROKEN) if span else None,
        span=span,
        within=terms.within if terms else None,
        spent=tuple(filter(None, (examined.before.state.spent, state.spent))),
    )
    present = context.clock() if context.clock else datetime.now(UTC)
    context.state.days.update(inputs.key, lambda stored: with_sighting(stored, seen, present))


def _span(examined: Examination, standing: TableStanding) -> Span | None:
    """None unless this check judged the contract. A breach that was accepted is still one."""
    verdict, terms = examined.verdicts.get("freshness"), examined.inputs.spec.freshness
    if not (verdict and terms) or any(finding.kind is Kind.CHECK_FAILED for finding in verdict.findings):
        return None
    now, memory = examined.inputs.now, examined.after.state.freshness
    if memory.met_until:
        # Where only waiting changes count, a write does not show that none were waiting.
        written = None if terms.when_changed else memory.write.at
        return Span(True, min(written or now, now), memory.met_until)
    if standing.contract in (Contract.BROKEN, Contract.ACCEPTED):
        since = next((f.since for f in verdict.findings if f.kind is Kind.FRESHNESS_BROKEN), None)
        if since or standing.contract is Contract.ACCEPTED:
            return Span(False, since or now, now)
    return None
