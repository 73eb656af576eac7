"""A job's run history: one record for each run and table, however often and by whom it was reported."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from enum import StrEnum

from checks.history.attempts import without_attempts
from checks.history.gaps import gaps_between, longest_gap, usual_gap
from checks.history.identity import Aliases, align_ids
from checks.runs import Lane, Run, RunContext, RunStatus, overtaken_at

KEPT_FOR = timedelta(weeks=5)
_STARTS_KEPT = 2_000
_LANES_KEPT = 1_000
_RECORDS_SHARED = 500  # Among a job's tables: this many plain records, and as many eventful ones.
_RECORDS_EACH = 4
_FABRIC_TIMEOUT = timedelta(hours=12)  # A Copy Job's real limit, unless its owner changed it.
_EVERY_LANE = ""
_SHORTEST_ERROR = 60


class Mark(StrEnum):
    """What has been done about a record, so that it is done once."""

    TOLD = "told"  # Its failure or cancellation was judged.
    PAGED = "paged"  # Its failure went into the job's incident.
    ACCEPTED = "accepted"  # Somebody closed that incident, so the failure stands no more.
    PUBLISHED = "published"
    RETRIED = "retried"
    SKIPPED = "skipped"
    NOTED = "noted"  # It read more than it wrote, by design.
    OVERRAN = "overran"  # It was still going near its timeout.
    MEASURED = "measured"  # The baseline has seen it.


@dataclass(slots=True)
class Entry:
    run: Run
    marks: frozenset[Mark] = frozenset()

    def mark(self, *marks: Mark) -> None:
        self.marks = self.marks.union(marks)


@dataclass(frozen=True)
class History:
    entries: tuple[Entry, ...] = ()  # In order of start.
    aliases: Aliases = field(default_factory=dict)
    starts: tuple[int, ...] = ()  # In Unix seconds. They outlast the entries, to show the schedule.
    # The latest start among the records that were dropped. Sources repeat them, and they are no news.
    floors: dict[str, datetime] = field(default_factory=dict)
    # Failures that reached an incident, though a crash kept their marks from being stored.
    paged: tuple[str, ...] = ()
    is_counted: bool = False  # Its runs are in the daily counts. Those of an earlier release are not.

    def copy(self) -> "History":
        """One whose entries can be marked."""
        return replace(self, entries=tuple(Entry(entry.run, entry.marks) for entry in self.entries))

    def with_runs(self, source: str, runs: Iterable[Run]) -> "History":
        news = [run for run in runs if not self._was_dropped(run)]
        news, aliases = align_ids((entry.run for entry in self.entries), self.aliases, source, news)
        entries = merge(self.entries, news)
        first = {e.run.run_id: e.run.started_at for e in reversed(entries) if not e.run.queued}
        counted = self.aliases.keys() - self.queued.keys()
        starts = {int(at.timestamp()) for run_id, at in first.items() if run_id not in counted}
        return History(entries, aliases, tuple(sorted(starts.union(self.starts))), self.floors, self.paged)

    @property
    def queued(self) -> dict[str, datetime]:
        """The runs that are not known to have begun. They are not in `starts`, as they may yet be dropped."""
        begun = {entry.run.run_id for entry in self.entries if not entry.run.queued}
        return {e.run.run_id: e.run.started_at for e in self.entries if e.run.run_id not in begun}

    def without_running(self, skipped: Iterable[Run]) -> "History":
        """A run that was seen going, and is now skipped, would otherwise never end."""
        first_id = {alias: run_id for run_id, names in self.aliases.items() for alias in names.values()}
        gone = {(first_id.get(run.run_id), run.lane, RunStatus.RUNNING) for run in skipped if not run.queued}
        entries = tuple(e for e in self.entries if (e.run.run_id, e.run.lane, e.run.status) not in gone)
        ids = {entry.run.run_id for entry in entries}
        return replace(self, entries=entries, aliases={k: v for k, v in self.aliases.items() if k in ids})

    def trimmed(self, needed: Collection[Run] = ()) -> "History":
        """Within the limits of time and size. `needed` are plain records that explain eventful ones."""
        if not self.entries:
            return self
        oldest = self.entries[-1].run.started_at - KEPT_FOR
        shelves: dict[str, list[Entry]] = defaultdict(list)
        lanes: dict[Lane, None] = {}
        for entry in reversed(self.entries):
            if len(lanes) < _LANES_KEPT:
                lanes[entry.run.lane] = None
            shelves[_shelf(entry.run) if entry.run.lane in lanes else _EVERY_LANE].append(entry)
        room = max(_RECORDS_EACH, _RECORDS_SHARED // len(lanes))
        floors = dict(self.floors)
        kept = [entry for entry in self.entries if entry.run in needed][-_LANES_KEPT:]
        for shelf, entries in shelves.items():
            recent = sum(entry.run.started_at > oldest for entry in entries[:room])
            size = 0 if shelf == _EVERY_LANE else max(recent, 2)
            kept += entries[:size]
            for newest in entries[size : size + 1]:
                floors[shelf] = max(newest.run.started_at, floors.get(shelf, newest.run.started_at))
        chosen = set(map(id, kept))
        ids = {entry.run.run_id for entry in kept}
        return History(
            tuple(entry for entry in self.entries if id(entry) in chosen),
            {run_id: names for run_id, names in self.aliases.items() if run_id in ids},
            tuple(start for start in self.starts[-_STARTS_KEPT:] if start > oldest.timestamp()),
            {shelf: at for shelf, at in floors.items() if shelf in shelves or shelf == _EVERY_LANE},
            self.paged[-_LANES_KEPT:],
        )

    def lighter(self) -> "History":
        """For one that is too large to store: long errors are halved first, and then the older records go."""
        longest = max((len(entry.run.error or "") for entry in self.entries), default=0)
        if longest > _SHORTEST_ERROR:
            most = max(longest // 2, _SHORTEST_ERROR)
            return replace(self, entries=tuple(_clipped(entry, most) for entry in self.entries))
        shelves: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            shelves[_shelf(entry.run)].append(entry)
        older = [entry for entries in shelves.values() for entry in entries[: len(entries) // 2]]
        gone = set(map(id, older))
        return replace(
            self,
            entries=tuple(entry for entry in self.entries if id(entry) not in gone),
            floors=self.floors | {_shelf(entry.run): entry.run.started_at for entry in older},
        )

    def outcomes(self, now: datetime) -> list[Run]:
        """The records in order of start, without the failed attempts within a run."""
        return without_attempts([entry.run for entry in self.entries], now - _FABRIC_TIMEOUT)

    def _of_table(self, table: str | None, now: datetime, lost: datetime) -> list[Run]:
        """One record for each run, as it stood at `now`. The table's own outranks one that names none."""
        by_run: dict[str, dict[Lane, Run]] = defaultdict(dict)
        own = [entry.run for entry in self.entries if entry.run.table in (table, None)]
        for run in without_attempts([run for run in own if run.started_at <= now], lost):
            by_run[run.run_id][run.lane] = run.as_of(now)
        return sorted((max(parts.values(), key=_weight) for parts in by_run.values()), key=_order)

    def context(self, table: str, now: datetime, lag: timedelta, timeout: timedelta) -> RunContext | None:
        lost = lost_before(now, timeout)
        known = self._of_table(table, now, lost)
        runs = [run for run in known if run.status is not RunStatus.RUNNING or run.started_at > lost]
        if not runs:
            return None
        visible = [run for run in runs if run.status is not RunStatus.RUNNING and run.last_seen + lag <= now]
        successes = (run.started_at for run in visible if run.status is RunStatus.SUCCEEDED)
        gaps = gaps_between(self.starts, now)
        return RunContext(
            latest=runs[-1],
            last_writer=next(
                (r for r in runs[::-1] if r.status is RunStatus.SUCCEEDED and r.rows_written), None
            ),
            only_run=len(known) == 1,
            visible=runs[-1] in visible[-1:],
            last_success=max(successes, default=None),
            skips=tuple((run.started_at, run.rows_skipped) for run in runs if run.rows_skipped),
            overlapped=len(runs) - len(visible) > (runs[-1] not in visible[-1:]),
            overtaken_at=overtaken_at(runs),
            recent=tuple(runs),
            lag=lag,
            usual_gap=usual_gap(gaps),
            longest_gap=longest_gap(gaps),
        )

    def _was_dropped(self, run: Run) -> bool:
        floor = self.floors and (self.floors.get(_shelf(run)) or self.floors.get(_EVERY_LANE))
        return isinstance(floor, datetime) and run.started_at <= floor


