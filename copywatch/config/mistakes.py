"""Gathers what is wrong with a config, so that the user hears all of it at once."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

from checks.wording import counted
from copywatch.base.errors import UsageError
from copywatch.base.redaction import redact

Keys = tuple[str | int, ...]

# Stands in for a value whose mistake has been reported, so that it causes no second one.
REPORTED: Any = object()

_MOST_MISTAKES = 200
_LONGEST_WORD = 300


class Mistakes:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._found: dict[tuple[int, Keys, str], Keys] = {}

    def add(self, line: int, keys: Keys, message: str) -> None:
        # A mistake under an anchor is one mistake, however many aliases repeat it.
        self._found.setdefault((line, keys[-1:], message), keys)
        if len(self._found) >= _MOST_MISTAKES:
            raise UsageError(f"{self._report()}\nThere may be more. Fix these first.")

    def repeated(self, line: int, keys: Keys, what: str, first_line: int) -> None:
        self.add(line, keys, f"This {what} is already on line {first_line}. Rename or remove one of the two.")

    def stop(self, line: int, message: str) -> NoReturn:
        self.add(line, (), message)
        raise UsageError(self._report())

    def raise_any(self) -> None:
        if self._found:
            raise UsageError(self._report()) from None

    def __bool__(self) -> bool:
        return bool(self._found)

    def worded(self, line: int, keys: Keys, message: str) -> str:
        return f"{self._file}:{line}: " + _shown(f"{_spelt(keys)}: " if keys else "", message)

    def _report(self) -> str:
        lines = [
            self.worded(line, keys, message)
            for (line, _, message), keys in sorted(self._found.items(), key=lambda found: found[0][0])
        ]
        heading = [f"The config has {counted(len(lines), 'mistake')}."] if len(lines) > 1 else []
        return "\n".join(heading + lines)


def nearest(word: str, valid: Iterable[str]) -> str | None:
    """Only a close match, where `suggestion` would list what there is."""
    spelling = {name.casefold(): name for name in valid}
    matches = get_close_matches(word[:_LONGEST_WORD].casefold(), spelling, n=1, cutoff=0.7)
    return spelling[matches[0]] if matches else None


def _spelt(keys: Keys) -> str:
    parts = (f"[{key}]" if isinstance(key, int) else f".{key[:_LONGEST_WORD]}" for key in keys)
    return "".join(parts).removeprefix(".")


def _shown(place: str, message: str) -> str:
    # A value that ran on over many lines is long, and its advice comes last.
    short = message if len(message) < 400 else f"{redact(message[:2000])[:150]}…{message[-120:]}"
    line = f"{redact(place)} {redact(short)}".strip()
    return "".join(letter if letter.isprintable() else "?" for letter in line)
