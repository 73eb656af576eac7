"""`copywatch init`"""

import shlex
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

import typer

from checks.wording import counted
from copywatch.base.errors import UsageError

if TYPE_CHECKING:
    from copywatch.exports.items import Exports
    from copywatch.exports.proposal import Proposal, ProposedJob

_DEFAULT_OUTPUT = Path("copywatch.yaml")


def init(
    path: Annotated[
        Path | None, typer.Argument(help="A tree of Fabric exports, one item's folder, or one content file.")
    ] = None,
    output: Annotated[Path, typer.Option(metavar="F", help="Where to write the config.")] = _DEFAULT_OUTPUT,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    workspace: Annotated[
        UUID | None, typer.Option(metavar="ID", help="Read a live workspace, in place of PATH.")
    ] = None,
) -> None:
    """Write a config from Copy Job and pipeline exports."""
    from copywatch.exports.proposal import propose
    from copywatch.reports.plain import printable

    exports = _read(path, workspace)
    if exports.definitions:
        proposal = propose(exports, datetime.now(UTC))
        _write(output, proposal.text, force=force)
        for line in _account(proposal, output, has_runs=bool(workspace)):
            typer.echo(printable(line))
    if exports.unread:
        outcome = f"{output} lacks" if exports.definitions else "Nothing was written, for want of"
        messages = (printable(unread.message) for unread in exports.unread)
        again = "Run again with --force" if exports.definitions else "Run again"
        raise UsageError(
            f"{outcome} {counted(len(exports.unread), 'item')} that could not be read. "
            f"{again} after the fix.\n" + "\n".join(messages)
        )


def _read(path: Path | None, workspace: UUID | None) -> "Exports":
    if path and not workspace:
        from copywatch.exports.folders import read_exports

        return read_exports(path)
    if workspace and not path:
        from copywatch.azure.fabric_api import FabricApi
        from copywatch.exports.workspace import read_workspace

        with closing(FabricApi()) as api:
            return read_workspace(api, str(workspace))
    raise UsageError("Give either PATH, the folder of Fabric's exports, or --workspace ID.")


def _write(output: Path, text: str, *, force: bool) -> None:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("w" if force else "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        if output.is_file() and not force:
            raise UsageError(f"{output} exists. Give another --output, or --force to replace it.") from None
        raise UsageError(f"{output} cannot be written: {error.strerror}. Give another --output.") from None


def _account(proposal: "Proposal", output: Path, *, has_runs: bool) -> Iterator[str]:
    tables = sum(job.compared + job.one_sided for job in proposal.jobs)
    yield from (f"Wrote {output}: {counted(len(proposal.jobs), 'job')}, {counted(tables, 'table')}.", "")
    for job in proposal.jobs:
        yield f"{job.name}: {_coverage(job)}"
        yield from (f"  {remark}" for remark in (*job.comparisons, *job.remarks))
    if proposal.variables:
        yield from ("", "Set these environment variables, for what the definitions do not hold:")
        yield from (f"  {name}: {wanted}" for name, wanted in proposal.variables.items())
    off = "Teams cards are" if has_runs else "Run checks and Teams cards are"
    yield from ("", f"{off} off until you fill in the commented lines above `jobs`.")
    option = "" if output == _DEFAULT_OUTPUT else f" --config {shlex.quote(str(output))}"
    yield f"Next: copywatch doctor{option}"


def _coverage(job: "ProposedJob") -> str:
    parts = (
        job.compared and f"{counted(job.compared, 'table')} to compare",
        job.one_sided and f"{counted(job.one_sided, 'table')} for freshness and run checks only",
    )
    return ", ".join(part for part in parts if part) or "run checks only"
