"""Delta's types, and what checks may know of it."""

from collections.abc import Sequence

from checks.columns import MICROSECOND, Family
from checks.tables import Traits
from checks.type_names import BINARY, SINGLE, Meaning, decimal, integer, plain, sized, type_parser
from copywatch.engines.sql.dialect import quoted
from copywatch.engines.sql.types import COMMON

_TYPES: dict[str, Meaning] = {
    "byte|tinyint": integer(8),
    "decimal": decimal(10, 0),
    "float": SINGLE,
    "varchar|char": sized(Family.TEXT),
    "binary": BINARY,
    "timestamp": plain(Family.TIMESTAMP, unit=MICROSECOND, zoned=True),
    "timestamp_ntz": plain(Family.TIMESTAMP, unit=MICROSECOND),
    "variant": plain(Family.VARIANT),
}


def _stable_hash(key: Sequence[str], copies: int) -> str:
    return f"pmod(xxhash64({', '.join(quoted(name, '``') for name in key)}), {copies})"


TRAITS = Traits(
    atomic_runs=True,
    scans_columns_cheaply=True,
    text_has_length=False,
    parse_type=type_parser(COMMON | _TYPES),
    stable_hash=_stable_hash,
)
