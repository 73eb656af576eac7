"""How a watermark's text, or a number of no fixed size, is read as something with an order."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from string import ascii_lowercase, ascii_uppercase, digits

ALPHABETS = {"9": digits, "A": ascii_uppercase, "a": ascii_lowercase}
TIME_PARTS = ("YYYY", "MM", "DD", "hh", "mm", "ss")


class Style(StrEnum):
    TIME = "time"  # By a pattern such as DD/MM/YYYY, else ISO 8601.
    WHOLE = "whole"
    FRACTION = "fraction"
    HEX = "hex"
    BASE64 = "base64"  # Of eight bytes.
    CODE = "code"  # By a pattern such as AA-9999, after a fixed prefix.
    DAY_OR_MONTH = "day_or_month"  # No value tells which of the two comes first.
    UNORDERED = "unordered"


@dataclass(frozen=True)
class Notation:
    """A value that does not follow it is read as NULL."""

    style: Style
    pattern: str = ""
    prefix: str = ""
    only_digits: bool = False  # So it may as well be a number.
    only_days: bool = False

    @property
    def has_order(self) -> bool:
        return self.style not in (Style.DAY_OR_MONTH, Style.UNORDERED)

    def places(self) -> list[tuple[int, str, int]]:
        """A code's characters that count: where each stands, its alphabet, and its weight."""
        places, weight = [], 1
        for at, mark in reversed(list(enumerate(self.pattern, len(self.prefix)))):
            if alphabet := ALPHABETS.get(mark):
                places.append((at, alphabet, weight))
                weight *= len(alphabet)
        return places

    def code(self, number: int) -> str:
        characters = list(self.prefix + self.pattern)
        for at, alphabet, weight in self.places():
            characters[at] = alphabet[number // weight % len(alphabet)]
        return "".join(characters)

    def number(self, code: str) -> int:
        return sum(alphabet.index(code[at : at + 1]) * weight for at, alphabet, weight in self.places())

    def time(self, at: datetime) -> str:
        parts = dict(zip(TIME_PARTS, at.timetuple(), strict=False))
        return re.sub(
            "|".join(parts), lambda part: f"{parts[part[0]]:0{len(part[0])}}", self.pattern
        ).replace("f", "0")
