"""A period's summary must not claim more than the record holds."""

from contextlib import closing

import pytest

from copywatch.page.rendering import render_page
from copywatch.page.request import PageRequest
from copywatch.reports.history import as_lines
from copywatch.state.sqlite import SqliteStore
from copywatch.status.history import period_of, read_history
from tests.page.estates import NOW, job, recorded, watching


@pytest.fixture
def context(tmp_path):
    with closing(SqliteStore(tmp_path / "state.db")) as store:
        yield watching(store, job("eu", ["customer"]), job("us", ["customer"]))


def told(context, first, last):
    return list(as_lines(read_history(context, period_of(first, last, NOW))))


def test_a_share_of_a_few_days_says_how_much_is_not_known(context):
    for name in ("eu", "us"):
        recorded(context, name, "customer", *["whole"] * 3)
    assert told(context, "2026-03-13", "2026-03-18")[-2] == (
        "Contracts: Met for 100% of the known time, but 50% of the time is not known."
    )
    assert told(context, "2026-03-16", "2026-03-18")[-2] == "Contracts: Met for 100% of the known time."
    assert "contract met 100% of 3 d<" in render_page(context)
    assert "contract met 100%<" in render_page(context, PageRequest.from_query({"from": "2026-03-16"}))


def test_days_to_come_are_not_counted_and_tables_of_one_name_are_told_apart(context):
    recorded(context, "eu", "customer", "accepted")
    recorded(context, "us", "customer", "lost")
    lines = told(context, "2026-03-18", "2026-03-31")
    assert lines[-3] == "Tables: Of 4 table-days, 1 lost, 2 unknown, 1 accepted. Lost: us / customer."
    assert lines[-2].endswith("Broken: us / customer.")
    assert not any("03-31" in line for line in lines[1:])
    assert any(line.startswith("2026-03-18: whole but for accepted rows as of") for line in lines)
