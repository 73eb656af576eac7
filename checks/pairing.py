"""Which destination column holds which source column, and in what form the two can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from checks.columns import (
    DAY,
    MICROSECOND,
    SECOND,
    Column,
    ColumnType,
    Family,
    find_column,
    find_name,
    unit_of,
)
from checks.findings import Unreadable
from checks.jobs import TableSpec
from checks.notation import Notation, Style
from checks.sanitising import could_become
from checks.tables import Field, Form, Table
from checks.wording import in_yaml, suggestion

_NUMBERS = {Family.INTEGER, Family.DECIMAL, Family.FLOAT}
_INSTANTS = {Family.DATE, Family.TIMESTAMP}
_COUNTERS = {Family.ROWVERSION, Family.BINARY, Family.INTEGER}
_FORMS = {Style.TIME: Form.INSTANT, Style.FRACTION: Form.MILLIONTHS}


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

    @cached_property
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


def counterpart(
    spec: TableSpec, name: str, columns: Sequence[Column], source: Sequence[Column] = ()
) -> Column | None:
    """The destination column for a source column: the mapped one, its namesake, or its sanitised name.

    `source` tells which other columns could have become the same one.
    """
    mapped = find_name(name, spec.columns)
    if mapped is not None:
        return find_column(spec.columns[mapped], columns)
    if namesake := _namesake(spec, name, columns):
        return namesake
    candidates, rivals = _candidates(spec, name, columns, source)
    return candidates[0] if len(candidates) == 1 and not rivals else None


def ambiguity(spec: TableSpec, name: str, columns: Sequence[Column], source: Sequence[Column]) -> str:
    """What to tell of a source column that could have landed in more ways than one. Else empty."""
    if find_name(name, spec.columns) or counterpart(spec, name, columns, source):
        return ""
    candidates, rivals = _candidates(spec, name, columns, source)
    if not candidates:
        return ""
    others = f", and so could {' or '.join(rivals)}" if rivals else ""
    return (
        f"{name} could have landed as {' or '.join(c.name for c in candidates)}{others}. "
        f"Say which, as in `columns: {{{in_yaml(name)}: {in_yaml(candidates[0].name)}}}`."
    )


def _namesake(spec: TableSpec, name: str, columns: Sequence[Column]) -> Column | None:
    return None if find_name(name, spec.columns.values()) else find_column(name, columns)


def _candidates(
    spec: TableSpec, name: str, columns: Sequence[Column], source: Sequence[Column]
) -> tuple[list[Column], list[str]]:
    """The free destination columns that the name could have become, and its rivals for them."""
    alike = [
        c for c in columns if could_become(name, c.name) and not find_name(c.name, spec.columns.values())
    ]
    others = [
        other.name
        for other in (source if alike else ())
        if other.name != name
        and any(could_become(other.name, c.name) for c in alike)
        and not find_name(other.name, spec.columns)
    ]
    namesakes = {other: _namesake(spec, other, columns) for other in others}
    return [c for c in alike if c not in namesakes.values()], [o for o in others if not namesakes[o]]


def is_ignored(spec: TableSpec, name: str, copy: Column | None = None) -> bool:
    """Whether `ignore_columns` or `bound_column` names a source column, by its name on either side."""
    names = {name.casefold(), (copy.name if copy else spec.copied_as(name)).casefold()}
    return any(listed.casefold() in names for listed in (*spec.ignore_columns, spec.bound_column or ""))


def matching_key(spec: TableSpec, source: Table, destination: Table | None) -> tuple[str, ...]:
    """Empty where only counts can be compared. A key that the user named is never given up."""
    if spec.key is not None:
        return spec.key
    key = source.primary_key
    is_copied = destination is None or all(
        counterpart(spec, name, destination.columns, source.columns) for name in key
    )
    return key if is_copied else ()


def key_pairs(
    spec: TableSpec, names: Sequence[str], source: Sequence[Column], destination: Sequence[Column]
) -> tuple[Pair, ...]:
    pairs = []
    for name in names:
        column = named_column(name, source, "key")
        copied = counterpart(spec, column.name, destination, source)
        if copied is None:
            if doubt := ambiguity(spec, column.name, destination, source):
                raise Unreadable(f"The destination has no one column for the key column {name}.", doubt)
            hint = suggestion(name, (column.name for column in destination))
            advice = (
                f"{hint} Map it under `columns`, name another `key`, or set `key: none` to compare counts."
            )
            raise Unreadable(f"The destination has no column for the key column {name}.", advice.strip())
        pairs.append(leniently(pair(_unmasked(column), _unmasked(copied))))
    return tuple(pairs)


def watermark_field(column: Column) -> Field:
    """One side's watermark, as a number that keeps its order. Fabric reads a text watermark as a time."""
    family = column.type.family
    _unmasked(column)
    if column.notation:
        return Field(column, _FORMS.get(column.notation.style, Form.INTEGER))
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
    copied = counterpart(spec, field.column.name, destination, source)
    if copied is None:
        return None
    ours, theirs = _read_like(field.column, copied), _read_like(copied, field.column)
    if ours.notation and ours.notation.style is not Style.TIME and ours.type.family is theirs.type.family:
        theirs = replace(theirs, notation=ours.notation)
    field, theirs = watermark_field(ours), _unmasked(theirs)
    return pair(ours, theirs, field.form) if _keeps_order(field, theirs) else None


