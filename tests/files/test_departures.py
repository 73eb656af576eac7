"""What became of the rows of a file that has gone."""

import pytest

from tests.files.test_landing import pages, plan, rows

LARGE = range(10, 10_010)


def move_away(landing, ids, arrived=None):
    """A file waits, and a green run moves it away."""
    path = landing.orders("2.csv", ids, hours=1)
    landing.check(hours=2)
    landing.ran(3)
    path.unlink()
    if arrived is not None:
        landing.arrived(arrived)
    return landing.check(hours=4)


@pytest.mark.parametrize("skipped", [range(0), range(11, 14), range(5_010, 10_010), LARGE], ids=len)
@pytest.mark.parametrize("key", [["id"], None])
def test_a_large_files_lost_rows_are_counted(landing, loaded, key, skipped):
    loaded(key=key).unlink()
    checked = move_away(landing, LARGE, [n for n in range(10_010) if n not in skipped])
    assert pages(checked) == ({"rows_missing": len(skipped)} if skipped else {})
    landing.arrived(range(10_010))
    assert landing.standing(hours=5) == "whole"


def test_restoring_the_named_rows_alone_leaves_the_rest_lost(landing, loaded, tmp_path):
    loaded().unlink()
    (incident,) = move_away(landing, LARGE, range(5_010)).incidents
    landing.command("repair", incident["id"], "--keys", tmp_path / "keys.csv", hours=4)
    named = [
        int(word) for word in (tmp_path / "keys.csv").read_text().replace(",", " ").split() if word.isdigit()
    ]
    landing.arrived([*range(5_010), *named])
    assert pages(landing.check(hours=5)) == {"rows_missing": 5_000 - len(named)}
    landing.arrived(range(10_010))
    assert landing.standing(hours=6) == "whole"


def test_the_next_files_rows_do_not_pass_for_the_lost_ones(landing, loaded):
    loaded().unlink()
    move_away(landing, LARGE, [n for n in range(10_010) if n not in (11, 12, 13)])
    landing.orders("3.csv", range(20_000, 20_003), hours=5)
    landing.ran(6)
    landing.arrived([*(n for n in range(10_010) if n not in (11, 12, 13)), *range(20_000, 20_003)])
    assert pages(landing.check(hours=7)) == {"rows_missing": 3}


def test_the_destinations_retention_is_not_blamed_on_a_large_file(landing, loaded):
    loaded().unlink()
    assert pages(move_away(landing, LARGE, range(2, 10_010))) == {}


@pytest.mark.parametrize("sizes", [[30_000, 100], [1] * 1_050], ids=["behind a large one", "too many"])
def test_every_waiting_file_is_counted(landing, loaded, sizes):
    loaded().unlink()
    paths, end = [], 10
    for number, size in enumerate(sizes):
        paths.append(
            landing.orders(f"n{number}.csv", range(end, end := end + size), hours=1 + number / 9_999)
        )
    landing.check(hours=2)
    landing.ran(3)
    for path in paths:
        path.unlink()
    landing.arrived(range(end - 100))
    assert pages(landing.check(hours=4)) == {"rows_missing": 100}


@pytest.mark.parametrize("fate", ["corrected", "moved"])
@pytest.mark.parametrize("run", ["began before it came", "failed", "no history"])
def test_a_file_that_no_run_could_load_waits_once_it_is_moved(landing, loaded, fate, run):
    if run == "no history":
        del landing.config["runs"]
    loaded().unlink()
    path = landing.orders("2.csv", range(10, 15), hours=1)
    landing.check(hours=1.1)
    if run == "failed":
        landing.ran(1.2, "failed")
    else:
        landing.ran(0.9, ended_at="2026-03-10T01:30:00+00:00")
    if fate == "corrected":
        landing.orders("2.csv", range(20, 25), hours=2)
        landing.ran(3)
        landing.arrived([*range(10), *range(20, 25)])
    else:
        path.unlink()
    standings = [landing.standing(hours=hours) for hours in (4, 53)]
    assert standings == (["whole", "whole"] if fate == "corrected" else ["waiting", "lost"])


@pytest.mark.parametrize("when", ["while it waits", "after the loss"])
@pytest.mark.parametrize(
    "edit", [{"key": ["id", "name"]}, {"key": None}, {"ignore_columns": ["day"]}], ids=str
)
def test_an_edit_of_the_config_forgets_no_file(landing, loaded, edit, when):
    loaded().unlink()
    path = landing.orders("2.csv", range(10, 15), hours=1)
    landing.check(hours=2)
    landing.ran(3)
    path.unlink()
    if when == "after the loss":
        landing.check(hours=4)
    landing.table |= edit
    assert [pages(landing.check(hours=hours)) for hours in (5, 6)] == [{"rows_missing": 5}] * 2


