import getpass

import pytest

from checks.findings import Kind
from copywatch.watch.pruning import prune_if_due
from tests.support.alerts import JOB, START, clean, dead, failed, finding, seen, warning
from tests.support.watched import numbered, without

LIFT = ("mute", "--lift", "--job", "crm_to_lake")


def timeline(desk):
    return [event["text"] for event in desk.incidents("--all")[0]["timeline"]]


def test_a_muted_check_is_honest_and_silent_until_the_mute_ends(watch, webhook):
    copy = watch()
    copy.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    copy.fill(numbered(20), without(numbered(20), 7))
    assert copy.command("mute", "--job", "JOB", "--for", "4h", "--reason", "Reload").exit_code == 0

    muted = copy.check()
    assert (muted.exit_code, muted.counts, muted.incidents[0]["state"]) == (1, {"rows_missing": 1}, "muted")
    text = copy.command("check", hours=1).stdout
    assert "muted until 2026-03-10 04:00 UTC" in text
    assert f"copywatch repair {muted.incidents[0]['id']}" in text
    assert ("NOT SENT" in text, webhook.posts) == (False, [])

    assert [copy.check(hours=hours).incidents[0]["state"] for hours in (4, 5)] == ["open", "open"]
    assert len(webhook.posts) == 1


def test_lifting_tells_once_what_still_stands(any_desk):
    desk = any_desk
    desk.mute()
    assert desk.told(seen(warning()), seen(finding()), seen(finding(table="orders"))) == []
    assert desk.told(clean("orders")) == []
    assert "crm_to_lake is muted until 2026-03-02 11:00 UTC" in desk.command("mute").stdout

    assert desk.command(*LIFT).exit_code == 0
    assert (desk.told(), desk.told()) == (["opened"], [])
    assert f"Muted by {getpass.getuser()} until 2026-03-02 11:00 UTC: Planned reload" in timeline(desk)
    assert timeline(desk)[-1] == f"The mute was lifted by {getpass.getuser()}."
    assert desk.command("mute").stdout == "Nothing is muted.\n"


def test_a_mute_ends_by_the_clock_and_is_pruned(desk):
    desk.mute()
    desk.told(seen(finding()))
    desk.later(hours=4)
    assert (desk.incidents()[0]["state"], timeline(desk)[-1]) == ("open", "The mute ended.")
    assert desk.told() == ["opened"]
    for _ in range(2):
        with desk.open() as context:
            prune_if_due(context)
        desk.later(days=1)
    with desk.open() as context:
        assert context.state.mutes.active(START) == []


def test_what_is_over_at_the_first_look_after_a_mute_is_not_told(desk):
    desk.mute()
    desk.told(seen(finding()))
    desk.later(hours=5)
    assert desk.told(clean()) == []


@pytest.mark.parametrize(
    ("meanwhile", "afterwards"),
    [
        ([], []),
        ([clean()], ["recovered"]),
        ([seen(finding(kind=Kind.ROWS_STALE))], ["worse"]),
        ([seen(finding(kind=Kind.ROWS_STALE)), seen(finding(), covers=Kind)], []),
        ([seen(warning(), covers=Kind), seen(finding())], []),
        ([seen(finding(kind=Kind.ROWS_STALE)), clean()], ["recovered"]),
        ([clean(), seen(finding()), clean()], ["recovered"]),
        ([clean(), seen(finding())], ["opened", "recovered"]),
    ],
)
def test_after_a_mute_a_channel_hears_how_things_differ_from_what_it_knew(desk, meanwhile, afterwards):
    assert desk.told(seen(finding())) == ["opened"]
    desk.mute()
    assert [reason for observation in meanwhile for reason in desk.told(observation)] == []
    desk.later(hours=4)
    assert (desk.told(), desk.told()) == (afterwards, [])


@pytest.mark.parametrize(("meanwhile", "afterwards"), [([], ["opened"]), ([clean()], [])])
def test_a_card_that_was_waiting_is_held_too(desk, meanwhile, afterwards):
    with desk.open() as context:
        context.observe(seen(finding()))
    desk.mute()
    assert desk.told(*meanwhile) == []
    desk.command(*LIFT)
    assert desk.told() == afterwards


