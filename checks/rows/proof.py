"""Lost is not late, and late has a deadline: which proof of loss, if any, a difference has."""

from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from zoneinfo import ZoneInfo

from checks.columns import DAY, from_ticks, to_ticks
from checks.findings import Kind
from checks.jobs import Write
from checks.rows.comparison import Comparison
from checks.rows.differences import LETTERS, Difference, key_print_in
from checks.rows.ledger import Ledger, Sighting
from checks.rows.origins import Origins
from checks.rows.sketches import Past
from checks.run_evidence import RunEvidence
from checks.tables import Form
from checks.wall_clocks import as_stored
from checks.watermarks import future_line


class Basis(StrEnum):
    PASSED = "passed"  # At or below W. Holds unless the destination moved during the check.
    SETTLED = "settled"  # Passed, whatever a run is doing.
    VANISHED = "vanished"
    LEFT_OUT = "left_out"
    OUTLASTED = "outlasted"
    OVERDUE = "overdue"
    NONE = "none"
    # The rest are no new proof. Only a listener hears of them.
    EARLIER = "earlier"
    OUT_OF_REACH = "out_of_reach"  # Lost earlier, and since then changed or deleted at the source.
    ACCEPTED = "accepted"

    @property
    def word(self) -> str:
        return Basis.PASSED.value if self is Basis.SETTLED else self.value


PROOFS = tuple(Basis)[:6]


