"""Keeps the state bounded. It runs about once a day, and otherwise costs one read."""

from ast import literal_eval
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256

from checks.findings import Verdict
from checks.incidents import Incident, Observation, Scope
from copywatch.context import Context
from copywatch.state.records import Records
from copywatch.state.store import Conflict, Document

_EVERY = timedelta(days=1)
_HISTORY = timedelta(days=90)
# Long enough to undo a mistake in the config, and for another config on this store to use its records.
_LEFT = timedelta(days=14)
# No config names these, so only disuse tells. A quarterly job must keep its baseline.
_UNUSED = timedelta(days=100)

# What a record belongs to: a sort of thing, and its names.
Owner = tuple[str | None, ...]
_BY_TABLE = ("table", "accepted", "known", "duty")
_BY_NAME = {"runs": "job", "stop": "job", "slots": "connection", "channel": "channel", "digest": "channel"}
_CURSORS = ("run_cursor", "run_settled")


@dataclass(frozen=True)
class Pruning:
    at: datetime
    # A digest of each departed owner's records, and since when they have not changed.
    unchanged: dict[str, datetime] = field(default_factory=dict)


def prune_if_due(context: Context) -> int:
    """Returns how many records went."""
    records = Records(context.store, "pruning", Pruning)
    last = records.get("state")
    if last and abs(context.now - last.at) < _EVERY:
        return 0
    removed, unchanged = 0, dict[str, datetime]()
    if last:  # A new store has nothing to prune.
        removed, unchanged = _prune_departed(context, last)
        removed += _prune_history(context)
    records.put("state", Pruning(context.now, unchanged))
    return removed


def _prune_history(context: Context) -> int:
    history = context.incidents.history
    old = [key for key, past in history.items() if context.now - (past.resolved_at or context.now) > _HISTORY]
    for key in old:
        history.update(key, lambda _: None)
    return len(old)


def _prune_departed(context: Context, last: Pruning) -> tuple[int, dict[str, datetime]]:
    """An owner's records go together, once it is out of the config and none has changed for long."""
    known = set(_configured(context))
    documents: dict[Owner, list[tuple[str, Document]]] = defaultdict(list)
    incidents: dict[Owner, list[Incident]] = defaultdict(list)
    for owner, kind, document in _documents(context):
        if owner not in known:
            documents[owner].append((kind, document._replace(body=b"")))
    for incident in context.incidents.open():
        if (owner := _owner_of(incident)) not in known:
            incidents[owner].append(incident)
    removed, unchanged = 0, {}
    for owner in documents.keys() | incidents.keys():
        sightings = [problem.last_seen for incident in incidents[owner] for problem in incident.problems]
        digest = sha256(repr((owner, documents[owner], sightings)).encode()).hexdigest()[:16]
        since = last.unchanged.get(digest, max(context.now, last.at))
        may_live = owner[0] == "cursor" or (owner[0] == "lane" and ("job", owner[1]) in known)
        if context.now - since < (_UNUSED if may_live else _LEFT):
            unchanged[digest] = since
        else:
            _remove(context, documents[owner], incidents[owner])
            removed += len(documents[owner]) + len(incidents[owner])
    return removed, unchanged


def _remove(context: Context, documents: list[tuple[str, Document]], incidents: list[Incident]) -> None:
    for incident in incidents:
        findings = tuple(problem.finding for problem in incident.problems)
        context.observe(Observation(incident.subject, Verdict(), mends=findings, quiet=True))
    for kind, document in documents:
        with suppress(Conflict):  # It is in use after all.
            context.store.delete(kind, document.key, document.etag)


def _configured(context: Context) -> Iterator[Owner]:
    from copywatch.runs.polling import named_sources

    config = context.config
    yield from (("channel", name) for name in config.channels)
    yield from (("connection", name) for name, _ in named_sources(config.runs))
    for job in config.jobs:
        yield ("job", job.name)
        yield from (("connection", name) for name in (job.source, job.destination))
        for table in job.tables:
            yield from (("table", job.name, table.name), ("lane", job.name, table.name))


def _documents(context: Context) -> Iterator[tuple[Owner, str, Document]]:
    scan = context.store.scan
    for kind in _BY_TABLE:
        yield from ((("table", *literal_eval(each.key)), kind, each) for each in scan(kind))
    for kind, sort in _BY_NAME.items():
        yield from (((sort, each.key), kind, each) for each in scan(kind))
    for kind in _CURSORS:
        yield from ((("cursor", kind, each.key), kind, each) for each in scan(kind))
    for each in scan("baseline"):
        job, table, activity = literal_eval(each.key)
        yield ("lane", job, table or activity) if table or activity else ("job", job), "baseline", each


def _owner_of(incident: Incident) -> Owner:
    subject = incident.subject
    if subject.scope is Scope.CONNECTION:
        return ("connection", subject.connection)
    if subject.table is None:
        return ("job", subject.job)
    # Runs can name tables that the config does not.
    from_runs = any(problem.finding.run_id for problem in incident.problems)
    return ("lane" if from_runs else "table", subject.job, subject.table)
