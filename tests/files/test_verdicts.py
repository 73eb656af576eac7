"""Which files never arrived, and when that is known."""

import json

import pytest

from tests.support.files import Blobs, Folder
from tests.support.watched import Watched, numbered, without


@pytest.mark.parametrize("key", [["id"], None])
def test_lost_files_are_named_and_a_newer_one_waits(landing, key):
    landing.table["key"] = key
    for name, ids in {"whole": range(10), "part": range(10, 20), "never": range(20, 30)}.items():
        landing.orders(f"{name}.csv", ids)
    landing.orders("new.csv", range(30, 40), hours=-1)
    landing.arrived(range(17))
    for checked in (landing.check(), landing.check(hours=1)):
        lost = checked["rows_missing"]
        assert (checked.counts, lost["reason"]) == ({"rows_missing": 13}, "left_out")
        assert lost["evidence"]["files"] == ["orders/never.csv", "orders/part.csv"]
        assert "1 file never arrived, and 1 file arrived in part" in lost["summary"]
    incident = checked.incidents[0]["id"]
    plan = " ".join(landing.command("repair", incident, hours=1).stdout.split())
    assert "Copy these files again: orders/never.csv, orders/part.csv." in plan
    assert "SELECT" not in plan
    assert "orders/never.csv" in landing.command("explain", incident, hours=1).stdout
    landing.arrived(range(30))
    assert landing.check(hours=2).counts == {}
    assert landing.standing(hours=2) == "waiting"


