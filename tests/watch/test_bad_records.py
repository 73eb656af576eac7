"""A bad record or an unset variable stops only what needs it."""

import random
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from checks.history.log import Entry, History
from checks.runs import Run, RunStatus
from copywatch.state.records import Records
from copywatch.state.store import LARGEST_BODY
from copywatch.state.tables import table_key
from tests.support.watched import NOW, numbered, without

ROWS = numbered(20)


@pytest.fixture
def copy(watch, webhook):
    copy = watch()
    copy.config["alerts"] = [{"type": "webhook", "url": webhook.url}]
    copy.config["jobs"].append(copy.job | {"name": "other"})
    copy.fill(ROWS, ROWS)
    return copy


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("table", table_key("other", "dst")),
        ("accepted", table_key("other", "dst")),
        ("runs", "other"),
        ("case", repr(("table", "other", "dst", None))),
        ("mute", repr(("other", None))),
    ],
)
def test_a_damaged_record_is_named_stops_no_other_and_can_be_discarded(copy, webhook, cli, kind, key):
    copy.ran(-2)
    copy.ran(-1)
    copy.check()
    with closing(sqlite3.connect(copy.path.with_name("copywatch.db"))) as db, db:
        db.execute("REPLACE INTO documents VALUES (?, ?, x'00', 'e')", (kind, key))
    copy.fill(ROWS, without(ROWS, 7))
    checked = copy.check(hours=1)
    assert checked["check_failed"]["cause"] == f"The {kind} record {key} is damaged."
    assert ("job", ["rows_missing"]) in [(each["job"], each["kinds"]) for each in checked.incidents]
    assert len(webhook.posts) == 1
    for command in (["incidents"], ["digest"], ["report", "--output", copy.path.with_name("page.html")]):
        assert copy.command(*command, hours=1).stderr == ""
    assert cli("doctor", "--config", copy.path).exit_code == 3
    assert cli("doctor", "--config", copy.path, "--discard-damaged").exit_code == 0
    copy.fill(ROWS, ROWS)
    assert copy.check(hours=2).exit_code == 0


def test_the_timer_tells_of_a_damaged_record_once(make_site):
    site = make_site(2)
    site.store.put("known", table_key("crm", "t0"), b"", None)
    site.lossy.add("t1")
    site.run(40)
    assert [sorted(card) for card in site.cards()] == [
        [("opened", "check_failed"), ("opened", "rows_missing")]
    ]


def test_a_record_that_stays_too_large_is_one_incident(copy, webhook, monkeypatch):
    def encode(records, record, real=Records._encode):
        is_large = records.kind == "table" and record.rows.compared_at
        return real(records, record) + bytes(LARGEST_BODY if is_large else 0)

    copy.config["jobs"].pop()
    with monkeypatch.context() as patch:
        patch.setattr(Records, "_encode", encode)
        for hours in (0, 1):
            assert "over the limit" in copy.check(hours=hours)["check_failed"]["cause"]
    assert (len(webhook.posts), copy.check(hours=2).exit_code) == (1, 0)


@pytest.mark.slow
def test_a_history_of_long_errors_is_made_to_fit(site):
    noise = random.Random(1)
    runs = (
        Run(
            job="crm",
            run_id=f"r{night}",
            table=f"t{table}",
            status=RunStatus.FAILED,
            started_at=NOW + timedelta(night),
            error=noise.randbytes(500).hex(),
        )
        for night in range(8)
        for table in range(1000)
    )
    site.service.state.histories.put("crm", History(tuple(map(Entry, runs))))
    assert len(site.service.state.histories.get("crm").entries) == 8000


def test_an_unset_variable_stops_only_what_needs_it(copy):
    copy.config["connections"]["far"] = {"type": "postgres", "dsn": "${FAR_DSN}"}
    copy.config["jobs"][1]["source"] = "far"
    copy.config["alerts"][0]["url"] = "${FAR_HOOK}"
    assert (copy.command("incidents").exit_code, copy.check("--job", "job").exit_code) == (0, 0)
    refused = copy.command("check", "--job", "other")
    assert (refused.exit_code, "FAR_DSN is not set" in refused.stderr) == (2, True)
    checked = copy.check()
    assert (checked.exit_code, checked["check_failed"]["connection"]) == (3, "far")
    assert "FAR_HOOK is not set" in checked.result["deliveries"][0]["error"]
