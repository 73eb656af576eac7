"""Differences that are built to cancel in a digest do not."""

import pytest

from benchmarks.detection.cancelling import TRICKS, collisions, hashings
from copywatch.engines.sql.hashing import PortableHash


@pytest.fixture(scope="module")
def hashes(postgres):
    with hashings(postgres()) as both:
        yield both


@pytest.mark.parametrize("name", ["portable", "native"])
def test_no_trick_gives_equal_digests(hashes, name):
    results = {title: collisions(hashes[name], trick, 200, seeds=1) for title, trick in TRICKS.items()}

    assert {title: equal for title, (_, equal) in results.items() if equal} == {}
    assert min(made for made, _ in results.values()) >= 200


def test_neighbours_with_equal_sums_do_not_cancel_even_rarely(hashes):
    assert collisions(hashes["native"], TRICKS["equal counts and sums"], 10_000, seeds=5) == (200_000, 0)


def test_the_tricks_do_defeat_a_linear_hash(hashes, monkeypatch):
    monkeypatch.setattr(PortableHash, "mixed", lambda _, linear: linear)

    made, equal = collisions(hashes["portable"], TRICKS["equal counts and sums"], 200, seeds=1)

    assert equal > made / 10
