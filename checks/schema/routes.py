"""Which source columns the job copies, and where to."""

from collections.abc import Sequence
from typing import NamedTuple

from checks.columns import Column, find_name
from checks.jobs import TableSpec
from checks.pairing import counterpart


class Route(NamedTuple):
    source: Column
    destination: Column

    @property
    def types(self) -> str:
        return f"{self.source.type.name} to {self.destination.type.name}"


def is_wanted(spec: TableSpec, name: str) -> bool:
    """A whole mapping copies only what it names. The key and the watermark go without saying."""
    return bool(not spec.maps_every_column or find_name(name, spec.columns) or role_of(spec, name))


def role_of(spec: TableSpec, name: str) -> str | None:
    if find_name(name, spec.key or ()):
        return "key"
    return "watermark" if find_name(name, [spec.watermark or ""]) else None


def find_routes(spec: TableSpec, source: Sequence[Column], destination: Sequence[Column]) -> dict[str, Route]:
    """By the source's name."""
    wanted = (column for column in source if is_wanted(spec, column.name))
    copies = ((column, counterpart(spec, column.name, destination, source)) for column in wanted)
    return {column.name: Route(column, copy) for column, copy in copies if copy}
