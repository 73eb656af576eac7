"""How much of a table a check reads."""

from enum import IntEnum


class Depth(IntEnum):
    """Each takes in those before it."""

    LIGHT = 1  # Freshness and schema.
    RECENT = 2  # The rows above what the last full comparison proved.
    FULL = 3
    VALUES = 4
