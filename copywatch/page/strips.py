"""A table's days as a strip. Each standing has a shape of its own, so that none depends on colour."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from markupsafe import Markup

from checks.wording import counted
from copywatch.base.standing import Standing
from copywatch.reports.plain import first_few
from copywatch.status.history import Day, Period

WORDS = {
    Standing.WHOLE: "whole",
    Standing.WAITING: "waiting for rows",
    Standing.ACCEPTED: "whole but for accepted rows",
    Standing.COUNTED: "counted only",
    Standing.UNKNOWN: "not known",
    Standing.LOST: "not whole",
}
# The middles of a day's strokes, from the top of a strip 12 high. The style gives their thickness.
LEVELS = {
    Standing.WHOLE: (9.5,),
    Standing.WAITING: (7.7, 11.3),
    Standing.ACCEPTED: (2, 10),
    Standing.COUNTED: (6,),
    Standing.UNKNOWN: (11.5,),
    Standing.LOST: (6,),
}
_DAYS_APART = 62  # In a longer strip, gaps between days would be under a pixel.
_PIXELS = 120


@dataclass(frozen=True)
class Strip:
    svg: Markup
    text: str  # All that the picture says.
    has_loss: bool


@lru_cache(maxsize=256)  # Most tables of an estate have had the same days.
def strip(standings: tuple[Standing, ...], period: Period) -> Strip:
    strokes: dict[Standing, list[str]] = defaultdict(list)
    losses, start, days = [], 0, len(standings)
    for standing, stretch in groupby(standings):
        length = len(list(stretch))
        left, width = start, length
        if standing is Standing.LOST:
            ends = period.names[start], period.names[start + length - 1]
            losses.append(" to ".join(dict.fromkeys(ends)))
            width = max(length, days // _PIXELS)  # One bad day in a year must still show.
            left = min(start, days - width)
        strokes[standing] += [f"M{left} {level}h{width}" for level in LEVELS[standing]]
        start += length
    counts = Counter(standings)
    text = ", ".join(f"{counted(counts[each], 'day')} {WORDS[each]}" for each in WORDS if each in counts)
    if losses:
        text += f": {first_few(losses[::-1], 5)}"
    # The worst is drawn last. Nothing here is a user's text.
    paths = (f'<path class="day-{each}" d="{"".join(strokes[each])}"/>' for each in WORDS if each in strokes)
    svg = (
        f'<svg class="strip{" dense" * (days > _DAYS_APART)}" viewBox="0 0 {days} 12" '
        f'preserveAspectRatio="none" role="img" aria-label="{text}.">{"".join(paths)}</svg>'
    )
    return Strip(Markup(svg), f"{text}.", bool(losses))


def stretches(days: Iterable[Day]) -> list[tuple[bool, list[Day]]]:
    """Days in a row of which something is known, or nothing."""

    def is_known(day: Day) -> bool:
        return day.standing is not Standing.UNKNOWN or bool(day.met_seconds or day.broken_seconds or day.rows)

    return [(known, list(some)) for known, some in groupby(days, is_known)]
