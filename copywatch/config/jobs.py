"""The `jobs` section."""

import json
import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from hashlib import sha256
from typing import Annotated, Any, Literal, Self
from zlib import crc32

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema, field_validator, model_validator

from checks.jobs import Calendar, Freshness, Tolerance, Window, Write
from checks.wording import suggestion
from copywatch.config.file_formats import FileFormat
from copywatch.config.values import Duration, Hours, Model, Name, Timezone, listed, lowered

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NAME_PART = r'"(?:[^"]|"")+"|\[(?:[^\]]|\]\])+\]|[^.]+'


class TableRef(FileFormat):
    """A table, as `schema.table` or in parts, or a query, or files."""

    schema_name: Name | None = Field(default=None, alias="schema")
    table: Name | None = None
    query: str | None = None
    files: Name | None = None
    """A file, a folder, or a pattern with *, ? and **, below the connection's `path`."""

    @field_validator("files")
    @classmethod
    def _below_the_connection(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        parts = [part for part in pattern.replace("\\", "/").split("/") if part not in ("", ".")]
        if ".." in parts or "://" in pattern:
            raise ValueError("Give a path below the connection's `path`, as in orders/*.csv.")
        return "/".join(parts) or "**"

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        match = re.fullmatch(rf"(?:({_NAME_PART})\.)?({_NAME_PART})", value.strip())
        if not match:
            raise ValueError(f"'{value}' is not `table` or `schema.table`. Write {{schema: …, table: …}}.")
        return {"schema": match[1] and _unquoted(match[1]), "table": _unquoted(match[2])}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.files:
            if self.table or self.schema_name or self.query:
                raise ValueError("`files` goes without `table`, `schema` and `query`.")
            return self
        if given := sorted(self.model_fields_set & FileFormat.model_fields.keys()):
            raise ValueError(f"`{given[0]}` is for `files`.")
        if (self.table or self.schema_name) if self.query else not self.table:
            raise ValueError("Give either `table` (and `schema`), or `query`.")
        return self

    def __str__(self) -> str:
        if self.files:
            return self.files
        if self.query:
            return "the query"
        return f"{self.schema_name}.{self.table}" if self.schema_name else self.table or ""


def _unquoted(part: str) -> str:
    if len(part) > 2 and part[0] + part[-1] in ('""', "[]"):
        return part[1:-1].replace(part[-1] * 2, part[-1])
    return part


def _weekday(name: str) -> int:
    typed = name.strip().lower()
    for number, day in enumerate(_WEEKDAYS):
        if len(typed) >= 2 and day.startswith(typed):
            return number
    raise ValueError(f"'{name}' is not a day. {suggestion(name, _WEEKDAYS)}")


def _weekdays(value: Any) -> frozenset[int]:
    days: set[int] = set()
    for item in ",".join(map(str, listed(value))).split(","):
        first, _, last = item.partition("-")
        start = _weekday(first)
        days.update((start + step) % 7 for step in range((_weekday(last or first) - start) % 7 + 1))
    return frozenset(days)


class CalendarConfig(Model):
    """When the contract's clock runs."""

    timezone: Timezone = "UTC"
    days: Annotated[
        frozenset[int], BeforeValidator(_weekdays), WithJsonSchema({"type": ["string", "array"]})
    ] = frozenset(range(5))
    """Working days, such as mon-fri (the default) or [mon, wed]."""
    hours: Hours | None = None
    """Working hours, such as 08:00-18:00. Default: all day."""
    holidays: str | None = None
    """Public holidays of a country or subdivision, such as US or DE-BY."""
    closed: Annotated[frozenset[date], BeforeValidator(listed)] = frozenset()
    """More days off, as 2026-12-24."""

    @field_validator("holidays")
    @classmethod
    def _known_region(cls, region: str | None) -> str | None:
        from checks.freshness.calendars import holiday_region

        return region and holiday_region(region)


class FreshnessConfig(Model):
    within: Duration
    """The destination must have had a row inserted or updated this recently."""
    when: Annotated[Literal["always", "changed"], BeforeValidator(lowered)] = "always"
    """`changed`: only when a source change has been waiting that long."""
    calendar: CalendarConfig | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"within": value}

    def contract(self) -> Freshness:
        calendar = Calendar(**dict(self.calendar)) if self.calendar else None
        return Freshness(self.within, self.when == "changed", calendar)


