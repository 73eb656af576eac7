"""Folders whose files come and go."""

import json
from contextlib import closing
from datetime import timedelta

import pytest
import yaml

from copywatch.config.loading import load_config
from copywatch.engines.sql.table import SqlTable
from copywatch.service.queue import LocalQueue
from copywatch.service.tick import tick
from copywatch.service.wiring import Service
from copywatch.state import open_store
from tests.support.watched import NOW

KEYS = pytest.mark.parametrize("key", [["id"], None])


def pages(checked):
    return {f["kind"]: f["count"] for f in checked.result["findings"] if f["severity"] != "note"}


def plan(landing, hours):
    (incident,) = landing.check(hours=hours).incidents
    return " ".join(landing.command("repair", incident["id"], hours=hours).stdout.split())


def told(landing, hours):
    """The kinds in the alerts of one tick."""
    landing.config["alerts"] = [{"type": "webhook", "url": "http://127.0.0.1/hook"}]
    landing.path.write_text(yaml.safe_dump(landing.config))
    config, bodies = load_config(landing.path), []
    with closing(open_store(config)) as store:
        now = NOW + timedelta(hours=hours)
        tick(Service(config, store, LocalQueue(), lambda: now, lambda _, body: bodies.append(body)))
    return [alert["incident"]["kinds"] for body in bodies for alert in json.loads(body)["alerts"]]


def rows(ids, text):
    return [(n, f"{text}{n}", f"{n}.50", "2026-01-02") for n in ids]


@pytest.mark.parametrize("write", ["merge", "append", "overwrite"])
@KEYS
def test_a_file_that_is_moved_away_unloaded_is_lost_until_its_rows_arrive(landing, loaded, key, write):
    loaded(key=key, write=write).unlink()
    second = landing.orders("2.csv", range(10, 15), hours=1)
    assert landing.standing(hours=2) == "waiting"
    landing.ran(3)
    second.unlink()
    for hours in (4, 5):
        checked = landing.check(hours=hours)
        assert pages(checked) == {"rows_missing": 5}
        assert checked["rows_missing"]["evidence"]["files"] == ["orders/2.csv"]
    assert "Put back those of these files that were moved away: orders/2.csv" in plan(landing, 5)
    landing.arrived(range(15))
    assert pages(landing.check(hours=6)) == {}


@pytest.mark.parametrize(("arrives", "found"), [(True, {}), (False, {"values_altered": 3})])
def test_a_moved_file_of_updates_is_held_against_the_old_values(landing, loaded, arrives, found):
    loaded().unlink()
    second = landing.orders("2.csv", range(3), hours=1, text="new")
    landing.check(hours=2)
    landing.ran(3)
    second.unlink()
    if arrives:
        landing.arrived(range(3, 10), rows(range(3), "new"))
    assert pages(landing.check(hours=4)) == found


@pytest.mark.parametrize("fate", ["loaded", "taken back", "corrected", "renamed", "being loaded"])
@KEYS
def test_a_waiting_file_may_go_without_a_loss(landing, loaded, key, fate):
    loaded(key=key)
    second = landing.orders("2.csv", range(10, 15), hours=1)
    landing.check(hours=2)
    if fate == "corrected":
        landing.orders("2.csv", range(20, 25), hours=2.5)
        landing.arrived([*range(10), *range(20, 25)])
        landing.ran(3)
    elif fate == "renamed":
        second.rename(second.with_name("3.csv"))
        landing.ran(3, "cancelled")
    else:
        second.unlink()
    if fate == "loaded":
        landing.ran(3)
        landing.arrived(range(15))
    elif fate == "being loaded":
        landing.ran(3.9, "running")
    assert "rows_missing" not in pages(landing.check(hours=4))
    if fate == "taken back":
        landing.ran(5)
        assert landing.standing(hours=6) == "whole"


@pytest.mark.parametrize("ending", ["restored", "accepted"])
@KEYS
def test_an_emptied_destination_behind_an_emptied_folder_is_lost(landing, loaded, key, ending):
    loaded(key=key).unlink()
    landing.arrived(range(300))
    assert pages(landing.check(hours=1)) == {}
    landing.arrived(range(30, 300))  # Its own retention.
    assert pages(landing.check(hours=2)) == {}
    landing.arrived([])
    assert pages(landing.check(hours=3)) == {"rows_missing": 270}
    landing.arrived(range(1_000, 1_300))
    assert pages(landing.check(hours=4)) == {"rows_missing": 270}
    if ending == "restored":
        landing.arrived(range(30, 1_300))
    else:
        landing.command("accept", landing.check(hours=4).incidents[0]["id"], hours=4)
    assert pages(landing.check(hours=5)) == {}


@pytest.mark.parametrize("seen_empty", [True, False])
def test_the_timer_looks_at_a_file_before_a_run_moves_it_away(landing, loaded, seen_empty):
    first = loaded()
    if seen_empty:
        first.unlink()
    assert told(landing, 1) == []
    first.unlink(missing_ok=True)
    second = landing.orders("2.csv", range(10, 15), hours=2)
    assert told(landing, 3) == []
    landing.ran(4)
    second.unlink()
    assert told(landing, 4.1) == [["rows_missing"]]


@pytest.mark.parametrize(("loads", "found"), [(1, {}), (2, {"rows_duplicated": 3})])
def test_an_equal_row_in_a_file_that_has_gone_is_no_duplicate(landing, loaded, loads, found):
    loaded(key=None).unlink()
    ids = [3, 20] if loads == 1 else [20, 21, 22]
    landing.orders("2.csv", ids, hours=1)
    landing.arrived([*range(10), *ids * loads])
    landing.ran(2)
    assert [pages(landing.check(hours=hours)) for hours in (3, 4)] == [found, found]


