"""A folder whose files come and go: the destination then holds the only copy of their rows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from hashlib import blake2b

from checks.findings import Kind
from checks.jobs import Write
from checks.rows.cause_words import Cause
from checks.rows.comparison import Comparison
from checks.rows.differences import Difference, copies_in, newest
from checks.rows.ledger import Landing, Ledger, Loss, LostRow
from checks.run_evidence import RunEvidence
from checks.tables import KEY, WATERMARK, Buckets, File, FileSet, Row, View

_FILES_REMEMBERED = 1_000


def path_print(path: str) -> str:
    return blake2b(path.encode(errors="replace"), digest_size=5).hexdigest()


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
        side = self._comparison.source
        view = View((self._files.place,), where=side.view.where)
        fresh = side.table.digests(view, Buckets(width=1), self._fresh) if self._fresh else {}
        return not 0 < gained - self._before.absent - sum(each.rows for each in fresh.values()) <= surplus

    def with_departed(self, ledger: Ledger, evidence: RunEvidence, rows: int) -> Ledger:
        """With the losses that the source can no longer show. `rows` are the destination's."""
        before, spec = self._before, self._comparison.spec
        if before.terms != spec.terms or spec.mirrors_deletes or self._comparison.has_unread_files:
            return ledger
        lost, undecided = list[Loss](), list[Loss]()
        for loss in before.awaited:
            (path,) = loss.files
            now_at = self._times.get(path_print(path))
            if now_at is not None and now_at == before.times.get(path_print(path)):
                continue
            if not loss.rows[0].gone:
                gone = tuple(row._replace(gone=True) for row in loss.rows)
                loss = replace(loss, rows=gone, proved_at=now_at or evidence.now)
            if self._was_passed_over(loss, evidence, is_rewritten=now_at is not None):
                lost += self._never_arrived(loss, evidence.now)
            elif not evidence.had_chance(loss.proved_at) and evidence.now < loss.proved_at + spec.grace:
                undecided.append(loss)
        if not evidence.writing:
            lost += self._vanished(rows, evidence.now)
        landing = replace(before, awaited=tuple(undecided))
        return replace(ledger, losses=(*ledger.losses, *lost), landing=landing)

    def _was_passed_over(self, loss: Loss, evidence: RunEvidence, *, is_rewritten: bool) -> bool:
        """A file that is taken back or corrected before any run has lost nothing."""
        runs = evidence.at_work_since(loss.since)
        if evidence.writing or (self._comparison.spec.write is Write.OVERWRITE and len(runs) > 1):
            return False
        if evidence.runs is None:
            return not is_rewritten
        return any(run.started_at < loss.proved_at for run in runs)

    def _never_arrived(self, loss: Loss, now: datetime) -> Iterator[Loss]:
        comparison = self._comparison
        keys = {comparison.row_key(row.key) for row in loss.rows}
        source, copies = comparison.on_both(lambda side: side.lookup(Buckets(native=comparison.native), keys))
        rows = tuple(
            row._replace(gone=True)
            for row in loss.rows
            if (key := comparison.row_key(row.key)) not in source
            and self._is_as_it_was(loss.kind, row, copies.get(key, []))
        )
        if rows:
            rest = loss.untraced * (len(rows) == len(loss.rows))
            yield replace(loss, rows=rows, untraced=rest, proved_at=now)

    def _is_as_it_was(self, kind: Kind, row: LostRow, copies: list[Row]) -> bool:
        if kind is Kind.ROWS_MISSING:
            return copies_in(copies) < row.needs if self._comparison.keyless else not copies
        if kind is Kind.ROWS_STALE or not copies:
            return not copies or newest(copies)[WATERMARK] == row.copied
        values = newest(copies)[KEY + len(row.key) :]
        return Difference(kind, row.key, version=values).identity == row.identity

    def _vanished(self, rows: int, now: datetime) -> Iterator[Loss]:
        """Only a destination that has lost most of its rows. A smaller loss looks like its own retention."""
        before, comparison = self._before, self._comparison
        if not self.landing.turns_over or comparison.window or 2 * rows >= before.copied:
            return
        if comparison.spec.write is Write.OVERWRITE and (rows or not before.witnesses):
            return
        still_listed = before.rows if len(self._fresh) < len(self._files.listed) else 0
        held = comparison.destination.lookup(Buckets(native=comparison.native), before.witnesses)
        number = (1,) if comparison.keyless else ()
        keys = [key + number for key in before.witnesses if key not in held]
        named = tuple(LostRow(key, Difference(Kind.ROWS_MISSING, key).acceptance, gone=True) for key in keys)
        if (count := before.copied - max(rows, still_listed)) > 0:
            rest = max(count - len(named), 0)
            yield Loss(
                Kind.ROWS_MISSING,
                now,
                now,
                Cause.VANISHED.value,
                named,
                untraced=rest,
                terms=before.terms,
                is_sample=bool(named),
            )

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
