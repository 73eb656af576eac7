"""Turns the attempts at a pipeline's activities into runs. Fabric and Data Factory report them alike."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from checks.runs import Lane, Run, RunStatus
from copywatch.runs.values import count, text

_WORST_FIRST = (RunStatus.FAILED, RunStatus.RUNNING, RunStatus.CANCELLED, RunStatus.SUCCEEDED)
_HANDOVER = timedelta(seconds=5)  # From the end of a loop's turn to the start of the next.


@dataclass(frozen=True)
class Attempt:
    run: Run
    work: tuple[str | None, ...]  # Equal for attempts at the same thing, within one pipeline run.
    tables: tuple[Run, ...] = ()  # An invoked Copy Job reports each of its tables.


def dig(value: Any, *path: str) -> Any:
    """The value at a path in a service's JSON, which may come as text, be cut short, or lack any key."""
    for key in path:
        if isinstance(value, str):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                return None
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def reported_count(value: Any) -> int | None:
    """A service's count. One that makes no sense, such as -1, is unknown: the run itself still matters."""
    try:
        return count(value)
    except ValueError:
        return None


def table_name(schema: Any, table: Any) -> str | None:
    if not (table and isinstance(table, str)):
        return None
    return f"{schema}.{table}" if schema and isinstance(schema, str) else table


def with_copy_details(run: Run, settings: Any, output: Any) -> Run:
    """Adds what a Copy activity's input and output say."""
    sink = dig(settings, "sink", "datasetSettings", "typeProperties")
    verdict = dig(output, "dataConsistencyVerification", "InconsistentData")
    return replace(
        run,
        table=table_name(dig(sink, "schema"), dig(sink, "table")) or run.table,
        source_type=text(dig(settings, "source", "type")) or run.source_type,
        rows_read=reported_count(dig(output, "rowsRead")),
        rows_written=reported_count(dig(output, "rowsCopied")),
        rows_skipped=reported_count(dig(output, "rowsSkipped")),
        files_read=reported_count(dig(output, "filesRead")),
        bytes_read=reported_count(dig(output, "dataRead")),
        parallel_copies=reported_count(dig(output, "usedParallelCopies")),
        inconsistent=str(verdict).lower() in ("found", "skipped"),
    )


def after_retries(attempts: Iterable[Attempt], shortest_pause: timedelta = timedelta()) -> list[Run]:
    """One pipeline run's attempts, with each failed one folded into the attempt that repeated it."""
    chains: list[list[Attempt]] = []
    unfollowed: defaultdict[tuple[str | None, ...], list[list[Attempt]]] = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: attempt.run.started_at):
        if attempt.run.skipped_as:
            chains.append([attempt])
            continue
        chain = _continued(unfollowed[attempt.work], attempt.run.started_at, shortest_pause)
        if not chain:
            chains.append(chain)
        chain.append(attempt)
        if attempt.run.status in (RunStatus.FAILED, RunStatus.SUCCEEDED):
            unfollowed[attempt.work].append(chain)
    return [run for chain in chains for run in _outcome(chain)]


def _continued(unfollowed: list[list[Attempt]], start: datetime, pause: timedelta) -> list[Attempt]:
    """The attempts that one at `start` repeats. A loop's next turn repeats none, and settles a failure."""

    def rested(chain: list[Attempt]) -> timedelta:
        return start - chain[-1].run.last_seen

    def failed(chain: list[Attempt]) -> bool:
        return chain[-1].run.status is RunStatus.FAILED

    unfollowed[:] = (chain for chain in unfollowed if failed(chain) or rested(chain) < min(pause, _HANDOVER))
    over = [chain for chain in unfollowed if rested(chain) >= timedelta()]
    if not over:
        return []
    before = min(over, key=lambda chain: (failed(chain), rested(chain) >= pause))
    unfollowed.remove(before)
    return before if failed(before) and rested(before) >= pause else []


def _outcome(chain: list[Attempt]) -> list[Run]:
    last = chain[-1]
    errors = [attempt.run for attempt in chain if attempt.run.error or attempt.run.error_code]
    blamed = errors[-1] if errors else last.run
    run = replace(
        last.run,
        started_at=chain[0].run.started_at,
        retries=max(len(chain) - 1, last.run.retries or 0) or last.run.retries,
        error=blamed.error,
        error_code=blamed.error_code,
    )
    if not any(table.status is RunStatus.FAILED for table in last.tables):
        return [run, *last.tables]
    # The failure belongs to the tables that failed, so that it is told once and by name.
    return [
        replace(
            table,
            retries=run.retries,
            error=table.error or run.error,
            error_code=table.error_code or run.error_code,
        )
        if table.status is RunStatus.FAILED
        else table
        for table in last.tables
    ]


def added_up(runs: Iterable[Run]) -> list[Run]:
    """One record, with the worst status, for the copies into one table or the turns of one loop."""
    turns: defaultdict[Lane, list[Run]] = defaultdict(list)
    skipped: list[Run] = []
    for run in runs:
        (skipped if run.skipped_as else turns[run.lane]).append(run)
    return [parts[0] if len(parts) == 1 else _together(parts) for parts in turns.values()] + skipped


def _together(parts: list[Run]) -> Run:
    lead = min(parts, key=lambda run: (_WORST_FIRST.index(run.status), not run.retries))
    # Read and written are compared, so both sums cover the same parts.
    paired = [run for run in parts if run.rows_read is not None and run.rows_written is not None]
    ends = [run.ended_at for run in parts if run.ended_at]
    going = lead.status is RunStatus.RUNNING and len(ends) < len(parts)
    return replace(
        lead,
        started_at=min(run.started_at for run in parts),
        ended_at=max(ends) if ends and not going else None,
        turns=len(parts),
        queued=all(run.queued for run in parts),
        rows_read=_total(run.rows_read for run in paired),
        rows_written=_total(run.rows_written for run in paired or parts),
        rows_skipped=_total(run.rows_skipped for run in parts),
        retries=_total(run.retries for run in parts),
        files_read=_total(run.files_read for run in parts),
        bytes_read=_total(run.bytes_read for run in parts),
        inconsistent=any(run.inconsistent for run in parts),
    )


def _total(counts: Iterable[int | None]) -> int | None:
    known = [number for number in counts if number is not None]
    return sum(known) if known else None
