"""The types of databases that are reached through SQLAlchemy, and what checks may know of them."""

from checks.columns import Family
from checks.tables import Traits
from checks.type_names import (
    BINARY,
    DOUBLE,
    SINGLE,
    TEXT,
    Meaning,
    clock,
    decimal,
    integer,
    sized,
    type_parser,
)
from copywatch.engines.sql.types import COMMON

_TYPES: dict[str, Meaning] = {
    "tinyint": integer(8),
    "mediumint": integer(24),
    "tinyint unsigned": integer(8, unsigned=True),
    "smallint unsigned|year": integer(16, unsigned=True),
    "mediumint unsigned": integer(24, unsigned=True),
    "integer unsigned": integer(32, unsigned=True),
    "bigint unsigned": integer(64, unsigned=True),
    "decimal|numeric|number|decfloat|smalldecimal": decimal(),
    "float|binary_double": DOUBLE,
    "binary_float": SINGLE,
    "char|nchar|character|bpchar|graphic": sized(Family.TEXT, padded=True),
    "varchar|nvarchar|varchar2|nvarchar2|character varying|vargraphic": sized(Family.TEXT),
    "clob|nclob": TEXT,
    "blob|bytea|binary|varbinary|raw": BINARY,
    "datetime|timestamp_ntz": clock(Family.TIMESTAMP, 6),
    "seconddate": clock(Family.TIMESTAMP, 0),
    "timestamp_tz|timestamp_ltz|timestamp with local time zone": clock(Family.TIMESTAMP, 6, zoned=True),
}

TRAITS = Traits(
    atomic_runs=False,
    scans_columns_cheaply=False,
    text_has_length=True,
    parse_type=type_parser(COMMON | _TYPES),
    stable_hash=None,
)
