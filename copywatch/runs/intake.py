"""Makes a reported run fit to keep: under the config's names, with no secret or row value in its error."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING
from unicodedata import normalize

from checks.history.errors import without_values
from checks.runs import Run
from copywatch.base.redaction import redact

if TYPE_CHECKING:
    from copywatch.config.jobs import JobConfig

_NAME_PART = re.compile(r'\s*(?:"((?:[^"]|"")+)"|\[((?:[^\]]|\]\])+)\]|`([^`]+)`|([^./]+))')
_ERROR_READ = 4_000


def runs_by_job(runs: Iterable[Run], jobs: Sequence["JobConfig"]) -> dict[str, list[Run]]:
    """Runs of other jobs are left out."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.job, run.item_id].append(run)
    found: dict[str, list[Run]] = defaultdict(list)
    for (name, item_id), group in groups.items():
        if job := _find_job(name, item_id, jobs):
            found[job.name] += cleaned(group, [table.name for table in job.tables])
    return found


def cleaned(runs: Sequence[Run], tables: Sequence[str]) -> list[Run]:
    """One job's runs. Of a table that is not among `tables`, the first spelling is kept."""
    others: dict[tuple[str, ...], str] = {}
    names: dict[str | None, str | None] = {None: None}
    for name in dict.fromkeys(run.table for run in runs if run.table):
        names[name] = _find_table(name, tables) or others.setdefault(_parts(name), name)
    for name in _namesakes(runs, names):
        names[name] = name
    return [_clean(run, names.get(run.table)) for run in runs]


def _namesakes(runs: Sequence[Run], names: dict[str | None, str | None]) -> set[str]:
    """Where one run copies to a.orders and b.orders, a bare `orders` is neither, unless one is in dbo."""
    spellings = defaultdict(set)
    for run in runs:
        if run.table and names[run.table] != run.table and len(_parts(run.table)) > 1:
            spellings[run.run_id, names[run.table]].add(run.table)
    rivals = (own for own in spellings.values() if len({_parts(name)[-2] for name in own}) > 1)
    return {name for own in rivals for name in own if _parts(name)[-2] != "dbo"}


def _clean(run: Run, table: str | None) -> Run:
    error, code = _safe(run.error), _safe(run.error_code)
    if (table, error, code) == (run.table, run.error, run.error_code):
        return run
    return replace(run, table=table, error=error, error_code=code)


@lru_cache(maxsize=4_096)
def folded(name: str) -> str:
    """The same in any letter case, and however its accents are encoded."""
    return normalize("NFKC", name).casefold()


def _find_job(name: str, item_id: str | None, jobs: Sequence["JobConfig"]) -> "JobConfig | None":
    for job in jobs:
        if job.item_id and job.item_id.casefold() == (item_id or name).casefold():
            return job
    # Another item of the same name is another job, such as its copy in a test workspace.
    candidates = (job for job in jobs if not (job.item_id and item_id))
    return next((job for job in candidates if folded(job.name) == folded(name)), None)


def _find_table(name: str, tables: Sequence[str]) -> str | None:
    if name in tables:
        return name
    parts = _parts(name)
    same = [table for table in tables if _parts(table) == parts]
    # Either side may leave out the schema, but two schemas must agree.
    alike = same or [t for t in tables if all(map(str.__eq__, reversed(_parts(t)), reversed(parts)))]
    return alike[0] if len(alike) == 1 and parts else None


@lru_cache(maxsize=4_096)
def _parts(name: str) -> tuple[str, ...]:
    unquoted = (
        a.replace('""', '"') + b.replace("]]", "]") + c + d for a, b, c, d in _NAME_PART.findall(name)
    )
    return tuple(folded(piece.strip()) for part in unquoted for piece in part.split("."))


@lru_cache(maxsize=4_096)
def _safe(error: str | None) -> str | None:
    if not error:
        return None
    # JSON can carry half a surrogate pair, which no store can.
    return without_values(redact(error[:_ERROR_READ].encode(errors="replace").decode()))
