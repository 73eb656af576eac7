"""From digests that differ to the keys that differ, fetching as little as will do."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from heapq import merge
from itertools import chain, groupby, islice
from operator import itemgetter

from checks.columns import Family
from checks.findings import Key
from checks.rows.comparison import Comparison, Side, by_key, read_ahead
from checks.rows.differences import Difference, copies_in, differences, newest, surplus
from checks.rows.survey import EMPTY, Survey, total
from checks.tables import BUCKET, HASH, KEY, WATERMARK, Between, Row

MOST_WAITING_KEYS = 100_000
_SOUGHT_AT_ONCE = 5_000


@dataclass(frozen=True)
class Waiting:
    """Source rows above the cut, where there are too many to hold against the destination one by one."""

    rows: int = 0
    highest: int | None = None  # Leaving out future ones.


class Search:
    """Holds, for each bucket, what is unexplained: the source's digest less the destination's.

    A key whose rows have been read is taken out of both. A bucket with nothing left needs no fetch.
    """

    def __init__(self, comparison: Comparison, survey: Survey) -> None:
        self.survey = survey
        self._comparison = comparison
        self._collapses, self._keyless = comparison.collapses, comparison.keyless
        self._copies: Callable[[Sequence[Row]], int] = copies_in if self._keyless else len
        self._explained: dict[int, list[list[Difference]]] = {}
        self._taken: set[Key] = set()
        self._left: dict[int, list[int]] = {}
        for bucket in survey.source.keys() | survey.destination.keys():
            left, right = survey.source.get(bucket, EMPTY), survey.destination.get(bucket, EMPTY)
            self._left[bucket] = [
                left.rows - right.rows,
                left.hashes - right.hashes,
                left.offsets - right.offsets,
            ]

    @property
    def imbalance(self) -> dict[int, int]:
        """Each bucket that still differs, and how many more rows its source has."""
        return {bucket: rows for bucket, (rows, hashes, _) in self._left.items() if rows or hashes}

    def has_read_in(self, bucket: int) -> bool:
        return bucket in self._explained

    def set_aside_waiting(self, cut: int | None, future: int | None) -> Waiting:
        """Without this, 1% of scattered updates would make every bucket differ."""
        survey, source = self.survey, self._comparison.source
        tops = {b: d.highest for b, d in survey.source.items() if d.highest is not None}
        tops = {bucket: top for bucket, top in tops.items() if cut is None or top > cut}
        if not tops or source.view.watermark is None:
            return Waiting()
        view = replace(source.view, where=(*source.view.where, Between(source.view.watermark, above=cut)))
        only = tops.keys() if survey.buckets.width and 2 * len(tops) < len(survey.source) else None
        is_flood = cut is None and total(survey.source).rows >= MOST_WAITING_KEYS
        rows = [] if is_flood else list(source.table.rows(view, survey.buckets, only, MOST_WAITING_KEYS))
        if not is_flood and len(rows) < MOST_WAITING_KEYS:
            self._explain(rows, tops, keep=True)
            return Waiting()
        # Too many to hold. Only those that may have an older version at the destination need be fetched.
        shared, count = tops.keys() & survey.destination.keys(), 0
        if alone := tops.keys() - shared:
            for bucket, digest in source.table.digests(view, survey.buckets, alone).items():
                count += digest.rows
                self._subtract(bucket, digest.rows, digest.hashes, digest.offsets)
        stream = source.table.rows(view, survey.buckets, shared) if shared else iter(())
        while rows := list(islice(stream, MOST_WAITING_KEYS)):
            count += self._copies(rows)
            self._explain(rows, tops, keep=False)
        return Waiting(count, _highest(list(tops.values()), future))

    def name_lone_rows(self) -> None:
        """Where a range is one row over, its sum of offsets is that row's key. A look-up confirms it."""
        buckets = self.survey.buckets
        if not (buckets.offsets and buckets.width):
            return
        keys: list[Key] = [
            (bucket * buckets.width + rows * offsets,)
            for bucket, (rows, _, offsets) in self._left.items()
            if abs(rows) == 1 and abs(offsets) < buckets.width and abs(bucket * buckets.width) < 2**62
        ]
        # Several differences in one range can add up to any key, even one that is out already.
        keys = list(set(keys) - self._taken)
        source, copies = self._comparison.on_both(lambda side: side.lookup(buckets, keys))
        self._take_out_all(source, 1)
        self._take_out_all(copies, -1)
        for key in source.keys() | copies.keys():
            self._keep(key, source.get(key, []), copies.get(key, []))

    def found(self, skipping: Collection[int]) -> Iterator[list[Difference]]:
        """Each differing key's differences, except in the buckets to skip."""
        differing = self.imbalance
        for bucket, keys in self._explained.items():
            if bucket not in differing:
                yield from keys
        wanted = differing.keys() - skipping
        if not wanted:
            return
        streams = self._comparison.on_both(lambda side: self._started(side, wanted))
        tagged = [self._by_bucket(stream, side) for side, stream in enumerate(streams)]
        for _, parts in groupby(merge(*tagged, key=itemgetter(0)), itemgetter(0)):
            sides = {side: rows for _, side, rows in parts}
            yield from self._compared(sides.get(0, []), sides.get(1, []))

    def _explain(self, waiting: list[Row], tops: dict[int, int], *, keep: bool) -> None:
        """Take waiting rows out of the source, and their older versions out of the destination."""
        # A row that was written after the scan is not in its digest.
        scanned = (row for row in waiting if row[BUCKET] in tops and row[WATERMARK] <= tops[row[BUCKET]])
        source = by_key(scanned, len(self._comparison.key))
        if self.survey.buckets.offsets:
            self._taken.update(source)
        self._take_out_all(source, 1)
        differing = self.imbalance.keys() & self.survey.destination.keys()
        destination = self._comparison.destination
        covered = replace(destination, always=destination.view.where)

        def copies_of(batch: list[Key]) -> dict[Key, list[Row]]:
            return covered.lookup(
                self.survey.buckets, [k for k in batch if source[k][0][BUCKET] in differing]
            )

        # Without an index, each batch would cost a scan.
        keys, size = list(source), _SOUGHT_AT_ONCE if self._is_indexed(destination) else MOST_WAITING_KEYS
        batches = [keys[at : at + size] for at in range(0, len(keys), size)]
        with closing(read_ahead(copies_of, batches)) as answers:
            for batch, copies in zip(batches, answers, strict=True):
                self._take_out_all(copies, -1)
                for key in batch:
                    rows, held = source[key], copies.get(key, [])
                    if keep or self._copies(held) > (copies_in(rows) if self._keyless else 1):
                        self._keep(key, rows, held)

    def _take_out_all(self, keys: dict[Key, list[Row]], sign: int) -> None:
        is_plain = not (self._keyless or self.survey.buckets.offsets)
        for rows in keys.values():
            if is_plain and len(rows) == 1:
                if left := self._left.get(rows[0][BUCKET]):
                    left[0] -= sign
                    left[1] -= sign * rows[0][HASH]
            else:
                self._take_out(rows, sign)

    def _take_out(self, rows: Sequence[Row], sign: int) -> None:
        """Undo what one key's rows added to one side's digest: 1 for the source, -1 for the destination."""
        count, hashes = self._copies(rows), rows[0][HASH]
        if self._keyless:
            hashes *= count
        elif count > 1 and sign < 0 and self._collapses:
            count, hashes = 1 + surplus(self._comparison.versions, rows), newest(rows)[HASH]
        elif count > 1:
            hashes = sum(row[HASH] for row in rows)
        bucket, buckets = rows[0][BUCKET], self.survey.buckets
        offset = rows[0][KEY] - bucket * (buckets.width or 0) if buckets.offsets else 0
        self._subtract(bucket, sign * count, sign * hashes, sign * count * offset)

    def _subtract(self, bucket: int | None, rows: int, hashes: int, offsets: int) -> None:
        if bucket is not None and (left := self._left.get(bucket)):
            left[0] -= rows
            left[1] -= hashes
            left[2] -= offsets

    def _keep(self, key: Key, source: list[Row], copies: list[Row]) -> None:
        if found := differences(self._comparison, key, source, copies):
            self._explained.setdefault((source or copies)[0][BUCKET], []).append(found)

    def _started(self, side: Side, wanted: Collection[int]) -> Iterator[Row]:
        """Waits for the first row, so that both engines work at once."""
        rows = side.table.rows(side.view, self.survey.buckets, wanted)
        return chain(list(islice(rows, 1)), rows)

    def _is_indexed(self, side: Side) -> bool:
        """For a key of another type, or one that the two sides hold differently, the index may not serve."""
        is_stored = side.view.key[0].column.type.family is Family.INTEGER
        return self._comparison.key_is_number and is_stored and side.has_unique_key

    @staticmethod
    def _by_bucket(rows: Iterator[Row], side: int) -> Iterator[tuple[int, int, list[Row]]]:
        return ((bucket, side, list(group)) for bucket, group in groupby(rows, itemgetter(BUCKET)))

    def _compared(self, source: list[Row], copies: list[Row]) -> Iterator[list[Difference]]:
        parts = len(self._comparison.key)
        key_of: Callable[[Row], Key] = itemgetter(slice(KEY, KEY + parts))
        # Most rows are the same on both sides, and sets drop those without a step of Python for each.
        if len(set(map(key_of, source))) == len(source) and len(set(map(key_of, copies))) == len(copies):
            source, copies = list(set(source).difference(copies)), list(set(copies).difference(source))
        left, right = by_key(source, parts), by_key(copies, parts)
        for key in sorted(left.keys() | right.keys(), key=self._comparison.key_order):
            if found := differences(self._comparison, key, left.get(key, []), right.get(key, [])):
                yield found


def _highest(stamps: list[int], future: int | None) -> int | None:
    return max((stamp for stamp in stamps if future is None or stamp <= future), default=None)
