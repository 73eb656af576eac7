"""From what the search found to counted differences: each suspect is read again before it counts."""

from dataclasses import replace

from checks.findings import Key, Kind
from checks.rows.comparison import Comparison
from checks.rows.counter import DifferenceCounter
from checks.rows.differences import Difference, differences
from checks.rows.ledger import REMEMBERED
from checks.rows.letter_case import matched_in_any_case
from checks.rows.losses import SURPLUS
from checks.rows.proof import Basis, Proof
from checks.rows.search import Search
from checks.rows.sketches import Past, Recollection
from checks.rows.survey import EMPTY, Survey
from checks.rows.whereabouts import whereabouts
from checks.tables import BUCKET, Row, Versions

DELETED_COPY = "deleted_copy"
_MOST_OVERTAKEN = 1_000_000  # Keys, which are held in memory.


def count_differences(
    comparison: Comparison,
    search: Search,
    proof: Proof,
    counter: DifferenceCounter,
    *,
    skip_above: bool,
    survey: Survey,
) -> None:
    """`survey` is the first, which a finer one may have replaced in the search."""
    recollection = Recollection(comparison, survey, proof.ledger.sketch)
    suspects = _collect(comparison, search, proof, counter, recollection, skip_above=skip_above)
    for start in range(0, len(suspects) or 1, 2 * REMEMBERED):
        _read_again(comparison, dict(suspects[start : start + 2 * REMEMBERED]), proof, counter, recollection)
    counter.flush()


def _collect(
    comparison: Comparison,
    search: Search,
    proof: Proof,
    counter: DifferenceCounter,
    recollection: Recollection,
    *,
    skip_above: bool,
) -> list[tuple[Key, bool]]:
    """The keys to read again, and whether each is a whole row of which the destination has no copy.

    Once there are plenty, the rest are counted as the search saw them.
    """
    unfetched = (
        () if counter.needs_every_key else _count_one_sided(comparison, search, proof, counter, recollection)
    )
    suspects: dict[bool, list[tuple[Key, bool]]] = {False: [], True: []}
    # The newest rows alone do not show a waiting row's older version.
    is_whole = comparison.after is None
    waiting: list[Difference] = []
    for found in search.found(skipping=unfetched):
        if (skip_above or is_whole) and all(map(proof.only_waits, found)):
            waiting += () if skip_above else found
            if len(waiting) >= REMEMBERED:
                counter.add_unproved(waiting)
                waiting = []
            continue
        if all(map(counter.is_followed, found)):
            continue
        # Deleted rows can be countless and harmless. They must not crowd out the others.
        held = suspects[found[0].kind is Kind.ROWS_EXTRA]
        if len(held) < (_MOST_OVERTAKEN if any(map(_is_overtaken, found)) else REMEMBERED):
            held.append((comparison.row_key(found[0].key), any(each.needs == 1 for each in found)))
        else:
            counter.add(found, Past.HELD if recollection.all_held else Past.UNKNOWN)
    counter.add_unproved(waiting)
    return suspects[False] + suspects[True]


def _is_overtaken(difference: Difference) -> bool:
    """A copy that is newer than its original may have come after the source was read."""
    copied, stamp = difference.copied, difference.watermark
    return difference.kind is Kind.ROWS_STALE and copied is not None and (stamp is None or copied > stamp)


def _count_one_sided(
    comparison: Comparison,
    search: Search,
    proof: Proof,
    counter: DifferenceCounter,
    recollection: Recollection,
) -> set[int]:
    """Count a bucket that only one side has from its digest, once enough are left to fetch for keys."""
    survey, counted, deleted = search.survey, set(), set()
    to_fetch = {Kind.ROWS_MISSING: REMEMBERED, Kind.ROWS_EXTRA: REMEMBERED}
    absent = [bucket for bucket in search.imbalance if bucket not in survey.destination]
    is_flood = sum(search.imbalance[bucket] for bucket in absent) > REMEMBERED
    files = proof.origins.by_bucket(survey.buckets, absent) if proof.origins and is_flood else {}
    for bucket, rows in sorted(search.imbalance.items()):
        if bucket in survey.source and bucket in survey.destination:
            continue
        kind = Kind.ROWS_MISSING if rows > 0 else Kind.ROWS_EXTRA
        if to_fetch[kind] > 0:
            to_fetch[kind] -= abs(rows)
        elif bucket not in survey.source:
            deleted.add(bucket)
        elif (
            not search.has_read_in(bucket)
            and not proof.ledger.losses
            and (bucket in files or not proof.origins)
        ):
            stamp = survey.source[bucket].highest
            if stamp is not None:
                stamp = None if proof.cut is None else min(stamp, proof.cut)
            basis = proof.basis(
                Difference(kind, (), stamp, file=files.get(bucket)),
                Past.HELD if recollection.all_held else Past.UNKNOWN,
            )
            # The bucket's newest row speaks for the others only if it is proved, or none can be.
            if basis is not Basis.NONE or proof.cut is None:
                counter.add_unfetched(kind, basis, abs(rows), stamp, files.get(bucket))
                counted.add(bucket)
    for bucket in _without_surplus(comparison, survey, set() if proof.ledger.losses else deleted):
        counter.add_unfetched(Kind.ROWS_EXTRA, Basis.NONE, survey.destination[bucket].rows, None)
        counted.add(bucket)
    return counted


