"""The types that a definition declares, in the one type model."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from checks.columns import DAY, SECOND, ColumnType, Family
from checks.definitions.model import ColumnMapping, Copy, DeclaredColumn, System
from checks.type_fit import Fit, type_fit
from checks.type_names import DOUBLE, SINGLE, Meaning, clock, decimal, integer, plain, sized, type_parser

# Fabric's interim types. They stand in for engines that have no reader.
_INTERIM: dict[str, Meaning] = {
    "boolean": plain(Family.BOOLEAN),
    "byte": integer(8, unsigned=True),
    **{f"int{bits}": integer(bits) for bits in (16, 32, 64)},
    "single": SINGLE,
    "double": DOUBLE,
    "decimal": decimal(18, 0),
    "string": sized(Family.TEXT),
    "guid": plain(Family.GUID),
    "date": plain(Family.DATE, unit=DAY),
    "datetime": clock(Family.TIMESTAMP, 7),
    "datetimeoffset": clock(Family.TIMESTAMP, 7, zoned=True, keeps_offset=True),
}
_parse_interim = type_parser(_INTERIM)


@dataclass(frozen=True)
class Narrowing:
    source: ColumnType
    destination: ColumnType
    loss: str
    certain: bool  # False where a faithful copy can look the same.


def declared_type(system: System, column: DeclaredColumn) -> ColumnType | None:
    """None where the definition does not say enough."""
    if (column.physical or "").lower() == "date" and system.kind.lower().endswith("oracle"):
        return _parse_interim("datetime(0)")  # Oracle's DATE has a time too.
    if (
        system.traits
        and column.physical
        and system.traits.parse_type(column.physical).family is not Family.OTHER
    ):
        return _sized(system.traits.parse_type, column.physical, column)
    if column.physical == "date":
        return _parse_interim("date")
    return _sized(_parse_interim, column.interim, column) if column.interim in _INTERIM else None


def _sized(parse_type: Callable[[str], ColumnType], name: str, column: DeclaredColumn) -> ColumnType | None:
    bare = parse_type(name)
    size: object = None
    if "(" in name:
        return bare
    if bare.family is Family.DECIMAL and name.lower() in ("decimal", "numeric", "number"):
        if column.precision is None:
            # Some engines have a decimal without a size. Elsewhere the export just leaves it out.
            return bare if bare.precision is None else None
        size = f"{column.precision},{column.scale or 0}"
    elif bare.family in (Family.TEXT, Family.BINARY):
        size = "max" if column.length == -1 else column.length
    elif bare.family in (Family.TIME, Family.TIMESTAMP) and not bare.uneven and bare.unit <= SECOND:
        # Exports give the fractional digits as the precision. A catalogue gives them as the scale.
        size = next((n for n in (column.precision, column.scale) if n is not None and 0 <= n <= 9), None)
    return bare if size is None else parse_type(f"{name}({size})")


def narrowing(copy: Copy, mapping: ColumnMapping) -> Narrowing | None:
    source = declared_type(copy.source.system, mapping.source)
    destination = declared_type(copy.destination.system, mapping.destination)
    if not source or not destination:
        return None
    is_text = source.family is Family.TEXT
    if is_text and destination.family is not Family.TEXT and not copy.source.table:
        return None  # A file has only text. Giving it types is what its mapping is for.
    # A definition names no collation, and a Warehouse's varchar is UTF-8.
    fit = type_fit(replace(source, code_page=False), replace(destination, code_page=False))
    if fit.fit is Fit.FITS:
        return None
    doubtful = is_text and _length_is_untold(copy.source.system, mapping.source, fit.fit)
    return Narrowing(source, destination, fit.why, certain=not fit.minor and not doubtful)


def _length_is_untold(system: System, column: DeclaredColumn, fit: Fit) -> bool:
    """Exports leave out some lengths. Where an engine has none, Fabric maps its text to varchar(8000)."""
    if system.traits and not system.traits.text_has_length:
        return fit is Fit.LOSSY
    return column.length is None and column.physical not in ("text", "ntext")
