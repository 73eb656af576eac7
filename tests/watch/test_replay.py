import random

import pytest

from tests.support.run_history import at, run, write_runs


@pytest.fixture
def replay(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda runs, *options: cli("replay", write_runs(tmp_path / "runs.jsonl", runs), *options)


def told(outcome):
    findings = [(f["kind"], f["severity"], f["run_id"]) for f in outcome.json["findings"]]
    return findings, [(incident["state"], incident["kinds"]) for incident in outcome.json["incidents"]]


STORY = [
    run("r1", at(), retries=1, error="429"),
    run("r2", at(3)),
    run("r3", at(6), "failed"),
    run("r4", at(6, 3)),
    run("r5", at(8), table="orders", rows_read=5, rows_written=4),
    run("r6", at(9), "cancelled"),
]


def test_replay_tells_each_run_and_lists_every_incident_and_stores_nothing(replay, tmp_path):
    outcome = replay(STORY, "--format", "json")
    assert told(outcome) == (
        [
            ("retried", "warning", "r1"),
            ("run_failed", "failing", "r3"),
            ("rows_skipped", "failing", "r5"),
            ("run_failed", "note", "r6"),
        ],
        [("resolved", ["retried", "run_failed"]), ("open", ["rows_skipped"])],
    )
    assert outcome.exit_code == 1
    assert [path.name for path in tmp_path.iterdir()] == ["runs.jsonl"]
    assert "succeeded after 1 retry" in replay(STORY).stdout


def test_order_and_repeats_change_nothing(replay):
    shuffled = random.Random(1).sample(STORY * 2, 2 * len(STORY))
    assert replay(shuffled, "--format", "json").json == replay(STORY, "--format", "json").json


def test_a_failure_soon_mended_is_a_retry_and_a_long_streak_is_not(replay):
    brief = [run("r0", at(), "failed"), run("ok", at(minutes=5))]
    assert told(replay(brief, "--format", "json")) == (
        [("retried", "warning", "ok")],
        [("open", ["retried"])],
    )
    streak = [*(run(f"r{n}", at(minutes=5 * n), "failed") for n in range(12)), run("ok", at(0, 1))]
    findings, incidents = told(replay(streak, "--format", "json"))
    assert (len(findings), incidents) == (12, [("resolved", ["run_failed"])])


def test_a_failure_after_14_days_is_another_incident(replay):
    _, incidents = told(replay([STORY[0], run("r2", at(15), "failed")], "--format", "json"))
    assert incidents == [("resolved", ["retried"]), ("open", ["run_failed"])]


def test_tables_recover_one_by_one_and_jobs_stay_apart(replay):
    runs = [run("r1", at(), "failed", table=f"t{n}") for n in range(60)]
    runs += [run("r2", at(0, 1), table=f"t{n}") for n in range(59)] + [run("r3", at(0, 2), job="erp")]
    assert told(replay(runs, "--format", "json"))[1] == [("open", ["run_failed"])]
    runs += [run("r4", at(0, 3), table="T59")]
    assert told(replay(runs, "--format", "json"))[1] == [("resolved", ["run_failed"])]


def test_a_gap_in_the_schedule_is_told_with_the_run_that_ended_it(replay):
    runs = [run(f"h{hour}", at(0, hour)) for hour in range(500) if not 400 < hour < 410]
    assert told(replay(runs, "--format", "json")) == (
        [("refresh_delayed", "warning", "h410")],
        [("resolved", ["refresh_delayed"])],
    )


@pytest.mark.parametrize(("runs", "message"), [([], "holds no runs"), ([STORY[0], {"job": "crm"}], "line 2")])
def test_a_bad_file_is_a_usage_error(replay, runs, message):
    outcome = replay(runs, "--format", "json")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr


def test_a_run_left_running_past_its_timeout_warns_until_three_have_succeeded(replay):
    runs = [run("stuck", at(), "running"), run("r1", at(1)), run("r2", at(2)), run("new", at(2), "running")]
    found = [("timeout_risk", "warning", "stuck")]
    assert told(replay(runs, "--format", "json")) == (found, [("open", ["timeout_risk"])])
    runs[-1] = run("r3", at(3))
    assert told(replay(runs, "--format", "json")) == (found, [("resolved", ["timeout_risk"])])


def test_a_failed_attempt_within_its_runs_success_is_a_retry(replay):
    runs = [run("r1", at(), lasts=20), run("r1", at(minutes=2), "failed")]
    assert told(replay(runs, "--format", "json"))[0] == [("retried", "warning", "r1")]


def test_colour_codes_around_an_error_hide_nothing(replay):
    coloured = STORY[0] | {"error": "\x1b[1;31m429\x1b[0m"}
    assert replay([coloured], "--format", "json").json == replay(STORY[:1], "--format", "json").json


def test_each_repeat_renews_an_incident_and_a_pause_after_the_last_ends_it(replay):
    runs = [run(f"r{day}", at(day), retries=1) for day in (0, 6, 19, 30, 45)]
    findings, incidents = told(replay(runs, "--format", "json"))
    assert (len(findings), incidents) == (5, [("resolved", ["retried"]), ("open", ["retried"])])
