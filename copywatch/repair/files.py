"""The plan for a copy from or to files, which no SQL can mend."""

from collections.abc import Iterator, Sequence

from checks.findings import Finding, Kind
from checks.jobs import Write
from checks.rows.cause_words import Cause
from copywatch.repair.diagnosis import Diagnosis
from copywatch.repair.plan import IN_FABRIC, Step

TO_COPY_AGAIN = (Kind.ROWS_MISSING, Kind.ROWS_STALE, Kind.VALUES_ALTERED)
MENDED_BY_FILE_STEPS = (*TO_COPY_AGAIN, Kind.ROWS_DUPLICATED)


def file_steps(diagnosis: Diagnosis, findings: Sequence[Finding]) -> Iterator[Step]:
    spec, from_files = diagnosis.inputs.spec, bool(diagnosis.source.ref.files)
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
    elif lost and (harm := _harm_of_whole_files(diagnosis)):
        where = f" from {', '.join(paths)}" * bool(paths)
        text = f"Copy only the lost rows{where}, with a one-off copy. `--keys FILE` lists them."
        yield Step(IN_FABRIC, f"{text} Do not copy a whole file again: that would {harm}.")
    elif lost and not paths and any(finding.reason == Cause.GONE_AT_SOURCE for finding in lost):
        yield Step(
            IN_FABRIC, f"Restore {spec.name} from a backup, or load the files that were moved away again."
        )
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


def _harm_of_whole_files(diagnosis: Diagnosis) -> str | None:
    seen = diagnosis.seen
    if diagnosis.accepted_keys() or diagnosis.accepted_shortfall:
        return "bring back accepted rows"
    files, origins = (seen.comparison.source_table.files, seen.proof.origins) if seen else (None, None)
    if not (seen and files and origins and diagnosis.keyed) or diagnosis.inputs.spec.write is Write.APPEND:
        return None
    places = {place for kind in TO_COPY_AGAIN for place in seen.proved[kind].files}
    has_later = files.share_keys() and any(place < len(files.listed) - 1 for place in places)
    has_gone = any(row.gone for loss in seen.followed.losses for row in loss.rows) and files.share_keys()
    is_outdated = has_later or has_gone or any(map(origins.turnover.may_be_outdated, places))
    return "undo what later files have changed" if is_outdated else None
