"""The whole config, and what it tells the checks."""

import os
from collections import Counter
from datetime import timedelta
from hashlib import sha256
from math import ceil
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, model_validator

from checks.jobs import JobSpec, Partitioning, TableSpec
from copywatch.config.connections import Connection
from copywatch.config.jobs import JobConfig, TableConfig, reach_digest, settings_digest
from copywatch.config.runs import RunSourceConfig
from copywatch.config.schedule import Digest, DigestConfig, ScheduleConfig
from copywatch.config.services import (
    ChannelConfig,
    EventsConfig,
    State,
    StatusUrl,
    default_channel_name,
    status_url_setting,
)
from copywatch.config.values import Model, Name

_GRACE = timedelta(hours=48)


def _known_version(version: int) -> int:
    if version != 1:
        raise ValueError("This copywatch reads version 1. Write `version: 1`, or upgrade copywatch.")
    return version


class Config(Model):
    version: Annotated[int, AfterValidator(_known_version)] = 1
    connections: dict[Name, Connection]
    state: State | None = None
    """Default: copywatch.db beside this file, or in Azure the Function app's own Table Storage."""
    runs: tuple[RunSourceConfig, ...] = ()
    alerts: tuple[ChannelConfig, ...] = ()
    status_url: StatusUrl | None = Field(default_factory=status_url_setting, validate_default=True)
    """The status page, for cards to link to. Default: $COPYWATCH_STATUS_URL, if it is set."""
    digest: Digest = Field(default_factory=DigestConfig)
    """When the daily digest goes out, or `off`."""
    events: EventsConfig | None = None
    schedule: ScheduleConfig = Field(default_factory=ScheduleConfig)
    jobs: tuple[JobConfig, ...]

    _folder: Path = PrivateAttr(default=Path())
    _file: Path = PrivateAttr(default=Path())

    @model_validator(mode="after")
    def _remember_folder(self, info: ValidationInfo) -> Any:
        self._folder = (info.context or {}).get("folder", Path())
        self._file = (info.context or {}).get("file", Path()).resolve()
        return self

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def identity(self) -> str:
        """Tells apart the configs that share a store. Every Function app keeps its file at one path."""
        return sha256(repr((os.environ.get("WEBSITE_SITE_NAME"), str(self._file))).encode()).hexdigest()[:16]

    @property
    def digest_channels(self) -> list[str]:
        return [name for name, channel in self.channels.items() if not channel.is_pager]

    @property
    def channels(self) -> dict[str, ChannelConfig]:
        seen: Counter[str] = Counter()
        named = {}
        for channel in self.alerts:
            seen[channel.type] += 1
            named[channel.name or default_channel_name(channel.type, seen[channel.type])] = channel
        return named

    def job_spec(self, job: JobConfig) -> JobSpec:
        return JobSpec(
            name=job.name,
            timeout=job.timeout,
            every=job.every,
            deduplicates=job.deduplicates,
            tables=tuple(self.table_spec(job, table) for table in job.tables),
        )

    def table_spec(
        self, job: JobConfig, table: TableConfig, longest_gap: timedelta | None = None
    ) -> TableSpec:
        """`longest_gap` is the one that the job's runs show."""
        return TableSpec(
            job=job.name,
            name=table.name,
            write=table.written_as,
            key=table.key,
            watermark=table.watermark,
            columns=table.columns,
            other_columns=table.other_columns,
            ignore_columns=table.ignore_columns,
            mirrors_deletes=table.deletes == "mirrored",
            deduplicates=table.deduplicates or job.deduplicates,
            freshness=table.freshness.contract() if table.freshness else None,
            partition=Partitioning(**dict(table.partition)) if table.partition else None,
            tolerance=table.tolerance,
            audit_column=table.audit_column,
            bound_column=table.bound_column,
            current_column=table.current_column,
            deleted_column=table.deleted_column,
            window=table.window.over(table.watermark) if table.window else None,
            sweep_days=ceil(table.sweep / timedelta(days=1)) if table.sweep else None,
            grace=job.grace or max(_GRACE, 2 * (job.every or longest_gap or timedelta())),
            timeout=job.timeout,
            terms=settings_digest(job, table, "rows"),
            reach=reach_digest(job, table),
            source_timezone=self.connections[job.source].timezone if job.source else None,
            destination_timezone=self.connections[job.destination].timezone if job.destination else None,
        )
