"""The steps that mend one table, in the order in which they are safe."""

from collections import Counter
from collections.abc import Iterator, Sequence

from checks.findings import Finding, Kind, Severity
from checks.jobs import Write
from checks.rows.cause_words import EXPLANATIONS, Cause
from checks.rows.proof import Basis
from checks.run_evidence import RunEvidence
from checks.wording import counted
from copywatch.repair.backfill import backfill_steps
from copywatch.repair.bounds import Bounds
from copywatch.repair.columns import adding_steps, widening_steps
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.plan import IN_A_TERMINAL, IN_FABRIC, IN_THE_CONFIG, Step
from copywatch.repair.reloads import reset_steps, run_steps
from copywatch.repair.shortfall import shortfall_steps
from copywatch.repair.surplus import deletion_step, duplicate_steps
from copywatch.repair.watermarks import future_step, has_jumped, null_steps, precision_steps
from copywatch.repair.whole_rows import whole_row_steps

_TO_FETCH = (Kind.ROWS_MISSING, Kind.ROWS_STALE, Kind.VALUES_ALTERED)
_STILL_AT_WORK = (Cause.EMPTY_DESTINATION, Cause.NEVER_COPIED, Cause.SKIPPED)
_SAID_BY_STEPS = (
    Cause.OVERWRITTEN,
    Cause.FUTURE_WATERMARK,
    Cause.VANISHED,
    Cause.GONE_AT_SOURCE,
    Cause.SOURCE_RESTARTED,
    Cause.OLDEST_PURGED,
    *_STILL_AT_WORK,
)


def table_steps(diagnosis: Diagnosis, stored: Sequence[Finding]) -> list[Step]:
    job = diagnosis.inputs.spec.job
    first = [*_if_meant(diagnosis), *_job_changes(diagnosis)]
    widening = list(widening_steps(diagnosis, stored))
    steps = [*widening, *_row_steps(diagnosis)]
    if (steps and _needs_pause(diagnosis)) or any(step.sql for step in widening):
        pause = Step(IN_FABRIC, f"Switch off the schedule of {job}, and wait for a running copy to end.")
        steps = [pause, *steps, Step(IN_FABRIC, f"Switch the schedule of {job} on again.")]
    last = precision_steps(diagnosis) if diagnosis.of_kind(Kind.WATERMARK_PRECISION) else ()
    spec = diagnosis.inputs.spec
    if spec.write is Write.APPEND and spec.loads_in_full and diagnosis.of_kind(*_TO_FETCH):
        steps.append(Step(IN_FABRIC, f"Run {job}, so that the latest snapshot is whole."))
    return [*first, *steps, *_out_of_reach(diagnosis), *adding_steps(diagnosis), *last]


def _if_meant(diagnosis: Diagnosis) -> Iterator[Step]:
    """Rows that someone removed on purpose must not come back by default."""
    for finding in diagnosis.of_kind(Kind.ROWS_MISSING):
        if finding.reason == Cause.OLDEST_PURGED:
            yield Step(
                IN_THE_CONFIG,
                f"The destination lacks just the oldest rows. {finding.advice.partition(' If not, ')[0]} "
                "Then skip to the last step. The steps between are the alternative: they copy the rows "
                "back, and a purge would only remove them again.",
            )
    if Cause.VANISHED in _causes(diagnosis) and not _reloads(diagnosis):
        yield Step(
            diagnosis.destination.title,
            "Find out what else writes to the table, and stop it from doing so again. If the rows were "
            f"removed on purpose, run `copywatch accept {diagnosis.incident}` in place of this plan.",
        )


