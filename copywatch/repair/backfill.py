"""Copies lost rows again: from the source into a staging table, and from there into the destination."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from checks.findings import Kind
from checks.jobs import Write
from checks.pairing import is_ignored
from checks.rows.comparison import Comparison
from checks.schema.routes import Route, find_routes
from checks.tables import Field
from copywatch.engines.sql.layout import bracketed
from copywatch.engines.sql.merging import Action, Delete, Insert, Update
from copywatch.engines.sql.script import Script
from copywatch.repair.bounds import Bounds
from copywatch.repair.conditions import negated, spelt
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.plan import Step, step_at
from copywatch.repair.versions import flagging, soft_deleting


def copied_columns(diagnosis: Diagnosis) -> list[Route]:
    """A primary key is copied though the mapping may not name it."""
    routes = find_routes(diagnosis.inputs.spec, diagnosis.source.columns, diagnosis.destination.columns)
    for part in diagnosis.keyed.key if diagnosis.keyed else ():
        routes.setdefault(part.name, Route(part.source.column, part.destination.column))
    bound = (diagnosis.inputs.spec.bound_column or "").casefold()  # Only a run may move it.
    return [route for route in routes.values() if route.destination.name.casefold() != bound]


def renamed_columns(diagnosis: Diagnosis) -> list[str]:
    """The source's, under the destination's names."""
    quote = diagnosis.source.sql.name
    return [
        quote(old.name) + (f" AS {quote(new.name)}" if old.name != new.name else "")
        for old, new in copied_columns(diagnosis)
    ]


def staging_steps(diagnosis: Diagnosis, tests: Sequence[str], which: str) -> Iterator[Step]:
    source = diagnosis.source
    select = source.select(renamed_columns(diagnosis), [*tests, *spelt(source.sql, diagnosis.scope.source)])
    return loading_steps(diagnosis, select, which)


def loading_steps(diagnosis: Diagnosis, select: str, which: str) -> Iterator[Step]:
    source, destination, stage = diagnosis.source, diagnosis.destination, diagnosis.scratch("stage")
    routes = copied_columns(diagnosis)
    names = [route.destination.name for route in routes]
    yield step_at(
        destination,
        "Create an empty staging table.",
        f"DROP TABLE IF EXISTS {stage.relation};",
        stage.created(list(map(stage.sql.name, names)), f"FROM {destination.relation} WHERE 1 = 0", names),
    )
    yield step_at(
        source,
        f"Copy this query's rows into {stage.ref} at the destination. Use a one-off Copy activity with "
        f"the query as its source, so that values are converted as the job converts them. {which}",
        select,
        into=str(stage.ref),
    )


def backfill_steps(diagnosis: Diagnosis, comparison: Comparison, lost: Bounds) -> Iterator[Step]:
    sql, view = diagnosis.source.sql, comparison.source.view
    if _spans_unread_rows(diagnosis, lost):
        tests, reached = lost.by_name(sql, view.key)
    else:
        others = (each.key for each in diagnosis.unproved() if lost.could_select(each))
        tests, reached = lost.sparing(sql, view.key, others)
    which = ""
    if view.watermark:
        tests.append(lost.watermarks.test(sql, view.watermark))
        which = "Its bounds leave newer rows to the job."
    which += lost.remainder(reached)
    yield from staging_steps(diagnosis, tests, which)
    text, statements = _Merge(diagnosis, comparison, lost).fitting()
    drop = f"DROP TABLE {diagnosis.scratch('stage').relation};"
    yield step_at(diagnosis.destination, f"{text} Then drop the staging table.", *statements, drop)


def _spans_unread_rows(diagnosis: Diagnosis, lost: Bounds) -> bool:
    """Many rows that wait are counted and not fetched, so no range can be made to spare them."""
    seen, highest = diagnosis.seen, lost.watermarks.highest
    if seen is None or highest is None or not seen.waiting.rows:
        return False
    return seen.proof.cut is None or highest > seen.proof.cut


def same_key(diagnosis: Diagnosis, key: Sequence[Field]) -> list[str]:
    """Only a part that holds NULL is matched so that NULL equals NULL, since that slows a join."""
    sql, tests = diagnosis.destination.sql, list[str]()
    for part, holds_null in zip(key, diagnosis.null_key_parts, strict=True):
        nulls = " AND ".join(f"{sql.name(part.column.name, alias)} IS NULL" for alias in "ds")
        tests += (f"({test} OR {nulls})" if holds_null else test for test in sql.same(part))
    return tests


def same_version(sql: Script, version: Field) -> str:
    old, new = sql.term(version, "d"), sql.term(version, "s")
    return f"({old} = {new} OR {old} IS NULL AND {new} IS NULL)"


@dataclass
class _Merge:
    diagnosis: Diagnosis
    comparison: Comparison
    lost: Bounds

    def __post_init__(self) -> None:
        self.sql = sql = self.diagnosis.destination.sql
        view = self.comparison.destination.view
        self.key, self.watermark = view.key, view.watermark
        routes, spec = copied_columns(self.diagnosis), self.comparison.spec
        self.unflagged = soft_deleting(self.diagnosis).opening
        self.values = self.unflagged | {sql.name(new.name): sql.name(new.name, "s") for _, new in routes}
        self.live = spelt(sql, self.comparison.scope.live[1], "d")
        self.flagged = list(map(negated, spelt(sql, self.comparison.scope.undeleted, "d")))
        ignored = {new for old, new in routes if is_ignored(spec, old.name)}
        ignored -= {self.comparison.scope.deleted, self.watermark.column if self.watermark else None}
        self.never_updated = {sql.name(each.name) for each in (*ignored, *(part.column for part in self.key))}

    def fitting(self) -> tuple[str, list[str]]:
        if self.comparison.scope.marks_current:
            opened = "Close each outdated version, and open the current one"
            return f"{opened}. A newer row stays as it is, and running it twice is safe.", self._scd2()
        if self.comparison.spec.write in (Write.MERGE, Write.OVERWRITE):
            merged = "Merge the staged rows. A newer row stays as it is, and running it twice is safe."
            merged += " A row that is wrongly flagged deleted loses its flag." * bool(self.flagged)
            revived = self._unflagging([], self._updatable)
            merge = self._merge(self.live, *self._update(self._not_newer()), Insert(self.values))
            return merged, [*revived, *merge]
        text = "Add only the versions that are not there, so that nothing is duplicated, even if run twice."
        if self.watermark and self.lost.back_dated.highest is not None:
            text += " First delete the versions dated after the source's row, which would hide it."
        return text, self._append()

    def _append(self) -> list[str]:
        if self.watermark is None:
            return [*self._unflagging([]), *self._merge(self.live, Insert(self.values))]
        old, new = (self.sql.term(self.watermark, alias) for alias in "ds")
        statements = self._unflagging([same_version(self.sql, self.watermark)])
        if set_back := self._set_back():
            hides = f"({old} > {new} OR {new} IS NULL)"
            statements.extend(self._merge([hides, set_back, *self.live], Delete()))
        present = [f"({old} >= {new} OR {new} IS NULL)", *self.live]
        corrections = self._update(same_version(self.sql, self.watermark)) if self._alters else []
        return [*statements, *self._merge(present, *corrections, Insert(self.values))]

    def _unflagging(self, tests: Sequence[str], values: dict[str, str] | None = None) -> list[str]:
        """Only a key's lone row. Beside another it would come back as a duplicate."""
        if not self.flagged:
            return []
        place, on = self.diagnosis.destination, [*same_key(self.diagnosis, self.key), *tests]
        key = ", ".join(self.sql.exact(part, "s") for part in self.key)
        counted = bracketed(
            f"SELECT s.*, COUNT(*) OVER (PARTITION BY {key}) AS cw_copies\n"
            f"FROM {self._staged} AS s\nJOIN {place.relation} AS d ON {' AND '.join(on)}"
        )
        lone = f"(SELECT * FROM {counted} AS counted WHERE cw_copies = 1)"
        return place.merge(lone, [*on, *self.flagged], Update(values or self.unflagged))

    def _scd2(self) -> list[str]:
        flags, current = flagging(self.diagnosis), spelt(self.sql, self.comparison.scope.open_versions, "d")
        statements, same = self._unflagging(current), None
        if self.watermark:
            old, new = (self.sql.term(self.watermark, alias) for alias in "ds")
            outdated = f"{old} < {new} OR {old} IS NULL AND {new} IS NOT NULL"
            if set_back := self._set_back():
                outdated += f"\n    OR {set_back} AND ({old} > {new} OR {new} IS NULL)"
            statements.extend(self._merge([*current, f"({outdated})"], Update(flags.closing)))
            same = same_version(self.sql, self.watermark)
        corrections = self._update(same) if self._alters else []
        return [*statements, *self._merge(self.live, *corrections, Insert(self.values | flags.opening))]

    @property
    def _alters(self) -> bool:
        return bool(self.diagnosis.of_kind(Kind.VALUES_ALTERED))

    def _set_back(self) -> str | None:
        """Rows that were there when the plan was made are older than the source's, whatever their date."""
        highest = self.lost.back_dated.highest
        return (
            self.sql.at_most(self.watermark, highest, "d") if self.watermark and highest is not None else None
        )

    def _not_newer(self) -> str | None:
        if self.watermark is None:
            return None
        old, new = (self.sql.term(self.watermark, alias) for alias in "ds")
        tests = [f"{old} <= {new}", f"{old} IS NULL", self._set_back()]
        return "(" + " OR ".join(filter(None, tests)) + ")"

    @property
    def _updatable(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if name not in self.never_updated}

    def _update(self, condition: str | None) -> list[Update]:
        return [Update(self._updatable, condition)] if self._updatable else []

    def _merge(self, tests: Sequence[str], *actions: Action) -> list[str]:
        return self.diagnosis.destination.merge(
            self._staged, [*same_key(self.diagnosis, self.key), *tests], *actions
        )

    @property
    def _staged(self) -> str:
        """One row for each key, in case the staging table was loaded twice."""
        sql, stage = self.sql, self.diagnosis.scratch("stage").relation
        order = sql.newest_first(self.watermark or self.key[0])
        rank = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(map(sql.exact, self.key))} ORDER BY {order})"
        ranked = bracketed(f"SELECT *, {rank} AS cw_rank\nFROM {stage}")
        return f"(SELECT * FROM {ranked} AS staged WHERE cw_rank = 1)"
