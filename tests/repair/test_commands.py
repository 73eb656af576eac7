import csv
import getpass
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from copywatch.demo.copy_job import CONFIG, CopyJob
from tests.support.engines import ENGINES, Delta, DuckDb
from tests.support.repairs import carry_out, execute, mend, planned, selects, words
from tests.support.watched import COLUMNS, NOW, at, numbered, without


def incident_of(copy, *arguments, hours=0):
    return copy.check(*arguments, hours=hours).incidents[0]["id"]


def stored(copy):
    with closing(sqlite3.connect(copy.path.with_name("copywatch.db"))) as db:
        return list(db.iterdump())


@pytest.fixture
def lossy(watch):
    copy = watch()
    copy.fill(numbered(9), without(numbered(9), 3, 4))
    return copy


@pytest.mark.parametrize("loss", ["back-fill", "outgrown column"])
@pytest.mark.slow
def test_the_losses_of_the_demo_are_mended(tmp_path, cli, loss):
    source, lake, job = DuckDb(tmp_path), Delta(tmp_path), CopyJob(tmp_path, NOW)
    source.path = tmp_path / "crm.duckdb"
    (tmp_path / "c.yaml").write_text(CONFIG)

    def command(*arguments):
        job.now += timedelta(hours=1)
        return cli(
            *arguments, "--config", tmp_path / "c.yaml", "--now", job.now.isoformat(), "--format", "json"
        ).json

    job.add_customers(500)
    job.run()
    command("check")
    job.add_customers(300, age=timedelta(weeks=3) if loss == "back-fill" else timedelta())
    if loss == "outgrown column":
        job.on_source("ALTER TABLE customer ALTER points TYPE BIGINT")
        job.on_source("UPDATE customer SET points = 3000000000 WHERE customer_id IN (600, 700)")
    job.run()
    (incident,) = command("check")["incidents"]
    carry_out(command("repair", incident["id"]), source, lake)
    assert command("check", "--values")["incidents"] == []


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.slow
def test_the_sql_of_explain_shows_the_loss_on_both_sides(watch, name):
    copy = watch(name, name)
    copy.fill(numbered(90), without(numbered(90), *range(10, 70, 2)))
    text = copy.command("explain", incident_of(copy)).stdout
    rows = [
        execute(side, sql)
        for side, sql in zip([copy.source, copy.destination] * 2, selects(text), strict=True)
    ]
    assert (len(rows[0]), rows[1], rows[2][0][0] - rows[3][0][0]) == (20, [], 30)
    assert "By watermark:" in text
    assert "By id:" in text


def test_explain_has_one_timeline_and_works_with_the_databases_gone(lossy):
    lossy.ran(-3)
    lossy.ran(-2, rows_read=0, rows_written=0)
    incident = incident_of(lossy)
    lossy.command("ack", incident, hours=1)
    lossy.source.path.unlink()
    outcome = lossy.command("explain", incident[:5], hours=2)
    order = [
        "behind the watermark",
        "Run r-2 succeeded: read 0",
        "Failing: 2 rows",
        f"Acknowledged by {getpass.getuser()}.",
        "cannot be read",
    ]
    places = [outcome.stdout.index(text) for text in order]
    assert (outcome.exit_code, places) == (0, sorted(places))
    assert execute(lossy.destination, selects(outcome.stdout)[1]) == []


def test_explain_tells_a_proof_by_waiting(watch):
    copy = watch()
    copy.fill(numbered(9), numbered(6))
    copy.check()
    assert (
        "Overdue. The difference was first seen"
        in copy.command("explain", incident_of(copy, hours=50), hours=50).stdout
    )


def test_a_resolved_incident_is_explained_and_needs_no_repair(lossy):
    incident = mend(lossy)["incident"]
    assert "Recovered." in lossy.command("explain", incident, hours=1).stdout
    plan = lossy.command("repair", incident, "--format", "json", hours=1).json
    assert (plan["steps"], plan["summary"][1]) == ([], "Nothing is lost now.")


def test_the_plan_is_for_what_is_lost_now(lossy):
    incident = incident_of(lossy)
    lossy.destination.write("dst", COLUMNS, without(numbered(9), 7))
    assert '"id" IN (7)' in lossy.command("repair", incident).stdout


def test_the_text_holds_the_very_statements_of_the_json_and_nothing_is_stored(lossy):
    plan = planned(lossy)
    before = stored(lossy)
    text = lossy.command("repair", plan["incident"], hours=1).stdout
    lossy.command("explain", plan["incident"], hours=1)
    assert all(f"\n{sql}\n" in text for step in plan["steps"] for sql in step["sql"])
    assert stored(lossy) == before


