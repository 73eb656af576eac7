"""Counts every difference exactly, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from checks.findings import Key, Kind
from checks.rows.cause_words import Cause
from checks.rows.comparison import Comparison
from checks.rows.differences import LETTERS, Difference
from checks.rows.ledger import REMEMBERED
from checks.rows.losses import SURPLUS, FollowUp, slot
from checks.rows.proof import PROOFS, Basis, Proof
from checks.rows.sketches import Past

Listener = Callable[[Difference, Basis], None]
KeyOrder = Callable[[Key], tuple[Any, ...]]


@dataclass
class Group:
    rows: int = 0
    kept: list[Difference] = field(default_factory=list)
    overflowed: bool = False
    lowest: int | None = None  # Of the source watermarks.
    highest: int | None = None
    files: Counter[int] = field(default_factory=Counter)  # Rows, by the place of their source file.

    def add(self, difference: Difference, order: KeyOrder) -> None:
        self.count(difference.rows, difference.watermark, difference.file)
        self.kept.append(difference)
        if len(self.kept) >= 2 * REMEMBERED:
            self.keep_first(REMEMBERED, order)

    def extend(self, found: list[Difference], order: KeyOrder) -> None:
        """For differences that have a watermark, and are in no file."""
        stamps = list(map(attrgetter("watermark"), found))
        self.count(sum(map(attrgetter("rows"), found)), min(stamps))
        self.count(0, max(stamps))
        self.kept += found
        if len(self.kept) >= 2 * REMEMBERED:
            self.keep_first(REMEMBERED, order)

    def keep_first(self, most: int, order: KeyOrder) -> None:
        if len(self.kept) > most:
            self.kept.sort(key=lambda difference: order(difference.key))
            del self.kept[most:]
            self.overflowed = True

    def count(self, rows: int, stamp: int | None, file: int | None = None) -> None:
        self.rows += rows
        if file is not None:
            self.files[file] += rows
        if stamp is not None:
            self.lowest = stamp if self.lowest is None else min(self.lowest, stamp)
            self.highest = stamp if self.highest is None else max(self.highest, stamp)


def joined(groups: Iterable[Group]) -> Group:
    whole = Group()
    for group in groups:
        whole.count(group.rows, group.lowest)
        whole.count(0, group.highest)
        whole.kept += group.kept
        if group.files:
            whole.files += group.files
        whole.overflowed |= group.overflowed
    return whole


class DifferenceCounter:
    """Sorts the differences that are new by their proof."""

    def __init__(
        self,
        proof: Proof,
        comparison: Comparison,
        followed: FollowUp,
        accepted: frozenset[str],
        listener: Listener | None,
    ) -> None:
        self.accepted_rows = 0
        self.accepted_prints: set[str] = set()
        # The identities of earlier sightings that still differ.
        self.met = {each.identity for each, _ in followed.lost if proof.sighting(each)}
        self.may_have_vanished = False
        self._proof, self._followed = proof, followed
        self._order, self._is_full_load = comparison.key_order, comparison.spec.loads_in_full
        self._fetched: Counter[Kind] = Counter()
        self._unfetched: Counter[Kind] = Counter()
        self._untraced: list[tuple[Difference, Past]] = []
        self._accepted = accepted
        self._listener = listener
        self._groups: dict[tuple[Kind, Basis], Group] = defaultdict(Group)

    @property
    def needs_every_key(self) -> bool:
        return bool(self._accepted or self._listener)

    @property
    def saw_every_key(self) -> bool:
        return not self._unfetched.total()

    def has(self, basis: Basis, kind: Kind | None = None) -> bool:
        return any(group.rows for (k, b), group in self._groups.items() if b is basis and kind in (None, k))

    def is_followed(self, difference: Difference) -> bool:
        slots = self._followed.slots
        return bool(slots) and slot(difference.kind, difference.key) in slots

    def add(self, found: Iterable[Difference], past: Past = Past.UNKNOWN) -> None:
        if not self._proof.origins:
            return self._count(found, past)
        self._untraced += ((difference, past) for difference in found)
        return self.flush() if len(self._untraced) >= REMEMBERED else None

    def add_unproved(self, found: list[Difference]) -> None:
        """A short cut for rows above the cut, which can be many. The caller has asked for their proof."""
        if self._proof.origins or self._followed.slots or self.needs_every_key:
            return self.add(found)
        for difference in found if self._proof.ledger.waiting else ():
            self._meet(difference)
        for kind in set(map(attrgetter("kind"), found)):
            own = [each for each in found if each.kind is kind]
            self._fetched[kind] += len(own)
            self._groups[kind, Basis.NONE].extend(own, self._order)
        return None

    def flush(self) -> None:
        """Differences in files are counted in batches, since it takes a scan to learn their files."""
        batch, self._untraced = self._untraced, []
        if not (origins := self._proof.origins):
            return
        files = origins.traced(each for each, _ in batch)
        for difference, past in batch:
            traced = difference._replace(
                file=None if difference.kind in SURPLUS else files.get(difference.key)
            )
            # One that was seen before the later file went is this file's own.
            if not origins.is_superseded(traced) or self._proof.sighting(traced):
                self._count([traced], past)

    def _count(self, found: Iterable[Difference], past: Past) -> None:
        for difference in found:
            if self.is_followed(difference):
                continue
            if self._accepted and (
                prints := self._accepted & {difference.acceptance, difference.fingerprint}
            ):
                self.accepted_rows += difference.rows
                self.accepted_prints |= prints
                basis = Basis.ACCEPTED
            else:
                basis = self._sorted(difference, Past.UNKNOWN if difference.kind in SURPLUS else past)
            if self._listener:
                self._listener(difference, basis)

    def add_unfetched(
        self, kind: Kind, basis: Basis, rows: int, stamp: int | None, file: int | None = None
    ) -> None:
        self._unfetched[kind] += rows
        self._groups[kind, basis].count(rows, stamp, file)
        self._groups[kind, basis].overflowed = True

    def proving(self, kind: Kind, moved: bool) -> frozenset[Basis]:
        """The bases that count as proof."""
        if self._sample_is_due(kind):
            return frozenset((*PROOFS, Basis.NONE))
        return frozenset(basis for basis in PROOFS if not (moved and basis is Basis.PASSED))

    def split(self, kind: Kind, proving: frozenset[Basis]) -> tuple[Group, Group]:
        """The differences of one kind: those proved, and those that await proof."""
        groups = {b: self._groups[kind, b] for b in (*PROOFS, Basis.NONE) if (kind, b) in self._groups}
        proved, unproved = (
            joined(g for basis, g in groups.items() if (basis in proving) is side) for side in (True, False)
        )
        proved.keep_first(REMEMBERED, self._order)
        unproved.keep_first(REMEMBERED, self._order)
        return proved, unproved

    def _sorted(self, difference: Difference, past: Past) -> Basis:
        proof = self._proof
        basis = proof.basis(difference, past)
        if basis is not Basis.NONE:
            difference = difference._replace(proof=basis.word, cause=self._cause(difference, basis))
        if basis is Basis.SETTLED and difference.kind is Kind.ROWS_MISSING and past is not Past.NEW:
            self.may_have_vanished |= proof.sighting(difference) is None
        self._meet(difference)
        self._fetched[difference.kind] += 1
        self._groups[difference.kind, basis].add(difference, self._order)
        return basis

    def _meet(self, difference: Difference) -> None:
        if self._proof.ledger.waiting and len(self.met) < 2 * REMEMBERED and self._proof.sighting(difference):
            self.met.add(difference.identity)

    def _cause(self, difference: Difference, basis: Basis) -> Cause | None:
        stamp, copied, mark = difference.watermark, difference.copied, self._proof.mark
        if basis is Basis.VANISHED:
            return Cause.VANISHED if copied is None or (stamp is not None and copied < stamp) else None
        if basis is Basis.LEFT_OUT or (basis is Basis.OUTLASTED and self._is_full_load):
            return Cause.LEFT_OUT
        is_above = stamp is not None and (mark is None or stamp > mark)
        return Cause.NEVER_COPIED if is_above else None

    def _sample_is_due(self, kind: Kind) -> bool:
        """Where rows without a watermark were too many to remember, the remembered ones stand for the rest.

        They do only if most of them are still there: a few that stay behind say nothing of the others.
        """
        unproved = self._groups[kind, Basis.NONE]
        if not unproved.rows or unproved.highest is not None:
            return False
        looked_at = self._fetched[kind] / (self._fetched[kind] + self._unfetched[kind] or 1)
        for sighting in self._proof.ledger.waiting:
            sizes = Counter(each[0] for each in sighting.fingerprints)
            sample = {each for each in sighting.fingerprints if each[0] == LETTERS[kind]}
            # A rarer kind was remembered in full.
            is_sample = sighting.overflowed and 2 * len(sample) >= max(sizes.values(), default=1)
            if (
                is_sample
                and self._proof.is_due(sighting)
                and 2 * len(sample & self.met) > len(sample) * looked_at
            ):
                return True
        return False
