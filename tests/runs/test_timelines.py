"""What whole passes say of runs that reach them through the real sources, piece by piece."""

from datetime import timedelta
from functools import partial

import pytest

from copywatch.page.runs import digest_runs
from copywatch.state.runs import baseline_key
from copywatch.watch.runs import run_context
from tests.support.fabric_server import fabric_time
from tests.support.run_history import Project, at, said

WARNED = ("opened", "warning", ["retried"])
PAGED = ("opened", "failing", ["run_failed"])


@pytest.fixture
def watch(tmp_path, webhook, monkeypatch):
    monkeypatch.setattr("copywatch.runs.kql.PAGE_SPAN", timedelta(days=30))
    return partial(Project, tmp_path, webhook, job={"item_id": None})


@pytest.fixture(params=["REST first", "logs first"])
def both(request, watch, fabric, logs):
    logs.create("FabricItemsOperations")
    return watch(runs=[fabric.source, logs.source][:: 1 if request.param == "REST first" else -1])


def end(row, status, minute):
    row |= {"status": status, "endTimeUtc": fabric_time(at(minutes=minute))}


def kinds(*results):
    return [finding.kind for result in results for finding in result.findings]


def latest(project, now):
    with project.open(now) as context:
        return run_context(context, project.config.jobs[0], "orders", timedelta()).latest


@pytest.mark.parametrize("has_id", [False, True])
@pytest.mark.parametrize("polled", [False, True], ids=["afterwards", "all along"])
@pytest.mark.slow
def test_attempts_that_fail_within_a_successful_run_are_one_retry(both, fabric, logs, has_id, polled):
    row = fabric.add_run(fabric.add_item("crm"), at(), "InProgress")
    named = {"runId": row["id"]} if has_id else {}
    results = []
    for minute in (5, 9):
        logs.add_operation("crm", at(minutes=minute), "Failed", lastErrorMessage="HTTP 503", **named)
        results += [both.poll(at(minutes=minute + 1))] if polled else []
    end(row, "Completed", 15)
    results.append(both.poll(at(minutes=16)))
    logs.add_operation("crm", at(minutes=15), ingested=at(minutes=18), retryCount=2, **named)
    results.append(both.poll(at(minutes=20)))

    [finding] = [finding for result in results for finding in result.findings]
    assert (finding.kind, finding.reason, both.cards()) == ("retried", "transient", [WARNED])
    assert "succeeded after" in finding.summary
    assert latest(both, at(minutes=20)).status == "succeeded"
    with both.open(at(minutes=20)) as context:
        assert digest_runs(context).latest["crm", None].status == "succeeded"


def test_a_failure_logged_after_a_successful_run_ended_is_a_failure(both, fabric, logs):
    fabric.add_run(fabric.add_item("crm"), at())
    logs.add_operation("crm", at(minutes=5), "Failed")
    assert kinds(both.poll(at(minutes=6))) == ["run_failed"]


@pytest.mark.parametrize("rest_lags", [False, True])
@pytest.mark.parametrize("seen_running", [False, True])
@pytest.mark.slow
def test_a_failure_that_both_sources_report_counts_once(both, fabric, logs, rest_lags, seen_running):
    row = fabric.add_run(fabric.add_item("crm"), at(), "InProgress")
    results = [both.poll(at(minutes=1))] if seen_running else []
    for minute in (5, 10):
        logs.add_operation("crm", at(minutes=minute), "Failed", lastErrorMessage="Login failed")
    results += [both.poll(at(minutes=11))] if rest_lags else []
    end(row, "Failed", 10)
    results += [both.poll(at(minutes=minute)) for minute in (15, 20)]

    [finding] = [finding for result in results for finding in result.findings]
    assert (finding.summary, finding.reason) == ("The run of 2026-03-02 06:00 UTC failed.", "access")
    assert (both.cards(), len(both.incidents[0].timeline)) == ([PAGED], 1)


def test_a_logged_failure_waits_for_its_run_no_longer_than_the_timeout(both, fabric, logs):
    fabric.add_run(fabric.add_item("crm"), at(), "InProgress")
    logs.add_operation("crm", at(minutes=10), "Failed")
    assert kinds(both.poll(at(0, 1))) == []
    assert "run_failed" in kinds(both.poll(at(0, 2, 5)))


