"""Append without a watermark: each load adds a snapshot, so each key must gain a copy with each load."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from checks.columns import Family, to_ticks
from checks.findings import KEYS_SHOWN, Key, Kind
from checks.jobs import Write
from checks.pairing import counterpart
from checks.rows.comparison import Comparison, by_key
from checks.rows.differences import Difference, differences
from checks.rows.inspection import Inspection
from checks.rows.ledger import Change, Shortfall, Sketch, Snapshots
from checks.rows.losses import calibrated_values
from checks.rows.reloads import Excuse, noted, unconfirmed_until, writing_until
from checks.rows.sketches import HASH_END, Recollection, in_sample, key_by_key
from checks.rows.survey import keyed
from checks.rows.waivers import (
    open_changes,
    open_shortfall,
    without_needless_waivers,
    without_outdated_waivers,
)
from checks.run_evidence import RunEvidence
from checks.tables import BUCKET, HASH, KEY, Between, Buckets, Condition, Field, Form, Measure


@dataclass(frozen=True)
class Judged:
    memory: Snapshots
    rows: int  # The destination's, with every copy.
    excuse: Excuse | None = None
    short: Shortfall | None = None  # What a load left out or altered, but for accepted rows.
    overdue: Shortfall | None = None  # Changed rows that no load took in time.
    # Those that may yet come, each with its file and its copies so far.
    awaited: tuple[tuple[Difference, int], ...] = ()


def judge_snapshots(seen: Inspection, sketch: Sketch, before: Snapshots | None) -> Judged:
    evidence, comparison = seen.proof.evidence, _with_values(seen.comparison)
    is_sure = evidence.runs is not None or seen.proof.atomic
    rows, present = _taken(comparison, sketch, is_sure)
    before = before and without_outdated_waivers(before, present, evidence.now)
    judged = _judge_loads(seen, comparison, before, present, rows, is_sure=is_sure)
    memory, keys = replace(judged.memory, waivers=before.waivers if before else {}), dict[int, Key]()
    if comparison.values:
        changes, keys = _changes(comparison, before, present, seen)
        memory = replace(memory, changes=changes, hashes={n: row for n, (*_, row) in present.copies.items()})
    memory = without_needless_waivers(memory)
    places = _places(seen, keys)
    passed_over = _in_loaded_files(seen, places)
    late = {
        n: c.since
        for n, c in open_changes(memory).items()
        if c.since + comparison.spec.grace <= evidence.now or n in passed_over
    }
    overdue = None
    if shown := sorted((keys[n] for n in late if n in keys), key=comparison.key_order)[:KEYS_SHOWN]:
        overdue = Shortfall(Kind.ROWS_STALE, len(late), tuple(shown), min(late.values()))
        overdue = replace(overdue, files=tuple(sorted({passed_over[n] for n in late if n in passed_over})))
    short = open_shortfall(memory)
    if short and short.sampled and (short != memory.short or not short.keys):
        short = replace(short, keys=_keys(comparison, sketch.slices, short.sampled))
    awaited = tuple(
        (Difference(Kind.ROWS_STALE, keys[n], file=places[n]), present.copies[n][0])
        for n in (open_changes(memory).keys() & places.keys()) - late.keys()
    )
    return replace(judged, memory=memory, short=short, overdue=overdue, awaited=awaited)


def _places(seen: Inspection, keys: dict[int, Key]) -> dict[int, int]:
    """For each of these changed rows that is in a file, that file's place."""
    if not (seen.proof.origins and keys):
        return {}
    places = seen.proof.origins.traced(Difference(Kind.ROWS_STALE, key) for key in keys.values())
    return {number: places[key] for number, key in keys.items() if key in places}


def _in_loaded_files(seen: Inspection, places: dict[int, int]) -> dict[int, str]:
    """For each of those that a run has had its chance at, its file."""
    files, origins = seen.comparison.source_table.files, seen.proof.origins
    if not (files and origins):
        return {}
    return {number: files.listed[place].path for number, place in places.items() if origins.was_loaded(place)}


