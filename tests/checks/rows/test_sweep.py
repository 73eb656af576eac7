"""Each key's values are compared once in every period, however the table changes meanwhile."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from checks.rows import reconciliation
from checks.rows.comparison import KeyRange
from checks.rows.ledger import Sketch
from checks.rows.sweep import SweepMemory, next_slices
from checks.tables import Buckets
from tests.support.watched import COLUMNS, at, numbered

DAYS = 7


def sketch_of(keys, width=10):
    sizes = Counter(int(key / width) for key in keys)
    return Sketch(at(0), 0, None, Buckets(width=width), {b: (rows, 0, rows) for b, rows in sizes.items()})


def is_in(part, key):
    if isinstance(part, KeyRange):
        return (part.above is None or key > part.above) and (part.up_to is None or key <= part.up_to)
    return abs(key) % part[1] == part[0]


@pytest.mark.parametrize("seed", range(12))
def test_no_key_waits_longer_than_the_period(seed):
    random, memory, day = Random(seed), SweepMemory(), 0
    unseen_since = dict.fromkeys(range(300), 0)
    while day < 5 * DAYS:
        start = random.randrange(-900, 900)
        changed = range(start, start + random.randrange(600))
        if random.random() < 0.5:
            unseen_since = dict.fromkeys(changed, day) | unseen_since
        else:
            unseen_since = {key: since for key, since in unseen_since.items() if key not in changed}
        sketch = sketch_of(unseen_since, random.choice([10, 10, 10_000]))
        numbers = range(day, day + random.choice([1, 1, 1, 3]))
        parts, memory = next_slices(memory, numbers, DAYS, sketch)
        memory, day = replace(memory, began=at(0)), numbers.stop
        unseen_since |= {key: day for key in unseen_since if any(is_in(part, key) for part in parts)}

        assert all(day - since < DAYS for since in unseen_since.values())


def test_the_ranges_share_the_rows_out_evenly():
    keys = [*range(3_500), *range(10**6, 10**6 + 7_000, 2)]
    parts, _ = next_slices(SweepMemory(), range(DAYS), DAYS, sketch_of(keys))

    assert [sum(is_in(part, key) for key in keys) for part in parts] == pytest.approx([1_000] * DAYS, abs=10)


@pytest.mark.parametrize(("place", "days"), [(50, 3), (110, 1)])
def test_old_keys_wait_for_their_range_and_new_ones_do_not(watch, monkeypatch, place, days):
    monkeypatch.setattr(reconciliation, "SMALL", 10)
    copy, columns = watch(), COLUMNS | {"name": "text"}
    rows = [(50 * key, stamp, "right") for key, stamp in numbered(120)]
    copies = [*rows[:place], (*rows[place][:2], "wrong"), *rows[place + 1 :]]
    copy.fill(rows[:100], copies[:100], columns)
    assert copy.check().status == "ok"

    copy.fill(rows, copies, columns)

    found = [copy.check(hours=24 * day).counts for day in range(1, days + 1)]
    assert found == [*[{}] * (days - 1), {"values_altered": 1}]
