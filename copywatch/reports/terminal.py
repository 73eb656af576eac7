"""A page of text for a terminal or a pipe."""

import textwrap

from rich.console import Console
from rich.text import Text

from copywatch.reports.plain import printable

MARGIN = " " * 9
STYLES = {
    "failing": "bold red",
    "failed": "bold red",
    "unknown": "bold magenta",
    "warning": "bold yellow",
    "note": "cyan",
    "ok": "bold green",
}


class TerminalPage:
    """Lines of literal text. Only a terminal gets them wrapped: in a pipe, a sentence stays greppable."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._lines: list[Text] = []

    def line(self, lead: str, text: str = "", style: str = "", hang: int | None = None) -> None:
        whole = lead + self._safe(text)
        if self._console.is_terminal:
            margin = " " * (len(lead) if hang is None else hang)
            width = min(max(self._console.width, 40), 120)
            whole = textwrap.fill(
                whole, width, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
            )
        self._lines.append(Text.assemble((whole[: len(lead)], style), whole[len(lead) :]))

    def detail(self, label: str, text: str | None) -> None:
        if text:
            self.line(f"  {label:<7}", text, "dim")

    def graded(self, grade: str, text: str, margin: str = "") -> None:
        self.line(f"{margin}{grade.upper():<9}", text, STYLES[grade])

    def statement(self, text: str) -> None:
        """Never wrapped, so that it can be pasted."""
        self._lines.append(Text(MARGIN + self._safe(text), "bold"))

    def gap(self) -> None:
        self._lines.append(Text())

    def print(self) -> None:
        self._console.print(Text("\n").join(self._lines), soft_wrap=True)

    def _safe(self, text: str) -> str:
        encoding = self._console.encoding
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)
