"""When a Delta table last had a row inserted or updated."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from deltalake import DeltaTable
from deltalake._internal import DeltaFileSystemHandler

from checks.findings import Unreadable

# How many commits are read before the files' own times stand in. A remote commit costs two requests.
MOST_LOCAL_COMMITS = 10_000
MOST_REMOTE_COMMITS = 300

# These can add files, but only with rows that the table has held before.
_REWRITES = frozenset({"DELETE", "OPTIMIZE", "REORG", "RESTORE"})
# Spark writes numTargetRowsInserted and delta-rs num_target_rows_inserted; both fold to these.
_CHANGED_ROWS = ("numtargetrowsinserted", "numtargetrowsupdated", "numupdatedrows")


@dataclass(frozen=True)
class _Commit:
    version: int
    info: dict[str, Any]
    added: list[dict[str, Any]]
    removed: set[str]

    @property
    def milliseconds(self) -> int | None:
        stated = self.info.get("inCommitTimestamp") or self.info.get("timestamp")
        return stated or max((file["modificationTime"] for file in self.added), default=None)

    @property
    def wrote_rows(self) -> bool:
        if str(self.info.get("operation")).upper() in _REWRITES or not any(map(self._has_rows, self.added)):
            return False
        stated = self.info.get("operationMetrics") or {}
        metrics = {name.replace("_", "").lower(): str(value) for name, value in stated.items()}
        if changed := [metrics[name] for name in _CHANGED_ROWS if name in metrics]:
            return any(count != "0" for count in changed)
        # Replacing part of a table with nothing rewrites the rows that shared its files.
        written = metrics.get("numaddedrows") or metrics.get("numoutputrows")
        return written != "0" and (written is None or written != metrics.get("numcopiedrows"))

    def _has_rows(self, file: dict[str, Any]) -> bool:
        # A file that is removed and added again has only gained a deletion vector.
        if not file.get("dataChange", True) or file["path"] in self.removed:
            return False
        return bool(json.loads(file.get("stats") or "{}").get("numRecords") != 0)


def last_write(table: DeltaTable) -> datetime | None:
    """The time of the last commit that wrote rows, or of the table's creation if none ever did.

    Where the log no longer reaches that commit, this is the latest time that it can have had, so that a
    contract never breaks on a guess. None if nothing tells.
    """
    oldest = None
    try:
        for commit in _commits(table):
            oldest = commit.milliseconds or oldest
            if commit.wrote_rows or commit.version == 0:
                return _instant(oldest)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreadable(
            "A commit in the Delta log is damaged.", "Check that the Delta table is whole and can be read."
        ) from None
    newest_file = max(table.get_add_actions().column("modification_time").to_pylist(), default=None)
    return _instant(newest_file and min(newest_file, oldest or newest_file))


def _commits(table: DeltaTable) -> Iterator[_Commit]:
    """Newest first. `DeltaTable.history` shows no actions, and passes over commits without a commitInfo."""
    # The public DeltaStorageHandler wraps this one, but needs pyarrow, which the app does not carry.
    files = DeltaFileSystemHandler.from_table(table._table, table._storage_options, None)
    most = MOST_LOCAL_COMMITS if table.table_uri.startswith("file:") else MOST_REMOTE_COMMITS
    for version in range(table.version(), -1, -1)[:most]:
        try:
            file = files.open_input_file(f"_delta_log/{version:020}.json")
        except FileNotFoundError:
            return  # The log has been cleaned up to here.
        actions = [json.loads(line) for line in file.read(file.size()).splitlines() if line.strip()]
        yield _Commit(
            version,
            next((action["commitInfo"] for action in actions if action.get("commitInfo")), {}),
            [action["add"] for action in actions if action.get("add")],
            {action["remove"]["path"] for action in actions if action.get("remove")},
        )


def _instant(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else datetime.fromtimestamp(milliseconds / 1000, UTC)
