"""DuckDB's types, and what checks may know of it."""

from collections.abc import Sequence

from checks.columns import MILLISECOND, SECOND, Family
from checks.tables import Traits
from checks.type_names import BINARY, SINGLE, TEXT, Meaning, decimal, integer, plain, type_parser
from copywatch.engines.sql.dialect import quoted
from copywatch.engines.sql.types import COMMON

_TYPES: dict[str, Meaning] = {
    "tinyint": integer(8),
    "hugeint": integer(128),
    "utinyint": integer(8, unsigned=True),
    "usmallint": integer(16, unsigned=True),
    "uinteger": integer(32, unsigned=True),
    "ubigint": integer(64, unsigned=True),
    "uhugeint": integer(128, unsigned=True),
    "decimal|numeric": decimal(18, 3),
    "float": SINGLE,
    "varchar": TEXT,
    "enum": plain(Family.TEXT, usually_short=True),
    "blob": BINARY,
    "timestamp_s": plain(Family.TIMESTAMP, unit=SECOND),
    "timestamp_ms": plain(Family.TIMESTAMP, unit=MILLISECOND),
    "timestamp_ns": plain(Family.TIMESTAMP),
    "variant": plain(Family.VARIANT),
}


def _stable_hash(key: Sequence[str], copies: int) -> str:
    return f"hash({', '.join(map(quoted, key))}) % {copies}"


TRAITS = Traits(
    atomic_runs=False,
    scans_columns_cheaply=True,
    text_has_length=True,
    parse_type=type_parser(COMMON | _TYPES),
    stable_hash=_stable_hash,
)
