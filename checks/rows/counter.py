"""Counts every difference exactly, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from checks.findings import Key, Kind
from checks.rows.differences import Difference
from checks.rows.proof import REMEMBERED, Basis, Proof

Listener = Callable[[Difference, Basis], None]
KeyOrder = Callable[[Key], tuple[Any, ...]]


@dataclass
class Group:
    rows: int = 0
    kept: list[Difference] = field(default_factory=list)
    overflowed: bool = False
    lowest: int | None = None  # Of the source watermarks.
    highest: int | None = None

    def add(self, difference: Difference, order: KeyOrder) -> None:
        self.count(difference.rows, difference.watermark)
        self.kept.append(difference)
        if len(self.kept) >= 2 * REMEMBERED:
            self.keep_first(REMEMBERED, order)

    def keep_first(self, most: int, order: KeyOrder) -> None:
        if len(self.kept) > most:
            self.kept.sort(key=lambda difference: order(difference.key))
            del self.kept[most:]
            self.overflowed = True

    def count(self, rows: int, stamp: int | None) -> None:
        self.rows += rows
        if stamp is not None:
            self.lowest = stamp if self.lowest is None else min(self.lowest, stamp)
            self.highest = stamp if self.highest is None else max(self.highest, stamp)


def joined(groups: Iterable[Group]) -> Group:
    whole = Group()
    for group in groups:
        whole.count(group.rows, group.lowest)
        whole.count(0, group.highest)
        whole.kept += group.kept
        whole.overflowed |= group.overflowed
    return whole


class DifferenceCounter:
    def __init__(
        self, proof: Proof, order: KeyOrder, accepted: frozenset[str], listener: Listener | None
    ) -> None:
        self.accepted_rows = 0
        self.accepted_prints: set[str] = set()
        self._proof = proof
        self._order = order
        self._fetched: Counter[Kind] = Counter()
        self._unfetched: Counter[Kind] = Counter()
        self._accepted = accepted
        self._listener = listener
        self._groups: dict[tuple[Kind, Basis], Group] = defaultdict(Group)

    @property
    def needs_every_key(self) -> bool:
        return bool(self._accepted or self._listener)

    @property
    def rests_on_watermark(self) -> bool:
        return any(basis is Basis.WATERMARK and group.rows for (_, basis), group in self._groups.items())

    def add(self, found: Iterable[Difference]) -> None:
        for difference in found:
            if self._proof.is_waiting(difference):
                continue
            if self._accepted and difference.fingerprint in self._accepted:
                self.accepted_rows += difference.rows
                self.accepted_prints.add(difference.fingerprint)
                continue
            basis = self._proof.basis(difference)
            self._fetched[difference.kind] += 1
            self._groups[difference.kind, basis].add(difference, self._order)
            if self._listener:
                self._listener(difference, basis)

    def add_unfetched(self, kind: Kind, basis: Basis, rows: int, stamp: int | None) -> None:
        self._unfetched[kind] += rows
        self._groups[kind, basis].count(rows, stamp)
        self._groups[kind, basis].overflowed = True

    def split(self, kind: Kind, moved: bool) -> tuple[Group, Group]:
        """The differences of one kind: those proved, and those that await proof."""
        by_mark, outlasted, unproved = (self._groups[kind, basis] for basis in Basis)
        for group in (by_mark, outlasted, unproved):
            group.keep_first(REMEMBERED, self._order)
        if outlasted.rows and (moved or not by_mark.rows) and self._sample_outlasted(kind):
            return joined([outlasted, by_mark, unproved]), Group()
        if moved:
            return outlasted, joined([by_mark, unproved])
        return joined([outlasted, by_mark]), unproved

    def _sample_outlasted(self, kind: Kind) -> bool:
        """Where there were too many differences to remember, the remembered ones stand for the rest.

        They do only if most of them are still there: a few that stay behind say nothing of the others.
        """
        samples = [sample for sighting in self._proof.due if (sample := sighting.sample_of(kind))]
        if not samples:
            return False
        met = {difference.identity for difference in self._groups[kind, Basis.OUTLASTED].kept}
        looked_at = self._fetched[kind] / (self._fetched[kind] + self._unfetched[kind])
        return any(2 * len(sample & met) > len(sample) * looked_at for sample in samples)
