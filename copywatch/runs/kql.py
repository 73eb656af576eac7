"""What sources that speak KQL share: a cursor on ingestion time, bounded pages, and safe literals."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from checks.findings import Unreadable
from checks.runs import Run
from checks.wording import counted, moment
from copywatch.config.jobs import JobConfig
from copywatch.runs.source import LOOK_BACK, PollRequest
from copywatch.state.runs import Cursor

PAGE_ROWS = 20_000
PAGE_SPAN = timedelta(days=5)
_SMALLEST_PAGE = timedelta(minutes=1)
OVERLAP = timedelta(hours=1)  # A row can become visible some minutes after its ingestion time.
_LATEST_ROW = timedelta(days=7)  # How far a row's own time may lie behind. Also an activity's longest life.

Row = dict[str, Any]


@dataclass(frozen=True)
class Window:
    """The rows ingested from `since` up to and including `until`, as seen at `now`."""

    since: datetime
    until: datetime
    now: datetime

    def span(self) -> tuple[datetime, datetime]:
        """Wide bounds on the rows' own time, which let the service skip most of the table."""
        return self.since - _LATEST_ROW, self.now + OVERLAP

    def within_span(self, column: str) -> str:
        return "{} between ({} .. {})".format(column, *map(time_literal, self.span()))

    def ingested(self, column: str) -> str:
        bounds = f"{time_literal(self.since)} .. {time_literal(self.until)}"
        return f"coalesce(ingestion_time(), {column}) between ({bounds})"


class Answer(NamedTuple):
    rows: list[Row]
    partial: str | None = None  # The service's reason, where it gave only some of the rows.


@dataclass(frozen=True)
class Query:
    subject: str  # What it reads, for messages.
    text: Callable[[Window, tuple[JobConfig, ...]], str]
    # Each group becomes runs on its own, so that one odd row spoils no other run.
    runs: Callable[[list[Row], datetime], Iterable[Run]]
    group_by: str | None = None  # The column that ties a run's rows together, where it has several.
    span: Callable[[Window], tuple[datetime, datetime]] = Window.span


@dataclass(frozen=True)
class KqlSource:
    key: str  # Names the data, so that a changed source starts afresh and a reordered one does not.
    query: Query
    ask: Callable[[str, tuple[datetime, datetime]], Answer]

    def read(self, reading: PollRequest) -> Iterator[Run]:
        cursors = reading.state.cursors
        jobs = sorted(zlib.crc32(f"{job.item_id} {job.name}".encode()) for job in reading.jobs)
        cursor = cursors.get(self.key)
        since = reading.now - LOOK_BACK
        # A cursor in the future may have leapt over runs.
        if cursor and set(jobs) <= set(cursor.jobs) and cursor.until <= datetime.now(UTC) + OVERLAP:
            since = max(since, min(cursor.until, reading.now) - OVERLAP)
        problems: list[Unreadable] = []
        left_out = False
        for window in _pages(since, reading.now):
            for answer in self._answers(window, reading.jobs):
                for run in self._runs(answer, reading.now, problems):
                    left_out |= run.started_at > reading.now
                    yield run
        if problems:
            raise problems[0]
        if not left_out:
            # `now` can be set by hand, and nothing can have been read from the real future.
            reached = Cursor(min(reading.now, datetime.now(UTC)), tuple(jobs))
            reading.progress.append(partial(cursors.put, self.key, reached))

    def probe(self, reading: PollRequest) -> str:
        window = Window(reading.now - timedelta(days=1), reading.now, reading.now)
        answer = self._ask(window, reading.jobs, most=100)
        problems: list[Unreadable] = []
        found = list(self._runs(answer, reading.now, problems))
        if problems:
            raise problems[0]
        return f"{self.query.subject} answers, with {'' if found else 'no '}runs in the last day."

    def _ask(self, window: Window, jobs: tuple[JobConfig, ...], most: int) -> Answer:
        return self.ask(f"{self.query.text(window, jobs)}\n| take {most}", self.query.span(window))

    def _answers(self, window: Window, jobs: tuple[JobConfig, ...]) -> Iterator[Answer]:
        answer = self._ask(window, jobs, most=PAGE_ROWS + 1)
        if len(answer.rows) <= PAGE_ROWS and "TOO_LARGE" not in (answer.partial or ""):
            yield answer
            return
        del answer  # Its halves take its place in memory.
        if window.until - window.since <= _SMALLEST_PAGE:
            raise Unreadable(
                f"{self.query.subject} gives over {counted(PAGE_ROWS)} or too many bytes for the minute "
                f"at {moment(window.since)}.",
                "Watch fewer jobs with this source, or use a `query` that returns fewer rows.",
            )
        middle = window.since + (window.until - window.since) / 2
        yield from self._answers(Window(window.since, middle, window.now), jobs)
        yield from self._answers(Window(middle, window.until, window.now), jobs)

    def _runs(self, answer: Answer, now: datetime, problems: list[Unreadable]) -> Iterator[Run]:
        if answer.partial:
            cause = f"{self.query.subject} gave a partial result: {answer.partial}"
            problems.append(Unreadable(cause, "The same rows are asked for again at the next poll."))
            if self.query.group_by:
                return  # A failed attempt without the success that followed it would be a false page.
        groups: dict[Any, list[Row]] = {}
        for number, row in enumerate(answer.rows):
            groups.setdefault(row[self.query.group_by] if self.query.group_by else number, []).append(row)
        for rows in groups.values():
            try:
                yield from self.query.runs(rows, now)
            except ValueError as error:
                cause = f"{self.query.subject} gave a row that is no run. {error}"
                problems.append(Unreadable(cause, "Correct the row or the query. The other rows were read."))


def _pages(since: datetime, now: datetime) -> Iterator[Window]:
    while since < now:
        yield Window(since, min(since + PAGE_SPAN, now), now)
        since += PAGE_SPAN


def time_literal(at: datetime) -> str:
    return f"datetime({at.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ})"


def text_literal(text: str) -> str:
    # KQL's escapes are JSON's, but it also ends a line at these three.
    line_breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    return json.dumps(text, ensure_ascii=False).translate(line_breaks)


def names_a_job(jobs: tuple[JobConfig, ...], name_column: str, id_column: str | None = None) -> str:
    """A condition that keeps the rows of the configured jobs."""
    tests = [f"{name_column} in~ ({', '.join(text_literal(job.name) for job in jobs)})"] if jobs else []
    if id_column and (ids := [text_literal(job.item_id) for job in jobs if job.item_id]):
        tests.append(f"{id_column} in~ ({', '.join(ids)})")
    return " or ".join(tests) or "false"
