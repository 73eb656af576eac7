import pytest
from pydantic import TypeAdapter

from copywatch.config.connections import Connection
from copywatch.config.jobs import TableRef
from copywatch.engines.pool import ReaderPool
from tests.support.engines import ENGINES, MYSQLS


@pytest.fixture(params=[*ENGINES, *MYSQLS])
def engine(request, engines):
    return engines(request.param)


@pytest.fixture
def read():
    """Opens a table of an engine or a connection, as a pass does."""
    pools = []

    def opened(engine, ref="t", where=None, **settings):
        given = getattr(engine, "connection", engine) | settings
        pools.append(ReaderPool({"db": TypeAdapter(Connection).validate_python(given)}))
        return pools[-1].open("db", TableRef.model_validate(ref), where)

    yield opened
    for pool in pools:
        pool.close()
