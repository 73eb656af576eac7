"""Checks T-SQL with Microsoft's parser, and turns it into DuckDB's SQL.

sqlglot does the turning. The shims here are for what it lacks, and for the ways in which SQL Server is
stricter or loses more than DuckDB, so that a careless statement fails in the tests too.
"""

import os
import re
from functools import cache

from sqlglot import exp, parse_one
from tzlocal.windows_tz import win_tz

from tests.support.needs import DOTNET_ENV, SCRIPTDOM, need

Type = exp.DataType.Type

MACROS = r"""
CREATE MACRO to_bigint(x BLOB) AS CAST(CAST(unhex(right(repeat('0', 16) || hex(x), 16)) AS BIT) AS BIGINT),
  (x) AS CAST(x AS BIGINT);
CREATE MACRO to_binary(x DOUBLE) AS CAST(CAST(x AS BIT) AS BLOB), (x BLOB) AS x, (x VARCHAR) AS encode(x);
CREATE MACRO to_text(x UUID) AS upper(CAST(x AS VARCHAR)), (x BOOLEAN) AS CAST(CAST(x AS INT) AS VARCHAR),
  (x) AS if(typeof(x) LIKE 'DECIMAL%', regexp_replace(x::VARCHAR, '^(-?)\.', '\10.'), x::VARCHAR);
CREATE MACRO to_code_page(x) AS regexp_replace(x, '[^\x00-\x7f]', '?', 'g');
CREATE MACRO to_datetime(x) AS date_trunc('second', x::TIMESTAMP)
  + to_microseconds(round(round(microsecond(x::TIMESTAMP) % 1000000 * 0.0003) / 0.0003)::BIGINT);
CREATE MACRO to_whole_milliseconds(x) AS date_trunc('millisecond', x + INTERVAL 500 MICROSECOND);
CREATE MACRO shortest(x) AS upper(regexp_replace(CAST(x AS VARCHAR), '\.0$', ''));
CREATE MACRO datalength(x BLOB) AS octet_length(x), (x) AS strlen(x);
CREATE MACRO low_bytes(x, size) AS unhex(right('000000' || hex(x::BIGINT), 2 * size));
CREATE MACRO utf16(x) AS flatten([if(c < 65536, [c], [55232 + c // 1024, 56320 + c % 1024])
  FOR c IN [unicode(letter) FOR letter IN regexp_extract_all(x, '(?s).')]]);
CREATE MACRO in_zone(x, zone) AS timezone(zone, x);
CREATE MACRO switchoffset(x, utc) AS x;
"""


@cache
def _parser():
    need(SCRIPTDOM.exists(), "ScriptDom")
    os.environ.update(DOTNET_ENV)
    import pythonnet

    pythonnet.load("coreclr")
    import clr

    clr.AddReference(str(SCRIPTDOM))
    from Microsoft.SqlServer.TransactSql.ScriptDom import TSql130Parser
    from System.IO import StringReader

    return lambda sql: TSql130Parser(True).Parse(StringReader(sql), None)


def parse(sql):
    """The kinds of the statements, and the syntax errors, as SQL Server 2016 sees them."""
    script, errors = _parser()(sql)
    batches = [] if errors.Count else script.Batches
    kinds = [statement.GetType().Name for batch in batches for statement in batch.Statements]
    return kinds, [error.Message for error in errors]


def continued(sql):
    """SQL Server drops a backslash and the line break after it."""
    return re.sub(r"\\\r?\n", "", sql)


def to_duckdb(sql, masked=()):
    """A number that is made of a `masked` column reads as 0."""
    tree = parse_one(sql, "tsql")
    assert not any(each.find(exp.Select) for each in tree.find_all(exp.AggFunc)), "Error 130."
    for select in reversed(list(tree.find_all(exp.Select))):
        for made in select.expressions:
            if not isinstance(made.unalias(), exp.Column) and any(
                c.name in masked for c in made.find_all(exp.Column)
            ):
                made.unalias().replace(exp.Literal.number(0))
        _by_units(select)
    for node in reversed(list(tree.dfs())):
        shim = _SHIMS.get(type(node))
        if shim and (changed := shim(node)) is not node:
            node.replace(changed)
    return tree.sql("duckdb")


def _call(name, *arguments):
    return exp.Anonymous(this=name, expressions=list(arguments))


def _by_units(select):
    """What encodes text on SQL Server 2016: a row for each UTF-16 unit, and FOR XML to join the rows."""
    top = select.args.get("limit")
    if top and (length := top.find(exp.Anonymous)) and length.name.upper() == "DATALENGTH":
        length.replace(_call("len", _call("utf16", *length.expressions)) * 2)
        rows = _call("unnest", _call("generate_series", exp.Literal.number(1), top.expression))
        select.replace(exp.select(rows.as_(select.expressions[0].alias)))
    elif select.args.pop("for_", None):
        order = select.args.pop("order")
        order.set("this", select.expressions[0])
        select.set("expressions", [_call("array_to_string", _call("list", order), exp.Literal.string(""))])


