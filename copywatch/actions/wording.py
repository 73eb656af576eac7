"""What an action came to, in sentences that suit the command line and the page alike."""

from checks.wording import counted
from copywatch.actions.accept import Acceptance


def acceptance_lines(acceptance: Acceptance) -> list[str]:
    lines = [f"Nothing was accepted. {acceptance.refusal}"] if acceptance.refusal else []
    lines += (f"Accepted {kind}: {counted(rows)}." for kind, rows in acceptance.rows.items())
    lines += (f"Accepted {finding.kind}: {finding.summary}" for finding in acceptance.findings)
    if acceptance.waiting:
        lines.append(f"Not accepted, since no loss is proved: {counted(acceptance.waiting, 'waiting row')}.")
    if acceptance.emptied:
        lines.append("Accepted that the source is empty.")
    if acceptance.closed:
        lines.append(f"Closed incident {acceptance.closed.id}, without a card.")
    return lines or ["There was nothing to accept."]
