"""The losses that a folder can no longer show, since its files have gone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from checks.findings import KEYS_SHOWN, Kind
from checks.jobs import Write
from checks.rows.cause_words import Cause
from checks.rows.comparison import Comparison
from checks.rows.differences import Difference, copies_in, newest
from checks.rows.landing import Turnover
from checks.rows.ledger import Awaited, Landing, Ledger, Loss, LostRow
from checks.run_evidence import RunEvidence
from checks.runs import RunStatus
from checks.tables import KEY, WATERMARK, Buckets, FileSet, Row

_TELLING_SAMPLE = 10  # Rows that, if all are lost, speak for their file.


def with_departures(
    comparison: Comparison, files: FileSet, ledger: Ledger, evidence: RunEvidence, rows: int
) -> Ledger:
    """`rows` are the destination's."""
    before, spec = ledger.landing, comparison.spec
    if before is None or comparison.has_unread_files:
        return ledger
    if before.reach != spec.reach or spec.mirrors_deletes:
        return replace(ledger, landing=replace(before, awaited=(), in_doubt=0, deadline=None))
    departures = _Departures(comparison, files, before, evidence, rows)
    gained = rows - ledger.sketch.destination_rows if ledger.sketch else 0
    losses = list(departures.less_restored(ledger.losses, gained))
    due, suspect, withdrawn = departures.by_fate()
    losses += departures.never_arrived(due)
    if not evidence.writing:
        losses += departures.vanished()
    in_doubt = sum(loss.size for loss in departures.never_arrived(suspect))
    suspect = suspect if in_doubt else []
    deadline = min((each.left_at + spec.grace for each in suspect if each.left_at), default=None)
    landing = replace(before, awaited=(*suspect, *withdrawn), in_doubt=in_doubt, deadline=deadline)
    return replace(ledger, losses=tuple(losses), landing=landing)