def test_a_logged_success_ends_the_run_that_was_going(both, fabric, logs):
    row = fabric.add_run(fabric.add_item("crm"), at(), "InProgress")
    both.poll(at(minutes=1))
    logs.add_operation("crm", at(minutes=10), retryCount=1)
    both.poll(at(minutes=11))
    end(row, "Completed", 10)
    both.poll(at(minutes=15))
    with both.open() as context:
        [entry] = context.state.histories.get("crm").entries
    assert (entry.run.started_at, entry.run.retries, both.cards()) == (at(), 1, [WARNED])


@pytest.fixture
def factory(watch, logs):
    return watch(runs=[logs.source | {"table": "ADFActivityRun"}])


def turn(logs, first, last, status="Succeeded", rows=10, query=None, day=0):
    """One turn of a loop, from one minute to another. Its rows become visible as the clock passes them."""
    start, stop = at(day, minutes=first), at(day, minutes=last)
    row = {"PipelineName": "crm", "PipelineRunId": f"p{day}", "ActivityName": "Copy", "ActivityType": "Copy"}
    row |= {"ActivityRunId": f"a{first}-{last}", "Start": start, "Input": {"source": {"query": query}}}
    logs.add("ADFActivityRun", start, Status="InProgress", **row)
    counts = {"rowsRead": rows, "rowsCopied": rows}
    logs.add("ADFActivityRun", stop, Status=status, End=stop, Output=counts, **row)


@pytest.fixture
def live_logs(logs, monkeypatch):
    """The ADF query reads all of a run's rows, so a row must not exist before its time."""
    add, waiting = logs.add, []
    monkeypatch.setattr(logs, "add", lambda table, when, **row: waiting.append((when, row)))

    def poll(project, now):
        for when, row in [each for each in waiting if each[0] <= now]:
            waiting.remove((when, row))
            add("ADFActivityRun", when, **row)
        return project.poll(now)

    return poll


@pytest.mark.parametrize("alike", [False, True], ids=["own queries", "turns that look alike"])
@pytest.mark.parametrize("polls", [(90,), (3, 30, 90), (2, 5, 30, 52, 90)], ids=str)
@pytest.mark.slow
def test_a_failed_turn_of_a_loop_is_a_failure(factory, logs, live_logs, polls, alike):
    for first, last, status in ((0, 2, "Succeeded"), (2.02, 4, "Failed"), (4.02, 6, "Succeeded")):
        turn(logs, first, last, status, query=None if alike else first)
    turn(logs, 6.02, 50)
    assert kinds(*(live_logs(factory, at(minutes=minute)) for minute in polls)) == ["run_failed"]
    assert (factory.cards(), len(factory.incidents)) == ([PAGED], 1)


@pytest.mark.parametrize(
    ("later", "kind"),
    [([(3.02, 5), (2.5, 4)], "retried"), ([(2.02, 4), (3.02, 5)], "run_failed")],
    ids=["its queue waits", "its queue goes on"],
)
def test_a_retry_is_told_from_the_next_turn_of_a_parallel_loop(factory, logs, later, kind):
    turn(logs, 0, 2, "Failed")
    for first, last in [(0, 3), *later]:
        turn(logs, first, last)
    assert kinds(factory.poll(at(0, 1))) == [kind]


@pytest.mark.slow
def test_a_loop_is_running_until_its_last_turn_and_has_the_totals_of_all(factory, logs, live_logs):
    for first, last in ((0, 2), (2.1, 10), (10.1, 20)):
        turn(logs, first, last)
    statuses = []
    for minute in (2, 5, 10, 15, 40):
        live_logs(factory, at(minutes=minute))
        statuses.append(latest(factory, at(minutes=minute)).status)
    assert statuses[1:] == ["running", "running", "running", "succeeded"]
    run = latest(factory, at(0, 1))
    assert (run.rows_read, run.rows_written, run.ended_at) == (30, 30, at(minutes=20))


