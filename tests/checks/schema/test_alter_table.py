import pytest

from tests.support.watched import at

MAPPING = {name: name for name in ("id", "changed", "amount", "note")}
WIDEN = "ALTER TABLE {} ALTER amount TYPE bigint"


def found(checked):
    return sorted((f["kind"], f["column"], f["severity"]) for f in checked.result["findings"])


def add_large_rows(orders):
    """Rows 21 and 22 are too large for an int, and row 23 is copied."""
    orders.source.execute(
        f"INSERT INTO src SELECT n, '{at(21)}'::timestamp + n * interval '1s', (23 - n) * 3e9 "
        "FROM generate_series(21, 23) n"
    )
    orders.destination.execute(f"INSERT INTO dst VALUES (23, '{at(44)}', 0, NULL)")


def test_int_becomes_bigint_and_all_that_follows_is_one_incident(orders, webhook):
    orders.source.execute(WIDEN.format("src"))
    add_large_rows(orders)
    orders.ran(-2, rows_read=20, rows_written=20)
    orders.ran(1, table="dst", rows_read=3, rows_written=1, rows_skipped=2)
    checked = orders.check(hours=2)
    assert checked["type_narrowed"]["keys"] == checked["rows_missing"]["keys"] == [[21], [22]]
    assert checked["rows_missing"]["reason"] == "type_narrowed"
    assert "amount (bigint to integer)" in checked["rows_missing"]["cause"]
    (incident,) = checked.incidents
    assert set(incident["kinds"]) == {"type_narrowed", "rows_missing", "rows_skipped"}
    assert len(webhook.posts) == 1

    orders.destination.execute(WIDEN.format("dst"))
    orders.destination.execute(f"INSERT INTO dst VALUES (21, '{at(42)}', 6e9), (22, '{at(43)}', 3e9)")
    assert orders.check(hours=3).incidents == []
    assert len(webhook.posts) == 2


def test_a_narrowed_column_warns_until_a_full_check_finds_a_value_that_does_not_fit(orders, light, webhook):
    orders.source.execute(WIDEN.format("src"))
    assert light(orders, 1).status == "warning"
    add_large_rows(orders)
    assert light(orders, 2).status == "warning"
    assert orders.check(hours=3)["type_narrowed"]["count"] == 2
    later = light(orders, 4)
    assert [f.count for f in later.findings if f.kind == "type_narrowed"] == [2]
    assert [look.queries for look in later.checked] == [2]
    assert len(webhook.posts) == 2


def test_a_recent_check_that_finds_lost_rows_names_the_column(orders, light):
    orders.source.execute(WIDEN.format("src"))
    light(orders, 1)
    add_large_rows(orders)
    orders.ran(-2)
    orders.ran(1.5)
    assert orders.check("--recent", hours=2)["rows_missing"]["column"] == "amount"


def test_rows_lost_for_another_reason_keep_their_cause(orders):
    orders.source.execute(f"{WIDEN.format('src')}; INSERT INTO src VALUES (30, '{at(99)}', 3e9)")
    orders.destination.execute("DELETE FROM dst WHERE id = 5")
    checked = orders.check(hours=1)
    assert checked["type_narrowed"]["severity"] == "failing"
    assert checked["rows_missing"]["reason"] == "behind_watermark"


NOT_COPIED, REMOVED = ("column_not_copied", "warning"), ("column_removed", "failing")
NOTED, NARROWED = ("schema_changed", "note"), ("type_narrowed", "warning")
CHANGES = [
    ("ADD tax int", "", False, {"tax": NOT_COPIED}),
    ("ADD tax int", "", True, {"tax": NOT_COPIED}),
    ("ADD tax int", "ADD tax int", True, {"tax": NOT_COPIED}),
    ("ADD tax int", "ADD tax int", False, {"tax": NOTED}),
    ("DROP note", "", False, {"note": REMOVED}),
    ("DROP note", "DROP note", True, {"note": REMOVED}),
    ("DROP note", "DROP note", False, {"note": NOTED}),
    ("RENAME note TO remark", "RENAME note TO remark", False, {"note": NOTED, "remark": NOTED}),
    ('RENAME note TO "Note"', "", True, {}),
    ("ALTER note TYPE varchar(9)", "", False, {"note": NOTED}),
    ("", "DROP note", False, {"note": REMOVED}),
    ("", "ALTER amount TYPE smallint", False, {"amount": NARROWED}),
    ("", "ADD loaded_at timestamp", True, {}),
]


