"""Holds what copywatch says against what the two tables hold. Nothing here uses copywatch, or its proofs.

The one promise that it knows is the deadline: `grace` after a check could first see a difference, or else
48 hours or twice the schedule's gap. One that falls while a reload has emptied the table can be kept
only once that has ended, so it gets the job's `timeout` more.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.detection.job import Copies
from benchmarks.detection.plan import HOUR, MINUTE
from benchmarks.detection.source import Row
from benchmarks.detection.world import World

FALSE_PAGE, LATE_PAGE, FALSE_CLAIM, BAD_REPAIR = "false page", "late page", "false claim", "bad repair"
TICK = 5 * MINUTE
_TIMEOUT = 2 * HOUR


class Gap(NamedTuple):
    """One difference. It is the same one for as long as the destination's side of it stays the same."""

    sort: str  # absent, outdated, duplicated or undeleted
    key: int
    held: Row | None = None


@dataclass(frozen=True)
class Said:
    """One check, as its user hears it."""

    failing: bool  # An open incident says that rows are lost, and a card has told of it.
    keys: frozenset[int]  # Those that its findings name.
    paged: bool
    recovered: bool
    standing: str
    whole_as_of: int | None


@dataclass
class _Times:
    arose: int
    seen: int | None = None
    paged: int | None = None
    put_off: bool = False
    masked: bool = False
    first_row: Row | None = None  # The source's, when a check could first see it.


