import re
import shlex
from hashlib import blake2b

import pytest

from copywatch.actions import accept
from copywatch.state.records import Records
from copywatch.state.store import LARGEST_BODY
from copywatch.state.tables import Accepted
from tests.support.nightly import ROWS, nightly, standing, written
from tests.support.watched import at, numbered, without


def accepted(watched, *selector, hours=0):
    outcome = watched.command("accept", *(selector or ("--table", "dst")), hours=hours)
    assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


def test_an_accepted_gap_is_no_news_and_a_new_one_is(orders, webhook):
    orders.destination.execute("DELETE FROM dst WHERE id IN (3, 4)")
    orders.ran(-2, rows_read=20, rows_written=20)
    orders.ran(0, table="dst", rows_read=3, rows_written=1)
    (incident,) = orders.check(hours=1).incidents
    said = accepted(orders, incident["id"], hours=2)
    assert all(words in said for words in ("rows_missing: 2 rows", "rows_skipped", incident["id"]))
    assert (orders.check(hours=3).status, len(webhook.posts)) == ("ok", 1)
    orders.destination.execute("DELETE FROM dst WHERE id = 9")
    assert orders.check(hours=4)["rows_missing"]["keys"] == [[9]]


@pytest.mark.parametrize("change", ["ADD COLUMN extra int", "ALTER id DROP NOT NULL"])
def test_the_printed_command_ends_a_warning_or_a_note(watch, change):
    watched, rows = watch("postgres"), numbered(20)
    watched.job["name"] = "CRM's $copy"
    watched.fill(rows, rows)
    watched.source.execute("ALTER TABLE src ALTER id SET NOT NULL")
    watched.check()
    watched.source.execute(f"ALTER TABLE src {change}")
    (command,) = re.findall("`copywatch accept (.*)`", watched.command("check", hours=1).stdout)
    accepted(watched, *shlex.split(command), hours=2)
    assert watched.check(hours=3).counts == {}


def test_a_row_that_was_mended_and_is_lost_again_is_news(watch):
    watched, rows = watch(), numbered(20)
    watched.fill(rows, without(rows, 3))
    accepted(watched)
    watched.fill([*rows, (21, at(21))], rows)
    watched.check(hours=1)
    watched.fill(rows, without(rows, 3))
    assert watched.check(hours=2)["rows_missing"]["keys"] == [[3]]


def test_rows_above_the_watermark_stay_accepted(watch):
    watched, rows = watch(), numbered(20)
    watched.fill(rows, rows[:-2])
    assert [watched.check(hours=hours).status for hours in (0, 49)] == ["ok", "failing"]
    accepted(watched, hours=50)
    assert {watched.check(hours=hours).status for hours in (51, 52, 53, 110, 111, 170)} == {"ok"}


def test_accepted_values_outlast_checks_that_do_not_compare_them(orders):
    orders.destination.execute("UPDATE dst SET note = 'x' WHERE id = 2")
    assert orders.check("--values", hours=1).status == "failing"
    accepted(orders, hours=2)
    orders.check(hours=3)
    accepted(orders, hours=4)
    assert orders.check("--values", hours=5).status == "ok"


def test_an_accepted_schema_change_is_no_news_and_the_next_one_is(orders):
    orders.source.execute("ALTER TABLE src ADD tax int, DROP note, ALTER amount TYPE bigint")
    assert orders.check(hours=1).status == "failing"
    assert "column_removed" in accepted(orders, "--job", "job", hours=2)
    checked = orders.check(hours=3)
    assert (checked.status, checked["type_narrowed"]["severity"], len(checked.counts)) == ("ok", "note", 1)
    orders.source.execute("ALTER TABLE src ADD fee int; UPDATE src SET amount = 3e9 WHERE id = 1")
    checked = orders.check(hours=4)
    assert (checked["column_not_copied"]["column"], checked["type_narrowed"]["severity"]) == (
        "fee",
        "failing",
    )


def test_an_accepted_warning_is_news_again_for_other_rows(orders):
    def nulls(key):
        for side, table in ((orders.source, "src"), (orders.destination, "dst")):
            side.execute(f"UPDATE {table} SET changed = CASE WHEN id <> {key} THEN '{at(1)}'::timestamp END")

    nulls(3)
    assert "watermark_null" in accepted(orders)
    assert orders.check(hours=1).status == "ok"
    nulls(4)
    assert orders.check(hours=2).status == "warning"


@pytest.mark.parametrize("key", [["id"], "none"])
def test_an_emptied_table_can_be_accepted(watch, key):
    watched = watch()
    watched.table["key"] = key
    watched.ran(-1, rows_read=3, rows_written=3)
    watched.fill(numbered(3), numbered(3))
    watched.check()
    watched.fill([], [])
    assert watched.check(hours=1).status == "unknown"
    assert "the source is empty" in accepted(watched, hours=2)
    assert watched.check(hours=3).status == "ok"


def test_an_accepted_shortfall_is_the_new_zero_until_it_is_refilled(watch):
    watched, rows = watch(), numbered(20)
    watched.table["key"] = "none"
    watched.fill(rows, without(rows, 3, 4))
    watched.check()
    accepted(watched, hours=1)
    assert watched.check(hours=24).status == "ok"
    watched.fill(rows, without(rows, 3, 4, 5))
    assert watched.check(hours=48).counts == {"count_gap": 1}
    watched.fill(rows, rows)
    watched.check(hours=72)
    watched.fill(rows, without(rows, 3))
    assert watched.check(hours=96).counts == {"count_gap": 1}


