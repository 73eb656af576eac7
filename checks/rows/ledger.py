"""What a table remembers of earlier looks: what waits and since when, what was lost, and what was there."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from checks.findings import Key, Kind
from checks.tables import Buckets, File

# Differences remembered one by one. Beyond that, these stand for the rest.
REMEMBERED = 25_000


@dataclass(frozen=True)
class Sighting:
    """Differences that were first seen at one time."""

    since: datetime
    mark: int | None  # W at that time.
    highest: int | None = None  # Of their watermarks.
    fingerprints: frozenset[str] = frozenset()
    overflowed: bool = False  # There were more: it also stands for any row up to `highest`.
    rows: int = 0  # The destination's, at that time.
    until: datetime | None = None  # When the look ended. A run that began meanwhile may have read less.
    previous: datetime | None = None  # The look before it, which saw none of them.

    @property
    def is_deserted(self) -> bool:
        """Its rows left the source uncopied. It is kept for its deadline, while nothing else is copied."""
        return not (self.fingerprints or self.overflowed)


class LostRow(NamedTuple):
    """It is stored by position, so a new field goes last."""

    key: Key
    acceptance: str
    watermark: int | None = None  # The source's,
    copied: int | None = None  # and the destination's, when it was lost.
    identity: str | None = None  # Of altered values.
    cause: str | None = None
    gone: bool = False  # The source no longer shows it.
    needs: int = 0  # Of a whole row: the destination's copies, once this one has arrived.
    alias: str | None = None  # What its acceptance is called since an edit of the config.
    moved: tuple[int, datetime] | None = (
        None  # The watermark that it has since taken, and when that was seen.
    )
    versions: int = 0  # Of an appended key whose update is lost: its copies at that time.


@dataclass(frozen=True)
class Loss:
    """Rows of one kind that one look proved lost. They stay so until they are seen at the destination."""

    kind: Kind
    since: datetime
    proved_at: datetime
    proof: str | None
    rows: tuple[LostRow, ...] = ()
    unnamed: int = 0  # Those for whose keys there was no room.
    untraced: int = 0  # Those that can no longer be looked for.
    terms: str = ""  # The config under which the source last showed them.
    files: tuple[str, ...] = ()  # The source files that held them.
    is_sample: bool = False  # Its files have gone, and the named rows are only some of those that they held.
    waived_until: datetime | None = None  # The end of the untraced rows' acceptance.

    @property
    def size(self) -> int:
        return len(self.rows) + self.untraced

    def untraced_at(self, now: datetime) -> int:
        return 0 if self.waived_until and now < self.waived_until else self.untraced


@dataclass(frozen=True)
class Awaited:
    """What is lost if this file goes unloaded."""

    loss: Loss
    file: File
    held: int  # The destination's rows, to which each missing one will add.
    left_at: datetime | None = None
    is_rewritten: bool = False


@dataclass(frozen=True)
class Landing:
    """A source of files at the last look."""

    at: datetime | None = None
    pattern: str = ""
    files: int = 0
    times: dict[str, datetime] = field(default_factory=dict)  # Of the newest, by a digest of the path.
    turns_over: bool = False  # Files have been moved away or rewritten.
    share_keys: bool = False
    moved_until: datetime | None = None  # The time of the newest that was moved away while they did.
    reach: str = ""
    rows: int = 0  # The source's,
    absent: int = 0  # those of them that the destination lacked,
    copied: int = 0  # and the destination's, without duplicates.
    has_extra_rows: bool = False
    witnesses: tuple[Key, ...] = ()  # Some of the destination's rows: of files that have gone, if any have.
    awaited: tuple[Awaited, ...] = ()
    in_doubt: int = 0  # Rows of files that have gone, which a run may yet bring,
    deadline: datetime | None = None  # and when the first count as lost.

    @property
    def may_turn_over(self) -> bool:
        """A folder that keeps its files soon has more than a few."""
        return self.turns_over or self.files <= 10

    def without_keys(self, *, counts_hold: bool) -> "Landing":
        """After an edit of `key`."""
        missing = (each for each in self.awaited if counts_hold and each.loss.kind is Kind.ROWS_MISSING)
        awaited = (replace(x, loss=replace(x.loss, rows=(), untraced=x.loss.size)) for x in missing)
        return replace(self, awaited=tuple(awaited), witnesses=(), copied=self.copied * counts_hold)


@dataclass(frozen=True)
class Sketch:
    """The two sides at the last look, in brief."""

    at: datetime
    destination_rows: int
    highest: int | None = None  # The source's.
    buckets: Buckets = field(default_factory=Buckets)
    # For each bucket: the source's rows, the end of its checksum, and the destination's rows.
    checksums: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    # Without a watermark: for each source row in one of so many slices, its key's number and its hash.
    slices: int = 1
    sample: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Reload:
    """Rows are absent while the table seems to be loaded anew."""

    since: datetime
    rows: int  # The destination's,
    unchanged_since: datetime  # and since when it has had just so many.


@dataclass(frozen=True)
class Shortfall:
    kind: Kind
    rows: int
    keys: tuple[Key, ...]
    since: datetime
    sampled: dict[int, int] = field(default_factory=dict)  # Its rows in the sample, by the key's number.
    files: tuple[str, ...] = ()  # The source files that hold them.


class Change(NamedTuple):
    """A source row that no snapshot holds as it is now."""

    since: datetime
    previous: datetime | None  # The look before the one that saw it.
    copies: int  # Its key's distinct ones, at that time. One more makes it another difference.


class Waiver(NamedTuple):
    """A sampled key that `accept` took."""

    until: datetime | None
    left_out: (
        bool  # Then it stays accepted until it gains a copy. Otherwise, only until the source changes it.
    )


@dataclass(frozen=True)
class Snapshots:
    """An appended table before its next load, and what the last load left out."""

    sketch: Sketch
    # For each sampled key: its copies, their checksum, and the source's hash. For a whole row, its count.
    copies: dict[int, tuple[int, int, int]]
    bucket_copies: dict[int, int]
    dated: tuple[int | None, ...] = ()  # The ends of the destination's own time column.
    repeats: bool = False  # Its loads have been seen to copy old rows again.
    adds_only: bool = False  # They have been seen not to.
    complete: bool = True  # No load was half written then.
    reload: Reload | None = None
    short: Shortfall | None = None
    changes: dict[int, Change] = field(default_factory=dict)  # By the key's number.
    hashes: dict[int, int] = field(default_factory=dict)  # The source's at the last look, whatever loads did.
    waivers: dict[int, Waiver] = field(default_factory=dict)


@dataclass(frozen=True)
class Ledger:
    waiting: tuple[Sighting, ...] = ()  # Oldest first.
    losses: tuple[Loss, ...] = ()
    lost: Sighting | None = None  # Format 1's losses, which have no keys. The next comparison names them.
    whole_until: datetime | None = None  # All that the source held before this time has arrived.
    looked_at: datetime | None = None  # The last look that judged every row.
    settled: int | None = None  # The highest W up to which a look found nothing amiss,
    settled_at: datetime | None = None
    settled_rows: int = 0  # and the destination's rows then.
    sketch: Sketch | None = None
    reload: Reload | None = None
    snapshots: Snapshots | None = None
    landing: Landing | None = None
    restarted_below: int | None = None  # The job's watermark, where the source's began again below it.
    deleted_copies: frozenset[str] = frozenset()  # Surpluses of whole rows that came of a delete.
    doubted_copies: int = 0  # Those that a first look found, and that may have.
    key: tuple[str, ...] = ()  # The columns of the losses' keys,
    watermark: str | None = None  # and of their watermarks.

    def as_of(self, now: datetime) -> "Ledger":
        """A look under a clock that ran ahead proved nothing by waiting, and dated nothing."""
        if self.looked_at is None or self.looked_at <= now:
            return self
        waiting = (
            s if s.since <= now else replace(s, since=now, until=None, previous=None) for s in self.waiting
        )
        losses = (loss for loss in self.losses if loss.proved_at <= now or loss.proof != "overdue")
        snapshots = self.snapshots
        return replace(
            self,
            waiting=tuple(waiting),
            losses=tuple(
                replace(x, since=min(x.since, now), proved_at=min(x.proved_at, now)) for x in losses
            ),
            whole_until=self.whole_until if self.whole_until and self.whole_until <= now else None,
            looked_at=None,
            settled_at=self.settled_at and min(self.settled_at, now),
            sketch=self.sketch and replace(self.sketch, at=now),
            reload=None,
            snapshots=snapshots and replace(snapshots, sketch=replace(snapshots.sketch, at=now), reload=None),
        )
