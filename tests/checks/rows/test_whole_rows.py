"""A table without a key is compared by whole rows, as a multiset."""

import json
import random
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest

from checks.rows import search, survey, suspects
from tests.support.engines import ENGINES
from tests.support.nightly import NAMED, ROWS, lost, nightly, standing, written
from tests.support.repairs import carry_out, execute, held, load, mend, planned, selects
from tests.support.watched import at, without

FULL_LOAD = {"write": "overwrite", "watermark": None}
FEW = ROWS[:50]
TWIN = (None, FEW[3][1], None)


def keyless(watch, source="duckdb", destination="duckdb", **table):
    copy = watch(source, destination)
    copy.table |= {"key": None} | table
    return copy


def failing(checked):
    return {f["kind"]: f["count"] for f in checked.result["findings"] if f["severity"] == "failing"}


@pytest.mark.parametrize("seed", range(10))
def test_findings_equal_a_difference_of_multisets(watch, monkeypatch, seed):
    rng = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr(survey, "CHEAP_TO_FETCH", 10)
        monkeypatch.setattr(survey, "BUCKETS", 13)
    if seed % 5 == 0:
        monkeypatch.setattr(search, "MOST_WAITING_KEYS", 3)
    copy = keyless(watch, *rng.choices(ENGINES, k=2), write=rng.choice(["merge", "append"]))
    ids, rate = rng.choice([3, 10**9]), rng.choice([0.01, 0.2])

    def row(first=0):
        return (
            rng.choice([None, *[rng.randrange(ids)] * 30]),
            at(first + rng.randrange(9)),
            rng.choice(["a", "A", "é", "", None]),
        )

    rows, newest = [row() for _ in range(400)], (0, at(50), "newest")
    copied = [each for each in rows if rng.random() > rate] + [row() for _ in range(int(400 * rate))]
    copy.fill([*rows, newest, *(row(99) for _ in range(7))], [*copied, newest], NAMED)

    checked = copy.check()

    surplus = Counter(copied) - Counter(rows)
    truth = {
        "rows_missing": (Counter(rows) - Counter(copied)).total(),
        "rows_duplicated": sum(n for each, n in surplus.items() if each in rows),
        "rows_extra": sum(n for each, n in surplus.items() if each not in rows),
    }
    found = {kind: count for kind, count in checked.counts.items() if kind.startswith(("rows_", "check_"))}
    assert found == {kind: count for kind, count in truth.items() if count}
    assert standing(checked)["waiting"] == 7


def test_lost_and_extra_rows_are_not_netted_and_no_value_is_told_or_stored(watch, tmp_path):
    copy, secret = keyless(watch), [(key, stamp, f"secret{key}") for key, stamp, _ in FEW]
    copy.config["state"] = {"type": "sqlite", "path": str(tmp_path / "kept.db")}
    copy.fill(secret, [*without(secret, 2, 3, 4), *written(70, 3, name="secret")], NAMED)

    checked = copy.check()

    assert (checked.counts, checked["rows_missing"]["keys"]) == ({"rows_missing": 3, "rows_extra": 3}, [])
    assert "secret" not in json.dumps(checked.result)
    stored = list(tmp_path.glob("kept.db*"))
    assert stored
    assert not any(b"secret" in file.read_bytes() for file in stored)


def test_an_updated_row_only_waits_and_a_lost_one_closes_once_its_update_arrives(watch):
    copy, updated = nightly(watch, key=None), [*written(5, 1, hours=1), *written(9, 1, hours=1)]
    copy.hold(ROWS, without(ROWS, 5))
    assert lost(copy.check(hours=1)) == (1, "vanished")

    copy.hold([*without(ROWS, 5, 9), *updated], without(ROWS, 5))
    assert failing(copy.check(hours=2)) == {"rows_missing": 1}

    copy.hold([*without(ROWS, 5, 9), *updated], [*without(ROWS, 5), *updated])
    copy.night(1)
    assert copy.check(hours=24).incidents == []


def test_a_lost_row_that_the_source_deletes_stays_lost(watch):
    copy = nightly(watch, key=None)
    copy.hold([*ROWS, TWIN, TWIN], [*ROWS, TWIN])
    copy.check(hours=1)
    copy.hold([*ROWS, TWIN], [*ROWS, TWIN])

    assert lost(copy.check(hours=2)) == (1, "gone_at_source")


def test_deleting_one_of_two_equal_rows_makes_no_duplicate(watch):
    copy = nightly(watch, key=None, rows=[*FEW, TWIN, TWIN])
    copy.hold([*FEW, TWIN], [*FEW, TWIN, TWIN])

    assert [copy.check(hours=hours).counts for hours in (1, 2)] == [{"rows_extra": 1}] * 2


def test_a_surplus_that_the_first_check_finds_fails_only_once_it_grows(watch):
    copy = keyless(watch)
    copy.fill([*FEW, TWIN], [*FEW, TWIN, TWIN], NAMED)
    for hours in (0, 24, 100):
        checked = copy.check(hours=hours)
        assert (checked["rows_duplicated"]["severity"], standing(checked)["standing"]) == ("warning", "whole")

    copy.fill([*FEW, TWIN], [*FEW, TWIN, TWIN, FEW[0]], NAMED)

    assert failing(copy.check(hours=124)) == {"rows_duplicated": 2}


