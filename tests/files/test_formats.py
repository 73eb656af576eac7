"""Files as people and programs really write them."""

import gzip

import pytest

ROWS = [(1, 'Zoë "€"', "1234567890123456789012.10", "2026-01-31"), (2, "", None, None)]
CSV = 'id,name,amount,day\n1,"Zoë ""€""",1234567890123456789012.10,2026-01-31\n2,,,\n'
JSON = '{"id":1,"name":"Zoë \\"€\\"","amount":1234567890123456789012.10,"day":"2026-01-31"}\n'
JSON += '{"id":2,"name":""}\n'
GERMAN = CSV.replace(",", ";").replace(".", ",").replace("2026-01-31", "31.01.2026")
FORMS = {
    "excel.csv": ("\ufeff" + CSV.replace("\n", "\r\n") + ",,,\r\n\r\n", {}),
    "untidy.csv": ("\n" + CSV.replace("\n", "\r\n", 1) + "  \n", {}),
    "ansi.csv": (CSV.encode("cp1252"), {"encoding": "windows-1252"}),
    "unicode.txt": (CSV.replace(",", "\t").encode("utf-16"), {"encoding": "UTF-16", "delimiter": "\t"}),
    "german.csv": (GERMAN, {"delimiter": ";", "decimal": ",", "date_format": "dd.MM.yyyy"}),
    "fabric.csv": (CSV.replace('""€""', '\\"€\\"'), {"escape": "\\"}),
    "bare.csv": (CSV.partition("\n")[2], {"header": False}),
    "nulls.csv": (CSV.replace(",,,", ",,NULL,NULL"), {"null_text": "NULL"}),
    "packed.csv.gz": (gzip.compress(CSV.encode()), {}),
    "lines.jsonl": (JSON + "\n", {}),
    "wide.jsonl": (JSON.encode("utf-16"), {"encoding": "utf-16"}),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_rows(landing, name):
    landing.put(f"orders/{name}", FORMS[name][0])
    landing.table["source"] |= FORMS[name][1]
    landing.arrived([], ROWS)
    assert landing.standing() == "whole"


@pytest.mark.parametrize(
    ("content", "line", "option"),
    [
        (CSV.encode("cp1252"), 2, "encoding"),
        (CSV.replace("id,", "number,"), None, "key"),
        (GERMAN, 1, "delimiter"),
        (CSV.replace("2026-01-31", "01/02/26"), 2, "date_format"),
        (CSV.replace("1234567890123456789012.10", '"1,5"'), 2, "decimal"),
        (CSV.replace(",,,", ",,NULL,"), 3, "null_text"),
    ],
)
def test_an_undeclared_form_is_never_guessed(landing, content, line, option):
    landing.put("orders/a.csv", content)
    landing.arrived([], ROWS)
    checked = landing.check()
    assert list(checked.counts) == ["check_failed"]
    assert (f"line {line}" if line else "no column id") in checked["check_failed"]["cause"]
    assert f"`{option}`" in checked["check_failed"]["advice"]


def test_a_line_of_units_is_named(landing):
    landing.put("orders/a.csv", CSV.replace("\n", "\n#,text,EUR,date\n", 1))
    landing.arrived([], ROWS)
    failed = landing.check()["check_failed"]
    assert ("on line 2" in failed["cause"], "units" in failed["advice"]) == (True, True)


@pytest.mark.parametrize(("copied", "counts"), [(" a ", {}), ("a", {"values_altered": 1})])
def test_spaces_are_part_of_text_and_of_nothing_else(landing, copied, counts):
    landing.put("orders/a.csv", "id, name, amount, day\n 1, a , 1.50 , 2026-01-02\n")
    landing.arrived([], [(1, copied, "1.50", "2026-01-02")])
    assert landing.check().counts == counts


def test_a_stray_value_is_one_altered_row(landing):
    landing.put("orders/a.csv", CSV.replace("2,,,", "2,,lots,"))
    landing.arrived([], ROWS)
    assert landing.check().counts == {"values_altered": 1}


def test_files_may_differ_in_their_columns_and_lie_among_litter(landing):
    landing.table["source"] = {"files": "orders"}
    landing.orders("a.csv", [1])
    landing.put("orders/day=2026-01-02/b.csv", "AMOUNT,id,name\n2.5,2,n2\n")
    for name, content in {
        "empty.csv": "",
        "head.csv": "id,name\n",
        "_SUCCESS": "x",
        ".a.csv.crc": "x",
    }.items():
        landing.put(f"orders/{name}", content)
    landing.arrived([1, 2])
    assert landing.standing() == "whole"


def test_a_cut_parquet_file_stops_no_other(landing):
    landing.source.write("orders", {"id": "bigint"}, [(1,), (2,)])
    landing.put("orders/cut.parquet", b"PAR1 and no more")
    landing.arrived([1])
    landing.check()
    checked = landing.check(hours=49)
    assert checked["rows_missing"]["keys"] == [[2]]
    assert checked["check_failed"]["evidence"]["files"] == ["orders/cut.parquet"]