def test_a_mistyped_pattern_is_no_emptied_folder(landing, loaded):
    loaded()
    landing.table["source"] = {"files": "ordres/*"}
    assert "check_failed" in pages(landing.check(hours=1))


@pytest.mark.parametrize("ids", [range(10, 20), LARGE], ids=len)
def test_under_overwrite_the_next_load_mends_and_the_next_file_does_not(landing, loaded, ids):
    loaded(write="overwrite").unlink()
    move_away(landing, ids)
    landing.orders("3.csv", range(20_000, 20_010), hours=5)
    assert pages(landing.check(hours=6)) == {"rows_missing": len(ids)}
    landing.ran(7)
    landing.arrived(range(20_000, 20_010))
    assert pages(landing.check(hours=8)) == {}


def test_a_destination_that_is_emptied_with_the_folder_can_be_restored(landing, loaded):
    loaded().unlink()
    landing.arrived([])
    assert "from a backup" in plan(landing, 1)
    landing.arrived(range(10))
    assert pages(landing.check(hours=2)) == {}


@pytest.mark.parametrize(("lasting", "later"), [((), {}), (("--for", "1d"), {"rows_missing": 10_000})])
def test_accept_takes_the_counted_rows_for_as_long_as_the_named(landing, loaded, lasting, later):
    loaded().unlink()
    landing.command("accept", move_away(landing, LARGE).incidents[0]["id"], *lasting, hours=4)
    assert [pages(landing.check(hours=hours)) for hours in (5, 40)] == [{}, later]


@pytest.mark.parametrize("saved_at", [1, 5])
def test_a_file_that_is_put_back_is_counted_once(landing, loaded, saved_at):
    loaded().unlink()
    move_away(landing, LARGE)
    path = landing.orders("2.csv", LARGE, hours=saved_at)
    assert pages(landing.check(hours=6)) == {"rows_missing": 10_000}
    landing.ran(7)
    path.unlink()
    assert pages(landing.check(hours=8)) == {"rows_missing": 10_000}


@pytest.mark.parametrize(("copy", "found"), [(b"12345", {}), (b"12", {"values_altered": 1})])
def test_a_moved_binary_file_is_held_against_its_size(landing, copy, found):
    landing.job["destination"], landing.table["key"] = "from", None
    landing.table |= {side: {"files": side, "format": "binary"} for side in ("source", "destination")}
    landing.put("destination/a.pdf", b"1")
    path = landing.put("source/b.pdf", b"12345", 1)
    landing.ran(0.5)
    landing.check(hours=2)
    landing.ran(3)
    path.unlink()
    landing.put("destination/b.pdf", copy, 3)
    assert pages(landing.check(hours=4)) == found


def test_equal_rows_in_two_appended_files_are_not_missed(landing, loaded):
    loaded(write="append", key=None).unlink()
    first, second = range(10, 3_010), range(2_910, 6_010)
    paths = [landing.orders("a.csv", first, hours=1), landing.orders("b.csv", second, hours=1.1)]
    landing.check(hours=2)
    landing.ran(3)
    landing.arrived([*range(10), *first, *second])
    for path in paths:
        path.unlink()
    assert pages(landing.check(hours=4)) == {}


def test_a_file_that_no_look_saw_may_set_values_back(landing, loaded):
    loaded().unlink()
    path = landing.orders("2.csv", range(10), hours=1, text="new")
    landing.check(hours=2)
    landing.ran(3)
    path.unlink()
    landing.arrived([*range(10), 99])
    assert pages(landing.check(hours=4)) == {}


@pytest.mark.parametrize(("taken", "found"), [(10, {}), (6, {"rows_stale": 4})])
def test_a_moved_file_of_appended_updates_is_lost_until_each_key_gains_a_copy(landing, loaded, taken, found):
    loaded(write="append").unlink()
    path = landing.orders("2.csv", range(10), hours=1, text="new")
    landing.check(hours=2)
    landing.ran(3)
    path.unlink()
    landing.arrived(range(10), rows(range(taken), "new"))
    assert [pages(landing.check(hours=hours)) for hours in (4, 5)] == [found, found]
    landing.orders("2.csv", range(10), hours=6, text="new")
    assert pages(landing.check(hours=7)) == found
    landing.arrived(range(10), rows(range(10), "new"))
    assert landing.standing(hours=8) == "whole"
