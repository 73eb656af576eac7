"""Mistakes that lie between sections. It works on the fitted file, so it runs even where a model refuses."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from checks.wording import suggestion
from copywatch.config.document import Mapping, Sequence
from copywatch.config.jobs import TableRef
from copywatch.config.mistakes import Keys, Mistakes
from copywatch.config.services import default_channel_name
from copywatch.config.variables import Variables

_Named = tuple[Any, Keys, int]


def link(root: Mapping, mistakes: Mistakes, variables: Variables) -> None:
    """Checks names and references, and gives each reference the spelling of what it names."""
    connections = root.get("connections")
    jobs = list(_sections(root, "jobs"))
    if isinstance(connections, Mapping):
        named = ((name, ("connections", name), line) for name, line in connections.lines.items())
        _unique(named, "connection name", mistakes)
        spelling = {name.casefold(): name for name in connections}
        for job, keys, _ in jobs:
            _resolve(job, keys, spelling, mistakes, variables)
            _match_kinds(job, keys, connections, mistakes)
    for field, what in (("name", "job name"), ("item_id", "item_id")):
        given = ((job[field], (*keys, field), job.lines[field]) for job, keys, _ in jobs if field in job)
        _unique(given, what, mistakes)
    for job, keys, line in jobs:
        _check_tables(job, keys, line, mistakes)
    channels = list(_channel_names(root))
    _unique(channels, "channel name", mistakes)
    known = {name.casefold(): name for name, _, _ in channels if isinstance(name, str)}
    for job, keys, _ in jobs:
        _route(job, (*keys, "channel"), known, mistakes, variables)


def _sections(parent: Mapping, key: str, keys: Keys = ()) -> Iterator[tuple[Mapping, Keys, int]]:
    items = parent.get(key)
    if isinstance(items, Sequence):
        for index, item in enumerate(items):
            if isinstance(item, Mapping):
                yield item, (*keys, key, index), items.lines[index]


def _unique(named: Iterable[_Named], what: str, mistakes: Mistakes) -> None:
    seen: dict[str, int] = {}
    for name, keys, line in named:
        if not isinstance(name, str):
            continue
        if name.casefold() in seen:
            mistakes.repeated(line, keys, what, seen[name.casefold()])
        seen.setdefault(name.casefold(), line)


def _resolve(
    job: Mapping, keys: Keys, spelling: dict[str, str], mistakes: Mistakes, variables: Variables
) -> None:
    for side in ("source", "destination"):
        name = job.get(side)
        if not isinstance(name, str):
            continue
        if name.casefold() in spelling:
            job[side] = spelling[name.casefold()]
        else:
            advice = suggestion(name, spelling.values()) or "Add it under `connections`."
            message = variables.hide(f"'{name}' is not a connection. {advice}", (*keys, side))
            mistakes.add(job.lines[side], (*keys, side), message)


def _match_kinds(job: Mapping, keys: Keys, connections: Mapping, mistakes: Mistakes) -> None:
    for side in ("source", "destination"):
        connection = connections.get(job[side]) if isinstance(job.get(side), str) else None
        if not isinstance(connection, Mapping):
            continue
        holds_files = connection.get("type") == "files"
        for table, place, _ in _sections(job, "tables", keys):
            if side in table and holds_files != (isinstance(table[side], Mapping) and "files" in table[side]):
                message = (
                    f'The {side} is a connection of files. Write {{files: "orders/*.csv"}}.'
                    if holds_files
                    else "`files` needs a connection of `type: files`."
                )
                mistakes.add(table.lines[side], (*place, side), message)


def _route(
    job: Mapping, keys: Keys, spelling: dict[str, str], mistakes: Mistakes, variables: Variables
) -> None:
    def spelt(name: Any) -> Any:
        if not isinstance(name, str):
            return name
        if name.casefold() not in spelling:
            advice = suggestion(name, spelling.values()) or "Add it under `alerts`, with this `name`."
            message = variables.hide(f"'{name}' is not a channel. {advice}", keys)
            mistakes.add(job.lines["channel"], keys, message)
        return spelling.get(name.casefold(), name)

    given = job.get("channel")
    if isinstance(given, Sequence):
        given[:] = map(spelt, given)
    elif given:
        job["channel"] = spelt(given)


def _check_tables(job: Mapping, keys: Keys, line: int, mistakes: Mistakes) -> None:
    tables = list(_sections(job, "tables", keys))
    if tables and "destination" not in job:
        mistakes.add(line, keys, "`destination` is missing. Name the connection that holds the job's tables.")
    for table, place, table_line in tables:
        if "source" in job and "source" not in table:
            mistakes.add(
                table_line, place, "`source` is missing. Name the table or query that the job reads."
            )
    _unique(_table_names(tables), "destination table", mistakes)


def _table_names(tables: list[tuple[Mapping, Keys, int]]) -> Iterator[_Named]:
    for table, keys, _ in tables:
        with suppress(ValidationError):  # The model reports it.
            destination = TableRef.model_validate(table.get("destination"))
            yield str(destination), (*keys, "destination"), table.lines["destination"]


def _channel_names(root: Mapping) -> Iterator[_Named]:
    seen: Counter[str] = Counter()
    for channel, keys, line in _sections(root, "alerts"):
        seen[channel["type"]] += 1
        default = default_channel_name(channel["type"], seen[channel["type"]])
        yield channel.get("name", default), (*keys, "name"), channel.lines.get("name", line)
