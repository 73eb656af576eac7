"""Whether the source held a row at the last look, told from a small sketch of that look."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from itertools import count

from checks.findings import Key, Kind
from checks.rows.comparison import Comparison
from checks.rows.differences import Difference
from checks.rows.ledger import Sketch
from checks.rows.survey import BUCKETS, EMPTY, Survey, keyed
from checks.tables import BUCKET, COPIES, HASH, Between, Buckets, Checksum, Not

SAMPLED_IN_FULL = 5_000
_SAMPLE = 2_000
HASH_END = 2**28  # Of a hash: enough to tell a change.


class Past(Enum):
    HELD = auto()  # The source held this very row.
    SHRUNK = auto()  # The destination had more rows near it.
    NEW = auto()
    UNKNOWN = auto()


def key_by_key(comparison: Comparison) -> Buckets:
    """So fine that each key has a bucket of its own, and the same one on every pass."""
    return Buckets(width=1) if comparison.key_is_number else Buckets(count=2**61 - 1)


def in_sample(comparison: Comparison, slices: int) -> Comparison:
    return replace(comparison, part=(0, slices) if slices > 1 else None, after=None)


def take_sketch(
    comparison: Comparison,
    survey: Survey | None,
    sides: tuple[Checksum, Checksum],
    before: Sketch | None,
    at: datetime,
) -> Sketch:
    source, destination = sides
    sketch = Sketch(at, destination.rows, source.highest)
    if survey and len(survey.source) <= 2 * BUCKETS:
        checksums = {
            bucket: (each.rows, each.hashes % HASH_END, survey.destination.get(bucket, EMPTY).rows)
            for bucket, each in survey.source.items()
        }
        sketch = replace(sketch, buckets=survey.buckets, checksums=checksums)
    if comparison.watermark or not source.rows:
        return sketch
    slices = _slices(source.rows, before)
    side = in_sample(comparison, slices).source
    sample = side.table.digests(side.view, key_by_key(comparison))
    # Whole rows are sampled by their place, which many may share.
    kept = sorted(keyed(sample).items())[: 2 * SAMPLED_IN_FULL]
    hashes = {number: each.hashes % HASH_END for number, each in kept}
    return replace(sketch, slices=slices, sample=hashes)


def _slices(rows: int, before: Sketch | None) -> int:
    if before and before.slices > 1 and _SAMPLE / 2 <= rows / before.slices <= SAMPLED_IN_FULL:
        return before.slices
    if rows <= SAMPLED_IN_FULL:
        return 1
    # A prime over 5, so that neither keys that step nor a loss of every n-th row can miss it.
    return next(n for n in count(max(rows // _SAMPLE, 7)) if all(n % d for d in range(2, int(n**0.5) + 1)))


class Recollection:
    """Asks the tables only once there is something to explain."""

    def __init__(self, comparison: Comparison, survey: Survey | None, sketch: Sketch | None) -> None:
        self._comparison = replace(comparison, part=None, after=None)
        self._survey = survey if comparison.part is None and comparison.after is None else None
        self._sketch = sketch
        usable = sketch is not None and sketch.buckets.native == comparison.native
        self._before = sketch.checksums if sketch and usable else {}
        # In which to look up the rows that `past` is asked about.
        self.buckets = sketch.buckets if sketch and self._before else Buckets(native=comparison.native)

    @cached_property
    def quiet(self) -> set[int]:
        """The buckets in which the source has not changed."""
        return (
            {b for b, now in self._whole_source.items() if self._is_unchanged(b, now)}
            if self._before
            else set()
        )

    @property
    def all_held(self) -> bool:
        """Whether a source without a watermark is just as it was."""
        if self._comparison.watermark or not self._before:
            return False
        return self.quiet == self._whole_source.keys()

    def past(self, found: Collection[Difference], buckets: dict[Key, int]) -> dict[Key, Past]:
        if self._sketch is None or not found:
            return {}
        if self._comparison.watermark:
            return self._by_bucket(self._sketch, found, buckets)
        held = {d.key for d in found if buckets[d.key] in self.quiet}
        rest = {d.key: d for d in found if d.key not in held}
        for key, (row, *_) in self._comparison.source.lookup(key_by_key(self._comparison), rest).items():
            before = self._sketch.sample.get(row[BUCKET])
            if self._comparison.keyless:
                is_held = before == row[HASH] * row[COPIES] % HASH_END
            else:
                is_held = rest[key].kind is Kind.ROWS_MISSING or before == row[HASH] % HASH_END
            if before is not None and is_held:
                held.add(key)
        return dict.fromkeys(held, Past.HELD)

    def thinned(self, buckets: set[int]) -> set[int]:
        """Those of these buckets in which the source has lost rows since."""
        known = buckets & self._before.keys()
        source = self._source(known) if known else {}
        return {bucket for bucket in known if source.get(bucket, EMPTY).rows < self._before[bucket][0]}

    def _by_bucket(
        self, sketch: Sketch, found: Collection[Difference], buckets: dict[Key, int]
    ) -> dict[Key, Past]:
        past = {d.key: Past.NEW for d in found}
        if not self._before:
            return {}
        top = sketch.highest
        old = [d.key for d in found if top is not None and (d.watermark is None or d.watermark <= top)]
        wanted = {buckets[key] for key in old} & self._before.keys()
        if not wanted:
            return past
        side, source = self._comparison.destination, self._source(wanted)
        copies = side.table.digests(replace(side.view, values=()), self.buckets, wanted)
        for key in old:
            bucket = buckets[key]
            if bucket in wanted:
                rows, _, copied = self._before[bucket]
                now = source.get(bucket, EMPTY)
                if self._is_unchanged(bucket, now):
                    past[key] = Past.HELD
                elif copies.get(bucket, EMPTY).rows < copied and not self._comparison.spec.mirrors_deletes:
                    past[key] = Past.SHRUNK
                elif now.rows <= rows:
                    past[key] = Past.UNKNOWN
        return past

    def _is_unchanged(self, bucket: int | None, now: Checksum) -> bool:
        return bucket in self._before and self._before[bucket][:2] == (now.rows, now.hashes % HASH_END)

    def _source(self, only: set[int]) -> dict[int, Checksum]:
        """In the sketch's buckets, and without the rows that have been written since."""
        view, top = self._comparison.source.view, self._sketch and self._sketch.highest
        if view.watermark and isinstance(top, int):
            view = replace(view, where=(*view.where, Not(Between(view.watermark, above=top))))
        return keyed(self._comparison.source_table.digests(view, self.buckets, only))

    @cached_property
    def _whole_source(self) -> dict[int, Checksum]:
        if self._survey and self._survey.buckets == self.buckets:
            return self._survey.source
        side = self._comparison.source
        return keyed(side.table.digests(side.view, self.buckets))
