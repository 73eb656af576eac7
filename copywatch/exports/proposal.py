"""A config proposed from definitions, and an account of what it leaves unwatched."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import count

from checks.definitions.model import Copy, Dataset, Definition, callers, longest_gap, schedules_of
from checks.jobs import Write
from copywatch.config.runs import FABRIC_ENDPOINT
from copywatch.exports.comparisons import comparison_lines
from copywatch.exports.connections import Connections
from copywatch.exports.items import Exports
from copywatch.exports.tables import table_lines
from copywatch.exports.yaml_text import comment, indented, list_item, scalar, span

_HEADER = """\
# Written by `copywatch init`. A dollar sign and braces read an environment variable.
# A table with no `key` is compared on the source's primary key.
version: 1
"""
_RUNS = """\
# Run checks (failures, skipped rows, retries, slow runs) need the run history.
# To turn them on, remove the next two comment marks and fill in the workspace's id.
# runs:
#   - {type: fabric, workspace_id: WORKSPACE_ID}
"""
_ALERTS = """\
# To send cards to Teams, remove the next two comment marks and set the variable to a Workflows webhook.
# alerts:
#   - {type: teams, url: "${TEAMS_WEBHOOK_URL}"}
"""
_LIVE_ALERTS = """\
alerts:
  - {type: teams, url: "${TEAMS_WEBHOOK_URL}"}
