"""When things happen: the `schedule` and `digest` sections."""

import re
from datetime import time, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from copywatch.config.values import Duration, Model, Timezone


class ScheduleConfig(Model):
    """How often the Function app checks. A plain `copywatch check` always checks everything."""

    runs: Duration = timedelta(minutes=5)
    freshness: Duration | None = None
    """Also check freshness and schema this often. Default: after runs, and when a contract could break."""
    reconciliation: Duration = timedelta(days=1)
    recent: Duration | None = None
    """Also compare the newest rows this often. Default: only after runs."""
    recheck: Duration = timedelta(hours=1)
    """Reconcile a table this often while its incident is failing or unknown."""


def _clock(text: Any) -> time:
    typed = str(text).strip().lower()
    if match := re.fullmatch(r"([01]?\d|2[0-3])(?::([0-5]\d)(?::00)?)?", typed):
        return time(int(match[1]), int(match[2] or 0))
    raise ValueError(f"'{text}' is not a time of day. Write it on the 24-hour clock, as 08:00.")


class DigestConfig(Model):
    at: Annotated[time, BeforeValidator(_clock), WithJsonSchema({"type": "string"})] = time(8)
    """The time of day from which the digest is due. Default: 08:00."""
    timezone: Timezone = "UTC"


def _switched(value: Any) -> Any:
    if not isinstance(value, str | bool):
        return value
    word = str(value).strip().lower()
    if word in ("off", "false", "no"):
        return None
    if word in ("on", "true", "yes"):
        return {}
    raise ValueError(f"'{value}' is not a digest setting. Write `off`, or {{at: 08:00, timezone: UTC}}.")


Digest = Annotated[DigestConfig | None, BeforeValidator(_switched)]
