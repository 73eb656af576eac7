"""A loss closes only on evidence: each lost row is looked up until it is seen at the destination."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from checks.columns import find_column
from checks.display_values import unshown
from checks.findings import Finding, Key, Kind
from checks.jobs import Write
from checks.pairing import key_pairs, pair
from checks.rows.calibration import calibrated, has_times
from checks.rows.cause_words import Cause
from checks.rows.comparison import Comparison, Side, by_key
from checks.rows.differences import LETTERS, Difference, copies_in, differences, newest
from checks.rows.ledger import Ledger, Loss, LostRow
from checks.rows.letter_case import matched_in_any_case
from checks.rows.proof import Basis, Proof
from checks.rows.recipe import digest_of, is_recipe, recipe
from checks.rows.values import with_values
from checks.tables import KEY, WATERMARK, Buckets, Field, FileSet, Form, Row, Value, View

NAMED = 10_000
_KEY_BYTES = 250_000  # A stored record is bounded, and a key can be long.
SURPLUS = (Kind.ROWS_DUPLICATED, Kind.ROWS_EXTRA)
Slot = tuple[Key, Kind | None]


def slot(kind: Kind, key: Key) -> Slot:
    """A row that is absent, out of date or altered is one loss, whichever of those it is now."""
    return key, kind if kind in SURPLUS else None


@dataclass
class FollowUp:
    """What became of the rows that earlier looks proved lost."""

    losses: list[Loss] = field(default_factory=list)
    lost: list[tuple[Difference, Basis]] = field(default_factory=list)
    accepted: list[Difference] = field(default_factory=list)
    accepted_prints: set[str] = field(default_factory=set)
    slots: set[Slot] = field(default_factory=set)
    declared: bool = False  # Some were let go because of the config.


def follow_up(
    comparison: Comparison, ledger: Ledger, accepted: frozenset[str], proof: Proof, *, is_drained: bool
) -> FollowUp:
    """`is_drained`: the source has far fewer rows than the destination, as while it is filled anew."""
    found = FollowUp()
    if not ledger.losses:
        return found
    comparison = replace(comparison, part=None, after=None)
    same_watermark = ledger.watermark == watermark_basis(comparison)
    if not comparison.values and (
        not same_watermark or any(x.kind is Kind.VALUES_ALTERED for x in ledger.losses)
    ):
        comparison = calibrated_values(comparison)
    losses = _rekeyed(comparison, ledger)
    keys = {comparison.row_key(row.key) for loss in losses for row in loss.rows}
    buckets, side = Buckets(native=comparison.native), comparison.source
    copies = comparison.destination.lookup(buckets, keys)
    source = replace(side, always=side.view.where).lookup(buckets, keys)
    source, copies = matched_in_any_case(comparison, source, copies)
    aged_out = side.lookup(buckets, keys - source.keys()) if comparison.window else {}
    successors = _successors(comparison, keys - source.keys())
    for loss in losses:
        rows = []
        for row in loss.rows:
            key = comparison.row_key(row.key)
            row = row if same_watermark else row._replace(watermark=None, copied=None)
            trace = _Trace(
                comparison,
                loss,
                row,
                source.get(key, []),
                copies.get(key, []),
                key in aged_out,
                is_drained,
                successors.get(key),
            )
            if kept := _judged(trace, found, accepted, proof):
                rows.append(kept)
        if rows or (loss.untraced and (loss.kind is Kind.ROWS_MISSING or not loss.is_sample)):
            is_visible = not any(row.gone for row in rows)
            terms = comparison.spec.terms if is_visible else loss.terms
            found.losses.append(replace(loss, rows=tuple(rows), terms=terms))
    if proof.origins:
        files = proof.origins.traced(each for each, _ in found.lost)
        found.lost = [(each._replace(file=files.get(each.key)), basis) for each, basis in found.lost]
    return found


def _successors(comparison: Comparison, gone: set[Key]) -> dict[Key, Row]:
    """An update gives a whole row another digest. This is the only row at its place, once that is copied."""
    if not (gone and comparison.has_places):
        return {}
    view = comparison.source.view
    by_place = replace(view, key=view.key[:1], values=view.key[1:])
    placed = by_key(comparison.source_table.lookup(by_place, Buckets(), {key[:1] for key in gone}), 1)
    alone = {place: rows[0] for place, rows in placed.items() if len(rows) == 1}
    copied = comparison.destination.lookup(Buckets(), [row[KEY:] for row in alone.values()])
    return {key: row for key in gone if (row := alone.get(key[:1])) and row[KEY:] in copied}


def watermark_basis(comparison: Comparison) -> str | None:
    watermark = comparison.watermark
    return f"{watermark.name} {watermark.form.name}" if watermark else None


def named(lost: Iterable[Difference], others: Iterable[Loss]) -> tuple[LostRow, ...]:
    """As many as there is room for."""
    taken = [row.key for loss in others for row in loss.rows]
    rows, size = list[LostRow](), sum(len(repr(key)) for key in taken)
    for each in lost:
        size += len(repr(each.key))
        if len(taken) + len(rows) >= NAMED or size > _KEY_BYTES:
            break
        identity = each.identity if each.kind is Kind.VALUES_ALTERED else None
        row = LostRow(each.key, each.acceptance, each.watermark, each.copied, identity, each.cause)
        rows.append(row._replace(needs=each.needs))
    return tuple(rows)


def from_findings(comparison: Comparison, findings: Iterable[Finding], now: datetime) -> Iterator[Loss]:
    """For an incident of which the ledger has no keys. A finding names its first ones."""
    fields = comparison.source.view.key
    for finding in findings:
        if finding.kind in LETTERS and finding.evidence.get("key") == [part.name for part in comparison.key]:
            keys = (tuple(map(_typed, fields, map(unshown, fields, key))) for key in finding.keys)
            rows = tuple(LostRow(key, Difference(finding.kind, key).acceptance) for key in keys)
            yield Loss(
                finding.kind,
                finding.since or now,
                now,
                None,
                rows,
                (finding.count or 0) - len(rows),
                terms=comparison.spec.terms,
            )


@dataclass(frozen=True)
class _Trace:
    comparison: Comparison
    loss: Loss
    row: LostRow
    source: Sequence[Row]
    copies: Sequence[Row]
    aged_out: bool  # The source has it, outside the window.
    is_drained: bool
    successor: Row | None = None

    def difference(self) -> Difference | None:
        """None once the row is mended."""
        if self.comparison.keyless:
            return self._of_whole_row()
        kind, row = self.loss.kind, self.row
        if row.versions and self.copies:
            cause = None if self.source else Cause.GONE_AT_SOURCE
            return Difference(kind, row.key, cause=cause) if len(self.copies) <= row.versions else None
        found = differences(self.comparison, row.key, self.source, self.copies)
        if kind in SURPLUS:
            return next((each for each in found if each.kind is kind), None)
        present = next((each for each in found if each.kind not in SURPLUS), None)
        if self.copies and self._has_arrived(present):
            return None
        if self.source:
            return present
        kind = kind if self.copies else Kind.ROWS_MISSING
        return Difference(kind, row.key, row.watermark, row.copied, cause=Cause.GONE_AT_SOURCE)

    @property
    def is_outside_window(self) -> bool:
        """Once the source has purged it too, only its watermark can tell."""
        window, watermark, stamp = self.comparison.window, self.comparison.watermark, self.row.watermark
        if self.aged_out or not (window and watermark and window[0].field.column == watermark.source.column):
            return self.aged_out
        return stamp is not None and window[0].above is not None and stamp <= window[0].above

    def other_values(self) -> tuple[str, ...]:
        """The columns that differ, whatever the watermarks."""
        unstamped = replace(self.comparison, watermark=None)
        found = differences(unstamped, self.row.key, self.source, self.copies)
        return tuple(column for each in found for column in each.columns)

    def _of_whole_row(self) -> Difference | None:
        kind, row = self.loss.kind, self.row
        due, held = copies_in(self.source), copies_in(self.copies)
        if kind in SURPLUS:
            found = differences(self.comparison, row.key, self.source, self.copies) if held > due else []
            return found[0]._replace(kind=kind) if found else None
        number = int(row.key[-1] or 0)
        if number <= due - held:
            return Difference(Kind.ROWS_MISSING, row.key, self.source[0][WATERMARK], needs=due - number + 1)
        stamp = self.successor[WATERMARK] if self.successor else None
        is_updated = self.successor and (row.watermark is None or (stamp or row.watermark) > row.watermark)
        if held >= max(row.needs, 1) or is_updated:
            return None
        return Difference(
            Kind.ROWS_MISSING, row.key, row.watermark, cause=Cause.GONE_AT_SOURCE, needs=row.needs
        )

    def _has_arrived(self, present: Difference | None) -> bool:
        """The row may differ again, because the source has moved on since."""
        row, stamp, watermark = self.row, newest(self.copies)[WATERMARK], self.comparison.watermark
        if watermark and row.watermark is not None:
            return stamp not in (None, row.copied) and stamp > row.watermark - watermark.tolerance
        if row.identity and present and not watermark:
            return present.identity != row.identity and present.acceptance not in (row.acceptance, row.alias)
        return self.loss.kind is Kind.ROWS_MISSING


def _judged(trace: _Trace, found: FollowUp, accepted: frozenset[str], proof: Proof) -> LostRow | None:
    row, loss, spec = trace.row, trace.loss, trace.comparison.spec
    difference, edited = trace.difference(), loss.terms != spec.terms
    if difference is None:
        found.declared |= (
            edited and loss.kind in (*SURPLUS, Kind.VALUES_ALTERED) and row.acceptance not in accepted
        )
        return None
    gone = difference.cause == Cause.GONE_AT_SOURCE
    if difference.acceptance in accepted:  # As it is now, which may not be as it was lost.
        row = row._replace(acceptance=difference.acceptance)
    if row.acceptance in accepted:
        is_the_same = (
            gone
            or loss.kind is Kind.ROWS_MISSING
            or difference.acceptance in (row.acceptance, row.alias)
            or (edited and difference.kind is loss.kind)
        )
        if not is_the_same or (gone and not row.gone and not edited):
            return None
        found.slots.add(slot(loss.kind, row.key))
        found.accepted.append(difference)
        found.accepted_prints.add(row.acceptance)
        return row._replace(gone=gone, alias=difference.acceptance if edited else row.alias)
    if gone and row.cause == Cause.OLDEST_PURGED and trace.is_outside_window:
        found.declared = True
        return None
    if gone and not edited and _follows_source(trace, proof):
        return None
    stamp, mark = difference.watermark, proof.mark
    if stamp is not None and stamp != row.watermark:
        moved = row.moved if row.moved and row.moved[0] == stamp else (stamp, proof.evidence.now)
        is_lost_again = moved[1] + spec.grace <= proof.evidence.now or (
            proof.evidence.had_chance(moved[1]) and not trace.comparison.by_day
        )
        lost_again = row._replace(watermark=stamp, copied=difference.copied, moved=None)
        row = lost_again if is_lost_again else row._replace(moved=moved)
    has_moved_on = stamp is not None and stamp != row.watermark and (mark is None or stamp > mark)
    row = row._replace(gone=gone, acceptance=row.acceptance if gone else difference.acceptance)
    row = row._replace(needs=difference.needs)
    found.slots.add(slot(loss.kind, row.key))
    difference = difference._replace(proof=loss.proof, cause=difference.cause or row.cause)
    if has_moved_on:  # The next run should take it, and a repair that did would lift W past the job.
        difference = difference._replace(watermark=stamp if row.watermark is None else row.watermark)
        if loss.kind is Kind.VALUES_ALTERED and (columns := trace.other_values()):
            difference = difference._replace(kind=loss.kind, columns=columns)
    if gone or has_moved_on:  # `accept` takes it as it is told.
        row = row._replace(acceptance=difference.acceptance)
    found.lost.append((difference, Basis.OUT_OF_REACH if gone or has_moved_on else Basis.EARLIER))
    return row


def _follows_source(trace: _Trace, proof: Proof) -> bool:
    """Whether the destination is meant to lack a row that the source no longer shows."""
    spec, files = trace.comparison.spec, trace.comparison.source_table.files
    if trace.comparison.has_unread_files:
        return False
    if spec.write is not Write.OVERWRITE:
        return spec.mirrors_deletes and not (trace.aged_out or trace.is_drained)
    if files and (not files.listed or (proof.evidence.runs and _are_moved(trace.loss, files))):
        return proof.evidence.had_chance(trace.loss.proved_at)  # Only the next load tells.
    return not trace.is_drained


def _are_moved(loss: Loss, files: FileSet) -> bool:
    return loss.is_sample or (bool(loss.files) and all(file.path not in loss.files for file in files.listed))


def calibrated_values(comparison: Comparison) -> Comparison:
    comparison = with_values(comparison)[0]
    return calibrated(comparison) if has_times(comparison) else comparison


def _rekeyed(comparison: Comparison, ledger: Ledger) -> Sequence[Loss]:
    """The losses under the present key. After an edit of `key`, the source tells each row's new one."""
    key = comparison.source.view.key
    basis = key_basis(comparison)
    if ledger.key == basis:
        return ledger.losses
    new: dict[Key, Key] = {}
    names, forms = zip(*(part.rsplit(" ", 1) for part in ledger.key), strict=True)
    columns = [find_column(name, comparison.source_table.columns) for name in names]
    stored = {row.key for loss in ledger.losses for row in loss.rows}
    if is_recipe(ledger.key):
        new = _from_digests(comparison, digest_of(ledger.key, comparison), stored)
    elif list(names) == [part.name for part in comparison.key]:  # Only its type has changed.
        with suppress(ValueError):
            new = {each: tuple(map(_typed, key, each)) for each in stored}
    elif all(columns):
        old = tuple(
            pair(column, column, Form[form]).source
            for column, form in zip(columns, forms, strict=True)
            if column
        )
        new = new_keys(comparison.source, old, stored)
        surplus = {row.key for loss in ledger.losses if loss.kind in SURPLUS for row in loss.rows}
        new |= _from_destination(comparison, names, surplus - new.keys())

    def moved(loss: Loss, row: LostRow) -> LostRow:
        is_numbered = comparison.keyless and loss.kind not in SURPLUS
        number = row.key[-1:] if is_recipe(ledger.key) else (1,)
        return row._replace(key=new[row.key] + (number if is_numbered else ()))

    return [
        replace(
            loss,
            rows=tuple(moved(loss, row) for row in loss.rows if row.key in new),
            untraced=loss.untraced + sum(row.key not in new for row in loss.rows if loss.kind not in SURPLUS),
            is_sample=loss.is_sample and loss.kind is Kind.ROWS_MISSING,
        )
        for loss in ledger.losses
    ]