def _read_like(column: Column, other: Column) -> Column:
    """The other side settles what one side's values leave open: 20250302 is a day, or a number."""
    own, family = column.notation, column.type.family
    if family is Family.TEXT and other.type.family in _NUMBERS and (own is None or own.only_digits):
        is_whole = watermark_field(other).form is Form.INTEGER or bool(
            own and own.style is Style.TIME and len(own.pattern) > 12
        )
        return replace(column, notation=Notation(Style.WHOLE if is_whole else Style.FRACTION))
    if family is Family.TEXT and own is None:
        is_bytes = other.type.family in _COUNTERS
        return replace(column, notation=other.notation or Notation(Style.HEX if is_bytes else Style.TIME))
    is_large = other.notation and other.notation.style is Style.WHOLE and other.type.scale != 0
    if own and family in _NUMBERS and other.type.family in _NUMBERS and is_large:
        return replace(column, notation=other.notation)
    return column


def _keeps_order(watermark: Field, copy: Column) -> bool:
    """A time may land as seconds or as days, and bytes as digits in any base: nothing says which."""
    own, family = watermark.column, copy.type.family
    if not (has_order(own) and has_order(copy)):
        return False
    style = copy.notation.style if copy.notation else None
    if watermark.form is Form.INSTANT:
        return family in _INSTANTS or style is Style.TIME
    if family is not Family.TEXT:
        return family in _NUMBERS | _COUNTERS and not (own.notation and own.notation.style is Style.CODE)
    if own.type.family in _NUMBERS:
        return style in (Style.WHOLE, Style.FRACTION, Style.HEX)
    return own.type.family is Family.TEXT or style in (Style.HEX, Style.BASE64)


def _unmasked(column: Column) -> Column:
    if column.masked:
        raise Unreadable(
            f"The column {column.name} is masked for this login, so rows cannot be told apart by it.",
            "Grant this login UNMASK.",
        )
    return column


def has_order(column: Column) -> bool:
    return column.notation is None or column.notation.has_order


def why_unordered(column: Column) -> str:
    if column.notation and column.notation.style is Style.DAY_OR_MONTH:
        return f"No value of {column.name} tells whether the day or the month comes first"
    return "" if has_order(column) else f"The text in {column.name} has no order that can be told"


def leniently(both: Pair) -> Pair:
    """Text that spells no time or flag then differs from every one, and is no error."""
    if not both.form.is_integer:
        return both
    sides = (both.source, both.destination)
    return Pair(*(replace(side, lenient=side.column.type.family is Family.TEXT) for side in sides))


def pair(source: Column, destination: Column, form: Form | None = None) -> Pair:
    left, right = source.type, destination.type
    field = Field(source, form or _form(left, right))
    if field.form is Form.TEXT:
        field = replace(
            field,
            trimmed=left.padded or right.padded,
            blank_is_null=left.blank_is_null or right.blank_is_null,
        )
    elif field.form is Form.FLOAT:
        field = replace(field, single=left.bits == 32)
    elif field.form in (Form.INSTANT, Form.TIME) and (time_step(source), left.uneven) != (
        time_step(destination),
        right.uneven,
    ):
        field = replace(field, unit=max(time_step(source), time_step(destination)))
    return Pair(field, replace(field, column=destination))


def time_step(column: Column) -> int:
    """The ticks between two times that the column tells apart."""
    if column.type.family is not Family.TEXT:
        return column.type.unit
    pattern = column.notation.pattern if column.notation else ""
    if "ss" in pattern:
        return max(unit_of(pattern.count("f")), MICROSECOND)
    return 60 * SECOND if "mm" in pattern else DAY if pattern else MICROSECOND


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
