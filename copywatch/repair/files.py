"""The plan for a copy from or to files, which no SQL can mend."""

from collections.abc import Iterator, Sequence

from checks.findings import Finding, Kind
from checks.jobs import TableSpec, Write
from checks.rows.cause_words import Cause
from copywatch.repair.plan import IN_FABRIC, Step

TO_COPY_AGAIN = (Kind.ROWS_MISSING, Kind.ROWS_STALE, Kind.VALUES_ALTERED)
MENDED_BY_FILE_STEPS = (*TO_COPY_AGAIN, Kind.ROWS_DUPLICATED)


def file_steps(spec: TableSpec, findings: Sequence[Finding], *, from_files: bool) -> Iterator[Step]:
    lost = [finding for finding in findings if finding.kind in TO_COPY_AGAIN]
    repeated = any(finding.kind is Kind.ROWS_DUPLICATED for finding in findings)
    paths = sorted({path for finding in lost for path in finding.evidence.get("files", ())})
    if any(finding.reason == Cause.GONE_AT_SOURCE for finding in lost) and paths:
        yield Step(IN_FABRIC, f"Put back those of these files that were moved away: {', '.join(paths)}.")
    if spec.write is Write.OVERWRITE and (lost or repeated):
        held = f" The lost rows are in {', '.join(paths)}." * bool(paths)
        yield Step(IN_FABRIC, f"Run {spec.job}. It replaces the whole table.{held}")
        return
    if repeated:
        yield Step(IN_FABRIC, f"Remove the rows or files that {spec.name} received a second time.")
    if lost and not from_files:
        text = "Copy the lost rows into a new file, with a one-off copy. `--keys FILE` lists them."
        yield Step(IN_FABRIC, text)
    elif lost and not paths:
        yield Step(
            IN_FABRIC, f"Save the source's files anew, so that they get the present time, and run {spec.job}."
        )
    elif lost:
        in_part = sorted(
            {path for f in lost for path in f.evidence.get("files_in_part", f.evidence.get("files", ()))}
        )
        if in_part and not (spec.write is Write.MERGE and spec.key):
            text = f"Delete the rows that did arrive from {', '.join(in_part)}, or they will be there twice."
            yield Step(IN_FABRIC, text)
        yield Step(
            IN_FABRIC,
            f"Copy these files again: {', '.join(paths)}. For an incremental job, save them anew, so that "
            f"they get the present time, and run {spec.job}. Do not reset the job: that copies every file.",
        )