def test_the_first_turn_of_a_known_loop_stays_out_of_the_baseline(factory, logs, live_logs):
    for day, polls in enumerate([(40,), (2, 40)]):
        turn(logs, 0, 2, day=day)
        turn(logs, 2.1, 4, day=day)
        for minute in polls:
            live_logs(factory, at(day, minutes=minute))
    with factory.open() as context:
        measured = context.state.baselines.get(baseline_key("crm", (None, "Copy")))
    assert [point.rows for point in measured.baseline.points] == [20, 20]


def test_a_loop_that_is_held_for_more_turns_nears_no_timeout(factory, logs):
    turn(logs, 0, 40)
    turn(logs, 40.02, 90)
    assert kinds(factory.poll(at(minutes=100))) == []


ORDERS = {"sink": {"datasetSettings": {"typeProperties": {"table": "orders"}}}}


def test_older_pipeline_runs_that_arrive_late_teach_the_baseline_and_raise_nothing(
    watch, fabric, monkeypatch
):
    monkeypatch.setattr("copywatch.runs.fabric.OLD_RUNS_PER_POLL", 17)
    project, pipeline = watch(runs=[fabric.source]), fabric.add_item("crm", "DataPipeline")

    def copy(day, rows):
        output = {"rowsRead": rows, "rowsCopied": rows}
        fabric.add_activity(fabric.add_run(pipeline, at(day)), "Load", at(day), input=ORDERS, output=output)

    for day in range(28):
        copy(day, 5000 if day % 7 < 5 else 100)
    assert kinds(*(project.poll(at(27, 7, minute)) for minute in range(3))) == []
    with project.open() as context:
        measured = context.state.baselines.get(baseline_key("crm", ("orders", None)))
    assert [point.at for point in measured.baseline.points] == [at(day) for day in range(28)]
    copy(28, 100)
    assert kinds(project.poll(at(28, 1))) == ["refresh_delayed"]


@pytest.mark.parametrize("tables", [{"orders": 900}, {"customer": 40, "orders": 900}], ids=len)
def test_a_slow_copy_job_that_a_pipeline_invokes_warns_once(watch, fabric, tables):
    project, pipeline = watch(runs=[fabric.source]), fabric.add_item("crm", "DataPipeline")
    stages = [
        {"jobStage": "Copy", "properties": {"destination": {"displayName": name}}}
        | {"output": {"rowsRead": rows, "rowsCopied": rows}}
        for name, rows in tables.items()
    ]
    for day in range(20):
        row = fabric.add_run(pipeline, at(day), minutes=100 if day == 19 else 1)
        invoked = {"activityType": "InvokeCopyJob", "activityRunEnd": row["endTimeUtc"]}
        fabric.add_activity(row, "Run", at(day), output={"value": stages}, **invoked)
    assert [finding[:3] for finding in said(project.poll(at(19, 5)))] == [
        ("refresh_delayed", "warning", "orders"),
        ("timeout_risk", "warning", "orders"),
    ]


@pytest.mark.parametrize(("minute", "share"), [(100, "83%"), (300, "250%")])
@pytest.mark.parametrize("ending", ["Completed", "Cancelled"])
def test_a_run_still_going_near_its_timeout_warns_once(watch, fabric, minute, share, ending):
    project, item = watch(runs=[fabric.source]), fabric.add_item("crm")
    row = fabric.add_run(item, at(), "InProgress")
    assert kinds(project.poll(at(minutes=90))) == []
    [finding] = project.poll(at(minutes=minute)).findings
    assert (finding.kind, finding.reason, finding.run_id) == ("timeout_risk", "still_running", row["id"])
    assert f"{share} of the 2 h timeout" in finding.summary
    assert kinds(project.poll(at(minutes=minute + 5))) == []
    end(row, ending, minute + 6)
    for day in (1, 2, 3):
        assert len(project.incidents) == 1
        fabric.add_run(item, at(day))
        project.poll(at(day, 1))
    assert [card[0] for card in project.cards()] == ["opened", "recovered"]


def test_a_run_whose_end_cannot_be_read_nears_no_timeout(watch, fabric):
    project = watch(runs=[fabric.source])
    fabric.add_run(fabric.add_item("crm"), at(), "InProgress")
    project.poll(at(minutes=1))
    fabric.items.clear()
    assert kinds(project.poll(at(0, 2))) == ["check_failed"]
