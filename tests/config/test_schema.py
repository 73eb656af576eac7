import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from tools.schema import SCHEMA_FILE, schema_text

SHORTHAND = """
x-defaults: &defaults {write: upsert, key: none}
connections:
  db: {type: duckdb, path: a.duckdb, quiet_hours: 22:00-06:00, concurrency: "${TWO}"}
runs: {type: file, path: runs.jsonl}
alerts:
jobs:
  name: job
  destination: db
  tables:
    - {<<: *defaults, destination: a, tolerance: 50, watermark: null}
    - {destination: {schema: s, table: b}, source: {query: SELECT 1}, key: id, write: "${WRITE}"}
    - {destination: c, freshness: {within: 4h, calendar: {days: mon-fri, closed: "2026-12-24"}}}
"""


def errors(text):
    schema = json.loads(SCHEMA_FILE.read_bytes())
    Draft202012Validator.check_schema(schema)
    return [error.message for error in Draft202012Validator(schema).iter_errors(yaml.safe_load(text))]


def test_the_shipped_schema_is_current():
    assert SCHEMA_FILE.read_text(encoding="utf-8") == schema_text(), "Run `make schema`."


def test_schema_and_loader_accept_the_example(example, load):
    assert errors(example) == []
    assert load(example).jobs[0].tables[0].columns == {"customer_id": "id", "last_modified": "changed"}


@pytest.mark.slow
def test_schema_and_loader_accept_the_short_forms(load, monkeypatch):
    monkeypatch.setenv("TWO", "2")
    monkeypatch.setenv("WRITE", "append")
    assert errors(SHORTHAND) == []
    tables = load(SHORTHAND).jobs[0].tables
    assert [(table.key, table.write) for table in tables] == [
        ((), "merge"),
        (("id",), "append"),
        (None, "merge"),
    ]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("watermark:", "watermrak:"),
        ("merge", "marge"),
        ("postgres", "oracle"),
        ("32", "many"),
        ("dsn:", "url:"),
    ],
)
@pytest.mark.slow
def test_schema_and_loader_refuse_the_same_mistakes(example, mistakes, right, wrong):
    assert errors(example.replace(right, wrong))
    assert mistakes(example.replace(right, wrong))
