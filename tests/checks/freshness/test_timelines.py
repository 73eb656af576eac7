"""Through the command, with its stored state and its cards."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.watched import Watched, numbered

COLUMNS = {"id": "int", "w": "timestamptz"}


@pytest.fixture
def watch(engines, cli, webhook, tmp_path):
    class Watch:
        source, lake, start = engines("duckdb"), engines("delta"), datetime.now(UTC)

        def at(self, hours):
            return self.start + timedelta(hours=hours)

        def check(self, hours, **table):
            tables = [{"source": "t", "destination": "t", "key": "none", "watermark": "w", **table}]
            config = {
                "connections": {"db": self.source.connection, "lake": self.lake.connection},
                "alerts": [{"type": "teams", "url": webhook.url}],
                "jobs": [{"name": "j", "source": "db", "destination": "lake", "tables": tables}],
            }
            file = tmp_path / "copywatch.yaml"
            file.write_text(json.dumps(config))
            done = cli("check", "--config", file, "--format", "json", "--now", self.at(hours).isoformat())
            return done.exit_code, [finding["kind"] for finding in done.json["findings"]], len(webhook.posts)

    return Watch()


def test_a_disabled_job_breaks_its_contract_without_run_history(watch):
    for side in (watch.source, watch.lake):
        side.write("t", COLUMNS, [(1, watch.at(-1))])
    assert watch.check(3, freshness="4h") == (0, [], 0)
    watch.lake.append("t", COLUMNS, [])
    assert watch.check(5, freshness="4h") == (1, ["freshness_broken"], 1)
    assert watch.check(6, freshness="4h") == (1, ["freshness_broken"], 1)
    assert watch.check(7, freshness={"within": "4h", "when": "changed"}) == (0, [], 2)


def test_when_changed_waits_for_a_change_to_grow_old(watch):
    contract = {"within": "4h", "when": "changed"}
    for side in (watch.source, watch.lake):
        side.write("t", COLUMNS, [(1, watch.at(-1))])
    assert watch.check(60, freshness=contract) == (0, [], 0)
    watch.source.write("t", COLUMNS, [(1, watch.at(-1)), (2, watch.at(61))])
    assert watch.check(64, freshness=contract) == (0, [], 0)
    assert watch.check(66, freshness=contract) == (1, ["freshness_broken"], 1)


def test_a_count_gap_sends_a_card_on_opening_on_failing_and_on_recovery(watch):
    rows = [(number, watch.at(number - 9)) for number in range(5)]
    watch.source.write("t", COLUMNS, rows)
    watch.lake.write("t", COLUMNS, rows[2:])
    assert watch.check(0) == (0, ["count_gap"], 1)
    assert watch.check(2) == (0, ["count_gap"], 1)
    assert watch.check(24) == (1, ["count_gap"], 2)
    watch.lake.append("t", COLUMNS, rows[:2])
    assert watch.check(48) == (0, [], 3)


def test_a_run_that_reloads_the_same_rows_is_a_write_and_an_empty_run_hides_none(engines, cli, tmp_path):
    copy = Watched(tmp_path, cli, engines("duckdb"), engines("duckdb"))
    copy.table |= {"write": "overwrite", "freshness": "26h"}
    copy.fill(numbered(3), numbered(3))
    copy.check()
    copy.ran(23, rows_written=3)
    copy.ran(30, rows_written=0)
    assert "freshness_broken" not in copy.check(hours=48).counts
    assert "freshness_broken" in copy.check(hours=50).counts