def test_moving_the_later_of_two_files_away_alters_nothing(landing, loaded):
    loaded()
    second = landing.orders("2.csv", range(5), hours=1, text="new")
    landing.arrived(range(5, 10), rows(range(5), "new"))
    landing.ran(2)
    assert landing.standing(hours=3) == "whole"
    second.unlink()
    assert [pages(landing.check(hours=hours)) for hours in (4, 60)] == [{}, {}]


def test_moving_a_file_of_other_keys_away_excuses_no_altered_value(landing, loaded):
    loaded()
    second = landing.orders("2.csv", range(10, 15), hours=1)
    landing.arrived(range(15))
    landing.ran(2)
    landing.check(hours=3)
    second.unlink()
    landing.arrived(range(1, 15), rows([0], "wrong"))
    assert pages(landing.check(hours=4)) == {"values_altered": 1}


def test_a_repair_does_not_undo_a_later_file(landing, loaded):
    loaded()
    landing.orders("2.csv", range(5), hours=1, text="new")
    landing.arrived(range(5, 9), rows(range(5), "new"))
    landing.ran(2)
    words = plan(landing, 3)
    assert "Copy only the lost rows from orders/1.csv" in words
    assert "save them anew" not in words


def test_a_repair_brings_no_accepted_row_back(landing, loaded):
    loaded()
    landing.arrived(range(1, 10))
    landing.command("accept", landing.check(hours=1).incidents[0]["id"], hours=1)
    landing.arrived(range(1, 9))
    assert "that would bring back accepted rows" in plan(landing, 2)


def test_an_appended_file_of_corrections_is_lost_at_once_and_copied_alone(landing, loaded):
    loaded(write="append")
    landing.orders("2.csv", range(5), hours=1, text="new")
    landing.arrived(range(10), rows(range(2), "new"))
    landing.ran(2)
    assert pages(landing.check(hours=3)) == {"rows_stale": 3}
    assert "Copy these files again: orders/2.csv." in plan(landing, 3)


def test_a_source_that_is_half_there_recovers_nothing(landing, loaded):
    loaded(write="overwrite")
    landing.arrived(range(8))
    landing.ran(1)
    assert landing.standing(hours=2) == "lost"
    for hours, uploaded in ((3, 4), (4, 10)):
        landing.orders("1.csv", range(uploaded), hours=hours)
        assert landing.standing(hours=hours) == "lost"
    landing.orders("1.csv", range(8), hours=5)
    assert landing.standing(hours=5) == "whole"


def test_overwrite_from_a_folder_that_is_emptied_pages_nobody(landing, loaded):
    loaded(write="overwrite").unlink()
    assert pages(landing.check(hours=1)) == {}


def test_without_history_a_new_files_rows_wait_whatever_their_watermark(landing, loaded):
    del landing.config["runs"]
    loaded(watermark="id")
    landing.orders("2.csv", [-1], hours=1)
    assert [landing.standing(hours=hours) for hours in (2, 3, 51)] == ["waiting", "waiting", "lost"]


def test_a_file_that_is_moved_during_the_check_pages_nobody(landing, loaded, monkeypatch):
    loaded()
    second, digests = landing.orders("2.csv", range(10, 12), hours=1), SqlTable.digests
    landing.arrived(range(12))
    opened = SqlTable.has_more_rows_than

    def moving(method):
        def move(*arguments, **options):
            second.unlink(missing_ok=True)
            return method(*arguments, **options)

        return move

    monkeypatch.setattr(SqlTable, "digests", moving(digests))
    monkeypatch.setattr(SqlTable, "has_more_rows_than", moving(opened))
    assert pages(landing.check(hours=2)) == {}
    assert not second.exists()


def test_the_timer_gives_an_upload_a_few_minutes(landing, loaded):
    loaded()
    assert told(landing, 1) == []
    landing.put("orders/2.csv", 'id,name,amount,day\n10,"n', hours=2.05)
    landing.ran(2)
    assert told(landing, 2.06) == []
    assert told(landing, 2.2) == [["check_failed"]]


@pytest.fixture
def snapshots(landing):
    """A table that each run copies to another file."""
    landing.table |= {"source": "dst", "destination": {"files": "orders/*"}, "write": "append"}
    landing.job |= {"source": "to", "destination": "from"}
    landing.arrived(range(10))
    paths = []
    for day in range(2):
        landing.ran(24 * day - 1)
        paths.append(landing.orders(f"{day}.csv", range(10), hours=24 * day - 0.99))
        assert pages(landing.check(hours=24 * day)) == {}
    return paths


@pytest.mark.parametrize(("written", "found"), [(10, {}), (6, {"rows_missing": 4})])
def test_purging_the_oldest_snapshot_file_loses_and_hides_nothing(landing, snapshots, written, found):
    snapshots[0].unlink()
    landing.ran(47)
    landing.orders("2.csv", range(written), hours=47.01)
    landing.check(hours=48)
    assert pages(landing.check(hours=51)) == found


def test_a_file_that_a_running_job_is_writing_pages_nobody(landing, snapshots):
    landing.ran(47, "running")
    landing.put("orders/2.csv", 'id,name,amount,day\n0,"n', hours=47.01)
    assert pages(landing.check(hours=47.1)) == {}
    landing.ran(47)
    assert "check_failed" in pages(landing.check(hours=48))
