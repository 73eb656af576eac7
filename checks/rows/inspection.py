"""One look at both sides: scan, search, read the suspects again, and sort what differs by its proof."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from checks.findings import Key, Kind
from checks.rows.calibration import calibrated, changes_precision, has_times
from checks.rows.comparison import Comparison
from checks.rows.counter import DifferenceCounter, Group, Listener
from checks.rows.differences import LETTERS, Difference, differences
from checks.rows.letter_case import matched_in_any_case
from checks.rows.proof import REMEMBERED, Basis, Ledger, Proof
from checks.rows.search import Search, Waiting
from checks.rows.survey import EMPTY, Survey, finer_buckets, first_buckets, take_survey, total
from checks.run_evidence import run_evidence
from checks.runs import Run, RunContext
from checks.tables import Buckets, Checksum, IsNull, Measure, Versions
from checks.watermarks import future_line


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


@dataclass(frozen=True, kw_only=True)
class Inspection:
    comparison: Comparison
    source: Checksum
    destination: Checksum
    proof: Proof
    waiting: Waiting
    moved: bool  # A run wrote to the destination meanwhile.
    proved: dict[Kind, Group]
    unproved: dict[Kind, Group]
    skipped: int  # By the runs since the table was last whole.
    ended_at: datetime | None
    accepted_rows: int
    accepted_prints: frozenset[str]  # The accepted differences that are still there.


def inspect(
    comparison: Comparison, ledger: Ledger, options: CompareOptions, whole: Checksum | None = None
) -> Inspection:
    """A slice is judged by the `whole` destination's rows and highest watermark, where those are given."""
    comparison, survey = _surveyed(comparison, options.seed)
    spec, watermark = comparison.spec, comparison.watermark
    future = future_line(watermark.source, spec.source_timezone, options.now) if watermark else None
    keyless = _keyless(comparison) if survey.keyless else EMPTY
    destination = total({0: total(survey.destination), 1: keyless})
    history = run_evidence(options.runs, spec.grace, (whole or destination).rows, options.now)
    judged = destination._replace(highest=(whole or destination).highest)
    proof = Proof(ledger, history, comparison, total(survey.source), judged)

    search, waiting = _searched(comparison, survey, proof.cut, future)
    if finer := finer_buckets(survey, search.imbalance):
        search, waiting = _searched(comparison, take_survey(comparison, finer), proof.cut, future)

    counter = DifferenceCounter(proof, comparison.key_order, options.accepted, options.listener)
    if keyless.rows:
        counter.add_unfetched(Kind.ROWS_EXTRA, Basis.NONE, keyless.rows, None)
    suspects = _collect(comparison, search, proof, counter)
    _read_again(comparison, suspects, counter)
    moved = counter.rests_on_watermark and _moved(
        replace(comparison, part=None) if whole else comparison, proof.mark
    )
    groups = {kind: counter.split(kind, moved) for kind in LETTERS}
    if _is_news((proved for proved, _ in groups.values()), ledger) and (fresh := _overtaken(options)):
        return inspect(comparison, ledger, fresh, whole)
    return Inspection(
        comparison=comparison,
        source=total(survey.source),
        destination=destination,
        proof=proof,
        waiting=waiting,
        moved=moved,
        proved={kind: proved for kind, (proved, _) in groups.items()},
        unproved={kind: unproved for kind, (_, unproved) in groups.items()},
        skipped=_skipped(options.runs, ledger.whole_until),
        ended_at=options.clock() if options.clock else None,
        accepted_rows=counter.accepted_rows,
        accepted_prints=frozenset(counter.accepted_prints),
    )


def _is_news(proved: Iterable[Group], ledger: Ledger) -> bool:
    told = ledger.lost.fingerprints if ledger.lost else frozenset()
    return any(difference.identity not in told for group in proved for difference in group.kept)


def _overtaken(options: CompareOptions) -> CompareOptions | None:
    """A run that began after the history was read may be half written, and still between two writes."""
    run = options.newer_run() if options.newer_run and not options.listener else None
    if run is None:
        return None
    known = options.runs or RunContext(run, only_run=True, visible=False, last_success=None)
    return replace(options, runs=replace(known, latest=run, visible=False), newer_run=None)


def _skipped(runs: RunContext | None, since: datetime | None) -> int:
    return sum(rows for began, rows in runs.skips if since is None or began >= since) if runs else 0


