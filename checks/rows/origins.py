"""Which source file holds a row, and what that file's time proves."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from checks.findings import Key, Kind
from checks.rows.comparison import Comparison
from checks.rows.differences import Difference
from checks.rows.landing import Turnover
from checks.rows.ledger import Landing
from checks.run_evidence import RunEvidence
from checks.tables import KEY, Between, Buckets, FileSet, View

_FROM_A_FILE = (Kind.ROWS_MISSING, Kind.ROWS_STALE, Kind.VALUES_ALTERED)


class Origins:
    def __init__(
        self, comparison: Comparison, files: FileSet, evidence: RunEvidence, landing: Landing | None
    ) -> None:
        self.turnover = Turnover(comparison, files, landing)
        self._source, self._files, self._evidence = comparison.source, files, evidence
        self._parts = len(comparison.key)

    def traced(self, found: Iterable[Difference]) -> dict[Key, int]:
        """For each one's key, the place of the newest file that holds it."""
        keys = {each.key for each in found if each.kind in _FROM_A_FILE}
        view = View(self._source.view.key, values=(self._files.place,), where=self._source.always)
        places: dict[Key, int] = {}
        for row in self._source.table.lookup(view, Buckets(), {key[: self._parts] for key in keys}):
            key, place = row[KEY : KEY + self._parts], row[KEY + self._parts]
            places[key] = max(place, places.get(key, 0))
        return {key: places[key[: self._parts]] for key in keys if key[: self._parts] in places}

    def was_loaded(self, place: int) -> bool:
        """A run that began after the file's last change has succeeded."""
        return self._evidence.runs is not None and self._evidence.had_chance(self._modified[place])

    def is_new(self, place: int, looked_at: datetime | None) -> bool:
        """No run has had its chance at the file. Without a history: it has come since that look."""
        if self._evidence.runs is None:
            return looked_at is not None and self._modified[place] > looked_at
        return not self.was_loaded(place)

    def is_superseded(self, difference: Difference) -> bool:
        """Its copy may be from a later file, which has been moved away."""
        stamp, copied = difference.watermark, difference.copied
        is_older = stamp is not None and (copied is None or copied < stamp)
        if difference.kind is Kind.ROWS_MISSING or difference.file is None or is_older:
            return False
        return self.turnover.may_be_outdated(difference.file)

    def by_bucket(self, buckets: Buckets, only: Collection[int]) -> dict[int, int]:
        """Each bucket's newest file, where that one's time speaks for all of its rows."""
        table, place = self._source.table, self._files.place
        view = View(self._source.view.key, place, where=self._source.view.where)
        newest = {b: d.highest for b, d in table.digests(view, buckets, only).items()}
        places = range(len(self._files.listed))
        first_new = next((each for each in places if not self.was_loaded(each)), len(places))
        if any(map(self.was_loaded, places[first_new:])):  # A file has changed during the look.
            return {}
        old = table.digests(
            replace(view, where=(*view.where, Between(place, up_to=first_new - 1))), buckets, only
        )
        return {
            bucket: file
            for bucket, file in newest.items()
            if bucket is not None and file is not None and (file < first_new or bucket not in old)
        }

    @cached_property
    def _modified(self) -> list[datetime]:
        """Asked after the scan, so that a file which was rewritten meanwhile counts as new."""
        return self._files.modified()
