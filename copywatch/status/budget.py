"""What each connection's budget allows, going by what its checks have cost.

A day's budget pays first for the daily comparisons. Half of the rest is planned for the looks after runs.
What those leave pays for doubts: the full comparisons that a sign or an incident brings on.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property

from copywatch.base.depth import Depth
from copywatch.config.jobs import JobConfig
from copywatch.context import Context
from copywatch.state.schedules import Account, Seconds, TableSchedule, Usage
from copywatch.state.tables import table_key

_DAY = timedelta(days=1)
_LEAST_SPARE = 0.1  # Of the budget, so that runs are looked at however dear the daily comparisons are.
_LEAST_FOR_LOOKS = 10.0  # Seconds a day.
_PLANNED_FOR_LOOKS = 1 / 2  # Of what is spare,
_MOST_KEPT_FOR_LOOKS = 2 / 3  # and the most of it that is kept from doubts.
_KEPT_FOR_FIRST_DOUBTS = 1 / 6
_UNPACED = _MOST_KEPT_FOR_LOOKS - _PLANNED_FOR_LOOKS


class Budgets:
    def __init__(self, context: Context, schedules: Mapping[str, TableSchedule]) -> None:
        self._context = context
        self._tables = [
            (key, job.connections, schedules[key])
            for job in context.config.jobs
            for table in job.tables
            if (key := table_key(job.name, table.name)) in schedules
        ]
        self._sharers = Counter(name for _, names, _ in self._tables for name in names)
        self._daily: Seconds = defaultdict(float)
        times = _DAY / context.config.schedule.reconciliation
        for _, names, schedule in self._tables:
            for name in names:
                self._daily[name] += times * schedule.cost(Depth.FULL, name)

    def overruns(self) -> dict[str, str]:
        """For each connection whose daily comparisons alone exceed its budget, a sentence that says so."""
        return {
            name: (
                f"The scheduled full comparisons alone take {_percent(seconds / _DAY.total_seconds())} of "
                f"connection {name}'s time, over its budget of "
                f"{_percent(self._context.config.connections[name].budget)}. They are not put off: "
                "raise `budget`, or lengthen `schedule.reconciliation`."
            )
            for name, seconds in self._daily.items()
            if seconds > self._whole(name)
        }

    def is_cheap(self, key: str) -> bool:
        """Whether the table can be compared in full after every run."""
        return key in self._plan[0]

    def allows(self, account: Account, job: JobConfig, schedule: TableSchedule, depth: Depth) -> bool:
        """A table that is always in doubt, as with waiting deletes, leaves room for another's first sign."""
        last = schedule.doubted_at
        is_repeat = account is Account.DOUBTS and last is not None and abs(self._context.now - last) < _DAY

        def left(name: str) -> float:
            kept = self._spare(name) * _KEPT_FOR_FIRST_DOUBTS if is_repeat and self._sharers[name] > 1 else 0
            return self._left(account, name) - kept

        return all(left(name) >= schedule.cost(depth, name) for name in job.connections)

    def least_gap(self, job: JobConfig, schedule: TableSchedule) -> timedelta:
        """Between a table's looks. Or frequent runs would spend the day's budget early, for every table."""
        gaps = [timedelta()]
        for name in job.connections:
            spare, cost = self._spare(name), schedule.cost(Depth.RECENT, name)
            room = max(spare * _PLANNED_FOR_LOOKS, _LEAST_FOR_LOOKS)
            if self._usage[name].spent(Account.LOOKS, self._context.now) > spare * _UNPACED:
                others = self._plan[1][name] - cost * (_DAY / schedule.news_gap)
                gaps.append(_DAY * cost / min(max(room - others, room / self._sharers[name]), room))
        return max(gaps)

    def reserve(self, account: Account, job: JobConfig, schedule: TableSchedule, depth: Depth) -> None:
        """Counts a check that is still to come. Nothing is stored."""
        for name in job.connections:
            self._usage[name] = self._usage[name].plus(account, schedule.cost(depth, name), self._context.now)

    def _whole(self, name: str) -> float:
        return self._context.config.connections[name].budget * _DAY.total_seconds()

    def _spare(self, name: str) -> float:
        return max(self._whole(name) - self._daily[name], self._whole(name) * _LEAST_SPARE)

    def _left(self, account: Account, name: str) -> float:
        usage, now, spare = self._usage[name], self._context.now, self._spare(name)
        looks, doubts = usage.spent(Account.LOOKS, now), usage.spent(Account.DOUBTS, now)
        kept = min(self._plan[1][name], spare * _MOST_KEPT_FOR_LOOKS)
        if account is Account.DOUBTS:
            return spare - doubts - max(looks, kept)
        return max(spare - doubts, kept, _LEAST_FOR_LOOKS) - looks

    @cached_property
    def _usage(self) -> dict[str, Usage]:
        return defaultdict(Usage, self._context.state.usage.items())

    @cached_property
    def _plan(self) -> tuple[set[str], Seconds]:
        """The cheap tables, chosen cheapest first, and what a day's looks should then cost."""
        planned: Seconds = defaultdict(float)
        extras: dict[str, Seconds] = {}
        for key, names, schedule in self._tables:
            times, extras[key] = _DAY / schedule.news_gap, {}
            for name in names:
                full = schedule.cost(Depth.FULL, name)
                recent = min(schedule.cost(Depth.RECENT, name), full)
                planned[name] += times * recent
                extras[key][name] = times * (full - recent)
        cheap = set()
        for key, extra in sorted(extras.items(), key=lambda each: sum(each[1].values())):
            room = {name: self._spare(name) * _PLANNED_FOR_LOOKS - planned[name] for name in extra}
            if all(seconds <= room[name] for name, seconds in extra.items()):
                cheap.add(key)
                for name, seconds in extra.items():
                    planned[name] += seconds
        return cheap, planned


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"
