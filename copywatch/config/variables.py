"""`${NAME}` in values. It is replaced after parsing, so that a variable's text is never read as YAML."""

import os
import re
from functools import cache
from typing import Any

from copywatch.config.mistakes import REPORTED, Keys, Mistakes, nearest

_REFERENCE = re.compile(r"\$\$\{|\$\{(?:\s*([A-Za-z_][\w.]*)\s*\})?")
_KEY_VAULT = "@microsoft.keyvault("
# Values that the models take, for the keys that say how to reach something.
STAND_INS = {
    **dict.fromkeys(("dsn", "connection_string", "server", "database", "path"), "unset"),
    **dict.fromkeys(("storage_options", "key", "routing_key", "user", "password"), "unset"),
    **dict.fromkeys(("url", "endpoint", "topic"), "https://unset.invalid"),
    "workspace_id": "0" * 32,
}


class Variables:
    def __init__(self, mistakes: Mistakes) -> None:
        self._mistakes = mistakes
        self._used: dict[Keys, tuple[str, str]] = {}
        self.unset: list[tuple[int, Keys, str]] = []  # Mistakes that can wait until their section is needed.
        self._problem = cache(_problem)

    def expand(self, text: str, keys: Keys, line: int) -> Any:
        if "${" not in text:
            if "@" in text and _is_unresolved(text):
                advice = "Put it in an app setting, and write ${NAME} here."
                self._mistakes.add(
                    line, keys, f"A Key Vault reference is not resolved in this file. {advice}"
                )
                return REPORTED
            return text
        names = dict.fromkeys(match[1] for match in _REFERENCE.finditer(text) if match[0] != "$${")
        problems = list(filter(None, map(self._problem, names)))
        stand_in = None if None in names else _stand_in(keys)
        for problem in problems:
            if stand_in:
                self.unset.append((line, keys, problem))
            else:
                self._mistakes.add(line, keys, problem)
        if problems:
            return stand_in or REPORTED
        value = _REFERENCE.sub(lambda match: os.environ[match[1]] if match[1] else "${", text)
        if names:
            self._used[keys] = (value, text)
        return value

    def hide(self, message: str, keys: Keys) -> str:
        """A message about this place, with `${NAME}` where it quotes what a variable held."""
        for place, (value, written) in self._used.items():
            if place[: len(keys)] == keys or keys[: len(place)] == place:
                message = message.replace(f"'{value}'", written)
                quoted = re.match(r"'(.*)' is not ", message, re.DOTALL)
                if quoted:  # A validator may quote only a part of the value, or change its case.
                    message = written + message[quoted.end(1) + 1 :]
        return message


def _stand_in(keys: Keys) -> str | None:
    if keys[0] not in ("connections", "alerts", "runs", "events"):
        return None
    place = 1 if keys[0] == "events" else 2
    return STAND_INS.get(str(keys[place])) if len(keys) > place else None


def _is_unresolved(text: str) -> bool:
    return text.lstrip()[: len(_KEY_VAULT)].lower() == _KEY_VAULT


def _problem(name: str | None) -> str | None:
    if name is None:
        return "`${` must start a variable, as in ${NAME}. Write `$${` for the characters themselves."
    if name not in os.environ:
        similar = nearest(name, os.environ)
        advice = f"Did you mean '{similar}'?" if similar else "Set it, or in Azure add the app setting."
        return f"The environment variable {name} is not set. {advice}"
    if not os.environ[name].strip():
        return f"The environment variable {name} is empty. Give it a value."
    if _is_unresolved(os.environ[name]):
        return (
            f"The setting {name} is a Key Vault reference that Azure did not resolve. Check that the secret "
            "exists and that the app's identity has the Key Vault Secrets User role."
        )
    return None
