"""Where several files hold a key, the latest one counts."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from checks.columns import ColumnType, Family
from checks.tables import Row
from copywatch.engines.duckdb.session import DuckDbSession
from copywatch.engines.files.layouts import DIALECT, Layout, Rejected, Shelf, listed

_WIDEST_BITMAP = 2**28


def ranges_apart(
    shelf: Shelf, layouts: Mapping[Layout, tuple[str | None, Sequence[int]]]
) -> list[tuple[int, int]]:
    """Each file's range of an integer column, if Parquet's footers show that no two share a value.

    Each layout comes with its own name for that column, and its files.
    """
    ranges: list[tuple[int, int]] = []
    for layout, (name, places) in layouts.items():
        kind = dict(zip(layout.names, layout.types, strict=False)).get(name or "")
        if not (name and kind and kind.family is Family.INTEGER) or kind.unsigned:
            return []
        own = f"path_in_schema = {DIALECT.string(name)} AND stats_null_count = 0"
        low, high = (f"CASE WHEN {own} THEN TRY_CAST(stats_{e}_value AS BIGINT) END" for e in ("min", "max"))
        try:
            files = shelf.run(
                f"SELECT count(DISTINCT row_group_id) = count({low} <= {high}), min({low}), max({high}) "
                f"FROM parquet_metadata({listed(shelf.urls(places))}) GROUP BY file_name"
            )
        except Rejected:
            return []
        if not all(is_stated for is_stated, _, _ in files):
            return []
        ranges += ((lowest, highest) for _, lowest, highest in files)
    return sorted(ranges) if _are_disjoint(ranges) else []


def latest_rows(engine: DuckDbSession, rows: str, key: Mapping[str, ColumnType], scratch: str) -> str | None:
    """A select of `rows`, or None if no key repeats. Only those that do are kept, in the table `scratch`."""
    names = list(map(DIALECT.quote, key))
    if all(kind.family is Family.INTEGER for kind in key.values()) and _never_shared(engine, rows, names[0]):
        return None
    parts = ", ".join(names)
    ((repeats,),) = engine.fetch(
        f"CREATE OR REPLACE TABLE {scratch} AS SELECT {parts}, max(cw_file) AS cw_latest FROM {rows} "
        f"GROUP BY {parts} HAVING min(cw_file) < max(cw_file)"
    )
    same = " AND ".join(f"r.{name} IS NOT DISTINCT FROM s.{name}" for name in names)
    latest = f"SELECT * FROM {rows} AS r ANTI JOIN {scratch} AS s ON {same} AND cw_file < cw_latest"
    return latest if repeats else None


def _never_shared(engine: DuckDbSession, rows: str, number: str) -> bool:
    """Each file's range, or else a bit for each value, is far cheaper than grouping."""
    ends = f"min({number}), max({number})"
    ranges = sorted(engine.fetch(f"SELECT {ends} FROM {rows} GROUP BY cw_file HAVING count({number}) > 0"))
    if engine.fetch(f"SELECT 1 FROM {rows} WHERE {number} IS NULL LIMIT 1"):
        return False
    if _are_disjoint(ranges):
        return True
    low, high = ranges[0][0], max(high for _, high in ranges)
    if high >= 2**63 or high - low > _WIDEST_BITMAP:
        return False
    bits = f"bitstring_agg({number}::BIGINT, {low}, {high})"
    return bool(engine.fetch(f"SELECT bit_count({bits}) = count(*) FROM {rows}")[0][0])


def _are_disjoint(ranges: Sequence[Row]) -> bool:
    return all(earlier[1] < later[0] for earlier, later in pairwise(sorted(ranges)))
