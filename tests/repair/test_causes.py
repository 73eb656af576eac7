"""Troubles that take more than a back-fill: the plan is carried out, and the incident closes."""

from datetime import timedelta

import pytest

from tests.support.engines import ENGINES
from tests.support.repairs import carry_out, execute, held, load, mend, planned, statements
from tests.support.watched import COLUMNS, NOW, at, numbered, without

pytestmark = pytest.mark.slow

real = pytest.mark.parametrize("destination", ["postgres", "duckdb", "delta"])


@real
def test_a_slow_transaction_is_mended_while_the_source_keeps_changing(watch, destination):
    copy = watch("postgres", destination)
    copy.fill(numbered(30), without(numbered(30), 7, 8, 9, 15, 16))
    keys = iter(range(100, 200))
    mend(copy, meanwhile=lambda step: load(copy.source, "src", [(next(keys), at(500))]))
    assert len(held(copy)) == 30


@pytest.mark.parametrize(("destination", "write"), [("postgres", "append"), ("duckdb", "merge")])
def test_a_coarse_watermark_gets_its_digits_back_and_the_table_a_reload(watch, destination, write):
    copy = watch("postgres", destination)
    copy.table["write"] = write
    rows = [(n, at(n + 0.123456)) for n in range(1, 20)]
    kept = [(n, at(n + 0.123)) for n in range(1, 20) if n != 7]
    copy.fill(rows, kept, COLUMNS, {"id": "bigint", "changed": "timestamp(3)"})

    def fabric(step):
        if step["text"].startswith("The steps from here"):
            assert copy.check().counts == {"watermark_precision": None}
        if step["text"].startswith("Run job"):
            if write == "merge":
                execute(copy.destination, "DELETE FROM dst")
            load(copy.destination, "dst", rows)

    mend(copy, meanwhile=fabric)
    assert held(copy) == sorted(rows, key=repr)


@real
def test_a_column_that_is_running_out_is_widened_on_both_sides(watch, destination):
    copy = watch("postgres", destination)
    ages = [step / 10 for step in range(600, -1, -1)]
    now = NOW.replace(tzinfo=None)
    rows = [(key, now - timedelta(age), int(2**31 - (21 + age) * 10**6)) for key, age in enumerate(ages)]
    copy.fill(rows, rows, COLUMNS | {"n": "int"})
    plan = mend(copy)
    assert [step["connection"] for step in plan["steps"] if step["sql"]] == ["to", "from"]


@real
def test_a_column_added_under_a_mapping_is_added_and_filled(watch, destination):
    copy = watch("postgres", destination)
    copy.table["columns"] = {"id": "id", "changed": "changed"}
    copy.fill(numbered(3), numbered(3))
    copy.check()
    copy.source.execute("ALTER TABLE src ADD COLUMN tier TEXT DEFAULT 'gold'")

    def fabric(step):
        if "`columns` in the config" in step["text"]:
            copy.table["columns"]["tier"] = "tier"

    carry_out(planned(copy, hours=1), copy.source, copy.destination, fabric)
    mend(copy, hours=2)
    assert held(copy, "tier") == [("gold",)] * 3


@pytest.mark.parametrize("write", ["merge", "append"])
def test_text_that_was_cut_is_copied_again_into_a_longer_column(watch, write):
    copy = watch("postgres", "postgres")
    copy.table["write"] = write
    rows = [(n, at(n), "x" * 3000 * n) for n in range(1, 5)]
    cut = [(*row[:2], row[2][:8000]) for row in rows]
    copy.fill(rows, cut, COLUMNS | {"body": "text"}, COLUMNS | {"body": "varchar(8000)"})
    mend(copy, "--values")
    assert held(copy) == rows


def test_a_failed_run_closes_with_the_run_that_the_plan_asks_for(watch):
    copy = watch()
    copy.fill(numbered(3), numbered(3))
    copy.ran(-3, retries=1)
    copy.ran(-2, "failed", table="dst")
    plan = mend(
        copy, meanwhile=lambda step: step["text"].startswith("Run job") and copy.ran(0.1, table="dst")
    )
    assert not statements(plan)


def test_a_stopped_job_closes_with_the_run_that_the_plan_asks_for(watch):
    copy = watch("postgres", "postgres")
    copy.table["freshness"] = "4h"
    copy.fill(numbered(3), numbered(3))
    copy.check()
    load(copy.source, "src", numbered(1, 4))

    def fabric(step):
        if step["text"].startswith("Run job"):
            load(copy.destination, "dst", numbered(1, 4))

    assert not statements(mend(copy, hours=9, meanwhile=fabric))


def test_rows_that_are_hidden_on_both_sides_get_no_back_fill(watch):
    copy = watch()
    copy.fill(numbered(3), numbered(3))
    copy.check()
    copy.fill([], [])
    assert not statements(mend(copy, hours=1, meanwhile=lambda step: copy.fill(numbered(3), numbered(3))))


@pytest.mark.parametrize("destination", ENGINES)
@pytest.mark.parametrize(
    ("write", "kind", "ending"), [("merge", "bigint", ""), ("append", "decimal(9,2)", ".50")]
)
def test_a_number_kept_as_text_is_still_ordered_as_a_number(watch, destination, write, kind, ending):
    copy = watch("postgres", destination)
    copy.table["write"] = write
    rows = [(1, "10"), (2, "5"), (3, "7"), (4, "100")]
    copied = [(1, "9"), (3, "80"), (4, "100")]
    rows, copied = ([(key, text + ending) for key, text in each] for each in (rows, copied))
    copy.fill(rows, copied, {"id": "int", "changed": kind}, {"id": "int", "changed": "text"})
    mend(copy)
    assert set(held(copy)) == {*rows, *copied[: write == "append"]}


def test_a_flag_in_the_key_is_found_however_the_destination_spells_it(watch):
    copy = watch("postgres", "postgres")
    copy.table["key"] = ["id", "active"]
    rows = [(1, at(1), "True"), (1, at(2), "False"), (2, at(3), "True")]
    copy.fill(rows, [*rows, *rows[:2]], COLUMNS | {"active": "bool"}, COLUMNS | {"active": "text"})
    mend(copy)
    assert held(copy) == rows