def _like(node):
    if isinstance(node.expression, exp.Concat) and node.expression.expressions[0].name == "%[^":
        return _call("regexp_matches", node.this, exp.Literal.string(r"[^\x00-\x7f]"))
    if node.expression.name == "%[^ -~]%":
        return _call("regexp_matches", node.this, exp.Literal.string("[^ -~]"))
    return node


def _unicode(node):
    if not isinstance(part := node.this, exp.Substring):
        return node
    return _call("list_extract", _call("utf16", part.this), part.args["start"])


def _convert(node):
    if node.text("style") != "2":
        return node
    return _call("unhex" if node.this.this is Type.VARBINARY else "hex", node.expression)


def _cast(node):
    value, to = node.this, node.to
    size = to.expressions[0].name if to.expressions else None
    if to.this is Type.BIGINT and not value.is_number and not value.find(exp.AggFunc):
        return _call("to_bigint", value)
    if to.this is Type.BINARY and size in ("1", "2", "3"):
        return _call("low_bytes", value, exp.Literal.number(size))
    if (
        to.this is Type.VARCHAR
        and isinstance(value, exp.Case)
        and value.args["ifs"][0].args["true"].name == "unhex"
    ):
        return _call("decode", value)  # Bytes stay as they are.
    if to.this in (Type.BINARY, Type.VARBINARY):
        return _call("to_binary", value)
    if to.this in (Type.VARCHAR, Type.NVARCHAR):
        text = _call("to_text", value)
        if to.this is Type.VARCHAR and not value.meta.get("utf8"):
            text = _call("to_code_page", text)
        return text if size == "MAX" else _call("left", text, exp.Literal.number(size or 30))
    if to.this is Type.DATETIME:
        return _call("to_datetime", value)
    if to.this is Type.DATETIME2:
        cast = exp.Cast(
            this=value, to=exp.DataType.build("TIMESTAMP_NS" if size == "7" else "TIMESTAMP", "duckdb")
        )
        return _call("to_whole_milliseconds", cast) if size == "3" else cast
    return node


def _arithmetic(node):
    for side in (node.left, node.right):
        assert not (side.is_int and abs(side.to_py()) >= 2**31), f"{side} is numeric, not bigint"
    if isinstance(node, exp.Add) and (node.left.is_string or isinstance(node.left, exp.DPipe)):
        return exp.DPipe(this=node.left, expression=node.right)
    return exp.IntDiv(this=node.left, expression=node.right) if isinstance(node, exp.Div) else node


def _in(node):
    """Text compares as if padded with spaces."""
    if isinstance(node.this, exp.Column) and node.expressions and node.expressions[0].is_string:
        node.set("this", _call("rtrim", exp.cast(node.this, "text")))
        node.set("expressions", [_call("rtrim", each) for each in node.expressions])
    return node


def _substring(node):
    if isinstance(node.parent, exp.Unicode):
        return node
    start, length = (int(node.args[name].name) for name in ("start", "length"))
    return _call("array_slice", node.this, *map(exp.Literal.number, (start, start + length - 1)))


def _collate(node):
    node.this.meta["utf8"] = node.expression.name.endswith("_UTF8")
    return node.this


def _date_diff(node):
    """Every difference that the reader takes is from 1970, or from midnight."""
    scale = {"microsecond": 1, "nanosecond": 1000}[node.text("unit").lower()]
    end = node.this.this if isinstance(node.this, exp.TimeStrToTime) else node.this
    return exp.paren(_call("epoch_us", end) * scale)


def _at_time_zone(node):
    return _call("in_zone", node.this, exp.Literal.string(win_tz[node.args["zone"].name]))


def _function(node):
    if node.name.upper() == "SWITCHOFFSET":
        assert node.expressions[0].name != "to_whole_milliseconds", "A cast to datetime2 drops the offset."
    return node


def _literal(node):
    return (
        exp.Literal.string(continued(node.this)) if node.is_string or isinstance(node, exp.National) else node
    )


_SHIMS = {
    exp.Cast: _cast,
    exp.In: _in,
    exp.Anonymous: _function,
    exp.Collate: _collate,
    exp.DateDiff: _date_diff,
    exp.AtTimeZone: _at_time_zone,
    exp.Literal: _literal,
    exp.National: _literal,
    exp.MD5: lambda node: _call("unhex", _call("md5", node.this)),
    exp.Substring: _substring,
    exp.Convert: _convert,
    exp.Like: _like,
    exp.Unicode: _unicode,
    exp.NumberToStr: lambda node: _call("shortest", node.this),
    exp.Extract: lambda node: _call("nanosecond", node.expression) if node.name == "nanosecond" else node,
    exp.Round: lambda n: _call("trunc", n.this, n.args["decimals"]) if n.args.get("truncate") else n,
    exp.CurrentSchema: lambda _: exp.Literal.string("dbo"),
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod), _arithmetic),
}
