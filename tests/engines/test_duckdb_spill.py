from contextlib import closing
from datetime import timedelta

import pytest

from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.failures import TooLarge


def test_in_azure_the_spill_is_capped_and_outgrowing_it_is_named(monkeypatch):
    monkeypatch.setenv("WEBSITE_SITE_NAME", "app")
    monkeypatch.setattr("copywatch.engines.duckdb.session._SPILL_IN_AZURE", "1MB")
    with closing(DuckDbSession("db", timedelta(minutes=1))) as session:
        session.fetch("SET memory_limit = '10MB'; SET threads = 1")
        with pytest.raises(TooLarge):
            session.fetch("CREATE TABLE t AS SELECT hash(range) FROM range(3000000)")
        monkeypatch.delenv("WEBSITE_SITE_NAME")
    with closing(DuckDbSession("db", timedelta(minutes=1))) as session:
        session.fetch("SET memory_limit = '10MB'; SET threads = 1")
        assert session.fetch("CREATE TABLE t AS SELECT hash(range) FROM range(3000000)") == [(3_000_000,)]


def test_a_trial_with_little_memory_leaves_no_table_and_no_limit_behind():
    table = "CREATE TABLE t AS SELECT hash(range) FROM range(3000000)"
    with closing(DuckDbSession("db", timedelta(minutes=1), memory_limit="20MB")) as session:
        assert not session.fits_in(10_000_000, table)
        assert session.fetch(table) == [(3_000_000,)]
