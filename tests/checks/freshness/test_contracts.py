from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

import pytest

from checks.findings import Kind, Unreadable
from checks.freshness.contract import FreshnessMemory, judge_freshness
from checks.jobs import Calendar, Freshness, TableSpec, Window
from tests.support.copies import opener, stored

FRIDAY = datetime(2026, 3, 6, 8)
HOUR = timedelta(hours=1)
CHANGED = Freshness(4 * HOUR, when_changed=True)
FAR = datetime(2099, 1, 1)


def at(hours):
    return FRIDAY + hours * HOUR


class Watched:
    def __init__(self, engine):
        self.engine, self.memory, self.source_reads = engine, FreshnessMemory(), 0
        self.spec = TableSpec(job="j", name="dst", watermark="w", freshness=Freshness(4 * HOUR))

    def set(self, **settings):
        self.spec = replace(self.spec, **settings)

    def write(self, tables, *watermarks, kind="timestamp(6)"):
        for table in tables.split():
            self.engine.write(table, {"w": kind}, [(value,) for value in watermarks])

    def check(self, hours, source="src"):
        with opener(self.engine) as table:

            def open_source():
                self.source_reads += 1
                return table(source)

            now = at(hours).replace(tzinfo=UTC)
            self.verdict, memory = judge_freshness(
                self.spec, table("dst"), source and open_source, self.memory, now
            )
        self.memory = stored(memory)
        if self.verdict.findings:
            return self.verdict.findings[0].severity
        return "ok" if Kind.FRESHNESS_BROKEN in self.verdict.covers else "not known"

    def checks(self, *hours):
        return [self.check(hour) for hour in hours]


@pytest.fixture
def copy(engines):
    return Watched(engines("postgres"))


def test_the_first_look_knows_nothing_and_a_table_that_then_stands_still_breaks(copy):
    copy.write("dst", at(-100))
    assert copy.check(0) == "not known"
    assert "not known yet" in copy.verdict.remarks[0]
    assert copy.checks(4, 4.25) == ["not known", "failing"]
    assert copy.verdict.findings[0].since == at(4).replace(tzinfo=UTC)
    assert copy.source_reads == 0


@pytest.mark.parametrize("after", [[at(-1), at(-1)], [at(2)]], ids=["count", "watermark"])
def test_a_move_of_the_count_or_the_watermark_is_a_write(copy, after):
    copy.write("dst", at(-1))
    copy.check(0)
    copy.write("dst", *after)
    assert copy.checks(3, 7, 7.25) == ["ok", "ok", "failing"]


def test_emptying_a_table_is_no_write(copy):
    copy.write("dst", at(-1))
    copy.check(0)
    copy.write("dst")
    assert copy.check(5) == "failing"


def test_a_future_watermark_hides_no_update_and_stands_in_for_none(copy):
    copy.write("dst", at(-1), at(20), FAR)
    copy.check(0)
    copy.write("dst", at(2), at(20), FAR)
    assert copy.checks(3, 6, 8, 21) == ["ok", "ok", "failing", "failing"]


@pytest.mark.parametrize(("kind", "written"), [("timestamp(6)", at(-8)), ("timestamptz", at(-3))])
def test_an_audit_column_is_known_at_once_and_read_in_the_destinations_zone(copy, kind, written):
    copy.set(audit_column="W", destination_timezone="America/New_York")
    copy.write("dst", written, FAR, None, kind=kind)
    assert copy.checks(0, 1, 1.25) == ["ok", "ok", "failing"]


def test_audit_times_that_run_ahead_of_the_clock_still_show_writes(copy):
    copy.set(audit_column="w")
    copy.write("dst", at(9))
    copy.check(0)
    copy.write("dst", at(12))
    assert copy.checks(3, 6) == ["ok", "ok"]


def test_an_audit_date_covers_its_whole_day(copy):
    copy.set(audit_column="w")
    copy.write("dst", FRIDAY.date(), kind="date")
    assert copy.checks(15, 19, 21) == ["ok", "ok", "failing"]


