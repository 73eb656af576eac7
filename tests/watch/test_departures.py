from dataclasses import replace

import pytest

from checks.incidents import Scope, Subject
from copywatch.alerts.elements import card_as_text
from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.watch.departures import close_departed
from tests.support.alerts import JOB, failed, finding, seen
from tests.support.watched import numbered, without


def passed(desk, *observations):
    with desk.open() as context:
        close_departed(context)
    return desk.told(*observations)


@pytest.mark.slow
def test_the_next_check_tells_of_a_table_that_left_and_claims_no_mend(watch, webhook):
    copy = watch()
    copy.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    copy.fill(numbered(9), without(numbered(9), 3))
    copy.check()
    copy.job["tables"] = []
    copy.check(hours=2)
    card = card_as_text(webhook.posts[-1])
    assert (len(webhook.posts), card.splitlines()[0]) == (2, "REMOVED FROM THE CONFIG")
    assert "recovered" not in card.lower()
    [closed] = copy.command("incidents", "--all", "--format", "json", hours=2).json["incidents"]
    assert closed["resolution"] == "removed"
    plan = copy.command("repair", closed["id"], hours=2).stdout
    assert ("is not in this config" in plan, "copywatch repair" in plan) == (True, False)
    assert copy.command("incidents", hours=1).exit_code == 2


def test_a_job_that_leaves_takes_every_incident_of_its_own(desk):
    passed(desk, seen(finding()), seen(failed(), subject=JOB), seen(finding(job="erp", table="ledger")))
    desk.sections["jobs"].remove(desk.crm)
    assert passed(desk) == ["removed", "removed"]
    assert [incident["job"] for incident in desk.incidents()] == ["erp"]


def test_what_runs_say_stays_while_the_job_does(desk):
    unnamed = Subject(Scope.TABLE, "crm_to_lake", "only_in_runs")
    passed(
        desk,
        seen(failed(), finding(), subject=JOB),
        seen(replace(failed(), table=unnamed.table), subject=unnamed),
    )
    desk.crm["tables"].pop(0)
    assert passed(desk) == []
    with desk.open() as context:
        held = [[p.finding.kind for p in incident.problems] for incident in context.open_incidents()]
    assert held == [["run_failed"], ["run_failed"]]


def test_a_table_that_moved_to_another_config_closes_once_that_lets_go_too(desk):
    passed(desk, seen(finding()))
    other = desk.path.with_name("other.yaml")
    other.write_text(desk.path.read_text())
    with open_context(load_config(other), desk.now) as context:
        close_departed(context)
    desk.crm["tables"].pop(0)
    assert passed(desk) == []
    other.write_text(desk.path.read_text())
    with open_context(load_config(other), desk.now) as context:
        close_departed(context)
    assert desk.told() == ["removed"]
