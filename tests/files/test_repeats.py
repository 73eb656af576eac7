"""A key that several Parquet files hold counts once, whatever their footers state."""

import io
from contextlib import closing
from datetime import timedelta

import pyarrow as pa
import pytest
from pyarrow import parquet

from checks.columns import Column, ColumnType, Family
from checks.tables import Field, Form, Measure
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.files.extremes import FileQueries


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ([1, 2, 3], [4, 5], {}),
        ([1, 2, 3], [3, 4], {}),
        ([1, 9, 2], [8, 9], {"row_group_size": 1}),
        ([1, 2, 3], [3, 4], {"write_statistics": False}),
        ([1, 2, 3], [3, 4], {"write_statistics": ["name"]}),
        ([1, None], [3, None], {}),
    ],
)
def test_a_key_in_two_files_is_one_row(landing, first, second, options):
    landing.table["key"] = ["id"]
    for number, (name, ids) in enumerate({"id": first, "ID": second}.items()):
        content = io.BytesIO()
        parquet.write_table(pa.table({name: ids, "name": [f"n{n}" for n in ids]}), content, **options)
        landing.put(f"orders/{number}.parquet", content.getvalue())
    landing.arrived({*first, *second} - {1, None}, [(None, "nNone", None, None)] * (None in first))
    assert landing.check().counts == {"rows_missing": 1}


def test_a_keys_extremes_are_its_rows_own_whatever_a_footer_states():
    rows = "(SELECT range AS id FROM range(3, 10)) AS numbers"
    session = DuckDbSession("db", timedelta(minutes=1))
    key = Field(Column("id", ColumnType(Family.INTEGER, "bigint", bits=64)), Form.INTEGER)
    asked = [Measure("min", key), Measure("nth", key, place=1), Measure("max", key)]
    statement = FileQueries(DuckDbDialect(), rows, None).measure(asked, ())
    with closing(session):
        answers = [statement.within(session, *stated) for stated in ((3, 9), (0, 9), (3, 12), (0, 12))]
    assert answers == [[(3, None, 9)]] * 4
