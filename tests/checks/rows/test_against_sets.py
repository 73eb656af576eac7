"""The reconciliation gives what a plain set difference gives, over random tables, keys and faults."""

import random
from collections import defaultdict
from uuid import UUID

import pytest

from checks.rows import search, survey
from tests.support.engines import ENGINES, MYSQLS
from tests.support.watched import at

KEYS = {
    "dense": ({"a": "int"}, lambda rng: (rng.randrange(-3_000, 9_000),)),
    "sparse": ({"a": "bigint"}, lambda rng: (rng.randrange(-(2**63), 2**63),)),
    "outlier": ({"a": "bigint"}, lambda rng: (rng.randrange(9_000) if rng.random() < 0.99 else 2**62,)),
    "guid": ({"a": "uuid"}, lambda rng: (str(UUID(int=rng.getrandbits(128))),)),
    "text": ({"a": "text"}, lambda rng: ("".join(rng.choices("aAé'ß 😀", k=rng.randrange(6))) + "x",)),
    "composite": ({"a": "int", "b": "text"}, lambda rng: (rng.randrange(-40, 40), str(rng.randrange(99)))),
}


def random_copy(rng, new_key, append):
    source, copied = [], []
    stamps, rate = rng.choice([1, 30, 10**6]), rng.choice([0, 0.002, 0.02, 0.3])
    for key in sorted({new_key(rng) for _ in range(rng.choice([3, 200, 3_000]))}):
        row, newer, older = (
            (*key, at(rng.randrange(stamps) / 10 + shift)) for shift in (0, 200_000, -200_000)
        )
        fault = rng.choice(["missing", "stale", "twice", "extra", "waits", "new", "null", "older"])
        sides = {
            "missing": ([row], []),
            "stale": ([row], [older]),
            "twice": ([row], [row, row]),
            "extra": ([], [row]),
            "waits": ([newer], [row]),
            "new": ([newer], []),
            "null": ([(*key, None)], [row] * rng.randrange(2)),
            "older": ([row], [older, row]),
        }.get(
            fault if rng.random() < rate else "", ([row], [row] + [older] * (append and rng.random() < 0.2))
        )
        source += sides[0]
        copied += sides[1]
    return source, copied


def expected(source, copied, append):
    versions, stamps = defaultdict(list), {row[:-1]: row[-1] for row in source}
    for row in copied:
        versions[row[:-1]].append(row[-1])
    mark = max((row[-1] for row in copied), default=None)
    due = {key for key, stamp in stamps.items() if mark and (stamp is None or stamp <= mark)}
    return {
        "rows_missing": list(due - versions.keys()),
        "rows_stale": [key for key in due & versions.keys() if max(versions[key]) != stamps[key]],
        "rows_extra": list(versions.keys() - stamps.keys()),
        "rows_duplicated": [
            key
            for key, kept in versions.items()
            for _ in range(len(kept) - (len(set(kept)) if append else 1))
        ],
    }


def assert_set_difference(checked, source, copied, append):
    truth = {kind: keys for kind, keys in expected(source, copied, append).items() if keys}
    found = {kind: count for kind, count in checked.counts.items() if kind.startswith(("rows_", "check_"))}
    assert found == {kind: len(keys) for kind, keys in truth.items()}
    for kind, keys in truth.items():
        assert checked[kind]["keys"] == [list(key) for key in sorted(set(keys))[:100]]


@pytest.mark.parametrize("seed", range(110))
def test_findings_equal_a_set_difference(watch, monkeypatch, seed):
    rng = random.Random(seed)
    random.seed(seed)
    # Small limits send small tables down the paths that large ones take.
    if seed % 2:
        monkeypatch.setattr(survey, "CHEAP_TO_FETCH", 10)
        monkeypatch.setattr(survey, "BUCKETS", 13)
    if seed % 5 == 0:
        monkeypatch.setattr(search, "MOST_WAITING_KEYS", 3)
    if seed < 90:
        copy = watch(*(rng.choices(ENGINES, k=2) if seed % 3 else ["postgres"] * 2))
    else:
        copy = watch(*rng.sample([*MYSQLS, "duckdb"], k=2))
    (columns, new_key), append = rng.choice(list(KEYS.values())), rng.random() < 0.3
    source, copied = random_copy(rng, new_key, append)
    copy.table |= {"key": list(columns), "write": "append" if append else "merge"}
    copy.fill(source, copied, columns | {"changed": "timestamp"}, key=list(columns) * rng.randrange(2))

    assert_set_difference(copy.check(), source, copied, append)
