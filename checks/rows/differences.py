"""How one key's rows differ between the two sides. This decides; a digest only says where to look."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from checks.findings import Key, Kind, Unreadable
from checks.rows.comparison import Comparison
from checks.rows.equality import equal
from checks.tables import COPIES, KEY, WATERMARK, Row, Versions

# A fingerprint's first letter tells its kind.
LETTERS = {
    Kind.ROWS_MISSING: "m",
    Kind.ROWS_STALE: "s",
    Kind.ROWS_DUPLICATED: "d",
    Kind.VALUES_ALTERED: "v",
    Kind.ROWS_EXTRA: "x",
}
_KEY_PRINT_BYTES = 6


class Difference(NamedTuple):
    kind: Kind
    key: Key
    watermark: int | None = None  # The source's.
    copied: int | None = None  # The destination's.
    rows: int = 1
    columns: tuple[str, ...] = ()
    values: Row = ()  # The source's, where they differ.
    version: Row = ()  # What makes it another difference of the same key.
    proof: str | None = None
    cause: str | None = None  # Where its proof tells that, and its watermark does not.
    needs: int = 0  # Of a whole row: it has arrived once the destination has this many copies.
    file: int | None = None  # The place of the source file that holds it.

    @property
    def fingerprint(self) -> str:
        """The same on a later pass only if the source row has not changed since."""
        return LETTERS[self.kind] + _digest((self.key, self.watermark, self.rows, self.values), 6)

    @property
    def identity(self) -> str:
        """What proofs go by. It stays while the copy does, however often the source's row changes."""
        version = _digest(self.version, 2) if self.version else ""
        return LETTERS[self.kind] + self.row_print + version

    @property
    def row_print(self) -> str:
        """Of equal whole rows, the one that waited has arrived when so many have, whatever has come since."""
        return key_print((*self.key[:-1], self.needs) if self.needs else self.key)

    @property
    def acceptance(self) -> str:
        """What `accept` goes by. An absent key stays accepted; any other row only as it is now."""
        is_absent = self.kind is Kind.ROWS_MISSING
        return LETTERS[self.kind] + key_print(self.key) if is_absent else self.fingerprint


def key_print(key: Key) -> str:
    """The part of an identity after its letter."""
    return _digest(key, _KEY_PRINT_BYTES)


def key_print_in(identity: str) -> str:
    return identity[1 : 1 + 2 * _KEY_PRINT_BYTES]


def _digest(value: object, size: int) -> str:
    return blake2b(repr(value).encode(errors="replace"), digest_size=size).hexdigest()


def key_fault(comparison: Comparison, fault: str) -> Unreadable:
    names = ", ".join(part.name for part in comparison.key)
    return Unreadable(
        f"The key ({names}) {fault} at the source, so rows cannot be matched by it.",
        "Set `key` to columns that are unique together, or leave it out to compare whole rows.",
    )


def differences(
    comparison: Comparison, key: Key, source: Sequence[Row], copies: Sequence[Row]
) -> list[Difference]:
    if comparison.keyless:
        return _in_copies(comparison, key, source, copies)
    if len(source) > 1:
        raise key_fault(comparison, "is not unique")
    if not copies:
        return [Difference(Kind.ROWS_MISSING, key, row[WATERMARK]) for row in source]
    if not source and None in key:  # Rows that landed without their key are no copies of one another.
        return [Difference(Kind.ROWS_EXTRA, key, copied=newest(copies)[WATERMARK], rows=len(copies))]
    copy, repeats = copies[0], 0
    if len(copies) > 1:
        copy, repeats = newest(copies), surplus(comparison.versions, copies)
    found = [Difference(Kind.ROWS_DUPLICATED, key, copied=copy[WATERMARK], rows=repeats)] if repeats else []
    if not source:
        return [*found, Difference(Kind.ROWS_EXTRA, key, copied=copy[WATERMARK])]
    row, first = source[0], KEY + len(key)
    if comparison.watermark and not equal(comparison.watermark, row[WATERMARK], copy[WATERMARK]):
        version = (copy[WATERMARK],)
        return [*found, Difference(Kind.ROWS_STALE, key, row[WATERMARK], copy[WATERMARK], version=version)]
    paired = zip(comparison.values, row[first:], copy[first:], strict=True)
    if altered := tuple(pair.name for pair, left, right in paired if not equal(pair, left, right)):
        found.append(
            Difference(
                Kind.VALUES_ALTERED,
                key,
                row[WATERMARK],
                copy[WATERMARK],
                1,
                altered,
                row[first:],
                copy[first:],
            )
        )
    return found


def _in_copies(
    comparison: Comparison, key: Key, source: Sequence[Row], copies: Sequence[Row]
) -> list[Difference]:
    """Each missing copy of a whole row is a difference of its own, with its own proof and acceptance."""
    due, held = copies_in(source), copies_in(copies)
    if due > held:
        stamp = source[0][WATERMARK]
        return [Difference(Kind.ROWS_MISSING, (*key, n + 1), stamp, needs=due - n) for n in range(due - held)]
    if due == held or (due and comparison.versions is Versions.SNAPSHOTS):
        return []
    kind = Kind.ROWS_DUPLICATED if due else Kind.ROWS_EXTRA
    rows = 1 if comparison.versions is Versions.SNAPSHOTS else held - due
    return [Difference(kind, key, copied=copies[0][WATERMARK], rows=rows)]


def copies_in(rows: Sequence[Row]) -> int:
    """Of a whole row."""
    return sum(row[COPIES] for row in rows)


def newest(copies: Sequence[Row]) -> Row:
    if len(copies) == 1:
        return copies[0]
    return max(copies, key=lambda row: (row[WATERMARK] is not None, row[WATERMARK] or 0))


def surplus(versions: Versions, copies: Sequence[Row]) -> int:
    if versions is Versions.BY_WATERMARK:
        return len(copies) - len({row[WATERMARK] for row in copies})
    return len(copies) - 1 if versions is Versions.ALL_SURPLUS else 0