@pytest.mark.parametrize(("source", "destination", "mapped", "expected"), CHANGES)
def test_a_change_is_judged_alike_by_every_later_check(orders, light, source, destination, mapped, expected):
    orders.table["columns"] = MAPPING if mapped else {}
    for side, table, change in ((orders.source, "src", source), (orders.destination, "dst", destination)):
        if change:
            side.execute(f"ALTER TABLE {table} {change}")
    wanted = sorted((kind, column, severity) for column, (kind, severity) in expected.items())
    assert found(orders.check(hours=1)) == wanted
    assert sorted((f.kind, f.column, f.severity) for f in light(orders, 2).findings) == wanted


def test_a_rename_is_named_and_closes_when_undone(orders):
    orders.source.execute("ALTER TABLE src RENAME note TO remark; ALTER TABLE src ADD other text")
    assert "renamed to remark" in orders.check(hours=1)["column_removed"]["cause"]
    orders.source.execute("ALTER TABLE src RENAME remark TO note; ALTER TABLE src DROP other")
    assert orders.check(hours=2).status == "ok"


def test_a_rename_that_also_resizes_is_named(orders):
    orders.source.execute(
        "ALTER TABLE src RENAME note TO remark; ALTER TABLE src ALTER remark TYPE varchar(9)"
    )
    assert "renamed to remark" in orders.check(hours=1)["column_removed"]["cause"]


@pytest.mark.parametrize(("column", "role"), [("id", "key"), ("changed", "watermark")])
def test_a_dropped_key_or_watermark_fails_in_one_incident(orders, column, role):
    orders.source.execute(f"ALTER TABLE src DROP {column}")
    checked = orders.check(hours=1)
    assert role in checked["column_removed"]["cause"]
    assert (checked.status, len(checked.incidents)) == ("failing", 1)


def test_a_column_that_came_and_arrived_is_missed_when_it_goes(orders):
    orders.source.execute("ALTER TABLE src ADD tax int")
    orders.destination.execute("ALTER TABLE dst ADD tax int")
    orders.check(hours=1)
    orders.source.execute("ALTER TABLE src DROP tax")
    assert found(orders.check(hours=2)) == [("column_removed", "tax", "failing")]


def test_null_newly_allowed_at_the_source_does_not_fit_not_null(orders):
    orders.source.execute("ALTER TABLE src ALTER note SET NOT NULL")
    orders.destination.execute("ALTER TABLE dst ALTER note SET NOT NULL")
    orders.command("accept", "--all")
    orders.source.execute(
        f"ALTER TABLE src ALTER note DROP NOT NULL; INSERT INTO src VALUES (30, '{at(99)}')"
    )
    assert orders.check(hours=1)["type_narrowed"]["keys"] == [[30]]


def test_not_null_at_the_destination_is_quiet_until_a_null_comes_and_ddl_lifts_it(orders, cli):
    orders.destination.execute("ALTER TABLE dst ALTER note SET NOT NULL")
    assert found(orders.check(hours=1)) == []
    orders.source.execute(f"INSERT INTO src VALUES (30, '{at(5)}', 1, NULL)")
    checked = orders.check(hours=2)
    assert (checked["type_narrowed"]["keys"], checked["rows_missing"]["column"]) == ([[30]], "note")
    orders.destination.execute("--" + cli("ddl", "--config", orders.path).stdout.partition("-- Or widen")[2])
    orders.destination.execute(f"INSERT INTO dst VALUES (30, '{at(5)}', 1, NULL)")
    assert orders.check(hours=3).status == "ok"


def test_on_the_first_check_only_a_broken_mapping_is_a_finding(watch):
    watched = watch()
    copied = {"id": "int", "changed": "timestamp"}
    watched.fill([], [], copied | {"secret": "text", "name": "text"}, copied | {"fax": "text"})
    watched.table["columns"] = {"fax": "fax", "name": "title"}
    checked = watched.check()
    assert found(checked) == [("column_not_copied", "name", "warning"), ("column_removed", "fax", "failing")]
    assert "leaves out secret" in checked.remarks
