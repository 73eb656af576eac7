from dataclasses import replace
from datetime import timedelta

import pytest

from checks.findings import Verdict
from checks.history.log import History
from checks.incidents import Observation, Scope, Subject
from copywatch.runs.polling import Poll
from copywatch.runs.record import run_from
from copywatch.state.runs import baseline_key
from copywatch.watch.runs import check_runs, run_context
from tests.support.run_history import at, job_event, run, said

SKIP = run("r1", at(), table="orders", rows_read=10, rows_written=9)


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"rows_skipped": 1}, [("failing", 1)]),
        ({"rows_read": 11, "rows_written": 9, "rows_skipped": 2}, [("failing", 2)]),
        ({"rows_read": 11, "rows_written": 9, "rows_skipped": 0}, [("failing", 2)]),
        ({"rows_read": 9, "rows_written": 9, "inconsistent": True}, [("failing", None)]),
        ({"rows_read": 10, "rows_written": 5, "source_type": "LakehouseTable"}, [("note", 5)]),
        (
            {"rows_read": 10, "rows_written": 4, "rows_skipped": 1, "source_type": "Lakehouse"},
            [("failing", 1)],
        ),
        ({"rows_read": 10}, []),
        ({"rows_read": 5, "rows_written": 10}, []),
        ({"rows_read": 0, "rows_written": 0}, []),
    ],
)
def test_counts_that_show_lost_rows(project, fields, wanted):
    result = project.poll(at(0, 1), run("r1", at(), table="orders", **fields))
    assert [(finding.severity, finding.count) for finding in result.findings] == wanted
    assert said(project.poll(at(0, 2))) == []


def test_declared_deduplication_is_a_note(make_project):
    project = make_project(job={"deduplicates": True})
    assert said(project.poll(at(0, 1), SKIP)) == [("rows_skipped", "note", "orders", "r1")]


def test_an_absent_count_is_a_remark(project):
    result = project.poll(at(0, 1), run("r1", at()))
    assert result.status == "ok"
    assert any("no row counts" in remark for remark in result.checked[0].remarks)


@pytest.mark.parametrize(
    ("reported", "tables", "wanted"),
    [
        ("ORDERS", ("orders", "customer"), "orders"),
        ("[dbo].[Orders]", ("orders", "customer"), "orders"),
        ("orders", ("dbo.orders", "customer"), "dbo.orders"),
        ('wh."dbo"."Order Lines"', ("dbo.order lines", "stage.order lines"), "dbo.order lines"),
        ("CAFE\u0301", ("café", "orders"), "café"),
        ("stage.orders", ("dbo.orders",), "stage.orders"),
        ("orders", ("dbo.orders", "stage.orders"), "orders"),
        (None, ("orders",), "orders"),
        (None, ("orders", "customer"), None),
    ],
)
def test_a_runs_table_gets_its_configured_name(make_project, reported, tables, wanted):
    project = make_project(tables)
    project.poll(at(0, 1), SKIP | {"table": reported})
    assert [incident.subject for incident in project.incidents] == [Subject(Scope.TABLE, "crm", wanted)]


def test_skipped_rows_outlast_clean_runs_and_close_on_a_later_reconciliation(project):
    project.poll(at(0, 1), SKIP)
    project.poll(at(20), *(run(f"d{day}", at(day), table="orders") for day in range(1, 20)))
    assert [incident.kinds for incident in project.incidents] == [("rows_skipped",)]
    with project.open(at(20, 1)) as context:
        context.observe(Observation(Subject(Scope.TABLE, "crm", "orders"), Verdict(whole_until=context.now)))
    project.poll(at(20, 2))
    assert project.incidents == []


def test_skipped_rows_that_cannot_be_reconciled_expire_without_a_card(project):
    project.poll(at(0, 1), SKIP | {"table": "unconfigured"})
    project.poll(at(14))
    assert (len(project.incidents), len(project.cards())) == (1, 1)
    project.poll(at(14, 1))
    assert (project.incidents, project.cards()) == ([], [])


def test_a_run_warning_closes_after_three_normal_runs(project):
    project.poll(at(0, 3), run("slow", at(), table="orders", lasts=115))
    assert project.cards() == [("opened", "warning", ["timeout_risk"])]
    for day in (1, 2, 3):
        assert project.cards() == []
        project.poll(at(day, 1), run(f"d{day}", at(day), table="orders"))
    assert [card[0] for card in project.cards()] == ["recovered"]


@pytest.mark.parametrize("tables", [("orders",), ("orders", "customer")])
def test_counts_that_come_after_the_status_are_judged_once(make_project, tables):
    project = make_project(tables)
    project.poll(at(0, 1), SKIP | {"rows_written": 10})
    project.poll(at(1, 0, 5), run("r2", at(1)))
    project.report(run("r2", at(1), table="orders", rows_read=8, rows_written=7), to="other.jsonl")
    assert said(project.poll(at(1, 0, 30))) == [("rows_skipped", "failing", "orders", "r2")]
    assert said(project.poll(at(1, 9))) == []
    with project.open() as context:
        measured = context.state.baselines.get(baseline_key("crm", ("orders", None)))
    assert [point.rows for point in measured.baseline.points] == [10, 8]


