"""Columns under another name, and watermarks in another notation."""

from base64 import b64encode
from datetime import timedelta

import pytest

from tests.support.repairs import mend
from tests.support.watched import COLUMNS, START, at, numbered, without

pytestmark = pytest.mark.slow

ROWS = numbered(30)


def priced(copy, ours, theirs):
    """The last column of each side holds the price, which row 7 has wrong."""
    copy.fill(
        [(*row, *[5] * len(ours)) for row in ROWS],
        [(*row, *[5] * (len(theirs) - 1), 5 + (row[0] == 7)) for row in ROWS],
        COLUMNS | dict.fromkeys(ours, "int"),
        COLUMNS | dict.fromkeys(theirs, "int"),
    )


@pytest.mark.parametrize(
    ("name", "landed"),
    [("Unit Price", "UnitPrice"), ("[Größe.m]", "groesse_m"), ("Prix unité", "Prix_x0020_unite")],
)
def test_a_sanitised_name_is_matched(watch, name, landed):
    copy = watch()
    priced(copy, [name], [landed])
    assert copy.check("--values")["values_altered"]["keys"] == [[7]]
    copy.table["ignore_columns"] = [landed]
    assert copy.check("--values", hours=1).counts == {}


def test_a_sanitised_key_and_watermark_are_compared_and_repaired(watch):
    copy = watch()
    copy.table |= {"key": ["Order ID"], "watermark": "Changed At"}
    kinds = {"Order ID": "bigint", "Changed At": "timestamp"}
    copy.fill(ROWS, without(ROWS, 7), kinds, {"order_id": "bigint", "changed_at": "timestamp"})
    assert copy.check().counts == {"rows_missing": 1}
    mend(copy)
    assert copy.check(hours=1).counts == {}


@pytest.mark.parametrize(("ours", "theirs"), [(["a b"], ["a_b", "ab"]), (["a b", "a.b"], ["a_b"])])
def test_a_name_that_could_be_two_is_not_guessed(watch, ours, theirs):
    copy = watch()
    priced(copy, ours, theirs)
    findings = copy.check("--values").result["findings"]
    assert {finding["kind"] for finding in findings} == {"column_not_copied"}
    assert '`columns: {"a b": a_b}`' in findings[0]["cause"]


@pytest.mark.parametrize(("ours", "theirs"), [(["a b", "a_b"], ["a_b", "own"]), (["loaded"], ["_loaded"])])
def test_a_column_that_is_anothers_or_the_loaders_is_not_taken(watch, ours, theirs):
    copy = watch()
    priced(copy, ours, theirs)
    checked = copy.check("--values")
    assert (checked.counts, f"leaves out {ours[0]}." in checked.remarks) == ({}, True)


@pytest.mark.parametrize(
    ("settings", "compared"),
    [
        ({"columns": {"id": "id"}}, True),
        ({"columns": {"id": "id", "a": "b"}}, True),
        ({"columns": {"id": "id", "a": "b"}, "other_columns": "left_out"}, False),
        ({"columns": {"id": "id", "a": "b", "c": "c"}}, False),
        ({"columns": {"c": "c"}, "other_columns": "copied"}, True),
    ],
)
def test_a_partial_mapping_leaves_nothing_out(watch, settings, compared):
    copy = watch()
    copy.table |= settings
    priced(copy, ["a", "c", "price"], ["b", "c", "price"])
    assert copy.check("--values").counts == ({"values_altered": 1} if compared else {})


def day(pattern):
    return lambda n: (START - timedelta(days=50 - n)).strftime(pattern)


def version(n):
    return (n * 1_000_003).to_bytes(8)


def micros(n):
    return 1_770_000_000_000_000 + n


# Each side's type, and its spelling of the nth watermark.
NOTATIONS = {
    "day": ("text", day("%Y%m%d"), "text", day("%Y%m%d")),
    "day_as_date": ("text", day("%Y%m%d"), "date", day("%Y-%m-%d")),
    "day_as_number": ("text", day("%Y%m%d"), "bigint", day("%Y%m%d")),
    "second": ("text", day("%Y%m%d101500"), "timestamp", day("%Y-%m-%d 10:15:00")),
    "day_first": ("date", day("%Y-%m-%d"), "text", day("%d/%m/%Y")),
    "iso": ("text", lambda n: at(n).isoformat(), "text", lambda n: at(n).isoformat()),
    "code": (
        "text",
        lambda n: f"A{'BC'[n > 20]}{n % 21:06}",
        "text",
        lambda n: f"A{'BC'[n > 20]}{n % 21:06}",
    ),
    "hex": ("binary", version, "text", lambda n: version(n).hex()),
    "0x": ("binary", version, "text", lambda n: "0x" + version(n).hex().upper()),
    "base64": ("binary", version, "text", lambda n: b64encode(version(n)).decode()),
    "micros": ("decimal(38,6)", micros, "decimal(38,18)", micros),
}
CASES = [("duckdb", "duckdb", name) for name in ("day_as_date", "day_as_number", "day_first", "iso", "hex")]
CASES += [("postgres", "delta", name) for name in ("second", "code", "0x", "micros")]
CASES += [("sqlserver", "postgres", name) for name in ("day", "base64")]
CASES += [("duckdb", "sqlserver", name) for name in ("iso", "0x")]
CASES += [("mysql", "mariadb", name) for name in ("day", "code", "0x")]
CASES += [("mariadb", "mysql", name) for name in ("day_first", "iso", "base64", "micros")]


