import json
from datetime import UTC, date, datetime, timedelta

import pytest
from jsonschema import Draft6Validator

from checks.findings import Kind, Severity
from copywatch.alerts.digest import DailyDigest
from copywatch.alerts.digest_messages import digest_card, digest_json
from copywatch.alerts.digest_sending import send_digests
from copywatch.alerts.elements import card_as_text, encoded
from copywatch.alerts.transport import Refusal
from copywatch.state.mutes import Mute
from tests.page.estates import proved
from tests.support.alerts import START, dead, finding, opened, seen
from tests.support.watched import numbered
from tests.support.worker import Worker


def hours_sent(desk, first, hours, refused=()):
    """The times at which an hourly timer gets a digest through."""
    config, times = desk.config, (first + timedelta(hours=n) for n in range(hours))
    tries = (
        (at, send_digests(config, at, lambda *_, at=at: Refusal("No.") if at.hour in refused else None))
        for at in times
    )
    return [f"{at:%d %H}" for at, deliveries in tries if any(delivery.sent for delivery in deliveries)]


def digests(desk):
    bodies = {}
    send_digests(
        desk.config,
        desk.now,
        lambda url, body: bodies.update({url.rpartition("&")[2]: json.loads(body)}),
        at_once=True,
    )
    return bodies


@pytest.mark.parametrize(
    ("setting", "refused", "expected"),
    [
        ("on", (), ["28 08", "29 08"]),
        ("on", (8, 9), ["28 10", "29 10"]),
        ({"at": "8:00", "timezone": "Europe/Berlin"}, (), ["28 07", "29 06"]),
        ({"at": "02:30", "timezone": "Europe/Berlin"}, (), ["28 06", "29 01", "30 01"]),
        ({"at": "23:30"}, (0,), ["29 01", "30 01"]),
        ("off", (), []),
        (False, (), []),
    ],
)
def test_an_hourly_timer_sends_one_a_day_across_refusals_and_clock_changes(desk, setting, refused, expected):
    desk.sections["digest"] = setting
    assert hours_sent(desk, datetime(2026, 3, 28, 6, 2, tzinfo=UTC), 46, refused) == expected


def test_overlapping_timers_send_one(any_desk):
    config, posts = any_desk.config, []

    def overlapped(_, body):
        posts.append(body)
        assert send_digests(config, START, overlapped, at_once=True)[0].pending == 1

    for _ in range(2):
        send_digests(config, START, overlapped, at_once=True)
    assert len(posts) == 1


def test_the_command_sends_once_and_exits_3_on_a_refusal(desk, webhook):
    webhook.replies.append(500)
    outcomes = [desk.command("digest") for _ in range(3)]
    assert [outcome.exit_code for outcome in outcomes] == [3, 0, 0]
    assert ("HTTP 500" in outcomes[0].stdout, outcomes[2].stdout) == (True, "webhook: already sent.\n")
    assert len(webhook.posts) == 1


def test_the_command_keeps_to_a_time_that_the_config_names(desk, webhook):
    desk.sections["digest"] = {"at": "09:00"}
    assert (desk.command("digest").stdout, webhook.posts) == ("The digest is not due until 09:00 UTC.\n", [])


@pytest.mark.parametrize("setting", ["daily", {"at": "25:00"}, {"timezone": "Mars"}])
def test_a_wrong_setting_is_a_config_mistake(desk, setting):
    desk.sections["digest"] = setting
    outcome = desk.command("digest")
    assert (outcome.exit_code, "digest" in outcome.stderr, "is not a" in outcome.stderr) == (2, True, True)


@pytest.mark.slow
def test_the_functions_timer_sends_it(desk, webhook):
    desk.sections["digest"] = {"at": "00:00"}
    assert desk.config.digest
    with Worker(COPYWATCH_CONFIG=desk.path) as worker:
        worker.call("digest", {"IsPastDue": False})
    assert len(webhook.posts) == 1


def test_a_quiet_day_has_a_digest_which_check_never_sends(watch, webhook):
    copy = watch()
    copy.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    copy.table |= {"freshness": "30d", "audit_column": "changed"}
    copy.fill(numbered(5), [*numbered(5), (987654, numbered(1)[0][1])])
    copy.ran(2, "cancelled")
    copy.ran(3)
    copy.check(hours=9)
    assert webhook.posts == []

    for hours in (9, 24 * 31 + 12):
        copy.command("digest", hours=hours)
    quiet, neglected = (card_as_text(post, 200) for post in webhook.posts)
    for part in (
        "No open incidents\n",
        "1 of 1 table",
        "1 met",
        "1 row in dst is not in the source",
        "1 run ended cancelled",
    ):
        assert part in quiet
    assert "987654" not in quiet
    for part in ("not everything was checked", "0 of 1 table", "1 not known", "Not checked for over 31 d"):
        assert part in neglected


def test_each_channel_hears_of_its_own_jobs(desk):
    desk.channels(sales={}, finance={})
    desk.crm["channel"] = "sales"
    desk.crm["tables"][0]["freshness"] = "4h"
    desk.heard(seen(finding(kind=Kind.FRESHNESS_BROKEN)), dead("erp"))
    desk.mute()
    desk.later(hours=3)
    sent = digests(desk)
    sales, finance = sent["sales"]["digest"], sent["finance"]["digest"]
    (incident,) = sales["open_incidents"]["first"]
    assert (incident["state"], "open for 3 h" in incident["text"]) == ("muted", True)
    assert (sales["contracts"]["broken"], sales["mutes"]["count"], sales["not_checked"]["count"]) == (1, 1, 2)
    assert finance["not_checked"]["first"] == [
        {"about": "erp / ledger", "text": "Connection erp cannot be read."}
    ]
    assert "crm" not in json.dumps(finance)


@pytest.mark.parametrize(("every", "checked"), [("1d", 0), ("7d", 1)])
def test_rows_are_overdue_by_the_schedule(desk, every, checked):
    desk.sections["schedule"] = {"reconciliation": every}
    with desk.open() as context:
        proved(context, START - timedelta(days=3), only="ledger")
    (body,) = digests(desk).values()
    assert body["digest"]["tables_checked"] == checked


@pytest.mark.parametrize("letter", ["a", "😀"])
@pytest.mark.slow
def test_two_thousand_tables_in_trouble_fit(letter, samples):
    names = [f"{number}{letter * 250}" for number in range(2000)]
    digest = DailyDigest(date(2026, 3, 2), START, "https://example.net/" + "a" * 480, jobs=1, tables=2000)
    for name in names:
        digest.incidents.append(
            opened(finding(table=name, summary=name, severity=Severity.FAILING))[0].incident
        )
        digest.mutes.append(Mute("job", name, START, name))
    digest.notes = digest.unchecked = digest.unjudged = {name: [name] for name in names}
    card, plain = digest_card(digest), digest_json(digest)
    assert max(len(encoded(card)), len(encoded(plain))) <= 15_000
    assert card_as_text(card).count("(2,000)") == 5
    schema = json.loads((samples / "adaptive-card-schema.json").read_bytes())
    Draft6Validator(schema).validate(card["attachments"][0]["content"])
