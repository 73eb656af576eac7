"""A three-way merge: a setting follows the exports for as long as it is what `init` last proposed."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain, count
from typing import Any

import yaml
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from copywatch.exports.lock import Lock, Proposed
from copywatch.exports.matching import Key, Versions, line_up, line_up_tables, pair, table_name
from copywatch.exports.proposal import Proposal
from copywatch.exports.round_trip import Document, own_keys, plain, put, unfold
from copywatch.reports.plain import clipped

# ruamel.yaml would hang the comments above a job on the job before it.
_HEADINGS = re.compile(r"(?m)^\n*(?: {0,2}#.*\n)+")
_SIDES = ("source", "destination")
# Exports can lack these for want of a role or a schedule. A job that has stopped must break its contract.
_NEVER_REMOVED = ("item_id", "every", "freshness")


def first_lock(proposal: Proposal) -> Lock:
    root = yaml.load(proposal.text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    connections = root["connections"]
    return Lock(
        workspace_id=proposal.workspace_id,
        connections=[
            Proposed(identity=identity, name=name, called=name, settings=connections[name])
            for identity, name in proposal.connections.items()
        ],
        runs=root.get("runs", []),
        jobs=[
            Proposed(identity=job.identity, name=job.item_name, called=job.name, settings=settings)
            for job, settings in zip(proposal.jobs, root["jobs"], strict=True)
        ],
    )


class Merge:
    def __init__(self, config: Document, lock: Lock | None, proposal: Proposal, *, complete: bool) -> None:
        """Unless the exports are `complete`, a job that they lack may only have been unreadable."""
        self.changes: list[str] = []
        self.kept: list[str] = []
        self.gone: list[tuple[Any, Any]] = []  # Jobs of the config, each with a table or None.
        self.unknown: list[tuple[Any, Any]] = []  # The same, for those that `init` never proposed.
        self.added: dict[str, str] = {}  # New jobs' names in the config, to their proposed ones.
        self.lock = first_lock(proposal)
        self._config, self._root = config, config.root
        self._has_lock, self._old = lock is not None, lock or Lock()
        self._exported = Document(_HEADINGS.sub("", proposal.text)).root
        self._called: dict[str, str] = {}  # Connections' proposed names, to those in the config.
        self._complete = complete

    def run(self) -> None:
        jobs = self._line_up_jobs()
        self._name_connections(jobs)
        self._runs()
        fresh = {id(node): entry for node, entry in zip(self._exported["jobs"], self.lock.jobs, strict=True)}
        old = {id(entry.settings): entry for entry in self._old.jobs}
        for job in jobs:
            entry = fresh.get(id(job.exported)) or old.get(id(job.locked))
            if entry and job.exported and job.locked and entry.name == old[id(job.locked)].name:
                # Its number among namesakes may have moved, and its state goes by the name.
                job.exported["name"] = entry.settings["name"] = job.locked["name"]
            self._job(job)
            if entry and job.configured is not None:
                entry.called = str(job.configured["name"])
            elif entry and job.locked:
                entry.called = old[id(job.locked)].called
            if entry and job.exported is None and (job.configured is not None or not self._complete):
                self.lock.jobs.append(entry)
            elif entry and job.exported and job.locked:
                self._carry_gone_tables(entry, job)
        self._connections()

    def in_use(self, proposed: Sequence[str]) -> tuple[str, ...]:
        """The config's names for these connections, where a job still uses them."""
        called = dict.fromkeys(self._called.get(name, name) for name in proposed)
        return tuple(name for name in called if name in self._used())

    def _used(self) -> set[str]:
        return {job.get(side) for job in self._root["jobs"] if job for side in _SIDES}

    def _line_up_jobs(self) -> list[Versions]:
        configured = [job for job in self._root.get("jobs") or () if job]
        keys = (
            lambda job: str(job.get("item_id") or "").lower(),
            lambda job: str(job["name"]).casefold(),
        )
        as_called = [entry.settings | {"name": entry.called} for entry in self._old.jobs]
        # One that was renamed by hand, and has no item_id, is known by a table.
        tables = dict.fromkeys(name for job in as_called for name in sorted(_table_names(job)))
        by_tables: list[Key] = [_table_names, *(partial(_has_table, name) for name in tables)]
        return line_up(
            self._exported["jobs"],
            [entry.settings for entry in self._old.jobs],
            configured,
            to_lock=pair(
                self.lock.jobs,
                self._old.jobs,
                lambda job: job.identity,
                lambda job: job.name,
                lambda job: (job.name, job.settings["name"]),
            ),
            to_config=pair(as_called, configured, *keys, *by_tables),
            keys=keys,
        )

    def _name_connections(self, jobs: Sequence[Versions]) -> None:
        """One that was renamed by hand is known by the jobs that use it."""
        declared = self._root.get("connections") or {}
        self._called = {each.name: each.called for each in self._old.connections if each.called in declared}
        same_ids = bool(self._old.workspace_id) == bool(self.lock.workspace_id)  # Git has ids of its own.
        votes = Counter(
            (str(proposed[side]), str(job.configured[side]))
            for job in jobs
            for proposed in (job.locked, None if job.locked and same_ids else job.exported)
            for side in _SIDES
            if proposed and job.configured and proposed.get(side) and job.configured.get(side) in declared
        )
        for (name, called), _ in votes.most_common():
            self._called.setdefault(name, called)

    def _connections(self) -> None:
        old = {entry.identity: entry for entry in self._old.connections}
        used = self._used()
        for entry in self.lock.connections:
            locked, exported = old.pop(entry.identity, None), self._exported["connections"][entry.name]
            entry.called = self._called.get(entry.name, entry.name)
            if entry.name in self._called:
                configured = self._root["connections"][entry.called]
                if locked and _variables(exported) - _variables(locked.settings):
                    entry.settings = locked.settings  # A refused lookup takes nothing away.
                # A password must not be added to an address that was typed by hand.
                elif locked and (
                    set(exported) == set(locked.settings) or _holds(configured, locked.settings)
                ):
                    self._settings(
                        f"connection {entry.called}", Versions(exported, locked.settings, configured)
                    )
                else:
                    self._tell_address(entry, locked.settings if locked else {}, configured)
            elif entry.name in used:
                put(self._section(self._root, "connections", CommentedMap()), entry.name, exported)
                self.changes.append(f"Added connection {entry.name}.")
        for entry in old.values():
            entry.called = self._called.get(entry.name, entry.called)
            self.lock.connections += [entry] if entry.name in self._called else []

    def _tell_address(self, entry: Proposed, locked: dict[str, Any], configured: Any) -> None:
        """A job may have moved to another server, and would be compared with the old one."""
        for key, new in entry.settings.items():
            if key != "type" and "${" not in new and new not in (locked.get(key), plain(configured.get(key))):
                self.kept.append(
                    f"connection {entry.called} keeps your address. The exports give `{key}` {_shown(new)}."
                )

    def _runs(self) -> None:
        known = [*self._old.runs, *plain(listed(self._root.get("runs")))]
        for source in self._exported.get("runs", ()):
            if not any(_same_source(other, source) for other in known if isinstance(other, dict)):
                runs = self._section(self._root, "runs", CommentedSeq())
                put(runs, len(runs), source)
                self.changes.append(f"Added run source {source['type']}.")
        self.lock.runs += [source for source in self._old.runs if source not in self.lock.runs]

    def _job(self, job: Versions) -> None:
        if job.exported is None:
            if job.configured is not None and self._complete:
                (self.gone if job.locked or not self._has_lock else self.unknown).append(
                    (job.configured, None)
                )
            return
        for side in _SIDES:
            if job.exported.get(side) in self._called:
                job.exported[side] = self._called[job.exported[side]]
        if job.configured is not None:
            locked = job.locked and job.locked | {
                side: self._called.get(job.locked[side], job.locked[side])
                for side in _SIDES
                if side in job.locked
            }
            self._settings(str(job.configured["name"]), Versions(job.exported, locked, job.configured))
            self._tables(job)
        elif job.locked:
            self.kept.append(f"{job.exported['name']} is left out by hand, and stays out.")
        else:
            proposed = str(job.exported["name"])
            names = chain([proposed], (f"{proposed[:240]} ({number})" for number in count(2)))
            name = job.exported["name"] = next(name for name in names if not self._is_taken(name))
            jobs = self._section(self._root, "jobs", CommentedSeq())
            put(jobs, len(jobs), job.exported)
            job.configured, self.added[name] = job.exported, proposed
            self.changes.append(f"Added job {name}.")

    def _tables(self, job: Versions) -> None:
        lists = (listed((each or {}).get("tables")) for each in (job.exported, job.locked, job.configured))
        for table in line_up_tables(*lists):
            place = f"{job.configured['name']} / {table_name(table.configured or table.exported or {})}"
            if table.exported is None:
                if table.configured is not None:
                    absent = self.gone if table.locked or not job.locked else self.unknown
                    absent.append((job.configured, table.configured))
            elif table.configured is not None:
                self._settings(place, table)
            elif table.locked:
                self.kept.append(f"{place} is left out by hand, and stays out.")
            elif self._config.is_shared(job.configured.get("tables", job.configured)):
                self.kept.append(f"{place} is new, but an alias shares that list. Add it by hand.")
            else:
                if not job.configured.get("source"):
                    table.exported.pop("source", None)
                unfold(self._root["jobs"])
                tables = self._section(job.configured, "tables", CommentedSeq())
                put(tables, len(tables), table.exported)
                self.changes.append(f"Added table {place}.")

    def _carry_gone_tables(self, entry: Proposed, job: Versions) -> None:
        """So that they stay marked, and are known again if they return."""
        gone = {table_name(table) for owner, table in self.gone if table and owner is job.configured}
        if carried := [table for table in job.locked.get("tables", ()) if table_name(table) in gone]:
            entry.settings["tables"] = [*entry.settings.get("tables", ()), *carried]

    def _settings(self, place: str, versions: Versions) -> None:
        exported, locked, configured = versions.exported, versions.locked, versions.configured
        for key in dict.fromkeys((*exported, *(locked or ()))):
            if key == "tables" and "name" in exported:
                continue
            new, old, own = plain(exported.get(key)), (locked or {}).get(key), plain(configured.get(key))
            if new in (old, own) or (new is None and key in _NEVER_REMOVED):
                continue
            if key == "columns" and all(isinstance(each, dict) for each in (new, old, own)):
                self._settings(f"{place}, columns", Versions(exported[key], old, configured[key]))
            elif own == old and (locked or key == "item_id") and self._may_set(configured, key, new):
                if new is None:
                    del configured[key]
                else:
                    put(configured, key, exported[key])
                self.changes.append(f"Changed {place}: {key} from {_shown(own)} to {_shown(new)}.")
            else:
                # A connection's hand-set value can hold a secret.
                stays = "stays without" if own is None else "keeps your"
                self.kept.append(f"{place} {stays} `{key}`. The exports give {_shown(new)}.")

    def _may_set(self, configured: Any, key: str, new: Any) -> bool:
        if self._config.is_shared(configured) or (new is None and key not in own_keys(configured)):
            return False
        is_job = any(configured is job for job in self._root.get("jobs") or ())
        return not (is_job and key == "name" and self._is_taken(new, but=configured))

    def _is_taken(self, name: str, but: Any = None) -> bool:
        others = (job for job in self._root.get("jobs") or () if job and job is not but)
        return any(str(job["name"]).casefold() == name.casefold() for job in others)

    def _section(self, parent: Any, key: str, empty: Any) -> Any:
        if isinstance(empty, list) and isinstance(parent.get(key), dict):  # One item needs no list.
            empty.append(parent[key])
        if not isinstance(parent.get(key), type(empty)):
            put(parent, key, empty)
        unfold(self._root, parent, parent[key])
        return parent[key]


def listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, dict) else [item for item in value or () if item]


def _table_names(job: Any) -> frozenset[str]:
    return frozenset(table_name(table).casefold() for table in listed(job.get("tables")))


def _has_table(name: str, job: Any) -> bool:
    return name in _table_names(job)


def _variables(settings: Any) -> set[str]:
    return {
        key
        for key, value in settings.items()
        if str(value).startswith("${") and key not in ("user", "password")
    }


def _holds(configured: Any, settings: dict[str, Any]) -> bool:
    return all(plain(configured.get(key)) == value for key, value in settings.items())


def _same_source(configured: dict[str, Any], exported: Any) -> bool:
    own, new = (str(each.get("workspace_id") or each.get("database")) for each in (configured, exported))
    by_id = configured.get("type") == "fabric" and "${" not in own
    return configured.get("type") == exported["type"] and (not by_id or own.lower() == new)


def _shown(value: Any) -> str:
    if value is None:
        return "nothing"
    return clipped(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 120)
