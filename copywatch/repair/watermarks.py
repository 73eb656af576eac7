"""Corrects watermarks that are NULL, in the future or too coarse."""

from collections.abc import Iterator
from datetime import timedelta

from checks.columns import SECOND, Family, from_ticks, to_ticks
from checks.findings import Key, Kind
from checks.pairing import named_column, watermark_field, watermark_pair
from checks.rows.proof import Basis
from checks.tables import KEY, Between, Buckets, Field, Form, IsNull, Measure, View
from checks.watermarks import future_line
from copywatch.repair.bounds import excluding
from copywatch.repair.columns import widen_destination
from copywatch.repair.conditions import spelt
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.plan import IN_FABRIC, Step, step_at
from copywatch.repair.reloads import reset_steps

_FURTHEST_WEST = timedelta(hours=12)


def has_jumped(diagnosis: Diagnosis) -> bool:
    """Whether a row from the future was copied, so that only a reset brings the job's watermark back."""
    inputs = diagnosis.inputs
    pair = watermark_pair(inputs.spec, diagnosis.source.columns, diagnosis.destination.columns)
    line = future_line(pair.source, inputs.spec.source_timezone, inputs.now) if pair else None
    if pair is None or line is None:
        return False
    if diagnosis.seen:
        # Its copy may have vanished since, and left the job's watermark where it was.
        gone = (
            d.watermark for d in diagnosis.seen.proved[Kind.ROWS_MISSING].kept if d.proof == Basis.VANISHED
        )
        return any((stamp or 0) > line for stamp in (diagnosis.seen.proof.mark, *gone))
    (highest,) = inputs.sides.destination().measure(Measure("max", pair.destination))
    return bool((highest or 0) > line)


def keys_at_risk(diagnosis: Diagnosis, key: tuple[Field, ...]) -> Iterator[Key]:
    """Of the source rows whose watermark is NULL or in the future."""
    accepted, inputs = diagnosis.accepted_keys(), diagnosis.inputs
    for finding in diagnosis.of_kind(Kind.WATERMARK_NULL, Kind.WATERMARK_FUTURE):
        if not finding.count:
            continue
        field = _watermark(diagnosis)
        ahead = Between(field, above=future_line(field, inputs.spec.source_timezone, inputs.now))
        test = IsNull(field.column) if finding.kind is Kind.WATERMARK_NULL else ahead
        rows = inputs.sides.source().rows(View(key, where=(test, *diagnosis.scope.source)), Buckets())
        yield from (row[KEY:] for row in rows if row[KEY:] not in accepted)


def future_step(diagnosis: Diagnosis) -> Step:
    field, inputs = _watermark(diagnosis), diagnosis.inputs
    line = future_line(field, inputs.spec.source_timezone, inputs.now) or 0
    line -= line % max(field.column.type.unit, SECOND)
    sql = diagnosis.source.sql
    ahead = f"{sql.term(field)} > {sql.literal(field, line)}"
    return _restamp(
        diagnosis, field, ahead, f"Correct the watermark {field.column.name} where it is in the future"
    )


def null_steps(diagnosis: Diagnosis) -> Iterator[Step]:
    field = _watermark(diagnosis)
    text = (
        f"Set the watermark {field.column.name} where it is NULL, or changes to those rows are never copied"
    )
    yield _restamp(diagnosis, field, diagnosis.source.sql.is_null(field), text)
    seen, place = diagnosis.seen, diagnosis.destination
    if not (seen and seen.comparison.keyless and seen.comparison.watermark):
        return
    scope = spelt(place.sql, diagnosis.scope.destination)
    tests = [place.sql.is_null(seen.comparison.watermark.destination), *scope]
    text = "Without a key, the job now copies those as new rows. Delete their old copies"
    extra = (seen.proved[Kind.ROWS_EXTRA], seen.unproved[Kind.ROWS_EXTRA])
    has_others = any(g.overflowed or any(each.copied is None for each in g.kept) for g in extra)
    if has_others or diagnosis.accepted_keys() or diagnosis.source.ref.query:
        yield step_at(place, f"{text}. These are the rows to pick from.", place.select("*", tests))
    else:
        yield step_at(place, f"{text}.", f"DELETE FROM {place.relation}{place.filtered(tests)};")


