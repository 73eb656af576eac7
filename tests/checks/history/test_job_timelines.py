import random
from itertools import permutations

import pytest

from checks.findings import Finding, Kind, Severity, Verdict
from checks.incidents import Observation, Resolution, Scope, Subject
from copywatch.base.errors import StateError
from copywatch.state.sqlite import SqliteStore
from tests.support.run_history import Project, at, job_event, run, said

RETRY = run("r1", at(), retries=1, error="429 Too Many Requests")
FAILURE = run("r2", at(6), "failed", error_code="UserErrorFailedToConnectToSqlServer")
BOTH = ["retried", "run_failed"]
WARNED = ("opened", "warning", ["retried"])
PAGED = ("opened", "failing", ["run_failed"])
RECOVERED = ("recovered", "failing", ["run_failed"])


def test_a_retry_and_its_failure_six_days_later_are_one_incident_with_three_cards(project):
    assert said(project.poll(at(0, 1), RETRY)) == [("retried", "warning", None, "r1")]
    assert project.cards() == [WARNED]
    [warning] = project.incidents
    assert said(project.poll(at(3, 1), run("clean", at(3)))) == []
    assert project.cards() == []

    project.event(at(6, 0, 5), job_event("r2", at(6)))
    assert project.cards() == [("worse", "failing", BOTH)]
    project.poll(at(6, 1), FAILURE)
    project.event(at(6, 2), job_event("r2", at(6)))
    assert project.cards() == []
    [incident] = project.incidents
    assert incident.id == warning.id
    assert [(event.at, event.kind) for event in incident.timeline] == [
        (at(), "retried"),
        (at(6), "run_failed"),
    ]
    assert "firewall" in incident.problems[0].finding.cause

    project.poll(at(6, 4), run("r3", at(6, 3)))
    project.poll(at(6, 5))
    assert project.cards() == [("recovered", "failing", BOTH)]
    assert project.incidents == []


@pytest.mark.parametrize("order", list(permutations(("retry", "event", "failure"))), ids="-".join)
def test_any_order_of_arrival_gives_one_incident_and_one_page(project, order):
    for minute, step in enumerate(order * 2):
        now = at(6, 1, minute)
        if step == "event":
            project.event(now, job_event("r2", at(6)))
        else:
            project.poll(now, RETRY if step == "retry" else FAILURE)
    [incident] = project.incidents
    assert [event.run_id for event in incident.timeline] == ["r1", "r2"]
    assert [card[1] for card in project.cards()].count("failing") == 1


def test_a_retry_expires_without_a_card_14_days_after_the_last_one(project):
    project.poll(at(0, 1), RETRY)
    project.poll(at(5, 1), run("again", at(5), retries=2, table="orders"))
    project.poll(at(19))
    assert len(project.incidents) == 1
    project.poll(at(19, 0, 1))
    assert (project.incidents, project.cards()) == ([], [WARNED])


@pytest.mark.parametrize(("failed_on", "kinds"), [(13, BOTH), (15, ["run_failed"])])
def test_only_a_failure_within_14_days_escalates_however_late_it_is_reported(project, failed_on, kinds):
    project.poll(at(0, 1), RETRY)
    project.event(at(40), job_event("r2", at(failed_on)))
    assert [sorted(incident.kinds) for incident in project.incidents] == [kinds]


def test_a_failure_soon_mended_when_first_seen_is_a_retry(project):
    result = project.poll(at(0, 1), run("r1", at(), "failed", error="HTTP 503"), run("r2", at(minutes=6)))
    assert said(result) == [("retried", "warning", None, "r2")]
    assert result.findings[0].reason == "transient"
    project.event(at(0, 2), job_event("r1", at()))
    assert project.cards() == [WARNED]


def test_two_attempts_under_one_run_id_are_a_retry(project):
    attempts = run("r1", at(minutes=5), table="orders"), run("r1", at(), "failed", table="orders")
    assert said(project.poll(at(0, 1), *attempts)) == [("retried", "warning", "orders", "r1")]


@pytest.mark.parametrize("success", [run("r2", at(minutes=6)), run("r1", at(), lasts=9, retries=1)])
def test_a_paged_failure_gets_one_recovery_card_and_no_retry_warning(project, success):
    project.poll(at(minutes=5), run("r1", at(), "failed"))
    assert project.cards() == [PAGED]
    assert said(project.poll(at(0, 1), success)) == []
    project.poll(at(0, 2))
    assert (project.cards(), project.incidents) == ([RECOVERED], [])


def test_a_first_poll_over_a_month_sends_only_what_still_stands(project):
    history = [run(f"d{day}", at(day), table="orders") for day in range(30)]
    history[2] |= {"retries": 1}
    history[3] |= {"rows_skipped": 4}
    history[20] |= {"retries": 1}
    history[22] |= {"status": "failed"}
    result = project.poll(at(29, 1), *history)
    assert {finding.severity for finding in result.findings} == {"note"}
    assert (project.cards(), project.incidents) == ([], [])