def _window_start(value: Any) -> datetime | Decimal | None:
    if value is None:
        return None
    typed = str(value).strip()
    if re.fullmatch(r"-?\d{1,18}(\.\d+)?", typed):
        return Decimal(typed)
    with suppress(ValueError):
        if 1 < (start := datetime.fromisoformat(typed)).year < 9999:
            return start
    raise ValueError(f"'{value}' is not a date, time or number. Write it as 2024-01-01 or 2024-01-01T08:00.")


class WindowConfig(Model):
    """Only these rows are expected at the destination."""

    column: Name | None = None
    """A source column that the job copies. Default: the watermark."""
    start: Annotated[
        datetime | Decimal | None,
        PlainValidator(_window_start),
        WithJsonSchema({"type": ["string", "number"]}),
    ] = Field(default=None, alias="from")
    """The first date, time or number that is expected."""
    last: Duration | None = None
    """How long the destination keeps rows."""

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.start is None and self.last is None:
            raise ValueError("A window needs a bound, as in `from: 2024-01-01` or `last: 90d`.")
        if isinstance(self.start, Decimal) and self.last:
            raise ValueError("`last` needs a time column, so give `from` as a date, as in 2024-01-01.")
        return self

    def over(self, watermark: str | None) -> Window:
        return Window(self.column or watermark or "", self.start, self.last)


class PartitionConfig(Model):
    column: Name
    copies: int = Field(ge=2, le=256)


def _tolerance(value: Any) -> Tolerance:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*%|(\d+)(?:\s*rows?)?", str(value).strip().lower())
    if not match:
        raise ValueError(f"'{value}' is not a tolerance. Give rows, as in 50, or a share, as in 0.5%.")
    return Tolerance(rows=int(match[2] or 0), share=float(match[1] or 0) / 100)


def _key(value: Any) -> Any:
    return () if lowered(value) == "none" else listed(value)


def _write(value: Any) -> Any:
    return "merge" if lowered(value) == "upsert" else lowered(value)


def _unless_off(value: Any) -> Any:
    return None if value is False or lowered(value) in ("off", "false", "no", "none") else value


