"""Differences built to cancel in a digest, put through the real SQL.

Each trial is a group of its own, so that one statement holds thousands of them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Any

import duckdb
import psycopg

from checks.columns import Column
from checks.tables import Buckets, Field, Form
from copywatch.engines.duckdb.dialect import DuckDbDialect
from copywatch.engines.postgres.dialect import PostgresDialect
from copywatch.engines.registry import ENGINES
from copywatch.engines.sql.dialect import Dialect
from copywatch.engines.sql.hashing import hash_for

# Runs one statement, and returns its rows.
Execute = Callable[[str], list[tuple[Any, ...]]]


@dataclass(frozen=True)
class Trick:
    """Two sets of rows, as SQL in a trial's random key `k` and watermark `w`.

    A row is its key's parts, its watermark and its values.
    """

    source: list[tuple[str, ...]]
    destination: list[tuple[str, ...]]
    key_parts: int = 1
    has_watermark: bool = True
    width: int = 1 << 20  # Of a range.


def _keys(*offsets: int) -> list[tuple[str, ...]]:
    return [(f"k + {offset}", "w") for offset in offsets]


def _prouhet(side: int) -> list[int]:
    """The two halves of 0 to 15 have equal sums, sums of squares and sums of cubes."""
    return [number for number in range(16) if number.bit_count() % 2 == side]


_WIDE = 1 << 60
TRICKS = {
    "equal counts and sums": Trick(_keys(1, 4), _keys(2, 3)),
    "equal sums of squares": Trick(_keys(1, 5, 6), _keys(2, 3, 7)),
    "equal sums of cubes": Trick(_keys(*_prouhet(0)), _keys(*_prouhet(1))),
    "one watermark for all rows": Trick(
        [(f"k + {n}", "7") for n in (1, 5, 6)], [(f"k + {n}", "7") for n in (2, 3, 7)]
    ),
    "swapped watermarks": Trick([("k", "w"), ("k + 1", "w + 1")], [("k", "w + 1"), ("k + 1", "w")]),
    "key up, watermark down": Trick([("k + 1", "w")], [("k", "w + 1")]),
    "watermarks 2^31-1 apart": Trick([("k", "w")], [("k", "w + 2147483647")]),
    "watermarks 2^32 apart": Trick([("k", "w")], [("k", "w + 4294967296")]),
    "watermarks 2^32+1 apart": Trick([("k", "w")], [("k", "w + 4294967297")]),
    "NULL for a watermark": Trick([("k", "NULL")], [("k", "1234567891")]),
    "keys 2^31-1 apart": Trick(_keys(0), _keys(2**31 - 1), width=_WIDE),
    "keys 2^32 apart": Trick(_keys(0), _keys(2**32), width=_WIDE),
    "keys 2^32+1 apart": Trick(_keys(0), _keys(2**32 + 1), width=_WIDE),
    "a key's sign": Trick([("k",)], [("-k",)], has_watermark=False, width=_WIDE),
    "swapped parts of a key": Trick([("k", "k + 1", "w")], [("k + 1", "k", "w")], key_parts=2),
    "swapped columns": Trick([("k", "w", "k", "k + 1")], [("k", "w", "k + 1", "k")]),
    "values swapped between rows": Trick(
        [("k", "w", "1"), ("k + 1", "w", "2")], [("k", "w", "2"), ("k + 1", "w", "1")]
    ),
    "one value up, another down": Trick([("k", "w", "k + 1", "w")], [("k", "w", "k", "w + 1")]),
    "value up, watermark down": Trick([("k", "w", "k + 1")], [("k", "w + 1", "k")]),
    "a value moved between rows": Trick(
        [("k", "w", "w"), ("k + 1", "w", "w")], [("k", "w", "w + 1"), ("k + 1", "w", "w - 1")]
    ),
    "values 2^31-1 apart": Trick([("k", "w", "w")], [("k", "w", "w + 2147483647")]),
    "a value's sign": Trick([("k", "w", "k")], [("k", "w", "-k")]),
    "NULL for a zero": Trick([("k", "w", "NULL", "0")], [("k", "w", "0", "NULL")]),
    "a value's halves swapped": Trick([("k", "w", "k * 4294967296 + w")], [("k", "w", "w * 4294967296 + k")]),
    "a value wrapped at 32 bits": Trick([("k", "w", "4294967296 - k")], [("k", "w", "-k")]),
}


@dataclass(frozen=True)
class Hashing:
    """One of the product's hashes, in the engine that computes it."""

    engine: str
    dialect: Dialect
    execute: Execute
    native: bool


