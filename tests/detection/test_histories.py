"""A short run of the simulator, and proof that its oracle bites. `make detection` plays 2,000 histories."""

from dataclasses import replace
from datetime import timedelta

import pytest

from benchmarks.detection import watcher
from benchmarks.detection.oracle import BAD_REPAIR, FALSE_CLAIM, FALSE_PAGE, LATE_PAGE
from benchmarks.detection.scoring import COPYWATCH, play
from checks.findings import Kind, Verdict
from checks.incidents import Observation
from copywatch.context import Context

pytestmark = pytest.mark.slow

SEEDS = range(40)


def test_pages_are_true_and_in_time_and_so_are_claims_and_repairs():
    score = play(SEEDS)

    assert score.errors == []
    for known in (True, False):
        assert score.methods[COPYWATCH, known, "found"] > 0
        assert score.methods[COPYWATCH, known, "quiet"] > 0
        assert score.methods["Counts must be equal", known, "false alarm"] > 0
    for played in ("claims of a whole table", "recoveries", "acceptances", "repairs"):
        assert score.counts[played] > 0


def with_grace(monkeypatch, grace):
    validate = watcher.Config.model_validate

    def edited(config, **options):
        return validate(config | {"jobs": [job | {"grace": grace} for job in config["jobs"]]}, **options)

    monkeypatch.setattr(watcher.Config, "model_validate", edited)


def rash(monkeypatch):
    with_grace(monkeypatch, "1h")


def slow(monkeypatch):
    with_grace(monkeypatch, "4d")


def forgetful(monkeypatch):
    """It takes a loss for mended once it is a day old."""
    observe = Context.observe

    def forgetting(context, seen):
        incident = context.state.incidents.current(seen.subject)
        if incident and context.now - incident.opened_at >= timedelta(days=1):
            seen = Observation(seen.subject, Verdict(covers=frozenset(Kind)))
        observe(context, seen)

    monkeypatch.setattr(Context, "observe", forgetting)


def careless(monkeypatch):
    """Its repairs stage the rows, and never merge them."""
    plan_repair = watcher.plan_repair

    def unfinished(*arguments):
        plan = plan_repair(*arguments)
        return replace(plan, steps=[step for step in plan.steps if "MERGE" not in "".join(step.sql)])

    monkeypatch.setattr(watcher, "plan_repair", unfinished)


@pytest.mark.parametrize(
    ("spoil", "error"),
    [(rash, FALSE_PAGE), (slow, LATE_PAGE), (forgetful, FALSE_CLAIM), (careless, BAD_REPAIR)],
)
def test_the_oracle_catches_a_spoilt_product(monkeypatch, spoil, error):
    spoil(monkeypatch)

    assert any(sort == error for seed in SEEDS for sort, *_ in play([seed]).errors)


def test_a_row_first_missed_during_a_reload_has_waited_since_then():
    assert play([258, 880]).errors == []


@pytest.mark.parametrize("seed", [821, 656, 1873])
def test_a_loss_of_which_some_rows_left_the_scope_does_not_end_as_recovered(seed):
    assert play([seed]).errors == []


@pytest.mark.parametrize("seed", [923, 1294])
def test_a_second_reload_that_the_history_does_not_list_yet_pages_nobody(seed):
    assert play([seed]).errors == []


def test_a_job_whose_first_load_has_landed_since_a_look_has_not_stood_still():
    assert play([297]).errors == []


@pytest.mark.parametrize("seed", [540, 1770, 1774])
def test_a_back_fill_of_vanished_rows_is_not_appended_again_by_the_job(seed):
    assert play([seed]).errors == []


@pytest.mark.parametrize("seed", [937, 1110, 1733, 1868])
def test_a_repair_under_append_allows_for_a_run_that_broke_off_unseen(seed):
    assert play([seed]).errors == []


@pytest.mark.parametrize("seed", [1045, 1404])
def test_a_truncate_that_passes_for_a_reload_puts_off_no_deadline(seed):
    assert play([seed]).errors == []


def test_a_row_that_is_new_since_the_table_was_emptied_has_a_deadline_of_its_own():
    assert play([1865]).errors == []


def test_a_purged_row_that_the_source_deletes_is_not_let_go_by_an_edit():
    assert play([943]).errors == []


def test_an_edit_of_the_key_gives_altered_values_no_later_deadline():
    assert play([2110]).errors == []


def test_a_reload_is_still_told_by_its_count_after_an_edit_of_the_watermark():
    assert play([2462]).errors == []


def test_an_altered_row_that_the_source_then_updates_keeps_its_deadline():
    assert play([2680]).errors == []


def test_two_looks_that_each_fall_inside_a_snapshot_load_find_no_short_snapshot():
    assert play([2719]).errors == []


def test_rows_that_an_edit_takes_out_of_scope_leave_no_deadline_behind():
    assert play([3690]).errors == []


def test_a_repaired_watermark_is_above_one_that_the_source_no_longer_shows():
    assert play([3711]).errors == []


def test_an_edit_of_the_key_does_not_mend_an_undeleted_row():
    assert play([3750]).errors == []
