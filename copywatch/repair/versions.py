"""SCD2's own columns: how a version is opened and closed."""

from dataclasses import dataclass

from checks.columns import Column, Family, find_column
from checks.tables import KEY, Buckets, Field, Form, IsTrue, View
from copywatch.repair.diagnosis import Diagnosis

_OPPOSITES = {"true": "false", "t": "f", "1": "0", "y": "n", "yes": "no"}


@dataclass(frozen=True)
class Flagging:
    """Quoted column names, and what to set each to."""

    opening: dict[str, str]
    closing: dict[str, str]


def valid_from(diagnosis: Diagnosis) -> Column | None:
    return find_column("copyjob_valid_from", diagnosis.destination.columns)


def flagging(diagnosis: Diagnosis, flag: Column) -> Flagging:
    sql, spec, now = diagnosis.destination.sql, diagnosis.inputs.spec, diagnosis.inputs.now
    yes, no = sql.truth(flag.type, True), sql.truth(flag.type, False)
    if flag.type.family is Family.TEXT:
        word = (_in_a_current_row(diagnosis, flag, flag) or "true").strip()
        opposite = _OPPOSITES[word.lower()]
        opposite = opposite.title() if word.istitle() else opposite.upper() if word.isupper() else opposite
        yes, no = sql.string(word), sql.string(opposite)
    opening, closing = {sql.name(flag.name): yes}, {sql.name(flag.name): no}
    if start := valid_from(diagnosis):
        opening[sql.name(start.name)] = sql.moment(start, now, spec.destination_timezone)
    if end := find_column("copyjob_valid_to", diagnosis.destination.columns):
        closing[sql.name(end.name)] = sql.moment(end, now, spec.destination_timezone)
        if never := _in_a_current_row(diagnosis, flag, end):
            opening[sql.name(end.name)] = sql.string(never)
    return Flagging(opening, closing)


def assignments(values: dict[str, str]) -> list[str]:
    return [f"{name} = {value}" for name, value in values.items()]


def _in_a_current_row(diagnosis: Diagnosis, flag: Column, column: Column) -> str | None:
    """A repaired row is to be spelt like the job's own."""
    view = View((Field(column, Form.TEXT),), where=(IsTrue(flag),))
    rows = list(diagnosis.inputs.sides.destination().rows(view, Buckets(), limit=1))
    return rows[0][KEY] if rows else None
