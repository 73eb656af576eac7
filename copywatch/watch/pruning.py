"""Keeps the state bounded. It runs about once a day, and otherwise costs one read."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256

from checks.findings import Verdict
from checks.incidents import Incident, Observation, Resolution, Scope
from copywatch.config.model import Config
from copywatch.context import Context
from copywatch.runs.polling import named_sources
from copywatch.state.catalogue import State
from copywatch.state.retention import Expiring, Owner, Pruning, WithOwner
from copywatch.state.store import Conflict, Document

_EVERY = timedelta(days=1)
# Long enough to undo a mistake in the config, and for another config on this store to use its records.
_LEFT = timedelta(days=14)
# No config names these, so only disuse tells. A quarterly job must keep its baseline.
_UNUSED = timedelta(days=100)


def prune_if_due(context: Context) -> int:
    """Returns how many records went."""
    records = context.state.prunings
    last = records.get("state")
    if last and abs(context.now - last.at) < _EVERY:
        return 0
    removed, unchanged = 0, dict[str, datetime]()
    # Time counts as past once two prunings agree, so that one wrong clock removes nothing.
    if not (last and last.has_summaries):
        for incident in context.state.incidents.resolved()[::-1]:
            context.state.incidents.summarise(incident)
    if last:
        context.state.incidents.forget_old(min(context.now, last.at))
        removed, unchanged = _prune_departed(context, last)
        removed += _prune_expired(context.state, min(context.now, last.at))
    records.put("state", Pruning(context.now, unchanged, has_summaries=True))
    return removed


def _prune_expired(state: State, now: datetime) -> int:
    removed = 0
    for records, retention in state.kinds.items():
        if isinstance(retention, Expiring):
            for key, record in list(records.items()):
                if now - (retention.after(record) or now) > retention.span:
                    records.discard(key, record)
                    removed += 1
    return removed


def _prune_departed(context: Context, last: Pruning) -> tuple[int, dict[str, datetime]]:
    """An owner's records go together, once it is out of the config and none has changed for long."""
    known = set(_configured(context.config))
    documents: dict[Owner, list[tuple[str, Document]]] = defaultdict(list)
    incidents: dict[Owner, list[Incident]] = defaultdict(list)
    for owner, kind, document in _documents(context.state):
        if owner not in known:
            documents[owner].append((kind, document._replace(body=b"")))
    for incident in context.state.incidents.open():
        if (owner := _owner_of(incident)) not in known:
            incidents[owner].append(incident)
    removed, unchanged = 0, {}
    for owner in documents.keys() | incidents.keys():
        sightings = [problem.last_seen for incident in incidents[owner] for problem in incident.problems]
        digest = sha256(repr((owner, documents[owner], sightings)).encode()).hexdigest()[:16]
        latest = max(context.now, last.at)
        since = min(last.unchanged.get(digest, latest), latest)
        may_live = owner[0] == "cursor" or (owner[0] == "lane" and ("job", owner[1]) in known)
        if min(context.now, last.at) - since < (_UNUSED if may_live else _LEFT):
            unchanged[digest] = since
        else:
            _remove(context, documents[owner], incidents[owner])
            removed += len(documents[owner]) + len(incidents[owner])
    return removed, unchanged


def _remove(context: Context, documents: list[tuple[str, Document]], incidents: list[Incident]) -> None:
    for incident in incidents:
        findings = tuple(problem.finding for problem in incident.problems)
        context.observe(
            Observation(incident.subject, Verdict(), mends=findings, resolution=Resolution.EXPIRED)
        )
    for kind, document in documents:
        with suppress(Conflict):  # It is in use after all.
            context.state.store.delete(kind, document.key, document.etag)


def _configured(config: Config) -> Iterator[Owner]:
    yield from (("channel", name) for name in config.channels)
    yield from (("connection", name) for name, _ in named_sources(config.runs))
    for job in config.jobs:
        yield ("job", job.name)
        yield from (("connection", name) for name in (job.source, job.destination))
        for table in job.tables:
            yield from (("table", job.name, table.name), ("lane", job.name, table.name))


def _documents(state: State) -> Iterator[tuple[Owner, str, Document]]:
    for records, retention in state.kinds.items():
        if isinstance(retention, WithOwner):
            for document in state.store.scan(records.kind):
                yield retention.owner_of(document.key), records.kind, document


def _owner_of(incident: Incident) -> Owner:
    subject = incident.subject
    if subject.scope is Scope.CONNECTION:
        return ("connection", subject.connection)
    if subject.table is None:
        return ("job", subject.job)
    # Runs can name tables that the config does not.
    from_runs = any(problem.finding.run_id for problem in incident.problems)
    return ("lane" if from_runs else "table", subject.job, subject.table)