def new_keys(side: Side, old: tuple[Field, ...], stored: Collection[Key]) -> dict[Key, Key]:
    """For each of these keys by the `old` fields that the side has, the same row's present key."""
    rows = by_key(side.table.lookup(View(old, values=side.view.key), Buckets(), stored), len(old))
    return {key: row[KEY + len(old) :] for key, (row, *_) in rows.items()}


def _from_destination(comparison: Comparison, names: Sequence[str], stored: set[Key]) -> dict[Key, Key]:
    """For rows that the source no longer has."""
    if not stored:
        return {}
    columns = comparison.source_table.columns, comparison.destination_table.columns
    old = key_pairs(replace(comparison.spec, key=tuple(names)), names, *columns)
    return new_keys(comparison.destination, tuple(part.destination for part in old), stored)


def _from_digests(comparison: Comparison, old: tuple[Field, ...], stored: set[Key]) -> dict[Key, Key]:
    view = View(old, values=comparison.source.view.key)
    rows = comparison.source_table.lookup(view, Buckets(), {key[: len(old)] for key in stored}) if old else []
    new = {row[KEY : KEY + len(old)]: row[KEY + len(old) :] for row in rows}
    return {key: new[key[: len(old)]] for key in stored if key[: len(old)] in new}


def key_basis(comparison: Comparison) -> tuple[str, ...]:
    if comparison.keyless:
        return recipe(comparison)
    return tuple(f"{part.name} {part.form.name}" for part in comparison.key)


def _typed(part: Field, value: Value) -> Value:
    return None if value is None else int(value) if part.form.is_integer else str(value)
