"""The small values of the config, as people type them."""

import re
from contextlib import suppress
from datetime import time, timedelta
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
)

from checks.columns import find_name
from checks.wording import suggestion


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
    )


class Remote(Model):
    # A section that says how to reach something. A variable that it lacks stops only what needs it.

    _unset: str | None = None

    @property
    def unset(self) -> str | None:
        """The mistake, with its place. The section then holds stand-ins, and must not be used."""
        return self._unset

    def mark_unset(self, mistake: str) -> None:
        self._unset = self._unset or mistake


_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_LONGEST = timedelta(days=3660)
_AMOUNT = r"(\d{1,6}(?:\.\d+)?)\s*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"


def parse_duration(text: Any) -> timedelta:
    if isinstance(text, timedelta):
        return text
    typed = str(text).strip().lower()
    if not re.fullmatch(rf"(?:{_AMOUNT}\s*)+", typed):
        raise ValueError(f"'{text}' is not a duration. Give a unit, as in 90s, 15m, 4h, 1h30m or 2d.")
    seconds = sum(float(n) * _SECONDS[unit[0]] for n, unit in re.findall(_AMOUNT, typed))
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"The duration is over the limit of {_LONGEST.days}d.")
    return timedelta(seconds=seconds)


def _positive(span: timedelta) -> timedelta:
    if not span:
        raise ValueError("The duration must be longer than zero.")
    return span


def _share(text: Any) -> float:
    match = re.fullmatch(r"(\d{1,3}(?:\.\d{1,12})?)\s*%", str(text).strip())
    if not match or not 0 < float(match[1]) <= 100:
        raise ValueError(f"'{text}' is not a share. Give a percentage above 0% and up to 100%, as in 2%.")
    return float(match[1]) / 100


def _hours(text: Any) -> tuple[time, time]:
    clock = r"([01]?\d|2[0-4])(?::([0-5]\d))?"
    match = re.fullmatch(rf"\s*{clock}\s*(?:-|\u2013|to)\s*{clock}\s*", str(text))
    if not match:
        raise ValueError(f"'{text}' is not a range of hours. Write it as 08:00-18:00.")
    numbers = [int(part or 0) for part in match.groups()]
    return time(numbers[0] % 24, numbers[1]), time(numbers[2] % 24, numbers[3])


@cache
def _timezone(name: str) -> str:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name).key  # Listing every zone is slow, so it is left for other spellings.

    from tzlocal.windows_tz import win_tz

    known = {zone: zone for zone in available_timezones()} | win_tz
    found = find_name(name, known)
    if found is None:
        raise ValueError(f"'{name}' is not a time zone. {suggestion(name, known)}")
    return known[found]


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)


def web_address(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
    except ValueError:  # Its message would quote the URL, which may be a secret.
        raise ValueError("This is not a URL.") from None
    on_loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not parts.hostname or parts.scheme not in (("https", "http") if on_loopback else ("https",)):
        raise ValueError("The URL must start with https:// (http:// only on this machine's loopback).")
    return url.strip()


def listed(value: Any) -> Any:
    """One item needs no brackets."""
    return [value] if isinstance(value, str | dict) else value


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


_AS_TEXT = WithJsonSchema({"type": "string"})

Name = Annotated[str, Field(min_length=1, max_length=256)]
Span = Annotated[timedelta, BeforeValidator(parse_duration), _AS_TEXT]
Duration = Annotated[Span, AfterValidator(_positive)]
Share = Annotated[float, BeforeValidator(_share), _AS_TEXT]
Hours = Annotated[tuple[time, time], BeforeValidator(_hours), _AS_TEXT]
Timezone = Annotated[str, AfterValidator(lambda name: _timezone(name))]
LocalPath = Annotated[Path, AfterValidator(beside_config)]
Url = Annotated[str, AfterValidator(web_address)]
SecretUrl = Annotated[SecretStr, AfterValidator(lambda url: SecretStr(web_address(url.get_secret_value())))]
