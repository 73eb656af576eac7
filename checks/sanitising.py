"""What a copy makes of a column name that its destination will not take."""

import re
import unicodedata
from functools import lru_cache

_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
_UNMARKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})  # noqa: RUF001


def could_become(name: str, landed: str) -> bool:
    """`Unit Price` may become `unit_price` or `UnitPrice`. `_price` is a loader's own column."""
    is_added = landed.startswith("_") and name[:1].isascii() and name[:1].isalpha()
    return not is_added and _bare(landed) in _spellings(name)


@lru_cache(maxsize=8192)
def _spellings(name: str) -> frozenset[str]:
    composed = unicodedata.normalize("NFC", name)
    whole, dropped = _bare(name), _bare(composed.encode("ascii", "ignore").decode())
    spellings = {whole, _bare(composed.lower().translate(_SPELT_OUT))}
    return frozenset(spellings | ({dropped} if 2 * len(dropped) > len(whole) else set())) - {""}


@lru_cache(maxsize=8192)
def _bare(name: str) -> str:
    unescaped = re.sub(r"_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), name)
    letters = unicodedata.normalize("NFKD", unescaped.casefold()).translate(_UNMARKED)
    return "".join(filter(str.isalnum, letters))
