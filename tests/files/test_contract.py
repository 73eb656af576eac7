"""Files are held to the engine contract, and to a plain set difference, in a folder and on Azurite."""

import random
from contextlib import closing

import pytest

from tests.checks.rows.test_against_sets import KEYS, assert_set_difference, random_copy
from tests.engines import conftest as engine_fixtures
from tests.engines import test_contract as contract
from tests.support.files import Blobs, Folder
from tests.support.watched import Watched

open_table = engine_fixtures.read
test_digests = contract.test_digests_sum_up_the_rows_of_each_bucket
test_lookup = contract.test_a_lookup_returns_exactly_the_composite_keys_asked_for
test_versions = contract.test_versions_hash_the_newest_row_of_a_key_and_count_the_surplus
test_slices = contract.test_slices_part_the_table
test_measures = contract.test_measures_come_from_one_query
test_empty = contract.test_an_empty_table_has_no_buckets
test_column_names = contract.test_any_column_name_stays_a_name
test_stream = contract.test_a_stream_that_is_left_early_frees_the_connection


@pytest.fixture(params=["folder", pytest.param("blobs", marks=pytest.mark.slow)])
def engine(request, tmp_path):
    made = Folder(tmp_path) if request.param == "folder" else Blobs(request.getfixturevalue("azurite"))
    with closing(made):
        yield made


@pytest.fixture
def read(open_table):
    return lambda engine, table="t": open_table(engine, {"files": table})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_findings_equal_a_set_difference(tmp_path, cli, engine, seed):
    rng = random.Random(f"{engine.name} {seed}")
    (columns, new_key), append = rng.choice(list(KEYS.values())), rng.random() < 0.3
    source, copied = random_copy(rng, new_key, append)
    copy = Watched(tmp_path, cli, engine, engine)
    copy.table |= {"source": {"files": "src"}, "destination": {"files": "dst"}, "key": list(columns)}
    copy.table["write"] = "append" if append else "merge"
    forms = [("parquet", "parquet"), ("csv", "parquet"), ("parquet", "csv")][seed % 3]
    for table, rows, form in zip(("src", "dst"), (source, copied), forms, strict=True):
        engine.write(table, columns | {"changed": "timestamp"}, rows, form=form)

    assert_set_difference(copy.check(), source, copied, append)
