"""How each table will be compared, and what would make that stronger."""

from collections.abc import Iterator, Sequence

from checks.definitions.model import Copy
from checks.jobs import Write
from copywatch.exports.tables import is_copied

_NAME_A_KEY = "Name a unique `key` where there is none, to tell a changed row from a lost one."
_NAME_A_WATERMARK = "A `watermark` that the job copies would prove a loss sooner."
_MAP_THE_WATERMARK = "Add the watermark to the job's mapping, to prove a loss sooner."
_GIVE_A_SOURCE = "Give it a `source` that holds the same rows, such as a view."


def comparison_lines(copies: Sequence[Copy]) -> Iterator[str]:
    """A line for each table. Advice comes once, after the tables that it is for."""
    advised: dict[tuple[str, ...], list[str]] = {}
    for copy in copies:
        way, *advice = _comparison(copy)
        advised.setdefault(tuple(advice), []).append(f"{copy.name}: {way}.")
    for stronger, lines in advised.items():
        yield from lines
        yield from (f"  Stronger: {each}" for each in stronger)


def _comparison(copy: Copy) -> list[str]:
    if copy.source.obstacle:
        return ["not compared", _GIVE_A_SOURCE]
    if ("format", "binary") in copy.source.file_options:
        return ["compared by files, on their paths and sizes"]
    advice = [_NAME_A_KEY]
    if copy.keys and all(is_copied(copy, name) for name in copy.keys):
        way, advice = f"by key ({', '.join(copy.keys)})", []
    elif copy.source.files:
        way = "by whole rows, file by file"
    elif copy.source.query or (copy.source.system.traits and copy.source.system.traits.atomic_runs):
        way = "by whole rows"  # Neither a query nor a lake's table declares a key.
    else:
        way = "by the source's primary key, or else by whole rows"
    if copy.watermark and is_copied(copy, copy.watermark.name):
        return [f"compared {way}, with the watermark {copy.watermark.name}", *advice]
    if copy.watermark:
        advice.append(_MAP_THE_WATERMARK)
    elif copy.incremental and copy.write is not Write.OVERWRITE:
        advice.append(_NAME_A_WATERMARK)
    return [f"compared {way}, without a watermark", *advice]
