"""Where some rows lie, in bounded memory, and the conditions that select them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from checks.columns import Family
from checks.findings import Key, Kind
from checks.rows.differences import Difference
from checks.tables import Field, Form
from copywatch.engines.sql.script import Script, is_cut
from copywatch.repair.conditions import negated

FEW_KEYS = 200
KEYS_A_STATEMENT = 1_000
KEYS_HELD = 25_000
_KEYS_LISTED = 5_000  # In one statement. Some planners give up on some tens of thousands.
_SHORTEST_RANGE = 4


@dataclass
class Span:
    lowest: int | None = None
    highest: int | None = None
    has_null: bool = False

    def add(self, value: int | str | None) -> None:
        if isinstance(value, int):
            self.lowest = value if self.lowest is None else min(self.lowest, value)
            self.highest = value if self.highest is None else max(self.highest, value)
        self.has_null |= value is None

    def holds(self, value: int | str | None) -> bool:
        if not isinstance(value, int):
            return value is not None or self.has_null
        return self.lowest is not None and self.highest is not None and self.lowest <= value <= self.highest

    def test(self, sql: Script, column: Field) -> str:
        null = sql.is_null(column)
        if self.lowest is None or self.highest is None:
            return null
        within = f"{sql.at_least(column, self.lowest)} AND {sql.at_most(column, self.highest)}"
        return f"({within}\n    OR {null})" if self.has_null else within


@dataclass
class Bounds:
    count: int = 0
    keys: list[Key] = field(default_factory=list)  # The first KEYS_HELD.
    first_part: Span = field(default_factory=Span)
    watermarks: Span = field(default_factory=Span)  # The source's.
    copied: Span = field(default_factory=Span)  # The destination's.
    back_dated: Span = field(default_factory=Span)  # Those of the destination's that are above the source's.

    @classmethod
    def of(cls, differences: Iterable[Difference]) -> "Bounds":
        bounds = cls()
        for found in differences:
            bounds.count += 1
            if bounds.count <= KEYS_HELD:
                bounds.keys.append(found.key)
            bounds.first_part.add(found.key[0])
            bounds.watermarks.add(found.watermark)
            bounds.copied.add(found.copied)
            copied = found.copied if found.kind is Kind.ROWS_STALE else None
            if copied is not None and (found.watermark is None or found.watermark < copied):
                bounds.back_dated.add(copied)
        return bounds

    def could_select(self, other: Difference) -> bool:
        """Whether the span of the source's watermarks may hold it. A duplicate's is not known."""
        return other.kind is Kind.ROWS_DUPLICATED or self.watermarks.holds(other.watermark)

    def sparing(self, sql: Script, key: Sequence[Field], others: Iterable[Key]) -> tuple[list[str], int]:
        """Tests that select none of the other keys, and how many of these rows they reach."""
        own = set(self.keys)
        near = (each for each in others if not _is_number(key[0]) or self.first_part.holds(each[0]))
        spared = list(islice((each for each in near if each not in own), _KEYS_LISTED + 1))
        if not spared:
            return self.key_tests(sql, key), self.count
        if self.count > _KEYS_LISTED >= len(spared):
            return [*self.key_tests(sql, key), *excluding(sql, key, spared)], self.count
        return self.by_name(sql, key)

    def by_name(self, sql: Script, key: Sequence[Field]) -> tuple[list[str], int]:
        """A test that selects only these rows, and how many of them."""
        keys = self.keys[:_KEYS_LISTED]
        return [any_of(list(key_lists(sql, key, keys, FEW_KEYS, exact=True)))], len(keys)

    def remainder(self, reached: int) -> str:
        rest = f" It takes the first {reached:,} of {self.count:,} keys: repair again for the next."
        return rest if reached < self.count else ""

    def key_tests(self, sql: Script, key: Sequence[Field]) -> list[str]:
        """The keys where they are few, else their range. Text has none, as engines sort it differently."""
        if self.count <= KEYS_HELD and len(lists := list(key_lists(sql, key, self.keys, FEW_KEYS))) == 1:
            return lists
        return [self.first_part.test(sql, key[0])] if _is_number(key[0]) else []


def excluding(sql: Script, key: Sequence[Field], keys: Iterable[Key]) -> list[str]:
    tests = key_lists(sql, key, keys, FEW_KEYS, exact=True)
    return [negated(test) if any(part.column.nullable for part in key) else f"NOT ({test})" for test in tests]


def key_test(sql: Script, key: Sequence[Field], values: Key, exact: bool) -> str:
    equals = sql.is_exactly if exact else sql.equals
    return " AND ".join(
        f"{sql.name(part.column.name)} IS NULL" if value is None else equals(part, value)
        for part, value in zip(key, values, strict=True)
    )


def key_lists(
    sql: Script, key: Sequence[Field], keys: Iterable[Key], size: int, exact: bool = False
) -> Iterator[str]:
    """Conditions with at most `size` keys or ranges each. Unless `exact`, a collation may match more."""
    whole = sorted(set(keys), key=_order)
    if len(key) > 1 or is_cut(key[0]) or (exact and sql.is_loose(key[0])) or (None,) in whole:
        tests = [key_test(sql, key, each, exact) for each in whole]
        for start in range(0, len(tests), size):
            yield any_of(tests[start : start + size])
        return
    runs = _runs([part for (part,) in whole if part is not None], _is_number(key[0]))
    for start in range(0, len(runs), size):
        batch, term = runs[start : start + size], sql.term(key[0])
        tests = [f"{term} BETWEEN {run[0]} AND {run[-1]}" for run in batch if len(run) > 1]
        if singles := [run[0] for run in batch if len(run) == 1]:
            tests.append(sql.among(key[0], singles))
        yield any_of(tests)


def _order(key: Key) -> list[tuple[bool, bool, int | str | None]]:
    return [(part is not None, isinstance(part, str), part) for part in key]


def _runs(values: Sequence[int | str], are_numbers: bool) -> list[list[int | str]]:
    """Whole numbers that follow one another go together."""
    runs: list[list[int | str]] = []
    for value in values:
        if are_numbers and runs and isinstance(value, int) and runs[-1][-1] == value - 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    return [part for run in runs for part in ([run] if len(run) >= _SHORTEST_RANGE else [[v] for v in run])]


def any_of(tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else "(" + "\n    OR ".join(tests) + ")"


def _is_number(part: Field) -> bool:
    return part.form is Form.INTEGER and part.column.type.family in (Family.INTEGER, Family.DECIMAL)
