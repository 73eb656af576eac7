import traceback
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from copywatch.base.errors import StateError
from copywatch.state.records import Records


@dataclass(frozen=True)
class Tally:
    count: int
    added_later: str = "default"


def one_more(tally):
    return Tally(tally.count + 1 if tally else 1)


def test_racing_writers_lose_no_update(store, reopen):
    def count_to_five(_):
        tallies = Records(reopen(), "tally", Tally)
        for _ in range(5):
            tallies.update("a", one_more)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_to_five, range(4)))
    assert Records(store, "tally", Tally).get("a") == Tally(20)


def test_a_delete_that_loses_a_race_decides_again(store):
    tallies = Records(store, "tally", Tally)
    tallies.put("a", Tally(1))

    def delete_if_one(tally):
        tallies.put("a", Tally(2))
        return None if tally.count == 1 else tally

    assert tallies.update("a", delete_if_one) == tallies.get("a") == Tally(2)


def test_a_writer_that_always_loses_gives_up(store):
    tallies = Records(store, "tally", Tally)

    def overtaken(_):
        tallies.update("a", one_more)
        return Tally(-1)

    with pytest.raises(StateError, match="kept changing"):
        tallies.update("a", overtaken)


def test_an_unchanged_record_is_not_written(store):
    tallies = Records(store, "tally", Tally)
    tallies.put("a", Tally(1))
    before = store.get("tally", "a")
    tallies.put("a", Tally(1))
    assert store.get("tally", "a") == before


def test_a_record_from_before_a_field_was_added_still_opens(store):
    store.put("tally", "a", zlib.compress(b'{"format":1,"record":{"count":3}}'), None)
    assert list(Records(store, "tally", Tally).items()) == [("a", Tally(3, "default"))]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (zlib.compress(b'{"format":99,"record":{"count":3}}'), "format 99.*Upgrade copywatch"),
        (zlib.compress(b'{"format":1,"record":{"count":3}}')[:-6], "tally record a is damaged"),
        (zlib.compress(b'{"format":1,"record":{"count":"many"}}'), "tally record a is damaged"),
        (b"", "tally record a is damaged"),
        (zlib.compress(b'{"format":"2"}'), "tally record a is damaged"),
    ],
    ids=["newer", "cut short", "wrong shape", "empty", "wrong format"],
)
def test_a_newer_or_damaged_record_is_refused_and_left_as_it_is(store, body, message):
    store.put("tally", "a", body, None)
    with pytest.raises(StateError, match=message) as refusal:
        Records(store, "tally", Tally).put("a", Tally(1))
    assert "input_value" not in "".join(traceback.format_exception(refusal.value))
    assert store.get("tally", "a").body == body
