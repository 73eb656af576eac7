"""A job's records are filed under its name, and follow its `item_id` when the name changes.

The plan is stored first. Every record then goes to a holding place, and only then to its new name, so two
jobs can swap names. Whoever opens the state next finishes what a crash left.
"""

import json
import zlib
from ast import literal_eval
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from checks.incidents import Scope, Subject
from copywatch.config.jobs import JobConfig
from copywatch.state.catalogue import State
from copywatch.state.retention import JobNames, Roster, WithOwner
from copywatch.state.store import Conflict, Document

_KEY = "jobs"
_HELD = "renaming"


def follow_renames(state: State, jobs: Sequence[JobConfig]) -> None:
    wanted = {job.item_id.casefold(): job.name for job in jobs if job.item_id}
    if not wanted:
        return
    names = state.job_names.get(_KEY) or JobNames()
    while names.moves or not wanted.items() <= names.by_item.items():
        if not names.moves:
            after = _planned(names, wanted)
        elif not names.lifted:
            _lift(state, names)
            after = replace(names, lifted=True)
        else:
            _land(state, names)
            _strike_off(state, set(names.moves.values()) - set(wanted.values()))
            after = JobNames(names.by_item)
        names = _advanced(state, names, after)


def _advanced(state: State, before: JobNames, after: JobNames) -> JobNames:
    return (
        state.job_names.update(_KEY, lambda stored: after if (stored or JobNames()) == before else stored)
        or JobNames()
    )


def _planned(names: JobNames, wanted: Mapping[str, str]) -> JobNames:
    plan, stored = uuid4().hex[:8], names.by_item
    moves = {stored[item]: name for item, name in wanted.items() if stored.get(item, name) != name}
    # What another job left under a name is set aside. With no known item, it is its first claimant's.
    usurped = {name for item, name in stored.items() if item not in wanted} & set(wanted.values())
    moves |= {name: f"{name} (replaced {plan})" for name in {*usurped, *moves.values()} - moves.keys()}
    by_item = {item: moves.get(name, name) for item, name in stored.items()} | dict(wanted)
    return JobNames(by_item, moves, plan) if moves else JobNames(by_item)


def _lift(state: State, names: JobNames) -> None:
    moving = list(_renamed(state, names.moves))
    if state.job_names.get(_KEY) != names:  # Another instance is further on, so these may be its work.
        return
    for kind, old, new in moving:
        held = repr((names.plan, kind, new.key))
        with suppress(Conflict):
            copy = state.store.get(_HELD, held)
            state.store.put(_HELD, held, new.body, copy.etag if copy else None)
        with suppress(Conflict):
            state.store.delete(kind, old.key, old.etag)


def _land(state: State, names: JobNames) -> None:
    held = list(state.store.scan(_HELD))
    if state.job_names.get(_KEY) != names:
        return
    for document in held:
        plan, kind, key = literal_eval(document.key)
        if plan == names.plan:
            with suppress(Conflict):  # It landed before a crash.
                state.store.put(kind, key, document.body, None)
        with suppress(Conflict):
            state.store.delete(_HELD, document.key, document.etag)


def _strike_off(state: State, jobs: set[str]) -> None:
    """Jobs that were set aside have left the config, so their incidents close as removed."""
    subjects = [Subject(Scope.JOB, job).key for job in jobs]

    def struck(roster: Roster | None) -> Roster | None:
        return roster and replace(roster, left=roster.left | dict.fromkeys(subjects, roster.at))

    for key, _ in state.rosters.items():
        state.rosters.update(key, struck)


def _renamed(state: State, moves: Mapping[str, str]) -> Iterator[tuple[str, Document, Document]]:
    for records, retention in state.kinds.items():
        if records is state.job_names:  # The plan is keyed by jobs' names, and one can be `job`.
            continue
        for old in state.store.scan(records.kind):
            sort, job, *_ = retention.owner_of(old.key) if isinstance(retention, WithOwner) else (None, None)
            if sort is None or (sort in ("job", "table", "lane") and job in moves):
                if old.key == job:
                    key = moves[old.key]
                else:
                    key = _key(old.key, 1 if records is state.incidents.cases else 0, moves)
                if (new := old._replace(key=key, body=_body(old.body, moves))) != old:
                    yield records.kind, old, new


def _key(key: str, place: int, moves: Mapping[str, str]) -> str:
    if not key.startswith("("):
        return key
    parts = list(literal_eval(key))
    parts[place] = moves.get(parts[place], parts[place])
    return repr(tuple(parts))


def _body(body: bytes, moves: Mapping[str, str]) -> bytes:
    """Wherever a record names a job, the field is called `job`."""

    def renamed(fields: dict[str, Any]) -> dict[str, Any]:
        job = fields.get("job")
        return fields | {"job": moves[job]} if isinstance(job, str) and job in moves else fields

    try:
        text = zlib.decompress(body)
        after = json.loads(text, object_hook=renamed)
    except (zlib.error, ValueError):  # A damaged record moves as it is.
        return body
    if after == json.loads(text):
        return body
    return zlib.compress(json.dumps(after, separators=(",", ":"), ensure_ascii=False).encode())
