"""A folder whose files come and go: the destination then holds the only copy of their rows."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from hashlib import blake2b

from checks.jobs import Write
from checks.rows.comparison import Comparison, Side
from checks.rows.ledger import Landing
from checks.rows.survey import keyed
from checks.tables import Buckets, File, FileSet, View

_FILES_REMEMBERED = 1_000


def path_print(path: str) -> str:
    return blake2b(path.encode(errors="replace"), digest_size=5).hexdigest()


def rows_by_file(side: Side, files: FileSet, places: Collection[int]) -> dict[int, int]:
    """For those of these files that hold any."""
    view = View((files.place,), where=side.view.where)
    digests = side.table.digests(view, Buckets(width=1), places) if places else {}
    return {place: each.rows for place, each in keyed(digests).items()}


class Turnover:
    """What has become of the source's files since the last look."""

    def __init__(self, comparison: Comparison, files: FileSet, before: Landing | None) -> None:
        self._comparison, self._files = comparison, files
        self._before = before or Landing()

    @cached_property
    def landing(self) -> Landing:
        """The last look's, with the files as they are now."""
        before, listed = self._before, self._files.listed
        moved = [at for path, at in before.times.items() if path not in self._times]
        has_fewer = len(listed) - len(self._fresh) < before.files
        return replace(
            before,
            files=len(listed),
            times={path_print(file.path): file.modified for file in listed[-_FILES_REMEMBERED:]},
            turns_over=before.turns_over or has_fewer or bool(moved),
            moved_until=max(filter(None, (before.moved_until, *moved * before.share_keys)), default=None),
        )

    def may_be_outdated(self, place: int) -> bool:
        """A later file has been moved away, and may have held newer versions of this one's rows."""
        moved_until = self.landing.moved_until
        return moved_until is not None and self._files.listed[place].modified < moved_until

    def explains(self, surplus: int, gained: int) -> bool:
        """Whether surplus whole rows can be of files that have gone. A second load would show as a gain."""
        if not self.landing.turns_over or self._comparison.spec.write is Write.OVERWRITE:
            return False
        return not 0 < gained - self._before.absent - self.fresh_rows() <= surplus

    def fresh_rows(self, wanted: Callable[[File], bool] = bool) -> int:
        """Those of the files that have come since."""
        places = [place for place in self._fresh if wanted(self._files.listed[place])]
        return sum(rows_by_file(self._comparison.source, self._files, places).values())

    @property
    def keeps_old_files(self) -> bool:
        return len(self._fresh) < len(self._files.listed)

    @cached_property
    def _times(self) -> dict[str, datetime]:
        return {path_print(file.path): file.modified for file in self._files.listed}

    @cached_property
    def _fresh(self) -> list[int]:
        """The places of the files that have come, or been rewritten."""
        times = self._before.times
        is_partial = self._before.files > len(times)
        oldest = min(times.values()) if is_partial else None

        def is_fresh(file: File) -> bool:
            is_forgotten = oldest is not None and file.modified <= oldest
            return not is_forgotten and times.get(path_print(file.path)) != file.modified

        return [place for place, file in enumerate(self._files.listed) if is_fresh(file)]
