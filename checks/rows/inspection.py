"""One look at both sides: scan, search, read the suspects again, and sort what differs by its proof."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from checks.findings import Finding, Kind, Unreadable
from checks.jobs import Write
from checks.rows.calibration import calibrated, changes_precision, has_times
from checks.rows.comparison import Comparison
from checks.rows.counter import DifferenceCounter, Group, Listener, joined
from checks.rows.departures import with_departures
from checks.rows.differences import LETTERS
from checks.rows.ledger import Ledger, Reload
from checks.rows.losses import FollowUp, follow_up
from checks.rows.proof import Basis, Proof
from checks.rows.reloads import Excuse, excuse, noted
from checks.rows.search import Search, Waiting
from checks.rows.stand_in import bound_mark, read_bound, surveyed_mark
from checks.rows.survey import Survey, finer_buckets, first_buckets, take_survey, total
from checks.rows.suspects import count_differences
from checks.run_evidence import RunEvidence
from checks.runs import Run, RunContext, RunStatus
from checks.tables import Checksum, Measure
from checks.watermarks import future_line

_LEFT_BY_DELETES = 0.9  # A table that has shrunk by more may be reloading.


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    """All that a look depends on besides the tables."""

    now: datetime
    seed: int
    runs: RunContext | None = None
    accepted: frozenset[str] = frozenset()  # Fingerprints of differences that are no news.
    listener: Listener | None = None  # Hears of every difference, however many.
    clock: Callable[[], datetime] | None = None  # `now` is when the pass began, and a pass takes a while.
    # Asks for a run that `runs` does not know of yet. Raises `Unreadable` if a run source cannot say.
    newer_run: Callable[[], Run | None] | None = None
    full_every: timedelta = timedelta(days=1)  # The longest that repeat checks may put off a full one.
    told: tuple[Finding, ...] = ()  # What the table's incident holds, where the ledger does not know of it.


class Extent(NamedTuple):
    """The whole destination, for a look at a part of it."""

    rows: int
    top: int | None  # Its highest watermark.
    mark: int | None  # W,
    is_bound: bool = False  # or the job's real watermark.


@dataclass(frozen=True, kw_only=True)
class Inspection:
    comparison: Comparison
    survey: Survey | None  # None for the sum of several slices.
    source: Checksum
    destination: Checksum
    proof: Proof
    followed: FollowUp  # The losses of earlier looks.
    fresh: dict[Kind, Group]  # Those that this one proves.
    unproved: dict[Kind, Group]
    waiting: Waiting
    proving: dict[Kind, frozenset[Basis]]
    met: frozenset[str] | None  # The sighted differences that are still there. None where not all were seen.
    moved: bool  # A run wrote to the destination meanwhile.
    may_have_vanished: bool
    reload: Reload | None
    excuse: Excuse | None  # With this, nothing is proved and nothing is mended.
    skipped: int  # By the runs since the table was last whole.
    ended_at: datetime | None
    accepted_rows: int
    accepted_prints: frozenset[str]  # The accepted differences that are still there.
    restarted_below: int | None = None

    @cached_property
    def proved(self) -> dict[Kind, Group]:
        earlier = {kind: Group() for kind in LETTERS}
        for difference, _ in self.followed.lost:
            earlier[difference.kind].add(difference, self.comparison.key_order)
        for loss in self.followed.losses:
            earlier[loss.kind].count(loss.untraced_at(self.proof.evidence.now), None)
        return {kind: joined([earlier[kind], self.fresh[kind]]) for kind in LETTERS}

    @property
    def doubted_copies(self) -> int:
        """No first look can tell a whole row that was copied twice from one whose twin the source deleted."""
        ledger, kind = self.proof.ledger, Kind.ROWS_DUPLICATED
        rows = self.proved[kind].rows + self.unproved[kind].rows if self.comparison.keyless else 0
        return min(rows, ledger.doubted_copies) if ledger.sketch else rows

    @property
    def has_proof(self) -> bool:
        doubted = {Kind.ROWS_DUPLICATED: self.doubted_copies}
        return any(group.rows > doubted.get(kind, 0) for kind, group in self.proved.items())

    @property
    def kinds_that_matter(self) -> list[Kind]:
        return [
            kind for kind in LETTERS if kind is not Kind.ROWS_EXTRA or self.comparison.spec.mirrors_deletes
        ]

    @cached_property
    def pending(self) -> Group:
        """The differences that await proof."""
        return joined(self.unproved[kind] for kind in self.kinds_that_matter)

    def proves(self, kind: Kind, basis: Basis) -> bool:
        return basis in (Basis.EARLIER, Basis.OUT_OF_REACH) or basis in self.proving[kind]


def inspect(
    comparison: Comparison, ledger: Ledger, options: CompareOptions, whole: Extent | None = None
) -> Inspection:
    bound = None if whole else read_bound(comparison)
    comparison, survey = _surveyed(comparison, ledger, options.seed)
    spec, watermark, now = comparison.spec, comparison.watermark, options.now
    future = future_line(watermark.source, spec.source_timezone, now) if watermark else None
    destination = total(survey.destination)
    if bound:
        extent = Extent(destination.rows, destination.highest, bound_mark(comparison, bound), is_bound=True)
    else:
        extent = whole or Extent(destination.rows, destination.highest, surveyed_mark(comparison, survey))
    evidence, files = RunEvidence(options.runs, now), comparison.source_table.files
    known, is_whole = ledger, whole is None and comparison.after is None
    if files and is_whole:
        known = with_departures(comparison, files, ledger, evidence, destination.rows)
    proof = Proof(
        known,
        evidence,
        comparison,
        extent.mark,
        extent.rows,
        extent.top,
        is_bound=extent.is_bound,
    )
    search, waiting = _searched(comparison, survey, proof.cut, future)
    if finer := finer_buckets(survey, search.imbalance):
        search, waiting = _searched(comparison, take_survey(comparison, finer), proof.cut, future)

    is_drained = is_whole and total(survey.source).rows < _LEFT_BY_DELETES * destination.rows
    followed = follow_up(comparison, known, options.accepted, proof, is_drained=is_drained)
    counter = DifferenceCounter(proof, comparison, followed, options.accepted, options.listener)
    count_differences(comparison, search, proof, counter, skip_above=bool(waiting.rows), survey=survey)
    moved = not proof.atomic and counter.has(Basis.PASSED) and _moved(comparison, extent.top)
    proving = {kind: counter.proving(kind, moved) for kind in LETTERS}
    if not spec.mirrors_deletes or comparison.has_unread_files:
        proving[Kind.ROWS_EXTRA] = frozenset()
    if comparison.has_unread_copies:
        proving[Kind.ROWS_MISSING] = proving[Kind.ROWS_STALE] = frozenset()
    groups = {kind: counter.split(kind, proving[kind]) for kind in LETTERS}
    if any(proved.rows for proved, _ in groups.values()) and (fresh := _overtaken(options)):
        return inspect(comparison, ledger, fresh, whole)

    reload, excused = None, None
    if (
        groups[Kind.ROWS_MISSING][0].rows
        and comparison.after is None
        and _seems_emptied(comparison, proof, counter, extent.rows)
    ):
        reload = noted(ledger.reload, extent.rows, now)
        excused = excuse(reload, proof.evidence, spec, atomic=proof.atomic, last_look=ledger.looked_at)
    if excused:
        proving = dict.fromkeys(LETTERS, frozenset[Basis]())
        groups = {kind: counter.split(kind, frozenset()) for kind in LETTERS}
    if options.listener:
        for difference, basis in (*followed.lost, *((each, Basis.ACCEPTED) for each in followed.accepted)):
            options.listener(difference, basis)
    return Inspection(
        comparison=comparison,
        survey=survey,
        source=total(survey.source),
        destination=destination,
        proof=proof,
        followed=followed,
        fresh={kind: proved for kind, (proved, _) in groups.items()},
        unproved={kind: unproved for kind, (_, unproved) in groups.items()},
        waiting=waiting,
        proving=proving,
        met=frozenset(counter.met) if counter.saw_every_key and not waiting.rows else None,
        moved=moved,
        may_have_vanished=counter.may_have_vanished,
        reload=reload,
        excuse=excused,
        skipped=_skipped(options.runs, ledger.whole_until),
        ended_at=options.clock() if options.clock else None,
        accepted_rows=counter.accepted_rows,
        accepted_prints=frozenset(counter.accepted_prints),
    )


def _seems_emptied(comparison: Comparison, proof: Proof, counter: DifferenceCounter, rows: int) -> bool:
    spec, sketch = comparison.spec, proof.ledger.sketch
    if any(counter.has(basis, Kind.ROWS_MISSING) for basis in (Basis.VANISHED, Basis.LEFT_OUT)):
        return True
    if counter.may_have_vanished and not proof.atomic:
        return True
    if spec.write is Write.OVERWRITE and not proof.atomic:
        return proof.evidence.writing or (sketch is not None and rows != sketch.destination_rows)
    kept = _LEFT_BY_DELETES if spec.mirrors_deletes or spec.window else 1
    return sketch is not None and rows < sketch.destination_rows * kept


def _overtaken(options: CompareOptions) -> CompareOptions | None:
    """A run that began after the history was read may be half written, and still between two writes."""
    if options.newer_run is None or options.listener:
        return None
    try:
        run = options.newer_run()
    except Unreadable:
        runs = options.runs
        return (
            replace(options, runs=replace(runs, answered=False), newer_run=None)
            if runs and runs.answered
            else None
        )
    if run is None:
        return None
    known = options.runs or RunContext(run, only_run=True, visible=False, last_success=None)
    # However it has ended by now, the scan may have seen it half written.
    run = replace(run, status=RunStatus.RUNNING, ended_at=None)
    return replace(
        options, runs=replace(known, latest=run, visible=False, recent=(*known.recent, run)), newer_run=None
    )


def _skipped(runs: RunContext | None, since: datetime | None) -> int:
    return sum(rows for began, rows in runs.skips if since is None or began >= since) if runs else 0


def _surveyed(comparison: Comparison, ledger: Ledger, seed: int) -> tuple[Comparison, Survey]:
    sketch = ledger.sketch
    # A busy source without a watermark is held against its sketch at every look. One scan serves both.
    if sketch and sketch.checksums and ledger.waiting and not (comparison.watermark or comparison.part):
        buckets = sketch.buckets
    else:
        buckets = first_buckets(comparison, seed)
    if comparison.keyless:  # Its digest is calibrated already.
        return comparison, take_survey(comparison, buckets)
    if changes_precision(comparison):
        comparison = calibrated(comparison)
        return comparison, take_survey(comparison, buckets)
    survey = take_survey(comparison, buckets)
    if survey.mostly_differs and has_times(comparison) and (fitted := calibrated(comparison)) != comparison:
        return fitted, take_survey(fitted, buckets)
    return comparison, survey


def _searched(
    comparison: Comparison, survey: Survey, cut: int | None, future: int | None
) -> tuple[Search, Waiting]:
    search = Search(comparison, survey)
    waiting = search.set_aside_waiting(cut, future)
    search.name_lone_rows()
    return search, waiting


def _moved(comparison: Comparison, top: int | None) -> bool:
    side = replace(comparison, part=None).destination
    if side.view.watermark is None or side.table.untouched():
        return False
    highest = Measure("max", replace(side.view.watermark, unit=1))
    return side.table.measure(highest, where=side.view.where) != (top,)
