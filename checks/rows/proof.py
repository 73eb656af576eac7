"""Lost is not late: which differences are proved, and what to remember about the rest.

There are two proofs. At once: the row is at or below the destination's highest watermark, W. By waiting:
the same difference outlasts a run that began after it was seen, or the grace period.
"""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto

from checks.columns import DAY, Family, to_ticks
from checks.findings import Kind
from checks.jobs import Write
from checks.rows.comparison import Comparison
from checks.rows.differences import LETTERS, Difference
from checks.run_evidence import RunEvidence
from checks.tables import Checksum

# Differences remembered one by one. Beyond that, these stand for the rest.
REMEMBERED = 25_000
_MOST_SIGHTINGS = 100
_LEFT_BY_DELETES = 0.9  # A table that has shrunk by more is taken to be reloading.


@dataclass(frozen=True)
class Sighting:
    """Differences that were first seen at one time."""

    since: datetime
    mark: int | None  # W at that time.
    highest: int | None = None  # The highest watermark that was waiting above W.
    fingerprints: frozenset[str] = frozenset()
    overflowed: bool = False
    rows: int = 0  # The destination's, at that time.
    until: datetime | None = None  # When the look ended. A run that began meanwhile may have read less.

    def sample_of(self, kind: Kind) -> frozenset[str]:
        """The fingerprints that stand for more of their kind. A rarer kind was remembered in full."""
        if not self.overflowed:
            return frozenset()
        sizes, letter = Counter(fingerprint[0] for fingerprint in self.fingerprints), LETTERS[kind]
        if 2 * sizes[letter] < max(sizes.values(), default=0):
            return frozenset()
        return frozenset(fingerprint for fingerprint in self.fingerprints if fingerprint[0] == letter)


@dataclass(frozen=True)
class Ledger:
    waiting: tuple[Sighting, ...] = ()  # Oldest first.
    lost: Sighting | None = None  # Proved, and so lost until mended, whatever the next run is doing.
    whole_until: datetime | None = None  # All that the source held before this time has arrived.


class Basis(Enum):
    WATERMARK = auto()  # Holds unless the destination moved during the check.
    OUTLASTED = auto()
    NONE = auto()


