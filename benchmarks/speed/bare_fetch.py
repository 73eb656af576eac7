"""The least that streaming can cost: the key and the watermark, fetched with the bare drivers and dropped.

Usage: bare_fetch.py DSN TABLE DELTA_FOLDER DELTA_TABLE
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
from deltalake import DeltaTable, QueryBuilder


def from_postgres(dsn: str, table: str) -> int:
    with psycopg.connect(dsn) as db, db.cursor("rows") as cursor:
        cursor.execute(f"SELECT id, changed FROM {table}")
        return sum(map(len, iter(lambda: cursor.fetchmany(20_000), [])))


def from_delta(folder: str, table: str) -> int:
    query = QueryBuilder().register("t", DeltaTable(f"{folder}/{table}"))
    return sum(batch.num_rows for batch in query.execute("SELECT id, changed FROM t"))


if __name__ == "__main__":
    copied = ThreadPoolExecutor(1).submit(from_delta, *sys.argv[3:])
    print(from_postgres(*sys.argv[1:3]), copied.result())
