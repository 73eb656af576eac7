"""Mends a table without a key. Rows are named by their values, and equal ones are counted."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

from checks.columns import Column, Family
from checks.display_values import shown_key
from checks.findings import Key, Kind
from checks.pairing import Pair, pair
from checks.rows.comparison import Comparison, Side, by_key
from checks.rows.differences import Difference, copies_in
from checks.tables import KEY, Buckets, Field, Row, View
from copywatch.engines.sql.layout import bracketed, listed, where_clause
from copywatch.engines.sql.script import Script
from copywatch.repair.backfill import copied_columns, loading_steps, renamed_columns, staging_steps
from copywatch.repair.bounds import Bounds, any_of, key_test
from copywatch.repair.conditions import spelt
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.plan import IN_THE_CONFIG, Step, step_at

_ROWS_LISTED = 500  # In one plan. Each takes a test of all its columns.
_ROWS_A_LOOKUP = 20_000
_WITHOUT_EQUALITY = ("xml", "json", "ntext", "image")
_ONCE = "Load it only once: equal rows cannot be told apart."


def whole_row_steps(diagnosis: Diagnosis, comparison: Comparison, *, fetch: bool) -> Iterator[Step]:
    if altered := diagnosis.of_kind(Kind.VALUES_ALTERED):
        why = "Without a key no statement can correct a row, so empty the table before you copy again."
        yield Step(IN_THE_CONFIG, f"{altered[0].advice} {why}")
        return
    if surplus := _counted(comparison, diagnosis.proved([Kind.ROWS_DUPLICATED, Kind.ROWS_EXTRA])):
        yield from _removing_steps(diagnosis, comparison, list(surplus))
    if fetch and (missing := _counted(comparison, diagnosis.proved([Kind.ROWS_MISSING]))):
        yield from _staging_steps(diagnosis, comparison, missing)
        yield _adding_step(diagnosis, comparison)


def affected_rows(diagnosis: Diagnosis, comparison: Comparison) -> Iterator[Key]:
    """A line for each missing copy, and one for each row of which the destination has too many."""
    pairs = in_table_order(comparison)
    sides = (
        (comparison.source, [Kind.ROWS_MISSING], [each.source.column for each in pairs]),
        (
            comparison.destination,
            [Kind.ROWS_DUPLICATED, Kind.ROWS_EXTRA],
            [each.destination.column for each in pairs],
        ),
    )
    for side, kinds, columns in sides:
        fields, found = [as_stored(column) for column in columns], diagnosis.proved(kinds)
        while counts := _counted(comparison, islice(found, _ROWS_A_LOOKUP)):
            for key, rows in values_of(side, fields, counts).items():
                yield from (shown_key(fields, row) for row in rows[: counts[key]])


def in_table_order(comparison: Comparison) -> list[Pair]:
    names = [column.name for column in comparison.source_table.columns]
    return sorted(comparison.digested, key=lambda each: names.index(each.name))


def as_stored(column: Column) -> Field:
    return pair(column, column).source


def testable(comparison: Comparison, side: str) -> list[Field]:
    """The compared columns that SQL can hold against a value, as that side stores them."""
    columns: Iterable[Column] = (getattr(each, side).column for each in comparison.digested)
    return [
        as_stored(column)
        for column in columns
        if column.type.family not in (Family.OTHER, Family.VARIANT)
        and column.type.name not in _WITHOUT_EQUALITY
    ]


def values_of(side: Side, fields: Sequence[Field], keys: Collection[Key]) -> dict[Key, list[Row]]:
    parts = len(side.view.key)
    rows = side.table.lookup(
        View(side.view.key, values=tuple(fields), where=side.view.where), Buckets(), keys
    )
    return {key: [row[KEY + parts :] for row in own] for key, own in by_key(rows, parts).items()}


def row_tests(sql: Script, fields: Sequence[Field], rows: Iterable[Row]) -> str:
    return any_of(
        [key_test(sql, fields, row, exact=True) or "1 = 1" for row in dict.fromkeys(rows)] or ["1 = 0"]
    )


def _counted(comparison: Comparison, found: Iterable[Difference]) -> Counter[Key]:
    return Counter(comparison.row_key(each.key) for each in found)


def _staging_steps(diagnosis: Diagnosis, comparison: Comparison, missing: Counter[Key]) -> Iterator[Step]:
    """The stage gets as many copies of each row as the destination is to end up with."""
    place, view = diagnosis.source, comparison.source.view
    sql, lost = place.sql, Bounds.of(diagnosis.proved([Kind.ROWS_MISSING]))
    if len(missing) > _ROWS_LISTED and _spares_none(diagnosis, lost):
        tests = [lost.watermarks.test(sql, view.watermark)] if view.watermark else []
        yield from staging_steps(diagnosis, tests, _ONCE)
        return
    keys, fields = list(missing)[:_ROWS_LISTED], testable(comparison, "source")
    held, due = comparison.destination.lookup(Buckets(), keys), Counter[Row]()
    for key, rows in values_of(comparison.source, fields, keys).items():
        due.update(rows[: copies_in(held.get(key, [])) + missing[key]])
    names = [sql.name(route.source.name) for route in copied_columns(diagnosis)]
    common, relation = sql.derived_table(place.ref.query) if place.ref.query else ("", place.relation)
    where = place.filtered([row_tests(sql, fields, due), *spelt(sql, comparison.scope.source)])
    ranked = bracketed(
        f"SELECT {listed(names)},\n  {_numbering(sql, fields)} AS cw_copy\nFROM {relation}{where}"
    )
    columns = listed(renamed_columns(diagnosis))
    select = f"SELECT {columns}\nFROM {ranked} AS ranked\nWHERE {_up_to(sql, fields, due)};"
    yield from loading_steps(diagnosis, common + select, _ONCE + _remainder(len(missing)))


def _spares_none(diagnosis: Diagnosis, lost: Bounds) -> bool:
    """Whether no accepted or waiting row lies among the lost rows' watermarks."""
    seen, highest = diagnosis.seen, lost.watermarks.highest
    if (
        seen
        and seen.waiting.rows
        and highest is not None
        and (seen.proof.cut is None or highest > seen.proof.cut)
    ):
        return False
    return not any(
        each.kind is Kind.ROWS_MISSING and lost.could_select(each) for each in diagnosis.unproved()
    )