def _out_of_reach(diagnosis: Diagnosis) -> Iterator[Step]:
    if diagnosis.has_restarted:
        return
    is_gone = Counter(each.cause == Cause.GONE_AT_SOURCE for each in diagnosis.resting_on(Basis.OUT_OF_REACH))
    accept = f"`copywatch accept {diagnosis.incident}`"
    if changed := is_gone[False]:
        yield Step(
            IN_FABRIC,
            f"Run {diagnosis.inputs.spec.job}. This plan leaves out {counted(changed, 'lost row')} that the "
            f"source has changed since, and that the next run should fetch. If it does not, plan again. "
            f"To do without, run {accept}.",
        )
    losses = diagnosis.seen.followed.losses if diagnosis.seen else ()
    untraced = sum(loss.untraced_at(diagnosis.inputs.now) for loss in losses)
    if gone := is_gone[True] + untraced:
        yield Step(
            IN_A_TERMINAL,
            f"No plan can copy the {counted(gone, 'lost row')} that the source no longer shows. Restore from "
            f"a backup; or, once all else is mended, take the loss as known with {accept}.",
        )


def prevention(diagnosis: Diagnosis) -> Iterator[str]:
    for cause in _causes(diagnosis):
        if cause not in _SAID_BY_STEPS:
            yield "To keep it from recurring: " + _advice(diagnosis, cause)


def _needs_pause(diagnosis: Diagnosis) -> bool:
    """A back-fill below the watermark cannot meet the job's rows. Anything else can."""
    if diagnosis.of_kind(Kind.ROWS_DUPLICATED, Kind.WATERMARK_FUTURE, Kind.WATERMARK_NULL):
        return True
    unbounded = diagnosis.seen is None or diagnosis.seen.comparison.watermark is None
    return (
        unbounded
        and not _reloads(diagnosis)
        and bool(diagnosis.of_kind(*_TO_FETCH, Kind.COUNT_GAP, Kind.ROWS_EXTRA))
    )


def _reloads(diagnosis: Diagnosis) -> bool:
    return diagnosis.inputs.spec.write is Write.OVERWRITE and not diagnosis.inputs.spec.watermark


def _job_changes(diagnosis: Diagnosis) -> Iterator[Step]:
    spec = diagnosis.inputs.spec
    if spec.write is Write.OVERWRITE and spec.watermark and diagnosis.of_kind(*_TO_FETCH, Kind.COUNT_GAP):
        method, write = ("Merge", "merge") if diagnosis.keyed else ("Append", "append")
        yield Step(
            IN_FABRIC,
            f"Change the update method of {spec.name} in {spec.job} from Overwrite to {method}, and set "
            f"`write: {write}` in the config. Otherwise the next run wipes out this repair.",
        )
    evidence = RunEvidence(diagnosis.inputs.runs, diagnosis.inputs.now)
    if (
        spec.write is Write.APPEND
        and spec.watermark
        and (evidence.may_be_behind or evidence.unfinished)
        and (diagnosis.of_kind(Kind.ROWS_DUPLICATED) or _may_fill_half_a_run(diagnosis))
    ):
        yield Step(
            IN_FABRIC,
            f"If the last run of {spec.job} broke off, run it until it succeeds, and then plan again. "
            "It will append that run's rows once more.",
        )
    for cause in _causes(diagnosis):
        if cause in _STILL_AT_WORK:
            yield Step(IN_FABRIC, _advice(diagnosis, cause))
    # With accepted rows a back-fill is safer, since a full load would bring them back.
    if _was_left_out(diagnosis) and spec.write in (Write.MERGE, Write.SCD2) and not diagnosis.accepted_keys():
        yield from run_steps(diagnosis, "If this full load copies the rows, skip to the last step.")
    elif _may_be_stopped(diagnosis):
        yield Step(
            IN_FABRIC,
            f"Run {spec.job} once. No run is known to have passed these rows, so it may only have stopped. "
            "If it copies them, skip to the last step. If not, its watermark is past them: go on.",
        )


def _may_fill_half_a_run(diagnosis: Diagnosis) -> bool:
    """A run that broke off has lifted W, and has left the job's own watermark where it was."""
    seen = diagnosis.seen
    if seen is None or seen.proof.atomic:
        return False
    settled, lost = seen.proof.ledger.settled, diagnosis.proved(_TO_FETCH)
    return any(each.watermark is not None and (settled is None or each.watermark > settled) for each in lost)


def _was_left_out(diagnosis: Diagnosis) -> bool:
    return any(finding.reason == Cause.LEFT_OUT for finding in diagnosis.of_kind(*_TO_FETCH))


