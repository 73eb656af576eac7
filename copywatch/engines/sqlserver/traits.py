"""SQL Server's types, and what checks may know of it."""

from collections.abc import Sequence

from checks.columns import MILLISECOND, SECOND, Family
from checks.tables import Traits
from checks.type_names import DOUBLE, SINGLE, Meaning, clock, decimal, integer, plain, sized, type_parser
from copywatch.engines.sql.dialect import quoted
from copywatch.engines.sql.types import COMMON

_TYPES: dict[str, Meaning] = {
    "tinyint": integer(8, unsigned=True),
    "bit": plain(Family.BOOLEAN),
    "numeric|decimal": decimal(18, 0),
    "money": decimal(19, 4),
    "smallmoney": decimal(10, 4),
    "float": lambda sizes: (SINGLE if sizes and sizes[0] <= 24 else DOUBLE)(sizes),
    "varchar|text": sized(Family.TEXT, length_in_bytes=True, code_page=True),
    "char": sized(Family.TEXT, length_in_bytes=True, code_page=True, padded=True),
    "nvarchar|ntext": sized(Family.TEXT),
    "sysname": plain(Family.TEXT, length=128),
    "nchar": sized(Family.TEXT, padded=True),
    "binary|varbinary|image": sized(Family.BINARY),
    "rowversion|timestamp": plain(Family.ROWVERSION, length=8),
    "time": clock(Family.TIME, 7),
    "smalldatetime": plain(Family.TIMESTAMP, unit=60 * SECOND),
    "datetime": plain(Family.TIMESTAMP, unit=MILLISECOND, uneven=True),
    "datetime2": clock(Family.TIMESTAMP, 7),
    "datetimeoffset": clock(Family.TIMESTAMP, 7, zoned=True, keeps_offset=True),
    "sql_variant": plain(Family.VARIANT),
}


def _stable_hash(key: Sequence[str], copies: int) -> str:
    names = ", '|', ".join(quoted(name, "[]") for name in key)
    return f"CAST(SUBSTRING(HASHBYTES('SHA2_256', CONCAT({names}, '')), 1, 3) AS int) % {copies}"


TRAITS = Traits(
    atomic_runs=False,
    scans_columns_cheaply=False,
    text_has_length=True,
    parse_type=type_parser(COMMON | _TYPES),
    stable_hash=_stable_hash,
)
