import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest

from checks.findings import Kind, Unreadable
from checks.history.log import History
from checks.incidents import Scope, Subject
from checks.runs import Run, RunStatus
from copywatch.config.loading import load_config
from copywatch.context import open_context
from copywatch.page.rendering import render_page
from copywatch.page.request import PageRequest
from copywatch.page.status import Status
from copywatch.page.view import build_page
from copywatch.state.catalogue import State
from copywatch.state.mutes import Mute
from copywatch.state.tables import StepReport, TableState, table_key
from tests.page.estates import HOUR, NOW, charted, job, proved, watching
from tests.support.alerts import JOB, clean, failed, finding, seen, warning


@pytest.fixture
def context(store):
    return watching(store, job("crm_to_lake", ["dim_customer", "dim_address"]))


def statuses(page):
    return {table.name: table.status for each in page.jobs for table in each.tables}


def record_runs(context, name, *outcomes):
    runs = [Run(job=name, run_id="r1", table=t, status=s, started_at=NOW - HOUR) for t, s in outcomes]
    context.state.histories.put(name, History().with_runs("file", runs))


@pytest.mark.slow
def test_the_real_checks_fill_every_part_of_the_page(shop_config):
    with open_context(load_config(shop_config), NOW) as context:
        page = build_page(context)
    lost, crm = page.open[0], {table.name: table for table in page.jobs[0].tables}
    assert (page.headline, lost.lead.count) == ("dim_customer is failing.", 14_000)
    assert lost.commands[0] == f"copywatch repair {lost.incident.id}"
    assert sum(count for _, count in lost.lead.evidence["by_key"]) == 14_000
    assert [crm[name].standing.standing for name in ("dim_customer", "dim_address")] == ["lost", "whole"]
    assert crm["dim_address"].contract == "within 4 h: met"
    assert crm["fact_visit"].standing.claim == "Compared by count only."
    assert [story.lead.kind for _, story in page.resolved] == ["run_failed"]


def test_with_no_state_nothing_reads_ok(context):
    page = build_page(context)
    assert page.headline == "Nothing has been checked yet."
    assert page.tally == {Status.UNCHECKED: 2}
    assert 'class="badge ok"' not in render_page(context)


def test_all_is_well_only_once_every_table_is_checked(context):
    proved(context, only="dim_customer")
    assert build_page(context).headline == "No incident is open, but dim_address is not checked yet."
    proved(context)
    assert build_page(context).headline == "All is well with 2 tables in 1 job."


def test_a_step_that_had_nothing_to_do_is_no_check(context):
    idle = TableState(steps={"skew": StepReport(NOW), "freshness": StepReport(NOW)})
    context.state.tables.put(table_key("crm_to_lake", "dim_customer"), idle)
    assert statuses(build_page(context))["dim_customer"] is Status.UNCHECKED


def test_a_dead_watchdog_is_not_green_though_events_still_arrive(context):
    proved(context, NOW - 27 * HOUR)
    assert build_page(context).tally == {Status.OVERDUE: 2}
    assert "within 4 h: not known" in render_page(context)
    context.observe(seen(failed(), subject=JOB))
    context.state.beat(ticked_at=NOW)
    assert build_page(context).headline == "No check has run for 1 d 3 h."


def test_quiet_hours_are_no_death_while_the_timer_ticks(store):
    asleep = {"type": "duckdb", "path": "absent.duckdb", "quiet_hours": "20:00-06:00"}
    context = watching(store, job("j", ["t"]), connections={"crm": asleep, "lake": asleep})
    proved(context, NOW - 6 * HOUR)
    assert build_page(context).silent
    State(store).beat(ticked_at=NOW)
    assert not build_page(context).silent


@pytest.mark.parametrize(("every", "status"), [("1d", Status.OVERDUE), ("7d", Status.OK)])
def test_one_forgotten_table_is_overdue_by_the_schedule(store, every, status):
    context = watching(store, job("j", ["old", "new"]), schedule={"reconciliation": every})
    proved(context, NOW - 72 * HOUR)
    proved(context, only="new")
    assert statuses(build_page(context)) == {"old": status, "new": Status.OK}


def test_tables_behind_a_dead_connection_cannot_be_checked(context):
    proved(context, NOW - 9 * HOUR)
    dead = Unreadable("The login has expired.", connection="crm").finding()
    context.observe(seen(dead, subject=Subject(Scope.CONNECTION, connection="crm")))
    page = build_page(context)
    assert (page.headline, page.tally) == ("Connection crm cannot be checked.", {Status.UNKNOWN: 2})
    assert page.jobs[0].tables[0].gaps == ("Connection crm cannot be read.",)
    assert page.open[0].commands[0] == "copywatch doctor"


@pytest.mark.parametrize(("table", "failing"), [(None, 2), ("dim_customer", 1)])
def test_a_failed_run_marks_the_tables_that_it_may_have_left_behind(context, table, failing):
    proved(context)
    context.observe(seen(replace(failed(), table=table), subject=JOB))
    page = build_page(context)
    assert (page.headline, page.tally[Status.FAILING]) == ("crm_to_lake is failing.", failing)


