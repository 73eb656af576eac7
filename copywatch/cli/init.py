"""`copywatch init`"""

import shlex
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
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
    from copywatch.exports.updating import Update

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
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Fabric's REST API, if it is not at the usual address.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Bring the config up to date. Keeps hand edits and comments.")
    ] = False,
) -> None:
    """Write a config from Copy Job and pipeline exports."""
    from copywatch.exports.lock import lock_path
    from copywatch.exports.merging import first_lock
    from copywatch.exports.proposal import propose
    from copywatch.exports.updating import SavedConfig
    from copywatch.reports.plain import printable

    if update and force:
        raise UsageError("Give either --update, which keeps hand edits, or --force, which drops them.")
    if endpoint and not workspace:
        raise UsageError("--endpoint needs --workspace ID.")
    if update and not output.is_file():
        raise UsageError(f"There is no {output} to update. Name it with --output, or leave out --update.")
    saved = SavedConfig(output) if update else None
    if saved and workspace:
        endpoint = endpoint or saved.endpoint(str(workspace))
    exports = _read(path, workspace, endpoint)
    if exports.definitions:
        if saved:
            lines = _changes(saved.update(exports, datetime.now(UTC)), output)
        else:
            proposal = propose(exports, datetime.now(UTC))
            _write(output, proposal.text, force=force)
            if output.is_file():
                _write(lock_path(output), first_lock(proposal).text(), force=True)
            lines = _account(proposal, output)
        for line in lines:
            typer.echo(printable(line))
    if exports.unread:
        outcome = f"{output} lacks" if exports.definitions else "Nothing was written, for want of"
        messages = (printable(unread.message) for unread in exports.unread)
        again = "Run again with --update" if exports.definitions else "Run again"
        raise UsageError(
            f"{outcome} {counted(len(exports.unread), 'item')} that could not be read. "
            f"{again} after the fix.\n" + "\n".join(messages)
        )


def _read(path: Path | None, workspace: UUID | None, endpoint: str | None) -> "Exports":
    if path and not workspace:
        from copywatch.exports.folders import read_exports

        return read_exports(path)
    if workspace and not path:
        from copywatch.azure.fabric_api import FabricApi
        from copywatch.config.runs import FABRIC_ENDPOINT
        from copywatch.config.values import web_address
        from copywatch.exports.workspace import read_workspace

        try:
            endpoint = web_address(endpoint or FABRIC_ENDPOINT)
        except ValueError as error:
            raise UsageError(f"--endpoint: {error}") from None
        with closing(FabricApi(endpoint)) as api:
            return replace(read_workspace(api, str(workspace)), endpoint=endpoint)
    raise UsageError("Give either PATH, the folder of Fabric's exports, or --workspace ID.")


def _write(output: Path, text: str, *, force: bool) -> None:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("w" if force else "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        if output.is_file() and not force:
            raise UsageError(
                f"{output} exists. Give --update, another --output, or --force to replace it."
            ) from None
        raise UsageError(f"{output} cannot be written: {error.strerror}. Give another --output.") from None


def _account(proposal: "Proposal", output: Path) -> Iterator[str]:
    tables = sum(job.compared + job.one_sided for job in proposal.jobs)
    yield from (f"Wrote {output}: {counted(len(proposal.jobs), 'job')}, {counted(tables, 'table')}.", "")
    for job in proposal.jobs:
        yield f"{job.name}: {_coverage(job)}"
        yield from (f"  {remark}" for remark in (*job.comparisons, *job.remarks))
    yield from _to_do(proposal)
    yield ""
    if not proposal.workspace_id:
        yield "Run checks and Teams cards are off until you fill in the commented lines above `jobs`."
    option = "" if output == _DEFAULT_OUTPUT else f" --config {shlex.quote(str(output))}"
    yield f"Next: copywatch doctor{option}"


def _changes(update: "Update", output: Path) -> Iterator[str]:
    yield f"Updated {output}." if update.changes else f"Nothing changed in {output}."
    yield from (f"  {change}" for change in update.changes)
    if update.kept:
        yield from ("", "Left as you have it:", *(f"  {line}" for line in update.kept))
    yield from _to_do(update)


def _to_do(outcome: "Proposal | Update") -> Iterator[str]:
    from copywatch.exports.connections import gateway_warning

    for warning in (*map(gateway_warning, outcome.behind_gateway), *outcome.warnings):
        yield from ("", f"Warning: {warning}")
    if outcome.variables:
        yield from ("", "Set these environment variables, for what the definitions do not hold:")
        yield from (f"  {name}: {wanted}" for name, wanted in outcome.variables.items())


def _coverage(job: "ProposedJob") -> str:
    parts = (
        job.compared and f"{counted(job.compared, 'table')} to compare",
        job.one_sided and f"{counted(job.one_sided, 'table')} for freshness and run checks only",
    )
    return ", ".join(part for part in parts if part) or "run checks only"