@pytest.mark.parametrize(
    "twin",
    [
        run("r1", at(), retries=1),
        run("its-own-id", at() + timedelta(seconds=20), retries=1),
        run("crm@0604", at(minutes=5), lasts=0, retries=1, derived_id=True),
    ],
)
def test_two_sources_that_report_one_run_give_one_run(twin):
    one = run_from(run("r1", at(), rows_read=5))
    other = replace(run_from(twin), derived_id="derived_id" in twin)
    for first, second in ((one, other), (other, one)):
        history = History().with_runs("a", [first]).with_runs("b", [second])
        [entry] = history.entries
        assert (entry.run.rows_read, entry.run.retries) == (5, 1)
        assert history.with_runs("a", [first]).with_runs("b", [second]) == history


def test_runs_of_one_source_stay_apart_however_close(project):
    result = project.poll(at(0, 1), SKIP, SKIP | {"run_id": "r2"})
    assert [finding.run_id for finding in result.findings] == ["r1", "r2"]


def test_an_event_and_a_record_with_unlike_ids_are_one_failure(project):
    project.event(at(minutes=5), job_event("a-guid", at()))
    assert said(project.poll(at(0, 1), run("r1", at(), "failed"))) == []
    assert len(project.incidents[0].timeline) == 1


@pytest.mark.slow
def test_the_history_is_bounded_and_a_repeated_file_is_no_news(project):
    runs = [
        run(f"r{n}", at(minutes=10 * n), table="orders", rows_read=9, rows_written=9) for n in range(2500)
    ]
    for record in runs[::4]:
        record |= {"rows_skipped": 1}
    now = at(minutes=25_000)
    project.poll(now, *runs)
    with project.open() as context:
        before = context.state.store.get("runs", "crm")
        history = context.state.histories.get("crm")
    assert (len(history.entries), len(history.starts)) == (1_000, 2_000)
    assert said(project.poll(now)) == []
    with project.open() as context:
        assert context.state.store.get("runs", "crm") == before


def test_a_late_retry_is_heard_after_the_clean_runs_of_its_time_were_dropped(project):
    project.poll(at(minutes=7_000), *(run(f"r{n}", at(minutes=10 * n)) for n in range(700)))
    assert said(project.poll(at(minutes=7_001), run("r3", at(minutes=30), retries=1)))[0][0] == "retried"


def test_checking_one_job_moves_no_cursor(project, monkeypatch):
    commits = []
    monkeypatch.setattr(
        "copywatch.watch.runs.poll_sources", lambda context: [Poll("s", (), None, lambda: commits.append(1))]
    )
    with project.open() as context:
        check_runs(context, project.config.jobs[:1])
        assert commits == []
        check_runs(context, project.config.jobs)
        assert commits == [1]


def runs_known(project, now, table="orders", lag=0):
    with project.open(now) as context:
        return run_context(context, project.config.jobs[0], table, timedelta(minutes=lag))


def test_the_context_follows_the_clock_and_the_lag(project):
    assert runs_known(project, at()) is None
    project.poll(at(1), run("r1", at()), run("r2", at(0, 1)))
    assert runs_known(project, at(minutes=-1)) is None
    assert runs_known(project, at(minutes=30)).only_run
    during = runs_known(project, at(0, 1, 2))
    assert (during.latest.status, during.visible, during.last_success) == ("running", False, at())
    lagging = runs_known(project, at(0, 1, 5), lag=5)
    assert (lagging.latest.status, lagging.visible, lagging.last_success) == ("succeeded", False, at())
    settled = runs_known(project, at(0, 1, 9), lag=5)
    assert (settled.only_run, settled.visible, settled.last_success) == (False, True, at(0, 1))


def test_a_run_that_has_not_ended_is_judged_when_it_has(project):
    assert said(project.poll(at(minutes=2), SKIP)) == []
    assert said(project.poll(at(minutes=5))) == [("rows_skipped", "failing", "orders", "r1")]
    assert runs_known(project, at(minutes=5)).latest.status == "succeeded"


def test_a_running_record_far_past_any_timeout_is_no_run(project):
    project.poll(at(0, 2), run("r1", at()), run("r2", at(0, 1), "running"))
    assert runs_known(project, at(0, 13)).latest.run_id == "r2"
    assert runs_known(project, at(2)).latest.run_id == "r1"


def test_a_jobs_failure_does_not_undo_a_tables_own_success(project):
    project.poll(at(0, 1), run("r1", at(), "failed"), run("r1", at(), table="orders"))
    assert runs_known(project, at(0, 1)).latest.status == "succeeded"
    assert runs_known(project, at(0, 1), "customer").latest.status == "failed"


@pytest.mark.parametrize(
    ("hour", "fields", "wanted"),
    [
        (12, {}, []),
        (3, {}, []),
        (12, {"rows_read": 0}, [("refresh_delayed", "note")]),
        (22, {"lasts": 100}, [("refresh_delayed", "warning"), ("timeout_risk", "warning")]),
    ],
)
def test_a_run_that_is_reported_after_later_ones_is_held_to_its_own_hour(project, hour, fields, wanted):
    runs = [
        run(f"h{n}", at(0, n), table="orders", rows_read=5000 if 8 <= n % 24 < 18 else 300)
        for n in range(17 * 24)
    ]
    late = runs.pop(16 * 24 + hour)
    project.poll(at(17), *runs)
    late = run("late", at(16, hour), table="orders", **{"rows_read": late["rows_read"]} | fields)
    assert [(f.kind, f.severity) for f in project.poll(at(17, 0, 5), late).findings] == wanted