def _changes(
    comparison: Comparison, before: Snapshots | None, present: Snapshots, seen: Inspection
) -> tuple[dict[int, Change], dict[int, Key]]:
    """The sampled rows of which no copy is as the source has it now, and their keys."""
    known, hashes = (before.changes, before.hashes) if before else ({}, {})
    # Either side can have changed: the source's row, or the copies of it.
    were = {number: _unlike(*each) for number, each in before.copies.items()} if before else {}
    suspects = {
        number
        for number, each in present.copies.items()
        if number in known
        or ((unlike := _unlike(*each)) and (hashes.get(number), were.get(number)) != (each[2], unlike))
    }
    if not suspects:
        return {}, {}
    side, buckets = in_sample(comparison, present.sketch.slices).source, key_by_key(comparison)
    source = by_key(side.table.rows(side.view, buckets, suspects), len(comparison.key))
    changes, keys, now = {}, {}, seen.proof.evidence.now
    for key, copies in comparison.destination.lookup(buckets, source).items():
        if all(differences(comparison, key, source[key], [copy]) for copy in copies):
            number = source[key][0][BUCKET]
            earlier, distinct = known.get(number), len({copy[HASH] for copy in copies})
            is_same = earlier and earlier.copies >= distinct and earlier.since <= now
            new = Change(now, seen.proof.ledger.looked_at, distinct)
            changes[number], keys[number] = (
                earlier._replace(copies=distinct) if earlier and is_same else new,
                key,
            )
    return changes, keys


def _unlike(copies: int, total: int, row: int) -> int:
    """A checksum of the copies that are other than the source's row."""
    return (total - copies * row) % HASH_END


