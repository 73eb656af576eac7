"""State in format 1: rows 5 and 6 accepted, 50 and 51 paged, three waiting, and a mute until hour 5."""

import json
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from copywatch.state.migrations import migrated
from copywatch.state.sqlite import SqliteStore
from tests.support.watched import at, numbered, without

STORED = json.loads(Path(__file__).with_name("loss_format_1.json").read_bytes())
SOURCE = numbered(100) + numbered(3, 200)
COPIED = without(numbered(100), 5, 6, 50, 51)


@pytest.fixture
def copy(watch, webhook):
    copy = watch()
    copy.config["alerts"] = [{"type": "webhook", "url": webhook.url}]
    with closing(SqliteStore(copy.path.with_name("copywatch.db"))) as store:
        for each in STORED:
            store.put(each["kind"], each["key"], zlib.compress(json.dumps(each["body"]).encode()), None)
    return copy


@pytest.mark.parametrize("changed", [False, True])
def test_incidents_mutes_and_acceptances_stay_and_the_upgrade_sends_no_card(copy, webhook, changed):
    (case,) = (each["body"]["record"] for each in STORED if each["kind"] == "case")
    copy.fill([*without(SOURCE, 50, 51), (50, at(900)), (51, at(901))] if changed else SOURCE, COPIED)

    for hours, state in ((4, "muted"), (6, "open")):
        checked = copy.check(hours=hours)
        assert [(each["id"], each["state"]) for each in checked.incidents] == [
            (case["incident"]["id"], state)
        ]
        assert (checked["rows_missing"]["keys"], checked.result["checked"][0]["accepted"]) == (
            [[50], [51]],
            2,
        )
    assert webhook.posts == []

    copy.fill(SOURCE, without(SOURCE, 5, 6))

    assert copy.check(hours=7).incidents == []
    assert [alert["reason"] for post in webhook.posts for alert in post["alerts"]] == ["recovered"]


def test_what_the_sweep_had_proved_joins_the_tables_losses():
    swept = {"since": "2026-03-10T00:00:00Z", "mark": 1, "fingerprints": ["v01"]}
    table = {
        "rows": {"ledger": {"lost": swept | {"fingerprints": ["m02"]}}},
        "sweep": {"ledger": {"lost": swept}},
    }

    assert migrated("table", table, 1)["rows"]["ledger"]["lost"]["fingerprints"] == ["m02", "v01"]
