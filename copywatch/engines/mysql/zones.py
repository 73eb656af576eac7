"""A zone's offsets as SQL, since few servers have the named zones loaded."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STEP = 5 * 86_400  # No two changes of a zone are closer.
_SECONDS = range(-(2**31), 2**32, _STEP)  # From 1901 to 2106.


def offset_at(seconds: str, zone: str) -> str:
    """The zone's seconds ahead of UTC, at so many seconds since 1970."""
    changes, offsets = _changes(zone)
    if not changes:
        return str(offsets[0])
    place = f"INTERVAL({seconds}, {', '.join(map(str, changes))}) + 1"
    return f"CAST(ELT({place}, {', '.join(map(str, offsets))}) AS SIGNED)"


@cache
def _changes(name: str) -> tuple[list[int], list[int]]:
    zone = ZoneInfo(name)

    def offset(second: int) -> int:
        ahead = (_EPOCH + timedelta(seconds=second)).astimezone(zone).utcoffset()
        return int(ahead.total_seconds()) if ahead else 0

    changes, offsets = [], [offset(_SECONDS[0])]
    for second in _SECONDS:
        if (now := offset(second)) != offsets[-1]:
            before = range(second - _STEP, second + 1)
            changes.append(before[bisect_left(before, True, key=lambda at: offset(at) != offsets[-1])])
            offsets.append(now)
    return changes, offsets
