from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import pytest

from copywatch.actions.accept import Terms, accept_table
from copywatch.alerts.digest import digests
from copywatch.base.errors import StateError
from copywatch.engines.pool import ReaderPool
from copywatch.page.rendering import render_page
from copywatch.page.view import build_page
from copywatch.watch import runner
from tests.support.site import MINUTE

SECOND = timedelta(seconds=1)


@pytest.fixture
def depths(logged):
    return lambda: [check["depth"] for check in logged("check")]


def costing(site, seconds, tables=None):
    """Each statement on the source takes so long."""

    def slowly(connection, table, sql):
        site.now += seconds * SECOND * (connection == "from" and (tables is None or table in tables))

    site.before_statement = slowly


def test_a_quiet_estate_opens_no_session_and_is_not_silent(site, depths):
    site.tables[0]["freshness"] = "12h"
    site.ran("r1", rows_written=20)
    site.run()
    site.connects.clear()
    for _ in range(10):
        site.now += 55 * MINUTE
        site.run()
    page = render_page(site.service.context())
    assert (depths(), site.connects) == (["full"], {})
    assert ("All is well" in page, "within 12 h: met" in page) == (True, True)


def test_the_page_is_silent_while_the_timer_ticks_and_no_worker_works(site):
    site.ran("r1")
    site.run(10)
    site.ran("r2")
    for _ in range(4):
        site.tick()
        site.now += 50 * MINUTE
    assert build_page(site.service.context()).silent


def test_a_breach_pages_at_the_next_tick_and_the_next_run_mends_it(site, depths):
    site.tables[0]["freshness"] = "30m"
    site.ran("r1", rows_written=20)
    site.run(30)
    assert (depths(), site.cards()) == (["full"], [])
    site.run()
    assert (depths(), site.cards()) == (["light"], [[("opened", "freshness_broken")]])
    site.ran("r2", rows_written=1)
    site.run(10)
    assert (depths(), site.cards()) == (["full"], [[("recovered", "freshness_broken")]])


def test_a_new_contract_is_looked_at_at_once(site, depths):
    site.ran("r1", rows_written=20)
    site.run()
    site.tables[0]["freshness"] = "4h"
    site.configure()
    site.run(15)
    assert depths() == ["full", "light"]


def test_a_contract_whose_writes_nothing_tells_of_is_watched(site, depths):
    site.tables[0]["freshness"] = "4h"
    site.configure()
    site.run(35)
    assert depths() == ["full", "light", "light"]


@pytest.mark.parametrize(("every", "minutes"), [({}, 360), ({"every": "1h"}, 60)])
def test_a_job_whose_runs_nothing_tells_of_is_compared_by_the_clock(site, depths, every, minutes):
    site.settings["jobs"][0] |= every
    site.configure()
    site.run()
    site.now += (minutes - 10) * MINUTE
    site.run()
    assert depths() == ["full"]
    site.run()
    assert depths() == ["full"]


def test_a_tick_that_comes_a_second_early_does_not_put_a_check_off(site, depths):
    site.configure(schedule={"freshness": "15m"})
    site.run(15)
    site.now -= SECOND
    site.run()
    assert depths() == ["full", "light"]


def test_every_cadence_can_be_set(site, logged, depths):
    site.ran("r1")
    site.configure(schedule={"runs": "30m", "freshness": "10m", "recent": "20m", "reconciliation": "40m"})
    site.run(45)
    assert depths() == ["full", "light", "recent", "light", "full"]
    site.run(60)
    assert len(logged("runs")) == 2


def test_missed_ticks_catch_up_with_one_check(site, depths):
    site.run()
    site.now += timedelta(days=3)
    site.run(10)
    assert depths() == ["full", "full"]


def test_a_new_table_is_reconciled_at_once(site, logged):
    site.run()
    site.tables.append({"source": "new", "destination": "new"})
    site.configure()
    site.run()
    assert [(check["table"], check["depth"]) for check in logged("check")] == [
        ("t0", "full"),
        ("new", "full"),
    ]


def test_a_suspicious_run_is_reconciled_once_it_shows_at_the_destination(make_site, logged):
    site = make_site(2)
    site.settings["connections"]["to"]["lag"] = "10m"
    site.ran("r1", ago=60 * MINUTE)
    site.run()
    logged("check")
    site.ran("r2", table="t1", rows_read=10, rows_written=8, rows_skipped=2)
    site.run(30)
    # At once for its failing incident, which may prove nothing yet, and again when the rows can be seen.
    assert [check["table"] for check in logged("check") if check["depth"] == "full"] == ["t1"]