def _surveyed(comparison: Comparison, seed: int) -> tuple[Comparison, Survey]:
    buckets = first_buckets(comparison, seed)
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


def _keyless(comparison: Comparison) -> Checksum:
    """The destination's rows with a NULL in the key. They match no row, but a run did copy them."""
    side = comparison.destination
    only = (IsNull(side.view.key[0].column),) if len(side.view.key) == 1 else ()
    view = replace(side.view, values=(), versions=None, where=(*side.view.where, *only))
    return side.table.digests(view, Buckets()).get(None, EMPTY)


def _collect(comparison: Comparison, search: Search, proof: Proof, counter: DifferenceCounter) -> list[Key]:
    """The keys to read again. Once there are plenty, the rest are counted as the search saw them."""
    unfetched = () if counter.needs_every_key else _count_one_sided(comparison, search, proof, counter)
    suspects: dict[bool, list[Key]] = {False: [], True: []}
    for found in search.found(skipping=unfetched):
        if not all(map(proof.is_waiting, found)):
            # Deleted rows can be countless and harmless. They must not crowd out the others.
            held = suspects[found[0].kind is Kind.ROWS_EXTRA]
            if len(held) < REMEMBERED:
                held.append(found[0].key)
            else:
                counter.add(found)
    return suspects[False] + suspects[True]


def _count_one_sided(
    comparison: Comparison, search: Search, proof: Proof, counter: DifferenceCounter
) -> set[int]:
    """Count a bucket that only one side has from its digest, once enough are left to fetch for keys."""
    survey, counted, deleted = search.survey, set(), set()
    to_fetch = {Kind.ROWS_MISSING: REMEMBERED, Kind.ROWS_EXTRA: REMEMBERED}
    for bucket, rows in sorted(search.imbalance.items()):
        if bucket in survey.source and bucket in survey.destination:
            continue
        kind = Kind.ROWS_MISSING if rows > 0 else Kind.ROWS_EXTRA
        stamp = survey.source[bucket].highest if bucket in survey.source else None
        if stamp is not None:
            stamp = None if proof.cut is None else min(stamp, proof.cut)
        basis = proof.basis(Difference(kind, (), stamp))
        all_proved = basis is Basis.WATERMARK and proof.floor is None
        alike = all_proved or kind is Kind.ROWS_EXTRA or proof.line is None
        if to_fetch[kind] > 0 or not alike:
            to_fetch[kind] -= abs(rows)
        elif bucket not in survey.source:
            deleted.add(bucket)
        else:
            counter.add_unfetched(kind, basis, abs(rows), stamp)
            counted.add(bucket)
    for bucket in _without_surplus(comparison, survey, deleted):
        counter.add_unfetched(Kind.ROWS_EXTRA, Basis.NONE, survey.destination[bucket].rows, None)
        counted.add(bucket)
    return counted


def _without_surplus(comparison: Comparison, survey: Survey, buckets: set[int]) -> set[int]:
    """Those of the destination's buckets that hold no duplicate: its digest counts one like any row."""
    side = comparison.destination
    names = {field.column.name for field in side.view.key}
    enforced = any(set(unique) <= names for unique in side.table.unique_keys)
    if not buckets or enforced or comparison.versions is Versions.SNAPSHOTS:
        return buckets
    view = replace(side.view, watermark=None, values=(), versions=Versions.SNAPSHOTS)
    keys = side.table.digests(view, survey.buckets, buckets)
    return {bucket for bucket in buckets if keys.get(bucket, EMPTY).rows == survey.destination[bucket].rows}


def _read_again(comparison: Comparison, keys: Collection[Key], counter: DifferenceCounter) -> None:
    """The destination first, so that it is never the newer reading."""
    buckets = Buckets(native=comparison.native)
    copies = comparison.destination.lookup(buckets, keys)
    source = comparison.source.lookup(buckets, keys)
    source, copies = matched_in_any_case(comparison, source, copies)
    for key in keys:
        counter.add(differences(comparison, key, source.get(key, []), copies.get(key, [])))


def _moved(comparison: Comparison, mark: int | None) -> bool:
    side = comparison.destination
    if side.view.watermark is None or side.table.untouched():
        return False
    highest = Measure("max", replace(side.view.watermark, unit=1))
    return side.table.measure(highest, where=side.view.where) != (mark,)
