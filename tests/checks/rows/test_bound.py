"""With `bound_column`, the job's real watermark takes W's place."""

from datetime import timedelta

import pytest

from tests.support.repairs import held, mend
from tests.support.watched import COLUMNS, NOW, at, numbered


def bounded(watch, rows, copied, bound, kind="timestamp", engine="duckdb", others=(), **table):
    """`others` are a bystander's rows."""
    copy = watch("duckdb", engine)
    copy.table |= {"bound_column": "upper", **table}
    landed = [*((*row, bound) for row in copied), *((*row, None) for row in others)]
    copy.fill(rows, landed, COLUMNS, COLUMNS | {"upper": kind})
    return copy


@pytest.mark.parametrize(
    ("engine", "kind", "bound"),
    [
        ("duckdb", "timestamp", at(8)),
        ("delta", "text", "2026-03-01T00:00:08.0000000Z"),
        ("duckdb", "text", "2026-03-01 00:00:08"),
    ],
)
def test_rows_up_to_the_bound_are_lost_though_nothing_newer_was_copied(watch, engine, kind, bound):
    checked = bounded(watch, numbered(10), numbered(5), bound, kind, engine).check()
    assert (checked.counts, checked["rows_missing"]["keys"]) == ({"rows_missing": 3}, [[6], [7], [8]])


def test_a_counter_may_land_as_text(watch):
    copy = bounded(watch, numbered(15), numbered(5), "12", "text", watermark="id")
    copy.ran(-1)
    assert copy.check().counts == {"rows_missing": 7}


def test_counts_go_by_the_bound(watch):
    assert bounded(watch, numbered(10), numbered(5), at(8), key="none").check().counts == {"count_gap": 3}


def test_a_bystanders_row_moves_nothing(watch):
    copy = bounded(watch, numbered(10), numbered(5), at(5), others=numbered(1, first=10))
    assert copy.check().counts == {}


def test_a_bystanders_row_hides_no_backlog(watch):
    fresh = [(10, NOW.replace(tzinfo=None) - timedelta(minutes=5))]
    contract = {"within": "1h", "when": "changed"}
    copy = bounded(watch, numbered(9) + fresh, numbered(5), at(5), others=fresh, freshness=contract)
    assert copy.check().status == "failing"


def test_a_half_written_run_carries_its_bound_already(watch):
    copy = bounded(watch, numbered(10), numbered(5), at(10))
    copy.ran(-0.1, "running")
    assert copy.check().counts == {}


@pytest.mark.parametrize("blank", [None, ""])
def test_w_stands_in_until_a_run_writes_a_bound(watch, blank):
    copy = bounded(watch, numbered(10), numbered(4, first=2), blank, "text")
    assert copy.check().counts == {"rows_missing": 1}


def test_a_repair_leaves_the_bound_alone(watch):
    copy = bounded(watch, numbered(10), numbered(5), at(8))
    mend(copy)
    assert held(copy, "id, upper") == [(key, at(8) if key < 6 else None) for key in range(1, 9)]


def test_an_absent_column_is_named(watch):
    copy = bounded(watch, numbered(5), numbered(5), at(5), bound_column="uper")
    assert "`bound_column`" in copy.check()["check_failed"]["cause"]
