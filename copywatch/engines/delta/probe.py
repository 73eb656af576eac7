"""Whether Delta tables have gained a commit. No log is read: it only looks for the next commit's file."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from copywatch.config.connections import DeltaConnection
from copywatch.engines import failures
from copywatch.engines.commits import LogPosition
from copywatch.engines.delta.lake import Lake

_REQUESTS_AT_ONCE = 16


def position_of(config: DeltaConnection, table: tuple[str, str], version: int) -> LogPosition:
    return LogPosition(table, version, None if "://" in config.path else _stamp(config, table, version))


def outdated(name: str, config: DeltaConnection, known: Collection[LogPosition]) -> set[LogPosition]:
    lake = Lake(name, config)
    if not lake.is_remote:
        return {
            each
            for each in known
            if _stamp(config, each.table, each.version + 1) is not None
            or _stamp(config, each.table, each.version) != each.stamp
        }
    # The public DeltaStorageHandler wraps this one, but needs pyarrow, which the app does not carry.
    from deltalake._internal import DeltaFileSystemHandler
    from deltalake.exceptions import DeltaError

    def has_next(position: LogPosition) -> bool:
        try:
            files.open_input_file(_commit(position.table, position.version + 1))  # One HEAD request.
        except FileNotFoundError:
            return False
        return True

    try:
        files = DeltaFileSystemHandler(config.path, lake.storage_options())
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as requests:
            return {each for each, moved in zip(known, requests.map(has_next, known), strict=True) if moved}
    except (DeltaError, OSError, ValueError) as error:
        raise failures.unreachable(name, type(error).__name__) from None


def _commit(table: tuple[str, str], version: int) -> str:
    return "/".join((*filter(None, table), "_delta_log", f"{version:020}.json"))


def _stamp(config: DeltaConnection, table: tuple[str, str], version: int) -> int | None:
    try:
        return Path(config.path, _commit(table, version)).stat().st_mtime_ns
    except OSError:
        return None
