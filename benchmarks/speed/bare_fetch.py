"""The least that streaming can cost: the key and the watermark, fetched with the bare driver and dropped.

Usage: bare_fetch.py DSN TABLE
"""

import sys

import psycopg

if __name__ == "__main__":
    with psycopg.connect(sys.argv[1]) as db, db.cursor("rows") as cursor:
        cursor.execute(f"SELECT id, changed FROM {sys.argv[2]}")
        print(sum(map(len, iter(lambda: cursor.fetchmany(20_000), []))))
