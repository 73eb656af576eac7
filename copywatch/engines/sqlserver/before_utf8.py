"""SQL Server 2016 and 2017 have no UTF-8, so text is encoded by arithmetic to hash as it does elsewhere."""

from checks.tables import Field, Form
from copywatch.engines.sqlserver.dialect import SqlServerDialect

_TEN = ", ".join(["(0)"] * 10)
_MANY_ROWS = " CROSS JOIN ".join(f"(VALUES {_TEN}) AS cw_ten{n} (cw_digit{n})" for n in range(9))


def _hex(size: int, number: str) -> str:
    return f"CONVERT(VARCHAR(6), CAST({number} AS BINARY({size})), 2)"


# One UTF-16 unit's bytes. Each half of a surrogate pair gives two of the character's four.
_OF_TWO = f"{0xC080} + cw_u / 64 * 256 + cw_u % 64"
_OF_THREE = f"{0xE08080} + cw_u / 4096 * 65536 + cw_u / 64 % 64 * 256 + cw_u % 64"
_HIGH_HALF = f"{0xF080} + (cw_u - 55232) / 256 * 256 + (cw_u - 55232) / 4 % 64"
_LOW_HALF = f"{0x8080} + cw_last % 4 * 4096 + cw_u / 64 % 16 * 256 + cw_u % 64"
_ENCODED = (
    f"CASE WHEN cw_u < 128 THEN {_hex(1, 'cw_u')} WHEN cw_u < 2048 THEN {_hex(2, _OF_TWO)} "
    f"WHEN cw_u / 1024 = 54 THEN {_hex(2, _HIGH_HALF)} WHEN cw_u / 1024 = 55 THEN {_hex(2, _LOW_HALF)} "
    f"ELSE {_hex(3, _OF_THREE)} END"
)


class DialectBeforeUtf8(SqlServerDialect):
    counts_characters = "Latin1_General_100_CI_AS_SC"

    def in_utf8(self, field: Field, text: str) -> str:
        # With one collation throughout, joining the texts converts none of their bytes.
        if field.form is Form.TEXT:
            return f"CAST({_bytes(text)} AS VARCHAR(MAX))"
        return f"({text} COLLATE DATABASE_DEFAULT)"

    def is_ascii(self, text: str) -> str:
        other = "CONCAT(N'%[^', NCHAR(0), N'-', NCHAR(127), N']%')"
        return f"NOT ({text} COLLATE Latin1_General_BIN2 LIKE {other})"

    def length(self, text: str, in_bytes: bool = False) -> str:
        return f"DATALENGTH({_bytes(f'CAST({text} AS NVARCHAR(MAX))')})" if in_bytes else super().length(text)


def _bytes(text: str) -> str:
    """Plain ASCII, which most values are, takes no subquery."""
    units = f"({text} COLLATE Latin1_General_BIN2)"
    places = (
        f"SELECT TOP (ISNULL(DATALENGTH({text}), 0) / 2) ROW_NUMBER() OVER (ORDER BY (SELECT NULL)) AS cw_at "
        f"FROM {_MANY_ROWS}"
    )
    read = (
        f"SELECT cw_at, UNICODE(SUBSTRING({units}, cw_at, 1)) AS cw_u, "
        f"UNICODE(SUBSTRING({units}, cw_at - 1, 1)) AS cw_last FROM ({places}) AS cw_places"
    )
    digits = f"SELECT {_ENCODED} FROM ({read}) AS cw_units ORDER BY cw_at FOR XML PATH('')"
    return (
        f"CASE WHEN {units} LIKE N'%[^ -~]%' "
        f"THEN CONVERT(VARBINARY(MAX), CAST(({digits}) AS VARCHAR(MAX)), 2) "
        f"ELSE CAST(CAST({text} AS VARCHAR(MAX)) AS VARBINARY(MAX)) END"
    )
