"""A short run of the simulator. `make detection` plays 1,000 histories."""

from dataclasses import replace

import pytest

from benchmarks.detection.scoring import COPYWATCH, HALF_WRITTEN, NAMED_FIRST, play
from benchmarks.detection.world import World
from checks.rows import inspection
from checks.run_evidence import run_evidence

pytestmark = pytest.mark.slow

WORLDS = {seed: World(seed) for seed in range(200)}
FAULTS = {fault for world in WORLDS.values() for fault in world.faults}


def first(count, wanted):
    return [seed for seed, world in WORLDS.items() if wanted(world)][:count]


def shows_half_written_runs(world):
    return not world.plan.has_history and not world.plan.atomic


FAULTLESS = first(10, lambda world: not world.faults and not shows_half_written_runs(world))
FAULTY = sorted({first(1, lambda world: fault in world.faults)[0] for fault in FAULTS})  # noqa: B023


def test_every_provable_loss_is_reported_with_its_keys_at_the_first_check_that_can_prove_it():
    score = play(FAULTY)

    assert score.errors == []
    assert len(FAULTS) == 13
    assert score.methods[COPYWATCH, True, "found"] >= 4
    assert score.methods[COPYWATCH, False, "found"] >= 2
    assert score.causes[NAMED_FIRST, True] >= 10


def test_no_healthy_history_fails_though_equal_counts_would_page():
    score = play(FAULTLESS)

    assert score.errors == []
    assert score.limits[HALF_WRITTEN] == 0
    for known in (True, False):
        assert score.methods[COPYWATCH, known, "false alarm"] == 0
        assert score.methods[COPYWATCH, known, "quiet"] > 0
        assert score.methods["Counts must be equal", known, "false alarm"] > 0


@pytest.mark.parametrize(
    ("doubt", "seeds", "error"), [(None, FAULTLESS, "not lost"), ("always", FAULTY, "not reported")]
)
def test_the_oracle_catches_a_check_that_is_rash_or_slow(monkeypatch, doubt, seeds, error):
    monkeypatch.setattr(inspection, "run_evidence", lambda *facts: replace(run_evidence(*facts), doubt=doubt))

    assert any(error in each for seed in seeds for each in play([seed]).errors)
