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


ONCE_WRONG = {
    "a row first missed during a reload has waited since then": [258, 880],
    "a loss of which some rows left the scope does not end as recovered": [821, 656, 1873],
    "a second reload that the history does not list yet pages nobody": [923, 1294],
    "a job whose first load has landed since a look has not stood still": [297],
    "a back fill of vanished rows is not appended again by the job": [540, 1770, 1774],
    "a repair under append allows for a run that broke off unseen": [937, 1110, 1733, 1868],
    "a truncate that passes for a reload puts off no deadline": [1045, 1404],
    "a row that is new since the table was emptied has a deadline of its own": [1865],
    "a purged row that the source deletes is not let go by an edit": [943],
    "an edit of the key gives altered values no later deadline": [2110],
    "a reload is still told by its count after an edit of the watermark": [2462],
    "an altered row that the source then updates keeps its deadline": [2680],
    "two looks that each fall inside a snapshot load find no short snapshot": [2719],
    "rows that an edit takes out of scope leave no deadline behind": [3690],
    "a repaired watermark is above one that the source no longer shows": [3711],
    "an edit of the key does not mend an undeleted row": [3750],
}


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, id=f"{rule}, {seed}") for rule, seeds in ONCE_WRONG.items() for seed in seeds]
)
def test_a_history_that_once_went_wrong(seed):
    assert play([seed]).errors == []