class Proof:
    def __init__(
        self,
        ledger: Ledger,
        evidence: RunEvidence,
        comparison: Comparison,
        source: Checksum,
        destination: Checksum,
    ) -> None:
        self.mark = mark = destination.highest
        self.evidence, self._lost = evidence, ledger.lost
        self._comparison, self._source, self._destination = comparison, source, destination
        # Whether two runs wrote at once since the table was last whole.
        self.overtaken = evidence.overtaken_at is not None and (
            ledger.whole_until is None or evidence.overtaken_at >= ledger.whole_until
        )
        horizon, watermark = evidence.horizon, comparison.watermark
        waited = [
            sighting
            for sighting in ledger.waiting
            if horizon and (sighting.until or sighting.since) <= horizon and not self.is_rewritten(sighting)
        ]
        self.due = due = waited + [sighting for sighting in [ledger.lost] if sighting]
        self._outlasted = {fingerprint for sighting in due for fingerprint in sighting.fingerprints}
        # A date watermark holds back its last day until that day is over.
        is_date = watermark is not None and watermark.source.column.type.family is Family.DATE
        self._held_back_above = (to_ticks(horizon) - DAY if horizon else mark) if is_date else None
        if is_date and horizon and not evidence.has_history:
            # Half the grace still leaves a run its turn.
            self._held_back_above = to_ticks(horizon + comparison.spec.grace / 2) - DAY
        # No day before this is held back. A half-written run may have begun with a later day.
        self._day_reached = _highest([sighting.mark for sighting in due]) if evidence.unfinished else mark
        tolerance = watermark.tolerance if watermark else 1
        self._at_mark = mark is not None and evidence.doubt is None and not is_date
        spans = [
            sighting for sighting in (waited if evidence.unfinished else due) if sighting.highest is not None
        ]
        lines = [self._ceiling(sighting) for sighting in spans]
        # An unfinished run can explain a difference that is new. Only the rows that waited are judged.
        marks = [sighting.mark for sighting in spans if sighting.mark is not None]
        self.floor = min(marks) if evidence.unfinished and marks and len(marks) == len(spans) else None
        if mark is not None and evidence.doubt is None:
            lines.append(mark - (tolerance if tolerance > 1 or is_date else 0))
        # At or below the line a difference is lost. Above the cut it is not even looked at.
        self.line = _highest(lines)
        self.cut = _highest([None if mark is None else mark + tolerance - 1, *(s.highest for s in due)])

    def is_rewritten(self, sighting: Sighting) -> bool:
        """Whether an unfinished run has emptied the table since, so that rows are absent for a new reason."""
        spec = self._comparison.spec
        if not (self.evidence.unfinished or self.evidence.overlapped):
            return False
        if spec.write is Write.OVERWRITE and not self._comparison.destination_table.traits.atomic_runs:
            return True
        held = min(sighting.rows, self._source.rows)
        return self._destination.rows < (held * _LEFT_BY_DELETES if spec.mirrors_deletes else held)

    def is_waiting(self, difference: Difference) -> bool:
        return difference.watermark is not None and (self.cut is None or difference.watermark > self.cut)

    def basis(self, difference: Difference) -> Basis:
        stamp = difference.watermark
        if self._outlasted and difference.identity in self._outlasted and not self._held_back(stamp):
            return Basis.OUTLASTED
        if difference.kind is Kind.ROWS_DUPLICATED:
            return Basis.NONE if self.evidence.doubt else Basis.WATERMARK
        if difference.kind is Kind.ROWS_EXTRA or self.line is None:
            return Basis.NONE
        if self.floor is not None and (stamp is None or stamp <= self.floor):
            return Basis.NONE
        # No incremental run copies a NULL watermark.
        proved = stamp is None or stamp <= self.line or (self._at_mark and stamp == self.mark)
        return Basis.WATERMARK if proved else Basis.NONE

    def was_lost_above_mark(self, difference: Difference) -> bool:
        """Whether the row was proved lost while above W, before an unfinished run took W past it.

        A row that only waited there does not count: the run that succeeded since may have passed it.
        """
        stamp, lost = difference.watermark, self._lost
        if stamp is None or not self.evidence.unfinished or lost is None or lost.highest is None:
            return False
        return (lost.mark is None or lost.mark < stamp) and stamp <= lost.highest

    def _held_back(self, stamp: int | None) -> bool:
        if stamp is None or self._held_back_above is None:
            return False
        return stamp > self._held_back_above and (self._day_reached is None or stamp >= self._day_reached)

    def _ceiling(self, sighting: Sighting) -> int | None:
        # W fell, so the table is being loaded anew, and what was due then says nothing now.
        if sighting.mark is not None and (self.mark is None or self.mark < sighting.mark):
            return None
        return self._held_back_above if self._held_back(sighting.highest) else sighting.highest


def still_waiting(
    sighting: Sighting, fingerprints: frozenset[str], lowest: int | None, mark: int | None
) -> Sighting | None:
    """What is left of a sighting, given the unproved fingerprints and the lowest unproved watermark."""
    fell = sighting.mark is not None and (mark is None or mark < sighting.mark)
    waits = not fell and lowest is not None and sighting.highest is not None and lowest <= sighting.highest
    left = replace(
        sighting,
        highest=sighting.highest if waits else None,
        fingerprints=sighting.fingerprints & fingerprints,
    )
    return left if waits or left.fingerprints else None


def with_sighting(sightings: list[Sighting], new: Sighting) -> tuple[Sighting, ...]:
    """Adds what is new in a sighting, and keeps the whole bounded."""
    known = {fingerprint for sighting in sightings for fingerprint in sighting.fingerprints}
    fresh = sorted(new.fingerprints - known)
    room = REMEMBERED - len(known)
    top = _highest([sighting.highest for sighting in sightings])
    new = replace(
        new,
        highest=None if new.highest is None or (top is not None and new.highest <= top) else new.highest,
        fingerprints=frozenset(fresh[:room]),
        overflowed=new.overflowed or len(fresh) > room,
    )
    kept = [*sightings, new] if new.highest is not None or new.fingerprints else list(sightings)
    if len(kept) > _MOST_SIGHTINGS:
        # The two closest in time become one. It takes the later time, which can only delay a proof.
        place = min(range(1, len(kept)), key=lambda i: kept[i].since - kept[i - 1].since)
        earlier = kept.pop(place - 1)
        kept[place - 1] = replace(
            kept[place - 1],
            highest=_highest([earlier.highest, kept[place - 1].highest]),
            fingerprints=earlier.fingerprints | kept[place - 1].fingerprints,
            overflowed=earlier.overflowed or kept[place - 1].overflowed,
        )
    return tuple(kept)


def _highest(stamps: list[int | None]) -> int | None:
    return max((stamp for stamp in stamps if stamp is not None), default=None)