@pytest.mark.parametrize("key", [["id"], None])
def test_an_append_of_each_days_file_is_quiet_until_one_is_passed_over(landing, key):
    landing.table |= {"write": "append", "key": key}
    for day in range(3):
        landing.orders(f"{day}.csv", range(day * 10, day * 10 + 10), hours=day * 24 - 5)
        landing.ran(day * 24 - 1)
        landing.arrived(range(day * 10 + 10))
        assert landing.check(hours=day * 24).counts == {}
    landing.orders("back-dated.csv", [99], hours=-100)
    assert landing.check(hours=49)["rows_missing"]["evidence"]["files"] == ["orders/back-dated.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("key", [["id"], None])
def test_a_flood_of_waiting_rows_hides_no_loss(landing, key):
    landing.table["key"] = key
    landing.orders("new.csv", range(30_000), hours=-1)
    landing.orders("old.csv", range(30_000, 60_000))
    landing.arrived([59_999])
    lost = landing.check()["rows_missing"]
    assert (lost["count"], lost["evidence"]["files"]) == (29_999, ["orders/old.csv"])


def test_without_history_a_file_has_the_usual_deadline(landing):
    del landing.config["runs"]
    landing.orders("a.csv", range(5))
    landing.arrived(range(3))
    assert landing.check().counts == {}
    assert landing.check(hours=49)["rows_missing"]["evidence"]["files"] == ["orders/a.csv"]


def test_the_later_file_wins(landing):
    landing.orders("b.csv", range(5), hours=-9, text="old")
    landing.orders("a.csv", range(5))
    landing.orders("c.csv", [1], hours=-1, text="new")
    landing.arrived(range(4), [(4, "old4", "4.50", "2026-01-02")])
    checked = landing.check()
    assert checked.counts == {"values_altered": 1}
    assert checked["values_altered"]["evidence"]["files"] == ["orders/a.csv"]


def test_processed_files_may_go_but_take_no_loss_with_them(landing):
    files = [landing.orders("a.csv", range(5)), landing.orders("b.csv", range(5, 8))]
    landing.arrived(range(5))
    landing.check()
    for file in files:
        file.unlink()
    lost = landing.check(hours=1)["rows_missing"]
    assert (lost["count"], lost["reason"], lost["evidence"]["files"]) == (
        3,
        "gone_at_source",
        ["orders/b.csv"],
    )
    landing.arrived(range(8))
    assert landing.check(hours=2).exit_code == 0


def test_a_pattern_that_never_matched_is_not_ok(landing, cli):
    landing.arrived([1])
    assert landing.check()["check_failed"]["cause"] == "No file matches orders/*."
    assert "No file matches" in cli("doctor", "--config", landing.path).stdout


def test_a_bad_file_is_named_with_its_line_and_the_others_are_judged(landing, webhook):
    landing.config["alerts"] = [{"type": "teams", "url": webhook.url}]
    landing.orders("acme-a.csv", range(5))
    landing.put("orders/acme-b.csv", 'id,name,amount,day\n7,"x\ny",1,2026-01-02\n\n8,secret\n')
    landing.arrived(range(4))
    checked = landing.check()
    assert checked["rows_missing"]["count"] == 1
    assert checked["check_failed"]["evidence"]["detail"] == "orders/acme-b.csv: line 5 has 2 fields, not 4"
    cards = json.dumps(webhook.posts, default=str)
    assert ("missing" in cards, "acme" in cards, "secret" in cards) == (True, False, False)
    landing.arrived(range(5))
    assert landing.check(hours=1).status == "unknown"
    assert landing.standing(hours=1) == "unknown"


@pytest.mark.parametrize("key", [["id"], None])
def test_an_appending_job_owes_no_second_copy_of_a_file_that_stays(landing, key):
    landing.table |= {"write": "append", "key": key}
    landing.orders("a.csv", range(10))
    landing.arrived(range(10))
    landing.check()
    landing.ran(22)
    assert landing.check(hours=24).counts == {}


def test_an_appending_job_owes_a_copy_of_a_file_that_was_replaced(landing):
    landing.table["write"] = "append"
    landing.orders("a.csv", range(10))
    landing.arrived(range(10))
    landing.check()
    landing.orders("a.csv", range(10), hours=19)
    assert landing.check(hours=20).counts == {}
    landing.ran(22)
    assert landing.check(hours=24).counts == {"rows_missing": 10}


def test_the_keys_file_holds_the_lost_rows_of_a_file(landing, tmp_path):
    landing.table["key"] = None
    landing.orders("a.csv", [1, 2, 2, 2])
    landing.arrived([1, 2])
    landing.command("repair", landing.check().incidents[0]["id"], "--keys", tmp_path / "lost.csv")
    lines = (tmp_path / "lost.csv").read_text().splitlines()
    assert lines == ["id,name,amount,day", *["2,n2,2.5,2026-01-02"] * 2]


def test_a_bad_file_at_the_destination_stops_no_other_and_proves_no_loss(tmp_path, cli, engines):
    copy = Watched(tmp_path, cli, engines("delta"), Folder(tmp_path))
    copy.table |= {"destination": {"files": "out"}, "watermark": None}
    copy.source.write("src", {"id": "bigint", "name": "text"}, [(1, "a"), (2, "b"), (3, "c")])
    copy.destination.put("out/good.csv", b"id,name\n1,a\n2,wrong\n")
    copy.destination.put("out/bad.csv", b'id,name\n3,"c\n')
    copy.check()
    checked = copy.check(hours=49)
    assert checked.counts == {"values_altered": 1, "check_failed": None}
    assert checked["check_failed"]["evidence"]["files"] == ["out/bad.csv"]
    assert "1 row is in none of" in checked["check_failed"]["summary"]
    (copy.destination.path / "out/bad.csv").unlink()
    assert copy.check(hours=50).counts == {"values_altered": 1, "rows_missing": 1}


def test_binary_files_are_compared_by_path_and_size(landing):
    landing.job["destination"], landing.table["key"] = "from", None
    landing.table |= {side: {"files": side, "format": "binary"} for side in ("source", "destination")}
    for name, copy in {"a.pdf": b"123", "x/cut.pdf": b"1", "x/_lost.pdf": None, "_SUCCESS": None}.items():
        landing.put(f"source/{name}", b"123")
        if copy:
            landing.put(f"destination/{name}", copy)
    checked = landing.check()
    assert checked.counts == {"rows_missing": 1, "values_altered": 1}
    assert checked["rows_missing"]["evidence"]["files"] == ["source/x/_lost.pdf"]


def test_freshness_of_files_goes_by_their_time(landing):
    landing.job |= {"destination": "from", "source": None}
    landing.table |= {"source": None, "destination": {"files": "orders"}, "freshness": "6h"}
    landing.orders("a.csv", [1])
    assert landing.check().counts == {}
    assert "freshness_broken" in landing.check(hours=2).counts


def test_a_destination_without_files_lacks_every_row(tmp_path, cli, engines):
    copy = Watched(tmp_path, cli, engines("delta"), Folder(tmp_path))
    copy.table["destination"] = {"files": "out/*.csv"}
    copy.source.write("src", {"id": "bigint", "changed": "timestamp"}, numbered(3))
    copy.check()
    assert copy.check(hours=49).counts == {"rows_missing": 3}
    assert "files, which have no DDL" in cli("ddl", "--config", copy.path).stdout


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_files_on_azurite_are_compared(tmp_path, cli, azurite, form):
    blobs, columns = Blobs(azurite), {"id": "bigint", "changed": "timestamp"}
    copy = Watched(tmp_path, cli, blobs, blobs)
    copy.table |= {"source": {"files": "in [1]/*"}, "destination": {"files": "out"}}
    blobs.write("in [1]", columns, numbered(50), form=form)
    blobs.write("out", columns, without(numbered(50), 7))
    assert copy.check()["rows_missing"]["evidence"]["files"] == [f"in [1]/part-0.{form}"]
    copy.config["connections"]["from"]["storage_options"] = blobs.connection["storage_options"] | {
        "account_key": "c2VjcmV0"
    }
    assert copy.check(hours=1)["check_failed"]["cause"] == "The sign-in was refused."
