"""A definition's JSON, read so that every complaint names the file and the place."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from copywatch.base.errors import UsageError

_LONGEST_NAME = 256
_MOST_VALUES = 2_000_000  # 200 tables of 100 mapped columns hold about 200,000.
FORMULA = re.compile(r"(?:^\s*@|(?<!@)@\{)\s*\w+\s*\(")
_FIX = "Correct it, or commit the item from Fabric again."


@dataclass(frozen=True)
class Node:
    """One value. Keys match in any letter case, and what is absent or null reads as empty."""

    value: Any
    origin: str
    place: str = ""

    def __getitem__(self, key: str) -> "Node":
        members = {} if self.expression else self._expect(dict, "an object") or {}
        return Node(members.get(key.lower()), self.origin, f"{self.place}.{key}".lstrip("."))

    def __bool__(self) -> bool:
        return self.value is not None

    def items(self) -> list["Node"]:
        """A list's members. A list that is computed at run time has none."""
        values = [] if self.expression else self._expect(list, "a list") or []
        return [Node(value, self.origin, f"{self.place}[{index}]") for index, value in enumerate(values)]

    @property
    def expression(self) -> str | None:
        """The formula, where the value is computed at run time."""
        value = self._unwrapped
        return value if isinstance(value, str) and FORMULA.search(value) else None

    def text(self) -> str | None:
        text: str | None = self._expect(str, "text")
        if text and re.search("[\0\ud800-\udfff]", text):
            raise self.error("holds a character that is not text")
        return text if text and text.strip() else None

    def name(self) -> str | None:
        name = self.text()
        if name and len(name) > _LONGEST_NAME and not self.expression:
            raise self.error(f"is longer than {_LONGEST_NAME} characters")
        return name

    def word(self) -> str:
        """One of a fixed set of words, in lower case. Empty where absent."""
        return (self.text() or "").strip().lower()

    def flag(self, *, default: bool = False) -> bool:
        if not self or self.expression:
            return default
        typed = str(self._unwrapped).strip().lower()
        if typed not in ("true", "false"):
            raise self.error("must be true or false")
        return typed == "true"

    def number(self) -> int | None:
        if self.value in (None, "") or self.expression:
            return None
        match = re.fullmatch(r"(-?\d{1,10})(?:\.0+)?", str(self._unwrapped).strip())
        if not match:
            raise self.error("must be a whole number")
        return int(match[1])

    def timespan(self) -> timedelta | None:
        if not self.text() or self.expression:
            return None
        match = re.fullmatch(r"(?:(\d{1,4})[.:])?(\d{1,3}):(\d\d?):(\d\d?)(?:\.\d+)?", self.word())
        if not match:
            raise self.error("must be a time span such as 0.12:00:00")
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)

    def error(self, fault: str) -> UsageError:
        return UsageError(f"{self.origin}: {self.place or 'the top level'} {fault}. {_FIX}")

    @property
    def _unwrapped(self) -> Any:
        wrapped = isinstance(self.value, dict) and str(self.value.get("type")).lower() == "expression"
        return self.value.get("value") if wrapped else self.value

    def _expect(self, shape: type, description: str) -> Any:
        value = self.value if shape is dict else self._unwrapped
        if value is not None and not isinstance(value, shape):
            raise self.error(f"must be {description}")
        return value


def parse(content: bytes, origin: str) -> Node:
    # Parsed, a small value takes fifty times its bytes, so the file's size alone bounds no memory.
    if sum(map(content.count, (b",", b"{", b"["))) > _MOST_VALUES:
        raise UsageError(f"{origin} holds over {_MOST_VALUES:,} values. If it is an export, split the job.")
    try:
        return Node(json.loads(content, object_pairs_hook=_members), origin)
    except json.JSONDecodeError as error:
        fault = f"line {error.lineno}, column {error.colno} is not valid JSON ({error.msg})"
    except UnicodeDecodeError as error:
        raise UsageError(f"{origin}: byte {error.start:,} is not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        fault = "the JSON is nested too deeply"
    except ValueError as error:
        fault = str(error)
    raise UsageError(f"{origin}: {fault}. {_FIX}")


def from_json(value: Any, origin: str) -> Node:
    return parse(json.dumps(value).encode(), origin)


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    exact: dict[str, Any] = {}
    for key, value in pairs:
        if exact.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} appears twice in one object, with different values")
    return {key.lower(): value for key, value in pairs}
