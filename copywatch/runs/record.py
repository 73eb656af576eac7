"""The run record, as a line of a file or a row of the user's own query gives it."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from checks.runs import Partition, Run
from copywatch.runs.values import amount, count, flag, instant, reported, shown, text

_REQUIRED = ("job", "run_id", "status", "started_at")
_LONGEST_NAME = 1_000  # Names are stored whole, and a stored record is bounded.


def _name(value: Any) -> str | None:
    name = (value.strip() or None) if type(value) is str else text(value)
    if name and "\ufffd" in name:
        raise ValueError(f"{shown(name)} holds bytes that are not UTF-8. Save the file as UTF-8.")
    if name and len(name) > _LONGEST_NAME:
        raise ValueError(f"{shown(name)} has over {_LONGEST_NAME:,} characters. Shorten it.")
    return name


def _message(value: Any) -> str | None:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else text(value)


def _partitions(value: Any) -> tuple[Partition, ...]:
    try:
        # Log Analytics gives a dynamic column as JSON text, and PowerShell unwraps a list of one.
        parts = json.loads(value or "[]") if type(value) is str else value
        named = [
            {key.strip().lower(): item for key, item in part.items()}
            for part in ([parts] if type(parts) is dict else parts or ())
        ]
    except (ValueError, TypeError, AttributeError, RecursionError):
        example = '[{"rows": 600, "seconds": 41}]'
        raise ValueError(f"{shown(value)} is not a list of partitions. Write it as {example}.") from None
    return tuple([Partition(count(part.get("rows")), amount(part.get("seconds"))) for part in named])


_FIELDS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("job", "run_id", "table", "item_id", "activity", "source_type"), _name),
    **dict.fromkeys(("started_at", "ended_at"), instant),
    **dict.fromkeys(("rows_read", "rows_written", "rows_skipped", "retries"), count),
    **dict.fromkeys(("files_read", "bytes_read", "parallel_copies"), count),
    "status": text,
    "error_code": text,
    "error": _message,
    "partitions": _partitions,
    "inconsistent": flag,
}
_SPELLINGS = {name.replace("_", ""): name for name in _FIELDS}


@lru_cache(maxsize=1024)
def field_named(key: str) -> str | None:
    """`RunId`, `run id` and `RUN_ID` are all `run_id`. None for a key that is no field of a run."""
    return _SPELLINGS.get(re.sub(r"[\s_-]", "", key.lower()))


def run_from(record: dict[str, Any]) -> Run:
    """Raises ValueError with the field and the fix. Unknown keys are ignored."""
    fields: dict[str, Any] = {}
    for key, value in record.items():
        name = key if key in _FIELDS else field_named(key)
        if name is None or value is None:
            continue
        try:
            read = _FIELDS[name](value)
        except ValueError as error:
            raise ValueError(f"`{key}`: {error}") from None
        if read is not None and fields.setdefault(name, read) != read:
            raise ValueError(f"`{name}` is given twice, with different values. Keep one.")
    if "status" in fields:
        fields |= reported(fields["status"])
    try:
        run = Run(**fields)
    except TypeError:
        missing = ", ".join(f"`{name}`" for name in _REQUIRED if name not in fields)
        raise ValueError(f"No value for {missing}. A run needs job, run_id, status and started_at.") from None
    if run.ended_at and run.ended_at < run.started_at:
        raise ValueError("`ended_at` is before `started_at`. Give both in UTC, or each with its offset.")
    return run
