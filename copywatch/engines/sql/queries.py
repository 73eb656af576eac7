"""The SELECT statements behind a `Table`, built once for every dialect."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from checks.columns import Family
from checks.findings import Key
from checks.pairing import watermark_field
from checks.tables import (
    Between,
    Beyond,
    Buckets,
    Condition,
    Digest,
    Field,
    IsNull,
    IsTrue,
    Measure,
    Not,
    Place,
    Slice,
    Versions,
    View,
)
from copywatch.engines.sql.dialect import Dialect
from copywatch.engines.sql.hashing import PortableHash, hash_for
from copywatch.engines.sql.misfits import beyond

_FEW_RANGES = 4
_ORDERED_AS_STORED = (Family.INTEGER, Family.DATE, Family.TIMESTAMP)
# SQL Server cannot count its text, ntext and image types.
_MAY_BE_LARGE = (Family.TEXT, Family.BINARY, Family.OTHER)
_LOWEST = -(2**63) + 1


class Queries:
    def __init__(
        self, dialect: Dialect, relation: str, where: str | None, indexed: Collection[str] = ()
    ) -> None:
        """`indexed` names the columns that lead an index which is worth seeking through."""
        self._dialect = dialect
        self._relation = relation
        self._indexed = indexed
        self._stable = PortableHash(dialect, 0)  # The same on every pass.
        self.keys_per_query = dialect.keys_per_query
        # The line break ends a trailing comment.
        self._filters = [f"({where}\n)"] if where else []

    def measure(self, measures: Sequence[Measure], where: Sequence[Condition]) -> str:
        if all(m.function == "count" and any(isinstance(c, Beyond) for c in m.where) for m in measures):
            return self._count_misfits(measures, where)
        columns = (self._nth(m, where) if m.function == "nth" else self._aggregate(m) for m in measures)
        return f"SELECT {', '.join(columns)} {self._from(self._tests(where))}"

    def digests(self, view: View, buckets: Buckets, only: Collection[int] | None) -> str:
        count = self._dialect.count_function
        rows, row_hash = self._hashed(view, buckets, only), hash_for(self._dialect, buckets).mixed("cw_h")
        if view.versions:
            rows = self._newest_and_surplus(rows, view)
            row_hash = f"CASE WHEN cw_rank = 1 THEN {row_hash} ELSE 0 END"
        highest, nulls, offsets = "NULL", "0", "0"
        if view.watermark:
            highest = self._extreme("MAX", replace(view.watermark, unit=1), "cw_w")
            nulls = f"{count}(*) - {count}(cw_w)" if view.watermark.column.nullable else "0"
        if buckets.offsets:
            offset = f"(cw_n % {self._dialect.integer(buckets.width or 1)})"
            offsets = f"SUM({self._dialect.addend(offset)})"
        return (
            f"SELECT cw_b, {count}(*), SUM({self._dialect.addend(row_hash)}), {highest}, {nulls}, {offsets} "
            f"FROM ({rows}) AS cw_hashed GROUP BY cw_b"
        )

    def rows(self, view: View, buckets: Buckets, only: Collection[int] | None, limit: int | None) -> str:
        select = self._spelt(view, buckets, self._hashed(view, buckets, only))
        select += " ORDER BY cw_b" if only is not None else ""
        return select if limit is None else self._dialect.limit(select, limit)

    def lookup(self, view: View, buckets: Buckets, keys: Sequence[Key]) -> str:
        """The keys all have NULL in the same parts. It may find more: the caller looks again."""
        dialect = self._dialect
        if isinstance(view.key[0], Digest | Place):
            tests = [dialect.among(self._stable.column(view.key[0]), {int(key[0] or 0) for key in keys})]
        else:
            given = [place for place, part in enumerate(keys[0]) if part is not None]
            tests = [f"{dialect.value(f)} IS NULL" for at, f in enumerate(view.key) if at not in given]
            if given:
                parts = [tuple(key[at] for at in given) for key in keys] if tests else keys
                tests.append(dialect.has_key([view.key[at] for at in given], parts))
        hashed = self._hashed(view, buckets, None, *tests)
        if view.keyless and len(view.key) > 1:
            digests = dialect.among("cw_n", {int(key[-1] or 0) for key in keys})
            hashed = f"SELECT * FROM ({hashed}) AS cw_placed WHERE {digests}"
        return self._spelt(view, buckets, hashed)

    def any_row(self, columns: Sequence[str], where: Sequence[Condition] = ()) -> str:
        """Needs the right to read these columns, yet returns none of their values."""
        named = ", ".join(["1 AS cw_one", *map(self._dialect.quote, columns)])
        rows = f"SELECT {named} {self._from(self._tests(where))}"
        return self._dialect.limit(f"SELECT cw_one FROM ({rows}) AS cw_any", 1)

    def count_up_to(self, most: int, where: Sequence[Condition]) -> str:
        rows = self._dialect.limit(f"SELECT 1 AS cw_one {self._from(self._tests(where))}", most)
        return f"SELECT {self._dialect.count_function}(*) FROM ({rows}) AS cw_some"

    def any_repeat(self, key: Sequence[Field]) -> str:
        groups = f"{self._from([])} GROUP BY {', '.join(map(self._dialect.exact, key))}"
        return self._dialect.limit(f"SELECT 1 {groups} HAVING {self._dialect.count_function}(*) > 1", 1)

    def _hashed(self, view: View, buckets: Buckets, only: Collection[int] | None, *tests: str) -> str:
        """Each row's bucket (cw_b), key number (cw_n) and hash before mixing (cw_h), beside its columns."""
        dialect, hashing = self._dialect, hash_for(self._dialect, buckets)
        filters = [*self._tests(view.where), *tests]
        if view.keyless:
            return self._digested(view, buckets, only, filters)
        key = [(field, self._stable.column(field)) for field in view.key]
        if buckets.width:
            number, bucket = dialect.value(*key[0]), dialect.divide("cw_n", buckets.width)
        else:
            number, bucket = hashing.key_number(key), f"ABS(cw_n % {dialect.integer(buckets.count)})"
        ranges = key_ranges(only, buckets.width) if only and buckets.width else []
        seeks = len(ranges) > dialect.most_ranges and self._is_indexed(view.key[0]) and _sparse(only or ())
        if seeks:
            filters.append(f"{key[0][1]} BETWEEN cw_low AND cw_high")
        elif 0 < len(ranges) <= dialect.most_ranges:
            spans = (self._test(Between(view.key[0], low - 1, high)) for low, high in ranges)
            filters.append(f"({' OR '.join(spans)})")
        outer = ""
        # Where no index serves the ranges, this one test spares most rows the many.
        if only is not None and not seeks and not 0 < len(ranges) <= _FEW_RANGES:
            outer = f" WHERE {dialect.among(bucket, only)}"
        aliases = _aliases(view)
        columns = ", ".join(f"{self._stable.column(field)} AS {alias}" for alias, field in aliases.items())
        numbered = f"SELECT {number} AS cw_n, {columns} {self._from(filters)}"
        if seeks:
            numbered = dialect.for_each_range(numbered, ranges)
        linear = hashing.linear(
            "cw_n",
            (view.watermark, "cw_w") if view.watermark else None,
            [(field, f"cw_v{place}") for place, field in enumerate(view.values)],
        )
        return dialect.fence(
            f"SELECT {bucket} AS cw_b, cw_n, {linear} AS cw_h, {', '.join(aliases)} "
            f"FROM ({numbered if buckets.width else dialect.fence(numbered)}) AS cw_numbered{outer}"
        )

    def _digested(
        self, view: View, buckets: Buckets, only: Collection[int] | None, filters: list[str]
    ) -> str:
        """As `_hashed`, with the digest for the key number. By place, other buckets' rows are not hashed."""
        dialect, aliases = self._dialect, _aliases(view)
        own = f"cw_k{len(view.key) - 1}"
        read = {alias: self._stable.column(field) for alias, field in aliases.items()}
        count, outer = dialect.integer(buckets.count), ""
        bucket = f"ABS({'cw_k0' if buckets.by_place else own} % {count})"
        if only is not None and buckets.by_place:
            filters = [*filters, dialect.among(f"ABS({read['cw_k0']} % {count})", only)]
        elif only is not None:
            outer = f" WHERE {dialect.among(bucket, only)}"
        numbered = (
            f"SELECT {', '.join(f'{sql} AS {alias}' for alias, sql in read.items())} {self._from(filters)}"
        )
        linear = hash_for(dialect, buckets).linear(own, None, [])
        return dialect.fence(
            f"SELECT {bucket} AS cw_b, {own} AS cw_n, {linear} AS cw_h, {', '.join(aliases)} "
            f"FROM ({dialect.fence(numbered)}) AS cw_numbered{outer}"
        )

    def _is_indexed(self, key: Field) -> bool:
        return key.column.name in self._indexed and key.column.type.family is Family.INTEGER

    def _spelt(self, view: View, buckets: Buckets, hashed: str) -> str:
        value = self._dialect.value
        watermark = value(replace(view.watermark, unit=1), "cw_w") if view.watermark else "NULL"
        if view.keyless and not view.values:
            key = ", ".join(f"cw_k{place}" for place in range(len(view.key)))
            return (
                f"SELECT cw_b, {hash_for(self._dialect, buckets).mixed('cw_h')}, "
                f"{f'MAX({watermark})' if view.watermark else watermark}, {key}, "
                f"{self._dialect.count_function}(*) FROM ({hashed}) AS cw_hashed GROUP BY cw_b, cw_h, {key}"
            )
        columns = [
            "cw_b",
            hash_for(self._dialect, buckets).mixed("cw_h"),
            watermark,
            *(value(field, f"cw_k{place}") for place, field in enumerate(view.key)),
            *(value(replace(field, unit=1), f"cw_v{place}") for place, field in enumerate(view.values)),
        ]
        return f"SELECT {', '.join(columns)} FROM ({hashed}) AS cw_hashed"

    def _newest_and_surplus(self, rows: str, view: View) -> str:
        """Each key's newest row, ranked 1, and the rows that should not be there."""
        value = self._dialect.value
        # The key number parts keys that a case-insensitive collation would merge.
        key = ", ".join(["cw_n", *(value(field, f"cw_k{place}") for place, field in enumerate(view.key))])
        version, carried = "cw_h", ""
        if view.watermark:
            whole = value(replace(view.watermark, unit=1), "cw_w")
            version, carried = f"COALESCE({whole}, {self._dialect.integer(_LOWEST)})", "cw_w, "
        window = f"OVER (PARTITION BY {key} ORDER BY {version} DESC)"
        kept = {
            Versions.BY_WATERMARK: " WHERE cw_rank = 1 OR cw_version = cw_newer",
            Versions.SNAPSHOTS: " WHERE cw_rank = 1",
        }.get(view.versions or Versions.ALL_SURPLUS, "")
        return (
            f"SELECT cw_b, cw_n, cw_h, {carried}cw_rank FROM (SELECT cw_b, cw_n, cw_h, {carried}"
            f"{version} AS cw_version, LAG({version}) {window} AS cw_newer, "
            f"ROW_NUMBER() {window} AS cw_rank FROM ({rows}) AS cw_versions) AS cw_ranked{kept}"
        )

    def _aggregate(self, measure: Measure) -> str:
        field, count = measure.field, self._dialect.count_function
        column = self._dialect.quote(field.column.name) if field else "1"
        if field and measure.function == "distinct":
            column = self._dialect.exact(field)
        elif field and measure.function == "count" and field.column.type.family in _MAY_BE_LARGE:
            column = f"CASE WHEN {column} IS NOT NULL THEN 1 END"
        if measure.where:
            column = f"CASE WHEN {' AND '.join(self._tests(measure.where))} THEN {column} END"
        if field and measure.function in ("min", "max"):
            return self._extreme(measure.function.upper(), field, column)
        if measure.function == "distinct":
            return f"{count}(DISTINCT {column})"
        return f"{count}({'*' if column == '1' else column})"

    def _count_misfits(self, measures: Sequence[Measure], where: Sequence[Condition]) -> str:
        """Such a test can hold a subquery, which T-SQL allows inside no aggregate."""
        tests = {f"cw_t{place}": " AND ".join(self._tests(m.where)) for place, m in enumerate(measures)}
        flags = ", ".join(f"CASE WHEN {test} THEN 1 END AS {alias}" for alias, test in tests.items())
        counts = ", ".join(f"{self._dialect.count_function}({alias})" for alias in tests)
        return f"SELECT {counts} FROM (SELECT {flags} {self._from(self._tests(where))}) AS cw_tested"

    def _nth(self, measure: Measure, where: Sequence[Condition]) -> str:
        if measure.field is None or not self._is_indexed(measure.field):
            return "NULL"
        column, rows = self._dialect.quote(measure.field.column.name), self._from(self._tests(where))
        return f"(SELECT {column} {rows} ORDER BY {column} OFFSET {measure.place} ROWS FETCH NEXT 1 ROW ONLY)"

    def _extreme(self, function: str, field: Field, column: str) -> str:
        """On the bare column where its order is the form's: an index can serve that, and it is faster."""
        if field.column.type.family in _ORDERED_AS_STORED and not field.zone:
            return self._dialect.value(field, f"{function}({column})")
        return f"{function}({self._dialect.value(field, column)})"

    def _from(self, tests: Sequence[str]) -> str:
        filters = [*self._filters, *tests]
        return f"FROM {self._relation}" + (f" WHERE {' AND '.join(filters)}" if filters else "")

    def _tests(self, conditions: Sequence[Condition]) -> list[str]:
        return [self._test(condition) for condition in conditions]

    def _test(self, condition: Condition) -> str:
        dialect = self._dialect
        match condition:
            case Between(field, above, up_to):
                bounds = [(">", above), ("<=", up_to)]
                tests = [dialect.compare(field, sign, bound) for sign, bound in bounds if bound is not None]
                return f"({' AND '.join(tests) or f'{dialect.quote(field.column.name)} IS NOT NULL'})"
            case Beyond():
                return beyond(dialect, condition)
            case IsNull(column) if column.notation and column.notation.has_order:
                return f"{dialect.value(watermark_field(column))} IS NULL"
            case IsNull(column):
                return f"{dialect.quote(column.name)} IS NULL"
            case IsTrue(column):
                return dialect.is_true(dialect.quote(column.name))
            case Not(inner):
                return f"CASE WHEN {self._test(inner)} THEN 1 ELSE 0 END = 0"
            case Slice(key, number, of):
                hashed = key[:1] if isinstance(key[0], Place) else key
                reads = [(field, self._stable.column(field)) for field in hashed]
                return f"ABS({self._stable.key_number(reads)} % {of}) = {number}"


def _aliases(view: View) -> dict[str, Field]:
    return {
        **{f"cw_k{place}": field for place, field in enumerate(view.key)},
        **({"cw_w": view.watermark} if view.watermark else {}),
        **{f"cw_v{place}": field for place, field in enumerate(view.values)},
    }


def _sparse(buckets: Collection[int]) -> bool:
    """To seek more than one bucket in 16 costs more than a scan."""
    return 16 * len(buckets) < max(buckets) - min(buckets)


def key_ranges(buckets: Collection[int], width: int) -> list[tuple[int, int]]:
    """These buckets' keys, as closed ranges. Division goes toward zero, so bucket 0 spans both signs."""
    ranges: list[tuple[int, int]] = []
    for bucket in sorted(buckets):
        low = bucket * width - (width - 1 if bucket <= 0 else 0)
        high = bucket * width + (width - 1 if bucket >= 0 else 0)
        if ranges and ranges[-1][1] + 1 == low:
            low = ranges.pop()[0]
        ranges.append((low, high))
    return ranges