def test_a_tables_mute_covers_its_own_failures_and_nothing_else(desk):
    desk.mute("--table", "DIM_CUSTOMER")
    own = finding(kind=Kind.RUN_FAILED, run_id="r1")
    assert desk.told(seen(finding()), seen(own, subject=JOB)) == []
    assert desk.told(seen(finding(table="orders"))) == ["opened"]
    assert desk.told(seen(failed(), subject=JOB)) == ["opened"]


def test_a_dead_connection_is_muted_only_while_every_job_behind_it_is(desk):
    desk.mute()
    assert desk.told(dead("crm")) == []
    assert desk.told(dead("lake")) == ["opened"]
    assert {i["connection"]: i["state"] for i in desk.incidents()} == {"crm": "muted", "lake": "open"}


def test_lifting_one_of_two_mutes_says_what_is_left(desk):
    desk.mute("--table", "dim_customer")
    desk.mute(span="1d")
    desk.told(seen(finding()))
    assert "crm_to_lake / dim_customer is muted" in desk.command(*LIFT).stdout
    assert desk.told() == []


def test_a_mute_outlives_an_acknowledgement_and_its_jobs_removal(desk):
    desk.told(seen(finding()))
    desk.command("ack", desk.incidents()[0]["id"])
    assert "1 open incident" in desk.mute().stdout
    assert desk.incidents()[0]["state"] == "muted"
    desk.sections["jobs"] = [desk.erp]
    assert desk.command(*LIFT).exit_code == 0
    assert desk.incidents("--all")[0]["state"] == "acknowledged"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--job erp --reason x", "needs one end"),
        ("--job erp --reason x --for 1h --until 2026-03-03", "needs one end"),
        ("--job erp --for 1h", "needs a reason"),
        ("--job erp --for 4 --reason x", "not a duration"),
        ("--job erp --for 0s --reason x", "later end"),
        ("--job erp --until 2026-03-02T07:30+01:00 --reason x", "later end"),
        ("--job erp --until 0001-01-01T00:00+05:00 --reason x", "not an ISO"),
        ("--job erp --until 9999-12-31 --reason x", "at most 366 days"),
        (f"--job erp --for 1h --reason {'x' * 501}", "limit of 500"),
        ("--job epr --for 1h --reason x", "Did you mean 'erp'?"),
        ("--job erp --table leger --for 1h --reason x", "Did you mean 'ledger'?"),
        ("--table ledger --for 1h --reason x", "--job"),
        ("--lift", "--job"),
        ("--lift --job erp", "no mute of its own"),
        ("--lift --job erp --for 1h", "leave out"),
    ],
)
def test_a_mute_that_is_unclear_is_refused(desk, arguments, message):
    outcome = desk.command("mute", *arguments.split())
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert desk.command("mute").stdout == "Nothing is muted.\n"


def test_a_reason_stays_text_and_holds_no_secret(desk):
    desk.command("mute", "--job", "erp", "--for", "1h", "--reason", "[red]new\x1b[2J password=hunter22")
    assert desk.command("mute").stdout.endswith("[red]new\\x1b[2J password=***\n")


def test_an_incidents_id_stands_for_its_table_and_a_printed_time_for_the_end(desk):
    desk.sent(seen(finding()), dead("erp"))
    table, connection = (incident["id"] for incident in desk.incidents())
    muted = desk.command("mute", table, "--until", "2026-03-02 09:00 UTC", "--reason", "Back-fill")
    assert "Muted crm_to_lake / dim_customer until 2026-03-02 09:00 UTC" in muted.stdout
    assert "Lifted" in desk.command("mute", table, "--lift").stdout
    for wrong in ([connection], [table, "--job", "erp"]):
        refused = desk.command("mute", *wrong, "--for", "1h", "--reason", "Down")
        assert (refused.exit_code, "--job" in refused.stderr) == (2, True)


def test_a_table_without_a_source_is_not_called_none(desk):
    del desk.erp["source"], desk.erp["tables"][0]["source"]
    outcome = desk.command("mute", "--job", "erp", "--table", "None", "--for", "1h", "--reason", "Reload")
    assert (outcome.exit_code, "no table 'None'" in outcome.stderr) == (2, True)
