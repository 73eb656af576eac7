"""A result for a tired person: the worst first, each thing said once, and the verdict last."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from rich.console import Console

from checks.findings import Finding, Severity
from checks.incidents import Incident
from checks.wording import counted, moment
from copywatch.base.result import Checked, Delivery, Result
from copywatch.base.standing import Standing
from copywatch.reports.carried import carried_over, incident_ids
from copywatch.reports.plain import advice_for, first_few, first_files, first_keys, place, unsaid
from copywatch.reports.terminal import MARGIN, STYLES, TerminalPage

_IN_FULL = 50
_IN_BRIEF = 100
_INCIDENTS = 30
_REMARKS = 15
_NAMES = 3
_REST = "Narrow it with --job, or see all with --format json."


def print_result(result: Result, console: Console | None = None, *, stored: bool = True) -> None:
    """Incidents that are not `stored`, such as a replay's, have no command to explain them."""
    page = TerminalPage(console or Console())
    _findings(page, result)
    _incidents(page, result, stored=stored and not result.unstored)
    _tables(page, result.checked)
    _remarks(page, result.checked)
    _deliveries(page, result.deliveries)
    if result.unstored:
        page.line("", result.unstored)
    word, style = result.status.upper(), STYLES[result.status]
    watched = [look.standing.is_watched for look in result.checked if look.standing]
    if result.status == "ok" and not all(watched):
        word, style = "PARTLY WATCHED" if any(watched) else "NOT WATCHED", "bold"
    if result.status == "warning" and any(look.is_unconfirmed for look in result.checked):
        word, style = "NOT CONFIRMED", "bold"
    page.line(f"{word}: ", _totals(result), style, hang=0)
    page.print()


def print_incidents(result: Result) -> None:
    """Every one, however many: the list is what was asked for."""
    page = TerminalPage(Console())
    _incidents(page, result, stored=True, most=len(result.incidents), brief=True)
    states = Counter(incident.state for incident in result.incidents)
    page.line("", ", ".join(f"{count:,} {state}" for state, count in states.items()) or "No open incidents.")
    page.print()


def print_lines(*lines: str) -> None:
    page = TerminalPage(Console())
    for line in lines:
        page.line("", line, hang=2)
    page.print()


def _findings(page: TerminalPage, result: Result) -> None:
    groups, id_of = _folded(result.findings), incident_ids(result)
    for group in groups[:_IN_FULL]:
        ids = set(map(id_of, group))
        _block(page, group, ids.pop() if len(ids) == 1 else None)
    for group in groups[_IN_FULL : _IN_FULL + _IN_BRIEF]:
        page.graded(group[0].severity, f"{_heading(group)}: {group[0].summary}")
    if rest := Counter(finding.kind for group in groups[_IN_FULL + _IN_BRIEF :] for finding in group):
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in rest.items())
        page.line("", f"And {rest.total():,} more: {kinds}. {_REST}")
    if len(groups) > _IN_FULL:
        page.gap()


