import json

import pytest
from jsonschema import Draft6Validator

from checks.findings import Kind
from copywatch.alerts.elements import card_as_text
from copywatch.base.errors import UsageError
from tests.support.alerts import JOB, clean, dead, failed, finding, retried, seen, warning

ERP = seen(finding(job="erp", table="ledger"))
PAGE = "https://watch.example.net/api/status"


def test_a_job_goes_to_its_channels_and_the_rest_to_those_unclaimed(desk):
    desk.channels(sales={}, ops={}, general={})
    desk.crm["channel"] = ["Sales", "ops"]
    assert set(desk.heard(seen(finding()))) == {"sales", "ops"}
    assert set(desk.heard(ERP)) == {"general"}


def test_a_job_without_a_channel_goes_to_all_if_all_are_claimed(desk):
    desk.channels(sales={}, ops={})
    desk.crm["channel"] = ["sales", "ops"]
    assert set(desk.heard(ERP)) == {"sales", "ops"}


def test_a_dead_connection_goes_to_the_jobs_behind_it(desk):
    desk.channels(sales={}, finance={}, spare={})
    desk.crm["channel"], desk.erp["channel"] = "sales", "finance"
    assert set(desk.heard(dead("erp"))) == {"finance"}
    assert set(desk.heard(dead("lake"))) == set(desk.heard(dead("runs: file"))) == {"sales", "finance"}


def test_an_unknown_channel_is_a_mistake_that_names_the_nearest(desk):
    desk.channels(sales={})
    desk.crm["channel"] = "slaes"
    with pytest.raises(
        UsageError, match=r"jobs\[0\].channel: 'slaes' is not a channel. Did you mean 'sales'"
    ):
        _ = desk.config


def test_a_channel_hears_from_its_severity_on_and_only_then_of_recovery(desk):
    desk.channels(chat={}, pager={"min_severity": "Failing"})
    assert desk.heard(seen(warning())) == {"chat": ["opened"]}
    assert desk.heard(clean()) == {"chat": ["recovered"]}

    desk.heard(seen(warning()))
    assert desk.heard(seen(finding())) == {"chat": ["worse"], "pager": ["opened"]}
    assert desk.heard(seen(warning(), covers=Kind)) == {}
    assert desk.heard(clean()) == {"chat": ["recovered"], "pager": ["recovered"]}


def test_a_new_channel_hears_of_what_stands_and_the_old_one_of_its_end(desk):
    desk.channels(old={})
    desk.heard(seen(finding()), ERP)
    desk.channels(old={}, new={})
    desk.crm["channel"] = "new"
    assert (desk.heard(), desk.heard()) == ({"new": ["opened"]}, {})
    assert desk.heard(clean()) == {"old": ["recovered"], "new": ["recovered"]}


def test_what_a_removed_channel_never_heard_follows_the_routes(desk):
    desk.channels(old={}, finance={})
    desk.erp["channel"] = "finance"
    with desk.open() as context:
        context.observe(seen(finding()))
    desk.channels(new={}, finance={})
    assert (desk.heard(), desk.heard()) == ({"new": ["opened"]}, {})


def test_a_card_names_the_owner_the_commands_and_the_page(desk, samples):
    desk.channels(chat={"type": "teams"})
    desk.sections["status_url"], desk.crm["owner"] = PAGE, "<at>Data</at> **platform**"
    message = desk.sent(seen(finding(advice="`copywatch repair` prints how.")))["chat"]
    card, name = message["attachments"][0]["content"], desk.incidents()[0]["id"]
    for part in (desk.crm["owner"], f"copywatch explain {name}", f"copywatch repair {name}"):
        assert part in card_as_text(message, 200)
    assert [(a["type"], a["url"]) for a in card["actions"]] == [("Action.OpenUrl", f"{PAGE}#incident-{name}")]
    Draft6Validator(json.loads((samples / "adaptive-card-schema.json").read_bytes())).validate(card)


def test_a_cause_that_a_retry_and_its_failure_share_is_said_once(desk):
    desk.channels(chat={"type": "teams"})
    card = card_as_text(desk.sent(seen(retried(), failed(), subject=JOB))["chat"], 200)
    for said in (card, desk.command("explain", desk.incidents()[0]["id"]).stdout):
        assert [said.count(part) for part in (failed().cause, failed().advice, retried().advice)] == [1, 1, 1]


@pytest.mark.parametrize(
    "setting", ["", PAGE, "https://a.example.net/.auth/login/aad?post_login_redirect_uri=/api/status"]
)
def test_the_status_url_may_come_from_its_setting(desk, monkeypatch, setting):
    monkeypatch.setenv("COPYWATCH_STATUS_URL", setting)
    assert desk.config.status_url == (setting or None)


@pytest.mark.parametrize(
    "url",
    [
        f"{PAGE}?code=hunter22",
        f"{PAGE}#hunter22",
        "https://me:hunter22@watch.example.net/",
        "javascript:hunter22",
        "https://a.example.net/.auth/login/aad?post_login_redirect_uri=/api/status?code=hunter22",
    ],
)
@pytest.mark.parametrize("place", ["status_url", "COPYWATCH_STATUS_URL"])
def test_a_status_url_that_could_hold_a_key_is_refused_without_repeating_it(desk, monkeypatch, url, place):
    if place == "status_url":
        desk.sections[place] = url
    else:
        monkeypatch.setenv(place, url)
    outcome = desk.command("incidents")
    assert (outcome.exit_code, f"{place}:" in outcome.stderr, "hunter22" in outcome.stderr) == (
        2,
        True,
        False,
    )
