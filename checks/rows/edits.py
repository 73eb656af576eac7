"""An edit of `key` or `watermark` gives each difference another name, but no later deadline."""

from collections import defaultdict
from dataclasses import replace

from checks.columns import find_column
from checks.findings import Key, Kind, Unreadable
from checks.jobs import Write
from checks.rows.comparison import Comparison, T, compare
from checks.rows.differences import LETTERS, differences
from checks.rows.inspection import CompareOptions, inspect
from checks.rows.ledger import Ledger, Sighting, Sketch, Snapshots
from checks.rows.losses import calibrated_values, key_basis, new_keys, watermark_basis
from checks.rows.sketches import in_sample, key_by_key
from checks.rows.waivers import without_waived
from checks.tables import BUCKET, KEY, Buckets


def carried_over(comparison: Comparison, ledger: Ledger, options: CompareOptions) -> Ledger:
    """What still holds under the new config. What waits is found by one last look under the old one."""
    landing = ledger.landing
    if landing and ledger.key != key_basis(comparison):
        # An appended table's rows are counted by key.
        landing = landing.without_keys(counts_hold=comparison.spec.write is not Write.APPEND)
    kept = Ledger(
        landing=landing,
        losses=ledger.losses,
        key=ledger.key,
        watermark=ledger.watermark,
        settled_at=ledger.settled_at,
        sketch=ledger.sketch and Sketch(ledger.sketch.at, ledger.sketch.destination_rows),
    )
    key = [part.rpartition(" ")[0] for part in ledger.key]
    watermark = ledger.watermark and ledger.watermark.rpartition(" ")[0]
    source, destination = comparison.source_table, comparison.destination_table
    if not (ledger.waiting or ledger.snapshots) or not all(find_column(name, source.columns) for name in key):
        return kept
    try:
        spec = replace(comparison.spec, key=tuple(key), watermark=watermark)
        old = compare(spec, key, source, destination, options.now)
        if ledger.snapshots and not comparison.watermark:
            kept = replace(kept, snapshots=_renumbered(old, comparison, ledger.snapshots))
        return replace(kept, waiting=_renamed(old, comparison, ledger, options) if ledger.waiting else ())
    except Unreadable as failure:
        if failure.connection:
            raise
        return kept


def _renumbered(old: Comparison, new: Comparison, before: Snapshots) -> Snapshots:
    sampled, size = in_sample(old, before.sketch.slices).source, len(old.key)
    view = replace(sampled.view, values=new.source.view.key)
    keys = {row[BUCKET]: row[KEY + size :] for row in sampled.table.rows(view, key_by_key(old))}
    rows = new.source.lookup(key_by_key(new), set(keys.values()))
    numbers = {number: rows[key][0][BUCKET] for number, key in keys.items() if key in rows}

    def renumbered(by_number: dict[int, T]) -> dict[int, T]:
        return {numbers[n]: each for n, each in by_number.items() if n in numbers}

    # An accepted row that has no new number is forgotten.
    before = without_waived(before, before.waivers.keys() - numbers.keys())
    return replace(
        before,
        copies=renumbered(before.copies),
        changes=renumbered(before.changes),
        waivers=renumbered(before.waivers),
        hashes={},
        bucket_copies={},
        short=before.short and replace(before.short, keys=(), sampled=renumbered(before.short.sampled)),
    )


def _renamed(
    old: Comparison, new: Comparison, ledger: Ledger, options: CompareOptions
) -> tuple[Sighting, ...]:
    same_watermark = watermark_basis(old) == watermark_basis(new)
    altered = LETTERS[Kind.VALUES_ALTERED]
    values_wait = any(each[0] == altered for sighting in ledger.waiting for each in sighting.fingerprints)
    old, new = (
        calibrated_values(each) if values_wait or (new.spec.sweep_days and not each.watermark) else each
        for each in (old, new)
    )
    seen = inspect(
        old, replace(ledger, losses=(), landing=None), replace(options, listener=None, newer_run=None)
    )
    found = (each for group in (seen.pending, *seen.fresh.values()) for each in group.kept)
    sighted = {each.key: sighting for each in found if (sighting := seen.proof.sighting(each))}
    keys = dict[Key, Sighting]()
    for before, after in ((old.destination, new.destination), (old.source, new.source)):
        keys |= {now: sighted[was] for was, now in new_keys(after, before.view.key, sighted).items()}
    source, copies = new.on_both(lambda side: side.lookup(Buckets(), keys))
    prints = defaultdict[Sighting, set[str]](set)
    for key, sighting in keys.items():
        prints[sighting] |= {
            d.identity for d in differences(new, key, source.get(key, []), copies.get(key, []))
        }
    kept = (replace(sighting, fingerprints=frozenset(prints[sighting])) for sighting in ledger.waiting)
    waiting = (replace(sighting, previous=None) for sighting in kept if sighting.fingerprints)
    return tuple(each if same_watermark else replace(each, mark=None, highest=None) for each in waiting)
