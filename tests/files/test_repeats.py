"""A key that several Parquet files hold counts once, whatever their footers state."""

import io

import pyarrow as pa
import pytest
from pyarrow import parquet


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
