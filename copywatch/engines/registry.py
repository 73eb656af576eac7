"""Every engine, by the `type` of its connections."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from copywatch.config.connections import Connection
from copywatch.engines.engine import Engine
from copywatch.engines.sql.script import Script

# The folder, and the class in its engine.py.
_CLASSES = {
    "postgres": ("postgres", "Postgres"),
    "mysql": ("mysql", "MySql"),
    "sqlserver": ("sqlserver", "SqlServer"),
    "delta": ("delta", "Delta"),
    "duckdb": ("duckdb", "DuckDb"),
    "sql": ("anysql", "AnySql"),
    "files": ("files", "Files"),
}


@cache
def _engine(folder: str, name: str) -> Engine[Any]:
    engine: Engine[Any] = getattr(import_module(f"copywatch.engines.{folder}.engine"), name)()
    return engine


class _Engines(Mapping[str, Engine[Any]]):
    """Each is imported when it is first asked for."""

    def __getitem__(self, kind: str) -> Engine[Any]:
        return _engine(*_CLASSES[kind])

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


ENGINES = _Engines()


def script_for(connection: Connection) -> Script | None:
    return ENGINES[connection.type].script(connection)
