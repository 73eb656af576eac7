"""How a whole row's digest is made, in words that the ledger keeps, so that old digests can be read again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from checks.columns import Column, ColumnType, Family, find_column
from checks.pairing import Pair
from checks.rows.comparison import Comparison
from checks.tables import Digest, Field, Form, Place

_NUMBER = Column("", ColumnType(Family.INTEGER, "bigint", bits=64), nullable=False)
_FLAGS = ("rounds", "trimmed", "single", "lenient")
_PLACE = "place"


def whole_row_key(columns: Sequence[Pair], place: Pair | None) -> tuple[Pair, ...]:
    ours = _key([each.source for each in columns], place.source if place else None)
    theirs = _key([each.destination for each in columns], place.destination if place else None)
    return tuple(map(Pair, ours, theirs))


def recipe(comparison: Comparison) -> tuple[str, ...]:
    """For each column of the source: `name FORM:unit:zone:flags`."""
    first = comparison.key[0].source

    def spelt(field: Field) -> str:
        flags = [flag for flag in _FLAGS if getattr(field, flag)]
        flags += [_PLACE] * (isinstance(first, Place) and field in first.of)
        return f"{field.column.name} {field.form.name}:{field.unit}:{field.zone or ''}:{','.join(flags)}"

    return tuple(spelt(each.source) for each in comparison.digested)


def is_recipe(basis: Sequence[str]) -> bool:
    return bool(basis) and ":" in basis[0].rpartition(" ")[2]


def digest_of(basis: Sequence[str], comparison: Comparison) -> tuple[Field, ...]:
    """The source's key under an earlier recipe. Empty where one of its columns is gone."""
    read = list(ingredients(basis, comparison.source_table.columns))
    place = next((field for field, is_place in read if is_place), None)
    return _key([field for field, _ in read], place) if len(read) == len(basis) else ()


def ingredients(basis: Sequence[str], columns: Sequence[Column]) -> Iterator[tuple[Field, bool]]:
    """Each field that these columns still have, and whether it gave the place."""
    for part in basis if is_recipe(basis) else ():
        name, _, words = part.rpartition(" ")
        form, unit, zone, flags = words.split(":")
        if column := find_column(name, columns):
            field = Field(column, Form[form], int(unit), "rounds" in flags, zone or None)
            how = replace(field, trimmed="trimmed" in flags, single="single" in flags)
            yield replace(how, lenient="lenient" in flags), _PLACE in flags


def _key(fields: Sequence[Field], place: Field | None) -> tuple[Field, ...]:
    digest = Digest(_NUMBER, Form.INTEGER, of=tuple(fields))
    return (Place(_NUMBER, Form.INTEGER, of=(place,)), digest) if place else (digest,)