def collisions(hashing: Hashing, trick: Trick, trials: int, seeds: int) -> tuple[int, int]:
    """How many trials were made, and in how many the two sums were equal.

    Each is taken as if all its rows fell into one bucket, which is the worst case.
    """
    random, made, equal = Random(0), 0, 0
    widths = (trick.width, None) if trick.key_parts == 1 else (None,)
    for width, timed, _ in product(widths, {False, trick.has_watermark}, range(seeds)):
        buckets = Buckets(width=width, seed=random.getrandbits(31), native=hashing.native)
        sums = _differences(hashing, trick, buckets, timed, trials)
        [(count, hits)] = hashing.execute(
            f"SELECT COUNT(*), COUNT(*) FILTER (WHERE total = 0) FROM ({sums}) AS sums(total)"
        )
        made, equal = made + count, equal + hits
    return made, equal


def _differences(hashing: Hashing, trick: Trick, buckets: Buckets, timed: bool, trials: int) -> str:
    """For each trial, the source's sum less the destination's."""
    dialect, row_hash, parts = hashing.dialect, hash_for(hashing.dialect, buckets), trick.key_parts
    places = range(len(trick.source[0]))
    is_time = [timed and place == parts for place in places]
    reads = [(_field(hashing.engine, f"c{place}", is_time[place]), f"c{place}") for place in places]
    number = dialect.value(*reads[0]) if buckets.width else row_hash.key_number(reads[:parts])
    linear = row_hash.linear(number, reads[parts] if trick.has_watermark else None, reads[parts + 1 :])
    rows = dialect.fence(
        f"SELECT trial, side, {linear} AS h FROM ({_rows(trick, is_time, trials, buckets.seed)}) AS r"
    )
    return f"SELECT SUM(side * {row_hash.mixed('h')}) FROM ({rows}) AS hashed GROUP BY trial"


def _field(engine: str, name: str, is_time: bool) -> Field:
    kind, form = ("timestamp", Form.INSTANT) if is_time else ("bigint", Form.INTEGER)
    return Field(Column(name, ENGINES[engine].traits.parse_type(kind)), form)


def _rows(trick: Trick, is_time: list[bool], trials: int, seed: int) -> str:
    drawn = (
        f"SELECT trial, (trial::bigint * 2654435761 + {seed}) % 1000000007 + 1 AS k, "
        f"(trial::bigint * trial * 40503 + {seed}) % 999999937 AS w "
        f"FROM generate_series(1, {trials}) AS t(trial)"
    )
    selects = []
    for side, rows in ((1, trick.source), (-1, trick.destination)):
        for row in rows:
            cells = [f"({cell})::bigint" for cell in row]
            spelt = (
                f"TIMESTAMP '2026-03-01' + ({cell} || ' microseconds')::interval" if time else cell
                for cell, time in zip(cells, is_time, strict=True)
            )
            named = ", ".join(f"{cell} AS c{place}" for place, cell in enumerate(spelt))
            selects.append(f"SELECT trial, {side} AS side, {named} FROM drawn")
    return f"WITH drawn AS ({drawn}) {' UNION ALL '.join(selects)}"


@contextmanager
def hashings(postgres_dsn: str) -> Iterator[dict[str, Hashing]]:
    with duckdb.connect() as duck, psycopg.connect(postgres_dsn, autocommit=True) as postgres:
        postgres.execute("SET jit = off")
        yield {
            "portable": Hashing("duckdb", DuckDbDialect(), lambda sql: duck.execute(sql).fetchall(), False),
            "native": Hashing(
                "postgres", PostgresDialect(), lambda sql: postgres.execute(sql.encode()).fetchall(), True
            ),
        }
