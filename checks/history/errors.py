"""What a run's error says, and what to look at.

No rule finds every value in free text. So a cause holds only the error's code and words from a fixed list,
and the text, without the values that can be found, is evidence.
"""

import re
from functools import lru_cache

# Data Factory wraps each message in quotes of its own: 'Type=…,Message=…,Source=…,'
_WRAPPER = re.compile(r"'*Type=[\w.]+,Message=|,Source=[\w. ]*,(?:'|$)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # As in an error that a script captured from a terminal.
_NAME = re.compile(
    r"""(?i)\b(column|table|object|constraint|index|relation|database|server|type)((?: name)?:? )"""
    r"""(['"])([\w.\[\]$#-]{1,128})\3"""
)
# From the first quote to the last, because a value can hold quotes itself.
_QUOTED = re.compile(r"""(?<!\w)N?['"\u2018\u201c`](?:.*['"\u2019\u201d`](?!\w)(?!.*…$)|.*)""")
_ROW_FOLLOWS = re.compile(
    r"(?i)(\bvalues?(?: is\b| was\b| ?[:=]| (?=[-(\d]))"
    r"|\bkey ?\([^=]*\)=|\brow contains|\b(?:row|record) ?[:=]).*"
)

# For text in lower case, which is searched much faster than text in any case.
_DIAGNOSES = tuple(
    (reason, re.compile(pattern), cause, advice)
    for reason, pattern, cause, advice in (
        (
            "access",
            r"firewall|not allowed to access|login failed|credential|unauthori[sz]ed|forbidden|\b40[13]\b"
            r"|authenticat|permission|access (is )?denied|(token|secret|password).{0,20}expired|aadsts",
            "It looks like a firewall or credential fault, which does not mend itself.",
            "Check the firewall rules, the gateway, and the credentials of the job's connections.",
        ),
        (
            "access",
            r"failedtoconnect|cannot connect|gateway.{0,30}(offline|unreachable)",
            "It looks like a firewall or credential fault: the server could not be reached.",
            "Check the firewall rules, the gateway, and the credentials of the job's connections.",
        ),
        (
            "transient",
            r"\b(408|429|50[234]|40501|40613)\b|time[d ]{0,2}out|throttl|too ?many ?requests|unavailable"
            r"|deadlock|connection (was )?(reset|forcibly)|capacity ?limit|server ?(is )?busy",
            "It looks transient: throttling, a timeout or a busy service.",
            "Look at the load on the source and the Fabric capacity at that time. "
            "If it recurs, move the schedule or copy with less parallelism.",
        ),
        (
            "data",
            r"conver(t|sion)|overflow|truncat|duplicate key|constraint|invalid ?column|column.{0,60}not",
            "It looks like a row or column that the destination refuses, so running again will not help.",
            "Compare the source's columns and types with the job's mapping and the destination.",
        ),
    )
)
_KNOWN_WORDS = re.compile(
    r"\b(?:40[138]|429|50[234]|firewall|login failed|credentials?|unauthori[sz]ed|forbidden|permission"
    r"|expired|gateway|offline|timeout|timed out|throttl(?:ed|ing)|too many requests|unavailable|deadlock"
    r"|capacity|conversion|overflow|truncated|duplicate key|constraint|invalid column|not found"
    r"|out of memory)\b"
)
_CODE = re.compile(r"[\w.-]{1,100}")
_CODE_IN_TEXT = re.compile(r"\bErrorCode=([A-Za-z]{1,100})\b")
_UNKNOWN_ADVICE = "Open the run in Fabric's Monitor hub and read its details."


def without_values(error: str) -> str:
    """One line of error text, with names kept and anything else in quotes blanked."""
    text = _NAME.sub(r"\1\2\4", _WRAPPER.sub(" ", _COLOUR.sub("", error)))
    text = _ROW_FOLLOWS.sub(r"\1 …", _QUOTED.sub("…", text))
    return " ".join(text.split())


def code_of(code: str | None, error: str | None) -> str | None:
    if code and _CODE.fullmatch(code):
        return code
    return found[1] if (found := _CODE_IN_TEXT.search(error or "")) else None


@lru_cache(maxsize=256)
def diagnose(code: str | None, error: str | None) -> tuple[str | None, str, str]:
    """The reason as one word, the cause and the advice."""
    said = ": ".join(part for part in (code, error) if part).rstrip(". ")
    if not said:
        return None, "No error text was reported.", _UNKNOWN_ADVICE
    named, words = code_of(code, error), ", ".join(dict.fromkeys(_KNOWN_WORDS.findall(said.lower())))
    facts = [f"The error's code is {named}."] if named else []
    facts += [f"Its text mentions: {words}."] if words else []
    for reason, pattern, cause, advice in _DIAGNOSES:
        if pattern.search(said.lower()):
            return reason, " ".join([cause, *facts]), advice
    return None, " ".join(facts) or "The error is of no known kind.", _UNKNOWN_ADVICE
