"""Names, keys and times as plain text, for reports and alerts alike."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from checks.findings import Finding, Key, Severity

KEYS_NAMED = 10

_LOCAL_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+")
_BREAKS = re.compile(r"[\t\n\r\u2028\u2029]+")
# What a terminal obeys, what reverses the text after it, and what XML or UTF-8 cannot hold.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line, with control characters spelt out."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], _BREAKS.sub(" ", text))


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def instant(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def place(finding: Finding) -> str:
    named = " / ".join(name for name in (finding.job, finding.table) if name)
    return named or (f"connection {finding.connection}" if finding.connection else "copywatch")


def first_few(names: Sequence[str], shown: int, total: int = 0) -> str:
    """Such as "a, b and 7 more"."""
    more = max(total, len(names)) - len(names[:shown])
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more else "")


def advice_for(finding: Finding, incident_id: str) -> str:
    """A check names the command, but cannot know the incident that its finding will join."""
    advice = finding.advice
    if finding.severity is Severity.NOTE and finding.job and finding.table:  # A note joins none.
        accept = shlex.join(["copywatch", "accept", "--job", finding.job, "--table", finding.table])
        advice = advice.replace("`copywatch accept`", f"`{accept}`")
    return re.sub(r"`(copywatch (?:repair|explain|accept))`", rf"`\1 {incident_id}`", advice)


def unsaid(finding: Finding, said: set[str]) -> Finding:
    """Without a cause or a next step that is in `said`. Its own are added to it."""
    cause, advice = ("" if text in said else text for text in (finding.cause, finding.advice))
    said.update((cause, advice))
    return replace(finding, cause=cause, advice=advice)


def first_keys(finding: Finding) -> str:
    """Empty where there are none. No total: `count` counts rows, and one key can have many."""
    named = ", ".join(_key(key) for key in finding.keys[:KEYS_NAMED])
    return named + (", ..." if len(finding.keys) > KEYS_NAMED else "")


def first_files(finding: Finding) -> str:
    """Their names are kept from channels as keys are."""
    return first_few([clipped(path, 120) for path in finding.evidence.get("files", ())], KEYS_NAMED)


def zone_of(finding: Finding) -> str:
    """What must follow its watermarks, where they are times that do not say their own zone."""
    lowest = finding.evidence.get("watermark_range", [None])[0]
    if not (isinstance(lowest, str) and _LOCAL_TIME.fullmatch(lowest)):
        return ""
    return f" ({finding.evidence.get('watermark_zone', 'as stored')})"


def _key(key: Key) -> str:
    parts = ", ".join(clipped(json.dumps(part, ensure_ascii=False), 80) for part in key)
    return parts if len(key) == 1 else f"({parts})"
