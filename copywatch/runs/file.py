"""Runs from a JSON Lines file."""

import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydantic_core import from_json

from checks.findings import Unreadable
from checks.runs import Run
from checks.wording import counted
from copywatch.base.errors import UsageError
from copywatch.runs.record import run_from
from copywatch.runs.source import PollRequest
from copywatch.runs.values import not_a_status

LONGEST_LINE = 1_000_000
MOST_LINES = 2_000_000
_MOST_BAD_LINES = 1_000
_ONE_A_LINE = "Write one JSON object a line, with no brackets or commas between them."


class _BadLine(UsageError):
    """One line is no run. The others may still be read."""

    half_written = False


class _CutShort(ValueError):
    """The JSON ends before its object does."""


def read_runs(path: Path) -> list[Run]:
    """Every run, in the file's order. The first bad line raises UsageError."""
    runs = []
    for item in _scan(path):
        if isinstance(item, _BadLine):
            raise item
        runs.append(item)
    return runs


class FileSource:
    """Gives the whole file at each poll, so it needs no cursor."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, reading: PollRequest) -> Iterator[Run]:
        return self._good_runs()

    def probe(self, reading: PollRequest) -> str:
        return f"{self._path.name} holds {counted(sum(1 for _ in self._good_runs()), 'run')}."

    def _good_runs(self) -> Iterator[Run]:
        bad: list[_BadLine] = []
        try:
            for item in _scan(self._path):
                if isinstance(item, Run):
                    yield item
                elif not item.half_written:
                    bad.append(item)
                    if len(bad) == _MOST_BAD_LINES:
                        raise UsageError(f"{bad[0]} Reading stopped after {len(bad):,} bad lines.")
        except UsageError as error:
            raise Unreadable(str(error), "Correct the file, or `path` under `runs`.") from error
        if bad:
            left_out = counted(len(bad), "line was", "lines were")
            raise Unreadable(str(bad[0]), f"Correct the file: {left_out} left out, and the rest was read.")


def _scan(path: Path) -> Iterator[Run | _BadLine]:
    try:
        with path.open("rb") as raw:
            stream = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), errors="replace")
            for number, line in enumerate(iter(partial(stream.readline, LONGEST_LINE + 1), ""), 1):
                if number > MOST_LINES:
                    raise UsageError(f"{path} has over {MOST_LINES:,} lines. Remove the oldest runs.")
                if len(line) > LONGEST_LINE:
                    raise UsageError(
                        f"{path}, line {number}: It has over {LONGEST_LINE:,} characters. {_ONE_A_LINE}"
                    )
                # Files that were joined keep a byte order mark at each seam.
                if content := line.strip().lstrip("\ufeff"):
                    try:
                        yield _run(content)
                    except ValueError as error:
                        bad = _BadLine(f"{path}, line {number}: {error}")
                        bad.half_written = isinstance(error, _CutShort) and not line.endswith("\n")
                        yield bad
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def _run(line: str) -> Run:
    try:
        record = from_json(line)
    except ValueError as error:
        reason = str(error).replace("line 1 ", "")
        if reason.startswith("recursion"):
            raise ValueError("It nests over 200 levels deep. Remove what is not part of the run.") from None
        # Half a character decodes as U+FFFD, which the parser may meet before the end.
        ends_early = reason.startswith("EOF") or line.endswith("\ufffd")
        kind = _CutShort if line[0] in "{\ufffd" and ends_early else ValueError
        raise kind(f"It is not valid JSON ({reason}). {_ONE_A_LINE}") from None
    if type(record) is not dict:
        raise ValueError(f"It is not a JSON object. {_ONE_A_LINE}")
    run = run_from(record)
    if run.skipped_as:  # A service may add statuses, but here it is a slip of the pen.
        raise ValueError(f"`status`: {not_a_status(run.skipped_as)}")
    return run
