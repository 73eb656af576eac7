"""Temporary folders for rows: bounded together, and removed even after the process was killed."""

import os
import shutil
import sys
import tempfile
import time
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from checks.findings import Unreadable
from copywatch.azure.credentials import running_in_azure

MOST_BYTES_IN_AZURE = 500_000_000  # For all of a process's folders. An instance has 0.8 GB of disk.
_PREFIX = "copywatch-scratch-"
_SECONDS_TO_LOCK = 60

_sizes: dict[Path, int] = {}


class Scratch:
    def __init__(self) -> None:
        _remove_abandoned()
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self.remove = weakref.finalize(self, _remove, self.path, _locked(self.path))

    def require_room(self) -> None:
        """Call it as the files grow."""
        size = 0
        for file in self.path.iterdir():
            with suppress(FileNotFoundError):
                size += file.stat().st_size
        _sizes[self.path] = size
        taken = sum(list(_sizes.values()))
        most = MOST_BYTES_IN_AZURE if running_in_azure() else (taken + shutil.disk_usage(self.path).free) // 2
        if taken > most:
            raise _too_large(f"take over {most // 10**6:,} MB of temporary disk")

    def discard(self, file: Path) -> None:
        with suppress(FileNotFoundError):
            size = file.stat().st_size
            file.unlink()
            _sizes[self.path] = max(_sizes.get(self.path, 0) - size, 0)


def unwritable() -> Unreadable:
    return _too_large("could not be written to the temporary folder, which may be full")


def _too_large(fault: str) -> Unreadable:
    return Unreadable(
        f"The rows that are read for the comparison {fault}.",
        "Narrow the table with `where` or `window`, or its `files`, list its large columns in "
        "`ignore_columns`, or lower the connection's `concurrency`.",
    )


def _remove(folder: Path, lock: int | None) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _sizes.pop(folder, None)
    if lock is not None:
        os.close(lock)


def _locked(folder: Path) -> int | None:
    """A lock that ends with the process. None where another holds it, or the system has none."""
    if sys.platform == "win32":
        return None
    import fcntl

    lock = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(lock)
        return None
    return lock


@cache
def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _SECONDS_TO_LOCK and (lock := _locked(folder)):
                _remove(folder, lock)
