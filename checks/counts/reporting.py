"""The count check's findings and remarks."""

from datetime import datetime

from checks.counts.counting import RowCounts
from checks.findings import Finding, Kind, Severity
from checks.jobs import TableSpec
from checks.wording import counted, inflected, moment


def gap(
    spec: TableSpec, counts: RowCounts, short: int, since: datetime, failing: bool, why: str = ""
) -> Finding:
    cause = f"The source has {counted(counts.source)} and the destination {counts.kept:,}."
    if counts.older:
        cause += f" Of those, {counts.destination:,} are in the source's range of watermarks."
    cause += f" {why}" if why else ""
    if counts.waiting:
        cause += inflected(
            f" The newest [row|{counts.waiting:,}] may still be copied, and [is|are] left out.",
            counts.waiting,
        )
    if not failing:
        cause += inflected(
            " This fails if [the row is|the rows are] still not there "
            "a day after [it was|they were] first missed.",
            short,
        )
    lasting = f", and has been short since {moment(since)}" if failing else ""
    return Finding(
        kind=Kind.COUNT_GAP,
        severity=Severity.FAILING if failing else Severity.WARNING,
        job=spec.job,
        table=spec.name,
        count=short,
        summary=f"The destination is {counted(short)} short of the source{lasting}.",
        cause=cause,
        advice="Look for skipped rows in the job's runs, and for rows behind its watermark. "
        "Set `key` to have the rows named.",
        since=since,
        evidence={"source_rows": counts.source, "destination_rows": counts.destination},
    )


def surplus(spec: TableSpec, counts: RowCounts) -> Finding:
    extra = counts.kept - counts.source
    return Finding(
        kind=Kind.ROWS_EXTRA,
        severity=Severity.NOTE,
        job=spec.job,
        table=spec.name,
        count=extra,
        summary=f"The destination has {counted(extra)} more than the source.",
        cause=inflected("[A row was|Rows were] deleted at the source, or copied twice. ", extra)
        + "A loss of as many rows would not show.",
        advice="Set `key` to compare rows instead of counts.",
    )


def count_remarks(spec: TableSpec, counts: RowCounts) -> tuple[str, ...]:
    remarks = ["Compared by count only: counts cannot name rows, and a surplus hides a loss."]
    behind = counts.source - counts.destination
    if counts.passed is None and behind > 0:
        remarks.append(
            "With no usable watermark at the destination, rows get a day to arrive before they count as lost."
        )
    elif counts.waiting and not counts.level:
        remarks.append(f"{counted(counts.waiting, 'row is', 'rows are')} waiting for a run.")
    if counts.keeps_versions and behind < 0:
        remarks.append(f"The destination keeps old rows ({spec.write}), so its count says little.")
    return tuple(remarks)
