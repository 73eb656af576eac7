"""Keeps secrets out of the text of errors, which reaches logs, state and cards."""

import re
from collections.abc import Iterable

_SHAPES = re.compile(
    r"""(?ix)
      \b(?:password|pwd|accountkey|sharedaccesskey|sharedaccesssignature|client_?secret|sig|token)
        \s*=\s* (?P<value> \{(?:[^}]|\}\})*\} | '(?:[^'\\]|\\.)*' | [^\s;&"']+ )
    | ://[^/\s:@]+: (?P<login> [^\s@]+ ) @
    | \bbearer\s+ (?P<bearer> [\w.~+/=-]{16,} )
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


def _passwords(secret: str) -> list[str]:
    return [match[match.lastgroup or 0].strip("{}'") for match in _SHAPES.finditer(secret)]
