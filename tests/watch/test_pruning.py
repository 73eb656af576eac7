from datetime import timedelta

import pytest

from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.state.records import Records
from copywatch.state.runs import Cursor
from copywatch.watch.pruning import prune_if_due
from tests.support.watched import numbered, without

pytestmark = pytest.mark.slow


def stored(site):
    return site.store.inner._db.execute("SELECT kind, key FROM documents").fetchall()


def kinds(site):
    return {kind for kind, _ in stored(site)}


def days(site, count, every=1):
    for _ in range(0, count, every):
        site.now += timedelta(days=every)
        site.run()


def test_a_resolved_incident_is_kept_for_90_days(site):
    site.lossy.add("t0")
    site.run()
    site.lossy.clear()
    days(site, 90, every=30)
    assert "resolved" in kinds(site)
    days(site, 62, every=31)
    assert "resolved" not in kinds(site)


def test_what_left_the_config_goes_after_two_weeks(site):
    site.lossy.add("t0")
    site.ran("r0", ago=timedelta(hours=2), table="t0", rows_read=1, rows_written=1)
    site.ran("r1", ago=timedelta(hours=1))
    site.run(10)
    site.ran("r2", "failed")
    site.dead.add("from")
    site.run(20)
    assert len(site.incidents) == 3
    site.cards()
    site.configure(jobs=[{"name": "other"}], runs=[], alerts=[site.settings["alerts"][0] | {"name": "new"}])
    days(site, 12, every=4)
    assert (site.incidents, "table" in kinds(site)) == ([], True)
    days(site, 12, every=4)
    assert kinds(site) == {"channel", "pruning", "pulse", "resolved", "roster"} | {
        "days",
        "past",
        "run_counts",
    }
    assert [[reason for reason, *_ in card] for card in site.cards()] == [["removed"] * 3]


def test_a_table_that_comes_back_is_told_of_anew(site):
    site.lossy.add("t0")
    site.run(10)
    [incident] = site.incidents
    table = site.tables.pop()
    site.configure()
    days(site, 12, every=4)
    site.tables.append(table)
    site.configure()
    days(site, 20, every=4)
    assert [each.subject for each in site.incidents] == [incident.subject]
    assert site.cards() == [[(reason, "rows_missing")] for reason in ("opened", "removed", "opened")]


def test_another_config_on_the_same_store_keeps_what_it_uses(site):
    site.lossy.add("t0")
    mine = site.settings["jobs"]
    for _ in range(5):
        site.now += timedelta(days=7)
        site.configure("other.yaml", jobs=[{"name": "other"}])
        site.run()
        site.configure(jobs=mine)
        site.run(10)
    assert site.cards() == [[("opened", "rows_missing")]]


def test_a_cursor_goes_once_nothing_moves_it(site):
    cursors = Records(site.store, "run_cursor", Cursor)
    cursors.put("old", Cursor(site.now, ()))
    for _ in range(5):
        cursors.put("live", Cursor(site.now, ()))
        days(site, 60, every=60)
    assert [key for key, _ in cursors.items()] == ["live"]


def test_years_of_changing_tables_leave_the_state_bounded(site):
    sizes = []
    for month in range(30):
        site.tables[0]["destination"] = f"month{month}"
        site.lossy.add(f"month{month}")
        site.configure()
        days(site, 30, every=30)
        sizes.append(len(stored(site)))
    assert sizes[-1] == sizes[17]  # By then the first days have left the record.


def test_between_prunings_it_costs_one_read(site):
    site.run()
    site.store.calls.clear()
    prune_if_due(site.service.context())
    assert site.store.calls == {"get": 1}


def test_the_command_prunes_too(watch):
    watched = watch()
    watched.fill(numbered(9), without(numbered(9), 3))
    watched.check()
    watched.job["name"] = "renamed"
    for hours in (24, 24 * 16, 24 * 17):
        watched.check(hours=hours)
    with open_context(load_config(watched.path)) as context:
        assert [incident.subject.job for incident in context.state.incidents.open()] == ["renamed"]