def _may_be_stopped(diagnosis: Diagnosis) -> bool:
    """Filling in rows above the job's own watermark would have it copy them a second time."""
    if _reloads(diagnosis) or diagnosis.has_restarted or _was_left_out(diagnosis):
        return False
    if diagnosis.seen is None:
        unproved = diagnosis.inputs.runs is None or not diagnosis.inputs.spec.watermark
        return any(unproved or gap.severity is Severity.WARNING for gap in diagnosis.of_kind(Kind.COUNT_GAP))
    proof, has_history = diagnosis.seen.proof, diagnosis.inputs.runs is not None
    spec = diagnosis.inputs.spec
    # Rows that were once there do not show where the job's watermark is now: it may have been reset.
    if spec.write is Write.APPEND and spec.watermark and Cause.VANISHED in _causes(diagnosis):
        return True
    passed = max((mark for mark in (proof.mark, proof.ledger.settled) if mark is not None), default=None)
    for kind in (Kind.ROWS_MISSING, Kind.ROWS_STALE):
        for each in diagnosis.seen.proved[kind].kept:
            is_above = passed is None or (each.watermark is not None and each.watermark > passed)
            is_unpassed = each.proof == Basis.OVERDUE or not (has_history or each.proof == Basis.VANISHED)
            if is_above and is_unpassed and each.cause != Cause.GONE_AT_SOURCE:
                return True
    return False


def _row_steps(diagnosis: Diagnosis) -> Iterator[Step]:
    comparison, seen = diagnosis.keyed, diagnosis.seen
    future, nulls = diagnosis.of_kind(Kind.WATERMARK_FUTURE), diagnosis.of_kind(Kind.WATERMARK_NULL)
    resets = bool(future) and has_jumped(diagnosis)
    if _reloads(diagnosis):
        if diagnosis.of_kind(*_TO_FETCH, Kind.COUNT_GAP, Kind.ROWS_DUPLICATED, Kind.ROWS_EXTRA):
            yield from run_steps(diagnosis, "It replaces the whole table, so nothing else would last.")
        return
    if diagnosis.has_restarted:
        yield from reset_steps(diagnosis)
        return
    if comparison and diagnosis.of_kind(Kind.ROWS_DUPLICATED):
        yield from duplicate_steps(diagnosis, comparison)
    if comparison and diagnosis.of_kind(Kind.ROWS_EXTRA):
        yield deletion_step(diagnosis, comparison)
    if seen and not comparison:
        yield from whole_row_steps(diagnosis, seen.comparison, fetch=not resets)
    elif not resets:
        yield from _fetching_steps(diagnosis)
    if nulls:
        yield from null_steps(diagnosis)
    if future and future[0].count:
        yield future_step(diagnosis)
    if resets:
        yield from reset_steps(diagnosis)
    if _was_left_out(diagnosis) and diagnosis.inputs.spec.write is Write.APPEND:
        yield from run_steps(diagnosis, "A short snapshot cannot be filled in, and a whole one closes this.")


def _fetching_steps(diagnosis: Diagnosis) -> Iterator[Step]:
    if diagnosis.seen is None:
        yield from shortfall_steps(diagnosis) if diagnosis.of_kind(Kind.COUNT_GAP) else ()
        return
    comparison = diagnosis.seen.comparison
    # With no watermark, the copy of a duplicate that was kept may not be the right one.
    lost = Bounds.of(
        diagnosis.proved(_TO_FETCH if comparison.watermark else (*_TO_FETCH, Kind.ROWS_DUPLICATED))
    )
    if lost.count:
        yield from backfill_steps(diagnosis, comparison, lost)


def _causes(diagnosis: Diagnosis) -> list[Cause]:
    reasons = {finding.reason for finding in diagnosis.of_kind(Kind.ROWS_MISSING, Kind.ROWS_STALE)}
    return [cause for cause in Cause if cause.value in reasons]


def _advice(diagnosis: Diagnosis, cause: Cause) -> str:
    return EXPLANATIONS[cause][1].format(watermark=diagnosis.inputs.spec.watermark)
