"""Sentences, SQL and commands as lines of plain text, for output that is meant to be pasted."""

import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from copywatch.reports.plain import printable

_wraps = ContextVar("wraps", default=True)


class Verbatim(str):
    """A line of SQL or of a command."""


@contextmanager
def unwrapped() -> Iterator[None]:
    """For text that is not bound for this process's terminal."""
    token = _wraps.set(False)
    try:
        yield
    finally:
        _wraps.reset(token)


def prose(text: str, lead: str = "") -> str:
    """Only a terminal gets it wrapped: in a pipe, a sentence stays greppable."""
    if not (_wraps.get() and sys.stdout.isatty()):
        return lead + printable(text)
    width = min(max(shutil.get_terminal_size().columns, 40), 110)
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def verbatim(statements: Iterable[str]) -> Iterator[str]:
    """Neither wrapped nor indented, so that it can be pasted."""
    for statement in statements:
        yield ""
        for line in statement.replace("\r\n", "\n").split("\n"):
            yield Verbatim("\t".join(map(printable, line.split("\t"))))


def with_config(command: str, config: Path | None) -> str:
    """A command that is printed must find the config that this one was given."""
    return f"{command} --config {shlex.quote(str(config))}" if config else command