class Proof:
    def __init__(
        self,
        ledger: Ledger,
        evidence: RunEvidence,
        comparison: Comparison,
        mark: int | None,
        rows: int,
        top: int | None,
        *,
        is_bound: bool = False,
    ) -> None:
        """`mark` is W or the job's bound; `rows` and `top`, the destination's rows and highest watermark."""
        self.ledger, self.evidence, self.mark, self.rows = ledger, evidence, mark, rows
        self._comparison, self._spec = comparison, comparison.spec
        files = comparison.source_table.files
        self.origins = Origins(comparison, files, evidence, ledger.landing) if files else None
        self.atomic = comparison.destination_table.traits.atomic_runs
        tolerance = comparison.watermark.tolerance if comparison.watermark else 1
        # A run can end within a coarse step, and holds a date's last day back.
        self._step = tolerance if tolerance > 1 or comparison.by_day else 0
        self._sightings = {each: s for s in reversed(ledger.waiting) for each in s.fingerprints}
        self._floods = [s for s in ledger.waiting if s.overflowed]
        self._top = top
        stalls = (s for s in ledger.waiting if s.is_deserted and self.has_stood_still(s))
        self._is_stalled = any(self.deadline(s) <= evidence.now for s in stalls)
        self.doubt = None if self.atomic else self._doubt(rows)
        self._trusted = None if self.doubt else mark if is_bound else self._after_first_load(rows)
        # Above the cut no difference can be proved by its watermark.
        ends = (mark, ledger.settled, *(s.highest for s in self._floods if self.is_due(s)))
        self.cut = max((end + tolerance - 1 for end in ends if end is not None), default=None)

    @property
    def overtaken(self) -> bool:
        """Whether two runs wrote at once since the table was last whole."""
        at, whole = self.evidence.runs and self.evidence.runs.overtaken_at, self.ledger.whole_until
        return isinstance(at, datetime) and (whole is None or at >= whole)

    def is_above(self, difference: Difference) -> bool:
        return difference.watermark is not None and (self.cut is None or difference.watermark > self.cut)

    def only_waits(self, difference: Difference) -> bool:
        """Above the cut, only what an earlier look saw or a file's age can be a proof."""
        if not self.is_above(difference):
            return False
        has_past = self.ledger.waiting or self.ledger.lost or self.origins
        return not has_past or self.basis(difference) is Basis.NONE

    def basis(self, difference: Difference, past: Past = Past.UNKNOWN) -> Basis:
        if self.ledger.lost and difference.fingerprint in self.ledger.lost.fingerprints:
            return Basis.SETTLED
        if past is Past.HELD and (basis := self._once_held(difference)):
            return basis
        is_new = False
        if self.origins and difference.file is not None:
            if self.origins.was_loaded(difference.file):
                return Basis.LEFT_OUT
            seen = self.sighting(difference)
            # A new file's rows may have any watermark.
            is_new = self.origins.is_new(difference.file, seen.previous if seen else self.ledger.looked_at)
        if not is_new and self._passes(self.ledger.settled, difference):
            return Basis.VANISHED if past is Past.SHRUNK and not self.sighting(difference) else Basis.SETTLED
        passed = (not is_new and self._passes(self._trusted, difference)) or self._repeats_for_good(
            difference
        )
        if sighting := self.sighting(difference):
            if self._outlasted(difference, sighting):
                return Basis.OUTLASTED
            if self.deadline(sighting) <= self.evidence.now:
                return Basis.SETTLED if passed else Basis.OVERDUE
        if self._is_stalled and difference.kind is Kind.ROWS_MISSING and not passed:
            return Basis.OVERDUE
        return Basis.PASSED if passed else Basis.NONE

    def has_stood_still(self, sighting: Sighting) -> bool:
        """Whether a destination that keeps all it gets has got neither its rows nor any later one."""
        if self._spec.mirrors_deletes or self._spec.write is Write.OVERWRITE or sighting.highest is None:
            return False
        if self.mark is not None and (sighting.mark is None or self.mark > sighting.mark):
            return False  # A run that was under way at that look has written since.
        reached = self._top is not None and self._top + self._step >= sighting.highest
        return not reached and not self.evidence.had_chance(sighting.until or sighting.since)

    def sighting(self, difference: Difference) -> Sighting | None:
        """The look that first saw it."""
        if self._sightings and (own := self._sightings.get(difference.identity)):
            return own
        stamp = difference.watermark
        if stamp is None or difference.kind is Kind.VALUES_ALTERED:
            return None
        # An altered copy that the source has since moved on from has been wrong all along.
        if difference.kind is Kind.ROWS_STALE and self._altered and difference.copied is not None:
            earlier = self._altered.get(difference.row_print)
            if earlier and earlier.highest is not None and difference.copied <= earlier.highest:
                return earlier
        return next((s for s in self._floods if s.highest is not None and stamp <= s.highest), None)

    def deadline(self, sighting: Sighting) -> datetime:
        grace = self._spec.grace
        if self._comparison.by_day and sighting.highest is not None:  # No run takes a day before it is over.
            return max(sighting.since + grace, from_ticks(sighting.highest + DAY) + grace / 2)
        return sighting.since + grace

    def is_due(self, sighting: Sighting) -> bool:
        had_chance = self.evidence.had_chance(sighting.until or sighting.since)
        return had_chance or self.deadline(sighting) <= self.evidence.now

    def _passes(self, mark: int | None, difference: Difference) -> bool:
        if mark is None or difference.kind is Kind.ROWS_EXTRA:
            return False
        stamp = difference.copied if difference.kind is Kind.ROWS_DUPLICATED else difference.watermark
        # No incremental run copies a NULL watermark.
        return stamp is None or stamp <= mark - self._step or (stamp == mark and not self._comparison.by_day)

    def _repeats_for_good(self, difference: Difference) -> bool:
        """A half-written merge may hold a key twice for a moment. An append never takes a copy back."""
        if difference.kind is not Kind.ROWS_DUPLICATED:
            return False
        return not self.doubt or (self._spec.write is Write.APPEND and not self.evidence.writing)

    def _once_held(self, difference: Difference) -> Basis | None:
        sketch = self.ledger.sketch
        loaded = self._spec.loads_in_full and sketch is not None and self.evidence.had_chance(sketch.at)
        was_there = not self._floods and difference.row_print not in self._sighted_keys
        if loaded and (self._spec.write is Write.OVERWRITE or not was_there):
            return Basis.LEFT_OUT
        return Basis.VANISHED if was_there else None

    @cached_property
    def _sighted_keys(self) -> set[str]:
        return set(map(key_print_in, self._sightings))

    @cached_property
    def _altered(self) -> dict[str, Sighting]:
        letter = LETTERS[Kind.VALUES_ALTERED]
        return {key_print_in(each): s for each, s in self._sightings.items() if each[0] == letter}

    def _outlasted(self, difference: Difference, sighting: Sighting) -> bool:
        runs, stamp = self.evidence.runs, difference.watermark
        if (
            runs is None
            or runs.last_success is None
            or not self.evidence.had_chance(sighting.until or sighting.since)
        ):
            return False
        if stamp is None:
            return True
        if self._comparison.by_day:
            # Nothing says by whose clock the job ends a day.
            local = runs.last_success.astimezone(ZoneInfo(self._spec.source_timezone or "UTC"))
            return stamp <= to_ticks(min(runs.last_success, local.replace(tzinfo=UTC))) - DAY
        if self._is_future(stamp):  # A job may leave such a row until its time comes.
            return False
        if sighting.highest is not None and stamp <= sighting.highest:
            return True
        # It has changed since. A change just as the run fixed its upper bound takes a row past that run.
        run = self.evidence.successes_after(sighting.since)[-1:]
        during = [(self._stored(each.started_at), self._stored(each.last_seen)) for each in run]
        raced = any(start is not None and end is not None and start <= stamp <= end for start, end in during)
        return difference.kind is Kind.ROWS_MISSING and not raced

    def _is_future(self, stamp: int) -> bool:
        pair = self._comparison.watermark
        line = future_line(pair.source, self._spec.source_timezone, self.evidence.now) if pair else None
        return line is not None and stamp > line

    def _doubt(self, rows: int) -> str | None:
        if self._comparison.after is not None:  # The newest rows alone do not tell what the table has gained.
            return self.evidence.doubt(None, 0)
        ledger, runs, now = self.ledger, self.evidence.runs, self.evidence.now
        # No later run has written since a look that a listed run has outlived, so none can be half written.
        unmoved = (s for s in ledger.waiting if (s.mark, s.rows) == (self.mark, rows))
        if any(self.evidence.shown_since(s.until or s.since) for s in unmoved):
            return self.evidence.doubt(None, 0)
        doubt = self.evidence.doubt(ledger.settled_at, rows - ledger.settled_rows)
        pair = self._comparison.watermark
        if doubt or not (runs and pair and ledger.settled_at) or self.mark is None:
            return doubt
        ended, future = (
            future_line(pair.source, self._spec.source_timezone, at) for at in (runs.latest.last_seen, now)
        )
        is_later = ended is not None and future is not None and ended < self.mark <= future
        return "the destination has rows that are newer than the last known run" if is_later else None

    def _after_first_load(self, rows: int) -> int | None:
        """A first load also takes rows that change while it runs, so W may be ahead of the job."""
        runs = self.evidence.runs
        if runs is None or not runs.only_run or self.mark is None:
            return self.mark
        if runs.latest.rows_written is not None and runs.latest.rows_written * 2 < rows:
            return self.mark
        began = self._stored(runs.latest.started_at)
        return None if began is None else min(self.mark, began)

    def _stored(self, at: datetime) -> int | None:
        pair = self._comparison.watermark
        if pair is None or pair.form is not Form.INSTANT:
            return None
        return as_stored(at, pair.source.column, self._spec.source_timezone)
