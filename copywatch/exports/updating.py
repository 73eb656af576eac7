"""`init --update`: reads a config as its user saved it, merges the exports in, and replaces the file."""

import codecs
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from copywatch.base.errors import UsageError
from copywatch.config.document import parse
from copywatch.config.loading import load_config, read_config
from copywatch.config.mistakes import Mistakes
from copywatch.exports.items import Exports
from copywatch.exports.lock import lock_path, read_lock
from copywatch.exports.matching import table_name
from copywatch.exports.merging import Merge, listed
from copywatch.exports.proposal import Proposal, propose
from copywatch.exports.round_trip import Document
from copywatch.exports.yaml_text import comment
from copywatch.reports.plain import printable

_GONE = "# GONE from the exports: "
_MARK = re.compile(rf"(?m)^( *){_GONE}(.*)\n")
_BOMS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF8: "utf-8"}


@dataclass(frozen=True)
class Update:
    changes: list[str]
    kept: list[str]
    variables: dict[str, str]  # Those that the config did not read before.
    behind_gateway: tuple[str, ...]
    warnings: tuple[str, ...]


class SavedConfig:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._bytes = read_config(path)
        self.settings = self._parsed(self._bytes)
        self._bom = next((bom for bom in _BOMS if self._bytes.startswith(bom)), b"")
        self._encoding = _BOMS.get(self._bom, "utf-8")
        text = self._bytes.removeprefix(self._bom).decode(self._encoding)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n")
        self._lock = read_lock(path)
        if not _has_shape(self.settings):
            load_config(path)  # Names the place.
            raise UsageError(f"{path} must have `jobs` as a list, each with a `name`. Write it so.")

    def endpoint(self, workspace_id: str) -> str | None:
        """Where the config's own run source reaches this workspace."""
        with suppress(UsageError):
            for source in load_config(self.path).runs:
                if source.type == "fabric" and source.workspace_id == workspace_id and not source.unset:
                    return source.endpoint
        return None

    def update(self, exports: Exports, now: datetime) -> Update:
        known = {each.identity: each.name for each in self._lock.connections} if self._lock else {}
        proposal = propose(exports, now, known, self.settings.get("connections") or ())
        unmarked, marked = self._without_marks()
        try:
            document = Document(unmarked)
        except YAMLError as error:
            line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
            raise UsageError(
                f"{self.path}: the YAML near line {line} cannot be rewritten. Simplify it."
            ) from None
        merge = Merge(document, self._lock, proposal, complete=not exports.unread)
        merge.run()
        gone = {_title(job, table) for job, table in merge.gone}
        unknown = {_title(job, table) for job, table in merge.unknown}
        gone |= {title for title in marked if exports.unread or title in unknown}
        changes = [
            *merge.changes,
            *(
                f"Marked {title} as gone. Delete it to stop watching it."
                for title in sorted(gone - set(marked))
            ),
            *(f"Took the GONE mark off {title}." for title in marked if title not in gone),
        ]
        text = self._text
        if changes:
            text = self._annotated(document.text() if merge.changes else unmarked, gone, merge, proposal)
            self._save(text)
        # Second, so that after a crash between the two no new table looks removed by hand.
        if merge.lock != self._lock:
            with _replacing(lock_path(self.path), merge.lock.text().encode()):
                pass
        before, after = (set(re.findall(r"\$\{(\w+)\}", each)) for each in (self._text, text))
        variables = {name: wanted for name, wanted in proposal.variables.items() if name in after - before}
        warnings = proposal.warnings
        if merge.kept and not self._lock:
            warnings += (
                f"There was no {lock_path(self.path).name}, so a change in Fabric looks like your edit. "
                "Copy in each value above that is right: it is shown once, and followed once it is copied.",
            )
        return Update(changes, merge.kept, variables, merge.in_use(proposal.behind_gateway), warnings)

    def _without_marks(self) -> tuple[str, list[str]]:
        """The text, and the titles that were marked. What a user added to a mark stays as a comment."""
        locked = [each.settings | {"name": each.called} for each in self._lock.jobs] if self._lock else []
        titles = {
            _title(job, table)
            for job in (*(self.settings.get("jobs") or ()), *locked)
            for table in (None, *listed(job.get("tables")))
        }
        marked = []

        def note(mark: re.Match[str]) -> str:
            indent, said = mark[1], mark[2].rstrip()
            fitting = (each for each in titles if re.match(rf"{re.escape(each)}(?!\w| / )", said))
            marked.append(max(fitting, key=len, default=said))
            added = said.removeprefix(marked[-1]).lstrip(" #")
            return added and f"{indent}# {added}\n"

        return _MARK.sub(note, self._text), marked

    def _annotated(self, text: str, gone: set[str], merge: Merge, proposal: Proposal) -> str:
        remarks = {job.name: job.remarks for job in proposal.jobs}
        above: defaultdict[int, list[str]] = defaultdict(list)
        jobs = self._parsed(text.encode())["jobs"]
        for job, line in zip(jobs, jobs.lines, strict=True):
            if job["name"] in merge.added:
                notes = remarks[merge.added[job["name"]]]
                above[line] += ["", *(each for note in notes for each in comment(note))]
            tables = job.get("tables")
            entries = zip(tables, tables.lines, strict=True) if isinstance(tables, list) else ()  # type: ignore[attr-defined]
            for table, start in ((None, line), *entries):
                above[start] += [_GONE + _title(job, table)] if _title(job, table) in gone else []
        lines = []
        for number, line in enumerate(text.split("\n"), start=1):
            indent = line[: len(line) - len(line.lstrip(" "))]
            lines += [*(note and indent + note for note in above[number]), line]
        return "\n".join(lines)

    def _save(self, text: str) -> None:
        data = self._bom + text.replace("\n", self._newline).encode(self._encoding)
        with _replacing(self.path, data) as draft:
            if (fault := _fault(draft)) and not _fault(self.path):
                raise UsageError(
                    f"{self.path} is unchanged, since the exports and its hand edits do not fit together. "
                    f"Make this change by hand.\n{fault.replace(str(draft), 'The merged config')}"
                )
            if read_config(self.path) != self._bytes:
                raise UsageError(f"{self.path} was edited during the update, and is left so. Run again.")

    def _parsed(self, data: bytes) -> Any:
        mistakes = Mistakes(self.path)
        settings = parse(data, mistakes)
        mistakes.raise_any()
        return settings


def _has_shape(settings: Any) -> bool:
    if not isinstance(settings, dict):
        return False
    jobs, connections = settings.get("jobs") or [], settings.get("connections") or {}
    return (
        isinstance(jobs, list)
        and isinstance(connections, dict)
        and all(isinstance(each, dict) for each in (*jobs, *connections.values()))
        and all(isinstance(job.get("name"), str) for job in jobs)
        and all(isinstance(job.get(side) or "", str) for job in jobs for side in ("source", "destination"))
        and all(_are_sections(job.get("tables") or []) for job in jobs)
    )


def _are_sections(value: Any) -> bool:
    return isinstance(value, dict) or all(isinstance(each, dict) for each in value)


def _title(job: Any, table: Any) -> str:
    return printable(" ".join((f"{job['name']} / {table_name(table)}" if table else job["name"]).split()))


def _fault(path: Path) -> str | None:
    try:
        load_config(path)
    except UsageError as error:
        return str(error)
    return None


@contextmanager
def _replacing(path: Path, data: bytes) -> Iterator[Path]:
    """Yields a draft beside the file, which then takes the file's place in one step."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".copywatch-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            draft.replace(target)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}. Check its folder's rights.") from None
