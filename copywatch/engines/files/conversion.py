"""From a field's text to the type that the other side has, in DuckDB's SQL."""

from dataclasses import dataclass, replace

from checks.columns import MICROSECOND, ColumnType, Family
from copywatch.config.file_formats import FileFormat
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.files.traits import TRAITS

TEXT = TRAITS.parse_type("VARCHAR")
_string = DuckDbDialect().string


@dataclass(frozen=True)
class Conversion:
    type: ColumnType
    sql: str  # NULL where the text does not fit.
    stand_in: str = ""  # For such text: a value that equals no copy, so that its row differs.
    option: str = ""  # The one that says how it is written.
    misdeclared: str = "false"  # True for text that shows an option to be wrong, however rare it is.


def conversion(text: str, wanted: ColumnType, declared: FileFormat) -> Conversion:
    trimmed = f"trim({text})"
    match wanted.family:
        case Family.INTEGER | Family.DECIMAL | Family.FLOAT:
            return _number(trimmed, wanted, declared.decimal)
        case Family.DATE | Family.TIMESTAMP:
            return _instant(trimmed, wanted, declared)
        case Family.TIME:
            return Conversion(_in_microseconds(wanted), f"TRY_CAST({trimmed} AS TIME)", "TIME '24:00:00'")
        case Family.BOOLEAN:
            return Conversion(wanted, f"TRY_CAST({trimmed} AS BOOLEAN)")
        case Family.BINARY | Family.ROWVERSION:
            either = f"CASE WHEN {text} LIKE '0x%' THEN unhex({text}[3:]) ELSE from_base64({text}) END"
            kind = wanted if wanted.family is Family.BINARY else TRAITS.parse_type("BLOB")
            return Conversion(kind, f"TRY({either})", f"encode({text})")
    return Conversion(wanted if wanted.family in (Family.TEXT, Family.GUID) else TEXT, text)


def _number(text: str, wanted: ColumnType, point: str) -> Conversion:
    other = "," if point == "." else "."
    grouped = rf"regexp_full_match({text}, '[+-]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{point}]\d*)?')"
    ungrouped = f"CASE WHEN {grouped} THEN replace({text}, '{other}', '') END"
    plain = f"CASE WHEN contains({text}, '{other}') THEN {ungrouped} ELSE {text} END"
    plain = plain if point == "." else f"replace({plain}, ',', '.')"
    if wanted.family is Family.FLOAT:
        sql, stand_in = f"TRY_CAST({plain} AS {'FLOAT' if wanted.bits == 32 else 'DOUBLE'})", "'NaN'"
    elif wanted.family is Family.INTEGER:
        kind = "BIGINT" if (wanted.bits or 0) + wanted.unsigned <= 64 else "HUGEINT"
        whole = f"TRY_CAST({plain} AS DOUBLE) % 1 = 0"  # A cast would round.
        sql, stand_in = f"CASE WHEN {whole} THEN TRY_CAST({plain} AS {kind}) END", str(1 - 2**63)
    else:
        digits, scale = min(wanted.precision or 38, 38), 18 if wanted.scale is None else wanted.scale
        scale = min(max(scale, 0), digits)
        sql = f"TRY_CAST({plain} AS DECIMAL({digits}, {scale}))"
        stand_in = f"'-0{'9' * (digits - scale)}.{'9' * scale}'"
    # Digits, with a mark, sign or unit that the declared format does not have.
    otherwise = rf"regexp_full_match({text}, '[^\pL\d]*\d[^\pL]*') AND TRY_CAST({plain} AS DOUBLE) IS NULL"
    return Conversion(wanted, sql, stand_in, "decimal", otherwise)


def _instant(text: str, wanted: ColumnType, declared: FileFormat) -> Conversion:
    is_date = wanted.family is Family.DATE
    patterns = [declared.date_format, declared.timestamp_format][:: 1 if is_date else -1]
    is_iso = rf"regexp_matches({text}, '^(\d{{4}}[-/]\d\d?[-/]\d|-?infinity)')"
    readings = [f"CAST(try_strptime({text}, {_string(each)}) AS TIMESTAMPTZ)" for each in patterns if each]
    readings.append(f"CASE WHEN {is_iso} THEN TRY_CAST({text} AS {'DATE' if is_date else 'TIMESTAMPTZ'}) END")
    kind = "DATE" if is_date else "TIMESTAMPTZ" if wanted.zoned else "TIMESTAMP"
    return Conversion(
        wanted if is_date else _in_microseconds(wanted),
        f"CAST(COALESCE({', '.join(readings)}) AS {kind})",
        "'0001-01-02'",
        "date_format" if is_date else "timestamp_format",
        rf"regexp_matches({text}, '^\d\d?[-/. ]\w+[-/. ]\d')",
    )


def _in_microseconds(wanted: ColumnType) -> ColumnType:
    """The text may have more digits than the other side keeps."""
    return replace(wanted, unit=MICROSECOND, uneven=False, keeps_offset=False)
