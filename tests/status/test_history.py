"""`copywatch history` against what really happened."""

import csv
import getpass
import io
import json
from collections import Counter
from datetime import timedelta
from uuid import uuid4

import pytest

from checks.findings import Kind
from copywatch.alerts.digest_sending import send_digests
from copywatch.alerts.elements import card_as_text
from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.state.tables import table_key
from copywatch.status.history import period_of, read_history
from copywatch.watch.pruning import prune_if_due
from tests.support.alerts import finding, seen
from tests.support.site import MINUTE, Site
from tests.support.watched import COLUMNS, NOW, numbered, without

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def day(number):
    return (NOW + number * DAY).date().isoformat()


def history(watched, first, last, *options, hours=None):
    period = ("--from", day(first), "--to", day(last))
    return watched.command("history", *period, *options, hours=24 * (last + 1) if hours is None else hours)


def standings(watched, first, last):
    (table,) = history(watched, first, last, "--format", "json").json["tables"]
    return [each["standing"] for each in table["days"]]


@pytest.mark.slow
def test_a_quarter_is_told_as_it_happened(watch):
    """A copy at 02:00 and a check at 07:00. The source is quiet on a night when the run fails."""
    failing, retrying = {9, 30, 31, 32, 70}, {4, 50, 51}
    lossy = {14, 15, 16, 60}
    unchecked = set(range(91)) - {0, 1, 8, 9, 10, *range(14, 18), *range(29, 34), 60, 61, 69, 70, 71, 90}
    watched = watch("sql-sqlite", "sql-sqlite")
    watched.table |= {"freshness": "26h", "audit_column": "loaded"}
    copied, writes = [(*row, NOW.replace(tzinfo=None) - DAY) for row in numbered(5)], []
    for n in range(91):
        if n in failing:
            watched.ran(24 * n + 2, "failed", error="Timeout")
        else:
            watched.ran(24 * n + 2, retries=int(n in retrying))
            writes.append(NOW + n * DAY + 2 * HOUR)
            copied.append((*numbered(1, first=10 + n)[0], writes[-1].replace(tzinfo=None)))
        if n not in unchecked:
            arrived = without(copied, 2, 3) if n in lossy else copied
            watched.fill([row[:2] for row in copied], arrived, copied_as=COLUMNS | {"loaded": "timestamp"})
            watched.check(hours=24 * n + 7)

    def is_broken(at):
        return at - max((write for write in writes if write <= at), default=at) >= 26 * HOUR

    broken = Counter(h // 24 for h in range(91 * 24) if is_broken(NOW + h * HOUR))
    told = history(watched, -2, 90, "--format", "json").json
    (table,) = told["tables"]
    rows = list(csv.DictReader(io.StringIO(history(watched, 0, 90, "--format", "csv").stdout)))
    for n, each in enumerate(table["days"], start=-2):
        if n < 0 or n in unchecked:
            assert each == {"day": day(n), "standing": "unknown", "contract": "unknown"}
        else:
            truth = "lost" if n in lossy else "whole", "broken" if broken[n] else "met"
            assert each == {"day": day(n), "standing": truth[0], "contract": truth[1]}
            assert int(rows[n]["broken_seconds"]) == broken[n] * 3600
            assert int(rows[n]["rows"]) == 5 + sum(write < NOW + (n + 1) * DAY for write in writes)
    known = sum(int(row["met_seconds"]) + int(row["broken_seconds"]) for row in rows)
    assert known + sum(int(row["unknown_seconds"]) for row in rows) == 91 * 86_400
    assert table["contract_met"] == pytest.approx(1 - broken.total() * 3600 / known)
    losses = [i for i in table["incidents"] if "rows_missing" in i["kinds"]]
    assert [(i["opened_at"][:10], i["resolved_at"][:10], i["resolution"]) for i in losses] == [
        (day(14), day(17), "mended"),
        (day(60), day(61), "mended"),
    ]
    assert told["jobs"] == [{"job": "job", "runs": 91, "failed": len(failing), "retried": len(retrying)}]
    assert "rows_missing, 2 rows at worst, mended after 3 d" in history(watched, 0, 90).stdout


@pytest.mark.slow
@pytest.mark.parametrize("store", ["sqlite", "azure_tables"])
def test_the_record_follows_a_rename_and_outlives_a_removal(watch, store, request):
    watched = watch("sql-sqlite", "sql-sqlite")
    if store == "azure_tables":
        secret = request.getfixturevalue("azurite")
        watched.config["state"] = {"type": store, "connection_string": secret, "table": f"t{uuid4().hex}"}
    watched.job["item_id"] = str(uuid4())
    watched.ran(-1, "succeeded", item_id=watched.job["item_id"])
    watched.fill(numbered(5), without(numbered(5), 2))
    watched.check(hours=1)
    watched.command("accept", "--job", "job", "--reason", "Erased on request", hours=2)
    watched.check(hours=3)
    watched.job["name"] = "=renamed"
    watched.check(hours=25)
    watched.config["jobs"] = [watched.job | {"name": "other", "item_id": str(uuid4())}]

    def told_after(*days):
        watched.command("incidents")
        for number in days:
            with open_context(load_config(watched.path), NOW + number * DAY) as context:
                prune_if_due(context)
        return history(watched, -1, 1, "--job", "=renamed")

    text = told_after(20, 40, 60, 398, 399).stdout
    assert f"{day(0)}: lost" in text
    assert f"{day(1)}: whole but for accepted rows as of" in text
    assert f"accepted after 1 h. {getpass.getuser()} accepted 1 row: Erased on request" in text
    assert "=renamed: 1 run, 0 failed, 0 retried." in text
    assert f"\n'=renamed,dst,{day(0)},lost," in history(watched, 0, 0, "--format", "csv").stdout
    assert "has no job '=renamed'" in told_after(403, 404).stderr


@pytest.mark.slow
def test_dry_runs_backdated_checks_and_a_wrong_clock_leave_no_trace(watch):
    watched = watch("sql-sqlite", "sql-sqlite")
    watched.table["freshness"] = "30h"
    watched.fill(numbered(5), numbered(5))
    watched.check(hours=25)
    watched.fill(numbered(5), without(numbered(5), 2))
    watched.check("--dry-run", hours=26)
    watched.check(hours=1)
    watched.fill(numbered(5), numbered(5))
    for years in (20, 21):
        watched.check(hours=24 * 365 * years)
    watched.check(hours=49)
    assert standings(watched, 0, 3) == ["unknown", "whole", "whole", "unknown"]
    (table,) = history(watched, 7000, 7700, "--format", "json").json["tables"]
    assert {(each["standing"], each["contract"]) for each in table["days"]} == {("unknown", "unknown")}


@pytest.mark.slow
def test_the_timer_keeps_the_days_worst_and_the_first_digest_of_a_month_tells_it(tmp_path):
    with Site(tmp_path) as site:
        site.lossy.add("t0")
        site.ran("r1", "failed", 30 * MINUTE)
        site.ran("r2", retries=1)
        site.run(10)
        site.lossy.clear()
        site.now += 2 * HOUR
        site.run(10)
        site.now += 2 * DAY
        site.run(10)
        context = site.service.context()
        found = read_history(context, period_of("2026-03-01", None, site.now))
        assert found.tables[0].standings[:3] == ("unknown", "lost", "unknown")
        site.configure(alerts=[{"type": "teams", "url": "http://127.0.0.1/hook"}])
        with open_context(site.config) as stored:
            for records in (context.state.days, context.state.run_counts):
                for document in site.store.scan(records.kind):
                    stored.state.store.put(records.kind, document.key, document.body, None)
        cards = []
        for number in (3, 4):
            at = site.now.replace(month=4, day=number)
            send_digests(site.config, at, lambda _, body: cards.append(json.loads(body)), at_once=True)
    first, second = (" ".join(str(card_as_text(card)).split()) for card in cards)
    assert "March 2026" in first
    assert "Of 31 table-days, 1 lost, 29 unknown, 1 whole. Lost: t0." in first
    assert "2, of which 1 failed and 1 retried. Flakiest: crm." in first
    assert "March 2026" not in second


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--from", "yesterday"), "'yesterday' is not a day"),
        (("--to", "2026-02-30"), "'2026-02-30' is not a day"),
        (("--from", "2026-03-02", "--to", "2026-03-01"), "begins on 2026-03-02 and ends on 2026-03-01"),
        (("--from", "2027-01-01"), "ends today, 2026-03-02"),
        (("--from", "1999-01-01"), "over the limit of 1,100 days"),
        (("--to", "0001-01-01"), "Check the year"),
        (("--table", "order"), "has no table 'order'"),
    ],
)
def test_a_bad_request_is_refused(desk, options, message):
    outcome = desk.command("history", *options)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr


