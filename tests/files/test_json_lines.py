"""JSON Lines, as different programs spell the same rows."""

import pytest

ENCODINGS = ["utf-8", "utf-16"]  # DuckDB reads the first as it stands, and Python the second.
LONG = "1234567890123456789.25"


def line(name='"a"', amount="1.5"):
    return f'{{"id":1,"name":{name},"amount":{amount},"day":"2026-01-02"}}\n'


def check(landing, content, name="a", amount="1.50", others=(), encoding="utf-8", hours=0):
    landing.put("orders/a.jsonl", content.encode(encoding))
    landing.table["source"]["encoding"] = encoding
    landing.arrived(others, [(1, name, amount, "2026-01-02")])
    return landing.check(hours=hours)


@pytest.mark.parametrize(
    ("written", "copied"),
    [
        ('{"k": 1, "é": [1.50, 2]}', '{\n  "k": 1,\n  "é": [1.50, 2]\n}'),
        (f'{{"k":{LONG},"l":{LONG}}}', f'{{"k":{LONG},"l":{LONG}}}'),
        ("1e3", "1000"),
        (f'":{LONG},"', f":{LONG},"),
        (rf'"{{\"k\":{LONG}}}"', f'{{"k":{LONG}}}'),
        (r'"cut \ud83d, whole \ud83d\ude00, \\ud83d"', "cut \ufffd, whole 😀, \\ud83d"),
    ],
)
def test_a_value_that_is_copied_as_text_keeps_its_meaning(landing, written, copied):
    assert check(landing, line(written), copied).counts == {}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(("copied", "counts"), [('{"k": 1.0}', {}), ('{"k":2}', {"values_altered": 1})])
def test_an_object_is_compared_by_its_content(landing, encoding, copied, counts):
    assert check(landing, line('{"k":1}'), copied, encoding=encoding).counts == counts


def test_a_first_object_is_no_change_of_schema(landing):
    check(landing, line())
    assert check(landing, line("[1]"), "[1]", hours=24).counts == {}


def test_a_long_number_with_an_exponent_keeps_its_digits(landing):
    assert check(landing, line(amount="1.23456789012345678925E18"), amount=LONG).counts == {}


def test_lines_may_differ_in_the_letter_case_of_their_names(landing):
    other = '{"ID":2,"Name":"n2","amount":2.5,"day":"2026-01-02"}\n'
    assert check(landing, line() + other, others=[2]).counts == {}


@pytest.mark.parametrize("end", ["{ }\n", "\x1a"])
def test_a_blank_line_is_no_row(landing, end):
    assert check(landing, line() + end).counts == {}


@pytest.mark.parametrize("second", [line(amount="NaN"), '{"id":2,"na', "[1]\n"])
def test_a_faulty_line_is_named(landing, second):
    assert "line 2" in check(landing, line() + second)["check_failed"]["cause"]


def test_whole_rows_match_whatever_an_objects_layout(landing):
    landing.table["key"] = None
    assert check(landing, line('{"k":1}'), '{ "k": 1 }').counts == {}
