"""Histories in which rows are accepted."""

import pytest

from benchmarks.detection.scoring import play

pytestmark = pytest.mark.slow


def test_losing_the_older_snapshots_of_an_accepted_row_is_a_new_loss():
    assert play([1187]).errors == []
