import getpass

import pytest

from checks.findings import Kind
from tests.support.alerts import clean, finding, seen, warning
from tests.support.watched import numbered


@pytest.mark.slow
def test_an_acknowledged_incident_still_tells_of_worsening_and_recovery(any_desk):
    desk = any_desk
    assert desk.told(seen(warning())) == ["opened"]
    (incident,) = desk.incidents()
    for _ in range(2):
        desk.later(minutes=1)
        assert desk.command("ack", incident["id"]).exit_code == 0
    assert desk.told(seen(warning(count=9))) == []
    assert desk.incidents()[0]["state"] == "acknowledged"

    assert desk.told(seen(finding())) == ["worse"]
    assert desk.incidents()[0]["state"] == "open"
    desk.command("ack", incident["id"])
    assert desk.told(clean()) == ["recovered"]

    assert desk.incidents() == []
    (past,) = desk.incidents("--all")
    assert past["state"] == "resolved"
    assert [event["text"] for event in past["timeline"]].count(f"Acknowledged by {getpass.getuser()}.") == 2


def test_an_id_may_be_shortened_or_shouted(desk):
    desk.told(seen(finding()))
    whole = desk.incidents()[0]["id"]
    assert whole in desk.command("ack", f" {whole[:3].upper()}").stdout


@pytest.mark.parametrize("typed", [lambda whole: whole[:-1] + "z", lambda _: ""])
def test_a_wrong_id_names_a_right_one(desk, typed):
    desk.told(seen(finding()))
    whole = desk.incidents()[0]["id"]
    outcome = desk.command("ack", typed(whole))
    assert (outcome.exit_code, whole in outcome.stderr) == (2, True)
    assert desk.incidents()[0]["state"] == "open"


def test_a_prefix_of_several_ids_is_refused(desk):
    desk.told(*(seen(finding(table=f"t{n}")) for n in range(17)))
    starts = [incident["id"][0] for incident in desk.incidents("--all")]
    outcome = desk.command("ack", max(starts, key=starts.count))
    assert (outcome.exit_code, "Several incidents" in outcome.stderr) == (2, True)


def test_an_old_id_does_not_acknowledge_the_tables_next_incident(desk):
    desk.told(seen(finding()))
    old = desk.incidents()[0]["id"]
    desk.told(clean())
    desk.told(seen(finding()))
    outcome = desk.command("ack", old)
    assert (outcome.exit_code, "is resolved" in outcome.stderr) == (2, True)
    assert desk.incidents()[0]["state"] == "open"


def test_the_list_gives_the_worst_first_with_the_commands_to_run(desk):
    assert desk.command("incidents").stdout == "No open incidents.\n"
    advice = "Copy them again: `copywatch repair` prints how."
    desk.told(seen(warning()), seen(finding(table="orders", kind=Kind.ROWS_STALE, advice=advice)))
    worst = desk.incidents()[0]["id"]
    outcome = desk.command("incidents")
    assert outcome.exit_code == 0
    assert outcome.stdout.index("FAILING") < outcome.stdout.index("WARNING")
    assert all(f"copywatch {command} {worst}" in outcome.stdout for command in ("explain", "repair"))


def test_an_empty_list_says_when_nothing_has_been_checked_lately(watch):
    copy = watch()
    copy.fill(numbered(3), numbered(3))
    assert "holds no check" in copy.command("incidents").stderr
    copy.check()
    assert copy.command("incidents", hours=1).stderr == ""
    assert "last check was at 2026-03-10 00:00 UTC" in copy.command("incidents", hours=9).stderr
