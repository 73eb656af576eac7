"""Six seeded days: everyday work, a schedule, harmless surprises, faults, and what people do about them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from benchmarks.detection.job import Copy, Job
from benchmarks.detection.plan import DAY, END, HOUR, MINUTE, START, Agenda, draw_plan
from benchmarks.detection.source import REGIONS, Row, Source

_CUT_OFF = START - 18 * DAY


@dataclass
class Settings:
    """What people edit in the config."""

    job: str = "orders"
    other_key: bool = False
    other_watermark: bool = False
    window_from: int = 0


class World:
    def __init__(self, seed: int) -> None:
        self.random = random = Random(seed)
        self.plan = plan = draw_plan(random)
        self.agenda = Agenda()
        self.source = Source(plan, self.agenda, random)
        self.job = Job(plan, self.agenda, self.source, random)
        self.job.regions -= random.random() < 0.3
        self.settings = Settings()
        self.is_healthy = True  # No fault has struck yet.
        self.story: list[tuple[int, str]] = []
        self.starts = list(range(START + random.randrange(HOUR, 3 * HOUR), END, plan.every))
        outage = START + random.randrange(DAY, 4 * DAY)
        self.outage = range(outage, outage + random.choice([1, 3]) * DAY)  # Of a run source that fails.
        self._schedule()
        for surprise in random.sample(self._surprises(), random.choice([0, 1, 2, 3])):
            self._between_runs(START + random.randrange(DAY, 5 * DAY), surprise)
        self.visits = self._checks()  # When someone calls on copywatch, and what for.
        if random.random() < 0.6:
            self._go_wrong()
        self.visits.sort()

    def is_expected(self, row: Row) -> bool:
        return row.region < self.job.regions and row.created >= self.settings.window_from

    def _schedule(self) -> None:
        random, at = self.random, self.agenda.at
        troubled, pace = random.choice([0, 0, 0.25]), random.choice([0, 6, 30, 30])
        for start in self.starts:
            ends_badly = start != self.starts[0] and random.random() < troubled
            outcome = random.choice(["failed", "cancelled", "stuck"]) if ends_badly else "succeeded"
            at(start, partial(self._run, outcome))
            if pace:  # Writers are busiest around a run, where mistakes are easiest to make.
                at(start + random.choice([-4, -1, 1, 9]) * MINUTE + 7, self.source.transact)
        for _ in range(pace):
            at(random.randrange(START, END), self.source.transact)

    def _run(self, outcome: str) -> None:
        plan = self.plan
        if outcome != "succeeded":
            self.story.append((self.agenda.now, f"a run is {outcome}"))
            # Broken off, it leaves half a reload, half a snapshot, or rows that the next run appends again.
            harms = plan.write in ("overwrite", "append") or self.job.truncates
            self.is_healthy &= plan.atomic or not harms
        self.job.run(outcome)

    def _checks(self) -> list[tuple[int, str]]:
        """Beside the scheduler's own: the first, and some just before, in or just after a run."""
        first = self.starts[0] + self.random.choice([10 * MINUTE, HOUR, 5 * HOUR, 9 * HOUR, 11 * HOUR])
        near = [
            s + self.random.choice([-2, 6, 10, 14, 18, 25]) * MINUTE
            for s in self.random.sample(self.starts[1:], 2)
        ]
        return [(at, "check") for at in (first, *near)]

    def _go_wrong(self) -> None:
        random, at = self.random, START + self.random.randrange(DAY, 5 * DAY // 2)
        for fault in random.sample(self._faults(), random.choice([1, 1, 2])):
            self._between_runs(at + random.randrange(6 * HOUR), fault, harms=True)
        if random.random() < 0.35:
            self._between_runs(at + random.randrange(DAY, 2 * DAY), random.choice(self._distractions()))
        response = random.choice([None, "repair", "repair", "accept"])
        if response == "accept":
            self.visits.append((self._quiet(at + 36 * HOUR), "accept"))
            self._between_runs(at + 40 * HOUR, random.choice([self._erasure, self._truncate]), harms=True)
        if response:
            self.visits.append((self._quiet(at + random.randrange(50 * HOUR, 80 * HOUR)), "repair"))

    def _quiet(self, at: int) -> int:
        return next((s + HOUR for s in self.starts if s - 30 * MINUTE < at < s + HOUR), at)

    def _between_runs(self, at: int, event: Callable[[], None], *, harms: bool = False) -> None:
        def happen() -> None:
            self.story.append((self.agenda.now, event.__name__.strip("_").replace("_", " ")))
            self.is_healthy &= not harms
            event()

        self.agenda.at(self._quiet(at), happen)

    def _surprises(self) -> list[Callable[[], None]]:
        """None of these loses a row."""
        plan = self.plan
        surprises = [self._source_purge, self._declared_purge, self._key_edit, self._rename]
        surprises += [self._watermark_edit] if plan.watermark else []
        surprises += [] if plan.mirrors_deletes else [self._bystander, self._where_narrowed]
        # Where neither a commit nor a run's record tells of it, a reload in progress is a truncated table.
        if plan.watermark and (plan.atomic or plan.run_source == "prompt"):
            surprises.append(self._reload)
        return surprises

    def _faults(self) -> list[Callable[[], None]]:
        faults = [self._truncate, self._restore, self._erasure, self._destination_purge, self._tampering]
        faults += [self._stopped_job, self._cancelled_runs, self._stuck_runs, self._skipped_rows]
        if self.plan.watermark:
            faults += [self._back_fill, self._late_commit, self._silent_update, self._back_dating]
            faults += [self._null_watermark, self._plain_reset]
            faults += [self._where_widened] * (self.job.regions < REGIONS)
        else:
            faults += [self._lossy_loads, self._empty_loads] * 2
        faults += [self._future_row] * (self.plan.watermark in ("timestamp", "date"))
        return faults + [self._dropped_deletes] * self.plan.mirrors_deletes

    def _distractions(self) -> list[Callable[[], None]]:
        """None of these mends a loss."""
        edits = [self._key_edit, self._rename, self._window_edit]
        edits += [self._watermark_edit] if self.plan.watermark else []
        return [*edits, self._absent_rows_purged, self._absent_rows_updated]

    # What happens at the source

    def _source_purge(self) -> None:
        self.source.delete(sorted(self.source.rows, key=lambda key: self.source.rows[key].created)[:5])

    def _absent_rows_purged(self) -> None:
        self.source.delete([key for key in self.source.rows if not self.job.copies.get(key)])

    def _absent_rows_updated(self) -> None:
        for key in [key for key in self.source.rows if not self.job.copies.get(key)]:
            self.source.update(key, self.source.present())

    def _old_stamp(self) -> int | None:
        return self.source.stamp(START - self.random.randrange(31 * DAY, 60 * DAY))

    def _back_fill(self) -> None:
        for _ in range(self.random.randint(1, 5)):
            self.source.insert(self._old_stamp())

    def _late_commit(self) -> None:
        self.source.insert(self.job.mark or self._old_stamp())

    def _back_dating(self) -> None:
        for key in self.source.some(3):
            self.source.update(key, self._old_stamp())

    def _silent_update(self) -> None:
        for key in self.source.some(3):
            self.source.update(key, self.source.rows[key].stamp)

    def _null_watermark(self) -> None:
        self.source.insert(None)

    def _future_row(self) -> None:
        self.source.insert(self.source.stamp(self.agenda.now + 9_000 * DAY))

    # What others do at the destination

    def _bystander(self) -> None:
        self.job.copies[-1] = (Copy(Row(self.source.present(), 0, self.agenda.now, 0)),)

    def _truncate(self) -> None:
        self.job.copies = {}

    def _restore(self) -> None:
        backup = dict(self.job.copies)
        self.agenda.at(self._quiet(self.agenda.now + DAY), lambda: setattr(self.job, "copies", backup))

    def _erasure(self) -> None:
        for key in self.source.some(3):
            self.job.copies.pop(key, None)

    def _destination_purge(self) -> None:
        for key, held in self.job.copies.items():
            self.job.copies[key] = tuple(copy for copy in held if copy.row.created >= _CUT_OFF)

    def _tampering(self) -> None:
        for key in self.job.copies.keys() & self.source.some(2):
            self.job.copies[key] = tuple(
                Copy(row._replace(value=-1), now) for row, now in self.job.copies[key]
            )

    # What happens to the job

    def _stopped_job(self) -> None:
        self.job.forced = "stopped"

    def _cancelled_runs(self) -> None:
        self.job.forced = self.random.choice(["cancelled", "cancelled", "failed"])

    def _stuck_runs(self) -> None:
        self.job.forced = "stuck"

    def _skipped_rows(self) -> None:
        keys = {*self.source.some(2), self.source.insert(self.source.present())}
        self.job.drops = keys.__contains__
        for key in keys:
            self.source.update(key, self.source.present())

    def _lossy_loads(self) -> None:
        self.job.drops = lambda _: self.random.random() < 0.5

    def _empty_loads(self) -> None:
        self.job.drops = lambda _: True

    def _dropped_deletes(self) -> None:
        self.job.drops_deletes = True
        self.source.delete(self.source.some(2))

    def _plain_reset(self) -> None:
        self.job.mark = None

    def _reload(self) -> None:
        self.job.mark, self.job.truncates = None, True

    # Edits of the config

    def _where_narrowed(self) -> None:
        self.job.regions -= 1

    def _where_widened(self) -> None:
        self.job.regions = REGIONS

    def _key_edit(self) -> None:
        self.settings.other_key ^= True

    def _watermark_edit(self) -> None:
        self.settings.other_watermark ^= True

    def _rename(self) -> None:
        self.settings.job += "_v2"

    def _window_edit(self) -> None:
        self.settings.window_from = _CUT_OFF

    def _declared_purge(self) -> None:
        self._window_edit()
        self._destination_purge()
