"""SQL that reads text in a notation. It gives NULL for any other text, and never fails."""

from collections.abc import Callable

from checks.notation import TIME_PARTS, Notation, Style

_HEX = ("09", "AF")
_NO_SECONDS = "':00'"
_BASE64 = ("AZ", "az", "09", "++", "//")

Sql = Callable[[str], str]


def as_iso(notation: Notation, text: str) -> str:
    """The time's parts in the order of ISO 8601. The caller tries whether that is a time."""
    pattern = notation.pattern
    if not pattern:
        return text
    pieces = []
    for lead, part in zip(
        ("", "-", "-", " ", ":", ":", "."), (*TIME_PARTS, "f" * pattern.count("f")), strict=True
    ):
        if part and part in pattern:
            pieces += [f"'{lead}'", f"SUBSTRING({text}, {pattern.index(part) + 1}, {len(part)})"]
    return f"CONCAT({', '.join(pieces[1:] + [_NO_SECONDS] * pattern.endswith('mm'))})"


def as_number(notation: Notation, text: str, length: Sql, bigint: Sql, string: Sql) -> str:
    """For hex, base64 and codes. The functions give the engine's text length, cast and literal."""

    def digit(of: str, at: int, ranges: tuple[str, ...]) -> str:
        code, value, cases = f"ASCII(SUBSTRING({of}, {at + 1}, 1))", 0, []
        for low, high in (map(ord, ends) for ends in ranges):
            cases.append(f"WHEN {code} BETWEEN {low} AND {high} THEN {code} + {value} - {low}")
            value += high - low + 1
        return f"(CASE {' '.join(cases)} END)"

    if notation.style is Style.HEX:
        bare = f"REPLACE(REPLACE(UPPER({text}), '0X', ''), {string(chr(92) + 'X')}, '')"
        padded = f"RIGHT(CONCAT('{'0' * 16}', {bare}), 16)"
        terms = [(digit(padded, at, _HEX), 16 ** (15 - at)) for at in range(16)]
        terms[0] = f"(({terms[0][0]} + 8) % 16 - 8)", terms[0][1]  # The first bit is the sign.
        fits = f"{length(bare)} BETWEEN 1 AND 16"
    elif notation.style is Style.BASE64:
        terms = [(digit(text, at, _BASE64), 2 ** (58 - 6 * at)) for at in range(10)]
        terms[0] = f"(({terms[0][0]} + 32) % 64 - 32)", terms[0][1]
        terms.append((f"FLOOR({digit(text, 10, _BASE64)} / 4)", 1))
        fits = f"{length(text)} = 12"
    else:
        terms = [(digit(text, at, (its[0] + its[-1],)), weight) for at, its, weight in notation.places()]
        fits = f"{length(text)} = {len(notation.prefix + notation.pattern)}"
        if notation.prefix:
            fits += f" AND SUBSTRING({text}, 1, {len(notation.prefix)}) = {string(notation.prefix)}"
    total = " + ".join(f"{bigint(term)} * {bigint(str(weight))}" for term, weight in terms)
    return f"CASE WHEN {fits} THEN {total} END"
