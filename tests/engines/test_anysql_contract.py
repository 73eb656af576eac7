"""The engine contract and the set difference, through `type: sql`."""

import pytest

from tests.checks.rows import test_against_sets as against_sets
from tests.engines.test_contract import *  # noqa: F403
from tests.support.anysql import THROUGH_SQL

NEED_SCHEMAS = ("test_any_table_name_stays_a_name", "test_a_table_is_found_in_another_letter_case")


@pytest.fixture(params=THROUGH_SQL)
def engine(request, engines):
    if request.param == "sql-sqlite" and request.node.name.startswith(NEED_SCHEMAS):
        pytest.skip("SQLite has no schemas")
    return engines(request.param)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", THROUGH_SQL)
def test_findings_equal_a_set_difference(watch, monkeypatch, name, seed):
    sides = [(name, "delta"), (name, name), ("duckdb", name)][seed % 3]
    seed += 8 * THROUGH_SQL.index(name)
    against_sets.test_findings_equal_a_set_difference(lambda *_: watch(*sides), monkeypatch, seed)
