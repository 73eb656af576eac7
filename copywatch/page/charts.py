"""Charts as geometry. Positions are percentages of the plot, so text keeps its size at any width."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from math import ceil, floor, log10
from statistics import median

from checks.findings import Finding
from checks.performance.baseline import Band
from checks.performance.volume import Point
from checks.wording import counted, duration, moment
from copywatch.reports.plain import KEYS_NAMED, clipped, zone_of

RUNS_DRAWN = 100
_BARS = 64
_LEAST_SLOTS = 6  # Or a lone bar would fill the plot.
_HEADROOM = 4  # A first load must not flatten every other run.

Spelling = Callable[[float], str]


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    text: str  # All that the picture says, for those who cannot see it.
    ticks: tuple[tuple[float, str], ...]  # (y, label)
    ends: tuple[str, str]  # Under the x axis.
    bars: tuple[tuple[float, float, float], ...] = ()  # (x, width, y)
    line: str = ""
    band: str = ""
    marks: tuple[tuple[float, float, str], ...] = ()  # (x, y, shape)


def run_charts(points: Sequence[Point], failures: Sequence[datetime] = ()) -> Iterator[Chart]:
    """`points` are the runs that succeeded, and `failures` when the others began."""
    oldest = min(sorted([*(point.at for point in points), *failures])[-RUNS_DRAWN:], default=None)
    points = [point for point in points if oldest and point.at >= oldest]
    failures = [at for at in failures if oldest and at >= oldest]
    rows = [(p.at, p.rows, p.rows_band) for p in points if p.rows is not None]
    seconds = [(p.at, p.seconds, p.seconds_band) for p in points if p.seconds is not None]
    if rows and len(rows) + len(failures) > 1:
        yield _against_band("Rows in each run", rows, failures, _rows, _count_axis)
    if seconds and len(seconds) + len(failures) > 1:
        yield _against_band("Duration of each run", seconds, failures, _time, _time_axis)


def evidence_charts(finding: Finding) -> Iterator[Chart]:
    evidence = finding.evidence
    many = (finding.count or 0) > KEYS_NAMED  # Fewer are all listed, and a chart of them says nothing.
    if many and len(bins := evidence.get("by_watermark", ())) > 1:
        yield _whereabouts(f"watermark{zone_of(finding)}", bins, evidence["watermark_range"][1], finding)
    if many and len(bins := evidence.get("by_key", ())) > 1:
        yield _whereabouts(evidence["key"][0], bins, evidence["key_range"][1][0], finding)
    if sizes := evidence.get("partition_rows"):
        text = f"The largest holds {_rows(max(sizes))}, and the median {_rows(median(sizes))}."
        ends = "lowest range", "highest range"
        yield _bars(f"Rows in each partition of {finding.column}", text, sizes, ends, _count_axis)
    if times := evidence.get("partition_seconds"):
        text = f"The slowest took {_time(max(times))}, and the median {_time(median(times))}."
        yield _bars("Duration of each partition", text, times, ("slowest", "quickest"), _time_axis)


def _whereabouts(column: str, bins: Sequence[tuple[object, int]], last: object, finding: Finding) -> Chart:
    counts = [count for _, count in bins]
    start, most = max(bins, key=lambda pair: pair[1])
    text = f"From {bins[0][0]} to {last}. The tallest bar starts at {start} and holds {_rows(most)}."
    if sum(counts) < (finding.count or 0):
        text += f" The bars show {sum(counts):,} of the {finding.count:,}."
    ends = _short(bins[0][0]), _short(last)
    return _bars(f"Where the rows lie, by {column}", text, counts, ends, _count_axis)


_Axis = Callable[[float], tuple[float, Spelling]]  # From the highest value to the top, and how to label.


def _bars(title: str, text: str, values: Sequence[float], ends: tuple[str, str], axis: _Axis) -> Chart:
    each = ceil(len(values) / _BARS)
    if each > 1:
        text += f" Each bar is the highest of {each}."
    values = [max(values[start : start + each]) for start in range(0, len(values), each)]
    top, label = axis(max(values))
    width = 80 / max(len(values), _LEAST_SLOTS)
    step = (100 - width) / max(len(values) - 1, 1)
    # A bar that is not empty is never too flat to see.
    bars = ((round(i * step, 2), round(width, 2), min(_y(v, top), 98.5)) for i, v in enumerate(values) if v)
    return Chart(title=title, text=text, ticks=_ticks(top, label), ends=ends, bars=tuple(bars))


def _against_band(
    title: str,
    runs: Sequence[tuple[datetime, int, Band | None]],
    failures: Sequence[datetime],
    spelt: Spelling,
    axis: _Axis,
) -> Chart:
    heights = sorted(max(value, band[1] if band else 0) for _, value, band in runs)
    ceiling = _HEADROOM * heights[(len(heights) - 1) * 4 // 5] or heights[-1]
    top, label = axis(max(height for height in heights if height <= ceiling))
    # A failed run takes its place in the order, under the band of the run before it.
    slots: list[tuple[datetime, int | None, Band | None]] = list(runs)
    for at in sorted(failures):
        place = bisect(slots, at, key=lambda slot: slot[0])
        slots.insert(place, (at, None, slots[place - 1][2] if place else None))
    across = [(round((i + 0.5) * (100 / len(slots)), 1), value) for i, (_, value, _) in enumerate(slots)]
    spots = [(x, _y(value, top)) for x, value in across if value is not None]
    crosses = [(x, 100.0, "failed") for x, value in across if value is None]
    outside = [bool(band and not band[0] <= value <= band[1]) for _, value, band in runs]
    shapes = [
        "odd" if odd else "above" if run[1] > top else "" for run, odd in zip(runs, outside, strict=True)
    ]
    shapes[-1] = shapes[-1] or "latest"
    _, latest, band = runs[-1]
    text = f"Latest: {spelt(latest)}"
    text += (
        f"; expected {spelt(band[0]).removesuffix(' rows')} to {spelt(band[1])}."
        if band
        else "; too little history for a band."
    )
    if any(outside):
        text += f" {sum(outside)} of {len(runs)} runs fell outside the band."
    if (highest := max(value for _, value, _ in runs)) > top:
        text += f" The highest, {spelt(highest)}, is off the scale."
    if failures:
        text += f" {counted(len(failures), 'run')} failed, last at {moment(max(failures))}."
    return Chart(
        title=title,
        text=text,
        ticks=_ticks(top, label),
        ends=(_when(slots[0][0]), _when(slots[-1][0])),
        line="M" + " ".join(f"{x:g},{y:g}" for x, y in spots),
        band=_band([band for _, _, band in slots], top),
        marks=(*((*spot, shape) for spot, shape in zip(spots, shapes, strict=True) if shape), *crosses),
    )


def _band(bands: Sequence[Band | None], top: float) -> str:
    """A stepped outline for each stretch of runs that had a band."""
    step, outlines = 100 / len(bands), []
    for _, stretch in groupby(enumerate(bands), lambda pair: pair[1] is None):
        if known := [(i, band) for i, band in stretch if band]:
            over = "".join(f"V{_y(band[1], top):g}H{(i + 1) * step:.1f}" for i, band in known)
            under = "".join(f"V{_y(band[0], top):g}H{i * step:.1f}" for i, band in reversed(known))
            outlines.append(f"M{known[0][0] * step:.1f},{_y(known[0][1][0], top):g}{over}{under}Z")
    return "".join(outlines)


def _y(value: float, top: float) -> float:
    return round(100 - 100 * min(value / top, 1), 1)


def _ticks(top: float, label: Spelling) -> tuple[tuple[float, str], ...]:
    return (0, label(top)), (50, label(top / 2)), (100, "0")


def _round_top(highest: float) -> float:
    """A round number at or above it, whose half is whole."""
    scale = 10.0 ** floor(log10(max(highest, 1)))
    tops: Iterator[int] = (round(scale * factor) for factor in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10))
    return next(top for top in tops if top >= highest and top % 2 == 0)


def _count_axis(highest: float) -> tuple[float, Spelling]:
    def label(count: float) -> str:
        size, suffix = next(u for u in ((1e9, "bn"), (1e6, "M"), (1e3, "k"), (1, "")) if count >= u[0])
        return f"{count / size:g}{suffix}"

    return _round_top(highest), label


def _time_axis(highest: float) -> tuple[float, Spelling]:
    size, unit = (3600, "h") if highest > 7200 else (60, "min") if highest > 120 else (1, "s")
    return size * _round_top(highest / size), lambda seconds: f"{seconds / size:g} {unit}"


def _rows(count: float) -> str:
    return counted(round(count))


def _time(seconds: float) -> str:
    return duration(timedelta(seconds=seconds))


def _when(at: datetime) -> str:
    return moment(at).removesuffix(" UTC")


def _short(value: object) -> str:
    """A time to the minute: the text under the chart has all of it."""
    return value[:16].replace("T", " ") if isinstance(value, str) else clipped(str(value), 20)
