"""Incidents as the page tells them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from checks.findings import Finding, Kind
from checks.incidents import Incident, Problem, Scope
from checks.wording import moment
from copywatch.page.charts import Chart, evidence_charts
from copywatch.page.commands import incident_commands
from copywatch.page.runs import RunDigest
from copywatch.page.status import Status
from copywatch.reports.plain import advice_for, first_files, first_keys, zone_of
from copywatch.state.mutes import Mute
from copywatch.state.routing import Routing

_INCIDENTS_CHARTED = 100
_PROBLEMS_TOLD = 5
_CHARTS_EACH = 4
_SEEN_IN_RUNS = {Kind.REFRESH_DELAYED, Kind.TIMEOUT_RISK}


@dataclass(frozen=True)
class Told:
    """One finding."""

    finding: Finding
    status: Status
    facts: dict[str, str]  # The evidence, by label.
    charts: tuple[Chart, ...]


@dataclass(frozen=True)
class Story:
    incident: Incident
    status: Status
    owners: Sequence[str]
    mute: Mute | None
    commands: tuple[str, ...]
    told: tuple[Told, ...]

    @property
    def is_outage(self) -> bool:
        return self.incident.subject.scope is Scope.CONNECTION

    @property
    def lead(self) -> Finding:
        return self.incident.problems[0].finding

    @property
    def untold(self) -> list[Finding]:
        return [problem.finding for problem in self.incident.problems[len(self.told) :]]


def open_stories(
    incidents: Sequence[Incident], routing: Routing, runs: RunDigest, asked_for: str | None
) -> list[Story]:
    """`incidents` come worst first, and get their charts in that order, whoever has taken them in hand."""
    stories = [
        story_of(incident, routing, runs, charted=place < _INCIDENTS_CHARTED or incident.id == asked_for)
        for place, incident in enumerate(incidents)
    ]
    # A dead connection hides whatever happens behind it, so it leads.
    return sorted(
        stories,
        key=lambda s: (
            s.incident.id != asked_for,
            not s.is_outage,
            s.status.place,
            s.incident.state != "open",
        ),
    )


def story_of(incident: Incident, routing: Routing, runs: RunDigest, *, charted: bool = True) -> Story:
    told = []
    findings = [problem.finding for problem in incident.problems[:_PROBLEMS_TOLD]]
    unusual = next((finding for finding in findings if finding.kind in _SEEN_IN_RUNS), None)
    room = _CHARTS_EACH * charted
    for finding, problem in zip(findings, incident.problems, strict=False):
        charts = tuple(islice(evidence_charts(finding), room))
        room -= len(charts)
        if charted and finding is unusual and incident.subject.job and not incident.resolved_at:
            charts += runs.charts(incident.subject.job, finding.table, is_urgent=True)
        advised = replace(finding, advice=advice_for(finding, incident.id))
        told.append(Told(advised, Status.of(finding.severity), _facts(problem, incident), charts))
    mute = None if incident.resolved_at else routing.mute(incident)
    status = Status[incident.resolution.name] if incident.resolution else Status.of(incident.severity)
    commands = tuple(incident_commands(incident, mute))
    return Story(incident, status, routing.owners(incident.subject), mute, commands, tuple(told))


def _facts(problem: Problem, incident: Incident) -> dict[str, str]:
    finding = problem.finding
    named = {
        "table": None if incident.subject.table else finding.table,
        "column": finding.column,
        "run": finding.run_id,
    }
    facts = {
        "Since": moment(problem.since),
        "Keys": first_keys(finding),
        "Files": first_files(finding),
        "Watermark": _watermarks(finding),
        "Finding": ", ".join((finding.kind, *(f"{label} {name}" for label, name in named.items() if name))),
    }
    return {label: text for label, text in facts.items() if text}


def _watermarks(finding: Finding) -> str:
    if not (ends := finding.evidence.get("watermark_range")):
        return ""
    span = " to ".join(dict.fromkeys(map(str, ends))) + zone_of(finding)
    reached = finding.evidence.get("destination_watermark")
    return span if reached is None else f"{span}; the destination has reached {reached}{zone_of(finding)}"
