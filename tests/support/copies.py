"""What a pass does around a check: open the tables, and store its memory."""

from contextlib import closing, contextmanager

from pydantic import TypeAdapter

from copywatch.config.connections import Connection
from copywatch.config.jobs import TableRef
from copywatch.engines.pool import ReaderPool


def stored(memory):
    shape = TypeAdapter(type(memory))
    return shape.validate_json(shape.dump_json(memory))


@contextmanager
def opener(engine):
    """Yields a function that opens a table by name."""
    with closing(ReaderPool({"db": TypeAdapter(Connection).validate_python(engine.connection)})) as pool:
        yield lambda name: pool.open("db", TableRef.model_validate(name))