class _Departures:
    def __init__(
        self, comparison: Comparison, files: FileSet, before: Landing, evidence: RunEvidence, rows: int
    ) -> None:
        self._comparison, self._files, self._before = comparison, files, before
        self._evidence, self._rows = evidence, rows
        self._turnover = Turnover(comparison, files, before)
        self._buckets = Buckets(native=comparison.native)
        self._overwrites = comparison.spec.write is Write.OVERWRITE

    def by_fate(self) -> tuple[list[Awaited], list[Awaited], list[Awaited]]:
        """The files that should have arrived, those that may yet, and those that no known run has met."""
        evidence, grace = self._evidence, self._comparison.spec.grace
        due, suspect, withdrawn = list[Awaited](), list[Awaited](), list[Awaited]()
        for each, left_at in self._gone():
            at_work = evidence.at_work_since(each.loss.since)
            if self._overwrites and len(at_work) > 1:
                continue
            met = [run for run in at_work if run.started_at < left_at]
            was_read = any(
                run.status is RunStatus.SUCCEEDED and run.started_at > each.file.modified for run in met
            )
            is_late = evidence.now >= left_at + grace
            is_over = is_late or evidence.had_chance(left_at)
            if was_read or (not each.is_rewritten and (met or evidence.runs is None)):
                is_due = is_late or (not evidence.writing and (was_read or is_over))
                (due if is_due else suspect).append(each)
            elif not is_over:
                withdrawn.append(each)
        return due, suspect, withdrawn

    def _gone(self) -> Iterator[tuple[Awaited, datetime]]:
        listed = {file.path: file.modified for file in self._files.listed}
        for each in self._before.awaited:
            modified = listed.get(each.file.path)
            if modified != each.file.modified:
                left_at = each.left_at or modified or self._evidence.now
                is_rewritten = each.is_rewritten if each.left_at else modified is not None
                yield replace(each, left_at=left_at, is_rewritten=is_rewritten), left_at

    def never_arrived(self, gone: Sequence[Awaited]) -> Iterator[Loss]:
        if not gone:
            return
        comparison, row_key = self._comparison, self._comparison.row_key
        keys = {row_key(row.key) for each in gone for row in each.loss.rows}
        source, copies = comparison.on_both(lambda side: side.lookup(self._buckets, keys))
        lost, unsampled = defaultdict[Kind, list[Awaited]](list), list[Awaited]()
        for each in gone:
            if self._may_be_undone(each):
                continue
            kind, sample = each.loss.kind, each.loss.rows
            left = [row for row in sample if row_key(row.key) not in source]
            rows = tuple(
                row for row in left if self._is_as_it_was(kind, row, copies.get(row_key(row.key), []))
            )
            is_telling = len(rows) == len(sample) >= (_TELLING_SAMPLE if kind is Kind.ROWS_MISSING else 1)
            if rows:
                loss = replace(each.loss, rows=rows, untraced=each.loss.untraced * is_telling)
                lost[kind].append(replace(each, loss=loss))
            elif left and self._is_cut_short(each, copies.get(row_key(left[0].key), [])):
                lost[Kind.VALUES_ALTERED].append(each)
            if kind is Kind.ROWS_MISSING and len(left) == len(sample):
                unsampled.append(each)
        missing = lost[Kind.ROWS_MISSING]
        if uncounted := self._shortfall(unsampled, sum(each.loss.size for each in missing)):
            paths = {each.file.path for each in missing}
            larger = [each for each in unsampled if each.loss.untraced]
            suspects = [each for each in larger if each.file.path in paths or not each.loss.rows] or larger
            missing += (
                replace(each, loss=replace(each.loss, rows=(), untraced=0 if place else uncounted))
                for place, each in enumerate(suspects)
            )
        yield from (self._as_one(kind, own) for kind, own in lost.items() if own)

    def _may_be_undone(self, gone: Awaited) -> bool:
        """Without a watermark, a file that no look saw may have brought the old values back."""
        if gone.loss.kind is not Kind.VALUES_ALTERED or self._comparison.watermark:
            return False
        return self._rows - gone.held > self._rows_seen_coming

    @cached_property
    def _rows_seen_coming(self) -> int:
        missing = (each.loss for each in self._before.awaited if each.loss.kind is Kind.ROWS_MISSING)
        return sum(loss.size for loss in missing) + self._turnover.fresh_rows()

    def _as_one(self, kind: Kind, lost: Sequence[Awaited]) -> Loss:
        return Loss(
            kind,
            min(each.loss.since for each in lost),
            self._evidence.now,
            Cause.LEFT_OUT.value,
            tuple(row._replace(gone=True) for each in lost for row in each.loss.rows),
            untraced=sum(each.loss.untraced for each in lost),
            terms=self._comparison.spec.terms,
            files=tuple(sorted({each.file.path for each in lost})[:KEYS_SHOWN]),
            is_sample=True,
        )

    def _shortfall(self, gone: Sequence[Awaited], known: int) -> int:
        """What the destination has failed to gain of the rows that were not remembered."""
        unnamed = sum(each.loss.untraced for each in gone)
        if not unnamed or self._comparison.window or (not self._overwrites and self._absent_witnesses()):
            return 0
        due = defaultdict[tuple[datetime, int], int](int)
        for each in gone:
            due[each.loss.since, 0 if self._overwrites else each.held] += each.loss.size
        expected = max(held + rows for (_, held), rows in due.items())
        return min(max(expected - self._rows - known, 0), unnamed)

    def _is_as_it_was(self, kind: Kind, row: LostRow, copies: list[Row]) -> bool:
        if kind is Kind.ROWS_MISSING:
            return copies_in(copies) < max(row.needs, 1) if self._comparison.keyless else not copies
        if row.versions:
            return len(copies) <= row.versions
        if kind is Kind.ROWS_STALE or not copies:
            return not copies or newest(copies)[WATERMARK] == row.copied
        values = newest(copies)[KEY + len(row.key) :]
        return Difference(kind, row.key, version=values).identity == row.identity

    def _is_cut_short(self, gone: Awaited, copies: list[Row]) -> bool:
        """Under `format: binary`, a file's one value is its size."""
        is_binary = self._comparison.source_table.primary_key and not gone.is_rewritten
        return bool(is_binary and copies) and newest(copies)[KEY + 1 :] not in ((), (gone.file.size,))

    def vanished(self) -> Iterator[Loss]:
        """Only a destination that has lost most of its rows. A smaller loss looks like its own retention."""
        before, comparison, rows, now = self._before, self._comparison, self._rows, self._evidence.now
        if not self._turnover.landing.turns_over or comparison.window or 2 * rows >= before.copied:
            return
        if self._overwrites and (rows or not before.has_extra_rows):
            return
        still_listed = before.rows if self._turnover.keeps_old_files else 0
        if (count := before.copied - max(rows, still_listed)) <= 0:
            return
        absent = self._absent_witnesses()
        shown = comparison.source.lookup(self._buckets, [comparison.row_key(row.key) for row in absent])
        named = tuple(row for row in absent if comparison.row_key(row.key) not in shown)
        rest, terms = max(count - len(named), 0), comparison.spec.terms
        yield Loss(Kind.ROWS_MISSING, now, now, Cause.VANISHED.value, named, 0, rest, terms, is_sample=True)

    def _absent_witnesses(self) -> list[LostRow]:
        held = self._comparison.destination.lookup(self._buckets, self._before.witnesses)
        number = (1,) if self._comparison.keyless else ()
        keys = [key + number for key in self._before.witnesses if key not in held]
        return [LostRow(key, Difference(Kind.ROWS_MISSING, key).acceptance, gone=True) for key in keys]

    def less_restored(self, losses: Sequence[Loss], gained: int) -> Iterator[Loss]:
        """Rows without a name come back by their number: with the named ones, or in just that number."""
        counted = [x for x in losses if x.is_sample and x.untraced and x.kind is Kind.ROWS_MISSING]
        paths = {path for loss in counted for path in loss.files}
        spare = gained - self._of_other_files(paths) if counted and gained > 0 else 0
        is_exact = spare == sum(loss.size for loss in counted)
        for loss in losses:
            if loss in counted:
                back = self._back(loss)
                if self._overwrites and self._evidence.had_chance(loss.proved_at):
                    restored = loss.untraced
                elif self._comparison.window:
                    restored = loss.untraced * (back == len(loss.rows) > 0)
                elif back or (not loss.rows and (is_exact or spare == loss.untraced)):
                    restored = min(max(spare - back, 0), loss.untraced)
                else:
                    restored = 0
                spare -= back + restored
                loss = replace(loss, untraced=loss.untraced - restored)
            yield loss

    def _back(self, loss: Loss) -> int:
        row_key = self._comparison.row_key
        copies = self._comparison.destination.lookup(self._buckets, {row_key(row.key) for row in loss.rows})
        return sum(not self._is_as_it_was(loss.kind, r, copies.get(row_key(r.key), [])) for r in loss.rows)

    def _of_other_files(self, paths: set[str]) -> int:
        """The rows that a run may have brought from those."""
        before, evidence = self._before, self._evidence
        if evidence.runs is not None and not (before.at and evidence.at_work_since(before.at)):
            return 0
        others = (each for each in before.awaited if each.file.path not in paths and not each.left_at)
        awaited = sum(each.loss.size for each in others if each.loss.kind is Kind.ROWS_MISSING)
        return awaited + self._turnover.fresh_rows(
            lambda file: (
                file.path not in paths and (evidence.runs is None or evidence.had_chance(file.modified))
            )
        )
