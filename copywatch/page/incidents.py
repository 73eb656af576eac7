"""Incidents as the page tells them: the first few in full, and the rest in brief."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from checks.findings import Finding, Kind
from checks.incidents import Incident, Problem
from checks.wording import moment
from copywatch.page.charts import Chart, evidence_charts
from copywatch.page.commands import incident_commands
from copywatch.page.runs import RunDigest
from copywatch.page.status import Status
from copywatch.reports.plain import advice_for, first_keys
from copywatch.state.mutes import Mute
from copywatch.state.routing import Routing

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
    told: tuple[Told, ...] = ()  # Empty in brief.

    @property
    def lead(self) -> Finding:
        return self.incident.problems[0].finding

    @property
    def untold(self) -> list[Finding]:
        return [problem.finding for problem in self.incident.problems[len(self.told) :]]


def in_brief(incident: Incident, routing: Routing) -> Story:
    mute = None if incident.resolved_at else routing.mute(incident)
    commands = tuple(incident_commands(incident, mute))
    owners = routing.owners(incident.subject)
    if incident.resolved_at:
        return Story(incident, Status.RESOLVED, owners, None, commands)
    return Story(incident, Status.of(incident.severity), owners, mute, commands)


def in_full(story: Story, runs: RunDigest) -> Story:
    incident, told = story.incident, []
    findings = [problem.finding for problem in incident.problems[:_PROBLEMS_TOLD]]
    unusual = next((finding for finding in findings if finding.kind in _SEEN_IN_RUNS), None)
    room = _CHARTS_EACH
    for finding, problem in zip(findings, incident.problems, strict=False):
        charts = tuple(evidence_charts(finding))[:room]
        room -= len(charts)
        if finding is unusual and incident.subject.job and not incident.resolved_at:
            charts += runs.charts(incident.subject.job, finding.table)
        advised = replace(finding, advice=advice_for(finding, incident.id))
        told.append(Told(advised, Status.of(finding.severity), _facts(problem, incident), charts))
    return replace(story, told=tuple(told))


def _facts(problem: Problem, incident: Incident) -> dict[str, str]:
    finding = problem.finding
    named = {
        "table": None if incident.subject.table else finding.table,
        "column": finding.column,
        "run": finding.run_id,
    }
    evidence = finding.evidence
    facts = {
        "Since": moment(problem.since),
        "Keys": first_keys(finding),
        "Watermark": _watermarks(evidence["watermark_range"], evidence.get("destination_watermark"))
        if "watermark_range" in evidence
        else "",
        "Finding": ", ".join((finding.kind, *(f"{label} {name}" for label, name in named.items() if name))),
    }
    return {label: text for label, text in facts.items() if text}


def _watermarks(ends: Sequence[object], reached: object) -> str:
    span = " to ".join(dict.fromkeys(map(str, ends)))
    return span if reached is None else f"{span}; the destination has reached {reached}"
