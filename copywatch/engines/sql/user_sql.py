"""The user's own SQL, a `where` or a `query`, made safe to put inside brackets in ours."""

from checks.findings import Unreadable


def enclosed(sql: str | None, dialect: str) -> str | None:
    """The text without a closing semicolon. It cannot end our statement, or start another."""
    if not sql:
        return None
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import TokenError

    try:
        tokens = tokenize(sql, dialect=dialect)
    except TokenError:
        raise refused("has a quote or comment that is never closed") from None
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        sql = sql[: tokens.pop().start]
    if not tokens:
        raise refused("is empty")
    depth = 0
    for token in tokens:
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if token.token_type is TokenType.SEMICOLON:
            raise refused("holds more than one statement")
        if depth < 0:
            break
    if depth:
        raise refused("has brackets that do not match")
    return sql[tokens[0].end + 1 :] if tokens[0].token_type is TokenType.WHERE else sql


def derived_table(query: str, dialect: str) -> str:
    return f"({enclosed(query, dialect)}\n) AS cw_query"


def refused(fault: str) -> Unreadable:
    return Unreadable(
        f"The table's `where` or `query` {fault}.", "Give one condition in `where`, or one SELECT in `query`."
    )
