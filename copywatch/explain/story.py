"""An incident in plain words."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from checks.findings import Finding, Kind
from checks.incidents import Incident, Problem
from checks.wording import counted, duration, moment
from copywatch.config.selection import configured_table
from copywatch.context import Context
from copywatch.explain.queries import find_ends, queries
from copywatch.explain.timeline import timeline
from copywatch.explain.whole_rows import row_queries
from copywatch.reports.lines import prose, verbatim, with_config
from copywatch.reports.plain import advice_for, first_files, first_keys, printable, unsaid, zone_of

_BARS = 8
_BAR_WIDTH = 30
_FINDINGS_QUERIED = 5
_BY_KEY = (Kind.ROWS_MISSING, Kind.ROWS_STALE, Kind.VALUES_ALTERED, Kind.ROWS_EXTRA)
_ASKED_OF_TABLES = {
    *_BY_KEY,
    Kind.ROWS_DUPLICATED,
    Kind.COUNT_GAP,
    Kind.WATERMARK_FUTURE,
    Kind.WATERMARK_NULL,
    Kind.TYPE_NARROWED,
    Kind.FRESHNESS_BROKEN,
}
_PROOFS_OF_LOSS = {
    "passed": "Passed. A run copies only rows above its watermark{reached}. These rows are not above it, "
    "and still differed when their keys were read again on both sides.",
    "vanished": "Vanished. An earlier check saw these rows at the destination. By {since} they were gone or "
    "older, though the source still held them.",
    "left_out": "Left out. The source held these rows before a full load began, and that load succeeded "
    "without them.",
    "outlasted": "Outlasted. The difference was first seen at {since}, and was still there after a run that "
    "began later had succeeded.",
    "overdue": "Overdue. The difference was first seen at {since}, and was still there at its deadline.",
}
_PROOFS = {
    Kind.ROWS_DUPLICATED: "The copies were there in a scan, and again on reading those keys.",
    Kind.COUNT_GAP: "Both sides were counted, leaving out rows that a run may yet copy.",
    Kind.TYPE_NARROWED: "The types were compared, and the source searched for values that do not fit.",
}


def story(context: Context, stored: Incident, config: Path | None) -> Iterator[str]:
    incident = next((each for each in context.open_incidents() if each.id == stored.id), stored)
    yield prose(f"Incident {incident.id}: {incident.subject.title}")
    yield prose(_standing(context, incident))
    yield from _heading("What was wrong" if incident.resolved_at else "What is wrong")
    said: set[str] = set()
    for place, problem in enumerate(incident.problems):
        yield from [""] * bool(place)
        yield from _problem(incident, problem, unsaid(problem.finding, said))
    yield from _heading("Timeline")
    for event in timeline(context, incident):
        yield prose(event.text, f"  {moment(event.at)}  ")
    yield from _own_eyes(context, incident)
    if not incident.resolved_at:
        yield from _heading("Next")
        yield "  Print a plan that mends it:  " + with_config(f"copywatch repair {incident.id}", config)
        if not incident.acknowledged_at:
            yield "  Say that you are on it:      " + with_config(f"copywatch ack {incident.id}", config)


def _heading(text: str) -> tuple[str, str]:
    return "", text.upper()


def _standing(context: Context, incident: Incident) -> str:
    opened = moment(incident.opened_at)
    if incident.resolved_at:
        lasted = duration(incident.resolved_at - incident.opened_at)
        ended = f"{moment(incident.resolved_at)} ({incident.resolution})"
        return f"Resolved at {ended}, {lasted} after it opened at {opened}."
    since = incident.since
    text = f"{incident.severity.capitalize()} since {moment(since)}"
    text += f" ({duration(context.now - since)})." if context.now > since else "."
    text += f" The incident opened at {opened}." if opened != moment(since) else ""
    if incident.acknowledged_at:
        text += f" Acknowledged at {moment(incident.acknowledged_at)}."
    if incident.muted_until:
        text += f" Muted until {moment(incident.muted_until)}."
    owner = next((job.owner for job in context.config.jobs if job.name == incident.subject.job), None)
    return text + (f" Owner: {owner}." if owner else "")


def _problem(incident: Incident, problem: Problem, finding: Finding) -> Iterator[str]:
    evidence = finding.evidence
    yield prose(f"{finding.summary} ({finding.kind}, as of {moment(problem.last_seen)})", "  ")
    facts = {
        "Since": moment(problem.since),
        "Cause": finding.cause,
        "Error": evidence.get("detail", ""),
        "Proof": _proof(problem),
        "Keys": first_keys(finding),
        "Files": first_files(finding),
        "Where": _whereabouts(finding),
        "Advice": "" if incident.resolved_at else advice_for(finding, incident.id),
    }
    for label, text in facts.items():
        if text:
            yield prose(text, f"    {label + ':':8}")
    if (finding.count or 0) > _BARS:
        yield from _histogram("watermark", evidence.get("by_watermark", ()), finding)
        yield from _histogram((evidence.get("key") or [""])[0], evidence.get("by_key", ()), finding)


def _proof(problem: Problem) -> str:
    finding = problem.finding
    if finding.run_id:
        return f"The record of run {finding.run_id} says so."
    if proof := _PROOFS_OF_LOSS.get(finding.evidence.get("proof", "")):
        mark = finding.evidence.get("destination_watermark")
        reached = f", and the destination has reached {mark}{_zone(finding)}" if mark else ""
        return proof.format(since=moment(problem.since), reached=reached)
    if finding.kind in _BY_KEY:
        return "The rows differed in a scan, and again when their keys were read on both sides."
    return _PROOFS.get(finding.kind, "")


def _whereabouts(finding: Finding) -> str:
    evidence, parts = finding.evidence, []
    if ends := evidence.get("watermark_range"):
        parts.append(f"watermark {_span(ends)}{_zone(finding)}")
    if (ends := evidence.get("key_range")) and "by_key" in evidence:
        parts.append(f"{evidence['key'][0]} {_span([end[0] for end in ends])}")
    among = f", among the source's {counted(evidence['source_rows'])}" if "source_rows" in evidence else ""
    return f"At {' and '.join(parts)}{among}." if parts else ""


def _zone(finding: Finding) -> str:
    return zone_of(finding) if "watermark_zone" in finding.evidence else ""


def _span(ends: Sequence[object]) -> str:
    return " to ".join(dict.fromkeys(map(str, ends)))


def _histogram(what: str, bins: Sequence[Sequence[Any]], finding: Finding) -> Iterator[str]:
    if len(bins) < 2:
        return
    step = -(-len(bins) // _BARS)
    bars = [(str(bins[at][0]), sum(n for _, n in bins[at : at + step])) for at in range(0, len(bins), step)]
    seconds = [label.partition(".")[0] if "T" in label else label for label, _ in bars]
    labels = seconds if len(set(seconds)) == len(bars) else [label for label, _ in bars]
    total, most = sum(n for _, n in bars), max(n for _, n in bars)
    sample = f", for {total:,} of the rows" * (total < (finding.count or 0))
    yield ""
    yield f"    By {printable(what)}{sample}:"
    for label, (_, count) in zip(labels, bars, strict=True):
        bar = "#" * -(-count * _BAR_WIDTH // most)
        yield f"      from {label:>{max(map(len, labels))}}  {count:>{len(f'{most:,}')},}  {bar}".rstrip()


def _own_eyes(context: Context, incident: Incident) -> Iterator[str]:
    entry = configured_table(context.config, incident)
    findings = [problem.finding for problem in incident.problems if problem.finding.kind in _ASKED_OF_TABLES]
    key = next((tuple(f.evidence["key"]) for f in findings if "key" in f.evidence), ())
    ends = find_ends(context, entry, key) if entry and findings else None
    if ends is None:
        return
    steps = {(step.where, step.sql): step for f in findings[:_FINDINGS_QUERIED] for step in queries(ends, f)}
    if entry and any(f.evidence.get("key") == [] for f in findings):
        steps |= {(step.where, step.sql): step for step in row_queries(context, entry, ends)}
    if steps:
        yield from _heading("See for yourself")
        yield from [prose(ends.caveat, "  "), ""] if ends.caveat else []
    for place, step in enumerate(steps.values()):
        yield from [""] * bool(place)
        yield prose(f"{step.where}. {step.text}:", "  ")
        yield from verbatim(step.sql)
