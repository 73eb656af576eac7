"""Sources and destinations that let old rows go: queues, rolling windows and purged snapshots."""

import pytest

from tests.support.nightly import NAMED, ROWS, lost, nightly, standing, written
from tests.support.watched import without

pytestmark = pytest.mark.slow


def test_a_stopped_job_is_found_though_no_row_stays_until_its_deadline(watch):
    copy, checks = nightly(watch, history=False, write="append"), []
    for day in (1, 2, 3):
        copy.hold(written(2_000 * day, 50, hours=24 * day - 5), ROWS)
        checks.append(copy.check(hours=24 * day))

    assert [each.status for each in checks] == ["ok", "ok", "failing"]
    assert standing(checks[1])["whole_as_of"] == standing(checks[0])["whole_as_of"]
    assert lost(checks[2]) == (50, "never_copied")


@pytest.mark.parametrize("history", [True, False])
def test_a_queue_that_is_copied_pages_nobody(watch, history):
    copy, copied = nightly(watch, history=history, write="append"), list(ROWS)
    for day in (1, 2, 3, 4):
        copy.night(day)
        # With history, even a queue whose rows never last until a run.
        copied += [] if history else written(2_000 * day + 100, 5, hours=24 * day - 2)
        copy.hold(written(2_000 * day, 50, hours=24 * day - 0.5), copied)
        assert copy.check(hours=24 * day).status == "ok"


def test_a_lost_row_that_ages_out_of_the_window_is_no_mirrored_delete(watch):
    rows = ROWS + written(2_001, 20, hours=-20)
    copy = nightly(watch, rows=rows, deletes="mirrored", window={"last": "7d"})
    copy.hold(rows, without(rows, 5, 6))
    copy.check(hours=1)
    copy.hold(without(rows, 6), without(rows, 5, 6))

    assert copy.check(hours=73)["rows_missing"]["keys"] == [[5]]


def test_snapshots_may_be_purged_by_their_number(watch):
    copy, rows = watch(), ROWS[:50]
    copy.table |= {"write": "append", "watermark": None}
    found = []
    for day, newest in enumerate((rows, rows, rows[3:])):
        kept = [(*row, day) for row in rows] + [(*row, day + 1) for row in newest]
        copy.fill(rows, kept, NAMED, NAMED | {"batch": "bigint"})
        copy.ran(24 * day - 1)
        found.append(copy.check(hours=24 * day).counts.get("rows_missing"))

    assert found == [None, None, 3]


@pytest.mark.parametrize("now", [written(1, 1, hours=2, name="b"), []], ids=["updated", "deleted"])
def test_an_altered_row_that_the_source_moves_on_from_is_the_same_loss_and_can_be_accepted(watch, now):
    copy, copied = nightly(watch), [(*ROWS[0][:2], "wrong"), *ROWS[1:]]
    copy.hold(ROWS, copied)
    copy.check(hours=1)
    copy.hold(now + ROWS[1:], copied)
    (incident,) = copy.check(hours=3).incidents
    assert incident["kinds"] == ["values_altered"]

    assert copy.command("accept", incident["id"], hours=4).exit_code == 0
    assert copy.check(hours=5).incidents == []
