"""What a comparison says of files. Names can tell as much as keys, so they are evidence."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from checks.findings import KEYS_SHOWN, Finding, Kind, Unreadable
from checks.jobs import Write
from checks.rows.cause_words import Cause
from checks.rows.counter import Group
from checks.rows.inspection import Inspection
from checks.rows.landing import rows_by_file
from checks.tables import FileSet, Table
from checks.wording import counted, inflected


def refuse_unread(destination: Table, source: Table, *, has_matched: bool) -> None:
    """Raises where the files allow no verdict at all."""
    if files := source.files:
        # Processed files may be moved away, but a pattern that has never matched is a mistake.
        if not (files.listed or has_matched):
            raise no_files(files)
        if files.faults and not files.show_columns():
            raise unread_files(files)
    if files := destination.files:
        destination.has_more_rows_than(0)
        if files.faults and not files.show_columns():
            raise unread_files(files)


def no_files(files: FileSet) -> Unreadable:
    return Unreadable(
        f"No file matches {files.pattern}.",
        "Check `files` and the connection's `path`. Letter case counts, and only ** goes into folders.",
    )


def unread_files(files: FileSet) -> Unreadable:
    faults = sorted(files.faults.values())
    first = "The first" if len(faults) > 1 else "The fault"
    return Unreadable(
        f"{counted(len(faults), 'file')} cannot be read. {first}: {faults[0].fault}.",
        faults[0].advice,
        detail="; ".join(f"{each.path}: {each.fault}" for each in faults[:10]),
        files=[each.path for each in faults[:KEYS_SHOWN]],
    )


def unread_findings(seen: Inspection) -> Iterator[Finding]:
    """One for both sides."""
    comparison, spec = seen.comparison, seen.comparison.spec
    sides = (comparison.source_table.files, comparison.destination_table.files)
    if not (unread := [files for files in sides if files and files.faults]):
        return
    faults = dict(enumerate(fault for files in unread for fault in files.faults.values()))
    summary = f"The rows of {counted(len(faults), 'file')} were not compared."
    if comparison.has_unread_copies and (absent := seen.unproved[Kind.ROWS_MISSING].rows):
        summary += f" {counted(absent, 'row is', 'rows are')} in none of the destination's other files."
    failure = unread_files(replace(unread[0], faults=faults))
    yield replace(failure.finding(spec.job, spec.name), summary=summary)


def paths_of(group: Group, files: FileSet | None) -> tuple[str, ...]:
    return tuple(sorted(files.listed[place].path for place in group.files)[:KEYS_SHOWN]) if files else ()


def with_files(findings: Iterable[Finding], seen: Inspection, files: FileSet) -> Iterable[Finding]:
    for finding in findings:
        if finding.kind is Kind.ROWS_EXTRA and not seen.comparison.spec.mirrors_deletes:
            if not files.faults:
                cause = inflected(
                    "[Its file was|Their files were] moved away or changed since.", finding.count or 0
                )
                cause += (
                    " Without a key, a row that landed altered counts here too." * seen.comparison.keyless
                )
                yield replace(finding, cause=cause, advice="Nothing, if processed files are meant to go.")
        elif finding.kind in (Kind.ROWS_MISSING, Kind.ROWS_STALE, Kind.VALUES_ALTERED):
            yield _named(finding, seen, files)
        else:
            yield finding


def _named(finding: Finding, seen: Inspection, files: FileSet) -> Finding:
    group, side = seen.proved[finding.kind], seen.comparison.source
    paths = set(paths_of(group, files))
    if not group.kept or any(each.file is None for each in group.kept):
        paths.update(
            path for loss in seen.followed.losses if loss.kind is finding.kind for path in loss.files
        )
    paths.update(finding.evidence.get("files", ()))
    finding = replace(finding, evidence=finding.evidence | {"files": sorted(paths)[:KEYS_SHOWN]})
    if finding.kind is not Kind.ROWS_MISSING or not group.files:
        return finding
    held = rows_by_file(side, files, group.files)
    in_part = [place for place, lost in group.files.items() if place in held and lost < held[place]]
    fates = {"never arrived": len(group.files) - len(in_part), "arrived in part": len(in_part)}
    told = ", and ".join(f"{counted(number, 'file')} {fate}" for fate, number in fates.items() if number)
    partial = sorted(files.listed[place].path for place in in_part)[:KEYS_SHOWN]
    finding = replace(
        finding, summary=f"{finding.summary} {told}.", evidence=finding.evidence | {"files_in_part": partial}
    )
    if finding.reason != Cause.LEFT_OUT or seen.comparison.spec.write is Write.OVERWRITE:
        return finding
    why = (
        "An incremental run passes over a file that comes with an old modification time."
        if fates["never arrived"]
        else "It skipped them, or read the file while that was still being written."
    )
    return replace(
        finding,
        cause=f"A run that began after the file was last modified has succeeded without its rows. {why}",
        advice="Copy the files again: `copywatch repair` lists them. Check the job's skipped rows.",
    )
