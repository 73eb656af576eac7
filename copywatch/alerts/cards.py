"""The Teams card: what is wrong, since when, the evidence, the cause and the next step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from checks.findings import Event, Finding, Kind, Severity
from checks.incidents import Reason, Resolution
from checks.wording import counted, duration, moment
from copywatch.alerts.elements import (
    LARGEST_MESSAGE,
    Element,
    aligned,
    banner,
    card_as_text,
    command,
    encoded,
    envelope,
    line,
    paragraph,
    row,
    run,
    section,
    with_commands,
)
from copywatch.alerts.news import NO_POINTERS, News, Pointers, gather
from copywatch.reports.plain import advice_for, clipped, first_few, first_files, first_keys, unsaid
from copywatch.state.cases import Alert


class _Room(NamedTuple):
    """How much one incident may say."""

    findings: int
    events: int
    length: int  # Of a sentence, in characters. One can take 12 bytes.


_ALONE = (_Room(5, 8, 900), _Room(3, 6, 500), _Room(2, 4, 300), _Room(1, 3, 200), _Room(1, 2, 50))
_AMONG_FEW = (_Room(3, 4, 500), _Room(2, 3, 300), _Room(1, 0, 300))
_FEW = 5
TRIAL_TITLE = "TEST: this is not an incident"
_LISTED = 25
_LEADS = {Reason.RECOVERED: "No longer so: ", Reason.REMOVED: "No longer watched. When last checked: "}
WORDS = {Severity.FAILING: "FAILING", Severity.UNKNOWN: "CANNOT CHECK", Severity.WARNING: "WARNING"}


def teams_message(
    alerts: Sequence[Alert], pointers: Pointers = NO_POINTERS, *, include_keys: bool = False
) -> Element:
    """One message for all the alerts: the fullest draft that fits."""
    news = gather(alerts)
    fallback = f"copywatch: {_tally(news)}."
    link = pointers.link(news[0].incident)
    drafts = (envelope(body, fallback, link) for body in _drafts(news, pointers, include_keys))
    return next(draft for draft in drafts if len(encoded(draft)) <= LARGEST_MESSAGE)


def text_message(
    alerts: Sequence[Alert], pointers: Pointers, longest: int, *, include_keys: bool
) -> tuple[str, str]:
    """A title that holds no name, and the fullest draft that fits as plain text, or else the shortest."""
    news = gather(alerts)
    title, link = f"copywatch: {_tally(news)}", pointers.link(news[0].incident)
    for body in _drafts(news, pointers, include_keys):
        text = unwrapped(envelope(body, title), link)
        if len(title) + len(text) < longest:
            break
    return title, text


def unwrapped(message: Element, link: str | None = None) -> str:
    return "\n\n".join(filter(None, (card_as_text(message, LARGEST_MESSAGE), link)))


def trial_card(now: datetime) -> Element:
    heading = paragraph(run(TRIAL_TITLE, weight="Bolder", size="Medium"))
    text = f"Someone ran copywatch doctor at {moment(now)}. Alerts will arrive here. Nothing needs doing."
    return envelope([section([heading], style="emphasis"), paragraph(run(text))], "copywatch: a test card.")


def _drafts(news: list[News], pointers: Pointers, include_keys: bool) -> Iterator[list[Element]]:
    """From the fullest to one that holds nothing but counts, and so always fits."""
    first = news[0]
    if len(news) == 1:
        for room in _ALONE:
            title = clipped(first.incident.subject.title, room.length)
            yield [
                banner(_status(first), title, _colour(first)),
                *_story(first, room, pointers, include_keys),
            ]
    head = banner(counted(len(news), "INCIDENT", "INCIDENTS"), _tally(news), _colour(first))
    if len(news) <= _FEW:
        for room in _AMONG_FEW:
            top, *others = (_entry(item, room, pointers, include_keys) for item in news)
            yield [head, top, *(entry | {"separator": True, "spacing": "Large"} for entry in others)]
    lines = [_in_brief(item, pointers) for item in news[:_LISTED]]
    for shown in range(len(lines), -1, -1):
        yield [head, *lines[:shown], *_more(news[shown:]), _commands(news)]


def _status(news: News) -> str:
    if news.reason is Reason.RECOVERED:
        return "OPENED AND RECOVERED" if news.unheard_of else "RECOVERED"
    if news.reason is Reason.REMOVED:
        return "REMOVED FROM THE CONFIG"
    word = WORDS[news.incident.severity]
    return f"WORSE: {word}" if news.reason is Reason.WORSE else f"NEW: {word}"


def _colour(news: News) -> str:
    if news.reason is Reason.RECOVERED:
        return "good"
    if news.reason is Reason.REMOVED:
        return "default"
    return "attention" if news.incident.severity is Severity.FAILING else "warning"


def _tally(news: Sequence[News]) -> str:
    states = Counter(n.reason if n.reason.closes else n.incident.severity for n in news)
    return ", ".join(
        counted(count, state, None if state == Severity.WARNING else state) for state, count in states.items()
    )


def _story(news: News, room: _Room, pointers: Pointers, include_keys: bool) -> list[Element]:
    findings = news.findings
    shown = _said_once(findings[: room.findings])
    told = [_problem(news, finding, room, include_keys) for finding in shown]
    if rest := findings[room.findings :]:
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in rest))
        told.append(paragraph(run(f"And {len(rest):,} more: {kinds}.", 500, isSubtle=True)))
    return [*told, _facts(news, room, pointers), *_timeline(news.incident.timeline, room)]


def _said_once(findings: Sequence[Finding]) -> list[Finding]:
    """Rows that were lost to a narrow column show up as three findings, and have one cure."""
    blamed = {f.column for f in findings if f.kind is Kind.ROWS_MISSING and f.column}
    echoes = (
        f
        for f in findings
        if (f.kind is Kind.TYPE_NARROWED and f.column in blamed) or (f.kind is Kind.ROWS_SKIPPED and blamed)
    )
    said = {text for finding in echoes for text in (finding.cause, finding.advice)}
    return [unsaid(finding, said) for finding in findings]


def _facts(news: News, room: _Room, pointers: Pointers) -> Element:
    incident = news.incident
    facts = [row("Since", run(moment(news.since)))]
    if ended := incident.resolved_at:
        lasted = duration(max(ended, news.since) - news.since)
        label = "Until" if incident.resolution is Resolution.MENDED else "Closed"
        facts.append(row(label, run(f"{moment(ended)} ({lasted})")))
    if owners := pointers.owners(incident.subject):
        facts.append(row("Owner", run(first_few(owners, 3), room.length)))
    facts.append(row("Details", command(f"copywatch explain {incident.id}")))
    return section(facts, separator=True, spacing="Medium")


def _problem(news: News, finding: Finding, room: _Room, include_keys: bool) -> Element:
    closed = news.reason.closes
    rows = {
        "Evidence": _evidence(finding, news, room),
        "Keys": first_keys(finding) if include_keys and not closed else "",
        "Files": first_files(finding) if include_keys and not closed else "",
        "Cause": finding.cause if news.unheard_of or not closed else "",
    }
    summary = _LEADS.get(news.reason, "") + finding.summary
    headline = paragraph(run(summary, room.length, weight="Default" if closed else "Bolder"))
    values = {label: [run(text, room.length)] for label, text in rows.items() if text}
    if finding.advice and not closed:
        values["Next step"] = with_commands(advice_for(finding, news.incident.id), room.length)
    return section([headline, *aligned(values)])


def _evidence(finding: Finding, news: News, room: _Room) -> str:
    named = {
        "count": None if finding.count is None else f"{finding.count:,}",
        "table": None if news.incident.subject.table or finding.connection else finding.table,
        "column": finding.column,
        "run": finding.run_id,
    }
    facts = (f"{label} {clipped(value, room.length // 3)}" for label, value in named.items() if value)
    return ", ".join((finding.kind, *facts))


def _timeline(events: Sequence[Event], room: _Room) -> list[Element]:
    if len(events) < 2 or not room.events:
        return []
    # How it began, then how it stands.
    shown = [events[0], *events[1:][1 - room.events :]]
    rows = [line(moment(event.at), run(event.text, min(room.length, 200))) for event in shown]
    if hidden := len(events) - len(shown):
        rows.insert(1, paragraph(run(counted(hidden, "more event"), isSubtle=True), spacing="Small"))
    return [section([paragraph(run("Timeline", weight="Bolder")), *rows], separator=True, spacing="Medium")]


def _name(news: News, length: int) -> list[Element]:
    return [
        run(f"{_status(news)} ", weight="Bolder", color=_colour(news)),
        run(news.incident.subject.title, length, weight="Bolder"),
    ]


def _entry(news: News, room: _Room, pointers: Pointers, include_keys: bool) -> Element:
    story = [
        part | {"separator": False, "spacing": "Default"}
        for part in _story(news, room, pointers, include_keys)
    ]
    return section([paragraph(*_name(news, room.length)), *story])


def _in_brief(news: News, pointers: Pointers) -> Element:
    finding = news.findings[0]
    said = "" if news.reason.closes else f": {clipped(finding.summary, 160)}"
    facts = ", ".join((finding.kind, news.incident.id, *pointers.owners(news.incident.subject)[:1]))
    return paragraph(*_name(news, 120), run(said + " "), run(f"({facts})", 120, isSubtle=True))


def _commands(news: Sequence[News]) -> Element:
    listing = "copywatch incidents" + (" --all" if news[-1].reason.closes else "")
    rows = [
        row("The first", command(f"copywatch explain {news[0].incident.id}")),
        row("List all", command(listing)),
    ]
    return section(rows, separator=True, spacing="Medium")


def _more(rest: Sequence[News]) -> list[Element]:
    if not rest:
        return []
    return [paragraph(run(f"and {len(rest):,} more: {_tally(rest)}."))]