def test_it_needs_no_dsn_and_names_a_damaged_record(desk):
    desk.sections["connections"]["crm"] = {"type": "postgres", "dsn": "${UNSET_DSN}"}
    told = desk.command("history", "--format", "json").json
    assert (told["from"], told["to"], len(told["tables"])) == ("2026-02-01", "2026-03-02", 3)
    with desk.open() as context:
        context.state.store.put("days", table_key("erp", "ledger"), b"torn", None)
    outcome = desk.command("history", "--table", "ledger")
    assert outcome.exit_code == 3
    assert "is damaged" in outcome.stderr


def test_a_loss_that_grows_much_is_told_once_for_each_leap(desk):
    assert desk.told(seen(finding(count=2))) == ["opened"]
    desk.command("ack", desk.incidents()[0]["id"])
    assert desk.told(seen(finding(count=40))) == []
    assert desk.incidents()[0]["state"] == "acknowledged"
    assert desk.told(seen(finding(count=9_002, summary="9,002 rows are missing."))) == ["worse"]
    assert [desk.told(seen(finding(count=count))) for count in (3, 9_500, 60_000)] == [[], [], []]
    (incident,) = desk.incidents()
    assert incident["state"] == "open"
    assert [event["text"] for event in incident["timeline"]][2:] == ["9,002 rows are missing."]
    assert desk.told(seen(finding(count=91_000))) == ["worse"]
    desk.told(seen(finding(count=5)), seen(covers=[Kind.ROWS_MISSING], subject=seen(finding()).subject))
    assert "91,000 rows at worst, mended" in desk.command("history").stdout


def test_an_incident_that_an_earlier_release_resolved_outlasts_its_keys(desk):
    desk.told(seen(finding()), seen(covers=[Kind.ROWS_MISSING], subject=seen(finding()).subject))
    with desk.open() as context:
        for key, past in list(context.state.incidents.pasts.items()):
            context.state.incidents.pasts.discard(key, past)
    for _ in range(4):
        told = desk.command("history", "--from", "2026-03-01", "--table", "dim_customer").stdout
        assert told.count("14,000 rows at worst, mended") == 1
        with desk.open() as context:
            prune_if_due(context)
        desk.later(days=100)
    assert desk.incidents("--all") == []
