"""Every YAML example loads. A fragment is put in its place in a minimal config."""

import re

import pytest
import yaml

from copywatch.base.errors import UsageError
from copywatch.config.jobs import JobConfig, TableConfig
from copywatch.config.loading import load_config
from copywatch.config.model import Config
from tests.docs.pages import PAGES, blocks

EXAMPLES = [block for page in PAGES for block in blocks(page, "yaml", "yml")]
_TABLE = {"source": "t", "destination": "t"}


def completed(fragment):
    """`fragment` holds a config's keys, a job's or a table's, or is a list of jobs or tables."""
    if isinstance(fragment, list):
        return completed({"jobs" if "name" in fragment[0] else "tables": fragment})
    if fragment.keys() & Config.model_fields.keys():
        given = fragment.get("connections", {"db": {"type": "duckdb", "path": "db.duckdb"}})
        return {"connections": given, "jobs": [{"name": "job"}]} | fragment
    if fragment.keys() & (JobConfig.model_fields.keys() - TableConfig.model_fields.keys()):
        return completed({"jobs": [{"name": "job", "source": "db", "destination": "db"} | fragment]})
    return completed({"tables": [_TABLE | fragment]})


@pytest.fixture
def load(tmp_path, monkeypatch):
    def loaded(example):
        for name in re.findall(r"\$\{(\w+)\}", example):
            monkeypatch.setenv(name, "https://example.net/x" if re.search("URL|ENDPOINT", name) else "x")
        # This loader keeps `off` and `08:00` as typed, as copywatch's does.
        fragment = yaml.load(example, yaml.BaseLoader)
        whole = completed(fragment)
        file = tmp_path / "copywatch.yaml"
        file.write_text(example if whole == fragment else yaml.safe_dump(whole), encoding="utf-8")
        return load_config(file)

    return loaded


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_the_example_loads(load, example):
    assert load(example.text).jobs


@pytest.mark.parametrize(
    "example",
    ["watermrak: changed", "tables: [{source: a, destination: b, freshness: soon}]", "runs: [{type: nope}]"],
)
def test_a_wrong_example_is_noticed(load, example):
    assert EXAMPLES
    with pytest.raises(UsageError):
        load(example)