class TableConfig(Model):
    source: TableRef | None = None
    destination: TableRef
    write: Annotated[Write, BeforeValidator(_write)] = Write.MERGE
    key: Annotated[tuple[Name, ...] | None, BeforeValidator(_key)] = None
    """Source column names. Default: the source's primary key. `none` compares counts only."""
    watermark: Name | None = None
    """The source column that the job reads incrementally."""
    columns: dict[Name, Name] = Field(default_factory=dict)
    """The job's explicit mapping, or only the columns that it renames. Source: destination."""
    other_columns: Annotated[Literal["copied", "left_out"] | None, BeforeValidator(lowered)] = None
    """Those that `columns` does not name. Default: left out if it maps a plain column to its own name."""
    ignore_columns: Annotated[tuple[Name, ...], BeforeValidator(listed)] = ()
    """Columns that are changed on the way or downstream, and so not compared. Either side's names."""
    where: str | None = None
    """The filter that the job applies at the source, in the source's SQL."""
    deletes: Annotated[Literal["ignored", "mirrored"], BeforeValidator(lowered)] = "ignored"
    deduplicates: bool = False
    """The job writes fewer rows than it reads by design: deduplication, or CDC."""
    freshness: FreshnessConfig | None = None
    partition: PartitionConfig | None = None
    """The copy's dynamic range, for the skew check."""
    tolerance: Annotated[
        Tolerance, BeforeValidator(_tolerance), WithJsonSchema({"type": ["string", "integer"]})
    ] = Tolerance()
    """For counts only: the shortfall to accept, as rows (50) or a share (0.5%)."""
    audit_column: Name | None = None
    """The destination column that holds when a row was written."""
    bound_column: Name | None = None
    """The destination's audit column that holds the upper bound of the run that wrote the row."""
    current_column: Name | None = None
    """For scd2: the destination column that flags the current version. Default: Fabric's names."""
    deleted_column: Name | None = None
    """The destination's soft-delete flag, or the time of deletion."""
    window: WindowConfig | None = None
    sweep: Annotated[
        Duration | None, BeforeValidator(_unless_off), WithJsonSchema({"type": ["string", "boolean"]})
    ] = timedelta(days=7)
    """The time in which all of a large table's values are compared, a slice a day. `off` compares none."""

    @field_validator("destination")
    @classmethod
    def _is_a_table(cls, destination: TableRef) -> TableRef:
        if destination.query:
            raise ValueError("A destination must be a table, not a query.")
        return destination

    @model_validator(mode="after")
    def _binary_on_both_sides(self) -> Self:
        if self.source and (self.source.format == "binary") != (self.destination.format == "binary"):
            raise ValueError("`format: binary` compares files with files, so give it on both sides.")
        return self

    @model_validator(mode="after")
    def _window_has_a_column(self) -> Self:
        if self.window and not (self.window.column or self.watermark):
            raise ValueError("The `window` needs a `column`, since the table has no `watermark`.")
        return self

    @model_validator(mode="after")
    def _bound_has_a_watermark(self) -> Self:
        if self.bound_column and not self.watermark:
            raise ValueError("`bound_column` holds a watermark's value. Name the `watermark` too.")
        copied = (self.watermark or "", *(self.key or ()), *self.columns.values())
        if self.bound_column and self.bound_column.casefold() in map(str.casefold, copied):
            raise ValueError("`bound_column` names a copied column. Name the job's upper-bound audit column.")
        return self

    @property
    def written_as(self) -> Write:
        """A copied file replaces its namesake, and an incremental run can only add a file of new rows."""
        if self.destination.format == "binary":
            return Write.MERGE if self.write is Write.APPEND else self.write
        adds_files = self.destination.files and self.watermark and "write" not in self.model_fields_set
        return Write.APPEND if adds_files else self.write

    @property
    def name(self) -> str:
        return str(self.destination)


class JobConfig(Model):
    name: Name
    item_id: str | None = None
    """The Fabric item's id. Events and runs match on this, else on the name."""
    source: Name | None = None
    """A connection. Leave it out where copywatch cannot reach the source."""
    destination: Name | None = None
    timeout: Duration = timedelta(hours=2)
    """The job's own limit."""
    every: Duration | None = None
    """The longest gap in the job's schedule."""
    grace: Duration | None = None
    """How long a difference may wait before it counts as lost. Default: 48h, or twice the longest gap."""
    deduplicates: bool = False
    """As on a table, for every run of the job."""
    owner: Name | None = None
    """Who looks after the job. Cards show it as text."""
    channel: Annotated[tuple[Name, ...], BeforeValidator(listed)] = ()
    """The channels that hear of this job. Default: those that no job names, or else all."""
    tables: tuple[TableConfig, ...] = ()

    @property
    def connections(self) -> set[str]:
        return {name for name in (self.source, self.destination) if name}


def settings_digest(job: JobConfig, table: TableConfig, step: str) -> str:
    """Changes with any setting that could change what a step makes of the same data."""
    return _digest(job.source, job.destination, _Same(table), step == "freshness")


def reach_digest(job: JobConfig, table: TableConfig) -> str:
    settings = (job.destination, table.name, table.where, str(table.window), table.deleted_column)
    return format(crc32(json.dumps(settings).encode()), "x")


class _Same:
    """A table as a cache's key. Its settings are frozen, but hold a mapping, which has no hash."""

    def __init__(self, table: TableConfig) -> None:
        self.table = table

    def __hash__(self) -> int:
        return id(self.table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.table is self.table


@lru_cache(maxsize=2_048)
def _digest(source: str | None, destination: str | None, same: _Same, with_freshness: bool) -> str:
    beside = {"partition", "sweep"} if with_freshness else {"partition", "sweep", "freshness"}
    settings = (
        source,
        destination,
        same.table.model_dump(exclude=beside, exclude_defaults=True, warnings=False),
    )
    text = json.dumps(
        settings, sort_keys=True, default=lambda v: sorted(v) if isinstance(v, frozenset) else str(v)
    )
    return sha256(text.encode()).hexdigest()[:12]
