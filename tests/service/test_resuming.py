"""Each statement moves the clock by the share of the table that it scans."""

import re
from dataclasses import replace

import pytest

from copywatch.base.depth import Depth
from copywatch.engines import failures
from copywatch.engines.pool import ReaderPool
from copywatch.state.schedules import LEASE
from copywatch.state.tables import table_key
from copywatch.watch.check import check_table
from tests.support.site import MINUTE

pytestmark = pytest.mark.slow

# The second newest row is above its own slice's highest watermark.
DATA = {"rows": 9_000, "lost": "SELECT n FROM range(8998) r(n) WHERE n % 5 = 0 UNION SELECT 8998"}


def slow(site, minutes):
    def scan(connection, table, sql):
        if connection == "from" and "GROUP BY" in sql:
            sliced = re.search(r"% (\d+)\) = \d+", sql)
            needed = minutes * MINUTE / (int(sliced[1]) if sliced else 1)
            site.now += min(needed, 10 * MINUTE)
            if needed > 10 * MINUTE:
                raise failures.timed_out(connection, "Cancelled.")

    site.before_statement = scan


def finish(site):
    """Works until the queue is empty, and returns how long each invocation took."""
    site.tick()
    spans = []
    while site.queue.messages:
        before = site.now
        site.handle(site.queue.messages[0])
        spans.append(site.now - before)
    return spans


def said(site):
    findings = (problem.finding for incident in site.incidents for problem in incident.problems)
    return [(f.kind, f.count, f.keys, f.summary, f.cause) for f in findings]


def test_a_two_hour_reconciliation_ends_with_what_one_sitting_would_say(make_site):
    with make_site(**DATA) as quick:
        quick.lossy.add("t0")
        job = quick.config.jobs[0]
        context = replace(quick.service.context(), readers=ReaderPool(quick.config.connections))
        check_table(context, job, job.tables[0], Depth.FULL)
        expected = said(quick)
    site = make_site(**DATA)
    site.lossy.add("t0")
    slow(site, 120)
    spans = finish(site)
    assert len(spans) > 5
    assert max(spans) < LEASE
    assert said(site) == expected
    assert expected[0][:2] == ("rows_missing", 1_801)


def test_a_sliced_table_is_told_once_and_recovers_once(make_site):
    site = make_site(**DATA)
    site.configure(schedule={"recheck": "1h"})  # No budget affords such a table more than once a day.
    site.lossy.add("t0")
    slow(site, 36)
    for _ in range(3):
        finish(site)
        site.now += 120 * MINUTE
    site.lossy.clear()
    finish(site)
    site.tick()
    assert site.cards() == [[("opened", "rows_missing")], [("recovered", "rows_missing")]]


def test_a_table_that_is_quick_again_is_no_longer_sliced(site):
    def slices():
        finish(site)
        site.now += 24 * 60 * MINUTE
        return site.service.state.tables.get(table_key("crm", "t0")).sliced.of

    slow(site, 36)
    assert slices() == 4
    slow(site, 1)
    assert slices() == 1


@pytest.mark.parametrize("key", [["id"], "none"])
def test_what_cannot_be_finished_is_unknown(site, key):
    def never(connection, table, sql):
        if connection == "from" and re.search("count", sql, re.IGNORECASE):
            site.now += 10 * MINUTE
            raise failures.timed_out(connection, "Cancelled.")

    site.tables[0]["key"] = key
    site.configure()
    site.before_statement = never
    assert max(finish(site)) < LEASE
    [(kind, *_, cause)] = said(site)
    assert (kind, "stopped" in cause) == ("check_failed", True)


def test_steps_that_are_done_are_not_repeated(site, logged):
    site.tables[0]["freshness"] = "4h"
    site.configure()
    asked = []

    def slowly(connection, table, sql):
        site.now += 16 * MINUTE if not asked and connection == "to" else 0 * MINUTE
        asked.append(sql)

    site.before_statement = slowly
    finish(site)
    assert [check["outcome"] for check in logged("check")] == ["continued", "done"]
    assert (asked.count(asked[0]), site.incidents) == (1, [])
