"""What a look remembers of a source of files, against the day that they are moved away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from checks.findings import KEYS_SHOWN, Key, Kind
from checks.rows.differences import Difference
from checks.rows.inspection import Inspection
from checks.rows.ledger import Awaited, Landing, Loss
from checks.rows.losses import named
from checks.tables import KEY, Buckets, FileSet

_ROWS_AWAITED = 2_000
_FILES_AWAITED = 1_000


def landing_after(seen: Inspection, losses: Sequence[Loss]) -> Landing | None:
    files, origins = seen.comparison.source_table.files, seen.proof.origins
    if not (files and origins):
        return None

    def rows(kind: Kind) -> int:
        return seen.proved[kind].rows + seen.unproved[kind].rows

    before = origins.turnover.landing
    gone = [each for each in before.awaited if each.left_at]
    landing = replace(
        before,
        at=seen.proof.evidence.now,
        pattern=files.pattern,
        turns_over=before.turns_over or bool(rows(Kind.ROWS_EXTRA)),
        share_keys=files.share_keys(),
        reach=seen.comparison.spec.reach,
        rows=seen.source.rows,
        absent=rows(Kind.ROWS_MISSING) + seen.waiting.rows,
        awaited=(*gone, *_awaited(seen, files, [*losses, *(each.loss for each in gone)])),
    )
    if seen.proof.evidence.writing and seen.destination.rows < before.copied:
        return landing  # It may be reloading.
    return replace(
        landing,
        copied=seen.destination.rows - rows(Kind.ROWS_DUPLICATED),
        has_extra_rows=bool(rows(Kind.ROWS_EXTRA)),
        witnesses=_witnesses(seen),
    )


def _witnesses(seen: Inspection) -> tuple[Key, ...]:
    if extra := [each.key for each in seen.unproved[Kind.ROWS_EXTRA].kept]:
        return tuple(extra[:: len(extra) // KEYS_SHOWN + 1])
    side = seen.comparison.destination
    view = replace(side.view, watermark=None, values=())
    rows = side.table.rows(view, Buckets(native=seen.comparison.native), limit=KEYS_SHOWN)
    return tuple(dict.fromkeys(row[KEY : KEY + len(view.key)] for row in rows))


def _awaited(seen: Inspection, files: FileSet, losses: list[Loss]) -> Iterator[Awaited]:
    """Some rows of each file are remembered, and the rest are counted."""
    waiting: dict[tuple[Kind, int | None], list[Difference]] = defaultdict(list)
    for each in seen.pending.kept:
        waiting[each.kind, each.file].append(each)
    counts, now = _counts(seen), seen.proof.evidence.now
    held = seen.destination.rows
    if seen.comparison.keyless and seen.comparison.collapses:  # The destination counts equal rows as one.
        missing = seen.unproved[Kind.ROWS_MISSING]
        held -= missing.rows - sum(each.needs == 1 for each in missing.kept)
    for (kind, place), count in counts.items():
        rows = named(_spread(waiting[kind, place], len(counts)), losses)
        losses.append(Loss(kind, now, now, None, rows, untraced=count - len(rows)))
        yield Awaited(losses[-1], files.listed[place], held)


def _counts(seen: Inspection) -> dict[tuple[Kind, int], int]:
    """Each file's waiting rows. Where the files are too many, the oldest count as one."""
    counted = {row.key for x in seen.followed.losses if x.is_sample and x.untraced for row in x.rows}
    put_back = {each.file for each, _ in seen.followed.lost if each.key in counted}
    counts = defaultdict[tuple[Kind, int], int](int)
    for kind in seen.kinds_that_matter:
        files = seen.unproved[kind].files
        places = sorted(files.keys() - put_back)
        oldest = min(places[-_FILES_AWAITED:], default=0)
        for place in places:
            counts[kind, max(place, oldest)] += files[place]
    return counts


def with_updates(landing: Landing, seen: Inspection, updates: Sequence[tuple[Difference, int]]) -> Landing:
    """Under Append, a known key's update has arrived once the key has gained a copy."""
    files, now = seen.comparison.source_table.files, seen.proof.evidence.now
    if not (files and updates):
        return landing
    copies, by_file = {each.key: count for each, count in updates}, defaultdict[int, list[Difference]](list)
    for each, _ in sorted(updates, key=lambda update: seen.comparison.key_order(update[0].key)):
        assert each.file is not None
        by_file[each.file].append(each)
    awaited = list(landing.awaited)
    for place, own in sorted(by_file.items())[-_FILES_AWAITED:]:
        sample = named(_spread(own, len(by_file)), (each.loss for each in awaited))
        rows = tuple(row._replace(versions=copies[row.key]) for row in sample)
        loss = Loss(Kind.ROWS_STALE, now, now, None, rows, untraced=len(own) - len(rows))
        awaited.append(Awaited(loss, files.listed[place], seen.destination.rows))
    return replace(landing, awaited=tuple(awaited))


def _spread(rows: list[Difference], files: int) -> list[Difference]:
    """One file's share of those that are remembered."""
    return rows[:: max(len(rows) - 1, 0) // max(_ROWS_AWAITED // files, 1) + 1]
