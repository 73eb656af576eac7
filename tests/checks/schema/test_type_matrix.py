"""Every source type against its faithful and its lossy copies, through each engine's real catalogue."""

import pytest

from tests.support.watched import COLUMNS, at

# Each row is one column: its type in PostgreSQL, DuckDB, Delta and SQL Server.
ENGINES = ("postgres", "duckdb", "delta", "sqlserver")
ALIKE = [
    ("smallint", "smallint", "smallint", "smallint"),
    ("int", "int", "int", "int"),
    ("bigint", "bigint", "bigint", "bigint"),
    ("numeric(12,2)", "decimal(12,2)", "decimal(12,2)", "decimal(12,2)"),
    ("real", "real", "real", "real"),
    ("double", "double", "double", "float"),
    ("bool", "bool", "bool", "bit"),
    ("text", "text", "text", "nvarchar(max)"),
    ("jsonb", "json", "text", "xml"),
    ("uuid", "uuid", "text", "uniqueidentifier"),
    ("binary", "blob", "binary", "varbinary(max)"),
    ("date", "date", "date", "date"),
    ("time", "time", "text", "time(7)"),
    ("timestamp", "timestamp", "timestamp", "datetime2(7)"),
    ("timestamptz", "timestamptz", "timestamptz", "datetime2(6)"),
]
FABRIC = {
    ("sqlserver", "delta"): [
        ("tinyint", "smallint"),
        ("money", "decimal(38,18)"),
        ("datetime", "timestamptz"),
        ("nvarchar(50)", "text"),
        ("rowversion", "binary"),
    ],
    ("sqlserver", "sqlserver"): [
        ("nvarchar(50)", "varchar(50)"),
        ("nvarchar(4000)", "varchar(8000)"),
        ("datetime", "datetime2(6)"),
        ("datetime2(7)", "datetime2(6)"),
        ("uniqueidentifier", "varchar(8000)"),
        ("rowversion", "varbinary(8)"),
    ],
    ("postgres", "delta"): [("money", "decimal(38,18)"), ("timestamptz", "timestamp"), ("int[]", "text")],
    ("postgres", "sqlserver"): [("varchar(50)", "varchar(8000)"), ("inet", "varchar(8000)")],
    ("postgres", "postgres"): [
        ("inet", "varchar(45)"),
        ("macaddr", "varchar(17)"),
        ("interval", "varchar(50)"),
        ("double", "varchar(30)"),
    ],
    ("duckdb", "postgres"): [("enum('a', 'bb')", "varchar(2)"), ("enum('a', 'bb')", "varchar(8000)")],
}
GUID = "0a1b2c3d-4e5f-6789-abcd-ef0123456789"
NARROWED, LOSSY = "type_narrowed", "type_lossy"
UNFAITHFUL = {
    ("postgres", "delta"): [
        ("bigint", "int", NARROWED),
        ("numeric(30,2)", "decimal(38,18)", NARROWED),
        ("numeric(12,4)", "decimal(12,2)", NARROWED),
        ("text", "int", NARROWED),
        ("numeric", "decimal(38,18)", LOSSY),
        ("double", "real", LOSSY),
        ("bigint", "double", LOSSY),
        ("timestamp", "date", LOSSY),
    ],
    ("duckdb", "postgres"): [
        ("ubigint", "bigint", NARROWED),
        ("text", "varchar(20)", NARROWED),
        ("text", "varchar(8000)", LOSSY),
        ("timestamp", "timestamp(0)", LOSSY),
        ("timetz", "time", LOSSY),
        ("double", "int", NARROWED),
        ("double", "varchar(5)", NARROWED),
        ("blob", "varchar(10)", NARROWED),
    ],
    ("delta", "duckdb"): [("smallint", "tinyint", NARROWED), ("double", "decimal(18,3)", LOSSY)],
    ("sqlserver", "delta"): [
        ("bigint", "int", NARROWED),
        ("money", "decimal(10,2)", NARROWED),
        ("sql_variant", "text", LOSSY),
        ("datetimeoffset(7)", "timestamptz", LOSSY),
    ],
    ("sqlserver", "sqlserver"): [
        ("nvarchar(200)", "varchar(50)", NARROWED),
        ("varbinary(200)", "varbinary(50)", NARROWED),
        ("nvarchar(max)", "varchar(8000)", LOSSY),
    ],
}


def alarms(watch, engines, pairs):
    watched = watch(*engines)
    if engines[1] == "sqlserver":
        watched.destination.set_up(edition=11, collation="Latin1_General_100_BIN2_UTF8")
    del watched.table["watermark"]
    audit = {"copied_at": "timestamp", "copyjob_is_current": "text"}
    source = {"id": "bigint"} | {f"c{place}": pair[0] for place, pair in enumerate(pairs)}
    destination = {"ID": "bigint"} | {f"C{place}": pair[1] for place, pair in enumerate(pairs)} | audit
    watched.fill([], [], source, destination)
    findings = watched.check().result["findings"]
    return [
        (f["column"] or f["cause"], f["kind"], f["severity"]) for f in findings if f["severity"] != "note"
    ]


