"""Every kind of stored record: its name in the store, its shape, and how long it is kept."""

from ast import literal_eval
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, TypeVar

from checks.acceptance import Known
from checks.history.log import History
from checks.history.table_runs import Measured
from checks.incidents import Incident
from checks.rows.ledger import Ledger
from copywatch.state.cases import IncidentRecord
from copywatch.state.channels import ChannelState, DigestSent
from copywatch.state.days import KEPT, Days
from copywatch.state.incidents import IncidentBook
from copywatch.state.mutes import Mute, MuteBook
from copywatch.state.past import Past
from copywatch.state.records import Records
from copywatch.state.retention import (
    ROSTER_KEPT,
    Expiring,
    JobNames,
    Owner,
    Pruning,
    Retention,
    Roster,
    SelfManaged,
    WithOwner,
)
from copywatch.state.run_counts import RunCounts
from copywatch.state.runs import AcceptedStop, Cursor, Inventory, Settled
from copywatch.state.schedules import Heartbeat, Slots, TableSchedule, Usage
from copywatch.state.store import Store
from copywatch.state.tables import Accepted, TableState
from copywatch.state.tasks import TASKS_KEPT, Task

T = TypeVar("T")


def _by(*sort: str) -> WithOwner:
    return WithOwner(lambda key: (*sort, key))


def _lane(key: str) -> Owner:
    job, table, activity = literal_eval(key)
    return ("lane", job, table or activity) if table or activity else ("job", job)


_BY_TABLE = WithOwner(lambda key: ("table", *literal_eval(key)))


class State:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.kinds: dict[Records[Any], Retention] = {}
        kind = self._declare
        self.tables = kind("table", TableState, _BY_TABLE)
        self.accepted = kind("accepted", Accepted, _BY_TABLE)
        self.known = kind("known", Known, _BY_TABLE)
        self.ledgers = kind("ledger", Ledger, _BY_TABLE)
        self.schedules = kind("duty", TableSchedule, _BY_TABLE, disposable=True)
        self.histories = kind("runs", History, _by("job"), lighter=History.lighter)
        self.stops = kind("stop", AcceptedStop, _by("job"))
        self.slots = kind("slots", Slots, _by("connection"), disposable=True)
        self.usage = kind("usage", Usage, _by("connection"), disposable=True)
        self.channels = kind("channel", ChannelState, _by("channel"), disposable=True)
        self.digests = kind("digest", DigestSent, _by("channel"), disposable=True)
        self.cursors = kind("run_cursor", Cursor, _by("cursor", "run_cursor"), disposable=True)
        self.settled_runs = kind("run_settled", Settled, _by("cursor", "run_settled"), disposable=True)
        self.inventories = kind("inventory", Inventory, _by("cursor", "inventory"), disposable=True)
        self.baselines = kind("baseline", Measured, WithOwner(_lane))
        self.incidents = IncidentBook(
            kind("case", IncidentRecord, SelfManaged()),
            kind("resolved", Incident, Expiring(timedelta(days=90), lambda past: past.resolved_at)),
            kind("past", Past, SelfManaged(), lighter=Past.lighter),
        )
        self.days = kind("days", Days, Expiring(KEPT, lambda days: days.at))
        self.run_counts = kind("run_counts", RunCounts, Expiring(KEPT, lambda counts: counts.last_day))
        self.mutes = MuteBook(kind("mute", Mute, Expiring(timedelta(), lambda mute: mute.until)))
        self.tasks = kind("task", Task, Expiring(TASKS_KEPT, lambda task: task.asked_at), disposable=True)
        self.rosters = kind(
            "roster", Roster, Expiring(ROSTER_KEPT, lambda roster: roster.at), disposable=True
        )
        self.prunings = kind("pruning", Pruning, SelfManaged(), disposable=True)
        self.job_names = kind("job_names", JobNames, SelfManaged(), disposable=True)
        self.probes = kind("probe", str, SelfManaged(), disposable=True)
        self._heartbeats = kind("pulse", Heartbeat, SelfManaged(), disposable=True)

    def heartbeat(self) -> Heartbeat:
        return self._heartbeats.get("tick") or Heartbeat()

    def beat(self, **times: datetime) -> None:
        self._heartbeats.update("tick", lambda last: replace(last or Heartbeat(), **times))

    def shared_history(self, job: str) -> History | None:
        """To be read only. Each of a job's tables asks for it, so it is decoded once for each version."""
        document = self.store.get(self.histories.kind, job)
        # A store hashes by identity.
        return document and _history(self.store, job, document.etag)  # type: ignore[arg-type]

    def _declare(self, name: str, shape: type[T], retention: Retention, **options: Any) -> Records[T]:
        records = Records(self.store, name, shape, **options)
        self.kinds[records] = retention
        return records


@lru_cache(maxsize=4)
def _history(store: Store, job: str, etag: str) -> History | None:
    return State(store).histories.peek(job)