def test_a_suspicious_run_is_not_forgotten_by_a_tick_that_dies_before_it_queues(site, depths):
    site.ran("r1", ago=60 * MINUTE)
    site.run()
    site.ran("r2", rows_read=10, rows_written=8, rows_skipped=2)
    with patch("copywatch.service.tick.dispatch", side_effect=SystemExit), pytest.raises(SystemExit):
        site.tick()
    site.now += 5 * MINUTE
    site.run()
    assert depths() == ["full", "full"]


@pytest.mark.parametrize("status", ["succeeded", "failed", "cancelled"])
def test_every_run_gets_one_verdict(site, depths, status):
    for number in range(3):
        site.ran(f"r{number}", status)
        site.run(10)
    assert depths() == ["full"] * 3


def test_only_the_tables_that_a_run_names_are_checked(make_site, logged):
    site = make_site(3)
    site.ran("r1")
    site.run()
    logged("check")
    site.ran("r2", table="t1")
    site.run(10)
    assert [check["table"] for check in logged("check")] == ["t1"]


def test_after_a_run_only_the_cheap_tables_are_compared_in_full(make_site, logged):
    site = make_site(2)
    costing(site, 30, {"t1"})
    site.ran("r1")
    site.run()
    logged("check")
    site.now += 60 * MINUTE
    site.ran("r2")
    site.run()
    checks = {check["table"]: check for check in logged("check")}
    assert (checks["t0"]["depth"], checks["t1"]["depth"]) == ("full", "recent")
    assert (checks["t0"]["source_seconds"], checks["t1"]["source_seconds"] >= 30) == (0, True)
    cost = site.service.state.tables.get("('crm', 't1')").costs["RECENT"]
    assert cost.source == checks["t1"]["source_seconds"]


@pytest.mark.slow
def test_a_failing_table_and_frequent_runs_stay_within_the_budget(site, logged):
    site.settings["connections"]["from"]["budget"] = "0.5%"
    site.lossy.add("t0")
    costing(site, 10)
    for number in range(16):
        site.ran(f"r{number}")
        site.run()
        site.now += 25 * MINUTE
    checks = logged("check")
    assert len(checks) > 2
    assert sum(check["source_seconds"] for check in checks) <= 0.005 * 86_400


def test_one_slow_look_does_not_bar_the_looks_of_later_days(site, depths):
    site.settings["connections"]["from"]["budget"] = "0.1%"
    for number, (seconds, hours) in enumerate([(3, 1), (60, 26), (3, 1), (3, 1), (3, 1)]):
        costing(site, seconds)
        site.ran(f"r{number}")
        site.run()
        site.now += 60 * hours * MINUTE
    assert depths() == ["full", "recent", "full", "full", "recent"]


@pytest.mark.slow
def test_a_table_with_frequent_runs_leaves_budget_for_the_rest_of_the_day(make_site, logged):
    site = make_site(2)
    site.settings["connections"]["from"]["budget"] = "0.1%"
    costing(site, 1)
    for number in range(40):
        site.ran(f"r{number}", **({"table": "t0"} if number > 1 else {}))
        site.run()
    logged("check")
    site.now += 60 * MINUTE
    site.ran("late", table="t1")
    site.run()
    assert "t1" in [check["table"] for check in logged("check")]


@pytest.mark.slow
def test_a_table_that_stays_in_doubt_leaves_room_to_page_anothers_loss(make_site):
    site = make_site(2)
    site.settings["connections"]["from"]["budget"] = "0.1%"
    site.lossy.add("t0")
    for number in range(16):
        costing(site, 1 if number else 2)
        site.ran(f"r{number}", **({"table": "t0"} if number else {}))
        site.run()
    site.lossy.add("t1")
    site.ran("late", table="t1")
    site.run(10)
    assert {incident.subject.table for incident in site.incidents} == {"t0", "t1"}


def test_the_daily_comparison_is_never_put_off_and_its_overrun_is_told(site, logged):
    site.settings["connections"]["from"]["budget"] = "0.001%"
    costing(site, 1)
    site.ran("r1")
    site.run()
    site.now += 60 * MINUTE
    site.ran("r2")
    with patch("copywatch.service.tickets.run_steps", wraps=runner.run_steps) as run_steps:
        site.run()
    assert not run_steps.call_args.args[0].may_escalate
    assert logged("heartbeat")[-1]["over_budget"] == ["from"]
    notes = digests(site.service.context(), site.now.date())["webhook"].notes
    assert any("connection from's time, over its budget of 0.001%" in note for note in notes)
    site.now += timedelta(hours=23)
    site.run()
    assert [check["depth"] for check in logged("check")] == ["full"]


