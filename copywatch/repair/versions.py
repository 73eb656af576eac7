"""The destination's own columns: how an SCD2 version is opened and closed, and a row flagged deleted."""

from collections.abc import Sequence
from dataclasses import dataclass

from checks.columns import Column, Family
from checks.scope import VALID_FROM, VALID_TO, own_column
from checks.tables import KEY, Buckets, Condition, Field, Form, IsTrue, View
from copywatch.repair.diagnosis import Diagnosis

_OPPOSITES = {"true": "false", "t": "f", "1": "0", "y": "n", "yes": "no"}


@dataclass(frozen=True)
class Flagging:
    """Quoted column names, and what to set each to."""

    opening: dict[str, str]  # For a row that counts,
    closing: dict[str, str]  # and for one that no longer does.


def valid_from(diagnosis: Diagnosis) -> Column | None:
    return _own(diagnosis, VALID_FROM)


def flagging(diagnosis: Diagnosis) -> Flagging:
    """Of SCD2's versions."""
    sql, scope, flags = diagnosis.destination.sql, diagnosis.scope, Flagging({}, {})
    if flag := scope.current:
        flags.opening[sql.name(flag.name)], flags.closing[sql.name(flag.name)] = _yes_and_no(diagnosis, flag)
    if start := valid_from(diagnosis):
        flags.opening[sql.name(start.name)] = _now(diagnosis, start)
    if end := scope.valid_to or _own(diagnosis, VALID_TO):
        flags.closing[sql.name(end.name)] = _now(diagnosis, end)
        if never := _as_the_job_spells(diagnosis, end, scope.open_versions):
            flags.opening[sql.name(end.name)] = sql.string(never)
    return flags


def soft_deleting(diagnosis: Diagnosis) -> Flagging:
    """Empty without a `deleted_column`."""
    flag = diagnosis.scope.deleted
    if flag is None:
        return Flagging({}, {})
    is_time = flag.type.family in (Family.DATE, Family.TIMESTAMP)
    yes, no = (_now(diagnosis, flag), "NULL") if is_time else _yes_and_no(diagnosis, flag)
    name = diagnosis.destination.sql.name(flag.name)
    return Flagging({name: no}, {name: yes})


def assignments(values: dict[str, str]) -> list[str]:
    return [f"{name} = {value}" for name, value in values.items()]


def _own(diagnosis: Diagnosis, names: Sequence[str]) -> Column | None:
    return own_column(names, diagnosis.inputs.spec, diagnosis.source.columns, diagnosis.destination.columns)


def _now(diagnosis: Diagnosis, column: Column) -> str:
    inputs = diagnosis.inputs
    return diagnosis.destination.sql.moment(column, inputs.now, inputs.spec.destination_timezone)


def _yes_and_no(diagnosis: Diagnosis, flag: Column) -> tuple[str, str]:
    sql = diagnosis.destination.sql
    if flag.type.family is not Family.TEXT:
        return sql.truth(flag.type, True), sql.truth(flag.type, False)
    unseen = "Y" if flag.type.length and flag.type.length < len("false") else "true"
    word = (_as_the_job_spells(diagnosis, flag, (IsTrue(flag),)) or unseen).strip()
    opposite = _OPPOSITES[word.lower()]
    opposite = opposite.title() if word.istitle() else opposite.upper() if word.isupper() else opposite
    return sql.string(word), sql.string(opposite)


def _as_the_job_spells(diagnosis: Diagnosis, column: Column, where: tuple[Condition, ...]) -> str | None:
    view = View((Field(column, Form.TEXT),), where=where)
    rows = list(diagnosis.inputs.sides.destination().rows(view, Buckets(), limit=1))
    return rows[0][KEY] if rows else None