@pytest.mark.parametrize("destination", ENGINES)
@pytest.mark.parametrize("source", ENGINES)
def test_a_faithful_copy_raises_nothing(watch, source, destination):
    pairs = [(row[ENGINES.index(source)], row[ENGINES.index(destination)]) for row in ALIKE]
    assert alarms(watch, (source, destination), pairs + FABRIC.get((source, destination), [])) == []


@pytest.mark.parametrize("engines_used", UNFAITHFUL, ids="-".join)
def test_each_unfaithful_column_is_a_warning(watch, engines_used):
    pairs = UNFAITHFUL[engines_used]
    assert alarms(watch, engines_used, pairs) == [
        (f"c{n}", pair[2], "warning") for n, pair in enumerate(pairs)
    ]


def test_unicode_into_a_code_page_is_lossy(watch):
    watched = watch("postgres", "sqlserver")
    columns = {"id": "bigint", "changed": "timestamp", "name": "varchar(50)"}
    watched.fill([], [], columns)
    assert "code page" in watched.check()[LOSSY]["cause"]


@pytest.mark.parametrize("source", ENGINES)
@pytest.mark.slow
def test_only_values_past_the_limit_do_not_fit(watch, source):
    columns = {
        "whole": ("bigint", "int", [2**31 - 1, -(2**31), 2**31, -(2**31) - 1]),
        "large": ("decimal(12,2)", "decimal(6,2)", ["9999.99", "-9999.99", "10000", "-10000"]),
        "fine": ("decimal(6,4)", "decimal(8,2)", ["1.5000", "0.01", "99.9999", "-0.001"]),
        "name": ("text", "varchar(3)", ["äöü", "abc  ", "abcd", "a  b"]),
        "real": ("double", "int", [2.0**31 - 1, -5.0, 2.0**31, 1.5]),
        "guid": ("text", "uuid", [GUID, f"{{{GUID.upper()}}}", GUID[:-1], GUID[:-1] + "g"]),
        "digits": ("text", "int", ["12", "-7", "1x", "3000000000"]),
    }
    watched = watch(source, "postgres")
    del watched.table["watermark"]
    rows = [
        *zip(range(1, 5), *(values for *_, values in columns.values()), strict=True),
        (5, *[None] * len(columns)),
    ]
    sides = ({"id": "int"} | {name: types[side] for name, types in columns.items()} for side in (0, 1))
    watched.fill(rows, [], *sides)
    found = {f["column"]: (f["severity"], f["count"], f["keys"]) for f in watched.check().result["findings"]}
    assert found == dict.fromkeys(columns, ("failing", 2, [[3], [4]]))


@pytest.mark.parametrize("source", ["postgres", "sqlserver"])
def test_a_warehouse_counts_bytes(watch, source):
    watched = watch(source, "sqlserver")
    watched.destination.set_up(edition=11, collation="Latin1_General_100_BIN2_UTF8")
    del watched.table["watermark"]
    kind = "varchar(4)" if source == "postgres" else "nvarchar(4)"
    rows = [(1, "abcd"), (2, "äö"), (3, "äöü")]
    watched.fill(rows, rows[:2], {"id": "int", "name": kind}, {"id": "int", "name": "varchar(4)"})
    assert watched.check()[NARROWED]["keys"] == [[3]]


def test_a_number_too_large_for_a_lossy_column_is_named_as_the_cause(watch):
    watched = watch("postgres", "delta")
    rows = [(1, at(1), 10**20), (2, at(2), 10**20 - 1)]
    watched.fill(rows, rows[1:], COLUMNS | {"sum": "numeric"}, COLUMNS | {"sum": "decimal(38,18)"})
    checked = watched.check()
    assert checked.counts == {"rows_missing": 1, NARROWED: 1, LOSSY: None}
    assert (checked[NARROWED]["keys"], checked["rows_missing"]["column"]) == ([[1]], "sum")


@pytest.mark.parametrize(("source", "noted"), [("postgres", {LOSSY: None}), ("delta", {})])
def test_a_dropped_zone_is_a_note_where_the_source_declares_one(watch, source, noted):
    watched = watch(source, "duckdb")
    watched.fill([], [], COLUMNS | {"seen": "timestamptz"}, COLUMNS | {"seen": "timestamp"})
    checked = watched.check()
    assert (checked.status, checked.counts) == ("ok", noted)


def test_nan_is_not_too_large(watch):
    watched, rows = watch("postgres", "postgres"), [(1, at(1), "NaN")]
    watched.fill(rows, rows, COLUMNS | {"sum": "numeric"}, COLUMNS | {"sum": "numeric(38,18)"})
    assert watched.check("--values").counts == {LOSSY: None}
