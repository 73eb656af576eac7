"""Append without a watermark: each load adds a snapshot, so each key must gain a copy with each load."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from checks.columns import Family
from checks.display_values import shown_key
from checks.findings import KEYS_SHOWN, Finding, Key, Kind, Severity
from checks.jobs import Write
from checks.pairing import counterpart
from checks.rows.cause_words import EXPLANATIONS, Cause
from checks.rows.comparison import Comparison, by_key
from checks.rows.differences import differences
from checks.rows.inspection import Inspection
from checks.rows.ledger import Change, Shortfall, Sketch, Snapshots
from checks.rows.losses import calibrated_values
from checks.rows.reloads import Excuse, noted, unconfirmed_until
from checks.rows.sketches import HASH_END, Recollection, in_sample, key_by_key
from checks.rows.survey import keyed
from checks.tables import BUCKET, HASH, KEY, Between, Buckets, Condition, Field, Form, Measure
from checks.wording import counted, inflected

_OF_TABLES = (
    "With no watermark, each run appends another snapshot.",
    "Nothing, if snapshots are wanted. Otherwise have the job overwrite or merge.",
)
_OF_FILES = (
    "A file was copied again, or several files held the same row.",
    "Nothing, if that is meant. To have repeats count as a fault, take out `write: append`.",
)


@dataclass(frozen=True)
class Judged:
    memory: Snapshots
    rows: int  # The destination's, with every copy.
    excuse: Excuse | None = None
    overdue: Shortfall | None = None  # Changed rows that no load took in time.


def judge_snapshots(seen: Inspection, sketch: Sketch, before: Snapshots | None) -> Judged:
    evidence, comparison = seen.proof.evidence, _with_values(seen.comparison)
    is_sure = evidence.runs is not None or seen.proof.atomic
    rows, present = _taken(comparison, sketch, is_sure)
    judged = _judge_loads(seen, comparison, before, present, rows, is_sure=is_sure)
    if not comparison.values:
        return judged
    changes, keys = _changes(comparison, before, present, seen)
    hashes = {number: row for number, (*_, row) in present.copies.items()}
    late = [n for n, change in changes.items() if change.since + comparison.spec.grace <= evidence.now]
    overdue = None
    if late:
        shown = sorted((keys[number] for number in late), key=comparison.key_order)[:KEYS_SHOWN]
        overdue = Shortfall(Kind.ROWS_STALE, len(late), tuple(shown), min(changes[n].since for n in late))
    return replace(judged, memory=replace(judged.memory, changes=changes, hashes=hashes), overdue=overdue)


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
    loads = evidence.successes_after(before.sketch.at)
    expected = (
        (min(len(loads), 1) if newer else len(loads)) if evidence.runs else max(gains.values(), default=0)
    )
    if files := comparison.source_table.files:
        # A job may take each file only once, so another copy is owed only where all have come anew.
        times = files.modified()
        is_renewed = bool(times) and min(times) > before.sketch.at
        if is_renewed and evidence.runs and not evidence.had_chance(max(times)):
            return Judged(before, rows)
        expected = min(expected, int(is_renewed))
    repeats = present.repeats or before.repeats or any(gain > 0 for gain in gains.values())
    # A job may read only new rows though the config names no watermark.
    reads_few = any(run.rows_read is not None and 2 * run.rows_read < seen.source.rows for run in loads)
    adds_only = not repeats and (
        before.adds_only or reads_few or bool(present.copies.keys() - before.copies.keys())
    )
    present = replace(present, repeats=repeats, adds_only=adds_only)
    if expected <= 0 or adds_only:
        # A load that is under way is judged against the table before it.
        return Judged(
            before if evidence.writing else replace(present, short=before.short, complete=before.complete),
            rows,
        )
    due = {
        number: min(before.copies[number][2], present.copies[number][2]) if comparison.keyless else 1
        for number in gains
    }
    short = {number for number, gain in gains.items() if gain < expected * due[number]}
    if short and not is_sure:
        reload = noted(before.reload, rows, evidence.now)
        if evidence.now < (until := unconfirmed_until(reload, comparison.spec)):
            return Judged(replace(before, reload=reload), rows, Excuse(reload, until))
        short = short if before.complete else set()
    since, found = before.short.since if before.short else evidence.now, None
    if count := max(
        sum(min(expected * due[number] - gains[number], due[number]) for number in short),
        0 if newer or not is_sure else _short_in_quiet_buckets(seen, before, expected),
    ):
        found = Shortfall(Kind.ROWS_MISSING, count, _keys(comparison, sketch.slices, short), since)
    elif not (newer or comparison.keyless) and (
        altered := _altered(comparison, before, present, {n for n in held if gains[n] == len(loads)})
    ):
        found = Shortfall(Kind.VALUES_ALTERED, *altered, since)
    return Judged(replace(present, complete=True, short=found), rows)


def has_let_go(seen: Inspection, after: Snapshots | None) -> bool:
    """Whether a row that a snapshot lacked has since left the source or the scope, so that none has it."""
    comparison, before = seen.comparison, seen.proof.ledger.snapshots
    short = before.short if before else None
    if not short or short.kind is not Kind.ROWS_MISSING or comparison.keyless:
        return False
    if after and after.short == short:
        return False
    side, keys = comparison.source, set(short.keys)
    in_scope = replace(side, always=side.view.where).lookup(Buckets(native=comparison.native), keys)
    return bool(keys - in_scope.keys())


def snapshot_findings(seen: Inspection, judged: Judged) -> Iterator[Finding]:
    spec, memory, fields = seen.comparison.spec, judged.memory, seen.comparison.source.view.key
    cause, advice = EXPLANATIONS[Cause.LEFT_OUT]
    if short := memory.short:
        count, what = short.rows, "missing from" if short.kind is Kind.ROWS_MISSING else "wrong in"
        yield Finding(
            kind=short.kind,
            severity=Severity.FAILING,
            job=spec.job,
            table=spec.name,
            count=count,
            keys=tuple(shown_key(fields, key) for key in short.keys),
            summary=f"{counted(count, 'row is', 'rows are')} {what} a snapshot in {spec.name}.",
            cause=inflected(cause, count),
            advice=f"{advice} Then run the job again: a whole snapshot closes this.",
            reason=Cause.LEFT_OUT.value,
            since=short.since,
            evidence={"proof": Cause.LEFT_OUT.value, "source_rows": seen.source.rows},
        )
    if late := judged.overdue:
        yield Finding(
            kind=late.kind,
            severity=Severity.FAILING,
            job=spec.job,
            table=spec.name,
            count=late.rows,
            keys=tuple(shown_key(fields, key) for key in late.keys),
            summary=f"{counted(late.rows, 'row is', 'rows are')} out of date in {spec.name}.",
            cause="No snapshot has taken the change, and the deadline has passed.",
            advice="Run the job, and see that it succeeds: a whole snapshot closes this.",
            reason=Cause.NEVER_COPIED.value,
            since=late.since,
            evidence={"proof": "overdue", "source_rows": seen.source.rows},
        )
    if (repeats := judged.rows - seen.destination.rows) > 0:
        what = "another" if seen.comparison.keyless else "a key"
        cause, advice = _OF_FILES if seen.comparison.source_table.files else _OF_TABLES
        yield Finding(
            kind=Kind.ROWS_DUPLICATED,
            severity=Severity.NOTE,
            job=spec.job,
            table=spec.name,
            count=repeats,
            summary=f"{counted(repeats)} in {spec.name} repeat{'s' * (repeats == 1)} {what}.",
            cause=cause,
            advice=advice,
            reason="snapshots",
        )


def _with_values(comparison: Comparison) -> Comparison:
    """Each copy is held against the source's row by itself, as under Merge."""
    comparison = replace(comparison, spec=replace(comparison.spec, write=Write.MERGE))
    return calibrated_values(comparison) if comparison.spec.sweep_days else comparison