def lost_before(now: datetime, timeout: timedelta) -> datetime:
    """No run lasts this long: the end of one that began earlier went unreported."""
    return now - 2 * max(timeout, _FABRIC_TIMEOUT)


def merge(entries: Iterable[Entry], runs: Iterable[Run]) -> tuple[Entry, ...]:
    """Fresh entries in order of start. A failed and a successful attempt of one run stay two records."""
    known = {(e.run.run_id, e.run.lane, e.run.status): Entry(e.run, e.marks) for e in entries}
    for run in runs:
        key = run.run_id, run.lane, run.status
        if entry := known.get(key):
            spent = run.partitions and Mark.MEASURED in entry.marks
            entry.run = _combined(entry.run, replace(run, partitions=()) if spent else run)
        else:
            known[key] = Entry(run)
    current = _without_overtaken(_without_outgrown(list(known.values())))
    return tuple(sorted(current, key=lambda entry: _order(entry.run)))


def _without_outgrown(entries: list[Entry]) -> list[Entry]:
    """A loop that was seen between two turns had not succeeded yet."""
    loops = sorted((entry.run for entry in entries if entry.run.turns > 1), key=lambda run: run.turns)
    if not loops:
        return entries
    turns = {(run.run_id, run.lane): run.turns for run in loops}
    return [
        entry
        for entry in entries
        if entry.run.status is RunStatus.FAILED
        or entry.run.turns >= turns.get((entry.run.run_id, entry.run.lane), 1)
    ]


