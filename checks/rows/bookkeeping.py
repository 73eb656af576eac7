"""The ledger after a look: what waits and until when, what is lost, and as of when the table is whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from checks.columns import Family
from checks.findings import Kind
from checks.rows.counter import Group
from checks.rows.differences import Difference
from checks.rows.file_findings import paths_of
from checks.rows.inspection import Inspection
from checks.rows.landing_memory import landing_after
from checks.rows.ledger import REMEMBERED, Ledger, Loss, Sighting
from checks.rows.losses import key_basis, named, watermark_basis
from checks.rows.sketches import take_sketch
from checks.rows.suspects import DELETED_COPY
from checks.wall_clocks import as_stored
from checks.watermarks import future_line

_MOST_SIGHTINGS = 100
_UNCOPIED = (Kind.ROWS_MISSING, Kind.ROWS_STALE)


def after_full_look(seen: Inspection, began: datetime) -> Ledger:
    before = seen.proof.ledger
    ledger = replace(before, reload=seen.reload, restarted_below=seen.restarted_below)
    if seen.excuse:
        return replace(ledger, waiting=_sightings_in_reload(seen, began))
    now, sides = seen.proof.evidence.now, (seen.source, seen.destination)
    ledger = replace(
        _settling(ledger, seen),
        waiting=_sightings(seen, began),
        losses=losses_after(seen),
        lost=None,
        deleted_copies=frozenset(
            each.fingerprint for each in seen.unproved[Kind.ROWS_EXTRA].kept if each.cause == DELETED_COPY
        ),
        doubted_copies=seen.doubted_copies,
        looked_at=began,
        sketch=take_sketch(seen.comparison, seen.survey, sides, before.sketch, seen.ended_at or now),
        key=key_basis(seen.comparison),
        watermark=watermark_basis(seen.comparison),
    )
    return replace(ledger, whole_until=_whole_until(ledger, seen), landing=landing_after(seen, ledger.losses))


def after_recent_look(seen: Inspection) -> Ledger:
    ledger = replace(seen.proof.ledger, waiting=_sightings(seen, seen.proof.evidence.now))
    return replace(ledger, whole_until=_whole_until(ledger, seen, in_full=False))


def losses_after(seen: Inspection) -> tuple[Loss, ...]:
    now, terms = seen.proof.evidence.now, seen.comparison.spec.terms
    losses = list(seen.followed.losses)
    for kind, group in seen.fresh.items():
        if group.rows:
            rows = named(group.kept, losses)
            unnamed = group.rows - sum(each.rows for each in group.kept[: len(rows)])
            losses.append(
                Loss(
                    kind,
                    first_seen(group, seen),
                    now,
                    commonest_proof(group.kept),
                    rows,
                    unnamed,
                    terms=terms,
                    files=paths_of(group, seen.comparison.source_table.files),
                )
            )
    # Rows without a name are proved anew by each look, so they are counted in the latest loss alone.
    return tuple(
        loss if loss.proved_at == now else replace(loss, unnamed=0)
        for loss in losses
        if loss.rows or loss.untraced or (loss.unnamed and loss.proved_at == now)
    )


def with_untraced(seen: Inspection) -> Inspection:
    """Where named rows have left the source, so have the unnamed ones that no longer show."""
    losses, before = [_less_shown(loss, seen) for loss in seen.followed.losses], seen.proof.ledger.losses
    for kind in {loss.kind for loss in before if loss.unnamed}:
        absent = (
            sum(loss.unnamed for loss in before if loss.kind is kind)
            - seen.fresh[kind].rows
            - seen.unproved[kind].rows
        )
        were_gone = sum(row.gone for loss in before if loss.kind is kind for row in loss.rows)
        own = [place for place, loss in enumerate(losses) if loss.kind is kind]
        if absent > 0 and sum(row.gone for place in own for row in losses[place].rows) > were_gone:
            losses[own[0]] = replace(losses[own[0]], untraced=losses[own[0]].untraced + absent)
    return replace(seen, followed=replace(seen.followed, losses=losses))


def _less_shown(loss: Loss, seen: Inspection) -> Loss:
    """A file that is put back shows the rows that were only counted."""
    if not loss.is_sample or all(row.gone for row in loss.rows):
        return loss
    return replace(loss, untraced=max(loss.untraced - seen.fresh[loss.kind].rows, 0))


def first_seen(group: Group, seen: Inspection) -> datetime:
    proof = seen.proof
    sightings = filter(None, map(proof.sighting, group.kept)) if proof.ledger.waiting else ()
    times = [sighting.since for sighting in sightings]
    times += (each.since for each in (proof.ledger.lost, seen.reload and proof.ledger.reload) if each)
    return min(times, default=proof.evidence.now)


def commonest_proof(lost: Iterable[Difference]) -> str | None:
    counts = Counter(each.proof for each in lost if each.proof)
    return max(counts, key=counts.__getitem__, default=None)


def next_deadline(ledger: Ledger, seen: Inspection) -> datetime | None:
    if seen.excuse:
        return seen.excuse.until
    deadlines = (seen.proof.deadline(sighting) for sighting in ledger.waiting)
    is_waiting = seen.pending.rows or seen.waiting.rows
    return min((at for at in deadlines if at > seen.proof.evidence.now), default=None) if is_waiting else None


def _settling(ledger: Ledger, seen: Inspection) -> Ledger:
    proof, now = seen.proof, seen.proof.evidence.now
    mark, before = proof.mark, ledger.settled
    moved_on = replace(ledger, settled_at=now, settled_rows=seen.destination.rows)
    if proof.evidence.unfinished and not proof.atomic:
        return ledger if ledger.settled_at else moved_on
    lowest = [seen.unproved[kind].lowest for kind in (*_UNCOPIED, Kind.VALUES_ALTERED)]
    below = [stamp - 1 for stamp in lowest if stamp is not None and mark is not None and stamp <= mark]
    if not below and not any(group.rows for group in seen.proved.values()):
        return replace(moved_on, settled=mark)
    reached = (before, min(below) if below else mark)
    settled = max((each for each in reached if each is not None), default=None)
    return replace(ledger if below and ledger.settled_at else moved_on, settled=settled)


def _sightings(seen: Inspection, began: datetime) -> tuple[Sighting, ...]:
    proof, pending = seen.proof, seen.pending
    groups = [seen.unproved[kind] for kind in seen.kinds_that_matter]
    is_flood = bool(seen.waiting.rows) or pending.overflowed or len(pending.kept) > REMEMBERED
    members: dict[Sighting | None, list[Difference]] = defaultdict(list)
    for difference in _share_of(groups):
        members[proof.sighting(difference)].append(difference)
    # Where the losses are too many to name, their sightings have to prove them again.
    is_vague = is_flood or any(loss.unnamed for loss in losses_after(seen))
    kept = []
    for sighting in proof.ledger.waiting:
        prints = frozenset(each.identity for each in members[sighting])
        if is_vague:
            prints |= sighting.fingerprints if seen.met is None else sighting.fingerprints & seen.met
        spans = is_vague and sighting.overflowed and _is_spanned(sighting, seen)
        if prints or spans:
            kept.append(replace(sighting, fingerprints=prints, overflowed=is_vague and sighting.overflowed))
        elif not kept and _is_deserted(sighting, seen):
            kept.append(replace(sighting, fingerprints=frozenset(), overflowed=False))
    room = max(REMEMBERED - sum(len(sighting.fingerprints) for sighting in kept), 0)
    new, top = (
        members[None],
        max((s.highest for s in kept if s.overflowed and s.highest is not None), default=None),
    )
    highest = _highest(
        seen,
        (*(each.watermark for each in new), *((pending.highest, seen.waiting.highest) if is_flood else ())),
    )
    if new or (is_flood and (highest is None or top is None or highest > top)):
        prints = frozenset(each.identity for each in new[:room])
        overflowed = is_flood or len(new) > room
        stood_since = _excused_in_vain(seen)
        kept.append(
            Sighting(
                stood_since or began,
                proof.mark,
                highest,
                prints,
                overflowed,
                seen.destination.rows,
                seen.ended_at or (stood_since and began),
                proof.ledger.looked_at,
            )
        )
    return _bounded(kept)


def _excused_in_vain(seen: Inspection) -> datetime | None:
    """Since when the table has stood still, and passed for a reload. That puts off no deadline."""
    reload, last_judged = seen.proof.ledger.reload, seen.proof.ledger.sketch
    if reload is None or reload.rows != seen.destination.rows:
        return None
    return None if last_judged and last_judged.at >= reload.unchanged_since else reload.unchanged_since


def _sightings_in_reload(seen: Inspection, began: datetime) -> tuple[Sighting, ...]:
    """A new row that the reload does not bring has waited since it was first missed."""
    before = seen.proof.ledger.waiting
    if seen.proof.ledger.reload:
        return before
    unproved = {each.identity for each in seen.pending.kept if each.proof is None}
    new = (
        replace(each, fingerprints=each.fingerprints & unproved)
        for each in _sightings(seen, began)
        if each.since == began and not each.overflowed and each.fingerprints & unproved
    )
    return _bounded([*before, *new])


def _is_deserted(sighting: Sighting, seen: Inspection) -> bool:
    """Its rows have gone uncopied, others wait, and none has been proved lost or accepted in their stead."""
    if seen.proof.ledger.looked_at is None and not sighting.is_deserted:
        return False  # An edit of the config may have taken them out of scope.
    is_told = seen.fresh[Kind.ROWS_MISSING].rows or seen.accepted_rows
    others_wait = seen.unproved[Kind.ROWS_MISSING].rows or seen.waiting.rows
    return bool(others_wait) and not is_told and seen.proof.has_stood_still(sighting)


def _is_spanned(sighting: Sighting, seen: Inspection) -> bool:
    """Whether a row that it stands for may still differ."""
    if sighting.highest is None:
        return False
    lowest = [group.lowest for group in (seen.pending, *seen.fresh.values()) if group.lowest is not None]
    above_cut = seen.waiting.rows and (seen.proof.cut is None or seen.proof.cut < sighting.highest)
    return bool(above_cut) or any(stamp <= sighting.highest for stamp in lowest)


def _share_of(groups: list[Group]) -> Iterator[Difference]:
    """The smallest kind first, so that a flood of one kind crowds out no other."""
    room = REMEMBERED
    for place, group in enumerate(sorted(groups, key=lambda group: len(group.kept))):
        share = group.kept[: room // (len(groups) - place)]
        room -= len(share)
        yield from share


def _highest(seen: Inspection, stamps: Iterable[int | None]) -> int | None:
    """Leaving out future ones, which would stand for every row to come."""
    comparison, now = seen.comparison, seen.proof.evidence.now
    future = comparison.watermark and future_line(
        comparison.watermark.source, comparison.spec.source_timezone, now
    )
    return max(
        (s for s in stamps if s is not None and (not isinstance(future, int) or s <= future)), default=None
    )


def _bounded(sightings: list[Sighting]) -> tuple[Sighting, ...]:
    """The two closest in time become one. It takes the later time, which can only delay a proof."""
    if len(sightings) > _MOST_SIGHTINGS:
        place = min(range(1, len(sightings)), key=lambda i: sightings[i].since - sightings[i - 1].since)
        earlier, later = sightings[place - 1 : place + 1]
        highest = max((s.highest for s in (earlier, later) if s.highest is not None), default=None)
        sightings[place - 1 : place + 1] = [
            replace(
                later,
                highest=highest,
                fingerprints=earlier.fingerprints | later.fingerprints,
                overflowed=earlier.overflowed or later.overflowed,
                previous=earlier.previous,
            )
        ]
    return tuple(sightings)


def _whole_until(ledger: Ledger, seen: Inspection, in_full: bool = True) -> datetime | None:
    if seen.proved[Kind.VALUES_ALTERED].rows or seen.restarted_below is not None:
        return None  # Nothing tells since when.
    if seen.has_proof or seen.comparison.has_unread_files or (ledger.landing and ledger.landing.in_doubt):
        return ledger.whole_until
    if not ledger.waiting:
        return ledger.looked_at
    claims = (ledger.whole_until, ledger.waiting[0].previous, _last_run(ledger, seen) if in_full else None)
    return max(filter(None, claims), default=None)


def _last_run(ledger: Ledger, seen: Inspection) -> datetime | None:
    """Its start, where all that waits was written after that."""
    watermark, runs, pending = seen.comparison.watermark, seen.proof.evidence.runs, seen.pending
    began = runs.last_success if runs else None
    if began is None or watermark is None or watermark.source.column.type.family is not Family.TIMESTAMP:
        return None
    if (
        seen.waiting.rows
        or ledger.waiting[0].since < began
        or any(each.watermark is None for each in pending.kept if each.kind in _UNCOPIED)
        or any(each.kind is Kind.ROWS_EXTRA for each in pending.kept)  # A delete bears no time.
    ):
        return None
    start = as_stored(began, watermark.source.column, seen.comparison.spec.source_timezone)
    return began if pending.lowest is None or pending.lowest >= start else None
