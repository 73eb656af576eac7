"""Keeps secrets out of the text of errors, which reaches logs, state and cards."""

import re
from collections.abc import Iterable

_NAMES = r"""(?: password | passwd | pwd | secret | token | signature | \bsig
    | (?:api|account|access|sas|subscription|functions|private|secret)[-_]?key )"""
_VALUE = r"""\{(?:[^}]|\}\})*\} | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | \\".*?\\" | [^\s;&"']+"""
_SETTINGS = (
    rf"""(?: {_NAMES} \s*= | [?&]code= ) \s* (?P<value> {_VALUE} ) | ://[^/\s:@]+: (?P<login> \S+ ) @"""
)
_SHAPES = re.compile(
    rf"""(?ix) {_SETTINGS}
    | (?: authorization | cookie ) \\?["']? \s*[:=]\s* (?P<header> [^\r\n]+ )
    | {_NAMES} \\?["']? \s*:\s* (?P<field> {_VALUE} )
    | \b(?: bearer | basic ) \s+ (?P<bearer> [\w.~+/=-]{{16,}} )
    | (?P<jwt> \beyJ[\w-]{{8,}}\.[\w.-]+ )
    """
)
_SHORTEST_SECRET = 4  # Hiding every "a" would wreck the message and protect nothing.
_LONGEST_MESSAGE = 600


def redact(text: object, secrets: Iterable[str] = ()) -> str:
    """One short line, without the given secrets, the passwords inside them, or anything shaped like one."""
    message = str(text)
    hidden = {part for secret in secrets for part in (secret, *_passwords(secret))}
    for secret in sorted(hidden, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, "***")
    message = _SHAPES.sub(lambda match: match[0].replace(match[match.lastgroup or 0], "***"), message)
    line = " ".join(message.split())
    return line if len(line) <= _LONGEST_MESSAGE else line[: _LONGEST_MESSAGE - 1] + "…"


def holds_secret(setting: str) -> bool:
    return bool(re.search(f"(?ix){_SETTINGS}", setting))


def _passwords(secret: str) -> list[str]:
    return [match[match.lastgroup or 0].strip("{}'\"") for match in _SHAPES.finditer(secret)]
