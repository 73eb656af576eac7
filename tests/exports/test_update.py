import codecs
import json
import shutil
from datetime import timedelta

import pytest
import yaml

from tests.exports.builders import WAREHOUSE, activity, column, copy_job, export, item, loaded, schedule

ORDERS = activity("orders", write="Upsert", keys=["id"], watermark=column("created"))
CHANGED = activity("orders", write="Upsert", keys=["id", "line"], watermark=column("modified"))


class Project:
    def __init__(self, cli, folder, monkeypatch):
        self.cli, self.monkeypatch = cli, monkeypatch
        self.exports, self.file = folder / "workspace", folder / "copywatch.yaml"
        self.lock = folder / "copywatch.yaml.lock"
        self.holds(sales=copy_job(ORDERS, activity("lines")), stock=copy_job(activity("bins")))
        assert cli("init", self.exports, "--output", self.file).exit_code == 0

    def holds(self, **jobs):
        shutil.rmtree(self.exports, ignore_errors=True)
        for name, content in jobs.items():
            export(self.exports, content, name, logical_id=name[:5], schedules=[schedule()])

    def edit(self, old, new):
        assert old in self.text
        self.file.write_text(self.text.replace(old, new, 1))

    def run(self):
        return self.cli("init", self.exports, "--update", "--output", self.file)

    def update(self):
        """Also proves that a second update changes nothing."""
        outcome = self.run()
        assert outcome.exit_code == 0, outcome.stderr
        once = self.file.read_bytes(), self.lock.read_bytes()
        assert self.run().stdout.startswith("Nothing changed")
        assert (self.file.read_bytes(), self.lock.read_bytes()) == once
        return outcome.stdout

    @property
    def text(self):
        return self.file.read_text(encoding="utf-8")

    @property
    def jobs(self):
        return {job.name: job for job in loaded(self.file, self.monkeypatch).jobs}

    def tables(self, job="sales"):
        return {table.destination.table: table for table in self.jobs[job].tables}


@pytest.fixture
def project(cli, tmp_path, monkeypatch):
    return Project(cli, tmp_path, monkeypatch)


def test_additions_only_add_lines_and_each_comment_stays_above_its_job(project):
    project.edit("version: 1", "version: 1\ndigest: {at: 08:00}   # Before stand-up.")
    before = project.text
    to_warehouse = copy_job(activity("staff"), destination=item("DataWarehouseTable", WAREHOUSE))
    sales = copy_job(ORDERS, activity("lines"), activity("refunds"))
    project.holds(sales=sales, stock=copy_job(activity("bins")), people=to_warehouse)
    said = project.update()
    assert all(word in said for word in ("Added table sales / dbo.refunds", "Added job people", "_SERVER: "))
    remaining = iter(project.text.split("\n"))
    assert all(line in remaining for line in before.split("\n"))
    assert project.text.index("dbo.refunds") < project.text.index("stock.CopyJob")
    assert (list(project.tables()), list(project.tables("people"))) == (
        ["orders", "lines", "refunds"],
        ["staff"],
    )


def test_a_changed_export_is_followed_except_where_it_was_edited_by_hand(project):
    project.edit("key: [id]", "key: [order_no]  # Not id.\n        window: {last: 90d}")
    project.edit("watermark: created", "watermark: created  # Ask sales.")
    project.edit("within: 2h", "within: 9h")
    project.holds(sales_eu=copy_job(CHANGED, activity("lines")), stock=copy_job(activity("bins")))
    said = project.update()
    orders = project.tables("sales_eu")["orders"]
    assert (orders.key, orders.watermark) == (("order_no",), "modified")
    assert (orders.freshness.within, orders.window.last) == (timedelta(hours=9), timedelta(days=90))
    assert "watermark from created to modified" in said
    assert "keeps your `key`" in said
    assert "[order_no]  # Not id." in project.text
    assert "# Ask sales." in project.text


def test_a_removed_setting_leaves_its_comments(project):
    project.edit("watermark: created", "watermark: created  # Ask sales.\n        # Agreed in May.")
    orders = activity("orders", write="Upsert", keys=["id"])
    project.holds(sales=copy_job(orders, activity("lines")), stock=copy_job(activity("bins")))
    project.update()
    assert project.tables()["orders"].watermark is None
    assert project.text.count("# Ask sales.") == project.text.count("# Agreed in May.") == 1


def test_what_is_gone_is_marked_until_it_returns(project):
    before = project.text
    project.holds(sales=copy_job(ORDERS))
    project.update()
    assert "# GONE from the exports: stock\n  - name: stock" in project.text
    assert "# GONE from the exports: sales / dbo.lines\n      - source: dbo.lines" in project.text
    project.holds(sales=copy_job(ORDERS, activity("lines")), stock=copy_job(activity("bins")))
    project.update()
    assert project.text == before


def test_a_note_typed_onto_a_mark_stays(project):
    project.holds(sales=copy_job(ORDERS))
    project.update()
    project.edit("exports: stock", "exports: stock, ask Bob first")
    project.edit("exports: sales / dbo.lines", "exports: sales / dbo.lines  # Keep until May.")
    assert project.update().startswith("Nothing changed")
    project.holds(sales=copy_job(ORDERS, activity("lines")))
    project.update()
    assert [project.text.count(words) for words in ("ask Bob first", "# Keep until May.", "GONE")] == [
        1,
        1,
        1,
    ]