@pytest.mark.parametrize(("name", "message"), [("ww", "has no column ww"), ("w", "holds no time")])
def test_an_audit_column_that_cannot_serve_is_named(copy, name, message):
    copy.set(audit_column=name)
    copy.write("dst", 1, kind="int")
    with pytest.raises(Unreadable, match=message):
        copy.check(0)


def test_a_calendar_pauses_the_clock_but_mends_nothing(copy):
    office = Calendar(days=frozenset(range(5)), hours=(time(8), time(18)))
    copy.set(audit_column="w", freshness=Freshness(4 * HOUR, calendar=office))
    copy.write("dst", at(0))
    assert copy.checks(5, 11, 30) == ["failing"] * 3
    copy.write("dst", at(31))
    assert (copy.check(32), copy.memory.met_until) == ("ok", at(76).replace(tzinfo=UTC))
    assert copy.checks(60, 76, 76.25) == ["ok", "ok", "failing"]


class TestWhenChanged:
    @pytest.fixture(autouse=True)
    def _contract(self, copy):
        copy.set(freshness=CHANGED, audit_column="w")

    def test_a_quiet_source_breaks_nothing_and_a_new_change_gets_its_time(self, copy):
        copy.write("src dst", at(-50))
        assert copy.check(0) == "ok"
        copy.write("src", at(-50), at(1), at(3))
        assert copy.checks(5, 5.25) == ["ok", "failing"]

    @pytest.mark.parametrize(("zone", "expected"), [("Asia/Tokyo", "failing"), (None, "ok")])
    def test_the_first_check_reads_the_wait_in_the_sources_zone(self, copy, zone, expected):
        copy.set(source_timezone=zone)
        copy.write("dst", at(-50))
        copy.write("src", at(-50), at(4))
        assert copy.check(0) == expected

    def test_a_destination_that_is_catching_up_is_fresh(self, copy):
        copy.write("dst", at(-2))
        copy.write("src", at(-2), at(-1.9))
        assert copy.check(0) == "ok"

    def test_a_source_just_copied_from_is_left_alone(self, copy):
        copy.write("src dst", at(0))
        assert (copy.checks(0.25, 0.5), copy.source_reads) == (["ok", "ok"], 1)
        assert copy.memory.met_until == at(4.25).replace(tzinfo=UTC)

    @pytest.mark.parametrize("key", [("id",), ()], ids=["key", "no key"])
    @pytest.mark.parametrize("stamped", [1, 2, -1], ids=["an old row", "the last row", "a new row"])
    def test_another_writer_hides_no_waiting_row_and_makes_none(self, copy, key, stamped):
        copy.set(key=key)
        columns, rows = {"id": "int", "w": "timestamp(6)"}, {1: at(-60), 2: at(-50)}
        said = []
        for hour in (-1, 0, 2, 5, 7):
            copy.engine.write("src", columns, (rows | ({3: at(1)} if hour > 1 else {})).items())
            copy.engine.write("dst", columns, (rows | ({stamped: at(hour)} if hour >= 0 else {})).items())
            said.append(copy.check(hour))
        assert said == ["ok", "ok", "ok", "ok", "failing"]
        assert copy.memory.met_until is None

    @pytest.mark.parametrize("late", [0, 9], ids=["stamped on arrival", "arriving late"])
    def test_a_busy_table_that_is_always_one_change_behind_is_fresh(self, copy, late):
        copy.set(audit_column=None)
        copy.write("src dst", at(-1 - late))
        for hour in range(7):
            assert copy.check(hour) == "ok"
            copy.write("dst", at(hour - 0.5 - late))
            copy.write("src", at(hour + 0.5 - late))

    def test_without_a_watermark_another_writer_hides_no_shortfall(self, copy):
        copy.set(watermark=None)
        copy.write("src", *[at(-50)] * 3)
        for hour, expected in [(0, "ok"), (3, "ok"), (5, "failing")]:
            copy.write("dst", at(hour))
            assert copy.check(hour) == expected

    def test_rows_outside_the_window_do_not_wait(self, copy):
        copy.set(window=Window("w", last=240 * HOUR))
        copy.write("src", at(-500))
        copy.write("dst")
        assert copy.checks(0, 9) == ["ok", "ok"]

    def test_a_clock_that_was_once_ahead_puts_nothing_off(self, copy):
        copy.write("src dst", at(-50))
        copy.check(200)
        copy.write("src", at(-50), at(-5))
        assert copy.check(0) == "failing"

    def test_a_digit_that_the_destination_drops_is_no_change(self, copy):
        copy.write("dst", "2026-03-01 08:00:00.123", kind="timestamp(3)")
        copy.write("src", "2026-03-01 08:00:00.123999")
        assert copy.checks(0, 9) == ["ok", "ok"]

    def test_a_row_that_keeps_changing_has_still_waited(self, copy):
        copy.write("dst", at(-50))
        for hour, expected in [(0, "ok"), (3, "ok"), (5, "failing")]:
            copy.write("src", at(hour))
            assert copy.check(hour) == expected

    def test_a_copied_future_row_is_no_change_and_hides_none(self, copy):
        copy.write("src dst", at(-50), FAR)
        assert copy.checks(0, 9) == ["ok", "ok"]
        copy.write("src", at(-50), at(10), FAR)
        assert copy.check(15) == "failing"

    def test_a_number_waits_from_when_it_was_first_seen_ahead(self, copy):
        copy.set(audit_column=None)
        copy.write("src dst", 1, kind="int")
        assert copy.checks(0, 9) == ["ok", "ok"]
        copy.write("src", 1, 2, 3, kind="int")
        assert copy.checks(10, 14, 14.25) == ["ok", "ok", "failing"]
        copy.write("dst", 1, 2, kind="int")
        assert copy.check(15) == "failing"
        copy.write("src", 1, 2, 3, 4, kind="int")
        copy.write("dst", 1, 2, 3, kind="int")
        assert copy.checks(16, 20, 20.25) == ["ok", "ok", "failing"]

    def test_the_day_that_a_date_watermark_holds_back_is_not_waiting(self, copy):
        copy.write("dst", "2026-03-01", kind="date")
        copy.write("src", "2026-03-01", "2026-03-02", kind="date")
        assert copy.checks(0, 9) == ["ok", "ok"]
        copy.write("src", "2026-03-01", "2026-03-02", "2026-03-06", kind="date")
        assert copy.checks(10, 14.25) == ["ok", "failing"]

    def test_without_a_watermark_growth_is_a_change_even_under_a_surplus(self, copy):
        copy.set(watermark=None)
        copy.write("dst", *[at(-50)] * 5)
        copy.write("src", at(-50))
        assert copy.checks(0, 9) == ["ok", "ok"]
        copy.write("src", at(-50), at(-50))
        assert copy.checks(10, 14.25) == ["ok", "failing"]

    def test_without_a_source_staleness_is_only_a_note(self, copy):
        copy.write("dst", at(-50))
        assert copy.check(0, source=None) == "note"

    def test_a_source_that_fails_is_unknown_and_closes_nothing(self, copy):
        copy.write("dst", at(-50))
        assert copy.check(0, source="absent") == "unknown"
        assert not copy.verdict.covers

    @pytest.mark.parametrize(("zone", "offset"), [("Asia/Tokyo", 9), ("America/New_York", -5)])
    @pytest.mark.parametrize("converts", [True, False])
    def test_local_times_copied_to_instants_are_no_change(self, copy, zone, offset, converts):
        copy.set(source_timezone=zone)
        copy.write("src", at(-50 + offset))
        copy.write("dst", at(-50 if converts else -50 + offset), kind="timestamptz")
        assert copy.check(0) == "ok"
        copy.write("src", at(-50 + offset), at(-49 + offset))
        assert copy.check(1) == "failing"
