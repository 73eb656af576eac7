"""PostgreSQL's types, and what checks may know of it."""

from collections.abc import Sequence

from checks.columns import Family
from checks.tables import Traits
from checks.type_names import BINARY, TEXT, Meaning, decimal, integer, plain, sized, type_parser
from copywatch.engines.sql.dialect import quoted
from copywatch.engines.sql.types import COMMON

_TYPES: dict[str, Meaning] = {
    "numeric|decimal": decimal(),
    "money": decimal(19, 2),
    "varchar|character varying": sized(Family.TEXT),
    "character|char|bpchar": sized(Family.TEXT, padded=True),
    "citext": TEXT,
    "name|enum|inet|cidr|macaddr|macaddr8": plain(Family.TEXT, length=63, usually_short=True),
    "oid": integer(32, unsigned=True),
    "bytea": BINARY,
}


def _stable_hash(key: Sequence[str], copies: int) -> str:
    return f"abs(hashtext(concat_ws('|', {', '.join(map(quoted, key))})) % {copies})"


TRAITS = Traits(
    atomic_runs=False,
    scans_columns_cheaply=False,
    text_has_length=True,
    parse_type=type_parser(COMMON | _TYPES),
    stable_hash=_stable_hash,
)
