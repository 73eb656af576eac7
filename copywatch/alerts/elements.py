"""Adaptive Card 1.4 parts in which any text stays text.

TextBlock and FactSet render Markdown, so everything here is a TextRun, which does not.
"""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from copywatch.reports.plain import clipped, printable

Element = dict[str, Any]

LARGEST_MESSAGE = 15_000

# Words are not broken, so on a phone a longer one, such as an error code, does not fit beside a label.
_WIDEST_WORD = 30
JOINER = "\u2060"  # Invisible. Between two braces it stops {{DATE()}}, which even a TextRun expands.


def run(text: str, length: int = 300, **style: object) -> Element:
    literal = re.sub(r"\{(?=\{)", "{" + JOINER, clipped(printable(text[: length + 1]), length))
    return {"type": "TextRun", "text": literal, **style}


def paragraph(*runs: Element, **style: object) -> Element:
    return {"type": "RichTextBlock", "inlines": list(runs), **style}


def row(label: str, *value: Element) -> Element:
    columns = [
        {"type": "Column", "width": "76px", "items": [paragraph(run(label, isSubtle=True))]},
        {"type": "Column", "width": "stretch", "items": [paragraph(*value)]},
    ]
    return {"type": "ColumnSet", "columns": columns, "spacing": "Small"}


def line(label: str, *value: Element) -> Element:
    """A row whose value may use the card's whole width."""
    return paragraph(run(f"{label}: ", isSubtle=True), *value, spacing="Small")


def aligned(values: dict[str, list[Element]]) -> list[Element]:
    """Rows by label, or lines if one of them needs the width."""
    words = (word for value in values.values() for part in value for word in part["text"].split())
    layout = line if any(len(word) > _WIDEST_WORD for word in words) else row
    return [layout(label, *value) for label, value in values.items()]


def section(items: list[Element], **style: object) -> Element:
    return {"type": "Container", "items": items, **style}


def command(text: str) -> Element:
    return run(text, fontType="Monospace")


def with_commands(text: str, length: int) -> list[Element]:
    """What stands between backticks is set as code."""
    parts = re.split(r"`([^`]+)`", clipped(text, length))
    return [command(part) if n % 2 else run(part, length) for n, part in enumerate(parts) if part]


def banner(status: str, title: str, colour: str) -> Element:
    lines = [
        paragraph(run(status, weight="Bolder", color=colour)),
        paragraph(run(title, 600, weight="Bolder", size="Large"), spacing="None"),
    ]
    return section(lines, style=colour, bleed=True)


def envelope(body: list[Element], fallback: str, link: str | None = None) -> Element:
    """What a Workflows webhook takes. Clients may read `fallback` as Markdown, so it holds no name."""
    card: Element = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "fallbackText": fallback,
        "body": body,
    }
    if link:
        card["actions"] = [{"type": "Action.OpenUrl", "title": "Open the status page", "url": link}]
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return {"type": "message", "attachments": [attachment]}


def encoded(message: object) -> bytes:
    """The bytes that are sent, and so the ones that are measured."""
    return json.dumps(message).encode()


def card_as_text(message: Element, width: int = 76) -> str:
    """A Teams message as plain lines, for a terminal."""
    body = message["attachments"][0]["content"]["body"]
    return "\n\n".join("\n".join(_lines(element, width)) for element in body)


def _lines(element: Element, width: int) -> Iterator[str]:
    if element["type"] == "RichTextBlock":
        runs = element["inlines"]
        text = "".join(f"`{r['text']}`" if "fontType" in r and len(runs) > 1 else r["text"] for r in runs)
        yield from textwrap.wrap(text.replace(JOINER, ""), width, break_on_hyphens=False)
    elif element["type"] == "ColumnSet":
        label, value = element["columns"]
        lead = " ".join(_lines(label, width)).ljust(9) + "  "
        for number, text in enumerate(_lines(value, width - len(lead))):
            yield (" " * len(lead) if number else lead) + text
    else:
        for item in element["items"]:
            yield from _lines(item, width)