def _without_overtaken(entries: list[Entry]) -> list[Entry]:
    """A `running` record goes once its end is known. An activity may name its table only then."""
    unfinished = {entry.run.run_id for entry in entries if entry.run.status is RunStatus.RUNNING}
    ends: dict[tuple[str, Lane], datetime] = {}
    for run in (entry.run for entry in entries if entry.run.run_id in unfinished):
        if run.status is not RunStatus.RUNNING and not run.attempt:
            for lane in (run.lane, (None, run.activity)) if run.activity else (run.lane,):
                ends[run.run_id, lane] = max(run.last_seen, ends.get((run.run_id, lane), run.last_seen))

    def overtaken(run: Run) -> bool:
        end = ends.get((run.run_id, run.lane))
        return end is not None and end >= run.started_at

    return [e for e in entries if e.run.status is not RunStatus.RUNNING or not overtaken(e.run)]


def _combined(known: Run, new: Run) -> Run:
    """What is known stays and gaps are filled. Evidence of trouble is never overwritten."""
    if known == new:
        return known
    if known.queued or new.queued:
        return new if known.queued else known
    if known.turns != new.turns:
        return max(known, new, key=lambda run: run.turns)
    later_attempt = new.status is not RunStatus.SUCCEEDED and new.started_at > known.last_seen
    # A run's own record outranks a log line's, and an id outranks none.
    if (new.attempt, new.derived_id, not later_attempt) < (known.attempt, known.derived_id, True):
        known, new = new, known
    gaps = {f.name: getattr(new, f.name) for f in fields(Run) if getattr(known, f.name) in (None, ())}
    if new.status is RunStatus.RUNNING and not later_attempt:
        gaps["ended_at"] = new.ended_at
    if new.unwritten > known.unwritten:
        gaps |= {"rows_read": new.rows_read, "rows_written": new.rows_written}
    for name in ("rows_skipped", "retries", "inconsistent"):
        if (getattr(new, name) or 0) > (getattr(known, name) or 0):
            gaps[name] = getattr(new, name)
    return replace(known, **gaps)


def _clipped(entry: Entry, most: int) -> Entry:
    error = entry.run.error
    if error is None or len(error) <= most:
        return entry
    return Entry(replace(entry.run, error=f"{error[: most - 1]}…"), entry.marks)


def _order(run: Run) -> tuple[datetime, datetime, bool]:
    return run.started_at, run.ended_at or run.started_at, run.status is not RunStatus.SUCCEEDED


def _weight(run: Run) -> tuple[bool, bool, bool]:
    return run.table is not None, run.activity is not None, run.status is not RunStatus.SUCCEEDED


def _shelf(run: Run) -> str:
    """Eventful records are kept apart, so that a busy job's clean runs do not push them out."""
    trouble = run.retries or run.rows_skipped or run.inconsistent or run.unwritten
    return repr((*run.lane, bool(trouble), run.status is RunStatus.FAILED))
