"""The rolling sweep of a large table's column values: one slice of its keys a day."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate

from checks.findings import Kind, Verdict
from checks.rows.bookkeeping import losses_after
from checks.rows.comparison import Comparison, KeyRange
from checks.rows.counter import Group
from checks.rows.file_findings import with_files
from checks.rows.inspection import CompareOptions, Extent, Inspection, inspect
from checks.rows.ledger import Sketch
from checks.rows.reconciliation import RowMemory
from checks.rows.reporting import altered_findings
from checks.rows.values import with_values

# A daily check that comes a little early still counts as the next day's.
_A_DAY = timedelta(hours=20)

Part = tuple[int, int] | KeyRange


@dataclass(frozen=True)
class SweepMemory:
    part: int = 0
    began: datetime | None = None  # When the sweep came to this slice.
    done: bool = False
    # The highest key of each slice but the last. Without these, a key's slice goes by its hash.
    ends: tuple[int, ...] = ()
    hashed_until: int = 0  # The round that began by hash goes on beside the ranges, before this part.
    newest: int | None = None  # Keys above this have come since the last slice.


def sweep(
    comparison: Comparison, days: int, memory: SweepMemory, rows: RowMemory, options: CompareOptions
) -> tuple[Verdict, SweepMemory, RowMemory]:
    """Comes after the full comparison, and judges only the rows which that found settled."""
    now, ledger = options.now, rows.ledger
    if rows.values_at == rows.compared_at or ledger.settled is None or ledger.sketch is None or ledger.reload:
        return Verdict(), memory, rows
    since = now - memory.began if memory.began and memory.done and memory.began <= now else None
    # Checks that are days apart catch up.
    due = 1 if since is None else (since + timedelta(days=1) - _A_DAY) // timedelta(days=1)
    comparison, remarks = with_values(comparison) if due else (comparison, ())
    if not comparison.values:
        return Verdict(remarks=remarks), memory, rows

    def look(part: Part | None) -> Inspection:
        extent = Extent(ledger.settled_rows, ledger.settled, ledger.settled)
        own = replace(ledger, sketch=None, waiting=())
        return inspect(replace(comparison, part=part), own, replace(options, newer_run=None), extent)

    first = memory.part + memory.done
    numbers = range(first, first + due)
    parts, memory = next_slices(memory, numbers, days, ledger.sketch if comparison.key_is_number else None)
    memory = replace(memory, part=numbers[-1], began=now, done=True)
    if due < days and not any(look(part).fresh[Kind.VALUES_ALTERED].rows for part in parts):
        swept = ", ".join(str(number % days + 1) for number in numbers)
        return Verdict(remarks=(f"Compared the values of slice {swept} of {days}.", *remarks)), memory, rows
    # What one slice holds, the others may too. One page tells of them all.
    seen = look(None)
    altered = seen.fresh[Kind.VALUES_ALTERED]
    seen = replace(seen, fresh={kind: Group() for kind in seen.fresh} | {Kind.VALUES_ALTERED: altered})
    if altered.rows:
        others = (loss for loss in ledger.losses if loss.kind is not Kind.VALUES_ALTERED)
        losses = (*others, *(loss for loss in losses_after(seen) if loss.kind is Kind.VALUES_ALTERED))
        ledger = replace(ledger, losses=losses, whole_until=None)
        rows = replace(rows, ledger=ledger, whole_at=None, mark=None, lost=rows.lost + altered.rows)
    findings = tuple(altered_findings(seen)) if altered.rows else ()
    if files := comparison.source_table.files:
        findings = tuple(with_files(findings, seen, files))
    return Verdict(findings, remarks=remarks), memory, rows


def next_slices(
    memory: SweepMemory, numbers: range, days: int, sketch: Sketch | None
) -> tuple[list[Part], SweepMemory]:
    """Ranges, which an index or a file's statistics can serve, given the sketch of an integer key.

    An end moves only as a round begins, and only up. So no key moves to a later day, or misses a round.
    """
    even, parts = _even_ends(sketch, days), list[Part]()
    if not sketch or len(memory.ends) != days - 1:
        hashed_until = numbers.start + days if memory.began else 0
        memory = replace(memory, ends=even, hashed_until=hashed_until, newest=None)
    for number in numbers:
        day = number % days
        if day == 0 and even:
            memory = replace(memory, ends=tuple(map(max, memory.ends, even)))
        if memory.ends:
            parts.append(KeyRange(*(None, *memory.ends, None)[day : day + 2]))
        if not memory.ends or number < memory.hashed_until:
            parts.append((day, days))
    if not (memory.ends and sketch and sketch.buckets.width and sketch.checksums):
        return parts, memory
    # One bad run spoils neighbouring keys, which should not wait a week for their range.
    parts += [KeyRange(memory.newest)] if memory.newest is not None else []
    return parts, replace(memory, newest=max(sketch.checksums) * sketch.buckets.width)


def _even_ends(sketch: Sketch | None, days: int) -> tuple[int, ...]:
    """Empty where the sketch's ranges are too coarse to share out the rows."""
    if not (sketch and sketch.buckets.width and sketch.checksums):
        return ()
    buckets = sorted(sketch.checksums)
    sizes = [sketch.checksums[bucket][0] for bucket in buckets]
    reached = list(accumulate(sizes))
    if max(sizes) * days > reached[-1]:
        return ()
    places = (bisect_left(reached, reached[-1] * day // days + 1) for day in range(1, days))
    return tuple(buckets[place] * sketch.buckets.width for place in places)