@dataclass
class Oracle:
    world: World
    errors: list[tuple[str, str]] = field(default_factory=list)
    # For each loss that lasted to its deadline, the seconds to its page since it arose and since it was seen.
    delays: list[tuple[int, int] | None] = field(default_factory=list)
    checks: int = 0
    put_off: int = 0
    masked: int = 0

    def __post_init__(self) -> None:
        plan = self.world.plan
        self._grace = plan.grace or max(48 * HOUR, 2 * plan.every)
        self._gaps: dict[Gap, _Times] = {}
        self._told: set[Gap] = set()
        self._told_keys: set[int] = set()  # With the mended ones, which a check may not have been sure of.
        self._named: set[Gap] = set()  # By the latest check.
        self._accepted: dict[Gap, tuple[Row | None, int]] = {}  # Each as it was at that time.
        self._in_older_snapshots: set[Gap] = set()  # Accepted as absent from the latest only.
        self._was_overdue = False
        self.world.agenda.after_each = self.follow
        self.follow()

    @property
    def is_healthy(self) -> bool:
        """No fault has struck, and no row has waited for longer than the job is allowed."""
        return self.world.is_healthy and not self._was_overdue

    def follow(self) -> None:
        now = self.world.agenda.now
        self._was_overdue |= any(now - times.arose >= self._grace for times in self._gaps.values())
        # To lose the older copies as well is another loss than the one that was accepted.
        for gap in [gap for gap in self._in_older_snapshots if not self.world.job.copies.get(gap.key)]:
            self._in_older_snapshots.remove(gap)
            self._accepted.pop(gap, None)
            self._gaps.pop(gap, None)
        self._gaps = {gap: self._gaps.get(gap) or _Times(now) for gap in self._differences()}
        self._accepted = {gap: row for gap, row in self._accepted.items() if gap in self._gaps}

    def hear(self, said: Said) -> None:
        self.follow()
        self.checks += 1
        self._judge_page(said)
        self._judge_claims(said)
        now = self.world.agenda.now
        for gap, times in self._gaps.items():
            times.paged = (times.paged or now) if said.failing else None
            if times.seen is None:
                times.seen, times.first_row = now, self.world.source.rows.get(gap.key)
                self.world.agenda.at(
                    now + self._grace + 2 * TICK, lambda g=gap, t=times: self._fall_due(g, t)
                )
        self._named = {gap for gap in self._gaps if gap.key in said.keys}
        standing = {gap for gap in self._told if self._stands(gap, even_out_of_scope=True)}
        self._told = (standing | self._named) if said.failing else set()
        self._told_keys = (self._told_keys | said.keys) if said.failing else set()

    def accept(self) -> None:
        """The user has just been shown the lost rows, and accepts them."""
        self._accepted |= {gap: self._extent(gap) for gap in self._named}
        if self.world.plan.takes_snapshots:
            copies = self.world.job.copies
            self._in_older_snapshots |= {g for g in self._named if g.sort == "absent" and copies.get(g.key)}
        self._told = set()
        for times in self._gaps.values():
            times.paged = None

    def before_repair(self) -> tuple[set[Gap], Copies]:
        """The differences that a repair may leave, and the rows that it must not touch."""
        job, left = self.world.job, self._gaps.keys() - self._named
        # What a broken-off run appended, the next appends again. That is not the doing of a back-fill.
        if job.attempts[-1].outcome != "succeeded" and all(gap.sort != "duplicated" for gap in self._named):
            ahead = (
                k for k, held in job.copies.items() for row, _ in held if (row.stamp or 0) > (job.mark or 0)
            )
            left |= {Gap("duplicated", key) for key in ahead}
        return left, {key: job.copies.get(key, ()) for key in self._accepted_keys()}

    def judge_statements(self, before: Copies, spared: Copies) -> None:
        """To put back what a reset took away is no touch."""
        copies = self.world.job.copies
        outside = {k for k, row in self.world.source.rows.items() if not self.world.is_expected(row)}
        if touched := {
            key
            for key in spared.keys() | outside
            if set(copies.get(key, ())) - {*before.get(key, ()), *spared.get(key, ())}
        }:
            self._error(BAD_REPAIR, f"it wrote {sorted(touched)}, which are accepted or out of scope")

    def judge_repair(self, left: set[Gap], began: int) -> None:
        """Once the plan is carried out, and the job has run again."""
        self.follow()
        rows, today = self.world.source.rows, self.world.source.stamp(began)
        fresh = {key for key, row in rows.items() if today and row.stamp and row.stamp >= today}
        unmended = self._gaps.keys() - left - self._accepted.keys()
        wrong = [gap for gap in unmended if gap.key not in fresh or gap.sort == "duplicated"]
        if wrong := [gap for gap in wrong if gap.key not in {each.key for each in left}]:
            self._error(BAD_REPAIR, f"it leaves {wrong[:3]}")

    def _judge_page(self, said: Said) -> None:
        if said.paged and self.checks > 1 and self.is_healthy:
            self._error(FALSE_PAGE, f"the history is healthy, but {sorted(said.keys)} paged")
        differing = {gap.key for gap in self._gaps} | self._told_keys
        right = {key for key in said.keys - differing if self._is_expected(key)}
        # Once a fault has struck, a row that the latest snapshot holds can be missing from an earlier one.
        if right and not (self.world.plan.takes_snapshots and not self.world.is_healthy):
            self._error(FALSE_PAGE, f"{sorted(right)} are named, and are right")
        if again := said.keys & self._accepted_keys():
            self._error(FALSE_PAGE, f"{sorted(again)} are named, and were accepted")

    def _judge_claims(self, said: Said) -> None:
        open_gaps = {gap: times for gap, times in self._gaps.items() if gap not in self._accepted}
        if said.standing == "whole" and self._accepted_keys():
            self._error(FALSE_CLAIM, "whole, with no word of the accepted rows")
        if said.standing in ("whole", "accepted") and open_gaps:
            self._error(FALSE_CLAIM, f"{said.standing}, despite {list(open_gaps)[:3]}")
        older = [gap for gap, times in open_gaps.items() if times.arose < (said.whole_as_of or 0)]
        for gap in older:
            # Lost, and then written again before any check: the tables are just as if the row were new.
            times = open_gaps[gap]
            row = self.world.source.rows.get(gap.key) if times.seen is None else times.first_row
            if not times.masked and row and self.world.plan.watermark == "timestamp":
                times.masked = (row.stamp or 0) > said.whole_as_of and not self.world.is_healthy
                self.masked += times.masked
        if older := [gap for gap in older if not open_gaps[gap].masked]:
            self._error(FALSE_CLAIM, f"whole as of a time that had {older[:3]}")
        claims = said.recovered or said.standing in ("whole", "accepted")
        if claims and (unmended := [gap for gap in self._told if self._stands(gap, said.recovered)]):
            self._error(FALSE_CLAIM, f"recovered, despite {unmended[:3]}")

    def _stands(self, gap: Gap, even_out_of_scope: bool) -> bool:
        """A row that leaves the source has not arrived, unless the job would have removed it anyway."""
        world, plan = self.world, self.world.plan
        if gap in self._gaps:
            return gap not in self._accepted
        if gap.sort != "absent" or world.job.copies.get(gap.key) or self._is_expected(gap.key):
            return False
        if plan.mirrors_deletes or plan.write == "overwrite":
            return False
        return even_out_of_scope or gap.key not in world.source.rows

    def _fall_due(self, gap: Gap, times: _Times) -> None:
        if self._gaps.get(gap) is not times or gap in self._accepted:
            return
        world, plan = self.world, self.world.plan
        reloaded_at = world.job.busy_until if plan.write == "overwrite" and not plan.atomic else 0
        if times.paged is None and not times.put_off and world.agenda.now < reloaded_at + 2 * TICK:
            times.put_off = True
            world.agenda.at(reloaded_at + _TIMEOUT + 2 * TICK, lambda: self._fall_due(gap, times))
            self.put_off += 1
            return
        if times.paged is None:
            self._error(LATE_PAGE, f"{gap} is past its deadline")
        self.delays.append(times.paged and (times.paged - times.arose, times.paged - times.seen))

    def _differences(self) -> list[Gap]:
        world, plan, gaps = self.world, self.world.plan, []
        for key, row in world.source.rows.items():
            if not world.is_expected(row):
                continue
            held = [copy.row for copy in world.job.copies.get(key, ()) if copy.current]
            versions = len({copy.stamp for copy in held}) if plan.write == "append" else 1
            if len(held) > versions and not plan.takes_snapshots:
                gaps.append(Gap("duplicated", key))
            newest = max(reversed(held), key=lambda copy: copy.stamp or 0, default=None)
            if newest is None:
                gaps.append(Gap("absent", key))
            elif row not in held or newest.stamp != row.stamp:
                gaps.append(Gap("outdated", key, newest))
        for key in world.job.copies.keys() - world.source.rows.keys() if plan.mirrors_deletes else ():
            if any(copy.current and world.is_expected(copy.row) for copy in world.job.copies[key]):
                gaps.append(Gap("undeleted", key))
        return gaps

    def _is_expected(self, key: int) -> bool:
        return key in self.world.source.rows and self.world.is_expected(self.world.source.rows[key])

    def _extent(self, gap: Gap) -> tuple[Row | None, int]:
        """The source's row and, of a duplicate, its copies: one more is worse than what was accepted."""
        copies = self.world.job.copies.get(gap.key, ()) if gap.sort == "duplicated" else ()
        return self.world.source.rows.get(gap.key), len(copies)

    def _accepted_keys(self) -> set[int]:
        """Those that have not changed since, and have nothing else wrong."""
        same = {gap.key for gap, extent in self._accepted.items() if self._extent(gap) == extent}
        return same - {gap.key for gap in self._gaps if gap not in self._accepted}

    def _error(self, sort: str, text: str) -> None:
        self.errors.append((sort, text))