def test_a_mended_table_is_told_after_the_next_run(site):
    site.lossy.add("t0")
    site.ran("r0", ago=120 * MINUTE)
    site.ran("r1", ago=60 * MINUTE)
    site.run(10)
    assert site.cards() == [[("opened", "rows_missing")]]
    site.lossy.clear()
    site.ran("r2")
    site.run(10)
    assert site.cards() == [[("recovered", "rows_missing")]]


def test_a_failing_table_is_reconciled_hourly(site, depths):
    site.lossy.add("t0")
    site.run(125)
    assert depths().count("full") == 3


def test_a_table_is_not_queued_again_while_its_message_waits(site):
    for _ in range(5):
        site.tick()
        site.now += 5 * MINUTE
    assert len(site.queue.sent) == 1


def test_a_lost_message_is_sent_again_by_the_next_tick(site, depths):
    site.tick()
    site.queue.messages.clear()
    site.now += 5 * MINUTE
    site.run()
    assert depths() == ["full"]


@pytest.mark.slow
def test_a_slow_message_and_its_second_copy_make_one_check(site, depths):
    site.tick()
    site.now += 30 * MINUTE
    site.run()
    assert (len(site.queue.sent), depths()) == (2, ["full"])


def test_alerts_go_out_though_the_queue_is_down(site, logged):
    site.ran("r1", "failed")
    with patch.object(site.queue, "send", side_effect=StateError("Down.")), pytest.raises(StateError):
        site.tick()
    assert (site.cards(), logged("heartbeat")) == ([[("opened", "run_failed")]], [])


@pytest.mark.parametrize("side", ["from", "to"])
def test_quiet_hours_postpone_a_check(site, logged, side):
    site.settings["connections"][side]["quiet_hours"] = "05:00-07:00"
    site.configure()
    site.run(60)
    assert not site.connects[side]
    assert {check["outcome"] for check in logged("check")} <= {"postponed"}
    site.run()
    assert [(check["depth"], check["outcome"]) for check in logged("check")] == [("full", "done")]


def test_long_reconciliations_take_turns_so_that_the_rest_get_light_checks(make_site, logged):
    site = make_site(6)
    site.configure(schedule={"freshness": "15m"})

    def slowly(connection, table, sql):
        site.now += 1.5 * MINUTE

    site.before_statement = slowly
    site.run()
    site.before_statement = lambda *_: None
    site.now += timedelta(days=1)
    logged("check")
    site.run()
    assert Counter(check["depth"] for check in logged("check")) == {"full": 2, "light": 4}
    site.run(10)
    assert Counter(check["depth"] for check in logged("check")) == {"full": 4}


@pytest.mark.slow
def test_an_idle_tick_makes_as_many_store_calls_whatever_the_history_and_tables(make_site):
    def calls(tables, runs):
        site = make_site(tables)
        for number in range(runs, 0, -1):
            site.ran(f"r{number}", ago=number * MINUTE * 2)
        site.run()
        site.store.calls.clear()
        site.tick()
        return site.store.calls

    few = calls(1, 20)
    assert few == calls(20, 400)
    assert few.total() < 30


def test_a_change_of_a_tables_config_brings_on_a_full_check(site, depths):
    site.run(10)
    site.tables[0]["where"] = "id >= 0"
    site.configure()
    site.run(10)
    assert depths() == ["full", "full"]


def test_a_deadline_brings_on_one_full_check(site, depths):
    site.configure(schedule={"freshness": "15m"})
    site.run()
    due = site.now + 17 * MINUTE
    site.service.state.tables.update(
        "('crm', 't0')", lambda state: replace(state, rows=replace(state.rows, look_again_at=due))
    )
    site.run(20)
    assert depths() == ["full", "light"]
    site.run(15)
    assert depths() == ["full"]


@pytest.mark.parametrize("key", [["id"], "none"], ids=str)
def test_each_acceptance_that_lapses_brings_on_a_full_check(site, depths, key):
    site.tables[0]["key"] = key
    site.configure()
    site.run()
    (job,) = site.service.config.jobs
    for minutes in (22, 52):
        context = replace(site.service.context(), readers=ReaderPool(site.service.config.connections))
        with closing(context.readers):
            assert not accept_table(
                context, job, job.tables[0], Terms("kim", lasting=minutes * MINUTE)
            ).refusal
    site.run(70)
    assert depths().count("full") == 3
