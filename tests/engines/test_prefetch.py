from contextlib import closing
from unittest.mock import patch

import psycopg
import pytest

from checks.findings import Unreadable
from copywatch.config.model import Config
from copywatch.engines.pool import ReaderPool


@pytest.mark.parametrize("name", ["postgres", "sqlserver"])
def test_many_tables_are_described_at_once_as_each_would_be_alone(engines, read, name):
    server = engines(name)
    for number in range(3):
        server.write(f"t{number}", {f"k{number}": "int", "v": "text"}, [], key=[f"k{number}"])
    tables = [{"destination": table} for table in ("t0", "T1", "t2", "absent")]
    config = Config.model_validate(
        {
            "connections": {"db": server.connection},
            "jobs": [{"name": "j", "destination": "db", "tables": tables}],
        }
    )
    [job] = config.jobs
    first, *others, absent = (table.destination for table in job.tables)
    with closing(ReaderPool(config.connections)) as pool:
        pool.expect([(job, table) for table in job.tables])
        opened = [pool.open("db", first, side="destination")]
        sent = getattr(server, "statements", [])
        sent.clear()
        with patch.object(psycopg.Connection, "execute", side_effect=AssertionError):
            opened += (pool.open("db", ref, side="destination") for ref in others)
        assert not sent
        with pytest.raises(Unreadable, match="not found"):
            pool.open("db", absent, side="destination")
    alone = [read(server, f"t{number}") for number in range(3)]
    assert [(t.name, t.columns, t.primary_key) for t in opened] == [
        (t.name, t.columns, t.primary_key) for t in alone
    ]
