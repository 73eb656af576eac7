"""How a set of files is written."""

import codecs
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from copywatch.config.values import Model, lowered

_DOT_NET = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dddd": "%A",
    "ddd": "%a",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "m": "%M",
    "ss": "%S",
    "s": "%S",
    "tt": "%p",
    "zzz": "%z",
    "zz": "%z",
    "K": "%z",
    "T": "T",
    "Z": "Z",
}


def _character(value: Any) -> Any:
    character = "\t" if value in ("\\t", "tab") else value
    if isinstance(character, str) and (len(character) != 1 or character in "\r\n\0"):
        raise ValueError('Give one character, in quotes, as in ";" or "\\t".')
    return character


def _mark(mark: str) -> str:
    if mark and not (mark.isascii() and mark.isprintable() and len(mark) == 1):
        raise ValueError('Give one ASCII character, or "" for none.')
    return mark


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is not an encoding. Write utf-8, utf-16 or windows-1252.") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _strptime(pattern: str) -> str:
    """Fabric writes its formats as .NET does."""

    def translated(token: re.Match[str]) -> str:
        if not token[2]:
            return token[0].strip("'\\")
        if token[2] in "fF":
            return "%n" if len(token[0]) > 6 else "%f"
        if token[0] not in _DOT_NET:
            raise ValueError(f"'{pattern}' is not a format. Write it as dd.MM.yyyy HH:mm or %d.%m.%Y %H:%M.")
        return _DOT_NET[token[0]]

    return pattern if "%" in pattern else re.sub(r"'([^']*)'|\\.|([A-Za-z])\2*", translated, pattern)


class FileFormat(Model):
    format: Annotated[Literal["csv", "parquet", "jsonl", "binary"] | None, BeforeValidator(lowered)] = None
    """For `files`. Default: by each file's extension."""
    delimiter: Annotated[str | None, BeforeValidator(_character)] = None
    """Default: a comma, or in a .tsv file a tab."""
    decimal: Literal[".", ","] = "."
    quote: Annotated[str, AfterValidator(_mark)] = '"'
    escape: Annotated[str, AfterValidator(_mark)] = ""
    """What stands before a quote inside quotes. Default: a second quote."""
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    header: bool = True
    """Without one, columns go by position."""
    null_text: str = ""
    """What stands for NULL, besides an empty field."""
    date_format: Annotated[str, AfterValidator(_strptime)] | None = None
    """As dd.MM.yyyy or %d.%m.%Y. Default: ISO 8601."""
    timestamp_format: Annotated[str, AfterValidator(_strptime)] | None = None
