import json
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from xml.etree.ElementTree import fromstring

import pytest

from checks.acceptance import Known, KnownFinding
from checks.findings import Event, Kind, Unreadable
from checks.incidents import Scope, Subject
from checks.wording import duration, moment
from copywatch.alerts.cards import teams_message
from copywatch.alerts.elements import card_as_text
from copywatch.base.errors import UsageError
from copywatch.base.result import BEING_SENT, Checked, Delivery, Result
from copywatch.engines.pool import ReaderPool
from copywatch.explain.story import story
from copywatch.page.rendering import render_page
from copywatch.reports.json import as_json
from copywatch.reports.junit import as_junit
from copywatch.reports.text import print_result
from copywatch.state.sqlite import SqliteStore
from copywatch.state.tables import table_key
from copywatch.status.liveness import refuse_the_past
from copywatch.status.standing import with_standings
from tests.page.estates import HOUR, NOW, job, proved, watching
from tests.support.alerts import JOB, clean, finding, opened, seen, warning
from tests.support.watched import COLUMNS, numbered, without

DAY = 24 * HOUR
KEY = table_key("crm_to_lake", "dim_customer")


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path / "state.db")) as opened:
        yield opened


@pytest.fixture
def context(store):
    return watching(store, job("crm_to_lake", ["dim_customer"]))


def result(context):
    looks = (Checked("crm_to_lake", "dim_customer"),)
    return with_standings(context, Result(context.now, checked=looks, incidents=context.open_incidents()))


def entry(context):
    return json.loads(as_json(result(context)))["checked"][0]


@pytest.mark.parametrize(
    ("rows", "standing", "words"),
    [
        ({}, "whole", ["Whole as of 2026-03-19 01:10 UTC"]),
        ({"accepted": 250}, "accepted", ["Whole but for 250 accepted rows"]),
        (
            {"waiting": 3500, "deadline": NOW + DAY},
            "waiting",
            ["Whole as of", "3,500 rows have not arrived yet. They count as lost after Friday 02:10 UTC."],
        ),
        ({"waiting": 1, "whole_at": None}, "waiting", ["Waiting for rows", "1 row has not arrived yet."]),
        ({"waiting": 1, "deadline": NOW - HOUR / 2}, "unknown", ["no comparison has run since"]),
        ({"lost": 2}, "lost", ["Not whole"]),
    ],
)
def test_every_report_shows_the_one_standing(context, capsys, rows, standing, words):
    proved(context, **rows)
    assert entry(context)["standing"] == standing
    print_result(result(context))
    for shown in (capsys.readouterr().out, as_junit(result(context)), render_page(context)):
        assert all(part in shown for part in words)
    is_well = standing in ("whole", "accepted") or rows.get("waiting") == 3500
    assert ("All is well" in render_page(context)) == is_well


@pytest.mark.parametrize(
    "observation",
    [
        seen(finding()),
        seen(finding(), subject=JOB),
        seen(replace(finding(kind=Kind.ROWS_SKIPPED), table=None), subject=JOB),
        seen(replace(finding(kind=Kind.WATERMARK_FUTURE), reason="source_restarted")),
    ],
)
def test_an_open_loss_outweighs_a_clean_memory(context, observation):
    proved(context)
    context.observe(observation)
    assert entry(context)["standing"] == "lost"


def test_what_was_proved_of_other_settings_is_not_claimed(context, store):
    proved(context)
    edited = job("crm_to_lake", ["dim_customer"])
    edited["tables"][0]["freshness"] = "5h"
    assert [entry(watching(store, edited))[name] for name in ("standing", "contract")] == ["whole", "unknown"]
    edited["tables"][0]["watermark"] = "changed"
    assert [entry(watching(store, edited))[name] for name in ("standing", "whole_as_of")] == ["unknown", None]


@pytest.mark.parametrize("at", [NOW - 2 * DAY, NOW + 7 * DAY])
def test_a_check_that_is_old_or_dated_ahead_proves_nothing_now(context, at):
    proved(context, at)
    assert [entry(context)[name] for name in ("standing", "contract")] == ["unknown", "unknown"]


def test_nothing_is_known_behind_a_dead_connection(context):
    proved(context)
    dead = Unreadable("Refused.", connection="lake").finding()
    context.observe(seen(dead, subject=Subject(Scope.CONNECTION, connection="lake")))
    assert [entry(context)[name] for name in ("standing", "contract")] == ["unknown", "unknown"]


