"""The user's own query, as T-SQL lets it stand inside ours."""

import re
from typing import TYPE_CHECKING

from copywatch.engines.sql.user_sql import enclosed, refused

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token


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
            raise refused("has a WITH clause that cannot be read")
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
