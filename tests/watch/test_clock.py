"""A dry run, `--now` and a wrong clock do no lasting harm."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from copywatch.state.mutes import Mute
from tests.support.site import MINUTE
from tests.support.watched import NOW, numbered, without

ROWS = numbered(20)


@pytest.fixture
def copy(watch, webhook):
    copy = watch()
    copy.config["alerts"] = [{"type": "webhook", "url": webhook.url}]
    copy.fill(ROWS, without(ROWS, 7))
    return copy


def stored(copy):
    with closing(sqlite3.connect(copy.path.with_name("copywatch.db"))) as db:
        return db.execute("SELECT * FROM documents").fetchall()


def test_a_dry_run_judges_and_leaves_no_trace(copy, webhook):
    checked = copy.check("--dry-run")
    assert (checked.exit_code, checked["rows_missing"]["count"], checked.result["dry_run"]) == (1, 1, True)
    assert "Nothing was stored or sent" in copy.command("check", "--dry-run").stdout
    assert (webhook.posts, list(copy.path.parent.glob("*.db*"))) == ([], [])
    copy.check()
    before = stored(copy)
    copy.fill(ROWS, ROWS)
    assert copy.check("--dry-run", hours=1).incidents == []
    assert (stored(copy), len(webhook.posts)) == (before, 1)


def test_a_check_before_the_last_stores_and_sends_nothing(copy, webhook):
    copy.check()
    before = stored(copy)
    copy.ran(-600, "failed")
    assert "earlier than the last check" in copy.check(hours=-500).result["remark"]
    assert (stored(copy), len(webhook.posts)) == (before, 1)


def test_the_next_real_check_mends_one_from_the_future(copy, webhook):
    present = (datetime.now(UTC) - NOW) / timedelta(hours=1)
    copy.check(hours=present + 168)
    copy.fill(ROWS, ROWS)
    assert copy.check(hours=present).incidents == []
    copy.fill(ROWS, without(ROWS, 9))
    assert (copy.check(hours=present + 0.001).exit_code, len(webhook.posts)) == (1, 3)


@pytest.mark.slow
@pytest.mark.parametrize("days", [7, 400, -21])
def test_one_tick_with_a_wrong_clock_stops_nothing_and_prunes_nothing(site, days):
    site.lossy.add("t0")
    site.ran("r0", ago=60 * MINUTE)
    site.ran("r1", retries=1)
    site.run(10)
    assert site.incidents
    mute = Mute("other", None, site.now + timedelta(days=2), "planned")
    site.service.state.mutes.add(mute)
    site.now += timedelta(days=days)
    site.run()
    site.now -= timedelta(days=days)
    site.lossy.clear()
    site.ran("r2", ago=MINUTE)
    site.run(70)
    assert [incident.kinds for incident in site.incidents] == [("retried",)]
    assert site.service.state.mutes.active(site.now) == [mute]