def test_a_failed_run_is_accepted_by_its_id_only(orders):
    orders.ran(0, "failed", error="Gone")
    (incident,) = orders.check(hours=1).incidents
    accepted(orders, "--all", hours=2)
    assert orders.check(hours=3).status == "failing"
    accepted(orders, incident["id"], hours=4)
    assert orders.check(hours=5).incidents == []


@pytest.mark.parametrize("last", ["succeeded", "failed"])
def test_a_stopped_job_stays_accepted_until_it_has_run_and_stops_again(orders, last):
    orders.job["every"] = "1h"
    orders.ran(0, last)
    (incident,) = orders.check(hours=5).incidents
    assert "refresh_delayed" in accepted(orders, incident["id"], hours=6)
    checked = orders.check(hours=7)
    assert (checked.incidents, checked["refresh_delayed"]["severity"]) == ([], "note")
    orders.ran(8)
    assert orders.check(hours=15)["refresh_delayed"]["severity"] == "warning"


def test_the_timeline_ends_with_the_acceptance(orders):
    orders.source.execute("ALTER TABLE src DROP note")
    (incident,) = orders.check(hours=1).incidents
    accepted(orders, incident["id"], hours=2)
    story = orders.command("explain", incident["id"], hours=3).stdout
    assert ("Accepted by " in story, "Expired" in story) == (True, False)


def test_too_many_differences_are_refused_and_nothing_changes(orders, monkeypatch):
    monkeypatch.setattr(accept, "MOST_DIFFERENCES", 2)
    orders.destination.execute("DELETE FROM dst WHERE id < 4")
    outcome = orders.command("accept", "--all")
    assert (outcome.exit_code, "copywatch repair" in outcome.stdout) == (2, True)
    assert orders.check(hours=1)["rows_missing"]["count"] == 3


def test_the_most_differences_fit_a_record():
    prints = (
        "msdvx"[n % 5] + blake2b(b"%d" % n, digest_size=6).hexdigest() for n in range(accept.MOST_DIFFERENCES)
    )
    assert len(Records(None, "accepted", Accepted)._encode(Accepted(frozenset(prints)))) < LARGEST_BODY


def test_a_table_that_cannot_be_read_is_not_accepted(orders):
    orders.destination.execute("DROP TABLE dst")
    orders.check(hours=1)
    outcome = orders.command("accept", "--all", hours=2)
    assert (outcome.exit_code, "not found" in outcome.stdout) == (3, True)


@pytest.mark.parametrize(
    ("arguments", "words"), [((), "--all"), (("x", "--all"), "--all"), (("x",), "no incident")]
)
def test_it_has_to_be_told_what_to_accept(watch, arguments, words):
    outcome = watch().command("accept", *arguments)
    assert (outcome.exit_code, words in outcome.stderr) == (2, True)


def test_the_start_of_an_id_will_do_but_not_a_resolved_incidents(orders):
    orders.destination.execute("DELETE FROM dst WHERE id = 3")
    (first,) = orders.check(hours=1).incidents
    assert first["id"] in accepted(orders, first["id"][:4].upper(), hours=2)
    orders.destination.execute("DELETE FROM dst WHERE id = 9")
    orders.check(hours=3)
    outcome = orders.command("accept", first["id"], hours=4)
    assert (outcome.exit_code, "is resolved" in outcome.stderr) == (2, True)
    assert orders.check(hours=5).counts == {"rows_missing": 1}


def overdue_while_runs_fail(watch, copied=ROWS, **table):
    copy = nightly(watch, **table)
    copy.hold(ROWS + written(2_001, 20, hours=1), copied)
    copy.check(hours=2)
    for day in (1, 2, 3):
        copy.night(day, "failed")
    (of_job,) = (each for each in copy.check(hours=72).incidents if each["table"] is None)
    assert "rows_missing" in of_job["kinds"]
    return copy, of_job["id"]


@pytest.mark.slow
def test_a_jobs_incident_is_accepted_with_all_that_it_holds_and_no_more(watch):
    altered = [(*ROWS[0][:2], "wrong"), *ROWS[1:]]
    copy, incident = overdue_while_runs_fail(watch, altered, freshness={"within": "110h"})
    assert "rows_missing: 20 rows" in accepted(copy, incident, hours=73)
    assert [each["kinds"] for each in copy.check(hours=74).incidents] == [["values_altered"]]


@pytest.mark.slow
def test_a_tables_accepted_rows_leave_the_jobs_incident_at_once(watch):
    copy, _ = overdue_while_runs_fail(watch)
    accepted(copy, hours=73)
    assert (
        "missing"
        not in copy.command("incidents", "--format", "json", hours=73).json["incidents"][0]["summary"]
    )
    assert standing(copy.check(hours=74))["accepted"] == 20


@pytest.mark.slow
def test_an_accepted_stop_is_news_again_when_the_acceptance_lapses(watch):
    copy = nightly(watch)
    copy.job["every"] = "1d"
    (incident,) = copy.check(hours=80).incidents
    accepted(copy, incident["id"], "--for", "1d", hours=80)
    assert [copy.check(hours=hours).status for hours in (103, 104)] == ["ok", "warning"]