"""


@dataclass(frozen=True)
class ProposedJob:
    identity: str
    item_name: str  # Namesakes are numbered in `name`.
    name: str
    compared: int  # Tables whose source and destination can both be read.
    one_sided: int  # Tables of which only the destination can.
    remarks: tuple[str, ...]
    comparisons: tuple[str, ...]


@dataclass(frozen=True)
class Proposal:
    text: str
    jobs: tuple[ProposedJob, ...]
    variables: dict[str, str]
    connections: dict[str, str]  # Names by identity.
    workspace_id: str | None
    behind_gateway: tuple[str, ...]  # Connections.
    warnings: tuple[str, ...]


@dataclass
class _Entry:
    """One job of the config. It has one source and one destination, so a pipeline can need several."""

    source: str | None = None
    destination: str | None = None
    copies: list[Copy] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def propose(
    exports: Exports, now: datetime, earlier: Mapping[str, str] | None = None, in_use: Collection[str] = ()
) -> Proposal:
    """Connections keep their `earlier` names, and a new one gets none that is `in_use`."""
    connections = Connections(exports, earlier or {}, in_use)
    namesakes = Counter[str]()
    reserved = {job.name.casefold() for job in exports.definitions}
    taken: set[str] = set()
    lines = [line for unread in exports.unread for line in comment(f"NOT READ: {unread.message}")]
    jobs = []
    for job in exports.definitions:
        gap = longest_gap(schedules_of(job, exports.definitions), now)
        namesakes[job.name] += 1
        identity = job.item_id or job.logical_id or f"{job.name} {namesakes[job.name]}"
        for number, entry in enumerate(_entries(job, identity, connections)):
            name = _unused_name(job.name, taken, reserved)
            if number:
                entry.remarks.append(f"More tables of {job.name}. Its runs are checked under that name.")
            else:
                entry.remarks += _job_remarks(job, name, exports, now)
            lines += ["", *_job_lines(job, name, entry, gap, item_id=None if number else job.item_id)]
            one_sided = sum(bool(copy.source.obstacle) for copy in entry.copies)
            told = tuple(entry.remarks), tuple(comparison_lines(entry.copies))
            jobs.append(
                ProposedJob(
                    f"{identity} {number}", job.name, name, len(entry.copies) - one_sided, one_sided, *told
                )
            )
    webhook = {"TEAMS_WEBHOOK_URL": "the URL of a Teams Workflows webhook"} if exports.workspace_id else {}
    return Proposal(
        text=_document(exports, connections, lines),
        jobs=tuple(jobs),
        variables=connections.variables | webhook,
        connections=connections.names,
        workspace_id=exports.workspace_id,
        behind_gateway=tuple(connections.behind_gateway),
        warnings=exports.warnings,
    )


def _run_sources(exports: Exports) -> str:
    endpoint = "" if exports.endpoint == FABRIC_ENDPOINT else f", endpoint: {scalar(exports.endpoint)}"
    lines = [f"- {{type: fabric, workspace_id: {scalar(exports.workspace_id or '')}{endpoint}}}"]
    if exports.monitoring:
        uri, database = map(scalar, exports.monitoring)
        lines += comment("Workspace monitoring gives row counts. Reading it takes the Contributor role.")
        lines.append(f"- {{type: eventhouse, endpoint: {uri}, database: {database}}}")
    return "\n".join(["runs:", *indented(lines), ""])


def _document(exports: Exports, connections: Connections, jobs: list[str]) -> str:
    declared = ["connections:", *indented(connections.lines)] if connections.lines else ["connections: {}"]
    sections = (
        _HEADER,
        "\n".join(declared) + "\n",
        *((_run_sources(exports), _LIVE_ALERTS) if exports.workspace_id else (_RUNS, _ALERTS)),
        "\n".join(["jobs:", *indented(jobs)]) + "\n",
    )
    return "\n".join(sections)


def _entries(job: Definition, identity: str, connections: Connections) -> list[_Entry]:
    entries: dict[tuple[str | None, str, int], _Entry] = {}
    copies, repeated = _without_repeats(job)
    remarks = _obstacles(job)
    if repeated:
        remarks.append(f"Listed once, though copied by several activities: {', '.join(repeated)}.")
    targets = [
        (connections.name_of(copy.destination.system, identity, "destination"), copy.name.casefold())
        for copy in copies
    ]
    writers, seen = Counter(targets), Counter[tuple[str, str]]()
    for copy, target in zip(copies, targets, strict=True):
        seen[target] += 1
        source = None if copy.source.obstacle else connections.name_of(copy.source.system, identity, "source")
        entry = entries.setdefault((source, target[0], seen[target]), _Entry(source, target[0]))
        if writers[target] > 1:
            entry.remarks.append(
                f"{writers[target]} activities write to {copy.name}. Each is compared by itself and without "
                "a watermark, since the table's highest one may be another's."
            )
        entry.copies.append(replace(copy, watermark=None) if writers[target] > 1 else copy)
    # The first entry gets the job's name and so its runs. A comparison has more use for them.
    ordered = sorted(entries.values(), key=lambda entry: entry.source is None) or [_Entry()]
    ordered[0].remarks[:0] = remarks
    return ordered


def _without_repeats(job: Definition) -> tuple[list[Copy], list[str]]:
    """The portal lets a table be added twice, and a pipeline can have one copy in two branches."""
    alike: defaultdict[tuple[Dataset, Dataset], list[Copy]] = defaultdict(list)
    for copy in job.copies:
        if not copy.destination.obstacle:
            alike[copy.source, copy.destination].append(copy)
    # Where the modes differ, rows may repeat, and only `append` allows for that.
    kept = [next((copy for copy in same if copy.write is Write.APPEND), same[0]) for same in alike.values()]
    return kept, [same[0].name for same in alike.values() if len(same) > 1]


def _obstacles(job: Definition) -> list[str]:
    names: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for copy in job.copies:
        if copy.destination.obstacle:
            reason = f"the destination {copy.destination.obstacle}"
            reason += f", and the source {copy.source.obstacle}" if copy.source.obstacle else ""
            names["Cannot watch", reason].append(copy.destination.name or copy.source.name or copy.activity)
        elif copy.source.obstacle:
            names["Cannot compare", f"the source {copy.source.obstacle}"].append(copy.name)
    for activity in job.inactive:
        names["Not watching", "it is deactivated"].append(activity)
    return [f"{verdict} {', '.join(tables)}: {reason}." for (verdict, reason), tables in names.items()]


def _job_remarks(job: Definition, name: str, exports: Exports, now: datetime) -> list[str]:
    remarks = []
    if name != job.name:
        match = "" if job.item_id else " Set `item_id` on both, or their runs cannot be told apart."
        remarks.append(f"Renamed, because another job is called {job.name} too.{match}")
    if job.invokes:
        known = {key: other.name for other in exports.definitions for key in other.ids}
        called = ", ".join(known.get(key, f"{key} (not among these exports)") for key in job.invokes)
        remarks.append(
            f"It {'also invokes' if job.copies else 'copies nothing itself, and only invokes'} {called}. "
            "Tables are watched under the invoked job, and this pipeline's schedule counts for it."
        )
    elif not job.copies and not job.inactive:
        remarks.append("It has no copy activity.")
    schedules = schedules_of(job, exports.definitions)
    if schedules and not any(schedule.is_live(now) for schedule in schedules):
        remarks.append(
            "Its schedule is disabled or has expired. `every` and `freshness` assume that it runs."
        )
    if pipelines := callers(job, exports.definitions):
        remarks.append(f"It is run by {', '.join(pipeline.name for pipeline in pipelines)}.")
    return remarks


def _job_lines(
    job: Definition, name: str, entry: _Entry, gap: timedelta | None, *, item_id: str | None
) -> list[str]:
    settings = {"name": name, "item_id": item_id, "source": entry.source, "destination": entry.destination}
    lines = [f"{key}: {scalar(value)}" for key, value in settings.items() if value]
    if job.timeout:
        lines.append(f"timeout: {span(job.timeout)}")
    if gap:
        lines.append(f"every: {span(gap)}  # The schedule's longest gap.")
    elif entry.copies:
        example = "{within: 26h, when: changed}" if entry.source else "26h"
        lines.append(f"# No schedule was found. For a daily job, give each table `freshness: {example}`.")
    if entry.copies:
        lines += ["tables:", *indented(line for copy in entry.copies for line in table_lines(copy, gap))]
    notes = (f"{'Pipeline' if job.is_pipeline else 'Copy Job'} from {job.origin}", *entry.remarks)
    return [*(line for note in notes for line in comment(note)), *list_item(lines)]


def _unused_name(name: str, taken: set[str], reserved: set[str]) -> str:
    if name.casefold() in taken:
        numbered = (f"{name[:240]} ({number})" for number in count(2))
        name = next(other for other in numbered if other.casefold() not in taken | reserved)
    taken.add(name.casefold())
    return name