def _taken(comparison: Comparison, sketch: Sketch, is_sure: bool) -> tuple[int, Snapshots]:
    dated, side = _own_time(comparison), comparison.destination
    ends = [Measure("min", dated), Measure("max", dated)] if dated else []
    rows, *times = side.table.measure(Measure("count"), *ends, where=side.view.where)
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
    repeats = 2 * sum(count > 1 for count in counts) > len(counts)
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
    return (Between(dated, above=newest),) if dated and is_purged else ()


def _altered(
    comparison: Comparison, before: Snapshots, present: Snapshots, loaded: set[int]
) -> tuple[int, tuple[Key, ...]] | None:
    """Rows that have not changed since before the load, yet whose new copies are other than they."""
    suspects = set()
    for number in loaded:
        (had, old_sum, old_row), (has, new_sum, row) = before.copies[number], present.copies[number]
        if row == old_row and (new_sum - old_sum - (has - had) * row) % HASH_END:
            suspects.add(number)
    keys = _keys(comparison, present.sketch.slices, suspects)
    source, copies = comparison.on_both(lambda side: side.lookup(Buckets(), keys))
    altered = []
    for key in source.keys() & copies.keys():
        equal = [copy for copy in copies[key] if not differences(comparison, key, source[key], [copy])]
        # Some equal values hash differently, such as JSON in another layout. Then a checksum tells nothing.
        if len(equal) < len(copies[key]) and all(copy[HASH] == source[key][0][HASH] for copy in equal):
            altered.append(key)
    count = len(suspects) if len(altered) == len(keys) else len(altered)
    return (count, tuple(sorted(altered, key=comparison.key_order))) if altered else None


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


def _keys(comparison: Comparison, slices: int, numbers: set[int]) -> tuple[Key, ...]:
    if not numbers or comparison.keyless:
        return ()
    side = replace(in_sample(comparison, slices), values=()).source
    rows = side.table.rows(side.view, key_by_key(comparison), sorted(numbers)[:KEYS_SHOWN])
    return tuple(sorted((row[KEY:] for row in rows), key=comparison.key_order))
