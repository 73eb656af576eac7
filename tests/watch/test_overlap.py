"""Things that happen between a check's reads and its record."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import pytest

from checks.findings import Unreadable
from copywatch.actions.accept import Terms, accept_table
from copywatch.base.depth import Depth
from copywatch.engines.pool import ReaderPool
from copywatch.state.tables import table_key
from copywatch.watch.check import run_check
from copywatch.watch.inputs import prepare
from copywatch.watch.recording import record
from copywatch.watch.runner import run_steps
from copywatch.watch.steps import steps_at
from tests.support.site import MINUTE


def check(site, depth=Depth.FULL, *, then=None, clock=timedelta()):
    """Runs `then` once every step has read. The pass's time is `clock` off the site's, as under --now."""
    context = replace(
        site.service.context(), readers=ReaderPool(site.config.connections), now=site.now + clock
    )
    [job] = site.config.jobs
    examined = run_steps(*prepare(context, job, job.tables[0], depth), steps_at(depth))
    if then:
        then()
    outcome = record(context, examined)
    return [finding.kind for finding in outcome.findings]


def alerts(site):
    return [alert.reason for alert in site.service.context().state.incidents.pending("webhook")]


def held(site):
    return [problem.finding.kind for incident in site.incidents for problem in incident.problems]


def refuse(*_):
    raise Unreadable("Permission denied.")


# A long pass keeps the time at which it began, so its clock says nothing of when it read a table.
CLOCKS = pytest.mark.parametrize("clock", [-MINUTE, timedelta(), MINUTE], ids=["behind", "level", "ahead"])


@CLOCKS
def test_an_older_reading_does_not_reopen_what_was_mended(site, clock):
    site.lossy.add("t0")
    check(site)

    def mended():
        site.lossy.clear()
        check(site)

    assert check(site, then=mended, clock=clock) == ["rows_missing"]
    assert (held(site), alerts(site)) == ([], ["opened", "recovered"])


@CLOCKS
def test_an_older_reading_neither_closes_nor_forgets_a_fresh_loss(site, clock):
    def lost():
        site.lossy.add("t0")
        check(site)

    check(site, then=lost, clock=clock)
    assert (held(site), alerts(site)) == (["rows_missing"], ["opened"])
    assert site.service.state.ledgers.get(table_key("crm", "t0")).losses


@pytest.mark.parametrize("depth", [Depth.LIGHT, Depth.RECENT])
def test_a_later_check_that_looked_at_less_hides_no_loss(make_site, depth):
    site = make_site(rows=5_000)  # The lost rows are over an hour older than the newest.
    check(site)
    site.lossy.add("t0")
    lesser = []
    check(site, then=lambda: lesser.append(check(site, depth)))
    assert (lesser, held(site)) == ([[] if depth is Depth.LIGHT else ["rows_missing"]], ["rows_missing"])
    assert site.service.state.ledgers.get(table_key("crm", "t0")).losses


def test_a_later_check_that_failed_hides_no_loss_and_stays_failed(site):
    def failed():
        site.before_statement = refuse
        check(site)

    site.lossy.add("t0")
    check(site, then=failed)
    assert held(site) == ["rows_missing", "check_failed"]


def test_a_light_check_does_not_bring_back_a_failure_that_a_full_one_cleared(site):
    answer, site.before_statement = site.before_statement, refuse
    check(site)
    site.before_statement = answer
    check(site, Depth.LIGHT, then=lambda: check(site))
    assert (held(site), alerts(site)) == ([], ["opened", "recovered"])


def test_the_later_reading_counts_though_another_was_recorded_while_it_ran(site):
    context, [job] = (
        replace(site.service.context(), readers=ReaderPool(site.config.connections)),
        site.config.jobs,
    )
    later = []
    check(site, then=lambda: later.extend(prepare(context, job, job.tables[0], Depth.FULL)))
    site.lossy.add("t0")
    record(context, run_steps(*later, steps_at(Depth.FULL)))
    assert held(site) == ["rows_missing"]


def test_a_check_as_of_an_earlier_time_is_still_recorded(site):
    check(site)
    site.lossy.add("t0")
    assert check(site, clock=-timedelta(days=3)) == held(site) == ["rows_missing"]


def test_a_check_that_was_under_way_does_not_reopen_what_was_accepted(site):
    context, [job] = (
        replace(site.service.context(), readers=ReaderPool(site.config.connections)),
        site.config.jobs,
    )
    site.lossy.add("t0")
    check(site)
    check(site, then=lambda: accept_table(context, job, job.tables[0], Terms("someone")))
    assert (held(site), alerts(site)) == ([], ["opened"])


def test_a_long_pass_does_not_reopen_an_outage_that_the_app_saw_end(site):
    def meanwhile(*_):
        site.run()
        site.dead.clear()
        site.run(15)

    site.dead.add("from")
    with (
        patch("copywatch.context.open_store", lambda _: site.store),
        patch.object(site.store.inner, "close"),
    ):
        run_check(site.config, site.now, progress=meanwhile, send=site.send)
    assert site.cards() == [[("opened", "check_failed")], [("recovered", "check_failed")]]


@contextmanager
def begins_meanwhile(site, **run):
    """A run begins once the worker has read the history and is comparing rows."""
    usual, waiting = site.before_statement, [run]

    def begin(connection, table, sql):
        if waiting and "GROUP BY" in sql and connection == "to":
            site.now += MINUTE
            site.ran("new", ago=MINUTE / 2, **({"status": "running", "ended_at": None} | waiting.pop()))

    site.before_statement = begin
    yield
    site.before_statement = usual


@pytest.fixture
def half_written(site):
    for hours in (3, 2):
        site.ran(f"r{hours}", ago=hours * 60 * MINUTE)
    site.lossy.add("t0")
    return site


@pytest.mark.parametrize("run", [{}, {"table": "t0"}, {"status": "failed"}], ids=str)
def test_a_run_that_begins_during_a_check_gives_no_false_page(half_written, run):
    with begins_meanwhile(half_written, **run):
        half_written.run()
    assert held(half_written) == []


@pytest.mark.parametrize("run", [{"job": "erp"}, {"table": "other"}], ids=str)
def test_a_run_of_something_else_excuses_no_loss(half_written, run):
    with begins_meanwhile(half_written, **run):
        half_written.run()
    assert held(half_written) == ["rows_missing"]


def test_a_loss_that_a_new_run_excused_is_told_once_that_run_is_over(half_written):
    site = half_written
    with begins_meanwhile(site):
        site.run()
    site.ran("new", ago=5 * MINUTE)
    site.now += timedelta(days=1)
    site.run(10)
    assert held(site) == ["rows_missing"]