def test_a_jobs_last_run_has_failed_if_any_part_of_it_has(context):
    record_runs(
        context, "crm_to_lake", ("dim_customer", RunStatus.FAILED), ("dim_address", RunStatus.SUCCEEDED)
    )
    assert build_page(context).jobs[0].last_run.status is RunStatus.FAILED


def test_a_table_that_no_check_covers_is_not_watched(store):
    context = watching(store, {"name": "j", "destination": "lake", "tables": [{"destination": "t"}]})
    proved(context)
    record_runs(context, "j", ("t", RunStatus.SUCCEEDED))
    assert build_page(context).tally == {Status.UNWATCHED: 1}


def test_a_muted_incident_still_fails_and_comes_after_the_others(context):
    proved(context)
    for table in ("dim_customer", "dim_address"):
        context.observe(seen(finding(table=table)))
    first = build_page(context).open[0].incident.subject.table
    context.state.mutes.add(Mute("crm_to_lake", first, NOW + HOUR, "back-fill under way"))
    page = build_page(context)
    assert [bool(story.mute) for story in page.open] == [False, True]
    assert page.tally == {Status.FAILING: 2}
    assert "back-fill under way" in render_page(context)


def test_a_resolved_incident_keeps_its_anchor_for_thirty_days(context):
    context.observe(seen(warning()))
    anchor = f'id="incident-{context.state.incidents.open()[0].id}"'
    context.observe(clean())
    assert anchor in render_page(replace(context, now=NOW + timedelta(days=29)))
    assert anchor not in render_page(replace(context, now=NOW + timedelta(days=30)))


def test_reads_and_charts_are_bounded_and_the_page_says_so(store):
    tables = [f"t{number}" for number in range(100)]
    context = watching(store, job("j", tables))
    proved(context)
    charted(context)
    spy = Mock(wraps=store)
    html = render_page(replace(context, state=State(spy)))
    assert (html.count("<figure>"), "Only the worst tables have run charts" in html) == (30, True)
    assert spy.scan.call_count < 13  # By kind of record, and not by table.
    assert spy.get.call_count <= 33  # The charts, the last pruning, and the heartbeat twice.
    assert not spy.put.called


def test_a_failure_that_an_event_brings_before_any_check_is_the_verdict(context):
    context.observe(seen(failed(), subject=JOB))
    assert build_page(context).headline == "crm_to_lake is failing."


def test_a_table_whose_values_the_sweep_found_altered_is_no_longer_called_whole(context):
    proved(context)
    context.observe(seen(finding(kind=Kind.VALUES_ALTERED)))
    assert [table.standing.standing for table in build_page(context).jobs[0].tables] == ["lost", "whole"]


def test_every_failing_table_gets_its_charts_before_any_healthy_one(store):
    context = watching(store, *(job(f"j{j}", [f"t{j}_{t}" for t in range(3)]) for j in range(31)))
    proved(context)
    charted(context)
    for j in range(31):
        context.observe(seen(finding(job=f"j{j}", table=f"t{j}_2")))
    drawn = [table.status for each in build_page(context).jobs for table in each.tables if table.charts]
    assert drawn == [Status.FAILING] * 31


@pytest.mark.parametrize(
    ("jobs", "headline"),
    [
        (["eu", "us"], "eu / customer and us / customer are failing."),
        (["eu"], "eu / customer is failing."),
        (["eu", "us", "asia"], "and 2 more are failing."),
    ],
)
def test_tables_of_one_name_are_counted_and_told_apart(store, jobs, headline):
    context = watching(store, *(job(name, ["customer"]) for name in ("eu", "us", "asia")))
    proved(context)
    for ago, name in enumerate(reversed(jobs)):
        replace(context, now=NOW - ago * HOUR).observe(seen(finding(job=name, table="customer")))
    assert build_page(context).headline.endswith(headline)


def test_names_that_differ_only_where_they_are_clipped_count_as_two(store):
    context = watching(store, job("j", ["x" * 50 + end for end in "ab"]))
    for table in context.config.jobs[0].tables:
        context.observe(seen(finding(job="j", table=table.name)))
    assert build_page(context).headline.endswith("… are failing.")


def test_every_command_names_the_config_and_mute_is_among_them(context):
    context.observe(seen(finding(advice="Run `copywatch repair`, or see `copywatch init`.")))
    context.state.mutes.add(Mute("crm_to_lake", "dim_address", NOW + HOUR, "reload"))
    html = render_page(context, PageRequest(config=Path("/etc/prod.yaml")))
    commands = re.findall("<code>copywatch (.*?)</code>", html)
    assert [each for each in commands if not each.endswith(" --config /etc/prod.yaml")] == ["init"]
    offered = {each.partition(" --config")[0].partition(" --reason")[0] for each in commands}
    assert f"mute {context.state.incidents.open()[0].id} --for 4h" in offered
    assert "mute --job crm_to_lake --table dim_address --lift" in offered
