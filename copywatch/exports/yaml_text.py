"""The lines of a new config, with their comments. Values are quoted by PyYAML."""

import re
import sys
import textwrap
from collections.abc import Iterable
from datetime import timedelta

import yaml

from copywatch.reports.plain import printable

_WIDTH = 100
_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_YAML_WORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null", "none")
_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))


def scalar(text: str) -> str:
    """A value that loads as itself: never as a number, a boolean or a ${VARIABLE}."""
    return mapping_key(_literal(text))


def mapping_key(text: str) -> str:
    """Variables are not read in keys, so `${` needs no escape there."""
    if _PLAIN.fullmatch(text) and text.lower() not in _YAML_WORDS:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")


def block(key: str, text: str) -> list[str]:
    """A query keeps its lines."""
    lines = text.strip().replace("\r\n", "\n").split("\n")
    if len(lines) == 1 or not all(line.replace("\t", " ").isprintable() for line in lines):
        return [f"{key}: {scalar(text.strip())}"]
    return [f"{key}: |-", *indented(map(_literal, lines))]


def span(length: timedelta) -> str:
    seconds = int(length.total_seconds())
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS if seconds % size == 0)


def comment(text: str) -> list[str]:
    lines = textwrap.wrap(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def list_item(lines: list[str]) -> list[str]:
    return [f"- {lines[0]}", *indented(lines[1:])]


def _literal(text: str) -> str:
    return text.replace("${", "$${")
