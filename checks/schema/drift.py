"""Columns that came, went or changed since the last accepted snapshot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from checks.columns import Column, find_column, find_name
from checks.findings import Finding, Kind, Severity, Verdict
from checks.jobs import TableSpec
from checks.pairing import ambiguity, counterpart, is_ignored
from checks.schema.routes import Route, is_wanted, role_of
from checks.wording import suggestion

_COVERS = frozenset({Kind.COLUMN_NOT_COPIED, Kind.COLUMN_REMOVED, Kind.SCHEMA_CHANGED})
_ACCEPT = "If that is meant, run `copywatch accept`."
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Snapshot:
    origin: str  # What the config named as the source. Another source starts a new snapshot.
    columns: tuple[Column, ...]
    copied: tuple[Column, ...] = ()  # Source columns that were seen to arrive, then or since.

    def with_copied(self, routes: dict[str, Route]) -> "Snapshot":
        names = [column.name for column in self.copied]
        new = (route.source for name, route in routes.items() if not find_name(name, names))
        return replace(self, copied=(*self.copied, *new))


@dataclass(frozen=True)
class Drift:
    spec: TableSpec
    snapshot: Snapshot
    source: Sequence[Column]
    destination: Sequence[Column]
    routes: dict[str, Route]

    def verdict(self) -> Verdict:
        findings, left_out = list(self._gone()), []
        for column in self.source:
            if found := self._doubt(column.name) or self._arrival(column) or self._change(column):
                findings.append(found)
            elif column.name not in self.routes:
                left_out.append(column.name)
        named = ", ".join(left_out[:_NAMES_SHOWN]) + ", …" * (len(left_out) > _NAMES_SHOWN)
        return Verdict(tuple(findings), _COVERS, (f"The job leaves out {named}.",) if left_out else ())

    def _doubt(self, name: str) -> Finding | None:
        if name in self.routes or not is_wanted(self.spec, name) or is_ignored(self.spec, name):
            return None
        if not (doubt := ambiguity(self.spec, name, self.destination, self.source)):
            return None
        return replace(
            self._finding(Kind.COLUMN_NOT_COPIED, Severity.WARNING, name),
            summary=f"{name} is not compared: no one column of {self.spec.name} is its copy.",
            cause=doubt,
            advice="Map it under `columns`. If the job leaves it out, list it under `ignore_columns`.",
            reason="ambiguous",
        )

    def _gone(self) -> Iterator[Finding]:
        known = {column.name: column for column in (*self.snapshot.copied, *self.snapshot.columns)}
        for name in (*known, *(mapped for mapped in self.spec.columns if not find_name(mapped, known))):
            if find_column(name, self.source):
                continue
            if harm := self._harm_of_losing(name):
                yield self._removed(name, known.get(name), harm)
            else:
                yield self._note(name, f"The source no longer has {name}, and the copy does not miss it.")

    def _harm_of_losing(self, name: str) -> str | None:
        if role := role_of(self.spec, name):
            return f"It is the table's {role}, so neither the job nor the row comparison can work."
        if find_name(name, self.spec.columns):
            return "The job's mapping names it, so runs will fail."
        if not self.spec.maps_every_column and counterpart(self.spec, name, self.destination, self.source):
            return f"Runs go on without it, so {self.spec.name} silently gets no more values there."
        return None

    def _removed(self, name: str, old: Column | None, harm: str) -> Finding:
        renamed = old and self._likely_rename(old)
        unmapped = (column.name for column in self.source if column.name not in self.routes)
        hint = (
            f"It was probably renamed to {renamed}." if renamed else "" if old else suggestion(name, unmapped)
        )
        return replace(
            self._finding(Kind.COLUMN_REMOVED, Severity.FAILING, name),
            summary=f"The source has no column {name}"
            + (f": {renamed} may have replaced it." if renamed else "."),
            cause=f"{harm} {hint}".strip(),
            advice="Restore the column, or change the job and the config, then run `copywatch accept`.",
            reason="renamed" if renamed else "dropped",
            evidence={"renamed_to": renamed} if renamed else {},
        )

    def _likely_rename(self, old: Column) -> str | None:
        """A new column of its kind with a similar name, else one of its very type or in its place."""
        before = self.snapshot.columns
        new = [c for c in self.source if c.type.family is old.type.family and not find_column(c.name, before)]
        names = {column.name.casefold(): column.name for column in new}
        for similar in get_close_matches(old.name.casefold(), names, n=1, cutoff=0.7):
            return names[similar]
        twins = [column for column in new if column.type == old.type]
        in_place = [c for c in new if old in before and self.source.index(c) == before.index(old)]
        likely = [c for c in in_place if c in twins] or twins or in_place
        return likely[0].name if len(likely) == 1 else None

    def _arrival(self, column: Column) -> Finding | None:
        name, table = column.name, self.spec.name
        if name in self.routes:
            return None
        target = self.spec.copied_as(name)
        if is_wanted(self.spec, name) and find_column(name, self.snapshot.copied):
            return replace(
                self._finding(Kind.COLUMN_REMOVED, Severity.FAILING, name),
                summary=f"{table} no longer has the column {target}, so {name} does not arrive.",
                cause="It was dropped or renamed at the destination.",
                advice=f"Add it back and copy the rows again. {_ACCEPT}",
                reason="dropped_at_destination",
            )
        warning = self._finding(Kind.COLUMN_NOT_COPIED, Severity.WARNING, name)
        if find_name(name, self.spec.columns):
            return replace(
                warning,
                summary=f"{name} is mapped to {target}, but {table} has no such column.",
                cause=suggestion(target, (other.name for other in self.destination)),
                advice="Add the column to the destination, or correct `columns` in the config.",
                reason="no_such_target",
            )
        if find_column(name, self.snapshot.columns):
            return None
        explicit = self.spec.maps_every_column
        return replace(
            warning,
            summary=f"The source's new column {name} ({column.type.name}) does not arrive in {table}.",
            cause="The job's mapping does not name it."
            if explicit
            else "The destination has no such column.",
            advice=f"Add it to the destination and the job's mapping{' and `columns`' * explicit}, then copy "
            "the rows again. To leave it out, run `copywatch accept`.",
            reason="added",
        )

    def _change(self, column: Column) -> Finding | None:
        name, old = column.name, find_column(column.name, self.snapshot.columns)
        if old is None:
            return self._note(name, f"The source has a new column {name}, and so has {self.spec.name}.")
        if (old.type.name, old.nullable) != (column.type.name, column.nullable):
            return self._note(
                name, f"The source's {name} changed from {_declared(old)} to {_declared(column)}."
            )
        return None

    def _note(self, name: str, summary: str) -> Finding:
        note = self._finding(Kind.SCHEMA_CHANGED, Severity.NOTE, name)
        advice = "`copywatch accept` records the change. Mend any lost rows first, or it accepts them too."
        return replace(note, summary=summary, advice=advice)

    def _finding(self, kind: Kind, severity: Severity, name: str) -> Finding:
        spec = self.spec
        return Finding(kind=kind, severity=severity, job=spec.job, table=spec.name, column=name, summary="")


def _declared(column: Column) -> str:
    return column.type.name + ("" if column.nullable else " NOT NULL")