def _folded(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Worst first. One dead connection is one group, and so are tables that say the very same."""
    groups: dict[object, list[Finding]] = defaultdict(list)
    for f in sorted(findings, key=lambda finding: -finding.severity.rank):
        wording = (f.severity, f.column, f.run_id, f.keys, first_files(f), f.summary, f.cause, f.advice)
        groups[f.kind, f.connection or wording].append(f)
    return list(groups.values())


def _places(group: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(place(finding) for finding in group if finding.job))


def _heading(group: Sequence[Finding]) -> str:
    first, places = group[0], _places(group)
    if first.connection:
        return f"connection {first.connection}  {first.kind}"
    where = place(first) if len(places) < 2 else counted(len(places), "table" if first.table else "job")
    return f"{where}  {first.kind}" + (f" ({first.column})" if first.column else "")


def _block(page: TerminalPage, group: Sequence[Finding], incident_id: str | None) -> None:
    first, places = group[0], _places(group)
    page.graded(first.severity, _heading(group))
    page.line(MARGIN, first.summary)
    if first.connection or len(places) > 1:
        page.detail("Where", first_few(places, _NAMES))
    since = moment(first.since) if first.since else ""
    if first.run_id:
        page.detail("Run", f"{first.run_id}, {since}" if since else first.run_id)
    else:
        page.detail("Since", since)
    page.detail("Keys", first_keys(first))
    page.detail("Files", first_files(first))
    page.detail("Cause", first.cause)
    page.detail("Error", first.evidence.get("detail", ""))
    page.detail("Next", advice_for(first, incident_id or "ID"))
    page.gap()


def _incidents(
    page: TerminalPage, result: Result, *, stored: bool, most: int = _INCIDENTS, brief: bool = False
) -> None:
    if not result.incidents:
        return
    carried = carried_over(result)
    incidents = sorted(result.incidents, key=lambda i: (bool(i.resolved_at), -i.severity.rank))
    page.line("Incidents" if incidents[-1].resolved_at else "Open incidents", style="bold")
    for incident in incidents[:most]:
        about = f"{incident.id}  {incident.subject.title}  {', '.join(incident.kinds)}  {_span(incident)}"
        page.graded(incident.severity, about, margin="  ")
        _still_open(page, incident, carried.get(incident.id, ()), result, brief=brief)
        if stored:
            page.line(" " * 11, f"copywatch explain {incident.id}")
        if brief and not incident.resolved_at:
            page.line(" " * 11, f"copywatch repair {incident.id}")
    if len(incidents) > most:
        page.line("  ", f"And {len(incidents) - most:,} more. {_REST}")
    page.gap()


def _still_open(
    page: TerminalPage, incident: Incident, carried: Sequence[Finding], result: Result, *, brief: bool
) -> None:
    own = (
        f
        for f in result.findings
        if f.job == incident.subject.job and incident.subject.table in (None, f.table)
    )
    said = {text for finding in own for text in (finding.cause, finding.advice)}
    groups = _folded(carried)
    for finding in (unsaid(group[0], said) for group in groups[:_NAMES]):
        parts = (finding.summary, finding.cause, advice_for(finding, incident.id))
        page.line(" " * 11, finding.summary if brief else f"Still open: {' '.join(filter(None, parts))}")
    if len(groups) > _NAMES:
        page.line(" " * 11, f"And {len(groups) - _NAMES:,} more.")


def _span(incident: Incident) -> str:
    opened = f"opened {moment(incident.opened_at)}"
    if incident.resolved_at:
        return f"{opened}, resolved {moment(incident.resolved_at)} ({incident.resolution})"
    if incident.since > incident.opened_at:
        opened += f", {incident.severity} since {moment(incident.since)}"
    if incident.muted_until:
        return f"{opened}, muted until {moment(incident.muted_until)}"
    return opened if incident.state == "open" else f"{opened}, {incident.state}"


def _tables(page: TerminalPage, checked: Iterable[Checked]) -> None:
    """The worst first. Tables that stand alike share a line."""
    tables = [(look.standing, f"{look.job} / {look.table}") for look in checked if look.standing]
    places: dict[str, list[str]] = defaultdict(list)
    for table, name in sorted(tables, key=lambda pair: list(Standing).index(pair[0].standing)):
        places[table.sentence + (f" Contract: {table.contract.words}." if table.contract else "")].append(
            name
        )
    _by_sentence(page, "Tables", places)


def _remarks(page: TerminalPage, checked: Iterable[Checked]) -> None:
    places: dict[str, list[str]] = defaultdict(list)
    for look in checked:
        for remark in dict.fromkeys(look.remarks):
            places[remark].append(f"{look.job} / {look.table}" if look.table else look.job)
    _by_sentence(page, "Not judged", dict(sorted(places.items(), key=lambda item: -len(item[1]))))


def _by_sentence(page: TerminalPage, title: str, places: dict[str, list[str]]) -> None:
    if not places:
        return
    page.line(title, style="bold")
    for sentence, names in list(places.items())[:_REMARKS]:
        page.line("  ", f"{first_few(names, _NAMES)}: {sentence}", hang=4)
    if len(places) > _REMARKS:
        page.line("  ", f"And {len(places) - _REMARKS:,} more. {_REST}")
    page.gap()


def _deliveries(page: TerminalPage, deliveries: Iterable[Delivery]) -> None:
    waiting = [delivery for delivery in deliveries if delivery.pending]
    for delivery in waiting:
        kept = f"{counted(delivery.pending, 'alert is', 'alerts are')} kept for the next pass."
        said = " ".join(filter(None, (f"{delivery.channel}:", delivery.error, kept)))
        page.line("NOT SENT ", said, STYLES["warning"])
    if waiting:
        page.gap()


def _totals(result: Result) -> str:
    severities = Counter(finding.severity for finding in result.findings)
    names = {Severity.FAILING: "failing", Severity.UNKNOWN: "unknown"}
    found = [
        counted(severities[severity], severity, names.get(severity))
        for severity in reversed(Severity)
        if severities[severity]
    ]
    tables = [look for look in result.checked if look.table]
    unread = {(f.job, f.table) for f in result.findings if f.severity is Severity.UNKNOWN}
    unread |= {(look.job, look.table) for look in tables if look.standing and not look.standing.is_watched}
    read = sum(not look.skipped and (look.job, look.table) not in unread for look in tables)
    share = "" if read == len(tables) else f"{read:,} of "
    unresolved = sum(not incident.resolved_at for incident in result.incidents)
    told = [delivery.channel for delivery in result.deliveries if delivery.sent]
    parts = (
        ", ".join(found) or "no findings",
        unresolved and counted(unresolved, "open incident"),
        tables and f"{share}{counted(len(tables), 'table')} checked",
        told and f"told {first_few(told, _NAMES)}",
    )
    return f"{'; '.join(str(part) for part in parts if part)} ({moment(result.checked_at)})"