def test_a_surplus_that_the_first_check_finds_has_a_deadline_where_deletes_are_mirrored(watch):
    copy = keyless(watch, deletes="mirrored")
    copy.fill([*FEW, TWIN], [*FEW, TWIN, TWIN], NAMED)

    assert [failing(copy.check(hours=hours)) for hours in (0, 24, 49)] == [{}, {}, {"rows_duplicated": 1}]


def test_a_surplus_that_the_first_check_finds_can_be_accepted(watch, cli):
    copy = keyless(watch)
    copy.fill([*FEW, TWIN], [*FEW, TWIN, TWIN], NAMED)
    (incident,) = copy.check().incidents

    copy.command("accept", incident["id"])

    assert copy.check(hours=24).incidents == []


def test_an_overwrite_has_left_out_only_what_the_source_held_before(watch):
    copy = nightly(watch, "delta", key=None, rows=[*ROWS, *[TWIN] * 5], **FULL_LOAD)
    copy.hold([*ROWS, *[TWIN] * 5, *written(2_000, 20)], [*ROWS[1:], *[TWIN] * 3])
    copy.night(1)

    checked = copy.check(hours=24)

    assert (lost(checked), standing(checked)["waiting"]) == ((3, "left_out"), 20)


def test_each_snapshot_must_hold_every_copy(watch):
    rows = [*FEW, *[TWIN] * 5]
    copy = nightly(watch, key=None, rows=rows, write="append", watermark=None)
    copy.hold(rows, rows * 2)
    copy.night(1)
    assert copy.check(hours=24).status == "ok"
    copy.hold(rows, rows * 2 + rows[:-2])
    copy.night(2)

    assert failing(copy.check(hours=48)) == {"rows_missing": 2}


def test_a_column_that_is_altered_throughout_is_named_and_can_be_ignored(watch):
    copy = keyless(watch)
    copy.fill(ROWS, [(key, stamp, None) for key, stamp, _ in ROWS], NAMED)

    checked = copy.check()

    assert (checked.counts, checked["values_altered"]["column"]) == ({"values_altered": 1_000}, "name")
    copy.table["ignore_columns"] = ["name"]
    assert copy.check(hours=1).incidents == []


@pytest.mark.parametrize("ids", [1, 1_000])
def test_faithful_conversions_hide_no_loss_and_make_none(watch, ids):
    copy = keyless(watch, "postgres", "postgres")
    rows = [
        (n % ids, at(n), at(n + 0.3 * (n % 3)), Decimal(n) / 4, Decimal(n) / 7, '{"b":1,"a":2}')
        for n in range(60)
    ]
    copied = [
        (
            n,
            stamp,
            (seen + timedelta(seconds=0.5)).replace(microsecond=0),
            float(a),
            round(b, 18),
            '{"a": 2, "b": 1}',
        )
        for n, stamp, seen, a, b, _ in rows
    ]
    copy.source.execute(
        "CREATE TABLE src (id bigint, changed timestamp, seen timestamp, a numeric(10,2), b numeric, j json)"
    )
    copy.destination.execute(
        "CREATE TABLE dst (id int8, changed timestamp, seen timestamp(0), a float8, b numeric(38,18), j text)"
    )
    load(copy.source, "src", rows)
    load(copy.destination, "dst", copied[:7] + copied[8:])

    checked = copy.check()

    assert (checked["rows_missing"]["count"], "rows_extra" in checked.counts) == (1, False)
    assert "can allow for: b, j." in checked.remarks


def test_a_gap_in_the_count_closes_once_the_rows_are_seen(watch):
    copy = keyless(watch, key="none")
    copy.fill(FEW, without(FEW, 5), NAMED)
    assert copy.check().counts == {"count_gap": 1}
    copy.table["key"] = None
    assert copy.check(hours=1).counts == {"rows_missing": 1}
    copy.table["key"] = "none"
    assert copy.check(hours=2).counts == {"rows_missing": 1}
    copy.table["key"] = ["id"]
    assert copy.check(hours=3)["rows_missing"]["keys"] == [[5]]
    copy.fill(FEW, FEW, NAMED)
    assert copy.check(hours=4).incidents == []


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_the_repair_adds_just_the_missing_copies_and_removes_the_surplus(watch, engine):
    copy, waiting = keyless(watch, engine, engine, write="append"), written(99, 1, hours=-1)
    copy.fill([*FEW, *[TWIN] * 3], [*without(FEW, 2), *[TWIN] * 2], NAMED)
    copy.check()
    assert copy.command("accept", "--job", "job").exit_code == 0
    copy.fill([*FEW, *[TWIN] * 5, *waiting], [*without(FEW, 2, 7), FEW[8], *[TWIN] * 2], NAMED)
    assert failing(copy.check(hours=1)) == {"rows_missing": 3, "rows_duplicated": 1}

    mend(copy, hours=1)

    assert Counter(key for (key,) in held(copy, "id")) == Counter(
        row[0] for row in [*without(FEW, 2), *[TWIN] * 4]
    )


