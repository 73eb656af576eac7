"""The daily digest, as a card or as JSON. Both list what fits in 15 KB and count the rest."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from checks.findings import Severity
from checks.incidents import Incident
from checks.wording import counted, duration, moment
from copywatch.alerts.cards import WORDS
from copywatch.alerts.digest import DailyDigest, Places
from copywatch.alerts.elements import (
    LARGEST_MESSAGE,
    Element,
    banner,
    command,
    encoded,
    envelope,
    paragraph,
    row,
    run,
    section,
)
from copywatch.base.standing import Contract, Standing
from copywatch.reports.plain import clipped, first_few, instant

_MOST_LINES = (15, 10, 7, 5, 3, 2, 1, 0)  # Of each list.
_UNWATCHED = "This Copy Job is not in the config."


class _Line(NamedTuple):
    about: str
    text: str
    covers: int = 1  # How many of the list's items it stands for.
    incident: Incident | None = None
    aside: str = ""


def digest_card(digest: DailyDigest) -> Element:
    return _fullest(digest, _card)


def digest_json(digest: DailyDigest) -> dict[str, Any]:
    return _fullest(digest, _json)


def _fullest(
    digest: DailyDigest, build: Callable[[DailyDigest, dict[str, list[_Line]], int], Element]
) -> Element:
    lists = {
        "Open incidents": [_incident(incident, digest) for incident in digest.incidents],
        "Not checked": _grouped(digest.unchecked),
        "Not watched": [_Line(name, _UNWATCHED) for name in digest.unwatched],
        "Standings": _grouped(digest.qualified),
        "Mutes": [_Line(mute.title, f"Until {moment(mute.until)}: {mute.reason}") for mute in digest.mutes],
        "Notes": _grouped(digest.notes),
        "Not judged": _grouped(digest.unjudged),
    }
    drafts = (build(digest, lists, most) for most in _MOST_LINES)
    return next(draft for draft in drafts if len(encoded(draft)) <= LARGEST_MESSAGE)


def _incident(incident: Incident, digest: DailyDigest) -> _Line:
    age = duration(max(digest.now - max(incident.opened_at, incident.since), timedelta()))
    word = incident.severity if incident.since > incident.opened_at else "open"
    state = word if incident.state == "open" else f"{incident.state}, {word}"
    aside = f" ({state} for {age}, {incident.id})"
    return _Line(incident.subject.title, incident.problems[0].finding.summary, 1, incident, aside)


def _grouped(places: Places) -> list[_Line]:
    lines = (
        _Line(first_few([clipped(name, 80) for name in names[:2]], 2, len(names)), text, len(names))
        for text, names in places.items()
    )
    return sorted(lines, key=lambda line: -line.covers)


def _total(lines: Sequence[_Line]) -> int:
    return sum(line.covers for line in lines)


def _headline(digest: DailyDigest) -> tuple[str, str]:
    """And its colour. Green is for a day on which everything was looked at."""
    severities = Counter(incident.severity for incident in digest.incidents)
    if severities:
        tally = (
            counted(n, word, None if word is Severity.WARNING else word) for word, n in severities.items()
        )
        return ", ".join(tally), "attention" if severities[Severity.FAILING] else "warning"
    if digest.unchecked:
        return "No open incidents, but not everything was checked", "warning"
    return ("No open incidents", "good") if digest.jobs else ("No job is routed to this channel", "default")


def _card(digest: DailyDigest, lists: dict[str, list[_Line]], most: int) -> Element:
    headline, colour = _headline(digest)
    contracts = ", ".join(f"{n:,} {each.words}" for each in Contract if (n := digest.contracts[each]))
    tables = (
        f"{digest.tables_checked:,} of {counted(digest.tables, 'table')}, in {counted(digest.jobs, 'job')}"
    )
    facts = [row("Checked", run(tables)), row("Contracts", run(contracts or "none set"))]
    if digest.standings:
        facts.insert(1, row("Tables", run(_standings(digest))))
    if digest.incidents:
        facts.append(row("List all", command("copywatch incidents")))
    body = [
        banner(f"DAILY DIGEST, {digest.day}", headline, colour),
        section(facts),
        *(_list(title, lines, most) for title, lines in lists.items() if lines),
    ]
    if digest.last_month:
        title = paragraph(run(f"{_last_month(digest):%B %Y}", weight="Bolder", size="Medium"))
        lines = (row(about, run(text, 300)) for about, text in digest.last_month.items())
        body.append(section([title, *lines], separator=True, spacing="Medium"))
    return envelope(body, f"copywatch daily digest: {headline}.", digest.status_url)


def _last_month(digest: DailyDigest) -> date:
    return digest.day - timedelta(days=digest.day.day)


def _standings(digest: DailyDigest) -> str:
    """Whole comes last, so its time ends the line."""
    tally = ", ".join(f"{n:,} {each}" for each in Standing if (n := digest.standings[each]))
    return tally + (f" as of {moment(digest.whole_as_of)}" if digest.whole_as_of else "")


def _list(title: str, lines: Sequence[_Line], most: int) -> Element:
    items = [paragraph(run(f"{title} ({_total(lines):,})", weight="Bolder", size="Medium"))]
    for line in lines[:most]:
        lead = [_severity(line.incident.severity)] if line.incident else []
        words = run(line.about, 200, weight="Bolder"), run(f": {line.text}", 260)
        aside = [run(line.aside, isSubtle=True)] if line.aside else []
        items.append(paragraph(*lead, *words, *aside, spacing="Small"))
    if rest := _total(lines[most:]):
        items.append(paragraph(run(f"and {rest:,} more", isSubtle=True), spacing="Small"))
    return section(items, separator=True, spacing="Medium")


def _severity(severity: Severity) -> Element:
    colour = "attention" if severity is Severity.FAILING else "warning"
    return run(f"{WORDS[severity]} ", weight="Bolder", color=colour)


def _json(digest: DailyDigest, lists: dict[str, list[_Line]], most: int) -> dict[str, Any]:
    """`alerts` is there, and empty, for receivers that know nothing of digests."""
    fields: dict[str, Any] = {
        "day": digest.day.isoformat(),
        "summary": _headline(digest)[0],
        "url": digest.status_url,
        "tables": digest.tables,
        "tables_checked": digest.tables_checked,
        "contracts": {each: digest.contracts[each] for each in Contract},
        "tables_by_standing": {each: digest.standings[each] for each in Standing},
        "whole_as_of": digest.whole_as_of and instant(digest.whole_as_of),
    }
    if digest.last_month:
        told = [f"{about}: {text}" for about, text in digest.last_month.items()]
        fields["last_month"] = {"month": f"{_last_month(digest):%Y-%m}", "lines": told}
    for title, lines in lists.items():
        first = [_entry(line) for line in lines[:most]]
        fields[title.lower().replace(" ", "_")] = {"count": _total(lines), "first": first}
    return {"version": 1, "alerts": [], "digest": fields}


def _entry(line: _Line) -> dict[str, str]:
    entry = {"about": clipped(line.about, 200), "text": clipped(line.text, 260) + line.aside}
    if incident := line.incident:
        entry |= {"id": incident.id, "state": incident.state, "severity": incident.severity}
    return entry