def _without_surplus(comparison: Comparison, survey: Survey, buckets: set[int]) -> set[int]:
    """Those of the destination's buckets that hold no duplicate: its digest counts one like any row."""
    side = comparison.destination
    if not buckets or side.has_unique_key or comparison.keyless or comparison.versions is Versions.SNAPSHOTS:
        return buckets
    view = replace(side.view, watermark=None, values=(), versions=Versions.SNAPSHOTS)
    keys = side.table.digests(view, survey.buckets, buckets)
    return {bucket for bucket in buckets if keys.get(bucket, EMPTY).rows == survey.destination[bucket].rows}


def _read_again(
    comparison: Comparison,
    keys: dict[Key, bool],
    proof: Proof,
    counter: DifferenceCounter,
    recollection: Recollection,
) -> None:
    """The destination first, so that it is never the newer reading."""
    at_source, at_destination = whereabouts(comparison, keys)
    side = comparison.destination
    # No index finds a whole row, and one that was absent still is while nothing has been written.
    is_as_it_was = any(keys.values()) and side.view.where == side.always and side.table.untouched()
    sought = [key for key, was_absent in keys.items() if not (was_absent and is_as_it_was)]
    copies = side.anew(at_destination).lookup(recollection.buckets, sought)
    source = comparison.source.anew(at_source).lookup(recollection.buckets, keys)
    source, copies = matched_in_any_case(comparison, source, copies)
    found = {key: differences(comparison, key, source.get(key, []), copies.get(key, [])) for key in keys}
    if comparison.keyless:
        found |= _deleted_copies(found, source, proof, counter, recollection)
    # Values that kept their watermark leave no trace in a sketch of watermarks.
    traceless = (*SURPLUS, Kind.VALUES_ALTERED) if comparison.watermark else SURPLUS
    asked = [
        each
        for own in found.values()
        for each in own
        if each.kind not in traceless and not proof.is_above(each)
    ]
    asked = [each._replace(key=comparison.row_key(each.key)) for each in asked]
    past = recollection.past(asked, {each.key: source[each.key][0][BUCKET] for each in asked})
    for key, own in found.items():
        counter.add(own, past.get(key, Past.UNKNOWN))


def _deleted_copies(
    found: dict[Key, list[Difference]],
    source: dict[Key, list[Row]],
    proof: Proof,
    counter: DifferenceCounter,
    recollection: Recollection,
) -> dict[Key, list[Difference]]:
    """A surplus of a whole row is no duplicate where the source has deleted one of its equal rows."""
    surplus = [own[0] for own in found.values() if own and own[0].kind is Kind.ROWS_DUPLICATED]
    buckets = {each.key: source[each.key][0][BUCKET] for each in surplus if not counter.is_followed(each)}
    thinned, ledger = recollection.thinned(set(buckets.values())), proof.ledger
    are_of_gone_files = (
        buckets
        and proof.origins
        and ledger.landing
        and ledger.sketch
        and proof.origins.turnover.explains(
            sum(each.rows for each in surplus), proof.rows - ledger.sketch.destination_rows
        )
    )
    if are_of_gone_files:
        thinned |= {buckets[each.key] for each in surplus if each.key in buckets and not proof.sighting(each)}
    extra = (
        each._replace(kind=Kind.ROWS_EXTRA, cause=DELETED_COPY) for each in surplus if each.key in buckets
    )
    return {
        each.key: [each]
        for each in extra
        if buckets[each.key] in thinned
        or each.fingerprint in ledger.deleted_copies
        or counter.is_followed(each)
    }