def _adding_step(diagnosis: Diagnosis, comparison: Comparison) -> Step:
    place, stage = diagnosis.destination, diagnosis.scratch("stage")
    sql, fields = place.sql, testable(comparison, "destination")
    names = listed(sql.name(route.destination.name) for route in copied_columns(diagnosis))
    live = where_clause(spelt(sql, comparison.scope.destination))
    both = bracketed(
        f"SELECT {names}, 0 AS cw_staged\nFROM {place.relation}{live}\n"
        f"UNION ALL\nSELECT {names}, 1\nFROM {stage.relation}"
    )
    ranked = bracketed(
        f"SELECT {names}, cw_staged,\n  {_numbering(sql, fields, 'cw_staged')} AS cw_copy,\n"
        f"  SUM(cw_staged) OVER ({_partition(sql, fields)}) AS cw_due\nFROM {both} AS copies"
    )
    return step_at(
        place,
        "Add the staged copies that are not there, and drop the staging table. Running it twice is safe.",
        f"INSERT INTO {place.relation} ({names})\nSELECT {names}\nFROM {ranked} AS ranked\n"
        "WHERE cw_staged = 1 AND cw_copy <= cw_due;",
        f"DROP TABLE {stage.relation};",
    )


def _removing_steps(diagnosis: Diagnosis, comparison: Comparison, keys: list[Key]) -> Iterator[Step]:
    """Nothing tells equal rows apart, so all go, and as many come back as the source has."""
    place, kept = diagnosis.destination, diagnosis.scratch("kept")
    sql, fields = place.sql, testable(comparison, "destination")
    copies, due = values_of(comparison.destination, fields, keys[:_ROWS_LISTED]), Counter[Row]()
    for key, rows in comparison.source.lookup(Buckets(), copies).items():
        due.update(copies[key][: copies_in(rows)])
    # Rows with one digest may differ in a column that it leaves out.
    if len(fields) < len(comparison.digested) or any(len(set(rows)) > 1 for rows in copies.values()):
        yield Step(IN_THE_CONFIG, "Nothing tells which of these rows to delete. Set `key`, and repair again.")
        return
    scope = spelt(sql, comparison.scope.destination)
    where = where_clause([row_tests(sql, fields, chain(*copies.values())), *scope])
    delete, names = f"DELETE FROM {place.relation}{where};", [column.name for column in place.columns]
    if not due:
        yield step_at(place, "Delete the rows that the source no longer has." + _remainder(len(keys)), delete)
        return
    ranked = bracketed(f"SELECT *, {_numbering(sql, fields)} AS cw_copy\nFROM {place.relation}{where}")
    columns = list(map(sql.name, names))
    yield step_at(
        place,
        "Keep as many copies of each row as the source has. First set those aside." + _remainder(len(keys)),
        kept.created(columns, f"FROM {ranked} AS ranked\nWHERE {_up_to(sql, fields, due)}", names),
    )
    yield step_at(
        place,
        "Delete all their copies, and put them back. If this breaks off, repeat this step alone: "
        f"{kept.ref} then holds the only copies.",
        delete,
        f"INSERT INTO {place.relation} ({listed(columns)})\nSELECT {listed(columns)}\nFROM {kept.relation};",
    )
    yield step_at(place, "Once that has succeeded, drop the rows set aside.", f"DROP TABLE {kept.relation};")


def _partition(sql: Script, fields: Sequence[Field]) -> str:
    return f"PARTITION BY {listed(map(sql.exact, fields))}" if fields else ""


def _numbering(sql: Script, fields: Sequence[Field], order: str = "") -> str:
    order = order or (sql.exact(fields[0]) if fields else "(SELECT 1)")
    return f"ROW_NUMBER() OVER ({_partition(sql, fields)} ORDER BY {order})"


def _up_to(sql: Script, fields: Sequence[Field], due: Counter[Row]) -> str:
    """Holds for the first so many copies of each row, and for no copy of another."""
    tests = (
        f"cw_copy <= {most} AND {row_tests(sql, fields, (row for row in due if due[row] == most))}"
        for most in sorted(set(due.values()))
    )
    return any_of(list(tests) or ["1 = 0"])


def _remainder(rows: int) -> str:
    rest = f" It takes the first {_ROWS_LISTED} of {rows:,} distinct rows: repair again for the next."
    return rest if rows > _ROWS_LISTED else ""