@pytest.mark.slow
def test_many_rows_are_mended_by_their_span_and_twice_is_safe(watch):
    copy = keyless(watch)
    copy.fill([*ROWS, *written(5_000, 1, hours=-1)], [*ROWS[::4], ROWS[-1]], NAMED)
    plan = planned(copy)
    for _ in range(2):
        carry_out(plan, copy.source, copy.destination)

    assert held(copy) == sorted(ROWS, key=repr)


def test_explain_and_the_keys_file_give_the_rows(watch, tmp_path):
    copy = keyless(watch)
    copy.fill([*FEW, *[TWIN] * 5], [*without(FEW, 7), *[TWIN] * 3], NAMED)
    (incident,) = copy.check().incidents

    text = copy.command("explain", incident["id"]).stdout
    ours, theirs = selects(text)
    copy.command("repair", incident["id"], "--keys", tmp_path / "rows.csv")

    assert Counter(execute(copy.source, ours)) == {FEW[6]: 1, TWIN: 5}
    assert execute(copy.destination, theirs) == [TWIN] * 3
    lines = (tmp_path / "rows.csv").read_text().splitlines()
    assert lines[0] == "id,changed,name"
    assert sorted(lines[1:]) == [f",{TWIN[1].isoformat()},"] * 2 + [f"7,{FEW[6][1].isoformat()},a"]


def test_doctor_names_a_column_that_would_serve_as_a_key(watch):
    copy = keyless(watch)
    copy.fill(FEW, FEW, NAMED)
    copy.check()

    assert "`key: [id]` would serve" in " ".join(copy._cli("doctor", "--config", copy.path).stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("key", [["id"], ["id", "name"]])
def test_null_in_a_key_is_a_value_like_any_other(watch, engine, key):
    copy = keyless(watch, engine, engine, key=key)
    nulls = [(None, FEW[1][1], "b"), *[(None, FEW[2][1], None), (3, FEW[2][1], None)] * (len(key) - 1)]
    copy.fill([*FEW, *nulls], [*without(FEW, 9), *nulls[1:], *nulls[1:2]], NAMED)

    checked = copy.check()

    assert checked["rows_missing"]["keys"] == [[None, "b"][: len(key)], [9, "a"][: len(key)]]
    mend(copy)
    assert len(held(copy)) == len(FEW) + len(nulls)


@pytest.mark.parametrize("write", ["append", "overwrite"])
@pytest.mark.parametrize(("copied", "found"), [(5, {}), (4, {"rows_missing": 1})])
def test_an_equal_row_that_came_later_does_not_pass_for_one_that_waited(watch, write, copied, found):
    copy = keyless(watch, write=write, watermark=None)
    others = FEW[:5]
    copy.ran(-1)
    copy.fill([*others, *[TWIN] * 3], [*others, *[TWIN] * 3], NAMED)
    copy.check()
    copy.fill([*others, *[TWIN] * 5], [*others, *[TWIN] * 3], NAMED)
    copy.check(hours=1)
    copy.ran(2)
    copy.fill([*others, *[TWIN] * 7], [*others, *[TWIN] * copied], NAMED)

    assert failing(copy.check(hours=3)) == found


def test_a_waiting_delete_under_overwrite_is_not_blamed_on_a_watermark(watch):
    copy = keyless(watch, **FULL_LOAD)
    copy.fill(FEW[1:], FEW, NAMED)

    assert "the next run should delete it" in copy.check()["rows_extra"]["advice"]


@pytest.mark.parametrize(("arrives", "found"), [(False, {"rows_missing": 1}), (True, {})])
def test_an_absent_row_is_sought_again_only_after_a_write(watch, monkeypatch, arrives, found):
    copy = keyless(watch, destination="delta")
    copy.fill(FEW, FEW[1:], NAMED)
    whereabouts = suspects.whereabouts

    def after_the_search(*arguments):
        if arrives:
            copy.fill(FEW, FEW, NAMED)
        return whereabouts(*arguments)

    monkeypatch.setattr(suspects, "whereabouts", after_the_search)
    assert failing(copy.check()) == found


UNSTAMPED = (99, None, "x")


def test_a_second_copy_of_a_row_without_a_watermark_is_a_duplicate(watch):
    copy = keyless(watch)
    copy.fill([*FEW, UNSTAMPED], [*FEW, UNSTAMPED], NAMED)
    copy.check()
    copy.fill([*FEW, UNSTAMPED], [*FEW, UNSTAMPED, UNSTAMPED], NAMED)
    assert failing(copy.check(hours=1)) == {"rows_duplicated": 1}


@pytest.mark.parametrize("history", [[], [(100, None, "deleted at the source")]])
def test_setting_a_watermark_removes_the_old_copy_and_no_other_row(watch, history):
    copy = keyless(watch)
    copy.fill([*FEW, UNSTAMPED], [*FEW, UNSTAMPED, *history], NAMED)
    carry_out(planned(copy), copy.source, copy.destination)
    assert len(held(copy)) == len(FEW) + 2 * len(history)
