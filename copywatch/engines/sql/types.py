"""Names of types that mean the same in every engine that has them."""

from checks.columns import DAY, Family
from checks.type_names import DOUBLE, SINGLE, TEXT, Meaning, clock, integer, plain

COMMON: dict[str, Meaning] = {
    "smallint|int2|short": integer(16),
    "integer|int|int4": integer(32),
    "bigint|int8|long": integer(64),
    "real|float4": SINGLE,
    "double|double precision|float8": DOUBLE,
    "boolean|bool": plain(Family.BOOLEAN),
    "uuid|uniqueidentifier": plain(Family.GUID),
    "date": plain(Family.DATE, unit=DAY),
    "time|time without time zone": clock(Family.TIME, 6),
    "timestamp|timestamp without time zone": clock(Family.TIMESTAMP, 6),
    "timestamptz|timestamp with time zone": clock(Family.TIMESTAMP, 6, zoned=True),
    "timetz|time with time zone": plain(Family.OTHER, keeps_offset=True),
    "text|string|json|jsonb|xml": TEXT,
}
