"""The test for a value that a narrower type cannot hold."""

from checks.columns import Family
from checks.tables import Beyond, Field, Form
from copywatch.engines.sql.dialect import Dialect


def beyond(dialect: Dialect, condition: Beyond) -> str:
    column, limits = condition.column, condition.limits
    name, family = dialect.quote(column.name), column.type.family
    # Engines drop the spaces that do not fit without complaint.
    text = dialect.value(Field(column, Form.TEXT, trimmed=True))
    tests = [f"{name} IS NULL"] if limits.not_null else []
    if limits.length is not None and family in (Family.BINARY, Family.ROWVERSION):
        tests.append(f"{dialect.length(dialect.value(Field(column, Form.BINARY)))} > {2 * limits.length}")
    elif limits.length is not None:
        tests.append(f"{dialect.length(text, limits.in_bytes)} > {limits.length}")
    elif limits.guid:
        tests.append(_is_no_guid(dialect, text))
    elif family in (Family.DATE, Family.TIMESTAMP) and limits.too_low is not None:
        tests.append(dialect.compare(Field(column, Form.INSTANT), "<=", limits.too_low))
    else:
        number = name
        if family is Family.TEXT and limits.scale is not None:
            number = dialect.number_in(text)
            tests.append(f"({name} IS NOT NULL AND {number} IS NULL)")
        elif column.type.name == "money":
            number = f"CAST({name} AS DECIMAL(38, 4))"
        bounds = (("<=", limits.too_low), (">=", limits.too_high))
        tests += (f"{number} {sign} {bound}" for sign, bound in bounds if bound is not None)
        if limits.scale is not None:
            cut = f"FLOOR({number})" if family is Family.FLOAT else dialect.cut(number, limits.scale)
            tests.append(f"{number} <> {cut}")
        if limits.too_high is not None and family in (Family.DECIMAL, Family.FLOAT):
            # NaN sorts above every number, yet PostgreSQL keeps it in a numeric of any size.
            return f"(({' OR '.join(tests)}) AND COALESCE(LOWER({dialect.as_text(name)}), '') <> 'nan')"
    return f"({' OR '.join(tests)})"


def _is_no_guid(dialect: Dialect, text: str) -> str:
    """SQL Server has no regular expressions, and its cast takes fewer spellings than a copy does."""
    digits = _removing("{}()- ", f"LOWER({text})")
    return f"{dialect.length(digits)} <> 32 OR {dialect.length(_removing('0123456789abcdef', digits))} > 0"


def _removing(characters: str, text: str) -> str:
    for character in characters:
        text = f"REPLACE({text}, '{character}', '')"
    return text
