from datetime import time, timedelta
from pathlib import Path

import pytest

from copywatch.base.errors import UsageError
from copywatch.config.loading import load_config


def test_the_argument_comes_before_the_variable_and_the_variable_before_the_folder(tmp_path, monkeypatch):
    for name in ("copywatch", "variable", "argument"):
        (tmp_path / f"{name}.yaml").write_text(f"connections:\njobs: [{{name: {name}}}]")
    monkeypatch.chdir(tmp_path)
    assert load_config().jobs[0].name == "copywatch"
    monkeypatch.setenv("COPYWATCH_CONFIG", "variable.yaml")
    assert load_config().jobs[0].name == "variable"
    assert load_config(Path("argument.yaml")).jobs[0].name == "argument"


def test_paths_are_relative_to_the_file(example, load, tmp_path, monkeypatch):
    load(example)
    monkeypatch.chdir(tmp_path.parent)
    config = load_config(Path(tmp_path.name, "copywatch.yaml"))
    assert (config.state.path, config.connections["lake"].path) == (
        tmp_path / "state.db",
        str(tmp_path / "lake"),
    )


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_a_file_that_cannot_be_read_is_named(tmp_path, name):
    with pytest.raises(UsageError, match=f"{tmp_path.name}.* cannot be read.*--config"):
        load_config(tmp_path / name)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"---\n{text}\n---\n".encode(),
        lambda text: text.replace("type: postgres", "Type: Postgres").replace("jobs:", "JOBS:").encode(),
        lambda text: text.replace("source: crm", "source: CRM").replace("merge", "Merge").encode(),
    ],
    ids=["BOM", "UTF-16 and CRLF", "document marks", "keys and types in capitals", "values in capitals"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(example, load, saved):
    assert load(saved(example)) == load(example)


def test_a_merge_key_in_quotes_is_a_name(load):
    config = load("""
        connections: {lake: {type: delta, path: x}}
        jobs: [{name: j, destination: lake, tables: [{destination: t, columns: {"<<": back}}]}]
    """)
    assert config.jobs[0].tables[0].columns == {"<<": "back"}


def test_names_keep_their_case_and_scalars_stay_text(load):
    config = load("""
        connections:
          Lake: {type: delta, path: x, quiet_hours: 09:00-10:00, timezone: w. europe standard time}
        jobs:
          - name: 010
            destination: lake
            tables:
              - {destination: 1.50, key: [no, 1e3], watermark: 09:00, columns: {Null: "null", ON: Off}}
    """)
    [job], lake = config.jobs, config.connections["Lake"]
    assert (job.name, job.destination, job.tables[0].name) == ("010", "Lake", "1.50")
    assert (job.tables[0].key, job.tables[0].watermark) == (("no", "1e3"), "09:00")
    assert job.tables[0].columns == {"Null": "null", "ON": "Off"}
    assert (lake.quiet_hours, lake.timezone) == (((time(9), time(10)),), "Europe/Berlin")


def test_null_is_absent_and_an_empty_section_is_empty(load):
    config = load("connections:\nstate:\nalerts: ~\njobs:\n- {name: a, timeout: null, tables: }\n-\n")
    assert (config.connections, config.state, config.alerts) == ({}, None, ())
    assert [(job.timeout, job.tables) for job in config.jobs] == [(timedelta(hours=2), ())]


def test_a_tables_own_keys_win_over_merged_ones_and_earlier_merges_over_later(load):
    config = load("""
        x-first: &first {Write: append, watermark: changed, key: id}
        x-second: &second {key: other, where: a = 1}
        connections: {db: {type: duckdb, path: x}}
        jobs:
          - name: a
            destination: db
            tables: [{<<: [*first, *second], destination: t, write: scd2, watermark: null}]
    """)
    [table] = config.jobs[0].tables
    assert (table.write, table.watermark, table.key, table.where) == ("scd2", None, ("id",), "a = 1")


@pytest.mark.parametrize("secret", ["a: b\njobs: [] # '\"", "null", "${OTHER}", r"\1 $${"])
def test_a_variables_text_is_taken_as_it_is(load, monkeypatch, secret):
    monkeypatch.setenv("DSN", secret)
    config = load("""
        connections:
          whole:
            type: postgres
            dsn: ${DSN}
          part: {type: postgres, dsn: "$$ $${DSN} ${DSN}"}
        jobs:
    """)
    assert [each.dsn.get_secret_value() for each in config.connections.values()] == [
        secret,
        f"$$ ${{DSN}} {secret}",
    ]


def test_a_mapping_may_leave_out_the_key_and_the_watermark(example, load):
    config = load(example.replace("{customer_id: id, last_modified: changed}", "{name: name}"))
    assert config.jobs[0].tables[0].columns == {"name": "name"}
