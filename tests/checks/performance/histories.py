"""Run histories of many shapes, and what the baseline says of them."""

import csv
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from math import exp
from random import Random
from zoneinfo import ZoneInfo

from checks.findings import Kind
from checks.jobs import JobSpec
from checks.performance.judgement import Baseline, judge_run
from checks.runs import Run, RunStatus

JOB = JobSpec(name="crm")
MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
MINUTE, HOUR, DAY, WEEK = (timedelta(minutes=n) for n in (1, 60, 1440, 10080))
BERLIN, NEW_YORK, SYDNEY = map(ZoneInfo, ("Europe/Berlin", "America/New_York", "Australia/Sydney"))


def run(at, rows=None, seconds=None, **more):
    ended = None if seconds is None else at + timedelta(seconds=seconds)
    return Run(
        job="crm",
        run_id=at.isoformat(),
        status=RunStatus.SUCCEEDED,
        started_at=at,
        ended_at=ended,
        rows_read=rows,
        **more,
    )


def every(step, span, start=MONDAY):
    """Start times by the wall clock of `start`'s zone."""
    return sorted({(start + i * step).astimezone(UTC) for i in range(span // step)})


def warnings(runs, kind=Kind.REFRESH_DELAYED, baseline=None):
    baseline = baseline or Baseline()
    return [f for r in runs for f in judge_run(baseline, r, JOB, "orders").findings if f.kind is kind]


def flagged(runs):
    return [finding.since for finding in warnings(runs)]


def poisson(random, mean):
    if mean > 60:
        return max(round(random.gauss(mean, mean**0.5)), 0)
    count, left = 0, random.random()
    while left > exp(-mean):
        count, left = count + 1, left * random.random()
    return count


def office(at, zone=UTC):
    local = at.astimezone(zone)
    return 5000 if local.weekday() < 5 and 8 <= local.hour < 18 else 2


def _weeks(at):
    return (at - MONDAY) / WEEK


def _month_end(at):
    return 10_000 if (at + 2 * DAY).month != at.month else 1000


# Name: (start times, mean rows at a time, the spread of the rows' logarithm, minutes of jitter).
HEALTHY = {
    "steady, hourly": (every(HOUR, 16 * WEEK), lambda at: 1200, 0.1, 0),
    "steady, daily": (every(DAY, 52 * WEEK), lambda at: 1200, 0.1, 0),
    "noisy, hourly": (every(HOUR, 16 * WEEK), lambda at: 1200, 0.3, 0),
    "noisy, daily": (every(DAY, 52 * WEEK), lambda at: 1200, 0.3, 0),
    "weekly": (every(WEEK, 104 * WEEK), lambda at: 1200, 0.15, 0),
    "every 5 hours": (every(5 * HOUR, 26 * WEEK), lambda at: 1200, 0.15, 0),
    "weekdays only": (
        [at for at in every(DAY, 52 * WEEK) if at.weekday() < 5],
        lambda at: 1200 if at.weekday() else 3600,
        0.15,
        20,
    ),
    "Monday ten times Sunday": (
        every(DAY, 26 * WEEK),
        lambda at: (10_000, 5000, 5000, 5000, 4000, 1500, 1000)[at.weekday()],
        0.1,
        0,
    ),
    "office hours, growing 10% a week": (
        every(HOUR, 16 * WEEK),
        lambda at: office(at) * 1.1 ** _weeks(at),
        0.15,
        0,
    ),
    "office hours, every 5 minutes": (every(5 * MINUTE, 5 * WEEK), office, 0.2, 1),
    "office hours, every 15 minutes": (every(15 * MINUTE, 8 * WEEK), office, 0.2, 2),
    "office hours, every 50 minutes": (every(50 * MINUTE, 12 * WEEK), office, 0.15, 0),
    "office hours, starts up to 10 minutes off": (every(HOUR, 12 * WEEK), office, 0.15, 10),
    "office hours in New York, all year": (every(HOUR, 46 * WEEK), lambda at: office(at, NEW_YORK), 0.15, 0),
    "office hours in Sydney": (every(HOUR, 18 * WEEK), lambda at: office(at, SYDNEY), 0.15, 0),
    "daily at 06:00 in Berlin": (
        every(DAY, 52 * WEEK, datetime(2026, 1, 5, 6, tzinfo=BERLIN)),
        lambda at: 5000 if at.weekday() < 5 else 500,
        0.1,
        0,
    ),
    "a nightly batch": (every(HOUR, 16 * WEEK), lambda at: 10**6 if at.hour == 2 else 1200, 0.1, 0),
    "growing 2% a day": (every(DAY, 26 * WEEK), lambda at: 1000 * 1.02 ** (7 * _weeks(at)), 0.1, 0),
    "shrinking 5% a week": (every(HOUR, 16 * WEEK), lambda at: 9000 * 0.95 ** _weeks(at), 0.1, 0),
    "month-end spikes, daily": (every(DAY, 52 * WEEK), _month_end, 0.1, 0),
    "month-end spikes, hourly": (every(HOUR, 16 * WEEK), _month_end, 0.1, 0),
    "a trickle": (every(HOUR, 16 * WEEK), lambda at: 1.5, 0, 0),
    "Poisson counts of 20": (every(HOUR, 16 * WEEK), lambda at: 20, 0, 0),
}


def healthy(name, seed=1):
    starts, mean, spread, jitter = HEALTHY[name]
    random = Random(seed)
    runs = []
    for planned in starts:
        rows = poisson(random, mean(planned) * random.lognormvariate(0, spread))
        seconds = (40 + rows / 1000) * random.lognormvariate(0, 0.15)
        runs.append(run(planned + random.uniform(-jitter, jitter) * MINUTE, rows, seconds))
    return runs


def caught(runs, factor, stride=61):
    """The share of single runs, after four weeks, that get a warning when cut by this factor.

    Every run of 300 rows or more is cut once. Cuts in one replay are `stride` runs apart.
    """
    first = runs[0].started_at + 4 * WEEK
    hits = cuts = 0
    for offset in range(stride):
        cut = {r.started_at for r in runs[offset::stride] if r.started_at >= first and r.rows_read >= 300}
        history = (run(r.started_at, int(r.rows_read * factor)) if r.started_at in cut else r for r in runs)
        hits, cuts = hits + len(cut.intersection(flagged(history))), cuts + len(cut)
    return hits / cuts if cuts else None


def taxi(folder):
    """The NAB taxi series as hourly runs, and its labelled windows."""
    hours = Counter()
    with (folder / "nyc_taxi.csv").open(encoding="utf-8-sig") as file:
        for line in csv.DictReader(file):
            hours[_utc(line["timestamp"]).replace(minute=0)] += int(line["value"])
    windows = json.loads((folder / "windows.json").read_bytes())["nyc_taxi.csv"]
    return [run(at, rows) for at, rows in hours.items()], [(_utc(a), _utc(b)) for a, b in windows]


def _utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def score(runs, windows):
    """Warned hours in each window, and the starts of the episodes outside them, after four weeks."""
    hours = [at for at in flagged(runs) if at >= runs[0].started_at + 4 * WEEK]
    outside = {at for at in hours if not any(first <= at <= last for first, last in windows)}
    inside = [sum(first <= at <= last for at in hours) for first, last in windows]
    return inside, sorted(at for at in outside if at - HOUR not in outside)
