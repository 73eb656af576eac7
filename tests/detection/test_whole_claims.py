"""Histories that try the claim that a table is whole."""

import pytest

from benchmarks.detection.scoring import play

pytestmark = pytest.mark.slow

SEEDS = {
    "every snapshot's copy is altered": 935,
    "copies are altered before a lossy load": 1013,
    "deletes wait, and bear no time": 1739,
    "a silent update is stamped before any check": 1445,
}


@pytest.mark.parametrize("history", SEEDS)
def test_a_table_is_called_whole_only_when_it_was(history):
    assert play([SEEDS[history]]).errors == []