def precision_steps(diagnosis: Diagnosis) -> Iterator[Step]:
    """Widening alone would turn a warning into a page: every earlier row would then read as stale."""
    (coarse,) = diagnosis.of_kind(Kind.WATERMARK_PRECISION)
    yield Step(
        IN_FABRIC,
        f"The steps from here give {coarse.column} its full precision and reload the table, and can "
        f"wait for a quiet hour. To live with the risk instead, run `copywatch accept {diagnosis.incident}` "
        f"once nothing else is wrong. To go on, switch off the schedule of {diagnosis.inputs.spec.job}.",
    )
    mapping = Step(IN_FABRIC, f"Give {coarse.column} the source's precision in the job's mapping.")
    yield from list(widen_destination(diagnosis, [str(coarse.column)])) or [mapping]
    yield from reset_steps(diagnosis, backup="before_reload")
    yield Step(IN_FABRIC, f"Switch the schedule of {diagnosis.inputs.spec.job} on again.")


def _watermark(diagnosis: Diagnosis) -> Field:
    return watermark_field(
        named_column(str(diagnosis.inputs.spec.watermark), diagnosis.source.columns, "watermark")
    )


def _restamp(diagnosis: Diagnosis, field: Field, test: str, text: str) -> Step:
    place = diagnosis.source
    tests = [test, *spelt(place.sql, diagnosis.scope.source)]
    if spared := _sparing_accepted(diagnosis, field):
        tests += spared
        text += ", but not in accepted rows, which the job would then copy"
    elif accepted := 0 if diagnosis.keyed else diagnosis.accepted_shortfall or len(diagnosis.accepted_keys()):
        text += f", but first leave out any of the {accepted:,} accepted rows, which the job would then copy"
        return step_at(place, f"{text}. These are the rows to pick from.", place.select("*", tests))
    if place.ref.query:
        return step_at(
            place,
            f"{text}, in the table behind the job's query. These are the rows.",
            place.select("*", tests),
        )
    value = _newest(diagnosis, field)
    update = (
        f"UPDATE {place.relation}\nSET {place.sql.name(field.column.name)} = {value}{place.filtered(tests)};"
    )
    return step_at(place, f"{text}. This changes the source, so ask its owner.", update)


def _sparing_accepted(diagnosis: Diagnosis, field: Field) -> list[str]:
    if diagnosis.seen is None or not diagnosis.keyed:
        return []
    line = future_line(field, diagnosis.inputs.spec.source_timezone, diagnosis.inputs.now)
    keys = []
    for each in diagnosis.resting_on(Basis.ACCEPTED):
        stamp = each.copied if each.kind is Kind.ROWS_DUPLICATED else each.watermark
        is_at_risk = stamp is None or (line is not None and stamp > line - SECOND)
        if each.kind is not Kind.ROWS_EXTRA and (is_at_risk or diagnosis.seen.comparison.watermark is None):
            keys.append(each.key)
    return excluding(diagnosis.source.sql, diagnosis.seen.comparison.source.view.key, keys)


def _newest(diagnosis: Diagnosis, field: Field) -> str:
    """A watermark that the next run copies, and that is not ahead of the source's own clock."""
    sql, inputs, kind = diagnosis.source.sql, diagnosis.inputs, field.column.type
    zone, now = inputs.spec.source_timezone, inputs.now
    present = sql.moment(field.column, now, zone) if field.form is Form.INSTANT else None
    if present and (zone or kind.zoned or kind.family is Family.DATE):
        return present
    sane = Between(field, up_to=future_line(field, zone, now))
    (highest,) = inputs.sides.source().measure(Measure("max", field, (sane,)))
    if not present:
        return sql.stored(field, (highest or 0) + (10**6 if field.form is Form.MILLIONTHS else 1))
    # Nothing tells this column's zone, and UTC may be hours ahead of it.
    if copied := diagnosis.seen and diagnosis.seen.destination.highest:
        # The job may have passed a row that the source no longer shows.
        highest = max(highest or 0, min(copied, to_ticks(now - _FURTHEST_WEST)))
    later = highest and from_ticks(highest + max(kind.unit, SECOND))
    return sql.moment(field.column, later, None) if later else present
