"""Where several files hold a key, the latest one counts."""

from collections.abc import Mapping
from itertools import pairwise

from checks.columns import ColumnType, Family
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.files.layouts import DIALECT

_WIDEST_BITMAP = 2**28


def latest_rows(engine: DuckDbSession, rows: str, key: Mapping[str, ColumnType], scratch: str) -> str:
    """A select of `rows`. Only the keys that repeat are remembered, in the table `scratch`."""
    names, everything = list(map(DIALECT.quote, key)), f"SELECT * FROM {rows}"
    if all(kind.family is Family.INTEGER for kind in key.values()) and _never_shared(engine, rows, names[0]):
        return everything
    listed = ", ".join(names)
    ((repeats,),) = engine.fetch(
        f"CREATE OR REPLACE TABLE {scratch} AS SELECT {listed}, max(cw_file) AS cw_latest FROM {rows} "
        f"GROUP BY {listed} HAVING min(cw_file) < max(cw_file)"
    )
    same = " AND ".join(f"r.{name} IS NOT DISTINCT FROM s.{name}" for name in names)
    return (
        f"{everything} AS r ANTI JOIN {scratch} AS s ON {same} AND cw_file < cw_latest"
        if repeats
        else everything
    )


def _never_shared(engine: DuckDbSession, rows: str, number: str) -> bool:
    """Each file's range, or else a bit for each value, is far cheaper than grouping."""
    ends = f"min({number}), max({number})"
    ranges = sorted(engine.fetch(f"SELECT {ends} FROM {rows} GROUP BY cw_file HAVING count({number}) > 0"))
    if engine.fetch(f"SELECT 1 FROM {rows} WHERE {number} IS NULL LIMIT 1"):
        return False
    if all(earlier[1] < later[0] for earlier, later in pairwise(ranges)):
        return True
    low, high = ranges[0][0], max(high for _, high in ranges)
    if high >= 2**63 or high - low > _WIDEST_BITMAP:
        return False
    bits = f"bitstring_agg({number}::BIGINT, {low}, {high})"
    return bool(engine.fetch(f"SELECT bit_count({bits}) = count(*) FROM {rows}")[0][0])