def test_failures_in_a_row_page_once(project):
    for hour in range(3):
        result = project.poll(at(0, hour, 30), run(f"r{hour}", at(0, hour), "failed"))
        assert said(result) == [("run_failed", "failing", None, f"r{hour}")]
    assert "3 times in a row" in result.findings[0].summary
    assert project.cards() == [PAGED]


def test_one_tables_failure_is_not_closed_by_another_tables_success(project):
    project.poll(at(0, 1), run("r1", at(), "failed", table="orders"), run("r1", at(), table="customer"))
    project.poll(at(0, 3), run("r2", at(0, 2), table="customer"))
    assert project.cards() == [PAGED]
    project.poll(at(0, 5), run("r3", at(0, 4), table="orders"))
    assert project.cards() == [RECOVERED]


def test_more_failed_tables_than_an_incident_lists_all_have_to_recover(project):
    names = [f"t{number:02}" for number in range(60)]
    project.poll(at(0, 1), *(run("r1", at(), "failed", table=name) for name in names))
    [incident] = project.incidents
    project.poll(at(0, 3), *(run("r2", at(0, 2), table=p.finding.table) for p in incident.problems))
    assert project.cards() == [PAGED]
    assert len(project.incidents[0].problems) == 10


@pytest.mark.parametrize("tables", [("orders",), ("orders", "customer")])
@pytest.mark.parametrize("part", [{"table": "orders"}, {"activity": "Copy orders"}])
def test_a_failed_activity_in_a_green_pipeline_is_a_failure(make_project, part, tables):
    project = make_project(tables)
    project.poll(at(0, 1), run("p1", at(), lasts=9), run("p1", at(minutes=1), "failed", **part))
    project.poll(at(0, 3), run("p2", at(0, 2), lasts=9), run("p2", at(0, 2, 1), "failed", **part))
    assert project.cards() == [PAGED]
    project.poll(at(0, 5), run("p3", at(0, 4)))
    assert project.cards() == [RECOVERED]


def test_a_table_record_takes_over_from_the_jobs_failure_and_borrows_its_error(project):
    project.poll(at(0, 1), run("r1", at(), "failed", error="Login failed"))
    project.poll(at(0, 2), run("r1", at(minutes=1), "failed", table="orders"))
    assert project.cards() == [PAGED]
    [problem] = project.incidents[0].problems
    assert (problem.finding.table, problem.finding.reason) == ("orders", "access")


def test_a_cancelled_run_is_a_note_and_mends_nothing(project):
    project.poll(at(0, 1), run("r1", at(), "failed"))
    result = project.poll(at(0, 3), run("r2", at(0, 2), "cancelled", rows_read=9, rows_written=2))
    assert said(result) == [("run_failed", "note", None, "r2")]
    assert said(project.poll(at(0, 4))) == []
    assert project.cards() == [PAGED]


def test_a_later_success_also_closes_the_staleness_and_silence_that_a_failure_explains(make_project):
    project = make_project(job={"every": "1h"})
    project.poll(at(minutes=5), run("r1", at(), "failed"))
    stale = Finding(
        kind=Kind.FRESHNESS_BROKEN, severity=Severity.FAILING, job="crm", table="orders", summary=""
    )
    with project.open(at(0, 4)) as context:
        context.observe(Observation(Subject(Scope.JOB, "crm"), Verdict((stale,)), table="orders"))
    project.poll(at(0, 5))
    [incident] = project.incidents
    assert incident.kinds == ("run_failed", "freshness_broken", "refresh_delayed")
    project.cards()
    project.poll(at(0, 6, 5), run("r2", at(0, 6)))
    assert ([card[0] for card in project.cards()], project.incidents) == (["recovered"], [])


def test_a_missed_run_warns_until_one_comes(make_project):
    project = make_project(job={"every": "1h"})
    project.poll(at(0, 5), run("r1", at()))
    assert project.cards() == [("opened", "warning", ["refresh_delayed"])]
    project.poll(at(0, 6, 5), run("r2", at(0, 6)))
    assert [card[0] for card in project.cards()] == ["recovered"]


def test_an_unreadable_source_is_unknown_until_it_reads_again_and_is_no_missed_run(make_project):
    project = make_project(job={"every": "1h"})
    project.poll(at(minutes=5), run("r1", at()))
    (project.folder / "other.jsonl").unlink()
    assert project.poll(at(0, 5)).status == "unknown"
    assert [incident.subject.connection for incident in project.incidents] == ["runs: file-2"]
    project.report(run("r2", at(0, 5)), to="other.jsonl")
    assert (project.poll(at(0, 5, 30)).status, project.incidents) == ("ok", [])


