"""Where files are kept, and which of them a pattern means."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from checks.findings import Unreadable
from checks.tables import File
from copywatch.base.redaction import redact
from copywatch.engines import failures

# What Spark, Hadoop and desktops leave beside the data.
_LITTER = re.compile(
    r"(^|/)(_temporary/.*|_SUCCESS|_(started|committed)_[^/]*|_(common_)?metadata|[^/]*\.crc|\.DS_Store"
    r"|Thumbs\.db|desktop\.ini|(\._|~\$|\.~lock\.)[^/]*)$"
)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def fixed_part(pattern: str) -> str:
    """The folder above the first wildcard. Without one, the file or folder that is named."""
    head, *rest = re.split(r"[*?]", pattern, maxsplit=1)
    return head.rpartition("/")[0] if rest else head


class Store(ABC):
    filesystem: Any = None  # What DuckDB reads its URLs through, if it cannot by itself.

    def matching(self, pattern: str) -> list[File]:
        """Oldest first. A folder's name means all that is under it."""
        top = fixed_part(pattern)
        parts = re.split(r"(\*\*/?|\*|\?)", pattern)
        wanted = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
        matches = re.compile(wanted + "(?:/.*)?" * (top == pattern), re.DOTALL).fullmatch
        depth = None if top == pattern or "**" in pattern else pattern.count("/")
        with self.guarded():
            found = [f for f in self.under(top, depth) if matches(f.path) and not _LITTER.search(f.path)]
        return sorted(found, key=lambda file: (file.modified, file.path))

    @abstractmethod
    def under(self, top: str, depth: int | None) -> Iterator[File]:
        """It may leave out paths with more than `depth` slashes."""

    @abstractmethod
    def open(self, path: str) -> IO[bytes]: ...

    @abstractmethod
    def url(self, path: str) -> str:
        """For DuckDB."""

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"A folder cannot be listed: {error.strerror}."
            raise Unreadable(cause, "Let copywatch's user read it.", detail=redact(error)) from None


class LocalStore(Store):
    def __init__(self, name: str, path: str) -> None:
        self._root = Path(path)
        if not self._root.is_dir():
            raise failures.unreachable(name, "", f"The folder {redact(path)} does not exist.")

    def under(self, top: str, depth: int | None) -> Iterator[File]:
        with suppress(FileNotFoundError):  # A processed file may be moved away at any moment.
            if not (place := self._root / top).is_dir():
                facts = place.stat()
                yield File(top, facts.st_size, datetime.fromtimestamp(facts.st_mtime, UTC))
            elif depth is None or not top or top.count("/") < depth:
                with os.scandir(place) as entries:
                    names = [entry.name for entry in entries]
                for name in names:
                    yield from self.under(f"{top}/{name}" if top else name, depth)

    def open(self, path: str) -> IO[bytes]:
        return (self._root / path).open("rb")

    def url(self, path: str) -> str:
        return str(self._root / path)