def test_an_unreadable_job_is_not_gone(project):
    before = project.text
    (project.exports / "stock.CopyJob" / "copyjob-content.json").write_text("{")
    assert (project.run().exit_code, project.text) == (2, before)


@pytest.mark.parametrize(
    "dump", [yaml.safe_dump, json.dumps, lambda data: yaml.safe_dump(data, default_flow_style=None, indent=4)]
)
def test_removals_and_new_names_by_hand_hold_in_any_style(project, dump):
    data = yaml.safe_load(project.text)
    del data["connections"]["azuresql"], data["jobs"][1], data["jobs"][0]["tables"][1]
    data["connections"]["erp"] = {"type": "sqlserver", "server": "erp.example.net", "database": "erp"}
    data["connections"]["lakehouse"]["path"] = "lake"
    data["jobs"][0] |= {"source": "erp", "name": "Sales, nightly"}
    project.file.write_text(dump(data))
    sales = copy_job(CHANGED, activity("lines"), activity("refunds"))
    project.holds(sales=sales, stock=copy_job(activity("bins")), people=copy_job(activity("staff")))
    project.update()
    assert {name: job.source for name, job in project.jobs.items()} == {
        "Sales, nightly": "erp",
        "people": "erp",
    }
    tables = project.tables("Sales, nightly")
    assert (list(tables), tables["orders"].watermark) == (["orders", "refunds"], "modified")
    assert "azuresql" not in project.text


def test_a_change_does_not_spread_through_an_anchor(project):
    project.edit("- source: dbo.orders", "- &first\n        source: dbo.orders")
    project.edit("- source: dbo.lines", "- <<: *first\n        source: dbo.lines")
    project.holds(
        sales=copy_job(CHANGED, activity("lines"), activity("refunds")), stock=copy_job(activity("bins"))
    )
    assert "keeps your `watermark`" in project.update()
    assert project.tables()["lines"].watermark == "created"
    assert "<<: *first" in project.text


@pytest.mark.parametrize(
    ("bom", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_a_file_saved_on_windows_stays_so(project, bom, encoding):
    before = "# Größe\n" + project.text
    project.file.write_bytes(bom + before.replace("\n", "\r\n").encode(encoding))
    project.holds(sales=copy_job(CHANGED, activity("lines")), stock=copy_job(activity("bins")))
    project.update()
    after = before.replace("[id]", "[id, line]").replace("created", "modified")
    assert project.file.read_bytes() == bom + after.replace("\n", "\r\n").encode(encoding)


def test_without_a_lock_it_adds_and_marks_but_overwrites_nothing(project):
    project.lock.unlink()
    project.holds(sales=copy_job(CHANGED, activity("lines"), activity("refunds")))
    assert "keeps your `watermark`. The exports give modified" in project.update()
    assert (list(project.tables()), project.tables()["orders"].watermark) == (
        ["orders", "lines", "refunds"],
        "created",
    )
    assert "GONE from the exports: stock" in project.text
    assert "_2" not in project.text


@pytest.mark.parametrize("text", ["jobs: [", "jobs: 3", "- a", "jobs: [{tables: 4}]"])
def test_a_broken_config_is_named_and_left_alone(project, text):
    project.file.write_text(text)
    outcome = project.run()
    assert (outcome.exit_code, project.text) == (2, text)
    assert "copywatch.yaml" in outcome.stderr


BY_HAND = """\
# Ours.
---
connections:
    erp: &db {type: duckdb, path: a.duckdb}  # Shared.
    lake: *db

jobs:
- name: sales   # First.
  source: erp
  destination: lake
  tables:
  - {source: dbo.orders, destination: DBO.Orders}  # Busy.
  # - {source: dbo.old, destination: dbo.old}
  - destination: dbo.lines
    source:
      query: |
        SELECT 1 # one
        FROM lines

# The warehouse's.
- name: stock
  source: erp
  destination: lake
  tables: [{source: dbo.bins, destination: dbo.bins}]  # Small.

# Leave this last.
digest: off"""


def test_a_config_written_by_hand_keeps_its_comments_where_they_were(project):
    project.lock.unlink()
    project.file.write_text(BY_HAND)
    sales = copy_job(ORDERS, activity("lines"), activity("refunds"))
    stock = copy_job(activity("bins"), activity("racks"))
    project.holds(sales=sales, stock=stock, people=copy_job(activity("staff")))
    project.update()
    order = ("Ours", "Shared", "First", "Busy", "dbo.old", "FROM", "refunds", "warehouse's", "racks", "staff")
    places = [project.text.index(word) for word in (*order, "Leave this", "digest: off")]
    assert places == sorted(places), project.text
    assert (project.text.count("# Small."), project.text.count("Copy Job from")) == (1, 0)
    assert project.jobs["sales"].tables[1].source.query == "SELECT 1 # one\nFROM lines\n"
    assert [len(job.tables) for job in project.jobs.values()] == [3, 2, 1]


def test_a_new_namesake_renames_no_job(project):
    export(project.exports, copy_job(activity("staff")), "sales", folder="another", logical_id="other")
    project.update()
    assert {name: len(job.tables) for name, job in project.jobs.items()} == {
        "sales": 2,
        "stock": 1,
        "sales (2)": 1,
    }
