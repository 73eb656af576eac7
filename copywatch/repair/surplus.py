"""Removes rows that should not be there: duplicates, and deletes that were never mirrored."""

from collections.abc import Iterator, Sequence

from checks.findings import Kind
from checks.jobs import Write
from checks.pairing import watermark_field
from checks.rows.comparison import Comparison
from checks.tables import Field, Versions
from copywatch.engines.sql.layout import bracketed, listed, where_clause
from copywatch.engines.sql.merging import Delete, Insert, Update
from copywatch.repair.backfill import same_key, same_version
from copywatch.repair.bounds import KEYS_A_STATEMENT, KEYS_HELD, Bounds, key_lists
from copywatch.repair.conditions import spelt
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.plan import Step, step_at
from copywatch.repair.versions import assignments, flagging, soft_deleting, valid_from


def duplicate_steps(diagnosis: Diagnosis, comparison: Comparison) -> Iterator[Step]:
    place, view = diagnosis.destination, comparison.destination.view
    sql, version = place.sql, view.watermark
    repeated, scope = Bounds.of(diagnosis.proved([Kind.ROWS_DUPLICATED])), comparison.scope
    if not repeated.count:
        return
    others = (each.key for each in diagnosis.unproved() if each.kind is Kind.ROWS_DUPLICATED)
    tests, reached = repeated.sparing(sql, view.key, others)
    tests += spelt(sql, scope.destination)
    by_version = comparison.versions is Versions.BY_WATERMARK
    if scope.marks_current:
        start = valid_from(diagnosis)
        version = version or (watermark_field(start) if start else None)
        if version:
            by_version = True
            yield _close_older(diagnosis, view.key, version, tests)
    text = "Keep the newest row of each key, and delete the others."
    if by_version:
        text = "Keep one copy of each version, and delete the others."
    text += repeated.remainder(reached)
    if comparison.spec.write is Write.APPEND:
        text += " Do not reset the job: under Append, a reset copies every row again and duplicates them."
    elif not scope.marks_current:
        text += " If the job is meant to keep versions, stop here, and set `write: append` in the config."
    groups = [*map(sql.exact, view.key), *([sql.term(version)] if version and by_version else [])]
    window = f"PARTITION BY {', '.join(groups)}"
    rank = f"ROW_NUMBER() OVER ({window} ORDER BY {sql.newest_first(version or view.key[0])}) AS cw_rank"
    rows = f"FROM {place.relation}{where_clause(tests)}"
    if statement := sql.delete_surplus(place.relation, place.columns, rank, rows):
        yield step_at(place, text, statement)
    else:
        ranked = bracketed(f"SELECT *, {rank},\n  COUNT(*) OVER ({window}) AS cw_copies\n{rows}")
        on = same_key(diagnosis, view.key)
        on += [same_version(sql, version)] if version and by_version else []
        on += spelt(sql, scope.destination, "d")
        yield from _by_replacing(diagnosis, text, ranked, on)


def _by_replacing(diagnosis: Diagnosis, text: str, ranked: str, on: Sequence[str]) -> Iterator[Step]:
    """Without a row id nothing tells exact copies apart, so all go and one comes back."""
    place, kept = diagnosis.destination, diagnosis.scratch("kept")
    names = [column.name for column in place.columns]
    values = {place.sql.name(name): place.sql.name(name, "s") for name in names}
    yield step_at(
        place,
        f"{text} First set the rows to keep aside.",
        kept.created(list(values), f"FROM {ranked} AS ranked\nWHERE cw_rank = 1 AND cw_copies > 1", names),
    )
    yield step_at(
        place,
        f"Delete all their copies, and put them back. If this breaks off, repeat this step alone: "
        f"{kept.ref} then holds the only copy.",
        *place.merge(kept.relation, on, Delete()),
        *place.merge(kept.relation, on, Insert(values)),
    )
    yield step_at(place, "Once that has succeeded, drop the rows set aside.", f"DROP TABLE {kept.relation};")


def _close_older(diagnosis: Diagnosis, key: Sequence[Field], version: Field, tests: Sequence[str]) -> Step:
    place = diagnosis.destination
    sql = place.sql
    groups = ", ".join(map(sql.exact, key))
    rank = f"ROW_NUMBER() OVER (PARTITION BY {groups} ORDER BY {sql.newest_first(version)})"
    ranked = bracketed(f"SELECT *, {rank} AS cw_rank\nFROM {place.relation}{where_clause(tests)}")
    old, new = sql.term(version, "d"), sql.term(version, "s")
    statements = place.merge(
        f"(SELECT * FROM {ranked} AS ranked WHERE cw_rank = 1)",
        [
            *same_key(diagnosis, key),
            *spelt(sql, diagnosis.scope.destination, "d"),
            f"({old} < {new} OR {old} IS NULL AND {new} IS NOT NULL)",
        ],
        Update(flagging(diagnosis).closing),
    )
    return step_at(
        place, "Leave only the newest version of each key current. The others stay as history.", *statements
    )


def deletion_step(diagnosis: Diagnosis, comparison: Comparison) -> Step:
    """Always by key: a range would take rows that the source still has."""
    place, view, scope = diagnosis.destination, comparison.destination.view, comparison.scope
    sql, gone = place.sql, Bounds.of(diagnosis.proved([Kind.ROWS_EXTRA]))
    text, marks = "Delete the rows that the source no longer has.", soft_deleting(diagnosis).closing
    if scope.deleted:
        text = f"Flag the rows that the source no longer has as deleted, in {scope.deleted.name}."
    elif scope.marks_current:
        text, marks = "Close the versions whose rows the source no longer has.", flagging(diagnosis).closing
    update = f"UPDATE {place.relation}\nSET {listed(assignments(marks))}"
    change, guards = update if marks else f"DELETE FROM {place.relation}", spelt(sql, scope.destination)
    if view.watermark:
        null = f"{sql.name(view.watermark.column.name)} IS NULL"
        highest = gone.copied.highest
        guards.append(null if highest is None else f"({sql.at_most(view.watermark, highest)} OR {null})")
        text += " One that has come back since is kept."
    text += gone.remainder(KEYS_HELD)
    lists = key_lists(sql, view.key, gone.keys, KEYS_A_STATEMENT, exact=True)
    return step_at(place, text, *(f"{change}{where_clause([keys, *guards])};" for keys in lists))
