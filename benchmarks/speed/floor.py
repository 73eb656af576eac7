"""The least that any check can cost: COUNT(*) and MAX(watermark), on both sides at once.

Usage: floor.py SOURCE_DSN SOURCE_TABLES DESTINATION_DSN_OR_FOLDER DESTINATION_TABLES
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit


def counts(place: str, tables: str) -> int:
    if "://" not in place:
        from deltalake import DeltaTable, QueryBuilder

        query = QueryBuilder().register("t", DeltaTable(f"{place}/{tables}"))
        return query.execute("SELECT count(*) n, max(changed) FROM t").read_all()["n"].to_pylist()[0]
    if place.startswith("mysql:"):
        import pymysql

        url = urlsplit(place)
        cursor = pymysql.connect(
            host=url.hostname, port=url.port, user=url.username, database=url.path[1:]
        ).cursor()
        cursor.execute(f"SELECT count(*), max(changed) FROM {tables}")
        return cursor.fetchone()[0]
    import psycopg

    with psycopg.connect(place, autocommit=True) as db:
        return sum(
            db.execute(f"SELECT count(*), max(changed) FROM {t}").fetchone()[0] for t in tables.split(",")
        )


if __name__ == "__main__":
    print(*ThreadPoolExecutor(2).map(counts, sys.argv[1::2], sys.argv[2::2]))
