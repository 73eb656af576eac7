"""Which destination column holds which source column, and in what form the two can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from checks.columns import MICROSECOND, Column, ColumnType, Family, find_column, find_name
from checks.findings import Unreadable
from checks.jobs import TableSpec
from checks.tables import Field, Form, Table
from checks.wording import suggestion

_NUMBERS = {Family.INTEGER, Family.DECIMAL, Family.FLOAT}
_INSTANTS = {Family.DATE, Family.TIMESTAMP}
_COUNTERS = {Family.ROWVERSION, Family.BINARY, Family.INTEGER}


@dataclass(frozen=True)
class Pair:
    source: Field
    destination: Field

    @property
    def name(self) -> str:
        return self.source.column.name

    @property
    def form(self) -> Form:
        return self.source.form

    @property
    def tolerance(self) -> int:
        """Times closer than this many ticks are equal: one side may round where the other cuts."""
        if self.source.unit == 1:
            return 1
        return self.source.unit * (4 if self.destination.column.type.uneven else 1)

    def kept_to(self, unit: int, rounds: bool) -> "Pair":
        return Pair(*(replace(side, unit=unit, rounds=rounds) for side in (self.source, self.destination)))


def named_column(name: str, columns: Sequence[Column], setting: str, side: str = "source") -> Column:
    column = find_column(name, columns)
    if column is None:
        hint = suggestion(name, (column.name for column in columns))
        raise Unreadable(f"The {side} has no column {name}, which `{setting}` names.", hint)
    return column


def counterpart(spec: TableSpec, name: str, columns: Sequence[Column]) -> Column | None:
    """The destination column for a source column: the mapped one, else its namesake."""
    mapped = find_name(name, spec.columns)
    if mapped is not None:
        return find_column(spec.columns[mapped], columns)
    return None if find_name(name, spec.columns.values()) else find_column(name, columns)


def is_ignored(spec: TableSpec, name: str) -> bool:
    """Whether `ignore_columns` lists a source column, by its name on either side."""
    names = {name.casefold(), spec.copied_as(name).casefold()}
    return any(listed.casefold() in names for listed in spec.ignore_columns)


def matching_key(spec: TableSpec, source: Table, destination: Table | None) -> tuple[str, ...]:
    """Empty where only counts can be compared. A key that the user named is never given up."""
    if spec.key is not None:
        return spec.key
    key = source.primary_key
    is_copied = destination is None or all(counterpart(spec, name, destination.columns) for name in key)
    return key if is_copied else ()


def key_pairs(
    spec: TableSpec, names: Sequence[str], source: Sequence[Column], destination: Sequence[Column]
) -> tuple[Pair, ...]:
    pairs = []
    for name in names:
        column = named_column(name, source, "key")
        copied = counterpart(spec, column.name, destination)
        if copied is None:
            hint = suggestion(name, (column.name for column in destination))
            advice = (
                f"{hint} Map it under `columns`, name another `key`, or set `key: none` to compare counts."
            )
            raise Unreadable(f"The destination has no column for the key column {name}.", advice.strip())
        pairs.append(pair(column, copied))
    return tuple(pairs)


def watermark_field(column: Column) -> Field:
    """One side's watermark, as a number that keeps its order. Fabric reads a text watermark as a time."""
    family = column.type.family
    if family in _INSTANTS or family is Family.TEXT:
        return Field(column, Form.INSTANT)
    if family in _COUNTERS or column.type.scale == 0:
        return Field(column, Form.INTEGER)
    if family in _NUMBERS:
        return Field(column, Form.MILLIONTHS)
    raise Unreadable(
        f"The watermark {column.name} is of type {column.type.name}, which has no order that a copy can use.",
        "Name the time, date, integer or rowversion column that the job reads incrementally.",
    )


def watermark_pair(spec: TableSpec, source: Sequence[Column], destination: Sequence[Column]) -> Pair | None:
    """None where the table has no watermark, or the job does not copy it to a type that keeps its order."""
    if not spec.watermark:
        return None
    field = watermark_field(named_column(spec.watermark, source, "watermark"))
    copied = counterpart(spec, field.column.name, destination)
    if copied is None or not _keeps_order(field, copied.type.family):
        return None
    return pair(field.column, copied, field.form)


def _keeps_order(watermark: Field, copy: Family) -> bool:
    """A time may land as seconds or as 20260301, and a rowversion as hex or base64: nothing says which."""
    if watermark.form is Form.INSTANT:
        return copy in _INSTANTS or copy is Family.TEXT
    if watermark.column.type.family in _NUMBERS and copy is Family.TEXT:
        return True
    return copy in _NUMBERS | _COUNTERS


def pair(source: Column, destination: Column, form: Form | None = None) -> Pair:
    left, right = source.type, destination.type
    field = Field(source, form or _form(left, right))
    if field.form is Form.TEXT:
        field = replace(field, trimmed=left.padded or right.padded)
    elif field.form is Form.FLOAT:
        field = replace(field, single=left.bits == 32)
    elif field.form in (Form.INSTANT, Form.TIME) and (_unit(left), left.uneven) != (
        _unit(right),
        right.uneven,
    ):
        field = replace(field, unit=max(_unit(left), _unit(right)))
    return Pair(field, replace(field, column=destination))


def _unit(kind: ColumnType) -> int:
    return MICROSECOND if kind.family is Family.TEXT else kind.unit


def _form(left: ColumnType, right: ColumnType) -> Form:
    families = {left.family, right.family}
    typed = families - {Family.TEXT}
    if _fits_64_bits(left) and _fits_64_bits(right):
        return Form.INTEGER
    if typed == {Family.BOOLEAN} or (Family.ROWVERSION in families and families <= _COUNTERS):
        return Form.INTEGER
    if families == {Family.FLOAT}:
        return Form.FLOAT
    if families == {Family.BINARY}:
        return Form.BINARY
    by_family = (
        (_NUMBERS, Form.NUMBER),
        (_INSTANTS, Form.INSTANT),
        ({Family.TIME}, Form.TIME),
        ({Family.GUID}, Form.GUID),
    )
    return next((form for members, form in by_family if typed and typed <= members), Form.TEXT)


def _fits_64_bits(kind: ColumnType) -> bool:
    if kind.family is Family.DECIMAL:
        return kind.scale == 0 and (kind.precision or 38) <= 18
    return kind.family is Family.BOOLEAN or (
        kind.family is Family.INTEGER and (kind.bits or 0) + kind.unsigned <= 64
    )