def test_a_contract_is_met_until_it_could_break_or_the_timer_is_to_look(context):
    proved(context, NOW - HOUR / 6)
    context.state.tables.update(KEY, lambda s: replace(s, freshness=replace(s.freshness, met_until=NOW)))
    later = replace(context, now=NOW + HOUR / 12)
    assert (entry(context)["contract"], entry(later)["contract"]) == ("met", "unknown")
    context.state.beat(ticked_at=NOW)
    assert entry(later)["contract"] == "met"


def test_an_accepted_breach_is_still_broken(context):
    proved(context)
    context.state.tables.update(KEY, lambda s: replace(s, freshness=replace(s.freshness, met_until=None)))
    context.state.known.put(KEY, Known((KnownFinding.of(finding(kind=Kind.FRESHNESS_BROKEN)),)))
    assert "within 4 h: broken (accepted)" in render_page(context)


def test_ok_is_never_said_of_a_table_that_is_not_watched(store, capsys):
    tables = [{"destination": "dim_customer"}]
    found = result(watching(store, {"name": "crm_to_lake", "destination": "lake", "tables": tables}))
    print_result(found)
    assert capsys.readouterr().out.splitlines()[-1].startswith("NOT WATCHED: no findings; 0 of 1 table")
    assert fromstring(as_junit(found)).find(".//skipped") is not None


def test_a_loss_is_not_dated_from_an_older_warning(context):
    replace(context, now=NOW - 20 * DAY).observe(seen(warning()))
    replace(context, now=NOW - HOUR).observe(seen(replace(finding(), evidence={"proof": "vanished"})))
    [incident] = context.open_incidents()
    with closing(ReaderPool(context.config.connections)) as readers:
        told = "\n".join(story(replace(context, readers=readers), incident, None))
    assert f"Failing since {moment(NOW - HOUR)}" in told
    assert f"By {moment(NOW - HOUR)} they were gone" in told
    assert "began 1 h ago" in render_page(context)
    card = card_as_text(teams_message([replace(opened(finding())[0], incident=incident)]))
    assert f"Since      {moment(NOW - HOUR)}" in card


@pytest.mark.parametrize(
    ("ending", "resolution"),
    [
        ("Recovered.", "mended"),
        ("Expired.", "expired"),
        ("Accepted as it stands, with no repair.", "accepted"),
    ],
)
def test_an_incident_stored_without_a_resolution_has_its_timelines(context, ending, resolution):
    context.observe(seen(finding()))
    context.observe(clean())
    [closed] = context.state.incidents.resolved()
    assert replace(closed, resolution=None, timeline=(Event(NOW, ending),)).resolution == resolution


def test_the_past_is_refused_unless_the_last_check_is_dated_ahead(context):
    proved(context, NOW)
    refuse_the_past(context)
    with pytest.raises(UsageError, match="before the last check at 2026-03-19 02:10 UTC"):
        refuse_the_past(replace(context, now=NOW - DAY))
    proved(context, NOW.replace(year=2999))
    refuse_the_past(context)


@pytest.mark.parametrize(("error", "status"), [("The webhook answered 404.", 3), (BEING_SENT, 0)])
def test_an_alert_that_could_not_be_sent_is_an_error(error, status):
    unsent = Result(NOW, deliveries=(Delivery("teams", 0, 1, error),))
    assert (unsent.exit_status, fromstring(as_junit(unsent)).get("errors")) == (status, str(status // 3))
    assert replace(unsent, findings=(finding(),)).exit_status == 1


def test_a_long_span_is_in_years():
    assert duration(timedelta(days=7570, hours=20)) == "20 years"


@pytest.mark.slow
def test_a_dry_run_shows_the_standing_and_a_refused_card_exits_3(watch, webhook):
    copy = watch()
    copy.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    copy.fill(numbered(9), without(numbered(9), 3))
    assert copy.check("--dry-run").result["checked"][0]["standing"] == "lost"
    copy.check()
    copy.destination.write("dst", COLUMNS, numbered(9))
    webhook.replies.append(404)
    mended = copy.check(hours=1)
    assert (mended.status, mended.result["checked"][0]["standing"], mended.exit_code) == ("ok", "whole", 3)
