"""Histories in which rows are accepted."""

import pytest

from benchmarks.detection.scoring import play

pytestmark = pytest.mark.slow


def test_losing_the_older_snapshots_of_an_accepted_row_is_a_new_loss():
    assert play([1187]).errors == []


@pytest.mark.parametrize("seed", [749, 767, 1146, 1826])
def test_accepted_rows_of_a_snapshot_do_not_page_again(seed):
    assert play([seed]).errors == []


def test_a_future_watermark_that_was_accepted_is_still_repaired_once_it_loses_rows():
    assert play([1059]).errors == []