def noted(copy, name):
    """Row 7 is lost, the update of row 9 too, and row 30 waits."""
    kind, ours, copied_as, theirs = NOTATIONS[name]
    kind = "numeric" if (name, copy.source.name) == ("micros", "postgres") else kind
    rows = [(n, ours(15 if n == 9 else n)) for n in range(1, 31)]
    copies = [(n, theirs(n)) for n in range(1, 30) if n != 7]
    if kind == "text":
        rows, copies = [*rows, (0, "")], [*copies, (0, "" if copied_as == "text" else None)]
    copy.fill(rows, copies, COLUMNS | {"changed": kind}, COLUMNS | {"changed": copied_as})


def losses(checked):
    kinds = (kind for kind in checked.counts if not kind.startswith("type_"))
    return {kind: checked[kind]["keys"] for kind in kinds}


@pytest.mark.parametrize(("source", "destination", "name"), CASES)
def test_lost_and_stale_rows_are_found_and_mended_while_newer_ones_wait(watch, source, destination, name):
    copy = watch(source, destination)
    noted(copy, name)
    assert losses(copy.check()) == {"rows_missing": [[7]], "rows_stale": [[9]]}
    if NOTATIONS[name][0] == NOTATIONS[name][2]:  # The test's copy converts nothing.
        mend(copy)
        assert losses(copy.check(hours=1)) == {}


@pytest.mark.parametrize("name", ["day_as_number", "iso", "code"])
def test_counts_and_freshness_follow_the_notation(watch, name):
    copy = watch()
    copy.table |= {"key": "none", "freshness": {"within": "4h", "when": "changed"}}
    noted(copy, name)
    checked = copy.check()
    assert (checked.counts.get("count_gap"), "check_failed" in checked.counts) == (1, False)
    assert "freshness_broken" in copy.check(hours=30).counts


def test_day_and_month_are_not_guessed(watch):
    copy = watch()
    rows = [(n, f"{n:02}/01/2026") for n in range(1, 12)]
    copy.fill(rows, without(rows, 7), COLUMNS | {"changed": "text"})
    checked = copy.check()
    assert checked.counts == {}
    assert "No value of changed tells whether the day or the month comes first" in checked.remarks
    assert copy.check(hours=49).counts == {"rows_missing": 1}


@pytest.mark.parametrize("destination", ["duckdb", "postgres", "sqlserver"])
def test_a_bad_value_in_a_key_or_a_watermark_is_one_row(watch, destination):
    copy = watch("duckdb", destination)
    rows = [(day("%Y-%m-%d")(n), at(n)) for n in range(20)]
    copies = [("", str(at(0))), ("n/a", str(at(1))), (rows[2][0], "soon")]
    copies += [(key, str(changed)) for key, changed in rows[3:]]
    copy.fill(rows, copies, COLUMNS | {"id": "date"}, {"id": "text", "changed": "text"})
    assert copy.check().counts == {"rows_missing": 2, "rows_extra": 2, "rows_stale": 1}


def test_counts_find_a_loss_where_the_watermark_has_no_order(watch):
    copy = watch()
    copy.table |= {"key": "none", "freshness": {"within": "99h", "when": "changed"}}
    rows = [(n, f"{n:02}/01/2026") for n in range(1, 12)]
    copy.fill(rows, without(rows, 7), COLUMNS | {"changed": "text"})
    assert copy.check()["count_gap"]["severity"] == "warning"
    assert copy.check(hours=49)["count_gap"]["severity"] == "failing"


def test_a_money_key(watch):
    copy = watch("postgres", "duckdb")
    rows = [(f"{n}.50", changed) for n, changed in ROWS]
    copy.fill(rows, without(rows, "7.50"), COLUMNS | {"id": "money"}, COLUMNS | {"id": "decimal(19,2)"})
    assert losses(copy.check()) == {"rows_missing": [["7.5"]]}


def test_a_sanitised_column_that_lands_all_null_is_altered(watch):
    copy = watch()
    rows, copies = ([(*row, price) for row in ROWS] for price in (5, None))
    copy.fill(rows, copies, COLUMNS | {"Unit Price": "int"}, COLUMNS | {"unit_price": "int"})
    assert copy.check("--values").counts == {"values_altered": 30}
