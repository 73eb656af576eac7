"""Plays histories: checks when the scheduler would, does what people do, and adds up the verdicts."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache

import duckdb

from benchmarks.detection.database import Database
from benchmarks.detection.oracle import BAD_REPAIR, TICK, Oracle
from benchmarks.detection.plan import DAY, END, HOUR, START
from benchmarks.detection.rivals import RIVALS, Counts
from benchmarks.detection.watcher import Watcher
from benchmarks.detection.world import World

COPYWATCH = "copywatch"
UNREAD = "check failed"


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    # By method, whether there was a run history, and outcome.
    methods: Counter[tuple[str, bool, str]] = field(default_factory=Counter)
    # Of each history's slowest page: whether there was a run history, and the seconds since its loss
    # arose and since a check could see it.
    delays: list[tuple[bool, int, int]] = field(default_factory=list)
    errors: list[tuple[str, int, str]] = field(default_factory=list)  # Each with its sort and its seed.

    def __add__(self, other: "Score") -> "Score":
        return Score(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@cache
def _databases() -> tuple[Database, Database]:
    return Database(is_source=True), Database(is_source=False)


def play(seeds: Iterable[int], tell: Callable[[str], None] | None = None) -> Score:
    total = Score()
    for seed in seeds:
        world = World(seed)
        with Watcher(world, *_databases()) as watcher:
            try:
                total += _History(seed, world, watcher, tell).play()
            except Exception as error:  # One history's crash is a result, and stops no other.
                if tell:
                    raise
                total.errors.append(("crash", seed, repr(error)))
    return total


class _History:
    def __init__(self, seed: int, world: World, watcher: Watcher, tell: Callable[[str], None] | None) -> None:
        self._seed, self._world, self._watcher, self._tell = seed, world, watcher, tell
        self._oracle, self._score = Oracle(world), Score()
        self._counts: list[Counts] = []
        self._paged = False

    def play(self) -> Score:
        agenda, visits = self._world.agenda, list(self._world.visits)
        self._note(str(self._world.plan))
        due = END
        while (visit := min([*visits[:1], (due, "check")]))[0] < END:
            visits = [each for each in visits if each != visit]
            agenda.advance(visit[0])
            if self._check() and visit[1] != "check":
                self._accept() if visit[1] == "accept" else self._repair()
            asked = self._watcher.look_again_at() or END
            due = min(agenda.now + DAY, max(asked + -asked % TICK, agenda.now + TICK))
        agenda.advance(END - 1)
        self._note("The end")
        return self._scored()

    def _check(self) -> bool:
        said = self._watcher.check()
        self._note(f"{said}")
        for finding in self._watcher.result["findings"] if self._tell else ():
            self._note(
                "  {severity}: {summary} ({reason}, {0})".format(finding["evidence"].get("proof"), **finding)
            )
        self._oracle.hear(said)
        self._oracle.errors += [(UNREAD, cause) for cause in self._watcher.unread()]
        self._counts.append(Counts.of(self._world))
        if self._oracle.checks > 1:
            self._paged |= said.paged
        elif said.paged and self._oracle.is_healthy:
            self._score.counts["pages at the first look at a healthy table"] += 1
        self._score.counts.update(checks=1, recoveries=int(said.recovered))
        self._score.counts["claims of a whole table"] += said.standing in ("whole", "accepted")
        return said.failing

    def _accept(self) -> None:
        self._note("accept")
        self._watcher.accept()
        self._oracle.accept()
        self._score.counts["acceptances"] += 1

    def _repair(self, *, again: bool = False) -> None:
        """Removes the fault's cause, and does as the plan says."""
        world, oracle, began = self._world, self._oracle, self._world.agenda.now
        left, spared = oracle.before_repair()
        steps = self._watcher.repair()
        world.job.restore()
        self._score.counts["repairs"] += 1
        for step in steps:
            self._note(f"  repair: {step.text}")
            if step.sql:
                before = world.job.copies
                try:
                    self._watcher.execute(step)
                except duckdb.Error as error:
                    oracle.errors.append((BAD_REPAIR, str(error)))
                    return
                oracle.judge_statements(before, spared)
                oracle.follow()
            elif step.text.startswith("If the last run") and world.job.attempts[-1].outcome != "succeeded":
                self._run_now()
                if self._check():
                    self._repair()
                return
            elif step.text.startswith("Reset "):
                world.job.mark = None
            elif step.text.startswith("Run "):
                self._run_now()
                if "skip to the last step" in step.text and not self._check():
                    break
                if "plan again" in step.text and not again and self._check():
                    self._repair(again=True)
                    return
        self._run_now()
        oracle.judge_repair(left, began)

    def _run_now(self) -> None:
        agenda = self._world.agenda
        agenda.advance(agenda.now + 1)
        self._world.job.run(lasting=5)
        agenda.advance(agenda.now + 6)

    def _note(self, text: str) -> None:
        """For one history told in full."""
        if self._tell:
            story, errors, now = self._world.story, self._oracle.errors, self._world.agenda.now
            lines = [
                *((now, f"WRONG: {error}") for error in errors[self._score.counts["told"] :]),
                *story,
                (now, text),
            ]
            self._score.counts["told"] = len(errors)
            story.clear()
            for at, line in lines:
                self._tell(f"{(at - START) / HOUR:7.2f} h  {line}")

    def _scored(self) -> Score:
        score, oracle, known = self._score, self._oracle, self._world.plan.run_source is not None
        score.counts["histories"] += 1
        score.counts["histories with a deadline inside a reload"] += bool(oracle.put_off)
        score.counts["histories with a loss that was rewritten before any check"] += bool(oracle.masked)
        score.errors = [(sort, self._seed, text) for sort, text in dict(reversed(oracle.errors)).items()]
        if delays := [delay for delay in oracle.delays if delay]:
            score.delays.append((known, *map(max, zip(*delays, strict=True))))
        for method, pages in {COPYWATCH: None, **RIVALS}.items():
            paged = any(pages(self._counts)[1:]) if pages else self._paged
            if oracle.is_healthy:
                score.methods[method, known, "false alarm" if paged else "quiet"] += 1
            elif oracle.delays:
                found = paged if pages else all(oracle.delays)
                score.methods[method, known, "found" if found else "not found"] += 1
        return score