@pytest.mark.slow
def test_a_crash_before_any_write_loses_and_doubles_nothing(tmp_path, webhook, monkeypatch):
    skip = run("r1", at(), table="orders", rows_read=9, rows_written=7, lasts=115)
    steps = [(at(0, 3), RETRY, skip), (at(6, 1), FAILURE), (at(6, 2), run("r3", at(6, 0, 10)))]
    put, left = SqliteStore.put, [0]

    def failing_put(store, kind, *rest):
        if kind in ("runs", "baseline", "case") and not webhook.posts:  # After a post, a repeat is by design.
            left[0] -= 1
            if left[0] == 0:
                raise StateError("The power went out.")
        return put(store, kind, *rest)

    def cards_with_crash(write):
        project, cards, left[0] = Project(tmp_path / str(write), webhook), [], write
        for now, *runs in steps:
            try:
                project.poll(now, *runs)
            except StateError:
                project.poll(now.replace(second=30))
            cards.append(sorted(project.cards()))
        return cards

    monkeypatch.setattr(SqliteStore, "put", failing_put)
    wanted = cards_with_crash(0)
    assert [len(cards) for cards in wanted] == [2, 1, 1]
    for write in range(1, 1 - left[0]):
        assert cards_with_crash(write) == wanted, write


def test_an_event_that_lands_during_a_poll_is_kept(project, monkeypatch):
    project.poll(at(0, 1), RETRY)
    put = SqliteStore.put

    def racing_put(store, kind, *rest):
        if kind == "runs":
            monkeypatch.setattr(SqliteStore, "put", put)
            project.event(at(6, 1), job_event("r2", at(6)))
        return put(store, kind, *rest)

    monkeypatch.setattr(SqliteStore, "put", racing_put)
    project.poll(at(6, 1), run("clean", at(5)))
    assert project.cards() == [WARNED, ("worse", "failing", BOTH)]
    project.poll(at(6, 3), run("r3", at(6, 2)))
    assert project.cards() == [("recovered", "failing", BOTH)]


def test_an_accepted_failure_of_a_retired_table_holds_no_later_incident_open(project):
    project.poll(at(0, 1), run("r1", at(), "failed", table="retired"))
    with project.open(at(0, 2)) as context:
        context.observe(
            Observation(
                Subject(Scope.JOB, "crm"), Verdict(covers=frozenset(Kind)), resolution=Resolution.EXPIRED
            )
        )
    project.cards()
    project.poll(at(1, 1), run("r2", at(1), "failed", table="orders"))
    project.poll(at(2, 1), run("r3", at(2), table="orders"))
    assert project.cards() == [PAGED, RECOVERED]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_what_is_failing_at_the_end_does_not_depend_on_the_order_of_reports(project, seed):
    chance = random.Random(seed)
    records, last = [], {}
    for number in range(6):
        start = at(0, number) if seed % 2 else at(minutes=10 * number)
        parts = {table: chance.choice(("succeeded", "failed")) for table in ("orders", "customer")}
        whole = "failed" if "failed" in parts.values() and chance.random() < 0.7 else "succeeded"
        records += [run(f"r{number}", start, status, table=table) for table, status in parts.items()]
        records.append(run(f"r{number}", start, whole, retries=chance.choice((0, 0, 1))))
        last = parts
    chance.shuffle(records)
    for step in range(0, len(records), 2):
        project.report(*records[step : step + 2], to=chance.choice(("runs.jsonl", "other.jsonl")))
        project.poll(at(0, 6, step))
    problems = [problem.finding for incident in project.incidents for problem in incident.problems]
    failing = {finding.table for finding in problems if finding.kind == "run_failed"}
    assert failing == {table for table, status in last.items() if status == "failed"}
    project.cards()
    assert (said(project.poll(at(0, 6, 30), *records)), project.cards()) == ([], [])


def test_an_activity_that_names_its_table_only_when_it_succeeds_is_the_same_activity(project):
    project.poll(at(minutes=1), run("p1", at(), "running", activity="Copy"))
    project.poll(at(minutes=5), run("p1", at(), "failed", activity="Copy"))
    assert project.cards() == [PAGED]
    project.poll(at(minutes=10), run("p1", at(), lasts=9, activity="Copy", table="orders", retries=1))
    assert (project.cards(), project.incidents) == ([RECOVERED], [])


def test_staleness_stays_in_the_jobs_incident_while_the_job_fails(project):
    project.poll(at(0, 1), run("r1", at(), "failed"), run("r1", at(), table="orders"))
    stale = Finding(
        kind=Kind.FRESHNESS_BROKEN, severity=Severity.FAILING, job="crm", table="orders", summary=""
    )
    for hour in (2, 3, 4):
        with project.open(at(0, hour)) as context:
            context.observe(Observation(Subject(Scope.JOB, "crm"), Verdict((stale,))))
        project.poll(at(0, hour, 5))
    assert [card[0] for card in project.cards()] == ["opened", "worse"]
