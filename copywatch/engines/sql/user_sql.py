"""The user's own SQL, a `where` or a `query`, made safe to put inside brackets in ours."""

import re
from typing import TYPE_CHECKING

from checks.findings import Unreadable

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token


def enclosed(sql: str | None, dialect: str) -> str | None:
    """The text without a closing semicolon. It cannot end our statement, or start another."""
    if not sql:
        return None
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import TokenError

    try:
        tokens = tokenize(sql, dialect=dialect)
    except TokenError:
        raise _refused("has a quote or comment that is never closed") from None
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        sql = sql[: tokens.pop().start]
    if not tokens:
        raise _refused("is empty")
    depth = 0
    for token in tokens:
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if token.token_type is TokenType.SEMICOLON:
            raise _refused("holds more than one statement")
        if depth < 0:
            break
    if depth:
        raise _refused("has brackets that do not match")
    return sql[tokens[0].end + 1 :] if tokens[0].token_type is TokenType.WHERE else sql


def derived_table(query: str, dialect: str) -> str:
    return f"({enclosed(query, dialect)}\n) AS cw_query"


def tsql_derived_table(query: str) -> tuple[str, str]:
    """The query's WITH clause, and the rest as a table. T-SQL allows no WITH or bare ORDER BY in brackets."""
    sql = str(enclosed(query.lstrip().removeprefix(";"), "tsql"))
    outer = _outside_brackets(sql)
    words = [sql[token.start : token.end + 1].upper().split()[0] for token in outer]
    first = 0
    if words[0] == "WITH":
        # Only `name (columns) AS (…)` may stay outside our brackets, where a statement could stand.
        shape = "".join({"(": "(", ")": ")", ",": ",", "AS": "a"}.get(word, "n") for word in words)
        clause = re.match(r"n(n(\(\))?a\(\),)*n(\(\))?a\(\)(?=.)", shape)
        if not clause:
            raise _refused("has a WITH clause that cannot be read")
        first = clause.end()
    needless = {"OPTION"} if {"TOP", "OFFSET"} & set(words) else {"OPTION", "ORDER"}
    end = next((token.start for token, word in zip(outer, words, strict=True) if word in needless), None)
    start = outer[first].start
    return sql[:start], f"({sql[start:end]}\n) AS cw_query"


def _outside_brackets(sql: str) -> list["Token"]:
    """The tokens at the top level, with the outermost brackets themselves."""
    from sqlglot import TokenType, tokenize

    outer, depth = [], 0
    for token in tokenize(sql, dialect="tsql"):
        depth -= token.token_type is TokenType.R_PAREN
        if depth == 0:
            outer.append(token)
        depth += token.token_type is TokenType.L_PAREN
    return outer


def _refused(fault: str) -> Unreadable:
    return Unreadable(
        f"The table's `where` or `query` {fault}.", "Give one condition in `where`, or one SELECT in `query`."
    )