def _judge_loads(
    seen: Inspection,
    comparison: Comparison,
    before: Snapshots | None,
    present: Snapshots,
    rows: int,
    *,
    is_sure: bool,
) -> Judged:
    evidence, sketch = seen.proof.evidence, present.sketch
    if before is None or before.sketch.slices != sketch.slices:
        return Judged(replace(present, short=before.short if before else None), rows)
    newer = _since_purge(comparison, before, present)
    # For each sampled key that both sides have held throughout.
    held = before.copies.keys() & present.copies.keys()
    if newer:
        counts = _counts(in_sample(comparison, sketch.slices), key_by_key(comparison), newer)
        gains = {number: counts.get(number, 0) for number in held}
    else:
        gains = {number: present.copies[number][0] - before.copies[number][0] for number in held}
    due = {
        number: min(before.copies[number][2], present.copies[number][2]) if comparison.keyless else 1
        for number in gains
    }
    loads = evidence.successes_after(before.sketch.at)
    unlisted = _unlisted_loads(evidence, before, [gain // due[number] for number, gain in gains.items()])
    is_behind = evidence.may_be_behind or before.sketch.at + comparison.spec.grace <= evidence.now
    expected = len(loads) + (unlisted if is_behind else 0)
    is_sure = seen.proof.atomic or (is_sure and expected == len(loads))
    expected = min(expected, 1) if newer and evidence.runs else expected
    if files := comparison.source_table.files:
        # A job may take each file only once, so another copy is owed only where all have come anew.
        times = files.modified()
        is_renewed = bool(times) and min(times) > before.sketch.at
        if is_renewed and evidence.runs and not evidence.had_chance(max(times)):
            return Judged(before, rows)
        expected = min(expected, int(is_renewed))
    grown = {number for number, gain in gains.items() if gain > 0}
    # A whole row also gains a copy when the source gains an equal row.
    twins = {n for n in grown if comparison.keyless and _follows_twins(before.copies[n], present.copies[n])}
    repeats = present.repeats or before.repeats or bool(grown - twins)
    # A job may read only new rows though the config names no watermark.
    reads_few = any(run.rows_read is not None and 2 * run.rows_read < seen.source.rows for run in loads)
    has_new_keys = bool(twins or present.copies.keys() - before.copies.keys())
    adds_only = not repeats and (before.adds_only or reads_few or has_new_keys)
    present = replace(present, repeats=repeats, adds_only=adds_only)
    if expected <= 0 or adds_only:
        # A load that is under way, or is yet to be listed, is judged against the table before it.
        if evidence.writing or (unlisted and not is_behind):
            return Judged(before, rows)
        complete = before.complete and (present.complete or not has_new_keys)
        return Judged(replace(present, short=before.short, complete=complete), rows)
    reload = noted(before.reload, rows, evidence.now)
    # Half of the next load would hide what that one leaves out, if the table were remembered now.
    if not seen.proof.atomic and evidence.now < (
        until := min(writing_until(evidence, comparison.spec), unconfirmed_until(reload, comparison.spec))
    ):
        return Judged(replace(before, reload=reload), rows, Excuse(reload, until))
    short = {n: min(lack, due[n]) for n, gain in gains.items() if (lack := expected * due[n] - gain) > 0}
    if short and not is_sure:
        if evidence.now < (until := unconfirmed_until(reload, comparison.spec)):
            return Judged(replace(before, reload=reload), rows, Excuse(reload, until))
        short = short if before.complete else {}
    told = open_shortfall(before)
    since, found = told.since if told else evidence.now, None
    if count := max(
        sum(short.values()),
        0 if newer or not is_sure else _short_in_quiet_buckets(seen, before, expected),
    ):
        found = Shortfall(Kind.ROWS_MISSING, count, _keys(comparison, sketch.slices, short), since, short)
    elif not (newer or comparison.keyless):
        found = _altered(comparison, before, present, {n for n in held if gains[n] == len(loads)}, since)
    return Judged(replace(present, complete=True, short=found), rows)


def _follows_twins(before: tuple[int, int, int], present: tuple[int, int, int]) -> bool:
    """Whether a whole row's copies have done no more than keep up with the source's."""
    (had, _, was_due), (has, _, due) = before, present
    return has <= due or has - had <= due - was_due < was_due


def _unlisted_loads(evidence: RunEvidence, before: Snapshots, gains: list[int]) -> int:
    """Those of which only the table tells. Against a history, a few rows that someone added make no load."""
    few = len(gains) // 10 if evidence.runs else 0
    gained = sorted(gains, reverse=True)[few] if gains else 0
    return max(gained - len(evidence.at_work_since(before.sketch.at)), 0)


def has_let_go(seen: Inspection, after: Snapshots | None) -> bool:
    """Whether a row that a snapshot lacked has since left the source or the scope, so that none has it."""
    comparison, before = seen.comparison, seen.proof.ledger.snapshots
    short = before and open_shortfall(before)
    if not short or short.kind is not Kind.ROWS_MISSING or comparison.keyless:
        return False
    if after and open_shortfall(after) == short:
        return False
    side, keys = comparison.source, set(short.keys)
    in_scope = replace(side, always=side.view.where).lookup(Buckets(native=comparison.native), keys)
    return bool(keys - in_scope.keys())


def _with_values(comparison: Comparison) -> Comparison:
    """Each copy is held against the source's row by itself, as under Merge."""
    comparison = replace(comparison, spec=replace(comparison.spec, write=Write.MERGE))
    return calibrated_values(comparison) if comparison.spec.sweep_days else comparison


def _taken(comparison: Comparison, sketch: Sketch, is_sure: bool) -> tuple[int, Snapshots]:
    files, side = comparison.destination_table.files, comparison.destination
    dated = None if files else _own_time(comparison)
    ends = [Measure("min", dated), Measure("max", dated)] if dated else []
    rows, *times = side.table.measure(Measure("count"), *ends, where=side.view.where)
    if files and files.listed:
        times = [to_ticks(file.modified) for file in (files.listed[0], files.listed[-1])]
    source, destination = in_sample(comparison, sketch.slices).on_both(
        lambda each: keyed(each.table.digests(replace(each.view, versions=None), key_by_key(comparison)))
    )
    copies = {
        n: (
            each.rows,
            each.hashes % HASH_END,
            source[n].rows if comparison.keyless else source[n].hashes % HASH_END,
        )
        for n, each in destination.items()
        if n in source
    }
    counts = [count for count, *_ in copies.values()]
    by_bucket = _counts(comparison, sketch.buckets) if sketch.slices > 1 and sketch.checksums else {}
    repeated = sum(count > (row if comparison.keyless else 1) for count, _, row in copies.values())
    repeats = 2 * repeated > len(counts)
    return rows, Snapshots(
        sketch, copies, by_bucket, tuple(times), repeats, complete=is_sure or len(set(counts)) < 2
    )


def _since_purge(comparison: Comparison, before: Snapshots, present: Snapshots) -> tuple[Condition, ...]:
    """Where old snapshots have been purged, only the copies dated after the last look tell of a load."""
    dated = _own_time(comparison)
    oldest, newest, oldest_now = (
        (*before.dated, None, None)[0],
        (None, *before.dated)[-1],
        (*present.dated, None)[0],
    )
    is_purged = oldest is not None and oldest_now is not None and oldest_now > oldest
    if is_purged and (files := comparison.destination_table.files):
        older = sum(to_ticks(file.modified) <= (newest or 0) for file in files.listed)
        return (Between(files.place, above=older - 1),)
    return (Between(dated, above=newest),) if dated and is_purged else ()


def _altered(
    comparison: Comparison, before: Snapshots, present: Snapshots, loaded: set[int], since: datetime
) -> Shortfall | None:
    """Rows that have not changed since before the load, yet whose new copies are other than they."""
    suspects = set()
    for number in loaded:
        (had, old_sum, old_row), (has, new_sum, row) = before.copies[number], present.copies[number]
        if row == old_row and (new_sum - old_sum - (has - had) * row) % HASH_END:
            suspects.add(number)
    keys = _keys(comparison, present.sketch.slices, suspects)
    source, copies = comparison.on_both(lambda side: side.lookup(key_by_key(comparison), keys))
    altered = []
    for key in source.keys() & copies.keys():
        equal = [copy for copy in copies[key] if not differences(comparison, key, source[key], [copy])]
        # Some equal values hash differently, such as JSON in another layout. Then a checksum tells nothing.
        if len(equal) < len(copies[key]) and all(copy[HASH] == source[key][0][HASH] for copy in equal):
            altered.append(key)
    numbers = suspects if len(altered) == len(keys) else {source[key][0][BUCKET] for key in altered}
    shown = tuple(sorted(altered, key=comparison.key_order))
    return (
        Shortfall(Kind.VALUES_ALTERED, len(numbers), shown, since, dict.fromkeys(numbers, 1))
        if shown
        else None
    )


def _short_in_quiet_buckets(seen: Inspection, before: Snapshots, loads: int) -> int:
    if not before.bucket_copies:
        return 0
    now = _counts(seen.comparison, before.sketch.buckets)
    quiet = Recollection(seen.comparison, seen.survey, before.sketch).quiet
    owed = {b: loads * before.sketch.checksums[b][0] + before.bucket_copies.get(b, 0) for b in quiet}
    return sum(min(max(rows - now.get(b, 0), 0), before.sketch.checksums[b][0]) for b, rows in owed.items())


def _own_time(comparison: Comparison) -> Field | None:
    """The column by which the destination dates or numbers its snapshots, and so may purge them."""
    spec, theirs = comparison.spec, comparison.destination_table.columns
    copied = {counterpart(spec, column.name, theirs) for column in comparison.source_table.columns}
    own = [c for c in theirs if c not in copied and c.type.family in (Family.DATE, Family.TIMESTAMP)]
    own.sort(key=lambda column: column.name.casefold() != (spec.audit_column or "").casefold())
    numbers = (Field(c, Form.INTEGER) for c in theirs if c not in copied and c.type.family is Family.INTEGER)
    return Field(own[0], Form.INSTANT) if own else next(numbers, None)


def _counts(comparison: Comparison, buckets: Buckets, where: tuple[Condition, ...] = ()) -> dict[int, int]:
    side = comparison.destination
    view = replace(side.view, values=(), versions=None, where=(*side.view.where, *where))
    return {bucket: each.rows for bucket, each in keyed(side.table.digests(view, buckets)).items()}


def _keys(comparison: Comparison, slices: int, numbers: Collection[int]) -> tuple[Key, ...]:
    if not numbers or comparison.keyless:
        return ()
    side = replace(in_sample(comparison, slices), values=()).source
    rows = side.table.rows(side.view, key_by_key(comparison), sorted(numbers)[:KEYS_SHOWN])
    return tuple(sorted((row[KEY:] for row in rows), key=comparison.key_order))
