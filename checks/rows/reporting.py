"""From an inspection to findings and remarks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from heapq import nsmallest
from typing import Any

from checks.display_values import shown, shown_key
from checks.findings import KEYS_SHOWN, Finding, Kind, Severity
from checks.jobs import Write
from checks.pairing import counterpart, named_column, why_unordered
from checks.rows.bookkeeping import commonest_proof, first_seen
from checks.rows.cause_words import ALTERNATIVES, EXPLANATIONS, Cause
from checks.rows.causes import alternatives, causes_of, lag
from checks.rows.counter import Group, joined
from checks.rows.inspection import Inspection
from checks.rows.reloads import Excuse
from checks.rows.retention import Purge
from checks.rows.values import altered_finding_words
from checks.rows.whole_rows import altered_columns
from checks.tables import Form, Versions
from checks.wording import counted, inflected

_BINS = 24
_FEWEST_ALTERED = 5
_BY_SKETCH = (Cause.LEFT_OUT, Cause.VANISHED)
_NO_RESET = " Do not reset the job: under Append, a reset copies every row again and duplicates them."


def row_findings(seen: Inspection, purge: Purge | None) -> Iterator[Finding]:
    proved = {kind: group for kind, group in seen.proved.items() if group.rows}
    if seen.comparison.keyless and (altered := _altered_throughout(seen)):
        yield altered
        if rest := proved[Kind.ROWS_MISSING].rows - (altered.count or 0):
            yield _loss(Kind.ROWS_MISSING, replace(proved[Kind.ROWS_MISSING], rows=rest), seen, purge)
        return
    for kind in (Kind.ROWS_MISSING, Kind.ROWS_STALE):
        if kind in proved:
            yield _loss(kind, proved[kind], seen, purge)
    if Kind.ROWS_DUPLICATED in proved:
        yield _duplicates(proved[Kind.ROWS_DUPLICATED], seen)
    yield from altered_findings(seen)
    if seen.restarted_below is not None:
        yield _restart(seen)
    yield from _extra(seen)


def _altered_throughout(seen: Inspection) -> Finding | None:
    """Without a key, a column that lands altered makes each row both missing and extra."""
    missing, name = seen.proved[Kind.ROWS_MISSING], seen.comparison.spec.name
    rows = min(missing.rows, seen.proved[Kind.ROWS_EXTRA].rows + seen.unproved[Kind.ROWS_EXTRA].rows)
    columns = altered_columns(seen.comparison) if rows >= max(_FEWEST_ALTERED, seen.source.rows / 2) else []
    if not columns:
        return None
    summary = f"{counted(rows, 'row has', 'rows have')} other values in {name}: {', '.join(columns[:8])}."
    finding = _finding(Kind.ROWS_MISSING, missing, seen, summary)
    cause, advice, reason = altered_finding_words(Counter(dict.fromkeys(columns, rows)), rows, rows)
    return replace(
        finding,
        kind=Kind.VALUES_ALTERED,
        count=rows,
        column=columns[0],
        cause=cause,
        advice=advice,
        reason=reason,
        evidence=finding.evidence | {"columns": dict.fromkeys(columns, rows)},
    )


def altered_findings(seen: Inspection) -> Iterator[Finding]:
    group, name = seen.proved[Kind.VALUES_ALTERED], seen.comparison.spec.name
    if not group.rows:
        return
    by_column = Counter(column for difference in group.kept for column in difference.columns)
    columns = [column for column, _ in by_column.most_common()]
    named = (": " if columns else "") + ", ".join(columns[:8]) + (", …" if len(columns) > 8 else "")
    finding = _finding(
        Kind.VALUES_ALTERED,
        group,
        seen,
        f"{counted(group.rows, 'row has', 'rows have')} other values in {name}{named}.",
    )
    cause, advice, reason = altered_finding_words(by_column, group.rows, seen.source.rows)
    if not columns:
        reason = Cause.GONE_AT_SOURCE.value
        cause, advice = (inflected(text, group.rows) for text in EXPLANATIONS[Cause.GONE_AT_SOURCE])
    evidence = finding.evidence | {"columns": dict(by_column.most_common())}
    yield replace(
        finding,
        column=columns[0] if columns else None,
        cause=cause,
        advice=advice,
        reason=reason,
        evidence=evidence,
    )


def row_remarks(seen: Inspection, excuse: Excuse | None) -> Iterator[str]:
    spec = seen.comparison.spec
    yield from seen.comparison.remarks
    if spec.watermark and not seen.comparison.watermark:
        ours, theirs = seen.comparison.source_table.columns, seen.comparison.destination_table.columns
        column = named_column(spec.watermark, ours, "watermark")
        copied = counterpart(spec, column.name, theirs, ours)
        why = why_unordered(column) or (copied and why_unordered(copied))
        lacks = (
            f"keeps {spec.watermark} as {copied.type.name}, which does not compare with the source's"
            if copied
            else f"has no {spec.watermark}"
        )
        yield f"{why or f'The destination {lacks}'}, so rows count as lost only after a wait."
    passed = [
        each for each in seen.pending.kept if each.watermark is not None and not seen.proof.is_above(each)
    ]
    if excuse:
        yield "The table may be half way through a load, so no loss is proved yet."
    elif passed and (doubt := "a run wrote during the check" if seen.moved else seen.proof.doubt):
        differ = counted(len(passed), "row differs", "rows differ")
        yield f"{differ} behind the watermark, but {doubt}, so no loss is proved yet."


def _finding(kind: Kind, group: Group, seen: Inspection, summary: str) -> Finding:
    spec, fields = seen.comparison.spec, seen.comparison.source.view.key
    losses = [
        loss
        for loss in seen.followed.losses
        if loss.kind is kind or (kind is Kind.ROWS_MISSING and loss.kind is Kind.ROWS_STALE)
    ]
    fresh = seen.fresh[kind]
    times = [loss.since for loss in losses] + ([first_seen(fresh, seen)] if fresh.rows else [])
    first = nsmallest(KEYS_SHOWN, (d.key for d in group.kept), key=seen.comparison.key_order)
    return Finding(
        kind=kind,
        severity=Severity.FAILING,
        job=spec.job,
        table=spec.name,
        count=group.rows,
        keys=tuple(shown_key(fields, key) for key in first if not seen.comparison.keyless),
        summary=summary,
        since=min(times, default=None),
        evidence=_evidence(group, seen) | {"proof": commonest_proof(group.kept)},
    )


def _loss(kind: Kind, lost: Group, seen: Inspection, purge: Purge | None) -> Finding:
    now = seen.proof.evidence.now
    spec, causes = seen.comparison.spec, causes_of(kind, lost, seen, now)
    likeliest, *second = list(causes)[:2]
    window = purge.window(now) if purge else "a `window`"
    words = {"watermark": spec.watermark, "window": window, "lag": "" if second else lag(lost, seen)}
    cause, prevention = (
        inflected(text, causes[likeliest]).format(**words) for text in EXPLANATIONS[likeliest]
    )
    for other in second:
        text = f"[Another differs|Others differ] for a second reason. {EXPLANATIONS[other][0]}"
        cause += " " + inflected(text, causes[other]).format(**words)
    others = [other for other in alternatives(kind, likeliest, lost, seen) if other not in second]
    if kind is Kind.ROWS_MISSING:
        summary = f"{counted(lost.rows, 'row is', 'rows are')} missing from {spec.name}."
    else:
        summary = f"{counted(lost.rows, 'row is', 'rows are')} out of date in {spec.name}."
    if (
        undecided := sum(each.watermark is None for each in seen.unproved[kind].kept)
        if likeliest in _BY_SKETCH
        else 0
    ):
        more = counted(max(undecided, seen.unproved[kind].rows), "more is", "more are")
        cause += f" {more} absent, and may be lost too or only new."
    copy_again = inflected("Copy [that row|those rows] again: `copywatch repair` prints how. ", lost.rows)
    advice = (
        prevention if likeliest in (Cause.GONE_AT_SOURCE, Cause.OLDEST_PURGED) else copy_again + prevention
    )
    finding = _finding(kind, lost, seen, summary)
    return replace(
        finding,
        cause=cause + _not_ruled_out(others, lost.rows),
        advice=advice
        + (
            _NO_RESET
            if spec.write is Write.APPEND and spec.watermark and likeliest is not Cause.SOURCE_RESTARTED
            else ""
        ),
        reason=likeliest.value,
        evidence=finding.evidence | {"candidates": [each.value for each in (likeliest, *second, *others)]},
    )


def _not_ruled_out(others: list[Cause], rows: int) -> str:
    named = "; ".join(inflected(ALTERNATIVES[other], rows) for other in others)
    return f" Not ruled out: {named}." if others else ""


def _duplicates(group: Group, seen: Inspection) -> Finding:
    spec = seen.comparison.spec
    copies = counted(group.rows, "surplus copy of a row", "surplus copies of its rows")
    summary = f"{spec.name} holds {copies}."
    finding = _finding(Kind.ROWS_DUPLICATED, group, seen, summary)
    advice = inflected("Delete the surplus [row|rows]: `copywatch repair` prints how.", group.rows)
    now = seen.proof.evidence.now
    is_overdue = spec.mirrors_deletes and (finding.since or now) + spec.grace <= now
    if group.rows <= seen.doubted_copies and not is_overdue:
        cause = (
            "Either a row was copied twice, or the source has deleted one of several equal rows. "
            "It was so at the first check, so nothing tells which."
        )
        advice += " If the source has deleted them, `copywatch accept` takes them."
        return replace(finding, severity=Severity.WARNING, cause=cause, advice=advice)
    if seen.comparison.versions is Versions.BY_WATERMARK or seen.comparison.keyless:
        cause = "The same version was appended twice: the watermark was reset, or a failed run was repeated."
        if seen.comparison.source_table.files:
            cause = "A file was copied twice. Not ruled out: an equal row in a file that has gone or changed."
        elif seen.comparison.keyless:
            cause += " Not ruled out: the source has deleted one of several equal rows."
        return replace(finding, cause=cause, advice=advice + _NO_RESET, reason="appended_twice")
    return replace(
        finding,
        cause="A key has several current rows: the job appends, merges on another key, or runs overlapped.",
        advice=f"{advice} Check the job's key and update method; if it appends, say `write: append`.",
        reason="not_merged",
    )


def _restart(seen: Inspection) -> Finding:
    spec, (cause, advice) = seen.comparison.spec, EXPLANATIONS[Cause.SOURCE_RESTARTED]
    return Finding(
        kind=Kind.WATERMARK_FUTURE,
        severity=Severity.FAILING,
        job=spec.job,
        table=spec.name,
        column=spec.watermark,
        summary=f"The job's watermark is ahead of the source, whose {spec.watermark} has started again.",
        cause=cause.format(watermark=spec.watermark),
        advice=f"{advice} `copywatch repair` prints how.",
        reason=Cause.SOURCE_RESTARTED.value,
        evidence={"source_highest": seen.source.highest, "destination_watermark": seen.restarted_below},
    )


def _extra(seen: Inspection) -> Iterator[Finding]:
    spec, kind = seen.comparison.spec, Kind.ROWS_EXTRA
    failing = seen.proved[kind].rows > 0
    group = seen.proved[kind] if failing else joined([seen.proved[kind], seen.unproved[kind]])
    if not group.rows or (seen.restarted_below is not None and not failing):
        return
    summary = f"{counted(group.rows)} in {spec.name} {'is' if group.rows == 1 else 'are'} not in the source."
    finding = replace(_finding(kind, group, seen, summary), reason="deleted_at_source")
    deleted = f"[It was|They were] deleted{' or changed' * seen.comparison.keyless} at the source"
    if failing:
        cause = f"{deleted}, and the job has had its chance to mirror that."
        advice = (
            "Delete [it|them]: `copywatch repair` prints how. "
            "Check that CDC is on and keeps changes long enough."
        )
    elif spec.mirrors_deletes or spec.write is Write.OVERWRITE:
        cause, advice = f"{deleted}.", "Nothing yet: the next run should delete [it|them]."
    else:
        cause = f"{deleted}, and {'a watermark copy' if spec.watermark else 'the job'} never deletes."
        advice = "Nothing, unless deletes should arrive: then use CDC and set `deletes: mirrored`."
    yield replace(
        finding,
        severity=Severity.FAILING if failing else Severity.NOTE,
        cause=inflected(cause, group.rows),
        advice=inflected(advice, group.rows),
    )


def _evidence(group: Group, seen: Inspection) -> dict[str, Any]:
    """Where the rows lie, in key and in watermark."""
    view = seen.comparison.source.view
    keys = [difference.key for difference in group.kept]
    evidence: dict[str, Any] = {
        "key": [field.column.name for field in view.key],
        "source_rows": seen.source.rows,
    }
    if seen.comparison.keyless:
        evidence["key"] = []
    elif keys and not group.overflowed:
        order = seen.comparison.key_order
        evidence["key_range"] = [list(shown_key(view.key, end(keys, key=order))) for end in (min, max)]
        if view.key[0].form is Form.INTEGER:
            evidence["by_key"] = _by_key([key[0] for key in keys if isinstance(key[0], int)])
    stamps = [d.watermark for d in group.kept if d.watermark is not None]
    if view.watermark and stamps and group.lowest is not None and group.highest is not None:
        unit = view.watermark.column.type.unit
        step = ((group.highest - group.lowest) // _BINS // unit + 1) * unit
        bins = Counter((stamp - group.lowest) // step for stamp in stamps)
        evidence |= {
            "watermark_range": [shown(view.watermark, group.lowest), shown(view.watermark, group.highest)],
            "destination_watermark": shown(view.watermark, seen.proof.mark),
            "by_watermark": [
                [shown(view.watermark, group.lowest + place * step), bins[place]]
                for place in range(max(bins) + 1)
            ],
        }
        stored_in = None if view.watermark.column.type.zoned else seen.comparison.spec.source_timezone
        if view.watermark.form is Form.INSTANT and (zone := view.watermark.zone or stored_in):
            evidence["watermark_zone"] = zone
    return evidence


def _by_key(numbers: list[int]) -> list[list[int]]:
    lowest = min(numbers, default=0)
    step = (max(numbers, default=0) - lowest) // _BINS + 1
    bins = Counter((number - lowest) // step for number in numbers)
    return [[lowest + place * step, bins[place]] for place in range(max(bins, default=-1) + 1)]