def test_rows_are_never_mended_from_memory(lossy, tmp_path):
    incident = incident_of(lossy)
    lossy.source.path.unlink()
    outcome = lossy.command("repair", incident, "--keys", tmp_path / "keys.csv")
    assert (outcome.exit_code, "MERGE" in outcome.stdout) == (3, False)
    assert not (tmp_path / "keys.csv").exists()


def test_a_dead_connection_gets_a_short_plan(lossy):
    lossy.source.path.unlink()
    plan = planned(lossy)
    assert [step["command"].split()[1] for step in plan["steps"]] == ["doctor", "check"]
    assert "cannot be read" in lossy.command("explain", plan["incident"]).stdout


def test_a_failed_run_is_run_again_and_not_reset(watch, tmp_path):
    copy = watch()
    copy.fill(numbered(3), numbered(3))
    copy.ran(-2, retries=2)
    copy.ran(-1, "failed", error_code="SqlFailedToConnect")
    plan = planned(copy)
    assert "do not reset" in words(plan)
    timeline = copy.command("explain", plan["incident"]).stdout.partition("TIMELINE")[2]
    timeline, _, commands = timeline.partition("NEXT")
    assert f"copywatch repair {plan['incident']} --config {copy.path}" in commands
    assert (timeline.count("after 2 retries"), timeline.count("failed")) == (1, 1)
    assert copy.command("repair", plan["incident"], "--keys", tmp_path / "k.csv").exit_code == 2


def test_every_key_is_written_beyond_what_a_check_remembers(watch, tmp_path):
    copy = watch()
    for engine, table, rows in ((copy.source, "src", "true"), (copy.destination, "dst", "id % 10 = 0")):
        engine.execute(
            f"CREATE TABLE {table} AS FROM (SELECT range AS id, TIMESTAMP '2026-03-01' + to_seconds(range) "
            f"AS changed FROM range(-15000, 15001)) WHERE {rows}"
        )
    outcome = copy.command("repair", incident_of(copy), "--keys", tmp_path / "keys.csv")
    header, *keys = (tmp_path / "keys.csv").read_text().split()
    assert (header, sorted(map(int, keys))) == ("id", [n for n in range(-15000, 15001) if n % 10])
    assert '"id" >= -14999 AND "id" <= 14999' in outcome.stdout


def test_keys_are_safe_in_a_spreadsheet_and_listed_once(watch, tmp_path):
    copy = watch()
    copy.table["key"] = ["=id"]
    keys = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "a;=b", "-1.5", "é,\n"]
    rows = [(key, at(1)) for key in keys]
    copies = [("z", at(9)), *[("-a", at(0))] * 2]
    copy.fill([*rows, ("z", at(9))], copies, {"=id": "text", "changed": "timestamp"})
    copy.command("repair", incident_of(copy), "--keys", tmp_path / "keys.csv")
    with (tmp_path / "keys.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *cells = (cell for (cell,) in csv.reader(file))
    assert (header, sorted(cells)) == ("'=id", sorted([*("'" + key for key in keys[:6]), *keys[6:]]))


def test_the_keys_file_overwrites_nothing_and_is_never_left_half_written(lossy, tmp_path, monkeypatch):
    incident, folder = incident_of(lossy), tmp_path / "out"
    assert "no folder" in lossy.command("repair", incident, "--keys", folder / "keys.csv").stderr
    folder.mkdir()
    (folder / "mine.csv").write_text("mine")
    assert "already exists" in lossy.command("repair", incident, "--keys", folder / "mine.csv").stderr

    def full(file, **_):
        file.write("id")
        file.flush()
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(csv, "writer", full)
    assert lossy.command("repair", incident, "--keys", folder / "keys.csv").exit_code == 2
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("mine.csv", "mine")]


def test_before_any_loss_the_keys_are_those_with_an_odd_watermark(watch, tmp_path):
    copy = watch()
    copy.fill([*numbered(3), (8, None), (9, at(10**9))], [*numbered(3), (8, None)])
    copy.command("repair", incident_of(copy), "--keys", tmp_path / "keys.csv")
    assert sorted((tmp_path / "keys.csv").read_text().split()) == ["8", "9", "id"]


def test_a_long_timeline_stays_short_and_shows_mutes_and_schema_changes(lossy):
    lossy.check()
    for hour in range(1, 120):
        lossy.ran(hour, retries=int(hour > 20 and hour % 2))
    lossy.source.execute("ALTER TABLE src ALTER id TYPE INTEGER")
    incident = incident_of(lossy, hours=121)
    lossy.command("mute", "--job", "job", "--until", "2026-03-20", "--reason", "migration", hours=121)
    timeline = lossy.command("explain", incident, hours=122).stdout.partition("TIMELINE")[2]
    assert [word for word in ("more runs", "left out", "Schema", "migration") if word not in timeline] == []
    assert timeline.count("Run r") < 30
